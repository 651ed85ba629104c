//! An export's own README.

use super::Format;
use super::controller::{Controller, Role};
use super::manifest::meaning;
use super::text::markdown;
use crate::ros::Wiring;

fn table(header: &str, rows: impl Iterator<Item = Vec<String>>) -> String {
    let rows: String = rows
        .map(|cells| {
            format!("| {} |\n", cells.iter().map(|cell| markdown(cell)).collect::<Vec<_>>().join(" | "))
        })
        .collect();
    format!("| {header} |\n|{}\n{rows}", "---|".repeat(header.split('|').count()))
}

pub(super) fn page(
    name: &str,
    format: Format,
    controller: &Controller<'_>,
    wiring: Option<&Wiring>,
    (check, warnings): (&str, &[String]),
) -> String {
    let usage = match format {
        Format::Onnx => include_str!("../../runtime/readme/onnx.md"),
        Format::C => include_str!("../../runtime/readme/c.md"),
        Format::Ros2 => include_str!("../../runtime/readme/ros2.md"),
    };
    let rate = controller.contract.rate_hz;
    let mut page =
        format!("# {name}\n\nA policy that Rollcage exported. It takes {rate} steps a second.\n\n");
    page.extend(warnings.iter().map(|warning| format!("**Warning:** {}.\n\n", markdown(warning))));
    page += &format!(
        "This replays what the trainer recorded, and fails if the export acts otherwise:\n\n```sh\n{check}\n```\n\n"
    );
    page += &usage.replace("rcname", name);
    if controller.outputs.question.is_some() {
        page += include_str!("../../runtime/readme/vla.md");
    }

    if let Some(wiring) = wiring {
        let read = wiring.readers.iter().map(|reader| {
            let inputs: Vec<&str> = reader.feeds.iter().map(|feed| feed.input.as_str()).collect();
            vec![
                reader.topic.clone(),
                reader.message.type_name().join("/"),
                "In".to_owned(),
                inputs.join(", "),
            ]
        });
        let written = wiring.writers.iter().map(|writer| {
            let names: Vec<&str> =
                writer.commands.iter().map(|at| controller.onboard.orders[*at].name.as_str()).collect();
            vec![
                writer.topic.to_owned(),
                writer.message.type_name().join("/"),
                "Out".to_owned(),
                names.join(", "),
            ]
        });
        page += &format!("\n## Topics\n\n{}", table("Topic | Type | Way | Carries", read.chain(written)));
    }
    let inputs = controller.inputs.iter().map(|port| {
        let sensor =
            if let Role::Sensor(at) = port.role { Some(&controller.onboard.inputs[at]) } else { None };
        let (unit, frame) = sensor.map_or(("", ""), |input| (input.unit, input.frame.unwrap_or_default()));
        let shape: Vec<String> = port.shape.iter().map(usize::to_string).collect();
        vec![
            port.name.clone(),
            shape.join(" × "),
            unit.to_owned(),
            frame.to_owned(),
            meaning(controller, port),
        ]
    });
    let commands = controller.onboard.orders.iter().map(|order| {
        let number = |value: Option<f64>| value.map_or(String::new(), |value| (value as f32).to_string());
        vec![
            order.name.clone(),
            order.unit.clone(),
            number(Some(order.rest)),
            number(order.kp),
            number(order.kd),
        ]
    });
    page += "\n## Inputs\n\nz is up, x is forward, and a quaternion is w, x, y, z.\n\n";
    page += &table("Input | Shape | Unit | Frame | Meaning", inputs);
    page += "\n## Commands\n\nGive each servo the gains that it had in training.\n\n";
    page + &table("Command | Unit | At rest | kp | kd", commands)
}
