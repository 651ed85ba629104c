//! A film strip of one episode, with what the policy's cameras saw.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use image::RgbImage;
use maud::{Markup, html};
use miette::Result;
use rollcage_envs::TaskModel;
use rollcage_kernels::Device;

use super::{Flights, figure};
use crate::advice::one_line;
use crate::pictures::canvas::{self, Encoding};
use crate::pictures::{Episodes, Moment, Purpose, Set, Shoot, View};

const PICTURES: usize = 6;
/// In pixels.
const SIZE: [u32; 2] = [200, 140];
/// A policy's image that is larger than this, in pixels, is shrunk.
const LARGEST_OBSERVED: u32 = 128;
/// When a reel has this many moments, it drops every other one.
const REEL: usize = 4 * PICTURES;

/// Evenly spaced moments of the first world's episode, whose length is not known in advance.
pub(super) struct Reel {
    /// Each with its time, in s.
    moments: Result<Vec<(f64, Moment)>>,
    steps: usize,
    every: usize,
}

struct Frame {
    time: f64,
    /// Data addresses: of the picture, and of each of the policy's images.
    picture: String,
    observed: Vec<String>,
}

pub(super) struct Strip {
    frames: Vec<Frame>,
    /// The names of the policy's images.
    names: Vec<String>,
}

impl Default for Reel {
    fn default() -> Self {
        Self { moments: Ok(Vec::new()), steps: 0, every: 1 }
    }
}

fn address(image: &RgbImage, encoding: Encoding) -> Result<String> {
    let kind = if encoding == Encoding::Png { "png" } else { "jpeg" };
    Ok(format!("data:image/{kind};base64,{}", STANDARD.encode(encoding.encode(image)?)))
}

impl Reel {
    /// Call it before each step. A failure is kept for [`develop`](Self::develop).
    pub(super) fn offer(&mut self, time: f64, episodes: &mut Episodes<'_>) {
        if let (Ok(moments), 0) = (&mut self.moments, self.steps % self.every) {
            if moments.len() == REEL {
                (*moments, self.every) = (moments.drain(..).step_by(2).collect(), 2 * self.every);
            }
            match episodes.moments(1) {
                Ok(mut first) => moments.push((time, first.swap_remove(0))),
                Err(error) => self.moments = Err(error),
            }
        }
        self.steps += 1;
    }

    pub(super) fn develop(self, model: &TaskModel, cpu: &Device) -> Result<Strip> {
        let (set, view, moments) = (Set::of_task(model)?, View::default(), self.moments?);
        let mut shoot = Shoot::new(&set, &view, Purpose::Film, SIZE)?;
        shoot.prepare(cpu, std::slice::from_ref(&moments[0].1))?;
        shoot.cut_to(&moments[0].1);

        let (count, mut last) = (PICTURES.min(moments.len()), 0.0);
        let frame = |at: usize| {
            let (time, moment) = &moments[at * (moments.len() - 1) / (count - 1).max(1)];
            let picture = shoot.frame(moment, time - std::mem::replace(&mut last, *time))?;
            let small = |image: &RgbImage| address(&canvas::shrunk(image, LARGEST_OBSERVED), Encoding::Png);
            let observed = moment.observed.iter().map(small).collect::<Result<_>>()?;
            Ok(Frame { time: *time, picture: address(&picture, Encoding::Jpeg)?, observed })
        };
        let names = model.contract().images.iter().map(|image| image.name.clone()).collect();
        Ok(Strip { frames: (0..count).map(frame).collect::<Result<_>>()?, names })
    }
}

pub(super) fn section(title: &str, flights: &Flights) -> Markup {
    let succeeded = flights.flights[0].succeeded;
    html! {
        h2 { (title) }
        @match &flights.strip {
            Err(error) => p { "There is no picture: " (one_line(error)) "." },
            Ok(Strip { frames, names }) => {
                p {
                    "The first evaluation episode, which " (if succeeded { "succeeded" } else { "did not succeed" }) "."
                    @if let Some(sentence) = &flights.instruction { " The instruction was “" (sentence) "”." }
                    @if !names.is_empty() { " Under each picture is what the policy got: " (names.join(", ")) "." }
                    " To film it: " code { "rollcage eval RUN --video episode.gif" }
                }
                div.strip {
                    @for frame in frames {
                        figure {
                            figcaption { (figure(frame.time)) " s" }
                            img src=(frame.picture) alt="The scene";
                            div { @for (image, name) in frame.observed.iter().zip(names) { img src=(image) alt=(name) title=(name); } }
                        }
                    }
                }
            }
        }
    }
}
