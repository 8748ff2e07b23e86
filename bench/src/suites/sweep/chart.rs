//! A row for each part of the sweep: a bar to its mean, and a dot for each case.

use std::path::Path;

use anyhow::Result;
use plotters::prelude::*;

use crate::stats::geometric_mean;

const ROW_HEIGHT: u32 = 24;
const BAR: RGBColor = RGBColor(150, 200, 230);
const DOT: RGBColor = RGBColor(0, 80, 130);
/// Higher ratios are drawn at this one.
const MOST: f64 = 6.0;

pub(super) fn draw(path: &Path, parts: &[(String, Vec<f64>)]) -> Result<()> {
    let rows = parts.len() as f64;
    let size = (820, 70 + ROW_HEIGHT * parts.len() as u32);
    let page = SVGBackend::new(path, size).into_drawing_area();
    page.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&page)
        .margin(12)
        .x_label_area_size(44)
        .y_label_area_size(300)
        .build_cartesian_2d(0.0..MOST, rows - 0.5..-0.5)?;
    let label = |row: &f64| {
        let (title, ratios) = &parts[row.round() as usize];
        format!("{title}: {:.1}x", geometric_mean(ratios))
    };
    (chart.configure_mesh().disable_y_mesh().max_light_lines(0))
        .x_labels(7)
        .y_labels(parts.len() + 1)
        .label_style(("sans-serif", 16))
        .x_label_formatter(&|x| format!("{x:.0}x{}", if *x == MOST { "+" } else { "" }))
        .y_label_formatter(&label)
        .x_desc("Operations per CPU-second, against the better of Redis and Valkey")
        .draw()?;
    for (row, (_, ratios)) in (0..).map(f64::from).zip(parts) {
        let corners = [(0.0, row - 0.36), (geometric_mean(ratios), row + 0.36)];
        chart.draw_series([Rectangle::new(corners, BAR.filled())])?;
        let dot = |ratio: &f64| Circle::new((ratio.min(MOST), row), 2, DOT.mix(0.6).filled());
        chart.draw_series(ratios.iter().map(dot))?;
    }
    chart.draw_series(LineSeries::new([(1.0, -0.5), (1.0, rows - 0.5)], RED.stroke_width(1)))?;
    Ok(page.present()?)
}
