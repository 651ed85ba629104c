//! Tasks, through the interface that a trainer uses.

mod articulated;
mod control;
mod course;
mod driving;
mod episodes;
mod expressions;
mod manipulation;
mod physics;
mod randomness;
mod refusals;
mod replay;
mod sensing;
mod support;
mod swarm;
mod terms;
