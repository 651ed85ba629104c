//! Downloads, from a server of the tests' own.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use super::super::hub::{Hub, is_name, proxy};
use super::*;

const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

/// A hub with the model `own/resnet`, whose weights are behind a redirection, and a cache for it.
struct Mock {
    endpoint: String,
    home: Folder,
    /// Each request's lines.
    requests: Arc<Mutex<Vec<String>>>,
}

fn answer(path: &str) -> Vec<u8> {
    let head = |status: &str, more: &str, length: usize| {
        format!("HTTP/1.1 {status}\r\nConnection: close\r\n{more}Content-Length: {length}\r\n\r\n")
            .into_bytes()
    };
    let (commit, contents) = (format!("X-Repo-Commit: {COMMIT}\r\n"), Saved::resnet().contents());
    let file = contents.iter().find(|file| path.ends_with(&format!("/{}", file.0)));
    match (path.split('/').nth(2).unwrap(), file) {
        ("resnet", Some(("model.safetensors", _))) => {
            head("302 Found", "Location: /own/store/model.safetensors\r\n", 0)
        }
        ("resnet" | "store", Some((_, content))) => {
            [head("200 OK", &commit, content.len()), content.clone()].concat()
        }
        ("cut", _) => [head("200 OK", &commit, 100), b"{}".to_vec()].concat(),
        ("portal", _) => head("200 OK", "", 0),
        ("private", _) => head("401 Unauthorized", "", 0),
        ("busy", _) => head("503 Service Unavailable", "", 0),
        ("silent", _) => Vec::new(),
        _ => head("404 Not Found", "", 0),
    }
}

impl Mock {
    fn start() -> Self {
        let (listener, requests) =
            (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(Mutex::new(Vec::new())));
        let (endpoint, log) = (format!("http://{}/", listener.local_addr().unwrap()), Arc::clone(&requests));
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream)
                    .lines()
                    .map_while(|line| line.ok().filter(|line| !line.is_empty()));
                let request = lines.collect::<Vec<_>>().join("\n");
                let answer = answer(request.split(' ').nth(1).unwrap());
                log.lock().unwrap().push(request);
                // After a HEAD the client need not listen to the end.
                drop(stream.write_all(&answer));
            }
        });
        Self { endpoint, home: Folder(tempfile::tempdir().unwrap()), requests }
    }

    fn open(&self, model: &str, more: &[(&str, &str)]) -> Caused<Hub> {
        Hub::open(
            model,
            &variables(&[more, &[("HF_ENDPOINT", &self.endpoint), ("HF_HOME", self.home.name())]].concat()),
        )
    }

    fn requests(&self) -> Vec<String> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }
}

fn variables<'a>(all: &'a [(&str, &str)]) -> impl Fn(&str) -> Option<String> + 'a {
    |name| all.iter().find(|variable| variable.0 == name).map(|variable| variable.1.to_owned())
}

#[test]
fn files_are_downloaded_once_from_one_commit_into_the_usual_cache() {
    let mock = Mock::start();
    let snapshot = format!("models--own--resnet/snapshots/{COMMIT}");
    let fetch_all = |more: &[(&str, &str)], cache: &str| {
        let hub = mock.open("own/resnet", more).unwrap();
        for (name, content) in Saved::resnet().contents() {
            let path = hub.fetch(name).unwrap().unwrap();
            assert!(
                path == mock.home.file(&format!("{cache}/{snapshot}/{name}"))
                    && fs::read(path).unwrap() == content
            );
        }
        mock.requests()
    };
    let requests = fetch_all(&[], "hub");
    assert!(
        requests.len() == 5
            && requests[1].starts_with(&format!("GET /own/resnet/resolve/{COMMIT}/config.json"))
    );
    assert!(!requests.concat().contains("Authorization"));
    assert!(fetch_all(&[], "hub").is_empty() && fetch_all(&[("HF_HUB_OFFLINE", "1")], "hub").is_empty());

    let other = mock.home.file("other");
    let requests = fetch_all(&[("HF_HUB_CACHE", other.to_str().unwrap()), ("HF_TOKEN", "made-up")], "other");
    assert!(requests.iter().all(|request| request.contains("Authorization: Bearer made-up")));
    assert_eq!(mock.open("own/resnet", &[]).unwrap().fetch("modules.json"), Ok(None));
}

#[test]
fn a_model_that_cannot_be_fetched_is_refused_by_its_cause_and_leaves_no_file() {
    let (mock, offline) = (Mock::start(), [("HF_HUB_OFFLINE", "True")]);
    assert_says(mock.open("own/resnet", &offline), "neither a folder nor in the cache");
    assert_says(mock.open("own/resnet", &[("HF_HUB_DOWNLOAD_TIMEOUT", "soon")]), "`soon`, not a number");
    assert!(mock.requests().is_empty());
    for (model, words) in [
        ("own/missing", "has no such model with"),
        ("own/private", "(status 401); check the name, and set HF_TOKEN"),
        ("own/busy", "answers with status 503"),
        ("own/portal", "does not answer as Hugging Face does"),
        ("own/silent", "the hub cannot be reached"),
    ] {
        assert_says(mock.open(model, &[]), words);
    }
    assert!(!mock.home.file("hub").exists());

    assert_says(mock.open("own/cut", &[]).unwrap().fetch("config.json"), "config.json failed");
    assert_eq!(
        fs::read_dir(mock.home.file(&format!("hub/models--own--cut/snapshots/{COMMIT}"))).unwrap().count(),
        0
    );
    assert_says(
        mock.open("own/cut", &offline).unwrap().fetch("config.json"),
        "is missing, and HF_HUB_OFFLINE is set",
    );
}

#[test]
fn names_are_told_from_paths_and_a_proxy_is_used_unless_the_host_is_exempt() {
    assert!(is_name("timm/resnet18.a1_in1k"));
    assert!(
        !["", "resnet", "./resnet", "../resnet", "/resnet", "a/b/c", "a/", "a/.."].into_iter().any(is_name)
    );
    let through = |exempt: &str| {
        proxy("https://hub.example.org:8443/x", &variables(&[("HTTPS_PROXY", "gate"), ("no_proxy", exempt)]))
    };
    assert!(
        ["ample.org", "other.org,org.example"]
            .iter()
            .all(|exempt| through(exempt).as_deref() == Some("gate"))
    );
    assert!(["*", "a, .example.org", "hub.example.org"].iter().all(|exempt| through(exempt).is_none()));
}
