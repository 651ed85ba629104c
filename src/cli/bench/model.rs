//! `rollcage bench` for a model: physics alone, in episodes from a keyframe.

use std::time::Instant;

use miette::{IntoDiagnostic, Result, WrapErr};
use rollcage_kernels::Device;
use rollcage_sim::articulated::{Batch, Job};
use serde_json::json;

use super::Arguments;
use crate::cli::{Outcome, drive, warn};
use crate::report::{count, figure};
use crate::scenario::Setup;

const NOISE: f64 = 0.3;
const EPISODE: u64 = 1000;
/// A measurement by time ends with an episode, unless that takes this many times longer.
const OVERRUN: f64 = 10.0;

/// `began` is when the command started.
pub(super) fn run(
    setup: &Setup,
    arguments: &Arguments,
    device: &Device,
    seed: u64,
    began: Instant,
) -> Result<Outcome> {
    let (model, worlds) = (&setup.scene.model, arguments.worlds as usize);
    let home = model.keyframes.iter().find(|key| key.name == "home").or(model.keyframes.first());
    let start = arguments.drive.start(model, home.unwrap_or(&model.drawn))?;
    let is_scripted = arguments.drive.controls.is_some();
    let plan =
        arguments.drive.plan_for(model, start, if is_scripted { 0.0 } else { NOISE }, arguments.episode)?;
    let episode =
        arguments.episode.unwrap_or(if is_scripted { plan.rows.len().max(1) as u64 } else { EPISODE });
    let stride = plan.stride(&[episode, arguments.steps.unwrap_or(episode)]);

    let measure = || -> rollcage_kernels::Result<_> {
        let job = Job { worlds: 0..worlds, seed, start, noise: &plan.noise, stride: stride as usize };
        let mut batch = Batch::new(&setup.bare, &job, device)?;
        batch.advance(1, true, plan.row(0), 0)?;
        device.synchronize()?;
        let first_step = began.elapsed().as_secs_f64();
        batch.advance(worlds, true, plan.row(0), 0)?;
        device.synchronize()?;

        let (started, mut steps) = (Instant::now(), 0);
        loop {
            let (number, within) = (steps / episode, steps % episode);
            batch.advance(worlds, within == 0, plan.row(within), number * episode + within / plan.hold)?;
            steps += stride;
            if steps % episode == 0 || (steps / stride) % 16 == 0 {
                device.synchronize()?;
            }
            let limit = arguments.seconds() * if steps % episode == 0 { 1.0 } else { OVERRUN };
            if arguments
                .steps
                .map_or_else(|| started.elapsed().as_secs_f64() >= limit, |wanted| steps >= wanted)
            {
                device.synchronize()?;
                return Ok((first_step, steps, started.elapsed().as_secs_f64(), batch.faults()?));
            }
        }
    };
    let measured =
        device.keep_awake(measure).into_diagnostic().wrap_err_with(|| format!("cannot run {worlds} worlds"));
    let (first_step, steps, seconds, faults) = measured?;
    drive::check_contacts(setup, &faults)?;
    let diverged = faults.diverged.len();
    if diverged > 0 {
        warn(format!("physics diverged in {diverged} worlds, which started again"));
    }

    let (speed, device) = (steps as f64 * worlds as f64 / seconds, device.description());
    let text = format!(
        "{}, {worlds} worlds on {device}\n  physics        {:>8} steps/s, over {steps} steps in episodes of {episode}\n  first step     {:>8} s after the start",
        setup.name,
        count(speed),
        figure(first_step),
    );
    let json = json!({
        "device": device,
        "worlds": worlds,
        "physics_steps_per_s": speed,
        "steps": steps,
        "seconds": seconds,
        "episode_steps": episode,
        "keyframe": (!std::ptr::eq(start, &model.drawn)).then_some(&start.name),
        "first_step_seconds": first_step,
        "diverged": diverged,
    });
    Ok(Outcome::new(json, text))
}
