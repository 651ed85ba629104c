//! A task's settings, checked and laid out, before any world exists.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use rollcage_contract::settings::{Bound, Invalid};
use rollcage_contract::{Contract, ObservationGroup, StepLayout};
use rollcage_kernels::{Ints, Layout, Real, Reals, Shared, Stage, TableLayout};
use rollcage_sim::Clock;
use rollcage_sim::quadrotor::Quadrotor;

use crate::command::Command;
use crate::observation::Observation;
use crate::outcome::Judge;
use crate::quantity::check_name;
use crate::scope::Vocabulary;
use crate::task::Watch;
use crate::term::Formula;
use crate::{Quantity, Scope, TaskConfig, Terms, expression, robot};

/// The bindings of a task's programs, after the step's results at 0 and the actions at 1.
const STATE: usize = 2;
const SETTINGS: usize = 3;

const LARGEST_GROUP: usize = 16_384;
const RESERVED: [&str; 6] = ["pi", "and", "or", "not", "failed", "succeeded"];

/// A task that is known to work: every name resolves, every size fits and every setting has an effect.
pub struct TaskModel {
    pub(crate) config: TaskConfig,
    contract: Contract,
    pub(crate) step_layout: StepLayout,
    pub(crate) time_limit: usize,

    pub(crate) robot: Quadrotor,
    pub(crate) clock: Clock,
    pub(crate) commands: Vec<Command>,
    pub(crate) vocabulary: Vocabulary,
    pub(crate) observations: Vec<Vec<Observation>>,
    pub(crate) judge: Judge,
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
    pub(crate) curriculum: Shared<f64>,
}

