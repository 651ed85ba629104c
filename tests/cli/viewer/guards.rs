//! Who may use the server, and that nothing they send disturbs it.

use std::io::Write;
use std::net::TcpStream;

use serde_json::json;

use super::{Viewer, stored_run};
use crate::support::Folder;

#[test]
fn only_its_own_page_with_the_token_is_answered_and_no_file_is_served() {
    let folder = stored_run("1");
    let viewer = Viewer::paused(&folder, "view run");
    let (own, token) = (format!("Host: {}", viewer.host), &viewer.token);
    assert!(viewer.host.starts_with("127.0.0.1:") && token.len() == 32);
    assert_ne!(*token, Viewer::start(&folder, "view run").token);
    let (page, frame, wrong) = (format!("GET /{token}/"), format!("POST /{token}/frame"), "0".repeat(32));
    for (line, headers, status) in [
        (page.clone(), own.clone(), 200),
        (frame.clone(), "Host: localhost:9000\r\nOrigin: http://localhost:9000".to_owned(), 200),
        (page.clone(), "Host: [::1]:9000".to_owned(), 200),
        ("GET /".to_owned(), own.clone(), 403),
        ("GET /main.js".to_owned(), own.clone(), 403),
        (format!("GET /{}/", &token[..31]), own.clone(), 403),
        (format!("POST /{wrong}/frame"), own.clone(), 403),
        (frame.clone(), format!("{own}\r\nOrigin: http://site.invalid"), 403),
        (frame.clone(), format!("{own}\r\nOrigin: http://127.0.0.1:1"), 403),
        (frame.clone(), format!("{own}\r\nOrigin: null"), 403),
        (frame.clone(), "Host: site.invalid\r\nOrigin: http://site.invalid".to_owned(), 403),
        (format!("{page}../small.toml"), own.clone(), 404),
        (format!("{page}%2e%2e/small.toml"), own.clone(), 404),
        (format!("{page}run.json"), own.clone(), 404),
    ] {
        assert_eq!(viewer.http(&line, &headers, r#"{"size":[32,32]}"#).0, status, "{line} with {headers}");
    }
    viewer.refuses(json!({ "set": ["extends", "small.toml"] }), "only numbers");
    viewer.refuses(json!({ "set": ["extends='small.toml'\nseed", 1] }), "only numbers");
    viewer.refuses(json!({ "checkpoint": "../../small" }), "no such checkpoint");

    let port = viewer.host.split_once(':').unwrap().1;
    folder.refuses(&format!("view run --port {port}"), &["cannot listen on 127.0.0.1", "--port 0"]);
    folder.refuses("train small.toml --port 1", &["without --view"]);
    folder.refuses("view nothing.toml", &["cannot read nothing.toml"]);
}

/// Meddles in every way, well and badly, until training has ended.
fn assert_undisturbed(folder: &Folder, training: &str) {
    folder.run(&format!("{training} --out alone"));
    let mut viewer = Viewer::start(folder, &format!("{training} --out watched --view"));
    viewer.until(|reply| reply["progress"][0].as_u64() > Some(0) && reply["state"]["driver"] == "policy");

    let orders = json!([
        { "grab": [80, 60] }, { "pull": [-1e11, 1e11] }, "step", { "steer": [9, 9, -9] }, "step", { "seek": 99999999 },
        { "zoom": -1 }, { "pan": [1e11, 0] }, { "grid": 1000 }, { "choose": 99 }, { "joint": [99, 0] }, { "revisit": 0 },
        { "output": [99, 0] }, { "drive": "hand" }, "step", { "speed": -1 }, { "episode": 4294967295_u32 },
        { "set": ["robot.mass", -1] }, { "instruct": "" }, { "drive": "expert" }, { "drive": "policy" }, "step"
    ]);
    assert_eq!(viewer.ask(orders, &["frames", "chunks", "contacts", "route"])["state"]["side"], 4);
    for body in
        ["", "{", "[]", r#"{"size":[1,1],"orders":["fly"]}"#, r#"{"size":[1,1],"orders":[{"zoom":1e300}]}"#]
    {
        assert_eq!(viewer.post(body).0, 400, "{body}");
    }
    let head = format!(
        "POST /{}/frame HTTP/1.1\r\nHost: {}\r\nContent-Length: 16\r\n\r\n",
        viewer.token, viewer.host
    );
    for sent in [format!(r#"{head}{{"size":[99,99]}}"#), format!("{head}{{"), "\0\u{ff}".to_owned()] {
        TcpStream::connect(&viewer.host).unwrap().write_all(sent.as_bytes()).unwrap();
    }
    assert!(viewer.order(json!([]))["view"]["picture"].is_string());

    assert!(viewer.child.wait().unwrap().success());
    assert_eq!(folder.log("watched"), folder.log("alone"));
    assert!(folder.checkpoint("watched") == folder.checkpoint("alone"));
    assert_eq!(folder.text("watched/eval.json"), folder.text("alone/eval.json"));
}

#[test]
#[ignore = "trains for a while; run by `cargo xtask test`"]
fn watching_and_meddling_change_nothing_of_a_run() {
    assert_undisturbed(&Folder::new(), "train small.toml --set train.steps=8e6");
}

#[cfg(feature = "torch")]
#[test]
#[ignore = "trains for a while; run by `cargo xtask test`"]
fn nor_of_one_on_libtorch() {
    assert_undisturbed(&Folder::new(), "train small.toml --set train.steps=12e5 --set policy.memory.size=8");
}
