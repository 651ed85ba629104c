//! Observation terms: given noise, filtered, scaled, clipped and stacked.

use rollcage_contract::settings::{Bound, Invalid};
use rollcage_contract::{Mirror, ObservationTerm, Source};
use rollcage_kernels::{Layout, Real, Reals, Trace, purpose};
use rollcage_sim::Clock;

use crate::config::ObservationConfig;
use crate::quantity::{check_name, read_rows};
use crate::rehearsal::rehearse;
use crate::scope::Vocabulary;
use crate::term::Formula;
use crate::{Scope, TaskConfig, Terms};

const LONGEST_HISTORY: usize = 1024;
const LARGEST_GROUP: usize = 16_384;

pub(crate) struct Observation {
    pub(crate) key: String,
    pub(crate) term: ObservationTerm,
    pub(crate) formula: Formula,
    /// The image of one step's values, if the scenario gives it.
    pub(crate) mirror: Option<Mirror>,
    /// The deviation of the noise, and what keys it.
    noise: Option<(f64, Clock)>,
    /// The filter's output, and the share of its gap to the input that a step closes.
    filter: Option<(Reals, f64)>,
    /// The stacked steps, where there are several.
    history: Option<Reals>,
}

impl Observation {
    fn new(
        [group, name]: [&str; 2],
        (task, rate, clock): (&TaskConfig, f64, Clock),
        terms: &Terms,
        vocabulary: &Vocabulary,
        state: &mut Layout,
    ) -> Result<Self, Invalid> {
        let (key, config) = (format!("observations.{group}.{name}"), &task.observations[group][name]);
        check(config).map_err(|fault| fault.within(&key))?;
        let formula = terms.build(&key, config.recipe())?;
        let (size, names) = rehearse(vocabulary, |scope| Ok(formula.value(scope)?.size()))?;

        let definitions =
            names.iter().filter_map(|name| Some(format!("; {name} = {}", task.define.get(name)?.trim())));
        let mut term =
            ObservationTerm::new(name, &(formula.text.clone() + &definitions.collect::<String>()), size);
        let whole = crate::expression::parse(&formula.text).ok();
        let quantity = whole.and_then(|whole| vocabulary.get(whole.name()?));
        let quantity = quantity.as_deref();
        term.unit = config.unit.clone().or(quantity.map(|quantity| quantity.unit.to_owned()));
        term.frame = config.frame.clone().or(quantity.and_then(|quantity| quantity.frame).map(str::to_owned));
        let source = |name: &String| Some(Source::new(name, vocabulary.get(name)?.privileged));
        term.sources = names.iter().filter_map(source).collect();
        (term.filter_s, term.scale, term.clip) = (config.filter, config.scale, config.clip);
        term.history.length = config.history;

        let pace = |time: f64| 1.0 - (-1.0 / (rate * time)).exp();
        let mirror = config.mirror.as_ref().map(|places| mirror(places, size));
        Ok(Self {
            mirror: mirror.transpose().map_err(|fault| fault.within(&key))?,
            noise: config.noise.filter(|noise| *noise > 0.0).map(|noise| (noise, clock)),
            filter: config.filter.map(|time| (state.reals(&format!("{key}.filter"), size), pace(time))),
            history: (config.history > 1)
                .then(|| state.reals(&format!("{key}.history"), size * config.history)),
            key,
            term,
            formula,
        })
    }

    /// What it keeps from step to step.
    pub(crate) fn fields(&self) -> impl Iterator<Item = (String, Reals)> {
        let fields = [("filter", self.filter.map(|filter| filter.0)), ("history", self.history)];
        fields.into_iter().filter_map(|(part, field)| Some((format!("{}.{part}", self.term.name), field?)))
    }

