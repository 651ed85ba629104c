//! A circuit as operations on vectors. Gates of one kind that do not depend on one another share an operation.

use std::collections::BTreeMap;
use std::f32::consts::PI;

use indexmap::IndexMap;
use rollcage_kernels::{Circuit, Operation, Wire};

use super::printer::{Id, Printer};
use super::proto::{BOOL, FLOAT};

/// An entry of a vector of this size.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub(super) tensor: Id,
    pub(super) size: usize,
    pub(super) entry: usize,
}

/// Where each wire of a printed circuit is.
pub(super) struct Wires<'a> {
    printer: &'a mut Printer,
    inputs: Vec<Place>,
    gates: Vec<Option<Place>>,
}

impl<'a> Wires<'a> {
    pub(super) fn new(printer: &'a mut Printer, circuit: &Circuit, inputs: Vec<Place>) -> Self {
        let (mut depths, mut groups) = (Vec::new(), BTreeMap::<_, Vec<usize>>::new());
        for (gate, ((operation, arguments), needed)) in circuit.gates.iter().zip(circuit.needed()).enumerate()
        {
            let depth =
                |wire: &Wire| if let Wire::Gate(earlier) = wire { depths[*earlier] + 1 } else { 0_usize };
            depths.push(arguments.iter().map(depth).max().unwrap_or(0));
            if needed {
                groups.entry((depths[gate], *operation)).or_default().push(gate);
            }
        }
        let mut wires = Self { printer, inputs, gates: vec![None; circuit.gates.len()] };
        for ((_, operation), gates) in groups {
            let arguments: Vec<Id> = (0..circuit.gates[gates[0]].1.len())
                .map(|at| {
                    wires.gather(&gates.iter().map(|gate| circuit.gates[*gate].1[at]).collect::<Vec<_>>())
                })
                .collect();
            let (tensor, size) = (apply(wires.printer, operation, &arguments), gates.len());
            gates
                .into_iter()
                .enumerate()
                .for_each(|(entry, gate)| wires.gates[gate] = Some(Place { tensor, size, entry }));
        }
        wires
    }

    /// A vector of these wires.
    pub(super) fn gather(&mut self, wires: &[Wire]) -> Id {
        let constant = |wire: &Wire| if let Wire::Constant(value) = wire { Some(*value) } else { None };
        let constants: Vec<f32> = wires.iter().filter_map(constant).collect();
        let (size, mut entries) = (constants.len(), 0..);
        let fixed = (size > 0).then(|| self.printer.reals(&[size], &constants));
        let (mut starts, mut total, mut picks) = (IndexMap::new(), 0, Vec::new());
        for wire in wires {
            let place = match *wire {
                Wire::Constant(_) => {
                    fixed.zip(entries.next()).map(|(tensor, entry)| Place { tensor, size, entry })
                }
                Wire::Input(input) => Some(self.inputs[input]),
                Wire::Gate(gate) => self.gates[gate],
            };
            let place = place.expect("a gate is printed before those that read it");
            let start = *starts.entry(place.tensor).or_insert_with(|| {
                total += place.size;
                total - place.size
            });
            picks.push(start + place.entry);
        }
        let joined = self.printer.concat(&starts.into_keys().collect::<Vec<_>>(), 0);
        if picks.iter().copied().eq(0..total) {
            return joined;
        }
        let picks = self.printer.ints(&picks);
        self.printer.op("Gather", &[joined, picks])
    }
}

fn apply(printer: &mut Printer, operation: Operation, arguments: &[Id]) -> Id {
    let first = arguments[0];
    let condition = match operation {
        Operation::Less => printer.op("Less", arguments),
        Operation::LessEqual => printer.op("LessOrEqual", arguments),
        Operation::Equal => printer.op("Equal", arguments),
        Operation::Not => printer.by("Equal", first, 0.0),
        Operation::IsFinite => {
            let size = printer.op("Abs", &[first]);
            printer.by("Less", size, f32::INFINITY)
        }
        Operation::MulAdd => {
            let product = printer.op("Mul", &arguments[..2]);
            return printer.op("Add", &[product, arguments[2]]);
        }
        Operation::Select => {
            let condition = printer.cast(first, BOOL);
            return printer.op("Where", &[condition, arguments[1], arguments[2]]);
        }
        Operation::Truncate => {
            let choices =
                [printer.by("Less", first, 0.0), printer.op("Ceil", &[first]), printer.op("Floor", &[first])];
            return printer.op("Where", &choices);
        }
        Operation::Atan2 => return atan2(printer, first, arguments[1]),
        Operation::Ln => return printer.op("Log", arguments),
        // The others have the same names in ONNX.
        _ => return printer.op(&format!("{operation:?}"), arguments),
    };
    printer.cast(condition, FLOAT)
}

fn atan2(printer: &mut Printer, y: Id, x: Id) -> Id {
    let across = printer.op("Abs", &[x]);
    let across = printer.by("Max", across, f32::MIN_POSITIVE);
    let slope = printer.op("Div", &[y, across]);
    let ahead = printer.op("Atan", &[slope]);
    let choices = [printer.by("Less", y, 0.0), printer.reals(&[], &[-PI]), printer.reals(&[], &[PI])];
    let half_turn = printer.op("Where", &choices);
    let choices = [printer.by("Less", x, 0.0), printer.op("Sub", &[half_turn, ahead]), ahead];
    printer.op("Where", &choices)
}
