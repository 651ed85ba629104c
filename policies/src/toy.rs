//! An environment for tests, worked out on the host.

use rollcage_contract::{
    Action, Contract, EnvError, Image, Mirror, ObservationGroup, ObservationTerm, Progress, Start, Step,
    StepLayout, VecEnv,
};
use rollcage_kernels::{Buffer, Device, Snapshot, Stream, Values};

type Result<T = ()> = std::result::Result<T, EnvError>;

/// One agent's place: its column, its episode and the steps taken in it.
#[derive(Clone, Copy)]
pub(crate) struct Moment {
    pub(crate) column: usize,
    pub(crate) episode: i32,
    pub(crate) step: i32,
}

#[derive(Clone, Copy)]
pub(crate) struct Rules {
    pub(crate) time_limit: usize,
    pub(crate) agents: usize,
    pub(crate) chunk: usize,
    pub(crate) observe: fn(Moment) -> f64,
    /// What a group `critic` has in the place of that, if there is to be one.
    pub(crate) tells: Option<fn(Moment) -> f64>,
    /// How many entities the term `entities` has, if there is to be one, and the two values of each.
    pub(crate) entities: usize,
    pub(crate) entity: fn(Moment, usize) -> [f64; 2],
    /// Each byte of an image, if there is to be one.
    pub(crate) paint: Option<fn(Moment, usize) -> u8>,
    /// Of the moment before the step, and the action.
    pub(crate) reward: fn(Moment, &[f64]) -> f64,
    /// Of the moment after the step. Ending this way is a success.
    pub(crate) terminates: fn(Moment) -> bool,
    /// Of an episode's return: whether it is a success, however it ended.
    pub(crate) wins: fn(f64) -> bool,
    pub(crate) is_active: fn(Moment) -> bool,
}

/// Each step shows a number from −0.5 to 0.5, and each value of the action should equal it.
pub(crate) const COPY: Rules = Rules {
    time_limit: 20,
    agents: 1,
    chunk: 1,
    observe: shown,
    tells: None,
    entities: 0,
    entity: |_, _| [0.0; 2],
    paint: None,
    reward: |moment, action| {
        -action.iter().map(|value| (value.clamp(-1.0, 1.0) - shown(moment)).powi(2)).sum::<f64>()
    },
    terminates: |_| false,
    wins: |_| false,
    is_active: |_| true,
};

/// The shape of the image, whose bytes do not fill their last integer.
pub(crate) const IMAGE: [usize; 3] = [5, 14, 3];

/// An image's bytes as a step holds them.
pub(crate) fn packed(bytes: impl Iterator<Item = u8>) -> Vec<i32> {
    let word = |bytes: &[u8]| bytes.iter().rev().fold(0, |word, byte| word << 8 | i32::from(*byte));
    bytes.collect::<Vec<_>>().chunks(4).map(word).collect()
}

impl Rules {
    fn observation(self, moment: Moment) -> impl Iterator<Item = f64> {
        let entities = (0..self.entities).flat_map(move |entity| (self.entity)(moment, entity));
        [(self.observe)(moment)].into_iter().chain(entities)
    }
}

pub(crate) fn shown(moment: Moment) -> f64 {
    Stream::of_seed(moment.column as u64).uniform_pair(moment.episode, moment.step)[0].value() - 0.5
}

pub(crate) struct Toy {
    rules: Rules,
    contract: Contract,
    layout: StepLayout,
    device: Device,
    /// Each agent's moment, and its return so far.
    agents: Vec<(Moment, f64)>,
    /// Each agent's column among all ranks'.
    columns: Vec<usize>,
}

impl Toy {
    pub(crate) fn new(rules: Rules, worlds: usize) -> Self {
        Self::numbered(rules, 0..worlds, worlds)
    }

    /// Some of `all` worlds.
    pub(crate) fn numbered(rules: Rules, own: std::ops::Range<usize>, all: usize) -> Self {
        let mut action = Action::default();
        action.push("value", "1", [-1.0, 1.0], 0.0);
        action.chunk = rules.chunk;
        let terms = [("shown", 1), ("entities", 2 * rules.entities)].into_iter().filter(|term| term.1 > 0);
        let terms = terms.map(|(name, size)| ObservationTerm::new(name, name, size)).collect();
        let mut contract = Contract::new(1.0, vec![ObservationGroup::new("actor", terms)], action);
        let told = || ObservationGroup::new("critic", vec![ObservationTerm::new("shown", "shown", 1)]);
        contract.observations.extend(rules.tells.map(|_| told()));
        contract.images.extend(rules.paint.map(|_| Image::new("eye", IMAGE)));
        contract.agents = rules.agents;
        let columns: Vec<usize> =
            (0..rules.agents).flat_map(|agent| own.clone().map(move |world| agent * all + world)).collect();
        let agents = columns.iter().map(|&column| (Moment { column, episode: -1, step: 0 }, 0.0)).collect();
        Self {
            rules,
            layout: StepLayout::new(&contract, &[]),
            contract,
            device: Device::cpu(1).unwrap(),
            agents,
            columns,
        }
    }

