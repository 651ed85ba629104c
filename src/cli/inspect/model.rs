//! `rollcage inspect` for a model.

use std::fmt::Debug;

use rollcage_sim::articulated::{actuator_name, collides};
use rollcage_sim::scene::Model;
use rollcage_sim::scene::model::{Shape, Transmission};
use serde_json::{Value, json};

use crate::cli::Outcome;
use crate::report::figure;
use crate::scenario::Setup;

pub(super) fn run(setup: &Setup) -> Outcome {
    let (model, physics, options) = (&setup.scene.model, setup.bare.physics(), &setup.scene.model.options);
    let mut json = json!({ "kind": "model", "name": setup.name });
    describe(model).as_object().into_iter().flatten().for_each(|(key, value)| json[key] = value.clone());
    json["solver"] = json!({
        "name": "Newton",
        "iterations": setup.iterations,
        "tolerance": options.tolerance,
        "not_followed": { "solver": options.file_solver, "iterations": options.file_iterations },
    });
    (json["candidate_pairs"], json["contact_capacity"]) =
        (physics.candidate_pairs().into(), physics.contact_capacity().into());
    json["warnings"] = json!(model.warnings);

    let mut text = format!(
        "{}: nq {}, nv {}, nu {}; {} kg in {} bodies, with {} joints and {} geoms\n\
         Steps of {} s by {}, with the {} cone; {} pairs may touch, and there is room for {} contacts\n\
         Solved by Newton in at most {} iterations. The file's solver ({}) and its cap ({}) are not followed\n",
        setup.name,
        model.nq(),
        model.nv(),
        model.actuators.len(),
        figure(model.mass()),
        model.bodies.len() - 1,
        model.joints.len(),
        model.geoms.len(),
        options.timestep,
        word(&options.integrator),
        word(&options.cone),
        physics.candidate_pairs(),
        physics.contact_capacity(),
        setup.iterations,
        options.file_solver,
        options.file_iterations,
    );
    for (title, list, keys) in [
        ("Bodies", "bodies", &["mass", "parent"][..]),
        ("Joints", "joints", &["type", "qpos", "qvel", "range"]),
        ("Actuators", "actuators", &["drives", "control_range"]),
        ("Sensors", "sensors", &["type", "first", "size"]),
    ] {
        let entries = json[list].as_array().map_or(&[][..], Vec::as_slice);
        text += &if entries.is_empty() { String::new() } else { format!("{title}:\n") };
        for (at, entry) in entries.iter().enumerate() {
            let given = keys.iter().filter(|key| !entry[**key].is_null());
            let facts: Vec<String> =
                given.map(|key| format!("{} {}", key.replace('_', " "), plain(&entry[*key]))).collect();
            text += &format!("  {at:<4} {:<28} {}\n", plain(&entry["name"]), facts.join(", "));
        }
    }
    if !model.keyframes.is_empty() {
        text += &format!(
            "Keyframes: {}\n",
            model.keyframes.iter().map(|key| key.name.as_str()).collect::<Vec<_>>().join(", ")
        );
    }
    Outcome::new(json, text)
}

/// The model's sizes and parts, each list in MuJoCo's order.
pub(super) fn describe(model: &Model) -> Value {
    let body = |at: usize| &model.bodies[at].name;
    let bodies = model.bodies.iter().enumerate().map(|(at, this)| {
        json!({
            "name": this.name,
            "parent": (at > 0).then(|| body(this.parent)),
            "mass": this.inertial.mass,
            "center_of_mass": this.inertial.pose.translation.vector.as_slice(),
            "inertia": this.inertial.moments.as_slice(),
        })
    });
    let joints = model.joints.iter().map(|joint| {
        json!({
            "name": joint.name,
            "type": word(&joint.kind),
            "body": body(joint.body),
            "qpos": joint.qpos,
            "qvel": joint.dof,
            "range": joint.limit.map(|limit| limit.range),
            "damping": joint.damping,
            "armature": joint.armature,
        })
    });
    let geoms = model.geoms.iter().enumerate().map(|(at, geom)| {
        json!({
            "name": geom.name,
            "type": match geom.shape {
                Shape::Convex(_) => "mesh".to_owned(),
                Shape::HeightField(_) => "hfield".to_owned(),
                shape => word(&shape),
            },
            "body": body(geom.body),
            "size": geom.size.as_slice(),
            "collides": collides(model, at),
        })
    });
    let actuators = model.actuators.iter().enumerate().map(|(at, actuator)| {
        let drives = match actuator.transmission {
            Transmission::Joint(joint) => &model.joints[joint].name,
            Transmission::Tendon(tendon) => &model.tendons[tendon].name,
            Transmission::Site(site) => &model.sites[site].name,
        };
        json!({ "name": actuator_name(model, at), "drives": drives, "control_range": actuator.control_range })
    });
    let sensors = model.sensors.iter().scan(0, |end, sensor| {
        let (first, size) = (*end, sensor.kind.size());
        *end += size;
        Some(json!({ "name": sensor.name, "type": word(&sensor.kind), "first": first, "size": size }))
    });
    json!({
        "nq": model.nq(),
        "nv": model.nv(),
        "nu": model.actuators.len(),
        "mass": model.mass(),
        "bodies": bodies.collect::<Value>(),
        "joints": joints.collect::<Value>(),
        "geoms": geoms.collect::<Value>(),
        "sites": model.sites.iter().map(|site| json!({ "name": site.name, "body": body(site.body) })).collect::<Value>(),
        "actuators": actuators.collect::<Value>(),
        "sensors": sensors.collect::<Value>(),
        "keyframes": model.keyframes.iter().map(|key| key.name.as_str()).collect::<Value>(),
        "timestep": model.options.timestep,
        "integrator": word(&model.options.integrator),
        "cone": word(&model.options.cone),
        "impratio": model.options.impratio,
    })
}

/// The name of an enum's variant, in lower case.
fn word(variant: &dyn Debug) -> String {
    format!("{variant:?}").chars().take_while(char::is_ascii_alphanumeric).collect::<String>().to_lowercase()
}

fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(ends) => ends.iter().map(plain).collect::<Vec<_>>().join(" to "),
        number => figure(number.as_f64().unwrap_or_default()),
    }
}
