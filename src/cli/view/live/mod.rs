//! Worlds on show, and their timeline. [`orders`] meddles in them, and [`showing`] tells the page of them.

mod orders;
mod showing;

use std::path::PathBuf;
use std::sync::Arc;

use miette::{IntoDiagnostic, Result};
use rollcage_contract::{DriveKind, VecEnv};
use rollcage_dataset::Episode;
use rollcage_envs::Probe;
use rollcage_render::Still;
use rollcage_sim::scene::model::Vector;

use self::orders::{Grip, Recording};
use super::opened::Opened;
use super::protocol::Driver;
use super::reel::Reel;
use super::screen::Screen;
use super::worlds::{Ending, Place, Saved, Source, Worlds};
use super::{overlays, plots};
use crate::cli::Devices;
use crate::cli::trained::Trained;
use crate::demonstrations::{Take, add_frames};
use crate::pictures::Monitor;

/// The timeline has this many steps and bytes at most.
const LONGEST: usize = 3000;
const BYTES: usize = 96 << 20;

/// The first world before a step.
struct Entry {
    /// Where a chunk begins.
    saved: Option<Saved>,
    place: Place,
    tracked: Vector,
    /// What the step led to, and its frame of a dataset if the policy did not take it.
    ending: Option<Ending>,
    frame: Option<Episode>,
}

pub(super) struct Live {
    pub(super) opened: Opened,
    pub(super) devices: Arc<Devices>,
    pub(super) seed: u64,
    pub(super) trained: Option<Trained>,
    pub(super) worlds: Worlds,
    reel: Reel<Entry>,
    monitor: Monitor,
    screen: Screen,
    /// The worlds now, and a step ago if this follows from that.
    stills: Vec<Still>,
    earlier: Option<Vec<Still>>,
    ahead: Option<Probe>,
    /// Worlds in which a flow's chunks are tried, and the paths of the latest.
    sandbox: Option<Worlds>,
    chunks: Option<Vec<Vec<Vector>>>,

    /// The worlds along a side of the grid.
    side: usize,
    /// Whether it pauses before an episode ends, and the episode in which it last has, which may then end.
    stops_at_end: bool,
    stopped_in: Option<u32>,
    pub(super) driver: Driver,
    hand: Vec<f64>,
    axes: Option<[f64; 3]>,
    /// Outputs for the next step alone.
    forced: Option<Vec<f64>>,
    grip: Option<Grip>,
    pub(super) instruction: Option<String>,
    recording: Option<Recording>,
    /// The folder of recordings and corrections.
    out: PathBuf,
}

fn entry(worlds: &mut Worlds) -> Result<(Vec<f32>, Entry)> {
    let (saved, place) = ((worlds.part == 0).then(|| worlds.save()).transpose()?, worlds.places[0]);
    let tracked = worlds.survey.places(&worlds.task)?[0][0];
    Ok((plots::row(worlds)?, Entry { saved, place, tracked, ending: None, frame: None }))
}

/// Those that there are, the usual one first.
fn drivers(opened: &Opened, trained: Option<&Trained>) -> Vec<Driver> {
    let all = [
        (Driver::Policy, trained.is_some()),
        (Driver::Expert, opened.model.has_expert()),
        (Driver::Hand, true),
    ];
    all.into_iter().filter_map(|(driver, is_there)| is_there.then_some(driver)).collect()
}

/// Any driver but the policy acts at every control step.
fn worlds_for(
    driver: Driver,
    (opened, trained): (&Opened, Option<&Trained>),
    devices: &Devices,
    (count, seed): (usize, u64),
    episode: u32,
) -> Result<Worlds> {
    let trained = trained.filter(|_| driver == Driver::Policy);
    let model = if trained.is_some() { opened.model.clone() } else { opened.model.unchunked().into() };
    let mut worlds = Worlds::new(model, &devices.worlds, (count, seed), episode)?;
    trained.iter().try_for_each(|trained| worlds.cast(trained, &devices.networks))?;
    Ok(worlds)
}

