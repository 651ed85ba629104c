//! MP4 files, through the program ffmpeg.

mod decode;
mod index;

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use tempfile::NamedTempFile;

pub(crate) use self::decode::Video;
use crate::Attempt;

/// H.264 on red, green and blue as they are, without loss. A key frame in every ten keeps seeking cheap.
const ENCODER: &str = "-c:v libx264rgb -qp 0 -preset ultrafast -g 10 -movflags +faststart -f mp4";
/// A dataset's video is an MP4 file, and never a list of other files or addresses.
const INPUT: &str = "-nostdin -protocol_whitelist file -f mp4 -copyts";

/// A running ffmpeg, which is ended when this is dropped.
struct Ffmpeg {
    child: Child,
    log: NamedTempFile,
}

impl Ffmpeg {
    /// The arguments are the words of `before`, the file, and the words of `after`.
    fn start(before: &str, file: &Path, after: &str) -> Attempt<Self> {
        let no_room = |error: io::Error| format!("cannot make a temporary file for ffmpeg: {error}");
        let log = NamedTempFile::new().map_err(no_room)?;
        // With its protocol named, no file's name is taken for an option or an address.
        let mut name = OsString::from("file:");
        name.push(file);
        let mut command = Command::new("ffmpeg");
        command.args(["-hide_banner", "-nostats", "-loglevel", "repeat+level+info"]);
        // Sharing a small frame's conversion among threads costs more than the conversion.
        command.args(["-filter_threads", "1"]);
        command.args(before.split_whitespace()).arg(name).args(after.split_whitespace());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log.reopen().map_err(no_room)?);
        command.env("AV_LOG_FORCE_NOCOLOR", "1");
        // Ctrl-C is for the caller, which may want to finish a file. Closing the pipes ends ffmpeg.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        match command.spawn() {
            Ok(child) => Ok(Self { child, log }),
            Err(error) if error.kind() == ErrorKind::NotFound => {
                Err("video needs the program ffmpeg, which is not on the PATH".to_owned())
            }
            Err(error) => Err(format!("cannot start ffmpeg: {error}")),
        }
    }

    /// Waits for its end, and fails with its first complaint if it failed.
    fn finish(&mut self) -> Attempt<()> {
        let status = self.child.wait().map_err(|error| format!("ffmpeg was lost: {error}"))?;
        if status.success() {
            return Ok(());
        }
        let log = self.log.reopen().map_err(|error| format!("ffmpeg's log was lost: {error}"))?;
        let complaint = BufReader::new(log).split(b'\n').map_while(Result::ok).find_map(|line| {
            let line = String::from_utf8_lossy(&line);
            let (_, said) = line.split_once("[error] ").or(line.split_once("[fatal] "))?;
            Some(said.trim().to_owned())
        });
        Err(format!("ffmpeg: {}", complaint.unwrap_or(status.to_string())))
    }
}

impl Drop for Ffmpeg {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// Writes clips of RGB frames, one after another, as one video.
pub(crate) fn encode<'a>(
    path: &Path,
    [height, width]: [usize; 2],
    fps: f64,
    mut clips: impl Iterator<Item = &'a [u8]>,
) -> Attempt<()> {
    let input = format!("-y -f rawvideo -pix_fmt rgb24 -s {width}x{height} -framerate {fps} -i pipe:0");
    let mut ffmpeg = Ffmpeg::start(&format!("{input} {ENCODER}"), path, "")?;
    let mut pipe = ffmpeg.child.stdin.take().ok_or("ffmpeg takes no input")?;
    let written = clips.try_for_each(|clip| pipe.write_all(clip));
    drop(pipe);
    ffmpeg.finish()?;
    written.map_err(|error| format!("ffmpeg stopped taking frames: {error}"))
}
