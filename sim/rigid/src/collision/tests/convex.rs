//! Every two convex shapes, against brute force.

use rollcage_scene::Model;
use rollcage_scene::model::{Pose, Shape, Vector};

use super::brute::{gap, meeting, outside, reach, widest};
use super::rig::{Contact, contacts, deepest, double, single};
use super::scenes::{BOX, CAPSULE, CYLINDER, PLANE, Random, SOLIDS, pair, parse, solid_pairs};

const MARGIN: f64 = 0.002;

/// What is wrong with a pair's contacts. `widest` is the best gap that brute force found.
fn fault(model: &Model, poses: &[Pose], found: &[Contact], widest: f64, tolerance: f64) -> Option<String> {
    let Some(contact) = deepest(found) else {
        // Brute force can stop short on a ridge, so only an overlap that it finds is sure to be near.
        return (widest < 0.0).then(|| format!("no contact at {widest}"));
    };
    let own = gap(model, poses, &contact.normal);
    // A curved side that all but lies along a face is given that face's normal.
    let can_lie = model.geoms.iter().any(|geom| matches!(geom.shape, Shape::Capsule | Shape::Cylinder));
    let tolerance = tolerance + if can_lie { 5e-5 } else { 0.0 };
    // On a face that is nearly level, points are chosen for their spread, and may not include the deepest.
    let allowance = if found.len() < 4 { 2e-4 } else { 2e-3 };
    if own < widest - tolerance || !(own - tolerance..own + tolerance + allowance).contains(&contact.distance)
    {
        return Some(format!(
            "a distance of {}, a gap of {own}, and one of {widest} elsewhere",
            contact.distance
        ));
    }
    found.iter().find_map(|contact| {
        let strays = [(0, -0.5), (1, 0.5)].map(|(geom, side)| {
            outside(
                model,
                geom,
                &poses[geom],
                &(contact.position + contact.normal * (side * contact.distance)),
            )
        });
        let is_unit = (contact.normal.norm() - 1.0).abs() < 1e-5;
        // Faces are widened, and a hull's take in what is near them, by up to 0.4% of a half width.
        (!is_unit || strays[0].max(strays[1]) > 3e-4 + tolerance)
            .then(|| format!("a point is {strays:?} off: {contact:?}"))
    })
}

/// Returns the faults in double and in single precision, and how many poses there were.
fn faults(gaps: [f64; 2], aligned: bool, tolerance: f64) -> (Vec<String>, usize) {
    let (mut random, mut faults, mut count) = (Random::new(3), Vec::new(), 0);
    for [first, second] in solid_pairs() {
        let model = parse(&pair(first, second, MARGIN));
        let worlds: Vec<_> = (0..16).map(|_| meeting(&model, &mut random, gaps, aligned)).collect();
        let found = [double(), single()].map(|device| contacts(&model, &device, &worlds));
        for (world, poses) in worlds.iter().enumerate() {
            let widest = widest(|direction| gap(&model, poses, direction)).1;
            for (precision, found) in ["f64", "f32"].iter().zip(&found) {
                let fault = fault(&model, poses, &found[world], widest, tolerance);
                faults.extend(
                    fault.map(|fault| format!("{first} and {second}, {precision}, world {world}: {fault}")),
                );
                count += 1;
            }
        }
    }
    (faults, count)
}

#[test]
fn shapes_that_graze_have_the_true_depth_and_normal() {
    let (faults, _) = faults([-0.002, 0.003], false, 2e-5);
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn shapes_that_are_exactly_aligned_have_the_true_depth_and_normal() {
    let (faults, _) = faults([-0.002, 0.001], true, 2e-5);
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn shapes_that_overlap_deeply_have_nearly_the_least_depth() {
    let (faults, count) = faults([-0.04, -0.01], false, 2e-3);
    assert!(faults.len() * 100 < count, "{}", faults.join("\n"));
}

#[test]
fn shapes_at_one_place_are_parted() {
    for [first, second] in solid_pairs() {
        let (model, poses) = (parse(&pair(first, second, 0.0)), vec![Pose::identity(); 2]);
        for device in [double(), single()] {
            let found = contacts(&model, &device, std::slice::from_ref(&poses)).remove(0);
            let contact = deepest(&found).unwrap_or_else(|| panic!("{first} and {second} do not touch"));
            let error = (contact.distance - gap(&model, &poses, &contact.normal)).abs();
            assert!(
                error < 1e-3 && contact.position.norm() < 0.15,
                "{first} and {second}: {contact:?} is {error} off"
            );
        }
    }
}

#[test]
fn what_lies_on_a_face_is_held_all_round_its_centre() {
    let (table, drum) = (r#"type="box" size="0.5 0.4 0.02""#, SOLIDS[6]);
    let (upright, lying) = (Vector::zeros(), Vector::x() * std::f64::consts::FRAC_PI_2);
    let cases = [
        (BOX, upright, 4),
        (drum, upright, 4),
        (CYLINDER, upright, 3),
        (CYLINDER, lying, 2),
        (CAPSULE, lying, 2),
    ];
    for base in [PLANE, table, r#"type="cylinder" size="0.3 0.05""#, BOX, drum] {
        for (solid, turn, least) in cases {
            let (model, mut random) = (parse(&pair(base, solid, 0.0)), Random::new(4));
            // Far from the origin, where single precision is coarse.
            let mut place = |yaw: f64| {
                let shift = Vector::new(6.0, -4.0, 2.0) + random.vector(0.01);
                let mut top =
                    Pose::new(shift + random.vector(0.01), Vector::z() * yaw) * Pose::rotation(turn);
                let bottom = Pose::from(shift);
                top.translation.z +=
                    reach(&model, 0, &bottom, &Vector::z()) + reach(&model, 1, &top, &-Vector::z()) - 2e-4;
                vec![bottom, top]
            };
            let worlds: Vec<_> = (0..16).map(|world| place(0.2 * f64::from(world))).collect();
            for (poses, found) in worlds.iter().zip(contacts(&model, &single(), &worlds)) {
                let is_true = |contact: &Contact| {
                    contact.normal.z.abs() > 1.0 - 1e-6 && (contact.distance + 2e-4).abs() < 1e-5
                };
                let surrounds = (0..12).map(|turn| f64::from(turn) * 0.5).all(|angle| {
                    let along = |contact: &Contact| {
                        (contact.position - poses[1].translation.vector).dot(&Vector::new(
                            angle.cos(),
                            angle.sin(),
                            0.0,
                        ))
                    };
                    found.iter().map(along).fold(f64::MIN, f64::max) > if least > 2 { 0.01 } else { -1e-5 }
                });
                let count_fits = found.len() >= least
                    && found.len() <= if [base, solid] == [BOX; 2] { 8 } else { least.next_multiple_of(2) };
                assert!(count_fits && surrounds && found.iter().all(is_true), "{solid} on {base}: {found:?}");
            }
        }
    }
}
