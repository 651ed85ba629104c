//! The mirror images of a task's observations. Each term is worked out for random values of its quantities and for
//! their images, and the two results are matched up, so that no expression needs its image written by hand.

mod body;

use rollcage_contract::Mirror;
use rollcage_contract::settings::Invalid;
use rollcage_kernels::{Real, Stream, Trace};

use self::body::Body;
use crate::observation::Observation;
use crate::rehearsal::rehearse;
use crate::{TaskModel, Value};

/// Enough that two conditions never agree in all of them by chance.
const SAMPLES: i32 = 32;

/// A quantity that varies, and whether it holds conditions.
type Source<'a> = (&'a str, Mirror, bool);

impl TaskModel {
    /// What [`VecEnv::mirrors`](rollcage_contract::VecEnv::mirrors) gives.
    #[doc(hidden)]
    pub fn mirrors(&self) -> Result<Vec<Mirror>, Invalid> {
        let (body, mut mirrors) = (Body::new(self)?, Vec::new());
        for group in &self.observations {
            let mut whole = Mirror::default();
            for observation in group {
                let (own, term) = (self.mirror_of(&body, observation)?, &observation.term);
                for _ in 0..term.history.length {
                    let first = whole.sources.len();
                    own.entries().for_each(|(source, sign, offset)| {
                        whole.push(first + source, sign, offset * term.scale)
                    });
                }
            }
            mirrors.push(whole);
        }
        let (size, chunk) = (body.action.sources.len(), self.contract().action.chunk);
        let step = |step: usize| {
            body.action.entries().map(move |(source, sign, _)| (step * size + source, sign, 0.0))
        };
        mirrors.push((0..chunk).flat_map(step).collect());
        Ok(mirrors)
    }

    fn mirror_of(&self, body: &Body, observation: &Observation) -> Result<Mirror, Invalid> {
        if let Some(mirror) = &observation.mirror {
            return Ok(mirror.clone());
        }
        let refusal = |reason: String| {
            Invalid::new(&observation.key, format!("has no known mirror image, since {reason}"))
                .help("give the term a `mirror`, such as [1, -2, 3] for a vector")
        };
        let mut sources: Vec<Source<'_>> = Vec::new();
        for name in observation.term.sources.iter().map(|source| source.name.as_str()) {
            let ((is_constant, are_conditions), _) = rehearse(&self.vocabulary, |scope| {
                let value = scope.lookup(name)?.expect("a source is a quantity");
                Ok((
                    value.numbers().iter().all(|number| number.constant().is_some()),
                    value.conditions().is_ok(),
                ))
            })?;
            if !is_constant {
                let mirror =
                    body.of_quantity(self, name).ok_or_else(|| refusal(format!("it reads `{name}`")))?;
                sources.push((name, mirror, are_conditions));
            }
        }
        let sample = |number: i32| {
            Ok([
                self.sample(observation, &sources, number, false)?,
                self.sample(observation, &sources, number, true)?,
            ])
        };
        let samples = (0..SAMPLES).map(sample).collect::<Result<Vec<_>, Invalid>>()?;
        let size = observation.term.size;
        let entry = |own: usize| {
            let candidates = (0..size).flat_map(|later| [1.0, -1.0].map(|sign| ((own + later) % size, sign)));
            let mut fits = candidates.filter_map(|(source, sign)| {
                let offset = |[original, image]: &[Vec<f64>; 2]| image[own] - sign * original[source];
                let first = offset(&samples[0]);
                let is_steady = samples
                    .iter()
                    .all(|sample| (offset(sample) - first).abs() < 1e-9 * (1.0 + sample[1][own].abs()));
                let first = if first.abs() < 1e-9 { 0.0 } else { first };
                (is_steady && (first == 0.0 || observation.term.clip.is_none()))
                    .then_some((source, sign, first))
            });
            fits.next().ok_or_else(|| refusal(format!("the image of its entry {own} is none of its entries")))
        };
        (0..size).map(entry).collect()
    }

    /// A term's values for one draw of its quantities, or for the image of that draw.
    fn sample(
        &self,
        observation: &Observation,
        sources: &[Source<'_>],
        number: i32,
        is_image: bool,
    ) -> Result<Vec<f64>, Invalid> {
        let sampled = rehearse(&self.vocabulary, |scope| {
            for (at, (name, mirror, are_conditions)) in (0..).zip(sources) {
                let stream = Stream::of_seed(0).derive(number, at);
                let draws = (0..mirror.sources.len() as i32)
                    .map(|entry| 2.0 * stream.uniform_pair(entry, 0)[0].value() - 1.0);
                // What is never negative may be under a root.
                let is_size = mirror.signs.iter().all(|sign| *sign > 0.0) && !are_conditions;
                let draws: Vec<f64> = draws.map(|draw| if is_size { draw.abs() } else { draw }).collect();
                let values =
                    if is_image { mirror.apply(&draws) } else { draws }.into_iter().map(Real::<Trace>::from);
                scope.provide(
                    name,
                    if *are_conditions {
                        values.map(|value| value.gt(0.0)).collect()
                    } else {
                        values.collect::<Value>()
                    },
                );
            }
            let values = observation.formula.value(scope)?.numbers().into_iter();
            Ok(values.map(|value| value.constant().unwrap_or(f64::NAN)).collect())
        });
        sampled.map(|(values, _)| values)
    }
}
