//! `rollcage render`.

mod observed;
mod sheet;

use std::path::{Path, PathBuf};

use clap::{ValueEnum, value_parser};
use image::RgbImage;
use miette::{IntoDiagnostic, Result, WrapErr, bail, miette};
use rollcage_envs::Terms;
use rollcage_roads::Map;
use rollcage_sim::articulated::{Batch, Job, is_mesh};
use serde_json::{Value, json};

use super::trained::Trained;
use super::{Devices, Options, Outcome, drive, inspect, warn};
use crate::Scenario;
use crate::files::{extension, failure, refuse_to_replace, write_with};
use crate::pictures::canvas::Encoding;
use crate::pictures::{Episodes, Moment, Player, Set, View, plan};
use crate::run::Run;
use crate::scenario::{Setup, Subject};

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Arguments {
    /// An MJCF, URDF, xacro, glTF or mesh file, a scenario file, a shipped name, a road map, or a run
    #[arg(value_name = "MODEL|SCENARIO|MAP|RUN")]
    subject: PathBuf,
    /// The picture to write: a .png or a .jpg file
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// Make a sheet of this many worlds
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..=1 << 16))]
    worlds: u32,
    /// First take this many physics steps of a model, or control steps of a scenario or a run
    #[arg(long, value_name = "N", default_value_t = 0)]
    steps: u32,
    /// What each pixel shows [default: color]
    #[arg(long)]
    show: Option<Show>,
    /// Show the very bytes that the policy gets: all its images, or those of --camera or --show
    #[arg(long)]
    observed: bool,
    /// With --observed, make each pixel a square of this many [default: about 1024 in a row]
    #[arg(long, value_name = "N", requires = "observed", value_parser = value_parser!(u32).range(1..))]
    scale: Option<u32>,
    /// Show a model as it is drawn, and not at its first keyframe
    #[arg(long, conflicts_with = "keyframe")]
    drawn: bool,
    #[command(flatten)]
    drive: drive::Arguments,
    #[command(flatten)]
    view: View,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Show {
    Color,
    Depth,
    Segmentation,
}

pub(super) fn run(arguments: &Arguments, options: &Options, terms: &Terms) -> Result<Outcome> {
    let (path, encoding) = (&arguments.subject, Encoding::of(&arguments.out)?);
    if arguments.observed && encoding == Encoding::Jpeg {
        bail!("--observed needs a .png file, since JPEG would change the bytes");
    }
    if let Some(map) = inspect::map::open(path, options)? {
        return arguments.map(&map, encoding, options);
    }
    let is_run = Run::is_at(path) || extension(path) == "safetensors";
    let (subject, trained) = match is_run {
        true => Trained::open(path, options, terms)
            .map(|(scenario, trained)| (Subject::Scenario(scenario.into()), Some(trained)))?,
        false => (load(arguments, options, terms)?, None),
    };
    let devices = options.asked_devices()?;
    refuse_to_replace(&arguments.out, subject.files().iter().chain([path]))?;

    let json = json!({ "out": arguments.out.to_string_lossy(), "worlds": arguments.worlds });
    write(&arguments.out, encoding, &devices, json, |json| match &subject {
        Subject::Model(setup) => arguments.model(setup, options, &devices, json),
        Subject::Scenario(scenario) => {
            let player = trained.as_ref().map(|trained| trained.player(&devices.networks));
            arguments.task(scenario, player, options, &devices, json)
        }
    })
}

/// Opens the file first, so that a bad path costs no work, and fills it with the picture that `take` gives.
fn write(
    out: &Path,
    encoding: Encoding,
    devices: &Devices,
    mut json: Value,
    take: impl FnOnce(&mut Value) -> Result<RgbImage>,
) -> Result<Outcome> {
    let (width, height) = write_with(out, |file| {
        let image = take(&mut json)?;
        file.write_all(&encoding.encode(&image)?).map_err(|error| failure("write", out, &error))?;
        Ok(image.dimensions())
    })?;
    (json["size"], json["device"]) = (json!([width, height]), devices.worlds.description().into());
    let mut text = format!("Wrote {}, of {width} × {height} pixels.", out.display());
    if let Some([near, far]) = json["depth_range"].as_array().map(|ends| [0, 1].map(|end| ends[end].as_f64()))
    {
        text += &format!(
            " White is {:.3} m deep, and the darkest grey {:.3} m or more.",
            near.unwrap_or(0.0),
            far.unwrap_or(0.0)
        );
    }
    Ok(Outcome::new(json, text))
}

/// A model that takes no step needs no masses, so a flat mesh or a URDF without inertias will do.
fn load(arguments: &Arguments, options: &Options, terms: &Terms) -> Result<Subject> {
    let path: &Path = &arguments.subject;
    let lenience: &[&str] = match extension(path).as_str() {
        _ if arguments.steps > 0 => return options.subject(path, terms),
        _ if is_mesh(path) => &["robot.collision=\"concave\""],
        "urdf" | "xacro" => &["robot.density=1000"],
        _ => &[],
    };
    let subject = Subject::load(path, &[lenience, &options.assignments()].concat(), terms)?;
    subject.warnings().iter().for_each(warn);
    Ok(subject)
}

