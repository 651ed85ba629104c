//! Tensors over the memory of kernels' buffers, on the CPU and on CUDA alike.

use std::marker::PhantomData;
use std::ops::Range;

use rollcage_kernels::{Address, Buffer, Reals, TILE};
use tch::{Device, Kind, Tensor};

use crate::{Error, Ports, Result};

/// The named fields of a buffer, for as long as it is borrowed.
pub(crate) struct Fields<'a> {
    address: Address,
    rows: usize,
    pub(crate) columns: usize,
    fields: &'a [(&'a str, Reals)],
    is_writable: bool,
    buffer: PhantomData<&'a Buffer>,
}

/// Where a buffer is, for reading.
pub(super) fn address(buffer: &Buffer) -> Result<Address> {
    let on_host =
        buffer.tiles().map(|tiles| Address { start: tiles.as_ptr().expose_provenance(), gpu: None });
    (on_host.or_else(|| buffer.cuda_address()))
        .ok_or_else(|| Error::Unsupported("libtorch runs only on the CPU's f32 lanes and on CUDA".to_owned()))
}

pub(super) fn place(address: Address) -> Device {
    address.gpu.map_or(Device::Cpu, |(number, _)| Device::Cuda(number))
}

impl<'a> Fields<'a> {
    pub(crate) fn reading((buffer, fields): Ports<'a, &'a Buffer>) -> Result<Self> {
        Ok(Self::new(address(buffer)?, buffer, fields, false))
    }

    pub(crate) fn writing((buffer, fields): Ports<'a, &'a mut Buffer>) -> Result<Self> {
        let on_host = buffer.tiles_mut().map(|tiles| tiles.as_mut_ptr().expose_provenance());
        let address = on_host.map_or_else(|| address(buffer), |start| Ok(Address { start, gpu: None }))?;
        Ok(Self::new(address, buffer, fields, true))
    }

    fn new(address: Address, buffer: &Buffer, fields: &'a [(&'a str, Reals)], is_writable: bool) -> Self {
        Self {
            address,
            rows: buffer.rows(),
            columns: buffer.worlds(),
            fields,
            is_writable,
            buffer: PhantomData,
        }
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.fields.iter().any(|field| field.0 == name)
    }

    /// The memory itself, as `[tile, lane, row]`. It must not outlive `self`.
    fn view(&self, name: &str, size: usize, tiles: &Range<usize>, kind: Kind) -> Result<Tensor> {
        let field = self.fields.iter().find(|field| field.0 == name && field.1.len() == size);
        let missing = || Error::Unsupported(format!("no field of {size} values is given for `{name}`"));
        let first = field.ok_or_else(missing)?.1.start();
        assert!(
            first + size <= self.rows && tiles.end <= self.columns.div_ceil(TILE),
            "`{name}` is not in the buffer"
        );
        assert!(matches!(kind, Kind::Float | Kind::Int), "a word has four bytes");
        let start = self.address.start + (tiles.start * self.rows + first) * size_of::<[f32; TILE]>();
        let shape = [tiles.len(), TILE, size].map(|length| length as i64);
        let strides = [self.rows * TILE, 1, TILE].map(|stride| stride as i64);
        // SAFETY: the assertions keep the view inside the buffer, which is borrowed, and whose words have four bytes.
        Ok(unsafe {
            Tensor::f_from_blob(
                std::ptr::with_exposed_provenance(start),
                &shape,
                &strides,
                kind,
                place(self.address),
            )
        }?)
    }

    /// A field's words in some tiles, with a row for each column.
    pub(super) fn read(&self, name: &str, size: usize, tiles: &Range<usize>, kind: Kind) -> Result<Tensor> {
        let view = self.view(name, size, tiles, kind)?;
        let mut rows = Tensor::f_empty(view.size(), (kind, view.device()))?;
        rows.f_copy_(&view)?;
        let rows = rows.f_flatten(0, 1)?;
        // The lanes after the last column may hold anything.
        let used = (self.columns - tiles.start * TILE) as i64;
        if used < rows.size()[0] {
            drop(rows.f_slice(0, used, None, 1)?.f_zero_()?);
        }
        Ok(rows)
    }

    /// The same for just the buffer's columns.
    pub(crate) fn read_all(&self, name: &str, size: usize, kind: Kind) -> Result<Tensor> {
        Ok(self.read(name, size, &(0..self.columns.div_ceil(TILE)), kind)?.f_narrow(
            0,
            0,
            self.columns as i64,
        )?)
    }

    pub(crate) fn write_all(&self, name: &str, rows: &Tensor) -> Result<()> {
        let tiles = self.columns.div_ceil(TILE);
        self.write(
            name,
            &(0..tiles),
            &rows.f_constant_pad_nd([0, 0, 0, (tiles * TILE - self.columns) as i64])?,
        )
    }

    /// The reverse of [`read`](Self::read). Threads may write other tiles meanwhile.
    pub(super) fn write(&self, name: &str, tiles: &Range<usize>, rows: &Tensor) -> Result<()> {
        assert!(self.is_writable, "the buffer is borrowed for reading");
        let mut view = self.view(name, rows.numel() / (tiles.len() * TILE), tiles, Kind::Float)?;
        Ok(view.f_copy_(&rows.f_detach()?.f_reshape(view.size())?)?)
    }
}
