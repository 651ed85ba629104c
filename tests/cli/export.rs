//! Exports, run by ONNX Runtime and by C compilers.

use serde_json::Value;

use crate::support::Folder;

/// A rate at which a few iterations take the outputs well away from zero.
pub(crate) const HASTY: &str = "--set train.schedule=constant --set train.learning_rate=0.02";
const STRICT: &str = "-std=c99 -O2 -Wall -Wextra -Wpedantic -Wshadow -Wdouble-promotion -Werror";

/// Pitfall E4, with each kind of memory that a term can have, and most of what an expression can do.
const REMEMBERING: &str = r#"
extends = "small.toml"
train.steps = 4000
[observations.actor]
gyro = { expr = "sensor.gyro", history = 3, scale = 0.25, clip = 1.0 }
past = { expr = "[action[0], previous_action[1]]", history = 3 }
smooth = { expr = "sensor.accelerometer", filter = 0.05, history = 2 }
phase = { expr = "[sin(7 * time), cos(7 * time), floor(20 * time), curriculum.reach]" }
angles = { expr = "[atan2(sensed_offset.x, sensed_offset.y), tanh(sensed_slip.z), exp(-norm(sensed_slip)), if(sensed_offset.z > 0, 1, -2)]" }
"#;

/// Names that would end a comment, a string or a cell, or be run.
pub(crate) const ODD_ARM: &str = r#"<mujoco><worldbody><body><freejoint/><geom size="0.2" pos="0 0 -1"/>
  <body><joint name="a*/ #error &quot;x\" axis="0 1 0" range="-90 90"/>
  <geom size="0.05" pos="0.2 0 0"/><body name="hand" pos="0.3 0 0"><joint name="$(touch hacked)`|&lt;b&gt;??/&#10;é @COUNT@" axis="0 1 0" range="-90 90"/>
  <geom size="0.05" pos="0.2 0 0"/></body></body></body></worldbody></mujoco>"#;
pub(crate) const ODD_SCENARIO: &str = r#"
robot = { file = "odd.xml", imu = "hand", actuators.all = { joints = "*", kp = 20, kd = 1 } }
simulation = { timestep = 0.005, control_rate = 50 }
action = { kind = "position", scale = 0.25, offset = 0.8 }
episode = { duration = 0.4, success = "time > 0" }
observations.actor = { joints = { expr = "[joints.position, joints.velocity]", history = 2 }, imu.expr = "[imu.down, imu.gyro]" }
rewards.up.expr = "sum(joints.position)"
train = { steps = 1000, worlds = 50, horizon = 5, minibatch = 250 }
eval.episodes = 2
"#;

/// The largest difference in an action that a self-check has found.
#[track_caller]
fn largest(said: &str) -> f64 {
    assert!(said.starts_with("passed: ") && said.lines().count() == 1, "{said}");
    said.trim().rsplit(' ').next().unwrap().parse().unwrap()
}

/// Pitfall E5. The model must also pass ONNX's own checker, and the actions must be worth comparing.
#[track_caller]
pub(crate) fn assert_onnx_agrees(folder: &Folder, run: &str, steps: usize, bound: f64) {
    folder.run(&format!("export {run} --format onnx --out {run}-onnx --steps {steps}"));
    let said = folder.python("onnx_checks.py", &["agree", &format!("{run}-onnx")]);
    println!("{run} in ONNX: {said}");
    assert!(largest(&said) < bound, "{run}: {said}");
}

#[track_caller]
pub(crate) fn assert_c_agrees(folder: &Folder, run: &str) {
    folder.run(&format!("export {run} --format c --out {run}-c"));
    let said = folder.succeeds(&format!("cd {run}-c; cc {STRICT} -fsanitize=address,undefined policy.c self_check.c -lm -o check; ASAN_OPTIONS=detect_leaks=0 ./check"));
    println!("{run} in C: {said}");
    assert!(said.contains(" of 1000 steps") && largest(&said) < 1e-5, "{run}: {said}");
}

#[track_caller]
fn assert_both_agree(folder: &Folder, run: &str, training: &str) {
    folder.run(&format!("train {training} --out {run} {HASTY}"));
    assert_onnx_agrees(folder, run, 1000, 1e-5);
    assert_c_agrees(folder, run);
}

