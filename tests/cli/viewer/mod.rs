//! `rollcage view`, `train --view` and recordings. The page is played by raw requests, and in `browser` by Chromium.

mod browser;
mod guards;
mod meddling;
mod recordings;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::support::Folder;

const SIZE: [u32; 2] = [160, 120];

/// A process that serves the page.
struct Viewer {
    child: Child,
    /// Such as `127.0.0.1:8470`.
    host: String,
    token: String,
}

impl Viewer {
    fn start(folder: &Folder, arguments: &str) -> Self {
        let mut command = folder.command(&format!("{arguments} --port 0"));
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let (mut lines, mut said) = (BufReader::new(child.stderr.take().unwrap()).lines(), String::new());
        while !said.contains("http://") {
            said += &lines.next().unwrap_or_else(|| panic!("{arguments}: {said}")).unwrap();
        }
        std::thread::spawn(move || lines.count());
        let parts: Vec<&str> = said.split_once("http://").unwrap().1.split('/').collect();
        Self { child, host: parts[0].to_owned(), token: parts[1].to_owned() }
    }

    /// The same, paused at the start of episode 0.
    fn paused(folder: &Folder, arguments: &str) -> Self {
        let viewer = Self::start(folder, arguments);
        viewer.order(json!([{ "pause": true }, { "episode": 0 }]));
        viewer
    }

    /// The status and the body. `headers` has the host.
    fn http(&self, line: &str, headers: &str, body: &str) -> (u16, String) {
        let (mut stream, mut answer) = (TcpStream::connect(&self.host).unwrap(), Vec::new());
        let head =
            format!("{line} HTTP/1.1\r\n{headers}\r\nConnection: close\r\nContent-Length: {}", body.len());
        // A server that refuses a request may hang up before it has read all of it.
        let _ =
            (stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes()), stream.read_to_end(&mut answer));
        let answer = String::from_utf8(answer).unwrap();
        (answer[9..12].parse().unwrap(), answer.split_once("\r\n\r\n").unwrap().1.to_owned())
    }

    fn post(&self, body: &str) -> (u16, String) {
        self.http(&format!("POST /{}/frame", self.token), &format!("Host: {}", self.host), body)
    }

    fn ask(&self, orders: Value, overlays: &[&str]) -> Value {
        let (status, body) =
            self.post(&json!({ "size": SIZE, "orders": orders, "overlays": overlays }).to_string());
        assert_eq!(status, 200, "{body}");
        serde_json::from_str(&body).unwrap()
    }

    /// Checks that all of them were carried out.
    #[track_caller]
    fn order(&self, orders: Value) -> Value {
        let reply = self.ask(orders, &[]);
        assert!(
            reply["notices"].as_array().unwrap().iter().all(|notice| notice["is_error"] == false),
            "{}",
            reply["notices"]
        );
        reply
    }

    #[track_caller]
    fn refuses(&self, order: Value, words: &str) {
        let notices = &self.ask(json!([order]), &[])["notices"];
        assert!(
            notices[0]["is_error"] == true && notices[0]["text"].as_str().unwrap().contains(words),
            "{notices}"
        );
    }

    #[track_caller]
    fn steps(&self, count: usize) -> Value {
        self.order(json!(vec!["step"; count]))
    }

    #[track_caller]
    fn until(&self, holds: impl Fn(&Value) -> bool) -> Value {
        let began = Instant::now();
        loop {
            let reply = self.order(json!([]));
            if holds(&reply) {
                return reply;
            }
            assert!(began.elapsed() < Duration::from_secs(120), "{}", reply["error"]);
            std::thread::sleep(Duration::from_millis(50));
        }
    }
}

impl Drop for Viewer {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

/// A plot's values at each step that a reply has.
fn plotted(reply: &Value, name: &str) -> Vec<Vec<f64>> {
    let plots = reply["about"]["plots"].as_array().unwrap();
    let sizes: Vec<usize> = plots.iter().map(|plot| plot["size"].as_u64().unwrap() as usize).collect();
    let at = plots
        .iter()
        .position(|plot| plot["name"] == name)
        .unwrap_or_else(|| panic!("no {name} in {plots:?}"));
    let bytes = BASE64_STANDARD.decode(reply["state"]["reel"]["rows"].as_str().unwrap()).unwrap();
    let values: Vec<f64> =
        bytemuck::pod_collect_to_vec::<u8, f32>(&bytes).into_iter().map(f64::from).collect();
    values
        .chunks(sizes.iter().sum())
        .map(|row| row[sizes[..at].iter().sum()..][..sizes[at]].to_vec())
        .collect()
}

fn latest(reply: &Value, name: &str) -> Vec<f64> {
    plotted(reply, name).pop().unwrap()
}

/// A copy of a run in `tests/formats`.
fn stored_run(name: &str) -> Folder {
    let folder = Folder::new();
    crate::released::copy(&crate::support::in_repository(&format!("tests/formats/{name}")), &folder, "run");
    folder
}
