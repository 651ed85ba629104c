//! The page of `rollcage compare`.

use maud::html;
use miette::Result;
use plotters::style::{Color, RGBColor};

use super::chart::{BLUE, Chart, GREY, Line, RED, Stroke};
use super::{captioned, document};

const COLOURS: [RGBColor; 7] = [
    BLUE,
    RED,
    RGBColor(24, 150, 96),
    RGBColor(140, 86, 200),
    RGBColor(214, 150, 20),
    RGBColor(20, 160, 180),
    GREY,
];

/// A curve with its interval: millions of steps, and there the value, the least and the greatest.
pub(crate) type Band = Vec<(f64, [f64; 3])>;

pub(crate) struct Comparison<'a> {
    /// Each group's label, and its runs.
    pub(crate) groups: Vec<(&'a str, String)>,
    pub(crate) verdicts: &'a [String],
    /// Tables with a name and then a cell for each group in a row.
    pub(crate) results: &'a [Vec<String>],
    pub(crate) settings: &'a [Vec<String>],
    /// For each figure, a band for each group.
    pub(crate) curves: Vec<(String, Vec<Band>)>,
}

fn chart(bands: &[Band]) -> Chart<'static> {
    let mut lines = Vec::new();
    for (band, colour) in bands.iter().zip(COLOURS.iter().cycle()).filter(|(band, _)| !band.is_empty()) {
        let edge = |part: usize| band.iter().map(move |(steps, values)| (*steps, values[part]));
        lines.insert(
            0,
            Line {
                points: edge(1).chain(edge(2).rev()).collect(),
                colour: colour.mix(0.18),
                stroke: Stroke::Filled,
            },
        );
        lines.push(Line { points: edge(0).collect(), colour: colour.mix(1.0), stroke: Stroke::Plain });
    }
    Chart { size: (400, 260), labels: ["million steps", ""], to_scale: false, lines }
}

impl Comparison<'_> {
    pub(crate) fn page(&self) -> Result<String> {
        let label = |at: usize| {
            let RGBColor(red, green, blue) = COLOURS[at % COLOURS.len()];
            html! { th style={ "color: rgb(" (red) "," (green) "," (blue) ")" } { "■ " (self.groups[at].0) } }
        };
        let table = |rows: &[Vec<String>]| {
            html! { table {
                tr { th {} @for at in 0..self.groups.len() { (label(at)) } }
                @for row in rows { tr { th { (row[0]) } @for cell in &row[1..] { td { (cell) } } } }
            } }
        };
        let body = html! {
            h1 { "Runs compared" }
            table { @for (at, (_, runs)) in self.groups.iter().enumerate() { tr { (label(at)) td { (runs) } } } }
            ul { @for verdict in self.verdicts { li { (verdict) } } }
            h2 { "Evaluation" }
            p { "The interquartile mean over the seeds, with its 95% bootstrap interval." }
            (table(self.results))
            @if !self.settings.is_empty() { h2 { "Settings that differ" } (table(self.settings)) }
            h2 { "Learning" }
            p { "The same of training episodes, as far as every run of a group has come." }
            div.charts { @for (name, bands) in &self.curves { (captioned(name, &chart(bands))?) } }
        };
        Ok(document("Runs compared", &body))
    }
}
