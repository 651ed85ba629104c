//! The scenario in which a user's quadruped learns to walk: what differs from `quadruped-walk`.

use std::path::{Path, PathBuf};

use miette::{IntoDiagnostic, Result, WrapErr, bail, miette};
use rollcage_envs::Terms;
use rollcage_sim::articulated::{Composed, collides};
use rollcage_sim::link_of;
use rollcage_sim::scene::model::Shape;
use serde_json::json;
use toml::Value;

use super::stance::Stance;
use crate::Scenario;
use crate::cli::{Options, Outcome};
use crate::files::{failure, write_whole};
use crate::scenario::Subject;

/// The mass and the leg's length for which `quadruped-walk` is tuned, in kg and m.
const MASS: f64 = 12.7;
const LENGTH: f64 = 0.426;

pub(super) fn write(robot: &Path, out: Option<&Path>, options: &Options, terms: &Terms) -> Result<Outcome> {
    let Subject::Model(setup) = options.subject(robot, terms)? else {
        bail!("--robot takes an MJCF, URDF or xacro file, and {} is a scenario", robot.display());
    };
    let stance =
        Stance::find(&setup.scene).wrap_err_with(|| format!("cannot make {} walk", robot.display()))?;
    let name = PathBuf::from(format!("{}-walk.toml", setup.name));
    let path = out.map_or(name.clone(), |out| if out.is_dir() { out.join(&name) } else { out.to_owned() });
    if path.symlink_metadata().is_ok() {
        return Err(miette!(help = "choose another place with --out", "{} exists already", path.display()));
    }
    let folder = Path::new(".").join(path.parent().unwrap_or(Path::new("")));
    std::fs::create_dir_all(&folder).map_err(|error| failure("make the folder of", &path, &error))?;
    let text = scenario(&setup.scene, &stance, &robot_keys(robot, &folder, options)?);
    write_whole(&path, text.as_bytes())?;

    let mut said = format!("Wrote {0}. Edit it, then: rollcage train {0}", path.display());
    if let Err(fault) = Scenario::load(&path, &[], terms) {
        said = format!("Wrote {}, which needs a change before it can be trained: {fault}", path.display());
    }
    let file = path.to_string_lossy();
    Ok(Outcome::new(json!({ "file": file, "files": [file] }), said))
}

/// The lines of the table `robot`: the file, from `folder` if it is within that, and those of `--set`.
fn robot_keys(robot: &Path, folder: &Path, options: &Options) -> Result<String> {
    let whole = robot.canonicalize().unwrap_or(robot.to_owned());
    let file = whole.strip_prefix(folder.canonicalize().into_diagnostic()?).unwrap_or(&whole);
    let mut lines = format!("file = {}\n", Value::from(&*file.to_string_lossy()));
    for assignment in &options.overrides {
        let Some((key, value)) =
            assignment.trim().strip_prefix("robot.").and_then(|rest| rest.split_once('='))
        else {
            bail!(
                "--set {assignment}: `init` takes only the keys of `robot`; put others in the file that it writes"
            );
        };
        lines += &format!("{} = {}\n", key.trim(), value.trim().parse().unwrap_or(Value::from(value.trim())));
    }
    Ok(lines)
}

fn list<'a>(names: impl IntoIterator<Item = &'a str>) -> Value {
    Value::Array(names.into_iter().map(Value::from).collect())
}

fn scenario(scene: &Composed, stance: &Stance, robot: &str) -> String {
    let (model, Stance { legs, height, length, .. }) = (&scene.model, stance);
    let mass = model.subtree_mass(scene.base);
    let (weight, size) = (mass / MASS, length / LENGTH);
    let joints = || legs.iter().flat_map(|leg| &leg.joints).map(|joint| &model.joints[*joint]);
    let damping = joints().map(|joint| joint.damping).sum::<f64>() / joints().count() as f64;
    // The servos must carry the weight, and be quick against the joints' own damping.
    let kp = (30.0 * weight * size).max(30.0 * damping);
    let kd = (0.023 * kp - damping).max(0.0);
    let armature = match joints().all(|joint| joint.armature == 0.0) {
        true => format!(
            "armature = {:.4}          # kg·m²: a guess, since the file has none\n",
            0.01 * weight * size * size
        ),
        false => String::new(),
    };

    let surface = |geom: usize| {
        Some(model.geoms[geom].name.as_str()).filter(|name| !name.is_empty()).unwrap_or(link_of(model, geom))
    };
    let feet: Vec<&str> = legs.iter().map(|leg| surface(leg.foot)).collect();
    let has_floor =
        (0..model.geoms.len()).any(|geom| model.geoms[geom].shape == Shape::Plane && collides(model, geom));
    let floor = if has_floor { "" } else { "\n[scene]\nfloor = { shape = \"plane\" }\n" };
    let pose = match &stance.keyframe {
        Some(name) => format!("keyframe = {}\n", Value::from(name.as_str())),
        None => {
            let line = |joint: &rollcage_sim::scene::model::Joint| {
                format!("joints.{} = {:.2}\n", Value::from(joint.name.as_str()), stance.qpos[joint.qpos])
            };
            joints()
                .filter(|joint| stance.qpos[joint.qpos] != model.drawn.qpos[joint.qpos])
                .map(line)
                .collect()
        }
    };
    let (names, feet, base) = (
        list(joints().map(|joint| joint.name.as_str())),
        list(feet),
        Value::from(model.bodies[scene.base].name.as_str()),
    );
    format!(
        r#"# A quadruped of {mass:.1} kg, with legs of {length:.2} m, follows a commanded velocity.
#
# The gains, pushes and loads are scaled from its mass and size. Put in those of your own robot.
# `rollcage init quadruped-walk` writes out the rest: the commands, observations, rewards and training.
extends = "quadruped-walk"
remove = ["robot", "start", "randomize.load", "randomize.center_of_mass", "randomize.friction"]

[robot]
{robot}
[robot.actuators.legs]
joints = {names}
kp = {kp:.1}                  # N·m/rad
kd = {kd:.2}                  # N·m·s/rad, beside the joints' own damping of {damping:.2}
{armature}{floor}
[action]
joints = {names}

[start]
{pose}joint_position_range = 0.1
base = {{ position = [0.0, 0.0, {start:.3}], rpy = [0.0, 0.0, 0.0], yaw_range = 3.14, velocity_range = [0.5, 0.5, 0.0] }}

# Front left, front right, rear left, rear right.
[feet]
names = {feet}

[define]
rest_height = "{height:.3}"      # m: the base above the soles
lift = "{lift:.3}"             # m: how high a foot swings
rest_torque = "{torque:.1}"        # N·m: the scale of a joint's torque

[forces.shove]
force_range = [{push:.0}, {push:.0}, 0.0]   # N

[randomize]
load = {{ parameter = "mass", names = {base}, offset = [{less:.1}, {more:.1}] }}
center_of_mass = {{ names = {base}, offset = [-0.02, 0.02] }}
friction = {{ names = "*", uniform = [0.4, 1.2], together = true }}
"#,
        start = height + 0.03 * size,
        lift = 0.08 * size,
        torque = 10.0 * weight * size,
        push = 100.0 * weight,
        less = -weight.min(0.5 * model.bodies[scene.base].inertial.mass),
        more = 2.0 * weight,
    )
}
