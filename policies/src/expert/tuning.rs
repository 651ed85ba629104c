//! The policy gradient of an expert, from what was kept of its draws.

use rollcage_kernels::{Bind, Buffer, Context, Device, Index, Program, Real, Reals, Table, Trace};

use super::chain::Transition;
use super::desk::{OTHER, Outputs, Places, copy};
use super::{Desk, Exploration, Form, Kept, Kind, MAPS, Networks, WORDS};
use crate::distribution::{Softmax, real};
use crate::surrogate::Surrogate;
use crate::{Ports, Result};

/// Reads one number of a sample.
type Reader<'a> = &'a dyn Fn(&Context<Trace>) -> Real<Trace>;

/// Where a minibatch has each sample's parts.
pub(crate) struct Batch<'a> {
    pub(crate) observation: Reals,
    pub(crate) kept: Reals,
    pub(crate) weight: Reals,
    pub(crate) advantage: Reader<'a>,
    /// What the weight is multiplied by in the loss.
    pub(crate) share: Reader<'a>,
}

/// The loss: the clipped surrogate, less the entropy bonus, plus the divergence from a reference policy.
#[derive(Clone, Copy)]
pub(crate) struct Objective {
    pub(crate) surrogate: Surrogate,
    /// How many values in a row share a probability ratio.
    pub(crate) span: usize,
    pub(crate) entropy: f64,
    pub(crate) anchor: Option<f64>,
}

pub(crate) struct Tuning {
    desk: Desk,
    /// The reference policy's desk.
    reference: Option<Desk>,
    /// For each pass: what sets the expert's input, what adds up the log-densities, and what finds the gradients.
    passes: Vec<[Program; 3]>,
    judge: Program,
}

/// What the kernels of an update work on.
struct Loss<'a> {
    form: Form,
    objective: Objective,
    at: Places,
    batch: &'a Batch<'a>,
    kept: Kept,
}

/// The rows of the statistics, after the weight's.
const KL: usize = 1;
const POLICY_LOSS: usize = 2;
const ENTROPY: usize = 3;
const CLIPPED: usize = 4;
const DEVIATION: usize = 5;
const DRIFT: usize = 6;

impl Tuning {
    /// The names of the statistics. The last is reported only with a reference policy.
    pub(crate) const STATISTICS: [&str; 6] =
        ["kl", "policy_loss", "entropy", "clip_fraction", "action_std", "anchor_kl"];

    pub(crate) fn new(
        (form, objective): (&Form, Objective),
        batch: &Batch<'_>,
        encoder_learns: bool,
        (device, columns): (&Device, usize),
    ) -> Result<Self> {
        let new_desk = || Desk::new(form, device, columns, Self::STATISTICS.len());
        let (desk, kept) = (new_desk()?, form.kept(batch.kept));
        let loss = Loss { form: *form, objective, at: desk.at, batch, kept };
        let features = if encoder_learns { desk.at.outputs.features } else { kept.features };
        let pass = |pass: usize| {
            Ok([
                desk.program("prepare", |k| loss.prepare(k, pass, features))?,
                desk.program("score", |k| loss.score(k, pass))?,
                desk.program("pull", |k| loss.pull(k, pass))?,
            ])
        };
        Ok(Self {
            passes: (0..form.passes()).map(pass).collect::<Result<_>>()?,
            judge: desk.program("judge", |k| loss.judge(k))?,
            reference: objective.anchor.map(|_| new_desk()).transpose()?,
            desk,
        })
    }

    /// The encoder's inputs within what is kept of a draw.
    pub(crate) fn ports(form: &Form, kept: Reals) -> Vec<(&'static str, Reals)> {
        vec![(WORDS, form.kept(kept).words), (MAPS, form.kept(kept).maps)]
    }

