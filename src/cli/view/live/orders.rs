//! What a person can do to the worlds on show.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::PathBuf;

use indexmap::IndexMap;
use miette::{IntoDiagnostic, Result, bail, miette};
use rollcage_contract::VecEnv;
use rollcage_dataset::Episode;
use rollcage_render::Still;
use rollcage_sim::scene::model::Vector;
use rollcage_sim2real::ros::Bag;
use serde_json::Value;

use super::Live;
use crate::cli::trained::Trained;
use crate::cli::view::overlays::Layer;
use crate::cli::view::protocol::{Driver, Order};
use crate::cli::view::worlds::Place;
use crate::demonstrations::writer;
use crate::files::{failure, make_folder};
use crate::pictures::Monitor;

/// The highest number of an episode that can be asked for, and the most worlds along a side of the grid.
const LAST_EPISODE: u32 = 1_000_000_000;
const WIDEST: usize = 4;
/// The spring from a held point to the pointer: its frequency in rad/s, and its greatest pull in m/s².
const FREQUENCY: f64 = 7.0;
const STRONGEST: f64 = 30.0;

/// A body that the pointer holds.
pub(super) struct Grip {
    frame: usize,
    /// The held point in that frame, and in the world a step ago.
    point: Vector,
    earlier: Vector,
    /// The picture's size, the pointer's pixel in it, and the depth at which it moves.
    pointer: ([u32; 2], [f64; 2], f64),
}

impl Grip {
    fn ends(&self, still: &Still, monitor: &Monitor) -> [Vector; 2] {
        let (size, pixel, depth) = self.pointer;
        [
            still.frame(self.frame).transform_point(&self.point.into()).coords,
            monitor.unproject(size, pixel, depth),
        ]
    }

    /// The spring is softer where it would be unstable at this control rate.
    pub(super) fn pull(&mut self, still: &Still, monitor: &Monitor, rate: f64) -> (usize, Vector) {
        let ([held, pointer], frequency) = (self.ends(still, monitor), FREQUENCY.min(0.4 * rate));
        let velocity = (held - std::mem::replace(&mut self.earlier, held)) * rate;
        (self.frame, (frequency * (frequency * (pointer - held) - 0.7 * velocity)).cap_magnitude(STRONGEST))
    }

    pub(super) fn layer(&self, still: &Still, monitor: &Monitor) -> Layer {
        Layer::paths("grip", [self.ends(still, monitor).to_vec()])
    }
}

pub(super) struct Recording {
    pub(super) bag: Bag,
    path: PathBuf,
}

impl Live {
    /// Returns what there is to say of it.
    pub(in crate::cli::view) fn obey(&mut self, order: &Order, size: [u32; 2]) -> Result<Option<String>> {
        match order {
            Order::Seek(index) => self.seek(*index)?,
            Order::Episode(number) => {
                self.replay(Place { episode: (*number).min(LAST_EPISODE), steps: 0 })?
            }
            Order::StopAtEnd(stops) => self.stops_at_end = *stops,
            Order::Orbit(drag) => self.monitor.orbit(*drag),
            Order::Pan(drag) => self.monitor.pan(*drag),
            Order::Zoom(factor) => self.monitor.zoom(factor.clamp(0.1, 10.0)),
            Order::Follow(follows) => self.monitor.follows = *follows,
            Order::Home => self.monitor.go_home(),
            Order::Grid(side) => self.arrange((*side).clamp(1, WIDEST))?,
            Order::Choose(world) => self.choose(*world)?,
            Order::Grab(pixel) => return self.grab(size, *pixel),
            Order::Pull(pixel) => self.grip.iter_mut().for_each(|grip| grip.pointer.1 = *pixel),
            Order::Release => self.grip = None,
            Order::Steer(axes) => self.axes = axes.map(|axes| axes.map(|axis| axis.clamp(-1.0, 1.0))),
            Order::Joint(number, position) => self.place_joint(*number, *position)?,
            Order::Drive(driver) => self.hand_over(*driver)?,
            Order::Output(number, output) => {
                *self.hand.get_mut(*number).ok_or_else(|| miette!("there is no such output"))? =
                    output.clamp(-1.0, 1.0);
            }
            Order::Instruct(sentence) => self.instruct(sentence.clone())?,
            Order::SaveCorrection => return self.save_correction().map(Some),
            Order::Record(true) => self.start_recording()?,
            Order::Record(false) => return self.stop_recording(),
            _ => (),
        }
        Ok(None)
    }

    fn arrange(&mut self, side: usize) -> Result<()> {
        if side * side != self.worlds.task.worlds() {
            self.remake(self.driver, side * side)?;
            self.begin_reel()?;
        }
        self.side = side;
        Ok(())
    }

    fn choose(&mut self, world: usize) -> Result<()> {
        let place = *self.worlds.places.get(world).ok_or_else(|| miette!("there is no such world"))?;
        self.arrange(1)?;
        self.replay(place)
    }

    fn grab(&mut self, size: [u32; 2], pixel: [f64; 2]) -> Result<Option<String>> {
        let (still, model) = (&self.stills[0], &self.opened.model);
        let hit =
            self.monitor.pick(still, (size, pixel), |frame| model.is_pullable(frame) && self.side == 1)?;
        self.grip = hit.map(|(frame, depth)| {
            let earlier = self.monitor.unproject(size, pixel, depth);
            let point = still.frame(frame).inverse_transform_point(&earlier.into()).coords;
            Grip { frame, point, earlier, pointer: (size, pixel, depth) }
        });
        Ok(self.grip.is_none().then(|| "There is no body there that can be pushed.".to_owned()))
    }

