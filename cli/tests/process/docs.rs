//! The manual says what the product does.
#![cfg(unix)]

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

use crate::{Finished, Sandbox, binary, root};

fn pages() -> Vec<PathBuf> {
    let entries = [root(), &root().join("docs")].map(|folder| fs::read_dir(folder).unwrap());
    let paths = entries.into_iter().flatten().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "md")).collect()
}

/// The fenced blocks of a page: each one's info string, and its text.
pub(crate) fn blocks(page: &Path) -> Vec<(String, String)> {
    let (text, mut blocks, mut open) = (fs::read_to_string(page).unwrap(), vec![], None);
    for event in Parser::new(&text) {
        match (event, &mut open) {
            (Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))), _) => {
                open = Some((info.to_string(), String::new()));
            }
            (Event::Text(text), Some((_, body))) => *body += &text,
            _ => blocks.extend(open.take()),
        }
    }
    blocks
}

/// Runs a script with the binary on its path, and its standard error among its output.
pub(crate) fn shell(script: &str, folder: &Path) -> Finished {
    let bin = binary().parent().unwrap().display();
    let mut command = Command::new("sh");
    command.args(["-ec", &format!("exec 2>&1\n{script}")]).current_dir(folder);
    command.env("PATH", format!("{bin}:{}", std::env::var("PATH").unwrap()));
    command.env("STEPWELL_GIT", format!("file://{}", root().display()));
    command.env("NO_COLOR", "1").env("RUST_BACKTRACE", "0").output().unwrap().into()
}

/// Whether `actual` is `expected`, in which a line of `...` stands for any lines.
fn fits(expected: &str, actual: &str) -> bool {
    fn lines_fit(expected: &[&str], actual: &[&str]) -> bool {
        match expected.split_first() {
            None => actual.is_empty(),
            Some((line, rest)) if line.trim() == "..." => {
                (0..=actual.len()).any(|skipped| lines_fit(rest, &actual[skipped..]))
            }
            Some((line, rest)) => actual.first() == Some(line) && lines_fit(rest, &actual[1..]),
        }
    }
    let [expected, actual] =
        [expected, actual].map(|text| Vec::from_iter(text.trim_end().lines().map(str::trim_end)));
    lines_fit(&expected, &actual)
}

/// Runs each `$` line of a console block, and lists those that print something else.
fn session(block: &str, folder: &Path) -> Vec<String> {
    let differs = |entry: &str| {
        let (command, expected) = entry.split_once('\n').unwrap_or((entry, ""));
        let actual = shell(command, folder).out;
        (!fits(expected, &actual)).then(|| format!("$ {command}\n{actual}"))
    };
    format!("\n{block}").split("\n$ ").skip(1).filter_map(differs).collect()
}

#[test]
fn each_console_block_prints_what_it_shows() {
    let (mut wrong, mut ran) = (vec![], 0);
    let is_guide = |page: &Path| page.ends_with("tutorial.md") || page.ends_with("any-language.md");
    for page in pages().into_iter().filter(|page| !is_guide(page)) {
        let sandbox = Sandbox::new();
        std::os::unix::fs::symlink(root().join("fixtures"), sandbox.0.path().join("fixtures"))
            .unwrap();
        for (info, body) in blocks(&page) {
            match info.split_once(' ') {
                Some(("toml", name)) => sandbox.write(name, &body),
                None if info == "console" => {
                    let differences = session(&body, sandbox.0.path()).into_iter();
                    wrong
                        .extend(differences.map(|actual| format!("{}:\n{actual}", page.display())));
                    ran += 1;
                }
                _ => {}
            }
        }
    }
    assert!(wrong.is_empty() && ran > 0, "{}", wrong.join("\n"));
}

#[test]
fn each_link_leads_to_a_file() {
    for page in pages() {
        for event in
            Parser::new_ext(&fs::read_to_string(&page).unwrap(), pulldown_cmark::Options::all())
        {
            if let Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) = event
                && !dest_url.contains("://")
            {
                let file = dest_url.split('#').next().unwrap();
                assert!(page.parent().unwrap().join(file).exists(), "{}: {file}", page.display());
            }
        }
    }
}

/// Does what a block of a guide says, in the reader's folder.
pub(crate) fn follow(info: &str, body: &str, package: &Path) {
    match info.split_once(' ').unwrap_or((info, "")) {
        ("sh", _) => {
            let done = shell(body, package);
            assert_eq!(done.status, 0, "{body}{}", done.out);
        }
        ("console", _) => {
            let wrong = session(body, package);
            assert!(wrong.is_empty(), "{}", wrong.join("\n"));
        }
        ("rust", name) => {
            fs::create_dir_all(package.join(name).parent().unwrap()).unwrap();
            fs::write(package.join(name), body).unwrap();
        }
        ("diff", name) => {
            let side = |other| {
                let lines = body.lines().filter(|line| !line.starts_with(other));
                String::from_iter(lines.map(|line| format!("{}\n", line.get(1..).unwrap_or(""))))
            };
            let text = fs::read_to_string(package.join(name)).unwrap();
            assert_eq!(text.matches(&side('+')).count(), 1, "{body}");
            fs::write(package.join(name), text.replace(&side('+'), &side('-'))).unwrap();
        }
        _ => {}
    }
}

#[test]
#[ignore = "builds a new crate against the last commit, which takes a minute and crates.io"]
fn a_new_crate_can_follow_the_tutorial_and_ends_as_the_example() {
    let sandbox = Sandbox::new();
    let package = sandbox.0.path().join("election");
    for (info, body) in blocks(&root().join("docs/tutorial.md")) {
        follow(&info, &body, if package.exists() { &package } else { sandbox.0.path() });
    }
    let example = root().join("examples/election");
    for path in ["src", "tests/sweep.rs", "tests/explore.rs", "stepwell-repros"] {
        let diff = shell(&format!("diff -r {path} '{}'/{path}", example.display()), &package);
        assert_eq!(diff.status, 0, "{}", diff.out);
    }
}
