//! Compiled models against MuJoCo's, both of the same file and of the MJCF that is written from them.

use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rollcage_scene::{Error, Import, Model, Scene};
use serde_json::{Value, json};

use crate::dump::dump;
use crate::support::{in_crate, models_in};

pub(crate) fn python(arguments: &[&str], input: Stdio) -> String {
    let python =
        std::env::var_os("ROLLCAGE_TEST_PYTHON").expect("ROLLCAGE_TEST_PYTHON names a Python with MuJoCo");
    let output = Command::new(python).args(arguments).stdin(input).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// If the model is refused, MuJoCo must refuse the file too.
pub(crate) fn case(path: Option<&Path>, model: &Result<Model, Error>) -> Value {
    let (model, error) = (model.as_ref().ok(), model.as_ref().err().map(Error::to_string));
    json!({"path": path, "model": model.map(dump), "written": model.map(Model::to_mjcf), "error": error})
}

pub(crate) fn compare(cases: &[Value]) {
    let mut input = tempfile::tempfile().unwrap();
    input.write_all(&serde_json::to_vec(cases).unwrap()).unwrap();
    input.rewind().unwrap();
    let report = python(&[in_crate("tests/mjcf/compare.py").to_str().unwrap()], input.into());
    assert!(report.trim() == format!("{} compared", cases.len()), "{report}");
}

pub(crate) fn load(path: &Path) -> Result<Model, Error> {
    Scene::load(path, &Import::default())?.compile()
}

fn compare_files(paths: &[PathBuf]) {
    let loaded = |path: &PathBuf| case(Some(path), &Ok(load(path).unwrap_or_else(|error| panic!("{error}"))));
    compare(&paths.iter().map(loaded).collect::<Vec<_>>());
}

#[test]
#[ignore = "needs Python with MuJoCo"]
fn the_feature_models_and_the_examples_equal_mujocos() {
    let folders = ["tests/mjcf/models", "../../examples/robots", "../../examples/scenes"];
    compare_files(&folders.map(|folder| models_in(&in_crate(folder))).concat());
}

#[test]
#[ignore = "needs Python with MuJoCo and Gymnasium"]
fn gymnasiums_models_equal_mujocos() {
    let package = python(&["-c", "import gymnasium; print(gymnasium.__path__[0])"], Stdio::null());
    compare_files(&models_in(&Path::new(package.trim()).join("envs/mujoco/assets")));
}

#[test]
#[ignore = "needs Python with MuJoCo, and the corpus"]
fn the_corpus_equals_mujocos() {
    let kinds = ["mjcf", "mjcf-no-visuals"].map(|kind| in_crate("../../../shared/corpus").join(kind));
    let robots =
        kinds.iter().flat_map(|kind| std::fs::read_dir(kind).unwrap()).map(|robot| robot.unwrap().path());
    compare_files(
        &robots.filter(|robot| robot.is_dir()).flat_map(|robot| models_in(&robot)).collect::<Vec<_>>(),
    );
}

/// Writes pictures of each common kind and a binary grid, with Python alone.
const GRIDS: &str = r#"
import struct, sys, zlib
def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
for name, depth, kind, width in [("grey", 8, 0, 1), ("deep", 16, 0, 2), ("color", 8, 2, 3), ("alpha", 8, 6, 4)]:
    rows = b"".join(b"\0" + bytes((row * 53 + at * at * 17) % 251 for at in range(4 * width)) for row in range(3))
    head = chunk(b"IHDR", struct.pack(">IIBBBBB", 4, 3, depth, kind, 0, 0, 0))
    with open(f"{sys.argv[1]}/{name}.png", "wb") as file:
        file.write(b"\x89PNG\r\n\x1a\n" + head + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b""))
with open(f"{sys.argv[1]}/raw.bin", "wb") as file:
    file.write(struct.pack("<2i6f", 2, 3, 1, -2, 3.5, 4, 0, 6))
"#;

#[test]
#[ignore = "needs Python with MuJoCo"]
fn height_field_files_equal_mujocos() {
    let folder = tempfile::tempdir().unwrap();
    python(&["-c", GRIDS, folder.path().to_str().unwrap()], Stdio::null());
    let paths = ["grey.png", "deep.png", "color.png", "alpha.png", "raw.bin"].map(|file| {
        let path = folder.path().join(format!("{file}.xml"));
        let asset = format!(r#"<asset><hfield name="h" file="{file}" size="1 2 3 4"/></asset>"#);
        let text =
            format!(r#"<mujoco>{asset}<worldbody><geom type="hfield" hfield="h"/></worldbody></mujoco>"#);
        std::fs::write(&path, text).unwrap();
        path
    });
    compare_files(&paths);
}

#[test]
#[ignore = "needs Python with MuJoCo"]
fn a_contact_sensor_feels_the_force_on_its_second_side() {
    let script = "import mujoco, sys
m = mujoco.MjModel.from_xml_string(sys.argv[1]); d = mujoco.MjData(m)
mujoco.mj_step(m, d, 1000)
print(*d.sensordata[2::3].round(2))";
    let sensors = [r#"geom2="ball""#, r#"geom1="floor" geom2="ball""#, r#"geom1="ball""#];
    let sections = format!(
        r#"<worldbody><geom name="floor" type="plane" size="1 1 1"/>
        <body pos="0 0 0.1"><freejoint/><geom name="ball" size="0.1" mass="1"/></body></worldbody><sensor>{}</sensor>"#,
        sensors.map(|sides| format!(r#"<contact {sides} data="force" reduce="netforce"/>"#)).concat()
    );
    assert_eq!(
        python(&["-c", script, &format!("<mujoco>{sections}</mujoco>")], Stdio::null()).trim(),
        "9.81 9.81 -9.81"
    );
    let feeling = crate::support::model(&sections).sensors.into_iter().map(|sensor| match sensor.kind {
        rollcage_scene::model::SensorKind::ContactForce { on, .. } => on,
        other => panic!("{other:?}"),
    });
    assert_eq!(feeling.collect::<Vec<_>>(), [[1], [1], [0]]);
}
