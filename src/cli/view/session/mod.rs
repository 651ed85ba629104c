//! Answering the page: carrying out its orders, and moving time on.

mod failures;
mod sources;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::{Duration, Instant, SystemTime};

use indexmap::IndexMap;
use miette::{GraphicalTheme, IntoDiagnostic, Result, bail, miette};
use rollcage_envs::Terms;
use serde_json::{Value, json};

use super::feed::News;
use super::live::Live;
use super::protocol::{Order, Request};
use super::recorded::Recorded;
use super::server::Server;
use crate::advice::{in_full, one_line};
use crate::cli::{Devices, Options};
use crate::run::Run;
use crate::scenario::stem;

/// Between looks at the files and at training.
const GLANCE: Duration = Duration::from_millis(500);
/// A longer wait for the page's next request counts as this long, in s.
const LONGEST_GAP: f64 = 0.25;
/// The time that a frame's steps may take. What is left of them is dropped.
const STEPPING: Duration = Duration::from_millis(40);

/// Where a picture is in time.
#[derive(Clone, Copy)]
pub(super) struct Pace {
    /// Since the last picture, in the worlds' time.
    pub(super) seconds: f64,
    /// Of the way from the step before to the present one.
    pub(super) share: f64,
    pub(super) is_still: bool,
}

enum Show {
    Nothing,
    Live(Box<Live>),
    Recorded(Box<Recorded>),
}

pub(super) struct Session {
    path: PathBuf,
    out: PathBuf,
    options: Options,
    terms: Terms,
    devices: Arc<Devices>,
    pub(super) news: Option<Arc<News>>,
    show: Show,
    run: Option<Run>,
    /// The page's settings, and the files that the show was made from, with their times.
    changes: IndexMap<String, Value>,
    stamps: Vec<(PathBuf, Option<SystemTime>)>,
    /// Why the files as they are now cannot be shown.
    error: Option<String>,
    /// The checkpoint that was asked for, unless the newest is followed, and the one that has been read.
    chosen: Option<PathBuf>,
    loaded: Option<PathBuf>,
    /// The steps of training's latest policy, and those that it is to have.
    progress: Option<[u64; 2]>,
    evaluation: Option<JoinHandle<Result<Value>>>,
    /// Its result, and whether the policy or the scenario has changed since it began.
    evaluated: Value,
    is_outdated: bool,
    /// Cancels the evaluation.
    is_over: Arc<AtomicBool>,

    is_paused: bool,
    speed: f64,
    /// The steps that are due.
    owed: f64,
    asked: Instant,
    glanced: Option<Instant>,
    /// These count the changes to the description and to the picture. An even revision is a fine picture.
    edition: u64,
    revision: u64,
}

impl Session {
    pub(super) fn new((path, out): (&Path, &Path), options: Options, terms: Terms, devices: Devices) -> Self {
        Self {
            path: path.to_owned(),
            out: out.to_owned(),
            options,
            terms,
            devices: devices.into(),
            news: None,
            show: Show::Nothing,
            run: None,
            changes: IndexMap::new(),
            stamps: Vec::new(),
            error: None,
            chosen: None,
            loaded: None,
            progress: None,
            evaluation: None,
            evaluated: Value::Null,
            is_outdated: false,
            is_over: Arc::default(),
            is_paused: false,
            speed: 1.0,
            owed: 0.0,
            asked: Instant::now(),
            glanced: None,
            edition: 1,
            revision: 1,
        }
    }

    fn live(&mut self) -> Result<&mut Live> {
        let Show::Live(live) = &mut self.show else { bail!("that needs a simulation") };
        Ok(live)
    }

    fn touch(&mut self, is_described_anew: bool) {
        self.edition += u64::from(is_described_anew);
        self.revision = (self.revision + 1) | 1;
    }

    fn obey(&mut self, order: &Order, size: [u32; 2]) -> Result<Option<String>> {
        self.touch(false);
        match (order, &mut self.show) {
            (Order::Pause(is_paused), _) => self.is_paused = *is_paused,
            (Order::Speed(speed), _) => self.speed = speed.clamp(0.01, 100.0),
            (Order::Step, _) => {
                self.is_paused = true;
                self.advance()?;
            }
            (Order::Set(key, value), _) => self.set(key, value.as_ref())?,
            (Order::Evaluate, _) => self.evaluate()?,
            (Order::Checkpoint(None), _) => (self.chosen, self.loaded) = (None, None),
            (Order::Checkpoint(Some(name)), _) => {
                let path = self.checkpoints().into_iter().find(|path| stem(path) == *name);
                self.read_checkpoint(path.ok_or_else(|| miette!("the run has no such checkpoint now"))?)?;
                self.chosen = self.loaded.clone();
            }
            (Order::Revisit(number), _) => {
                let world = self
                    .diverged()
                    .into_iter()
                    .nth(*number)
                    .ok_or_else(|| miette!("there is no such world"))?;
                self.is_paused = true;
                self.live()?
                    .revisit(&serde_json::from_value(world["quantities"].clone()).into_diagnostic()?)?;
            }
            (_, Show::Live(live)) => return live.obey(order, size),
            (_, Show::Recorded(recorded)) => recorded.obey(order)?,
            (_, Show::Nothing) => (),
        }
        Ok(None)
    }