    pub(crate) fn on(self, device: &Device) -> Self {
        Self { device: device.clone(), ..self }
    }

    /// Writes the image, or the final one, of each moment.
    fn paint(&self, moments: &[Moment], is_final: bool, out: &mut Step) -> Result {
        let Some(paint) = self.rules.paint else { return Ok(()) };
        let image = |moment: &Moment| packed((0..IMAGE.iter().product()).map(|byte| paint(*moment, byte)));
        let field = self.layout.image_fields(0)[usize::from(is_final)];
        Ok(out.images[0].write(field, &moments.iter().flat_map(image).collect::<Vec<_>>())?)
    }

    fn observe(&self, out: &mut Step) -> Result {
        let (rules, moments): (_, Vec<_>) = (self.rules, self.agents.iter().map(|agent| agent.0).collect());
        let observations: Vec<f64> = moments.iter().flat_map(|moment| rules.observation(*moment)).collect();
        let active: Vec<f64> = moments.iter().map(|moment| (rules.is_active)(*moment).into()).collect();
        out.values.write(self.layout.observations[0], &observations)?;
        if let Some(tells) = rules.tells {
            out.values.write(
                self.layout.observations[1],
                &moments.iter().copied().map(tells).collect::<Vec<_>>(),
            )?;
        }
        out.values.write(self.layout.active, &active)?;
        self.paint(&moments, false, out)
    }
}

impl VecEnv for Toy {
    fn contract(&self) -> &Contract {
        &self.contract
    }
    fn layout(&self) -> &StepLayout {
        &self.layout
    }
    fn device(&self) -> &Device {
        &self.device
    }
    fn worlds(&self) -> usize {
        self.agents.len() / self.rules.agents
    }
    fn time_limit(&self) -> usize {
        self.rules.time_limit
    }
    fn mirrors(&self) -> Result<Vec<Mirror>> {
        Ok(vec![[(0, -1.0, 0.0)].into_iter().collect(); 2])
    }
    fn check(&mut self) -> Result {
        Ok(())
    }
    fn set_progress(&mut self, _: Progress) -> Result {
        Ok(())
    }

    fn reset(&mut self, starts: &[Start], out: &mut Step) -> Result {
        for (column, ((moment, total), start)) in
            self.agents.iter_mut().zip(starts.iter().cycle()).enumerate()
        {
            moment.column = self.columns[column];
            match start {
                Start::Numbered(number) => (moment.episode, moment.step, *total) = (*number as i32, 0, 0.0),
                Start::Next => (moment.episode, moment.step, *total) = (moment.episode + 1, 0, 0.0),
                _ => {}
            }
        }
        self.observe(out)
    }

    fn step(&mut self, actions: &Buffer, out: &mut Step) -> Result {
        let (rules, layout) = (self.rules, &self.layout);
        let (mut columns, mut finals): ([Vec<f64>; 5], Vec<Moment>) = Default::default();
        for ((moment, total), action) in
            self.agents.iter_mut().zip(actions.read(layout.action)?.chunks(rules.chunk))
        {
            let reward = (rules.reward)(*moment, action);
            (moment.step, *total) = (moment.step + 1, *total + reward);
            let terminated = (rules.terminates)(*moment);
            let truncated = !terminated && moment.step as usize >= rules.time_limit;
            let values = [reward, terminated.into(), truncated.into()];
            columns.iter_mut().zip(values).for_each(|(column, value)| column.push(value));
            columns[3].extend(rules.observation(*moment));
            finals.push(*moment);
            columns[4].extend([*total, moment.step.into(), (terminated || (rules.wins)(*total)).into()]);
            if terminated || truncated {
                (moment.episode, moment.step, *total) = (moment.episode + 1, 0, 0.0);
            }
        }
        let fields = [
            layout.reward,
            layout.terminated,
            layout.truncated,
            layout.final_observations[0],
            layout.summary,
        ];
        fields.into_iter().zip(&columns).try_for_each(|(field, values)| out.values.write(field, values))?;
        self.paint(&finals, true, out)?;
        self.observe(out)
    }

    fn save(&self) -> Result<Snapshot> {
        let numbers = self
            .agents
            .iter()
            .flat_map(|(moment, total)| [moment.episode.into(), moment.step.into(), *total]);
        let mut snapshot = Snapshot::default();
        snapshot.insert("agents", &[self.agents.len(), 3], Values::F64(numbers.collect()));
        Ok(snapshot)
    }

    fn restore(&mut self, snapshot: &Snapshot, out: &mut Step) -> Result {
        let numbers = snapshot.reals("agents", &[self.agents.len(), 3])?;
        for ((moment, total), numbers) in self.agents.iter_mut().zip(numbers.chunks(3)) {
            (moment.episode, moment.step, *total) = (numbers[0] as i32, numbers[1] as i32, numbers[2]);
        }
        self.observe(out)
    }

    /// A copy has its source's column until it is reset.
    fn copy_worlds(&mut self, sources: &[usize], out: &mut Step) -> Result {
        self.agents = sources.iter().map(|source| self.agents[*source]).collect();
        self.observe(out)
    }
}
