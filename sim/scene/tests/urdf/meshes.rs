//! Reading mesh files, good and bad.

use std::io;

use rollcage_scene::mesh::{self, Error, Format, Up};
use rollcage_scene::model::{Mesh, Vector};
use serde_json::{Value, json};

use crate::support::{
    CUBE_FACES, PLAIN_NODE, Random, assert_near, binary_stl, bounds, collada, corpus, cube_corners,
    cube_triangles, files, volume,
};

fn read_as(bytes: impl AsRef<[u8]>, format: Format, up: Option<Up>) -> Result<Mesh, Error> {
    let siblings =
        |name: &str| if name == "a b.bin" { Ok(buffer()) } else { Err(io::ErrorKind::NotFound.into()) };
    mesh::read(bytes.as_ref(), format, up, &siblings)
}

fn read(bytes: impl AsRef<[u8]>, format: Format) -> Mesh {
    read_as(bytes, format, None).unwrap()
}

#[track_caller]
fn assert_refused(bytes: impl AsRef<[u8]>, format: Format, words: &str) {
    let error = read_as(bytes, format, None).unwrap_err().to_string();
    assert!(error.contains(words), "{error}");
}

fn ascii_stl() -> String {
    let facet = |triangle: &[Vector; 3]| {
        let corners: String =
            triangle.iter().map(|p| format!("vertex {:e} {} {}\n", p.x, p.y, p.z)).collect();
        format!("facet normal 0 0 0\nouter loop\n{corners}endloop\nendfacet\n")
    };
    format!("solid a vertex\n{}endsolid\n", cube_triangles(100.0).iter().map(facet).collect::<String>())
}

fn obj() -> String {
    let vertices: String =
        cube_corners(100.0).iter().map(|p| format!("v {} {} {}\n", p.x, p.y, p.z)).collect();
    let face = |[a, b, c, d]: [usize; 4]| {
        format!("g side\nf {}/1/1 {}//1 \\\n {} -{} # x\n", a + 1, b + 1, c + 1, 8 - d)
    };
    format!("mtllib absent.mtl\n{vertices}vn 0 0 1\n{}", CUBE_FACES.map(face).concat())
}

/// Three positions along the axes, each followed by other data, and then their indices.
fn buffer() -> Vec<u8> {
    let values = [1.0_f32, 0.0, 0.0, 9.0, 0.0, 1.0, 0.0, 9.0, 0.0, 0.0, 1.0, 9.0];
    values.iter().flat_map(|value| value.to_le_bytes()).chain([0, 1, 2, 7]).collect()
}

fn gltf(change: impl FnOnce(&mut Value)) -> String {
    let mut document = json!({
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": [0]}],
        "nodes": [{"scale": [2, 2, 2], "children": [1]}, {"mesh": 0}],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}, "indices": 1}]}],
        "accessors": [
            {"bufferView": 0, "componentType": 5126, "count": 3, "type": "VEC3"},
            {"bufferView": 1, "componentType": 5121, "count": 3, "type": "SCALAR"},
        ],
        "bufferViews": [
            {"buffer": 0, "byteLength": 48, "byteStride": 16},
            {"buffer": 0, "byteOffset": 48, "byteLength": 4},
        ],
        "buffers": [{"uri": "a%20b.bin", "byteLength": 52}],
    });
    change(&mut document);
    document.to_string()
}

fn glb() -> Vec<u8> {
    let text = gltf(|file| file["buffers"][0] = json!({"byteLength": 52}));
    let length = |length: usize| (length as u32).to_le_bytes();
    let parts: [&[u8]; 9] = [
        b"glTF",
        &length(2),
        &length(80 + text.len()),
        &length(text.len()),
        b"JSON",
        text.as_bytes(),
        &length(52),
        b"BIN\0",
        &buffer(),
    ];
    parts.concat()
}

#[test]
fn a_cube_is_the_same_in_every_format_and_encoding() {
    let mut cases = vec![(binary_stl(&cube_triangles(100.0)), Format::Stl)];
    let dae = collada("<up_axis>Z_UP</up_axis>", PLAIN_NODE);
    let texts = [
        (ascii_stl(), Format::Stl),
        (ascii_stl().to_uppercase(), Format::Stl),
        (obj(), Format::Obj),
        (dae, Format::Dae),
    ];
    for (text, format) in texts {
        let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        cases.push((marked.encode_utf16().flat_map(u16::to_le_bytes).collect(), format));
        cases.extend([marked, text.replace('\n', "\r"), text].map(|text| (text.into_bytes(), format)));
    }
    for (bytes, format) in cases {
        let cube = read(bytes, format);
        assert_eq!((cube.vertices.len(), cube.triangles.len()), (8, 12));
        assert_eq!(bounds(&cube.vertices), [Vector::zeros(), Vector::repeat(100.0)]);
        assert!((volume(&cube) - 1e6).abs() < 1e-6);
    }
}

