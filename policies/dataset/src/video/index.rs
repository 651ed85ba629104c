//! When each frame of a video is shown, found without decoding any.

use std::io::{BufRead, BufReader};
use std::ops::Range;
use std::path::Path;

use super::{Ffmpeg, INPUT};
use crate::{Attempt, files};

// The flags of a packet.
const KEY: u32 = 1;
const CORRUPT: u32 = 2;
const DISCARD: u32 = 4;

#[derive(Default)]
pub(crate) struct Index {
    /// Height and width.
    pub(crate) size: [usize; 2],
    /// The time of each frame in s, in order.
    pub(super) times: Vec<f64>,
    /// The times of the frames at which decoding can start.
    pub(super) keys: Vec<f64>,
    /// Whether this ffmpeg is from before 5.1, which renamed an option.
    pub(super) old_ffmpeg: bool,
    /// The unit of the file's times, in s.
    tick: f64,
}

impl Index {
    pub(super) fn read(path: &Path) -> Attempt<Self> {
        files::open(path)?;
        let mut ffmpeg =
            Ffmpeg::start(&format!("{INPUT} -i"), path, "-map 0:v:0 -c copy -f framecrc pipe:1")?;
        let mut index = Self::default();
        for line in BufReader::new(ffmpeg.child.stdout.take().ok_or("ffmpeg gives no output")?).lines() {
            let line = line.map_err(|error| format!("ffmpeg was lost: {error}"))?;
            index.add(&line).ok_or_else(|| format!("ffmpeg describes it in an unknown way: {line}"))?;
        }
        ffmpeg.finish().map_err(|why| format!("it is cut off or damaged ({why})"))?;
        index.times.sort_by(f64::total_cmp);
        index.keys.sort_by(f64::total_cmp);
        Ok(index)
    }

    /// Takes in a line of the format `framecrc`: a heading, or a packet's stream, decoding time, time, duration,
    /// size and checksum, and then its flags unless it is a plain key frame.
    fn add(&mut self, line: &str) -> Option<()> {
        let pair = |text: &str, separator: char| -> Option<[usize; 2]> {
            let mut parts = text.trim().split(separator);
            Some([parts.next()?.parse().ok()?, parts.next()?.parse().ok()?])
        };
        if let Some(fraction) = line.strip_prefix("#tb 0:") {
            self.tick = pair(fraction, '/').map(|[above, below]| above as f64 / below as f64)?;
        } else if let Some(size) = line.strip_prefix("#dimensions 0:") {
            self.size = pair(size, 'x').map(|[width, height]| [height, width])?;
        } else if let Some(version) = line.strip_prefix("#software: Lavf") {
            self.old_ffmpeg = pair(version, '.')? < [59, 27];
        } else if !line.starts_with('#') {
            let mut fields = line.split(',').map(str::trim);
            let time = fields.nth(2)?.parse::<i64>().ok()? as f64 * self.tick;
            let flags = fields.find_map(|field| field.strip_prefix("F=0x"));
            let flags = flags.map_or(Some(KEY), |flags| u32::from_str_radix(flags, 16).ok())?;
            if flags & (CORRUPT | DISCARD) == 0 {
                self.times.push(time);
                self.keys.extend((flags & KEY != 0).then_some(time));
            }
        }
        Some(())
    }

    /// The frames of a span of time, whose ends may be off by `slack`.
    pub(crate) fn during(&self, span: &Range<f64>, slack: f64) -> Range<usize> {
        let first_from = |time: f64| self.times.partition_point(|shown| *shown < time - slack);
        first_from(span.start)..first_from(span.end)
    }

    /// The frame within `slack` of a time, or the nearest if there are several.
    pub(crate) fn at(&self, time: f64, slack: f64) -> Option<usize> {
        let after = self.times.partition_point(|shown| *shown < time);
        let distance = |frame: &usize| (self.times[*frame] - time).abs();
        let around = after.saturating_sub(1)..self.times.len().min(after + 1);
        around.min_by(|a, b| distance(a).total_cmp(&distance(b))).filter(|frame| distance(frame) <= slack)
    }
}
