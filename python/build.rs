//! With the feature `torch`, tells the module that libtorch is in the package `torch`, beside its own.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var_os("CARGO_FEATURE_TORCH").is_some()
        && std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux")
    {
        println!("cargo::rustc-link-arg=-Wl,-rpath,$ORIGIN/../torch/lib");
    }
}
