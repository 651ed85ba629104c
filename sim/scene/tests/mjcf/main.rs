//! Reading, composing, compiling and writing MJCF.

mod composition;
mod dump;
mod meaning;
mod mujoco;
mod random;
mod refusals;
mod support;
