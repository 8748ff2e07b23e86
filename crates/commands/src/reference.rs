//! Makes the tables of `docs/commands.md`, and checks that the page has them.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::{env, fs};

use crate::Table;
use crate::prelude::*;

/// Every command in Markdown, with a table for each group.
fn reference_tables() -> String {
    let mut sections = Vec::new();
    for group in BTreeSet::from_iter(Table::get().commands().iter().map(|it| it.group)) {
        // A bare parent is only an error.
        let is_listed =
            |it: &&Command| it.group == group && !(it.has_subcommands && it.arity == -2);
        let mut rows = Vec::from_iter(Table::get().commands().iter().filter(is_listed));
        rows.sort_by_key(|command| command.name);
        let mut text = format!("## {group}\n\n");
        text +=
            "| Command | Since | Shards | ACL categories | What it does |\n|---|---|---|---|---|\n";
        for Command { name, syntax, since, route, categories, summary, keys, .. } in rows {
            let usage = format!("{} {syntax}", name.replace('|', " ").to_uppercase());
            let usage = usage.trim_end().replace('|', "\\|");
            let categories = Vec::from_iter(categories.iter_names().map(|(name, _)| name));
            let (shards, categories) =
                (shards_of(*route, keys), categories.join(" ").to_lowercase());
            let _ = writeln!(text, "| `{usage}` | {since} | {shards} | {categories} | {summary} |");
        }
        sections.push(text);
    }
    sections.join("\n")
}

fn shards_of(route: Route, keys: &[KeySpec]) -> &'static str {
    match route {
        Route::Keys if keys.is_empty() => "any",
        Route::Keys | Route::SessionAndKeys => "keys",
        Route::PerKey(_) => "split",
        Route::EveryShard(_) => "each",
        Route::Session | Route::Multi => "none",
        _ => "up to all",
    }
}

#[test]
fn the_reference_page_is_current() {
    const MARKER: &str = "<!-- Everything below is generated. -->\n\n";
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/commands.md");
    let page = fs::read_to_string(file).unwrap();
    let (prose, _) = page.split_once(MARKER).expect("the page has its marker");
    let current = format!("{prose}{MARKER}{}", reference_tables());
    if env::var_os("POTSHERD_RECORD").is_some() {
        return fs::write(file, &current).unwrap();
    }
    assert!(
        page == current,
        "docs/commands.md is stale: run `POTSHERD_RECORD=1 cargo test reference`"
    );
}
