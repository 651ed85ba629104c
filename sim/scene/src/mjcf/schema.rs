//! Which elements and attributes there are, and which of them are refused.

use crate::sensors::MEASURES;
use crate::xml::Element;
use crate::{Error, Import, Scene};

/// Is put before the tag of an element that is waived.
pub(super) const WAIVED: &str = "waived ";

/// What an element may hold. Each is a list of words.
struct Rule {
    /// Attributes that are read, or that cannot change the physics.
    accepted: &'static [&'static str],
    /// Attributes that are refused. `name=value` is accepted with that value, at which it does nothing.
    refused: &'static str,
    children: &'static str,
    refused_children: &'static str,
}

const PLACE: &str = "name class pos quat axisangle xyaxes zaxis euler";
const IN_BODY: &str = "body frame inertial joint freejoint geom site camera light";
const NOT_IN_BODY: &str = "attach replicate composite flexcomp plugin";
const PASSIVE: &str = "name class group user limited range margin solreflimit solimplimit stiffness damping \
    frictionloss solreffriction solimpfriction";
const EQUALITY: &str = "name class active solref solimp";
const ACTUATOR: &str = "name class group user joint jointinparent tendon site gear ctrllimited ctrlrange \
    forcelimited forcerange lengthrange cranklength cranksite slidersite body damping armature interp nsample";
const NOT_ACTUATOR: &str = "refsite delay=0";
const ACTUATORS: &str = "general motor position velocity intvelocity damper";
const NOT_ACTUATORS: &str = "cylinder muscle adhesion pid orientation dcmotor plugin";
const SENSOR: &str = "name cutoff noise user interp nsample";
const NOT_SENSOR: &str = "delay=0 interval=0";
const NOT_SENSORS: &str = "camprojection rangefinder tendonactuatorfrc jointlimitpos jointlimitvel \
    jointlimitfrc tendonlimitpos tendonlimitvel tendonlimitfrc insidesite distance normal fromto e_potential \
    e_kinetic tactile user plugin";

