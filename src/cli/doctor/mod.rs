//! `rollcage doctor`.

mod learning;

use std::sync::Arc;

use image::{Rgb, RgbImage};
use miette::{IntoDiagnostic, Result, bail};
use rollcage_contract::{EnvError, Start, VecEnv};
use rollcage_envs::{Task, Terms};
use rollcage_kernels::{Device, Error};
use rollcage_sim::articulated::{Batch, Job};
use rollcage_sim::scene::model::Vector;
use rollcage_sim::scene::scenery::{Figure, Skin, Visual};
use serde_json::json;

use super::bench::random_actions;
use super::{DeviceKind, Options, Outcome, tell};
use crate::Scenario;
use crate::advice::one_line;
use crate::pictures::{Care, Purpose, Set, Shoot, View};
use crate::scenario::{Setup, Subject};

const WORLDS: usize = 500;
const STEPS: usize = 100;
/// The bound on |difference| / (1 + |reference|). `docs/architecture.md` gives its reason.
const TOLERANCE: f64 = 1e-3;
/// Rounding may end an episode a step apart in a few worlds, which then no longer compare.
const MOST_PARTED: usize = WORLDS / 100;

/// The quadruped's worlds, and the half-width of its servos' random targets, in rad.
const QUADRUPEDS: usize = 40;
const NOISE: f64 = 0.1;

/// The picture's size in pixels. Rounding moves a channel by a level or two, and can move an edge past a ray.
const PICTURE: [u32; 2] = [96, 64];
const ALIKE: u8 = 2;
const MOST_UNLIKE: f64 = 0.01;

/// What each world gave at each step: whether its episode ended, and its reward and observations.
type Trajectory = Vec<Vec<(bool, Vec<f64>)>>;

pub(super) fn run(options: &Options) -> Result<Outcome> {
    options.refuse_overrides("doctor")?;
    let scenario = Scenario::load("quadrotor-hover", &["episode.duration=0.6"], &Terms::default())?;
    let seed = options.seed.unwrap_or(0);
    let Subject::Model(quadruped) = Subject::shipped("quadruped-floor")? else {
        bail!("the quadruped is not a model")
    };
    let try_out = |device: &Device| Ok((fly(&scenario, device, seed)?, stand(&quadruped, device, seed)?));
    let exact = Device::reference(options.threads()).into_diagnostic()?;
    let (reference, expected) = (try_out(&exact).into_diagnostic()?, portray(&quadruped, &exact, 1.0)?);

    let mut outcome =
        Outcome::new(json!({ "version": env!("CARGO_PKG_VERSION"), "tolerance": TOLERANCE }), String::new());
    outcome.text = format!(
        "Each device runs {WORLDS} quadrotors and {QUADRUPEDS} quadrupeds for {STEPS} steps, takes a picture, and is compared with the f64 reference.\n"
    );
    let (kinds, mut devices) =
        ([(DeviceKind::Cpu, "cpu"), (DeviceKind::Wgpu, "wgpu"), (DeviceKind::Cuda, "cuda")], Vec::new());
    for (kind, name) in
        kinds.into_iter().filter(|(kind, _)| options.device.is_none_or(|asked| asked == *kind))
    {
        let device = match kind {
            DeviceKind::Cpu => Device::cpu(options.threads()),
            DeviceKind::Wgpu => Device::wgpu(),
            DeviceKind::Cuda => Device::cuda(options.place.gpu()),
        };
        let description = device.as_ref().ok().map(Device::description);
        if kind != DeviceKind::Cpu && device.is_ok() {
            tell(&format!("Compiling kernels for {name}, which can take a minute."));
        }
        let picture = device.as_ref().ok().map(|device| portray(&quadruped, device, 1.0));
        let unlike = picture.map(|picture| picture.map(|picture| unlike_share(&expected, &picture)));
        // The ranks sum over their GPUs in that, so all must have one.
        let can_train = !options.place.ranks.all(kind == DeviceKind::Cuda && device.is_ok()).contains(&false);
        let trained = device.as_ref().ok().filter(|_| can_train).map(|device| train(device, options));
        let flown = device.map_err(EnvError::from).and_then(|device| try_out(&device));
        let compared =
            flown.map(|(flown, stood)| (compare(&reference.0, &flown), largest_error(&reference.1, &stood)));
        let (mut status, mut detail) = match &compared {
            Ok(((error, parted), legged)) if error.max(*legged) <= TOLERANCE && *parted <= MOST_PARTED => {
                ("ok", format!("largest error {error:.1e} in flight, and {legged:.1e} on legs"))
            }
            Ok(((error, parted), legged)) => (
                "failed",
                format!(
                    "largest error {error:.1e} in flight, and {legged:.1e} on legs; episodes ended apart in {parted} worlds"
                ),
            ),
            Err(EnvError::Device(Error::Unavailable { reason, .. })) => ("absent", reason.clone()),
            Err(error) => ("failed", error.to_string()),
        };
        match &unlike {
            Some(Ok(share)) => detail += &format!("; {:.1}% of pixels differ", 100.0 * share),
            Some(Err(error)) => detail += &format!("; {}", one_line(error)),
            None => {}
        }
        let unlike = unlike.map(Result::ok);
        if unlike.is_some_and(|share| share.is_none_or(|share| share > MOST_UNLIKE)) {
            status = "failed";
        }
        if let Some((passes, text, _)) = &trained {
            status = if *passes { status } else { "failed" };
            detail += &format!("; {text}");
        }
        // A rank that lacks its GPU, or whose GPU is wrong, fails the whole job.
        for (rank, (other, why)) in
            options.place.ranks.all((status.to_owned(), detail.clone())).into_iter().enumerate()
        {
            if other != "ok" && status == "ok" {
                (status, detail) = ("failed", format!("on rank {rank}: {why}"));
            }
        }
        outcome.code |= u8::from(status == "failed" || (status == "absent" && options.device.is_some()));
        let parts: Vec<&str> = description.iter().chain([&detail]).map(String::as_str).collect();
        outcome.text += &format!("  {name:<5} {status:<7} {}\n", parts.join(": "));
        let (error, legged) = compared.ok().map(|((error, _), legged)| (error, legged)).unzip();
        devices.push(json!({ "device": name, "status": status, "description": description, "error": error, "articulated_error": legged, "unlike_pixels": unlike, "training": trained.map(|trained| trained.2), "detail": detail }));
    }
    outcome.json["devices"] = devices.into();
    Ok(outcome)
}

