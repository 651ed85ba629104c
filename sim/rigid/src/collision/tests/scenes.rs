//! Small models, and seeded poses for them.

use std::f64::consts::{FRAC_PI_2, TAU};
use std::fmt::Write;

use rollcage_scene::model::{HeightField, Mesh, Pose, Rotation, Shape, Vector};
use rollcage_scene::{Import, Model, Scene, Source};

/// Seeded numbers.
pub(super) struct Random(fastrand::Rng);

impl Random {
    pub(super) fn new(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    pub(super) fn between(&mut self, low: f64, high: f64) -> f64 {
        low + (high - low) * self.0.f64()
    }

    pub(super) fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.0.usize(..items.len())]
    }

    pub(super) fn vector(&mut self, size: f64) -> Vector {
        Vector::from_fn(|_, _| self.between(-size, size))
    }

    pub(super) fn pose(&mut self, size: f64) -> Pose {
        Pose::new(self.vector(size), self.vector(3.0))
    }

    /// Some quarter turns, which leave faces and edges exactly aligned.
    pub(super) fn square_turn(&mut self) -> Rotation {
        let [roll, pitch, yaw] = [(); 3].map(|()| self.pick(&[0.0, 1.0, 2.0, 3.0]) * FRAC_PI_2);
        Rotation::from_euler_angles(roll, pitch, yaw)
    }
}

/// Each convex shape's attributes in MJCF, in the order of their kinds.
pub(super) const SOLIDS: [&str; 8] = [
    r#"type="sphere" size="0.06""#,
    r#"type="capsule" size="0.04 0.09""#,
    r#"type="ellipsoid" size="0.05 0.1 0.07""#,
    r#"type="cylinder" size="0.07 0.05""#,
    r#"type="box" size="0.1 0.06 0.04""#,
    r#"type="mesh" mesh="rock""#,
    r#"type="mesh" mesh="drum""#,
    r#"type="mesh" mesh="pebble""#,
];
pub(super) const SPHERE: &str = SOLIDS[0];
pub(super) const CAPSULE: &str = SOLIDS[1];
pub(super) const ELLIPSOID: &str = SOLIDS[2];
pub(super) const CYLINDER: &str = SOLIDS[3];
pub(super) const BOX: &str = SOLIDS[4];
pub(super) const PLANE: &str = r#"type="plane" size="1 1 1""#;

/// MJCF with a few hulls: one of few faces, one with two large flat ones, and one of many vertices.
pub(super) fn mjcf(world: &str) -> String {
    let mut random = Random::new(1);
    let mut round = |count: usize| {
        let stretch = Vector::new(0.09, 0.06, 0.05);
        (0..count).map(|_| random.vector(1.0).normalize().component_mul(&stretch)).collect::<Vec<_>>()
    };
    let rim = (0..20).map(|side| (TAU * f64::from(side) / 20.0).sin_cos());
    let drum = rim.flat_map(|(y, x)| [-0.04, 0.04].map(|z| Vector::new(0.09 * x, 0.07 * y, z))).collect();
    let mut assets = String::new();
    for (name, vertices) in [("rock", round(14)), ("drum", drum), ("pebble", round(200))] {
        let numbers: Vec<_> = vertices.iter().flatten().map(|number| (*number as f32).to_string()).collect();
        if world.contains(name) {
            write!(assets, r#"<mesh name="{name}" vertex="{}"/>"#, numbers.join(" ")).unwrap();
        }
    }
    format!("<mujoco><asset>{assets}</asset><worldbody>{world}</worldbody></mujoco>")
}

pub(super) fn parse(text: &str) -> Model {
    let import =
        Import { source: Source::memory([("model.xml", text.as_bytes().to_vec())]), ..Import::default() };
    Scene::load("model.xml", &import)
        .and_then(|scene| scene.compile())
        .unwrap_or_else(|error| panic!("{error}"))
}

pub(super) fn free(geom: &str) -> String {
    format!("<body><freejoint/><geom {geom}/></body>")
}

/// Two bodies of one geom each. A plane's is a mocap body.
pub(super) fn pair(first: &str, second: &str, margin: f64) -> String {
    let own =
        if first == PLANE { format!(r#"<body mocap="true"><geom {first}/></body>"#) } else { free(first) };
    mjcf(&(own + &free(&format!(r#"{second} margin="{margin}""#))))
}

/// Every two convex shapes, in a candidate's order.
pub(super) fn solid_pairs() -> impl Iterator<Item = [&'static str; 2]> {
    (0..SOLIDS.len()).flat_map(|first| SOLIDS[first..].iter().map(move |second| [SOLIDS[first], *second]))
}

/// A field of 2 m by 2 m whose heights, in m, are from 0 to 1.
pub(super) fn field(points: usize, height: impl FnMut(usize) -> f64) -> HeightField {
    let heights = (0..points * points).map(height).collect();
    HeightField { name: String::new(), rows: points, columns: points, size: [1.0, 1.0, 1.0, 0.5], heights }
}

/// A field's surface as loose triangles, as an STL file would have it.
pub(super) fn triangles(field: &HeightField) -> Mesh {
    let (columns, [x, y, top, _]) = (field.columns, field.size);
    let vertex = |at: usize| {
        let share = |index: usize, count: usize| 2.0 * index as f64 / (count - 1) as f64 - 1.0;
        Vector::new(
            x * share(at % columns, columns),
            y * share(at / columns, field.rows),
            top * field.heights[at],
        )
    };
    let cells = (0..field.heights.len() - columns).filter(|at| (at + 1) % columns != 0);
    let corners = cells.flat_map(|at| [at, at + 1, at + columns + 1, at, at + columns + 1, at + columns]);
    let vertices: Vec<_> = corners.map(vertex).collect();
    let triangles = (0..vertices.len() as u32 / 3).map(|at| [3 * at, 3 * at + 1, 3 * at + 2]).collect();
    Mesh { vertices, triangles, ..Mesh::default() }
}

#[derive(Clone)]
pub(super) enum Ground {
    Field(HeightField),
    Mesh(Mesh),
}

/// One free body over some pieces of ground.
pub(super) fn on_ground(grounds: &[(Ground, Pose)], geom: &str) -> Model {
    let mut model = parse(&mjcf(&(format!("<geom {PLANE}/>").repeat(grounds.len()) + &free(geom))));
    for (number, (ground, pose)) in grounds.iter().cloned().enumerate() {
        model.geoms[number].pose = pose;
        model.geoms[number].shape = match ground {
            Ground::Field(field) => {
                model.height_fields.push(field);
                Shape::HeightField(model.height_fields.len() - 1)
            }
            Ground::Mesh(mesh) => {
                model.meshes.push(mesh);
                Shape::Concave(model.meshes.len() - 1)
            }
        };
    }
    model
}
