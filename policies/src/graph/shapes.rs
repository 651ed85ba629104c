//! The shape of each node's value.

use super::{Graph, Node};
use crate::{Error, Result};

impl Graph {
    /// The shape of each node's value for one sample. Fails if a node's inputs do not suit it.
    pub fn shapes(&self) -> Result<Vec<Vec<usize>>> {
        let mut shapes = Vec::new();
        for (position, node) in self.nodes.iter().enumerate() {
            let unsound =
                || Error::Unsupported(format!("the network's node {position} is unsound: {node:?}"));
            shapes.push(self.shape_of(node, &shapes).ok_or_else(unsound)?);
        }
        match self.outputs.iter().find(|output| output.1 >= shapes.len()) {
            Some((name, _)) => Err(Error::Unsupported(format!("the network's output `{name}` has no node"))),
            None => Ok(shapes),
        }
    }

    /// The shape of one node's value, in a graph that is sound.
    pub(crate) fn shape(&self, node: usize) -> Vec<usize> {
        self.shapes().expect("the graph is sound").swap_remove(node)
    }

    /// How many values a node gives, in a graph that is sound.
    pub fn size(&self, node: usize) -> usize {
        self.shape(node).iter().product()
    }

    fn shape_of(&self, node: &Node, earlier: &[Vec<usize>]) -> Option<Vec<usize>> {
        let of = |input: &usize| earlier.get(*input).map(Vec::as_slice);
        let shape = match node {
            Node::Input { size, .. } | Node::Parameter { size, .. } => vec![*size],
            Node::Image { shape, .. } => shape.to_vec(),
            Node::Linear { input, size, .. } => [of(input)?.split_last()?.1, &[*size]].concat(),
            Node::Activation { input, .. }
            | Node::LayerNorm { input, .. }
            | Node::Gelu { input }
            | Node::UnitLength { input }
            | Node::Detach { input } => of(input)?.to_vec(),
            Node::Convolution { input, channels, kernel, stride, padding, .. } => {
                [&squares(of(input)?, *kernel, *stride, *padding)?[..], &[*channels]].concat()
            }
            Node::MaxPool { input, kernel, stride, padding } => {
                let squares = squares(of(input)?, *kernel, *stride, [*padding; 2])?;
                (2 * padding <= *kernel).then_some([&squares, &of(input)?[2..]].concat())?
            }
            Node::MeanPool { input, size } => match *of(input)? {
                [height, width, channels] if *size > 0 && height % size == 0 && width % size == 0 => {
                    vec![height / size, width / size, channels]
                }
                _ => return None,
            },
            Node::Affine { input, scale, shift } => {
                let fits = scale.len() == shift.len() && [1, *of(input)?.last()?].contains(&scale.len());
                of(input).filter(|_| fits)?.to_vec()
            }
            Node::MaskedAttention { key, mask, .. } if of(mask)? != &of(key)?[..1] => return None,
            Node::Reshape { input, shape } => {
                let count = |shape: &[usize]| shape.iter().product::<usize>();
                (count(of(input)?) == count(shape)).then(|| shape.clone())?
            }
            Node::Slice { input, start, size } => {
                let (length, rest) = of(input)?.split_first()?;
                (start + size <= *length).then(|| [&[*size], rest].concat())?
            }
            Node::Concat { inputs } => {
                let rest = &of(inputs.first()?)?[1..];
                let length = |input| of(input).filter(|shape| shape[1..] == *rest).map(|shape| shape[0]);
                [&[inputs.iter().map(length).sum::<Option<usize>>()?], rest].concat()
            }
            Node::Add { inputs: [first, second] } => of(first).filter(|_| of(first) == of(second))?.to_vec(),
            Node::Mean { input } => of(input)?[1..].to_vec(),
            Node::Attention { query, key, value, heads }
            | Node::MaskedAttention { query, key, value, heads, .. } => {
                let (&[count, width], &[_, key_width]) = (of(query)?, of(key)?) else { return None };
                let fits = key_width == width && of(key) == of(value) && width.checked_rem(*heads)? == 0;
                fits.then(|| vec![count, width])?
            }
            Node::Recurrent { cell, input, state, .. } => {
                let (&[_], &[size]) = (of(input)?, of(state)?) else { return None };
                let is_input = matches!(self.nodes[*state], Node::Input { .. });
                (is_input && size % cell.parts().0 == 0).then(|| vec![size])?
            }
            Node::Embedding { input, count, size, .. } => {
                let [tokens] = *of(input)? else { return None };
                // Single precision holds every whole number up to 2²⁴.
                (1..=1 << 24).contains(count).then(|| vec![tokens, *size])?
            }
            Node::Locate { map, queries } => {
                let (&[_, _, channels], &[count, width]) = (of(map)?, of(queries)?) else { return None };
                (width == channels).then(|| vec![count, 2 + channels])?
            }
        };
        (!shape.is_empty()).then_some(shape)
    }
}

/// How many squares fit down and across a padded image.
fn squares(image: &[usize], kernel: usize, stride: usize, padding: [usize; 2]) -> Option<[usize; 2]> {
    let [height, width, _] = *image else { return None };
    let steps = |length: usize| Some(length.checked_sub(kernel)?.checked_div(stride)? + 1);
    Some([steps(height + 2 * padding[0])?, steps(width + 2 * padding[1])?])
}
