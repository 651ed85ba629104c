//! `rollcage export`.

use std::fs;
use std::path::{Path, PathBuf};

use miette::{IntoDiagnostic, Result, WrapErr, miette};
use rollcage_envs::Terms;
use rollcage_kernels::Device;
use rollcage_sim2real::export::{self, Source};
use serde_json::json;

use super::trained::Trained;
use super::{Options, Outcome, warn};
use crate::files::{make_folder, write_whole};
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
    /// The control steps of the test vectors [default: 1000, or 100 with images, or two chunks of a pretrained VLA]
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
    /// A pretrained VLA, as LeRobot saves one
    Lerobot,
}

pub(super) fn run(arguments: &Arguments, options: &Options, terms: &Terms) -> Result<Outcome> {
    options.refuse_targets("export")?;
    let (scenario, trained) = Trained::open(&arguments.run, options, terms)?;
    let own_name = Run::open(&arguments.run)?.0.name()?;
    let name = arguments.name.as_deref().unwrap_or(&own_name);
    let (format, word) = match arguments.format {
        Format::Onnx => (Some(export::Format::Onnx), "onnx"),
        Format::C => (Some(export::Format::C), "c"),
        Format::Ros2 => (Some(export::Format::Ros2), "ros2"),
        Format::Lerobot => (None, "lerobot"),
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
    let Some(format) = format else {
        let files = cpu.install(|| in_lerobot(&source, &cpu)).wrap_err("cannot export the policy")?;
        write(&folder, &files)?;
        return Ok(of_lerobot(&source, &folder, &files));
    };
    let mut export = cpu
        .install(|| export::export(&source, format, &cpu))
        .into_diagnostic()
        .wrap_err("cannot export the policy")?;
    if trained.policy.is_pretrained() {
        let path = format!("{}/policy.safetensors", export.name);
        export.files.push((path.clone(), trained.checkpoint().encode(&folder.join(path))?));
    }
    write(&folder, &export.files)?;
    export.warnings.iter().for_each(warn);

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

type Files = Vec<(String, Vec<u8>)>;

fn write(folder: &Path, files: &Files) -> Result<()> {
    for (path, content) in files {
        let path = folder.join(path);
        make_folder(path.parent().unwrap_or(Path::new(".")))?;
        write_whole(&path, content)?;
    }
    Ok(())
}

#[cfg(feature = "torch")]
fn in_lerobot(source: &Source<'_>, cpu: &Device) -> Result<Files> {
    let mut task = rollcage_envs::Task::new(source.model, cpu, 1, source.seed).into_diagnostic()?;
    let chunks = source.steps.map_or(2, |steps| steps.div_ceil(source.model.contract().action.chunk));
    source.policy.to_lerobot(source.weights, &mut task, cpu, chunks).into_diagnostic()
}

#[cfg(not(feature = "torch"))]
fn in_lerobot(_: &Source<'_>, _: &Device) -> Result<Files> {
    Err(miette!("only a policy from `policy.vla` has a form in LeRobot"))
}

fn of_lerobot(source: &Source<'_>, folder: &Path, files: &Files) -> Outcome {
    let action = &source.model.contract().action;
    let is_relative = action.drives.iter().any(|drive| drive.relative.is_some());
    let warning = "the task's commands are relative, so the checkpoint gives changes where a LeRobot robot expects positions";
    let warnings = Vec::from_iter(is_relative.then_some(warning));
    warnings.iter().for_each(warn);
    let files: Vec<&String> = files.iter().map(|file| &file.0).collect();
    Outcome::new(
        json!({ "folder": folder, "files": files, "commands": action.names, "warnings": warnings }),
        format!(
            "Wrote the checkpoint to {}.\nTo check it, run this there with LeRobot: python3 check.py",
            folder.display()
        ),
    )
}
