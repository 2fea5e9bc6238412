//! No refutation without a correct variant, and no function that fails to refine itself.

use crate::support::*;
use rungs::{Rung, Verdict, internals};

#[test]
fn gate_5_every_refuted_fixture_has_a_variant_that_is_proved() {
    let all = fixtures();
    for fixture in all.iter().filter(|fixture| {
        fixture.expected().starts_with("refuted") || fixture.path.ends_with(".unknown.ll")
    }) {
        let path = fixture.states("twin").map_or(
            fixture
                .path
                .replace(".refuted.", ".proved.")
                .replace(".unknown.", ".proved."),
            |variant| format!("fixtures/{variant}"),
        );
        let variant = all
            .iter()
            .find(|variant| variant.path == path && variant.path != fixture.path)
            .unwrap_or_else(|| panic!("{} has no correct variant", fixture.path));
        assert_eq!(
            variant.check(&options(&[])).verdict,
            Verdict::Proved,
            "{path}"
        );
    }
}

#[test]
fn gate_5_every_function_refines_itself_without_the_shortcut() {
    let mut options = internals::without_identity_shortcut(options(&[Rung::Smt]));
    options.unroll = 32;
    let mut failures = Vec::new();
    for fixture in fixtures() {
        let cases = internals::each_against_itself(&fixture.case());
        assert_eq!(cases.len(), 2, "{}", fixture.path);
        for report in cases.iter().map(|case| rungs::check(case, &options)) {
            let smt = report
                .rungs
                .iter()
                .find(|rung| rung.name == Rung::Smt)
                .unwrap();
            assert!(!smt.detail.contains("identity"), "the shortcut is on");
            let may_stay_bounded = (fixture.expected() == "bounded"
                || fixture.text.contains("<vscale x"))
                && report.verdict == Verdict::Bounded;
            // `smt` makes no use of what the source says of its iterations, so it cannot discharge
            // the target's claim.
            // Nor can linking tell what every `llvm.stackrestore` frees, or use `!invariant.group`.
            let may_stay_unknown = [
                "llvm.loop.parallel_accesses",
                "llvm.stackrestore",
                "!invariant.group",
            ]
            .iter()
            .any(|it| fixture.text.contains(it))
                && fixture.expected() != "proved"
                && report.limit == Some(rungs::Limit::Claim);
            if report.verdict != Verdict::Proved && !may_stay_bounded && !may_stay_unknown {
                failures.push(format!(
                    "{}: {:?}, {:?}",
                    fixture.path, report.verdict, report.reason
                ));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
