use std::sync::Arc;

use fastrand::Rng;
use rollcage_kernels::{Bind, Layout, Quat, Stage, Vec3};
use rollcage_render::{
    Assets, Caster, Error, Frame, Lens, Photographer, Quality, Rays, Sensor, Shot, Still, World,
};
use rollcage_scene::model::{Pose, Vector};
use rollcage_scene::scenery::{Figure, Follow};

use crate::support::{add, add_mesh, add_texture, between, camera, cpu, dark, jumble, matt, torus};

#[test]
fn r4_each_world_of_a_batch_is_seen_as_if_alone() {
    let (mut scenery, mut rng, worlds, size) = (jumble(4), Rng::with_seed(4), 19, [14, 11]);
    scenery.frames.push(Pose::identity());
    scenery.visuals.iter_mut().skip(1).step_by(2).for_each(|visual| visual.frame = 1);
    let stripes = add_texture(&mut scenery, [2, 1], |x, _| [200 * x as u8, 90, 30, 255]);
    let (device, scenery, mut layout) = (cpu(), Arc::new(scenery), Layout::new(2));
    let (draws, wanted) = (layout.reals("draws", 4), layout.reals("wanted", 1));
    let rows = layout.reals("world", World::rows(&scenery));
    let mut state = device.buffer(&layout, worlds).unwrap();
    state.write(draws, &(0..4 * worlds).map(|_| between(&mut rng, 0.3, 1.0)).collect::<Vec<_>>()).unwrap();
    let (pose, lens) = (Pose::translation(0.0, 0.0, 7.0), Lens::with_fovy(1.0, size));
    let shot = |k: &rollcage_kernels::Context<_>| {
        let (mut world, draw) = (World::new(&scenery), k.get_vec3(draws));
        world.frames[1] = Frame {
            position: draw,
            rotation: Quat::from_axis_angle(Vec3::new(0.0, 0.0, 1.0), k.get(draws, 3)),
        };
        for look in world.visuals.iter_mut().step_by(3) {
            (look.size, look.color, look.recolor, look.shown) = (draw, draw, draw.x, draw.y.gt(0.5));
            look.texture = draw.z.gt(0.6).select_int(stripes as i32, -1);
        }
        (world.lights[0].direction, world.sky, world.ambient) = (-draw, draw, draw * 0.3);
        Shot { wanted: k.get(wanted, 0).gt(0.0), pose: (&pose).into(), lens: lens.values(), world }
    };
    let (assets, sensor) = (
        Assets::new(&device, scenery.clone()).unwrap(),
        camera(size, Quality { shadows: true, ..Quality::default() }),
    );
    let mut caster = Caster::new(&assets, &sensor, worlds, shot).unwrap();
    state.write(wanted, &(0..worlds).map(|world| f64::from(world != 5)).collect::<Vec<_>>()).unwrap();
    caster.cast([Bind::Read(&state), Bind::Nothing]).unwrap();
    let mut store = device.program(vec![Stage::recorded("store", |k| shot(k).world.store(k, rows))]).unwrap();
    store.run(worlds, [Bind::Nothing, Bind::Nothing, Bind::Write(&mut state)]).unwrap();

    let (stills, pixels) = (state.read(rows).unwrap(), size[0] * size[1]);
    let colors = caster.buffer().read(caster.film().color.unwrap()).unwrap();
    let visuals = caster.buffer().read(caster.film().segmentation.unwrap()).unwrap();
    let mut photographer = Photographer::new(&assets, &sensor).unwrap();
    for (world, still) in stills.chunks(rows.len()).enumerate() {
        let (colors, visuals) = (&colors[world * pixels..][..pixels], &visuals[world * pixels..][..pixels]);
        if world == 5 {
            assert!(colors.iter().all(|color| *color == 0), "a world that is not wanted keeps its film");
            continue;
        }
        let alone = photographer.take(&Still::from_rows(still.to_vec()), &pose, &lens).unwrap();
        assert_eq!(alone.segmentation, visuals);
        for (color, alone) in colors.iter().zip(alone.color) {
            assert!(color.to_le_bytes().into_iter().zip(alone).all(|(a, b)| a.abs_diff(b) <= 1));
        }
    }
    assert_ne!(visuals[..pixels], visuals[pixels..2 * pixels]);
}

