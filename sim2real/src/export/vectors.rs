//! Test vectors: what the trainer's own code sensed and did, step by step.

use rollcage_contract::{Start, VecEnv};
use rollcage_envs::Task;
use rollcage_kernels::Device;
use rollcage_policies::Actor;

use super::Source;
use super::controller::{Controller, Role};
use crate::Result;
use crate::error::refuse;
use crate::senses::{Senses, image_bytes, sentence};

/// How many steps are recorded, without images and with them.
const USUAL_STEPS: [usize; 2] = [1000, 100];
const MOST_BYTES: usize = 1 << 30;
/// Another machine's rounding stays far below this, and a fault far above.
pub(super) const TOLERANCE: f64 = 1e-3;

pub(super) struct Record {
    /// Whether an episode begins.
    pub(super) first: bool,
    /// Each port's numbers. An image's are its bytes.
    pub(super) inputs: Vec<Vec<f32>>,
    pub(super) action: Vec<f32>,
    pub(super) commands: Vec<f32>,
}

pub(super) struct Vectors {
    pub(super) records: Vec<Record>,
    /// How many may differ, since rounding can decide between two tokens that are nearly as likely.
    pub(super) ties: usize,
}

fn singles(values: impl IntoIterator<Item = f64>) -> Vec<f32> {
    values.into_iter().map(|value| value as f32).collect()
}

impl Vectors {
    /// Runs evaluation episodes in one world, and follows its first agent.
    pub(super) fn record(source: &Source<'_>, controller: &Controller<'_>, cpu: &Device) -> Result<Self> {
        let usual = match source.policy.is_pretrained() {
            true => controller.contract.action.chunk + 1,
            false => USUAL_STEPS[usize::from(!controller.images().is_empty())],
        };
        let steps = source.steps.unwrap_or(usual);
        let values: usize = controller.inputs.iter().map(|port| port.size()).sum();
        if steps.saturating_mul(values * size_of::<f32>()) > MOST_BYTES {
            return refuse(format!(
                "{steps} steps of test vectors would take more than 1 GiB; ask for fewer"
            ));
        }
        let (policy, action) = (source.policy, &controller.contract.action);
        let mut task = Task::new(&source.model.noiseless().into(), cpu, 1, source.seed)?;
        let mut actor = Actor::new(policy, source.weights, &task, cpu)?;
        let (mut senses, mut interpreter) =
            (Senses::new(&task, &controller.onboard.inputs)?, task.interpreter()?);
        let ((mut actions, mut step), layout) = (task.buffers()?, task.layout().clone());

        let (mut records, mut episodes, mut first) = (Vec::new(), 0.., true);
        while records.len() < steps {
            if first {
                task.reset(&[Start::Numbered(episodes.next().unwrap_or_default())], &mut step)?;
                step.values.write(layout.truncated, &vec![1.0; task.columns()])?;
            }
            actor.act(&step, &mut actions)?;
            let (outputs, noise) = (actions.read(layout.action)?, actor.noise(policy)?);
            for (part, outputs) in outputs.chunks(action.names.len()).take(action.chunk).enumerate() {
                let sensed = senses.read(&task)?;
                let input = |port: &super::controller::Port| {
                    Ok(match port.role {
                        Role::Sensor(at) => singles(sensed[at].iter().copied()),
                        Role::Image(number) => {
                            image_bytes(&task, &step, number)?.into_iter().map(f32::from).collect()
                        }
                        Role::Words => singles(policy.words(&[sentence(&task, &step)?])?),
                        Role::Chunk => vec![0.0; port.size()],
                        Role::Noise => singles(noise[..port.size()].iter().copied()),
                    })
                };
                records.push(Record {
                    first,
                    inputs: controller.inputs.iter().map(input).collect::<Result<_>>()?,
                    action: singles(outputs.iter().map(|output| output.clamp(-1.0, 1.0))),
                    commands: singles(
                        interpreter
                            .read(&mut task, part, &actions)?
                            .into_iter()
                            .take(controller.onboard.orders.len()),
                    ),
                });
                task.step_part(part, &actions, &mut step)?;
                first =
                    step.values.read(layout.terminated)?[0] + step.values.read(layout.truncated)?[0] > 0.0;
                if first {
                    break;
                }
            }
        }
        task.check()?;
        records.truncate(steps);
        Ok(Self { records, ties: if policy.picks_tokens() { action.chunk * steps.div_ceil(250) } else { 0 } })
    }

    /// The records one after another, with no padding: `first`, the inputs, `action` and `commands`.
    pub(super) fn bytes(&self, controller: &Controller<'_>) -> Vec<u8> {
        let reals = |values: &[f32]| values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>();
        let mut bytes = Vec::new();
        for record in &self.records {
            bytes.extend(reals(&[f32::from(record.first)]));
            for (port, values) in controller.inputs.iter().zip(&record.inputs) {
                bytes.extend(if port.is_image() {
                    values.iter().map(|byte| *byte as u8).collect()
                } else {
                    reals(values)
                });
            }
            bytes.extend([reals(&record.action), reals(&record.commands)].concat());
        }
        bytes
    }
}
