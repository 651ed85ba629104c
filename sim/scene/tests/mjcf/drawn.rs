//! Sceneries against what MuJoCo compiles and draws.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use rollcage_scene::model::Vector;
use rollcage_scene::scenery::{Beam, Figure, Follow, Mapping, Skin, Sky, Visual, srgb};
use rollcage_scene::{Import, Scene, Scenery};
use serde_json::Value;

use crate::mujoco::python;
use crate::support::{in_crate, models_in};

fn ask(question: &str, paths: &[PathBuf]) -> Vec<Value> {
    let script = in_crate("tests/mjcf/looks.py");
    let mut arguments = vec![script.to_str().unwrap(), question];
    arguments.extend(paths.iter().map(|path| path.to_str().unwrap()));
    let answers: Vec<Value> = serde_json::from_str(&python(&arguments, Stdio::null())).unwrap();
    assert_eq!(answers.len(), paths.len());
    answers
}

fn load(path: &Path) -> Scenery {
    let scene = Scene::load(path, &Import::default()).unwrap();
    scene.scenery(&scene.compile().unwrap()).unwrap_or_else(|error| panic!("{error}"))
}

fn numbers(value: &Value) -> Vec<f64> {
    serde_json::from_value(value.clone()).unwrap()
}

/// MuJoCo keeps vertices, colours and lenses in single precision.
#[track_caller]
fn assert_same(found: &[f64], expected: &[f64], what: &str) {
    let is_near =
        found.len() == expected.len() && found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-5);
    assert!(is_near, "{what}: found {found:?}, expected {expected:?}");
}

fn corners(skin: &Skin, triangle: &[u32; 3], size: &Vector) -> [Vector; 3] {
    triangle.map(|vertex| Vector::from(skin.positions[vertex as usize].map(f64::from)).component_mul(size))
}

/// As in looks.py.
fn shape(scenery: &Scenery, visual: &Visual) -> Vec<f64> {
    let pose = scenery.frames[visual.frame] * visual.pose;
    let Figure::Mesh(mesh) = visual.figure else { return pose.translation.vector.as_slice().to_vec() };
    let (skin, mut sums, mut total) = (&scenery.meshes[mesh], [Vector::zeros(); 2], 0.0);
    for triangle in &skin.triangles {
        let points =
            corners(skin, triangle, &visual.size).map(|point| pose.transform_point(&point.into()).coords);
        let area = (points[1] - points[0]).cross(&(points[2] - points[0])).norm();
        total += 3.0 * area;
        for point in points {
            sums = [sums[0] + area * point, sums[1] + area * point.component_mul(&point)];
        }
    }
    sums.iter().flatten().map(|sum| sum / total).collect()
}

