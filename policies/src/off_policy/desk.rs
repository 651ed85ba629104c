//! The networks of off-policy learning, and their passes over one batch.

use rollcage_kernels::{Bind, Buffer, Context, Device, Program, Snapshot, Stage, Sum, TILE, Table, Trace};

use super::rules::Rules;
use crate::adam::Adam;
use crate::distribution::MOMENTS;
use crate::engine::Placement;
use crate::policy::{ACTOR, CRITIC, VALUE};
use crate::ranks::Sums;
use crate::{Graph, Network, Ranks, Result};

/// A network with its optimiser, and with a target that follows it.
pub(super) struct Pupil {
    pub(super) network: Box<dyn Network>,
    pub(super) target: Box<dyn Network>,
    pub(super) adam: Adam,
}

/// How far a gradient step goes.
#[derive(Clone, Copy)]
pub(super) struct Pace {
    pub(super) learning_rate: f64,
    pub(super) longest: f64,
    pub(super) tau: f64,
}

impl Pupil {
    pub(super) fn new(graph: &Graph, weights: &Snapshot, placement: &Placement) -> Result<Self> {
        let network = placement.network(graph, weights, 1)?;
        Ok(Self {
            adam: Adam::new(network.as_ref())?,
            target: placement.network(graph, weights, 1)?,
            network,
        })
    }

    pub(super) fn descend(&mut self, pace: Pace) -> Result<()> {
        self.adam.step(self.network.as_mut(), pace.learning_rate, pace.longest)?;
        let mut parameters = self.target.parameters();
        parameters.approach(&self.network.parameters(), pace.tau)?;
        self.target.set_parameters(parameters);
        Ok(())
    }

    pub(super) fn save(&self) -> Snapshot {
        let mut state = Snapshot::default();
        state.nest("network", self.network.weights());
        state.nest("target", self.target.weights());
        state.nest("adam", self.adam.save(self.network.as_ref()));
        state
    }

    pub(super) fn restore(&mut self, state: &Snapshot) -> Result<()> {
        self.network.load(&state.part("network"))?;
        self.target.load(&state.part("target"))?;
        self.adam = Adam::restore(self.network.as_ref(), &state.part("adam"))?;
        Ok(())
    }
}

type Kernel<'a> = &'a dyn Fn(&Context<Trace>);

/// The kernels, in the order of [`Desk::programs`].
#[derive(Clone, Copy)]
enum Work {
    ShowNow,
    Explore,
    ShowLater,
    LookAhead,
    Aim,
    Judge,
    Propose,
    Choose,
    Improve,
}

pub(super) struct Desk {
    /// The batch on the host, and on the networks' device where that is another.
    batch: Buffer,
    remote: Option<Buffer>,
    work: Buffer,
    moments: Buffer,
    verdicts: [Buffer; 2],
    programs: Vec<Program>,
    sum: Sum,
}

/// Does the same for both critics, side by side.
pub(super) fn both<T: Send>(
    device: &Device,
    [first, second]: [T; 2],
    work: impl Fn(T) -> Result<()> + Sync,
) -> Result<()> {
    let (first, second) = device.join(|| work(first), || work(second));
    first.and(second)
}

