//! How a multirotor looks: a hull, and an arm, a motor and a disc for each rotor, over a checked ground.

use std::sync::Arc;

use rollcage_sim::quadrotor::Parameters;
use rollcage_sim::scene::Scenery;
use rollcage_sim::scene::model::{Pose, Rotation, Vector};
use rollcage_sim::scene::scenery::{Figure, Light, Mapping, Material, Texture, Visual, Wrap};

/// The frame at the vehicle's centre of mass.
pub(crate) const FRAME: usize = 1;

/// The vehicle, level at `position`, over a ground at the height `ground`. Both are in m.
pub(super) fn scenery(parameters: &Parameters, position: [f64; 3], ground: f64) -> Scenery {
    let mut scenery = Scenery::default();
    scenery.frames.push(Vector::from(position).into());
    add_ground(&mut scenery, ground);
    add_vehicle(&mut scenery, parameters);
    scenery
}

fn add_ground(scenery: &mut Scenery, height: f64) {
    let [light, dark] = [[150, 160, 168, 255], [128, 139, 149, 255]];
    scenery.textures.push(Arc::new(Texture {
        name: "ground".to_owned(),
        size: [2, 2],
        texels: vec![light, dark, dark, light],
        wrap: [Wrap::Repeat; 2],
        smooth: false,
    }));
    let texture = Some((0, Mapping::Planar { repeat: [0.5; 2], offset: [0.0; 2] }));
    scenery.materials.push(Material { texture, roughness: 0.9, ..Material::colored([1.0; 3]) });
    let plane = Visual::new("ground", 0, Figure::Plane, Vector::zeros(), 0);
    scenery.visuals.push(Visual { pose: Pose::translation(0.0, 0.0, height), ..plane });
    scenery.headlight = [0.15; 3];
    scenery.lights.push(Light::sun([0.8, 0.77, 0.7]));
}

fn add_vehicle(scenery: &mut Scenery, parameters: &Parameters) {
    let vectors = |values: &[f64]| values.chunks(3).map(Vector::from_column_slice).collect::<Vec<_>>();
    let (rotors, axes) =
        (vectors(parameters.rotor_positions.nominal()), vectors(parameters.rotor_axes.nominal()));
    let center = Vector::from_column_slice(parameters.center_of_mass.nominal());
    // All is in proportion to the longest arm, and the discs nearly touch.
    let reach = rotors.iter().map(Vector::norm).fold(0.02, f64::max);
    let gaps = rotors.iter().flat_map(|one| rotors.iter().map(move |other| (one - other).xy().norm()));
    let disc = 0.42 * gaps.filter(|gap| *gap > 0.2 * reach).fold(1.5 * reach, f64::min);

    let [shell, carbon, metal, front, back] = [
        Material { roughness: 0.3, ..Material::colored([0.85, 0.86, 0.88]) },
        Material { roughness: 0.45, ..Material::colored([0.025, 0.028, 0.035]) },
        Material { roughness: 0.35, metallic: 0.8, ..Material::colored([0.45, 0.47, 0.5]) },
        Material { opacity: 0.55, ..Material::colored([0.95, 0.25, 0.03]) },
        Material { opacity: 0.55, ..Material::colored([0.05, 0.06, 0.08]) },
    ]
    .map(|material| {
        scenery.materials.push(material);
        scenery.materials.len() - 1
    });
    let mut add = |name: &str, figure, size: [f64; 3], material, place: Vector, axis: Vector| {
        let turn = Rotation::rotation_between(&Vector::z(), &axis).unwrap_or_default();
        let pose = Pose::from_parts((place - center).into(), turn);
        scenery.visuals.push(Visual { pose, ..Visual::new(name, FRAME, figure, size.into(), material) });
    };
    let (up, scaled) = (Vector::z(), |lengths: [f64; 3]| lengths.map(|length| length * reach));
    add("hull", Figure::Ellipsoid, scaled([0.42, 0.24, 0.14]), shell, up * (0.03 * reach), up);
    add("battery", Figure::Box, scaled([0.22, 0.12, 0.06]), carbon, up * (-0.12 * reach), up);
    add("nose", Figure::Sphere, scaled([0.07, 0.0, 0.0]), carbon, scaled([0.37, 0.0, 0.02]).into(), up);
    for (number, (rotor, axis)) in rotors.into_iter().zip(axes).enumerate() {
        let (name, along) = (|part: &str| format!("{part}/{number}"), axis.normalize() * reach);
        add(
            &name("arm"),
            Figure::Capsule,
            [0.04 * reach, 0.5 * rotor.norm(), 0.0],
            carbon,
            rotor * 0.5,
            rotor,
        );
        add(&name("motor"), Figure::Cylinder, scaled([0.075, 0.08, 0.0]), metal, rotor + along * 0.04, axis);
        let blades = if rotor.x > 0.0 { front } else { back };
        add(&name("rotor"), Figure::Cylinder, [disc, 0.005 * reach, 0.0], blades, rotor + along * 0.11, axis);
    }
}
