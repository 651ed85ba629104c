//! H.264 in MP4, through the program ffmpeg.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::process::{Child, Command, Stdio};

use image::RgbImage;
use miette::{Report, Result, miette};
use tempfile::TempDir;

/// The encoders that builds of ffmpeg come with, the best first, each with its settings.
const ENCODERS: [&str; 2] = ["libx264 -preset fast -crf 18", "libopenh264 -b:v 8M"];
/// Converts to, and declares, the colours and layout that every player shows.
const OUTPUT: &str = "-vf scale=out_color_matrix=bt709,format=yuv420p -colorspace bt709 -color_primaries bt709 \
    -color_trc iec61966-2-1 -movflags +faststart -f mp4";
const FILM: &str = "film.mp4";
const LOG: &str = "log.txt";

/// A running ffmpeg. It writes into a folder of its own, so it never reads a user's file name as an option or
/// an address.
pub(super) struct Mp4 {
    child: Child,
    folder: TempDir,
}

fn failed(why: impl std::fmt::Display) -> Report {
    miette!(help = "install an ffmpeg that has libx264, or name a .gif file, which needs nothing", "{why}")
}

impl Mp4 {
    /// Starts the first encoder that can encode a trial frame.
    pub(super) fn new(size: [u32; 2], fps: f64) -> Result<Self> {
        let start = |encoder: &str| {
            let mut trial = Self::start(encoder, size, fps)?;
            trial.add(&RgbImage::new(size[0], size[1]))?;
            trial.finish()?;
            Self::start(encoder, size, fps)
        };
        start(ENCODERS[0]).or_else(|error| start(ENCODERS[1]).map_err(|_| error))
    }

    fn start(encoder: &str, [width, height]: [u32; 2], fps: f64) -> Result<Self> {
        let no_room = |error: io::Error| miette!("cannot make a temporary file for ffmpeg: {error}");
        let folder = tempfile::tempdir().map_err(no_room)?;
        let log = File::create(folder.path().join(LOG)).map_err(no_room)?;
        let mut film = OsString::from("file:");
        film.push(folder.path().join(FILM));
        let arguments = format!(
            "-v error -f rawvideo -pix_fmt rgb24 -s {width}x{height} -framerate {fps} -i pipe:0 -c:v {encoder} {OUTPUT}"
        );
        let mut command = Command::new("ffmpeg");
        command.args(arguments.split(' ')).arg(film).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(log);
        match command.spawn() {
            Ok(child) => Ok(Self { child, folder }),
            Err(error) if error.kind() == ErrorKind::NotFound => {
                Err(failed("an MP4 file needs the program ffmpeg, which is not on the PATH"))
            }
            Err(error) => Err(failed(format!("cannot start ffmpeg: {error}"))),
        }
    }

    pub(super) fn add(&mut self, image: &RgbImage) -> Result<()> {
        let Some(Err(error)) = self.child.stdin.as_mut().map(|input| input.write_all(image)) else {
            return Ok(());
        };
        self.wait().and(Err(failed(format!("ffmpeg stopped taking frames: {error}"))))
    }

    fn wait(&mut self) -> Result<()> {
        let status = self.child.wait().map_err(|error| failed(format!("ffmpeg was lost: {error}")))?;
        let log = std::fs::read(self.folder.path().join(LOG)).unwrap_or_default();
        let said = String::from_utf8_lossy(&log).lines().take(5).collect::<Vec<_>>().join("; ");
        if status.success() { Ok(()) } else { Err(failed(format!("ffmpeg failed ({status}): {said}"))) }
    }

    /// The finished film, to be read while this lasts.
    pub(super) fn finish(&mut self) -> Result<File> {
        self.wait()?;
        let film = File::open(self.folder.path().join(FILM)).ok();
        film.filter(|film| film.metadata().is_ok_and(|facts| facts.len() > 0))
            .ok_or_else(|| failed("ffmpeg wrote no film"))
    }
}

impl Drop for Mp4 {
    fn drop(&mut self) {
        // It has ended already, unless filming has failed.
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
