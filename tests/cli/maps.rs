//! `inspect` and `render` for road maps.

use serde_json::json;

use crate::support::Folder;

const ROAD: &str = r#"<OpenDRIVE><header revMajor="1" revMinor="6"/>
<road id="main" length="40" junction="-1"><link><successor elementType="road" elementId="lost"/></link>
<planView><geometry s="0" x="500" y="20" hdg="0" length="40"><line/></geometry></planView>
<lanes><laneSection s="0"><left><lane id="1" type="sidewalk"><width sOffset="0" a="8"/></lane></left>
<right><lane id="-1" type="driving"><width sOffset="0" a="8"/></lane></right></laneSection></lanes>
</road><junction id="7"/></OpenDRIVE>"#;

#[test]
fn inspect_gives_the_reference_lines_in_the_files_coordinates() {
    let folder = Folder::new();
    folder.write("road.XODR", ROAD);
    let map = folder.json("inspect road.XODR");
    let road = json!({ "id": "main", "length": 40.0, "start": [500.0, 20.0, 0.0], "end": [540.0, 20.0, 0.0], "geometry_gap": 0.0 });
    assert_eq!(
        [&map["kind"], &map["roads"], &map["junctions"][0]["id"]],
        [&json!("map"), &json!([road]), &json!("7")]
    );
    assert!(map["warnings"][0].as_str().unwrap().contains("road lost"));
    assert!(folder.run("inspect road.XODR").contains("540.00, 20.00"));

    folder.write("loop.csv", "x;y;width\n0;0;4,5\n90;0;4,5\n90;90;4,5\n0;90;4,5\n");
    assert_eq!(folder.json("inspect loop.csv")["dead_ends"], 0);
}

#[test]
fn a_generator_is_named_with_its_seed_unless_a_file_has_that_name() {
    let folder = Folder::new();
    assert_eq!(folder.json("inspect town:3")["name"], "town:3");
    assert_eq!(folder.json("inspect track"), folder.json("inspect track:0"));
    folder.write("track", folder.read("small.toml"));
    assert_eq!(folder.json("inspect track")["kind"], "scenario");
}

#[test]
fn a_map_is_pictured_from_above_with_north_up() {
    let folder = Folder::new();
    folder.write("road.xodr", ROAD);
    assert_eq!(folder.json("render road.xodr --out road.png --size 100x60")["size"], json!([100, 60]));
    let picture = image::open(folder.path("road.png")).unwrap().into_rgb8();
    let [grass, sidewalk, asphalt] = [3, 22, 38].map(|row| picture[(50, row)].0);
    assert!(grass[1] > grass[0] + 15 && grass[1] > grass[2] + 15, "{grass:?}");
    assert!(
        asphalt.iter().all(|part| *part < 110) && sidewalk.iter().all(|part| *part > 140),
        "{asphalt:?} {sidewalk:?}"
    );
}

#[test]
fn what_does_not_fit_a_map_is_refused_by_name() {
    let folder = Folder::new();
    folder.write("walk.xodr", ROAD.replace("driving", "sidewalk"));
    folder.refuses("inspect walk.xodr", &["walk.xodr", "no drivable lane"]);
    folder.refuses("inspect absent.csv", &["absent.csv", "cannot be read"]);
    folder.refuses("inspect town:x", &["`x`", "seed"]);
    folder.refuses("inspect town:0-3", &["several maps"]);
    for flag in ["--mjcf out.xml", "--set a=1", "--seed 1"] {
        folder.refuses(&format!("inspect track {flag}"), &[flag.split(' ').next().unwrap()]);
    }
    for flag in
        ["--camera top", "--focus robot", "--steps 3", "--worlds 2", "--show depth", "--observed", "--expert"]
    {
        folder
            .refuses(&format!("render track --out a.png {flag}"), &[flag.split(' ').next().unwrap(), "map"]);
    }
    assert!(!folder.path("a.png").exists());
}
