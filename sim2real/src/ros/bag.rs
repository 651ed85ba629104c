//! Recording the first agent of a task as an MCAP file, with the topics of the bridge and some more.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::fs::File;
use std::io::BufWriter;
use std::rc::Rc;

use byteorder::LittleEndian;
use mcap::records::MessageHeader;
use rollcage_contract::{Step, VecEnv};
use rollcage_envs::{Task, TaskModel};
use rollcage_kernels::Buffer;
use rollcage_sim::scene::model::Pose as Place;
use serde::Serialize;

use super::definitions::definition;
use super::messages::{Float64MultiArray, Pose, Time, TransformStamped};
use super::sensors::{BASE, Moment, Outlet, Sender, Sink, WORLD, outlet};
use super::wiring::{Sensed, Wiring};
use crate::{Error, Result};

/// What comes before a message's fields: little-endian CDR.
const ENCAPSULATION: [u8; 4] = [0, 1, 0, 0];

fn fault(error: impl std::fmt::Display) -> Error {
    Error::Refused(format!("cannot write the recording: {error}"))
}

/// The file, and the time of what is being written in ns.
#[derive(Clone)]
struct Tape {
    writer: Rc<RefCell<mcap::Writer<BufWriter<File>>>>,
    time: Rc<Cell<u64>>,
}

impl Sink for Tape {
    fn sender<M: Serialize + 'static>(
        &mut self,
        name: &str,
        [package, kind]: [&str; 2],
    ) -> Result<Sender<M>> {
        let (mut writer, fields) = (self.writer.borrow_mut(), definition(&format!("{package}/{kind}")));
        let schema = writer.add_schema(&format!("{package}/msg/{kind}"), "ros2msg", fields.as_bytes());
        let qualities = BTreeMap::from([("offered_qos_profiles".to_owned(), String::new())]);
        let channel_id = writer
            .add_channel(schema.map_err(fault)?, &format!("/{name}"), "cdr", &qualities)
            .map_err(fault)?;
        let (tape, mut sequence) = (self.clone(), 0_u32);
        Ok(Box::new(move |message| {
            let (body, time) =
                (cdr_encoding::to_vec::<M, LittleEndian>(&message).map_err(fault)?, tape.time.get());
            sequence = sequence.wrapping_add(1);
            let header = MessageHeader { channel_id, sequence, log_time: time, publish_time: time };
            tape.writer
                .borrow_mut()
                .write_to_known_channel(&header, &[&ENCAPSULATION, &body[..]].concat())
                .map_err(fault)
        }))
    }
}

/// A frame of the scenery, and a pose in it, by its name in the bag.
type Named = (String, usize, Place);

/// A recording in the making. Tell it of each control step: [`before`](Self::before) it, and [`after`](Self::after).
pub struct Bag {
    tape: Tape,
    outlets: Vec<Outlet>,
    frames: Vec<Named>,
    transforms: Sender<Vec<TransformStamped>>,
    episode: Sender<u32>,
    observation: Sender<Float64MultiArray>,
    action: Sender<Float64MultiArray>,
    reward: Sender<f64>,
    /// The reward of the chunk so far.
    earned: f64,
    /// The control steps that it has.
    pub steps: u64,
}

impl Bag {
    /// Begins a file, for worlds of `model`.
    pub fn new(model: &TaskModel, task: &Task, file: File) -> Result<Self> {
        let (contract, options) = (model.contract(), mcap::WriteOptions::new().profile("ros2"));
        let writer = Rc::new(options.create(BufWriter::new(file)).map_err(fault)?.into());
        let mut tape = Tape { writer, time: Rc::default() };
        let mut wiring = Wiring::whole(model, &model.onboard()?);
        wiring.ensure("odom", Sensed::Odometry);
        if !contract.joints.is_empty() {
            wiring.ensure("joint_states", Sensed::JointState);
        }
        let outlets = wiring.readers.iter().map(|reader| outlet(&mut tape, model, task, reader));
        let array = ["std_msgs", "Float64MultiArray"];
        Ok(Self {
            outlets: outlets.collect::<Result<_>>()?,
            frames: frames(model),
            transforms: tape.sender("tf", ["tf2_msgs", "TFMessage"])?,
            episode: tape.sender("episode", ["std_msgs", "UInt32"])?,
            observation: tape.sender("observation", array)?,
            action: tape.sender("action", array)?,
            reward: tape.sender("reward", ["std_msgs", "Float64"])?,
            earned: 0.0,
            steps: 0,
            tape,
        })
    }

    /// Adds the state, and what is sensed of it.
    pub fn before(&mut self, task: &mut Task, step: &Step, episode: u32) -> Result<()> {
        let (seconds, still) = (self.steps as f64 / task.contract().rate_hz, task.stills()?.swap_remove(0));
        self.tape.time.set((seconds * 1e9).round() as u64);
        let now = Moment { task, step, stamp: Time::of(seconds) };
        let transform = |(name, frame, place): &Named| {
            let pose = still.frame(*frame) * place;
            let transform =
                Pose { position: pose.translation.vector.into(), orientation: pose.rotation.coords.into() };
            TransformStamped { header: now.header(WORLD), child_frame_id: name.clone(), transform }
        };
        (self.transforms)(self.frames.iter().map(transform).collect())?;
        (self.episode)(episode)?;
        self.earned = step.values.read(task.layout().reward)?[0];
        let group = task.layout().observations[task.contract().group("actor").unwrap_or(0)];
        let data = step.values.read(group)?[..group.len()].to_vec();
        (self.observation)(Float64MultiArray { data, ..Default::default() })?;
        self.outlets.iter_mut().try_for_each(|outlet| outlet(&now))
    }

    /// Adds the outputs for this `part` of a chunk, and their reward.
    pub fn after(&mut self, task: &Task, step: &Step, (actions, part): (&Buffer, usize)) -> Result<()> {
        let size = task.contract().action.names.len();
        let data = actions.read(task.layout().action)?[part * size..][..size].to_vec();
        let earned = step.values.read(task.layout().reward)?[0];
        self.steps += 1;
        (self.action)(Float64MultiArray { data, ..Default::default() })?;
        (self.reward)(if part == 0 { earned } else { earned - self.earned })
    }

    /// Writes the file's index.
    pub fn finish(self) -> Result<()> {
        self.tape.writer.borrow_mut().finish().map(drop).map_err(fault)
    }
}

/// The base, the bodies that have names, and the sensors.
fn frames(model: &TaskModel) -> Vec<Named> {
    let base = model.scene().map_or(1, |scene| scene.base);
    let bodies = model.scene().into_iter().flat_map(|scene| scene.model.bodies.iter().enumerate().skip(1));
    let mut frames: Vec<Named> = vec![(BASE.to_owned(), base, Place::identity())];
    frames.extend(model.lidars().first().map(|lidar| ("laser".to_owned(), lidar.frame, lidar.pose)));
    for (frame, body) in bodies {
        if !body.name.is_empty() && body.name != WORLD && frames.iter().all(|known| known.0 != body.name) {
            frames.push((body.name.clone(), frame, Place::identity()));
        }
    }
    frames
}
