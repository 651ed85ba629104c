use std::sync::Arc;

use fastrand::Rng;
use rollcage_kernels::Device;
use rollcage_render::{Assets, Lens, Photographer, Picture, Quality, Rays, Sensor, Still};
use rollcage_scene::Scenery;
use rollcage_scene::model::{HeightField, Pose, Vector};
use rollcage_scene::scenery::{
    Beam, Figure, Follow, Light, Mapping, Material, Skin, Sky, Texture, Visual, Wrap,
};

pub(crate) const FAR: f64 = 50.0;

pub(crate) fn cpu() -> Device {
    Device::cpu(2).unwrap()
}

/// Nothing but a black sky, and white light from all sides.
pub(crate) fn dark() -> Scenery {
    let sky = Sky::Gradient { top: [0.0; 3], bottom: [0.0; 3] };
    Scenery { sky, ambient: [1.0; 3], headlight: [0.0; 3], ..Scenery::default() }
}

pub(crate) fn add(scenery: &mut Scenery, figure: Figure, size: [f64; 3], pose: Pose, material: Material) {
    scenery.materials.push(material);
    scenery
        .visuals
        .push(Visual { pose, ..Visual::new("", 0, figure, size.into(), scenery.materials.len() - 1) });
}

pub(crate) fn add_mesh(scenery: &mut Scenery, skin: Skin) -> Figure {
    scenery.meshes.push(Arc::new(skin));
    Figure::Mesh(scenery.meshes.len() - 1)
}

pub(crate) fn add_texture(
    scenery: &mut Scenery,
    size: [usize; 2],
    texel: impl Fn(usize, usize) -> [u8; 4],
) -> usize {
    let texels = (0..size[0] * size[1]).map(|place| texel(place % size[0], place / size[0])).collect();
    scenery.textures.push(Arc::new(Texture {
        name: String::new(),
        size,
        texels,
        wrap: [Wrap::Repeat; 2],
        smooth: false,
    }));
    scenery.textures.len() - 1
}

pub(crate) fn lamp(beam: Beam, position: [f64; 3], direction: [f64; 3], strength: f64) -> Light {
    Light {
        name: String::new(),
        frame: 0,
        follow: Follow::Fixed,
        position: position.into(),
        direction: Vector::from(direction).normalize(),
        beam,
        color: [strength; 3],
        attenuation: [1.0, 0.0, 0.0],
        shadows: true,
    }
}

pub(crate) fn matt(color: [f64; 3]) -> Material {
    Material { specular: 0.0, ..Material::colored(color) }
}

/// A square from −1 to 1 that faces +z, with the top left of a texture at its top left.
pub(crate) fn square() -> Skin {
    Skin {
        positions: vec![[-1.0, -1.0, 0.0], [1.0, -1.0, 0.0], [1.0, 1.0, 0.0], [-1.0, 1.0, 0.0]],
        uvs: vec![[0.0, 1.0], [1.0, 1.0], [1.0, 0.0], [0.0, 0.0]],
        triangles: vec![[0, 1, 2], [0, 2, 3]],
        ..Skin::default()
    }
}

/// A closed ring with smooth normals.
pub(crate) fn torus(steps: u32) -> Skin {
    let mut skin = Skin::default();
    for (around, through) in (0..steps).flat_map(|around| (0..steps).map(move |through| (around, through))) {
        let [(y, x), (up, out)] =
            [around, through].map(|step| (step as f32 * std::f32::consts::TAU / steps as f32).sin_cos());
        skin.positions.push([x * (1.0 + 0.4 * out), y * (1.0 + 0.4 * out), 0.4 * up]);
        skin.normals.push([x * out, y * out, up]);
        skin.uvs.push([x, up]);
        let corner = |a: u32, b: u32| (around + a) % steps * steps + (through + b) % steps;
        skin.triangles
            .extend([[corner(0, 0), corner(1, 0), corner(1, 1)], [corner(0, 0), corner(1, 1), corner(0, 1)]]);
    }
    skin
}

