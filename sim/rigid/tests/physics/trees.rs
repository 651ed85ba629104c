//! Properties of random kinematic trees.

use std::fmt::Write;

use rollcage_scene::Model;
use rollcage_scene::model::{Frame, Integrator, Rotation, Sensor, SensorKind, Vector};
use serde_json::json;

use crate::mujoco::compare;
use crate::support::{Random, Worlds, cpu, difference, largest, parse, reference, write};

struct Grower {
    random: Random,
    text: String,
    /// The attributes of each joint that take energy out or put limits on it.
    is_lossy: bool,
    joints: usize,
}

impl Grower {
    fn numbers(&mut self, count: usize, size: f64) -> String {
        self.random.several(count, size).iter().map(|value| format!("{value:.4} ")).collect()
    }

    fn body(&mut self, depth: usize, is_free: bool) {
        let (position, turn, from, to) =
            (self.numbers(3, 0.2), self.numbers(4, 1.0), self.numbers(3, 0.05), self.numbers(3, 0.2));
        let (radius, condim) =
            (self.random.between(0.02, 0.06), [1, 3, 4, 6][self.random.between(0.0, 4.0) as usize]);
        write!(self.text, "<body pos='{position}' quat='{turn}'>").unwrap();
        write!(self.text, "<geom type='capsule' size='{radius}' fromto='{from} {to}' condim='{condim}'/>")
            .unwrap();
        let kinds: [&[&str]; 6] =
            [&[], &["hinge"], &["hinge"], &["ball"], &["slide", "hinge"], &["hinge", "hinge"]];
        if is_free {
            self.text += "<freejoint/>";
        } else {
            kinds[self.random.between(0.0, 6.0) as usize].iter().for_each(|kind| self.joint(kind));
        }
        for _ in 0..if depth == 0 { 0 } else { self.random.between(1.0, 2.6) as usize } {
            self.body(depth - 1, false);
        }
        self.text += "</body>";
    }

    fn joint(&mut self, kind: &str) {
        let (anchor, axis) = (self.numbers(3, 0.05), self.numbers(3, 1.0));
        let range = if kind == "slide" {
            "-0.05 0.05"
        } else if kind == "ball" {
            "0 50"
        } else {
            "-40 60"
        };
        let losses =
            format!("range='{range}' damping='0.05' frictionloss='0.02' armature='0.003' stiffness='0.4'");
        let losses = if self.is_lossy { losses } else { String::new() };
        write!(
            self.text,
            "<joint name='j{}' type='{kind}' pos='{anchor}' axis='{axis}' {losses}/>",
            self.joints
        )
        .unwrap();
        self.joints += 1;
    }
}

/// A tree as MJCF, above a floor.
fn tree(seed: u64, is_free: bool, is_lossy: bool) -> String {
    let mut grower = Grower { random: Random(seed), text: String::new(), is_lossy, joints: 0 };
    grower.body(3, is_free);
    let cone = if seed % 4 < 2 { "elliptic" } else { "pyramidal" };
    format!(
        "<mujoco><option cone='{cone}'/><worldbody><geom type='plane' size='1 1 1' pos='0 0 -0.5'/>{}</worldbody></mujoco>",
        grower.text
    )
}

/// A frictionless tree out of contact. Its sensors give its momenta, and then each body's motion.
fn conservative(seed: u64, is_free: bool) -> Model {
    let mut model = parse(&tree(seed, is_free, false));
    (model.options.integrator, model.options.timestep, model.options.flags.contact) =
        (Integrator::Rk4, 2e-4, false);
    let mut kinds = vec![SensorKind::SubtreeVelocity(1), SensorKind::SubtreeAngularMomentum(1)];
    for frame in (1..model.bodies.len()).map(Frame::Inertial) {
        kinds.extend([SensorKind::FramePosition(frame, None), SensorKind::FrameVelocity(frame, None)]);
        kinds.extend([
            SensorKind::FrameAngularVelocity(frame, None),
            SensorKind::FrameQuaternion(frame, None),
        ]);
    }
    model.sensors =
        kinds.into_iter().map(|kind| Sensor { name: String::new(), kind, cutoff: None }).collect();
    model
}

fn energy(model: &Model, readings: &[f64]) -> f64 {
    let of_body = |(body, values): (&rollcage_scene::model::Body, &[f64])| {
        let [position, velocity, spin] =
            [0, 3, 6].map(|first| Vector::from_column_slice(&values[first..first + 3]));
        let turned =
            Rotation::new_normalize(nalgebra::Quaternion::new(values[9], values[10], values[11], values[12]));
        let (rates, inertial) = (turned.inverse() * spin, body.inertial);
        inertial.mass * (0.5 * velocity.norm_squared() - model.options.gravity.dot(&position))
            + 0.5 * rates.component_mul(&inertial.moments).dot(&rates)
    };
    model.bodies[1..].iter().zip(readings[6..].chunks(13)).map(of_body).sum()
}