    /// Moves the filter and the history on by a step, or fills them when an episode `begins`.
    pub(crate) fn advance(&self, scope: &Scope<'_>, begins: bool) -> Result<(), Invalid> {
        let k = scope.context();
        if let Some((field, pace)) = self.filter {
            for (row, input) in self.input(scope)?.into_iter().enumerate() {
                k.set(
                    field,
                    row,
                    if begins { input } else { (input - k.get(field, row)).mul_add(pace, k.get(field, row)) },
                );
            }
        }
        if let Some(field) = self.history {
            let (present, size) = (self.present(scope)?, self.term.size);
            for row in 0..field.len() {
                let is_past = !begins && row + size < field.len();
                k.set(field, row, if is_past { k.get(field, row + size) } else { present[row % size] });
            }
        }
        Ok(())
    }

    /// The term's part of its group's vector.
    pub(crate) fn values(&self, scope: &Scope<'_>) -> Result<Vec<Real<Trace>>, Invalid> {
        self.history
            .map_or_else(|| self.present(scope), |field| Ok(read_rows(scope.context(), field).collect()))
    }

    fn input(&self, scope: &Scope<'_>) -> Result<Vec<Real<Trace>>, Invalid> {
        let (k, values) = (scope.context(), self.formula.value(scope)?.numbers());
        let Some((noise, clock)) = self.noise else { return Ok(values) };
        let draw = |entry: usize| clock.stream(k).normal(clock.steps(k), purpose(&self.key), entry);
        Ok(values.into_iter().enumerate().map(|(entry, value)| draw(entry).mul_add(noise, value)).collect())
    }

    fn present(&self, scope: &Scope<'_>) -> Result<Vec<Real<Trace>>, Invalid> {
        let values = match self.filter {
            Some((field, _)) => read_rows(scope.context(), field).collect(),
            None => self.input(scope)?,
        };
        let scaled = values.into_iter().map(|value| value * self.term.scale);
        Ok(scaled.map(|value| self.term.clip.map_or(value, |clip| value.clamp(-clip, clip))).collect())
    }
}

/// Checks the terms of each group, and adds what they keep to `state`.
pub(crate) fn observation_groups(
    (config, rate, clock): (&TaskConfig, f64, Clock),
    terms: &Terms,
    vocabulary: &Vocabulary,
    state: &mut Layout,
) -> Result<Vec<Vec<Observation>>, Invalid> {
    let mut groups = Vec::new();
    for (group, tables) in &config.observations {
        check_name("observations", group)?;
        let (key, mut observations, mut size) = (format!("observations.{group}"), Vec::new(), 0);
        for name in tables.keys() {
            check_name(&key, name)?;
            let observation =
                Observation::new([group, name], (config, rate, clock), terms, vocabulary, state)?;
            size += observation.term.size * observation.term.history.length;
            observations.push(observation);
        }
        if !(1..=LARGEST_GROUP).contains(&size) {
            return Err(Invalid::new(
                &key,
                format!("has {size} values, and must have from 1 to {LARGEST_GROUP}"),
            ));
        }
        groups.push(observations);
    }
    Ok(groups)
}

/// From positions that count from 1, and are negative where the sign changes.
fn mirror(places: &[i32], size: usize) -> Result<Mirror, Invalid> {
    let entry =
        |place: &i32| ((place.unsigned_abs() as usize).wrapping_sub(1), f64::from(place.signum()), 0.0);
    let mirror: Mirror = places.iter().map(entry).collect();
    let values: Vec<f64> = (1..=size).map(|place| place as f64).collect();
    if places.len() != size || mirror.sources.iter().any(|source| *source >= size) {
        return Err(Invalid::new(
            "mirror",
            format!("must be {size} positions from 1 to {size}, each with a sign"),
        ));
    }
    if mirror.apply(&mirror.apply(&values)) != values {
        return Err(Invalid::new("mirror", "does not give the term back when it is applied twice"));
    }
    Ok(mirror)
}

fn check(config: &ObservationConfig) -> Result<(), Invalid> {
    Bound::NonNegative.check_all("noise", config.noise.as_slice())?;
    Bound::Positive.check_all("filter", config.filter.as_slice())?;
    Bound::Positive.check_all("clip", config.clip.as_slice())?;
    Bound::Any.check("scale", config.scale)?;
    Bound::Between(1.0, LONGEST_HISTORY as f64).check("history", config.history as f64)
}
