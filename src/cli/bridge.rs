//! `rollcage bridge`.

use std::path::PathBuf;
use std::time::Duration;

use miette::{IntoDiagnostic, Result, miette};
use rollcage_envs::Terms;
use rollcage_sim2real::ros::{Bridge, Network, Pace};
use serde_json::json;

use super::scoring::{figures, summarise};
use super::signals::Signals;
use super::{Options, Outcome, tell};

/// The last domain whose ports exist.
const LAST_DOMAIN: u16 = 232;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// A scenario, or a run's folder
    scenario: PathBuf,
    /// Wait for the node's commands at every step, instead of following the wall clock
    #[arg(long)]
    lockstep: bool,
    /// In lockstep, give up if a node that has begun sends nothing for this many seconds
    #[arg(long, value_name = "S", default_value = "30", requires = "lockstep", value_parser = clap::value_parser!(u32).range(1..))]
    patience: u32,
    /// Stop after this many episodes [default: at Ctrl-C]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=10_000_000))]
    episodes: Option<u32>,
    /// The namespace of its topics
    #[arg(long, value_name = "NAME", default_value = "/")]
    namespace: String,
    /// Let other machines find it
    #[arg(long)]
    lan: bool,
}

fn domain() -> Result<u16> {
    let Some(text) = std::env::var("ROS_DOMAIN_ID").ok().filter(|text| !text.is_empty()) else {
        return Ok(0);
    };
    let domain = text.parse().ok().filter(|domain| *domain <= LAST_DOMAIN);
    domain.ok_or_else(|| miette!("ROS_DOMAIN_ID is `{text}`, and must be from 0 to {LAST_DOMAIN}"))
}

pub(super) fn run(arguments: &Arguments, options: &Options, terms: &Terms) -> Result<Outcome> {
    let scenario = options.scenario_or_runs(&arguments.scenario, terms)?;
    let (device, seed) =
        (options.asked_devices()?.worlds, options.seed.unwrap_or(scenario.settings.eval.seed));
    let namespace = format!("/{}", arguments.namespace.trim_matches('/'));
    let network = Network { domain: domain()?, is_open: arguments.lan, namespace };
    let pace = if arguments.lockstep {
        Pace::Lockstep(Duration::from_secs(arguments.patience.into()))
    } else {
        Pace::RealTime
    };
    let signals = Signals::catch()?;
    let mut bridge = Bridge::new(scenario.model(), &device, seed, &network, pace).into_diagnostic()?;
    for (verb, topics) in ["publishes", "obeys"].iter().zip(&bridge.topics) {
        topics.iter().for_each(|(topic, kind)| tell(&format!("  {verb:<10} {topic:<28} {kind}")));
    }
    tell("The robot stands still until its first command.");

    let episodes = arguments.episodes.map_or(i32::MAX as usize, |episodes| episodes as usize);
    let evaluation = bridge.run(episodes, &|| signals.exit_code().is_some()).into_diagnostic()?;
    let mut outcome = Outcome::new(json!({ "episodes": 0 }), "No episode has ended.".to_owned());
    if !evaluation.episodes.is_empty() {
        let summary = summarise(&evaluation, seed);
        outcome.text = format!(
            "Success in {} of {} episodes.\n{}",
            summary.success(),
            summary.episodes,
            figures(&summary)
        );
        // Rewards often read the action, which the bridge never sees.
        outcome.json = json!(summary);
        outcome
            .json
            .as_object_mut()
            .into_iter()
            .for_each(|all| all.retain(|key, _| key != "mean_return" && key != "rewards"));
    }
    outcome.code = signals.exit_code().unwrap_or(0);
    Ok(outcome)
}