impl Arguments {
    fn map(&self, map: &Map, encoding: Encoding, options: &Options) -> Result<Outcome> {
        let flags = [
            ("--worlds", self.worlds > 1),
            ("--steps", self.steps > 0),
            ("--show", self.show.is_some_and(|show| show != Show::Color)),
            ("--observed", self.observed),
            ("--drawn", self.drawn),
            ("--expert", self.drive.expert),
        ];
        let given = flags.into_iter().filter_map(|(flag, given)| given.then_some(flag));
        if let Some(flag) = given.chain(self.drive.flags()).next() {
            bail!("{flag} would do nothing for a map");
        }
        let (devices, json) = (options.asked_devices()?, json!({ "out": self.out.to_string_lossy() }));
        write(&self.out, encoding, &devices, json, |_| {
            plan(map, &self.view, &devices.worlds, &devices.networks)
        })
    }

    fn model(
        &self,
        setup: &Setup,
        options: &Options,
        devices: &Devices,
        json: &mut Value,
    ) -> Result<RgbImage> {
        if self.observed {
            bail!("--observed is for a scenario; a model has no policy to give images to");
        }
        let (model, set) = (&setup.scene.model, Set::of_model(&setup.scene)?);
        let start = self
            .drive
            .start(model, model.keyframes.first().filter(|_| !self.drawn).unwrap_or(&model.drawn))?;
        let (shoot, worlds) = (self.shoot(&set, &devices.networks)?, self.worlds as usize);
        let is_noisy = self.drive.random || self.drive.noise.is_some();
        if let (0, Some(flag)) = (self.steps, self.drive.flags().find(|flag| *flag != "--keyframe")) {
            bail!("{flag} would do nothing without --steps");
        }
        if worlds > 1 && !is_noisy {
            warn("a model's worlds are all alike, unless they are driven as by --random --steps 200");
        }
        if self.steps == 0 {
            return self.picture(
                &set,
                shoot,
                &vec![set.posed(&start.qpos, &start.mocap); worlds],
                &devices.worlds,
                json,
            );
        }

        let plan = self.drive.plan_for(model, start, 0.0, Some(self.steps.into()))?;
        let job =
            Job { worlds: 0..worlds, seed: options.seed.unwrap_or(0), start, noise: &plan.noise, stride: 1 };
        let batch = Batch::new(&setup.bare, &job, &devices.worlds).into_diagnostic();
        let mut batch = batch.wrap_err_with(|| format!("cannot run {worlds} worlds"))?;
        for step in 0..u64::from(self.steps) {
            batch.advance(worlds, step == 0, plan.row(step), step / plan.hold).into_diagnostic()?;
        }
        let (faults, [qpos, ..]) = (batch.faults().into_diagnostic()?, batch.read().into_diagnostic()?);
        drive::check_contacts(setup, &faults)?;
        if let Some((world, step)) = faults.diverged.first() {
            let help = "try a shorter step with --set simulation.timestep=S, or gentler controls";
            return Err(miette!(help = help, "physics diverged in world {world} at step {step}"));
        }
        let moments: Vec<Moment> =
            (0..worlds).map(|world| set.posed(&qpos[world * model.nq()..], &start.mocap)).collect();
        self.picture(&set, shoot, &moments, &devices.worlds, json)
    }

    fn task(
        &self,
        scenario: &Scenario,
        player: Option<Player<'_>>,
        options: &Options,
        devices: &Devices,
        json: &mut Value,
    ) -> Result<RgbImage> {
        if let Some(flag) = self.drive.flags().chain(self.drawn.then_some("--drawn")).next() {
            bail!("{flag} is for a model; a scenario's episodes start as its `start` table says");
        }
        if self.drive.expert && (self.steps == 0 || player.is_some()) {
            bail!("--expert needs --steps, and a scenario rather than a run");
        }
        let (model, worlds) = (&drive::task(scenario, self.drive.expert)?, self.worlds as usize);
        let moments = || {
            let seed = options.seed.unwrap_or(scenario.settings.eval.seed);
            let mut episodes = Episodes::new(model, player, &devices.worlds, worlds, seed)?;
            episodes.is_experts = self.drive.expert;
            episodes.start(0)?;
            (0..self.steps).try_for_each(|_| episodes.advance().map(drop))?;
            episodes.check()?;
            episodes.moments(worlds)
        };
        if self.observed {
            return self.observations(&model.contract().images, moments, &devices.networks, json);
        }
        let set = Set::of_task(model)?;
        self.picture(&set, self.shoot(&set, &devices.networks)?, &moments()?, &devices.worlds, json)
    }
}