impl TaskModel {
    /// Checks a task's settings. `terms` are those that it may name.
    pub fn new(config: &TaskConfig, terms: &Terms) -> Result<Self, Invalid> {
        let (mut state, mut settings) = (Layout::new(STATE), TableLayout::new(SETTINGS));
        let clock = Clock::new(&mut state);
        let robot = Quadrotor::new(
            &config.robot,
            &config.action,
            &config.simulation,
            &config.randomize,
            clock,
            &mut state,
        )?;
        config.start.check()?;
        let (action, dt) = (robot.action(), 1.0 / config.simulation.control_rate);
        let actions = ["action", "previous_action"].map(|name| state.reals(name, action.size()));
        let (seed, curriculum) = (settings.ints(2), settings.reals(config.curriculum.len()));

        let neutral = action.neutral.clone();
        let mut vocabulary = Vocabulary { quantities: robot::quantities(&robot), ..Vocabulary::default() };
        let common = [
            ("action", Quantity::stored("The last action, clipped to ±1.", "1", actions[0])),
            ("previous_action", Quantity::stored("The action before that.", "1", actions[1])),
            (
                "neutral_action",
                Quantity::new("The action at hover.", "1", move |_| {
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
        vocabulary.quantities.extend(common.map(|(name, quantity)| (name.to_owned(), quantity)));
        add_curricula(config, curriculum, &mut vocabulary)?;
        let commands = add_commands(config, clock, &mut vocabulary, &mut state)?;
        add_definitions(config, &mut vocabulary)?;

        let observations = observations(config, terms, &vocabulary, &mut state)?;
        let groups = config.observations.keys().zip(&observations).map(|(name, group)| {
            ObservationGroup::new(name, group.iter().map(|observation| observation.term.clone()).collect())
        });
        let contract = Contract::new(config.simulation.control_rate, groups.collect(), action);
        let time_limit = time_limit(config)?;
        let judge = Judge::new(config, terms, time_limit, &mut state)?;

        let episode_rows = state.rows();
        let model = Self {
            config: config.clone(),
            step_layout: StepLayout::new(&contract, &judge.figure_names()),
            strengths: strengths(config)?,
            episodes: state.ints("episodes", 1),
            watch: Watch::new(&robot, actions[0], &mut state),
            episode_rows,
            contract,
            time_limit,
            robot,
            clock,
            commands,
            vocabulary,
            observations,
            judge,
            state,
            actions,
            settings,
            seed,
            curriculum,
        };
        model.check_terms()?;
        Ok(model)
    }

    /// What the observations and actions mean.
    pub fn contract(&self) -> &Contract {
        &self.contract
    }

    /// Where they are in a step's buffers.
    pub fn step_layout(&self) -> &StepLayout {
        &self.step_layout
    }

    /// The control steps of a whole episode.
    pub fn time_limit(&self) -> usize {
        self.time_limit
    }

    /// What is odd about the task, though it can run.
    pub fn warnings(&self) -> Vec<String> {
        let can_succeed =
            self.config.episode.success.is_some() || self.config.terminations.values().any(|end| end.success);
        let hopeless =
            "no episode can succeed; set `episode.success`, or mark a termination with `success = true`";
        self.robot.warnings().iter().cloned().chain((!can_succeed).then(|| hopeless.to_owned())).collect()
    }

    /// The quantities that its expressions can name, each with its size.
    pub fn quantities(&self) -> Vec<(&str, &Quantity, usize)> {
        let size = |quantity: &Quantity| {
            rehearse(&self.vocabulary, |scope| Ok((quantity.compute)(scope.context()).size()))
        };
        let quantities = self.vocabulary.quantities.iter();
        quantities
            .map(|(name, quantity)| (name.as_str(), quantity, size(quantity).map_or(0, |found| found.0)))
            .collect()
    }

    /// The names of its goals.
    pub fn commands(&self) -> impl Iterator<Item = &str> {
        self.config.commands.keys().map(String::as_str)
    }

    /// How many values a world takes on a device, with its buffers for a step.
    pub fn values_per_world(&self) -> usize {
        self.state.rows() + self.step_layout.values.rows() + self.step_layout.actions.rows() + 1
    }

    /// Records each term once to find its faults, and refuses what nothing uses.
    fn check_terms(&self) -> Result<(), Invalid> {
        let ((), used) = rehearse(&self.vocabulary, |scope| {
            self.observations
                .iter()
                .flatten()
                .try_for_each(|term| term.advance(scope, true).and(term.values(scope).map(drop)))?;
            self.strengths.values().try_for_each(|strength| strength.number(scope).map(drop))?;
            self.judge.judge(scope, 0.into(), self.clock.steps(scope.context()).lt(0)).map(drop)
        })?;
        for (key, strength) in &self.strengths {
            let (constant, names) =
                rehearse(&self.vocabulary, |scope| Ok(strength.number(scope)?.constant()))?;
            if let Some(constant) = constant.filter(|constant| *constant <= 0.0 || *constant > 1.0) {
                return Err(Invalid::new(
                    &format!("{key}.strength"),
                    format!("must be above 0 and at most 1, not {constant}"),
                ));
            }
            let is_state = |name: &&String| {
                !name.starts_with("curriculum.") && self.vocabulary.quantities.contains_key(*name)
            };
            if let Some(name) = names.iter().find(is_state) {
                let message =
                    format!("cannot read `{name}` before the episode begins; it can read only curricula");
                return Err(Invalid::new(&format!("{key}.strength"), message));
            }
        }

        // A definition that nothing uses is harmless, as when a scenario extends another, but must be sound.
        rehearse(&self.vocabulary, |scope| {
            ["failed", "succeeded"]
                .iter()
                .for_each(|name| scope.provide(name, self.clock.steps(scope.context()).lt(0).into()));
            self.config.define.keys().try_for_each(|name| scope.lookup(name).map(drop))
        })?;
        let is_used =
            |name: &str| used.iter().any(|read| read == name || read.split('.').next() == Some(name));
        let curricula = self
            .config
            .curriculum
            .keys()
            .map(|name| (format!("curriculum.{name}"), format!("curriculum.{name}")));
        let commands = self.commands().map(|name| (format!("commands.{name}"), name.to_owned()));
        match curricula.chain(commands).find(|(_, name)| !is_used(name)) {
            Some((key, name)) => {
                Err(Invalid::new(&key, format!("would do nothing, since no term reads `{name}`")))
            }
            None => Ok(()),
        }
    }
}

/// Records `body` and throws the recording away. Returns its result and the names that it read.
pub(crate) fn rehearse<T>(
    vocabulary: &Vocabulary,
    body: impl FnOnce(&Scope<'_>) -> Result<T, Invalid>,
) -> Result<(T, BTreeSet<String>), Invalid> {
    let mut outcome = None;
    Stage::recorded("rehearsal", |k| {
        let scope = Scope::new(k, vocabulary);
        outcome = Some(body(&scope).map(|result| (result, scope.names_read())));
    });
    outcome.expect("recording runs its body")
}

fn time_limit(config: &TaskConfig) -> Result<usize, Invalid> {
    let steps = config.episode.duration * config.simulation.control_rate;
    Bound::Positive.check("episode.duration", config.episode.duration)?;
    // Single precision counts exactly up to 2²⁴.
    if (steps - steps.round()).abs() > 1e-6 || !(1.0..=16e6).contains(&steps.round()) {
        let message = format!("is {steps:.3} control steps, and must be a whole number from 1 to 16 million");
        return Err(Invalid::new("episode.duration", message));
    }
    Ok(steps.round() as usize)
}

fn add_curricula(
    config: &TaskConfig,
    values: Shared<f64>,
    vocabulary: &mut Vocabulary,
) -> Result<(), Invalid> {
    for (number, (name, curriculum)) in config.curriculum.iter().enumerate() {
        let key = format!("curriculum.{name}");
        check_name("curriculum", name)?;
        curriculum.check().map_err(|fault| fault.within(&key))?;
        let quantity =
            Quantity::new("The curriculum's present value.", "1", move |k| k.lookup(values, number).into());
        vocabulary.quantities.insert(key, quantity.privileged());
    }
    Ok(())
}

fn add_commands(
    config: &TaskConfig,
    clock: Clock,
    vocabulary: &mut Vocabulary,
    state: &mut Layout,
) -> Result<Vec<Command>, Invalid> {
    let mut commands = Vec::new();
    for (name, command) in &config.commands {
        check_new_name("commands", name, vocabulary)?;
        let command = Command::new(name, command, clock, 1.0 / config.simulation.control_rate, state);
        let command = command.map_err(|fault| fault.within(&format!("commands.{name}")))?;
        command.add_quantities(&mut vocabulary.quantities);
        commands.push(command);
    }
    Ok(commands)
}

fn add_definitions(config: &TaskConfig, vocabulary: &mut Vocabulary) -> Result<(), Invalid> {
    for (name, text) in &config.define {
        check_new_name("define", name, vocabulary)?;
        let parsed = expression::parse(text).map_err(|fault| fault.within(&format!("define.{name}")))?;
        vocabulary.definitions.insert(name.clone(), parsed);
    }
    Ok(())
}

fn check_new_name(table: &str, name: &str, vocabulary: &Vocabulary) -> Result<(), Invalid> {
    check_name(table, name)?;
    if RESERVED.contains(&name)
        || vocabulary.quantities.keys().any(|known| known.split('.').next() == Some(name))
    {
        return Err(Invalid::new(
            &format!("{table}.{name}"),
            format!("the name `{name}` has a meaning already"),
        ));
    }
    Ok(())
}

fn observations(
    config: &TaskConfig,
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
            let observation = Observation::new([group, name], config, terms, vocabulary, state)?;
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

fn strengths(config: &TaskConfig) -> Result<IndexMap<String, Formula>, Invalid> {
    let parameters = config.randomize.iter().map(|(name, how)| (format!("randomize.{name}"), &how.strength));
    let given = parameters.chain([("start".to_owned(), &config.start.strength)]);
    given
        .filter_map(|(key, text)| {
            Some(
                Formula::expression(&format!("{key}.strength"), text.as_ref()?).map(|formula| (key, formula)),
            )
        })
        .collect()
}
