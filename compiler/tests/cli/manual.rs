//! Runs the sessions that the manual shows.
//!
//! A `python` or `c` block that starts with a file's name in a comment is saved under that name. In a `console`
//! block each `$` line is run, and must print what follows it, where `...` stands for any text.

use crate::folder::Folder;

fn follow(page: &str) {
    let (folder, mut commands) = (Folder::new(), 0);
    for block in page.split("```").skip(1).step_by(2) {
        if let Some(rest) = block.strip_prefix("python\n# ").or(block.strip_prefix("c\n// ")) {
            folder.write(rest.lines().next().unwrap(), block.split_once('\n').unwrap().1);
        }
        for step in block.strip_prefix("console").unwrap_or_default().split("\n$ ").skip(1) {
            let (line, wanted) = step.split_once('\n').unwrap_or((step, ""));
            let got = folder.run(&format!("exec 2>&1; {line}")).out;
            assert!(
                matches(wanted.trim_end(), got.trim_end()),
                "$ {line}\n{got}\nThe manual shows:\n{wanted}"
            );
            commands += 1;
        }
    }
    assert!(commands > 0);
}

fn matches(pattern: &str, text: &str) -> bool {
    let Some((start, rest)) = pattern.split_once("...") else { return pattern == text };
    let tail = text.strip_prefix(start);
    tail.is_some_and(|tail| (0..=tail.len()).any(|at| tail.get(at..).is_some_and(|tail| matches(rest, tail))))
}

#[test]
fn the_command_line() {
    follow(include_str!("../../../docs/cli.md"));
}

#[test]
fn embedding() {
    follow(include_str!("../../../docs/embedding.md"));
}

#[test]
fn the_language() {
    follow(include_str!("../../../docs/language.md"));
}

#[test]
fn debugging() {
    follow(include_str!("../../../docs/debugging.md"));
}

#[test]
fn inspecting() {
    follow(include_str!("../../../docs/inspecting.md"));
}

#[test]
fn the_example_in_the_help() {
    let folder = Folder::new();
    let help = folder.ok("kcc --help");
    let source =
        help.lines().skip_while(|line| !line.contains("@kernel")).take_while(|line| !line.is_empty());
    folder.write("saxpy.k", source.map(|line| format!("{}\n", &line[6..])).collect::<String>());
    let run = help.lines().find(|line| line.contains("kcc run")).unwrap();
    assert_eq!(folder.ok(run), "y: f32[8] = [1.0, 3.0, 5.0, 7.0, 9.0, 11.0, 13.0, 15.0]\n");
}
