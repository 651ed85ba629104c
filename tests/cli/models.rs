//! `simulate`, `inspect` and `bench` on models.

use serde_json::json;

use crate::support::Folder;

/// Two sliders of 2 kg and 4 kg, each with a motor.
const SLIDERS: &str = r#"<mujoco><option timestep="0.01" solver="PGS" iterations="3"/><worldbody>
    <body name="a"><joint name="a" type="slide" axis="1 0 0"/><geom size="0.1" mass="2"/></body>
    <body name="b" pos="0 1 0"><joint name="b" type="slide" axis="1 0 0"/><geom size="0.1" mass="4"/></body></worldbody>
    <actuator><motor name="first" joint="a" ctrlrange="-4 8"/><motor name="second" joint="b"/></actuator>
    <sensor><actuatorfrc actuator="first"/><actuatorfrc actuator="second"/></sensor>
    <keyframe><key name="home" time="2" qpos="1 2" ctrl="2 -4"/></keyframe></mujoco>"#;

fn sliders() -> Folder {
    let folder = Folder::new();
    folder.write("sliders.xml", SLIDERS);
    folder
}

#[test]
fn simulate_writes_a_row_after_each_step_under_the_keyframes_controls() {
    let folder = sliders();
    let result =
        folder.json("simulate sliders.xml --steps 300 --keyframe home --precision f64 --out out.csv");
    let (header, rows) = folder.table("out.csv");
    assert_eq!(header, ["time", "qpos_0", "qpos_1", "qvel_0", "qvel_1", "sensor_0", "sensor_1"]);
    assert_eq!((rows.len(), &result["time"], &result["qpos"]), (300, &json!(5.0), &json!(rows[299][1..3])));
    for (row, steps) in rows.iter().zip((1..).map(f64::from)) {
        let (speed, way) = (0.01 * steps, 1e-4 * steps * (steps + 1.0) / 2.0);
        let expected = [2.0 + speed, 1.0 + way, 2.0 - way, speed, -speed, 2.0, -4.0];
        assert!(
            row.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-12),
            "{row:?}"
        );
    }
    folder.run("simulate sliders.xml --steps 300 --out out.csv");
    assert_eq!(folder.table("out.csv").1[299], [3.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0]);
}

#[test]
fn controls_read_the_same_however_they_were_saved() {
    let folder = sliders();
    let plain = "0.5,1\n-1.25,2\n3,0\n";
    let utf16: Vec<u8> =
        "\u{feff}a\tb\r\n0.5\t1\r\n-1.25\t2\r\n3\t0\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        plain,
        "\u{feff}0.5,1\r\n-1.25,2\r\n3,0",
        "ctrl_0, ctrl_1\r0.5, 1\r-1.25, 2\r3, 0\r\r",
        "\"second\",\"first\"\n1,0.5\n2,-1.25\n0,3\n,\n",
        ",\n,\nfirst,second\n0.5,1\n-1.25,2\n3,0\n",
        "sep=;\nu;v;\n0,5;1;\n-1,25;2;\n3;0;\n",
        "\"0,5\",1\n\"-1,25\",2\n3,0\n",
        "# u v\n5.0e-01 1.0e+00\n-1.25e+00  2.0e+00\n3.0e+00 0.0e+00\n",
        ",0,1\n0,0.5,1\n1,-1.25,2\n2,3,0\n",
        "0,1\n0.5,1\n-1.25,2\n3,0\n",
        "0,1\n0.5,1\n-1.25,2\n3,0\n9,9\n",
        "0.5,1 # start\n#pause\n-1.25,2\n3,0\n",
        "Second,FIRST\n1,0.5\n2,-1.25\n0,3\n",
        "Time,first,second\n0,0.5,1\n0.01,-1.25,2\n0.02,3,0\n0.03,9,9\n",
    ];
    for content in texts.map(str::as_bytes).into_iter().chain([&utf16[..]]) {
        folder.write("mes contrôles.CSV", content);
        folder.run("simulate sliders.xml --steps 3 --controls mes␣contrôles.CSV --out out.csv");
        let forces: Vec<f64> = folder.table("out.csv").1.iter().flat_map(|row| row[5..].to_vec()).collect();
        assert_eq!(forces, [0.5, 1.0, -1.25, 2.0, 3.0, 0.0], "{}", String::from_utf8_lossy(content));
    }
    folder.write("in.csv", plain);
    assert_eq!(folder.json("simulate sliders.xml --controls in.csv")["steps"], 3);
    for (content, words) in [
        ("1,2\n#DIV/0!,1\n3,4\n", "in.csv:2: `#DIV/0!`"),
        ("#N/A,#N/A\n3,4\n", "in.csv:1: `#N/A`"),
        ("time,u\n0,1\n", "beside the index"),
    ] {
        folder.write("in.csv", content);
        folder.refuses("simulate sliders.xml --controls in.csv", &[words]);
    }
}

