//! Ties each follower to a joint that follows no other, and finds the positions in which joints are drawn.

use std::collections::HashMap;

use super::joints::{Joint, Mimic};
use super::tree::Tree;
use crate::{Error, Scene};

/// A joint is drawn as near to zero as its limits, and those of its followers, allow.
pub(super) fn settle(tree: &mut Tree, scene: &mut Scene) -> Result<(), Error> {
    let joints: Vec<&Joint> = tree.joints.iter().map(|(_, joint)| joint).collect();
    let places = joints.iter().enumerate().map(|(place, joint)| (joint.name.as_str(), place)).collect();
    let ties = joints.iter().map(|joint| resolve(joint, &joints, &places)).collect::<Result<Vec<_>, _>>()?;
    let mut room: Vec<[f64; 2]> =
        joints.iter().map(|joint| joint.range.unwrap_or([f64::MIN, f64::MAX])).collect();

    for ((_, joint), tie) in tree.joints.iter_mut().zip(&ties) {
        let (Some((leader, mimic)), Some(range)) = (tie, joint.range) else { continue };
        let [a, b] = range.map(|end| (end - mimic.offset) / mimic.multiplier);
        let [lower, upper] = [a.min(b).max(room[*leader][0]), a.max(b).min(room[*leader][1])];
        if mimic.multiplier != 0.0 && lower < upper {
            room[*leader] = [lower, upper];
        } else {
            scene.warn(
                &joint.origin,
                format!("its limits leave no room to follow `{}`, and are dropped", mimic.leader),
            );
            joint.range = None;
        }
    }

    let rest = |joint: usize| 0_f64.clamp(room[joint][0], room[joint][1]);
    for (place, ((_, joint), tie)) in tree.joints.iter_mut().zip(ties).enumerate() {
        joint.rest = tie
            .as_ref()
            .map_or(rest(place), |(leader, mimic)| mimic.multiplier * rest(*leader) + mimic.offset);
        joint.mimic = tie.map(|(_, mimic)| mimic);
    }
    Ok(())
}

/// The first leader of a chain of followers, and how `joint` follows it.
fn resolve(
    joint: &Joint,
    joints: &[&Joint],
    places: &HashMap<&str, usize>,
) -> Result<Option<(usize, Mimic)>, Error> {
    let Some(mut mimic) = joint.mimic.clone() else {
        return Ok(None);
    };
    for _ in joints {
        let unknown =
            || mimic.origin.unknown("joint", &mimic.leader, joints.iter().map(|joint| joint.name.as_str()));
        let place = *places.get(mimic.leader.as_str()).ok_or_else(unknown)?;
        if let Some(other) = [joint, joints[place]].iter().find(|joint| !joint.kind.is_scalar()) {
            let error = mimic.origin.error(format!("`{}` can neither lead nor follow", other.name));
            return Err(error.help("both joints must be revolute, continuous or prismatic"));
        }
        let Some(next) = &joints[place].mimic else {
            return Ok(Some((place, mimic)));
        };
        mimic.offset += mimic.multiplier * next.offset;
        mimic.multiplier *= next.multiplier;
        mimic.leader.clone_from(&next.leader);
    }
    Err(mimic
        .origin
        .error("joints follow each other in a circle")
        .help("take <mimic> out of the one that leads"))
}
