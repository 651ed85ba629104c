//! Writes `docs/scenario.md` from the settings' own descriptions, and checks that it is up to date.

use std::fmt::Write;

use rollcage_envs::{TaskConfig, Terms, functions};
use rollcage_sim::articulated::PARAMETERS;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::Value;

use super::{FORMAT, Scenario, Settings, shipped};

fn generator() -> SchemaGenerator {
    SchemaSettings::default().with(|settings| settings.inline_subschemas = true).into_generator()
}

fn schema<T: JsonSchema>() -> Value {
    generator().into_root_schema_for::<T>().to_value()
}

fn about(schema: &Value) -> String {
    schema["description"].as_str().unwrap_or_default().replace('\n', " ")
}

fn properties(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    schema["properties"].as_object().into_iter().flatten()
}

fn choices(schema: &Value) -> impl Iterator<Item = &Value> {
    let schema = if schema["anyOf"][1]["type"] == "null" { &schema["anyOf"][0] } else { schema };
    schema["oneOf"].as_array().into_iter().flatten()
}

fn type_name(schema: &Value) -> String {
    let kind = schema["type"].as_str().or(schema["type"][0].as_str());
    match (kind, schema["minItems"].as_u64()) {
        (Some("array"), Some(count)) => format!("{count} numbers"),
        (Some("array"), None) => format!("array of {}", type_name(&schema["items"])),
        (Some("object"), _) => "table".to_owned(),
        (Some(kind), _) => kind.to_owned(),
        (None, _) if schema["anyOf"].is_array() => {
            let kinds =
                schema["anyOf"].as_array().into_iter().flatten().filter(|kind| kind["type"] != "null");
            kinds.map(type_name).collect::<Vec<_>>().join(" or ")
        }
        (None, _) => "string".to_owned(),
    }
}

