//! The `rollcage` command.

fn main() -> std::process::ExitCode {
    rollcage::main(&rollcage::envs::Terms::default())
}
