//! End to end, through the binary and the public library.

mod commands;
mod devices;
mod learning;
mod released;
mod resume;
mod scenarios;
mod support;
