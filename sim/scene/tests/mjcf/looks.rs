//! What MJCF says of looks, and what becomes of faults in that.

use std::io::Cursor;
use std::path::PathBuf;

use rollcage_scene::model::{Pose, Vector};
use rollcage_scene::scenery::{Figure, Follow, Mapping, Skin, Sky, linear, srgb};
use rollcage_scene::{Error, Import, Placement, Scene, Scenery};

use crate::support::{assert_near, in_crate, in_memory, scene, world};

fn draw(scene: &Scene) -> Result<Scenery, Error> {
    scene.scenery(&scene.compile().unwrap())
}

fn png(width: u32, height: u32) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    let picture = image::RgbaImage::from_pixel(width, height, [128, 64, 0, 7].into());
    picture.write_to(&mut bytes, image::ImageFormat::Png).unwrap();
    bytes.into_inner()
}

/// A floor whose texture has these attributes, beside the file `t.png`.
fn floor(attributes: &str, file: &[u8]) -> Scene {
    let text = format!(
        r#"<mujoco><asset><texture name="t" {attributes}/><material name="m" texture="t"/></asset>
        <worldbody><geom type="plane" size="1 1 1" material="m"/></worldbody></mujoco>"#
    );
    Scene::load("model.xml", &in_memory(&[("model.xml", text.as_bytes()), ("t.png", file)])).unwrap()
}

