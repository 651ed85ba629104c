//! The kernel language on every target, against plain Rust.

/// Runs each check on the CPU targets, and as two further tests on the GPU sources.
macro_rules! on_every_target {
    ($($check:ident),* $(,)?) => {$(
        mod $check {
            use rollcage_kernels::Device;

            #[test]
            fn cpu() {
                crate::support::cpu_devices().iter().for_each(super::$check);
            }

            #[test]
            #[ignore = "needs a Vulkan driver; run by `cargo xtask test`"]
            fn wgpu() {
                super::$check(&Device::wgpu().unwrap());
            }

            #[test]
            #[ignore = "needs NVRTC and a C++ compiler; run by `cargo xtask test`"]
            fn cuda_source() {
                super::$check(&Device::cuda_on_host().unwrap());
            }
        }
    )*};
}

mod control_flow;
mod functions;
mod launches;
#[cfg(target_arch = "x86_64")]
mod machine_code;
mod memory;
mod packets;
mod random;
mod random_programs;
mod routines;
mod support;
