use std::collections::BTreeSet;

use rollcage_contract::VecEnv;

use super::experts::{obey, success};
use super::{PUT_IN, rig, shipped};
use crate::support::{Rig, assert_near};

const WORLDS: usize = 1000;

fn blind(layer: &str, worlds: usize) -> Rig {
    rig(shipped(PUT_IN, &["cameras"], &[layer]).map(|model| model.unchunked()), worlds)
}

/// Of the pixel in which the camera above the table sees a point.
fn bright_channels(image: &[i32], point: &[f64]) -> [bool; 3] {
    let bytes: Vec<u8> = image.iter().flat_map(|word| word.to_le_bytes()).collect();
    let [row, column] = [point[0] - 0.5, point[1]].map(|offset| (31.5 - 100.0 * offset).round() as usize);
    [0, 1, 2].map(|channel| bytes[3 * (64 * row + column) + channel] > 120)
}

impl Rig {
    fn instructions(&self) -> Vec<String> {
        let sentences = &self.task.contract().texts[0].sentences;
        self.read(|layout| layout.texts)
            .into_iter()
            .map(|number| sentences[number as usize].clone())
            .collect()
    }

    /// The entries that occur as the object, the other, the receptacle, the other, the background and the phrasing.
    fn entries(&self) -> [BTreeSet<usize>; 6] {
        let all = self.get("tabletop.entries");
        assert!(all.chunks(6).all(|own| own[0] != own[1] && own[2] != own[3]));
        std::array::from_fn(|at| all.iter().skip(at).step_by(6).map(|number| *number as usize).collect())
    }
}

#[test]
fn the_splits_share_a_contract_and_no_entry() {
    let (trained, few) =
        (blind("", WORLDS), "tabletop.first = { objects = 8, receptacles = 4, phrasings = 1 }");
    assert_eq!(trained.entries(), [16, 16, 16, 16, 16, 4].map(|count| (0..count).collect()));
    assert_eq!(blind(few, WORLDS).entries(), [8, 8, 4, 4, 16, 1].map(|count| (0..count).collect()));
    let tested = blind(
        &format!("{few}\ntabletop.held_out = ['objects', 'receptacles', 'backgrounds', 'phrasings']"),
        200,
    );
    assert_eq!(tested.entries(), [16..20, 16..20, 16..20, 16..20, 16..21, 4..6].map(Iterator::collect));
    assert_eq!(trained.task.contract(), tested.task.contract());

    // Each of 16 is drawn 62.5 ± 7.7 times.
    let objects = trained.get("tabletop.entries[0]");
    assert!(
        (0..16).all(|one| (35..95).contains(&objects.iter().filter(|own| **own == f64::from(one)).count()))
    );
}

#[test]
fn things_stand_apart_and_at_rest_within_their_range_or_around_it() {
    let places = "[body.object.position.xy, body.other_object_1.position.xy, body.receptacle.position.xy, body.other_receptacle_1.position.xy]";
    for is_held_out in [false, true] {
        let mut rig = blind(if is_held_out { "tabletop.held_out = ['places']" } else { "" }, 200);
        let before = rig.get(places);
        let beyond = before.chunks(2).map(|place| ((place[0] - 0.5).abs() - 0.11).max(place[1].abs() - 0.16));
        let range = if is_held_out { -1e-6..0.03 } else { -0.11..1e-6 };
        assert!(beyond.clone().all(|beyond| range.contains(&beyond)));
        assert!(beyond.fold(f64::MIN, f64::max) > range.end - 0.002);
        let gaps =
            rig.get("max(abs(to_receptacle.xy) - tabletop.receptacle_size.xy) - tabletop.object_size.x");
        assert!(gaps.iter().all(|gap| *gap > 0.0479));

        rig.hold(&rig.neutral(), 5);
        assert_near(&rig.get(places), &before, 2e-4);
        assert_near(&rig.get("body.object.position.z"), &rig.get("tabletop.object_size.z"), 1e-3);
    }
}

/// With two entries of each kind, so that the colours in a picture say what is where.
const OWN: &str = r#"
    [tabletop]
    table = "table"
    position = [0.5, 0, 0]
    position_range = [0.11, 0.16]
    objects.cherry = { shape = "sphere", size = [0.02], color = [1, 0, 0], mass = 0.02 }
    objects.lime = { shape = "box", size = [0.02, 0.015, 0.025], color = [0, 1, 0], mass = 0.2 }
    receptacles.pool = { size = [0.04, 0.05, 0.02], color = [0, 0, 1] }
    receptacles.pit = { size = [0.05, 0.04, 0.01], color = [0, 0, 0] }
    backgrounds.plain = { color = [0.5, 0.5, 0.5] }
    phrasings."{receptacle} gets {object}" = {}
    [cameras.top]
    position = [0.5, 0, 2]
    rpy = [0, 1.5707963, 0]
    fx = 200.0
    sees_robot = false
    [metrics]
    weight.expr = "body.object.contact_force.z"
"#;

