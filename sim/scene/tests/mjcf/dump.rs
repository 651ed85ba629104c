//! A model as JSON, in the layout that `compare.py` gives MuJoCo's.

use rollcage_scene::Model;
use rollcage_scene::model::{
    Actuator, Body, Equality, EqualityKind, Geom, Joint, Keyframe, Limit, Pose, Rotation, SensorKind, Shape,
    Softness, Surface, Vector,
};
use serde_json::{Value, json};

pub(crate) fn dump(model: &Model) -> Value {
    let (options, mut flags) = (&model.options, model.options.flags);
    let flags: serde_json::Map<_, _> =
        flags.named().into_iter().map(|(name, on)| (name.to_owned(), json!(*on))).collect();
    json!({
        "name": model.name,
        "options": {
            "numbers": [options.timestep, options.density, options.viscosity, options.impratio, options.tolerance],
            "fields": ([options.gravity, options.wind, options.magnetic].each_ref().map(vector)),
            "words": format!("{:?} {:?} {}", options.integrator, options.cone, options.file_solver).to_uppercase(),
            "iterations": options.file_iterations,
            "flags": flags,
        },
        "bodies": each(&model.bodies, body),
        "joints": each(&model.joints, joint),
        "geoms": each(&model.geoms, |one| geom(model, one)),
        "sites": each(&model.sites, |site| json!({
            "name": site.name, "body": site.body, "shape": shape(site.shape), "size": vector(&site.size), "pose": pose(&site.pose),
        })),
        "pairs": each(&model.pairs, |pair| json!({
            "geoms": pair.geoms, "surface": surface(&pair.surface), "solref": pair.friction_solref.unwrap_or_default(),
        })),
        "excludes": model.excludes,
        "tendons": each(&model.tendons, |tendon| json!({
            "name": tendon.name, "joints": tendon.joints, "limit": limit(tendon.limit), "slack": tendon.spring_length,
            "passive": [tendon.stiffness, tendon.damping, tendon.friction_loss], "friction": softness(&tendon.friction_softness),
        })),
        "equalities": each(&model.equalities, equality),
        "actuators": each(&model.actuators, actuator),
        "sensors": each(&model.sensors, |sensor| json!({
            "name": sensor.name, "size": sensor.kind.size(), "cutoff": sensor.cutoff.unwrap_or(0.0),
            "kind": match &sensor.kind {
                SensorKind::ContactForce { on, from } => json!({"on": on, "from": from}),
                kind => json!(format!("{kind:?}")),
            },
        })),
        "drawn": key(&model.drawn),
        "keys": each(&model.keyframes, key),
    })
}

fn each<T>(items: &[T], dump: impl Fn(&T) -> Value) -> Value {
    items.iter().map(dump).collect()
}

fn vector(vector: &Vector) -> Value {
    json!(vector.as_slice())
}

fn rotation(rotation: &Rotation) -> Value {
    json!(rotation.to_rotation_matrix().matrix().transpose().as_slice())
}

fn pose(pose: &Pose) -> Value {
    json!([vector(&pose.translation.vector), rotation(&pose.rotation)])
}

fn softness(softness: &Softness) -> Value {
    json!([softness.solref, softness.solimp])
}

fn limit(limit: Option<Limit>) -> Value {
    json!(limit.map(|limit| json!([limit.range, limit.margin, softness(&limit.softness)])))
}

fn surface(surface: &Surface) -> Value {
    json!([surface.condim, surface.friction, softness(&surface.softness), surface.margin, surface.gap])
}

fn shape(shape: Shape) -> String {
    match shape {
        Shape::Convex(_) | Shape::Concave(_) => "MESH".to_owned(),
        Shape::HeightField(_) => "HFIELD".to_owned(),
        shape => format!("{shape:?}").to_uppercase(),
    }
}

fn body(body: &Body) -> Value {
    json!({
        "name": body.name, "parent": body.parent, "pose": pose(&body.pose), "joints": body.joints.len(),
        "mocap": body.mocap, "gravcomp": body.gravcomp, "mass": body.inertial.mass,
        "center": vector(&body.inertial.pose.translation.vector), "tensor": body.inertial.tensor().as_slice(),
        "moments": vector(&body.inertial.moments), "axes": rotation(&body.inertial.pose.rotation),
    })
}

