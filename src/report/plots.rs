//! A file of plots with legends, for sweeps and fits.

use maud::{PreEscaped, html};
use miette::Result;
use plotters::style::{Color, RGBColor};

use super::chart::{BLUE, Chart, GREY, Line, RED, Stroke};

const COLOURS: [RGBColor; 3] = [BLUE, RED, GREY];
/// A panel's size, and the height of its legend, in pixels.
const SIZE: (u32, u32) = (620, 320);
const LEGEND: u32 = 26;

pub(crate) struct Curve {
    pub(crate) name: String,
    pub(crate) points: Vec<(f64, f64)>,
    /// How far each point may be down and up, if that is known.
    pub(crate) ranges: Vec<[f64; 2]>,
}

pub(crate) struct Panel {
    pub(crate) labels: [String; 2],
    pub(crate) curves: Vec<Curve>,
}

impl Panel {
    fn chart(&self) -> Result<String> {
        let mut lines = Vec::new();
        for (curve, colour) in self.curves.iter().zip(COLOURS) {
            lines.push(Line {
                points: curve.points.clone(),
                colour: colour.mix(0.85),
                stroke: Stroke::Plain,
            });
            for (&(x, y), [low, high]) in curve.points.iter().zip(&curve.ranges) {
                lines.push(Line {
                    points: vec![(x, y), (x, *low), (x, *high)],
                    colour: colour.mix(0.6),
                    stroke: Stroke::Marked,
                });
            }
        }
        Chart { size: SIZE, labels: self.labels.each_ref().map(String::as_str), to_scale: false, lines }.svg()
    }
}

/// SVG, with the panels in two columns.
pub(crate) fn plots(panels: &[Panel]) -> Result<String> {
    let (count, height) = (panels.len() as u32, SIZE.1 + LEGEND);
    let charts = panels.iter().map(Panel::chart).collect::<Result<Vec<_>>>()?;
    let page = html! {
        svg xmlns="http://www.w3.org/2000/svg" width=(SIZE.0 * count.min(2)) height=(height * count.div_ceil(2)) {
            rect width="100%" height="100%" fill="white" {}
            @for (at, (panel, chart)) in (0..).zip(panels.iter().zip(charts)) {
                g transform={ "translate(" (at % 2 * SIZE.0) " " (at / 2 * height + LEGEND) ")" } {
                    text x="70" y="-2" font-family="sans-serif" font-size="13" {
                        @for (curve, RGBColor(red, green, blue)) in panel.curves.iter().zip(COLOURS) {
                            tspan dx="14" fill={ "rgb(" (red) "," (green) "," (blue) ")" } { "— " (curve.name) }
                        }
                    }
                    (PreEscaped(chart))
                }
            }
        }
    };
    Ok(page.into_string())
}
