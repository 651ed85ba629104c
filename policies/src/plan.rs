//! A policy's step as a list of circuits and networks on vectors, for exporters to print.

use rollcage_kernels::{Circuit, Layout, Real, Trace};

use crate::Graph;

/// Numbers in a recording.
pub type Numbers = Vec<Real<Trace>>;

/// Steps that work on values, each of which is set once. A value is known by its number.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// How many numbers each value has.
    pub sizes: Vec<usize>,
    /// In the order in which they run.
    pub steps: Vec<Move>,
}

/// One step of a [`Plan`].
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "each variant describes its fields")]
pub enum Move {
    /// Each input of the `circuit` is an entry of a value. Its outputs fill the `results`, one after another.
    Circuit { circuit: Circuit, sources: Vec<[usize; 2]>, results: Vec<usize> },
    /// A network, with the value of each input that it has, and the node that gives each result.
    Network { graph: Graph, inputs: Vec<(String, usize)>, results: Vec<[usize; 2]> },
    /// Runs `steps` only if the one number of `condition` is not zero. Each of `results` is three values: itself,
    /// the one that it copies if they ran, and the one that it copies otherwise.
    When { condition: usize, steps: Vec<Move>, results: Vec<[usize; 3]> },
}

impl Plan {
    /// A new value, such as an input.
    pub fn value(&mut self, size: usize) -> usize {
        self.sizes.push(size);
        self.sizes.len() - 1
    }

    /// Adds a circuit whose outputs make values of these sizes. `source` gives the value and the entry for a slot and a row.
    pub fn circuit<const N: usize>(
        &mut self,
        circuit: Circuit,
        source: impl Fn([usize; 2]) -> [usize; 2],
        sizes: [usize; N],
    ) -> [usize; N] {
        let (sources, results) =
            (circuit.inputs.iter().copied().map(source).collect(), sizes.map(|size| self.value(size)));
        self.steps.push(Move::Circuit { circuit, sources, results: results.to_vec() });
        results
    }

    /// Adds plain arithmetic on some values.
    pub fn compute<const N: usize>(
        &mut self,
        inputs: &[usize],
        body: impl FnOnce(Vec<Numbers>) -> [Numbers; N],
    ) -> [usize; N] {
        let entries: Vec<[usize; 2]> =
            inputs.iter().flat_map(|value| (0..self.sizes[*value]).map(|entry| [*value, entry])).collect();
        let (field, mut sizes) = (Layout::new(0).reals("inputs", entries.len()), [0; N]);
        let circuit = Circuit::record(|k| {
            let mut rows = (0..field.len()).map(|row| k.get(field, row));
            let results =
                body(inputs.iter().map(|value| rows.by_ref().take(self.sizes[*value]).collect()).collect());
            sizes = results.each_ref().map(Vec::len);
            results.concat()
        });
        self.circuit(circuit.expect("it has no memory to read"), |[_, row]| entries[row], sizes)
    }

    /// Adds a network, and returns those of its outputs that are named. One that it lacks has no numbers.
    pub(crate) fn network<const N: usize>(
        &mut self,
        graph: &Graph,
        inputs: &[(&str, usize)],
        outputs: [&str; N],
    ) -> [usize; N] {
        let mut results = Vec::new();
        let values = outputs.map(|name| {
            let node = graph.outputs.iter().find(|output| output.0 == name).map(|output| output.1);
            let value = self.value(node.map_or(0, |node| graph.size(node)));
            results.extend(node.map(|node| [value, node]));
            value
        });
        let inputs = inputs.iter().map(|(name, value)| ((*name).to_owned(), *value)).collect();
        self.steps.push(Move::Network { graph: graph.clone(), inputs, results });
        values
    }

    /// Adds steps that run only where `condition` is not zero. Elsewhere the results are `otherwise`.
    pub fn when<const N: usize>(
        &mut self,
        condition: usize,
        otherwise: [usize; N],
        body: impl FnOnce(&mut Self) -> [usize; N],
    ) -> [usize; N] {
        let outer = std::mem::take(&mut self.steps);
        let found = body(self);
        let (steps, results) =
            (std::mem::replace(&mut self.steps, outer), found.map(|value| self.value(self.sizes[value])));
        let triples = (0..N)
            .map(|at| [results[at], found[at], otherwise[at]])
            .filter(|triple| self.sizes[triple[0]] > 0);
        self.steps.push(Move::When { condition, steps, results: triples.collect() });
        results
    }
}