    /// Takes a step, and pauses if that fails or is the last.
    fn advance(&mut self) -> Result<()> {
        let goes_on = match &mut self.show {
            Show::Live(live) => live.advance(),
            Show::Recorded(recorded) => Ok(recorded.advance()),
            Show::Nothing => Ok(true),
        };
        self.is_paused |= !matches!(goes_on, Ok(true));
        goes_on.map(drop)
    }

    /// Takes the steps that are due. Returns the time that has passed in the worlds.
    fn play(&mut self) -> Result<f64> {
        let gap = std::mem::replace(&mut self.asked, Instant::now()).elapsed().as_secs_f64().min(LONGEST_GAP);
        let rate = match &self.show {
            Show::Live(live) if !self.is_paused => live.opened.model.contract().rate_hz,
            Show::Recorded(recorded) if !self.is_paused => recorded.rate(),
            _ => return Ok(f64::INFINITY),
        };
        self.touch(false);
        self.owed += gap * self.speed * rate;
        let due = self.owed as usize;
        self.owed = self.owed.fract();
        for _ in 0..due {
            if !self.is_paused && self.asked.elapsed() < STEPPING {
                self.advance()?;
            }
        }
        Ok(gap * self.speed)
    }

    fn about(&self) -> Value {
        let (mut about, name, kind) = match &self.show {
            Show::Live(live) => {
                let kind = live.opened.scenario.as_ref().map_or("model", |_| "scenario");
                (live.about(), live.opened.name.clone(), self.run.as_ref().map_or(kind, |_| "run"))
            }
            Show::Recorded(recorded) => (recorded.about(), stem(&self.path), "dataset"),
            Show::Nothing => return Value::Null,
        };
        let brief = |world: &Value| json!({ "world": world["world"], "count": world["count"], "step": world["step"] });
        (about["name"], about["kind"], about["changes"]) = (name.into(), kind.into(), json!(self.changes));
        about["diverged"] = self.diverged().iter().map(brief).collect();
        about
    }

    fn answer(&mut self, request: &Request) -> Value {
        if self.glanced.is_none_or(|glanced| glanced.elapsed() > GLANCE) {
            self.glance()
                .err()
                .inspect(|error| self.error = Some(in_full(error, GraphicalTheme::unicode_nocolor())));
            self.glanced = Some(Instant::now());
        }
        let mut said: Vec<Result<Option<String>>> =
            request.orders.iter().map(|order| self.obey(order, request.size)).collect();
        if let Some(finished) = self.evaluation.take_if(|evaluation| evaluation.is_finished()) {
            let result = finished.join().unwrap_or_else(|_| Err(miette!("the evaluation has failed")));
            said.push(result.map(|result| self.evaluated = result).map(|()| None));
        }
        let seconds = self.play().map_err(|error| said.push(Err(error))).unwrap_or_default();

        // A page that has the latest moving picture gets a fine one, and after that none.
        self.revision += u64::from(request.revision == self.revision && self.revision % 2 == 1);
        let share = if self.is_paused { 1.0 } else { self.owed };
        let (pace, is_due) = (
            Pace { seconds, share, is_still: self.revision.is_multiple_of(2) },
            request.revision != self.revision,
        );
        let (view, state) = match &mut self.show {
            Show::Live(live) => (is_due.then(|| live.draw(request, pace)), live.state(request)),
            Show::Recorded(recorded) => (is_due.then(|| recorded.draw()), Ok(recorded.state(request))),
            Show::Nothing => (None, Ok(Value::Null)),
        };
        let [view, state] = [view.unwrap_or(Ok(Value::Null)), state]
            .map(|part| part.map_err(|error| said.push(Err(error))).ok());
        let notice = |said: Result<Option<String>>| match said {
            Ok(text) => text.map(|text| json!({ "text": text, "is_error": false })),
            Err(error) => Some(json!({ "text": one_line(&error), "is_error": true })),
        };
        json!({
            "edition": self.edition,
            "revision": self.revision,
            "about": (request.edition != self.edition).then(|| self.about()),
            "view": view,
            "state": state,
            "paused": self.is_paused,
            "speed": self.speed,
            "error": if let Show::Recorded(recorded) = &self.show { &recorded.fault } else { &self.error },
            "notices": said.into_iter().filter_map(notice).collect::<Vec<_>>(),
            "checkpoints": self.checkpoints().iter().map(|path| stem(path)).collect::<Vec<_>>(),
            "checkpoint": self.chosen.as_deref().map(stem),
            "progress": self.progress,
            "evaluating": self.evaluation.is_some(),
            "evaluated": self.evaluated,
            "outdated": self.is_outdated,
        })
    }

    pub(super) fn serve(&mut self, server: &Server, should_stop: impl Fn() -> bool) {
        while !should_stop() {
            if let Some((request, reply)) = server.next_call(Duration::from_millis(50)) {
                // The page may have been closed.
                let _ = reply.send(self.answer(&request).to_string());
            }
        }
        if let Ok(Err(error)) = self.live().map(Live::stop_recording) {
            crate::cli::warn(one_line(&error));
        }
        self.is_over.store(true, Ordering::Relaxed);
        // A process must not end while libtorch is at work in it.
        let _ = self.evaluation.take().map(JoinHandle::join);
    }
}
