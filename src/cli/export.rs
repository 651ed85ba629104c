//! `rollcage export`.

use std::fs;
use std::path::{Path, PathBuf};

use miette::{IntoDiagnostic, Result, WrapErr, miette};
use rollcage_envs::Terms;
use rollcage_kernels::Device;
use rollcage_sim2real::export::{self, Source};
use serde_json::json;

use super::eval::Trained;
use super::{Options, Outcome, tell};
use crate::files::{failure, write_whole};
use crate::run::Run;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// A run's folder, or one of its checkpoints
    run: PathBuf,
    /// What to write
    #[arg(long)]
    format: Format,
    /// The folder to write [default: NAME_FORMAT]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// What the package and the C symbols are named after [default: the run's name]
    #[arg(long)]
    name: Option<String>,
    /// The control steps of the test vectors [default: 1000, or 100 with images]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    steps: Option<u32>,
    /// Write into a folder that is not empty, and replace the files of the same names
    #[arg(long)]
    force: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// A model for any ONNX runtime, with a Python class
    Onnx,
    /// C99 for microcontrollers
    C,
    /// A package that colcon builds
    Ros2,
}

pub(super) fn run(arguments: &Arguments, options: &Options, terms: &Terms) -> Result<Outcome> {
    options.refuse_targets("export")?;
    let (scenario, trained) = Trained::open(&arguments.run, options, terms)?;
    let manifest = Run::open(&arguments.run)?.0.manifest()?;
    let name = arguments.name.as_deref().or(manifest["name"].as_str()).unwrap_or_default();
    let (format, word) = match arguments.format {
        Format::Onnx => (export::Format::Onnx, "onnx"),
        Format::C => (export::Format::C, "c"),
        Format::Ros2 => (export::Format::Ros2, "ros2"),
    };
    let folder = arguments.out.clone().unwrap_or_else(|| format!("{}_{word}", export::name_for(name)).into());
    if !arguments.force && fs::read_dir(&folder).is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(miette!(
            help = "choose another --out, or add --force",
            "{} is not empty",
            folder.display()
        ));
    }

    let source = Source {
        name,
        model: scenario.model(),
        policy: &trained.policy,
        weights: &trained.weights,
        steps: arguments.steps.map(|steps| steps as usize),
        seed: options.seed.unwrap_or(scenario.settings.eval.seed),
    };
    let cpu = Device::cpu(options.threads()).into_diagnostic()?;
    let export = cpu
        .install(|| export::export(&source, format, &cpu))
        .into_diagnostic()
        .wrap_err("cannot export the policy")?;
    for (path, content) in &export.files {
        let path = folder.join(path);
        let parent = path.parent().unwrap_or(Path::new("."));
        fs::create_dir_all(parent).map_err(|error| failure("make", parent, &error))?;
        write_whole(&path, content)?;
    }
    export.warnings.iter().for_each(|warning| tell(&format!("warning: {warning}")));

    let names = |list: &str| {
        export.manifest[list]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|entry| entry["name"].as_str())
            .collect::<Vec<_>>()
    };
    let (inputs, commands) = (names("inputs"), names("commands"));
    let text = format!(
        "Wrote {} to {}. Its README says how to use it.\n  reads     {}\n  commands  {}\nTo check it, run this there: {}",
        export.name,
        folder.display(),
        inputs.join(", "),
        commands.join(", "),
        export.check,
    );
    let files: Vec<&String> = export.files.iter().map(|file| &file.0).collect();
    let json = json!({ "folder": folder, "name": export.name, "files": files, "inputs": inputs, "commands": commands, "warnings": export.warnings });
    Ok(Outcome::new(json, text))
}
