//! A task's settings, checked and laid out, before any world exists.

use indexmap::IndexMap;
use rollcage_contract::settings::Invalid;
use rollcage_contract::{Contract, ObservationGroup, StepLayout};
use rollcage_driving::Car;
use rollcage_kernels::{Ints, Layout, Real, Reals, Shared, TableLayout};
use rollcage_sim::Clock;
use rollcage_sim::articulated::{Articulated, Composed, Shelf};
use rollcage_sim::quadrotor::Quadrotor;
use rollcage_sim::scene::model::SensorKind;

use crate::command::{Command, add_commands};
use crate::config::whole_steps;
use crate::curriculum::add_curricula;
use crate::expert::Expert;
use crate::observation::{Observation, observation_groups};
use crate::outcome::Judge;
use crate::quantity::Quantities;
use crate::rehearsal::rehearse;
use crate::robot::{Blueprint, Robot};
use crate::scope::Vocabulary;
use crate::sensing::{Origin, Sensing, mention_looks};
use crate::task::{Chunk, Replay, Watch};
use crate::term::Formula;
use crate::walking::Walking;
use crate::{Quantity, TaskConfig, Terms};

/// The bindings of a task's programs, after the step's results at 0 and the actions at 1.
const STATE: usize = 2;
const SETTINGS: usize = 3;

/// A task that is known to work: every name resolves, every size fits and every setting has an effect.
pub struct TaskModel {
    pub(crate) config: TaskConfig,
    contract: Contract,
    pub(crate) step_layout: StepLayout,
    pub(crate) time_limit: usize,
    /// Where an action has several steps.
    pub(crate) chunk: Option<Chunk>,
    /// What else it was made from.
    terms: Terms,
    blueprint: Blueprint,
    measured: Vec<SensorKind>,

    pub(crate) robot: Box<dyn Robot>,
    pub(crate) clock: Clock,
    pub(crate) sensing: Sensing,
    pub(crate) commands: Vec<Command>,
    pub(crate) walking: Walking,
    pub(crate) replay: Option<Replay>,
    pub(crate) vocabulary: Vocabulary,
    pub(crate) observations: Vec<Vec<Observation>>,
    pub(crate) judge: Judge,
    pub(crate) expert: Option<Expert>,
    /// The `strength` of the start and of each randomised parameter, by the key of its table.
    pub(crate) strengths: IndexMap<String, Formula>,

    pub(crate) state: Layout,
    /// The rows that make up an episode. The later ones are the world's own, and are never copied.
    pub(crate) episode_rows: usize,
    /// How many episodes the world has begun.
    pub(crate) episodes: Ints,
    pub(crate) watch: Watch,
    /// The last action and the one before, after clipping.
    pub(crate) actions: [Reals; 2],

    pub(crate) settings: TableLayout,
    pub(crate) seed: Shared<i32>,
    /// The number of a task's first world.
    pub(crate) first_world: Shared<i32>,
    pub(crate) curriculum: Shared<f64>,
}

impl TaskModel {
    /// Checks a task's settings. `terms` are those that it may name.
    pub fn new(config: &TaskConfig, terms: &Terms) -> Result<Self, Invalid> {
        Self::with_shelves(config, terms, &[])
    }

    /// The same, with each file read from the first of `shelves` that has it, or else from the disk.
    #[doc(hidden)]
    pub fn with_shelves(config: &TaskConfig, terms: &Terms, shelves: &[Shelf]) -> Result<Self, Invalid> {
        let mut config = config.clone();
        let blueprint = Blueprint::read(&mut config, shelves)?;
        // Physics measures only the forces that terms read, and it takes a model to find out which.
        let model = Self::build(&config, terms, &blueprint, &[], Origin::Files(shelves))?;
        let read = model.check_terms()?;
        model.sensing.check_use(&read)?;
        let sensors: Vec<_> = model.vocabulary.unmeasured(&read).into_iter().map(|(_, kind)| kind).collect();
        if sensors.is_empty() {
            return Ok(model);
        }
        Self::build(&config, terms, &blueprint, &sensors, Origin::Earlier(&model.sensing))
    }

    /// The same task with one control step in a chunk. A snapshot of either restores into the other, and the
    /// expert is the same.
    pub fn unchunked(&self) -> Self {
        let mut config = self.config.clone();
        config.action.shift_remove("chunk");
        if let Some((config, expert)) = config.expert.as_mut().zip(self.expert.as_ref()) {
            config.pace = expert.pace;
        }
        self.variant(&config, &self.blueprint.unchunked()).expect("no check depends on the length of a chunk")
    }

    /// The same task with no noise on its observation terms, which are then what a robot computes.
    #[doc(hidden)]
    pub fn noiseless(&self) -> Self {
        let mut config = self.config.clone();
        config.observations.values_mut().flat_map(IndexMap::values_mut).for_each(|term| term.noise = None);
        self.variant(&config, &self.blueprint).expect("no check depends on noise")
    }

