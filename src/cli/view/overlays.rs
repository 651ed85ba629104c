//! Lines and dots that the page draws over the picture.

use miette::{IntoDiagnostic, Result};
use nalgebra::Quaternion;
use rollcage_contract::VecEnv;
use rollcage_envs::{Probe, TaskModel};
use rollcage_render::Still;
use rollcage_sim::scene::model::{Pose, Rotation, Vector};
use serde_json::{Value, json};

use super::protocol::Overlay;
use super::worlds::Worlds;
use crate::pictures::Monitor;
use crate::report::figure;

/// The contacts whose forces are written out.
const LABELS: usize = 8;

/// Marks in one of the page's inks, in the world's frame.
#[derive(Default)]
pub(super) struct Layer {
    ink: &'static str,
    paths: Vec<Vec<Vector>>,
    /// Each with its label, which may be empty.
    dots: Vec<(Vector, String)>,
}

impl Layer {
    pub(super) fn paths(ink: &'static str, paths: impl IntoIterator<Item = Vec<Vector>>) -> Self {
        Self { ink, paths: paths.into_iter().collect(), dots: Vec::new() }
    }

    fn dots(ink: &'static str, dots: impl IntoIterator<Item = Vector>) -> Self {
        Self { ink, paths: Vec::new(), dots: dots.into_iter().map(|dot| (dot, String::new())).collect() }
    }

    /// In pixels. What is behind the camera is left out.
    pub(super) fn to_json(&self, monitor: &Monitor, size: [u32; 2]) -> Value {
        let pixel = |point: &Vector| {
            let seen = monitor.project(size, point);
            (seen.z > 0.0 && seen.norm() < 1e6)
                .then(|| [seen.x, seen.y].map(|place| (10.0 * place).round() / 10.0))
        };
        let paths: Vec<Vec<_>> = self.paths.iter().map(|path| path.iter().map(pixel).collect()).collect();
        let paths = paths.iter().flat_map(|path| path.split(Option::is_none)).filter(|path| path.len() > 1);
        let dots = self.dots.iter().filter_map(|(dot, label)| Some((pixel(dot)?, label)));
        json!({ "ink": self.ink, "paths": paths.collect::<Vec<_>>(), "dots": dots.collect::<Vec<_>>() })
    }
}

/// Those that a task has.
pub(super) fn offered(model: &TaskModel, is_flow: bool) -> Vec<Overlay> {
    let is_articulated = model.scene().is_some();
    let all = [
        (Overlay::Goals, model.commands().next().is_some() || model.is_steerable() || model.is_swarm()),
        (Overlay::Route, model.is_driving()),
        (Overlay::Trail, true),
        (Overlay::Lidar, !model.lidars().is_empty()),
        (Overlay::Chunks, is_flow),
        (Overlay::Contacts, is_articulated),
        (Overlay::Collision, is_articulated),
        (Overlay::Frames, true),
        (Overlay::Masses, is_articulated),
    ];
    all.into_iter().filter_map(|(overlay, has)| has.then_some(overlay)).collect()
}

/// Reads what lies ahead of the base: its route, the velocity that it is asked for, or its goal in a swarm.
pub(super) fn probe_ahead(worlds: &Worlds) -> Option<Probe> {
    let probe = |ahead: &str| worlds.task.probe(&format!("[base.position, base.orientation, {ahead}]")).ok();
    ["route.points", "twist.linear", "swarm.goal"].into_iter().find_map(probe)
}

/// The base, and then the points of such a probe.
fn ahead(worlds: &Worlds, probe: Option<&mut Probe>, scale: f64) -> Result<Vec<Vector>> {
    let Some(probe) = probe else { return Ok(Vec::new()) };
    let mut values = probe.read(&worlds.task).into_diagnostic()?;
    values.truncate(values.len() / worlds.task.columns());
    let base = Vector::from_row_slice(&values[..3]);
    if worlds.model.is_swarm() {
        return Ok(vec![base, Vector::from_row_slice(&values[7..])]);
    }
    let turn = Rotation::new_normalize(Quaternion::new(values[3], values[4], values[5], values[6]));
    let heading = Rotation::from_euler_angles(0.0, 0.0, turn.euler_angles().2);
    let points =
        values[7..].chunks(2).map(|point| base + heading * Vector::new(point[0], point[1], 0.0) * scale);
    Ok([base].into_iter().chain(points).collect())
}

