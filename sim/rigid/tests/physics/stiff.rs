//! Constraints that MuJoCo's model makes all but rigid, in single precision.

use crate::support::{Worlds, cpu, difference, largest, parse, reference};

/// In each cone, follows the reference for 150 steps, and takes each step again in single precision.
/// Returns the velocities that single precision ends with on its own.
fn check(option: &str, bodies: &str, rest: &str, qvel: &[f64]) -> [Vec<f64>; 2] {
    ["pyramidal", "elliptic"].map(|cone| {
        let model = parse(&format!(
            "<mujoco><option cone='{cone}' {option}/><worldbody>{bodies}</worldbody>{rest}</mujoco>"
        ));
        let [mut single, mut double] = [cpu(), reference()].map(|device| Worlds::new(&model, &device, 1));
        let state = double.state.clone();
        double.set(state.qvel, qvel);
        let mut doubtful = 0;
        for step in 0..150 {
            for field in [state.qpos, state.qvel, state.acceleration] {
                single.set(field, &double.all(field));
                double.set(field, &single.all(field));
            }
            let [ours, exact] = [&mut single, &mut double].map(|worlds| {
                worlds.step(1);
                worlds.all(state.acceleration)
            });
            let error = difference(&ours, &exact) / largest(exact.iter().copied()).max(9.81);
            // A contact whose depth is within rounding of zero may exist in only one of the two.
            let [one, other] = [&single, &double].map(|worlds| worlds.buffer.read(state.effort).unwrap()[0]);
            doubtful += usize::from(one != other);
            assert!(
                error < 0.01 || one != other,
                "step {step}: {ours:?} against {exact:?}\n{bodies} {option}, {cone}"
            );
        }
        assert!(doubtful < 30, "{doubtful} steps of {bodies} went unchecked");
        single.reset();
        single.set(state.qvel, qvel);
        single.step(150);
        single.all(state.qvel)
    })
}

fn dropped(shape: &str, surface: &str) -> String {
    format!(
        "<geom type='plane' size='1 1 1' {surface}/><body pos='0 0 0.12'><freejoint/><geom {shape} {surface}/></body>"
    )
}

const SHAPES: [&str; 3] =
    ["size='0.1'", "type='box' size='0.1 0.15 0.1'", "type='capsule' size='0.1 0.2' euler='90 0 0'"];
const SLIDING: [f64; 6] = [1.0, 0.3, 0.0, 0.0, 0.0, 0.0];

#[test]
fn a_body_with_little_or_no_friction_slides_on() {
    for shape in SHAPES {
        for friction in [0.0, 1e-4, 1e-3, 1e-2] {
            let ends = check("", &dropped(shape, &format!("friction='{friction} 0 0'")), "", &SLIDING);
            assert!(ends.iter().all(|end| (end[0] - 1.0).abs() < 1e-3 + 4.0 * friction), "{ends:?}");
        }
    }
}

#[test]
fn hard_contacts_follow_the_reference() {
    for shape in SHAPES {
        for (impedance, friction, impratio) in
            [(0.999, 0.3, 1), (0.99, 0.1, 10), (0.9999, 1.0, 1), (0.99, 0.7, 100)]
        {
            let surface = format!("solimp='{impedance} {impedance} 0.001' friction='{friction}'");
            check(&format!("impratio='{impratio}'"), &dropped(shape, &surface), "", &SLIDING);
        }
    }
}

/// Such a body has no inverse weight against a force, so MuJoCo's constraints on it have no give at all.
#[test]
fn bodies_that_pivot_at_their_centres_of_mass_follow_the_reference() {
    let ball = "<body name='ball' pos='0 0 0.0999'><joint type='ball'/><geom size='0.1'/></body>";
    let spin = [0.5, -2.0, 1.0];
    check("", &format!("<geom type='plane' size='1 1 1'/>{ball}"), "", &spin);
    for kind in ["connect", "weld"] {
        check("", ball, &format!("<equality><{kind} body1='ball' anchor='0.1 0.05 0'/></equality>"), &spin);
    }

    let paddle = |place: &str| {
        format!("<body {place}><joint/><geom type='capsule' size='0.02 0.2' euler='0 90 0'/></body>")
    };
    let ends = check("", &(paddle("euler='0 0 -30'") + &paddle("pos='0.3 0.03 0'")), "", &[3.0, 0.0]);
    assert!(ends.iter().all(|end| end[1].abs() > 0.1), "the paddles have met");
}
