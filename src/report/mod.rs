//! `report.html`: one file, with no script and nothing to fetch.

mod chart;
pub(crate) mod comparison;
mod flights;
mod plots;
mod splits;
mod strip;
mod summary;

use indexmap::IndexMap;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use miette::Result;
use plotters::style::Color;

use self::chart::{BLUE, Chart, INK, Line, RED, Stroke};
pub(crate) use self::flights::Flights;
use self::flights::Point;
pub(crate) use self::plots::{Curve, Panel, plots};
pub(crate) use self::splits::{Judged, Split};
pub(crate) use self::summary::{Summary, count, figure};
use crate::Scenario;
use crate::run::FORMAT;
use crate::run::metrics::Row;

/// A longer curve is averaged down to this many points.
const CURVE_POINTS: usize = 150;

/// The groups of curves: each one's prefix in the log, title and explanation.
const SECTIONS: [(&str, &str, &str); 5] = [
    ("episode/", "Learning", "Training episodes, with exploration noise, as they ended."),
    ("metrics/", "Metrics", "The scenario's own figures for those episodes."),
    ("rewards/", "Reward terms", "Each term's weighted sum over an episode."),
    ("ends/", "How episodes ended", "The share of episodes that ended each way."),
    ("train/", "Optimisation", "Means over each iteration."),
];

pub(crate) fn page(
    name: &str,
    scenario: &Scenario,
    device: &str,
    rows: &[Row],
    splits: &[Split],
) -> Result<String> {
    let Judged { summary, flights } = &splits[0].after;
    let (steps, seconds) = rows.last().map_or((0, 0.0), |row| (row.env_steps, row.seconds));
    let [low, high] = summary.success_interval.map(|bound| 100.0 * bound);
    let mut cards = vec![
        (format!("success ({low:.1}% to {high:.1}%)"), format!("{:.1}%", 100.0 * summary.success_rate)),
        ("mean return".to_owned(), figure(summary.mean_return)),
    ];
    cards.extend(summary.metrics.iter().map(|(name, value)| (name.clone(), figure(*value))));
    cards.extend([
        ("steps".to_owned(), count(steps as f64)),
        ("training time".to_owned(), format!("{} s", figure(seconds))),
    ]);

    let curves = curves(rows);
    Ok(document(
        name,
        &html! {
            h1 { (name) }
            p { "Seed " (scenario.settings.seed) ", on " (device) ". Evaluated on " (summary.episodes) " episodes that training never saw." }
            dl { @for (label, value) in &cards { div { dt { (label) } dd { (value) } } } }
            (splits::table(splits))
            (strip::section("An episode", flights))
            (splits::strips(splits))
            h2 { @if scenario.model().scene().is_some() || scenario.model().is_driving() { "Paths of " (scenario.model().tracked()) } @else { "Flown paths" } }
            p {
                "The first " (flights.flights.len()) " evaluation episodes. A dot marks each start; blue succeeded, and red did not."
                @if flights.has_goal { " The goal is black." }
            }
            (paths(flights)?)
            @for (prefix, title, explanation) in SECTIONS {
                (section(prefix, title, explanation, &curves)?)
            }
            details { summary { "The resolved scenario" } pre { (scenario.to_toml()) } }
        },
    ))
}

fn document(title: &str, body: &Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta name="rollcage-format" content=(FORMAT);
                title { (title) " · Rollcage" }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body { (body) }
        }
    };
    page.into_string()
}

fn captioned(caption: &str, chart: &Chart<'_>) -> Result<Markup> {
    // A chart holds only numbers and our own labels; the scenario's names go in the caption, escaped.
    Ok(html! { figure { figcaption { (caption) } (PreEscaped(chart.svg()?)) } })
}

fn paths(flights: &Flights) -> Result<Markup> {
    let lines = |place: &dyn Fn(&Point) -> (f64, f64), stroke: Stroke| -> Vec<Line> {
        let line = |flight: &flights::Flight| Line {
            points: flight.points.iter().map(place).collect(),
            colour: if flight.succeeded { BLUE } else { RED }.mix(0.65),
            stroke,
        };
        flights.flights.iter().map(line).collect()
    };
    let view = |caption: &str, label: &str, axis: usize| {
        let mut drawn = lines(&|point| (point.position[0], point.position[axis]), Stroke::Marked);
        let goals = lines(&|point| (point.goal[0], point.goal[axis]), Stroke::Marked)
            .into_iter()
            .filter(|_| flights.has_goal);
        drawn.extend(goals.map(|line| Line { colour: INK.mix(0.2), ..line }));
        captioned(
            caption,
            &Chart { size: (400, 360), labels: ["x (m)", label], to_scale: true, lines: drawn },
        )
    };
    let distance = |point: &Point| {
        (
            point.time,
            point.position.iter().zip(point.goal).map(|(at, goal)| (at - goal).powi(2)).sum::<f64>().sqrt(),
        )
    };
    let distances = Chart {
        size: (400, 360),
        labels: ["time (s)", "distance (m)"],
        to_scale: false,
        lines: lines(&distance, Stroke::Plain),
    };
    Ok(html! {
        div.charts {
            (view("From above", "y (m)", 1)?)
            (view("From the side", "z (m)", 2)?)
            (captioned(if flights.has_goal { "Distance to the goal" } else { "Distance to the origin" }, &distances)?)
        }
    })
}

pub(crate) type Curves<'a> = IndexMap<&'a str, Vec<(f64, f64)>>;

/// Each logged figure against millions of steps. An episode's figures are averaged by episode.
pub(crate) fn curves(rows: &[Row]) -> Curves<'_> {
    let mut curves = Curves::new();
    for bin in rows.chunks(rows.len().div_ceil(CURVE_POINTS).max(1)) {
        let mut sums: IndexMap<&str, (f64, f64)> = IndexMap::new();
        for row in bin {
            let episodes = row.values.get("episode/count").copied().unwrap_or(1.0);
            for (name, value) in row.values.iter().filter(|(name, _)| *name != "episode/count") {
                let (weight, sum) =
                    (if name.starts_with("train/") { 1.0 } else { episodes }, sums.entry(name).or_default());
                *sum = (sum.0 + weight * value, sum.1 + weight);
            }
        }
        let steps = bin[bin.len() - 1].env_steps as f64 / 1e6;
        for (name, (sum, weight)) in sums.into_iter().filter(|(_, sum)| sum.1 > 0.0) {
            curves.entry(name).or_default().push((steps, sum / weight));
        }
    }
    curves
}

fn section(prefix: &str, title: &str, explanation: &str, curves: &Curves<'_>) -> Result<Markup> {
    let mut charts = Vec::new();
    for (name, points) in
        curves.iter().filter_map(|(name, points)| Some((name.strip_prefix(prefix)?, points)))
    {
        if prefix != "ends/" || points.iter().any(|point| point.1 > 0.0) {
            let lines = vec![Line { points: points.clone(), colour: BLUE.mix(1.0), stroke: Stroke::Plain }];
            charts.push(captioned(
                name,
                &Chart { size: (300, 200), labels: ["million steps", ""], to_scale: false, lines },
            )?);
        }
    }
    Ok(
        html! { @if !charts.is_empty() { h2 { (title) } p { (explanation) } div.charts { @for chart in charts { (chart) } } } },
    )
}
