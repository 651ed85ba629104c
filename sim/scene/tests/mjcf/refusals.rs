//! Bad and unsupported input.

use rollcage_scene::{Error, Import, Scene};

use crate::support::{PENDULUM, compile, in_memory, scene_with, world};

#[track_caller]
fn assert_refused<T>(result: Result<T, Error>, words: &str) {
    let Err(error) = result else { panic!("accepted, in place of: {words}") };
    assert!(error.to_string().contains(words), "`{error}` does not say: {words}");
    assert!(error.origin.file.is_some(), "{error}");
}

fn load(bytes: &[u8]) -> Result<Scene, Error> {
    Scene::load("model.xml", &in_memory(&[("model.xml", bytes)]))
}

#[test]
fn each_unsupported_feature_is_refused_by_a_name_that_waives_it() {
    let in_body = |part: &str| world(&format!("<body><geom size='1'/>{part}</body>"));
    let beside = |section: &str| format!("{PENDULUM}{section}");
    for (name, sections) in [
        ("implicit", "<option integrator='implicit'/>".to_owned()),
        ("noslip_iterations", "<option noslip_iterations='3'/>".to_owned()),
        ("fricmix", "<option fricmix='min'/>".to_owned()),
        ("actuatorgroupdisable", "<option actuatorgroupdisable='0'/>".to_owned()),
        ("override", "<option><flag override='enable'/></option>".to_owned()),
        ("fusestatic", "<compiler fusestatic='true'/>".to_owned()),
        ("plugin", "<extension><plugin plugin='mujoco.pid'/></extension>".to_owned()),
        ("flex", "<deformable><flex/></deformable>".to_owned()),
        ("composite", in_body("<composite type='cable'/>")),
        ("replicate", in_body("<replicate count='2'/>")),
        ("sdf", in_body("<geom type='sdf'/>")),
        ("fluidshape", in_body("<geom size='1' fluidshape='ellipsoid'/>")),
        ("scale", in_body("<frame scale='1 1 2'/>")),
        ("align", in_body("<freejoint align='true'/>")),
        ("polynomial damping", in_body("<joint damping='1 2'/>")),
        ("armature", beside("<tendon><fixed armature='1'><joint joint='j' coef='1'/></fixed></tendon>")),
        ("muscle", beside("<actuator><muscle joint='j'/></actuator>")),
        ("muscle", beside("<actuator><general joint='j' gaintype='muscle'/></actuator>")),
        ("refsite", beside("<actuator><motor site='s' refsite='s'/></actuator>")),
        ("delay", beside("<actuator><motor joint='j' delay='0.1'/></actuator>")),
        ("cranksite", beside("<actuator><motor cranksite='s'/></actuator>")),
        ("rangefinder", beside("<sensor><rangefinder site='s'/></sensor>")),
        ("contact sensor", beside("<sensor><contact geom1='g'/></sensor>")),
        ("camera", beside("<sensor><framepos objtype='camera' objname='c'/></sensor>")),
    ] {
        assert_refused(compile(&sections), &format!("`{name}` is not supported"));
        let waived = scene_with(&sections, Import { waive: vec![name.to_owned()], ..Import::default() });
        let warnings = waived.unwrap().compile().unwrap().warnings;
        assert!(warnings[0].starts_with("model.xml:1: <") && warnings[0].contains(name), "{warnings:?}");
    }
    compile("<option noslip_iterations='0' fricmix='max'><flag override='disable'/></option>").unwrap();
}

#[test]
fn a_slip_gets_the_nearest_name() {
    for (sections, nearest) in [
        ("<wordbody/>".to_owned(), "worldbody"),
        (world("<geom size='1' fricton='1'/>"), "friction"),
        (world("<geom size='1' type='Box'/>"), "box"),
        ("<option integrator='rk4'/>".to_owned(), "RK4"),
        (
            format!("<default><default class='visual'/></default>{}", world("<body childclass='visuals'/>")),
            "visual",
        ),
        (world("<site name='imu_site'/>") + "<sensor><gyro site='imu-site'/></sensor>", "imu_site"),
        ("<sensor><gyroo/></sensor>".to_owned(), "gyro"),
    ] {
        assert_refused(compile(&sections), &format!("did you mean `{nearest}`?"));
    }
}