#[test]
fn a_concave_face_keeps_its_area_and_its_side() {
    let (l, dart) = ("3 1,1 1,1 3,0 3,0 0,3 0", "0 0,4 1,0 2,3 1");
    for (corners, area) in [(l, 5.0), (dart, 1.0)] {
        for (before, after, normal) in [("", " 0", Vector::z()), ("0 ", "", Vector::x())] {
            let vertices: String =
                corners.split(',').map(|corner| format!("v {before}{corner}{after}\n")).collect();
            let face: String = (1..=corners.split(',').count()).map(|n| format!(" {n}")).collect();
            let mesh = read(format!("{vertices}f{face}"), Format::Obj);
            let corners = mesh.triangles.iter().map(|triangle| triangle.map(|n| mesh.vertices[n as usize]));
            let areas: Vec<f64> =
                corners.map(|[a, b, c]| (b - a).cross(&(c - a)).dot(&normal) / 2.0).collect();
            assert!(areas.iter().all(|area| *area >= 0.0) && areas.iter().sum::<f64>() == area, "{areas:?}");
        }
    }
}

#[test]
fn collada_honours_units_up_axis_and_each_instance() {
    let nodes = r##"<node><translate>1000 0 0</translate><rotate>0 0 1 90</rotate>
          <node id="part"><matrix>2 0 0 50 0 1 0 0 0 0 1 0 0 0 0 1</matrix><instance_geometry url="#cube"/></node>
        </node>
        <node><scale>1 1 -1</scale><instance_node url="#part"/></node>"##;
    let file = collada(r#"<unit meter="0.01"/><up_axis>Y_UP</up_axis>"#, nodes);
    let (kept, turned) = (read_as(&file, Format::Dae, Some(Up::Z)).unwrap(), read(&file, Format::Dae));
    assert!((volume(&kept) - 4.0).abs() < 1e-12 && (volume(&turned) - 4.0).abs() < 1e-12);
    let ([low, high], [turned_low, turned_high]) = (bounds(&kept.vertices), bounds(&turned.vertices));
    assert_near(low, [0.5, 0.0, -1.0], 1e-12);
    assert_near(high, [10.0, 2.5, 1.0], 1e-12);
    assert_near(turned_low, [0.5, -1.0, 0.0], 1e-12);
    assert_near(turned_high, [10.0, 1.0, 2.5], 1e-12);
}

/// Pitfall M14.
#[test]
fn gltf_is_turned_from_y_up_unless_told_otherwise() {
    let embedded: String = buffer().iter().map(|byte| format!("%{byte:02x}")).collect();
    let embedded =
        gltf(|file| file["buffers"][0]["uri"] = format!("data:application/gltf-buffer,{embedded}").into());
    for file in [gltf(|_| {}).into_bytes(), embedded.into_bytes(), glb()] {
        assert_near(read(&file, Format::Gltf).vertices[1], [0.0, 0.0, 2.0], 0.0);
        assert_near(read_as(&file, Format::Gltf, Some(Up::Z)).unwrap().vertices[1], [0.0, 2.0, 0.0], 0.0);
    }
}

#[test]
fn mirroring_keeps_faces_outward() {
    let mirrored = read(gltf(|file| file["nodes"][1]["scale"] = json!([1, -1, 1])), Format::Gltf);
    assert!((volume(&mirrored) - 8.0 / 6.0).abs() < 1e-12);
    for factors in [[1.0, -1.0, 1.0], [-1.0, -1.0, 1.0], [-1.0; 3]] {
        let mut cube = read(obj(), Format::Obj);
        mesh::scale(&mut cube, 0.01 * Vector::from(factors));
        assert!((volume(&cube) - 1.0).abs() < 1e-12 && cube.vertices.contains(&factors.into()));
    }
}

#[test]
fn bad_meshes_are_refused_with_the_cause() {
    let mut stl = binary_stl(&cube_triangles(1.0));
    assert_refused(&stl[..300], Format::Stl, "claims 12 triangles, but it has room for 4");
    stl[80..84].fill(0xff);
    assert_refused(&stl, Format::Stl, "claims 4294967295 triangles");
    assert_refused(binary_stl(&[[Vector::repeat(f64::NAN); 3]]), Format::Stl, "NaN");
    assert_refused(binary_stl(&[]), Format::Stl, "no triangles");
    assert_refused(ascii_stl().replace("endsolid", ""), Format::Stl, "cut off");
    assert_refused(ascii_stl().replace("1e2", "1,5"), Format::Stl, "line 6: `1,5` is not a number");
    assert_refused("version https://git-lfs.github.com/spec/v1\n", Format::Stl, "git lfs pull");
    assert_refused("", Format::Obj, "empty");
    assert_refused("v 0 0 0\nf 1 1 2", Format::Obj, "line 2: a face names vertex `2`");
    assert_refused("v 0 0 0\nf 0 1 1", Format::Obj, "vertex `0`");
    assert_refused("v 0 0 0\nv 1 0 0\nf 1 2", Format::Obj, "cut off");
    assert_refused("v 0 inf 0", Format::Obj, "line 1: a vertex has the coordinate inf");

    let dae = collada("", PLAIN_NODE);
    assert_refused(&dae[..400], Format::Dae, "cut off");
    assert_refused(dae.replace("<p>0 0 ", "<p>0 8 "), Format::Dae, "line 8: a face names vertex 8");
    assert_refused(dae.replace("<vcount>4", "<vcount>4000000000"), Format::Dae, "whole faces");
    assert_refused(collada("", r##"<node id="a"><instance_node url="#a"/></node>"##), Format::Dae, "cycle");
    assert_refused(collada("", &"<node>".repeat(100_000)), Format::Dae, "deep");
    assert_refused(collada(r#"<unit meter="0"/>"#, PLAIN_NODE), Format::Dae, "positive");

    let changes = [
        ("/accessors/0/count", json!(4_000_000_000_u64), "limit"),
        ("/accessors/0/count", json!(4), "holds less"),
        ("/accessors/0/count", json!(2), "names vertex 2"),
        ("/bufferViews/1/byteOffset", json!(u64::MAX), "holds less"),
        ("/nodes/0/children", json!([0]), "cycle"),
        ("/nodes/1/mesh", json!(5), "no mesh 5"),
        ("/buffers/0/uri", json!("gone.bin"), "its buffer `gone.bin`"),
    ];
    for (place, value, words) in changes {
        assert_refused(gltf(|file| *file.pointer_mut(place).unwrap() = value), Format::Gltf, words);
    }
    let draco = gltf(|file| file["extensionsRequired"] = json!(["KHR_draco_mesh_compression"]));
    assert_refused(draco, Format::Gltf, "KHR_draco_mesh_compression");
    let doubling = (0..60).map(|n| json!({"children": [n + 1, n + 1]})).chain([json!({})]);
    assert_refused(gltf(|file| file["nodes"] = doubling.collect()), Format::Gltf, "over 100000 parts");
}

#[test]
fn a_huge_file_is_refused_unread() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("scan.STL");
    std::fs::File::create(&path).unwrap().set_len(1 << 30).unwrap();
    assert!(mesh::load(&path, None).unwrap_err().to_string().contains("larger than"));
}

#[test]
fn a_damaged_file_is_refused_or_gives_a_sound_mesh() {
    let mut random = Random(5);
    let samples = [
        (binary_stl(&cube_triangles(1.0)), Format::Stl),
        (ascii_stl().into_bytes(), Format::Stl),
        (obj().into_bytes(), Format::Obj),
        (collada("", PLAIN_NODE).into_bytes(), Format::Dae),
        (glb(), Format::Gltf),
    ];
    for (sample, format) in samples {
        for _ in 0..2000 {
            let (mut bytes, place) = (sample.clone(), random.below(sample.len()));
            match random.below(4) {
                0 => bytes.truncate(place),
                1 => bytes[place] = random.below(256) as u8,
                2 => bytes[place] = b'0' + random.below(10) as u8,
                _ => drop(bytes.splice(place..place, "9".repeat(random.below(20)).bytes())),
            }
            if let Ok(mesh) = read_as(&bytes, format, None) {
                assert!(mesh.vertices.iter().flatten().all(|value| value.is_finite()));
                assert!(mesh.triangles.iter().flatten().all(|n| (*n as usize) < mesh.vertices.len()));
            }
        }
    }
}

#[test]
#[ignore = "needs the corpus"]
fn each_corpus_gltf_model_is_the_same_in_all_its_forms() {
    for name in ["BoxInterleaved", "NegativeScaleTest", "OrientationTest", "TextureCoordinateTest", "Fox"] {
        let paths = files(&corpus().join("gltf").join(name), &["gltf", "glb"]);
        let meshes: Vec<Mesh> = paths.iter().map(|path| mesh::load(path, None).unwrap()).collect();
        assert!(meshes.len() >= 2);
        for mesh in &meshes[1..] {
            assert_eq!(mesh.triangles.len(), meshes[0].triangles.len(), "{name}");
            assert!((volume(mesh) - volume(&meshes[0])).abs() <= 1e-6 * volume(mesh).abs(), "{name}");
        }
        if name == "BoxInterleaved" {
            assert!((volume(&meshes[0]) - 1.0).abs() < 1e-6);
        }
    }
}
