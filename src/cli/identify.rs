//! `rollcage identify`.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use miette::{IntoDiagnostic, Result, bail, miette};
use rollcage_envs::Terms;
use rollcage_sim2real::identify::{self, Fit, JointOptions, Log};
use serde_json::json;

use super::{Options, Outcome, warn};
use crate::Scenario;
use crate::files::{extension, failure, read_text, write_whole};
use crate::report::{Curve, Panel, figure, plots};

const LARGEST_LOG: u64 = 2 << 30;
/// What a flight is of, if no scenario is given.
const CRAZYFLIE: &str = "quadrotor-hover";

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// Logs of one robot: a Crazyflie's SD-card logs, CSV, or ROS 2 bags in MCAP
    #[arg(required = true, value_name = "LOG")]
    logs: Vec<PathBuf>,
    /// The scenario that the result extends. It gives a quadrotor's mass and rotors [default for a flight: quadrotor-hover]
    #[arg(long)]
    scenario: Option<PathBuf>,
    /// The scenario file to write. The plot goes beside it
    #[arg(long, value_name = "TOML", default_value = "identified.toml")]
    out: PathBuf,
    /// Use only these seconds of a log; give it once for each log
    #[arg(long, value_name = "FROM:TO", value_parser = window)]
    window: Vec<[f64; 2]>,
    /// A joint to fit; may be repeated [default: all that are commanded]
    #[arg(long, value_name = "NAME")]
    joint: Vec<String>,
    /// The inertia that a joint moves, in kg·m² or kg, if its effort is not logged
    #[arg(long)]
    inertia: Option<f64>,
    /// Replace the files if they exist
    #[arg(long)]
    force: bool,
}

fn window(text: &str) -> std::result::Result<[f64; 2], &'static str> {
    let ends = text
        .split_once(':')
        .and_then(|(from, to)| Some([from.trim().parse().ok()?, to.trim().parse().ok()?]));
    ends.filter(|[from, to]| from < to).ok_or("write two rising times in seconds, as in 35:65")
}

fn read(path: &Path) -> Result<Log> {
    let (name, failed) = (path.display().to_string(), |error: std::io::Error| failure("read", path, &error));
    let (mut file, mut bytes) = (File::open(path).map_err(failed)?, Vec::new());
    file.by_ref().take(8).read_to_end(&mut bytes).map_err(failed)?;
    if !Log::is_binary(&bytes) {
        return Log::table(&name, &read_text(path, LARGEST_LOG).map_err(failed)?).into_diagnostic();
    }
    if file.metadata().map_err(failed)?.len() > LARGEST_LOG {
        bail!("{name} is larger than 2 GiB; keep only the topics of the joints");
    }
    file.read_to_end(&mut bytes).map_err(failed)?;
    Log::binary(&name, &bytes).into_diagnostic()
}

impl Arguments {
    fn check(&self, plot: &Path) -> Result<()> {
        if extension(&self.out) != "toml" {
            bail!("--out is a scenario file, so {} should end in .toml", self.out.display());
        }
        if let Some(path) = [&self.out, plot].into_iter().find(|path| path.exists() && !self.force) {
            return Err(miette!(
                help = "choose another --out, or add --force",
                "{} exists already",
                path.display()
            ));
        }
        if ![0, self.logs.len()].contains(&self.window.len()) {
            bail!(
                "there are {} logs and {} windows; give one --window for each log",
                self.logs.len(),
                self.window.len()
            );
        }
        if self.inertia.is_some_and(|inertia| !(inertia.is_finite() && inertia > 0.0)) {
            bail!("--inertia must be positive");
        }
        crate::files::refuse_to_replace(&self.out, self.scenario.iter().chain(&self.logs))
    }

