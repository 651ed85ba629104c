//! A trained policy as files that run without Rollcage. `docs/export.md` describes them.

mod c;
mod controller;
mod manifest;
mod onnx;
mod package;
mod readme;
pub(crate) mod text;
mod vectors;

use std::sync::Arc;

use rollcage_envs::TaskModel;
use rollcage_kernels::{Device, Snapshot};
use rollcage_policies::Policy;
use serde_json::Value;

use self::controller::{Controller, Role};
use self::vectors::Vectors;
use crate::Result;
use crate::error::refuse;
use crate::ros::Wiring;

/// What an export is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    /// Any ONNX runtime.
    Onnx,
    /// A C99 compiler.
    C,
    /// colcon.
    Ros2,
}

/// What is exported.
pub struct Source<'a> {
    /// What the package and the C symbols are named after. It can be any text.
    pub name: &'a str,
    /// The task that the policy was trained for.
    pub model: &'a Arc<TaskModel>,
    /// The policy.
    pub policy: &'a Policy,
    /// Its weights.
    pub weights: &'a Snapshot,
    /// The control steps of the test vectors, if not the usual number.
    pub steps: Option<usize>,
    /// The seed of their episodes.
    pub seed: u64,
}

/// The result.
pub struct Export {
    /// The name as the files have it.
    pub name: String,
    /// Each file's path within the export's folder, and its content.
    pub files: Vec<(String, Vec<u8>)>,
    /// What `manifest.json` holds.
    pub manifest: Value,
    /// What the user must supply that no real sensor does, a sentence each.
    pub warnings: Vec<String>,
    /// The shell command that runs the self-check in that folder.
    pub check: String,
}

const POLICY_PY: &str = include_str!("../../runtime/rollcage_policy/policy.py");

/// The name that an export of `name` goes by.
pub fn name_for(name: &str) -> String {
    text::package_name(name)
}

/// Makes an export. The test vectors are recorded on `cpu`. The package of a pretrained VLA also needs a checkpoint of
/// the policy, as `NAME/policy.safetensors`.
pub fn export(source: &Source<'_>, format: Format, cpu: &Device) -> Result<Export> {
    if source.policy.is_pretrained() && format != Format::Ros2 {
        return refuse("a pretrained VLA has no form in ONNX or C; export it with --format lerobot or ros2");
    }
    let (name, controller) = (name_for(source.name), Controller::new(source)?);
    let code = (format == Format::C).then(|| c::code(&name, &controller)).transpose()?;
    let vectors = Vectors::record(source, &controller, cpu)?;
    let wiring = (format == Format::Ros2).then(|| {
        let reads_words = controller.inputs.iter().any(|port| port.role == Role::Words);
        Wiring::new(source.model, &controller.onboard, &controller.images(), reads_words)
    });
    let mut manifest = manifest::describe(&name, source.policy, &controller, &vectors);
    if let Some(wiring) = &wiring {
        manifest["ros"] = serde_json::json!(wiring);
    }

    let mut files = vec![("manifest.json".to_owned(), format!("{manifest:#}\n").into_bytes())];
    if let Some(code) = code {
        files.extend(
            code.into_iter()
                .chain(c::check(&name, &controller, &vectors))
                .map(|(path, text)| (path, text.into_bytes())),
        );
    } else {
        files.push(("policy.onnx".to_owned(), onnx::model(&controller, &manifest)?));
        files.push(("test_vectors.bin".to_owned(), vectors.bytes(&controller)));
        files.push(("policy.py".to_owned(), POLICY_PY.into()));
    }
    if let Some(wiring) = &wiring {
        files = package::around(&name, wiring, files);
    }
    let check = match format {
        Format::Onnx => "python3 policy.py".to_owned(),
        Format::C => "cc -std=c99 -O2 policy.c self_check.c -lm -o self_check && ./self_check".to_owned(),
        Format::Ros2 => format!("python3 {name}/policy.py"),
    };
    let warnings = manifest::warnings(&controller);
    let readme = readme::page(&name, format, &controller, wiring.as_ref(), (&check, &warnings));
    files.push(("README.md".to_owned(), readme.into_bytes()));
    Ok(Export { name, files, manifest, warnings, check })
}
