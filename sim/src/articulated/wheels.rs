//! Differential drive: the wheels' velocities for a forward speed and a turn rate.

use indexmap::IndexMap;
use rollcage_contract::settings::{Bound, Invalid};
use rollcage_contract::{Drive, DriveKind, Wheel};
use rollcage_scene::Model;
use rollcage_scene::model::{JointKind, Shape};

use super::action::Description;
use super::actuators::{ordered, overlap};
use super::collides;

/// For each of some joints, its velocity for a unit of forward speed and for a unit of turn rate. A wheel that
/// is `y` to the left of the base's origin moves at `speed − y × rate`.
pub(super) fn gearings(
    model: &Model,
    base: usize,
    joints: &[usize],
    radius: Option<f64>,
) -> Result<IndexMap<usize, [f64; 2]>, Invalid> {
    Bound::Positive.check_all("wheel_radius", radius.as_slice())?;
    let (poses, mut gearings, mut sides) = (model.drawn_poses(), IndexMap::new(), Vec::new());
    for at in joints {
        let joint = &model.joints[*at];
        let (name, pose) = (&joint.name, poses[base].inv_mul(&poses[joint.body]));
        let sense = (pose * joint.axis).y;
        if joint.kind != JointKind::Hinge || sense.abs() < 0.99 {
            return Err(Invalid::new(
                "kind",
                format!(
                    "the joint `{name}` is not a hinge along the y axis of the base `{}`",
                    model.bodies[base].name
                ),
            )
            .help("a twist drives along the base's x; name only the wheels in `action.joints`"));
        }
        let tyres = model.geoms_of(joint.body, false).into_iter().filter(|geom| collides(model, *geom));
        let round = tyres
            .map(|geom| &model.geoms[geom])
            .filter(|geom| matches!(geom.shape, Shape::Cylinder | Shape::Sphere));
        let tyre = round.max_by(|one, other| one.size.x.total_cmp(&other.size.x));
        let radius = radius.or(tyre.map(|tyre| tyre.size.x)).ok_or_else(|| {
            Invalid::new("kind", format!("the wheel of `{name}` has no cylinder or sphere that collides"))
                .help("give `action.wheel_radius`")
        })?;
        let middle = tyre.map_or(joint.anchor, |tyre| tyre.pose.translation.vector);
        let (side, per_speed) = (pose.transform_point(&middle.into()).y, sense.signum() / radius);
        gearings.insert(*at, [per_speed, -side * per_speed]);
        sides.push(side);
    }
    match sides.first() {
        Some(first) if sides.iter().all(|side| (side - first).abs() < 1e-4) => {
            Err(Invalid::new("kind", "a twist needs wheels on the left and on the right")
                .help("name them in `action.joints`"))
        }
        _ => Ok(gearings),
    }
}

/// The two outputs that drive these wheels, if there are any. Each spans what the wheels allow of it alone.
pub(super) fn outputs(wheels: &[Wheel]) -> Vec<(&'static str, Description)> {
    let describe = |unit, kind, factor: fn(&Wheel) -> f64| {
        let allowed = |wheel: &Wheel| {
            let clip = wheel.drive.clip.filter(|_| factor(wheel) != 0.0)?;
            Some(ordered(clip.map(|limit| limit / factor(wheel))))
        };
        let mut drive = Drive::default();
        drive.kind = kind;
        (unit, wheels.iter().map(allowed).fold(None, overlap), drive)
    };
    let twist = [
        ("forward_speed", describe("m/s", DriveKind::ForwardSpeed, |wheel| wheel.per_speed)),
        ("turn_rate", describe("rad/s", DriveKind::TurnRate, |wheel| wheel.per_turn)),
    ];
    if wheels.is_empty() { Vec::new() } else { twist.into() }
}
