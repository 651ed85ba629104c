//! glTF's buffers. The accessors of the `gltf` crate trust offsets and counts, so data is read here.

use ::gltf::json::accessor::{ComponentType, Type};
use ::gltf::json::validation::{Checked, USize64};
use ::gltf::json::{self, Index};

use super::{Reader, corrupt};
use crate::mesh::{Error, builder};

pub(super) fn item<'a, T>(list: &'a [T], index: Index<T>, kind: &str) -> Result<&'a T, Error> {
    list.get(index.value()).ok_or_else(|| corrupt(format!("it has no {kind} {index}")))
}

pub(super) fn valid<T: Copy>(value: &Checked<T>, what: &str) -> Result<T, Error> {
    match value {
        Checked::Valid(value) => Ok(*value),
        Checked::Invalid => Err(corrupt(format!("{what} is unknown"))),
    }
}

fn size(value: USize64) -> usize {
    usize::try_from(value.0).unwrap_or(usize::MAX)
}

fn short(view: Index<json::buffer::View>) -> Error {
    corrupt(format!("buffer view {view} holds less than it should"))
}

pub(super) fn data_uri(uri: &str) -> Result<Vec<u8>, Error> {
    let decoded = data_url::DataUrl::process(uri).ok().and_then(|url| url.decode_to_vec().ok());
    Ok(decoded.ok_or_else(|| corrupt("a data URI is not base64"))?.0)
}

impl Reader<'_, '_> {
    /// All the components of all its elements.
    pub(super) fn accessor(&mut self, index: Index<json::Accessor>, shape: Type) -> Result<Vec<f64>, Error> {
        let accessor = item(&self.root.accessors, index, "accessor")?;
        if accessor.type_ != Checked::Valid(shape) {
            return Err(corrupt(format!("accessor {index} has the wrong type")));
        }
        let (count, width) = (size(accessor.count), shape.multiplicity());
        builder::check_count(count / 3, "triangles")?;
        let component = valid(&accessor.component_type, "a component type")?.0;
        let layout = Layout { component, normalized: accessor.normalized, width, count };
        let mut values = match accessor.buffer_view {
            Some(view) => self.view(view, accessor.byte_offset.unwrap_or_default(), layout)?,
            None if accessor.sparse.is_some() => vec![0.0; count * width],
            None => return Err(corrupt(format!("accessor {index} has no data"))),
        };
        if let Some(sparse) = &accessor.sparse {
            let layout = Layout { count: size(sparse.count).min(count), ..layout };
            let changes = self.view(sparse.values.buffer_view, sparse.values.byte_offset, layout)?;
            let component = valid(&sparse.indices.component_type, "a component type")?.0;
            let layout = Layout { component, normalized: false, width: 1, ..layout };
            let places = self.view(sparse.indices.buffer_view, sparse.indices.byte_offset, layout)?;
            for (place, change) in places.iter().zip(changes.chunks(width)) {
                let element = values.chunks_mut(width).nth(*place as usize);
                element.ok_or_else(|| corrupt("a sparse index is out of range"))?.copy_from_slice(change);
            }
        }
        Ok(values)
    }

    fn view(
        &mut self,
        index: Index<json::buffer::View>,
        offset: USize64,
        layout: Layout,
    ) -> Result<Vec<f64>, Error> {
        let view = item(&self.root.buffer_views, index, "buffer view")?;
        let short = || short(index);
        let bytes = self.bytes(index)?.get(size(offset)..);
        let length = layout.width * layout.component.size();
        let stride = view.byte_stride.map_or(length, |stride| stride.0.max(length));
        let mut values = Vec::new();
        for element in bytes.ok_or_else(short)?.chunks(stride).take(layout.count) {
            let components = element.get(..length).ok_or_else(short)?.chunks(layout.component.size());
            values.extend(components.map(|bytes| layout.decode(bytes)));
        }
        if values.len() < layout.count * layout.width { Err(short()) } else { Ok(values) }
    }

    /// The content of a buffer view.
    pub(super) fn bytes(&mut self, index: Index<json::buffer::View>) -> Result<&[u8], Error> {
        let view = item(&self.root.buffer_views, index, "buffer view")?;
        let bytes = self.buffer(view.buffer)?.get(size(view.byte_offset.unwrap_or_default())..);
        bytes.and_then(|bytes| bytes.get(..size(view.byte_length))).ok_or_else(|| short(index))
    }

    fn buffer(&mut self, index: Index<json::Buffer>) -> Result<&[u8], Error> {
        let uri = item(&self.root.buffers, index, "buffer")?.uri.as_deref();
        let slot = &mut self.buffers[index.value()];
        let bytes = match (slot.take(), uri) {
            (Some(bytes), _) => bytes,
            (None, None) => self.blob.ok_or_else(|| corrupt("its binary chunk is not whole"))?.into(),
            (None, Some(uri)) if uri.starts_with("data:") => data_uri(uri)?.into(),
            (None, Some(uri)) => {
                let name = percent_encoding::percent_decode_str(uri).decode_utf8_lossy();
                let unread = |error| Error(format!("its buffer `{name}`: {error}"));
                (self.siblings)(&name).map_err(unread)?.into()
            }
        };
        Ok(slot.insert(bytes))
    }
}

/// How the elements of an accessor are stored.
#[derive(Clone, Copy)]
struct Layout {
    component: ComponentType,
    /// Whether integers stand for fractions of their range.
    normalized: bool,
    /// Components in an element.
    width: usize,
    count: usize,
}

impl Layout {
    fn decode(self, bytes: &[u8]) -> f64 {
        let word = bytes.iter().rev().fold(0, |word, byte| word << 8 | u32::from(*byte));
        let (value, full): (f64, f64) = match self.component {
            ComponentType::F32 => return f32::from_bits(word).into(),
            ComponentType::I8 => ((word as i8).into(), i8::MAX.into()),
            ComponentType::I16 => ((word as i16).into(), i16::MAX.into()),
            ComponentType::U8 => (word.into(), u8::MAX.into()),
            ComponentType::U16 => (word.into(), u16::MAX.into()),
            ComponentType::U32 => (word.into(), u32::MAX.into()),
        };
        if self.normalized { (value / full).max(-1.0) } else { value }
    }
}
