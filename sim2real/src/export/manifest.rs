//! `manifest.json`: what each number of an export means.

use rollcage_policies::Policy;
use serde_json::{Value, json};

use super::controller::{Controller, Port, Role};
use super::vectors::{TOLERANCE, Vectors};

const FORMAT: u32 = 1;

pub(super) fn describe(name: &str, policy: &Policy, controller: &Controller<'_>, vectors: &Vectors) -> Value {
    let parts = controller.parts.iter().scan(0, |end, (name, size)| {
        Some(json!({ "name": name, "start": std::mem::replace(end, *end + size), "size": size }))
    });
    json!({
        "format": FORMAT,
        "name": name,
        "version": env!("CARGO_PKG_VERSION"),
        "rate_hz": controller.contract.rate_hz,
        "inputs": controller.inputs.iter().map(|port| input(controller, port)).collect::<Value>(),
        "commands": controller.onboard.orders,
        "state": parts.collect::<Value>(),
        "vocabulary": if policy.is_pretrained() { Value::Null } else { policy.vocabulary() },
        "test_vectors": { "steps": vectors.records.len(), "tolerance": TOLERANCE, "ties": vectors.ties },
        "contract": policy.contract.without_sentences(),
    })
}

fn input(controller: &Controller<'_>, port: &Port) -> Value {
    let kind = if port.is_image() { "uint8" } else { "float32" };
    let mut entry =
        json!({ "name": port.name, "type": kind, "shape": port.shape, "meaning": meaning(controller, port) });
    if let Role::Sensor(at) = port.role {
        let input = &controller.onboard.inputs[at];
        (entry["unit"], entry["frame"]) = (json!(input.unit), json!(input.frame));
        (entry["joints"], entry["terms"]) = (json!(input.joints), json!(input.terms));
        entry["privileged"] = input.privileged.into();
    }
    entry
}

/// What an input is, in a sentence or two.
pub(super) fn meaning(controller: &Controller<'_>, port: &Port) -> String {
    match port.role {
        Role::Sensor(at) => {
            let input = &controller.onboard.inputs[at];
            let meaning = input.meaning.replace('`', "");
            match (&controller.contract.imu, input.name.split_once('.')) {
                (Some(link), Some(("imu", _))) => format!("{meaning} The IMU is on {link}."),
                _ if input.joints.is_empty() => meaning,
                _ => format!("Of {}.", input.joints.join(", ")),
            }
        }
        Role::Image(_) => "Bytes: rows from the top, then columns, then channels.".to_owned(),
        Role::Words => "The numbers of the instruction's words, padded with -1.".to_owned(),
        Role::Chunk => "The pretrained model's outputs. `Policy` works them out itself.".to_owned(),
        Role::Noise => "Standard normal draws, new at each step.".to_owned(),
    }
}

pub(super) fn warnings(controller: &Controller<'_>) -> Vec<String> {
    let privileged = controller.onboard.inputs.iter().filter(|input| input.privileged);
    privileged
        .map(|input| {
            let (terms, verb) = (input.terms.join(", "), if input.terms.len() == 1 { "term" } else { "terms" });
            let name = &input.name;
            format!("no sensor on a real robot gives {name}, which is read by the {verb} {terms}; supply an estimate, or train without it")
        })
        .collect()
}
