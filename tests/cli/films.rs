//! `rollcage eval --video`, and the pictures in a report.

use std::process::Command;

use base64::Engine;
use image::RgbImage;

use crate::pictures::{BLUE, GREEN, RED, assert_marker, middle, patch, render, with_marker};
use crate::support::Folder;

const THROUGH_EYE: &str = "--camera eye --size 120x80 --bare --quality draft";

/// What a viewer shows, and for how many hundredths of a second.
pub(crate) fn gif_frames(bytes: &[u8]) -> Vec<(RgbImage, u16)> {
    let mut options = gif::DecodeOptions::new();
    options.set_color_output(gif::ColorOutput::RGBA);
    let decoder = options.read_info(bytes).unwrap();
    let mut screen = RgbImage::new(decoder.width().into(), decoder.height().into());
    let show = |frame: Result<gif::Frame<'_>, _>| {
        let frame = frame.unwrap();
        let changes = screen.pixels_mut().zip(frame.buffer.chunks(4)).filter(|(_, new)| new[3] > 0);
        changes.for_each(|(old, new)| old.0.copy_from_slice(&new[..3]));
        (screen.clone(), frame.delay)
    };
    decoder.into_iter().map(show).collect()
}

fn trained() -> Folder {
    let folder = with_marker();
    folder.run("train task.toml --out run");
    folder
}

#[test]
fn a_gif_plays_in_real_time_and_shows_what_was_scored() {
    let folder = trained();
    for (fps, count) in [("", 250), (" --fps 30", 300), (" --fps 7", 70)] {
        folder.run(&format!("eval run --video a.gif {THROUGH_EYE}{fps}"));
        let frames = gif_frames(&folder.read("a.gif"));
        assert_eq!((frames.len(), frames.iter().map(|frame| frame.1).sum::<u16>()), (count, 1000));
        frames.iter().for_each(|(image, _)| assert_marker(image));
    }

    // The cart starts somewhere else in each episode, and its side at the end decides success.
    let short = "--seed 3 --set episode.duration=0.04 --fps 50";
    let said = folder
        .json(&format!("eval run --video a.gif {THROUGH_EYE} {short} --film 0,1,2,3,4,5,6,7,8,9,10,11"));
    let (frames, episodes) =
        (gif_frames(&folder.read("a.gif")), said["video"]["episodes"].as_array().unwrap());
    let mean = episodes.iter().map(|episode| episode["return"].as_f64().unwrap()).sum::<f64>() / 12.0;
    assert!(frames.len() == 24 && (mean - said["mean_return"].as_f64().unwrap()).abs() < 1e-9);
    for (episode, frames) in episodes.iter().zip(frames.chunks(2)) {
        let side = (59.5 - middle(&patch(&frames[1].0, BLUE))[0]) * 2.0 / 69.28;
        assert!((2.0 * side - episode["return"].as_f64().unwrap()).abs() < 0.1, "{side} in {episode}");
    }
    let said = folder.json(&format!("eval run --video a.gif --size 32x32 {short} --film failure,success"));
    let first = |success: bool| episodes.iter().find(|episode| episode["success"] == success).unwrap();
    assert_eq!(said["video"]["episodes"], serde_json::json!([first(false), first(true)]));
}

#[test]
fn a_film_and_the_report_show_what_the_policy_gets() {
    let folder = trained();
    let observed = render(&folder, "run --observed --show color --scale 1");
    folder.run("eval run --video a.gif --size 320x200 --fps 1");
    // The last two insets are each 63 by 45 pixels, in a frame of 1 and with margins of 5.
    let first = &gif_frames(&folder.read("a.gif"))[0].0;
    assert_marker(&image::imageops::crop_imm(first, 320 - 2 * 70 + 1, 200 - 51, 63, 45).to_image());

    let report = folder.text("run/report.html");
    let embedded = |kind: &str| -> Vec<RgbImage> {
        let decode =
            |rest: &str| base64::engine::general_purpose::STANDARD.decode(rest.split('"').next().unwrap());
        let load = |rest| image::load_from_memory(&decode(rest).unwrap()).unwrap().into_rgb8();
        report.split(&format!("data:image/{kind};base64,")).skip(1).map(load).collect()
    };
    assert!(embedded("png").len() == 12 && embedded("png")[0] == observed);
    assert!(
        embedded("jpeg").len() == 6 && embedded("jpeg").iter().all(|image| !patch(image, BLUE).is_empty())
    );
}

