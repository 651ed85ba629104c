//! `rollcage render`.

use image::RgbImage;

use crate::support::Folder;

/// The camera `eye` looks along x. The red ball is up and to its left, 2 m ahead, and the wall is 3 m ahead.
pub(crate) const MARKER: &str = r#"
<mujoco>
  <option timestep="0.01"/>
  <worldbody>
    <camera name="eye" pos="0 0 1" xyaxes="0 -1 0 0 0 1" fovy="60"/>
    <geom name="ball" size="0.2" pos="2 0.8 1.6" rgba="1 0 0 1"/>
    <geom name="wall" type="plane" size="9 9 1" pos="3 0 1" zaxis="-1 0 0" rgba="0.5 0.5 0.5 1"/>
    <geom name="hidden" size="0.2" pos="2 -0.8 0.4" rgba="0 1 0 1" group="3"/>
    <body name="cart" pos="2 0 0.5">
      <joint name="rail" type="slide" axis="0 1 0" damping="100" range="-1 1"/>
      <geom name="cart" type="box" size="0.1 0.1 0.1" rgba="0 0 1 1"/>
    </body>
  </worldbody>
  <actuator><position joint="rail" kp="500" inheritrange="1"/></actuator>
  <keyframe>
    <key name="right" qpos="-0.6" ctrl="-0.6"/>
    <key name="left" qpos="0.6" ctrl="0.6"/>
  </keyframe>
</mujoco>"#;

/// A task in that scene, whose episodes last 10 s at 50 Hz.
pub(crate) const TASK: &str = r#"
robot.file = "marker.xml"
simulation.control_rate = 50
action.kind = "position"
start.joint_position_range = 0.5
episode = { duration = 10.0, success = "joint.rail.position > 0" }
cameras.eye = { resolution = [21, 15], outputs = ["color", "depth"], far = 5.1 }
observations.actor.rail.expr = "joint.rail.position"
rewards.left.expr = "joint.rail.position"
policy.vision.actor = []
eval.episodes = 12
train = { steps = 64, worlds = 16, horizon = 4, minibatch = 64 }
"#;

pub(crate) fn with_marker() -> Folder {
    let folder = Folder::new();
    folder.write("marker.xml", MARKER);
    folder.write("task.toml", TASK);
    folder
}

#[track_caller]
pub(crate) fn render(folder: &Folder, arguments: &str) -> RgbImage {
    folder.run(&format!("render {arguments} --out picture.png"));
    image::load_from_memory(&folder.read("picture.png")).unwrap().into_rgb8()
}

/// The pixels in which the channels that are `on` clearly outshine the others.
pub(crate) fn patch(image: &RgbImage, on: [bool; 3]) -> Vec<[f64; 2]> {
    let is_it = |pixel: &image::Rgb<u8>| {
        let channels =
            |wanted: bool| (0..3).filter(move |at| on[*at] == wanted).map(|at| f64::from(pixel[at]));
        let (least, most) = (channels(true).fold(255.0, f64::min), channels(true).fold(0.0, f64::max));
        least > 1.7 * channels(false).fold(0.0, f64::max) + 25.0 && least > 0.7 * most
    };
    image
        .enumerate_pixels()
        .filter(|(.., pixel)| is_it(pixel))
        .map(|(x, y, _)| [x, y].map(f64::from))
        .collect()
}

pub(crate) const RED: [bool; 3] = [true, false, false];
pub(crate) const GREEN: [bool; 3] = [false, true, false];
pub(crate) const BLUE: [bool; 3] = [false, false, true];

#[track_caller]
pub(crate) fn middle(pixels: &[[f64; 2]]) -> [f64; 2] {
    assert!(!pixels.is_empty(), "no pixel has that colour");
    [0, 1].map(|axis| pixels.iter().map(|pixel| pixel[axis]).sum::<f64>() / pixels.len() as f64)
}

/// Checks that the red ball is where a pinhole puts it.
#[track_caller]
pub(crate) fn assert_marker(image: &RgbImage) {
    let (width, height) = (f64::from(image.width()), f64::from(image.height()));
    let (focal, [x, y]) = (0.5 * height / 30_f64.to_radians().tan(), middle(&patch(image, RED)));
    let errors = [x + 0.5 - (0.5 * width - 0.4 * focal), y + 0.5 - (0.5 * height - 0.3 * focal)];
    assert!(errors.iter().all(|error| error.abs() < 0.04 * height), "it is at {x}, {y}");
}

#[test]
fn a_marker_up_and_to_the_left_is_top_left_and_in_the_first_channel() {
    let folder = with_marker();
    for subject in
        ["marker.xml --size 120x80", "task.toml --size 120x80 --bare", "task.toml --observed --show color"]
    {
        assert_marker(&render(&folder, &format!("{subject} --camera eye")));
    }
    folder.run("render marker.xml --camera eye --size 120x80 --out picture.JPG");
    assert!(folder.read("picture.JPG").starts_with(&[0xff, 0xd8]));
}

