use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use rollcage_dataset::{Dataset, Schema, Writer};
use serde_json::{Value, json};

use crate::support::*;

/// Stops the addition of episode 4 after each of its steps, and compares a resumed dataset with an unbroken one.
fn stop_at_every_step(schema: &Schema) {
    let (folder, written) = (tempfile::tempdir().unwrap(), episodes(schema, 6));
    let unbroken = folder.path().join("unbroken");
    let [before, after, whole] = [(0..4, 4), (4..5, 1), (5..6, 1)].map(|(range, at_once)| {
        write(&unbroken, schema, &written[range], at_once);
        files(&unbroken)
    });
    let order = ["rollcage_notes", "videos/", "data/", "tasks", "episodes/", "stats", "info"];
    let mut steps: Vec<_> =
        after.iter().filter(|(file, content)| before.get(*file) != Some(content)).collect();
    steps.sort_by_key(|(file, _)| {
        order.iter().position(|part| file.to_str().unwrap().contains(part)).unwrap()
    });
    for done in 0..steps.len() {
        let root = folder.path().join(done.to_string());
        before
            .iter()
            .chain(steps[..done].iter().copied())
            .for_each(|(file, bytes)| put(root.join(file), bytes));
        for (file, content) in &steps[done..] {
            put(root.join(format!("{}.77.unfinished", file.display())), &content[..content.len() / 2]);
        }
        let kept = if root.join("meta/episodes/chunk-000/file-001.parquet").exists() { 5 } else { 4 };
        assert_eq!(read(&root), written[..kept]);

        let mut writer = Writer::open(&root, schema.clone()).unwrap();
        assert_eq!((writer.episodes(), writer.note()), (kept, &json!(kept)));
        assert!(files(&root).keys().eq(if kept == 5 { after.keys() } else { before.keys() }));
        assert_eq!(load_json(root.join("meta/info.json"))["total_episodes"], kept);
        (kept..6).for_each(|index| writer.add(&written[index..=index], json!(index + 1)).unwrap());
        assert!(files(&root) == whole, "after {done} steps");
    }
    assert_sound(&unbroken);
}

#[test]
fn d2_a_recording_resumes_from_any_step_with_the_same_bytes() {
    stop_at_every_step(&schema(false));
}

#[test]
#[ignore = "needs ffmpeg"]
fn d2_so_does_one_with_video() {
    stop_at_every_step(&schema(true));
}

#[test]
fn d2_a_killed_recorder_leaves_whole_episodes() {
    const FOLDER: &str = "ROLLCAGE_TEST_RECORDS_INTO";
    let schema = schema(false);
    let nth = |index: usize| episode(&schema, index, 3);
    // This test runs itself as the recorder.
    if let Some(root) = std::env::var_os(FOLDER) {
        let mut writer = Writer::open(root, schema.clone()).unwrap();
        return (writer.episodes()..5000)
            .for_each(|index| writer.add(&[nth(index)], json!(index + 1)).unwrap());
    }
    let (folder, mut random, mut count) = (tempfile::tempdir().unwrap(), Random(3), 0);
    let root = folder.path();
    for _ in 0..6 {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.arg("d2_a_killed_recorder").env(FOLDER, root).stdout(Stdio::null());
        let (mut recorder, started) = (command.spawn().unwrap(), Instant::now());
        let next = root.join(format!("meta/episodes/chunk-000/file-{count:03}.parquet"));
        while !next.exists() && started.elapsed() < Duration::from_secs(60) {
            std::thread::sleep(Duration::from_millis(1));
        }
        std::thread::sleep(Duration::from_micros(random.below(20_000) as u64));
        recorder.kill().and_then(|()| recorder.wait()).unwrap();

        let found = read(root);
        assert!(found.len() > count && found == (0..found.len()).map(nth).collect::<Vec<_>>());
        count = found.len();
        let writer = Writer::open(root, schema.clone()).unwrap();
        assert_eq!((writer.episodes(), writer.note()), (count, &json!(count)));
        assert_sound(root);
    }
}

#[test]
fn a_note_is_kept_without_episodes_and_a_failed_addition_changes_nothing() {
    let (folder, schema) = (tempfile::tempdir().unwrap(), schema(false));
    let (root, written) = (folder.path(), episodes(&schema, 2));
    assert_eq!(Writer::open(root, schema.clone()).unwrap().note(), &Value::Null);
    Writer::open(root, schema.clone()).unwrap().add(&[], json!({ "tried": 8 })).unwrap();
    refused(Dataset::open(root).unwrap().require(&[]), &["no episodes"]);

    let mut writer = Writer::open(root, schema).unwrap();
    put(root.join("meta/episodes"), "a file where a folder belongs");
    let before = files(root);
    refused(writer.add(&written, json!(2)), &["cannot write", "file-000.parquet"]);
    assert_eq!((writer.episodes(), writer.note()), (0, &json!({ "tried": 8 })));
    assert!(files(root) == before);
    std::fs::remove_file(root.join("meta/episodes")).unwrap();
    writer.add(&written, json!(2)).unwrap();
    assert_eq!(read(root), written);
}

#[test]
fn a_writer_leaves_alone_what_it_cannot_go_on_with() {
    let (folder, schema) = (tempfile::tempdir().unwrap(), schema(false));
    let root = &folder.path().join("set");
    write(root, &schema, &episodes(&schema, 3), 1);
    let refuses = |root: &Path, schema: Schema, words: &str| {
        let before = files(root);
        refused(Writer::open(root, schema), &[words]);
        assert!(files(root) == before);
    };
    let extra = json!({ "terms": [{ "scale": 0.2 }] });
    refuses(root, Schema { extra, ..schema.clone() }, "`extra.terms.0.scale` is 0.1 there, and 0.2 here");
    let features = schema.features[1..].to_vec();
    refuses(
        root,
        Schema { features, ..schema.clone() },
        "observation.state` is present there, and absent here",
    );
    let first = Writer::open(root, schema.clone()).unwrap();
    refuses(root, schema.clone(), "another process");
    drop(first);
    refuses(folder.path(), schema.clone(), "other files");

    let remove = |file: &str| std::fs::remove_file(root.join(file)).unwrap();
    remove("meta/episodes/chunk-000/file-001.parquet");
    refuses(root, schema.clone(), "episode 1: not listed");
    remove("meta/episodes/chunk-000/file-002.parquet");
    refuses(root, schema.clone(), "added or removed");
    put(root.join("meta/rollcage.json"), r#"{ "format": 2 }"#);
    refuses(root, schema.clone(), "its format is 2");
    ["meta/rollcage.json", "meta/rollcage.lock"].into_iter().for_each(remove);
    refuses(root, schema, "that Rollcage did not write");
}
