use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use rollcage_kernels::{Bind, Layout, Quat, Vec3};
use rollcage_render::{Assets, Caster, Frame, Lens, Quality, Shot, World};
use rollcage_rigid::{Physics, Settings};
use rollcage_scene::{Import, Scene, model};
use serde_json::{Value, from_value};

use crate::support::{FAR, camera, cpu};

const SIDE: usize = 96;

/// From the file and the joint positions alone, with our own kinematics. Returns the share of pixels that agree.
fn agrees_with_mj_ray(file: &str) -> f64 {
    let (folder, lens) = (Path::new(env!("CARGO_MANIFEST_DIR")), Lens::with_fovy(1.0, [SIDE; 2]));
    let python =
        std::env::var_os("ROLLCAGE_TEST_PYTHON").expect("ROLLCAGE_TEST_PYTHON names a Python with MuJoCo");
    let mut oracle = Command::new(python);
    oracle.args([folder.join("tests/rays/oracle.py"), folder.join(file)]);
    let output = oracle.args([SIDE.to_string(), lens.fx.to_string()]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let answer: Value = serde_json::from_slice(&output.stdout).unwrap();

    let scene = Scene::load(folder.join(file), &Import::default()).unwrap();
    let (model, mut layout) = (Arc::new(scene.compile().unwrap()), Layout::new(2));
    let scenery = Arc::new(scene.scenery(&model).unwrap());
    assert_eq!(answer["geoms"], scenery.visuals.len(), "{file}");
    let device = cpu();
    let physics = Physics::new(model.clone(), &Settings::default(), &mut layout).unwrap();
    let (assets, mut state) =
        (Assets::new(&device, scenery.clone()).unwrap(), device.buffer(&layout, 1).unwrap());
    let (mut pixels, mut alike, mut tied, mut as_deep, mut on_robot) = (0, 0, 0, 0, 0);
    for view in answer["views"].as_array().unwrap() {
        let numbers = |key: &str| from_value::<Vec<f64>>(view[key].clone()).unwrap();
        let (groups, at) = (numbers("groups"), numbers("pose"));
        let pose = Frame {
            position: Vec3::new(at[0], at[1], at[2]),
            rotation: Quat { w: at[3].into(), v: Vec3::new(at[4], at[5], at[6]) },
        };
        let sensor = rollcage_render::Sensor { near: 0.0, ..camera([SIDE; 2], Quality::default()) };
        let caster = Caster::new(&assets, &sensor, 1, |k| {
            let (snapshot, mut world) = (physics.snapshot(k), World::new(&scenery));
            for (body, frame) in world.frames.iter_mut().enumerate().skip(1) {
                let body = model::Frame::Body(body);
                *frame =
                    Frame { position: snapshot.frame(body).position, rotation: snapshot.orientation(body) };
            }
            for (look, visual) in world.visuals.iter_mut().zip(&scenery.visuals) {
                look.shown = groups.contains(&visual.group.into()).into();
            }
            Shot { wanted: true.into(), pose, lens: lens.values(), world }
        });
        let mut caster = caster.unwrap();
        state.write(physics.state().qpos, &numbers("qpos")).unwrap();
        caster.cast([Bind::Read(&state), Bind::Nothing]).unwrap();
        let depths = caster.buffer().read(caster.film().depth.unwrap()).unwrap();
        let visuals = caster.buffer().read(caster.film().segmentation.unwrap()).unwrap();
        let ties: Vec<Vec<i32>> = from_value(view["ties"].clone()).unwrap();
        for (((depth, visual), ties), (wanted, geom)) in
            depths.into_iter().zip(visuals).zip(ties).zip(numbers("depths").into_iter().zip(numbers("geoms")))
        {
            let (wanted, geom) = if (0.0..FAR).contains(&wanted) { (wanted, geom as i32) } else { (FAR, -1) };
            pixels += 1;
            alike += usize::from(visual == geom && (depth - wanted).abs() < 1e-4);
            tied += usize::from(visual != geom && ties.contains(&visual) && (depth - wanted).abs() < 1e-4);
            as_deep += usize::from((depth - wanted).abs() < 1e-4);
            on_robot += usize::from(geom >= 0 && scenery.visuals[geom as usize].frame > 0);
        }
    }
    println!(
        "{file}: {} of {pixels} pixels differ, {tied} by a tie and {} in depth; {on_robot} show the robot",
        pixels - alike,
        pixels - as_deep
    );
    assert!(on_robot > 1000 && (alike + tied) * 1000 >= pixels * 995);
    alike as f64 / pixels as f64
}

#[test]
#[ignore = "needs MuJoCo; run by `cargo xtask test`"]
fn every_shape_is_where_mujoco_finds_it() {
    agrees_with_mj_ray("tests/rays/shapes.xml");
}

#[test]
#[ignore = "needs MuJoCo and the corpus; run by `cargo xtask test`"]
fn corpus_robots_are_where_mujoco_finds_them() {
    let scenes = [
        "mjcf/bitcraze_crazyflie_2/scene",
        "mjcf/google_barkour_vb/scene",
        "mjcf/google_barkour_vb/scene_hfield_mjx",
        "mjcf/skydio_x2/scene",
        "mjcf/trs_so_arm100/scene",
        "mjcf/ufactory_xarm7/scene",
        "mjcf-no-visuals/franka_emika_panda/scene",
        "mjcf-no-visuals/unitree_go1/scene",
    ];
    let shares = scenes.map(|scene| agrees_with_mj_ray(&format!("../../shared/corpus/{scene}.xml")));
    assert!(shares.iter().sum::<f64>() / scenes.len() as f64 >= 0.995, "{shares:?}");
}