/// The layers of an overlay that needs only the present state. `scale` is about the robot's size, in m.
pub(super) fn layers(
    overlay: Overlay,
    (worlds, probe): (&mut Worlds, Option<&mut Probe>),
    still: &Still,
    scale: f64,
) -> Result<Vec<Layer>> {
    let model = worlds.model.clone();
    let bodies = model.scene().map_or(&[][..], |scene| &scene.model.bodies);
    Ok(match overlay {
        Overlay::Goals => {
            let goals = worlds.survey.places(&worlds.task)?.swap_remove(0).split_off(1);
            let way = ahead(worlds, probe, scale)?;
            vec![
                Layer::dots("goal", goals.into_iter().chain(way.last().copied())),
                Layer::paths("goal", [way]),
            ]
        }
        Overlay::Route => {
            let way = ahead(worlds, probe, 1.0)?;
            vec![Layer::dots("route", way.iter().skip(1).copied()), Layer::paths("route", [way])]
        }
        Overlay::Lidar => {
            let scans = worlds.survey.scans(&worlds.task, std::slice::from_ref(still))?.swap_remove(0);
            let rays = scans.iter().flat_map(|(origin, hits)| hits.iter().map(|hit| vec![*origin, *hit]));
            vec![
                Layer::paths("ray", rays),
                Layer::dots("return", scans.iter().flat_map(|scan| scan.1.clone())),
            ]
        }
        Overlay::Contacts => contacts(worlds.task.touches().into_diagnostic()?, scale),
        Overlay::Frames => {
            let frames: Vec<Pose> = (0..bodies.len().max(2)).map(|frame| still.frame(frame)).collect();
            let axis = |(axis, ink): (usize, &'static str)| {
                let tip = Vector::ith(axis, 0.15 * scale).into();
                Layer::paths(
                    ink,
                    frames
                        .iter()
                        .map(|pose| vec![pose.translation.vector, pose.transform_point(&tip).coords]),
                )
            };
            ["x", "y", "z"].into_iter().enumerate().map(axis).collect()
        }
        Overlay::Masses => {
            let moving = (0..bodies.len()).filter(|body| model.is_pullable(*body));
            let centre = |body: usize| (still.frame(body) * bodies[body].inertial.pose).translation.vector;
            let parts: Vec<(f64, Vector)> =
                moving.map(|body| (bodies[body].inertial.mass, centre(body))).collect();
            let mass: f64 = parts.iter().map(|part| part.0).sum();
            let whole = parts.iter().map(|(own, centre)| centre * (own / mass)).sum();
            let all = Layer {
                ink: "whole",
                dots: vec![(whole, format!("{} kg", figure(mass)))],
                ..Layer::default()
            };
            vec![Layer::dots("mass", parts.iter().map(|part| part.1)), all]
        }
        Overlay::Collision | Overlay::Trail | Overlay::Chunks => Vec::new(),
    })
}

/// Each force is drawn upwards, and as long as its logarithm.
fn contacts(mut touches: Vec<[Vector; 2]>, scale: f64) -> Vec<Layer> {
    touches.sort_by(|one, other| other[1].norm().total_cmp(&one[1].norm()));
    let arrow = |[point, force]: &[Vector; 2]| {
        vec![*point, point + force.normalize() * (0.15 * scale * force.norm().ln_1p()).copysign(force.z)]
    };
    let dot = |(at, [point, force]): (usize, &[Vector; 2])| {
        (*point, if at < LABELS { format!("{:.1} N", force.norm()) } else { String::new() })
    };
    let (paths, dots) = (touches.iter().map(arrow).collect(), touches.iter().enumerate().map(dot).collect());
    vec![Layer { ink: "contact", paths, dots }]
}
