//! The timeline: a stretch of steps, each with the values that are plotted.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

/// The steps that a plot shows.
const WINDOW: u64 = 200;

/// A number that no other version of any reel has had.
fn new_branch() -> u64 {
    static BRANCHES: AtomicU64 = AtomicU64::new(1);
    BRANCHES.fetch_add(1, Ordering::Relaxed)
}

/// It is never empty. Indices count on when the oldest steps are dropped.
pub(super) struct Reel<T> {
    steps: VecDeque<(Vec<f32>, T)>,
    first: u64,
    cursor: u64,
    branch: u64,
}

impl<T> Reel<T> {
    pub(super) fn new(row: Vec<f32>, entry: T) -> Self {
        Self { steps: [(row, entry)].into(), first: 0, cursor: 0, branch: new_branch() }
    }

    pub(super) fn cursor(&self) -> u64 {
        self.cursor
    }

    pub(super) fn last(&self) -> u64 {
        self.first + self.steps.len() as u64 - 1
    }

    pub(super) fn seek(&mut self, index: u64) {
        self.cursor = index.clamp(self.first, self.last());
    }

    pub(super) fn present(&mut self) -> &mut (Vec<f32>, T) {
        &mut self.steps[(self.cursor - self.first) as usize]
    }

    /// The entries with their indices, from the oldest.
    pub(super) fn entries(&self) -> impl DoubleEndedIterator<Item = (u64, &T)> {
        self.steps.iter().enumerate().map(|(at, step)| (self.first + at as u64, &step.1))
    }

    /// The entries from the cursor back.
    pub(super) fn past(&self) -> impl Iterator<Item = &T> {
        self.steps.range(..=(self.cursor - self.first) as usize).rev().map(|step| &step.1)
    }

    /// Drops all that comes after the cursor. Pages then fetch their rows anew.
    pub(super) fn cut(&mut self) {
        self.steps.truncate((self.cursor - self.first) as usize + 1);
        self.branch = new_branch();
    }

    /// Goes on from the cursor, and keeps the newest `most` steps.
    pub(super) fn push(&mut self, row: Vec<f32>, entry: T, most: usize) {
        if self.cursor < self.last() {
            self.cut();
        }
        self.steps.push_back((row, entry));
        self.first += self.steps.drain(..self.steps.len().saturating_sub(most)).len() as u64;
        self.cursor += 1;
    }

    /// The span, and the rows up to the cursor for a page that has those of a branch before an index.
    pub(super) fn to_json(&self, [branch, end]: [u64; 2]) -> Value {
        let oldest = (self.cursor + 1).saturating_sub(WINDOW).max(self.first);
        let follows = branch == self.branch && (oldest + 1..=self.cursor + 1).contains(&end);
        let from = if follows { end } else { oldest };
        let rows = self.steps.range((from - self.first) as usize..(self.cursor + 1 - self.first) as usize);
        let bytes: Vec<u8> = rows.flat_map(|step| &step.0).flat_map(|value| value.to_le_bytes()).collect();
        json!({
            "first": self.first,
            "last": self.last(),
            "cursor": self.cursor,
            "branch": self.branch,
            "window": WINDOW,
            "follows": follows,
            "rows": BASE64_STANDARD.encode(bytes),
        })
    }
}

#[cfg(test)]
mod tests {
    use rollcage_kernels::Stream;

    use super::*;

    #[test]
    fn a_page_that_adds_what_it_is_sent_has_the_latest_rows_whatever_is_done() {
        let (mut reel, mut truth) = (Reel::new(vec![0.0], ()), vec![0.0_f32]);
        let (mut held, mut page) = ([0, 0], Vec::new());
        for turn in 1..3000 {
            let [kind, amount] = Stream::of_seed(3).uniform_pair(turn, 0).map(|draw| draw.value());
            if kind < 0.03 {
                reel.seek((amount * 1.2 * reel.last() as f64) as u64);
            }
            for _ in 0..(4.0 * amount) as usize * usize::from(kind > 0.5) {
                truth.truncate(reel.cursor() as usize + 1);
                truth.push(turn as f32);
                reel.push(vec![turn as f32], (), 300);
            }
            let sent = reel.to_json(held);
            page.truncate(if sent["follows"] == true { usize::MAX } else { 0 });
            let bytes = BASE64_STANDARD.decode(sent["rows"].as_str().unwrap()).unwrap();
            page.extend(bytemuck::pod_collect_to_vec::<u8, f32>(&bytes));
            held = [reel.branch, reel.cursor + 1];
            assert!(truth[..=reel.cursor as usize].ends_with(&page) && reel.steps.len() <= 300);
            assert!(page.len() as u64 >= WINDOW.min(reel.cursor + 1 - reel.first));
        }
    }
}
