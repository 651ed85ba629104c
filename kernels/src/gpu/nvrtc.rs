//! Compiles CUDA C to machine code with NVRTC, through a cache on disk.

use std::ffi::{CStr, CString};
use std::io::Write;
use std::path::{Path, PathBuf};

use cudarc::nvrtc::{result, sys};
use sha2::{Digest, Sha256};

use crate::{Error, Result};

const DIGEST_LEN: usize = 32;

/// Proof that the library is loaded, and its version.
pub(super) struct Nvrtc {
    version: (i32, i32),
    cache: Option<PathBuf>,
}

impl Nvrtc {
    pub(super) fn load() -> Result<Self> {
        // SAFETY: this only tries to load NVIDIA's library.
        if !unsafe { sys::is_culib_present() } {
            let reason = "NVRTC was not found; install the CUDA toolkit or PyPI's nvidia-cuda-nvrtc, \
                          and put the folder of libnvrtc on the library path";
            return Err(Error::Unavailable { device: "CUDA", reason: reason.to_owned() });
        }
        let (mut major, mut minor) = (0, 0);
        // SAFETY: the library is present, and both pointers are valid.
        unsafe { sys::nvrtcVersion(&mut major, &mut minor) }
            .result()
            .map_err(|error| Error::Driver(error.to_string()))?;
        let root = std::env::var_os("ROLLCAGE_CACHE").map(PathBuf::from);
        let cache =
            root.or_else(|| Some(dirs::cache_dir()?.join("rollcage"))).map(|root| root.join("kernels"));
        Ok(Self { version: (major, minor), cache })
    }

    /// Machine code for a GPU of this compute capability. Unlike PTX, it loads on a driver that is
    /// a minor version older than NVRTC.
    pub(super) fn compile(&self, name: &str, source: &str, (major, minor): (i32, i32)) -> Result<Vec<u8>> {
        // Only the multiply-adds that the kernel asks for are fused, as on the CPU.
        let options = [
            format!("--gpu-architecture=sm_{major}{minor}"),
            "--fmad=false".to_owned(),
            format!("-Dstage={}", symbol(name)),
        ];
        let key = Sha256::digest(format!("{:?} {options:?} {source}", self.version));
        let entry = self.cache.as_ref().map(|folder| folder.join(format!("{key:x}.cubin")));
        if let Some(code) = entry.as_deref().and_then(read_entry) {
            return Ok(code);
        }

        let code =
            run_compiler(source, &options).map_err(|log| Error::Compile { kernel: name.to_owned(), log })?;
        if let Some(entry) = entry {
            // A cache that cannot be written costs time and nothing else.
            let _ = write_entry(&entry, &code);
        }
        Ok(code)
    }
}

/// What a kernel is called in its module, and so in a profiler.
pub(super) fn symbol(name: &str) -> String {
    format!("rollcage_{}", name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_"))
}

/// An entry is the code followed by its digest. A damaged one is passed over and made again.
fn read_entry(path: &Path) -> Option<Vec<u8>> {
    let mut code = std::fs::read(path).ok()?;
    let digest = code.split_off(code.len().checked_sub(DIGEST_LEN)?);
    (Sha256::digest(&code)[..] == digest).then_some(code)
}

fn write_entry(path: &Path, code: &[u8]) -> std::io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    std::fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(code)?;
    file.write_all(&Sha256::digest(code))?;
    file.persist(path)?;
    Ok(())
}

fn run_compiler(source: &str, options: &[String]) -> std::result::Result<Vec<u8>, String> {
    let source = CString::new(source).map_err(|error| error.to_string())?;
    let program = result::create_program(&source, None).map_err(|error| error.to_string())?;
    // SAFETY: the program is alive until it is destroyed below, and each buffer has the size asked for.
    unsafe {
        let code = result::compile_program(program, options).and_then(|()| {
            let mut size = 0;
            sys::nvrtcGetCUBINSize(program, &mut size).result()?;
            let mut code = vec![0_u8; size];
            sys::nvrtcGetCUBIN(program, code.as_mut_ptr().cast()).result()?;
            Ok(code)
        });
        let code = code.map_err(|error| match result::get_program_log(program) {
            Ok(log) if !log.is_empty() => {
                format!("{error}: {}", CStr::from_ptr(log.as_ptr()).to_string_lossy())
            }
            _ => error.to_string(),
        });
        result::destroy_program(program).map_err(|error| error.to_string())?;
        code
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[ignore = "needs NVRTC; run by `cargo xtask test`"]
    fn the_cache_is_used_and_a_damaged_entry_is_made_again() {
        let folder = tempfile::tempdir().unwrap();
        let nvrtc = Nvrtc { cache: Some(folder.path().to_owned()), ..Nvrtc::load().unwrap() };
        let compile = || nvrtc.compile("empty", "extern \"C\" __global__ void stage() {}", (9, 0)).unwrap();
        let code = compile();
        assert_eq!(&code[..4], b"\x7fELF");
        let entry = std::fs::read_dir(folder.path()).unwrap().next().unwrap().unwrap().path();

        write_entry(&entry, b"planted").unwrap();
        assert_eq!(compile(), b"planted");
        std::fs::write(&entry, &code[..100]).unwrap();
        assert_eq!(compile(), code);

        let error = nvrtc.compile("broken", "not CUDA", (9, 0)).unwrap_err().to_string();
        assert!(error.contains("`broken`") && error.contains("error"), "{error}");
    }
}