#[test]
#[ignore = "needs ONNX Runtime and a C compiler; run by `cargo xtask test`"]
fn perceptrons_with_histories_and_filters_act_as_in_training_and_a_wrong_export_fails_its_check() {
    let folder = Folder::new();
    folder.write("remembering.toml", REMEMBERING);
    assert_both_agree(&folder, "gaussian", "remembering.toml");
    assert_both_agree(
        &folder,
        "beta",
        "remembering.toml --set policy.distribution=beta --set policy.activation=elu --set remove=['policy.initial_std']",
    );
    folder.python("onnx_checks.py", &["behave", "gaussian-onnx"]);

    let (has_passed, said) =
        folder.shell("cp beta-onnx/policy.onnx gaussian-onnx; python3 gaussian-onnx/policy.py");
    assert!(!has_passed && said.starts_with("FAILED"), "{said}");
    let (has_passed, said) = folder.shell(
        "cd gaussian-c; sed -i s/tanhf/atanf/ policy.c; cc policy.c self_check.c -lm -o check; ./check",
    );
    assert!(!has_passed && said.starts_with("FAILED"), "{said}");
    assert!(folder.shell("cc -c -ffast-math beta-c/policy.c").1.contains("-ffast-math would remove"));
}

#[test]
#[ignore = "needs ONNX Runtime and a C compiler; run by `cargo xtask test`"]
fn flows_and_tokens_with_chunks_and_inverse_kinematics_act_as_in_training() {
    let folder = Folder::new();
    let small = "policy.actor = [32, 32]\ncollect.episodes = 3\nclone = { steps = 200, batch = 32 }\ntrain.steps = 0\neval.episodes = 1\n";
    folder.write("flow.toml", format!("extends = 'flow-reinflow'\nremove = ['splits']\n{small}"));
    folder.write("tokens.toml", "extends = 'flow.toml'\nremove = ['policy.head', 'train.flow']\npolicy.head = { kind = 'tokens', bins = 9 }");
    folder.run("train flow.toml --out flow");
    assert_onnx_agrees(&folder, "flow", 1000, 1e-5);
    assert_c_agrees(&folder, "flow");
    folder.run("train tokens.toml --out tokens");
    assert_onnx_agrees(&folder, "tokens", 1000, 1e-5);
    assert_c_agrees(&folder, "tokens");
}

#[cfg(feature = "torch")]
#[test]
#[ignore = "needs ONNX Runtime and a C compiler; run by `cargo xtask test`"]
fn memory_attention_and_convolutions_act_as_in_training() {
    let folder = Folder::new();
    folder.write("remembering.toml", REMEMBERING);
    let attention = "--set policy.attention={sets={rotors=2},histories=['gyro'],width=8,heads=2,layers=2}";
    assert_both_agree(&folder, "gru", &format!("remembering.toml --set policy.memory.size=8 {attention}"));
    assert_both_agree(
        &folder,
        "lstm",
        "remembering.toml --set policy.memory={cell='lstm',size=8} --set policy.activation=relu",
    );

    let camera =
        "--set cameras.down={body='base',rpy=[0,1,0],resolution=[14,10],outputs=['color','depth'],far=3}";
    folder
        .run(&format!("train remembering.toml --out seeing {camera} --set policy.vision.features=8 {HASTY}"));
    assert_onnx_agrees(&folder, "seeing", 1000, 1e-4);
    folder.refuses("export seeing --format c --out none", &["reads images", "onnx"]);
    assert!(!folder.path("none").exists());
}

#[test]
#[ignore = "needs gcc-arm-none-eabi; run by `cargo xtask test`"]
fn the_hover_policy_fits_a_cortex_m4() {
    let folder = Folder::new();
    folder.run("train quadrotor-hover --out run --set train.steps=20000 --set eval.episodes=1");
    folder.run("export run --format c --out c --name hover");
    folder.write(
        "c/main.c",
        "#include \"policy.h\"\nhover_policy policy; hover_policy_inputs in; hover_policy_outputs out;\n\
         int main(void) { hover_policy_reset(&policy); for (;;) hover_policy_step(&policy, &in, &out); }\n",
    );
    let target =
        "-mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16 --specs=nano.specs --specs=nosys.specs";
    let said = folder.succeeds(&format!(
        "cd c; arm-none-eabi-gcc {STRICT} {target} -fstack-usage -c policy.c; arm-none-eabi-gcc {STRICT} {target} policy.o main.c -lm -o firmware 2>log
         arm-none-eabi-size firmware | tail -1; arm-none-eabi-nm firmware > symbols"
    ));
    let sizes: Vec<usize> = said.split_whitespace().take(3).map(|size| size.parse().unwrap()).collect();
    let stack: usize = folder
        .text("c/policy.su")
        .lines()
        .map(|line| line.split('\t').nth(1).unwrap().parse::<usize>().unwrap())
        .sum();
    let (flash, ram) = (sizes[0] + sizes[1], sizes[1] + sizes[2] + stack);
    println!("{flash} bytes of flash, and {ram} of RAM, of which {stack} are stack");
    assert!(flash < 64 << 10 && ram < 8 << 10, "{flash} and {ram}");
    assert!(!folder.text("c/symbols").contains("malloc"));
}