/// Nothing for an element that has no bearing on the physics, whose content is not checked.
fn rule(parent: &str, tag: &str) -> Option<Rule> {
    let rule = |accepted, refused, children, refused_children| {
        Some(Rule { accepted, refused, children, refused_children })
    };
    let leaf = |accepted, refused| rule(accepted, refused, "", "");
    match (parent, tag) {
        ("", _) => rule(
            &["model"],
            "",
            "compiler option size statistic visual default extension custom asset worldbody deformable \
             contact tendon equality actuator sensor keyframe",
            "",
        ),
        (_, "compiler") => rule(
            &[
                "angle eulerseq autolimits boundmass boundinertia settotalmass balanceinertia inertiafromgeom \
               inertiagrouprange fitaabb meshdir assetdir texturedir strippath discardvisual usethread conflict \
               passthrough saveinertial savecompiled savecanonical",
            ],
            "coordinate=local fusestatic=false alignfree=false",
            "lengthrange",
            "",
        ),
        (_, "option") => rule(
            &["timestep gravity wind magnetic density viscosity impratio tolerance integrator cone solver \
               iterations jacobian ls_iterations ls_tolerance ccd_iterations ccd_tolerance noslip_tolerance \
               sdf_iterations sdf_initpoints sleep_tolerance o_margin o_solref o_solimp o_friction"],
            "noslip_iterations=0 actuatorgroupdisable= fricmix=max solmix=average",
            "flag",
            "",
        ),
        (_, "flag") => leaf(
            &["constraint equality frictionloss limit contact spring damper gravity clampctrl filterparent \
               actuation refsafe eulerdamp warmstart midphase island autoreset energy fwdinv invdiscrete \
               nativeccd multiccd primalnoslip"],
            "override=disable sleep=disable diagexact=disable ipc=disable speculative=disable sensor=enable",
        ),
        (_, "default") => rule(
            &["class"],
            "",
            "default mesh texture material joint geom site camera light flex pair equality tendon general \
             motor position velocity intvelocity damper",
            NOT_ACTUATORS,
        ),
        (_, "extension") => rule(&[], "", "", "plugin"),
        (_, "deformable") => rule(&[], "", "skin", "flex"),
        (_, "asset") => rule(&[], "", "mesh hfield texture material skin", "model"),
        (_, "mesh") => rule(
            &["name class file content_type vertex face normal texcoord facetexcoord smoothnormal material \
               scale refpos refquat inertia maxhullvert params"],
            "builtin=none",
            "",
            "plugin",
        ),
        (_, "hfield") => leaf(&["name file content_type nrow ncol size elevation"], ""),
        (_, "worldbody") => rule(&[], "", IN_BODY, NOT_IN_BODY),
        (_, "body") => rule(
            &["name childclass pos quat axisangle xyaxes zaxis euler mocap gravcomp user simple fuse sleep"],
            "",
            IN_BODY,
            NOT_IN_BODY,
        ),
        (_, "frame") => rule(&[PLACE, "childclass scaling"], "scale=1 massscale=0", IN_BODY, NOT_IN_BODY),
        (_, "inertial") => leaf(&["pos quat axisangle xyaxes zaxis euler mass diaginertia fullinertia"], ""),
        (_, "freejoint") => leaf(&["name group align"], ""),
        ("fixed", "joint") => leaf(&["joint coef"], ""),
        ("equality", "joint") => leaf(&[EQUALITY, "joint1 joint2 polycoef"], ""),
        (_, "joint") => leaf(
            &[
                PASSIVE,
                "type pos axis ref springref springdamper armature actuatorfrclimited actuatorfrcrange \
               actuatorgravcomp",
            ],
            "springyield=0",
        ),
        (_, "geom") => rule(
            &[
                PLACE,
                "type size fromto mesh hfield fitscale contype conaffinity condim priority friction solmix \
               solref solimp margin gap mass density shellinertia fluidcoef group material rgba castshadow user",
            ],
            "fluidshape=none adhesion=0 surfacevel=0",
            "",
            "plugin",
        ),
        (_, "site") => leaf(&[PLACE, "type size fromto mesh group material rgba user"], ""),
        ("mujoco", "contact") => rule(&[], "", "pair exclude", ""),
        (_, "pair") => leaf(
            &["name class geom1 geom2 condim friction solref solreffriction solimp margin gap"],
            "adhesion=0",
        ),
        (_, "exclude") => leaf(&["name body1 body2"], ""),
        ("mujoco", "tendon") => rule(&[], "", "fixed", "spatial"),
        ("equality", "tendon") => leaf(&[EQUALITY, "tendon1 tendon2 polycoef"], ""),
        (_, "tendon" | "fixed") => rule(
            &[PASSIVE, "springlength actuatorfrclimited width material rgba"],
            "armature=0 springyield=0 tensionref=0 actuatorfrcrange=0",
            "joint",
            "",
        ),
        ("mujoco", "equality") => rule(&[], "", "connect weld joint tendon", "flex flexstrain"),
        (_, "equality") => leaf(&[EQUALITY], ""),
        (_, "connect") => leaf(&[EQUALITY, "body1 body2 site1 site2 anchor"], ""),
        (_, "weld") => leaf(&[EQUALITY, "body1 body2 site1 site2 anchor relpose torquescale"], ""),
        (_, "actuator") => rule(&[], "", ACTUATORS, NOT_ACTUATORS),
        (_, "general") => leaf(
            &[
                ACTUATOR,
                "gaintype gainprm biastype biasprm dyntype dynprm actlimited actrange actearly actdim \
               inheritrange input velrange ffrange",
            ],
            NOT_ACTUATOR,
        ),
        (_, "motor") => leaf(&[ACTUATOR], NOT_ACTUATOR),
        (_, "position") => leaf(&[ACTUATOR, "kp kv dampratio timeconst inheritrange"], NOT_ACTUATOR),
        (_, "velocity" | "damper") => leaf(&[ACTUATOR, "kv"], NOT_ACTUATOR),
        (_, "intvelocity") => {
            leaf(&[ACTUATOR, "kp kv dampratio inheritrange actlimited actrange"], NOT_ACTUATOR)
        }
        (_, "sensor") => rule(&[], "", "", NOT_SENSORS),
        ("sensor", "contact") => {
            leaf(&[SENSOR, "geom1 geom2 body1 body2 subtree1 subtree2 site num data reduce"], NOT_SENSOR)
        }
        ("sensor", "framelinacc" | "frameangacc") => leaf(&[SENSOR, "objtype objname"], NOT_SENSOR),
        ("sensor", _) if tag.starts_with("frame") => {
            leaf(&[SENSOR, "objtype objname reftype refname"], NOT_SENSOR)
        }
        ("sensor", _) => leaf(&[SENSOR, "site joint tendon actuator body"], NOT_SENSOR),
        (_, "keyframe") => rule(&[], "", "key", ""),
        (_, "key") => leaf(&["name time qpos qvel act ctrl mpos mquat"], "plastic="),
        _ => None,
    }
}

