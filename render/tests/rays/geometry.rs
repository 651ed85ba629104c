use std::f64::consts::{PI, SQRT_2};
use std::sync::Arc;

use fastrand::Rng;
use rollcage_kernels::{Bind, Device};
use rollcage_render::{Assets, Caster, Lens, Quality, Rays, Sensor, Shot, World};
use rollcage_scene::Scenery;
use rollcage_scene::model::{HeightField, Pose, Vector};
use rollcage_scene::scenery::{Figure, Material, Visual};

use crate::support::{FAR, add, add_mesh, anywhere, between, camera, cpu, dark, direction, jumble, matt};
use crate::support::{square, take, take_on, torus};

/// The ranges and visuals of one world's rays.
pub(crate) fn cast(device: &Device, scenery: &Scenery, rays: Rays, pose: &Pose, far: f64) -> Vec<(f64, i32)> {
    let assets = Assets::new(device, Arc::new(scenery.clone())).unwrap();
    let sensor = Sensor { range: true, segmentation: true, ..Sensor::new(rays, 0.0, far) };
    let shot = |_: &_| Shot {
        wanted: true.into(),
        pose: pose.into(),
        lens: [1.0.into(); 4],
        world: World::new(scenery),
    };
    let mut caster = Caster::new(&assets, &sensor, 1, shot).unwrap();
    caster.cast([Bind::Nothing, Bind::Nothing]).unwrap();
    let (buffer, film) = (caster.buffer(), caster.film());
    buffer
        .read(film.range.unwrap())
        .unwrap()
        .into_iter()
        .zip(buffer.read(film.segmentation.unwrap()).unwrap())
        .collect()
}

#[test]
fn r1_depth_is_along_the_axis_and_range_along_the_ray() {
    let mut scenery = dark();
    add(&mut scenery, Figure::Plane, [0.0, 2.1, 0.0], Pose::translation(0.0, 0.0, -2.0), matt([1.0; 3]));
    let lens = Lens { fx: 10.0, fy: 10.0, cx: 10.0, cy: 12.0 };
    let picture = take_on(&cpu(), &scenery, &camera([21, 23], Quality::default()), &Pose::identity(), &lens);
    assert!(picture.depth[2 * 21..].iter().all(|depth| *depth == 2.0));
    assert!((f64::from(picture.range[12 * 21]) - 2.0 * SQRT_2).abs() < 1e-6);
    assert_eq!((picture.depth[3], picture.range[3], picture.segmentation[3]), (FAR as f32, FAR as f32, -1));
}

#[test]
fn r2_a_point_lands_on_its_pixel() {
    let mut scenery = dark();
    add(&mut scenery, Figure::Sphere, [0.001; 3], Pose::translation(0.1, -0.05, -1.0), matt([1.0; 3]));
    let lens = Lens { fx: 400.0, fy: 380.0, cx: 350.0, cy: 200.0 };
    let picture =
        take_on(&cpu(), &scenery, &camera([640, 480], Quality::default()), &Pose::identity(), &lens);
    let hits: Vec<_> = (0..640 * 480).filter(|pixel| picture.segmentation[*pixel] == 0).collect();
    assert_eq!(hits, [219 * 640 + 390]);

    let lens = Lens::with_fovy(60f64.to_radians(), [640, 480]);
    assert!((lens.fx - 415.69).abs() < 0.01 && lens.fx == lens.fy);
    assert_eq!((lens.cx, lens.cy), (319.5, 239.5));
}

#[test]
fn p5_no_ray_misses_a_height_field() {
    let (rows, columns, mut rng) = (9, 17, Rng::with_seed(5));
    let heights: Vec<f64> =
        (0..rows * columns).map(|at| (at % columns) as f64 / 20.0 + 0.1 * rng.f64()).collect();
    let field = HeightField {
        name: String::new(),
        rows,
        columns,
        size: [2.0, 1.0, 0.8, 0.1],
        heights: heights.clone(),
    };
    for ground in [Pose::identity(), Pose::new(Vector::new(31.0, -12.5, 0.25), Vector::z() * 0.7)] {
        let mut scenery = dark();
        scenery.height_fields.push(Arc::new(field.clone()));
        add(&mut scenery, Figure::HeightField(0), [1.0; 3], ground, matt([1.0; 3]));
        // Every inner vertex, the middle of every edge, and the centre of every cell, which is on its diagonal.
        let halves = |count: usize| (1..2 * count - 2).collect::<Vec<_>>();
        let places =
            |count: usize, half: f64| halves(count).iter().map(|at| *at as f64 / 8.0 - half).collect();
        let rays = Rays::Grid { xs: places(columns, 2.0), ys: places(rows, 1.0) };
        let found = cast(&cpu(), &scenery, rays, &(ground * Pose::translation(0.0, 0.0, 1.75)), 5.0);
        let points = halves(rows).into_iter().flat_map(|y| halves(columns).into_iter().map(move |x| (x, y)));
        for ((x, y), (range, _)) in points.zip(found) {
            let height =
                0.4 * (heights[y / 2 * columns + x / 2] + heights[y.div_ceil(2) * columns + x.div_ceil(2)]);
            assert!((range - (1.75 - height)).abs() < 1e-5, "{range} at {x}, {y}");
        }
    }
}

