//! `kcc explain`, and its page.

use crate::folder::{Folder, assert_has};

const GATHER: &str = "\
@kernel(block=(128, 1, 1))
def gather(x: f32[:, ::1], at: i32[::1], y: f32[::1], scale: f64):
    stage = shared(f32, 128)
    i = grid(1)
    stage[threadIdx.x] = x[i, 0]
    syncthreads()
    y[at[i]] = f32(stage[127 - threadIdx.x] * scale)  # </p><script>alert(1)</script>
";

/// The rows under a heading.
fn section(report: &str, heading: &str) -> String {
    let rest = report.split_once(&format!("  {heading}:\n")).unwrap_or_else(|| panic!("{report}")).1;
    rest.lines().take_while(|line| line.starts_with("    ")).collect()
}

#[test]
fn both_vendors_give_their_figures() {
    for (target, occupancy) in [("sm_90", "64 of 64 warps"), ("gfx942", "8 of 8 warps")] {
        let report = Folder::new().with("g.k", GATHER).ok(&format!("kcc explain g.k --target {target}"));
        let row = report.lines().find(|line| line.starts_with("  gather ")).unwrap();
        assert_has(row, &["512 B", occupancy, "blocks of 128"]);
        assert!((4..64).contains(&row.split_whitespace().nth(1).unwrap().parse().unwrap()), "{row}");
    }
}

#[test]
fn remarks_name_their_lines() {
    let report = Folder::new().with("g.k", GATHER).ok("kcc explain g.k");
    let checks = section(&report, "index checks that remain");
    assert!(checks.contains("g.k:7:") && !checks.contains("threadIdx"), "{report}");
    assert_has(&section(&report, "uncoalesced accesses"), &["g.k:5:26", "x[i, 0]"]);
    assert_has(&section(&report, "f64 uses"), &["g.k:7:"]);
    assert_has(&Folder::new().ok("kcc explain saxpy.k --unchecked"), &["remain: none", "f64 uses: none"]);
}

#[test]
fn a_loop_kernel_has_a_schedule_and_remarks_too() {
    let source = "\
@loops
def spread(x: f32[n], at: i32[n], out: f32[n]):
    for i in range(n):
        out[i] = x[at[i]]
";
    let report = Folder::new().with("s.k", source).ok("kcc explain s.k");
    assert_has(&section(&report, "schedule"), &["thread.x"]);
    assert_has(&section(&report, "index checks that remain"), &["s.k:4:"]);
    assert!(!section(&report, "launch plan").contains("pass"), "{report}");
}

#[test]
fn without_ptxas_the_rest_is_still_told() {
    let done = Folder::new().run("KCC_PTXAS=/absent kcc explain saxpy.k");
    assert_has(&done.err, &["warning", "registers"]);
    assert_has(&done.out, &["index checks that remain"]);
}

#[test]
fn the_page_links_code_to_its_source_line() {
    for (target, barrier) in [("sm_90", "bar"), ("gfx942", "s_barrier")] {
        let folder = Folder::new().with("é \"<b>.k", GATHER);
        folder.ok(&format!("kcc explain 'é \"<b>.k' --target {target} --html page.html"));
        let page = folder.text("page.html");
        let (ir, assembly) = page.split_once("id=\"ir\"").unwrap().1.split_once("id=\"assembly\"").unwrap();
        for (pane, word) in [(ir, "barrier"), (assembly, barrier)] {
            assert!(
                pane.lines().any(|line| line.contains("data-at=\"0:6\"") && line.contains(word)),
                "{pane}"
            );
        }
        assert_has(&page, &["&lt;script&gt;alert(1)", "&lt;b&gt;.k"]);
        assert_eq!(page.matches("<script>").count(), 1);
        assert!(!page.contains("<b>") && !page.contains("src=") && !page.contains("href="));
    }
}
