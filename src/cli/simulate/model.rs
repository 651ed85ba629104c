//! `rollcage simulate MODEL`.

use miette::{IntoDiagnostic, Result, WrapErr, miette};
use rollcage_kernels::Device;
use rollcage_sim::articulated::{Batch, Job};
use serde_json::{Value, json};

use super::{Arguments, PATIENCE, Table, diverged};
use crate::cli::drive;
use crate::report::figure;
use crate::scenario::Setup;

/// `steps × length`, as near as a number can be to it where the length is a whole part of a second.
fn elapsed(steps: u64, length: f64) -> f64 {
    let rate = length.recip().round();
    if rate.recip() == length { steps as f64 / rate } else { steps as f64 * length }
}

pub(super) fn run(
    setup: &Setup,
    arguments: &Arguments,
    device: &Device,
    seed: u64,
    mut table: Table<'_, '_>,
) -> Result<Value> {
    let (model, worlds) = (&setup.scene.model, table.worlds.len());
    let start = arguments.drive.start(model, &model.drawn)?;
    let plan = arguments.drive.plan_for(model, start, 0.0, arguments.steps)?;
    let steps =
        arguments.steps(&plan).ok_or_else(|| miette!("say how many steps to take, with --steps N"))?;
    let job = Job { worlds: table.worlds.clone(), seed, start, noise: &plan.noise, stride: 1 };
    let mut batch = Batch::new(&setup.bare, &job, device)
        .into_diagnostic()
        .wrap_err_with(|| format!("cannot run {worlds} worlds"))?;

    let time = |steps: u64| start.time + elapsed(steps, model.options.timestep);
    table.header(&[
        ("qpos", Some(model.nq())),
        ("qvel", Some(model.nv())),
        ("sensor", Some(model.readings())),
    ])?;
    for step in 1..=steps {
        batch.advance(worlds, step == 1, plan.row(step - 1), (step - 1) / plan.hold).into_diagnostic()?;
        if table.rows.is_some() {
            table.rows(time(step), &batch.read().into_diagnostic()?)?;
        }
        if table.rows.is_some() || step % PATIENCE == 0 || step == steps {
            let mut faults = batch.faults().into_diagnostic()?;
            faults.overflow.iter_mut().for_each(|(world, _)| *world += table.worlds.start);
            drive::check_contacts(setup, &faults)?;
            if let Some((world, step)) = faults.diverged.iter().min_by_key(|(_, step)| *step) {
                return Err(diverged(
                    faults.diverged.len(),
                    table.worlds.start + world,
                    &format!("at step {step} ({} s)", figure(time(*step))),
                ));
            }
        }
    }
    let [qpos, qvel, _] = batch.read().into_diagnostic()?;
    Ok(json!({ "steps": steps, "time": time(steps), "qpos": qpos[..model.nq()], "qvel": qvel[..model.nv()] }))
}
