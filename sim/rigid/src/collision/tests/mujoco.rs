//! Contacts against MuJoCo's.

use std::io::Write;
use std::process::{Command, Stdio};

use rollcage_scene::model::{Pose, Vector};
use serde::de::DeserializeOwned;

use super::brute::meeting;
use super::rig::{Contact, contacts, deepest, double, single};
use super::scenes::{
    BOX, CAPSULE, CYLINDER, ELLIPSOID, PLANE, Random, SOLIDS, SPHERE, pair, parse, solid_pairs,
};

/// Runs a script that is beside this file.
pub(super) fn python<T: DeserializeOwned>(script: &str, request: &serde_json::Value) -> T {
    let python =
        std::env::var_os("ROLLCAGE_TEST_PYTHON").expect("ROLLCAGE_TEST_PYTHON names a Python with MuJoCo");
    let script = format!("{}/src/collision/tests/{script}", env!("CARGO_MANIFEST_DIR"));
    let mut child = Command::new(python)
        .arg("-P")
        .arg(script)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(request.to_string().as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "MuJoCo could not answer");
    serde_json::from_slice(&output.stdout).unwrap()
}

/// One pose of one pair: what it is, MuJoCo's contacts, and ours in double and in single precision.
struct Case {
    name: String,
    theirs: Vec<Contact>,
    distance: f64,
    ours: [Vec<Contact>; 2],
}

/// The second geom is turned by up to `jitter` about each axis once it has been placed.
fn cases(pairs: &[[&str; 2]], gaps: [f64; 2], aligned: bool, jitter: f64) -> Vec<Case> {
    let mut random = Random::new(5);
    let scenes = pairs.iter().map(|[first, second]| {
        let text = pair(first, second, 0.001);
        let model = parse(&text);
        let mut worlds: Vec<_> = (0..200).map(|_| meeting(&model, &mut random, gaps, aligned)).collect();
        worlds.iter_mut().for_each(|poses| poses[1] *= Pose::rotation(random.vector(jitter)));
        (text, model, worlds)
    });
    let scenes: Vec<_> = scenes.collect();
    let numbers = |pose: &Pose| {
        let (shift, turn) = (pose.translation, pose.rotation);
        [shift.x, shift.y, shift.z, turn.w, turn.i, turn.j, turn.k]
    };
    let request = scenes.iter().map(|(text, _, worlds)| {
        serde_json::json!([
            text,
            worlds.iter().map(|poses| [numbers(&poses[0]), numbers(&poses[1])]).collect::<Vec<_>>()
        ])
    });
    let answers: Vec<Vec<(Vec<[f64; 10]>, f64)>> = python("contacts.py", &request.collect());

    let mut cases = Vec::new();
    for (([first, second], (_, model, worlds)), answer) in pairs.iter().zip(&scenes).zip(answers) {
        let ours = [double(), single()].map(|device| contacts(model, &device, worlds));
        for (world, (rows, distance)) in answer.into_iter().enumerate() {
            let theirs = rows.into_iter().map(|row| {
                let [position, normal, tangent] =
                    [0, 3, 6].map(|at| Vector::from_column_slice(&row[at..at + 3]));
                Contact { geoms: [0, 1], position, normal, tangent, distance: row[9] }
            });
            let (name, ours) = (
                format!("{first} and {second}, world {world}"),
                ours.each_ref().map(|ours| ours[world].clone()),
            );
            cases.push(Case { name, theirs: theirs.collect(), distance, ours });
        }
    }
    assert!(cases.iter().filter(|case| !case.theirs.is_empty()).count() * 2 > cases.len());
    cases
}

/// The cases whose points are not MuJoCo's, to within rounding.
fn unlike(cases: &[Case]) -> Vec<String> {
    let compared = cases.iter().flat_map(|case| {
        case.ours.iter().zip([1e-10, 3e-5]).map(move |(ours, tolerance)| (case, ours, tolerance))
    });
    let differing = compared.filter(|(case, ours, tolerance)| {
        let is_same = |ours: &Contact, theirs: &Contact| {
            let hint = ours.tangent - ours.normal * ours.normal.dot(&ours.tangent);
            (ours.position - theirs.position).norm().max((ours.distance - theirs.distance).abs()) < *tolerance
                && (ours.normal - theirs.normal).norm() < 30.0 * tolerance
                && (hint - theirs.tangent * hint.norm()).norm() < 30.0 * tolerance
        };
        ours.len() != case.theirs.len()
            || !case.theirs.iter().all(|theirs| ours.iter().any(|ours| is_same(ours, theirs)))
            || !ours.iter().all(|ours| case.theirs.iter().any(|theirs| is_same(ours, theirs)))
    });
    differing.map(|(case, ours, _)| format!("{}:\n  {ours:?}\n  {:?}", case.name, case.theirs)).collect()
}

#[test]
#[ignore = "needs Python with MuJoCo"]
fn closed_forms_give_the_points_of_mujoco() {
    let on_plane = [SPHERE, CAPSULE, ELLIPSOID, CYLINDER, BOX].map(|solid| [PLANE, solid]);
    let with_sphere = [SPHERE, CAPSULE, CYLINDER, BOX].map(|solid| [SPHERE, solid]);
    let pairs = [&on_plane[..], &with_sphere, &[[CAPSULE, CAPSULE]]].concat();
    let faults = [
        unlike(&cases(&pairs, [-0.075, 0.003], false, 0.0)),
        unlike(&cases(&[[CAPSULE, BOX]], [-0.035, 0.003], false, 0.0)),
    ]
    .concat();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
#[ignore = "needs Python with MuJoCo"]
fn parallel_capsules_and_level_shapes_give_the_points_of_mujoco() {
    let short = r#"type="capsule" size="0.03 0.05""#;
    let pairs = [[CAPSULE, CAPSULE], [CAPSULE, short], [short, CAPSULE], [PLANE, CAPSULE], [PLANE, BOX]];
    let faults = [0.0, 1e-4].map(|jitter| unlike(&cases(&pairs, [-0.01, 0.0], true, jitter))).concat();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
#[ignore = "needs Python with MuJoCo"]
fn every_pair_has_the_depth_of_mujoco() {
    let pairs: Vec<_> = solid_pairs().chain(SOLIDS.map(|solid| [PLANE, solid])).collect();
    let mut faults = Vec::new();
    for case in cases(&pairs, [-0.002, 0.0], false, 0.0) {
        for ours in &case.ours {
            let (ours, theirs) =
                (deepest(ours).map_or(0.001, |contact| contact.distance), case.distance.min(0.001));
            if (ours - theirs).abs() > 2e-4 {
                faults.push(format!("{}: {ours} against {theirs}", case.name));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