/// Negative inside a primitive, and positive outside.
fn gauge(visual: &Visual, point: Vector) -> f64 {
    let (p, size) = (visual.pose.inverse_transform_point(&point.into()).coords, visual.size);
    match visual.figure {
        Figure::Sphere => p.norm() - size.x,
        Figure::Capsule => Vector::new(p.x, p.y, (p.z.abs() - size.y).max(0.0)).norm() - size.x,
        Figure::Ellipsoid => p.component_div(&size).norm() - 1.0,
        Figure::Cylinder => (p.xy().norm() - size.x).max(p.z.abs() - size.y),
        _ => (p.abs() - size).max(),
    }
}

/// Each of these gauges is convex along a ray: find its least value, and then where it first is zero.
fn first_inside(visual: &Visual, origin: Vector, direction: Vector) -> (f64, f64) {
    let at = |distance: f64| gauge(visual, origin + direction * distance);
    let (mut low, mut high) = (0.0, FAR);
    for _ in 0..60 {
        let third = (high - low) / 3.0;
        if at(low + third) < at(high - third) { high -= third } else { low += third }
    }
    let (least, mut low) = (at(high), 0.0);
    for _ in 0..50 {
        let middle = 0.5 * (low + high);
        if at(middle) < 0.0 { high = middle } else { low = middle }
    }
    (least, high)
}

#[test]
fn rays_enter_each_primitive_where_its_equation_says() {
    let (mut rng, lens) = (Rng::with_seed(1), Lens::with_fovy(0.8, [25, 25]));
    for figure in [Figure::Sphere, Figure::Capsule, Figure::Ellipsoid, Figure::Cylinder, Figure::Box] {
        for round in 0..4 {
            // In the first round some rays run along the shape's axes.
            let turn = if round == 0 { Pose::identity() } else { anywhere(&mut rng, 0.3) };
            let (mut scenery, size) = (dark(), [0; 3].map(|_| between(&mut rng, 0.3, 0.9)));
            add(&mut scenery, figure, size, Pose::translation(0.0, 0.0, -3.0) * turn, matt([1.0; 3]));
            let sensor = Sensor { color: None, ..camera([25, 25], Quality::default()) };
            let picture = take_on(&cpu(), &scenery, &sensor, &Pose::identity(), &lens);
            assert!(picture.segmentation.iter().filter(|visual| **visual == 0).count() > 20);
            for (pixel, depth) in picture.depth.iter().enumerate() {
                let (least, entry) =
                    first_inside(&scenery.visuals[0], Vector::zeros(), direction(&lens, 25, pixel));
                let wanted = if least < 0.0 { entry } else { FAR };
                assert!(
                    least.abs() < 1e-3 || (f64::from(*depth) - wanted).abs() < 2e-5,
                    "{figure:?}: {depth}, not {wanted}"
                );
            }
        }
    }
}

#[test]
fn the_tree_finds_what_trying_every_triangle_finds() {
    let (mut rng, mut skin, mut scenery) = (Rng::with_seed(2), torus(14), dark());
    // Triangles of every size, many in one place, and some with no area.
    for number in 0..300 {
        let (centre, reach) = (anywhere(&mut rng, 1.5).translation.vector, 0.5f64.powi(number % 12));
        let first = skin.positions.len() as u32;
        skin.positions.extend(
            [0; 3].map(|_| <[f32; 3]>::from((centre + anywhere(&mut rng, reach).translation.vector).cast())),
        );
        skin.triangles.extend([[first, first + 1, first + 2], [first, first, first + 1], [0, 1, 14]]);
    }
    (skin.normals, skin.uvs) = Default::default();
    let (size, pose) = ([0.5, 1.0, 0.8], Pose::translation(0.0, 0.0, -3.0) * anywhere(&mut rng, 0.1));
    let figure = add_mesh(&mut scenery, skin.clone());
    add(&mut scenery, figure, size, pose, matt([1.0; 3]));
    let lens = Lens::with_fovy(0.9, [40, 40]);
    let picture = take_on(&cpu(), &scenery, &camera([40, 40], Quality::default()), &Pose::identity(), &lens);

    let place = |corner: u32| -> Vector {
        Vector::from(skin.positions[corner as usize].map(f64::from)).component_mul(&Vector::from(size))
    };
    let triangles: Vec<_> = skin
        .triangles
        .iter()
        .map(|corners| corners.map(|at| pose * place(at) + pose.translation.vector))
        .collect();
    assert!(picture.segmentation.iter().filter(|visual| **visual == 0).count() > 400);
    for (pixel, depth) in picture.depth.iter().enumerate() {
        let hits = triangles.iter().filter_map(|[a, b, c]| {
            let found = nalgebra::Matrix3::from_columns(&[a - b, a - c, direction(&lens, 40, pixel)])
                .try_inverse()?
                * a;
            (found.min() >= 0.0 && found.x + found.y <= 1.0).then_some(found.z)
        });
        let wanted = hits.fold(FAR, f64::min);
        assert!((f64::from(*depth) - wanted).abs() < 1e-4, "{depth}, not {wanted}, at {pixel}");
    }
}

