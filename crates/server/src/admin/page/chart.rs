//! A line chart, as inline SVG.

use maud::{Html, Output, ToHtml, html};

/// The plot's edges, in a picture of 400 by 190.
const LEFT: f64 = 66.0;
const RIGHT: f64 = 370.0;
const TOP: f64 = 10.0;
const BOTTOM: f64 = 164.0;

pub(super) struct Line {
    /// Also its class in the style sheet.
    pub(super) name: &'static str,
    pub(super) points: Vec<(f64, f64)>,
}

pub(super) struct Chart {
    pub(super) title: &'static str,
    pub(super) lines: Vec<Line>,
    /// Along the bottom. The first and the last are its ends.
    pub(super) ticks: Vec<(f64, String)>,
    /// The side runs from zero to this.
    pub(super) top: f64,
    pub(super) label: fn(f64) -> String,
    pub(super) has_dots: bool,
}

impl Chart {
    fn across(&self, x: f64) -> String {
        let (first, last) = (self.ticks[0].0, self.ticks[self.ticks.len() - 1].0);
        format!("{:.1}", LEFT + (RIGHT - LEFT) * (x - first) / (last - first))
    }

    fn down(&self, y: f64) -> String {
        format!("{:.1}", BOTTOM - (BOTTOM - TOP) * y / self.top)
    }

    fn draw(&self, Line { name, points }: &Line) -> Html {
        let places = points.iter().map(|(x, y)| format!("{},{}", self.across(*x), self.down(*y)));
        html! {
            g class=(name) {
                polyline points=(Vec::from_iter(places).join(" ")) {}
                @for (x, y) in points.iter().filter(|_| self.has_dots || points.len() == 1) {
                    circle cx=(self.across(*x)) cy=(self.down(*y)) r="3.5" { title { ((self.label)(*y)) } }
                }
            }
        }
    }

    fn figure(&self) -> Html {
        html! {
            figure {
                figcaption {
                    h2 { (self.title) }
                    @for line in self.lines.iter().filter(|_| self.lines.len() > 1) {
                        span class=(line.name) { (line.name) }
                    }
                }
                @if self.lines.iter().all(|line| line.points.is_empty()) {
                    p { "Nothing has been read yet." }
                } @else {
                    svg viewBox="0 0 400 190" role="img" aria-label=(self.title) {
                        @for y in [0.0, self.top / 2.0, self.top] {
                            line x1=(LEFT) x2=(RIGHT) y1=(self.down(y)) y2=(self.down(y)) {}
                            text x=(LEFT - 8.0) y=(self.down(y)) dy="4" text-anchor="end" { ((self.label)(y)) }
                        }
                        @for (x, label) in &self.ticks {
                            text x=(self.across(*x)) y=(BOTTOM + 20.0) text-anchor="middle" { (label) }
                        }
                        @for line in &self.lines { (self.draw(line)) }
                    }
                }
            }
        }
    }
}

impl ToHtml for Chart {
    fn append_html_to(&self, output: &mut Output) {
        output.push(self.figure());
    }
}