/// Whether training on a GPU passes, what to say of it, and its figures.
fn train(device: &Device, options: &Options) -> (bool, String, serde_json::Value) {
    let cpu = Device::cpu(options.threads()).into_diagnostic();
    match cpu.and_then(|cpu| learning::Trial::run(device, &cpu, &options.place.ranks)) {
        Ok(trial) => (trial.passes(), trial.describe(), json!(trial)),
        Err(error) => (false, one_line(&error), json!(null)),
    }
}

fn fly(scenario: &Scenario, device: &Device, seed: u64) -> std::result::Result<Trajectory, EnvError> {
    let mut task = Task::new(scenario.model(), device, WORLDS, seed)?;
    let ((_, mut step), layout) = (task.buffers()?, task.layout().clone());
    task.reset(&[Start::Next; WORLDS], &mut step)?;
    let mut trajectory = Vec::new();
    for actions in random_actions(&task, seed, STEPS)? {
        task.step(&actions, &mut step)?;
        let rows: Vec<f64> = step.values.read(layout.values.all())?;
        let world = |rows: &[f64]| {
            let fields = layout.observations.iter().chain([&layout.reward]);
            let values = fields.flat_map(|field| &rows[field.start()..][..field.len()]).copied().collect();
            (rows[layout.terminated.start()] + rows[layout.truncated.start()] > 0.0, values)
        };
        trajectory.push(rows.chunks(layout.values.rows()).map(world).collect());
    }
    Ok(trajectory)
}

/// The positions of each world after each step.
fn stand(setup: &Setup, device: &Device, seed: u64) -> std::result::Result<Vec<f64>, EnvError> {
    let model = &setup.scene.model;
    let (start, noise) =
        (model.keyframes.first().unwrap_or(&model.drawn), vec![NOISE; model.actuators.len()]);
    let mut batch = Batch::new(
        &setup.bare,
        &Job { worlds: 0..QUADRUPEDS, seed, start, noise: &noise, stride: 1 },
        device,
    )?;
    let mut positions = Vec::new();
    for step in 0..STEPS as u64 {
        batch.advance(QUADRUPEDS, step == 0, &start.ctrl, step / 10)?;
        let [qpos, ..] = batch.read()?;
        positions.extend(qpos);
    }
    Ok(positions)
}