impl Live {
    pub(super) fn new(
        (opened, trained): (Opened, Option<Trained>),
        (devices, seed): (Arc<Devices>, u64),
        out: PathBuf,
    ) -> Result<Self> {
        let driver = drivers(&opened, trained.as_ref())[0];
        let mut worlds = worlds_for(driver, (&opened, trained.as_ref()), &devices, (1, seed), 0)?;
        let (stills, places) = (worlds.task.stills().into_diagnostic()?, worlds.survey.places(&worlds.task)?);
        let (row, first) = entry(&mut worlds)?;
        Ok(Self {
            monitor: Monitor::new(&opened.model, &devices.worlds, &stills[0], &places[0][1..])?,
            reel: Reel::new(row, first),
            ahead: overlays::probe_ahead(&worlds),
            hand: worlds.holding(),
            screen: Screen::default(),
            earlier: None,
            sandbox: None,
            chunks: None,
            side: 1,
            stops_at_end: false,
            stopped_in: None,
            axes: None,
            forced: None,
            grip: None,
            instruction: None,
            recording: None,
            opened,
            devices,
            seed,
            trained,
            worlds,
            stills,
            driver,
            out,
        })
    }

    /// Takes the place of the same scenario as it was before it was changed. Its state would hold the old parameters.
    pub(super) fn take_after(&mut self, old: &Self) -> Result<()> {
        let is_chosen = old.driver != old.drivers()[0];
        let driver = if is_chosen && self.drivers().contains(&old.driver) { old.driver } else { self.driver };
        if old.side > 1 || driver != self.driver {
            self.remake(driver, old.side * old.side)?;
        }
        if old.hand.len() == self.hand.len() {
            self.hand.clone_from(&old.hand);
        }
        self.monitor.take_after(&old.monitor);
        self.instruct(old.instruction.clone())?;
        self.replay(old.worlds.places[0])?;
        (self.side, self.stops_at_end, self.axes) = (old.side, old.stops_at_end, old.axes);
        Ok(())
    }

    /// Plays an episode from its start up to a step, or to its end, so that the timeline has its past.
    fn replay(&mut self, place: Place) -> Result<()> {
        self.worlds.start(place.episode)?;
        self.begin_reel()?;
        let stops = std::mem::replace(&mut self.stops_at_end, true);
        let mut steps = (0..LONGEST.min(place.steps as usize)).map(|_| self.advance());
        let last = steps.find(|goes_on| !matches!(goes_on, Ok(true)));
        self.stops_at_end = stops;
        last.transpose().and_then(|_| self.look_again())
    }

    /// Makes other worlds.
    fn remake(&mut self, driver: Driver, count: usize) -> Result<()> {
        let (shown, episode) = ((&self.opened, self.trained.as_ref()), self.worlds.places[0].episode);
        let worlds = worlds_for(driver, shown, &self.devices, (count, self.seed), episode)?;
        self.stop_recording()?;
        (self.ahead, self.sandbox) = (overlays::probe_ahead(&worlds), None);
        (self.worlds, self.driver) = (worlds, driver);
        self.instruct(self.instruction.clone())
    }

    /// Begins the timeline anew, from the worlds as they are.
    fn begin_reel(&mut self) -> Result<()> {
        let (row, first) = entry(&mut self.worlds)?;
        (self.reel, self.grip, self.forced, self.stopped_in) = (Reel::new(row, first), None, None, None);
        self.look_again()
    }

    /// Puts the worlds as they are in the place of the present step, and drops those after it.
    fn amend(&mut self) -> Result<()> {
        *self.reel.present() = entry(&mut self.worlds)?;
        self.reel.cut();
        self.look_again()
    }

    fn look_again(&mut self) -> Result<()> {
        (self.stills, self.earlier, self.chunks) = (self.worlds.task.stills().into_diagnostic()?, None, None);
        self.monitor.follow(&self.stills[0], f64::INFINITY);
        Ok(())
    }

    /// Goes to the start of the chunk that a step is in.
    fn seek(&mut self, index: u64) -> Result<()> {
        let saved = || self.reel.entries().filter_map(|(at, entry)| Some((at, entry.saved.as_ref()?)));
        let Some((at, state)) = saved().rev().find(|(at, _)| *at <= index).or_else(|| saved().next()) else {
            return Ok(());
        };
        self.worlds.restore(state)?;
        self.reel.seek(at);
        (self.grip, self.forced) = (None, None);
        self.look_again()
    }

    /// The hand's outputs, with what the keyboard adds.
    fn steered_hand(&self) -> Vec<f64> {
        let (model, axes) = (&self.worlds.model, self.axes.unwrap_or_default());
        let (drives, mut tool) = (&model.contract().action.drives, 0..3);
        let mut axis = |at: usize| match drives.get(at).map(|drive| drive.kind) {
            _ if model.is_driving() => Some(1 - at),
            Some(DriveKind::ForwardSpeed) => Some(0),
            Some(DriveKind::TurnRate) => Some(1),
            Some(DriveKind::ToolPosition) => tool.next(),
            _ => None,
        };
        (0..self.hand.len()).map(|at| self.hand[at] + axis(at).map_or(0.0, |axis| axes[axis])).collect()
    }

