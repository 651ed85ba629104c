use serde_json::json;

use crate::support::Folder;

/// Pitfall T8 is among these.
#[test]
fn a_fault_gets_its_file_its_line_and_its_cure() {
    let folder = Folder::new();
    for (lines, words) in [
        (
            "[train]\nlerning_rate = 1e-3",
            &["bad.toml:4", "unknown key `lerning_rate`", "did you mean `learning_rate`?"][..],
        ),
        ("\n[rewrds]", &["bad.toml:4", "did you mean `rewards`?"]),
        ("[rewards.near]\nwieght = 2", &["bad.toml:4", "did you mean `weight`?"]),
        (
            "[train]\nworlds = \"many\"",
            &["bad.toml:4", "`train.worlds`", "expected a whole number", "\"many\""],
        ),
        ("[train]\nworlds = 1.5", &["bad.toml:4", "expected a whole number"]),
        ("[robot]\nmass = -0.027", &["bad.toml:4", "`robot.mass`: must be positive, not -0.027"]),
        ("[robot]\nmass = nan", &["bad.toml:4", "must be a finite number"]),
        ("[robot]\nmass = 0,027", &["bad.toml:4"]),
        ("[robot]\npreset = 'crazyfly'", &["bad.toml:4", "did you mean `crazyflie`?"]),
        ("[define]\ndistance = \"\"\"\n1 +\n norm(ofset)\"\"\"", &["bad.toml:6", "did you mean `offset`?"]),
        ("[rewards]\nnear.expr = 'exp(-distance'", &["bad.toml:4", "expected `)`"]),
        ("[observations.critc]\nx.expr = 'time'", &["bad.toml:3", "did you mean `critic`?"]),
        ("[train]\ntarget_kl = 0.02", &["bad.toml:4", "would do nothing"]),
        ("\nremove = ['rewards.clam']", &["bad.toml:4", "did you mean `calm`?"]),
        ("\nformat = 2", &["bad.toml:4", "newer Rollcage"]),
    ] {
        folder.write("bad.toml", format!("# A slip.\nextends = 'quadrotor-hover'\n{lines}\n"));
        folder.refuses("train bad.toml", words);
    }
    folder.refuses("train small.toml --set train.step=5", &["--set", "did you mean `steps`?"]);
    folder.refuses("train small.toml --set train.steps", &["KEY=VALUE"]);
    folder.refuses("train hover", &["cannot read hover", "quadrotor-hover"]);
    for (content, words) in [
        (&b""[..], "the key `robot` is missing"),
        (b"\x00\x01\x02", "not a text file"),
        (b"extends = 'bad.toml'", "extend itself"),
    ] {
        folder.write("bad.toml", content);
        folder.refuses("train bad.toml", &["bad.toml", words]);
    }
    folder.write("bad.toml", format!("x = {}", "[".repeat(100_000)));
    folder.refuses("train bad.toml", &["bad.toml:1"]);
    assert!(!folder.path("runs").exists());
}

#[test]
fn files_extend_one_another_from_their_own_folders() {
    let folder = Folder::new();
    folder.write(
        "my tâsks/base.toml",
        "extends = 'quadrotor-hover'\nrobot.mass = 0.03\nrobot.gravity = 9\ntrain.epochs = 3",
    );
    folder.write(
        "my tâsks/deep/top.toml",
        "extends = '../base.toml'\nremove = ['rewards.calm']\nrobot.mass = 0.04",
    );
    let resolved =
        folder
            .json("inspect my␣tâsks/deep/top.toml --set train.steps=5e5 --set rewards.near.expr=1-distance")
            ["scenario"]
            .clone();
    let values = ["/robot/mass", "/robot/gravity", "/train/epochs", "/train/steps", "/rewards/near/expr"]
        .map(|key| resolved.pointer(key).unwrap().clone());
    assert_eq!(values, [json!(0.04), json!(9.0), json!(3), json!(500_000), json!("1-distance")]);
    assert!(resolved["rewards"]["calm"].is_null());

    let heavier =
        folder.json("inspect quadrotor-hover --set robot.preset=quad-500")["scenario"]["robot"].clone();
    assert_eq!((&heavier["mass"], &heavier["gyro_noise"]), (&json!(1.5), &json!(0.002)));
    let [back, plain] = [" --set robot.preset=quad-500 --set robot.preset=crazyflie", ""]
        .map(|presets| folder.json(&format!("inspect quadrotor-hover{presets}")));
    assert_eq!(back, plain);

    folder.write("my tâsks/base.toml", "extends = 'quadrotor-hover'\n\nrobot.gravity = -9");
    folder.refuses("inspect my␣tâsks/deep/top.toml", &["base.toml:3", "`robot.gravity`"]);
}

#[test]
fn a_scenario_reads_the_same_however_it_was_saved() {
    let folder = Folder::new();
    let expected = folder.json("inspect quadrotor-hover")["scenario"].clone();
    folder.run("init quadrotor-hover --out plain.toml");
    let text = folder.text("plain.toml");
    let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for content in [
        format!("\u{feff}{text}").into_bytes(),
        text.replace('\n', "\r\n").into_bytes(),
        text.replace('\n', "\r").into_bytes(),
        encoding_rs::WINDOWS_1252.encode(&text).0.into_owned(),
        utf16,
        folder.run("inspect quadrotor-hover").into_bytes(),
    ] {
        folder.write("Saved.TOML", content);
        assert_eq!(folder.json("inspect Saved.TOML")["scenario"], expected);
    }
}
