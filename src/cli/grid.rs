//! `rollcage train --sweep`: a run for each combination of some settings' values.

use std::collections::HashSet;

use miette::{Result, WrapErr, bail};
use rollcage_envs::Terms;
use serde_json::{Value, json};

use super::signals::Signals;
use super::train::{self, Arguments};
use super::{Options, Outcome, aligned, shards, sweep, tell};

const MOST_RUNS: usize = 10_000;

/// One run's folder within the sweep's, and its overrides.
#[derive(Clone, Default)]
struct Point {
    name: String,
    overrides: Vec<String>,
}

/// A value as a folder's name has it. A range gives reals, even for a seed.
fn label(value: &toml::Value) -> String {
    let text = match value {
        toml::Value::Float(number) => number.to_string(),
        toml::Value::String(text) => text.clone(),
        other => other.to_string().replace(' ', ""),
    };
    sweep::plain(text.trim_matches(['[', ']']))
}

/// The last sweep's values change fastest.
fn points(sweeps: &[String]) -> Result<Vec<Point>> {
    let (mut points, mut keys) = (vec![Point::default()], HashSet::new());
    for sweep in sweeps {
        let (key, values) = sweep::parse(sweep)?;
        if !keys.insert(key) {
            bail!("`{key}` is swept twice");
        }
        if values.iter().map(label).collect::<HashSet<_>>().len() < values.len() {
            bail!("two values of `{key}` would have the same folder");
        }
        if points.len() * values.len() > MOST_RUNS {
            bail!("a sweep has at most {MOST_RUNS} runs");
        }
        let with = |point: &Point, value: &toml::Value| Point {
            name: format!("{},{}={}", point.name, sweep::plain(key), label(value))
                .trim_start_matches(',')
                .to_owned(),
            overrides: [&point.overrides[..], &[format!("{key}={value}")]].concat(),
        };
        points = points.iter().flat_map(|point| values.iter().map(move |value| with(point, value))).collect();
    }
    Ok(points)
}

pub(super) fn run(
    arguments: &Arguments,
    options: &Options,
    terms: &Terms,
    signals: &Signals,
) -> Result<Outcome> {
    let (points, folder) = (points(&arguments.sweep)?, arguments.out.as_ref().expect("a sweep requires it"));
    let own: Vec<&Point> =
        shards::chosen(arguments.only, points.len())?.map(|number| &points[number]).collect();
    let set_up = |point: &Point| {
        let (mut arguments, mut options) = (arguments.clone(), options.clone());
        (arguments.out, arguments.resume) = (Some(folder.join(&point.name)), true);
        options.overrides.extend(point.overrides.iter().cloned());
        (arguments, options)
    };
    // A bad value is refused before any time goes into the others.
    for point in own.iter().skip(1) {
        let checked = set_up(point).1.scenario(&arguments.scenario, terms);
        checked.wrap_err_with(|| format!("cannot train {}", point.name))?;
    }

    let (mut runs, mut lines, mut code) = (Vec::new(), Vec::new(), 0);
    for point in own {
        let (arguments, options) = set_up(point);
        let mut train = || -> Result<Value> {
            let plan = train::plan(&arguments, &options, terms)?;
            if let Some(earlier) =
                options.place.ranks.lead(|| plan.finished().map(|run| run.evaluation()).transpose())?
            {
                tell(&format!("{} is finished already.", point.name));
                return Ok(earlier);
            }
            let mut outcome = train::follow(plan, &arguments, &options, terms, signals)?;
            code = outcome.code;
            Ok(outcome.json["eval"].take())
        };
        let eval = train().wrap_err_with(|| format!("cannot train {}", point.name))?;
        let success = eval["success_rate"].as_f64().map(|rate| format!("{:.1}% success", 100.0 * rate));
        lines.push([point.name.clone(), success.unwrap_or("stopped".to_owned())]);
        runs.push(json!({ "run": folder.join(&point.name).to_string_lossy(), "set": point.overrides, "eval": eval }));
        if code != 0 {
            break;
        }
    }
    let next = match code {
        0 => format!("When all are done: rollcage compare {}", folder.display()),
        _ => "Stopped and saved. The same command goes on from here.".to_owned(),
    };
    let text = format!("{} of the sweep's {} runs:\n{}{next}", runs.len(), points.len(), aligned(&lines));
    Ok(Outcome {
        json: json!({ "sweep": runs, "count": points.len(), "interrupted": code != 0 }),
        text,
        code,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sweep_is_every_combination_and_each_has_a_plain_name_of_its_own() {
        let names = |sweeps: &[&str]| {
            let sweeps: Vec<String> = sweeps.iter().map(|sweep| (*sweep).to_owned()).collect();
            points(&sweeps).map(|all| all.into_iter().map(|point| point.name).collect::<Vec<_>>().join(" "))
        };
        assert_eq!(
            names(&["policy.actor=[8, 8],[4]", "seed=0:1:2"]).unwrap(),
            "policy.actor=8_8,seed=0 policy.actor=8_8,seed=1 policy.actor=4,seed=0 policy.actor=4,seed=1"
        );
        assert_eq!(names(&[r#"a/b="../x","y""#]).unwrap(), "a_b=.._x a_b=y");
        assert!(names(&[r#"a="x y","x/y""#]).is_err() && names(&["a=1,2", "a=3,4"]).is_err());
    }
}
