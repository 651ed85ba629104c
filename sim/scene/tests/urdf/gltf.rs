//! The looks of glTF files.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_PI_2, PI};

use rollcage_scene::model::Vector;
use rollcage_scene::scenery::{Beam, Wrap, linear, srgb};
use rollcage_scene::{Error, Scenery};
use serde_json::{Value, json};

use crate::looks::{agreement, draw, link, material, png, texel, vector, visual};
use crate::support::{Random, assert_near};

/// A triangle that faces z. Each is a list of numbers, and its type.
const ATTRIBUTES: [(&str, &[f32], &str); 7] = [
    ("POSITION", &[0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0, 0.0], "VEC3"),
    ("NORMAL", &[0.0, 0.0, 1.0, 0.0, 0.0, 1.0, 0.0, 0.0, 1.0], "VEC3"),
    ("TEXCOORD_0", &[0.0, 1.0, 1.0, 1.0, 0.0, 0.0], "VEC2"),
    ("TEXCOORD_1", &[0.0, 0.0, 1.0, 0.0, 0.0, 1.0], "VEC2"),
    ("COLOR_0", &[1.0, 0.5, 0.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0], "VEC4"),
    ("JOINTS_0", &[0.0; 12], "VEC4"),
    ("WEIGHTS_0", &[1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0], "VEC4"),
];

/// The triangle with a texture whose texel is 128. `changes` replace the members of the document.
fn document(changes: Value) -> (Vec<u8>, Vec<u8>) {
    let (mut buffer, mut accessors, mut attributes) = (Vec::new(), Vec::new(), json!({}));
    for (name, values, shape) in ATTRIBUTES {
        attributes[name] = accessors.len().into();
        accessors.push(json!({"bufferView": 0, "byteOffset": buffer.len(), "count": 3, "componentType": 5126, "type": shape}));
        buffer.extend(values.iter().flat_map(|value| value.to_le_bytes()));
    }
    let (length, picture) = (buffer.len(), png([128, 128, 128, 9]));
    buffer.extend(&picture);
    let mut root = json!({
        "asset": {"version": "2.0"}, "scenes": [{"nodes": [0]}], "nodes": [{"mesh": 0}], "accessors": accessors,
        "meshes": [{"primitives": [{"attributes": attributes, "material": 0}]}],
        "buffers": [{"uri": "a.bin", "byteLength": buffer.len()}],
        "bufferViews": [{"buffer": 0, "byteLength": length}, {"buffer": 0, "byteOffset": length, "byteLength": picture.len()}],
        "images": [{"bufferView": 1}], "textures": [{"source": 0}], "materials": [{}],
    });
    root.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    (root.to_string().into(), buffer)
}

fn alone(changes: Value) -> Result<Scenery, Error> {
    let (text, buffer) = document(changes);
    draw(&[("a.gltf", &text), ("a.bin", &buffer), ("a b.png", &png([128, 128, 128, 9]))])
}