#[test]
fn a_one_sided_triangle_is_seen_from_its_front_alone() {
    for (two_sided, turn, is_seen) in [(false, 0.0, true), (false, PI, false), (true, PI, true)] {
        let mut scenery = dark();
        let figure = add_mesh(&mut scenery, square());
        let pose = Pose::new(Vector::z() * -0.5, Vector::x() * turn);
        add(&mut scenery, figure, [1.0; 3], pose, Material { two_sided, ..matt([1.0; 3]) });
        assert_eq!(
            take(&scenery, [5, 5], Quality::default()).segmentation,
            [if is_seen { 0 } else { -1 }; 25]
        );
    }
}

/// A fan of a single ray has strips that are as narrow as they can be, and a camera's are wholly different.
#[test]
fn strips_lose_no_hit_of_a_fan_a_grid_or_a_camera() {
    let (scenery, mut rng) = (jumble(3), Rng::with_seed(3));
    let assets = Assets::new(&cpu(), Arc::new(scenery.clone())).unwrap();
    let mut single =
        rollcage_render::Photographer::new(&assets, &camera([1, 1], Quality::default())).unwrap();
    let still = rollcage_render::Still::posed(&scenery, &[]);
    // So wide a pixel that its strips hold all that is in front.
    let wide = Lens { fx: 1e-3, fy: 1e-3, cx: 0.0, cy: 0.0 };
    let mut check = |pose: &Pose, origin: Vector, ahead: Vector, far: f64, (range, visual): (f64, i32)| {
        let from =
            pose * Pose::face_towards(&origin.into(), &(origin - ahead).into(), &Vector::new(0.3, 0.5, 0.8));
        let picture = single.take(&still, &from, &wide).unwrap();
        let wanted = f64::from(picture.range[0]).min(far);
        assert!(
            range < 0.01 || (range - wanted).abs() < 1e-3 * wanted,
            "{range} on {visual}, not {picture:?}"
        );
        visual >= 0
    };
    let spread = |count: usize, low: f64, high: f64| {
        (0..count).map(|at| low + (high - low) * at as f64 / count as f64).collect::<Vec<_>>()
    };
    let mut hits = 0;
    for (columns, rows, far) in [(90, 1, 3.0), (21, 2, 9.0), (19, 9, 4.0), (2, 30, 9.0)] {
        let (pose, azimuths, elevations) =
            (anywhere(&mut rng, 1.0), spread(columns, -PI, PI), spread(rows, -0.6, 1.2));
        let found = cast(
            &cpu(),
            &scenery,
            Rays::Fan { azimuths: azimuths.clone(), elevations: elevations.clone() },
            &pose,
            far,
        );
        for (place, found) in found.into_iter().enumerate() {
            let (left, up) = (azimuths[place % columns], elevations[place / columns]);
            let ahead = Vector::new(left.cos() * up.cos(), left.sin() * up.cos(), up.sin());
            hits += usize::from(check(&pose, Vector::zeros(), ahead, far, found));
        }
        let (xs, ys) = (spread(columns, 2.0, -2.0), spread(rows, -2.0, 2.0));
        for (place, found) in
            cast(&cpu(), &scenery, Rays::Grid { xs: xs.clone(), ys: ys.clone() }, &pose, far)
                .into_iter()
                .enumerate()
        {
            hits += usize::from(check(
                &pose,
                Vector::new(xs[place % columns], ys[place / columns], 0.0),
                -Vector::z(),
                far,
                found,
            ));
        }
        let lens = Lens { fx: 9.0, fy: 12.0, cx: 4.0, cy: 9.0 };
        let picture = take_on(&cpu(), &scenery, &camera([18, 13], Quality::default()), &pose, &lens);
        for (pixel, range) in picture.range.iter().enumerate() {
            let found = (f64::from(*range), picture.segmentation[pixel]);
            hits += usize::from(check(&pose, Vector::zeros(), direction(&lens, 18, pixel), FAR, found));
        }
    }
    assert!(hits > 500, "{hits}");
}
