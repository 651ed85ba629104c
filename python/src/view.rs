//! A part of a buffer as a DLPack tensor of the shape [tile, lane, row], in the buffer's own memory.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use dlpark::ffi::{DLDataType, DLDevice, DLManagedTensor, DLManagedTensorVersioned};
use dlpark::metadata::Fixed;
use dlpark::python::{DlpackExporter, ExportRequest, export_dlpack};
use dlpark::{DlpackFlags, Managed, ManagedTensorBase};
use pyo3::prelude::*;
use rollcage::kernels::{Address, Buffer, TILE};

use crate::fault;
use crate::worlds::State;

#[pyclass(frozen)]
pub(crate) struct View {
    address: Address,
    shape: [i64; 3],
    strides: [i64; 3],
    /// Keeps the buffer.
    owner: Arc<Mutex<State>>,
}

impl View {
    /// `owner` must keep the buffer. There is no view of wgpu's memory.
    pub(crate) fn new(buffer: &mut Buffer, rows: Range<usize>, owner: Arc<Mutex<State>>) -> Option<Self> {
        let on_host = buffer
            .tiles_mut()
            .map(|tiles| Address { start: tiles.as_mut_ptr().expose_provenance(), gpu: None });
        let mut address = on_host.or_else(|| buffer.cuda_address())?;
        address.start += rows.start * size_of::<[f32; TILE]>();
        let shape = [buffer.worlds().div_ceil(TILE), TILE, rows.len()].map(|length| length as i64);
        Some(Self {
            address,
            shape,
            strides: [buffer.rows() * TILE, 1, TILE].map(|stride| stride as i64),
            owner,
        })
    }

    fn export<M: ManagedTensorBase>(&self) -> PyResult<Managed<M>> {
        let mut tensor =
            Fixed::new(self.shape, self.strides).initialize_as(Arc::clone(&self.owner)).map_err(fault)?;
        let start = std::ptr::with_exposed_provenance_mut(self.address.start);
        tensor.set_data(start).set_dtype(DLDataType::F32).set_device(self.device());
        // SAFETY: the shape and the strides stay within the buffer, which the tensor's context keeps where it is.
        Ok(unsafe { tensor.finish() })
    }
}

impl DlpackExporter for View {
    fn device(&self) -> DLDevice {
        self.address.gpu.map_or(DLDevice::CPU, |(number, _)| DLDevice::cuda(number as i32))
    }

    fn flags(&self) -> DlpackFlags {
        DlpackFlags::empty()
    }

    /// Every call on the worlds has waited for their device by the time that it returns.
    fn prepare_export(&self, _: Python<'_>, _: &ExportRequest<'_>) -> PyResult<()> {
        Ok(())
    }

    fn export_legacy(&self, _: Python<'_>) -> PyResult<Managed<DLManagedTensor>> {
        self.export()
    }

    fn export_versioned(&self, _: Python<'_>) -> PyResult<Managed<DLManagedTensorVersioned>> {
        self.export()
    }
}

#[pymethods]
impl View {
    #[pyo3(signature = (*, stream = None, max_version = None, dl_device = None, copy = None))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        stream: Option<&Bound<'py, PyAny>>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(u32, i32)>,
        copy: Option<bool>,
    ) -> PyResult<Py<PyAny>> {
        export_dlpack(self, py, ExportRequest::parse(stream, max_version, dl_device, copy)?)
    }

    fn __dlpack_device__(&self) -> (u32, i32) {
        (self.device().device_type.0, self.device().device_id)
    }
}
