//! Memory on a device, and the host's access to it.

use std::borrow::Cow;
use std::ops::Range;

use crate::cpu::Lines;
use crate::device::Engine;
use crate::gpu::{Handle, Strips};
use crate::{Device, Element, Error, Field, Result, Shared, TILE};

/// Refuses more words, of `size` bytes each, than kernels can address with their 32-bit integers.
pub(crate) fn check_words(words: u64, size: usize) -> Result<()> {
    const MOST_WORDS: u64 = i32::MAX as u64;
    if words > MOST_WORDS {
        let (needed, limit) = (words.saturating_mul(size as u64), MOST_WORDS * size as u64);
        return Err(Error::OutOfMemory { needed, limit, limit_name: "the largest buffer" });
    }
    Ok(())
}

pub(crate) struct Storage {
    pub(crate) device: Device,
    memory: Memory,
    words: usize,
}

enum Memory {
    Host(Lines),
    Gpu(Handle),
}

/// The words of a storage, where the host can read them.
pub(crate) enum Words<'a> {
    Single(Cow<'a, [f32]>),
    Double(&'a [f64]),
}

impl Storage {
    fn new(device: &Device, words: u64) -> Result<Self> {
        check_words(words, device.word_size())?;
        let words = words as usize;
        let memory = match device.engine() {
            Engine::Cpu(..) => Memory::Host(Lines::zeroed(words * device.word_size())?),
            Engine::Gpu(gpu) => Memory::Gpu(gpu.allocate(words.max(1))?),
        };
        Ok(Self { device: device.clone(), memory, words })
    }

    pub(crate) fn words(&self) -> Result<Words<'_>> {
        Ok(match (&self.memory, self.device.engine()) {
            (Memory::Host(lines), _) if self.device.is_double() => {
                Words::Double(&lines.words()[..self.words])
            }
            (Memory::Host(lines), _) => Words::Single(lines.words()[..self.words].into()),
            (Memory::Gpu(handle), Engine::Gpu(gpu)) => {
                Words::Single(self.device.fetched(gpu.download(handle, self.words)?).into())
            }
            (Memory::Gpu(_), Engine::Cpu(..)) => unreachable!("GPU memory belongs to a GPU"),
        })
    }

    /// Replaces the words from `start` on.
    fn overwrite(&mut self, start: usize, words: &[f32]) -> Result<()> {
        match (&mut self.memory, self.device.engine()) {
            (Memory::Gpu(handle), Engine::Gpu(gpu)) => gpu.upload(handle, start, words)?,
            (Memory::Host(lines), _) => lines.words_mut()[start..start + words.len()].copy_from_slice(words),
            (Memory::Gpu(_), Engine::Cpu(..)) => unreachable!("GPU memory belongs to a GPU"),
        }
        Ok(())
    }

    /// Lets `edit` change any words. A GPU's are fetched and sent back.
    pub(crate) fn edit(&mut self, edit: impl FnOnce(WordsMut<'_>)) -> Result<()> {
        match &mut self.memory {
            Memory::Host(lines) if self.device.is_double() => edit(WordsMut::Double(lines.words_mut())),
            Memory::Host(lines) => edit(WordsMut::Single(lines.words_mut())),
            Memory::Gpu(_) => {
                let Words::Single(words) = self.words()? else { unreachable!("a GPU has single precision") };
                let mut words = words.into_owned();
                edit(WordsMut::Single(&mut words));
                self.overwrite(0, &words)?;
            }
        }
        Ok(())
    }

    /// The start of host memory, for reading only. Null on a GPU.
    pub(crate) fn address(&self) -> *mut u8 {
        match &self.memory {
            Memory::Host(lines) => lines.words::<u8>().as_ptr().cast_mut(),
            Memory::Gpu(_) => std::ptr::null_mut(),
        }
    }

    pub(crate) fn address_mut(&mut self) -> *mut u8 {
        match &mut self.memory {
            Memory::Host(lines) => lines.words_mut::<u8>().as_mut_ptr(),
            Memory::Gpu(_) => std::ptr::null_mut(),
        }
    }

    pub(crate) fn handle(&self) -> Option<&Handle> {
        match &self.memory {
            Memory::Host(_) => None,
            Memory::Gpu(handle) => Some(handle),
        }
    }
}

impl Words<'_> {
    pub(crate) fn get<T: Element>(&self, index: usize) -> T {
        match self {
            Self::Single(words) => T::from_single(words[index]),
            Self::Double(words) => T::from_double(words[index]),
        }
    }
}

