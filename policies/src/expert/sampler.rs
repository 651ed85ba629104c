//! Drawing an action from an expert, in training and in evaluation.

use rollcage_contract::{Normalizer, Step};
use rollcage_kernels::{
    Bind, Buffer, Context, Device, Index, Int, Ints, Layout, Program, Real, Reals, Shared, Stream, Table,
    TableLayout, Trace, purpose,
};

use super::desk::{ACTIONS, OTHER, Places, TABLE, copy};
use super::{Desk, Exploration, Form, Kept, Kind, MAPS, Networks, WORDS};
use crate::distribution::Softmax;
use crate::images::{self, Seen};
use crate::normalizer::Scaling;
use crate::policy::{ACTOR, Steps, groups};
use crate::{Error, Policy, Result};

/// ReinFlow clips each step's noise to this many deviations.
const FURTHEST_DRAW: f64 = 3.0;

pub(crate) struct Sampler {
    desk: Desk,
    /// What was observed, and what is [`kept`](Self::kept) of the draw.
    pub(crate) batch: Buffer,
    pub(crate) kept: Reals,
    ports: Vec<(String, Reals)>,
    table: Table,
    scaling: Scaling,
    key: Shared<i32>,
    observe: Program,
    /// Each image's number, and what copies it to the batch.
    images: Vec<(usize, Program)>,
    /// The numbers of the sentences' words, until they have been read. One sentence can stand for all.
    pub(crate) unread: Option<Vec<f64>>,
    sentences: Shared<f64>,
    /// In evaluation: where the noise is kept that a flow started from, and what is to replace the next one's.
    noise: Reals,
    pub(crate) given_noise: Option<Vec<f64>>,
    /// In evaluation, the calls since each column's episode began.
    pub(crate) age: Ints,
    /// Where a frozen image model puts its maps, and what copies them to the batch.
    viewed: Option<(Buffer, Reals, Program)>,
    begin: Program,
    /// What follows each pass of the expert.
    steps: Vec<Program>,
}

/// What the kernels of a draw work on.
struct Draw {
    form: Form,
    at: Places,
    kept: Kept,
    /// Each column's random key, as two integers.
    key: Ints,
    action: Reals,
    /// For a pretrained model: the offset and the gain from each value of a step to the task's.
    outputs: Vec<[f64; 2]>,
}

impl Sampler {
    pub(crate) fn new(
        policy: &Policy,
        form: &Form,
        (contract, step, columns): Steps<'_>,
        device: &Device,
    ) -> Result<Self> {
        let (mut batch, mut tables) = (Layout::new(0), TableLayout::new(TABLE));
        let (observation, whole) =
            (batch.reals("observation", form.observation), batch.reals("kept", form.kept_size()));
        let (desk, kept, age) =
            (Desk::new(form, device, columns, 0)?, form.kept(whole), batch.ints("age", 1));
        let draw = Draw {
            form: *form,
            at: desk.at,
            kept,
            key: batch.ints("key", 2),
            action: step.action.at_slot(ACTIONS),
            outputs: policy.vla().map_or(Vec::new(), |vla| vla.outputs(&contract.action)),
        };
        let said = contract.texts.first().map_or(&[][..], |text| &text.sentences);
        let (scaling, key, sentences) = (
            Scaling::new(&mut tables, form.observation),
            tables.ints(2),
            tables.reals(said.len() * form.words),
        );

        let observe = desk.program("observe", |k| {
            let get = |field: Reals| k.get(field.at_slot(OTHER), 0);
            let (raw, is_active) =
                (step.observations[groups(contract)[0]].at_slot(OTHER), get(step.active).gt(0.0));
            // A hash of the coarsely rounded observation, which keys the noise of evaluation.
            let digest = k.int_cell(0);
            k.repeat(form.observation, |entry| {
                let value = scaling.apply(k, entry, is_active.select(k.get(raw, entry), 0.0));
                k.set(observation, entry, value);
                digest.set(digest.get() * 8191 + (value.clamp(-1e6, 1e6) * 256.0).floor().to_int());
            });
            if form.words > 0 {
                let first = get(step.texts).to_int() * form.words as i32;
                k.repeat(form.words, |word| k.set(kept.words, word, k.lookup(sentences, first + word)));
            }
            let stream = Stream { key: [k.lookup(key, 0), k.lookup(key, 1)] };
            // In evaluation the noise follows from the episode alone, and not from the world that runs it.
            let own = if form.exploration.is_some() {
                stream.derive(form.portion.column(k), 0)
            } else {
                let has_ended = (get(step.terminated) + get(step.truncated)).gt(0.0);
                k.set(age, 0, has_ended.select_int(0, k.get(age, 0)) + 1);
                stream.derive(digest.get(), k.get(age, 0))
            };
            (0..2).for_each(|word| k.set(draw.key, word, own.key[word]));
        })?;
        let maps = if form.keeps_maps { kept.maps } else { batch.reals(MAPS, form.maps) };
        let viewed = || {
            let mut layout = Layout::new(OTHER);
            let found = layout.reals(MAPS, form.maps);
            Ok::<_, Error>((
                device.buffer(&layout, columns)?,
                found,
                desk.program("view", |k| copy(k, found, maps))?,
            ))
        };
        let ports = [(WORDS, kept.words), (MAPS, maps), (ACTOR, observation)];
        let (mut ports, mut images) =
            (Vec::from(ports.map(|(name, field)| (name.to_owned(), field))), Vec::new());
        for Seen { name, number, now, .. } in
            policy.encoder().map_or(Vec::new(), |graph| Seen::by(graph, contract, step))
        {
            let (image, now) = (batch.ints(&format!("image.{name}"), now.len()), now.at_slot(OTHER));
            let look = |k: &Context<Trace>| k.repeat(now.len(), |word| k.set(image, word, k.get(now, word)));
            images.push((number, desk.program("look", look)?));
            ports.push((name, images::port(&batch, image)));
        }

        device.check_room((columns * (batch.rows() + form.maps)) as u64)?;
        let step = |number: usize| desk.program("draw", |k| draw.step(k, number));
        Ok(Self {
            begin: desk.program("begin", |k| draw.begin(k, observation))?,
            steps: (0..form.steps).map(step).collect::<Result<_>>()?,
            batch: device.buffer(&batch, columns)?,
            kept: whole,
            unread: Some(policy.words(said)?),
            sentences,
            noise: kept.points.slice(0, form.size),
            given_noise: None,
            age,
            viewed: (form.maps > 0).then(viewed).transpose()?,
            desk,
            ports,
            table: device.table(&tables)?,
            scaling,
            key,
            observe,
            images,
        })
    }

