use std::sync::Arc;

use rollcage_render::{Lens, Quality};
use rollcage_scene::Scenery;
use rollcage_scene::model::{Pose, Vector};
use rollcage_scene::scenery::{Beam, Figure, Light, Mapping, Material, Skin, Sky, Wrap, linear, srgb};

use crate::support::{
    add, add_mesh, add_texture, camera, cpu, dark, direction, lamp, matt, square, take, take_on,
};

const PLAIN: Quality = Quality { samples: 1, shadows: false, effects: false };

fn byte(linear: f64) -> f64 {
    255.0 * srgb(linear.min(1.0))
}

/// A square that just fills the view.
fn screen(scenery: &mut Scenery, skin: Skin, material: Material) {
    let figure = add_mesh(scenery, skin);
    add(scenery, figure, [1.0; 3], Pose::translation(0.0, 0.0, -1.0), material);
}

fn wall(scenery: &mut Scenery, depth: f64, material: Material) {
    add(scenery, Figure::Plane, [0.0; 3], Pose::translation(0.0, 0.0, -depth), material);
}

fn unlit(texture: usize, mapping: Mapping) -> Material {
    Material { unlit: true, texture: Some((texture, mapping)), ..matt([1.0; 3]) }
}

#[test]
fn r3_red_at_the_top_left_is_first_in_every_way() {
    let mut scenery = dark();
    add(&mut scenery, Figure::Sphere, [0.4; 3], Pose::translation(-1.0, 1.0, -2.0), matt([1.0, 0.0, 0.0]));
    assert_eq!(take(&scenery, [2, 2], PLAIN).color, [[255, 0, 0], [0; 3], [0; 3], [0; 3]]);
}

#[test]
fn r6_a_factor_scales_linear_light() {
    let mut scenery = Scenery::default();
    let grey = add_texture(&mut scenery, [1, 1], |_, _| [128, 128, 128, 255]);
    screen(&mut scenery, square(), Material { color: [0.5; 3], ..unlit(grey, Mapping::Uv) });
    assert_eq!(take(&scenery, [3, 3], PLAIN).color, [[92; 3]; 9]);
}

#[test]
fn every_byte_of_a_texture_comes_back_in_its_place() {
    let texel = |x: usize, y: usize| [(16 * y + x) as u8, x as u8, 255 - y as u8, 255];
    let planar = Mapping::Planar { repeat: [0.5; 2], offset: [0.0; 2] };
    for mapping in [Mapping::Uv, planar, Mapping::Faces(0.5)] {
        let mut scenery = dark();
        let texture = add_texture(&mut scenery, [16, 16], texel);
        screen(&mut scenery, square(), unlit(texture, mapping));
        for (pixel, color) in take(&scenery, [32, 32], PLAIN).color.iter().enumerate() {
            assert_eq!(color[..], texel(pixel % 32 / 2, pixel / 64)[..3], "{mapping:?}");
        }
    }
}

#[test]
fn a_texture_repeats_mirrors_or_stops_at_its_edge() {
    let wanted = [
        (Wrap::Repeat, [0, 1, 0, 1, 0, 1]),
        (Wrap::Mirror, [1, 0, 0, 1, 1, 0]),
        (Wrap::Clamp, [0, 0, 0, 1, 1, 1]),
    ];
    for (wrap, texels) in wanted {
        let mut scenery = dark();
        let texture = add_texture(&mut scenery, [2, 1], |x, _| [x as u8 * 200, 0, 0, 255]);
        Arc::make_mut(&mut scenery.textures[texture]).wrap[0] = wrap;
        screen(
            &mut scenery,
            square(),
            unlit(texture, Mapping::Planar { repeat: [1.5; 2], offset: [0.0; 2] }),
        );
        let reds: Vec<_> = take(&scenery, [12, 12], PLAIN).color[..12]
            .iter()
            .step_by(2)
            .map(|color| color[0] / 200)
            .collect();
        assert_eq!(reds, texels, "{wrap:?}");
    }
}