#[test]
fn random_controls_fill_their_range_hold_and_differ_by_world_and_seed() {
    let folder = sliders();
    for (flags, [low, high]) in [("--random", [-4.0, 8.0]), ("--keyframe home --noise 0.5", [1.5, 2.5])] {
        folder.run(&format!("simulate sliders.xml --steps 6 --worlds 200 --hold 3 {flags} --out out.csv"));
        let (header, rows) = folder.table("out.csv");
        assert_eq!((header[0].as_str(), rows.len(), rows[399][0]), ("world", 1200, 199.0));
        let steps: Vec<Vec<f64>> =
            rows.chunks(200).map(|step| step.iter().map(|row| row[6]).collect()).collect();
        assert!(steps[0] == steps[2] && steps[2] != steps[3] && steps[3] == steps[5]);
        let [least, most] = [f64::min, f64::max].map(|pick| steps.concat().into_iter().reduce(pick).unwrap());
        assert!(least >= low && most <= high && most - least > 0.95 * (high - low));
    }
    let ends = [0, 0, 1].map(|seed| {
        folder.json(&format!("simulate sliders.xml --steps 5 --random --seed {seed}"))["qpos"].clone()
    });
    assert!(ends[0] == ends[1] && ends[0] != ends[2]);
}

#[test]
fn bad_input_and_a_failed_run_leave_the_output_as_it_was() {
    let folder = sliders();
    folder.write("out.csv", "mine");
    for (controls, words) in [
        ("1,2\n1\n", &["in.csv:2", "1 values", "first, second"][..]),
        ("a,b\n1,2\n\n1,x\n", &["in.csv:4", "`x` in column 2"]),
        ("nan,2\n1,2\n", &["in.csv:1", "not a finite number"]),
        ("1,oops\n1,2\n1,2\n", &["in.csv:1", "`oops`"]),
        ("a,b,c\n1,2,3\n", &["in.csv:1", "3 columns"]),
        ("second,other\n1,2\n1,2\n", &["in.csv:1", "`second` is out of its order"]),
        ("1,2\n", &["1 rows", "2 steps"]),
        ("", &["no row"]),
        ("0,0\n0,1e30\n", &["diverged in world 0 at step 2"]),
    ] {
        folder.write("in.csv", controls);
        folder.refuses("simulate sliders.xml --steps 2 --controls in.csv --out out.csv", words);
    }
    folder.write("cut.xml", &SLIDERS[..200]);
    for (arguments, words) in [
        ("cut.xml --steps 1", &["cut.xml:3"][..]),
        ("gone.urdf --steps 1", &["gone.urdf"]),
        ("sliders.xml", &["--steps"]),
        ("sliders.xml --steps 1 --keyframe hom", &["did you mean `home`?"]),
        ("sliders.xml --steps 1 --set simulation.timestp=1", &["did you mean `timestep`?"]),
        ("sliders.xml --steps 1 --set train.steps=1", &["would do nothing"]),
        ("sliders.xml --steps 1 --set simulation.control_rate=10", &["would do nothing"]),
        ("sliders.xml --steps 1 --worlds 100000000000", &["GB are needed"]),
        (
            "arm-cubes --steps 20 --keyframe home --set simulation.contacts=5",
            &["world 0", "12 contacts", "simulation.contacts"],
        ),
    ] {
        folder.refuses(&format!("simulate {arguments} --out out.csv"), words);
    }
    assert!(folder.text("out.csv") == "mine" && !folder.path("out.csv.unfinished").exists());
    folder.refuses("simulate sliders.xml --steps 1 --out sliders.xml", &["is an input"]);
    folder.refuses("inspect sliders.xml --mjcf sliders.xml", &["is an input"]);
    folder.refuses("simulate sliders.xml --steps 1 --out no/such/folder.csv", &["cannot write"]);
    folder.refuses("train sliders.xml", &["is a model", "robot"]);
}

