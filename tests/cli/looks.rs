//! What a scenario says of looks, and a run's copies of what is drawn.

use crate::support::Folder;

const TASK: &str = r#"
extends = "quadruped-stand"
scene.poster = { shape = "box", size = [0.5, 0.02, 0.5], position = [0, 1, 0.5], visual = true, texture = "art/red.png" }
scene.stone = { file = "stone.obj", scale = 0.6, position = [0.4, 0.2, 0], visual = true }
scene.ball = { shape = "sphere", size = 0.2, position = [-0.6, 0, 0.2], visual = true, color = [0, 0, 1] }
episode.duration = 0.1
eval.episodes = 2
train = { steps = 40, worlds = 8, horizon = 5, minibatch = 20 }
"#;

const STONE: &str = "mtllib stone.mtl\nusemtl moss\nv 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nvt 0 0\n\
    f 1/1 3/1 2/1\nf 1/1 2/1 4/1\nf 1/1 4/1 3/1\nf 2/1 3/1 4/1\n";

fn project() -> Folder {
    let folder = Folder::new();
    folder.write("project/task.toml", TASK);
    folder.write("project/stone.obj", STONE);
    folder.write("project/stone.mtl", "newmtl moss\nmap_Kd art/green.png\n");
    std::fs::create_dir(folder.path("project/art")).unwrap();
    for (name, color) in [("red", [255, 0, 0]), ("green", [0, 255, 0])] {
        let picture = image::RgbImage::from_pixel(2, 2, color.into());
        picture.save(folder.path(&format!("project/art/{name}.png"))).unwrap();
    }
    folder
}

#[test]
fn a_run_looks_the_same_after_it_is_moved_and_its_pictures_are_deleted() {
    let (folder, view) = (project(), "--size 96x64 --azimuth 90 --elevation -20 --zoom 0.3");
    folder.run(&format!("render project/task.toml --out before.png {view}"));
    folder.run("train project/task.toml --out run");
    std::fs::remove_dir_all(folder.path("project")).unwrap();
    std::fs::rename(folder.path("run"), folder.path("moved")).unwrap();
    folder.run(&format!("render moved --out after.png {view}"));
    assert!(folder.read("before.png") == folder.read("after.png"));
    let picture = image::open(folder.path("after.png")).unwrap().into_rgb8();
    for channel in 0..3 {
        let is_pure = |pixel: &&image::Rgb<u8>| {
            (0..3).all(|other| other == channel || pixel[other] < pixel[channel] / 3)
        };
        assert!(picture.pixels().filter(is_pure).count() > 5, "nothing has the colour {channel}");
    }
}

#[test]
fn what_is_only_seen_leaves_the_physics_alone_and_may_be_corrupt() {
    let folder = project();
    folder.write("project/stone.obj", "f 1 2 3\n");
    folder.write("project/art/red.png", "?");
    let (with, without) = (folder.json("inspect project/task.toml"), folder.json("inspect quadruped-stand"));
    let (with, without) = (&with["model"], &without["model"]);
    assert!(with["nq"].is_number() && with["mass"].is_number());
    assert_eq!((&with["nq"], &with["mass"]), (&without["nq"], &without["mass"]));
    folder.refuses("render project/task.toml --out a.png", &["red.png", "PNG"]);
}

#[test]
fn a_key_for_looks_that_is_wrong_or_would_do_nothing_is_refused() {
    let folder = project();
    for (setting, words) in [
        ("scene.ball.color=[255,0,0]", ["scene.ball.color", "1"]),
        ("scene.ball.color=[1,0]", ["scene.ball.color", "green"]),
        ("scene.ball.mass=1", ["scene.ball.mass", "seen"]),
        ("scene.ball.texture_repeat=2", ["scene.ball.texture_repeat", "nothing"]),
        ("scene.poster.texture=gone.png", ["scene.poster.texture", "gone.png"]),
    ] {
        folder.refuses(&format!("inspect project/task.toml --set {setting}"), &words);
    }
}