/// Black and white in equal parts are half the light, which is 188 and not 128.
#[test]
fn blends_are_of_linear_light() {
    let mut far = dark();
    let checks =
        add_texture(&mut far, [64, 64], |x, y| if (x + y) % 2 == 0 { [255; 4] } else { [0, 0, 0, 255] });
    screen(&mut far, square(), unlit(checks, Mapping::Uv));
    assert_eq!(take(&far, [5, 5], PLAIN).color, [[188; 3]; 25]);

    let mut near = dark();
    let halves = add_texture(&mut near, [2, 1], |x, _| if x == 0 { [255; 4] } else { [0, 0, 0, 255] });
    Arc::make_mut(&mut near.textures[halves]).smooth = true;
    screen(&mut near, square(), unlit(halves, Mapping::Uv));
    assert!(take(&near, [9, 9], PLAIN).color[40][0].abs_diff(188) <= 1);

    let mut edge = dark();
    add(&mut edge, Figure::Plane, [5.0, 5.0, 0.0], Pose::translation(5.001, 0.0, -1.0), matt([1.0; 3]));
    let picture = take(&edge, [3, 3], Quality { samples: 200, ..PLAIN });
    assert!(picture.color[4][0].abs_diff(188) <= 3, "{:?}", picture.color);
    assert_eq!(
        (&picture.segmentation[3..6], picture.color[3][0], picture.color[5][0]),
        (&[-1, -1, 0][..], 0, 255)
    );
}

#[test]
fn lamps_add_by_the_cosine_their_distance_and_their_cone() {
    let (mut scenery, lens) =
        (Scenery { ambient: [0.05; 3], headlight: [0.1; 3], ..dark() }, Lens::with_fovy(1.5, [15, 15]));
    wall(&mut scenery, 2.0, Material { emission: [0.02; 3], ..matt([0.8; 3]) });
    scenery.lights = vec![
        lamp(Beam::Parallel, [0.0; 3], [0.6, 0.0, -0.8], 0.2),
        lamp(Beam::Parallel, [0.0; 3], [0.0, 0.0, 1.0], 5.0),
        Light { attenuation: [0.5, 0.2, 1.0], ..lamp(Beam::Point, [1.0, 0.0, -1.0], [1.0; 3], 0.5) },
        lamp(Beam::Spot { fade: [0.2, 0.5], exponent: 3.0 }, [0.0, 0.5, 0.0], [0.0, 0.0, -1.0], 0.3),
    ];
    let picture = take_on(&cpu(), &scenery, &camera([15, 15], PLAIN), &Pose::identity(), &lens);
    for (pixel, color) in picture.color.iter().enumerate() {
        let [point, spot] =
            [2, 3].map(|light| scenery.lights[light].position - direction(&lens, 15, pixel) * 2.0);
        let (distance, cosine) = (point.norm(), spot.normalize().z);
        let cone = ((cosine - 0.5f64.cos()) / (0.2f64.cos() - 0.5f64.cos())).clamp(0.0, 1.0) * cosine.powi(3);
        let lamps = 0.5 / distance / (0.5 + 0.2 * distance + distance * distance) + 0.3 * cone * cosine;
        assert!((f64::from(color[1]) - byte(0.02 + 0.8 * (0.05 + 0.1 + 0.2 * 0.8 + lamps))).abs() < 0.6);
    }
}

#[test]
fn a_shadow_falls_where_the_lamp_is_hidden() {
    let (mut scenery, lens) = (Scenery { ambient: [0.1; 3], ..dark() }, Lens::with_fovy(1.2, [31, 31]));
    wall(&mut scenery, 3.0, matt([1.0; 3]));
    // Out of the camera's view, and one behind the lamp.
    let (ball, sun) = (Vector::new(-3.0, 0.0, 0.0), Vector::new(1.0, 0.0, -1.0).normalize());
    add(&mut scenery, Figure::Sphere, [0.7; 3], ball.into(), matt([1.0; 3]));
    wall(&mut scenery, -5.0, matt([1.0; 3]));
    scenery.lights.push(lamp(Beam::Parallel, [0.0; 3], sun.into(), 0.5));
    for shadows in [false, true] {
        let picture = take_on(
            &cpu(),
            &scenery,
            &camera([31, 31], Quality { shadows, ..PLAIN }),
            &Pose::identity(),
            &lens,
        );
        for (pixel, color) in picture.color.iter().enumerate() {
            let apart = (direction(&lens, 31, pixel) * 3.0 - ball).cross(&sun).norm();
            let light = if shadows && apart < 0.7 { 0.1 } else { 0.1 - 0.5 * sun.z };
            assert!((apart - 0.7).abs() < 0.01 || (f64::from(color[0]) - byte(light)).abs() < 0.6);
        }
    }
}