impl Desk {
    /// One that only acts has fewer programs than one that `learns`.
    pub(super) fn new(
        rules: &Rules,
        columns: usize,
        [device, cpu]: [&Device; 2],
        learns: bool,
    ) -> Result<Self> {
        let kernels: [(&str, Kernel<'_>); 9] = [
            ("show", &|k| rules.show_actor(k, rules.batch.now)),
            ("explore", &|k| rules.explore(k)),
            ("show later", &|k| rules.show_actor(k, rules.batch.later)),
            ("look ahead", &|k| rules.look_ahead(k)),
            ("aim", &|k| rules.aim(k)),
            ("judge", &|k| rules.judge(k)),
            ("propose", &|k| rules.propose(k)),
            ("choose", &|k| rules.choose(k)),
            ("improve", &|k| rules.improve(k)),
        ];
        let wanted = kernels.into_iter().take(if learns { usize::MAX } else { Work::ShowLater as usize });
        let programs = wanted.map(|(name, kernel)| Ok(device.program(vec![Stage::recorded(name, kernel)])?));
        let [batch, work, moments, verdict] = &rules.layouts;
        Ok(Self {
            batch: cpu.buffer(batch, columns)?,
            remote: (!device.shares_memory(cpu)).then(|| device.buffer(batch, columns)).transpose()?,
            work: device.buffer(work, columns)?,
            moments: device.buffer(moments, columns)?,
            verdicts: [device.buffer(verdict, columns)?, device.buffer(verdict, columns)?],
            programs: programs.collect::<Result<_>>()?,
            sum: Sum::new(device, rules.statistics, columns)?,
        })
    }

    /// Sets a column of the batch: these parts from its first row on, zeros, and its number.
    pub(super) fn put(&mut self, column: usize, parts: &[&[f32]], number: usize) {
        let (rows, lane) = (self.batch.rows(), column % TILE);
        let mut lines = &mut self.batch.tiles_mut().expect("a batch is filled on the CPU")
            [column / TILE * rows..][..rows];
        lines[rows - 1][lane] = number as f32;
        for part in parts {
            lines.iter_mut().zip(*part).for_each(|(line, value)| line[lane] = *value);
            lines = &mut lines[part.len()..];
        }
        lines.iter_mut().rev().skip(1).for_each(|line| line[lane] = 0.0);
    }

    fn run(&mut self, work: Work, table: &Table) -> Result<()> {
        use Bind::{Read, Write};
        let (batch, [first, second]) = (self.remote.as_ref().unwrap_or(&self.batch), &self.verdicts);
        let bindings = [
            Read(batch),
            Write(&mut self.work),
            Read(&self.moments),
            Read(first),
            Read(second),
            Bind::Table(table),
        ];
        Ok(self.programs[work as usize].run(batch.worlds(), bindings)?)
    }

    fn send(&mut self) -> Result<()> {
        Ok(self.remote.iter_mut().try_for_each(|remote| remote.copy_from(&self.batch))?)
    }

    fn think(&mut self, rules: &Rules, actor: &mut dyn Network, remember: bool) -> Result<()> {
        actor.forward(
            (&self.work, &[(ACTOR, rules.actor_input)]),
            (&mut self.moments, &[(MOMENTS, rules.moments)]),
            remember,
        )
    }

    /// Has the first `count` critics do something, each with its number and its buffer.
    fn ask(
        &mut self,
        (critics, count): (&mut [Pupil; 2], usize),
        work: impl Fn(&mut Pupil, usize, &Buffer, &mut Buffer) -> Result<()> + Sync,
    ) -> Result<()> {
        let ([first, second], [one, other], shared) = (critics, &mut self.verdicts, &self.work);
        if count == 1 {
            return work(first, 0, shared, one);
        }
        both(shared.device(), [(first, 0, one), (second, 1, other)], |(critic, at, own)| {
            work(critic, at, shared, own)
        })
    }

    /// The means of the last kernel's statistics, over all ranks.
    fn means(&mut self, ranks: &Ranks) -> Result<[f64; 2]> {
        let mut sums = Sums::default();
        sums.add(&self.sum.of(&self.work)?);
        let means = sums.take_means(ranks);
        Ok([means[0], means[1]])
    }

    /// Each column's action, one after another.
    pub(super) fn act(&mut self, rules: &Rules, table: &Table, actor: &mut Pupil) -> Result<Vec<f64>> {
        self.send()?;
        self.run(Work::ShowNow, table)?;
        self.think(rules, actor.network.as_mut(), false)?;
        self.run(Work::Explore, table)?;
        Ok(self.work.read(rules.action)?)
    }

    /// Finds the critics' gradients on the batch, where `actor` chooses the later action. Returns their loss and value.
    pub(super) fn judge(
        &mut self,
        (rules, table): (&Rules, &Table),
        actor: &mut dyn Network,
        critics: &mut [Pupil; 2],
        ranks: &Ranks,
    ) -> Result<[f64; 2]> {
        let (input, value) = ([(CRITIC, rules.critic_input)], [(VALUE, rules.value)]);
        self.send()?;
        self.run(Work::ShowLater, table)?;
        self.think(rules, actor, false)?;
        self.run(Work::LookAhead, table)?;
        self.ask((critics, 2), |critic, _, work, own| {
            critic.target.forward((work, &input), (own, &value), false)
        })?;
        self.run(Work::Aim, table)?;
        self.ask((critics, 2), |critic, _, work, own| {
            critic.network.forward((work, &input), (own, &value), true)
        })?;
        self.run(Work::Judge, table)?;
        self.ask((critics, 2), |Pupil { network, adam, .. }, at, work, _| {
            network.backward((work, &input), (work, &[(VALUE, rules.critic_slopes[at])]), None)?;
            adam.accumulate(network.as_ref())
        })?;
        critics.iter_mut().try_for_each(|critic| critic.adam.share(ranks))?;
        self.means(ranks)
    }

    /// Finds the actor's gradient on the batch that was last [judged](Self::judge). Returns its entropy, and its loss
    /// for imitation.
    pub(super) fn improve(
        &mut self,
        (rules, table): (&Rules, &Table),
        actor: &mut Pupil,
        critics: &mut [Pupil; 2],
        ranks: &Ranks,
    ) -> Result<[f64; 2]> {
        let (input, value, count) =
            ([(CRITIC, rules.critic_input)], [(VALUE, rules.value)], rules.advisers());
        self.think(rules, actor.network.as_mut(), true)?;
        self.run(Work::Propose, table)?;
        self.ask((critics, count), |critic, _, work, own| {
            critic.network.forward((work, &input), (own, &value), true)
        })?;
        self.run(Work::Choose, table)?;
        self.ask((critics, count), |critic, at, work, own| {
            let slopes = [(VALUE, rules.critic_slopes[at])];
            critic.network.backward((work, &input), (work, &slopes), Some((own, &[(CRITIC, rules.back)])))
        })?;
        self.run(Work::Improve, table)?;
        let (inputs, slopes) = ([(ACTOR, rules.actor_input)], [(MOMENTS, rules.actor_slopes)]);
        actor.network.backward((&self.work, &inputs), (&self.work, &slopes), None)?;
        actor.adam.accumulate(actor.network.as_ref())?;
        actor.adam.share(ranks)?;
        self.means(ranks)
    }
}

#[cfg(test)]
impl Desk {
    /// What each critic last gave.
    pub(super) fn values(&self, rules: &Rules) -> [Vec<f64>; 2] {
        self.verdicts.each_ref().map(|own| own.read(rules.value).unwrap())
    }

    /// How many of the batch's samples are demonstrations.
    pub(super) fn shown(&self, rules: &Rules) -> f64 {
        self.batch.read(rules.batch.is_shown).unwrap().iter().sum()
    }
}
