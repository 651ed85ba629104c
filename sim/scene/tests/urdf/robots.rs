//! Writes small robots, loads them, and finds where their parts are.

use rollcage_scene::model::{Inertial, JointKind, Pose, Rotation};
use rollcage_scene::{Error, Import, Model, Scene, Source};

pub(crate) const LIMIT: &str = r#"<limit lower="-1" upper="1" effort="5" velocity="2"/>"#;

pub(crate) fn inertial(mass: f64, [xx, yy, zz]: [f64; 3], origin: &str) -> String {
    let inertia = format!(r#"<inertia ixx="{xx}" iyy="{yy}" izz="{zz}" ixy="0" ixz="0" iyz="0"/>"#);
    format!(r#"<inertial><origin {origin}/><mass value="{mass}"/>{inertia}</inertial>"#)
}

pub(crate) fn link(name: &str, content: &str) -> String {
    format!("<link name=\"{name}\">{content}</link>\n")
}

/// A link of 1 kg.
pub(crate) fn solid(name: &str, content: &str) -> String {
    link(name, &(inertial(1.0, [0.1; 3], "") + content))
}

/// It is named for its child, as `to_child`.
pub(crate) fn joint(kind: &str, parent: &str, child: &str, content: &str) -> String {
    let ends = format!(r#"<parent link="{parent}"/><child link="{child}"/>"#);
    format!("<joint name=\"to_{child}\" type=\"{kind}\">{ends}{content}</joint>\n")
}

pub(crate) fn collision(shape: &str) -> String {
    format!("<collision><geometry>{shape}</geometry></collision>")
}

pub(crate) fn visual(shape: &str) -> String {
    format!("<visual><geometry>{shape}</geometry></visual>")
}

/// Each part is on a line of its own, from the second.
pub(crate) fn robot(parts: &[String]) -> String {
    format!("<robot name=\"test\">\n{}</robot>", parts.concat())
}

pub(crate) fn scene(text: &str, others: &[(&str, Vec<u8>)], import: Import) -> Result<Scene, Error> {
    let files = others.iter().cloned().chain([("robot.urdf", text.as_bytes().to_vec())]);
    Scene::load("robot.urdf", &Import { source: Source::memory(files), ..import })
}

pub(crate) fn load_with(parts: &[String], import: Import) -> Result<Model, Error> {
    scene(&robot(parts), &[], import)?.compile()
}

pub(crate) fn load(parts: &[String]) -> Model {
    load_with(parts, Import::default()).unwrap()
}

#[track_caller]
pub(crate) fn assert_warned(model: &Model, words: &str) {
    assert!(model.warnings.iter().any(|warning| warning.contains(words)), "{:#?}", model.warnings);
}

/// Each body's frame in the world. Only hinges and slides move from where they are drawn.
pub(crate) fn body_poses(model: &Model, qpos: &[f64]) -> Vec<Pose> {
    let mut poses = vec![Pose::identity()];
    for body in &model.bodies[1..] {
        let mut pose = poses[body.parent] * body.pose;
        for joint in &model.joints[body.joints.clone()] {
            let motion = joint.axis * (qpos[joint.qpos] - model.drawn.qpos[joint.qpos]);
            match joint.kind {
                JointKind::Hinge => pose *= Rotation::new(motion),
                JointKind::Slide => pose *= nalgebra::Translation::from(motion),
                JointKind::Free | JointKind::Ball => {}
            }
        }
        poses.push(pose);
    }
    poses
}

pub(crate) fn link_pose(model: &Model, qpos: &[f64], link: &str) -> Pose {
    let site = model.sites.iter().find(|site| site.name == link).unwrap();
    body_poses(model, qpos)[site.body] * site.pose
}

/// About the centre of mass, along the axes of the frame that the body's is `pose` in.
pub(crate) fn tensor(inertial: &Inertial, pose: &Pose) -> nalgebra::Matrix3<f64> {
    let axes = (pose * inertial.pose).rotation.to_rotation_matrix().into_inner();
    axes * nalgebra::Matrix3::from_diagonal(&inertial.moments) * axes.transpose()
}
