//! What a C program sees of a controller: its header, its tables, and its self-check.

use super::source::list;
use crate::export::controller::{Controller, Role};
use crate::export::manifest::meaning;
use crate::export::text::{c_comment, c_string, identifiers};
use crate::export::vectors::{TOLERANCE, Vectors};

/// Fills in a template in one pass, so that nothing that goes in is taken for a blank.
pub(super) fn fill(template: &str, name: &str, parts: &[(&str, &str)]) -> String {
    let named = template.replace("rcname", name).replace("RCNAME", &name.to_ascii_uppercase());
    let blank = |piece: &str| parts.iter().find(|part| part.0.trim_matches('@') == piece).map(|part| part.1);
    named.split('@').map(|piece| blank(piece).unwrap_or(piece).to_owned()).collect()
}

/// Each input's name in C.
pub(super) fn fields(controller: &Controller<'_>) -> Vec<String> {
    identifiers(controller.inputs.iter().map(|port| port.name.as_str()))
}

/// The joints that the inputs list.
fn joints<'a>(controller: &'a Controller<'_>) -> &'a [String] {
    controller.onboard.inputs.first().map_or(&[], |input| &input.joints)
}

pub(super) fn header(name: &str, controller: &Controller<'_>, work: usize) -> String {
    let (sizes, mut inputs) = (&controller.plan.sizes, String::new());
    for (port, field) in controller.inputs.iter().zip(fields(controller)) {
        let unit = match port.role {
            Role::Sensor(at) => {
                let input = &controller.onboard.inputs[at];
                format!(
                    " [{}]{}",
                    input.unit,
                    input.frame.map_or(String::new(), |frame| format!(", {frame} frame"))
                )
            }
            _ => String::new(),
        };
        let about = c_comment(&format!("{}{unit}. {}", port.name, meaning(controller, port)));
        inputs += &format!("    /* {about} */\n    float {field}[{}];\n", port.size());
    }
    if inputs.is_empty() {
        inputs += "    char unused;\n";
    }
    let commands: String = (controller.onboard.orders.iter().enumerate())
        .map(|(at, order)| {
            format!("     *   {at}: {}\n", c_comment(&format!("{} [{}]", order.name, order.unit)))
        })
        .collect();
    let counts = [
        sizes[controller.outputs.action],
        sizes[controller.outputs.commands],
        joints(controller).len(),
        sizes[controller.state],
        work,
    ];
    let [actions, count, joints, state, work] = counts.map(|count| count.to_string());
    let parts = [
        ("@RATE@", &*format!("{:?}f", controller.contract.rate_hz)),
        ("@ACTIONS@", &actions),
        ("@COUNT@", &count),
        ("@JOINTS@", &joints),
        ("@STATE@", &state),
        ("@WORK@", &work),
        ("@INPUTS@", &inputs),
        ("@COMMANDS@", &commands),
    ];
    fill(include_str!("../../../runtime/c/policy.h"), name, &parts)
}

/// The definitions of what the header declares.
pub(super) fn tables(name: &str, controller: &Controller<'_>) -> String {
    let orders = &controller.onboard.orders;
    let names = |table: &str, names: Vec<&String>| {
        let literals: String = names.into_iter().map(|name| c_string(name) + ", ").collect();
        format!("const char *const {name}_{table}[] = {{{literals}0}};\n")
    };
    let numbers = |table: &str, number: fn(&rollcage_envs::Order) -> Option<f64>| {
        format!(
            "const float {name}_{table}[] = {};\n",
            list(orders.iter().map(|order| number(order).unwrap_or(0.0) as f32))
        )
    };
    [
        names("joint_names", joints(controller).iter().collect()),
        names("command_names", orders.iter().map(|order| &order.name).collect()),
        numbers("rest", |order| Some(order.rest)),
        numbers("kp", |order| order.kp),
        numbers("kd", |order| order.kd),
    ]
    .concat()
}

/// `test_vectors.h` and `self_check.c`.
pub(in crate::export) fn check(
    name: &str,
    controller: &Controller<'_>,
    vectors: &Vectors,
) -> [(String, String); 2] {
    let row = |values: &Vec<f32>| list(values.iter().copied());
    let mut records = String::new();
    for record in &vectors.records {
        let inputs = if record.inputs.is_empty() {
            "0".to_owned()
        } else {
            record.inputs.iter().map(row).collect::<Vec<_>>().join(", ")
        };
        records += &format!(
            "{{{}, {{{inputs}}}, {{{}, {}}}}},\n",
            u8::from(record.first),
            row(&record.commands),
            row(&record.action)
        );
    }
    let parts = [
        ("@TOLERANCE@", &*format!("{TOLERANCE:?}f")),
        ("@TIES@", &vectors.ties.to_string()),
        ("@START@", &controller.action_start().to_string()),
        ("@RECORDS@", &records),
    ];
    [
        ("test_vectors.h".to_owned(), fill(include_str!("../../../runtime/c/test_vectors.h"), name, &parts)),
        ("self_check.c".to_owned(), fill(include_str!("../../../runtime/c/self_check.c"), name, &[])),
    ]
}
