use std::fs::{self, File};
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use parquet::data_type::DoubleType;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use rollcage_dataset::{Dataset, Episode, Schema};
use serde_json::json;

use crate::support::*;

const VIDEO: &str = "videos/cam/chunk-000/file-000.mp4";
/// A frame's number is drawn as 16 black or white squares of 4 × 4 pixels.
const SIDE: usize = 16;

fn ffmpeg(root: &Path, arguments: &str) {
    let mut command = Command::new("ffmpeg");
    command.current_dir(root).args(["-v", "error", "-y", "-nostdin"]).args(arguments.split(' '));
    assert!(command.status().unwrap().success());
}

/// Films these numbers at 30 frames a second, with loss, B-frames and key frames that are far apart.
fn film(root: &Path, numbers: impl Iterator<Item = usize>) {
    let draw = |number: usize| {
        (0..SIDE * SIDE).map(move |at| 255 * (number >> (at / 64 * 4 + at % 16 / 4) & 1) as u8)
    };
    put(root.join("frames"), numbers.flat_map(draw).collect::<Vec<_>>());
    put(root.join(VIDEO), "");
    let encoder =
        "-c:v libx264 -preset superfast -threads 1 -x264-params open-gop=1:b-adapt=0:scenecut=0 -qp 12";
    let input = "-f rawvideo -pix_fmt gray -s 16x16 -framerate 30 -i frames";
    ffmpeg(root, &format!("{input} {encoder} -pix_fmt yuv420p -movflags +faststart {VIDEO}"));
}

/// A dataset whose episodes each have a length, and a first and an end frame in the one video.
fn joined(root: &Path, episodes: &[[usize; 3]]) {
    let schema = Schema { features: vec![numbers("action", 1)], ..schema(false) };
    let written: Vec<_> = episodes.iter().map(|[length, ..]| episode(&schema, 0, *length)).collect();
    write(root, &schema, &written, written.len());
    edit_info(root, |info| {
        info["video_path"] = json!("videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4");
        info["features"]["cam"] = json!({ "dtype": "video", "shape": [SIDE, SIDE, 3] });
    });
    let rows_before = |at: usize| episodes[..at].iter().map(|[length, ..]| *length as f64).sum();
    let columns: [(&str, &dyn Fn(usize) -> f64); 9] = [
        ("episode_index", &|at| at as f64),
        ("length", &|at| episodes[at][0] as f64),
        ("dataset_from_index", &rows_before),
        ("data/chunk_index", &|_| 0.0),
        ("data/file_index", &|_| 0.0),
        ("videos/cam/chunk_index", &|_| 0.0),
        ("videos/cam/file_index", &|_| 0.0),
        ("videos/cam/from_timestamp", &|at| episodes[at][1] as f64 / 30.0),
        ("videos/cam/to_timestamp", &|at| episodes[at][2] as f64 / 30.0),
    ];
    let fields: String = columns.iter().map(|(name, _)| format!("required double {name}; ")).collect();
    let schema = Arc::new(parse_message_type(&format!("message list {{ {fields} }}")).unwrap());
    let file = File::create(root.join("meta/episodes/chunk-000/file-000.parquet")).unwrap();
    let mut file = SerializedFileWriter::new(file, schema, Default::default()).unwrap();
    let mut group = file.next_row_group().unwrap();
    for (_, value) in columns {
        let (mut column, values) = (group.next_column().unwrap().unwrap(), (0..episodes.len()).map(value));
        column.typed::<DoubleType>().write_batch(&values.collect::<Vec<_>>(), None, None).unwrap();
        column.close().unwrap();
    }
    group.close().unwrap();
    file.close().unwrap();
}

fn drawn(episode: &Episode) -> Vec<usize> {
    let bit = |frame: &[u8], bit: usize| frame[((bit / 4 * 4 + 2) * SIDE + bit % 4 * 4 + 2) * 3] > 127;
    let number = |frame: &[u8]| (0..16).map(|place| usize::from(bit(frame, place)) << place).sum();
    episode.images["cam"].chunks(SIDE * SIDE * 3).map(number).collect()
}

#[test]
#[ignore = "needs ffmpeg"]
fn d1_every_row_of_a_half_hour_video_gets_its_own_frame() {
    let folder = tempfile::tempdir().unwrap();
    let starts: Vec<usize> = (0..=50).map(|episode| episode * 1080 + episode * (50 - episode) % 37).collect();
    joined(
        folder.path(),
        &starts.windows(2).map(|pair| [pair[1] - pair[0], pair[0], pair[1]]).collect::<Vec<_>>(),
    );
    film(folder.path(), 0..54_000);
    assert_sound(folder.path());

    let dataset = Dataset::open(folder.path()).unwrap();
    let mut read = dataset.reader(&[], &[("cam", [SIDE, SIDE])]).unwrap();
    for episode in [49, 31, 33, 32, 7].into_iter().chain(0..50) {
        assert!(
            drawn(&read(episode).unwrap()).into_iter().eq(starts[episode]..starts[episode + 1]),
            "{episode}"
        );
        // From here on, only the pass that has the file open can read it.
        if episode == 0 && cfg!(unix) {
            fs::remove_file(folder.path().join(VIDEO)).unwrap();
        }
    }
}

