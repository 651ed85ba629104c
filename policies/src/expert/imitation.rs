//! The cloning loss of an expert, on batches drawn from lessons.

use rollcage_kernels::{
    Bind, Context, Device, Index, Int, Program, Real, Reals, Shared, Stream, Table, TableLayout, Trace,
    purpose,
};

use super::desk::{Places, TABLE};
use super::study::Study;
use super::{Desk, FINEST_STEPS, Form, Kind, Networks};
use crate::distribution::{Softmax, real};
use crate::normalizer::Scaling;
use crate::ranks::Sums;
use crate::{Error, Lessons, Policy, Ranks, Result};

/// The share of a shortcut flow's samples that teach it one long step from two short ones.
const SHORTCUT_SHARE: f64 = 0.25;

pub(crate) struct Imitation {
    desk: Desk,
    study: Study,
    table: Table,
    key: Shared<i32>,
    scale: Shared<f64>,
    /// What sets the expert's input. A shortcut flow has one before each of its three passes.
    prepare: Vec<Program>,
    pull: Program,
    ranks: Ranks,
}

/// What the kernels of the loss work on.
struct Loss {
    form: Form,
    at: Places,
    observation: Reals,
    action: Reals,
    /// 1 for each value of the action that counts.
    mask: Reals,
    scaling: Scaling,
    /// The random key, and then the number of the pass's first sample in the batch.
    key: Shared<i32>,
    /// The weight of one value in the loss.
    scale: Shared<f64>,
}

impl Imitation {
    /// The ranks share each batch, and each takes its part in so many `passes`. `cpu` reads the lessons, and `device`
    /// has the networks.
    pub(crate) fn new(
        policy: &Policy,
        lessons: &Lessons,
        (batch, passes, ranks): (usize, usize, &Ranks),
        [device, cpu]: [&Device; 2],
    ) -> Result<Self> {
        let (form, mut tables) = (Form::new(policy, None), TableLayout::new(TABLE));
        if batch < ranks.count() {
            return Err(Error::Unsupported(format!(
                "{batch} frames are too few for {} ranks",
                ranks.count()
            )));
        }
        let study = Study::new((policy, &form), lessons, (ranks.part(batch, 1), passes), [device, cpu])?;
        let desk = Desk::new(&form, device, study.batch().0.worlds(), 1)?;
        let loss = Loss {
            form,
            at: desk.at,
            observation: lessons.observation,
            action: study.action,
            mask: study.mask,
            scaling: Scaling::new(&mut tables, form.observation),
            key: tables.ints(3),
            scale: tables.reals(1),
        };
        let mut table = device.table(&tables)?;
        // A pretrained model's batch has been normalised already.
        loss.scaling.write(&mut table, policy.normalizer().filter(|_| !policy.is_pretrained()))?;

        let mut prepare = vec![desk.program("corrupt", |k| loss.corrupt(k))?];
        if form.kind == Kind::Shortcut {
            prepare.push(desk.program("halfway", |k| loss.halfway(k))?);
            prepare.push(desk.program("shortcut", |k| loss.shortcut(k))?);
        }
        Ok(Self {
            study,
            pull: desk.program("pull", |k| loss.pull(k))?,
            ranks: ranks.clone(),
            key: loss.key,
            scale: loss.scale,
            desk,
            table,
            prepare,
        })
    }

    /// Adds `weight` times the loss's gradient, on frames that `stream` draws, to the networks': this rank's part
    /// of it. Returns the whole loss.
    pub(crate) fn differentiate(
        &mut self,
        networks: &mut Networks,
        lessons: &mut Lessons,
        stream: Stream<f64>,
        weight: f64,
    ) -> Result<f64> {
        let (passes, mut sums) = (self.study.passes(), Sums::default());
        let whole = (passes.len() > 1).then(|| self.study.count(lessons, stream)).transpose()?;
        for (number, first) in passes.enumerate() {
            let own = self.study.draw(lessons, &mut networks.frozen, (stream, first))?;
            if number == 0 {
                let mut counted = [whole.unwrap_or(own)];
                self.ranks.sum(&mut counted);
                self.table.write(self.scale, &[weight / counted[0].max(1.0)])?;
            }
            self.table.write(self.key, &[stream.key[0].value(), stream.key[1].value(), first as i32])?;
            sums.add(&self.pass(networks)?);
        }
        Ok(sums.take_means(&self.ranks)[0])
    }

    /// The observation, the time and the noisy action of each sample of the last pass.
    #[cfg(all(test, feature = "torch"))]
    pub(crate) fn corruption(&self) -> [Vec<f64>; 3] {
        [self.desk.at.observation, self.desk.at.time, self.desk.at.noisy]
            .map(|field| self.desk.vector.read(field).unwrap())
    }

    /// Returns the sums of the statistics.
    fn pass(&mut self, networks: &mut Networks) -> Result<Vec<f64>> {
        let Self { desk, table, .. } = self;
        let (batch, ports) = self.study.batch();
        desk.clear()?;
        desk.encode(networks, (batch, &ports), true)?;
        let last = self.prepare.len() - 1;
        for (pass, prepare) in self.prepare.iter_mut().enumerate() {
            desk.run(prepare, Bind::Read(batch), (None, table), None)?;
            desk.think(networks, pass == last)?;
        }
        desk.run(&mut self.pull, Bind::Read(batch), (None, table), None)?;
        desk.learn(networks)?;
        desk.finish(networks, (batch, &ports))
    }
}