#[test]
fn glass_blends_and_holes_are_not_there() {
    let mut scenery = dark();
    wall(&mut scenery, 3.0, matt([0.0, 0.0, 1.0]));
    wall(&mut scenery, 2.0, Material { opacity: 0.25, ..matt([1.0, 0.0, 0.0]) });
    wall(&mut scenery, 0.5, Material { opacity: 0.0, ..matt([1.0; 3]) });
    let mask = add_texture(&mut scenery, [2, 1], |x, _| [0, 255, 0, if x == 0 { 200 } else { 100 }]);
    screen(&mut scenery, square(), Material { cutoff: Some(0.5), ..unlit(mask, Mapping::Uv) });
    let picture = take(&scenery, [4, 4], PLAIN);
    assert_eq!(
        [picture.color[0], picture.color[3]],
        [[0, 255, 0], [byte(0.25).round() as u8, 0, byte(0.75).round() as u8]]
    );
    assert_eq!(picture.segmentation[..4], [3, 3, 1, 1]);
    // A lidar finds the same surfaces.
    let rays = rollcage_render::Rays::Grid { xs: vec![-0.5, 0.5], ys: vec![0.0] };
    assert_eq!(crate::geometry::cast(&cpu(), &scenery, rays, &Pose::identity(), 9.0), [(1.0, 3), (2.0, 1)]);
}

#[test]
fn a_mirror_shows_what_is_behind_the_camera() {
    let mut scenery = dark();
    wall(&mut scenery, 1.0, Material { reflectance: 0.25, unlit: true, ..matt([0.0, 1.0, 0.0]) });
    add(
        &mut scenery,
        Figure::Box,
        [9.0, 9.0, 0.1],
        Pose::translation(0.0, 0.0, 1.0),
        Material { unlit: true, ..matt([1.0, 0.0, 0.0]) },
    );
    assert_eq!(take(&scenery, [1, 1], PLAIN).color, [[0, 255, 0]]);
    let picture = take(&scenery, [1, 1], Quality { effects: true, ..PLAIN });
    assert_eq!(
        (picture.color[0], picture.depth[0]),
        ([0.25, 0.75, 0.0].map(|share| byte(share).round() as u8), 1.0)
    );
}

#[test]
fn triangles_have_their_own_materials_and_corners_their_own_colours() {
    let mut scenery = dark();
    scenery.materials = vec![matt([1.0, 0.0, 1.0]), matt([0.0, 1.0, 1.0])];
    let colors = vec![[1.0, 1.0, 0.0], [1.0; 3], [1.0; 3], [1.0, 1.0, 0.0]];
    screen(&mut scenery, Skin { materials: vec![0, 1], colors, ..square() }, matt([0.0; 3]));
    let [left, right] = [0.25, 0.75].map(|share| byte(share).round() as u8);
    let picture = take(&scenery, [2, 2], PLAIN);
    assert_eq!([picture.color[0], picture.color[3]], [[0, 255, left], [255, 0, right]]);
}

#[test]
fn the_sky_is_in_the_world_s_axes() {
    let mut scenery = dark();
    let faces = add_texture(&mut scenery, [4, 24], |_, y| [40 * (y / 4) as u8, 0, 0, 255]);
    let look = |scenery: &Scenery, ahead: Vector| {
        let pose = Pose::face_towards(&Default::default(), &(-ahead).into(), &Vector::new(0.3, 0.5, 0.8));
        take_on(&cpu(), scenery, &camera([1, 1], PLAIN), &pose, &Lens::with_fovy(0.1, [1, 1])).color[0][0]
    };
    let axes = [Vector::x(), -Vector::x(), Vector::y(), -Vector::y(), Vector::z(), -Vector::z()];
    scenery.sky = Sky::Cube(faces);
    assert_eq!(axes.map(|ahead| look(&scenery, ahead)), [0, 40, 80, 120, 160, 200]);
    scenery.sky = Sky::Gradient { top: [linear(0.8); 3], bottom: [0.0; 3] };
    assert_eq!(axes.map(|ahead| look(&scenery, ahead)), [102, 102, 102, 102, 204, 0]);
}
