//! Writes `docs/scenario.md` from the settings' own descriptions, and checks that it is up to date.

use std::fmt::Write;

use rollcage_envs::{TaskConfig, Terms, functions};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::Value;

use super::{FORMAT, Scenario, Settings, shipped};

fn schema<T: JsonSchema>() -> Value {
    SchemaSettings::default()
        .with(|settings| settings.inline_subschemas = true)
        .into_generator()
        .into_root_schema_for::<T>()
        .to_value()
}

fn about(schema: &Value) -> String {
    schema["description"].as_str().unwrap_or_default().replace('\n', " ")
}

fn properties(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    schema["properties"].as_object().into_iter().flatten()
}

fn choices(schema: &Value) -> impl Iterator<Item = &Value> {
    schema["oneOf"].as_array().into_iter().flatten()
}

fn type_name(schema: &Value) -> String {
    let kind = schema["type"].as_str().or(schema["type"][0].as_str());
    match (kind, schema["minItems"].as_u64()) {
        (Some("array"), Some(count)) => format!("{count} numbers"),
        (Some("array"), None) => format!("array of {}", type_name(&schema["items"])),
        (Some("object"), _) => "table".to_owned(),
        (Some(kind), _) => kind.to_owned(),
        (None, _) if schema["anyOf"].is_array() => "number or string".to_owned(),
        (None, _) => "string".to_owned(),
    }
}

fn rows(page: &mut String, prefix: &str, table: &Value) {
    for (key, schema) in properties(table) {
        if schema["properties"].is_object() {
            writeln!(page, "| `{prefix}{key}` | table | | {} |", about(schema)).unwrap();
            rows(page, &format!("{prefix}{key}."), schema);
            continue;
        }
        let default = match &schema["default"] {
            _ if table["required"].as_array().is_some_and(|keys| keys.contains(&key.as_str().into())) => {
                "required".to_owned()
            }
            Value::Null => String::new(),
            value => format!("`{}`", value.to_string().replace(',', ", ")),
        };
        let choices: String = choices(schema)
            .chain(choices(&schema["items"]))
            .map(|choice| format!("<br>`{}`: {}", choice["const"], about(choice)))
            .collect();
        writeln!(
            page,
            "| `{prefix}{key}` | {} | {default} | {}{choices} |",
            type_name(schema),
            about(schema)
        )
        .unwrap();
    }
}

const HEADER: &str = "| Key | Type | Default | Meaning |\n|---|---|---|---|\n";

fn tables(page: &mut String, schema: &Value) {
    for (name, outer) in properties(schema).filter(|(_, schema)| schema["type"] == "object") {
        let (mut title, mut table) = (name.clone(), outer);
        while table["additionalProperties"].is_object() {
            table = &table["additionalProperties"];
            title += if table["additionalProperties"].is_object() { ".GROUP" } else { ".NAME" };
        }
        writeln!(page, "\n### `{title}`\n\n{}", about(outer)).unwrap();
        if table["properties"].is_object() {
            *page += &format!("\n{HEADER}");
            if name == "robot" {
                let presets: Vec<String> =
                    shipped::names(shipped::ROBOTS).map(|name| format!("`\"{name}\"`")).collect();
                let meaning = "Sets a shipped robot's keys, before those beside it";
                writeln!(page, "| `preset` | string | | {meaning}: {}. |", presets.join(" or ")).unwrap();
            }
            rows(page, "", table);
        }
    }
}

fn page() -> String {
    let mut page = format!(
        "# Scenario reference\n\n<!-- Written by `cargo xtask docs` from the source. Do not edit. -->\n\n\
         Every key, quantity, function and built-in term. [Tasks](tasks.md) explains how they fit together.\n\n## Keys\n\n{HEADER}\
         | `format` | integer | `{FORMAT}` | The version of the scenario format. |\n\
         | `extends` | string | | A file, from this one's folder, or a shipped scenario, whose settings this one changes. |\n\
         | `remove` | array of string | | Inherited keys to drop first, such as `\"rewards.calm\"`. |\n\
         | `seed` | integer | `0` | {} |\n",
        about(&schema::<Settings>()["properties"]["seed"]),
    );
    tables(&mut page, &schema::<TaskConfig>());
    tables(&mut page, &schema::<Settings>());

    page += "\n## Quantities\n\nSizes are for four rotors. A real robot can know those that are marked on board.\n\n\
             | Name | Size | Unit | Frame | On board | Meaning |\n|---|---|---|---|---|---|\n";
    let hover = Scenario::load("quadrotor-hover", &[], &Terms::default()).unwrap();
    for (name, quantity, size) in
        hover.model().quantities().into_iter().filter(|quantity| !quantity.0.starts_with("robot."))
    {
        let (name, on_board) =
            (name.replace("goal.", "COMMAND."), if quantity.privileged { "" } else { "yes" });
        let (unit, frame, meaning) = (quantity.unit, quantity.frame.unwrap_or_default(), &quantity.meaning);
        writeln!(page, "| `{name}` | {size} | {unit} | {frame} | {on_board} | {meaning} |").unwrap();
    }
    page += "| `robot.KEY` | | | | | This world's value of any number in `robot`. |\n\
             | `curriculum.NAME` | 1 | | | | The curriculum's present value. |\n\
             | `failed`, `succeeded` | 1 | | | | Conditions, for rewards and metrics only: the episode has just ended that way. |\n\
             | `pi` | 1 | | | yes | π. |\n\n## Functions\n\n| Call | Result |\n|---|---|\n";
    functions().for_each(|(usage, meaning)| writeln!(page, "| `{usage}` | {meaning} |").unwrap());

    page += "\n## Built-in terms\n";
    for (name, schema) in Terms::builtin_schemas() {
        writeln!(page, "\n### `{name}`\n\n{}", about(&schema)).unwrap();
        if properties(&schema).next().is_some() {
            page += &format!("\n{HEADER}");
            rows(&mut page, "params.", &schema);
        }
    }
    page
}

#[test]
fn the_reference_is_up_to_date() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/scenario.md");
    if std::env::var_os("ROLLCAGE_WRITE_DOCS").is_some() {
        std::fs::write(path, page()).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == page(),
        "docs/scenario.md is stale; run `cargo xtask docs`"
    );
}
