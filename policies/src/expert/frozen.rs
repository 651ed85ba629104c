//! What does not learn in an encoder, and so runs once for each sentence and once for each frame.

use rollcage_kernels::{Buffer, Device, Layout, Snapshot};

use super::{MAPS, WORDS};
use crate::engine::Placement;
use crate::{Graph, Network, Node, Ports, Result};

/// How many sentences are read at a time.
const SENTENCES: usize = 128;

/// An encoder, cut behind its frozen models.
pub(crate) struct Pieces {
    /// From a sentence's tokens to its vector. Both are called [`WORDS`].
    reader: Option<Graph>,
    /// From images to [`MAPS`].
    viewer: Option<Graph>,
    /// What learns.
    pub(crate) rest: Graph,
}

impl Pieces {
    pub(crate) fn of(encoder: &Graph) -> Self {
        let mut rest = encoder.clone();
        let [reader, viewer] = [(WORDS, false), (MAPS, true)].map(|(name, sees)| {
            let is_end =
                |node: &usize| matches!(rest.nodes[*node], Node::Detach { .. }) && rest.sees(*node) == sees;
            let ends: Vec<usize> = (0..rest.nodes.len()).filter(is_end).collect();
            let [front, back] = (!ends.is_empty()).then(|| rest.cut(&ends, name))?;
            rest = back;
            Some(front)
        });
        Self { reader, viewer, rest }
    }
}

pub(super) struct Frozen {
    /// With how many values it reads, and how many it gives.
    reader: Option<(Box<dyn Network>, [usize; 2])>,
    viewer: Option<Box<dyn Network>>,
    device: Device,
}

impl Frozen {
    pub(super) fn new(pieces: Option<&Pieces>, weights: &Snapshot, placement: &Placement) -> Result<Self> {
        let network = |graph: &Graph| placement.network(graph, weights, 1);
        let reader = |graph: &Graph| {
            network(graph).map(|network| (network, [graph.input_size(WORDS), graph.size(graph.outputs[0].1)]))
        };
        Ok(Self {
            reader: pieces.and_then(|pieces| pieces.reader.as_ref()).map(reader).transpose()?,
            viewer: pieces.and_then(|pieces| pieces.viewer.as_ref()).map(network).transpose()?,
            device: placement.device.clone(),
        })
    }

    pub(super) fn of_viewer(viewer: Option<Box<dyn Network>>, placement: &Placement) -> Self {
        Self { reader: None, viewer, device: placement.device.clone() }
    }

    pub(super) fn networks(&self) -> impl Iterator<Item = &Box<dyn Network>> {
        self.reader.iter().map(|reader| &reader.0).chain(&self.viewer)
    }

    pub(super) fn load(&mut self, weights: &Snapshot) -> Result<()> {
        let mut networks = self.reader.iter_mut().map(|reader| &mut reader.0).chain(&mut self.viewer);
        networks.try_for_each(|network| network.load(weights))
    }

    /// What the rest of the encoder reads for each sentence, from the numbers of the sentences' words.
    pub(super) fn read(&mut self, numbers: Vec<f64>) -> Result<Vec<f64>> {
        let Some((reader, [length, width])) = &mut self.reader else { return Ok(numbers) };
        let (mut before, mut after, mut vectors) = (Layout::new(0), Layout::new(0), Vec::new());
        let (tokens, vector) = (before.reals(WORDS, *length), after.reals(WORDS, *width));
        for some in numbers.chunks(SENTENCES * *length) {
            let count = some.len() / *length;
            let (mut given, mut found) =
                (self.device.buffer(&before, count)?, self.device.buffer(&after, count)?);
            given.write(tokens, some)?;
            reader.forward((&given, &[(WORDS, tokens)]), (&mut found, &[(WORDS, vector)]), false)?;
            vectors.extend(found.read(vector)?);
        }
        Ok(vectors)
    }

    /// Finds the maps of a batch's images.
    pub(super) fn view(&mut self, images: Ports<'_, &Buffer>, maps: Ports<'_, &mut Buffer>) -> Result<()> {
        self.viewer.as_mut().map_or(Ok(()), |viewer| viewer.forward(images, maps, false))
    }
}

#[cfg(all(test, feature = "torch"))]
mod tests {
    use rollcage_kernels::Stream;

    use super::*;
    use crate::expert::FEATURES;
    use crate::images;

    #[test]
    fn the_pieces_give_what_the_whole_encoder_does_and_only_the_last_learns() {
        let mut whole = Graph::default();
        let words = whole.push(Node::Input { name: WORDS.to_owned(), size: 3 });
        let mut parts = vec![whole.linear("text", words, 5)];
        for (name, channels) in [("left", 2), ("right", 3)] {
            let (name, padding) = (name.to_owned(), [0, 0]);
            let input = whole.push(Node::Image { name: name.clone(), shape: [2, 2, 1] });
            parts.push(whole.push(Node::Convolution {
                name,
                input,
                channels,
                kernel: 1,
                stride: 1,
                padding,
            }));
        }
        for part in &mut parts {
            let input = whole.push(Node::Detach { input: *part });
            *part = whole.push(Node::Reshape { input, shape: vec![whole.size(input)] });
        }
        let joined = whole.push(Node::Concat { inputs: parts });
        let whole = whole.with_linear(FEATURES, joined, 4);

        let (device, pieces) = (Device::cpu(1).unwrap(), Pieces::of(&whole));
        assert_eq!(
            (pieces.rest.images().count(), pieces.rest.parameter_count()),
            (0, whole.parameter_count())
        );
        let (weights, placement) =
            (whole.initial_weights(Stream::of_seed(1), 1.0), Placement::new(true, &device, &device));
        let (mut layout, count) = (Layout::new(0), SENTENCES + 3);
        let [tokens, vector, maps, features] = [("tokens", 3), ("vector", 5), ("maps", 20), ("features", 4)]
            .map(|(name, size)| layout.reals(name, size));
        let [left, right] = ["left", "right"].map(|name| layout.ints(name, 1));
        let [mut given, mut found] = [(); 2].map(|()| device.buffer(&layout, count).unwrap());
        let numbers: Vec<f64> = (0..3 * count).map(|at| (at % 7) as f64).collect();
        given.write(tokens, &numbers).unwrap();
        for (image, factor) in [(left, 9_234_567), (right, 7_654_321)] {
            given.write(image, &(0..count as i32).map(|at| at * factor).collect::<Vec<_>>()).unwrap();
        }
        let seen = [("left", images::port(&layout, left)), ("right", images::port(&layout, right))];
        let run = |graph: &Graph, inputs: Ports<'_, &Buffer>| {
            let (mut network, mut outputs) =
                (placement.network(graph, &weights, 1).unwrap(), device.buffer(&layout, count).unwrap());
            network.forward(inputs, (&mut outputs, &[(FEATURES, features)]), false).unwrap();
            outputs.read(features).unwrap()
        };
        let expected = run(&whole, (&given, &[seen[0], seen[1], (WORDS, tokens)]));

        let mut frozen = Frozen::new(Some(&pieces), &weights, &placement).unwrap();
        found.write(vector, &frozen.read(numbers).unwrap()).unwrap();
        frozen.view((&given, &seen), (&mut found, &[(MAPS, maps)])).unwrap();
        let outputs = run(&pieces.rest, (&found, &[(WORDS, vector), (MAPS, maps)]));
        assert!(outputs.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-5));
    }
}
