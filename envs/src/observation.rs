//! Observation terms: filtered, scaled, clipped and stacked.

use rollcage_contract::settings::{Bound, Invalid};
use rollcage_contract::{ObservationTerm, Source};
use rollcage_kernels::{Layout, Real, Reals, Trace};

use crate::config::ObservationConfig;
use crate::rehearsal::rehearse;
use crate::scope::Vocabulary;
use crate::term::Formula;
use crate::{Scope, TaskConfig, Terms};

const LONGEST_HISTORY: usize = 1024;

pub(crate) struct Observation {
    pub(crate) key: String,
    pub(crate) term: ObservationTerm,
    formula: Formula,
    /// The filter's output, and the share of its gap to the input that a step closes.
    filter: Option<(Reals, f64)>,
    /// The stacked steps, where there are several.
    history: Option<Reals>,
}

impl Observation {
    pub(crate) fn new(
        [group, name]: [&str; 2],
        (task, rate): (&TaskConfig, f64),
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
        Ok(Self {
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
            for (row, input) in self.formula.value(scope)?.numbers().into_iter().enumerate() {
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
        self.history.map_or_else(|| self.present(scope), |field| Ok(stored(scope, field)))
    }

    fn present(&self, scope: &Scope<'_>) -> Result<Vec<Real<Trace>>, Invalid> {
        let values = match self.filter {
            Some((field, _)) => stored(scope, field),
            None => self.formula.value(scope)?.numbers(),
        };
        let scaled = values.into_iter().map(|value| value * self.term.scale);
        Ok(scaled.map(|value| self.term.clip.map_or(value, |clip| value.clamp(-clip, clip))).collect())
    }
}

fn stored(scope: &Scope<'_>, field: Reals) -> Vec<Real<Trace>> {
    (0..field.len()).map(|row| scope.context().get(field, row)).collect()
}

fn check(config: &ObservationConfig) -> Result<(), Invalid> {
    Bound::Positive.check_all("filter", config.filter.as_slice())?;
    Bound::Positive.check_all("clip", config.clip.as_slice())?;
    Bound::Any.check("scale", config.scale)?;
    Bound::Between(1.0, LONGEST_HISTORY as f64).check("history", config.history as f64)
}
