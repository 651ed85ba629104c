use std::path::Path;

use rollcage_dataset::{Dataset, Episode, Kind, Schema, Writer};
use serde_json::{Value, json};

use crate::support::*;

#[test]
fn what_is_written_is_read_in_any_order() {
    let mut random = Random(2);
    for _ in 0..12 {
        let shape = [1 + random.below(9), 1 + random.below(9), 1 + random.below(4)];
        let features = vec![image("a", shape), numbers("b", 1 + random.below(4)), numbers("c", 1)];
        let schema = Schema { fps: [10.0, 12.5][random.below(2)], features, ..schema(false) };
        let written: Vec<_> = (0..7).map(|seed| episode(&schema, seed, 1 + random.below(12))).collect();
        let folder = tempfile::tempdir().unwrap();
        write(folder.path(), &schema, &written, 1 + random.below(7));

        let dataset = Dataset::open(folder.path()).unwrap();
        assert_eq!((dataset.fps(), dataset.features()), (schema.fps, &schema.features[..]));
        assert_eq!((dataset.extra(), dataset.check()), (Some(&schema.extra), vec![]));
        let order: Vec<usize> = (0..7).chain((0..9).map(|_| random.below(7))).collect();
        let expected: Vec<_> = order.iter().map(|index| written[*index].clone()).collect();
        assert_eq!(read_some(folder.path(), &order).unwrap(), expected);
    }
}

#[test]
fn rows_are_found_across_pages_and_row_groups() {
    let schema = Schema { features: vec![numbers("wide", 3000)], ..schema(false) };
    let written: Vec<_> = (0..12).map(|seed| episode(&schema, seed, 260 + seed)).collect();
    let folder = tempfile::tempdir().unwrap();
    write(folder.path(), &schema, &written, 12);
    let order = [3, 4, 7, 11, 10, 0, 9];
    assert!(read_some(folder.path(), &order).unwrap() == order.map(|index| written[index].clone()));
}

#[test]
fn d4_merged_frames_keep_their_sentences_and_another_rate_is_refused() {
    let (folder, schema) = (tempfile::tempdir().unwrap(), schema(false));
    let [first, second, merged] = ["first", "second", "merged"].map(|name| folder.path().join(name));
    for (root, seed) in [(&first, 0), (&second, 1)] {
        write(root, &schema, &[episode(&schema, seed, 6)], 1);
        assert_eq!(Dataset::open(root).unwrap().tasks().next(), Some(SENTENCES[seed]));
        write(&merged, &schema, &read(root), 1);
    }
    assert_eq!(read(&merged), [episode(&schema, 0, 6), episode(&schema, 1, 6)]);
    assert_eq!(Dataset::open(&merged).unwrap().tasks().collect::<Vec<_>>(), SENTENCES);
    assert_sound(&merged);
    refused(Writer::open(&merged, Schema { fps: 15.0, ..schema }), &["`fps` is 30 there, and 15 here"]);

    // Rows that are read with another dataset's list of tasks, as after a merge that did not renumber them.
    std::fs::copy(first.join("meta/tasks.parquet"), second.join("meta/tasks.parquet")).unwrap();
    refused(Dataset::open(&second).unwrap().require(&[]), &["episode 0", "task 0", SENTENCES[0]]);
    refused(read_some(&second, &[0]), &["task 0"]);
}

#[test]
fn d5_statistics_of_noise_are_those_of_a_uniform_distribution() {
    let (folder, schema) = (tempfile::tempdir().unwrap(), schema(false));
    let written: Vec<_> = (0..6).map(|seed| episode(&schema, seed, 100 + 20 * seed)).collect();
    write(folder.path(), &schema, &written, 4);
    let statistics = load_json(folder.path().join("meta/stats.json"));
    let near = |value: &Value, expected: f64, within: f64| {
        assert!((value.as_f64().unwrap() - expected).abs() <= within, "{value} is not {expected}");
    };
    // Over 356,400 bytes a channel, the mean's standard error is 0.0005. A quantile is of one episode's.
    let pixels = [("min", 0.0, 0.0), ("max", 1.0, 0.0), ("mean", 0.5, 0.002), ("std", 0.2898, 0.001)];
    for (name, expected, within) in pixels.into_iter().chain([("q10", 0.1, 0.01), ("q50", 0.5, 0.01)]) {
        assert_eq!(statistics[TOP][name].as_array().unwrap().len(), 3);
        (0..3).for_each(|channel| near(&statistics[TOP][name][channel][0][0], expected, within));
    }
    // `index` runs from 0 to 899, and nearly all of its variance is between episodes.
    near(&statistics["index"]["mean"][0], 449.5, 1e-9);
    near(&statistics["index"]["std"][0], ((900.0_f64.powi(2) - 1.0) / 12.0).sqrt(), 1e-9);
    near(&statistics["index"]["q01"][0], 0.99, 1e-9);
    assert_eq!(statistics["action"]["count"], json!([900]));
}

