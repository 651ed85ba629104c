//! Tasks, through the interface that a trainer uses.

mod articulated;
mod control;
mod episodes;
mod expressions;
mod physics;
mod randomness;
mod refusals;
mod support;
mod terms;
