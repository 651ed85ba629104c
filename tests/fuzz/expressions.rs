//! Expressions, from the text to their values.

use std::path::Path;

use fastrand::Rng;
use rollcage::Scenario;
use rollcage::contract::{Start, VecEnv};
use rollcage::envs::{Task, Terms};
use rollcage::kernels::Device;

use crate::mangle::{self, pick};
use crate::search;

const NAMES: &[&str] = &[
    "time",
    "pi",
    "action",
    "base.position",
    "base.velocity.xy",
    "base.orientation",
    "base.position.z",
    "(time < 1)",
    "body.hand.position",
    "body['link*', \"é\"].position",
    "joints.position",
    "joint.joint1.position",
    "body",
    "[]",
];
const FORMS: &[&str] = &[
    "@ + @",
    "@ - @",
    "@ * @",
    "@ / @",
    "@ ^ @",
    "-@",
    "(@)",
    "(@ < @)",
    "(@ == @)",
    "(@ != @ or @ >= @)",
    "not @",
    "[@, @]",
    "@[0]",
    "@[1:]",
    "@[#:#]",
    "(@).yx",
    "abs(@)",
    "sqrt(@)",
    "exp(@)",
    "log(@)",
    "sin(@)",
    "tanh(@)",
    "floor(@)",
    "sign(@)",
    "atan2(@, @)",
    "min(@)",
    "max(@, @)",
    "clip(@, @, @)",
    "if(@ > 0, @, @)",
    "sum(@)",
    "mean(@)",
    "norm(@)",
    "normalize(@)",
    "dot(@, @)",
    "cross(@, @)",
    "rotate(@, @)",
    "any(@ > #)",
    "all(@)",
];

fn expression(random: &mut Rng, depth: u8) -> String {
    if depth == 0 {
        let names = if random.u8(..4) == 0 { NAMES } else { &NAMES[..8] };
        return if random.u8(..3) == 0 { mangle::number(random) } else { pick(random, names) }.to_owned();
    }
    let form = *pick(random, FORMS);
    let part = |letter| match letter {
        '@' => {
            let depth = random.u8(..depth);
            expression(random, depth)
        }
        '#' => mangle::number(random).to_owned(),
        _ => letter.to_string(),
    };
    form.chars().map(part).collect()
}

#[test]
fn expressions() {
    let tasks = ["quadrotor-hover", "arm-reach"].map(|name| {
        let scenario = Scenario::load(name, &[], &Terms::default()).unwrap();
        let mut task = Task::new(scenario.model(), &Device::cpu(1).unwrap(), 3, 0).unwrap();
        let mut step = task.buffers().unwrap().1;
        task.reset(&[Start::Next; 3], &mut step).unwrap();
        task
    });
    let make = |random: &mut Rng| {
        let mut text = expression(random, 4);
        (0..random.u8(..8).saturating_sub(5)).for_each(|_| mangle::text(&mut text, random));
        text.into_bytes()
    };
    let check = |path: &Path, random: &mut Rng| {
        let (text, task) = (std::fs::read_to_string(path).unwrap(), pick(random, &tasks));
        let Ok(mut probe) = task.probe(&text) else {
            // A scenario's error also points into the text.
            let setting = format!("rewards.odd.expr={}", toml::Value::from(text));
            let is_shown = random.u8(..20) == 0;
            let refusal =
                is_shown.then(|| Scenario::load("quadrotor-hover", &[&setting], &Terms::default()).err());
            refusal.flatten().into_iter().for_each(|error| drop(format!("{:?}", miette::Report::new(error))));
            return false;
        };
        let values = probe.read(task).unwrap();
        let again = task.probe(&format!("[{text}]")).map(|mut probe| probe.read(task).unwrap()).unwrap();
        assert!(!values.is_empty() && format!("{values:?}") == format!("{again:?}"), "brackets change it");
        true
    };
    search("txt", 2000, make, check);
}
