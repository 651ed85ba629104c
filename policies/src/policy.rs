//! A policy: its settings, what is stored of a trained one, and running it.

use rollcage_contract::settings::{Bound, Invalid};
use rollcage_contract::{Contract, Step, VecEnv};
use rollcage_kernels::{Bind, Buffer, Device, Layout, Program, Reals, Snapshot, Stage, Table, TableLayout};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::distribution::Head;
use crate::normalizer::Scaling;
use crate::{Activation, Distribution, Error, Graph, Native, Network, Result};

pub(crate) const ACTOR: &str = "actor";
pub(crate) const CRITIC: &str = "critic";
pub(crate) const VALUE: &str = "value";

/// The networks.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[non_exhaustive]
pub struct PolicyConfig {
    /// The sizes of the actor's hidden layers.
    pub actor: Vec<usize>,
    /// The sizes of the critic's hidden layers.
    pub critic: Vec<usize>,
    /// The function after each hidden layer.
    pub activation: Activation,
    /// The distribution from which actions are drawn in training. Evaluation takes its mean.
    pub distribution: Distribution,
    /// The standard deviation of a new policy's actions, whose range is −1 to 1.
    pub initial_std: f64,
    /// The least that the standard deviation can become.
    pub min_std: f64,
    /// Whether observations are shifted and scaled by their running mean and deviation.
    pub normalize_observations: bool,
}

impl Default for PolicyConfig {
    fn default() -> Self {
        Self {
            actor: vec![64, 64],
            critic: vec![64, 64],
            activation: Activation::Tanh,
            distribution: Distribution::Gaussian,
            initial_std: 0.5,
            min_std: 0.02,
            normalize_observations: true,
        }
    }
}

impl PolicyConfig {
    /// Checks the settings, and that the networks use all that `contract` offers.
    pub fn check(&self, contract: &Contract) -> std::result::Result<(), Invalid> {
        for (key, sizes) in [("policy.actor", &self.actor), ("policy.critic", &self.critic)] {
            if !(1..=16).contains(&sizes.len()) || sizes.iter().any(|size| !(1..=8192).contains(size)) {
                return Err(Invalid::new(key, "a network has 1 to 16 hidden layers, each of size 1 to 8192"));
            }
        }
        // A Beta's density loses its digits in single precision when it is narrower than this.
        let (least, most) = if self.distribution == Distribution::Beta { (0.02, 0.57) } else { (1e-6, 10.0) };
        for (key, value) in [("policy.min_std", self.min_std), ("policy.initial_std", self.initial_std)] {
            let checked = Bound::Between(least, most).check(key, value);
            checked.map_err(|fault| {
                fault.help(format!("that is the range for the {:?} distribution", self.distribution))
            })?;
        }
        if self.initial_std <= self.min_std {
            return Err(Invalid::new(
                "policy.initial_std",
                format!("must be above `min_std`, which is {}", self.min_std),
            ));
        }

        if let Some(group) =
            contract.observations.iter().find(|group| group.name != ACTOR && group.name != CRITIC)
        {
            return Err(Invalid::unknown(
                &format!("observations.{}", group.name),
                "group",
                &group.name,
                [ACTOR, CRITIC],
            ));
        }
        if contract.group(ACTOR).is_none() {
            return Err(Invalid::new("observations", "the group `actor` is missing"));
        }
        if !contract.images.is_empty() || !contract.texts.is_empty() {
            return Err(Invalid::new("policy", "a perceptron cannot read images or text"));
        }
        Ok(())
    }

    pub(crate) fn head(&self, contract: &Contract) -> Head {
        Head { distribution: self.distribution, min_std: self.min_std, size: contract.action.size() }
    }

    /// The actor's and the critic's network, for a contract that [`check`](Self::check) has passed.
    pub fn graphs(&self, contract: &Contract) -> [Graph; 2] {
        let [actor, critic] = groups(contract).map(|group| contract.observations[group].size());
        [
            self.head(contract).mlp((ACTOR, actor), &self.actor, self.activation),
            Graph::mlp((CRITIC, critic), &self.critic, self.activation, (VALUE, 1)),
        ]
    }
}