/// Refuses what is unknown or unsupported. What is waived is marked, if it is an element, or else removed.
pub(super) fn check(root: &mut Element, scene: &mut Scene, import: &Import) -> Result<(), Error> {
    check_within("", root, scene, import)
}

fn check_within(
    parent: &str,
    element: &mut Element,
    scene: &mut Scene,
    import: &Import,
) -> Result<(), Error> {
    let Some(rule) = rule(parent, &element.tag) else {
        return Ok(());
    };
    if !element.text.is_empty() {
        scene.warn(&element.origin, format!("the stray text `{:.40}` is ignored", element.text.trim()));
    }
    check_attributes(&rule, element, scene, import)?;
    let measures = MEASURES.iter().map(|measure| measure.name).filter(|_| element.tag == "sensor");
    let known: Vec<&str> = rule.children.split_whitespace().chain(measures).collect();
    let refused = rule.refused_children.split_whitespace();
    for child in &mut element.children {
        if known.contains(&child.tag.as_str()) {
            check_within(&element.tag, child, scene, import)?;
        } else if refused.clone().any(|tag| tag == child.tag) {
            scene.unsupported(&child.tag, &child.origin, import)?;
            child.tag.insert_str(0, WAIVED);
        } else {
            let noun = format!("child of <{}>,", element.tag);
            return Err(child.origin.unknown(&noun, &child.tag, known.into_iter().chain(refused)));
        }
    }
    Ok(())
}

fn check_attributes(
    rule: &Rule,
    element: &mut Element,
    scene: &mut Scene,
    import: &Import,
) -> Result<(), Error> {
    let accepted = rule.accepted.iter().flat_map(|words| words.split_whitespace());
    let refused = rule.refused.split_whitespace().map(|word| word.split_once('=').unwrap_or((word, "")));
    for (name, value) in std::mem::take(&mut element.attributes) {
        if accepted.clone().any(|accepted| accepted == name) {
            element.attributes.push((name, value));
        } else if let Some((_, idle)) = refused.clone().find(|(refused, _)| *refused == name) {
            let is_idle =
                |word: &str| word == idle || word.parse::<f64>().is_ok_and(|value| Ok(value) == idle.parse());
            if !value.split_whitespace().all(is_idle) {
                scene.unsupported(&name, &element.origin, import)?;
            }
        } else if !name.starts_with("xmlns") && !name.starts_with("xsi:") {
            return Err(element.origin.unknown(
                "attribute",
                &name,
                accepted.chain(refused.map(|(name, _)| name)),
            ));
        }
    }
    Ok(())
}
