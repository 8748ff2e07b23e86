//! INFO's fields in Prometheus's text format.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::page::{Field, Page, Reading};

/// The text of each metric, by name. The format wants a metric's samples together.
#[derive(Default)]
struct Metrics(BTreeMap<String, String>);

impl Metrics {
    fn add(&mut self, name: &str, help: &str, label: Option<(&str, &str)>, reading: &Reading) {
        let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let name = if name.ends_with("_sec") { name + "onds" } else { name };
        let (name, kind, label, value) = match reading {
            // Prometheus keeps this suffix for counters.
            Reading::Plain(value) if is_number(value) => {
                (name.trim_end_matches("_total").into(), "gauge", label, value.as_str())
            }
            Reading::Count(value) => {
                let name = format!("{}_total", name.trim_start_matches("total_"));
                (name, "counter", label, value.as_str())
            }
            Reading::State(word) => {
                (format!("{name}_info"), "gauge", Some((&*name, word.as_str())), "1")
            }
            Reading::Plain(_) | Reading::Aside(_) => return,
        };
        let name = format!("potsherd_{name}");
        let header = || format!("# HELP {name} {help}\n# TYPE {name} {kind}\n");
        let text = self.0.entry(name.clone()).or_insert_with(header);
        let label = label.map(|(label, subject)| format!("{{{label}=\"{}\"}}", escape(subject)));
        let _ = writeln!(text, "{name}{} {value}", label.unwrap_or_default());
    }
}

/// An id is too long for one, even if it happens to be all digits.
fn is_number(text: &str) -> bool {
    text.len() <= 24 && text.parse().is_ok_and(f64::is_finite)
}

fn escape(text: &str) -> String {
    text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n")
}

pub fn as_metrics(pages: &[Page]) -> String {
    let mut metrics = Metrics::default();
    for Page { title, fields } in pages {
        for field in fields {
            match field {
                Field::Single(name, reading) => {
                    metrics.add(name, &format!("{name} in INFO {title}."), None, reading);
                }
                Field::Row { prefix, label, subject, readings } => {
                    for (name, reading) in readings {
                        let help = format!("{name} of each {label} in INFO {title}.");
                        let name = format!("{}_{name}", prefix.trim_end_matches('_'));
                        metrics.add(&name, &help, Some((label, subject)), reading);
                    }
                }
            }
        }
    }
    metrics.0.into_values().collect()
}
