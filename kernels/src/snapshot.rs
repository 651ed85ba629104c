//! State on the host, by name, in a form that does not depend on the device or the layout.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::layout::{Kind, Span};
use crate::{Buffer, Element, Error, Field, Layout, Result};

/// The numbers of a [`Tensor`], with the last index varying fastest.
#[derive(Clone, Debug, PartialEq)]
pub enum Values {
    /// Single-precision reals.
    F32(Vec<f32>),
    /// Double-precision reals.
    F64(Vec<f64>),
    /// Integers.
    I32(Vec<i32>),
}

/// An array with a shape.
#[derive(Clone, Debug, PartialEq)]
pub struct Tensor {
    /// The length along each axis.
    pub shape: Vec<usize>,
    /// The numbers.
    pub values: Values,
}

/// Named tensors: saved worlds, weights, or a whole checkpoint. A clone shares their numbers.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Snapshot(BTreeMap<String, Arc<Tensor>>);

impl Snapshot {
    /// Adds a tensor, or replaces the one of that name.
    pub fn insert(&mut self, name: &str, shape: &[usize], values: Values) {
        self.share(name, Arc::new(Tensor { shape: shape.to_vec(), values }));
    }

    /// The same for a tensor that is held elsewhere too.
    pub fn share(&mut self, name: &str, tensor: Arc<Tensor>) {
        self.0.insert(name.to_owned(), tensor);
    }

    /// The tensor of this name.
    pub fn get(&self, name: &str) -> Option<&Arc<Tensor>> {
        self.0.get(name)
    }

    /// Adds all the tensors of `more` under their own names.
    pub fn merge(&mut self, more: &Self) {
        self.0.extend(more.0.clone());
    }

    /// The tensors, in the order of their names.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Tensor)> {
        self.0.iter().map(|(name, tensor)| (name.as_str(), &**tensor))
    }

    /// Adds all the tensors of `part`, each under the name `prefix.name`.
    pub fn nest(&mut self, prefix: &str, part: Self) {
        self.0.extend(part.0.into_iter().map(|(name, tensor)| (format!("{prefix}.{name}"), tensor)));
    }

    /// The tensors that [`nest`](Self::nest) added under `prefix`.
    pub fn part(&self, prefix: &str) -> Self {
        let inside = |name: &str| Some(name.strip_prefix(prefix)?.strip_prefix('.')?.to_owned());
        Self(self.0.iter().filter_map(|(name, tensor)| Some((inside(name)?, Arc::clone(tensor)))).collect())
    }

    /// A tensor of reals, which must have this shape.
    pub fn reals(&self, name: &str, shape: &[usize]) -> Result<Vec<f64>> {
        match self.values(name, shape)? {
            Values::F32(values) => Ok(values.iter().map(|value| f64::from(*value)).collect()),
            Values::F64(values) => Ok(values.clone()),
            Values::I32(_) => Err(Error::Snapshot(format!("`{name}` holds integers, not reals"))),
        }
    }

    /// A tensor of integers, which must have this shape.
    pub fn ints(&self, name: &str, shape: &[usize]) -> Result<Vec<i32>> {
        match self.values(name, shape)? {
            Values::I32(values) => Ok(values.clone()),
            _ => Err(Error::Snapshot(format!("`{name}` holds reals, not integers"))),
        }
    }

    fn values(&self, name: &str, shape: &[usize]) -> Result<&Values> {
        let tensor = self.0.get(name).ok_or_else(|| Error::Snapshot(format!("`{name}` is missing")))?;
        if tensor.shape != shape {
            return Err(Error::Snapshot(format!("`{name}` has the shape {:?}, not {shape:?}", tensor.shape)));
        }
        let count = match &tensor.values {
            Values::F32(values) => values.len(),
            Values::F64(values) => values.len(),
            Values::I32(values) => values.len(),
        };
        if count != shape.iter().product::<usize>() {
            return Err(Error::Snapshot(format!("`{name}` has {count} values for the shape {shape:?}")));
        }
        Ok(&tensor.values)
    }
}

impl Buffer {
    /// Every field of the layout, as a tensor of shape `[worlds, length]`.
    pub fn save(&self, layout: &Layout) -> Result<Snapshot> {
        let (words, mut snapshot) = (self.storage.words()?, Snapshot::default());
        for (name, kind, span) in layout.fields.iter().filter(|field| field.2.len > 0) {
            let positions = self.positions(Field::<f64>::new(*span));
            let values = match kind {
                Kind::Int => Values::I32(positions.map(|at| words.get(at)).collect()),
                _ if self.device().is_double() => Values::F64(positions.map(|at| words.get(at)).collect()),
                _ => Values::F32(positions.map(|at| words.get::<f64>(at) as f32).collect()),
            };
            snapshot.insert(name, &[self.worlds(), span.len as usize], values);
        }
        Ok(snapshot)
    }

    /// Puts back what [`save`](Self::save) gave, on any device. On an error nothing has changed.
    pub fn restore(&mut self, layout: &Layout, snapshot: &Snapshot) -> Result<()> {
        fn placed<T: Element>(
            buffer: &Buffer,
            span: Span,
            values: Vec<T>,
        ) -> impl Iterator<Item = (usize, T)> + use<T> {
            buffer.positions(Field::<T>::new(span)).zip(values)
        }
        let (mut reals, mut ints) = (Vec::new(), Vec::new());
        for (name, kind, span) in layout.fields.iter().filter(|field| field.2.len > 0) {
            let shape = [self.worlds(), span.len as usize];
            match kind {
                Kind::Int => ints.push(placed(self, *span, snapshot.ints(name, &shape)?)),
                _ => reals.push(placed(self, *span, snapshot.reals(name, &shape)?)),
            }
        }
        self.storage.edit(|mut words| {
            reals.into_iter().flatten().for_each(|(at, value)| words.set(at, value));
            ints.into_iter().flatten().for_each(|(at, value)| words.set(at, value));
        })
    }
}
