//! Misses against memory, with a panel for each trace.

use std::path::Path;

use anyhow::Result;
use plotters::prelude::*;

const PANEL: (u32, u32) = (330, 270);
const COLUMNS: usize = 3;
const COLOURS: [RGBColor; 3] = [RGBColor(0, 114, 178), RGBColor(213, 94, 0), RGBColor(0, 158, 115)];

pub(super) struct Panel {
    pub(super) title: String,
    /// Each has a name, and percentages of misses by kibibytes.
    pub(super) curves: Vec<(&'static str, Vec<(f64, f64)>)>,
}

pub(super) fn draw(path: &Path, panels: &[Panel]) -> Result<()> {
    let (rows, columns) = (panels.len().div_ceil(COLUMNS), panels.len().min(COLUMNS));
    let size = (PANEL.0 * columns as u32, PANEL.1 * rows as u32);
    let page = SVGBackend::new(path, size).into_drawing_area();
    page.fill(&WHITE)?;
    for (index, (area, panel)) in page.split_evenly((rows, columns)).iter().zip(panels).enumerate()
    {
        let points = panel.curves.iter().flat_map(|(_, points)| points);
        let (right, top) =
            points.fold((0f64, 0f64), |(x, y), point| (x.max(point.0), y.max(point.1)));
        let mut chart = ChartBuilder::on(area)
            .caption(&panel.title, ("sans-serif", 18))
            .margin(10)
            .x_label_area_size(36)
            .y_label_area_size(42)
            .build_cartesian_2d(0.0..right * 1.05, 0.0..top * 1.1)?;
        (chart.configure_mesh().max_light_lines(0).x_labels(6).y_labels(6))
            .label_style(("sans-serif", 14))
            .x_label_formatter(&|x| format!("{x:.0}"))
            .y_label_formatter(&|y| format!("{y:.0}"))
            .x_desc("Room for data, KiB")
            .y_desc("Misses, %")
            .draw()?;
        for ((name, points), colour) in panel.curves.iter().zip(COLOURS) {
            let style = colour.filled().stroke_width(2);
            (chart.draw_series(LineSeries::new(points.clone(), style).point_size(2))?.label(*name))
                .legend(move |(x, y)| PathElement::new([(x, y), (x + 18, y)], style));
        }
        if index == 0 {
            (chart.configure_series_labels().position(SeriesLabelPosition::LowerLeft))
                .label_font(("sans-serif", 14))
                .draw()?;
        }
    }
    Ok(page.present()?)
}
