//! Matching a pretrained VLA to a task: its cameras, its sizes and its statistics.

use rollcage_contract::{Contract, Image};
use rollcage_kernels::Snapshot;

use super::{ACTION, STATE, Scale, Vla, VlaConfig, camera_feature};
use crate::distribution::Head;
use crate::expert::{Expert, Kind, Prediction};
use crate::policy::{Vocabulary, groups};
use crate::{Error, Graph, Lessons, Node, Policy, Result, pretrained};

impl VlaConfig {
    /// The checkpoint's feature for an image of the task.
    fn feature(&self, image: &Image) -> String {
        let usual = camera_feature(&image.name);
        self.images.get(&image.name).or(self.description().renamed.get(&usual)).cloned().unwrap_or(usual)
    }

    /// The policy, with statistics that change nothing.
    pub(crate) fn policy(&self, contract: Contract, seen: &[&Image], head: Head) -> Policy {
        let (own, mut outline) = (self.description(), Graph::default());
        for image in
            own.cameras.iter().filter_map(|name| seen.iter().find(|image| self.feature(image) == *name))
        {
            outline.push(Node::Image { name: image.name.clone(), shape: image.shape });
        }
        let scales = |side: usize, size: usize| {
            let line = |at: usize| self.lines[side].get(at).copied().unwrap_or([1.0, 0.0]);
            (0..size).map(|at| Scale { line: line(at), mean: 0.0, std: 1.0 }).collect()
        };
        let vla = Vla {
            model: own.model.clone(),
            sizes: own.sizes,
            cameras: outline.images().map(str::to_owned).collect(),
            state: scales(0, contract.observations[groups(&contract)[0]].size()),
            action: scales(1, contract.action.names.len()),
            learning: Some(self.learning(false)),
        };
        let expert = Expert {
            kind: Kind::Flow,
            predicts: Prediction::Velocity,
            steps: self.steps.unwrap_or(own.sizes.steps),
            bins: 1,
            bounded: false,
            encoder: Some(outline),
            vocabulary: Some(Vocabulary::of_tokenizer(&own.tokenizer, own.length, own.ending.clone())),
            vla: Some(Box::new(vla)),
        };
        Policy { contract, network: Graph::default(), head, expert: Some(expert), residual: None }
    }

    /// Fails unless the checkpoint has just the task's cameras, and room for its numbers.
    pub(crate) fn check_match(&self, seen: &[&Image], contract: &Contract) -> Result<()> {
        let (own, features) =
            (self.description(), seen.iter().map(|image| self.feature(image)).collect::<Vec<_>>());
        let (known, refuse) = (own.cameras.join(", "), |cause: String| Err(self.misfit(&cause)));
        if let Some(name) = self.without.iter().find(|name| !own.cameras.contains(name)) {
            return refuse(format!("`policy.vla.without` names `{name}`, and its cameras are {known}"));
        }
        for (at, (image, feature)) in seen.iter().zip(&features).enumerate() {
            if !own.cameras.contains(feature) {
                return refuse(format!(
                    "the policy sees `{}`, and the model has no camera `{feature}`; name its feature in `policy.vla.images` \
                     (it has {known}), or leave the image out of `policy.vision.actor`",
                    image.name
                ));
            }
            if self.without.contains(feature) || features[..at].contains(feature) {
                return refuse(format!("its camera `{feature}` is named twice"));
            }
        }
        if let Some(name) =
            own.cameras.iter().find(|name| !features.contains(name) && !self.without.contains(name))
        {
            return refuse(format!(
                "it has the camera `{name}`, and the task has none for it; give it one in `policy.vla.images`, or mask it \
                 with `policy.vla.without`"
            ));
        }
        let sizes = [
            ("the `actor` group has", contract.observations[groups(contract)[0]].size(), own.sizes.state),
            ("a step of the action has", contract.action.names.len(), own.sizes.action),
            ("`action.chunk` is", contract.action.chunk, own.sizes.chunk),
        ];
        match sizes.into_iter().find(|(_, found, most)| found > most) {
            Some((what, found, most)) => {
                refuse(format!("{what} {found}, and the model takes at most {most}"))
            }
            None => Ok(()),
        }
    }

    fn misfit(&self, cause: &str) -> Error {
        Error::Unsupported(format!("the model {} does not fit the task: {cause}", self.model))
    }

    /// Gives a [`policy`](Self::policy) its statistics, and reads its weights. Without lessons, statistics that would
    /// come from them stay as they are.
    pub(crate) fn complete(&self, policy: &mut Policy, lessons: Option<&Lessons>) -> Result<Snapshot> {
        let (action, cure) = (
            policy.contract.action.clone(),
            "to take them from `clone`, set `policy.vla.statistics` to \"demonstrations\"",
        );
        let vla = policy.vla_mut().expect("these settings made the policy");
        if !self.needs_lessons() {
            let missing = |cause: &String| Error::Pretrained {
                model: self.model.clone(),
                cause: format!("{cause}; {cure}"),
            };
            let all = self.description().statistics.as_ref().map_err(missing)?;
            for ((name, values), given) in
                [(STATE, &mut vla.state), (ACTION, &mut vla.action)].into_iter().zip(all)
            {
                if given.len() != values.len() {
                    let (found, wanted) = (given.len(), values.len());
                    return Err(self.misfit(&format!(
                        "it has statistics for {found} values of `{name}`, and the task has {wanted}; {cure}"
                    )));
                }
                values.iter_mut().zip(given).for_each(|(value, given)| [value.mean, value.std] = *given);
            }
        } else if let Some(lessons) = lessons {
            let (state, outputs) = (lessons.normalizer(), lessons.action_normalizer());
            let commands = (0..action.names.len()).map(|at| {
                let half = 0.5 * (action.high[at] - action.low[at]);
                (action.low[at] + half * (outputs.mean[at] + 1.0), half * outputs.deviation[at])
            });
            let found = state.mean.into_iter().zip(state.deviation).chain(commands);
            for (value, (mean, deviation)) in vla.state.iter_mut().chain(&mut vla.action).zip(found) {
                // They are rounded as a checkpoint has them, so that writing one changes nothing.
                [value.mean, value.std] = [value.recorded(mean), (deviation / value.line[0]).abs()]
                    .map(|number| f64::from(number as f32));
            }
        }
        let (normalizer, weights) = (vla.normalizer(), pretrained::vla::weights(&self.model, &vla.model)?);
        let [group, _] = groups(&policy.contract);
        policy.contract.observations[group].normalizer = Some(normalizer);
        Ok(weights)
    }
}

impl Vla {
    /// Takes on the statistics of one that it goes on from. Returns whether the two are then the same model.
    pub(crate) fn continues(&mut self, start: &Self) -> bool {
        for (own, old) in
            self.state.iter_mut().zip(&start.state).chain(self.action.iter_mut().zip(&start.action))
        {
            (own.mean, own.std) = (old.mean, old.std);
        }
        *self == Self { learning: self.learning, ..start.clone() }
    }
}