#[test]
fn a_mesh_is_stored_once_and_costs_a_world_nothing() {
    let scenery = |steps: u32, copies: usize| {
        let mut scenery = dark();
        let ring = add_mesh(&mut scenery, torus(steps));
        (0..copies).for_each(|_| add(&mut scenery, ring, [1.0; 3], Pose::identity(), matt([1.0; 3])));
        Arc::new(scenery)
    };
    let bytes = |steps, copies| Assets::new(&cpu(), scenery(steps, copies)).unwrap().bytes();
    assert!(bytes(60, 1) > 60 * 60 * 2 * 36 && bytes(60, 20) < bytes(60, 1) + 4000);
    let values = |steps| Caster::values_per_world(&scenery(steps, 1), &camera([64, 64], Quality::default()));
    assert_eq!(values(4), values(60));
}

#[test]
fn what_cannot_fit_is_refused_with_its_size() {
    let scenery = Arc::new(dark());
    let assets = Assets::new(&cpu(), scenery.clone()).unwrap();
    let shot = |_: &_| Shot {
        wanted: true.into(),
        pose: (&Pose::identity()).into(),
        lens: [1.0.into(); 4],
        world: World::new(&scenery),
    };
    for (side, worlds) in [(4000, 100_000), (1_000_000, 1), (usize::MAX, 1)] {
        let sensor =
            Sensor { depth: true, ..Sensor::new(Rays::Camera { width: side, height: side }, 0.1, 9.0) };
        let Err(Error::TooLarge(message)) = Caster::new(&assets, &sensor, worlds, shot) else {
            panic!("{side} fits")
        };
        assert!(
            message.contains(&format!("{side} × {side}")) && message.contains("GB are needed"),
            "{message}"
        );
        assert!(worlds > 1 || matches!(Photographer::new(&assets, &sensor), Err(Error::TooLarge(_))));
    }
}

#[test]
fn a_camera_is_fixed_to_its_frame_or_tracks_it_or_faces_another() {
    let mut scenery = dark();
    scenery.frames.extend([Pose::new(Vector::x(), Vector::z() * 0.5), Pose::identity()]);
    add(&mut scenery, Figure::Box, [0.1, 0.2, 0.3], Pose::identity(), matt([1.0; 3]));
    scenery.visuals[0].frame = 2;
    let (moved, target) = (
        Pose::new(Vector::y() * 3.0, Vector::x()),
        Pose::new(Vector::new(5.0, 1.0, 2.0), Vector::z() * std::f64::consts::FRAC_PI_2),
    );
    let (still, place) =
        (Still::posed(&scenery, &[Pose::identity(), moved, target]), Pose::new(Vector::z(), Vector::y()));
    let is_near = |a: Pose, b: Pose| (a.to_matrix() - b.to_matrix()).abs().max() < 1e-6;
    assert!(is_near(still.mount(&scenery, 1, &place, Follow::Fixed), moved * place));
    assert!(is_near(
        still.mount(&scenery, 1, &place, Follow::Track),
        Pose::translation(-1.0, 3.0, 0.0) * scenery.frames[1] * place
    ));
    let (eye, at) = ((moved * place).translation.vector, target.translation.vector);
    let facing = Pose::look_at_rh(&eye.into(), &at.into(), &Vector::z()).inverse();
    assert!(is_near(still.mount(&scenery, 1, &place, Follow::Target(2)), facing));
    let [low, high] = still.bounds(&Assets::new(&cpu(), Arc::new(scenery)).unwrap(), 0).unwrap();
    assert!((low - Vector::new(4.8, 0.9, 1.7)).norm() + (high - Vector::new(5.2, 1.1, 2.3)).norm() < 1e-9);
}