#[test]
fn the_observed_images_are_the_bytes_that_the_policy_gets() {
    use rollcage::contract::{Start, VecEnv};
    let folder = with_marker();
    let scenario = rollcage::Scenario::load(folder.path("task.toml"), &[], &Default::default()).unwrap();
    let cpu = rollcage::kernels::Device::cpu(1).unwrap();
    let mut task = rollcage::envs::Task::new(scenario.model(), &cpu, 2, 7).unwrap();
    let (_, mut step) = task.buffers().unwrap();
    task.reset(&[Start::Numbered(0), Start::Numbered(1)], &mut step).unwrap();

    // A row for each world, with 4 pixels between its images.
    let sheet = render(&folder, "task.toml --observed --scale 3 --worlds 2 --seed 7");
    assert_eq!(sheet.dimensions(), (2 * 63 + 4, 2 * 45 + 4));
    for (image, channels) in [(0, 3), (1, 1)] {
        let words: Vec<i32> = step.images[image].read(task.layout().image_fields(image)[0]).unwrap();
        for (world, words) in words.chunks(words.len() / 2).enumerate() {
            let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
            for (x, y) in (0..63).flat_map(|x| (0..45).map(move |y| (x, y))) {
                let shown = sheet[((67 * image + x) as u32, (49 * world + y) as u32)].0;
                assert_eq!(shown[..channels], bytes[channels * (y / 3 * 21 + x / 3)..][..channels]);
            }
        }
    }
    assert_eq!(sheet[(67 + 60, 0)].0, [150; 3], "the wall is 3 m deep, in steps of 0.02 m");
}

#[test]
fn keyframes_steps_and_groups_change_what_is_seen() {
    let folder = with_marker();
    let seen = |flags: &str| {
        render(&folder, &format!("marker.xml --camera eye --size 120x80 --bare --quality draft{flags}"))
    };
    folder.write("left.csv", "0.6\n".repeat(300));
    for (flags, y) in
        [("", -0.6), (" --keyframe left", 0.6), (" --drawn", 0.0), (" --steps 300 --controls left.csv", 0.6)]
    {
        let column = middle(&patch(&seen(flags), BLUE))[0];
        assert!((column - (59.5 - 69.28 * y / 2.0)).abs() < 1.5, "{flags}: {column}");
    }
    let other = seen(" --groups 3");
    assert!(
        patch(&seen(""), GREEN).is_empty()
            && patch(&other, RED).is_empty()
            && middle(&patch(&other, GREEN))[0] > 80.0
    );
}

#[test]
fn depths_and_segments_can_be_read_back() {
    let folder = with_marker();
    let take = |show: &str| {
        let said =
            folder.json(&format!("render marker.xml --camera eye --size 120x80 --show {show} --out a.png"));
        (said, image::load_from_memory(&folder.read("a.png")).unwrap().into_rgb8())
    };
    let (said, depth) = take("depth");
    let [near, far] = [0, 1].map(|end| said["depth_range"][end].as_f64().unwrap());
    assert!((near - 1.8).abs() < 0.01 && (far - 3.0).abs() < 1e-4, "{said}");
    let cart = near + (255.0 - f64::from(depth[(81, 58)][0])) / 223.0 * (far - near);
    assert!((cart - 1.9).abs() < 0.01, "{cart}");

    let (said, segments) = take("segmentation");
    let name = |x, y| {
        let color = serde_json::json!(segments[(x, y)].0);
        said["segments"].as_array().unwrap().iter().find(|entry| entry["color"] == color).unwrap()["name"]
            .clone()
    };
    assert_eq!([name(32, 19), name(100, 10), name(81, 58)], ["ball", "wall", "cart"]);
}

