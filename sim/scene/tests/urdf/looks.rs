//! The looks of URDF robots, and of STL, OBJ and COLLADA files.

use std::f64::consts::TAU;
use std::io::Cursor;
use std::path::{Path, PathBuf};

use rollcage_scene::model::Vector;
use rollcage_scene::scenery::{Figure, Mapping, Material, Skin, linear};
use rollcage_scene::{Base, Error, Import, Scene, Scenery, Source};

use crate::support::{assert_near, binary_stl, corpus, cube_triangles, files};

pub(crate) type Files<'a> = &'a [(&'a str, &'a [u8])];

/// One texel.
pub(crate) fn png(texel: [u8; 4]) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    image::RgbaImage::from_pixel(1, 1, texel.into()).write_to(&mut bytes, image::ImageFormat::Png).unwrap();
    bytes.into_inner()
}

/// Of the first file.
pub(crate) fn open(files: Files) -> Scene {
    let source = Source::memory(files.iter().map(|(path, bytes)| (path, bytes.to_vec())));
    Scene::load(files[0].0, &Import { source, base: Some(Base::Fixed), ..Import::default() }).unwrap()
}

pub(crate) fn draw(files: Files) -> Result<Scenery, Error> {
    let scene = open(files);
    scene.scenery(&scene.compile().unwrap())
}