pub(crate) enum WordsMut<'a> {
    Single(&'a mut [f32]),
    Double(&'a mut [f64]),
}

impl WordsMut<'_> {
    pub(crate) fn set<T: Element>(&mut self, index: usize, value: T) {
        match self {
            Self::Single(words) => words[index] = value.to_single(),
            Self::Double(words) => words[index] = value.to_double(),
        }
    }
}

/// The position of each of the `wanted` rows, world by world, where a world has `rows` in all.
fn positions(worlds: usize, rows: usize, wanted: Range<usize>) -> impl Iterator<Item = usize> {
    (0..worlds).flat_map(move |world| {
        wanted.clone().map(move |row| (world / TILE * rows + row) * TILE + world % TILE)
    })
}

/// A buffer's memory, for another library to work on in place.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Address {
    /// The address of the first word.
    pub start: usize,
    /// The GPU's number and major compute capability, or `None` for the host's memory.
    pub gpu: Option<(usize, i32)>,
}

/// The same fields for each of many worlds. Made by [`Device::buffer`].
pub struct Buffer {
    pub(crate) storage: Storage,
    rows: usize,
    worlds: usize,
}

impl Buffer {
    pub(crate) fn new(device: &Device, rows: usize, worlds: usize) -> Result<Self> {
        assert!(worlds > 0, "a buffer has at least one world");
        let words = (worlds as u64).div_ceil(TILE as u64).saturating_mul((rows.max(1) * TILE) as u64);
        Ok(Self { storage: Storage::new(device, words)?, rows, worlds })
    }

    /// How many worlds it holds.
    pub fn worlds(&self) -> usize {
        self.worlds
    }

    /// How many values each world has.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Where it lives.
    pub fn device(&self) -> &Device {
        &self.storage.device
    }

    /// The position of each of a field's words, world by world.
    pub(crate) fn positions<T>(&self, field: Field<T>) -> impl Iterator<Item = usize> + use<T> {
        assert!(field.span.end() <= self.rows, "the field is not in this buffer");
        positions(self.worlds, self.rows, field.start()..field.span.end())
    }

    /// A field's words, if it has any. Only they go to and from a GPU.
    fn strips<T>(&self, field: Field<T>) -> Option<Strips> {
        assert!(field.span.end() <= self.rows, "the field is not in this buffer");
        (!field.is_empty()).then(|| Strips {
            start: field.start() * TILE,
            width: field.len() * TILE,
            pitch: self.rows * TILE,
            count: self.worlds.div_ceil(TILE),
        })
    }

    /// A field's values: all of world 0's, then all of world 1's, and so on.
    ///
    /// # Panics
    /// If the field goes beyond the buffer's rows.
    pub fn read<T: Element>(&self, field: Field<T>) -> Result<Vec<T>> {
        let (Memory::Gpu(handle), Engine::Gpu(gpu)) = (&self.storage.memory, self.device().engine()) else {
            let words = self.storage.words()?;
            return Ok(self.positions(field).map(|position| words.get(position)).collect());
        };
        let Some(strips) = self.strips(field) else { return Ok(Vec::new()) };
        let words = self.device().fetched(gpu.download_strips(handle, strips)?);
        Ok(positions(self.worlds, field.len(), 0..field.len()).map(|at| T::from_single(words[at])).collect())
    }