/// The positions of the groups that the actor and the critic see.
pub(crate) fn groups(contract: &Contract) -> [usize; 2] {
    let actor = contract.group(ACTOR).expect("the policy was checked against the contract");
    [actor, contract.group(CRITIC).unwrap_or(actor)]
}

/// All but the weights of a trained policy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Policy {
    /// What it reads and commands, with its normaliser.
    pub contract: Contract,
    /// The actor's network.
    pub network: Graph,
    pub(crate) head: Head,
}

/// A trained policy that gives its mean action in each of an environment's columns.
pub struct Actor {
    network: Native,
    /// A step and the actions on the CPU, wherever the environment is.
    step: Buffer,
    actions: Buffer,
    inputs: (Buffer, Reals),
    outputs: (Buffer, Vec<(&'static str, Reals)>),
    table: Table,
    normalize: Program,
    choose: Program,
}

impl Actor {
    /// Fails, with the differences, unless `env` has what the actor was trained for. `cpu` runs the network.
    pub fn new(policy: &Policy, weights: &Snapshot, env: &dyn VecEnv, cpu: &Device) -> Result<Self> {
        let [trained, offered] = [&policy.contract, env.contract()].map(|contract| {
            let mut contract = contract.clone();
            contract.observations.retain(|group| group.name == ACTOR);
            contract
        });
        let differences = trained.differences(&offered);
        if !differences.is_empty() {
            let message = format!(
                "the task is not the one that the policy was trained for:\n  {}",
                differences.join("\n  ")
            );
            return Err(Error::Unsupported(message));
        }
        let (layout, columns, head, [group, _]) =
            (env.layout(), env.columns(), policy.head, groups(env.contract()));
        let (raw, action) = (layout.observations[group], layout.action);
        let (mut inputs, mut outputs, mut tables) = (Layout::new(1), Layout::new(0), TableLayout::new(2));
        let (input, output) = (inputs.reals("input", raw.len()), outputs.reals("output", 2 * head.size));
        let scaling = Scaling::new(&mut tables, raw.len());
        let mut table = cpu.table(&tables)?;
        scaling.write(&mut table, trained.observations[0].normalizer.as_ref())?;

        let normalize = Stage::recorded("normalize", |k| {
            k.repeat(raw.len(), |entry| k.set(input, entry, scaling.apply(k, entry, k.get(raw, entry))));
        });
        let choose = Stage::recorded("choose", |k| {
            k.repeat(head.size, |value| k.set(action, value, head.mean(head.outputs(k, output, value))));
        });
        Ok(Self {
            network: Native::new(&policy.network, weights, cpu)?,
            step: cpu.buffer(&layout.values, columns)?,
            actions: cpu.buffer(&layout.actions, columns)?,
            inputs: (cpu.buffer(&inputs, columns)?, input),
            outputs: (cpu.buffer(&outputs, columns)?, head.ports(output)),
            table,
            normalize: cpu.program(vec![normalize])?,
            choose: cpu.program(vec![choose])?,
        })
    }

    /// Fills `actions` from the observations in `step`.
    pub fn act(&mut self, step: &Step, actions: &mut Buffer) -> Result<()> {
        let columns = self.step.worlds();
        self.step.copy_from(&step.values)?;
        self.normalize.run(
            columns,
            [Bind::Read(&self.step), Bind::Write(&mut self.inputs.0), Bind::Table(&self.table)],
        )?;
        self.network.forward(
            (&self.inputs.0, &[(ACTOR, self.inputs.1)]),
            (&mut self.outputs.0, &self.outputs.1),
            false,
        );
        self.choose.run(columns, [Bind::Read(&self.outputs.0), Bind::Write(&mut self.actions)])?;
        Ok(actions.copy_from(&self.actions)?)
    }
}
