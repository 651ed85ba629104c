//! Line charts as SVG.

use std::ops::Range;

use miette::{IntoDiagnostic, Result};
use plotters::prelude::*;

use super::figure;

pub(super) const BLUE: RGBColor = RGBColor(31, 111, 196);
pub(super) const RED: RGBColor = RGBColor(214, 72, 48);
pub(super) const INK: RGBColor = RGBColor(32, 36, 42);
pub(super) const GREY: RGBColor = RGBColor(96, 104, 116);
const GRID: RGBColor = RGBColor(230, 233, 238);

/// The room around the plot, in pixels.
const MARGIN: u32 = 10;
const LEFT: u32 = 58;
const BOTTOM: u32 = 38;

pub(super) struct Line {
    pub(super) points: Vec<(f64, f64)>,
    pub(super) colour: RGBAColor,
    pub(super) stroke: Stroke,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stroke {
    Plain,
    /// With a dot on its first point.
    Marked,
    /// The area within the points.
    Filled,
}

pub(super) struct Chart<'a> {
    pub(super) size: (u32, u32),
    pub(super) labels: [&'a str; 2],
    /// Whether a unit is as long on both axes.
    pub(super) to_scale: bool,
    pub(super) lines: Vec<Line>,
}

impl Chart<'_> {
    pub(super) fn svg(&self) -> Result<String> {
        let mut svg = String::new();
        self.draw(&SVGBackend::with_string(&mut svg, self.size).into_drawing_area()).into_diagnostic()?;
        Ok(svg)
    }

    fn draw(
        &self,
        area: &DrawingArea<SVGBackend<'_>, plotters::coord::Shift>,
    ) -> std::result::Result<(), DrawingAreaErrorKind<std::io::Error>> {
        let [across, up] = self.ranges();
        let mut builder = ChartBuilder::on(area);
        let mut chart = builder
            .margin(MARGIN)
            .x_label_area_size(BOTTOM)
            .y_label_area_size(LEFT)
            .build_cartesian_2d(across, up)?;
        let tick = |value: &f64| figure(if value.abs() < 1e-12 { 0.0 } else { *value });
        (chart.configure_mesh())
            .x_labels(6)
            .y_labels(6)
            .max_light_lines(0)
            .bold_line_style(GRID)
            .axis_style(GRID)
            .label_style(("sans-serif", 14).into_font().color(&GREY))
            .x_label_formatter(&tick)
            .y_label_formatter(&tick)
            .x_desc(self.labels[0])
            .y_desc(self.labels[1])
            .draw()?;
        for line in &self.lines {
            if line.stroke == Stroke::Filled {
                chart.draw_series([Polygon::new(line.points.clone(), line.colour.filled())])?;
                continue;
            }
            chart.draw_series(LineSeries::new(line.points.iter().copied(), line.colour.stroke_width(2)))?;
            let first =
                line.points.first().filter(|_| line.stroke == Stroke::Marked || line.points.len() == 1);
            chart.draw_series(first.map(|point| Circle::new(*point, 3, line.colour.filled())))?;
        }
        area.present()
    }

    fn ranges(&self) -> [Range<f64>; 2] {
        let extent = |axis: fn(&(f64, f64)) -> f64| {
            let values = || self.lines.iter().flat_map(|line| &line.points).map(axis);
            let (low, high) =
                (values().reduce(f64::min).unwrap_or(0.0), values().reduce(f64::max).unwrap_or(0.0));
            let least = if high == low { 0.1 * high.abs().max(1e-3) } else { 1e-4 * high.abs() };
            (0.5 * (low + high), (0.53 * (high - low)).max(least))
        };
        let ((x, mut half_width), (y, mut half_height)) = (extent(|point| point.0), extent(|point| point.1));
        if self.to_scale {
            let aspect =
                f64::from(self.size.0 - LEFT - 2 * MARGIN) / f64::from(self.size.1 - BOTTOM - 2 * MARGIN);
            half_width = half_width.max(half_height * aspect);
            half_height = half_width / aspect;
        }
        [x - half_width..x + half_width, y - half_height..y + half_height]
    }
}
