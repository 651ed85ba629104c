//! One control step of a robot, from its sensors to its commands, as a plan that each format prints.

use rollcage_contract::Contract;
use rollcage_envs::Onboard;
use rollcage_kernels::{Mask, Real, Snapshot, Trace};
use rollcage_policies::{Given, Plan};

use super::Source;
use crate::Result;

/// What an input is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Role {
    /// One of the [`Onboard::inputs`].
    Sensor(usize),
    /// The bytes of one of the task's images.
    Image(usize),
    Words,
    Noise,
    /// What a pretrained VLA gave, which runs beside the plan.
    Chunk,
}

pub(super) struct Port {
    pub(super) name: String,
    pub(super) shape: Vec<usize>,
    pub(super) role: Role,
    pub(super) value: usize,
}

impl Port {
    pub(super) fn size(&self) -> usize {
        self.shape.iter().product()
    }

    pub(super) fn is_image(&self) -> bool {
        matches!(self.role, Role::Image(_))
    }
}

/// The values that a step gives. Where it is not `valid`, the action and the commands are NaN, and the state stays.
#[derive(Clone, Copy)]
pub(super) struct Outputs {
    pub(super) action: usize,
    pub(super) commands: usize,
    pub(super) next_state: usize,
    pub(super) valid: usize,
    /// For a pretrained VLA: what it is to observe, and whether it must give a chunk in this step.
    pub(super) question: Option<[usize; 2]>,
}

pub(super) struct Controller<'a> {
    pub(super) plan: Plan,
    pub(super) inputs: Vec<Port>,
    /// The value that holds the state, and the name and size of each of its parts.
    pub(super) state: usize,
    pub(super) parts: Vec<(String, usize)>,
    pub(super) outputs: Outputs,
    pub(super) onboard: Onboard,
    pub(super) contract: &'a Contract,
    pub(super) weights: &'a Snapshot,
}

impl<'a> Controller<'a> {
    pub(super) fn new(source: &Source<'a>) -> Result<Self> {
        let (policy, contract) = (source.policy, source.model.contract());
        policy.check_fit(contract)?;
        let (onboard, mut plan) = (source.model.onboard()?, Plan::default());
        let inputs = ports(source, &onboard, &mut plan);
        let (size, chunk) = (contract.action.names.len(), contract.action.chunk);
        let sizes = [
            onboard.state.iter().map(|part| part.1).sum(),
            policy.given_sizes()[0],
            size * chunk * usize::from(chunk > 1),
        ];
        let state = plan.value(sizes.iter().sum());
        let [memory, queue, is_due] = plan.compute(&[state], |all| {
            let (memory, queue) = all[0][sizes[0]..].split_at(sizes[1]);
            [memory.to_vec(), queue.to_vec(), vec![all[0][Onboard::PART].eq(0.0).to_real()]]
        });

        let sensor = |row: usize| {
            let mut all = onboard.inputs.iter().zip(&inputs);
            let found = all.find_map(|(input, port)| {
                Some([port.value, input.entries.iter().position(|entry| input.first_row + entry == row)?])
            });
            found.expect("every row that is read is an input's")
        };
        let reading = |state: usize, outputs: usize| {
            move |[slot, row]: [usize; 2]| match slot {
                Onboard::SENSORS => sensor(row),
                Onboard::STATE => [state, row],
                _ => [outputs, row],
            }
        };
        let seen = onboard.observe.outputs.len() - sizes[0];
        let [observation, observed] =
            plan.circuit(onboard.observe.clone(), reading(state, state), [seen, sizes[0]]);

        let nothing = plan.value(0);
        let of_role =
            |role: Role| inputs.iter().find(|port| port.role == role).map_or(nothing, |port| port.value);
        let image = |port: &Port| match port.role {
            Role::Image(number) => Some((contract.images[number].name.clone(), port.value)),
            _ => None,
        };
        let (words, noise, images) =
            (of_role(Role::Words), of_role(Role::Noise), inputs.iter().filter_map(image).collect());
        let given = Given { observation, memory, words, noise, images };
        let answer = policy.is_pretrained().then(|| of_role(Role::Chunk));
        let [chosen, memory] = match chunk {
            1 => policy.act_beside(&mut plan, &given, answer),
            _ => plan.when(is_due, [queue, memory], |plan| policy.act_beside(plan, &given, answer)),
        };
        let [action, commands, commanded] = plan.circuit(
            onboard.command.clone(),
            reading(observed, chosen),
            [size, onboard.orders.len(), sizes[0]],
        );

        // Clipping would turn a NaN into a bound, so everything before a clip is checked too.
        let reals = inputs.iter().filter(|port| !port.is_image()).map(|port| port.value);
        let checked: Vec<usize> = [action, commands, commanded, memory, chosen, state, observation]
            .into_iter()
            .chain(reals)
            .collect();
        let [action, commands, next_state, valid] = plan.compute(&checked, |all| {
            let valid = are_finite(&all.concat());
            let or_nan =
                |values: &[Real<Trace>]| values.iter().map(|value| valid.select(*value, f64::NAN)).collect();
            let queue = all[4][size..].iter().copied().chain(std::iter::repeat(0.0.into())).take(sizes[2]);
            let next = all[2].iter().chain(&all[3]).copied().chain(queue);
            let next = next.zip(&all[5]).map(|(new, old)| valid.select(new, *old)).collect();
            [or_nan(&all[0]), or_nan(&all[1]), next, vec![valid.to_real()]]
        });

        let own = [("memory".to_owned(), sizes[1]), ("queue".to_owned(), sizes[2])];
        let parts = onboard.state.iter().cloned().chain(own).filter(|part| part.1 > 0).collect();
        let outputs =
            Outputs { action, commands, next_state, valid, question: answer.map(|_| [observation, is_due]) };
        Ok(Self { plan, inputs, state, parts, outputs, onboard, contract, weights: source.weights })
    }

