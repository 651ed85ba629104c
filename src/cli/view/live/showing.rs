//! What the page is told of the worlds on show, and their picture.

use base64::prelude::{BASE64_STANDARD, Engine};
use miette::{IntoDiagnostic, Result};
use rollcage_contract::VecEnv;
use rollcage_envs::Task;
use rollcage_render::Still;
use rollcage_sim::scene::model::{Joint, JointKind, Vector};
use serde_json::{Value, json};

use super::Live;
use crate::cli::view::overlays::{self, Layer};
use crate::cli::view::plots;
use crate::cli::view::protocol::{Driver, Overlay, Request};
use crate::cli::view::session::Pace;
use crate::cli::view::worlds::Worlds;
use crate::pictures::canvas::Encoding;
use crate::pictures::{TRAIL, false_color};

/// The chunks that are drawn from a flow, with the one that it takes.
const DRAWS: u64 = 6;
/// Nothing moves this fast but by being put elsewhere, in m/s.
const FASTEST: f64 = 100.0;

impl Live {
    /// The path of the tool, or else of the base, under some of the chunks that the policy might draw now.
    fn try_chunks(&mut self) -> Result<Vec<Vec<Vector>>> {
        let (worlds, mut paths) = (&mut self.worlds, Vec::new());
        let Some(saved) = self.reel.past().find_map(|entry| entry.saved.as_ref()) else { return Ok(paths) };
        let sandbox = match &mut self.sandbox {
            Some(sandbox) => sandbox,
            empty => empty.insert(Worlds::new(
                worlds.model.clone(),
                &self.devices.worlds,
                (worlds.task.worlds(), self.seed),
                0,
            )?),
        };
        let Some(memory) = worlds.actor.as_ref().map(|actor| actor.memory()) else { return Ok(paths) };
        let moved = sandbox.task.probe("tool.position").or_else(|_| sandbox.task.probe("base.position"));
        let mut moved = moved.into_diagnostic()?;
        let mut place =
            |task: &Task| moved.read(task).map(|all| Vector::from_row_slice(&all[..3])).into_diagnostic();
        // The actor is lent to the sandbox, and comes back as it was.
        sandbox.actor = worlds.actor.take();
        let tried = (0..DRAWS).try_for_each(|draw| {
            sandbox.restore(saved)?;
            let mut actors = sandbox.actor.iter_mut();
            actors
                .try_for_each(|actor| actor.sample(&sandbox.step, draw, &mut sandbox.actions))
                .into_diagnostic()?;
            let path = paths.push_mut(vec![place(&sandbox.task)?]);
            for _ in 0..sandbox.model.contract().action.chunk {
                if sandbox.act().and_then(|()| sandbox.move_on())?.is_none() {
                    path.push(place(&sandbox.task)?);
                }
            }
            Ok::<_, miette::Report>(())
        });
        worlds.actor = sandbox.actor.take();
        let memory = memory.into_diagnostic()?;
        worlds.actor.iter_mut().try_for_each(|actor| actor.recall(&memory)).into_diagnostic()?;
        tried.map(|()| paths)
    }

    /// The hinges and slides.
    pub(super) fn joints(&self) -> impl Iterator<Item = &Joint> {
        let all = self.opened.model.scene().into_iter().flat_map(|scene| &scene.model.joints);
        all.filter(|joint| matches!(joint.kind, JointKind::Hinge | JointKind::Slide))
    }

    fn offered(&self) -> Vec<Overlay> {
        let is_flow = self.trained.as_ref().is_some_and(|trained| trained.policy.given_sizes()[2] > 0);
        overlays::offered(&self.opened.model, is_flow)
    }

    /// What does not change from one frame to the next.
    pub(in crate::cli::view) fn about(&self) -> Value {
        let (model, contract) = (&self.opened.model, self.opened.model.contract());
        let joint = |joint: &Joint| {
            let (unit, reach) =
                if joint.kind == JointKind::Hinge { ("rad", std::f64::consts::PI) } else { ("m", 1.0) };
            let [low, high] = joint.limit.as_ref().map_or([-reach, reach], |limit| limit.range);
            json!({ "name": joint.name, "unit": unit, "low": low, "high": high })
        };
        let output = |at: usize| {
            let action = &contract.action;
            json!({ "name": action.names[at], "unit": action.units[at], "low": action.low[at], "high": action.high[at] })
        };
        let steers = [(model.is_steerable(), "twist"), (model.commands().next().is_some(), "goal")];
        json!({
            "rate": contract.rate_hz,
            "chunk": contract.action.chunk,
            "plots": plots::of_task(model),
            "overlays": self.offered(),
            "drivers": self.drivers(),
            "steers": steers.iter().find(|command| command.0).map(|command| command.1),
            "joints": self.joints().map(joint).collect::<Vec<_>>(),
            "outputs": (0..contract.action.names.len()).map(output).collect::<Vec<_>>(),
            "cameras": contract.images.iter().map(|image| &image.name).collect::<Vec<_>>(),
            "reads": self.trained.as_ref().is_some_and(|trained| trained.policy.given_sizes()[1] > 0),
            "pushes": model.scene().is_some() || model.quadrotor().is_some(),
            "corrects": self.can_correct(),
            "parameters": self.opened.parameters(),
            "warnings": model.warnings(),
        })
    }

