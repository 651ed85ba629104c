//! An ONNX graph in the making.

use std::collections::HashMap;

use indexmap::IndexMap;
use rollcage_kernels::Snapshot;

use super::proto::{Attribute, FLOAT, INT64, Node, Tensor, wide};
use crate::Result;

/// A tensor of the graph.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Id(usize);

#[derive(Default)]
pub(super) struct Printer {
    names: Vec<String>,
    pub(super) nodes: Vec<Node>,
    /// Each is stored once, however often it is used.
    constants: IndexMap<Tensor, Id>,
    learned: HashMap<String, Id>,
}

impl Printer {
    pub(super) fn named(&mut self, name: &str) -> Id {
        self.names.push(name.to_owned());
        Id(self.names.len() - 1)
    }

    /// No input's name starts with a slash.
    pub(super) fn fresh(&mut self) -> Id {
        self.named(&format!("/{}", self.names.len()))
    }

    pub(super) fn name(&self, id: Id) -> &str {
        &self.names[id.0]
    }

    pub(super) fn node(&mut self, kind: &str, inputs: &[Id], outputs: &[Id], attribute: Vec<Attribute>) {
        let [input, output] =
            [inputs, outputs].map(|ids| ids.iter().map(|id| self.names[id.0].clone()).collect());
        self.nodes.push(Node { input, output, op_type: kind.to_owned(), attribute });
    }

    pub(super) fn with(&mut self, kind: &str, inputs: &[Id], attributes: impl Into<Vec<Attribute>>) -> Id {
        let output = self.fresh();
        self.node(kind, inputs, &[output], attributes.into());
        output
    }

    pub(super) fn op(&mut self, kind: &str, inputs: &[Id]) -> Id {
        self.with(kind, inputs, [])
    }

    /// An operation whose second argument is one number.
    pub(super) fn by(&mut self, kind: &str, input: Id, number: f32) -> Id {
        let number = self.reals(&[], &[number]);
        self.op(kind, &[input, number])
    }

    pub(super) fn cast(&mut self, input: Id, to: i32) -> Id {
        self.with("Cast", &[input], [Attribute::int("to", to)])
    }

    pub(super) fn reshape(&mut self, input: Id, shape: &[usize]) -> Id {
        let shape = self.ints(shape);
        self.op("Reshape", &[input, shape])
    }

    pub(super) fn transpose(&mut self, input: Id, order: &[usize]) -> Id {
        self.with("Transpose", &[input], [Attribute::ints("perm", order)])
    }

    /// Along the first axis.
    pub(super) fn slice(&mut self, input: Id, start: usize, size: usize) -> Id {
        let [start, end] = [start, start + size].map(|bound| self.ints(&[bound]));
        self.op("Slice", &[input, start, end])
    }

    pub(super) fn concat(&mut self, inputs: &[Id], axis: i32) -> Id {
        if let [only] = inputs { *only } else { self.with("Concat", inputs, [Attribute::int("axis", axis)]) }
    }

    fn constant(&mut self, shape: &[usize], data_type: i32, raw_data: Vec<u8>) -> Id {
        let tensor = Tensor { dims: wide(shape), data_type, name: String::new(), raw_data };
        self.constants.get(&tensor).copied().unwrap_or_else(|| {
            let id = self.fresh();
            self.constants.insert(tensor, id);
            id
        })
    }

    pub(super) fn reals(&mut self, shape: &[usize], values: &[f32]) -> Id {
        self.constant(shape, FLOAT, values.iter().flat_map(|value| value.to_le_bytes()).collect())
    }

    pub(super) fn ints(&mut self, values: &[usize]) -> Id {
        self.constant(&[values.len()], INT64, wide(values).into_iter().flat_map(i64::to_le_bytes).collect())
    }

    pub(super) fn learned(&mut self, weights: &Snapshot, name: &str, shape: &[usize]) -> Result<Id> {
        if !self.learned.contains_key(name) {
            let values: Vec<f32> =
                weights.reals(name, shape)?.into_iter().map(|value| value as f32).collect();
            let id = self.reals(shape, &values);
            self.learned.insert(name.to_owned(), id);
        }
        Ok(self.learned[name])
    }

    pub(super) fn into_constants(self) -> Vec<Tensor> {
        self.constants
            .into_iter()
            .map(|(tensor, id)| Tensor { name: self.names[id.0].clone(), ..tensor })
            .collect()
    }
}