fn compare(path: &Path, scenery: &Scenery, theirs: &Value) {
    let list = |name: &str, count: usize| {
        let list = theirs[name].as_array().unwrap();
        assert_eq!(list.len(), count, "{name} of {}", path.display());
        list
    };
    for (number, (visual, geom)) in
        scenery.visuals.iter().zip(list("geoms", scenery.visuals.len())).enumerate()
    {
        let (what, material) =
            (format!("{} geom {number}", path.display()), &scenery.materials[visual.material]);
        assert_same(
            &[&material.color.map(srgb)[..], &[material.opacity]].concat(),
            &numbers(&geom["rgba"]),
            &what,
        );
        assert_same(&shape(scenery, visual), &numbers(&geom["shape"]), &what);
        assert_eq!((&geom["group"], visual.geom), (&visual.group.into(), Some(number)), "{what}");
    }
    let aim = |follow, from: Vector| match follow {
        Follow::Target(frame) => Some((scenery.frames[frame].translation.vector - from).normalize()),
        _ => None,
    };
    for (camera, theirs) in scenery.cameras.iter().zip(list("cameras", scenery.cameras.len())) {
        let (pose, what) = (scenery.frames[camera.frame] * camera.pose, &camera.name);
        assert_eq!(theirs["name"], **what);
        assert_same(pose.translation.vector.as_slice(), &numbers(&theirs["position"]), what);
        match aim(camera.follow, pose.translation.vector) {
            Some(aim) => assert_same((-aim).as_slice(), &numbers(&theirs["axes"])[6..], what),
            None => assert_same(
                pose.rotation.to_rotation_matrix().matrix().as_slice(),
                &numbers(&theirs["axes"]),
                what,
            ),
        }
        let ((across, down), [right, below]) = (camera.focal, camera.shift);
        let [center, half] = across.map_or([0.0; 2], |focal| [-right / focal, 0.5 / focal]);
        assert_same(
            &[(below - 0.5) / down, (below + 0.5) / down, center, half],
            &numbers(&theirs["edges"]),
            what,
        );
        assert_same(
            &camera.resolution.unwrap_or([1; 2]).map(|count| count as f64),
            &numbers(&theirs["resolution"]),
            what,
        );
    }
    for (light, theirs) in scenery.lights.iter().zip(list("lights", scenery.lights.len())) {
        let (frame, what) = (scenery.frames[light.frame], &light.name);
        let position = frame.transform_point(&light.position.into()).coords;
        assert_same(position.as_slice(), &numbers(&theirs["position"]), what);
        // A target's origin stands for its centre of mass, which is a few centimetres away at most.
        let direction = Vector::from_vec(numbers(&theirs["direction"]));
        match aim(light.follow, position) {
            Some(aim) => assert!(aim.angle(&direction) < 0.03, "{what}"),
            None => assert_same((frame * light.direction).as_slice(), direction.as_slice(), what),
        }
        assert_same(&light.attenuation, &numbers(&theirs["attenuation"]), what);
        let kind = match light.beam {
            Beam::Spot { fade, exponent } => {
                assert_same(&[fade[1].to_degrees(), exponent], &numbers(&theirs["cone"]), what);
                0
            }
            Beam::Parallel => 1,
            Beam::Point => 2,
        };
        assert_eq!((&theirs["type"], &theirs["shadows"]), (&kind.into(), &light.shadows.into()), "{what}");
    }
}

fn compare_files(paths: &[PathBuf]) {
    paths.iter().zip(ask("compiled", paths)).for_each(|(path, theirs)| compare(path, &load(path), &theirs));
}

#[test]
#[ignore = "needs Python with MuJoCo"]
fn geoms_cameras_and_lights_equal_mujocos() {
    compare_files(&[in_crate("tests/mjcf/models/looks.xml")]);
}

#[test]
#[ignore = "needs Python with MuJoCo"]
fn mujoco_finds_the_same_looks_in_what_is_written() {
    let (original, folder) = (in_crate("tests/mjcf/models/looks.xml"), tempfile::tempdir().unwrap());
    let mut scene = Scene::load(&original, &Import::default()).unwrap();
    // A mesh that is only seen is not written.
    let mut geoms = scene.entities.query::<&mut rollcage_scene::scene::Geom>();
    geoms.iter_mut(&mut scene.entities).for_each(|mut geom| geom.contype = 1);
    let (model, path) = (scene.compile().unwrap(), folder.path().join("written.xml"));
    std::fs::write(&path, scene.to_mjcf(&model)).unwrap();
    let (before, after) = (scene.scenery(&model).unwrap(), load(&path));
    compare(&path, &before, &ask("compiled", std::slice::from_ref(&path))[0]);
    assert_eq!((before.sky, before.ambient, &before.textures), (after.sky, after.ambient, &after.textures));
}

#[test]
#[ignore = "needs Python with MuJoCo, and the corpus"]
fn the_looks_of_the_corpus_equal_mujocos() {
    let robots = in_crate("../../../shared/corpus/mjcf").read_dir().unwrap();
    let models = robots.flat_map(|robot| models_in(&robot.unwrap().path()));
    let scenes: Vec<PathBuf> =
        models.filter(|path| path.file_name().unwrap().to_string_lossy().starts_with("scene")).collect();
    assert!(scenes.len() >= 7);
    compare_files(&scenes);
}

