//! Success before and after fine-tuning, on the task and on each split.

use maud::{Markup, html};

use super::{Flights, Summary, strip};

/// One policy on one scenario.
pub(crate) struct Judged {
    pub(crate) summary: Summary,
    pub(crate) flights: Flights,
}

/// The results on a split, or on the task itself if it has no name.
pub(crate) struct Split {
    pub(crate) name: String,
    /// Of the policy that fine-tuning started from, if there was one.
    pub(crate) before: Option<Judged>,
    pub(crate) after: Judged,
}

impl Split {
    pub(crate) fn title(&self) -> String {
        if self.name.is_empty() { "the task".to_owned() } else { format!("the split {}", self.name) }
    }
}

fn bar(judged: &Judged, class: &str) -> Markup {
    html! {
        td { (judged.summary.success()) div.track { div class=(class) style={ "width:" (100.0 * judged.summary.success_rate) "%" } {} } }
    }
}

pub(super) fn table(splits: &[Split]) -> Markup {
    let has_before = splits[0].before.is_some();
    html! {
        @if has_before || splits.len() > 1 {
            h2 { @if has_before { "Success before and after fine-tuning" } @else { "Success by split" } }
            p { "With 95% intervals." @if has_before { " Both policies had the same start states." } }
            table {
                tr { th { "On" } @if has_before { th { "Before" } } th { @if has_before { "After" } @else { "Success" } } }
                @for split in splits {
                    tr {
                        td { (split.title()) }
                        @if let Some(before) = &split.before { (bar(before, "before")) }
                        (bar(&split.after, "after"))
                    }
                }
            }
        }
    }
}

/// The strips of all but the trained policy on the task itself.
pub(super) fn strips(splits: &[Split]) -> Markup {
    html! {
        @if let Some(before) = &splits[0].before { (strip::section("The same episode before fine-tuning", &before.flights)) }
        @for split in &splits[1..] {
            details {
                summary { "An episode of " (split.title()) }
                @if let Some(before) = &split.before { (strip::section("Before fine-tuning", &before.flights)) }
                (strip::section("The trained policy", &split.after.flights))
            }
        }
    }
}