fn in_robot(changes: Value) -> Result<Scenery, Error> {
    let (text, buffer) = document(changes);
    let robot = link(
        &visual(r#"<mesh filename="a.gltf"/>"#, r#"<material name=""><color rgba="1 0 0 1"/></material>"#),
        "",
    );
    draw(&[("r.urdf", &robot), ("a.gltf", &text), ("a.bin", &buffer)])
}

fn textured() -> Value {
    json!([{"pbrMetallicRoughness": {"baseColorFactor": [0.5, 0.5, 0.5, 0.3], "baseColorTexture": {"index": 0}},
        "extensions": {"KHR_materials_unlit": {}}}])
}

#[test]
fn a_texture_is_the_same_alone_and_in_a_robot_wherever_it_is_kept() {
    let escaped: String = png([128, 128, 128, 9]).iter().map(|byte| format!("%{byte:02x}")).collect();
    let at = |uri: &str| alone(json!({"materials": textured(), "images": [{"uri": uri}]}));
    let in_buffer = json!({"materials": textured()});
    for scenery in [
        alone(in_buffer.clone()),
        in_robot(in_buffer),
        at("a%20b.png"),
        at(&format!("data:image/png,{escaped}")),
    ] {
        let scenery = scenery.unwrap();
        let material = material(&scenery, 0);
        let shown = srgb(linear(f64::from(texel(&scenery, material)[1]) / 255.0) * material.color[1]);
        assert_eq!((255.0 * shown).round(), 92.0);
        assert!(material.unlit && !material.two_sided);
        // It is opaque, whatever its factor and its texture say.
        assert_eq!((material.opacity, material.cutoff), (1.0, Some(0.0)));
        assert_eq!(scenery.meshes[0].uvs, [[0.0, 1.0], [1.0, 1.0], [0.0, 0.0]]);
        assert_eq!(scenery.meshes[0].colors[0], [1.0, 0.5, 0.0]);
    }
}

#[test]
fn a_material_keeps_what_it_is_given() {
    let change =
        json!({"KHR_texture_transform": {"offset": [0, 1], "rotation": FRAC_PI_2, "scale": [0.5, 0.25]}});
    let glossy = json!({"diffuseFactor": [0.25, 0, 0, 0.5], "glossinessFactor": 0.75,
        "diffuseTexture": {"index": 0, "texCoord": 1, "extensions": change}});
    let scenery = alone(json!({
        "materials": [{"alphaMode": "MASK", "alphaCutoff": 0.25, "doubleSided": true, "emissiveFactor": [0, 0.5, 0],
            "extensions": {"KHR_materials_pbrSpecularGlossiness": glossy,
                "KHR_materials_emissive_strength": {"emissiveStrength": 4}}}],
        "textures": [{"source": 0, "sampler": 0}], "samplers": [{"magFilter": 9728, "wrapS": 33071, "wrapT": 33648}],
    }))
    .unwrap();
    let (material, texture) = (material(&scenery, 0), &scenery.textures[0]);
    assert_eq!((material.color, material.opacity, material.cutoff), ([0.25, 0.0, 0.0], 0.5, Some(0.25)));
    assert_eq!((material.emission, material.roughness, material.two_sided), ([0.0, 2.0, 0.0], 0.25, true));
    assert_eq!((texture.wrap, texture.smooth), ([Wrap::Clamp, Wrap::Mirror], false));
    // As in the extension's own example, a quarter turn from the bottom left corner stays within the picture.
    for (found, expected) in
        scenery.meshes[0].uvs.iter().zip([[0.0, 1.0, 0.0], [0.0, 0.5, 0.0], [0.25, 1.0, 0.0]])
    {
        assert_near(vector([found[0], found[1], 0.0]), expected, 1e-6);
    }
}

#[test]
fn faces_and_normals_agree_under_any_nested_scales() {
    let mut random = Random(7);
    for _ in 0..50 {
        let mut node = || {
            let scale: [f64; 3] = random.vector().map(|factor| factor + 0.3_f64.copysign(factor)).into();
            json!({"scale": scale, "rotation": <[f64; 4]>::from(random.rotation().coords)})
        };
        let (mut parent, mut child) = (node(), node());
        (parent["children"], child["mesh"]) = (json!([1]), json!(0));
        assert!(agreement(&in_robot(json!({"nodes": [parent, child]})).unwrap().meshes[0]).0 > 0.9999);
    }
    let mirrored = in_robot(json!({"nodes": [{"mesh": 0, "scale": [1, 1, -1]}]})).unwrap();
    assert_near(vector(mirrored.meshes[0].normals[0]), [0.0, 1.0, 0.0], 1e-6);
}

#[test]
fn a_skin_follows_its_joints_and_not_its_node() {
    let nodes = json!([{"mesh": 0, "skin": 0, "translation": [9, 9, 9]}, {"children": [2], "translation": [2, 0, 0]},
        {"scale": [3, 3, 3]}]);
    let scenery = in_robot(json!({"nodes": nodes, "skins": [{"joints": [2]}]})).unwrap();
    assert_eq!(scenery.meshes[0].positions, [[2.0, 0.0, 0.0], [5.0, 0.0, 0.0], [2.0, 0.0, 3.0]]);
}

#[test]
fn a_whole_scene_has_its_cameras_and_lamps_with_z_up() {
    let lamp = |light| json!({"KHR_lights_punctual": {"light": light}});
    let staged = |lux: f64| {
        json!({
            "nodes": [{"mesh": 0, "children": [1, 2, 3, 4]}, {"name": "eye", "camera": 0, "translation": [0, 1, 5]},
                {"name": "plan", "camera": 1}, {"extensions": lamp(0), "rotation": [-FRAC_1_SQRT_2, 0, 0, FRAC_1_SQRT_2]},
                {"extensions": lamp(1), "translation": [0, 1000, 0]}],
            "cameras": [{"type": "perspective", "perspective": {"yfov": FRAC_PI_2, "znear": 0.1}},
                {"type": "orthographic", "orthographic": {"xmag": 1, "ymag": 1, "znear": 0.1, "zfar": 9}}],
            "extensions": {"KHR_lights_punctual": {"lights": [{"type": "directional", "intensity": lux},
                {"type": "spot", "spot": {"innerConeAngle": 0.25, "outerConeAngle": 0.5}}]}},
        })
    };
    let scenery = alone(staged(1.0)).unwrap();
    let ([eye], [sun, spot]) = (&scenery.cameras[..], &scenery.lights[..]) else { panic!("{scenery:?}") };
    assert!(eye.name == "eye" && (eye.focal.1 - 0.5).abs() < 1e-6);
    assert_near(eye.pose.translation.vector, [0.0, -5.0, 1.0], 1e-6);
    assert_near(eye.pose * Vector::new(0.0, 1.0, -2.0), [0.0, 2.0, 1.0], 1e-6);
    assert!(matches!(&scenery.warnings[..], [said] if said.contains("`plan` is left out")));
    assert_near(sun.direction, [0.0, 0.0, -1.0], 1e-6);
    assert_eq!((sun.color, sun.beam), ([1.0 / PI; 3], Beam::Parallel));
    assert_eq!(
        (spot.beam, spot.attenuation),
        (Beam::Spot { fade: [0.25, 0.5], exponent: 0.0 }, [0.0, 0.0, 1.0])
    );
    assert_near(alone(staged(683.0)).unwrap().lights[0].color.into(), [1.0; 3], 1e-6);
    let part = in_robot(staged(1.0)).unwrap();
    assert!(part.cameras.is_empty() && part.lights.is_empty());
}

#[test]
fn what_cannot_be_drawn_is_refused_or_warned_of() {
    for (changes, expected) in [
        (json!({"extensionsRequired": ["KHR_texture_basisu"]}), "needs the extension KHR_texture_basisu"),
        (
            json!({"extensionsRequired": ["KHR_draco_mesh_compression"]}),
            "KHR_draco_mesh_compression is not supported",
        ),
        (
            json!({"materials": textured(), "images": [{"uri": "gone.png"}]}),
            "gone.png: the texture cannot be read",
        ),
        (
            json!({"materials": textured(), "images": [{"bufferView": 0}]}),
            "`image 0` is neither a PNG nor a JPEG",
        ),
        (json!({"materials": textured(), "textures": []}), "it has no texture 0"),
        (json!({"nodes": [{"mesh": 0, "skin": 0}], "skins": [{"joints": [7]}]}), "it has no node 7"),
    ] {
        let said = in_robot(changes).unwrap_err().to_string();
        assert!(said.contains(expected) && said.contains("a.gltf"), "{said}");
    }
    let scenery =
        alone(json!({"extensionsUsed": ["KHR_materials_sheen", "KHR_materials_unlit", "ACME_notes"]}));
    assert_eq!(scenery.unwrap().warnings, ["a.gltf: the extension KHR_materials_sheen is not drawn"]);
}