#[test]
fn the_instruction_names_what_is_seen_and_what_is_weighed() {
    let mut rig = rig(shipped(PUT_IN, &["tabletop", "cameras"], &[OWN]), 32);
    rig.hold(&rig.neutral(), 1);
    let (facts, images) = (
        rig.get("[body.object.position, body.receptacle.position, body.object.contact_force.z]"),
        rig.pixels(false),
    );
    let instructions = rig.instructions();
    assert_eq!(instructions.iter().collect::<BTreeSet<_>>().len(), 4);
    for ((facts, image), instruction) in facts.chunks(7).zip(images).zip(instructions) {
        let color = |point: &[f64]| bright_channels(&image, point);
        let (is_cherry, is_pool) =
            (instruction.ends_with("gets cherry"), instruction.starts_with("pool gets"));
        assert_eq!(
            [color(facts), color(&facts[3..])],
            [[is_cherry, !is_cherry, false], [false, false, is_pool]]
        );
        assert_near(&facts[6..], &[9.81 * if is_cherry { 0.02 } else { 0.2 }], 0.01);
    }
}

/// A frustum of 60 × 40 × 30 mm, written in millimetres and far from its file's origin.
const FRUSTUM: &str = "v 100 200 300\nv 160 200 300\nv 160 240 300\nv 100 240 300\n\
    v 110 205 330\nv 150 205 330\nv 150 235 330\nv 110 235 330\n\
    f 4 3 2 1\nf 5 6 7 8\nf 1 2 6 5\nf 2 3 7 6\nf 3 4 8 7\nf 4 1 5 8\n";

#[test]
fn a_mesh_in_the_catalogue_is_sized_stood_on_the_table_and_weighed() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("frustum.obj");
    std::fs::write(&file, FRUSTUM).unwrap();
    let with = |keys: &str| {
        let entry = format!("tabletop.objects.ingot = {{ file = '{}', mass = 0.1 {keys} }}", file.display());
        shipped(PUT_IN, &["tabletop", "cameras"], &[OWN, &entry])
    };
    // The second is upside down, and lies along y.
    for (turn, extent) in
        [("", [0.024, 0.016, 0.012]), (", rpy = [3.14159265, 0, 1.57079633]", [0.016, 0.024, 0.012])]
    {
        let mut rig = rig(with(&format!(", size = [0.024], color = [1, 1, 0] {turn}")), 32);
        rig.hold(&rig.neutral(), 3);
        let facts = rig.get("[tabletop.object_size, body.object.position, body.object.contact_force.z]");
        let mut ingots = 0;
        for ((facts, image), instruction) in facts.chunks(7).zip(rig.pixels(false)).zip(rig.instructions()) {
            assert_near(&facts[5..6], &facts[2..3], 1e-3);
            if instruction.ends_with("ingot") {
                assert_near(&facts[..3], &extent, 1e-6);
                assert_near(&facts[6..], &[0.981], 0.01);
                assert_eq!(bright_channels(&image, &facts[3..]), [true, true, false]);
                ingots += 1;
            }
        }
        assert!(ingots > 3);
    }

    for (keys, words) in [
        ("", "60.0000 m long"),
        (", shape = 'box'", "exactly one"),
        (", size = [1, 2]", "longest"),
        (", rpy = [0, 0, 90]", "-6.3 to 6.3"),
    ] {
        let fault = with(keys).err().unwrap().to_string();
        assert!(fault.contains("tabletop.objects.ingot") && fault.contains(words), "{fault}");
    }

    std::fs::write(&file, "v 0 0 0\nv 0.04 0 0\nv 0.04 0.04 0\nv 0 0.04 0\nf 1 2 3 4\n").unwrap();
    for turn in ["", ", rpy = [0.5, 0, 0]"] {
        assert!(with(turn).err().unwrap().to_string().contains("is flat"));
    }
}

#[test]
fn another_target_changes_the_instruction_and_not_the_scene() {
    let [first, second] = ["", "tabletop = { target = 1, destination = 1 }"]
        .map(|layer| rig(shipped(PUT_IN, &[], &[layer]), 32));
    assert_eq!((first.pixels(false), first.observation()), (second.pixels(false), second.observation()));
    assert!(first.instructions().iter().zip(second.instructions()).all(|(first, second)| *first != second));
    assert_eq!(
        first.get("[body.other_object_1.position, body.other_receptacle_1.position]"),
        second.get("[body.object.position, body.receptacle.position]")
    );
}

#[test]
fn only_the_named_object_in_the_named_receptacle_is_a_success() {
    let held_out = "tabletop.held_out = ['objects', 'receptacles', 'places']\nstart.joint_position_range.'joint?' = 0.15";
    for layer in ["", held_out] {
        let rate = success(&mut blind(layer, 256), obey);
        assert!(rate >= 0.95, "{layer}: {rate}");
    }
    let astray = "define.to_receptacle = 'body.other_receptacle_1.position - body.object.position'";
    let mut rig = blind(astray, 32);
    let rate = success(&mut rig, |rig, step| {
        assert!(step != 40 || rig.get("over").iter().sum::<f64>() > 28.0);
        obey(rig, step);
    });
    assert_eq!(rate, 0.0);
}
