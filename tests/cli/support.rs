use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

/// Hover, cut down to iterations of 1,000 steps. It has a curriculum and an adaptive learning rate,
/// so that a resumed run has all kinds of state to get back.
pub(crate) const SMALL: &str = r#"
extends = "quadrotor-hover"
episode.duration = 0.5
curriculum.reach = { from = 0.2, to = 1, steps = 30_000 }
start.strength = "curriculum.reach"
observations.critic.reach.expr = "curriculum.reach"
eval.episodes = 20
train = { steps = 20_000, worlds = 200, horizon = 5, minibatch = 500, schedule = "adaptive" }
"#;

/// An empty folder to run the command in.
pub(crate) struct Folder(tempfile::TempDir);

impl Folder {
    pub(crate) fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.write("small.toml", SMALL);
        folder
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    pub(crate) fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    /// The arguments are split at spaces, and `␣` stands for a space within one.
    pub(crate) fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_rollcage"));
        command.current_dir(self.0.path()).args(arguments.split(' ').map(|word| word.replace('␣', " ")));
        command
    }

    #[track_caller]
    pub(crate) fn run(&self, arguments: &str) -> String {
        let output = self.command(arguments).output().unwrap();
        assert!(output.status.success(), "{arguments}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    #[track_caller]
    pub(crate) fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{arguments} --json"))).unwrap()
    }

    /// Checks that the command fails in an orderly way, and says all of `words`.
    #[track_caller]
    pub(crate) fn refuses(&self, arguments: &str, words: &[&str]) {
        let output = self.command(arguments).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(1), "{arguments}: {message}");
        assert!(
            output.stdout.is_empty() && words.iter().all(|word| message.contains(word)),
            "{arguments}: {message}"
        );
    }

    /// Runs a script of this folder of tests, and returns what it prints.
    #[track_caller]
    pub(crate) fn python(&self, script: &str, arguments: &[&str]) -> String {
        let mut python = Command::new(std::env::var_os("ROLLCAGE_TEST_PYTHON").unwrap_or("python3".into()));
        python.current_dir(self.0.path()).arg(in_repository("tests/cli").join(script)).args(arguments);
        let output = python.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// Runs a shell's commands in the folder, and returns whether they succeeded, and all that they printed.
    pub(crate) fn shell(&self, script: &str) -> (bool, String) {
        let output = Command::new("sh").args(["-ec", script]).current_dir(self.0.path()).output().unwrap();
        (
            output.status.success(),
            String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned(),
        )
    }

    #[track_caller]
    pub(crate) fn succeeds(&self, script: &str) -> String {
        let (has_succeeded, said) = self.shell(script);
        assert!(has_succeeded, "{script}: {said}");
        said
    }

    /// The header and the rows of a file that `simulate` wrote.
    pub(crate) fn table(&self, name: &str) -> (Vec<String>, Vec<Vec<f64>>) {
        let text = self.text(name);
        let mut lines = text.lines().map(|line| line.split(','));
        let header = lines.next().unwrap().map(str::to_owned).collect();
        (header, lines.map(|cells| cells.map(|cell| cell.parse().unwrap()).collect()).collect())
    }

    /// Starts training, and returns once the run has logged this many iterations.
    pub(crate) fn start(&self, arguments: &str, run: &str, iterations: usize) -> Child {
        let child = self.command(arguments).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let (log, started) = (self.path(run).join("metrics.jsonl"), Instant::now());
        while std::fs::read_to_string(&log).unwrap_or_default().matches('\n').count() < iterations {
            assert!(started.elapsed() < Duration::from_secs(120), "training did not get going");
            std::thread::sleep(Duration::from_millis(1));
        }
        child
    }

    pub(crate) fn checkpoint(&self, run: &str) -> Vec<u8> {
        let checkpoints = self.json(&format!("inspect {run}"))["checkpoints"].clone();
        self.read(checkpoints.as_array().unwrap().last().unwrap().as_str().unwrap())
    }

    /// The run's log, without the figures that are times.
    pub(crate) fn log(&self, run: &str) -> Vec<Value> {
        let row = |line: &str| {
            let mut row: serde_json::Map<String, Value> = serde_json::from_str(line).unwrap();
            row.retain(|name, _| !name.contains("time/") && name != "seconds" && name != "wall_time");
            Value::Object(row)
        };
        self.text(&format!("{run}/metrics.jsonl")).lines().map(row).collect()
    }
}

pub(crate) fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A file or a folder of other people's models, scenes, logs and datasets.
pub(crate) fn in_corpus(path: &str) -> PathBuf {
    in_repository("../shared/corpus").join(path)
}

/// A path as one word of a [`Folder::command`].
pub(crate) fn word(path: &Path) -> String {
    path.to_str().unwrap().replace(' ', "␣")
}

/// A result without these keys.
pub(crate) fn without(mut result: Value, keys: &[&str]) -> Value {
    result.as_object_mut().unwrap().retain(|key, _| !keys.contains(&key.as_str()));
    result
}