fn joint(joint: &Joint) -> Value {
    json!({
        "name": joint.name, "kind": format!("{:?}", joint.kind).to_uppercase(), "places": [joint.body, joint.qpos, joint.dof],
        "anchor": vector(&joint.anchor), "axis": vector(&joint.axis), "limit": limit(joint.limit),
        "stiffness": joint.stiffness, "rest": joint.spring_reference, "damping": joint.damping, "armature": joint.armature,
        "friction": [joint.friction_loss, softness(&joint.friction_softness)],
        "force_range": joint.actuator_force_range, "gravcomp": joint.actuator_gravcomp,
    })
}

fn geom(model: &Model, geom: &Geom) -> Value {
    let mut value = json!({
        "name": geom.name, "body": geom.body, "shape": shape(geom.shape), "size": vector(&geom.size), "pose": pose(&geom.pose),
        "filter": [geom.contype, geom.conaffinity], "priority": geom.priority,
        "surface": surface(&geom.surface),
    });
    let is_absent = geom.alternative.is_some_and(|[_, alternative]| alternative > 0);
    if is_absent {
        value["filter"] = json!([0, 0]);
    }
    match geom.shape {
        Shape::Convex(mesh) | Shape::Concave(mesh) if model.meshes[mesh].vertices.is_empty() => {
            assert_eq!(geom.contype | geom.conaffinity, 0);
            value
                .as_object_mut()
                .unwrap()
                .retain(|field, _| !["shape", "size", "pose"].contains(&field.as_str()));
        }
        Shape::Convex(mesh) | Shape::Concave(mesh) => {
            let mesh = &model.meshes[mesh];
            assert!(
                mesh.hull.is_some()
                    || geom.contype | geom.conaffinity == 0
                    || matches!(geom.shape, Shape::Concave(_))
            );
            let corners = mesh.hull.as_ref().map_or(&mesh.vertices, |hull| &hull.vertices);
            let corners: Vec<Vector> =
                corners.iter().map(|corner| geom.pose.transform_point(&(*corner).into()).coords).collect();
            let directions = (0..27).map(|index| {
                Vector::new(f64::from(index / 9), f64::from(index / 3 % 3), f64::from(index % 3))
            });
            let reach = |direction: Vector| {
                corners.iter().map(|corner| corner.dot(&direction.add_scalar(-1.0))).fold(f64::MIN, f64::max)
            };
            value["reach"] = directions.map(reach).collect();
        }
        Shape::HeightField(field) => {
            let field = &model.height_fields[field];
            value["field"] = json!([field.rows, field.columns, field.size, field.heights]);
        }
        _ => {}
    }
    value
}

fn equality(equality: &Equality) -> Value {
    let kind = match &equality.kind {
        EqualityKind::Connect { bodies, anchors } => json!(["CONNECT", bodies, each(anchors, vector)]),
        EqualityKind::Weld { bodies, anchors, frames, torque_scale } => {
            json!(["WELD", bodies, each(anchors, vector), each(frames, rotation), torque_scale])
        }
        EqualityKind::Joint { follower, leader, polynomial } => {
            json!(["JOINT", follower, leader, polynomial])
        }
        EqualityKind::Tendon { follower, leader, polynomial } => {
            json!(["TENDON", follower, leader, polynomial])
        }
    };
    json!({"name": equality.name, "kind": kind, "softness": softness(&equality.softness), "active": equality.active})
}

fn actuator(actuator: &Actuator) -> Value {
    json!({
        "name": actuator.name, "target": format!("{:?}", actuator.transmission), "gear": actuator.gear,
        "gain": actuator.gain, "bias": actuator.bias, "control_range": actuator.control_range, "force_range": actuator.force_range,
        "state": actuator.activation.map(|state| json!([state.time_constant, state.exact, state.range, state.early])),
    })
}

fn key(key: &Keyframe) -> Value {
    json!({
        "name": key.name, "time": key.time, "qpos": key.qpos, "qvel": key.qvel, "act": key.act, "ctrl": key.ctrl,
        "mocap": each(&key.mocap, pose),
    })
}