#[test]
fn a_bad_body_is_refused_with_its_cause() {
    for (contents, words) in [
        ("<geom size='nan'/>", "`size` holds `nan`"),
        ("<geom size='1' pos='0 -inf 0'/>", "`pos` holds `-inf`"),
        ("<geom size='1' mass='1e999'/>", "finite"),
        ("<geom size='1e20'/>", "finite"),
        ("<geom size='1e-320'/>", "positive radius"),
        ("<geom size='1'/><joint springdamper='0.1 1e-30'/>", "stiffness and damping must be finite"),
        ("<geom size='0,5'/>", "`0,5`, which is not a number"),
        ("<geom size='1' pos='1 2'/>", "needs 3 numbers, and has 2"),
        ("<geom size='1 2 3 4'/>", "at most 3"),
        ("<geom type='capsule' size='1'/>", "radius and half length"),
        ("<geom size='1' mass='-1'/>", "cannot be negative"),
        ("<geom size='1' condim='2'/>", "1, 3, 4 or 6"),
        ("<geom size='1' contype='1.5'/>", "whole number"),
        ("<geom size='1' solref='1 -1'/>", "both numbers"),
        ("<geom size='1' quat='0 0 0 0'/>", "`quat` is zero"),
        ("<geom size='1' quat='1 0 0 0' euler='0 0 1'/>", "both `quat` and `euler`"),
        ("<geom size='1' xyaxes='1 0 0 2 0 0'/>", "no direction"),
        ("<geom size='1' type='capsule' fromto='1 1 1 1 1 1'/>", "one point"),
        ("<geom size='1' name='g'/><geom size='1' name='g'/>", "another geom is named `g`"),
        (
            "<inertial pos='0 0 0' mass='1' diaginertia='1 1 3'/>",
            "<body name=\"link\">: its principal moments 1, 1 and 3",
        ),
        ("<inertial pos='0 0 0' mass='1' fullinertia='1 1 1 2 0 0'/>", "impossible"),
        ("<inertial mass='1'/>", "`pos` is missing"),
        ("<joint/>", "<body name=\"link\">: it moves, but has no mass"),
        ("<joint/><body><joint/><geom size='1'/></body>", "no mass"),
        ("<joint axis='0 0 0'/>", "axis is zero"),
        ("<joint limited='true'/>", "`range` is 0 to 0"),
        ("<joint armature='-1'/>", "cannot be negative"),
        ("<freejoint/><joint/>", "only joint"),
        ("<body><freejoint/></body>", "only a child of the world"),
        ("<body mocap='true'/>", "mocap"),
        ("<joint/><geom type='plane'/>", "plane cannot be on a body that moves"),
    ] {
        assert_refused(compile(&world(&format!("<body name='link'>{contents}</body>"))), words);
    }
}

#[test]
fn a_bad_section_is_refused_with_its_cause() {
    for (section, words) in [
        ("<option timestep='0'/>", "`timestep` must be positive"),
        ("<compiler autolimits='false'/><default><joint range='0 1'/></default>", "without `limited`"),
        ("<compiler eulerseq='rpy'/>", "eulerseq"),
        ("<default><default class='a'/><default class='a'/></default>", "two classes"),
        ("<keyframe><key qpos='1 2'/></keyframe>", "`qpos` has 2 numbers, but the model has 1"),
        (
            "<worldbody><body mocap='true'/></worldbody><keyframe><key mpos='1 2'/></keyframe>",
            "3 numbers for each",
        ),
        ("<actuator><motor/></actuator>", "`joint` or `tendon`"),
        ("<actuator><position joint='j' inheritrange='1'/></actuator>", "that is limited"),
        ("<actuator><position joint='j' kp='-1' dampratio='1'/></actuator>", "finite"),
        ("<equality><connect body1='b'/></equality>", "`anchor` is missing"),
        ("<equality><joint joint1='j' joint2='j'/></equality>", "to itself"),
        ("<tendon><fixed/></tendon>", "no joint"),
        ("<sensor><ballquat joint='j'/></sensor>", "must be a ball joint"),
        ("<asset><hfield name='h' nrow='99999' ncol='99999' size='1 1 1 1'/></asset>", "16777216 points"),
        ("<asset><hfield file='model.xml' size='1 1 1 1'/></asset>", "neither a PNG"),
        ("<asset><mesh name='m' vertex='0 0 0' face='0 0 1'/></asset>", "`face` holds 1"),
        (
            "<asset><mesh file='gone.stl'/></asset><worldbody><geom type='mesh' mesh='gone'/></worldbody>",
            "gone.stl: there is no",
        ),
        (
            "<asset><mesh file='gone.stl'/></asset>
            <worldbody><body><geom type='mesh' mesh='gone' contype='0' conaffinity='0'/></body></worldbody>",
            "gives its body mass",
        ),
    ] {
        assert_refused(compile(&format!("{PENDULUM}{section}")), words);
    }
}

