//! A controller as C99.

mod circuit;
mod interface;
mod network;
mod source;

use rollcage_policies::Move;

pub(super) use self::interface::check;
use self::source::Source;
use super::controller::{Controller, Outputs, Role};
use crate::Result;
use crate::error::refuse;

/// `policy.h` and `policy.c`.
pub(super) fn code(name: &str, controller: &Controller<'_>) -> Result<[(String, String); 2]> {
    if controller.inputs.iter().any(|port| port.is_image() || port.role == Role::Words) {
        return refuse(
            "the C export has no convolutions or language, and this policy reads images or an instruction; export it as onnx or ros2",
        );
    }
    let (sizes, mut source) = (&controller.plan.sizes, Source::new(controller.weights));
    let mut places: Vec<String> = vec![String::new(); sizes.len()];
    for (port, field) in controller.inputs.iter().zip(interface::fields(controller)) {
        places[port.value] = format!("in->{field}");
    }
    places[controller.state] = "policy->state".to_owned();
    print(&mut source, sizes, &controller.plan.steps, &mut places)?;

    let Outputs { action, commands, next_state, valid, .. } = controller.outputs;
    source.line(&format!("if ({}[0] == 0.0f) return 1;", places[valid]));
    for (target, value) in
        [("out->action", action), ("out->commands", commands), ("policy->state", next_state)]
    {
        source.copy(target, &places[value], sizes[value]);
    }
    let header = interface::header(name, controller, source.most_work());
    let body = source.finish(name, &interface::tables(name, controller));
    Ok([("policy.h".to_owned(), header), ("policy.c".to_owned(), body)])
}

/// `places` has an expression for the address of each value that has been worked out.
fn print(source: &mut Source<'_>, sizes: &[usize], steps: &[Move], places: &mut [String]) -> Result<()> {
    for step in steps {
        match step {
            Move::Circuit { circuit, sources, results } => {
                results.iter().for_each(|value| places[*value] = source.reserve(sizes[*value]));
                let entry = |&[value, entry]: &[usize; 2]| format!("{}[{entry}]", places[value]);
                let targets =
                    results.iter().flat_map(|value| (0..sizes[*value]).map(|at| entry(&[*value, at])));
                circuit::print(source, circuit, &sources.iter().map(entry).collect::<Vec<_>>(), targets);
            }
            Move::Network { graph, inputs, results } => {
                results.iter().for_each(|[value, _]| places[*value] = source.reserve(sizes[*value]));
                let given = |name: &str| {
                    inputs.iter().find(|input| input.0 == name).map(|input| places[input.1].clone())
                };
                let wanted: Vec<_> =
                    results.iter().map(|[value, node]| (*node, places[*value].as_str())).collect();
                network::print(source, graph, &given, &wanted)?;
            }
            Move::When { condition, steps, results } => {
                results.iter().for_each(|[value, ..]| places[*value] = source.reserve(sizes[*value]));
                source.open(&format!("if ({}[0] != 0.0f) {{", places[*condition]));
                print(source, sizes, steps, places)?;
                results.iter().for_each(|[value, found, _]| {
                    source.copy(&places[*value], &places[*found], sizes[*value])
                });
                source.close();
                source.open("else {");
                results
                    .iter()
                    .for_each(|[value, _, kept]| source.copy(&places[*value], &places[*kept], sizes[*value]));
                source.close();
            }
        }
    }
    Ok(())
}