    /// Applies what the keyboard and the mouse ask for, and has the driver choose the action.
    fn decide(&mut self) -> Result<()> {
        let rate = self.worlds.model.contract().rate_hz;
        let command = self.axes.filter(|_| self.driver != Driver::Hand);
        let pull = self.grip.as_mut().map(|grip| grip.pull(&self.stills[0], &self.monitor, rate));
        let (hand, forced, worlds) = (self.steered_hand(), self.forced.take(), &mut self.worlds);
        let stride = Vector::from(command.unwrap_or_default()) * self.monitor.scale() / rate;
        (worlds.task.steer(command).and(worlds.task.nudge_goal(stride)).and(worlds.task.pull(pull)))
            .into_diagnostic()?;
        worlds.decide(match (&forced, self.driver) {
            (Some(outputs), _) => Source::Outputs(outputs),
            (None, Driver::Policy) => Source::Actor,
            (None, Driver::Expert) => Source::Expert,
            (None, Driver::Hand) => Source::Outputs(&hand),
        })
    }

    /// The step that is about to be taken as a frame of a dataset, unless it is the policy's.
    fn correction(&mut self) -> Result<Option<Episode>> {
        if self.driver == Driver::Policy || !self.can_correct() {
            return Ok(None);
        }
        let (mut takes, episode) = ([Take::default()], self.worlds.places[0].episode);
        let Worlds { task, step, actions, .. } = &mut self.worlds;
        add_frames((task, step, actions), (&self.opened.name, episode), &[0], &mut takes)
            .into_diagnostic()?;
        let [Take { episode: mut frame, .. }] = takes;
        frame.tasks.iter_mut().zip(&self.instruction).for_each(|(task, told)| task.clone_from(told));
        Ok(Some(frame).filter(|frame| frame.length > 0))
    }

    /// Steps the worlds, and adds the step to a recording.
    fn act(&mut self) -> Result<Option<Ending>> {
        let (worlds, mut bag) =
            (&mut self.worlds, self.recording.as_mut().map(|recording| &mut recording.bag));
        let episode = worlds.places[0].episode;
        bag.iter_mut()
            .try_for_each(|bag| bag.before(&mut worlds.task, &worlds.step, episode))
            .into_diagnostic()?;
        worlds.act()?;
        let taken = (&worlds.actions, worlds.part);
        bag.iter_mut().try_for_each(|bag| bag.after(&worlds.task, &worlds.step, taken)).into_diagnostic()?;
        worlds.move_on()
    }

    /// Notes what came of the present step, and makes the next one the present.
    fn extend_reel(&mut self, ending: Option<Ending>, frame: Option<Episode>) -> Result<()> {
        let present = &mut self.reel.present().1;
        (present.ending, present.frame) = (ending, frame);
        let images =
            self.worlds.model.contract().images.iter().map(|image| image.shape.iter().product::<usize>());
        let state = self.reel.past().find_map(|entry| entry.saved.as_ref()).map_or(0, Saved::bytes);
        let room = BYTES / (images.sum::<usize>() + state).max(1);
        let (row, next) = entry(&mut self.worlds)?;
        self.reel.push(row, next, room.clamp(2 * self.opened.model.contract().action.chunk, LONGEST));
        Ok(())
    }

    /// Takes a control step. Returns whether it may go on.
    pub(super) fn advance(&mut self) -> Result<bool> {
        let place = self.worlds.places[0];
        self.decide()?;
        let (from, frame) = (self.reel.cursor(), self.correction()?);
        let ending = self.act()?;
        let has_ended = ending.is_some();
        self.extend_reel(ending, frame)?;

        let stills = self.worlds.task.stills().into_diagnostic()?;
        self.earlier = Some(std::mem::replace(&mut self.stills, stills));
        self.chunks.take_if(|_| self.worlds.part == 0);
        if has_ended {
            self.grip = None;
            self.look_again()?;
            self.worlds.task.check().into_diagnostic()?;
        }
        let stops =
            has_ended && self.stops_at_end && self.stopped_in.replace(place.episode) != Some(place.episode);
        if stops { self.seek(from).map(|()| false) } else { Ok(true) }
    }

    fn drivers(&self) -> Vec<Driver> {
        drivers(&self.opened, self.trained.as_ref())
    }

    fn can_correct(&self) -> bool {
        self.opened.scenario.is_some() && self.opened.model.contract().agents == 1
    }
}