#[test]
#[ignore = "needs ffmpeg"]
fn an_episode_can_start_at_any_frame_around_a_key_frame() {
    let folder = tempfile::tempdir().unwrap();
    joined(folder.path(), &(246..253).map(|first| [1, first, first + 1]).collect::<Vec<_>>());
    film(folder.path(), 0..300);
    let read = read_some(folder.path(), &[6, 5, 4, 3, 2, 1, 0]).unwrap();
    assert!(read.iter().flat_map(drawn).eq((246..253).rev()));
}

#[test]
#[ignore = "needs ffmpeg"]
fn d3_a_short_video_is_named_and_never_filled_from_another_episode() {
    let folder = tempfile::tempdir().unwrap();
    let case = |name: &str, episodes: &[[usize; 3]], frames: usize| {
        let root = folder.path().join(name);
        joined(&root, episodes);
        film(&root, 0..frames);
        root
    };
    // Episode 1 lacked a frame when it was joined, and the last one lacks one now.
    let root = &case("short", &[[10, 0, 10], [10, 10, 19], [10, 19, 29], [10, 29, 39]], 38);
    assert_eq!(problems(root, true), [format!("{VIDEO}, episodes 1, 3: the video has 9 frames for 10 rows")]);
    refused(read_some(root, &[1]), &["episode 1", VIDEO]);
    assert!(drawn(&read_some(root, &[2]).unwrap()[0]).into_iter().eq(19..29));
    assert_eq!(Dataset::open(root).unwrap().require(&["action"]).unwrap(), []);

    let root = &case("shared", &[[10, 0, 10], [10, 9, 19], [10, 19, 30]], 30);
    let shared = format!("{VIDEO}, episodes 0 to 1: the same frames are listed for more than one episode");
    assert_eq!(problems(root, true), [shared]);
    assert_eq!(problems(root, false), [format!("{VIDEO}, episode 2: the video has 11 frames for 10 rows")]);
    refused(read_some(root, &[0]), &["the same frames"]);

    let root = &case("cut", &[[100, 0, 100], [100, 100, 200]], 200);
    let bytes = fs::read(root.join(VIDEO)).unwrap();
    put(root.join(VIDEO), &bytes[..bytes.len() - 5]);
    assert_eq!(problems(root, true), [format!("{VIDEO}, episode 1: the video has 99 frames for 100 rows")]);
    put(root.join(VIDEO), &bytes[..100]);
    assert!(problems(root, true)[0].starts_with(&format!("{VIDEO}, episodes 0 to 1: it is cut off")));

    // Frames that are all there, but whose content is damaged, show only when they are decoded.
    let mut damaged = bytes.clone();
    damaged[bytes.len() - 600..][..200].fill(0xff);
    put(root.join(VIDEO), damaged);
    refused(read_some(root, &[1]), &["episode 1", VIDEO, "cannot be decoded"]);
}

#[test]
#[ignore = "needs ffmpeg"]
fn d3_a_video_of_v21_belongs_to_its_episodes_number() {
    let (folder, schema) = (tempfile::tempdir().unwrap(), schema(true));
    let (root, written) = (folder.path(), episodes(&schema, 4));
    write(root, &schema, &written, 1);
    to_v21(root);
    let lines = fs::read_to_string(root.join("meta/episodes.jsonl")).unwrap();
    put(root.join("meta/episodes.jsonl"), [0, 1, 3].map(|line| lines.lines().nth(line).unwrap()).join("\n"));
    let video = format!("videos/chunk-000/{TOP}/episode_000001.mp4");
    fs::rename(root.join(&video), root.join("whole.mp4")).unwrap();
    ffmpeg(root, &format!("-i whole.mp4 -frames:v 4 -c copy {video}"));

    let gap = "meta/episodes.jsonl, episode 2: not listed, though later episodes are".to_owned();
    assert_eq!(problems(root, true), [gap, format!("{video}, episode 1: the video has 4 frames for 5 rows")]);
    assert_eq!(read_some(root, &[0, 3]).unwrap(), [written[0].clone(), written[3].clone()]);
}

#[test]
#[ignore = "needs ffmpeg"]
fn video_loses_nothing_at_any_size_or_rate_and_is_cut_before_times_get_coarse() {
    for (fps, side, videos) in [(30.0, [5, 7], 1), (100.0 / 3.0, [1, 1], 1), (0.25, [33, 16], 2)] {
        let features = vec![image("a", [side[0], side[1], 3]), image("depth", [4, 4, 2])];
        let schema = Schema { fps, features, ..schema(true) };
        let (folder, written) =
            (tempfile::tempdir().unwrap(), [0, 1, 2].map(|seed| episode(&schema, seed, 100)));
        let root = &folder.path().join("-a set: 100%d");
        write(root, &schema, &written, 3);
        assert_eq!(files(&root.join("videos")).len(), videos);
        assert!(
            read_some(root, &[1, 2, 0]).unwrap() == [1, 2, 0].map(|index| written[index].clone()),
            "{fps}"
        );
    }
}
