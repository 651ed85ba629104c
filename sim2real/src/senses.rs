//! What the first agent of a task senses, as a real robot would give it.

use rollcage_contract::{Step, VecEnv};
use rollcage_envs::{Input, Probe, Task};

use crate::Result;

/// Reads some inputs.
pub(crate) struct Senses(Vec<(Probe, Vec<usize>)>);

impl Senses {
    pub(crate) fn new(task: &Task, inputs: &[Input]) -> Result<Self> {
        let probe = |input: &Input| Ok((task.probe_quantity(&input.name)?, input.entries.clone()));
        inputs.iter().map(probe).collect::<Result<_>>().map(Self)
    }

    pub(crate) fn read(&mut self, task: &Task) -> Result<Vec<Vec<f64>>> {
        let read = |(probe, entries): &mut (Probe, Vec<usize>)| {
            let whole = probe.read(task)?;
            Ok(entries.iter().map(|entry| whole[*entry]).collect())
        };
        self.0.iter_mut().map(read).collect()
    }
}

pub(crate) fn image_bytes(task: &Task, step: &Step, number: usize) -> Result<Vec<u8>> {
    let words = step.images[number].read(task.layout().image_fields(number)[0])?;
    let size = task.contract().images[number].shape.iter().product();
    Ok(words.into_iter().flat_map(i32::to_le_bytes).take(size).collect())
}

/// The instruction, in a task that has one.
pub(crate) fn sentence(task: &Task, step: &Step) -> Result<String> {
    let number = step.values.read(task.layout().texts)?[0] as usize;
    Ok(task.contract().texts[0].sentences[number].clone())
}