/// The texel that the scenery's first visual has at a point of the world.
fn texel(scenery: &Scenery, point: Vector) -> [u8; 4] {
    let visual = &scenery.visuals[0];
    let point = visual.pose.inverse_transform_point(&point.into()).coords;
    let (texture, mapping) = scenery.materials[visual.material].texture.unwrap();
    let texture = &scenery.textures[texture];
    match (mapping, visual.figure) {
        (Mapping::Cube(scale), _) => texture.towards(point.component_mul(&Vector::from(scale))),
        (Mapping::Planar { repeat, offset }, _) => {
            texture.at([0.5 + point.x * repeat[0] + offset[0], 0.5 - point.y * repeat[1] + offset[1]])
        }
        (Mapping::Uv, Figure::Mesh(mesh)) => {
            // The three triangles that a point makes with a face's sides have the least area for its own face.
            let skin = &scenery.meshes[mesh];
            let weights = |triangle: &[u32; 3]| {
                let [a, b, c] = corners(skin, triangle, &visual.size).map(|corner| corner - point);
                Vector::new(b.cross(&c).norm(), c.cross(&a).norm(), a.cross(&b).norm())
                    / (b - a).cross(&(c - a)).norm()
            };
            let face =
                skin.triangles.iter().min_by(|a, b| weights(a).sum().total_cmp(&weights(b).sum())).unwrap();
            let along =
                |axis: usize| Vector::from(face.map(|vertex| f64::from(skin.uvs[vertex as usize][axis])));
            texture.at([0, 1].map(|axis| along(axis).dot(&weights(face))))
        }
        other => panic!("{other:?}"),
    }
}

