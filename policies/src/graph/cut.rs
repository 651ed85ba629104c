//! Cutting a graph in two, so that its front can run less often than its back.

use super::{Graph, Node};

impl Graph {
    /// Two graphs that together do as this sound one does. The first has one output, `name`: the values of the
    /// nodes `at`, one after another. The second has an input of that name in their place.
    pub(crate) fn cut(&self, at: &[usize], name: &str) -> [Self; 2] {
        let shapes = self.shapes().expect("the graph is sound");
        let size = |node: &usize| shapes[*node].iter().product::<usize>();

        let mut front = self.clone();
        let flat = |node: &usize| front.push(Node::Reshape { input: *node, shape: vec![size(node)] });
        let inputs = at.iter().map(flat).collect();
        let joined = front.push(Node::Concat { inputs });
        front.outputs = vec![(name.to_owned(), joined)];

        let (mut back, mut places, mut start) = (Self::default(), vec![None; self.nodes.len()], 0);
        let input = back.push(Node::Input { name: name.to_owned(), size: at.iter().map(size).sum() });
        for node in at {
            let input = back.push(Node::Slice { input, start, size: size(node) });
            places[*node] = Some(back.push(Node::Reshape { input, shape: shapes[*node].clone() }));
            start += size(node);
        }
        [front.copied_to(Self::default(), vec![None; front.nodes.len()]), self.copied_to(back, places)]
    }

    /// `other` with these outputs and the nodes that they need. It has those already that have a place.
    fn copied_to(&self, mut other: Self, mut places: Vec<Option<usize>>) -> Self {
        let uses =
            self.last_uses_above(self.outputs.iter().map(|output| output.1), |node| places[node].is_some());
        for (position, node) in self.nodes.iter().enumerate() {
            if uses[position].is_some() && places[position].is_none() {
                let mut node = node.clone();
                node.inputs_mut()
                    .into_iter()
                    .for_each(|input| *input = places[*input].expect("it is needed"));
                places[position] = Some(other.push(node));
            }
        }
        let output = |(name, node): &(String, usize)| (name.clone(), places[*node].expect("it is needed"));
        other.outputs = self.outputs.iter().map(output).collect();
        other
    }
}
