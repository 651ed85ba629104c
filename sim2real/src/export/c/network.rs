//! A network as calls of C helpers. A value's memory is used again once nothing will read it.

use std::ops::Range;

use rollcage_policies::{Activation, Cell, Graph, Node};

use super::source::Source;
use crate::Result;
use crate::error::refuse;

/// The scratch that is in use, each piece with the last node that reads it.
#[derive(Default)]
struct Scratch(Vec<(Range<usize>, usize)>);

impl Scratch {
    /// The first gap that is large enough, for the node `now`.
    fn take(&mut self, size: usize, now: usize, until: usize) -> usize {
        self.0.retain(|piece| piece.1 >= now);
        self.0.sort_by_key(|piece| piece.0.start);
        let start = self
            .0
            .iter()
            .fold(0, |start, (used, _)| if used.start < start + size { used.end } else { start });
        self.0.push((start..start + size, until));
        start
    }
}

/// `given` finds an input by its name. Each of `wanted` is a node, and where its value goes.
pub(super) fn print(
    source: &mut Source<'_>,
    graph: &Graph,
    given: &dyn Fn(&str) -> Option<String>,
    wanted: &[(usize, &str)],
) -> Result<()> {
    let (shapes, last_use) = (graph.shapes()?, graph.last_uses(wanted.iter().map(|wanted| wanted.0)));
    let (mut scratch, mut places) = (Scratch::default(), Vec::new());
    let size = |node: usize| shapes[node].iter().product::<usize>();
    for (position, (node, until)) in graph.nodes.iter().zip(last_use).enumerate() {
        let place = match (node, until) {
            (_, None) => String::new(),
            (Node::Input { name, .. }, _) => given(name)
                .map_or_else(|| refuse(format!("nothing supplies the network's input `{name}`")), Ok)?,
            (Node::Parameter { name, size }, _) => source.learned(name, &[*size])?,
            (_, Some(until)) => {
                let mut take =
                    |size: usize, until: usize| source.scratch(scratch.take(size, position, until), size);
                let spare = match node {
                    Node::Attention { key, .. } | Node::MaskedAttention { key, .. } => shapes[*key][0],
                    Node::Recurrent { cell, .. } => 2 * cell.parts().1 * size(position) / cell.parts().0,
                    _ => 0,
                };
                let (out, spare) = (take(size(position), until), take(spare, position));
                Call { shapes: &shapes, places: &places, out: &out, spare: &spare }.print(source, node)?;
                out
            }
        };
        places.push(place);
    }
    wanted.iter().for_each(|(node, target)| source.copy(target, &places[*node], size(*node)));
    Ok(())
}

/// Where the next node's inputs are, where its value goes, and where it can keep what it needs meanwhile.
struct Call<'a> {
    shapes: &'a [Vec<usize>],
    places: &'a [String],
    out: &'a str,
    spare: &'a str,
}

impl Call<'_> {
    fn size(&self, node: usize) -> usize {
        self.shapes[node].iter().product()
    }

    /// A value as rows along its last axis: how many, and how wide.
    fn rows(&self, node: usize) -> (usize, usize) {
        let width = self.shapes[node][self.shapes[node].len() - 1];
        (self.size(node) / width, width)
    }

    fn linear(
        &self,
        source: &mut Source<'_>,
        (name, suffix): (&str, &str),
        out: &str,
        input: usize,
        shape: [usize; 3],
    ) -> Result<()> {
        let [rows, size, width] = shape;
        let weight = source.learned(&format!("{name}.weight{suffix}"), &[size, width])?;
        let bias = source.learned(&format!("{name}.bias{suffix}"), &[size])?;
        source.call(
            "linear",
            &format!("{out}, {}, {weight}, {bias}, {rows}, {size}, {width}", self.places[input]),
        );
        Ok(())
    }

    fn print(&self, source: &mut Source<'_>, node: &Node) -> Result<()> {
        let (Self { out, spare, places, .. }, own) = (self, self.places.len());
        let (size, (rows, width), first) = (self.size(own), self.rows(own), node.inputs().first().copied());
        let Some(first) = first else { return refuse("the C export cannot read images") };
        let (x, per_entry) = (&places[first], self.size(first) / self.shapes[first][0]);
        let mut each =
            |value: &str| source.line(&format!("for (int i = 0; i < {size}; i++) {out}[i] = {value};"));
        match node {
            Node::Activation { function: Activation::Tanh, .. } => each(&format!("tanhf({x}[i])")),
            Node::Activation { function: Activation::Elu, .. } => {
                each(&format!("{x}[i] > 0.0f ? {x}[i] : expm1f({x}[i])"))
            }
            Node::Activation { function: Activation::Relu, .. } => {
                each(&format!("{x}[i] < 0.0f ? 0.0f : {x}[i]"))
            }
            Node::Gelu { .. } => each(&format!("0.5f * {x}[i] * (1.0f + erff({x}[i] * 0.70710678f))")),
            Node::Add { inputs: [_, second] } => each(&format!("{x}[i] + {}[i]", places[*second])),
            Node::Reshape { .. } | Node::Detach { .. } => source.copy(out, x, size),
            Node::Slice { start, .. } => source.copy(out, &format!("{x} + {}", start * per_entry), size),
            Node::Concat { inputs } => {
                let mut start = 0;
                for input in inputs {
                    source.copy(&format!("{out} + {start}"), &places[*input], self.size(*input));
                    start += self.size(*input);
                }
            }
            Node::Linear { name, .. } => {
                self.linear(source, (name, ""), out, first, [rows, width, self.rows(first).1])?
            }
            Node::Mean { .. } => {
                source.call("mean", &format!("{out}, {x}, {}, {size}", self.shapes[first][0]))
            }
            Node::LayerNorm { name, .. } => {
                let [gain, bias] =
                    ["weight", "bias"].map(|part| source.learned(&format!("{name}.{part}"), &[width]));
                source.call("layer_norm", &format!("{out}, {x}, {}, {}, {rows}, {width}", gain?, bias?));
            }
            Node::Attention { query, key, value, heads }
            | Node::MaskedAttention { query, key, value, heads, .. } => {
                let mask = if let Node::MaskedAttention { mask, .. } = node { &places[*mask] } else { "0" };
                let ([query, keys, value], count) =
                    ([query, key, value].map(|node| &places[*node]), self.shapes[*key][0]);
                source.call(
                    "attend",
                    &format!(
                        "{out}, {query}, {keys}, {value}, {mask}, {spare}, {rows}, {count}, {width}, {heads}"
                    ),
                );
            }
            Node::Recurrent { name, cell, input, state } => {
                let (units, gates) = (size / cell.parts().0, cell.parts().1 * size / cell.parts().0);
                self.linear(source, (name, "_ih"), spare, *input, [1, gates, self.size(*input)])?;
                self.linear(source, (name, "_hh"), &format!("{spare} + {gates}"), *state, [1, gates, units])?;
                let helper = if *cell == Cell::Gru { "gru" } else { "lstm" };
                source
                    .call(helper, &format!("{out}, {}, {spare}, {spare} + {gates}, {units}", places[*state]));
            }
            _ => {
                return refuse(
                    "the C export has only perceptrons, memory and attention; export this policy as onnx or ros2",
                );
            }
        }
        Ok(())
    }
}
