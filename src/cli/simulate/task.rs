//! `rollcage simulate SCENARIO`.

use miette::{IntoDiagnostic, Result, WrapErr, bail};
use rollcage_contract::{Start, StepLayout, VecEnv};
use rollcage_envs::Task;
use rollcage_kernels::{Device, Stream};
use serde_json::{Value, json};

use super::{Arguments, PATIENCE, Table, diverged};
use crate::Scenario;
use crate::cli::drive;

pub(super) fn run(
    scenario: &Scenario,
    arguments: &Arguments,
    device: &Device,
    seed: u64,
    mut table: Table<'_, '_>,
) -> Result<Value> {
    if arguments.drive.keyframe.is_some() {
        bail!("--keyframe is for a model; a scenario takes --set start.keyframe=NAME");
    }
    let (model, worlds) = (&drive::task(scenario, arguments.drive.expert)?, table.worlds.len());
    let (action, layout) = (&model.contract().action, model.step_layout());
    let ranges = vec![Some([-1.0, 1.0]); action.names.len()];
    let plan = arguments.drive.plan(&action.names, &action.neutral, &ranges, 0.0, arguments.steps)?;
    let steps = arguments.steps(&plan).unwrap_or(model.time_limit() as u64);
    let mut task = Task::numbered(model, device, table.worlds.clone(), seed)
        .into_diagnostic()
        .wrap_err_with(|| format!("cannot run {worlds} worlds"))?;
    let (mut actions, mut out) = task.buffers().into_diagnostic()?;
    task.reset(&vec![Start::Next; worlds], &mut out).into_diagnostic()?;

    let columns = task.columns();
    table.agents = model.contract().agents;
    let (mut probes, mut groups) = (Vec::new(), Vec::new());
    for name in model.state_names() {
        let mut probe = task.probe(name).into_diagnostic()?;
        groups.push((
            name.trim_start_matches("state."),
            Some(probe.read(&task).into_diagnostic()?.len() / columns),
        ));
        probes.push(probe);
    }
    table.header(&[&groups[..], &[("reward", None), ("terminated", None), ("truncated", None)]].concat())?;
    let time = |steps: u64| steps as f64 / model.contract().rate_hz;
    // The reward and the two ends of the chunk so far. Only a column's first episode is counted, since the short
    // ones would be too many among the later.
    let (mut so_far, mut outcomes) = ([const { Vec::new() }; 3], vec![None; columns]);
    for step in 1..=steps {
        let part = (step - 1) as usize % action.chunk;
        let mut advice = Vec::new();
        if arguments.drive.expert {
            task.advise(&mut actions).into_diagnostic()?;
            advice = actions.read(layout.action).into_diagnostic()?;
        }
        let of_column = |column: usize| {
            let number = column / worlds * table.all + table.worlds.start + column % worlds;
            let stream = Stream::of_seed(seed).derive(number as i32, ((step - 1) / plan.hold) as i32);
            let draws = (0..).map(move |value| 2.0 * stream.uniform_pair(0, value)[0].value() - 1.0);
            let row = advice.chunks(action.size()).nth(column).unwrap_or(plan.row(step - 1));
            let values =
                row.iter().zip(&plan.noise).zip(draws).map(|((value, noise), draw)| value + noise * draw);
            values.cycle().take(action.size())
        };
        actions
            .write(layout.action, &(0..columns).flat_map(of_column).collect::<Vec<_>>())
            .into_diagnostic()?;
        task.step_part(part, &actions, &mut out).into_diagnostic()?;
        let mut results = Vec::new();
        for (field, earlier) in
            [layout.reward, layout.terminated, layout.truncated].into_iter().zip(&mut so_far)
        {
            let total = out.values.read(field).into_diagnostic()?;
            let own = |column: usize| if part == 0 { total[column] } else { total[column] - earlier[column] };
            results.push((0..columns).map(own).collect::<Vec<f64>>());
            *earlier = total;
        }
        let success = out.values.read(layout.summary.slice(StepLayout::SUCCESS, 1)).into_diagnostic()?;
        for column in (0..columns).filter(|column| results[1][*column] + results[2][*column] > 0.0) {
            outcomes[column].get_or_insert(success[column] > 0.0);
        }
        if table.rows.is_some() {
            let state = probes.iter_mut().map(|probe| probe.read(&task).into_diagnostic());
            table.rows(time(step), &state.chain(results.into_iter().map(Ok)).collect::<Result<Vec<_>>>()?)?;
        }
        if step % PATIENCE == 0 || step == steps {
            task.check().into_diagnostic()?;
            let all = task.diverged().into_diagnostic()?;
            if let Some(first) = all.first() {
                return Err(diverged(
                    all.len(),
                    first.world,
                    &format!("at step {} of its episode {}", first.step, first.episode),
                ));
            }
        }
    }
    let ended = || outcomes.iter().flatten();
    let (episodes, successes) = (ended().count(), ended().filter(|success| **success).count());
    Ok(json!({ "steps": steps, "time": time(steps), "episodes": episodes, "successes": successes }))
}