    pub(crate) fn set_normalizer(&mut self, normalizer: Option<&Normalizer>) -> Result<()> {
        self.scaling.write(&mut self.table, normalizer)
    }

    /// In evaluation, the noise that each column's last flow started from.
    pub(crate) fn noise(&self) -> Result<Vec<f64>> {
        Ok(self.batch.read(self.noise)?)
    }

    /// The numbers of the images that it reads.
    pub(crate) fn images(&self) -> impl Iterator<Item = usize> {
        self.images.iter().map(|image| image.0)
    }

    /// Fills `actions` from `step`, with noise from `stream`. The encoder runs once for all the expert's passes.
    pub(crate) fn act(
        &mut self,
        networks: &mut Networks,
        step: &Step,
        stream: Stream<f64>,
        actions: &mut Buffer,
    ) -> Result<()> {
        let Self { desk, batch, table, .. } = self;
        table.write(self.key, &stream.key.map(|word| word.value()))?;
        if let Some(numbers) = self.unread.take() {
            let read = networks.frozen.read(numbers)?;
            table.write(self.sentences, &read.repeat(self.sentences.len() / read.len().max(1)))?;
        }
        desk.run(&mut self.observe, Bind::Write(batch), (Some(&step.values), table), None)?;
        for (number, look) in &mut self.images {
            desk.run(look, Bind::Write(batch), (Some(&step.images[*number]), table), None)?;
        }
        let ports = images::borrowed(&self.ports);
        if let Some((viewed, maps, keep)) = &mut self.viewed {
            networks.frozen.view((batch, &ports), (viewed, &[(MAPS, *maps)]))?;
            desk.run(keep, Bind::Write(batch), (Some(viewed), table), None)?;
        }
        desk.encode(networks, (batch, &ports), false)?;
        desk.run(&mut self.begin, Bind::Write(batch), (None, table), None)?;
        self.given_noise.take().map_or(Ok(()), |noise| desk.vector.write(desk.at.noisy, &noise))?;
        for step in &mut self.steps {
            desk.think(networks, false)?;
            desk.run(step, Bind::Write(batch), (None, table), Some(actions))?;
        }
        Ok(())
    }
}

impl Draw {
    fn stream(&self, k: &Context<Trace>) -> Stream<Trace> {
        Stream { key: [k.get(self.key, 0), k.get(self.key, 1)] }
    }

    /// The standard normal draw for one value, and one point of the chain.
    fn normal(&self, k: &Context<Trace>, value: Index<Trace>, point: usize) -> Real<Trace> {
        self.stream(k).normal_pair(Int::from(value), point as i32)[0]
    }