/// A robot of one link.
pub(crate) fn link(contents: &str, more: &str) -> Vec<u8> {
    format!(r#"<robot name="r"><link name="a">{contents}</link>{more}</robot>"#).into()
}

pub(crate) fn visual(shape: &str, material: &str) -> String {
    format!("<visual><geometry>{shape}</geometry>{material}</visual>")
}

/// That of a triangle of the first visual.
pub(crate) fn material(scenery: &Scenery, triangle: usize) -> &Material {
    let Figure::Mesh(mesh) = scenery.visuals[0].figure else { panic!("it is no mesh") };
    let own = scenery.meshes[mesh].materials.get(triangle);
    &scenery.materials[own.map_or(scenery.visuals[0].material, |own| *own as usize)]
}

pub(crate) fn texel(scenery: &Scenery, material: &Material) -> [u8; 4] {
    scenery.textures[material.texture.unwrap().0].texels[0]
}

pub(crate) fn vector(values: [f32; 3]) -> Vector {
    values.map(f64::from).into()
}

/// The least and the mean product of a corner's normal with that of its face.
pub(crate) fn agreement(skin: &Skin) -> (f64, f64) {
    let mut products = Vec::new();
    for triangle in &skin.triangles {
        let [a, b, c] = triangle.map(|vertex| vector(skin.positions[vertex as usize]));
        if let Some(face) = (b - a).cross(&(c - a)).try_normalize(0.0) {
            products.extend(triangle.map(|vertex| vector(skin.normals[vertex as usize]).dot(&face)));
        }
    }
    (products.iter().copied().fold(1.0, f64::min), products.iter().sum::<f64>() / products.len() as f64)
}

#[test]
fn a_link_shows_its_visuals_or_else_its_collision_shapes() {
    let (ball, solid) =
        (r#"<sphere radius="1"/>"#, r#"<collision><geometry><box size="1 1 1"/></geometry></collision>"#);
    let seen = visual(ball, r#"<material name="wood"/>"#)
        + &visual(ball, r#"<material name=""><color rgba="0.5 0 0 1"/></material>"#);
    let robot = link(
        &(seen + solid),
        r#"<material name="wood"><texture filename="package://p/wood.png"/></material>"#,
    );
    let scenery = draw(&[("p/urdf/r.urdf", &robot), ("p/wood.png", &png([1, 2, 3, 255]))]).unwrap();
    assert_eq!(scenery.visuals.iter().map(|visual| visual.group).collect::<Vec<_>>(), [3, 2, 2]);
    assert_eq!(texel(&scenery, &scenery.materials[scenery.visuals[1].material]), [1, 2, 3, 255]);
    assert_eq!(scenery.materials[scenery.visuals[2].material].color, [linear(0.5), 0.0, 0.0]);
    assert_eq!(draw(&[("r.urdf", &link(solid, ""))]).unwrap().visuals[0].group, 2);

    let said = draw(&[("p/urdf/r.urdf", &robot)]).unwrap_err().to_string();
    assert!(said.contains("the texture `package://p/wood.png` is missing"), "{said}");
}

#[test]
fn made_normals_are_smooth_on_a_curve_and_sharp_at_an_edge() {
    let cube = draw(&[("cube.stl", &binary_stl(&cube_triangles(1.0)))]).unwrap();
    assert!(cube.meshes[0].positions.len() == 24 && agreement(&cube.meshes[0]).0 > 0.999_999);

    let rim = |step: i32, z: f64| {
        let angle = TAU * f64::from(step % 24) / 24.0;
        Vector::new(angle.cos(), angle.sin(), z)
    };
    let can = (0..24).flat_map(|step| {
        let [a, b, c, d] = [rim(step, -2.0), rim(step + 1, -2.0), rim(step + 1, 2.0), rim(step, 2.0)];
        [[a, b, c], [a, c, d], [d, c, 2.0 * Vector::z()], [b, a, -2.0 * Vector::z()]]
    });
    let scenery = draw(&[("can.stl", &binary_stl(&can.collect::<Vec<_>>()))]).unwrap();
    let (skin, pose) = (&scenery.meshes[0], scenery.visuals[0].pose);
    for (face, triangle) in skin.triangles.iter().enumerate() {
        for vertex in triangle.map(|vertex| vertex as usize) {
            let point = pose.transform_point(&vector(skin.positions[vertex]).into());
            let expected = if face % 4 < 2 { [point.x, point.y, 0.0] } else { [0.0, 0.0, point.z / 2.0] };
            assert_near(pose * vector(skin.normals[vertex]), expected, 1e-5);
        }
    }
}

const OBJ: &[u8] =
    b"mtllib my parts.mtl\nv 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nvt 0 0\nvt 1 0\nvt 0 1\nvn 0 0 -2\n\
    usemtl wood\nf 1/1/1 3/3/1 2/2/1\nusemtl red paint\nf 1 2 4\nf 1 4 3\nf 2 3 4\n";
const MTL: &[u8] = b"newmtl red paint\r\nKd 0.5 0 0\r\nd 0.25\r\nnewmtl wood\r\nKd 0 0 0\r\n\
    map_Kd -s 2 2 1 -clamp off C:\\Users\\me\\old oak.png\r\n";

#[test]
fn an_obj_file_has_the_materials_of_its_library() {
    let robot = link(
        &visual(r#"<mesh filename="m/a.obj"/>"#, r#"<material name=""><color rgba="0 1 0 1"/></material>"#),
        "",
    );
    let oak = png([9, 8, 7, 255]);
    let all: Files =
        &[("r.urdf", &robot), ("m/a.obj", OBJ), ("m/my parts.mtl", MTL), ("m/old oak.png", &oak)];
    let scenery = draw(all).unwrap();
    let (wood, paint, skin) = (material(&scenery, 0), material(&scenery, 1), &scenery.meshes[0]);
    assert_eq!(
        (wood.color, wood.texture, texel(&scenery, wood)),
        ([1.0; 3], Some((0, Mapping::Uv)), [9, 8, 7, 255])
    );
    assert_eq!((paint.color, paint.opacity), ([linear(0.5), 0.0, 0.0], 0.25));
    assert_eq!(
        skin.triangles[0].map(|vertex| skin.uvs[vertex as usize]),
        [[0.0, 1.0], [0.0, -1.0], [2.0, 1.0]]
    );
    assert_eq!(skin.normals[0], [0.0, 0.0, -1.0]);
    assert!(open(all).look_files().keys().eq(&["m/my parts.mtl", "m/old oak.png"].map(PathBuf::from)));

    assert!(draw(&all[..3]).unwrap_err().to_string().contains("old oak.png: the texture cannot be read"));
    let bare = draw(&all[..2]).unwrap();
    assert_eq!(material(&bare, 0).color, [0.0, 1.0, 0.0]);
    assert!(matches!(&bare.warnings[..], [said] if said.contains("my parts.mtl are missing")));
    let said =
        draw(&[all[0], all[1], ("m/my parts.mtl", b"newmtl wood\nKd 0,5 0 0")]).unwrap_err().to_string();
    assert!(said.contains("my parts.mtl: line 2: `0,5` is not a number"), "{said}");
}

#[test]
fn a_collada_file_has_its_effects_and_mirrors_its_normals() {
    let text = br##"<COLLADA><asset><up_axis>Z_UP</up_axis></asset>
    <library_images><image id="i"><init_from>file:///home/me/skin%201.png</init_from></image></library_images>
    <library_effects><effect id="e"><profile_COMMON>
      <newparam sid="surface"><surface><init_from>i</init_from></surface></newparam>
      <newparam sid="sampler"><sampler2D><source>surface</source></sampler2D></newparam>
      <technique><lambert><diffuse><texture texture="sampler"/></diffuse></lambert></technique></profile_COMMON></effect>
      <effect id="f"><profile_COMMON><technique><phong><diffuse><color>0 0.5 0 1</color></diffuse>
      <transparent opaque="RGB_ZERO"><color>1 1 1 1</color></transparent><transparency><float>0.25</float></transparency>
      </phong></technique></profile_COMMON></effect></library_effects>
    <library_materials><material id="skin"><instance_effect url="#e"/></material>
      <material id="glass"><instance_effect url="#f"/></material></library_materials>
    <library_geometries><geometry id="g"><mesh>
      <source id="p"><float_array>0 0 0 0 1 0 0 0 1</float_array></source>
      <source id="n"><float_array>1 0 0</float_array></source>
      <source id="t"><float_array>0 0 1 0 0 0.25</float_array></source>
      <vertices id="v"><input semantic="POSITION" source="#p"/><input semantic="TEXCOORD" source="#t"/></vertices>
      <triangles material="s"><input semantic="VERTEX" source="#v" offset="0"/>
      <input semantic="NORMAL" source="#n" offset="1"/><p>0 0 1 0 2 0</p></triangles></mesh></geometry></library_geometries>
    <library_visual_scenes><visual_scene>
      <node><instance_geometry url="#g"><instance_material symbol="s" target="#skin"/></instance_geometry></node>
      <node><translate>-1 0 0</translate><scale>-1 1 1</scale>
      <instance_geometry url="#g"><instance_material symbol="s" target="#glass"/></instance_geometry></node>
    </visual_scene></library_visual_scenes></COLLADA>"##;
    let robot = link(&visual(r#"<mesh filename="a.dae"/>"#, ""), "");
    let all: Files = &[("r.urdf", &robot), ("a.dae", text), ("skin 1.png", &png([4, 5, 6, 255]))];
    let scenery = draw(all).unwrap();
    let (skin, glass) = (&scenery.meshes[0], material(&scenery, 1));
    assert_eq!(texel(&scenery, material(&scenery, 0)), [4, 5, 6, 255]);
    assert!(glass.color == [0.0, linear(0.5), 0.0] && (glass.opacity - 0.75).abs() < 1e-12);
    assert_eq!(skin.uvs[..3], [[0.0, 1.0], [1.0, 1.0], [0.0, 0.75]]);
    assert_eq!((skin.normals[0][0], skin.normals[3][0], agreement(skin).0), (1.0, -1.0, 1.0));
    assert!(open(all).look_files().keys().eq([Path::new("skin 1.png")]));
}

#[test]
#[ignore = "needs the corpus"]
fn the_corpus_is_drawn_the_same_from_the_files_that_it_lists() {
    let mut paths =
        [files(&corpus().join("urdf"), &["urdf"]), files(&corpus().join("gltf"), &["gltf", "glb"])].concat();
    paths.extend(files(&corpus(), &["xml"]).into_iter().filter(|path| path.ends_with("scene.xml")));
    let mut textured = 0;
    for path in &paths {
        let import = Import { base: Some(Base::Fixed), density: Some(1000.0), ..Import::default() };
        let scene = Scene::load(path, &import).unwrap();
        let scenery = scene.scenery(&scene.compile().unwrap()).unwrap_or_else(|error| panic!("{error}"));
        assert!(!scenery.visuals.is_empty());
        for skin in &scenery.meshes {
            assert!(agreement(skin).1 > 0.7, "{}: {} has {:?}", path.display(), skin.name, agreement(skin));
        }
        textured += usize::from(!scenery.textures.is_empty() && path.extension().unwrap() != "xml");

        let listed: Vec<PathBuf> = scene.files().into_iter().chain(scene.look_files().into_keys()).collect();
        let packages: Vec<PathBuf> =
            listed.iter().flat_map(|file| file.ancestors().skip(1)).map(Path::to_owned).collect();
        let manifests =
            packages.iter().map(|folder| folder.join("package.xml")).filter(|file| file.is_file());
        let source =
            Source::memory(manifests.chain(listed).map(|file| (file.clone(), std::fs::read(file).unwrap())));
        let copy = Scene::load(path, &Import { source, packages, ..import }).unwrap();
        let again = copy.scenery(&copy.compile().unwrap()).unwrap_or_else(|error| panic!("{error}"));
        assert!(
            again.textures == scenery.textures && again.materials == scenery.materials,
            "{}",
            path.display()
        );
    }
    // The Aliengo, and each form of Fox, NegativeScaleTest and TextureCoordinateTest.
    assert!(paths.len() >= 23 && textured >= 8, "{} files, {textured} textured", paths.len());
}
