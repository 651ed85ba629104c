//! Sums over the ranks' GPUs, by NCCL.
//!
//! The library is the one that PyTorch brings, `libnccl.so.2`. cudarc's bindings never look under that name.

use std::ffi::{CStr, c_char, c_int, c_void};

use libloading::Library;
use rollcage_kernels::Device;
use tch::{Kind, Tensor};

use crate::{Error, Flat, Ranks, Result};

const LIBRARY: &str = "libnccl.so.2";
/// `ncclFloat32` and `ncclSum`.
const FLOAT: c_int = 7;
const SUM: c_int = 0;

#[derive(Clone, Copy)]
#[repr(C)]
struct Id([u8; 128]);

type Communicator = *mut c_void;

/// NCCL's functions, as `nccl.h` declares them. Each gives 0, or the number of a fault.
struct Functions {
    new_id: unsafe extern "C" fn(*mut Id) -> c_int,
    join: unsafe extern "C" fn(*mut Communicator, c_int, Id, c_int) -> c_int,
    all_reduce: unsafe extern "C" fn(
        *const c_void,
        *mut c_void,
        usize,
        c_int,
        c_int,
        Communicator,
        *mut c_void,
    ) -> c_int,
    describe: unsafe extern "C" fn(c_int) -> *const c_char,
}

/// A communicator, which lasts until the process ends.
pub(crate) struct Nccl(Functions, Communicator);

// SAFETY: NCCL lets any thread use a communicator, one at a time, and every use here needs `&mut`.
unsafe impl Send for Nccl {}

impl Functions {
    fn load(name: &str) -> Result<Self> {
        // SAFETY: this is NVIDIA's library, it is never unloaded, and the types are those of its header.
        let load = || unsafe {
            let library: &Library = Box::leak(Box::new(Library::new(name)?));
            Ok(Self {
                new_id: *library.get("ncclGetUniqueId")?,
                join: *library.get("ncclCommInitRank")?,
                all_reduce: *library.get("ncclAllReduce")?,
                describe: *library.get("ncclGetErrorString")?,
            })
        };
        load().map_err(|error: libloading::Error| Error::Torch(format!("{name} cannot be loaded: {error}")))
    }

    fn check(&self, fault: c_int) -> Result<()> {
        if fault == 0 {
            return Ok(());
        }
        // SAFETY: NCCL gives a constant string for any number.
        let text = unsafe { CStr::from_ptr((self.describe)(fault)) }.to_string_lossy();
        Err(Error::Torch(format!(
            "NCCL reports \"{text}\"; each rank needs a GPU of its own, and NCCL_DEBUG=WARN tells more"
        )))
    }
}

impl Nccl {
    /// Joins this thread's GPU, which is the one that it last launched a program on, to the other ranks'.
    pub(crate) fn open(ranks: &Ranks) -> Result<Self> {
        let (mut id, mut communicator) = (Id([0; 128]), std::ptr::null_mut());
        let functions = Functions::load(LIBRARY).and_then(|functions| {
            // SAFETY: it fills the 128 bytes.
            let fault = if ranks.leads() { unsafe { (functions.new_id)(&mut id) } } else { 0 };
            functions.check(fault).map(|()| functions)
        });
        // A rank that cannot join says so, or the others would wait for it.
        let (failed, functions) =
            (ranks.all(functions.is_ok()).into_iter().position(|is_ok| !is_ok), functions?);
        failed.map_or(Ok(()), |rank| Err(Error::Torch(format!("rank {rank} cannot start NCCL"))))?;
        let bytes: Vec<u8> = ranks.hear(Some(id.0.to_vec()));
        id.0.copy_from_slice(&bytes);
        // SAFETY: it writes one pointer.
        let fault =
            unsafe { (functions.join)(&mut communicator, ranks.count() as c_int, id, ranks.own() as c_int) };
        functions.check(fault).map(|()| Self(functions, communicator))
    }

    /// Replaces a tensor's numbers with their sums, on the default stream, and waits for that.
    pub(crate) fn sum(&mut self, tensor: &mut Tensor) -> Result<()> {
        assert!(tensor.is_contiguous() && tensor.kind() == Kind::Float, "only plain vectors are summed");
        let (start, stream) = (tensor.data_ptr(), std::ptr::null_mut());
        // SAFETY: the tensor has that many singles on the communicator's GPU, and outlasts the sum.
        self.0.check(unsafe {
            (self.0.all_reduce)(start, start, tensor.numel(), FLOAT, SUM, self.1, stream)
        })?;
        Ok(tensor.f_double_value(&[0]).map(drop)?)
    }
}

impl Ranks {
    /// Whether NCCL sums rightly over the ranks' GPUs, of which there may be one. `None` if `device` is no GPU.
    pub fn try_nccl(&self, device: &Device) -> Result<Option<bool>> {
        let place = super::open(device)?;
        if !place.is_cuda() {
            return Ok(None);
        }
        let (count, mut numbers) =
            (self.count() as f64, Tensor::f_full([4096], 1.0 + self.own() as f64, (Kind::Float, place))?);
        Nccl::open(self)?.sum(&mut numbers)?;
        Ok(Some(Flat::Torch(numbers).to_vec() == [(count * (count + 1.0) / 2.0) as f32; 4096]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[ignore = "needs the NCCL of PyTorch's wheel"]
    fn the_functions_are_in_the_library_that_pytorch_brings_and_its_faults_are_named() {
        let folder = std::path::PathBuf::from(std::env::var_os("LIBTORCH").unwrap());
        let functions =
            Functions::load(folder.join("../nvidia/nccl/lib").join(LIBRARY).to_str().unwrap()).unwrap();
        assert!(functions.check(0).is_ok());
        assert!(functions.check(4).unwrap_err().to_string().contains("invalid argument"));
    }
}