/// Each is the attributes of a texture, of a material and of a geom.
fn layings() -> Vec<[String; 3]> {
    let shapes = [
        r#"type="plane" size="0.5 0.8 1""#,
        r#"type="plane" size="0 0 1""#,
        r#"type="box" size="0.5 0.8 0.4""#,
        r#"type="ellipsoid" size="0.5 0.8 0.4""#,
        r#"type="cylinder" size="0.5 0.4""#,
        r#"type="capsule" size="0.5 0.3""#,
        r#"type="hfield" hfield="ground" pos="0 0 -0.1""#,
        r#"type="mesh" mesh="mapped""#,
        r#"type="mesh" mesh="filed" contype="0" conaffinity="0""#,
    ];
    let (flat, cube) =
        (r#"type="2d" file="ramp.png""#, r#"file="ramp.png" gridsize="3 4" gridlayout=".U..LFRB.D..""#);
    let mut cases = Vec::new();
    for material in [r#"texrepeat="0.9 0.7""#, r#"texrepeat="0.9 0.7" texuniform="true""#] {
        cases.extend(shapes.map(|shape| [flat, material, shape]));
        cases.extend(shapes[2..5].iter().map(|shape| [cube, material, shape]));
    }
    let others = [
        r#"type="2d" file="ramp.png" hflip="true""#,
        r#"type="2d" file="ramp.png" vflip="true""#,
        r#"file="square.png" hflip="true" vflip="true""#,
        r#"file="ramp.png" gridsize="3 4" gridlayout=".U..LFRB.D.." vflip="true""#,
        r#"fileup="square.png" filefront="square.png" rgb1="0 0 1""#,
        r#"builtin="gradient" rgb1="1 0 0" rgb2="0 1 0" width="128""#,
        r#"builtin="checker" rgb1="1 0 0" rgb2="0 1 0" width="128""#,
        r#"builtin="flat" rgb1="1 0 0" rgb2="0 1 0" width="128""#,
        r#"type="2d" builtin="gradient" rgb1="1 0 0" rgb2="0 1 0" width="128" height="64""#,
    ];
    cases.extend(others.map(|texture| [texture, "", shapes[2]]));
    cases.into_iter().map(|case| case.map(str::to_owned)).collect()
}

#[test]
#[ignore = "needs Python with MuJoCo, and OSMesa"]
fn textures_and_skies_are_laid_on_as_mujoco_draws_them() {
    let folder = tempfile::tempdir().unwrap();
    for (name, height) in [("ramp.png", 192), ("square.png", 256)] {
        let ramp = image::RgbImage::from_fn(256, height, |x, y| [x as u8, y as u8, 0].into());
        ramp.save(folder.path().join(name)).unwrap();
    }
    let faces = "v 0 0 -.4\nv 1 0 -.4\nv 0 .7 -.4\nv 0 0 .6\nvt .1 .1\nvt .9 .1\nvt .1 .9\nvt .8 .7\n\
        f 1/1 3/3 2/2\nf 1/1 2/2 4/4\nf 1/1 4/4 3/3\nf 2/2 3/3 4/4\n";
    std::fs::write(folder.path().join("filed.obj"), faces).unwrap();
    let (cases, mut paths) = (layings(), Vec::new());
    for [texture, material, geom] in &cases {
        let text = format!(
            r#"<mujoco><statistic extent="1"/><visual><quality offsamples="0" numslices="128" numstacks="128"/>
            <headlight ambient="1 1 1" diffuse="0 0 0" specular="0 0 0"/></visual>
            <asset><texture name="t" {texture}/><material name="m" texture="t" {material}/>
            <texture type="skybox" file="ramp.png" gridsize="3 4" gridlayout=".U..LFRB.D.."/>
            <hfield name="ground" nrow="2" ncol="2" size="0.5 0.8 0.1 0.01"/><mesh file="filed.obj"/>
            <mesh name="mapped" vertex="0 0 0 1 0 0 0 .7 0 0 0 -.5" face="0 1 2 0 3 1 0 2 3 1 3 2"
                texcoord=".1 .1 .9 .1 .1 .9 .8 .7"/></asset>
            <worldbody><geom material="m" {geom}/><camera pos="1.2 1 1.5" zaxis="1.2 1 1.5"/>
            <camera pos="-1.2 -1 -1.5" zaxis="-1.2 -1 -1.5" fovy="60"/></worldbody></mujoco>"#
        );
        paths.push(folder.path().join(format!("{}.xml", paths.len())));
        std::fs::write(&paths[paths.len() - 1], text).unwrap();
    }
    let mut wrong = Vec::new();
    for ((case, path), pixels) in cases.iter().zip(&paths).zip(ask("drawn", &paths)) {
        let scenery = load(path);
        let Sky::Cube(sky) = scenery.sky else { panic!("{:?}", scenery.sky) };
        // From below, MuJoCo draws a plane faintly and a height field's base without its texture.
        let (pixels, is_ground) =
            (pixels.as_array().unwrap(), case[2].contains("plane") || case[2].contains("hfield"));
        let mut counts = [[0; 2]; 2];
        for pixel in &pixels[..pixels.len() / if is_ground { 2 } else { 1 }] {
            let (point, is_hit) = (Vector::from_vec(numbers(&pixel["point"])), pixel["hit"] == true);
            let ours = if is_hit { texel(&scenery, point) } else { scenery.textures[sky].towards(point) };
            let agrees =
                numbers(&pixel["color"]).iter().zip(ours).all(|(a, b)| (a - f64::from(b)).abs() <= 5.0);
            counts[usize::from(is_hit)][usize::from(agrees)] += 1;
        }
        // MuJoCo blends the pixels on a seam.
        if counts[1][1] < 30 || counts.iter().any(|[differ, agree]| 8 * differ > *agree) {
            wrong.push(format!("{case:?}: {counts:?}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