fn rows(page: &mut String, prefix: &str, table: &Value) {
    for (key, schema) in properties(table) {
        let named = (format!("{key}.NAME"), &schema["additionalProperties"]);
        if let Some((key, inner)) =
            [(key.clone(), schema), named].iter().find(|(_, inner)| inner["properties"].is_object())
        {
            writeln!(page, "| `{prefix}{key}` | table | | {} |", about(schema)).unwrap();
            rows(page, &format!("{prefix}{key}."), inner);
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
    for (name, outer) in
        properties(schema).filter(|(_, schema)| type_name(schema) == "table" && !about(schema).is_empty())
    {
        let (mut title, mut table) = (name.clone(), outer);
        while table["additionalProperties"].is_object() {
            table = &table["additionalProperties"];
            title += if table["additionalProperties"].is_object() { ".GROUP" } else { ".NAME" };
        }
        writeln!(page, "\n### `{title}`\n\n{}", about(outer)).unwrap();
        if table["properties"].is_object() {
            *page += &format!("\n{HEADER}");
            if table["properties"]["inertia"].is_object() && name == "robot" {
                let kind =
                    format!("kind = {}", choices(&table["properties"]["kind"]).next().unwrap()["const"]);
                let presets = shipped::ROBOTS.iter().filter(|(_, text)| text.contains(&kind));
                let presets: Vec<String> = presets.map(|(name, _)| format!("`\"{name}\"`")).collect();
                let meaning = "Sets a shipped robot's keys, before those beside it";
                writeln!(page, "| `preset` | string | | {meaning}: {}. |", presets.join(" or ")).unwrap();
            }
            rows(page, "", table);
        }
    }
}

/// A table of those of a shipped scenario's quantities that are `wanted`.
fn listed(scenario: &str, wanted: impl Fn(&str) -> bool) -> String {
    let mut table =
        "| Name | Size | Unit | Frame | On board | Meaning |\n|---|---|---|---|---|---|\n".to_owned();
    let scenario = Scenario::load(scenario, &[], &Terms::default()).unwrap();
    for (name, quantity, size) in scenario.model().quantities() {
        let (name, on_board) =
            (name.replace("goal.", "COMMAND."), if quantity.privileged { "" } else { "yes" });
        let (unit, frame, meaning) = (quantity.unit, quantity.frame.unwrap_or_default(), &quantity.meaning);
        if wanted(name.split('.').next().unwrap()) {
            writeln!(table, "| `{name}` | {size} | {unit} | {frame} | {on_board} | {meaning} |").unwrap();
        }
    }
    table
}

fn quantities() -> String {
    let of_quadrotor = |group: &str| ["base", "rotors", "air", "sensor"].contains(&group);
    let mut page = format!(
        "\n## Quantities\n\nA real robot can know those that are marked on board. Sizes are for four rotors.\n\
         Those that come with an [end effector](articulated.md#quantities), a [tabletop](tabletop.md#the-catalogue),\n\
         [obstacles](courses.md#obstacles) or [gates](courses.md#gates) are listed on their pages.\n\n{}\
         | `robot.KEY` | | | | | This world's value of any number in a quadrotor's `robot`, of one that a car can randomise, or of an articulated robot's `randomize.KEY`. |\n\
         | `curriculum.NAME` | 1 | | | | The curriculum's present value. |\n\
         | `failed`, `succeeded` | 1 | | | | Conditions, for rewards and metrics only: the episode has just ended that way. |\n\
         | `pi` | 1 | | | yes | π. |\n\n### Of a quadrotor\n\n{}\n### Of an articulated robot\n\n\
         Sizes are for the shipped quadruped. `joints.*` are the robot's hinges and slides, in its file's order.\n\n{}\
         | `sensor.NAME` | | | | by its kind | A sensor of the model's file. |\n\
         | `state.act` | | mixed | | | The actuators' activations, if any has one. |\n\
         \n### Of the parts of a scene\n\nWrite `body.NAME.position`, or `body[\"PATTERN\"].position` for the values of all \
         that match, one after another. Only those of joints are on board, but for their accelerations.\n\n\
         | Name | Of | Unit | Frame | Meaning |\n|---|---|---|---|---|\n",
        listed("quadrotor-hover", |group| !of_quadrotor(group) && group != "robot" && group != "curriculum"),
        listed("quadrotor-hover", of_quadrotor),
        listed("quadruped-stand", |group| ["base", "joints", "imu", "state"].contains(&group)),
    );
    let mut kinds = indexmap::IndexMap::<_, Vec<String>>::new();
    for [kind, name, unit, frame, meaning] in TaskConfig::part_quantities() {
        let kind = if kind == "contact" {
            "`contact[\"A\"]`, `contact[\"A\", \"B\"]`".to_owned()
        } else {
            format!("`{kind}`")
        };
        kinds.entry([name, unit, frame, meaning]).or_default().push(kind);
    }
    for ([name, unit, frame, meaning], kinds) in kinds {
        writeln!(page, "| `{name}` | {} | {unit} | {frame} | {meaning} |", kinds.join(", ")).unwrap();
    }
    let of_car = |group: &str| {
        ["base", "car", "route", "road", "junction", "agents", "leader", "infractions"].contains(&group)
    };
    page += "\n### Of `twist`, `feet` and `terrain`\n\nSizes are for `quadruped-terrain`.\n\n";
    page += &listed("quadruped-terrain", |group| ["twist", "feet", "terrain"].contains(&group));
    page += "\n### Of a swarm\n\nSizes are for two neighbours.\n\n";
    page += &listed("quadrotor-swarm", |group| group == "swarm");
    page + "\n### Of a car\n\nSizes are for `drive-selfplay`.\n\n" + &listed("drive-selfplay", of_car)
}

fn page() -> String {
    let mut page = format!(
        "# Scenario reference\n\n<!-- Written by `cargo xtask docs` from the source. Do not edit. -->\n\n\
         Every key, quantity, function and built-in term. [Tasks](tasks.md) explains how they fit together.\n\n## Keys\n\n{HEADER}\
         | `format` | integer | `{FORMAT}` | The version of the scenario format. |\n\
         | `extends` | string | | A file, from this one's folder, or a shipped scenario, whose settings this one changes. |\n\
         | `remove` | array of string | | Inherited keys to drop first, such as `\"rewards.calm\"`. |\n\
         | `seed` | integer | `0` | {} |\n\
         | `start_from` | string | | {} |\n\
         | `instruction` | string | | {} |\n",
        about(&schema::<Settings>()["properties"]["seed"]),
        about(&schema::<Settings>()["properties"]["start_from"]),
        about(&schema::<TaskConfig>()["properties"]["instruction"]),
    );
    tables(&mut page, &schema::<TaskConfig>());
    tables(&mut page, &schema::<Settings>());
    for (robot, schema) in
        ["a quadrotor", "an articulated robot"].into_iter().zip(TaskConfig::robot_schemas(generator))
    {
        writeln!(page, "\n## Keys of {robot}").unwrap();
        tables(&mut page, &schema);
    }
    page += "\n## Keys of a car\n";
    tables(&mut page, &TaskConfig::car_schema(generator()));
    page += "\n## Parameters of an articulated robot\n\nWhat `randomize` can draw. Without `names`, it is drawn for each of the \
             robot's parts that has it. A geom is named by its own name or its body's, and an actuator by its own or its \
             joint's. A slide has N and m for N·m and rad.\n\n| Parameter | Unit | Meaning |\n|---|---|---|\n";
    PARAMETERS
        .iter()
        .for_each(|(name, unit, meaning)| writeln!(page, "| `{name}` | {unit} | {meaning} |").unwrap());

    page += &quantities();
    page += "\n## Functions\n\n| Call | Result |\n|---|---|\n";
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

#[test]
fn the_reference_has_every_table() {
    let page = page();
    for schema in [schema::<TaskConfig>(), schema::<Settings>()] {
        for (name, _) in properties(&schema) {
            let forms = [format!("### `{name}`"), format!("### `{name}."), format!("| `{name}` |")];
            assert!(forms.iter().any(|form| page.contains(form)), "`{name}` needs a description");
        }
    }
}
