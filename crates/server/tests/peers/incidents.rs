//! The admin port's page in a real browser, and the examples of docs/incidents.md in a real shell.

use std::process::Command;

use nix::unistd::geteuid;

use crate::support::admin::Admin;
use crate::support::{SETUPS, Talk, client_after};
use crate::tools::output_of;

/// The page's elements, once the browser has loaded it and run whatever it would.
fn browse(url: &str) -> String {
    let profile = tempfile::tempdir().unwrap();
    let mut browser = Command::new("chromium");
    browser.args([
        "--headless",
        "--disable-gpu",
        "--no-first-run",
        "--disable-background-networking",
    ]);
    browser.args(["--disable-component-update", "--disable-sync", "--dump-dom"]);
    browser.args(geteuid().is_root().then_some("--no-sandbox"));
    browser.arg(format!("--user-data-dir={}", profile.path().display())).arg(url);
    let output = browser.output().expect("Chromium is on PATH");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn a_browser_logs_in_and_shows_key_names_as_text() {
    let (server, admin) = Admin::start(SETUPS[1].builder().args(["--requirepass", "sesame"]));
    let mut client = client_after(&server, &["AUTH sesame", "SET shop:1 a EX 9", "SET shop:1 b"]);
    client.load((0..4000).map(|_| "GET \"</code><img src=x onerror=alert(1)><script>\"".into()));

    let page = browse(&format!("http://default:sesame@{}/", admin.0.address));
    for part in ["TTLs are being cleared", "A key is hot", "<code>shop</code>", "&lt;img src=x"] {
        assert!(page.contains(part), "no {part} in {page}");
    }
    assert!(!page.contains("<img") && !page.contains("<script"), "{page}");
    assert!(page.contains("aria-label=\"Miss ratio by memory\"") && page.contains("<polyline"));
}

/// Figures vary from run to run, and lines are wrapped to fit the page.
fn outline(text: &str) -> String {
    let words = text.split_whitespace();
    let words =
        words.map(|word| if word.contains(|c: char| c.is_ascii_digit()) { "#" } else { word });
    Vec::from_iter(words).join(" ")
}

#[test]
fn the_examples_print_what_the_docs_say() {
    let blocks = include_str!("../../../../docs/incidents.md").split("```console\n").skip(1);
    let blocks = Vec::from_iter(blocks.map(|rest| rest.split_once("```").unwrap().0));
    assert!(blocks.len() >= 6);
    for block in blocks {
        let server = SETUPS[1].builder().start().unwrap();
        let (commands, shown): (Vec<_>, Vec<_>) =
            block.lines().partition(|it| it.starts_with("$ "));
        let client = format!("redis-cli() {{ command redis-cli -p {} \"$@\"; }}", server.port());
        let script = commands.iter().fold(client, |script, line| script + "\n" + &line[2..]);
        let printed = output_of(Command::new("bash").args(["-e", "-c", &script]));
        assert_eq!(outline(&printed), outline(&shown.join("\n")), "{script}\n{printed}");
    }
}