#[test]
fn inspect_describes_a_model_and_says_what_is_not_followed() {
    let folder = sliders();
    let model = folder.json("inspect sliders.xml");
    assert_eq!(["nq", "nv", "nu", "mass"].map(|key| model[key].as_f64().unwrap()), [2.0, 2.0, 2.0, 6.0]);
    assert_eq!(["bodies", "joints", "geoms"].map(|key| model[key].as_array().unwrap().len()), [3, 2, 2]);
    assert_eq!(model["solver"]["not_followed"], json!({ "solver": "PGS", "iterations": 3 }));
    assert!(folder.run("inspect sliders.xml").contains("(PGS) and its cap (3) are not followed"));

    folder.write(
        "scenes/two.toml",
        "robot.file = '../sliders.xml'\nscene.dog = { file = 'quadruped', position = [0, 3, 0] }",
    );
    let composed = folder.json("inspect scenes/two.toml --set simulation.cone=elliptic --mjcf two.xml");
    assert_eq!(
        (&composed["nu"], &composed["cone"], &composed["joints"][2]["name"]),
        (&json!(14), &json!("elliptic"), &json!("dog/trunk"))
    );
    assert_eq!(folder.json("inspect two.xml")["joints"], composed["joints"]);
}

#[test]
fn bench_takes_the_steps_that_were_asked_for_and_counts_what_diverges() {
    let folder = sliders();
    let result = folder.json("bench quadruped-floor --worlds 20 --steps 60 --episode 25");
    let speed = result["physics_steps_per_s"].as_f64().unwrap();
    assert!(
        (speed * result["seconds"].as_f64().unwrap() - 1200.0).abs() < 1e-6
            && result["first_step_seconds"].as_f64().unwrap() > 0.0
    );
    assert_eq!((&result["keyframe"], &result["diverged"]), (&json!("home"), &json!(0)));

    // At this force the slider passes the bound on the state in its sixth step, unless it starts again before.
    folder.write("in.csv", "0,7e8\n".repeat(10));
    let diverged = |episode: u32| {
        folder.json(&format!("bench sliders.xml --worlds 3 --steps 20 --controls in.csv --episode {episode}"))
            ["diverged"]
            .clone()
    };
    assert_eq!([diverged(4), diverged(10)], [0, 3]);
    folder.refuses("bench quadrotor-hover --episode 5", &["is for a model"]);
    folder.refuses(
        "bench arm-cubes --worlds 2 --steps 20 --set simulation.contacts=5",
        &["simulation.contacts"],
    );
}

#[test]
fn simulate_runs_a_scenario_with_its_rewards_and_resets() {
    let folder = Folder::new();
    folder.run("simulate arm-reach --set episode.duration=0.2 --steps 7 --random --out arm.csv");
    let (header, rows) = folder.table("arm.csv");
    assert_eq!(
        [&header[1], &header[10], &header[19], &header[21]],
        ["qpos_0", "qvel_0", "reward", "truncated"]
    );
    assert_eq!(rows.iter().map(|row| row[21]).collect::<Vec<_>>(), [0.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0]);
    assert_eq!(folder.json("simulate small.toml --worlds 3 --out drone.csv")["time"], 0.5);
    assert_eq!(folder.table("drone.csv").1.len(), 150);
    folder.refuses("simulate small.toml --set robot.disturbance_force=[1e12,0,0]", &["diverged"]);
}