    /// Adds the loss's gradient on a minibatch to the networks'. Returns the sums of the weights, and of the statistics.
    pub(crate) fn differentiate(
        &mut self,
        networks: &mut Networks,
        reference: Option<&mut Networks>,
        batch: Ports<'_, &Buffer>,
        table: &Table,
    ) -> Result<Vec<f64>> {
        let (desk, mut reference) = (&mut self.desk, self.reference.as_mut().zip(reference));
        let run = |desk: &mut Desk, program: &mut Program, other: Option<&Buffer>| {
            desk.run(program, Bind::Read(batch.0), (other, table), None)
        };
        desk.clear()?;
        if networks.encoder_learns {
            desk.encode(networks, batch, true)?;
            reference.iter_mut().try_for_each(|(desk, networks)| desk.encode(networks, batch, false))?;
        }
        // A ratio needs every pass, and a network remembers only its last.
        let is_single = self.passes.len() == 1;
        for [prepare, score, _] in &mut self.passes {
            run(desk, prepare, None)?;
            desk.think(networks, is_single)?;
            run(desk, score, None)?;
        }
        run(desk, &mut self.judge, None)?;
        for [prepare, _, pull] in &mut self.passes {
            if !is_single {
                run(desk, prepare, None)?;
                desk.think(networks, true)?;
            }
            if let Some((desk, networks)) = &mut reference {
                run(desk, prepare, None)?;
                desk.think(networks, false)?;
            }
            run(desk, pull, reference.as_ref().map(|(desk, _)| &desk.outputs))?;
            desk.learn(networks)?;
        }
        let mut statistics = desk.finish(networks, batch)?;
        statistics.truncate(1 + DEVIATION + usize::from(reference.is_some()));
        Ok(statistics)
    }
}