/// The readings at the start and after 0.06 s.
fn run(model: &Model, seed: u64) -> [Vec<f64>; 2] {
    let mut worlds = Worlds::new(model, &reference(), 1);
    worlds.set(worlds.state.qvel, &Random(seed).several(model.nv(), 2.0));
    [1, 300].map(|steps| {
        worlds.step(steps);
        worlds.all(worlds.state.readings)
    })
}

#[test]
fn energy_is_conserved_under_gravity() {
    for seed in 0..6 {
        let model = conservative(seed, seed % 2 == 0);
        let [before, after] = run(&model, seed);
        assert!(difference(&before, &after) > 0.1, "the tree has moved");
        // RK4's error is of the order of (rate × step)⁴, about 1e-12.
        assert!((energy(&model, &after) - energy(&model, &before)).abs() < 1e-9, "tree {seed}");
    }
}

#[test]
fn a_free_tree_keeps_its_momenta() {
    for seed in 10..14 {
        let mut model = conservative(seed, true);
        model.options.gravity = Vector::zeros();
        let [before, after] = run(&model, seed);
        assert!(largest(before[3..6].iter().copied()) > 1e-3);
        assert!(difference(&before[..6], &after[..6]) < 1e-9, "tree {seed}");
    }
}

#[test]
fn single_precision_follows_the_reference_near_and_far_from_the_origin() {
    for (seed, away) in [(20, 0.0), (21, 0.0), (22, 1000.0), (23, 1000.0)] {
        let mut model = parse(&tree(seed, true, true));
        model.options.flags.contact = false;
        model.drawn.qpos[0] += away;
        let [single, double] = [cpu(), reference()].map(|device| {
            let mut worlds = Worlds::new(&model, &device, 1);
            worlds.set(worlds.state.qvel, &Random(seed).several(model.nv(), 2.0));
            worlds.step(20);
            worlds.all(worlds.state.qvel)
        });
        assert!(difference(&single, &double) < 2e-4, "tree {seed}: {}", difference(&single, &double));
    }
}

#[test]
fn a_world_does_not_depend_on_its_neighbours_even_when_they_diverge() {
    for seed in 30..33 {
        let model = parse(&tree(seed, true, true));
        let (nq, nv) = (model.nq(), model.nv());
        let velocities = Random(seed).several(40 * nv, 3.0);
        let run = |velocities: &[f64]| {
            let mut worlds = Worlds::new(&model, &cpu(), velocities.len() / nv);
            worlds.set(worlds.state.qvel, velocities);
            worlds.step(250);
            (worlds.all(worlds.state.qpos), worlds.buffer.read(worlds.state.effort).unwrap())
        };
        let (together, effort) = run(&velocities);
        assert!(
            effort.iter().step_by(2).any(|contacts| *contacts > 0)
                && together.iter().all(|value| value.is_finite())
        );
        assert_eq!(run(&velocities[37 * nv..38 * nv]).0, together[37 * nq..38 * nq]);

        let mut spoiled = velocities.clone();
        (spoiled[7 * nv], spoiled[20 * nv + 4]) = (f64::NAN, 1e12);
        let spoiled = run(&spoiled).0;
        for world in (0..40).filter(|world| ![7, 20].contains(world)) {
            assert_eq!(
                spoiled[world * nq..][..nq],
                together[world * nq..][..nq],
                "world {world} of tree {seed}"
            );
        }
    }
}

#[test]
#[ignore = "needs MuJoCo"]
fn random_trees_agree_with_mujoco() {
    let mut contacts = 0;
    for seed in 100..112 {
        let (_folder, file) = write(&tree(seed, seed % 3 > 0, true));
        let integrator = if seed % 2 == 0 { Integrator::Euler } else { Integrator::ImplicitFast };
        compare(&file, integrator, false, json!({"kick": 2.0}));
        contacts += compare(&file, integrator, true, json!({"kick": 2.0}));
    }
    assert!(contacts > 1000);
}

/// So many bodies that the Hessian is factored in loops.
#[test]
#[ignore = "needs MuJoCo"]
fn a_heap_of_balls_agrees_with_mujoco() {
    let mut random = Random(5);
    let balls: String = (0..9)
        .map(|ball| {
            let (x, y, z) =
                (random.between(-0.05, 0.05), random.between(-0.05, 0.05), 0.1 + 0.09 * f64::from(ball));
            format!("<body pos='{x} {y} {z}'><freejoint/><geom size='0.045'/></body>")
        })
        .collect();
    let walls: String = ["1 0", "-1 0", "0 1", "0 -1"]
        .map(|side| format!("<geom type='plane' size='1 1 1' zaxis='{side} 1'/>"))
        .concat();
    let (_folder, file) = write(&format!("<mujoco><worldbody>{walls}{balls}</worldbody></mujoco>"));
    assert!(compare(&file, Integrator::Euler, true, json!({})) > 500);
}
