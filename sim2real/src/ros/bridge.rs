//! One simulated robot on ROS 2 topics.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rollcage_contract::{Start, Step, VecEnv};
use rollcage_envs::{Probe, Task, TaskModel};
use rollcage_kernels::{Buffer, Device, Reals};
use rollcage_policies::Evaluation;
use ros2_client::Publisher;

use super::commands::Commands;
use super::link::{Link, Network, fault};
use super::messages::Time;
use super::sensors::{Moment, Outlet, outlet};
use super::wiring::Wiring;
use crate::Result;
use crate::error::refuse;

/// How long the bridge sleeps between looks for a command.
const NAP: Duration = Duration::from_micros(100);

/// What moves time on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pace {
    /// The wall clock. A command holds until the next.
    RealTime,
    /// The node: each step waits for its commands, for this long at most.
    Lockstep(Duration),
}

/// A task's robot, with its topics.
pub struct Bridge {
    task: Task,
    step: Step,
    orders: (Buffer, Reals),
    /// A car's speed.
    speed: Option<Probe>,
    pace: Pace,
    /// The control steps that have been published.
    ticks: u64,
    outlets: Vec<Outlet>,
    clock: Publisher<Time>,
    episode: Publisher<u32>,
    commands: Commands,
    link: Link,
    /// Each topic's name and type: those that it publishes, and those that it obeys.
    pub topics: [Vec<(String, String)>; 2],
}

impl Bridge {
    /// Joins the network. `seed` is that of the start states, as in an evaluation.
    pub fn new(model: &TaskModel, device: &Device, seed: u64, network: &Network, pace: Pace) -> Result<Self> {
        let (model, contract) = (Arc::new(model.unchunked()), model.contract());
        if contract.agents > 1 {
            return refuse(format!(
                "the bridge is one robot, and this scenario has {} that learn",
                contract.agents
            ));
        }
        let (onboard, mut task) = (model.onboard()?, Task::new(&model, device, 1, seed)?);
        let wiring = Wiring::whole(&model, &onboard);
        let (layout, mut link) = (task.take_orders()?, Link::open(network)?);
        let named = |topic: &str, kind: [&str; 2]| (topic.to_owned(), kind.join("/"));
        Ok(Self {
            outlets: wiring
                .readers
                .iter()
                .map(|reader| outlet(&mut link, &model, &task, reader))
                .collect::<Result<_>>()?,
            clock: link.publisher("/clock", ["rosgraph_msgs", "Clock"])?,
            episode: link.publisher("episode", ["std_msgs", "UInt32"])?,
            commands: Commands::new(
                &mut link,
                &wiring.writers,
                &onboard.orders,
                contract.rate_hz.recip(),
                pace != Pace::RealTime,
            )?,
            topics: [
                wiring
                    .readers
                    .iter()
                    .map(|reader| named(&reader.topic, reader.message.type_name()))
                    .collect(),
                wiring.writers.iter().map(|writer| named(writer.topic, writer.message.type_name())).collect(),
            ],
            step: task.buffers()?.1,
            orders: (device.buffer(&layout, 1)?, layout.all()),
            speed: model.is_driving().then(|| task.probe_quantity("car.speed")).transpose()?,
            ticks: 0,
            task,
            pace,
            link,
        })
    }

    /// Runs the evaluation episodes in order, until there have been `episodes` or it `should_stop`. The robot
    /// stands still until its first command.
    pub fn run(&mut self, episodes: usize, should_stop: &dyn Fn() -> bool) -> Result<Evaluation> {
        let layout = self.task.layout().clone();
        let mut results =
            Evaluation { names: layout.summary_names.clone(), episodes: Vec::new(), numbers: Vec::new() };
        // A command that is sent before the two have found each other is lost, and in lockstep never made up for.
        while self.pace != Pace::RealTime && !self.commands.are_published(&self.link) && !should_stop() {
            std::thread::sleep(100 * NAP);
        }
        let (mut due, mut has_begun) = (Instant::now(), false);
        self.task.reset(&[Start::Numbered(0)], &mut self.step)?;
        while results.episodes.len() < episodes && !should_stop() {
            let number = results.episodes.len();
            self.publish(number as u32)?;
            self.listen(&mut due, has_begun, should_stop)?;
            has_begun |= !self.commands.fresh.contains(&false);
            if !has_begun || should_stop() {
                continue;
            }
            self.commands.fresh.fill(false);
            self.orders.0.write(self.orders.1, &self.commands.values)?;
            self.task.step(&self.orders.0, &mut self.step)?;
            let values = &self.step.values;
            if values.read(layout.terminated)?[0] + values.read(layout.truncated)?[0] > 0.0 {
                results.episodes.push(values.read(layout.summary)?);
                results.numbers.push(number);
                self.task.check()?;
                self.task.reset(&[Start::Numbered(number as u32 + 1)], &mut self.step)?;
            }
        }
        Ok(results)
    }

    /// The clock goes last, so that a node that it wakes has the sensors already.
    fn publish(&mut self, episode: u32) -> Result<()> {
        self.ticks += 1;
        let now = Moment {
            task: &self.task,
            step: &self.step,
            stamp: Time::of(self.ticks as f64 / self.task.contract().rate_hz),
        };
        self.episode.publish(episode).map_err(fault)?;
        self.outlets.iter_mut().try_for_each(|outlet| outlet(&now))?;
        self.clock.publish(now.stamp).map_err(fault)
    }

    /// Takes in commands until the next step is `due`, or in lockstep until all have come.
    fn listen(&mut self, due: &mut Instant, has_begun: bool, should_stop: &dyn Fn() -> bool) -> Result<()> {
        let speed =
            self.speed.as_mut().map_or(Ok(0.0), |speed| speed.read(&self.task).map(|values| values[0]))?;
        let Pace::Lockstep(patience) = self.pace else {
            // A step that is late is not made up for by hurrying.
            let period = Duration::from_secs_f64(self.task.contract().rate_hz.recip());
            *due = (*due + period).max(Instant::now());
            std::thread::sleep(due.saturating_duration_since(Instant::now()));
            return self.commands.receive(speed);
        };
        let asked = Instant::now();
        while self.commands.fresh.contains(&false) && !should_stop() {
            if has_begun && asked.elapsed() > patience {
                let (topics, seconds) = (self.commands.awaited().join("`, `"), patience.as_secs_f64());
                return refuse(format!(
                    "no command came on `{topics}` for {seconds} s; the node has ended, or is in safe mode"
                ));
            }
            std::thread::sleep(NAP);
            self.commands.receive(speed)?;
        }
        Ok(())
    }
}
