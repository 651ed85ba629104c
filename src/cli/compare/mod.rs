//! `rollcage compare`.

mod groups;
mod statistics;

use std::collections::BTreeSet;
use std::path::PathBuf;

use indexmap::IndexSet;
use miette::Result;
use serde_json::{Map, Value, json};

use self::groups::Group;
use self::statistics::{Bootstrap, interquartile_mean, least_p_value, p_value};
use super::{Options, Outcome, aligned};
use crate::files::write_whole;
use crate::report::comparison::Comparison;
use crate::report::figure;
use crate::scenario::acts_in_training;

/// The chance that noise alone is called a difference, in one figure of one pair of groups.
const LEVEL: f64 = 0.05;
/// The tables that change what a policy is, and not what it is asked to do.
const OF_THE_POLICY: [&str; 2] = ["observations", "action"];

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// Runs, or folders of runs. Those that differ only in their seeds are one group; the first is the baseline
    #[arg(required = true, value_name = "RUN")]
    runs: Vec<PathBuf>,
    /// The page with the tables and the curves
    #[arg(long, value_name = "HTML", default_value = "compare.html")]
    out: PathBuf,
}

fn label(at: usize) -> String {
    if at < 26 { char::from(b'A' + at as u8).into() } else { (at + 1).to_string() }
}

fn shown(name: &str, value: f64) -> String {
    if name.starts_with("success") { format!("{:.1}%", 100.0 * value) } else { figure(value) }
}

/// How a group stands to the baseline in one figure: as JSON, and in words.
fn judge(name: &str, (at, group): (usize, &Group), baseline: &Group) -> (Value, String) {
    let [own, base] = [group, baseline].map(|group| group.values(name).unwrap_or_default());
    let ([ours, theirs], p) = ([&own, &base].map(|values| interquartile_mean(values)), p_value(&own, &base));
    let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
    let (verdict, words) = match () {
        () if least_p_value(own.len(), base.len()) >= LEVEL => (
            "too_few_seeds",
            format!(
                "{} against {} seeds cannot tell a difference from noise; train 4 or more of each",
                own.len(),
                base.len()
            ),
        ),
        () if p >= LEVEL => ("within_noise", format!("the difference is within noise (p = {p:.2})")),
        () if (ours - theirs) * (mean(&own) - mean(&base)) <= 0.0 => {
            ("outliers", format!("the means differ (p = {p:.3}), but only through the outer seeds"))
        }
        () if ours > theirs => ("higher", format!("it is higher by more than noise (p = {p:.3})")),
        () => ("lower", format!("it is lower by more than noise (p = {p:.3})")),
    };
    let json = json!({ "group": label(at), "figure": name, "difference": ours - theirs, "p_value": p, "verdict": verdict });
    (
        json,
        format!(
            "{}'s {name} is {} against A's {}: {words}.",
            label(at),
            shown(name, ours),
            shown(name, theirs)
        ),
    )
}

/// A caution, if two groups were not scored alike.
fn caution((at, group): (usize, &Group), baseline: &Group) -> Option<String> {
    let keys = group.settings.keys().chain(baseline.settings.keys());
    let tables = keys
        .filter(|key| group.settings.get(*key) != baseline.settings.get(*key))
        .filter_map(|key| key.split('.').next());
    let tables: BTreeSet<&str> =
        tables.filter(|table| !acts_in_training(table) && !OF_THE_POLICY.contains(table)).collect();
    let tables = tables.into_iter().collect::<Vec<_>>().join("`, `");
    (!tables.is_empty()).then(|| {
        format!("{} and A differ in `{tables}`, so they were not scored alike, and a higher figure need not be a better policy.", label(at))
    })
}

