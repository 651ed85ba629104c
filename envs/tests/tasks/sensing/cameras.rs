use rollcage_contract::{Encoding, ImageKind, VecEnv};

use super::{DRIFT, EYE, WALL, metres, model, rig};
use crate::support::{Rig, assert_near, mean_and_deviation};

/// Half a count of rounding, and as much again for single precision.
const COUNT: f64 = 1e-4;

#[test]
fn r1_depth_is_along_the_axis_and_range_along_the_ray() {
    let rig = rig(WALL, 1, &[EYE, "cameras.eye = { fx = 2, outputs = ['depth', 'range'] }"]);
    assert_near(&metres(&rig.image("eye.depth")[0]), &[2.0; 15], COUNT);
    let ranges = [8.0, 5.0, 4.0, 5.0, 8.0].map(f64::sqrt);
    assert_near(&metres(&rig.image("eye.range")[0])[5..10], &ranges, COUNT);
}

#[test]
fn r1_a_miss_is_full_scale_and_label_zero() {
    let camera = "cameras.eye = { position = [0, 3, 0], resolution = [3, 1], outputs = ['depth', 'segmentation'], far = 5 }";
    let rig = rig(r#"<geom name="ball" pos="2.5 3 0" size="0.5"/>"#, 1, &[camera]);
    assert_eq!(rig.image("eye.depth")[0], [255, 102, 255]);
    let Some(Encoding::Labels { names }) = &rig.task.contract().images[1].encoding else {
        panic!("no labels")
    };
    let ball = names.iter().position(|name| name == "ball").unwrap() as u8 + 1;
    assert_eq!(rig.image("eye.segmentation")[0], [0, ball, 0]);
}

#[test]
fn more_than_255_shapes_take_two_bytes_of_segmentation() {
    let balls: String =
        (0..300).map(|at| format!(r#"<geom name="b{at}" pos="2 {at} 0" size="0.1"/>"#)).collect();
    let camera = "cameras.eye = { position = [0, 299, 0], resolution = [1, 1], outputs = ['segmentation'] }";
    assert_eq!(rig(&balls, 1, &[camera]).image("eye.segmentation")[0], 300_u16.to_be_bytes());
}

#[test]
fn r2_intrinsics_put_a_point_at_its_pixel() {
    let lens = "cameras.eye = { resolution = [640, 480], fx = 400, fy = 380, cx = 350, cy = 200 }";
    let rig = rig(r#"<geom pos="1 -0.1 -0.05" size="0.001"/>"#, 1, &[EYE, lens]);
    let depths = metres(&rig.image("eye.depth")[0]);
    let hits: Vec<_> =
        (0..depths.len()).filter(|at| depths[*at] < 2.0).map(|at| (at % 640, at / 640)).collect();
    assert_eq!(hits, [(390, 219)]);
}

#[test]
fn r2_the_contract_has_the_lens_and_mount_of_a_models_camera() {
    let model = model(WALL, &["cameras.own = { resolution = [640, 480], rate = 5 }"]).unwrap();
    let image = &model.contract().images[0];
    let (lens, mount) = (image.intrinsics.unwrap(), image.mount.as_ref().unwrap());
    assert_eq!(
        (image.name.as_str(), image.shape, image.kind),
        ("own.color", [480, 640, 3], Some(ImageKind::Color))
    );
    assert_near(
        &[lens.fx, lens.fy, lens.cx, lens.cy, image.rate_hz.unwrap()],
        &[415.7, 415.7, 319.5, 239.5, 5.0],
        0.01,
    );
    assert_eq!(mount.parent, "cart");
    assert_near(&[mount.orientation[0].abs()], &[1.0], 1e-12);
}

#[test]
fn r3_what_is_up_and_left_is_first_in_the_image_however_the_camera_is_placed() {
    let marker = r#"<geom type="box" pos="2 1 1" size="0.1 0.9 0.9" rgba="1 0 0 1"/><geom type="box" pos="3 0 0" size="0.1 9 9" rgba="0 0 1 1"/>"#;
    let places = [
        "camera = 'own'",
        "body = 'cart'",
        "look_at = [5, 0, 0]",
        "body = 'left', position = [-0.5, 0, 0], rpy = [0, 0, -1.5708]",
    ];
    for place in places {
        let image = rig(marker, 1, &[&format!("cameras.eye = {{ resolution = [2, 2], {place} }}")])
            .image("eye.color");
        let is_red: Vec<_> = image[0].chunks(3).map(|pixel| pixel[0] > pixel[2]).collect();
        assert_eq!(is_red, [true, false, false, false], "{place}");
    }
}

#[test]
fn a_positive_pitch_and_look_at_both_look_down() {
    let floor = r#"<geom type="plane" pos="0 0 -1" size="0 0 1"/>"#;
    for aim in ["rpy = [0, 0.5235988, 2]", "look_at = [0, 1.7320508, -1]"] {
        assert_near(&rig(floor, 1, &[EYE, &format!("cameras.eye.{aim}")]).ahead(false), &[2.0], COUNT);
    }
}

#[test]
fn r5_an_image_shows_its_own_step_and_holds_between_exposures() {
    for (rate, expected) in [("10", [1.9, 1.8, 1.7, 1.6, 1.5]), ("5", [2.0, 1.8, 1.8, 1.6, 1.6])] {
        let mut rig = rig(WALL, 1, &[EYE, DRIFT, &format!("cameras.eye.rate = {rate}")]);
        let seen = expected.map(|_| {
            // A trainer may hand over other buffers at each step.
            rig.out = rig.task.buffers().unwrap().1;
            rig.wait(1);
            rig.ahead(false)[0]
        });
        assert_near(&seen, &expected, COUNT);
    }
}

#[test]
fn r5_a_finger_just_past_the_near_plane_is_seen_unless_it_is_hidden() {
    let ahead = |keys: &str| {
        rig(WALL, 1, &[EYE, &format!("cameras.eye = {{ sees_robot = true, {keys} }}")]).ahead(false)
    };
    assert_near(&ahead("groups = [0, 4], near = 0.019"), &[0.02], COUNT);
    for keys in ["groups = [0]", "groups = [0, 4], hide = 'fing*'", "groups = [0, 4], near = 0.11"] {
        assert_near(&ahead(keys), &[2.0], COUNT);
    }
}

#[test]
fn a_blank_camera_keeps_the_contract_and_shows_nothing() {
    let all = "cameras.eye = { outputs = ['color', 'depth', 'segmentation'], noise = { color = 0.1, depth = 0.1 } }";
    let (seeing, mut blank) =
        (rig(WALL, 2, &[EYE, all]), rig(WALL, 2, &[EYE, all, "cameras.eye.blank = true"]));
    assert_eq!(seeing.task.contract(), blank.task.contract());
    blank.wait(2);
    for (name, byte) in [("eye.color", 0), ("eye.depth", 255), ("eye.segmentation", 0)] {
        assert!(blank.image(name).concat().iter().all(|found| *found == byte), "{name}");
        assert!(seeing.image(name).concat().iter().any(|found| *found != byte), "{name}");
    }
}

#[test]
fn noise_has_its_deviation_and_differs_by_world_step_and_pixel() {
    let sized = "cameras.eye = { resolution = [64, 64], outputs = ['color', 'depth'] }";
    let noise = "cameras.eye.noise = { color = 0.02, depth = 0.01, depth_share = 0.02, dropout = 0.1 }";
    let (clean, mut noisy) = (rig(WALL, 1, &[EYE, sized]), rig(WALL, 4, &[EYE, sized, noise]));
    let first = noisy.image("eye.depth");
    // The bounds are four standard errors of 16,384 pixels.
    let hits: Vec<f64> = metres(&first.concat()).into_iter().filter(|depth| *depth < 6.5).collect();
    assert_near(&[hits.len() as f64 / 16_384.0], &[0.9], 0.01);
    assert_near(&mean_and_deviation(&hits), &[2.0, 0.05], 0.0017);
    let (found, truth) = (noisy.image("eye.color").concat(), clean.image("eye.color").concat());
    let errors: Vec<f64> =
        found.iter().zip(truth.iter().cycle()).map(|(a, b)| f64::from(*a) - f64::from(*b)).collect();
    assert_near(&mean_and_deviation(&errors), &[0.0, 5.1], 0.1);
    for lag in [1, 3, 12, 192, 12_288] {
        let products = errors.iter().zip(&errors[lag..]).map(|(a, b)| a * b / 26.0);
        assert_near(&[products.sum::<f64>() / errors.len() as f64], &[0.0], 0.02);
    }
    noisy.wait(1);
    assert!(noisy.image("eye.depth")[0] != first[0]);
}

#[test]
fn a_quadrotor_sees_the_ground_below_it() {
    let sensors = r#"
        start.position = [0, 0, 1.5]
        cameras.eye.rpy = [0, 1.5707963, 0]
        height_scans.ground.points = [1, 1]
        observations.actor.ground.expr = "height_scans.ground"
    "#;
    let mut rig = Rig::new(1, &[EYE, sensors]);
    let before = rig.ahead(false)[0];
    rig.hold(&[-1.0; 4], 30);
    let fallen = 1.5 - rig.get("base.position.z")[0];
    assert!(fallen > 0.1);
    assert_near(&[rig.ahead(false)[0], rig.observation()[3]], &[before - fallen; 2], 2.0 * COUNT);
}
