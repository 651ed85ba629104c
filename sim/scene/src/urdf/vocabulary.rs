//! Points out what a link or joint holds that is not read, since it may be a slip of the pen.

use std::collections::HashSet;

use crate::xml::Element;
use crate::{Error, Scene};

/// Each element whose content is checked: its attributes, and its children.
const KNOWN: [(&str, &[&str], &[&str]); 16] = [
    ("link", &["name", "type"], &["inertial", "visual", "collision", "gazebo"]),
    ("inertial", &[], &["origin", "mass", "inertia"]),
    ("mass", &["value"], &[]),
    ("inertia", &["ixx", "ixy", "ixz", "iyy", "iyz", "izz"], &[]),
    ("visual", &["name"], &["origin", "geometry", "material"]),
    ("collision", &["name", "group"], &["origin", "geometry", "material"]),
    ("geometry", &["name"], &["box", "sphere", "cylinder", "capsule", "mesh"]),
    ("box", &["size"], &[]),
    ("sphere", &["radius"], &[]),
    ("cylinder", &["radius", "length"], &[]),
    ("mesh", &["filename", "scale"], &[]),
    (
        "joint",
        &["name", "type", "dont_collapse"],
        &[
            "origin",
            "parent",
            "child",
            "axis",
            "limit",
            "dynamics",
            "mimic",
            "safety_controller",
            "calibration",
        ],
    ),
    ("axis", &["xyz"], &[]),
    ("limit", &["lower", "upper", "effort", "velocity"], &[]),
    ("dynamics", &["damping", "friction"], &[]),
    ("mimic", &["joint", "multiplier", "offset"], &[]),
];
const ORIGIN: [&str; 3] = ["xyz", "rpy", "quat_xyzw"];
/// What other simulators take from a `<gazebo>` or the like, and this one does not.
const FOREIGN: [&str; 7] = ["mu", "mu1", "mu2", "kp", "joint", "equality", "loop_joint"];

/// Warns once of each thing that is passed over. A stray attribute of `<origin>` is refused.
pub(super) fn check(robot: &Element, scene: &mut Scene) -> Result<(), Error> {
    let mut said = HashSet::new();
    let mut warn = |element: &Element, message: String| {
        if said.insert(message.clone()) {
            scene.warn(&element.origin, message);
        }
    };
    for element in &robot.children {
        match element.tag.as_str() {
            "link" | "joint" => visit(element, &mut warn)?,
            "gazebo" | "mujoco" => {
                for setting in element.children.iter().filter(|child| FOREIGN.contains(&child.tag.as_str())) {
                    warn(setting, format!("<{}> in <{}> is not read", setting.tag, element.tag));
                }
            }
            tag if FOREIGN.contains(&tag) => warn(element, format!("<{tag}> is not read")),
            _ => {}
        }
    }
    Ok(())
}

fn visit(element: &Element, warn: &mut impl FnMut(&Element, String)) -> Result<(), Error> {
    let (tag, mut names) = (element.tag.as_str(), element.attributes.iter().map(|(name, _)| name.as_str()));
    if tag == "origin" {
        let stray = names.find(|name| !ORIGIN.contains(name));
        return stray.map_or(Ok(()), |name| Err(element.origin.unknown("attribute", name, ORIGIN)));
    }
    let Some((_, attributes, children)) = KNOWN.iter().find(|known| known.0 == tag) else {
        return Ok(());
    };
    for name in names.filter(|name| !attributes.contains(name)) {
        warn(element, format!("`{name:.80}` of <{tag}> is not read"));
    }
    let mut seen = HashSet::new();
    for child in &element.children {
        let name = child.tag.as_str();
        if !children.contains(&name) {
            warn(child, format!("<{name:.80}> in <{tag}> is not read"));
        } else if seen.insert(name) || matches!(name, "visual" | "collision") {
            visit(child, warn)?;
        } else {
            warn(child, format!("a second <{name}> in <{tag}> is not read"));
        }
    }
    Ok(())
}
