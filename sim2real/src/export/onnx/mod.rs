//! A controller as an ONNX model.

mod circuit;
mod network;
mod printer;
mod proto;

use prost::Message;
use rollcage_policies::Move;
use serde_json::Value;

use self::printer::{Id, Printer};
use self::proto::{Attribute, BOOL, Entry, FLOAT, Graph, Model, OperatorSet, UINT8, ValueInfo};
use super::controller::{Controller, Outputs};
use crate::Result;
use crate::error::refuse;

/// The first with `LayerNormalization`, and the version of the file format that came with it.
const OPSET: i64 = 17;
const IR_VERSION: i64 = 8;

/// Where each of a plan's values is, once it has been worked out.
type Values = Vec<Option<Id>>;

pub(super) fn model(controller: &Controller<'_>, manifest: &Value) -> Result<Vec<u8>> {
    let (mut printer, sizes) = (Printer::default(), &controller.plan.sizes);
    let (mut values, mut input): (Values, _) = (vec![None; sizes.len()], Vec::new());
    for port in &controller.inputs {
        values[port.value] = Some(printer.named(&port.name));
        input.push(ValueInfo::new(&port.name, if port.is_image() { UINT8 } else { FLOAT }, &port.shape));
    }
    values[controller.state] = Some(printer.named("state"));
    input.push(ValueInfo::new("state", FLOAT, &[sizes[controller.state]]));
    print(&mut printer, controller, &controller.plan.steps, &mut values)?;

    let Outputs { action, commands, next_state, valid, question } = controller.outputs;
    let question = ["observation", "is_due"].into_iter().zip(question.into_iter().flatten());
    let output = [("commands", commands), ("action", action), ("next_state", next_state), ("valid", valid)]
        .into_iter()
        .chain(question)
        .map(|(name, value)| {
            let named = printer.named(name);
            printer.node("Identity", &[known(&values, value)], &[named], Vec::new());
            ValueInfo::new(name, FLOAT, &[sizes[value]])
        })
        .collect();
    let node = std::mem::take(&mut printer.nodes);
    let graph = Graph { node, name: "step".to_owned(), initializer: printer.into_constants(), input, output };
    let model = Model {
        ir_version: IR_VERSION,
        producer_name: "rollcage".to_owned(),
        producer_version: env!("CARGO_PKG_VERSION").to_owned(),
        graph: Some(graph),
        opset_import: vec![OperatorSet { version: OPSET }],
        metadata_props: vec![Entry { key: "rollcage".to_owned(), value: manifest.to_string() }],
    };
    if model.encoded_len() > i32::MAX as usize {
        return refuse("the policy is larger than the 2 GiB that an ONNX file can hold");
    }
    Ok(model.encode_to_vec())
}

fn known(values: &Values, value: usize) -> Id {
    values[value].expect("a plan sets a value before it reads it")
}

fn print(
    printer: &mut Printer,
    controller: &Controller<'_>,
    steps: &[Move],
    values: &mut Values,
) -> Result<()> {
    let sizes = &controller.plan.sizes;
    for step in steps {
        match step {
            Move::Circuit { circuit, sources, results } => {
                let place = |[value, entry]: &[usize; 2]| circuit::Place {
                    tensor: known(values, *value),
                    size: sizes[*value],
                    entry: *entry,
                };
                let (mut wires, mut rest) = (
                    circuit::Wires::new(printer, circuit, sources.iter().map(place).collect()),
                    &circuit.outputs[..],
                );
                for result in results.iter().filter(|result| sizes[**result] > 0) {
                    let own;
                    (own, rest) = rest.split_at(sizes[*result]);
                    values[*result] = Some(wires.gather(own));
                }
            }
            Move::Network { graph, inputs, results } => {
                let given = |name: &str| {
                    inputs.iter().find(|input| input.0 == name).map(|input| known(values, input.1))
                };
                let nodes = network::print(
                    printer,
                    graph,
                    controller.weights,
                    &given,
                    results.iter().map(|result| result[1]),
                )?;
                for [value, node] in results {
                    values[*value] = Some(printer.reshape(nodes[*node], &[sizes[*value]]));
                }
            }
            Move::When { condition, steps, results } => {
                let outer = std::mem::take(&mut printer.nodes);
                print(printer, controller, steps, values)?;
                let branches = [("then_branch", 1), ("else_branch", 2)].map(|(name, side)| {
                    let mut copy = |triple: &[usize; 3]| {
                        let copy = printer.op("Identity", &[known(values, triple[side])]);
                        ValueInfo::new(printer.name(copy), FLOAT, &[sizes[triple[0]]])
                    };
                    let output = results.iter().map(&mut copy).collect();
                    let node = std::mem::take(&mut printer.nodes);
                    Attribute::graph(name, Graph { node, name: name.to_owned(), output, ..Graph::default() })
                });
                printer.nodes = outer;
                let condition = printer.cast(known(values, *condition), BOOL);
                let outputs: Vec<Id> =
                    results.iter().map(|triple| *values[triple[0]].insert(printer.fresh())).collect();
                printer.node("If", &[condition], &outputs, branches.into());
            }
        }
    }
    Ok(())
}