#[test]
fn the_camera_keeps_up_with_a_falling_robot_and_goals_and_returns_are_marked() {
    let folder = with_marker();
    let joints = r#"<joint type="slide" axis="1 0 1"/><joint name="rail"/>"#;
    let ball = format!(r#"<body>{joints}<geom size="0.1" rgba="0 0 1 1"/></body>"#);
    let servo = r#"<actuator><position joint="rail" ctrlrange="-1 1"/></actuator>"#;
    folder.write("fall.xml", format!("<mujoco><worldbody>{ball}</worldbody>{servo}</mujoco>"));
    folder.write("fall.toml", "extends = 'task.toml'\nremove = ['cameras', 'policy']\nrobot.file = 'fall.xml'\nepisode.duration = 2.0");
    folder.run("train fall.toml --out run");
    folder.run("eval run --video a.gif --size 90x60 --bare --azimuth 0 --elevation 60");
    for (image, _) in gif_frames(&folder.read("a.gif")) {
        let [x, y] = middle(&patch(&image, BLUE));
        assert!((x - 44.5).hypot(y - 29.5) < 13.0, "{x} {y}");
    }

    let seen = |flag: &str| {
        let goal = "--set commands.goal.position=[2,-0.8,1.6] --set rewards.left.expr=goal.position.x";
        patch(
            &render(&folder, &format!("task.toml --camera eye --size 600x400 --quality draft {goal}{flag}")),
            GREEN,
        )
    };
    let [x, y] = middle(&seen(""));
    assert!((x - 438.1).hypot(y - 95.6) < 1.0 && seen(" --bare").is_empty(), "{x} {y}");

    // Of a lidar's four beams, only the one that is turned to (3, −1.2, 0.1) on the wall has a return.
    let lidar = "lidars.scan = { body = 'world', position = [0, 0, 0.1], rpy = [0, 0, -0.3805], beams = 4, max_range = 5 }";
    folder
        .write("scan.toml", format!("extends = 'task.toml'\n{lidar}\nrewards.room.expr = 'lidars.scan[0]'"));
    let red = patch(&render(&folder, "scan.toml --camera eye --size 600x400 --quality draft"), RED);
    let [x, y] = middle(&red.into_iter().filter(|pixel| pixel[1] > 200.0).collect::<Vec<_>>());
    assert!((x - 438.1).hypot(y - 303.4) < 1.0, "{x} {y}");
}

#[test]
fn a_film_that_cannot_be_made_is_refused_before_any_work() {
    let folder = trained();
    // So many episodes would take hours.
    let eval = "eval run --episodes 10000000";
    for (flags, words) in [
        ("--video a.avi", &[".gif", ".mp4"][..]),
        ("--video a.mp4 --size 121x80", &["even", "122x80"]),
        ("--video a.gif --size 900000x900000", &["memory", "GB"]),
        ("--video a.gif --size 70000x1", &["at most 65535"]),
        ("--video a.gif --fps 60", &["from 1 to 50"]),
        ("--video a.gif --film 10000000", &["from 0 to 9999999"]),
        ("--video a.gif --camera eyes", &["did you mean `eye`"]),
        ("--video no/a.gif", &["cannot write no/a.gif"]),
        ("--zoom 2", &["--zoom would do nothing without --video"]),
    ] {
        folder.refuses(&format!("{eval} {flags}"), words);
    }

    let with_own_path = |words: &str| {
        let output = folder
            .command(&format!("{eval} --video a.mp4"))
            .env("PATH", folder.path("bin"))
            .output()
            .unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(1) && message.contains(words) && message.contains(".gif"),
            "{message}"
        );
    };
    with_own_path("not on the PATH");
    #[cfg(unix)]
    {
        folder.write("bin/ffmpeg", "#!/bin/sh\necho Unknown encoder >&2\nexit 8\n");
        std::fs::set_permissions(
            folder.path("bin/ffmpeg"),
            std::os::unix::fs::PermissionsExt::from_mode(0o755),
        )
        .unwrap();
        with_own_path("Unknown encoder");
    }
    let names = std::fs::read_dir(folder.path("")).unwrap().map(|entry| entry.unwrap().file_name());
    assert_eq!(names.filter(|name| name.to_string_lossy().starts_with("a.")).count(), 0);
}

#[test]
#[ignore = "needs ffmpeg"]
fn ffmpeg_reads_back_the_length_and_the_colours_whatever_the_name() {
    let folder = trained();
    for (name, fps) in [("-y.mp4", ""), ("pipe:1␣%d.mp4", " --fps 60"), ("a.gif", " --fps 30")] {
        folder.run(&format!("eval run --video {name} {THROUGH_EYE}{fps}"));
        let tool = |program: &str, arguments: &str| {
            let mut command = Command::new(program);
            command
                .args(["-v", "error", "-i"])
                .arg(folder.path(&name.replace('␣', " ")))
                .args(arguments.split(' '));
            let output = command.output().unwrap();
            assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
            output.stdout
        };
        let seconds =
            String::from_utf8(tool("ffprobe", "-show_entries format=duration -of csv=p=0")).unwrap();
        assert!((seconds.trim().parse::<f64>().unwrap() - 10.0).abs() < 1e-3, "{name}: {seconds}");
        let first =
            RgbImage::from_raw(120, 80, tool("ffmpeg", "-frames:v 1 -f rawvideo -pix_fmt rgb24 -")).unwrap();
        assert_marker(&first);
        let (found, expected) = (first[(32, 19)], render(&folder, &format!("run {THROUGH_EYE}"))[(32, 19)]);
        assert!(
            (0..3).all(|channel| found[channel].abs_diff(expected[channel]) <= 10),
            "{found:?} {expected:?}"
        );
    }
}
