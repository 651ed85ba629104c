//! With the feature `torch`, tells the binary where libtorch is, so that it runs with no library path set.

use std::env;
use std::path::Path;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if env::var_os("CARGO_FEATURE_TORCH").is_some() && env::var_os("CARGO_CFG_UNIX").is_some() {
        println!("cargo::rerun-if-env-changed=LIBTORCH");
        if let Some(folder) = env::var_os("LIBTORCH") {
            for argument in ["-rpath", &Path::new(&folder).join("lib").to_string_lossy()] {
                println!("cargo::rustc-link-arg=-Xlinker\ncargo::rustc-link-arg={argument}");
            }
        }
    }
}