    /// The same task, with what a person needs to [meddle](crate::Task::pull) in it. Left alone, it behaves alike.
    #[doc(hidden)]
    pub fn hands_on(&self) -> Self {
        let mut config = self.config.clone();
        config.is_hands_on = true;
        self.variant(&config, &self.blueprint).expect("no check depends on whether a person meddles")
    }

    /// Another form of the same task. It reads no file again, and physics measures the same.
    fn variant(&self, config: &TaskConfig, blueprint: &Blueprint) -> Result<Self, Invalid> {
        Self::build(config, &self.terms, blueprint, &self.measured, Origin::Earlier(&self.sensing))
    }

    /// Lays the task out. Its terms are not all recorded yet, so they may still have faults.
    fn build(
        config: &TaskConfig,
        terms: &Terms,
        blueprint: &Blueprint,
        sensors: &[SensorKind],
        scenery: Origin<'_>,
    ) -> Result<Self, Invalid> {
        let (mut state, mut settings) = (Layout::new(STATE), TableLayout::new(SETTINGS));
        let clock = Clock::new(&mut state);
        let robot = blueprint.build(&config.without_looks(), sensors, clock, (&mut state, &mut settings));
        let robot = robot.map_err(|fault| if config.has_sensors() { mention_looks(fault) } else { fault })?;
        let (action, (rate, _)) = (robot.action(), robot.pace());
        let dt = 1.0 / rate;
        let actions = ["action", "previous_action"].map(|name| state.reals(name, action.names.len()));
        let (seed, first_world) = (settings.ints(2), settings.ints(1));
        let curriculum = settings.reals(config.curriculum.len());

        let chunk = Chunk::new(&action, &mut settings);
        let expert = config.expert.as_ref().map(|expert| Expert::new(expert, robot.articulated()));

        let mut vocabulary = Vocabulary::default();
        robot.name_quantities(&mut vocabulary);
        vocabulary.quantities.extend(common_quantities(actions, action.neutral.clone(), clock, dt));
        let mut sensing =
            Sensing::new(config, (robot.as_ref(), clock), scenery, (&mut state, &mut settings))?;
        sensing.add_quantities(&mut vocabulary.quantities);
        let walking =
            Walking::new(config, (robot.as_ref(), clock), &mut vocabulary, (&mut state, &mut settings))?;
        add_curricula(config, curriculum, &mut vocabulary)?;
        let commands = add_commands(config, clock, dt, &mut vocabulary, &mut state)?;
        config.define.iter().try_for_each(|(name, text)| vocabulary.define(name, text))?;

        let observations = observation_groups((config, rate, clock), terms, &vocabulary, &mut state)?;
        let groups = config.observations.keys().zip(&observations).map(|(name, group)| {
            ObservationGroup::new(name, group.iter().map(|observation| observation.term.clone()).collect())
        });
        let mut contract = Contract::new(rate, groups.collect(), action);
        robot.describe(&mut contract);
        contract.texts.extend(config.fixed_text()?);
        contract.images = sensing.images();
        contract.images.extend(robot.car().and_then(Car::raster));
        let time_limit = whole_steps("episode.duration", config.episode.duration, rate)?;
        let judge = Judge::new(config, terms, time_limit, &mut state)?;
        sensing.add_latches(robot.as_ref(), &vocabulary, &mut state)?;

        let episode_rows = state.rows();
        let replay = config.replay.as_ref().map(|replay| Replay::new(replay, config, &contract, &mut state));
        Ok(Self {
            replay: replay.transpose()?,
            walking,
            config: config.clone(),
            step_layout: StepLayout::new(&contract, &judge.figure_names()),
            strengths: strengths(config, robot.start_strength())?,
            episodes: state.ints("episodes", 1),
            watch: Watch::new(robot.as_ref(), actions[0], &mut state),
            episode_rows,
            contract,
            time_limit,
            chunk,
            terms: terms.clone(),
            blueprint: blueprint.clone(),
            measured: sensors.to_vec(),
            expert: expert.transpose()?,
            robot,
            clock,
            sensing,
            commands,
            vocabulary,
            observations,
            judge,
            state,
            actions,
            settings,
            seed,
            first_world,
            curriculum,
        })
    }

    /// Its settings, with their defaults filled in.
    pub fn config(&self) -> &TaskConfig {
        &self.config
    }

    /// The scene of an articulated robot.
    #[doc(hidden)]
    pub fn scene(&self) -> Option<&Composed> {
        self.robot.scene()
    }

    /// Its robot, if that is articulated.
    #[doc(hidden)]
    pub fn articulated(&self) -> Option<&Articulated> {
        self.robot.articulated()
    }

    /// Its robot, if that is a quadrotor.
    #[doc(hidden)]
    pub fn quadrotor(&self) -> Option<&Quadrotor> {
        self.robot.quadrotor()
    }

