//! `rollcage eval --sweep`.

use miette::{Result, bail, miette};
use rollcage_envs::Terms;
use serde_json::{Value, json};

use super::eval::{Arguments, Trial};
use super::scoring::Engine;
use super::{Options, Outcome};
use crate::files::{extension, write_whole};
use crate::report::{Curve, Panel, Summary, plots};

const MOST_VALUES: usize = 100;

/// A list of TOML values or of plain words, or `FROM:TO:COUNT`.
fn values(text: &str) -> Option<Vec<toml::Value>> {
    if let [from, to, count] =
        text.split(':').map(|part| part.trim().parse::<f64>().ok()).collect::<Vec<_>>()[..]
    {
        let (from, to, count) = (
            from?,
            to?,
            count.filter(|count| count.fract() == 0.0 && (2.0..=MOST_VALUES as f64).contains(count))?,
        );
        // Twelve digits leave 0.3, and not 0.30000000000000004.
        let value = |at: usize| {
            format!("{:.11e}", from + (to - from) * at as f64 / (count - 1.0))
                .parse()
                .ok()
                .map(toml::Value::Float)
        };
        return (0..count as usize).map(value).collect();
    }
    let word = |word: &str| word.starts_with(char::is_alphabetic).then(|| word.into());
    match format!("[{text}]").parse() {
        Ok(toml::Value::Array(values)) => Some(values),
        _ => text.split(',').map(str::trim).map(word).collect(),
    }
}

/// Where a value is along the plot: a number, or an array of one number over and over.
fn place(value: &toml::Value) -> Option<f64> {
    match value {
        toml::Value::Array(all) => {
            all.first().filter(|first| all.iter().all(|one| one == *first)).and_then(place)
        }
        _ => value.as_float().or(value.as_integer().map(|whole| whole as f64)),
    }
}

/// The key and the values of a `--sweep`.
pub(super) fn parse(sweep: &str) -> Result<(&str, Vec<toml::Value>)> {
    let parsed = sweep.split_once('=').and_then(|(key, text)| Some((key.trim(), values(text)?)));
    parsed.filter(|(_, values)| (2..=MOST_VALUES).contains(&values.len())).ok_or_else(|| {
        let help = "write it as robot.mass=0.02,0.03,0.04 or as robot.mass=0.02:0.04:3";
        miette!(help = help, "--sweep needs a key and from 2 to {MOST_VALUES} values")
    })
}

/// Text as it can stand in a file's name.
pub(super) fn plain(text: &str) -> String {
    text.replace(|letter: char| !letter.is_ascii_alphanumeric() && !"._-".contains(letter), "_")
}

pub(super) fn run(sweep: &str, arguments: &Arguments, options: &Options, terms: &Terms) -> Result<Outcome> {
    let (key, values) = parse(sweep)?;
    let path = arguments.plot.clone().unwrap_or_else(|| format!("sweep-{}.svg", plain(key)).into());
    if extension(&path) != "svg" {
        bail!("--plot writes SVG, so {} should end in .svg", path.display());
    }
    let open = |value: &toml::Value| {
        let overrides = [&options.overrides[..], &[format!("{key}={value}")]].concat();
        Trial::open(arguments, &Options { overrides, ..options.clone() }, terms)
    };
    // A bad value is refused before any time goes into the others.
    let trials = values.iter().map(open).collect::<Result<Vec<_>>>()?;
    let devices = options.asked_devices()?;
    let engines = [("native", Engine::Native), ("rapier", Engine::Rapier)];
    let engines = &engines[..1 + usize::from(arguments.engine == Engine::Rapier)];
    let measure = |trial: &Trial| engines.iter().map(|engine| trial.summary(&devices, engine.1)).collect();
    let results: Vec<Vec<Summary>> = trials.iter().map(measure).collect::<Result<_>>()?;

    let places: Option<Vec<f64>> = values.iter().map(place).collect();
    let across = if places.is_some() { key.to_owned() } else { format!("{key}, by its place in the list") };
    let places = places.unwrap_or_else(|| (1..=values.len()).map(|at| at as f64).collect());
    let curve = |(at, (name, _)): (usize, &(&str, Engine))| {
        let mut all: Vec<(f64, &Summary)> =
            places.iter().copied().zip(results.iter().map(|row| &row[at])).collect();
        all.sort_by(|first, second| first.0.total_cmp(&second.0));
        let points = all.iter().map(|(place, summary)| (*place, 100.0 * summary.success_rate)).collect();
        Curve {
            name: (*name).to_owned(),
            points,
            ranges: all.iter().map(|(_, summary)| summary.success_interval.map(|end| 100.0 * end)).collect(),
        }
    };
    let panel = Panel {
        labels: [across, "success (%), with its 95% interval".to_owned()],
        curves: engines.iter().enumerate().map(curve).collect(),
    };
    devices.ranks.lead(|| write_whole(&path, plots(&[panel])?.as_bytes()))?;

    let width = values.iter().map(|value| value.to_string().len()).fold(key.len(), usize::max);
    let line = |first: &str, cells: Vec<String>| {
        format!(
            "  {first:<width$}  {}\n",
            cells.iter().map(|cell| format!("{cell:<26}")).collect::<String>().trim_end()
        )
    };
    let mut text = format!("Success in {} episodes, with its 95% interval:\n", results[0][0].episodes);
    text += &line(key, engines.iter().map(|engine| engine.0.to_owned()).collect());
    text.extend(
        values
            .iter()
            .zip(&results)
            .map(|(value, row)| line(&value.to_string(), row.iter().map(Summary::success).collect())),
    );
    let point = |(value, row): (&toml::Value, &Vec<Summary>)| {
        let mut point = json!(row.last());
        point["value"] = json!(value);
        if let [native, _] = &row[..] {
            point["native"] = json!(native);
        }
        point
    };
    let points: Value = values.iter().zip(&results).map(point).collect();
    Ok(Outcome::new(
        json!({ "key": key, "sweep": points, "plot": path }),
        text + &format!("The plot is {}.", path.display()),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_a_list_or_a_range() {
        let shown = |text: &str| values(text).map(|all| toml::Value::Array(all).to_string());
        assert_eq!(shown("0.1:0.4:4").unwrap(), "[0.1, 0.2, 0.3, 0.4]");
        assert_eq!(shown("[1, 1], [2, 2]").unwrap(), "[[1, 1], [2, 2]]");
        assert_eq!(shown("euler, rk4").unwrap(), r#"["euler", "rk4"]"#);
        assert_eq!(["1:2:0.5", "1;2", "0,1x"].map(shown), [None, None, None]);
    }
}