impl Loss {
    fn stream(&self, k: &Context<Trace>) -> Stream<Trace> {
        Stream { key: [k.lookup(self.key, 0), k.lookup(self.key, 1)] }
            .derive(k.world() + k.lookup(self.key, 2), 0)
    }

    /// A sample's time, and the size of the long step that it teaches, or zero.
    fn clock(&self, k: &Context<Trace>) -> (Real<Trace>, Real<Trace>) {
        let [place, kind, level] = [0, 1, 2].map(|draw| self.stream(k).uniform(0, purpose("time"), draw));
        // A Beta(1.5, 1) draw, which favours the noisy end.
        let time = (place.ln() * (2.0 / 3.0)).exp().mul_add(0.999, 0.001);
        if self.form.kind != Kind::Shortcut {
            return (time, 0.0.into());
        }
        let steps = ((level * f64::from(FINEST_STEPS.ilog2())).floor() * 2f64.ln()).exp().round();
        let is_long = kind.lt(SHORTCUT_SHARE);
        (is_long.select(1.0 - (place * steps).floor() / steps, time), is_long.select(1.0 / steps, 0.0))
    }

    /// Half of a long step, as the expert is told it.
    fn half(stride: Real<Trace>) -> Real<Trace> {
        stride.gt(2.5 / FINEST_STEPS as f64).select(0.5 * stride, 0.0)
    }

    /// The noisy action at a sample's time, and the velocity that leads from the action to its noise.
    fn path(&self, k: &Context<Trace>, value: Index<Trace>, time: Real<Trace>) -> (Real<Trace>, Real<Trace>) {
        let action = k.get(self.action, value);
        let velocity = self.stream(k).normal_pair(Int::from(value), purpose("noise"))[0] - action;
        (velocity.mul_add(time, action), velocity)
    }

    /// Sets the expert's input, and notes what it should give.
    fn corrupt(&self, k: &Context<Trace>) {
        let Self { form, at, .. } = self;
        at.show(k, |entry| self.scaling.apply(k, entry, k.get(self.observation, entry)), at.outputs.features);
        if form.kind.is_flow() {
            let (time, stride) = self.clock(k);
            at.tell(k, (time, Self::half(stride)));
            k.repeat(form.size, |value| {
                let (noisy, velocity) = self.path(k, value, time);
                k.set(at.noisy, value, noisy);
                k.set(at.notes[0], value, form.output(velocity, noisy, time));
            });
        }
    }

    /// The velocity by the expert's last pass, which was at this time.
    fn said(&self, k: &Context<Trace>, value: Index<Trace>, time: Real<Trace>) -> Real<Trace> {
        self.form.velocity(k.get(self.at.outputs.output, value), k.get(self.at.noisy, value), time)[0]
    }

    /// Takes the first half of a long step.
    fn halfway(&self, k: &Context<Trace>) {
        let (at, (time, stride)) = (&self.at, self.clock(k));
        at.tell(k, (time - 0.5 * stride, Self::half(stride)));
        k.repeat(self.form.size, |value| {
            let velocity = self.said(k, value, time);
            k.set(at.notes[1], value, velocity);
            k.add(at.noisy, value, -0.5 * stride * velocity);
        });
    }

    /// Goes back to a long step's start, from where it should take the mean of its halves.
    fn shortcut(&self, k: &Context<Trace>) {
        let (at, (time, stride)) = (&self.at, self.clock(k));
        at.tell(k, (time, stride));
        k.repeat(self.form.size, |value| {
            let (noisy, velocity) = self.path(k, value, time);
            let mean = 0.5 * (k.get(at.notes[1], value) + self.said(k, value, time - 0.5 * stride));
            k.set(at.noisy, value, noisy);
            k.set(at.notes[0], value, self.form.output(stride.gt(0.0).select(mean, velocity), noisy, time));
        });
    }

    fn pull(&self, k: &Context<Trace>) {
        let Self { form, at, .. } = self;
        k.repeat(form.size, |value| {
            let (mask, action) = (k.get(self.mask, value), k.get(self.action, value));
            let scale = mask * k.lookup(self.scale, 0);
            let loss = if form.kind == Kind::Tokens {
                let (first, token) = (value * form.bins, form.token(action));
                let choice = Softmax::new(k, at.outputs.output, (first, form.bins), 1.0);
                k.repeat(form.bins, |bin| {
                    let slope = choice.probability(bin) - real(bin).eq(token).to_real();
                    k.set(at.gradients.output, first + bin, slope * scale);
                });
                -choice.log_probability_of(token)
            } else {
                let target = if form.kind.is_flow() { k.get(at.notes[0], value) } else { action };
                let error = k.get(at.outputs.output, value) - target;
                k.set(at.gradients.output, value, 2.0 * error * scale);
                error.square()
            };
            k.add(at.statistics, 0, mask);
            k.add(at.statistics, 1, loss * mask);
        });
    }
}
