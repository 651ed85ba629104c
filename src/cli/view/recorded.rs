//! A dataset on show, one episode at a time.

use std::path::Path;

use image::RgbImage;
use miette::{IntoDiagnostic, Result, bail};
use rollcage_dataset::{Dataset, Episode, Kind};
use serde_json::{Value, json};

use super::plots::{MOST_LINES, Plot};
use super::protocol::{Order, Request};
use super::reel::Reel;
use super::screen::jpeg;
use crate::pictures::canvas;

/// An episode's pictures are shrunk until they take this many bytes.
const BYTES: f64 = 512e6;
/// Small ones are shown about this high, in pixels.
const HEIGHT: u32 = 400;

pub(super) struct Recorded {
    dataset: Dataset,
    number: usize,
    episode: Episode,
    /// The height, width and channels of each of its cameras.
    shapes: Vec<[usize; 3]>,
    reel: Reel<()>,
    /// Why the episode has no pictures.
    pub(super) fault: Option<String>,
}

impl Recorded {
    pub(super) fn open(path: &Path) -> Result<Self> {
        let dataset = Dataset::open(path).into_diagnostic()?;
        let first = dataset.lengths().next().map_or(0, |(number, _)| number);
        let (episode, reel) = (Episode::default(), Reel::new(Vec::new(), ()));
        let mut recorded = Self { dataset, number: first, episode, shapes: Vec::new(), reel, fault: None };
        recorded.load(first).map(|()| recorded)
    }

    fn load(&mut self, number: usize) -> Result<()> {
        let Some((_, length @ 1..)) = self.dataset.lengths().find(|(index, _)| *index == number) else {
            bail!("the dataset has no frames of an episode {number}");
        };
        let (mut numbers, mut cameras) = (Vec::new(), Vec::new());
        for feature in self.dataset.features() {
            match feature.kind {
                Kind::Numbers { .. } => numbers.push(feature.name.as_str()),
                Kind::Image { shape } => cameras.push((feature.name.as_str(), shape)),
            }
        }
        let frame: usize = cameras.iter().map(|camera| camera.1.iter().product::<usize>()).sum();
        let scale = (BYTES / (frame * length) as f64).sqrt().min(1.0);
        cameras
            .iter_mut()
            .flat_map(|camera| &mut camera.1[..2])
            .for_each(|side| *side = (*side as f64 * scale).ceil() as usize);
        let fitted: Vec<_> = cameras.iter().map(|(name, shape)| (*name, [shape[0], shape[1]])).collect();
        let read = |cameras| self.dataset.reader(&numbers, cameras).and_then(|mut read| read(number));
        // The numbers are worth seeing without the videos, which are often not fetched.
        let (episode, fault) = match read(&fitted) {
            Ok(episode) => (episode, None),
            Err(fault) => (read(&[]).into_diagnostic()?, Some(format!("There are no pictures: {fault}"))),
        };
        self.fault = fault;

        let row = |at: usize| -> Vec<f32> {
            let part = |all: &Vec<f32>| {
                all[at * (all.len() / length)..][..(all.len() / length).min(MOST_LINES)].to_vec()
            };
            episode.numbers.values().flat_map(part).collect()
        };
        self.reel = Reel::new(row(0), ());
        (1..length).for_each(|at| self.reel.push(row(at), (), length));
        self.reel.seek(0);
        (self.number, self.shapes, self.episode) =
            (number, cameras.iter().map(|camera| camera.1).collect(), episode);
        Ok(())
    }

    pub(super) fn rate(&self) -> f64 {
        self.dataset.fps()
    }

    pub(super) fn obey(&mut self, order: &Order) -> Result<()> {
        match order {
            Order::Seek(index) => self.reel.seek(*index),
            Order::Episode(number) => self.load(*number as usize)?,
            _ => (),
        }
        Ok(())
    }

    /// Goes to the next frame, or from the last to the first. Returns whether there are more.
    pub(super) fn advance(&mut self) -> bool {
        self.reel.seek((self.reel.cursor() + 1) % (self.reel.last() + 1));
        self.reel.cursor() < self.reel.last()
    }

    pub(super) fn about(&self) -> Value {
        let mut plots = Vec::new();
        for feature in self.dataset.features() {
            let Kind::Numbers { size, names } = &feature.kind else { continue };
            let group = if feature.name.starts_with("action") { "Actions" } else { "Observations" };
            match names.len() {
                2..=MOST_LINES => plots.extend(
                    names.iter().map(|name| Plot::new(group, &format!("{} {name}", feature.name), "", 1)),
                ),
                _ => plots.push(Plot::new(group, &feature.name, "", *size)),
            }
        }
        json!({ "rate": self.rate(), "plots": plots, "episodes": self.dataset.episodes() })
    }

    pub(super) fn state(&self, request: &Request) -> Value {
        json!({
            "reel": self.reel.to_json(request.rows),
            "episode": self.number,
            "seconds": self.reel.cursor() as f64 / self.rate(),
            "asked": self.episode.tasks.get(self.reel.cursor() as usize),
        })
    }

    /// Its cameras side by side.
    pub(super) fn draw(&self) -> Result<Value> {
        let picture = |(all, [height, width, channels]): (&Vec<u8>, &[usize; 3])| {
            let frame = &all[self.reel.cursor() as usize * height * width * channels..];
            let image = RgbImage::from_fn(*width as u32, *height as u32, |x, y| {
                let pixel = &frame[(y as usize * width + x as usize) * channels..];
                if *channels < 3 { [pixel[0]; 3] } else { [pixel[0], pixel[1], pixel[2]] }.into()
            });
            canvas::enlarged(&image, (HEIGHT / image.height()).max(1))
        };
        let pictures: Vec<RgbImage> = self.episode.images.values().zip(&self.shapes).map(picture).collect();
        let columns = canvas::columns(pictures.len());
        let sheet = (columns > 0).then(|| jpeg(&canvas::sheet(pictures, columns), 92)).transpose()?;
        Ok(json!({ "picture": sheet, "scale": 1, "layers": [], "cameras": [] }))
    }
}
