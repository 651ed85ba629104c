//! What ends a run: evaluating its policy and the one that it started from, on the task and on each split.

use miette::{IntoDiagnostic, Result, WrapErr};
use rollcage_envs::Terms;
use serde_json::{Value, json};

use super::trained::Trained;
use super::{Devices, scoring, tell, versioned};
use crate::Scenario;
use crate::files::{write_json, write_whole};
use crate::report::{self, Flights, Judged, Split};
use crate::run::{Run, metrics};

/// Each split's name and scenario. Fails if the policy could not run in one.
pub(super) fn splits(scenario: &Scenario, terms: &Terms) -> Result<Vec<(String, Scenario)>> {
    let split = |name: &String| {
        let split = scenario.split(name, terms)?;
        let fit =
            scenario.settings.policy.check_same_task(scenario.model().contract(), split.model().contract());
        fit.into_diagnostic().wrap_err_with(|| format!("the policy could not run in `splits.{name}`"))?;
        Ok((name.clone(), split))
    };
    scenario.settings.splits.iter().flatten().map(|(name, _)| split(name)).collect()
}

fn judge(scenario: &Scenario, trained: &Trained, devices: &Devices) -> Result<Judged> {
    let (trained, settings) = (trained.clone().set_for(scenario)?, &scenario.settings.eval);
    let policy = (&trained.policy, &trained.weights);
    Ok(Judged {
        summary: scoring::measure(scenario, &trained, devices)?,
        flights: Flights::fly(
            scenario.model(),
            policy,
            &devices.networks,
            (settings.seed, settings.episodes),
        )?,
    })
}

/// A summary, with one for each split.
fn to_json(splits: &[Split], of: impl Fn(&Split) -> Option<&Judged>) -> Value {
    let mut all = json!(of(&splits[0]).map(|judged| &judged.summary));
    for split in &splits[1..] {
        of(split).iter().for_each(|judged| all["splits"][&split.name] = json!(judged.summary));
    }
    all
}

/// Writes the run's evaluation and its report. Returns the evaluation, and what to say of it.
pub(super) fn conclude(
    (run, name): (&Run, &str),
    (scenario, splits): (&Scenario, &[(String, Scenario)]),
    (start, trained): (Option<&Trained>, &Trained),
    devices: &Devices,
) -> Result<(Value, String)> {
    if !splits.is_empty() {
        tell(&format!("Evaluating on the task and on {} splits", splits.len()));
    }
    let mut results = Vec::new();
    for (name, scenario) in
        [("", scenario)].into_iter().chain(splits.iter().map(|(name, split)| (name.as_str(), split)))
    {
        let judge = |trained: &Trained| match judge(scenario, trained, devices) {
            Err(error) if !name.is_empty() => {
                Err(error).wrap_err(format!("cannot evaluate the split `{name}`"))
            }
            other => other,
        };
        results.push(Split {
            name: name.to_owned(),
            before: start.map(judge).transpose()?,
            after: judge(trained)?,
        });
    }
    let mut json = to_json(&results, |split| Some(&split.after));
    if start.is_some() {
        json["before"] = to_json(&results, |split| split.before.as_ref());
    }
    devices.ranks.lead(|| {
        let rows = metrics::read(&run.folder)?.0;
        let page = report::page(name, scenario, &devices.worlds.description(), &rows, &results)?;
        write_json(&run.evaluation_file(), &versioned(&json))?;
        write_whole(&run.report_file(), page.as_bytes())
    })?;

    let mut text = scoring::describe(&results[0].after.summary);
    for split in results.iter().filter(|_| start.is_some() || !splits.is_empty()) {
        let before =
            split.before.as_ref().map_or(String::new(), |before| format!("{} → ", before.summary.success()));
        text += &format!("Success on {}: {before}{}\n", split.title(), split.after.summary.success());
    }
    Ok((json, format!("{text}Report: {}", run.report_file().display())))
}