    /// The numbers of the images that it reads.
    pub(super) fn images(&self) -> Vec<usize> {
        let number = |port: &Port| if let Role::Image(number) = port.role { Some(number) } else { None };
        self.inputs.iter().filter_map(number).collect()
    }

    /// Where the last action is in the state.
    pub(super) fn action_start(&self) -> usize {
        self.parts.iter().take_while(|part| part.0 != "action").map(|part| part.1).sum()
    }
}

/// The sensors come first, in their own order.
fn ports(source: &Source<'_>, onboard: &Onboard, plan: &mut Plan) -> Vec<Port> {
    let ([_, words, noise], seen) = (source.policy.given_sizes(), source.policy.image_names());
    let sensors = onboard.inputs.iter().enumerate();
    let sensors =
        sensors.map(|(at, input)| (input.name.clone(), vec![input.entries.len()], Role::Sensor(at)));
    let images = source
        .model
        .contract()
        .images
        .iter()
        .enumerate()
        .filter(|(_, image)| seen.contains(&image.name.as_str()));
    let images =
        images.map(|(at, image)| (format!("images.{}", image.name), image.shape.to_vec(), Role::Image(at)));
    let chunk = if source.policy.is_pretrained() { source.policy.contract.action.size() } else { 0 };
    let others =
        [("words", words, Role::Words), ("noise", noise, Role::Noise), ("chunk", chunk, Role::Chunk)]
            .into_iter()
            .filter(|other| other.1 > 0);
    (sensors.chain(images).chain(others.map(|(name, size, role)| (name.to_owned(), vec![size], role))))
        .map(|(name, shape, role)| Port { value: plan.value(shape.iter().product()), name, shape, role })
        .collect()
}

/// Halving keeps the circuit shallow.
fn are_finite(values: &[Real<Trace>]) -> Mask<Trace> {
    match values {
        [only] => only.is_finite(),
        _ => {
            let (first, second) = values.split_at(values.len() / 2);
            are_finite(first) & are_finite(second)
        }
    }
}