    fn fit(&self, logs: &[Log], scenario: Option<&Scenario>) -> Result<Fit> {
        let model = scenario.map(Scenario::model);
        if logs[0].is_flight() {
            if !self.joint.is_empty() || self.inertia.is_some() {
                bail!("--joint and --inertia would do nothing for a flight");
            }
            let robot = model.and_then(|model| model.quadrotor()).ok_or_else(|| {
                miette!("the log is of a flight, and the scenario's robot is not a quadrotor")
            })?;
            return identify::quadrotor(logs, robot).into_diagnostic();
        }
        let scene = model.map(|model| {
            model.scene().ok_or_else(|| {
                miette!("the log has no IMU or motor columns, and the scenario's robot has no joints")
            })
        });
        let timestep = scene.transpose()?.map(|scene| scene.model.options.timestep);
        identify::joints(logs, &JointOptions { names: &self.joint, inertia: self.inertia, timestep })
            .into_diagnostic()
    }

    /// How the result names the scenario that it extends.
    fn parent(&self, scenario: &Path) -> String {
        let folder = std::path::absolute(&self.out)
            .ok()
            .and_then(|out| out.parent()?.canonicalize().ok())
            .unwrap_or_default();
        let whole = scenario.canonicalize().ok().filter(|whole| whole.is_file());
        whole
            .as_deref()
            .map_or(scenario, |whole| whole.strip_prefix(&folder).unwrap_or(whole))
            .to_string_lossy()
            .into_owned()
    }
}

pub(super) fn run(arguments: &Arguments, options: &Options, terms: &Terms) -> Result<Outcome> {
    // The result must hold for the scenario as its file has it.
    options.refuse_overrides("identify")?;
    options.refuse_targets("identify").and(options.refuse_seed("identify"))?;
    let plot = arguments.out.with_extension("svg");
    arguments.check(&plot)?;
    let mut logs = arguments.logs.iter().map(|path| read(path)).collect::<Result<Vec<_>>>()?;
    logs.iter_mut()
        .zip(&arguments.window)
        .try_for_each(|(log, window)| log.keep(*window))
        .into_diagnostic()?;
    let base = arguments.scenario.as_deref().or(logs[0].is_flight().then_some(Path::new(CRAZYFLIE)));
    let scenario = base.map(|path| options.scenario(path, terms)).transpose()?;
    let cpu = options.devices(Default::default())?.networks;
    let mut fit = cpu.install(|| arguments.fit(&logs, scenario.as_ref()))?;

    let mut keys = toml::Table::from_iter([("format".to_owned(), crate::scenario::FORMAT.into())]);
    keys.extend(base.map(|base| ("extends".to_owned(), arguments.parent(base).into())));
    keys.extend(fit.fragment.clone());
    let panel = |plot: &identify::Plot| Panel {
        labels: ["time (s), in a stretch that was held back".to_owned(), plot.title.clone()],
        curves: plot
            .curves
            .iter()
            .map(|(name, points)| Curve {
                name: (*name).to_owned(),
                points: points.clone(),
                ranges: Vec::new(),
            })
            .collect(),
    };
    write_whole(&plot, plots(&fit.plots.iter().map(panel).collect::<Vec<_>>())?.as_bytes())?;
    write_whole(&arguments.out, format!("# Fitted to logs by `rollcage identify`.\n{keys}").as_bytes())?;
    if let Some(Err(fault)) = base.map(|_| Scenario::load(&arguments.out, &[], terms)) {
        fit.warnings.push(format!("{} needs an edit before it loads: {fault}", arguments.out.display()));
    }
    fit.warnings.iter().for_each(warn);

    let mut json = json!(fit);
    (json["scenario"], json["plot"]) = (json!(arguments.out), json!(plot));
    let before = if logs[0].is_flight() { "scenario's" } else { "command" };
    Ok(Outcome::new(
        json,
        describe(&fit, before) + &format!("Wrote {} and {}.", arguments.out.display(), plot.display()),
    ))
}

fn describe(fit: &Fit, before: &str) -> String {
    let mut text = "Fitted, each with twice its standard error:\n".to_owned();
    for estimate in &fit.parameters {
        text += &format!(
            "  {:<28} {:.3e} ± {:.1e} {}\n",
            estimate.name, estimate.value, estimate.uncertainty, estimate.unit
        );
    }
    text += &format!("{:<30} {:<10} {before}\n", "RMS error where held back:", "fitted");
    for miss in &fit.errors {
        text += &format!(
            "  {:<28} {:<10} {:<10} {}\n",
            miss.name,
            figure(miss.fitted),
            figure(miss.before),
            miss.unit
        );
    }
    text
}