    fn place_joint(&mut self, number: usize, position: f64) -> Result<()> {
        let joint = self.joints().nth(number).cloned().ok_or_else(|| miette!("there is no such joint"))?;
        self.worlds.task.place_joint(&joint, position, &mut self.worlds.step).into_diagnostic()?;
        self.worlds.part = 0;
        self.amend()
    }

    fn hand_over(&mut self, driver: Driver) -> Result<()> {
        if !self.drivers().contains(&driver) {
            bail!("there is no such driver");
        }
        let (saved, hand) = (self.worlds.save()?, self.worlds.holding());
        if self.opened.model.contract().action.chunk > 1
            || (driver == Driver::Policy && self.worlds.actor.is_none())
        {
            self.remake(driver, self.worlds.task.worlds())?;
            self.worlds.restore(&saved)?;
        }
        (self.driver, self.hand) = (driver, hand);
        self.amend()
    }

    /// Has the policy read this sentence, or else the scenario's own.
    pub(in crate::cli::view) fn instruct(&mut self, sentence: Option<String>) -> Result<()> {
        let own = self.opened.model.contract().texts.first().map_or(&[][..], |text| &text.sentences);
        let sentences = sentence.as_ref().map_or(own, std::slice::from_ref);
        if let Some(Trained { policy, .. }) = self.trained.as_ref().filter(|_| !own.is_empty()) {
            // A sentence that cannot be read is refused now, though the policy may not be driving.
            policy.words(sentences).into_diagnostic()?;
            self.worlds
                .actor
                .iter_mut()
                .try_for_each(|actor| actor.instruct(policy, sentences))
                .into_diagnostic()?;
        }
        (self.instruction, self.chunks) = (sentence, None);
        Ok(())
    }

    /// Starts from a state that led to a divergence, with the action that was taken there.
    pub(in crate::cli::view) fn revisit(&mut self, saved: &IndexMap<String, Vec<f64>>) -> Result<()> {
        self.worlds.start(0)?;
        let revisited = self.worlds.task.revisit(saved, &mut self.worlds.step).into_diagnostic();
        self.begin_reel()?;
        self.forced = saved.get("action").filter(|outputs| outputs.len() == self.hand.len()).cloned();
        revisited
    }

    fn in_out(&self, ending: &str) -> Result<PathBuf> {
        make_folder(&self.out)?;
        Ok(self.out.join(format!("{}-{ending}", self.opened.name.replace(['/', '\\'], "-"))))
    }

    /// Adds the latest stretch that the policy did not drive, within one episode, to a dataset.
    fn save_correction(&mut self) -> Result<String> {
        let past = || self.reel.past().skip(1).skip_while(|entry| entry.frame.is_none());
        let Some(episode) = past().next().map(|entry| entry.place.episode) else {
            bail!("there is nothing to save: take over from the policy, and let some steps pass");
        };
        let frames =
            past().map_while(|entry| entry.frame.as_ref().filter(|_| entry.place.episode == episode));
        let mut whole = Episode::default();
        for frame in frames.collect::<Vec<_>>().into_iter().rev() {
            whole.length += 1;
            whole.tasks.extend_from_slice(&frame.tasks);
            frame
                .numbers
                .iter()
                .for_each(|(name, row)| whole.numbers.entry(name.clone()).or_default().extend(row));
            frame
                .images
                .iter()
                .for_each(|(name, image)| whole.images.entry(name.clone()).or_default().extend(image));
        }
        let (folder, length) = (self.in_out("corrections")?, whole.length);
        let mut dataset =
            writer((self.opened.model.unchunked().contract(), false, None), self.seed, &folder, false)?;
        dataset.add(&[whole], Value::Null).into_diagnostic()?;
        let mut said =
            format!("Saved {length} frames as episode {} of {}", dataset.episodes() - 1, folder.display());
        let evaluation = self.opened.scenario.as_ref().map(|scenario| &scenario.settings.eval);
        if evaluation.is_some_and(|eval| eval.seed == self.seed && (episode as usize) < eval.episodes) {
            said += "
This start is one of the evaluation's, so learning from it flatters `eval`. `view --seed N` gives others.";
        }
        Ok(said)
    }

    fn start_recording(&mut self) -> Result<()> {
        self.stop_recording()?;
        for number in 1.. {
            let path = self.in_out(&format!("{number}.mcap"))?;
            let file = match File::create_new(&path) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => continue,
                file => file.map_err(|error| failure("write", &path, &error))?,
            };
            let bag = Bag::new(&self.worlds.model, &self.worlds.task, file);
            let bag = bag.inspect_err(|_| drop(fs::remove_file(&path))).into_diagnostic()?;
            self.recording = Some(Recording { bag, path });
            break;
        }
        Ok(())
    }

    pub(in crate::cli::view) fn stop_recording(&mut self) -> Result<Option<String>> {
        let Some(Recording { bag, path }) = self.recording.take() else { return Ok(None) };
        let said = format!("Recorded {} steps in {}", bag.steps, path.display());
        crate::cli::tell(&said);
        bag.finish().into_diagnostic().map(|()| Some(said))
    }
}
