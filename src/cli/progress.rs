//! Training's progress on standard error: a bar on a terminal, and a line now and then in a log file.

use std::time::{Duration, Instant};

use indicatif::{HumanDuration, ProgressBar, ProgressStyle};
use rollcage_contract::StepLayout;
use rollcage_policies::Iteration;

use super::{cluster, tell};
use crate::report::count;

const BETWEEN_LINES: Duration = Duration::from_secs(5);
/// The figures shown are those of about this many of the latest episodes.
const RECENT_EPISODES: f64 = 200.0;

/// How far any long piece of work has come.
pub(super) struct Bar {
    bar: ProgressBar,
    total: u64,
    last_line: Instant,
}

impl Bar {
    pub(super) fn new(total: u64) -> Self {
        let style = ProgressStyle::with_template("{wide_bar} {msg}").expect("the template is valid");
        let bar = if cluster::follows() { ProgressBar::hidden() } else { ProgressBar::new(total) };
        Self { bar: bar.with_style(style), total, last_line: Instant::now() }
    }

    pub(super) fn show(&mut self, done: u64, message: String) {
        if !self.bar.is_hidden() {
            self.bar.set_message(message);
            self.bar.set_position(done);
        } else if self.last_line.elapsed() >= BETWEEN_LINES || done >= self.total {
            self.last_line = Instant::now();
            tell(&message);
        }
    }
}

pub(super) struct Progress {
    bar: Bar,
    first_step: u64,
    total_steps: u64,
    started: Instant,
    /// The return and the success of the latest episodes, once there are any.
    recent: Option<[f64; 2]>,
}

impl Progress {
    pub(super) fn new(first_step: u64, total_steps: u64) -> Self {
        Self { bar: Bar::new(total_steps), first_step, total_steps, started: Instant::now(), recent: None }
    }

    pub(super) fn update(&mut self, env_steps: u64, iteration: &Iteration) {
        if iteration.episodes > 0 {
            let latest = [StepLayout::RETURN, StepLayout::SUCCESS].map(|figure| iteration.summary[figure]);
            let (share, earlier) =
                ((iteration.episodes as f64 / RECENT_EPISODES).min(1.0), self.recent.unwrap_or(latest));
            self.recent =
                Some([0, 1].map(|figure| earlier[figure] + share * (latest[figure] - earlier[figure])));
        }
        let speed = (env_steps - self.first_step) as f64 / self.started.elapsed().as_secs_f64();
        let left = Duration::try_from_secs_f64(self.total_steps.saturating_sub(env_steps) as f64 / speed)
            .unwrap_or_default();
        let episodes = self.recent.map_or("no episode has ended".to_owned(), |[reward, success]| {
            format!("reward {reward:.1}  success {:.0}%", 100.0 * success)
        });
        let scored = iteration.statistics.iter().find(|statistic| statistic.0 == "image_reward");
        let episodes = scored.map_or(episodes.clone(), |(_, score)| format!("images {score:.2}  {episodes}"));
        let message = format!(
            "{} steps  {episodes}  {} steps/s  {:#} left",
            count(env_steps as f64),
            if speed < 10.0 { format!("{speed:.2}") } else { count(speed) },
            HumanDuration(left)
        );
        self.bar.show(env_steps, message);
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        self.bar.abandon();
        if !self.bar.is_hidden() {
            tell("");
        }
    }
}
