//! Markdown tables with a column for each server.

use std::fmt;

use anyhow::{Result, ensure};

use crate::contenders::{Contender, Product};
use crate::stats::{Better, Summary};

pub(crate) struct Table {
    pub(crate) caption: &'static str,
    /// The columns; potsherd, if present, is the first.
    pub(crate) products: Vec<Product>,
    /// `None` for a figure that does not rank the servers.
    pub(crate) better: Option<Better>,
    pub(crate) rows: Vec<Row>,
}

pub(crate) struct Row {
    pub(crate) name: String,
    pub(crate) figures: Vec<Summary>,
    pub(crate) goal: Option<f64>,
}

impl Row {
    /// From one measurement of each server.
    pub(crate) fn of(
        name: &str,
        figures: impl IntoIterator<Item = f64>,
        goal: Option<f64>,
    ) -> Self {
        let figures: Vec<_> = figures.into_iter().collect();
        eprintln!("{name}: {figures:.1?}");
        let figures = figures.into_iter().map(|figure| Summary::of([figure])).collect();
        Self { name: name.into(), figures, goal }
    }

    fn ratio(&self, better: Better) -> f64 {
        let peers = self.figures[1..].iter().map(|peer| peer.median);
        better.ratio(self.figures[0].median, peers).expect("there is a peer")
    }
}

impl Table {
    pub(crate) fn new(
        caption: &'static str,
        contenders: &[Contender],
        better: Option<Better>,
        rows: Vec<Row>,
    ) -> Result<Self> {
        ensure!(!rows.is_empty(), "--only matches no case of this suite");
        Ok(Self {
            caption,
            products: contenders.iter().map(|it| it.product).collect(),
            better,
            rows,
        })
    }

    /// Against the better peer, by row. There are none unless both sides were run.
    pub(crate) fn ratios(&self) -> Vec<f64> {
        let ratios = |better| self.rows.iter().map(|row| row.ratio(better)).collect();
        self.ranking().map(ratios).unwrap_or_default()
    }

    fn ranking(&self) -> Option<Better> {
        self.better.filter(|_| matches!(self.products[..], [Product::Potsherd, _, ..]))
    }

    fn lines(&self) -> Vec<Vec<String>> {
        let better = self.ranking();
        let has_goals = better.is_some() && self.rows.iter().any(|row| row.goal.is_some());

        let mut header = vec!["Case"];
        header.extend(self.products.iter().map(|product| product.name()));
        header.extend(better.map(|_| "Against the better peer"));
        header.extend(has_goals.then_some("Goal"));
        let mut lines = vec![header.into_iter().map(str::to_owned).collect()];
        for row in &self.rows {
            let mut line = vec![row.name.clone()];
            line.extend(row.figures.iter().map(figure));
            if let Some(better) = better {
                let ratio = row.ratio(better);
                line.push(format!("{ratio:.2}x"));
                let verdict = |goal| match better.meets(ratio, goal) {
                    true => format!("{goal}x, met"),
                    false => format!("{goal}x, missed"),
                };
                line.extend(has_goals.then(|| row.goal.map(verdict).unwrap_or_default()));
            }
            lines.push(line);
        }
        lines
    }
}

impl fmt::Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut lines = self.lines();
        let width = |column: usize| lines.iter().map(|line| line[column].len()).fold(0, usize::max);
        let widths: Vec<_> = (0..lines[0].len()).map(width).collect();
        lines.insert(1, widths.iter().map(|&width| "-".repeat(width)).collect());

        writeln!(out, "{}:\n", self.caption)?;
        for line in lines {
            for (cell, width) in line.iter().zip(&widths) {
                write!(out, "| {cell:width$} ")?;
            }
            writeln!(out, "|")?;
        }
        Ok(())
    }
}

fn figure(&Summary { median, min, max }: &Summary) -> String {
    let decimals = usize::from(median < 100.0);
    if min == max {
        format!("{median:.decimals$}")
    } else {
        format!("{median:.decimals$} ({min:.decimals$}-{max:.decimals$})")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table(columns: &[(Product, &[f64])]) -> String {
        let figures = columns.iter().map(|column| Summary::of(column.1.to_vec())).collect();
        let table = Table {
            caption: "Speed",
            products: columns.iter().map(|column| column.0).collect(),
            better: Some(Better::Higher),
            rows: vec![Row { name: "GET".into(), figures, goal: Some(2.0) }],
        };
        table.to_string()
    }

    #[test]
    fn a_row_has_medians_spreads_the_ratio_and_the_goal() {
        let text = table(&[
            (Product::Potsherd, &[300.0, 290.0, 350.0]),
            (Product::Redis, &[50.0]),
            (Product::Valkey, &[200.0]),
        ]);
        let expected = "Speed:\n\n\
            | Case | potsherd      | Redis | Valkey | Against the better peer | Goal       |\n\
            | ---- | ------------- | ----- | ------ | ----------------------- | ---------- |\n\
            | GET  | 300 (290-350) | 50.0  | 200    | 1.50x                   | 2x, missed |\n";
        assert_eq!(text, expected);
    }

    #[test]
    fn a_ratio_needs_both_sides() {
        assert!(table(&[(Product::Potsherd, &[300.0])]).ends_with("| GET  | 300      |\n"));
        let peers = table(&[(Product::Redis, &[100.0]), (Product::Valkey, &[200.0])]);
        assert!(peers.ends_with("| GET  | 100   | 200    |\n"));
    }
}