    fn begin(&self, k: &Context<Trace>, observation: Reals) {
        let Self { form, at, kept, .. } = self;
        copy(k, at.outputs.features, kept.features);
        at.show(k, |entry| k.get(observation, entry), at.outputs.features);
        if form.kind.is_flow() {
            at.tell(k, form.clock(0.0.into()));
            k.set(
                kept.moment,
                0,
                (self.stream(k).uniform(0, purpose("moment"), 0) * form.steps as f64).floor(),
            );
            k.repeat(form.size, |value| {
                k.set(at.noisy, value, self.normal(k, value, 0));
                k.set(kept.densities, value, 0.0);
                if form.exploration.is_none() {
                    k.set(kept.points, value, k.get(at.noisy, value));
                }
            });
        }
    }

    fn step(&self, k: &Context<Trace>, number: usize) {
        let form = &self.form;
        k.repeat(form.acted, |value| {
            let action = match form.kind {
                Kind::Tokens => self.choose(k, value),
                Kind::Gaussian => self.scatter(k, value),
                Kind::Flow | Kind::Shortcut => self.denoise(k, value, (number, true)),
            };
            k.set(self.action, value, action);
        });
        if form.size > form.acted {
            k.repeat(form.size - form.acted, |value| {
                self.denoise(k, value + form.acted, (number, false));
            });
        }
        if !self.outputs.is_empty() && number + 1 == form.steps {
            k.repeat(form.acted / self.outputs.len(), |step| {
                for (at, [offset, gain]) in self.outputs.iter().enumerate() {
                    let value = step * self.outputs.len() + at;
                    k.set(self.action, value, k.get(self.at.noisy, value).mul_add(*gain, *offset));
                }
            });
        }
        if form.kind.is_flow() {
            self.at.tell(k, form.clock((number as f64 + 1.0).into()));
        }
    }

    /// A value by its token.
    fn choose(&self, k: &Context<Trace>, value: Index<Trace>) -> Real<Trace> {
        let Self { form, at, kept, .. } = self;
        let choice = Softmax::new(k, at.outputs.output, (value * form.bins, form.bins), form.temperature());
        if form.exploration.is_none() {
            return form.centre(choice.likeliest());
        }
        let token = choice.draw(self.stream(k).uniform_pair(Int::from(value), 0)[0]);
        k.set(kept.points, value, token);
        k.set(kept.densities, value, choice.log_probability_of(token));
        form.centre(token)
    }

    /// A value of a Gaussian.
    fn scatter(&self, k: &Context<Trace>, value: Index<Trace>) -> Real<Trace> {
        let Self { form, at, kept, .. } = self;
        let normal = form.transition(0.0.into(), 0.0.into(), at.outputs.pair(k, value)).normal;
        if form.exploration.is_none() {
            return normal.mean();
        }
        let action = self.normal(k, value, 0).mul_add(normal.deviation(), normal.mean());
        k.set(kept.points, value, action);
        k.set(kept.densities, value, normal.log_density(action).0);
        action
    }

    /// Takes a value through the step of this `number`. Only one that `explores` gets noise.
    fn denoise(
        &self,
        k: &Context<Trace>,
        value: Index<Trace>,
        (number, explores): (usize, bool),
    ) -> Real<Trace> {
        let Self { form, at, kept, .. } = self;
        let (point, outputs) = (k.get(at.noisy, value), at.outputs.pair(k, value));
        let [velocity, _] = form.velocity(outputs[0], point, form.clock((number as f64).into()).0);
        k.set(at.noisy, value, form.euler(point, velocity));
        let wander = |first: usize| {
            let (normal, noise) = (
                form.transition((number as f64).into(), point, outputs).normal,
                self.normal(k, value, number + 1),
            );
            let noise = if form.bounded { noise.clamp(-FURTHEST_DRAW, FURTHEST_DRAW) } else { noise };
            let next = if explores {
                noise.mul_add(normal.deviation(), normal.mean())
            } else {
                form.euler(point, velocity)
            };
            k.set(kept.points, value + first, point);
            k.set(kept.points, value + first + form.size, next);
            k.add(kept.densities, value, normal.log_density(next).0);
            k.set(at.noisy, value, next);
        };
        match form.exploration {
            Some(Exploration::Sde { .. }) => k.when(k.get(kept.moment, 0).eq(number as f64), || wander(0)),
            Some(_) => wander(number * form.size),
            None => {}
        }
        k.get(at.noisy, value)
    }
}
