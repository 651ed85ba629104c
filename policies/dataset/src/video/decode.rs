//! Decoding chosen frames of a video.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::ChildStdout;

use super::index::Index;
use super::{Ffmpeg, INPUT};
use crate::Attempt;

const OUTPUT: &str = "-threads 1 -pix_fmt rgb24 -f rawvideo pipe:1";
/// Passing over this many bytes of frames takes about as long as starting ffmpeg anew.
const WORTH_A_SEEK: usize = 32 << 20;
/// How far a decoded frame's time may be from the index's, in s. ffmpeg rounds it to a microsecond.
const ROUNDING: f64 = 1e-5;

/// A video. Frames that are asked for in order come from one pass over it.
pub(crate) struct Video {
    path: PathBuf,
    pub(crate) index: Index,
    pass: Option<Pass>,
}

struct Pass {
    ffmpeg: Ffmpeg,
    pixels: ChildStdout,
    /// ffmpeg logs each frame's time before it sends the pixels.
    log: BufReader<File>,
    next: usize,
}

impl Video {
    pub(crate) fn open(path: &Path) -> Attempt<Self> {
        Ok(Self { index: Index::read(path)?, path: path.to_owned(), pass: None })
    }

    /// The RGB pixels of a frame of the index.
    pub(crate) fn frame(&mut self, frame: usize) -> Attempt<Vec<u8>> {
        let mut pixels = vec![0; self.index.size[0] * self.index.size[1] * 3];
        let (times, key) = (&self.index.times, self.key_before(frame));
        let serves = |pass: &Pass| {
            pass.next <= frame
                && ((frame - pass.next) * pixels.len() < WORTH_A_SEEK || key <= times[pass.next])
        };
        let mut pass = match self.pass.take().filter(serves) {
            Some(pass) => pass,
            None => self.start(frame)?,
        };
        while pass.next <= frame {
            let time = times[pass.next];
            pass.read(time, &mut pixels)
                .map_err(|why| format!("the frame at {time:.3} s cannot be decoded ({why})"))?;
        }
        self.pass = Some(pass);
        Ok(pixels)
    }

    /// The time from which a frame can be decoded.
    fn key_before(&self, frame: usize) -> f64 {
        let Index { keys, times, .. } = &self.index;
        keys[..keys.partition_point(|key| *key <= times[frame])].last().map_or(0.0, |key| *key)
    }

    fn start(&self, frame: usize) -> Attempt<Pass> {
        let Index { times, old_ffmpeg, .. } = &self.index;
        let (mut seek, mut trim) = (String::new(), String::new());
        if frame > 0 {
            seek = format!("-noaccurate_seek -seek_timestamp 1 -ss {:.6}", self.key_before(frame) + 1e-6);
            trim = format!("trim=start={:.6},", f64::midpoint(times[frame - 1], times[frame]));
        }
        // Damage stops it, where it would otherwise be painted over. No frame is dropped or doubled.
        let before = format!("{INPUT} -xerror -noautorotate {seek} -i");
        let timing = if *old_ffmpeg { "-vsync" } else { "-fps_mode" };
        let after =
            format!("-map 0:v:0 -vf {trim}settb=AVTB,showinfo=checksum=0 {timing} passthrough {OUTPUT}");
        let mut ffmpeg = Ffmpeg::start(&before, &self.path, &after)?;
        let pixels = ffmpeg.child.stdout.take().ok_or("ffmpeg gives no output")?;
        let log = ffmpeg.log.reopen().map_err(|error| format!("ffmpeg's log was lost: {error}"))?;
        Ok(Pass { ffmpeg, pixels, log: BufReader::new(log), next: frame })
    }
}

impl Pass {
    /// Reads the next frame, and makes sure that it is the one shown at `time`.
    fn read(&mut self, time: f64, pixels: &mut [u8]) -> Attempt<()> {
        if self.pixels.read_exact(pixels).is_err() {
            self.ffmpeg.finish()?;
            return Err("the video ends before it".to_owned());
        }
        self.next += 1;
        let decoded = (&mut self.log).split(b'\n').map_while(Result::ok).find_map(|line| {
            let line = String::from_utf8_lossy(&line);
            let (_, fields) = line.split_once("showinfo")?.1.split_once(" pts:")?;
            Some(fields.split_whitespace().next()?.parse::<i64>().ok()? as f64 * 1e-6)
        });
        match decoded {
            Some(decoded) if (decoded - time).abs() <= ROUNDING => Ok(()),
            Some(decoded) => Err(format!("ffmpeg gave the one at {decoded:.3} s instead")),
            None => Err("ffmpeg did not give its time".to_owned()),
        }
    }
}