/// Pitfall E6 too: the joints rest at 0.8 and have a scale of 0.25.
#[test]
#[ignore = "needs ONNX Runtime and a C compiler; run by `cargo xtask test`"]
fn odd_names_stay_text_and_commands_follow_the_contract() {
    let folder = Folder::new();
    folder.write("odd.xml", ODD_ARM);
    folder.write("9 \"; exit(1) #.toml", ODD_SCENARIO);
    assert_both_agree(&folder, "run", "9␣\";␣exit(1)␣#.toml");
    folder.run("train run --resume --set train.steps=10000");
    folder.run("export run --format onnx --out eager");
    folder.python("onnx_checks.py", &["scale", "eager"]);

    let manifest: Value = serde_json::from_slice(&folder.read("run-c/manifest.json")).unwrap();
    assert_eq!(
        (&manifest["name"], &manifest["commands"][0]["kp"]),
        (&"x9_exit_1_policy".into(), &20.0.into())
    );
    folder.write(
        "run-c/names.cpp",
        "#include <cstdio>\n#include \"policy.h\"\nint main() { for (auto name = x9_exit_1_policy_joint_names; *name; name++) std::printf(\"%s;\", *name); }\n",
    );
    let names =
        folder.succeeds("cd run-c; cc -std=c99 -c policy.c; c++ names.cpp policy.o -o names; ./names");
    assert_eq!(names, "a*/ #error \"x\\;$(touch hacked)`|<b>??/\né @COUNT@;");
    assert!(
        !folder.text("run-c/README.md").contains("<b>")
            && folder.text("run-c/policy.h").contains("The IMU is on hand.")
    );
}

/// Pitfall E8.
#[test]
fn what_no_sensor_gives_is_named_and_nothing_is_overwritten() {
    let folder = Folder::new();
    folder.run("train small.toml --out run --set train.steps=1000 --set observations.actor.speed.expr=base.body_velocity");
    let exported = folder.json("export run --format ros2 --steps 5");
    assert_eq!(exported["warnings"].as_array().unwrap().len(), 1);
    assert!(
        exported["warnings"][0]
            .as_str()
            .unwrap()
            .contains("base.body_velocity, which is read by the term speed")
    );
    assert!(exported["inputs"].as_array().unwrap().contains(&"base.body_velocity".into()));
    assert!(folder.text("small_policy_ros2/README.md").contains("**Warning:** no sensor"));

    folder.write("small_policy_ros2/config/parameters.yaml", "mine");
    folder.refuses("export run --format ros2", &["small_policy_ros2 is not empty", "--force"]);
    assert_eq!(folder.text("small_policy_ros2/config/parameters.yaml"), "mine");
    folder.refuses("export run --format c --set simulation.control_rate=50", &["rate_hz"]);
    folder.refuses("export small.toml --format c", &["is not a run"]);
    folder.refuses("export run --format c --precision f64", &["would do nothing"]);
}

/// Pitfall E7.
#[test]
fn a_rate_that_the_physics_step_does_not_divide_is_refused() {
    Folder::new()
        .refuses("inspect quadruped-stand --set simulation.control_rate=60", &["simulation.control_rate"]);
}

#[test]
#[ignore = "needs MuJoCo and ONNX Runtime; run by `cargo xtask test`"]
fn arm_pick_succeeds_in_mujoco_through_its_onnx_export_and_on_rapier() {
    let folder = Folder::new();
    let ours = folder.json("train arm-pick --out run --set eval.episodes=200")["eval"]["success_rate"]
        .as_f64()
        .unwrap();
    folder.run("inspect arm-pick --mjcf scene.xml");
    assert_onnx_agrees(&folder, "run", 200, 1e-5);
    let theirs: f64 =
        folder.python("arm_in_mujoco.py", &["run-onnx", "scene.xml", "40"]).trim().parse().unwrap();
    assert!(ours > 0.9 && (ours - theirs).abs() <= 0.1, "{theirs} for {ours}");
    let both = folder.json("eval run --engine rapier --episodes 20");
    assert!(
        both["success_gap"].as_f64().unwrap().abs() <= 0.15
            && both["mean_return"] != both["native"]["mean_return"],
        "{both}"
    );
}