#[test]
fn what_mujoco_passes_over_in_silence_gets_a_warning() {
    for (contents, words) in [
        ("geom size='1'/>", "stray text"),
        ("<geom size='1' solmix='2'/>", "`solmix` has no effect"),
        ("<body><joint range='1 -1'/><geom size='1'/></body>", "sets no limit"),
    ] {
        let warnings = compile(&world(contents)).unwrap().warnings;
        assert!(matches!(&warnings[..], [warning] if warning.contains(words)), "{warnings:?}");
    }
}

#[test]
fn a_fault_in_a_default_points_at_the_default() {
    let error = compile(&format!("\n<default><geom friction='x'/></default>\n\n{PENDULUM}")).unwrap_err();
    assert_eq!(error.origin.line, Some(2));
}

#[test]
fn a_file_that_is_cut_off_anywhere_is_refused() {
    let text = include_str!("models/masses.xml").trim_end();
    load(text.as_bytes()).unwrap();
    for end in 0..text.len() {
        assert_refused(load(&text.as_bytes()[..end]), "model.xml");
    }
    assert_refused(load(b"<mujoco>\n<worldbody>\n"), "model.xml:2: <worldbody>: the file ends before");
}

#[test]
fn what_is_no_model_is_refused() {
    assert_refused(load(b"\x7fELF\x02\x01\0\0\0"), "not a text file");
    assert_refused(load(b"<sdf/>"), "neither MJCF nor URDF");
    assert_refused(load(b"<mujoco/><mujoco/>"), "follows the end");

    assert_refused(load(b"<mujoco model='a' model='b'/>"), "not well-formed");
    assert_refused(Scene::load(env!("CARGO_MANIFEST_DIR"), &Import::default()), "not a file");
    assert_refused(Scene::load("no such model.xml", &Import::default()), "cannot be read");
}

#[test]
fn includes_cannot_loop_repeat_or_be_missing() {
    let including = |files: &[&str]| {
        format!(
            "<mujoco>{}</mujoco>",
            files.iter().map(|file| format!("\n<include file='{file}'/>")).collect::<String>()
        )
    };
    let with = |a: &[&str], b: &[&str]| {
        Scene::load(
            "a.xml",
            &in_memory(&[("a.xml", including(a).as_bytes()), ("b.xml", including(b).as_bytes())]),
        )
    };
    assert_refused(with(&["b.xml"], &["x/../a.xml"]), "b.xml:2: <include>: the includes form a cycle");
    assert_refused(with(&["b.xml", "./b.xml"], &[]), "a.xml:3: <include>: ./b.xml is included twice");
    assert_refused(with(&["c.xml"], &[]), "there is no file c.xml");
}

#[test]
fn the_deepest_tree_fits_a_small_stack_and_a_deeper_one_is_refused() {
    let chain = |depth| world(&("<body><joint/><geom size='1'/>".repeat(depth) + &"</body>".repeat(depth)));
    let deepest = std::thread::Builder::new()
        .stack_size(1 << 20)
        .spawn(move || compile(&chain(253)).unwrap().to_mjcf());
    assert_eq!(deepest.unwrap().join().unwrap().matches("<joint").count(), 253);
    assert_refused(compile(&chain(100_000)), "nested more than 256 deep");
}

#[test]
fn too_large_a_model_is_refused() {
    assert_refused(compile(&world(&"<body/>".repeat(10_000))), "more than 10000 bodies");
    assert_refused(
        compile(&world(&"<body><freejoint/><geom size='1'/></body>".repeat(400))),
        "more than 2048 degrees",
    );
}