    /// Whether its robot is a car.
    #[doc(hidden)]
    pub fn is_driving(&self) -> bool {
        self.robot.car().is_some()
    }

    /// The names of the quantities that physics advances.
    #[doc(hidden)]
    pub fn state_names(&self) -> Vec<&'static str> {
        self.robot.moving_parts().into_iter().map(|(name, _)| name).collect()
    }

    /// An expression for the position whose path a report draws.
    #[doc(hidden)]
    pub fn tracked(&self) -> &str {
        self.config.episode.track.as_deref().unwrap_or("base.position")
    }

    /// What the observations and actions mean.
    pub fn contract(&self) -> &Contract {
        &self.contract
    }

    /// Where they are in a step's buffers.
    #[doc(hidden)]
    pub fn step_layout(&self) -> &StepLayout {
        &self.step_layout
    }

    /// Whether the scenario has an expert, which [`Task::advise`](crate::Task::advise) asks. A car always has.
    pub fn has_expert(&self) -> bool {
        self.expert.is_some() || self.is_driving()
    }

    /// The control steps of a whole episode.
    pub fn time_limit(&self) -> usize {
        self.time_limit
    }

    /// Its chunks, which [`VecEnv::time_limit`](rollcage_contract::VecEnv::time_limit) counts.
    #[doc(hidden)]
    pub fn chunk_limit(&self) -> usize {
        self.time_limit.div_ceil(self.contract().action.chunk)
    }

    /// What is odd about the task, though it can run.
    pub fn warnings(&self) -> Vec<String> {
        let can_succeed =
            self.config.episode.success.is_some() || self.config.terminations.values().any(|end| end.success);
        let hopeless =
            "no episode can succeed; set `episode.success`, or mark a termination with `success = true`";
        let odd = self
            .robot
            .warnings()
            .into_iter()
            .chain(self.sensing.warnings())
            .chain(self.walking.warnings.clone());
        odd.chain((!can_succeed).then(|| hopeless.to_owned())).collect()
    }

    /// The quantities that its expressions can name, each with its size.
    #[doc(hidden)]
    pub fn quantities(&self) -> Vec<(&str, &Quantity, usize)> {
        let size =
            |quantity: &Quantity| rehearse(&self.vocabulary, |scope| Ok((quantity.compute)(scope).size()));
        let quantities = self.vocabulary.quantities.iter();
        quantities
            .map(|(name, quantity)| (name.as_str(), quantity, size(quantity).map_or(0, |found| found.0)))
            .collect()
    }

    /// The names of its goals.
    #[doc(hidden)]
    pub fn commands(&self) -> impl Iterator<Item = &str> {
        self.config.commands.keys().map(String::as_str)
    }

    /// How many values a world takes on a device, with its buffers for a step.
    #[doc(hidden)]
    pub fn values_per_world(&self) -> usize {
        let sensors = self.sensor_values().iter().map(|(_, values)| *values as usize).sum::<usize>();
        self.plain_values() + self.contract.agents * sensors
    }

    /// The same without those of its sensors' films and images.
    #[doc(hidden)]
    pub fn plain_values(&self) -> usize {
        let carried = self.chunk.as_ref().map_or(0, |chunk| chunk.layout.rows());
        let (layout, car) = (&self.step_layout, self.robot.car());
        let raster = car.and_then(Car::raster).and(layout.images.last()).map_or(0, Layout::rows);
        let column = self.state.rows() + layout.values.rows() + layout.actions.rows() + carried + raster + 1;
        self.contract.agents * column + car.map_or(0, |car| car.street_layout().rows())
    }
}

/// The quantities that every task has.
fn common_quantities(actions: [Reals; 2], neutral: Vec<f64>, clock: Clock, dt: f64) -> Quantities {
    let common = [
        ("action", Quantity::stored("The last action, clipped to ±1.", "1", actions[0])),
        ("previous_action", Quantity::stored("The action before that.", "1", actions[1])),
        (
            "neutral_action",
            Quantity::new("The action at hover, or that holds the default pose.", "1", move |_| {
                neutral.iter().map(|value| Real::from(*value)).collect()
            }),
        ),
        (
            "time",
            Quantity::new("The time since the episode began.", "s", move |k| {
                (clock.steps(k).to_real() * dt).into()
            }),
        ),
        ("dt", Quantity::new("The length of a control step.", "s", move |_| dt.into())),
    ];
    common.into_iter().map(|(name, quantity)| (name.to_owned(), quantity)).collect()
}

fn strengths(config: &TaskConfig, start: Option<&str>) -> Result<IndexMap<String, Formula>, Invalid> {
    let parameters =
        config.randomize.iter().map(|(name, how)| (format!("randomize.{name}"), how.strength.as_deref()));
    let given = parameters.chain([("start".to_owned(), start)]);
    given
        .filter_map(|(key, text)| {
            Some(Formula::expression(&format!("{key}.strength"), text?).map(|formula| (key, formula)))
        })
        .collect()
}
