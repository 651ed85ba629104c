//! The page in Chromium. `in_chromium.py` has the steps.

use super::Viewer;
use crate::support::Folder;

fn try_page(folder: &Folder, trial: &str, subject: &str) {
    let viewer = Viewer::start(folder, &format!("view {subject}"));
    let said = folder
        .python("viewer/in_chromium.py", &[trial, &format!("http://{}/{}/", viewer.host, viewer.token)]);
    assert_eq!(said.trim(), format!("{trial} passed"));
}

#[test]
#[ignore = "needs Chromium and Playwright; run by `cargo xtask test`"]
fn it_pauses_steps_scrubs_and_pushes_a_robot() {
    try_page(&Folder::new(), "robot", "quadruped-floor");
}

#[test]
#[ignore = "needs Chromium and Playwright; run by `cargo xtask test`"]
fn names_and_faults_with_html_show_as_text() {
    let folder = Folder::new();
    let joint = r#"<joint name="&lt;img src=x onerror=alert(1)&gt;" axis="0 1 0"/>"#;
    let model = format!(
        r#"<mujoco><worldbody><body>{joint}<geom size="0.1" pos="0.3 0 0"/></body></worldbody></mujoco>"#
    );
    folder.write("<i>pendulum.xml", model);
    try_page(&folder, "names", "<i>pendulum.xml");
}

#[cfg(feature = "torch")]
#[test]
#[ignore = "needs Chromium and Playwright; run by `cargo xtask test`"]
fn a_typed_instruction_changes_what_a_flow_policy_does() {
    let folder = Folder::new();
    let quick = ["collect.episodes=4", "clone.steps=20", "train.steps=0", "eval.episodes=1"];
    folder
        .write("quick.toml", format!("extends = 'vla-flow-ppo'\nremove = ['splits']\n{}", quick.join("\n")));
    folder.run("train quick.toml --out run");
    try_page(&folder, "instruction", "run");
}