impl Loss<'_> {
    fn step(&self, k: &Context<Trace>, pass: usize) -> Real<Trace> {
        match self.form.exploration {
            Some(Exploration::Sde { .. }) => k.get(self.kept.moment, 0),
            _ => (pass as f64).into(),
        }
    }

    fn prepare(&self, k: &Context<Trace>, pass: usize, features: Reals) {
        let Self { form, at, kept, .. } = self;
        at.show(k, |entry| k.get(self.batch.observation, entry), features);
        if form.kind.is_flow() {
            at.tell(k, form.clock(self.step(k, pass)));
            copy(k, kept.points.slice(pass * form.size, form.size), at.noisy);
        }
    }

    /// The distribution of one value in a pass, by these outputs, and what was drawn from it.
    fn transition(
        &self,
        k: &Context<Trace>,
        outputs: &Outputs,
        (pass, value): (usize, Index<Trace>),
    ) -> (Transition<Trace>, Real<Trace>) {
        let point = |number: usize| k.get(self.kept.points, value + number * self.form.size);
        let drawn = point(pass + usize::from(self.form.kind.is_flow()));
        (self.form.transition(self.step(k, pass), point(pass), outputs.pair(k, value)), drawn)
    }

    fn choice<'k>(&self, k: &'k Context<Trace>, logits: Reals, value: Index<Trace>) -> Softmax<'k> {
        Softmax::new(k, logits, (value * self.form.bins, self.form.bins), self.form.temperature())
    }

    fn score(&self, k: &Context<Trace>, pass: usize) {
        k.repeat(self.form.acted, |value| {
            let density = if self.form.kind == Kind::Tokens {
                self.choice(k, self.at.outputs.output, value)
                    .log_probability_of(k.get(self.kept.points, value))
            } else {
                let (transition, drawn) = self.transition(k, &self.at.outputs, (pass, value));
                transition.normal.log_density(drawn).0
            };
            k.add(self.at.notes[0], value, density);
        });
    }

    /// What a ratio's summed log-densities are multiplied by: a learned noise's are means over the chain.
    fn scale(&self) -> f64 {
        match self.form.exploration {
            Some(Exploration::Learned { .. }) => {
                1.0 / ((self.form.steps + 1) * if self.form.bounded { self.objective.span } else { 1 }) as f64
            }
            _ => 1.0,
        }
    }

    fn report(&self, k: &Context<Trace>, row: usize, statistic: Real<Trace>) {
        k.add(self.at.statistics, row, statistic * k.get(self.batch.weight, 0));
    }

    /// Notes the loss's slope against each value's log-density.
    fn judge(&self, k: &Context<Trace>) {
        let (Objective { surrogate, span, .. }, [densities, slopes]) = (self.objective, self.at.notes);
        let (ratios, advantage) = (self.form.acted / span, (self.batch.advantage)(k));
        k.set(self.at.statistics, 0, k.get(self.batch.weight, 0));
        k.repeat(ratios, |ratio| {
            let (first, change) = (ratio * span, k.cell(0.0));
            k.repeat(span, |value| {
                change.set(
                    change.get() + k.get(densities, first + value)
                        - k.get(self.kept.densities, first + value),
                );
            });
            let log_ratio = change.get() * self.scale();
            let verdict = surrogate.of(log_ratio, advantage);
            k.repeat(span, |value| {
                k.set(slopes, first + value, verdict.slope * (self.scale() / ratios as f64))
            });
            let statistics =
                [(KL, 0.5 * log_ratio.square()), (POLICY_LOSS, verdict.loss), (CLIPPED, verdict.is_clipped)];
            statistics
                .into_iter()
                .for_each(|(row, statistic)| self.report(k, row, statistic / ratios as f64));
        });
    }

    fn pull(&self, k: &Context<Trace>, pass: usize) {
        // A sample of no weight is padding, and may hold anything.
        let weight = k.get(self.batch.weight, 0);
        let (counts, share) = (weight.gt(0.0), weight * (self.batch.share)(k));
        let set = |field: Reals, row: Index<Trace>, slope: Real<Trace>| {
            k.set(field, row, counts.select(slope * share, 0.0));
        };
        k.repeat(self.form.acted, |value| {
            if self.form.kind == Kind::Tokens {
                self.pull_choice(k, value, &set);
            } else {
                self.pull_normal(k, (pass, value), &set);
            }
        });
    }

    /// Entropy and divergence are means over the values and the passes.
    fn each(&self) -> f64 {
        1.0 / (self.form.acted * self.form.passes()) as f64
    }

    fn pull_normal(
        &self,
        k: &Context<Trace>,
        place: (usize, Index<Trace>),
        set: &dyn Fn(Reals, Index<Trace>, Real<Trace>),
    ) {
        let (Self { at, objective, .. }, value, each) = (self, place.1, self.each());
        let (Transition { normal, slope }, drawn) = self.transition(k, &at.outputs, place);
        let (pull, slopes, entropy) =
            (k.get(at.notes[1], value), normal.log_density(drawn).1, normal.entropy());
        let mut of_mean = pull * slopes[0];
        if let Some(weight) = objective.anchor {
            let outputs = Outputs { output: at.outputs.output.at_slot(OTHER), ..at.outputs };
            let gap =
                (normal.mean() - self.transition(k, &outputs, place).0.normal.mean()) / normal.deviation();
            of_mean += gap / normal.deviation() * (weight * each);
            self.report(k, DRIFT, 0.5 * each * gap.square());
        }
        set(at.gradients.output, value, of_mean * slope);
        set(at.gradients.spread, value, pull * slopes[1] - entropy.1[1] * (objective.entropy * each));
        self.report(k, ENTROPY, entropy.0 * each);
        self.report(k, DEVIATION, normal.deviation() * each);
    }

    fn pull_choice(
        &self,
        k: &Context<Trace>,
        value: Index<Trace>,
        set: &dyn Fn(Reals, Index<Trace>, Real<Trace>),
    ) {
        let (Self { form, at, objective, .. }, each) = (self, self.each());
        let choice = self.choice(k, at.outputs.output, value);
        let (pull, token, entropy) =
            (k.get(at.notes[1], value), k.get(self.kept.points, value), choice.entropy());
        let reference =
            objective.anchor.map(|weight| (weight, self.choice(k, at.outputs.output.at_slot(OTHER), value)));
        k.repeat(form.bins, |bin| {
            let probability = choice.probability(bin);
            let mut slope = pull * (real(bin).eq(token).to_real() - probability)
                + probability * (choice.log_probability(bin) + entropy) * (objective.entropy * each);
            if let Some((weight, reference)) = reference {
                slope += (probability - reference.probability(bin)) * (weight * each);
                let gap = reference.log_probability(bin) - choice.log_probability(bin);
                self.report(k, DRIFT, reference.probability(bin) * gap * each);
            }
            set(at.gradients.output, value * form.bins + bin, slope / form.temperature());
        });
        let mean = choice.sum(|bin| choice.probability(bin) * form.centre(real(bin)));
        let variance = choice.sum(|bin| choice.probability(bin) * (form.centre(real(bin)) - mean).square());
        self.report(k, ENTROPY, entropy * each);
        self.report(k, DEVIATION, variance.sqrt() * each);
    }
}