#[test]
fn a_faulty_texture_stops_drawing_but_not_physics() {
    let (good, flat) = (png(4, 2), r#"type="2d" file="t.png""#);
    // A JPEG file whose frame claims 65,000 by 65,000 pixels.
    let mut huge = Cursor::new(Vec::new());
    image::RgbImage::new(8, 8).write_to(&mut huge, image::ImageFormat::Jpeg).unwrap();
    let mut huge = huge.into_inner();
    let frame = huge.windows(2).position(|marker| marker == [0xff, 0xc0]).unwrap();
    huge[frame + 5..frame + 9].copy_from_slice(&[0xfd, 0xe8, 0xfd, 0xe8]);
    let cases: [(&str, &[u8], &str); 10] = [
        (r#"type="2d" file="gone.png""#, &good, "gone.png: the texture cannot be read"),
        (flat, &good[..good.len() - 20], "t.png: the texture is cut off or corrupt"),
        (flat, b"GIF89a", "neither a PNG nor a JPEG"),
        (flat, b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        (flat, &huge, "too large for memory"),
        (r#"builtin="flat" width="2000000000""#, &good, "too large for memory"),
        (r#"builtin="flat""#, &good, "has no texels"),
        (r#"builtin="chequer" width="2""#, &good, "did you mean `checker`"),
        (r#"file="t.png""#, &good, "needs type=\"2d\""),
        (r#"file="t.png" gridsize="1 2" gridlayout="RX""#, &good, "`gridlayout` needs 2"),
    ];
    for (attributes, file, expected) in cases {
        let said = draw(&floor(attributes, file)).unwrap_err().to_string();
        assert!(said.contains(expected) && said.starts_with("model.xml:1: <texture"), "{said}");
    }
}

#[test]
fn a_texture_is_listed_and_keeps_its_opacity_only_if_asked() {
    let texel = |more: &str| {
        let scene = floor(&format!(r#"type="2d" file="t.png" {more}"#), &png(1, 1));
        assert_eq!(scene.files(), ["model.xml", "t.png"].map(PathBuf::from));
        draw(&scene).unwrap().textures[0].texels[0]
    };
    assert_eq!(texel(""), [128, 64, 0, 255]);
    assert_eq!(texel(r#"nchannel="4""#), [128, 64, 0, 7]);
    assert_eq!(texel(r#"colorspace="linear""#), [188, 137, 0, 255]);
}

#[test]
fn marks_are_where_mujoco_puts_them() {
    let marked = |mark: &str, size: [usize; 2]| {
        let [width, height] = size;
        let attributes = format!(r#"type="2d" builtin="flat" width="{width}" height="{height}" {mark}"#);
        let scenery = draw(&floor(&attributes, b"")).unwrap();
        scenery.textures[0]
            .texels
            .iter()
            .map(|texel| if texel[0] == 0 { '#' } else { '.' })
            .collect::<String>()
    };
    assert_eq!(marked(r#"mark="cross""#, [4, 3]), ".##.####.##.");
    assert_eq!(marked(r#"mark="edge""#, [4, 3]), "#####..#####");
    // Four standard deviations.
    assert!(marked(r#"mark="random" random="0.1""#, [100; 2]).matches('#').count().abs_diff(1000) < 120);
}

#[test]
fn a_faulty_camera_or_light_stops_only_drawing() {
    for (element, expected) in [
        (r#"<camera fovy="200"/>"#, "between 0 and 180"),
        (r#"<camera focal="1 1"/>"#, "needs a positive `sensorsize`"),
        (r#"<camera mode="targetbody" target="nobody"/>"#, "unknown body `nobody`"),
        (r#"<light dir="0 0 0"/>"#, "no direction"),
        (r#"<light attenuation="0 0 0"/>"#, "`attenuation`"),
        (r#"<light type="spott"/>"#, "did you mean `spot`"),
    ] {
        let said = draw(&scene(&world(element))).unwrap_err().to_string();
        assert!(said.contains(expected), "{said}");
    }
}

#[test]
fn a_camera_that_is_no_pinhole_is_left_out_by_name() {
    for lens in [r#"projection="orthographic""#, r#"projection="fisheye""#, r#"distortion="0.1""#] {
        let scene = scene(&world(&format!(r#"<camera name="odd" {lens}/><camera name="plain"/>"#)));
        let scenery = draw(&scene).unwrap();
        assert!(matches!(&scenery.cameras[..], [camera] if camera.name == "plain"));
        assert!(
            matches!(&scenery.warnings[..], [said] if said.contains(r#"name="odd">: the camera is left out"#))
        );
        assert!(scene.compile().unwrap().warnings.is_empty());
    }
}

#[test]
fn a_lens_is_given_in_pixels_or_by_its_field() {
    let scenery = draw(&scene(&world(
        r#"<camera fovy="60"/>
        <camera resolution="640 480" sensorsize="1 1" focalpixel="400 380" principalpixel="-30.5 39.5"/>"#,
    )))
    .unwrap();
    let [field, pixels] = &scenery.cameras[..] else { panic!() };
    assert!(field.focal.0.is_none() && (480.0 * field.focal.1 - 415.7).abs() < 0.05);
    let (fx, fy, [right, below]) = (640.0 * pixels.focal.0.unwrap(), 480.0 * pixels.focal.1, pixels.shift);
    assert_near(&[fx, fy, 319.5 + 640.0 * right, 239.5 + 480.0 * below], &[400.0, 380.0, 350.0, 200.0]);
}

#[test]
fn a_scene_is_about_as_bright_as_in_mujoco() {
    for (ambient, headlight, lamp) in [(0.3, 0.6, 0.7), (0.1, 0.4, 0.7), (0.1, 0.4, 0.0), (0.4, 0.0, 0.3)] {
        let scenery = draw(&scene(&format!(
            r#"<visual><headlight ambient="{ambient} 0 0" diffuse="{headlight} 0 0"/></visual>
            <worldbody><light diffuse="{lamp} 0 0"/></worldbody>"#
        )))
        .unwrap();
        for cosine in [0.0, 0.4, 0.6, 0.8] {
            let light = scenery.ambient[0] + cosine * (scenery.headlight[0] + scenery.lights[0].color[0]);
            let (ours, theirs) = (srgb(linear(0.6) * light), 0.6 * (ambient + cosine * (headlight + lamp)));
            // No gain makes a sum of linear values follow one of sRGB values at every angle.
            assert!((ours - theirs).abs() < 0.1, "{ours} for {theirs}");
        }
    }
}

#[test]
fn attached_copies_keep_their_looks_and_share_their_meshes_and_textures() {
    let load = || Scene::load(in_crate("tests/mjcf/models/looks.xml"), &Import::default()).unwrap();
    let (alone, mut both) = (draw(&load()).unwrap(), Scene::new("both"));
    let pose = Pose::new(Vector::new(1.0, 2.0, 0.0), Vector::z());
    both.attach(load(), &Placement::default()).unwrap();
    both.attach(load(), &Placement { prefix: "far/".to_owned(), pose, parent: None }).unwrap();
    let both = draw(&both).unwrap();
    let counts = |scenery: &Scenery| [scenery.meshes.len(), scenery.textures.len(), scenery.materials.len()];
    assert_eq!((counts(&both), both.visuals.len()), (counts(&alone), 2 * alone.visuals.len()));
    assert_eq!((both.sky, both.ambient), (alone.sky, alone.ambient));
    assert!(matches!(both.sky, Sky::Gradient { bottom: [0.0, 0.0, 0.0], .. }));
    for camera in &alone.cameras {
        let far = both.cameras.iter().find(|far| far.name == format!("far/{}", camera.name)).unwrap();
        let (found, expected) =
            (both.frames[far.frame] * far.pose, pose * alone.frames[camera.frame] * camera.pose);
        assert_near(&found.to_homogeneous(), expected.to_homogeneous().as_slice());
        assert_eq!(far.follow == Follow::Target(2), camera.follow == Follow::Target(1));
    }
    let floor = &both.materials[both.visuals[0].material];
    assert!(matches!(floor.texture, Some((0, Mapping::Planar { repeat: [2.5, 2.5], .. }))));
}

#[test]
fn mirrored_meshes_and_textured_boxes_face_outward() {
    let mirrored = Scene::load(in_crate("tests/mjcf/models/looks.xml"), &Import::default()).unwrap();
    let crated = scene(
        r#"<asset><texture name="t" type="2d" builtin="checker" width="2" height="2"/>
        <material name="m" texture="t"/></asset><worldbody><geom type="box" size="1 2 3" material="m"/></worldbody>"#,
    );
    let (mirrored, crated) = (draw(&mirrored).unwrap(), draw(&crated).unwrap());
    assert_eq!(
        (crated.visuals[0].figure, crated.visuals[0].size),
        (Figure::Mesh(0), Vector::new(1.0, 2.0, 3.0))
    );
    assert_eq!(mirrored.meshes.len(), 2);
    let volume = |skin: &Skin| {
        let point = |vertex: u32| Vector::from(skin.positions[vertex as usize].map(f64::from));
        let corners = skin.triangles.iter().map(|triangle| triangle.map(point));
        corners.map(|[a, b, c]| a.dot(&b.cross(&c)) / 6.0).sum::<f64>()
    };
    // The wedge is a corner of 0.004 m³, of which its dent leaves a fifth.
    for (skin, expected) in mirrored.meshes.iter().chain(&crated.meshes).zip([0.0008, 0.0016, 8.0]) {
        assert!((volume(skin) - expected).abs() < 1e-7, "{} has {}", skin.name, volume(skin));
    }
}

#[test]
fn a_missing_visual_mesh_is_told_of_and_later_geoms_keep_their_looks() {
    let scenery = draw(&scene(
        r#"<asset><mesh file="gone.stl"/></asset><worldbody><geom type="mesh" mesh="gone" contype="0" conaffinity="0"/>
        <geom size="1" rgba="1 0 0 1"/></worldbody>"#,
    ))
    .unwrap();
    let [ball] = &scenery.visuals[..] else { panic!("{:?}", scenery.visuals) };
    assert_eq!((ball.geom, scenery.materials[ball.material].color), (Some(0), [1.0, 0.0, 0.0]));
    assert!(matches!(&scenery.warnings[..], [said] if said.contains("mesh is missing are not drawn: 1")));
}