#[test]
fn d7_both_versions_give_the_same_rows_and_others_are_refused() {
    let (folder, schema) = (tempfile::tempdir().unwrap(), schema(false));
    let (root, written) = (folder.path(), episodes(&schema, 5));
    write(root, &schema, &written, 1);
    to_v21(root);
    assert_eq!((Dataset::open(root).unwrap().version(), read(root)), ("v2.1", written.clone()));

    // As an editor on Windows saves them.
    for file in ["info.json", "episodes.jsonl", "tasks.jsonl"].map(|name| root.join("meta").join(name)) {
        let text = std::fs::read_to_string(&file).unwrap();
        put(file, format!("\u{feff}{}\r\n\r\n", text.replace('\n', "\r\n")));
    }
    assert_eq!(read(root), written);
    assert_sound(root);

    for version in [json!("v2.0"), json!("v3.1"), json!(3), Value::Null] {
        put(root.join("meta/info.json"), json!({ "codebase_version": version }).to_string());
        refused(
            Dataset::open(root),
            &["info.json", &format!("`codebase_version` is {version}"), "v2.1 and v3.0"],
        );
    }
}

#[test]
fn features_are_understood_however_they_are_described() {
    let (folder, schema) = (tempfile::tempdir().unwrap(), schema(false));
    let (root, written) = (folder.path(), episodes(&schema, 1));
    write(root, &schema, &written, 1);
    for names in [json!({ "motors": ["lift", "grip"] }), json!({ "grip": 1, "lift": 0 })] {
        edit_info(root, |info| {
            info["features"]["action"]["names"] = names;
            info["features"]["observation.state"]["names"] = json!(["state"]);
            info["features"][TOP] = json!({ "dtype": "image", "shape": [3, 18, 22] });
            info["features"]["remark"] = json!({ "dtype": "string", "shape": [1], "names": null });
        });
        assert_eq!(Dataset::open(root).unwrap().features(), schema.features);
    }
    assert_eq!(read(root), written);
    let dataset = Dataset::open(root).unwrap();
    refused(dataset.require(&["remark"]), &["`remark`", "string"]);
    refused(dataset.require(&["actions"]), &["no feature `actions`", "observation.state, action"]);
    refused(dataset.reader(&[TOP], &[]), &["not numbers"]);
    refused(dataset.reader(&[], &[("action", [8, 8])]), &["not an image"]);
    refused(dataset.reader(&[], &[(TOP, [0, 8])]), &["cannot be resized"]);
    refused(read_some(root, &[1]), &["meta/episodes, episode 1: not listed"]);
}

#[test]
fn a_writer_refuses_what_does_not_fit_and_stays_usable() {
    let (folder, schema) = (tempfile::tempdir().unwrap(), schema(false));
    let mut writer = Writer::open(folder.path(), schema.clone()).unwrap();
    let good = episode(&schema, 0, 4);
    let mut refuses = |spoil: fn(&mut Episode), words: &str| {
        let mut bad = good.clone();
        spoil(&mut bad);
        refused(writer.add(&[good.clone(), bad], json!(1)), &["episode 1", words]);
    };
    refuses(|bad| bad.numbers["action"][5] = f32::NAN, "NaN in `action` of frame 2");
    refuses(|bad| bad.numbers["action"].truncate(7), "7 values of `action`");
    refuses(|bad| bad.images.clear(), "lacks `observation.images.top`");
    refuses(|bad| bad.tasks.truncate(3), "4 frames and 3 sentences");
    refuses(|bad| drop(bad.numbers.insert("more".into(), vec![])), "`more`");
    refuses(|bad| *bad = Episode::default(), "0 frames");
    writer.add(std::slice::from_ref(&good), json!(2)).unwrap();
    assert_eq!(read(folder.path()), [good]);

    let bad =
        [numbers("a/b", 1), numbers("..", 1), numbers("index", 1), numbers("a", 0), image("a", [4, 4, 5])];
    for feature in bad {
        let (name, schema) = (feature.name.clone(), Schema { features: vec![feature], ..schema.clone() });
        refused(Writer::open(folder.path().join("new"), schema), &[&format!("`{name}`")]);
    }
    refused(Writer::open(folder.path().join("new"), Schema { fps: f64::NAN, ..schema }), &["NaN"]);
    assert!(!folder.path().join("new").exists());
}

#[test]
#[ignore = "needs the corpus"]
fn corpus_rows_have_the_extremes_that_the_other_version_records() {
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/corpus/lerobot");
    let dataset = Dataset::open(corpus.join("v30_apple_storage")).unwrap();
    let recorded =
        std::fs::read_to_string(corpus.join("v21_apple_storage/meta/episodes_stats.jsonl")).unwrap();
    let recorded: Vec<Value> = recorded.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let (names, mut lengths) = (["observation.state", "action"], Vec::new());
    assert_eq!(dataset.require(&names).unwrap().len(), 2);
    let each = |index: usize, episode: Episode| {
        lengths.push(episode.length);
        assert!(episode.tasks.iter().all(|task| task == "place the apple in the plate"));
        for (name, joint) in names.into_iter().flat_map(|name| (0..19).map(move |joint| (name, joint))) {
            let column = || episode.numbers[name][joint..].iter().step_by(19).map(|value| f64::from(*value));
            let stats = &recorded[index]["stats"][name];
            assert_eq!(column().reduce(f64::min), stats["min"][joint].as_f64());
            assert_eq!(column().reduce(f64::max), stats["max"][joint].as_f64());
        }
    };
    dataset.read(0..dataset.episodes(), &names, &[], each).unwrap();
    assert_eq!(lengths, [299, 300, 300]);
    assert_eq!(dataset.features()[2].kind, Kind::Image { shape: [720, 960, 3] });
    refused(dataset.require(&["observation.image"]), &["file-000.mp4, episodes 0 to 2: the file is missing"]);
}
