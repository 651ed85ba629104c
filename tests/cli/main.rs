//! End to end, through the binary and the public library.

mod articulated;
mod commands;
mod devices;
mod learning;
mod models;
mod peers;
mod released;
mod resume;
mod scenarios;
mod sensors;
mod support;
