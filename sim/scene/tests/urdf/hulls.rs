//! Convex hulls and decomposition, held to the definition of a convex polyhedron.

use std::collections::HashSet;
use std::f64::consts::TAU;

use rollcage_scene::mesh::{self, Format};
use rollcage_scene::model::{Hull, Vector};

use crate::support::{Random, binary_stl, bounds, corpus, cube_triangles, files, volume};

/// How far a point is outside the planes of a hull.
fn height(hull: &Hull, point: &Vector) -> f64 {
    let heights =
        hull.faces.iter().map(|(normal, face)| normal.dot(&(point - hull.vertices[face[0] as usize])));
    heights.fold(f64::MIN, f64::max)
}

/// The hull of some points, which must be closed, have flat convex faces, and hold the points.
fn checked(points: &[Vector], name: &str) -> Hull {
    let hull = mesh::hull(points).unwrap_or_else(|error| panic!("{name}: {error}"));
    let [low, high] = bounds(points);
    let tolerance = 3e-5 * (high - low).norm();
    let mut edges = HashSet::new();
    for (normal, face) in &hull.faces {
        assert!((normal.norm() - 1.0).abs() < 1e-12 && face.len() >= 3, "{name}");
        for first in 0..face.len() {
            let [a, b, c] = [0, 1, 2].map(|step| face[(first + step) % face.len()]);
            assert!(edges.insert((a, b)), "{name}: an edge is repeated");
            let [a, b, c] = [a, b, c].map(|corner| hull.vertices[corner as usize]);
            assert!(normal.dot(&(b - a)).abs() < tolerance, "{name}: a face is not flat");
            let turn = (b - a).cross(&(c - a)).dot(normal) / (c - a).norm();
            assert!(turn > -tolerance, "{name}: a face is not convex, by {}", turn / tolerance);
        }
    }
    assert!(edges.iter().all(|(a, b)| edges.contains(&(*b, *a))), "{name}: it is not closed");
    assert_eq!(hull.vertices.len() + hull.faces.len(), edges.len() / 2 + 2, "{name}: Euler's formula");
    for point in points.iter().step_by(1 + points.len() / 3000) {
        assert!(height(&hull, point) < tolerance, "{name}: a point is outside");
    }
    hull
}

/// Turns, scales and moves points, and in every other case rounds them as an STL file would.
fn disguise(points: &[Vector], case: usize, random: &mut Random) -> Vec<Vector> {
    let (scale, shift) = (10_f64.powf(4.0 * random.signed()), random.vector());
    let rotation = if case.is_multiple_of(3) { Default::default() } else { random.rotation() };
    let round = |value: f64| if case.is_multiple_of(2) { f64::from(value as f32) } else { value };
    points.iter().map(|point| (scale * (rotation * point + shift)).map(round)).collect()
}

fn grid(size: Vector) -> Vec<Vector> {
    let point = |n: i32| Vector::new((n % 6).into(), (n / 6 % 6).into(), (n / 36).into()) / 5.0;
    (0..216).map(|n| point(n).component_mul(&size)).collect()
}

#[test]
fn a_meshed_box_has_six_faces_and_eight_corners() {
    let mut random = Random(1);
    for case in 0..300 {
        let size = Vector::new(1.0, 0.7, [0.4, 0.01, 0.001][case / 100]);
        let hull = checked(&disguise(&grid(size), case, &mut random), &format!("box {case}"));
        assert_eq!((hull.faces.len(), hull.vertices.len()), (6, 8), "box {case}");
    }
}

#[test]
fn a_prism_has_whole_caps_and_sides() {
    let mut random = Random(2);
    for case in 0..100 {
        let sides = 3 + random.below(60);
        let rim = (0..sides).map(|side| (TAU * side as f64 / sides as f64).sin_cos());
        let rings = [(1.0, 0.0), (1.0, 0.3), (1.0, 1.0), (0.5, 0.0), (0.5, 1.0)];
        let points: Vec<_> =
            rim.flat_map(|(y, x)| rings.map(|(r, z)| Vector::new(r * x, r * y, z))).collect();
        let hull = checked(&disguise(&points, case, &mut random), &format!("prism {case}"));
        assert_eq!((hull.faces.len(), hull.vertices.len()), (sides + 2, 2 * sides), "prism {case}");
    }
}

#[test]
fn noisy_clouds_give_convex_polyhedra() {
    let mut random = Random(3);
    for case in 0..400 {
        let noise = 10_f64.powf(-7.0 + 5.0 * random.signed());
        let mut points = match case % 4 {
            0 => (0..300).map(|_| random.vector().normalize()).collect(),
            1 => grid(Vector::new(1.0, 1.0, 0.0)),
            2 => (0..40).flat_map(|_| [random.vector(); 4]).collect(),
            _ => grid(Vector::new(1.0, 0.5, 0.3)),
        };
        points.iter_mut().for_each(|point| *point += noise * random.vector());
        checked(&disguise(&points, case / 4, &mut random), &format!("cloud {case}"));
    }
}

#[test]
fn a_flat_hull_has_two_faces_and_a_line_has_none() {
    let mut random = Random(4);
    for case in 0..50 {
        let hull = checked(&disguise(&grid(Vector::new(1.0, 0.5, 0.0)), case, &mut random), "sheet");
        assert_eq!((hull.faces.len(), hull.vertices.len()), (2, 4));
    }
    for points in [vec![], vec![Vector::x(); 5], grid(Vector::x())] {
        assert!(mesh::hull(&points).unwrap_err().to_string().contains("one line"));
    }
    assert!(mesh::hull(&[Vector::repeat(f64::NAN); 4]).unwrap_err().to_string().contains("not finite"));
}

#[test]
fn decomposition_keeps_the_hollow_of_an_l() {
    let cells = [Vector::zeros(), Vector::x(), 2.0 * Vector::x(), Vector::y(), 2.0 * Vector::y()];
    let cubes = cells
        .iter()
        .flat_map(|cell| cube_triangles(1.0).into_iter().map(move |t| t.map(|p| 0.01 * (p + cell))));
    let shape =
        mesh::read(&binary_stl(&cubes.collect::<Vec<_>>()), Format::Stl, None, &|_| unreachable!()).unwrap();
    let pieces = mesh::decompose(&shape).unwrap();
    let covered =
        |point: Vector| pieces.iter().any(|piece| height(piece.hull.as_ref().unwrap(), &point) < 1e-6);
    assert!(cells.iter().all(|cell| covered(0.01 * cell.add_scalar(0.4))));
    assert!(shape.vertices.iter().all(|vertex| covered(*vertex)));
    assert!(!covered(0.01 * Vector::new(1.5, 1.5, 0.5)));
    // The whole hull has a volume of 7 cm³.
    let total: f64 = pieces.iter().map(volume).sum();
    assert!((total / 5e-6 - 1.0).abs() < 0.1, "{total}");
}

#[test]
#[ignore = "needs the corpus"]
fn every_corpus_mesh_has_a_sound_hull() {
    let paths = files(&corpus(), &["stl", "obj", "dae", "gltf", "glb"]);
    assert!(paths.len() >= 140);
    for path in paths {
        let mesh = mesh::load(&path, None).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        checked(&mesh.vertices, &path.display().to_string());
    }
}
