//! Reading, composing, compiling and writing MJCF.

mod composition;
mod drawn;
mod dump;
mod looks;
mod meaning;
mod mujoco;
mod random;
mod refusals;
mod support;