pub(crate) fn between(rng: &mut Rng, low: f64, high: f64) -> f64 {
    low + (high - low) * rng.f64()
}

pub(crate) fn anywhere(rng: &mut Rng, reach: f64) -> Pose {
    let mut vector = |reach: f64| Vector::from_fn(|_, _| between(rng, -reach, reach));
    Pose::new(vector(reach), vector(2.0))
}

/// Every figure, material and lamp, in more than one group of visuals, around the origin.
pub(crate) fn jumble(seed: u64) -> Scenery {
    let (mut scenery, mut rng) = (Scenery::default(), Rng::with_seed(seed));
    let ring = add_mesh(&mut scenery, torus(12));
    let heights = (0..20).map(|_| rng.f64()).collect();
    let field = HeightField { name: String::new(), rows: 4, columns: 5, size: [1.0, 1.0, 0.5, 0.2], heights };
    scenery.height_fields.push(Arc::new(field));
    let checks = add_texture(&mut scenery, [8, 8], |x, y| {
        [[250, 240, 200, 255], [40, 60, 90, 255]][(x / 4 + y / 4) % 2]
    });
    let floor = Material { texture: Some((checks, Mapping::Faces(0.5))), reflectance: 0.2, ..matt([0.8; 3]) };
    add(&mut scenery, Figure::Plane, [0.0; 3], Pose::translation(0.0, 0.0, -3.5), floor);
    let figures =
        [Figure::Plane, Figure::Sphere, Figure::Capsule, Figure::Ellipsoid, Figure::Cylinder, Figure::Box];
    for figure in figures.into_iter().chain([ring, Figure::HeightField(0)]).cycle().take(40) {
        let mut material = Material::colored([0; 3].map(|_| rng.f64()));
        let mappings = [Mapping::Uv, Mapping::Faces(2.0), Mapping::Cube([1.0; 3])];
        material.texture = mappings.get(rng.usize(..6)).map(|mapping| (checks, *mapping));
        (material.roughness, material.opacity) = (rng.f64(), if rng.usize(..8) == 0 { 0.4 } else { 1.0 });
        let size = [0; 3].map(|_| between(&mut rng, 0.2, 0.7));
        add(&mut scenery, figure, size, anywhere(&mut rng, 3.0), material);
    }
    scenery.lights.push(lamp(Beam::Parallel, [0.0; 3], [0.3, 0.2, -1.0], 0.5));
    scenery.lights.push(lamp(
        Beam::Spot { fade: [0.3, 0.6], exponent: 2.0 },
        [4.0, 0.0, 4.0],
        [-1.0, 0.0, -1.0],
        0.4,
    ));
    scenery
}

/// A camera that gives every output.
pub(crate) fn camera([width, height]: [usize; 2], quality: Quality) -> Sensor {
    let sensor = Sensor::new(Rays::Camera { width, height }, 0.01, FAR);
    Sensor { color: Some(quality), depth: true, range: true, segmentation: true, ..sensor }
}

pub(crate) fn take_on(
    device: &Device,
    scenery: &Scenery,
    sensor: &Sensor,
    pose: &Pose,
    lens: &Lens,
) -> Picture {
    let assets = Assets::new(device, Arc::new(scenery.clone())).unwrap();
    Photographer::new(&assets, sensor).unwrap().take(&Still::posed(scenery, &[]), pose, lens).unwrap()
}

/// From the origin along −z, with a view of a quarter turn.
pub(crate) fn take(scenery: &Scenery, size: [usize; 2], quality: Quality) -> Picture {
    let lens = Lens::with_fovy(std::f64::consts::FRAC_PI_2, size);
    take_on(&cpu(), scenery, &camera(size, quality), &Pose::identity(), &lens)
}

/// A pixel's direction in the camera's frame, per metre of depth.
pub(crate) fn direction(lens: &Lens, width: usize, pixel: usize) -> Vector {
    Vector::new(
        ((pixel % width) as f64 - lens.cx) / lens.fx,
        (lens.cy - (pixel / width) as f64) / lens.fy,
        -1.0,
    )
}