    /// Sets a field from values in the order of [`read`](Self::read).
    ///
    /// # Panics
    /// If the field goes beyond the buffer's rows, or the values are not as many as it holds in all worlds.
    pub fn write<T: Element>(&mut self, field: Field<T>, values: &[T]) -> Result<()> {
        assert_eq!(values.len(), self.worlds * field.len(), "the values do not fill the field");
        let Some(strips) = self.strips(field) else { return Ok(()) };
        if let (Memory::Gpu(handle), Engine::Gpu(gpu)) =
            (&mut self.storage.memory, self.storage.device.engine())
        {
            let mut words = vec![0.0; strips.width * strips.count];
            let places = positions(self.worlds, field.len(), 0..field.len());
            places.zip(values).for_each(|(at, value)| words[at] = value.to_single());
            return gpu.upload_strips(handle, strips, &words);
        }
        let positions = self.positions(field);
        self.storage
            .edit(|mut words| positions.zip(values).for_each(|(position, value)| words.set(position, *value)))
    }

    /// Copies a buffer of the same shape, from any device. Between precisions all rows count as reals.
    ///
    /// # Panics
    /// If the two differ in their rows or their worlds.
    pub fn copy_from(&mut self, source: &Self) -> Result<()> {
        assert_eq!((self.rows, self.worlds), (source.rows, source.worlds), "the buffers differ in shape");
        match source.storage.words()? {
            Words::Single(words) if !self.device().is_double() => self.storage.overwrite(0, &words),
            words => self.storage.edit(|mut target| {
                (0..source.storage.words)
                    .for_each(|position| target.set(position, words.get::<f64>(position)));
            }),
        }
    }

    /// Sets every value to zero.
    pub fn clear(&mut self) -> Result<()> {
        match (&mut self.storage.memory, self.storage.device.engine()) {
            (Memory::Gpu(handle), Engine::Gpu(gpu)) => gpu.clear(handle, self.storage.words)?,
            (Memory::Host(lines), _) => lines.words_mut::<u8>().fill(0),
            (Memory::Gpu(_), Engine::Cpu(..)) => unreachable!("GPU memory belongs to a GPU"),
        }
        Ok(())
    }

    /// The memory itself, a row of one tile at a time, if it is on the CPU in single precision.
    #[doc(hidden)]
    pub fn tiles(&self) -> Option<&[[f32; TILE]]> {
        match &self.storage.memory {
            Memory::Host(lines) if !self.device().is_double() => Some(lines.words()),
            _ => None,
        }
    }

    /// Where the memory is, if it is CUDA's. Work on it must go to the default stream.
    #[doc(hidden)]
    pub fn cuda_address(&self) -> Option<Address> {
        match (&self.storage.memory, self.device().engine()) {
            (Memory::Gpu(handle), Engine::Gpu(gpu)) => {
                gpu.address(handle).map(|start| Address { start, gpu: gpu.nvidia() })
            }
            _ => None,
        }
    }

    /// [`tiles`](Self::tiles), for writing.
    #[doc(hidden)]
    pub fn tiles_mut(&mut self) -> Option<&mut [[f32; TILE]]> {
        match &mut self.storage.memory {
            Memory::Host(lines) if !self.storage.device.is_double() => Some(lines.words_mut()),
            _ => None,
        }
    }
}

/// Arrays that all worlds read: meshes, terrain, and the numbers that change between launches.
/// Made by [`Device::table`].
pub struct Table {
    pub(crate) storage: Storage,
    pub(crate) len: usize,
}

impl Table {
    pub(crate) fn new(device: &Device, len: usize) -> Result<Self> {
        Ok(Self { storage: Storage::new(device, len as u64)?, len })
    }

    /// Sets one array. Launches that were made before still see the old values.
    ///
    /// # Panics
    /// If the array goes beyond the table, or the values are not as many as it holds.
    pub fn write<T: Element>(&mut self, array: Shared<T>, values: &[T]) -> Result<()> {
        assert!(
            array.span.end() <= self.len && values.len() == array.len(),
            "the values do not fill the array"
        );
        let start = array.span.start as usize;
        if self.storage.handle().is_some() {
            return self
                .storage
                .overwrite(start, &values.iter().map(|value| value.to_single()).collect::<Vec<_>>());
        }
        self.storage
            .edit(|mut words| (start..).zip(values).for_each(|(position, value)| words.set(position, *value)))
    }
}
