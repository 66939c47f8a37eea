//! Each case must give exactly the messages that its comments announce.
//!
//! A comment `# error[CODE]: TEXT` or `# warning[CODE]: TEXT` announces one on its own line, and each part of
//! `TEXT` between `...` must be in it. Cases are the `python` blocks of the manual's page, and the parts of the
//! files in `diagnostics/` between `# ---` lines.

use std::path::Path;

use itertools::Itertools;
use kcc_frontend::{Code, Options, Program, limits};

const PAGE: &str = include_str!("../../docs/diagnostics.md");

/// Each message's line, and its text as a terminal shows it.
fn messages(source: &str) -> Vec<(usize, String)> {
    let check = || {
        let mut program = Program::from_text(Path::new("case.k"), source.into(), Options::default());
        let passed = program.check().is_ok();
        let (sources, found) = (program.sources(), program.diagnostics());
        assert_eq!(passed, found.iter().all(|each| !each.is_error()), "{source}");
        let line = |span| sources.locate(span).map_or(0, |at| at.line as usize);
        found.iter().map(|each| (line(each.span), each.render(sources, false))).sorted().collect()
    };
    let thread = std::thread::Builder::new().stack_size(limits::STACK_BYTES);
    std::thread::scope(|scope| thread.spawn_scoped(scope, check).unwrap().join().unwrap())
}

fn announcement(line: &str) -> Option<&str> {
    let comment = line.split_once("  # ")?.1;
    (comment.starts_with("error[") || comment.starts_with("warning[")).then_some(comment)
}

/// What is wrong with a case, if anything.
fn mismatch(case: &str) -> Option<String> {
    let wanted = (1..).zip(case.lines()).filter_map(|(line, text)| Some((line, announcement(text)?)));
    // The quoted source must not hold the text that is looked for.
    let bare =
        case.lines().map(|line| announcement(line).map_or(line, |it| &line[..line.len() - it.len() - 4]));
    let (wanted, got) = (wanted.collect_vec(), messages(&{ bare }.join("\n")));
    let agree = |(wanted, got): (&(usize, &str), &(usize, String))| {
        let (heading, text) = wanted.1.split_once(": ").unwrap_or((wanted.1, ""));
        wanted.0 == got.0 && got.1.starts_with(heading) && text.split("...").all(|part| got.1.contains(part))
    };
    let is_right = wanted.len() == got.len() && wanted.iter().zip(&got).all(agree);
    (!is_right).then(|| format!("{case}\n{}", got.iter().map(|message| &message.1).join("")))
}

fn check_all<'a>(cases: impl Iterator<Item = &'a str>) {
    let wrong = cases.filter_map(mismatch).join("\n# ---\n");
    assert!(wrong.is_empty(), "{wrong}");
}

#[test]
fn the_manual_shows_real_messages() {
    check_all(PAGE.split("```").filter_map(|block| block.strip_prefix("python\n")));
}

#[test]
fn the_manual_lists_every_code() {
    for code in Code::ALL {
        assert!(PAGE.contains(&format!("| `{}` |", code.name())), "{code:?}");
    }
}

#[test]
fn mistakes() {
    check_all(include_str!("diagnostics/mistakes.k").split("# ---\n"));
}

#[test]
fn python_that_a_kernel_cannot_hold() {
    check_all(include_str!("diagnostics/python.k").split("# ---\n"));
}

#[test]
fn warnings_and_what_they_must_leave_alone() {
    check_all(include_str!("diagnostics/warnings.k").split("# ---\n"));
}

#[test]
fn input_past_a_limit_names_it() {
    let kernel = |body: String| format!("@kernel\ndef k(x: i64[:]):\n    {body}\n");
    for (body, limit) in [
        (format!("x[0] = {}1{}", "(".repeat(5000), ")".repeat(5000)), limits::NESTING),
        (format!("x[0] = {}1", "-".repeat(5000)), limits::EXPRESSION_DEPTH),
        ("x[0] = 2**10**9".into(), limits::CONSTANT_BITS as usize),
        ("x[0] = len((0,) * 10**9)".into(), limits::ITEMS),
        ("for i in range(10**9, unroll=True): x[i] = 0".into(), limits::UNROLL as usize),
    ] {
        let got = messages(&kernel(body));
        let [(3, message)] = &got[..] else { panic!("{got:?}") };
        assert!(message.starts_with("error[limit]") && message.contains(&limit.to_string()), "{message}");
    }
}
