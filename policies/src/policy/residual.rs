//! A small network whose output is added to a frozen policy's action.

use rollcage_contract::{Step, StepLayout};
use rollcage_kernels::{
    Bind, Buffer, Layout, Program, Real, Reals, Snapshot, Stage, Table, TableLayout, Trace,
};
use serde::{Deserialize, Serialize};

use super::{ACTOR, Policy, groups};
use crate::distribution::MOMENTS;
use crate::engine::Placement;
use crate::normalizer::Scaling;
use crate::{Graph, Network, Plan, Result};

/// Its input is the normalised observation, and then the frozen policy's clipped action.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Residual {
    pub(crate) network: Graph,
    /// The most that it adds to a value.
    pub(crate) scale: f64,
}

impl Residual {
    /// What the names of its tensors start with.
    pub(crate) const PREFIX: &str = "residual";

    /// The action, from the frozen policy's and a number from −1 to 1.
    pub(crate) fn add(scale: f64, base: Real<Trace>, share: Real<Trace>) -> Real<Trace> {
        share.mul_add(scale, base.clamp(-1.0, 1.0)).clamp(-1.0, 1.0)
    }

    /// Returns the action. The `observation` has been normalised.
    pub(super) fn act_in(&self, plan: &mut Plan, observation: usize, base: usize) -> usize {
        let [input] = plan.compute(&[observation, base], |parts| {
            [parts[0].iter().copied().chain(parts[1].iter().map(|value| value.clamp(-1.0, 1.0))).collect()]
        });
        let [moments] = plan.network(&self.network, &[(ACTOR, input)], [MOMENTS]);
        let [action] = plan.compute(&[base, moments], |parts| {
            [parts[0]
                .iter()
                .zip(&parts[1])
                .map(|(base, mean)| Self::add(self.scale, *base, mean.tanh()))
                .collect()]
        });
        action
    }
}

/// Runs one.
pub(super) struct Corrector {
    network: Box<dyn Network>,
    inputs: (Buffer, Reals),
    outputs: (Buffer, Reals),
    table: Table,
    show: Program,
    add: Program,
}

impl Corrector {
    pub(super) fn new(
        (policy, residual): (&Policy, &Residual),
        weights: &Snapshot,
        env: &dyn rollcage_contract::VecEnv,
        placement: &Placement,
    ) -> Result<Self> {
        let (device, StepLayout { observations, action, .. }) = (&placement.device, env.layout());
        let (raw, size) = (observations[groups(env.contract())[0]], action.len());
        let (mut inputs, mut outputs, mut tables) = (Layout::new(2), Layout::new(3), TableLayout::new(4));
        let (input, output) = (inputs.reals("input", raw.len() + size), outputs.reals("output", 2 * size));
        let scaling = Scaling::new(&mut tables, raw.len());
        let mut table = device.table(&tables)?;
        scaling.write(&mut table, policy.normalizer())?;
        let show = Stage::recorded("show", |k| {
            k.repeat(raw.len(), |entry| k.set(input, entry, scaling.apply(k, entry, k.get(raw, entry))));
            k.repeat(size, |at| k.set(input, at + raw.len(), k.get(*action, at).clamp(-1.0, 1.0)));
        });
        let add = Stage::recorded("add", |k| {
            k.repeat(size, |at| {
                k.set(
                    *action,
                    at,
                    Residual::add(residual.scale, k.get(*action, at), k.get(output, at).tanh()),
                )
            });
        });
        Ok(Self {
            network: placement.network(&residual.network, weights, 1)?,
            inputs: (device.buffer(&inputs, env.columns())?, input),
            outputs: (device.buffer(&outputs, env.columns())?, output),
            show: device.program(vec![show])?,
            add: device.program(vec![add])?,
            table,
        })
    }

    /// Adds to the frozen policy's `actions`.
    pub(super) fn correct(&mut self, step: &Step, actions: &mut Buffer) -> Result<()> {
        use Bind::{Nothing, Read, Table, Write};
        let (inputs, outputs, columns) = (&mut self.inputs, &mut self.outputs, actions.worlds());
        self.show.run(
            columns,
            [Read(&step.values), Read(actions), Write(&mut inputs.0), Nothing, Table(&self.table)],
        )?;
        self.network.forward(
            (&inputs.0, &[(ACTOR, inputs.1)]),
            (&mut outputs.0, &[(MOMENTS, outputs.1)]),
            false,
        )?;
        Ok(self.add.run(columns, [Nothing, Write(actions), Nothing, Read(&outputs.0)])?)
    }
}