pub(super) fn run(arguments: &Arguments, options: &Options) -> Result<Outcome> {
    options
        .refuse_overrides("compare")
        .and(options.refuse_targets("compare"))
        .and(options.refuse_seed("compare"))?;
    let groups = groups::read(&arguments.runs)?;
    let labels: Vec<String> = (0..groups.len()).map(label).collect();
    let bootstraps: Vec<Bootstrap> = groups.iter().map(|group| Bootstrap::new(group.members.len())).collect();
    let row = |name: &str, cell: &dyn Fn(usize) -> Option<String>| -> Vec<String> {
        [name.to_owned()]
            .into_iter()
            .chain((0..groups.len()).map(|at| cell(at).unwrap_or("–".to_owned())))
            .collect()
    };

    let names: IndexSet<&String> = groups.iter().flat_map(|group| group.members[0].results.keys()).collect();
    // One seed has no interval.
    let estimate = |at: usize, name: &str| {
        let values = groups[at].values(name)?;
        let [mean, low, high] = bootstraps[at].estimate(&values);
        Some((mean, (values.len() > 1).then_some([low, high]), values))
    };
    let cell = |at: usize, name: &str| {
        let (mean, interval, _) = estimate(at, name)?;
        let interval =
            interval.map(|[low, high]| format!(" ({} to {})", shown(name, low), shown(name, high)));
        Some(shown(name, mean) + &interval.unwrap_or_default())
    };
    let mut results = vec![row("seeds", &|at| Some(groups[at].members.len().to_string()))];
    results.extend(names.iter().map(|name| row(name, &|at| cell(at, name))));

    let mut keys: BTreeSet<&String> = groups.iter().flat_map(|group| group.settings.keys()).collect();
    keys.retain(|key| groups.iter().any(|group| group.settings.get(*key) != groups[0].settings.get(*key)));
    let settings: Vec<_> =
        keys.iter().map(|key| row(key, &|at| groups[at].settings.get(*key).map(Value::to_string))).collect();

    let (mut differences, mut verdicts) = (Vec::new(), Vec::new());
    for other in groups.iter().enumerate().skip(1) {
        let judged = ["success", "return"].map(|name| judge(name, other, &groups[0]));
        differences.extend(judged.iter().map(|judged| judged.0.clone()));
        verdicts.extend(judged.map(|judged| judged.1).into_iter().chain(caution(other, &groups[0])));
    }

    let folders = |group: &Group| {
        group.members.iter().map(|member| member.folder.display().to_string()).collect::<Vec<_>>()
    };
    let logged = |name: &str| if name.contains('/') { name.to_owned() } else { format!("episode/{name}") };
    let bands = |name: &str| {
        groups
            .iter()
            .zip(&bootstraps)
            .map(|(group, bootstrap)| group.band(&logged(name), bootstrap))
            .collect()
    };
    let mut curves: Vec<(String, Vec<_>)> =
        names.iter().map(|name| (name.to_string(), bands(name))).collect();
    curves.retain(|(_, bands)| bands.iter().any(|band: &Vec<_>| !band.is_empty()));
    let listed = labels
        .iter()
        .zip(&groups)
        .map(|(label, group)| (label.as_str(), folders(group).join(", ")))
        .collect();
    let comparison =
        Comparison { groups: listed, verdicts: &verdicts, results: &results, settings: &settings, curves };
    write_whole(&arguments.out, comparison.page()?.as_bytes())?;

    let heading = [row("", &|at| Some(label(at)))];
    let mut text: String =
        comparison.groups.iter().map(|(label, runs)| format!("{label}: {runs}\n")).collect();
    text += "The interquartile mean over the seeds, with its 95% bootstrap interval:\n";
    text += &aligned(&[&heading, &results[..]].concat());
    if !settings.is_empty() {
        text += &format!("Settings that differ:\n{}", aligned(&[&heading, &settings[..]].concat()));
    }
    text.extend(verdicts.iter().map(|verdict| format!("{verdict}\n")));
    text += &format!("Curves: {}", arguments.out.display());

    let group = |(at, group): (usize, &Group)| {
        let figure = |name: &&String| {
            let (mean, interval, values) = estimate(at, name)?;
            Some((name.to_string(), json!({ "iqm": mean, "interval": interval, "values": values })))
        };
        json!({
            "label": labels[at],
            "runs": folders(group),
            "seeds": group.members.iter().map(|member| member.seed).collect::<Vec<_>>(),
            "settings": keys.iter().map(|key| (key.to_string(), json!(group.settings.get(*key)))).collect::<Map<_, _>>(),
            "figures": names.iter().filter_map(figure).collect::<Map<_, _>>(),
        })
    };
    let groups: Vec<Value> = groups.iter().enumerate().map(group).collect();
    Ok(Outcome::new(
        json!({ "groups": groups, "differences": differences, "page": arguments.out.to_string_lossy() }),
        text,
    ))
}