#[test]
fn a_model_of_any_size_is_framed_and_gets_a_floor_and_a_shadow() {
    let folder = Folder::new();
    for size in [0.002, 0.3, 400.0] {
        let geom = format!(r#"<geom size="{size}" pos="{} 0 {}" rgba="1 0 0 1"/>"#, 9.0 * size, -3.0 * size);
        folder.write("ball.xml", format!("<mujoco><worldbody>{geom}</worldbody></mujoco>"));
        let [studio, bare] = ["", " --bare"]
            .map(|flag| render(&folder, &format!("ball.xml --size 90x60 --quality good{flag}")));
        let (ball, [x, y]) = (patch(&bare, RED), middle(&patch(&bare, RED)));
        assert!(
            (1500..2400).contains(&ball.len()) && (x - 44.5).abs() < 2.0 && (y - 29.5).abs() < 2.0,
            "{size}"
        );
        let floor = |image: &RgbImage| {
            let greys = image.pixels().filter(|pixel| pixel[2] >= pixel[0]).map(|pixel| pixel[1]);
            greys.clone().max().unwrap() - greys.min().unwrap()
        };
        assert!(floor(&studio) > floor(&bare) + 20, "{size}: {} and {}", floor(&studio), floor(&bare));
    }
}

#[test]
fn a_sheet_has_each_world_in_its_place() {
    let folder = with_marker();
    for subject in ["task.toml --bare", "marker.xml --random --steps 30 --bare"] {
        let flags = format!("{subject} --camera eye --size 60x40 --quality draft");
        let (sheet, alone) = (render(&folder, &format!("{flags} --worlds 5")), render(&folder, &flags));
        assert_eq!(sheet.dimensions(), (3 * 64 - 4, 2 * 44 - 4));
        let tile = |at: u32| image::imageops::crop_imm(&sheet, at % 3 * 64, at / 3 * 44, 60, 40).to_image();
        (0..5).for_each(|at| assert_marker(&tile(at)));
        assert!(tile(0) == alone && (1..5).filter(|at| tile(*at) != alone).count() >= 3, "{subject}");
        assert!(tile(5).iter().all(|byte| *byte == 255));
        assert!(render(&folder, &format!("{flags} --worlds 5 --seed 1")) != sheet);
    }
}

#[test]
fn every_shipped_model_and_scenario_can_be_pictured() {
    let folder = Folder::new();
    let names = |path: &str| {
        std::fs::read_dir(crate::support::in_repository(path)).unwrap().map(|entry| entry.unwrap().path())
    };
    let models = names("examples/robots")
        .chain(names("examples/scenes"))
        .filter(|path| path.extension() == Some("xml".as_ref()));
    let scenarios = names("examples")
        .filter(|path| path.extension() == Some("toml".as_ref()) && !path.ends_with("custom-term.toml"));
    for path in models.chain(scenarios) {
        let name = path.file_stem().unwrap().to_string_lossy();
        let said = folder
            .json(&format!("render {name} --size 160x100 --focus robot --show segmentation --out a.png"));
        assert!(said["segments"].as_array().unwrap().len() >= 3, "{name}: {said}");
    }
}

#[test]
fn what_cannot_be_pictured_is_refused_and_leaves_the_old_file() {
    let folder = with_marker();
    let textured = |file: &str| {
        let asset = format!(
            r#"<asset><texture name="t" type="2d" file="{file}"/><material name="m" texture="t"/></asset>"#
        );
        MARKER
            .replace("<worldbody>", &format!("{asset}<worldbody>"))
            .replace(r#"name="wall""#, r#"name="wall" material="m""#)
    };
    render(&folder, "marker.xml --size 32x32");
    let whole = folder.read("picture.png");
    folder.write("cut.png", &whole[..whole.len() / 2]);
    folder.write("missing.xml", textured("absent.png"));
    folder.write("corrupt.xml", textured("cut.png"));
    let extension = r#"["KHR_draco_mesh_compression"]"#;
    folder.write(
        "draco.gltf",
        format!(
            r#"{{"asset":{{"version":"2.0"}},"extensionsUsed":{extension},"extensionsRequired":{extension}}}"#
        ),
    );
    for (arguments, words) in [
        ("missing.xml", &["absent.png", "texture"][..]),
        ("corrupt.xml", &["cut.png", "corrupt"]),
        ("draco.gltf", &["draco.gltf", "KHR_draco_mesh_compression"]),
        ("marker.xml --size 900000x900000", &["900000 × 900000", "memory", "GB"]),
        ("marker.xml --size 4294967295x4294967295 --worlds 9", &["memory"]),
        ("task.toml --observed --scale 100000", &["memory"]),
        ("marker.xml --camera eyes", &["did you mean `eye`"]),
        ("marker.xml --focus kart", &["did you mean `cart`"]),
        ("marker.xml --keyframe lift", &["did you mean `left`"]),
        ("marker.xml --groups 5", &["nothing to see"]),
        ("marker.xml --random", &["--random would do nothing"]),
        ("marker.xml --show depth --quality best", &["--quality would do nothing"]),
        ("marker.xml --observed", &["no policy"]),
        ("task.toml --keyframe left", &["is for a model"]),
        ("task.toml --observed --show segmentation", &["unknown image"]),
        ("task.toml --observed --zoom 2", &["--zoom would do nothing"]),
        ("small.toml --observed", &["no image"]),
    ] {
        folder.refuses(&format!("render {arguments} --out picture.png"), words);
    }
    assert!(folder.read("picture.png") == whole && !folder.path("picture.png.unfinished").exists());
    folder.refuses("render marker.xml --out picture.bmp", &[".png"]);
    folder.refuses("render marker.xml --out no/picture.png", &["cannot write no/picture.png"]);
    folder.write("painted.xml", textured("picture.png"));
    folder.refuses("render painted.xml --out picture.png", &["would be overwritten"]);

    folder.write("tile.mtl", "newmtl paint\nmap_Kd picture.png\n");
    folder.write(
        "tile.obj",
        "mtllib tile.mtl\nv 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nusemtl paint\nf 1/1 2/1 3/1\n",
    );
    folder.refuses("render tile.obj --out picture.png", &["would be overwritten"]);

    // Training needs no texture, so the report only tells of it.
    folder.write(
        "blind.toml",
        TASK.replace("marker.xml", "missing.xml").replace("cameras.eye", "# ").replace("policy.", "# "),
    );
    folder.run("train blind.toml --out run");
    let report = folder.text("run/report.html");
    assert!(
        report.contains("There is no picture") && report.contains("absent.png") && report.contains("<svg")
    );
}
