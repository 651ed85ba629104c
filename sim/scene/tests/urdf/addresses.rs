//! Finding meshes and packages on disk, and xacro.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use rollcage_scene::{Error, Import, Model, Scene};

use crate::robots::*;
use crate::support::{binary_stl, cube_triangles, python};

/// Names the scratch folder in a test that has been started again with other variables.
const AGAIN: &str = "ROLLCAGE_TEST_FOLDER";

fn write(folder: &Path, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
    let path = folder.join(name);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(&path, content).unwrap();
    path
}

fn write_cube(folder: &Path, name: &str, side: f64) -> PathBuf {
    write(folder, name, binary_stl(&cube_triangles(side)))
}

fn write_manifest(folder: &Path, place: &str, name: &str) {
    write(folder, &format!("{place}/package.xml"), format!("<package>\n<name> {name} </name></package>"));
}

fn mesh(address: &str) -> String {
    format!(r#"<mesh filename="{address}"/>"#)
}

/// A robot at `place` that collides as the meshes at some addresses.
fn load_using(folder: &Path, place: &str, addresses: &[&str], import: &Import) -> Result<Model, Error> {
    let shapes: String = addresses.iter().map(|address| collision(&mesh(address))).collect();
    Scene::load(write(folder, place, robot(&[solid("a", &shapes)])), import)?.compile()
}

fn sides(model: &Model) -> Vec<f64> {
    let side = |mesh| crate::support::volume(mesh).cbrt().round();
    model.meshes.iter().map(side).collect()
}

/// Runs the calling test again in a process with other variables, and gives its folder only there.
fn with_variables(variables: impl Fn(&Path) -> Vec<(&'static str, OsString)>) -> Option<PathBuf> {
    if let Some(folder) = std::env::var_os(AGAIN) {
        return Some(folder.into());
    }
    let (folder, thread) = (tempfile::tempdir().unwrap(), std::thread::current());
    let output = Command::new(std::env::current_exe().unwrap())
        .args([thread.name().unwrap(), "--exact", "--include-ignored"])
        .env(AGAIN, folder.path())
        .envs(variables(folder.path()))
        .current_dir(folder.path())
        .output()
        .unwrap();
    let said = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && said.contains("1 passed"), "{said}");
    None
}

/// Pitfall M5.
#[test]
fn meshes_of_one_name_stay_apart_and_a_missing_one_lists_the_places() {
    let scratch = tempfile::tempdir().unwrap();
    let (folder, import) = (scratch.path(), Import::default());
    write_cube(folder, "arm/visual/a.stl", 1.0);
    write_cube(folder, "arm/collision/a.stl", 2.0);
    let both = ["package://arm/visual/a.stl", "package://arm/collision/a.stl"];
    let model = load_using(folder, "arm/urdf/arm.urdf", &both, &import).unwrap();
    assert_eq!(sides(&model), [1.0, 2.0]);
    assert_ne!(model.meshes[0].name, model.meshes[1].name);

    let error =
        load_using(folder, "arm/urdf/arm.urdf", &["package://arm/b.stl"], &import).unwrap_err().to_string();
    let place = folder.canonicalize().unwrap().join("arm/b.stl");
    assert!(error.contains("arm.urdf:2") && error.contains(place.to_str().unwrap()), "{error}");

    let seen = write(folder, "arm/seen.urdf", robot(&[solid("a", &visual(&mesh("package://arm/b.stl")))]));
    let model = Scene::load(seen, &import).unwrap().compile().unwrap();
    assert!(model.geoms.is_empty());
    assert_warned(&model, "only visual");
}

#[test]
fn every_form_of_address_is_found() {
    let scratch = tempfile::tempdir().unwrap();
    let folder = scratch.path();
    write_manifest(folder, "src/arm-main", "arm");
    write_manifest(folder, "src/vendor/tools/hand-v2", "hand");
    write_cube(folder, "src/arm-main/a.stl", 1.0);
    write_cube(folder, "src/vendor/tools/hand-v2/a.stl", 2.0);
    write_cube(folder, "else/where/table/a.stl", 3.0);
    write_cube(folder, "src/arm-main/pièce 1/a.stl", 4.0);
    let absolute = format!("file://{}", write_cube(folder, "b c.stl", 5.0).display()).replace(' ', "%20");
    write_cube(folder, "src/arm-main/d.stl", 6.0);
    let addresses = [
        "package://arm/a.stl",
        "package://hand/a.stl",
        "model://table/a.stl",
        r"..\pièce 1\a.stl",
        &absolute,
        "$(find arm)/d.stl",
    ];
    let import = Import { packages: vec![folder.join("else/where")], ..Import::default() };
    let model = load_using(folder, "src/arm-main/urdf/arm.urdf", &addresses, &import).unwrap();
    assert_eq!(sides(&model), [1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
}

#[test]
fn the_variables_of_ros_are_followed() {
    let variables = |folder: &Path| {
        vec![
            ("ROS_PACKAGE_PATH", folder.join("one").into()),
            ("AMENT_PREFIX_PATH", folder.join("two").into()),
        ]
    };
    let Some(folder) = with_variables(variables) else { return };
    write_manifest(&folder, "one/deep/down", "first");
    write_cube(&folder, "one/deep/down/a.stl", 1.0);
    write_cube(&folder, "two/share/second/a.stl", 2.0);
    write_cube(&folder, "own/a.stl", 3.0);
    let addresses = ["package://first/a.stl", "package://second/a.stl", "package://own/a.stl"];
    let model = load_using(Path::new(""), "own/arm.urdf", &addresses, &Import::default()).unwrap();
    assert_eq!(sides(&model), [1.0, 2.0, 3.0]);
}

fn write_xacro(folder: &Path, name: &str, mass: &str) -> PathBuf {
    let start = r#"<robot name="r" xmlns:xacro="http://www.ros.org/wiki/xacro">"#;
    let part = solid("é", &collision(&mesh("file://$(find arm)/a.stl")))
        .replace(r#"value="1""#, r#"value="${2 * mass}""#);
    write_manifest(folder, "my arm", "arm");
    write_cube(folder, "my arm/a.stl", 1.0);
    write(
        folder,
        "my arm/part.xacro",
        format!(r#"{start}<xacro:macro name="part" params="mass">{part}</xacro:macro></robot>"#),
    );
    let text = format!(
        "{start}\n<xacro:include filename=\"$(find arm)/part.xacro\"/><xacro:part mass=\"{mass}\"/></robot>"
    );
    write(folder, name, text)
}

#[test]
fn xacro_that_is_not_installed_is_asked_for() {
    let Some(folder) = with_variables(|folder| vec![("PATH", folder.into())]) else { return };
    let error =
        Scene::load(write_xacro(&folder, "a.xacro", "3"), &Import::default()).unwrap_err().to_string();
    assert!(error.contains("a.xacro:2") && error.contains("pip install xacro"), "{error}");
}

#[test]
#[ignore = "needs Python with xacro"]
fn xacro_expands_without_ros() {
    let programs = python().with_file_name("");
    let Some(folder) = with_variables(|_| vec![("PATH", programs.clone().into())]) else { return };
    let scene =
        Scene::load(write_xacro(Path::new(""), "-o $x; c.urdf.xacro", "3"), &Import::default()).unwrap();
    let model = scene.compile().unwrap();
    assert_eq!((model.mass(), model.bodies[1].name.as_str(), sides(&model)), (6.0, "é", vec![1.0]));
    assert!(scene.files().iter().any(|file| file.ends_with("my arm/part.xacro")));

    let error =
        Scene::load(write_xacro(&folder, "a.xacro", "${heavy}"), &Import::default()).unwrap_err().to_string();
    assert!(error.contains("xacro failed") && error.contains("heavy"), "{error}");
}