/// The quadruped on its textured floor, beside a mesh, with shadows.
fn portray(setup: &Setup, device: &Device, zoom: f64) -> Result<RgbImage> {
    let (model, mut set) = (&setup.scene.model, Set::of_model(&setup.scene)?);
    let scenery = Arc::make_mut(&mut set.scenery);
    let positions = vec![[0.4, 0.0, 0.0], [0.6, 0.0, 0.0], [0.5, 0.2, 0.0], [0.5, 0.1, 0.25]];
    let (triangles, figure) = (vec![[0, 1, 3], [1, 2, 3], [2, 0, 3]], Figure::Mesh(scenery.meshes.len()));
    scenery.meshes.push(Skin { positions, triangles, ..Skin::default() }.into());
    scenery.visuals.push(Visual::new("peak", 0, figure, Vector::repeat(1.0), scenery.materials.len() - 1));

    let start = model.keyframes.first().unwrap_or(&model.drawn);
    let view = View { zoom: Some(zoom), quality: Some(Care::Good), ..View::default() };
    let (mut shoot, moments) =
        (Shoot::new(&set, &view, Purpose::Color, PICTURE)?, [set.posed(&start.qpos, &start.mocap)]);
    shoot.prepare(device, &moments)?;
    Ok(shoot.colors(&moments)?.swap_remove(0))
}

fn unlike_share(expected: &RgbImage, found: &RgbImage) -> f64 {
    let differs =
        |(a, b): &(&Rgb<u8>, &Rgb<u8>)| (0..3).any(|channel| a[channel].abs_diff(b[channel]) > ALIKE);
    expected.pixels().zip(found.pixels()).filter(differs).count() as f64 / expected.pixels().len() as f64
}

fn largest_error(expected: &[f64], found: &[f64]) -> f64 {
    let errors =
        expected.iter().zip(found).map(|(expected, found)| (found - expected).abs() / (1.0 + expected.abs()));
    errors.fold(0.0, |largest, error| if error.is_nan() { f64::MAX } else { largest.max(error) })
}

/// The largest error, and the number of worlds in which an episode ended at another step.
fn compare(reference: &Trajectory, trajectory: &Trajectory) -> (f64, usize) {
    let (mut largest, mut parted) = (0.0_f64, [false; WORLDS]);
    for (expected, found) in reference.iter().zip(trajectory) {
        for ((expected, found), parted) in expected.iter().zip(found).zip(&mut parted) {
            *parted |= expected.0 != found.0;
            if !*parted {
                largest = largest.max(largest_error(&expected.1, &found.1));
            }
        }
    }
    (largest, parted.into_iter().filter(|parted| *parted).count())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_device_that_is_a_little_wrong_does_not_pass() {
        let flown = |mass: &str| {
            let scenario = Scenario::load("quadrotor-hover", &[mass], &Terms::default()).unwrap();
            fly(&scenario, &Device::cpu(1).unwrap(), 0).unwrap()
        };
        assert!(compare(&flown("robot.mass=0.027"), &flown("robot.mass=0.0271")).0 > TOLERANCE);

        let stood = |gravity: &str| {
            let subject = Subject::load("quadruped-floor".as_ref(), &[gravity], &Terms::default());
            let Ok(Subject::Model(setup)) = subject else { panic!("the quadruped does not load") };
            stand(&setup, &Device::cpu(1).unwrap(), 0).unwrap()
        };
        let [right, wrong] = ["simulation.gravity=[0,0,-9.81]", "simulation.gravity=[0,0,-9.9]"].map(stood);
        assert!(largest_error(&right, &wrong) > TOLERANCE);

        let Ok(Subject::Model(setup)) = Subject::shipped("quadruped-floor") else {
            panic!("it does not load")
        };
        let [right, wrong] = [1.0, 1.01].map(|zoom| portray(&setup, &Device::cpu(1).unwrap(), zoom).unwrap());
        assert!(unlike_share(&right, &wrong) > MOST_UNLIKE);
    }
}
