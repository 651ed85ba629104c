//! A transformer over the entities of sets and the steps of histories.

use std::ops::Range;

use indexmap::IndexMap;
use rollcage_contract::settings::{Bound, Invalid};
use rollcage_contract::{Contract, ObservationGroup, ObservationTerm};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::build::join;
use super::{critic_shares, groups};
use crate::{Activation, Graph, Node};

/// A transformer. The group's other terms make one more token, and the hidden layers read those terms
/// beside the mean of the last layer's tokens.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct AttentionConfig {
    /// Terms that list entities one after another, each with how many values an entity has. Their order is ignored.
    pub sets: IndexMap<String, usize>,
    /// Terms with a `history`. Each step is a token that knows its place.
    pub histories: Vec<String>,
    /// How many values a token has.
    pub width: usize,
    /// How many heads share that width.
    pub heads: usize,
    /// How many layers of attention there are, each followed by a perceptron twice as wide.
    pub layers: usize,
    /// Whether the critic has one too, over the terms of the same names. If not given, it has unless there is a `critic` group.
    pub critic: Option<bool>,
}

impl Default for AttentionConfig {
    fn default() -> Self {
        Self { sets: IndexMap::new(), histories: Vec::new(), width: 32, heads: 2, layers: 1, critic: None }
    }
}

/// Each term of a group, with its place in the vector.
fn placed(group: &ObservationGroup) -> impl Iterator<Item = (&ObservationTerm, Range<usize>)> {
    group.terms.iter().scan(0, |end, term| {
        let start = std::mem::replace(end, *end + term.size * term.history.length);
        Some((term, start..*end))
    })
}

impl AttentionConfig {
    pub(super) fn check(&self, contract: &Contract) -> Result<(), Invalid> {
        if self.sets.is_empty() && self.histories.is_empty() {
            return Err(
                Invalid::new("", "has nothing to attend to").help("name terms in `sets` or `histories`")
            );
        }
        self.check_sizes()?;
        let networks = 1 + usize::from(critic_shares(self.critic, contract));
        groups(contract)[..networks]
            .iter()
            .try_for_each(|group| self.check_terms(&contract.observations[*group]))
    }

    pub(super) fn check_sizes(&self) -> Result<(), Invalid> {
        Bound::Between(2.0, 4096.0).check("width", self.width as f64)?;
        Bound::Between(1.0, 32.0).check("layers", self.layers as f64)?;
        if !self.width.is_multiple_of(self.heads) {
            return Err(Invalid::new("heads", format!("must divide `width`, which is {}", self.width)));
        }
        Ok(())
    }

    fn check_terms(&self, group: &ObservationGroup) -> Result<(), Invalid> {
        let find = |key: &str, name: &str| {
            let (noun, known) = (format!("`{}` term", group.name), group.terms.iter().map(|term| &term.name));
            group
                .terms
                .iter()
                .find(|term| term.name == name)
                .ok_or_else(|| Invalid::unknown(key, &noun, name, known))
        };
        for (name, size) in &self.sets {
            let key = format!("sets.{name}");
            let term = find(&key, name)?;
            if term.history.length > 1 {
                return Err(Invalid::new(&key, "the term has a history, which a set would put out of order")
                    .help("name it in `histories` instead, or remove its `history`"));
            }
            if *size == 0 || !term.size.is_multiple_of(*size) {
                return Err(Invalid::new(&key, format!("must divide the term's {} values", term.size)));
            }
        }
        for name in &self.histories {
            if find("histories", name)?.history.length < 2 {
                return Err(Invalid::new("histories", format!("the term `{name}` has no history"))
                    .help("give the term a `history` of two steps or more"));
            }
        }
        Ok(())
    }

    /// Where each set is in the group's vector, and how many values an entity has.
    pub(super) fn sets_in(&self, group: &ObservationGroup) -> Vec<(Range<usize>, usize)> {
        placed(group).filter_map(|(term, place)| Some((place, *self.sets.get(&term.name)?))).collect()
    }

    /// Adds the transformer over `input`, which is the group. Returns the vectors that stand for the group.
    pub(super) fn encode(
        &self,
        graph: &mut Graph,
        input: usize,
        group: &ObservationGroup,
        function: Activation,
    ) -> Vec<usize> {
        let (mut others, mut tokens) = (Vec::new(), Vec::new());
        for (term, place) in placed(group) {
            let values = graph.push(Node::Slice { input, start: place.start, size: place.len() });
            let name = format!("attention.tokens.{}", term.name);
            if let Some(size) = self.sets.get(&term.name) {
                tokens.push(self.embed(graph, &name, values, *size));
            } else if self.histories.contains(&term.name) {
                let steps = self.embed(graph, &name, values, term.size);
                let places =
                    graph.push(Node::Parameter { name: format!("{name}.places"), size: graph.size(steps) });
                let places = graph.push(Node::Reshape { input: places, shape: graph.shape(steps) });
                tokens.push(graph.push(Node::Add { inputs: [steps, places] }));
            } else {
                others.push(values);
            }
        }
        if !others.is_empty() {
            let values = join(graph, others);
            tokens.push(self.embed(graph, "attention.others", values, graph.size(values)));
            others = vec![values];
        }
        let tokens = join(graph, tokens);
        let input = (0..self.layers).fold(tokens, |tokens, layer| self.layer(graph, layer, tokens, function));
        let input = graph.push(Node::LayerNorm { name: "attention.norm".to_owned(), input });
        others.push(graph.push(Node::Mean { input }));
        others
    }

    /// Makes a token of each `size` values.
    pub(super) fn embed(&self, graph: &mut Graph, name: &str, input: usize, size: usize) -> usize {
        let rows = graph.push(Node::Reshape { input, shape: vec![graph.size(input) / size, size] });
        graph.linear(name, rows, self.width)
    }

    /// Attention and then a perceptron. Each reads normalised tokens, and adds its result to them as they were.
    pub(super) fn layer(
        &self,
        graph: &mut Graph,
        number: usize,
        tokens: usize,
        function: Activation,
    ) -> usize {
        let name = |part: &str| format!("attention.{number}.{part}");
        let normal = graph.push(Node::LayerNorm { name: name("first_norm"), input: tokens });
        let [query, key, value] =
            ["query", "key", "value"].map(|part| graph.linear(&name(part), normal, self.width));
        let attended = graph.push(Node::Attention { query, key, value, heads: self.heads });
        let mixed = graph.linear(&name("mix"), attended, self.width);
        let tokens = graph.push(Node::Add { inputs: [tokens, mixed] });

        let normal = graph.push(Node::LayerNorm { name: name("second_norm"), input: tokens });
        let input = graph.linear(&name("widen"), normal, 2 * self.width);
        let wide = graph.push(Node::Activation { function, input });
        let narrow = graph.linear(&name("narrow"), wide, self.width);
        graph.push(Node::Add { inputs: [tokens, narrow] })
    }
}