    /// What may have changed with any frame.
    pub(in crate::cli::view) fn state(&self, request: &Request) -> Result<Value> {
        let (Worlds { task, step, places, .. }, positions) =
            (&self.worlds, self.worlds.task.positions().into_diagnostic()?);
        let numbers = step.values.read(task.layout().texts).into_diagnostic()?;
        let asked = task.contract().texts.first().map(|text| &text.sentences[numbers[0] as usize]);
        let endings = self.reel.entries().filter_map(|(at, entry)| Some((at, entry.ending.as_ref()?)));
        Ok(json!({
            "reel": self.reel.to_json(request.rows),
            "episode": places[0].episode,
            "seconds": f64::from(places[0].steps) / task.contract().rate_hz,
            "endings": endings.rev().take(100).collect::<Vec<_>>(),
            "asked": asked,
            "told": self.instruction,
            "driver": self.driver,
            "outputs": if self.driver == Driver::Hand { &self.hand } else { &self.worlds.outputs },
            "joints": self.joints().map(|joint| positions[joint.qpos]).collect::<Vec<_>>(),
            "side": self.side,
            "follows": self.monitor.follows,
            "steered": self.axes.is_some(),
            "stops_at_end": self.stops_at_end,
            "holds": self.grip.is_some(),
            "recording": self.recording.is_some(),
        }))
    }

    pub(in crate::cli::view) fn draw(&mut self, request: &Request, pace: Pace) -> Result<Value> {
        let (rate, offered) = (self.worlds.model.contract().rate_hz, self.offered());
        let between =
            |(world, still): (usize, &Still)| match self.earlier.as_ref().filter(|_| pace.share < 1.0) {
                Some(earlier) => still.after(&earlier[world], pace.share, FASTEST / rate),
                None => still.clone(),
            };
        let stills: Vec<Still> =
            self.stills.iter().take(self.side * self.side).enumerate().map(between).collect();
        if self.grip.is_none() {
            self.monitor.follow(&stills[0], pace.seconds);
        }
        self.monitor.shows_collisions = request.overlays.contains(&Overlay::Collision);
        let (picture, scale) = self.screen.draw(&mut self.monitor, &stills, (request.size, pace.is_still))?;

        let mut layers: Vec<Layer> =
            self.grip.iter().map(|grip| grip.layer(&stills[0], &self.monitor)).collect();
        for overlay in
            offered.into_iter().filter(|overlay| stills.len() == 1 && request.overlays.contains(overlay))
        {
            layers.extend(self.layers(overlay, &stills[0])?);
        }
        let png =
            |images: &Vec<_>| Encoding::Png.encode(&images[0]).map(|bytes| BASE64_STANDARD.encode(bytes));
        let observed = false_color::observed(&self.worlds.task, &self.worlds.step)?;
        Ok(json!({
            "picture": picture,
            "scale": scale,
            "layers": layers.iter().map(|layer| layer.to_json(&self.monitor, request.size)).collect::<Vec<_>>(),
            "cameras": observed.iter().map(png).collect::<Result<Vec<_>>>()?,
        }))
    }

    fn layers(&mut self, overlay: Overlay, still: &Still) -> Result<Vec<Layer>> {
        match overlay {
            Overlay::Trail => {
                let (episode, longest) =
                    (self.worlds.places[0].episode, TRAIL * self.worlds.model.contract().rate_hz);
                let past = self.reel.past().skip(1).take_while(|entry| entry.place.episode == episode);
                Ok(vec![Layer::paths(
                    "trail",
                    [past.take(longest as usize).map(|entry| entry.tracked).collect()],
                )])
            }
            Overlay::Chunks => {
                let paths = self.chunks.take().map_or_else(|| self.try_chunks(), Ok)?;
                let (taken, others) = self.chunks.insert(paths).split_at_checked(1).unwrap_or_default();
                Ok(vec![Layer::paths("chunk", others.to_vec()), Layer::paths("taken", taken.to_vec())])
            }
            _ => overlays::layers(
                overlay,
                (&mut self.worlds, self.ahead.as_mut()),
                still,
                self.monitor.scale(),
            ),
        }
    }
}
