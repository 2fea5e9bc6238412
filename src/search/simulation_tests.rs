//! Tests the simulation rule by itself, with no other rule or rung to catch its mistakes.

use super::tests::only_case;
use super::*;
use crate::rung::evidence::{Outcome, Rung};
use crate::rung::smt::simulation::Obligation;

/// The usual search, but with simulation as the only rule of the `smt` rung.
struct SimulationAlone;

impl Search for SimulationAlone {
    fn shares(&self) -> &Shares {
        Heuristics.shares()
    }

    fn run_rungs(&self, validation: &mut Validation<'_>) {
        let budget = validation.budget().clone();
        validation.solve(&budget);
    }

    fn run_smt_rules(&self, session: &mut SmtSession<'_>, budget: &Budget) {
        session.prove_by_simulation(|simulation| self.find_simulation(simulation, budget));
    }

    fn find_simulation(
        &self,
        simulation: &mut Simulation<'_, '_>,
        budget: &Budget,
    ) -> Result<Vec<Invariant>, SimulationFailure> {
        Heuristics.find_simulation(simulation, budget)
    }

    fn rewrite_fast_math(&self, _: &mut crate::proof::fast_math::Rewriter<'_>, _: &Budget) {}

    fn witness_guesser(&self) -> &dyn WitnessGuesser {
        Heuristics.witness_guesser()
    }

    fn shrink_input(
        &self,
        _: Input,
        _: &[&Type],
        _: &[usize],
        _: &Budget,
        _: &mut dyn FnMut(&[Scalar]) -> bool,
    ) {
    }

    fn shrink_environment(
        &self,
        _: Environment,
        _: &Budget,
        _: &mut dyn FnMut(&Environment) -> bool,
    ) {
    }
}

fn is_simulated(text: &str, dropped_obligation: Option<Obligation>) -> bool {
    let options = Options {
        rungs: vec![Rung::Smt],
        budget: Some(500_000),
        threads: 1,
        ..Options::default()
    };
    let setup = Setup {
        options: &options,
        search: &SimulationAlone,
        faults: &PlantedFaults {
            dropped_obligation,
            ..PlantedFaults::default()
        },
    };
    let report = proof::check(&only_case(text), setup, options.new_budget());
    report
        .rungs
        .iter()
        .any(|rung| rung.name == Rung::Smt && rung.outcome == Outcome::Proved)
}

/// The path and the text of each fixture that states this verdict.
fn fixtures_that_are(verdict: &str) -> Vec<(String, String)> {
    let root = format!("{}/fixtures/", env!("CARGO_MANIFEST_DIR"));
    let files = walkdir::WalkDir::new(&root).sort_by_file_name().into_iter();
    let paths = files.map(|entry| entry.unwrap().path().display().to_string());
    paths
        .filter(|path| path.ends_with(&format!(".{verdict}.ll")))
        .map(|path| {
            (
                path[root.len()..].into(),
                std::fs::read_to_string(&path).unwrap(),
            )
        })
        .collect()
}

/// For each obligation, a wrong pair that only it keeps from passing.
const NEEDED_BY: &[(Obligation, &str)] = &[
    (Obligation::Signature, "calls/memory.definition.refuted.ll"),
    (Obligation::Defined, "attributes/noreturn.refuted.ll"),
    (Obligation::NotUndef, "traps/branch-on-undef.refuted.ll"),
    (Obligation::Bits, "calls/abs.refuted.ll"),
    (Obligation::NotPoison, "attributes/nofpclass.refuted.ll"),
    (
        Obligation::Provenance,
        "claims/captures.for-poison.refuted.ll",
    ),
    (Obligation::Event, "calls/inline-assembly.refuted.ll"),
    (Obligation::EventOrder, "simulation/call-order.refuted.ll"),
    (
        Obligation::CallAttributes,
        "claims/captures.call.refuted.ll",
    ),
    (Obligation::CallSlot, "simulation/call-slot-seen.unknown.ll"),
    (Obligation::Tail, "memory/masked-tail.refuted.ll"),
    (Obligation::Memory, "calls/noalias-unseen.refuted.ll"),
    (Obligation::Readable, "calls/nofree.refuted.ll"),
    (Obligation::Writable, "claims/store.introduced.refuted.ll"),
    (Obligation::Aligned, "simulation/alignment.refuted.ll"),
    (Obligation::AliasTags, "claims/tbaa.added.refuted.ll"),
    (Obligation::Scopes, "simulation/range-test.refuted.ll"),
    (Obligation::Lifetime, "simulation/dead-store.refuted.ll"),
    (Obligation::Arrival, "loops/exit-test.refuted.ll"),
    (Obligation::Relation, "loops/peephole.refuted.ll"),
    (Obligation::Fact, "loops/closed-form.refuted.ll"),
    (Obligation::Frame, "simulation/frame.refuted.ll"),
    (Obligation::Effects, "simulation/late-escape.refuted.ll"),
    (Obligation::Termination, "loops/endless.refuted.ll"),
];

#[test]
fn without_any_one_obligation_a_wrong_pair_passes() {
    let listed = Vec::from_iter(NEEDED_BY.iter().map(|(obligation, _)| *obligation));
    assert_eq!(listed, Obligation::ALL);
    let is_needless = |(obligation, path): &&(Obligation, &str)| {
        let text =
            std::fs::read_to_string(format!("{}/fixtures/{path}", env!("CARGO_MANIFEST_DIR")))
                .unwrap();
        is_simulated(&text, None) || !is_simulated(&text, Some(*obligation))
    };
    let needless = Vec::from_iter(NEEDED_BY.iter().filter(is_needless));
    assert!(needless.is_empty(), "{needless:?}");
}

/// These fixtures are wrong only for a later `vscale` or denormal mode, each of which is a pair of its
/// own, or only for undef in memory, which the rule says that its proof does not cover.
const WRONG_ELSEWHERE: [&str; 4] = [
    "/denormal-",
    "/llvm.vscale.",
    "/scalable.longer.",
    "claims/undef.",
];

#[test]
fn no_wrong_fixture_is_simulated() {
    let mut wrong = fixtures_that_are("refuted");
    assert!(wrong.len() > 500);
    // These are wrong too, but no rung can show it.
    wrong.extend(
        fixtures_that_are("unknown")
            .into_iter()
            .filter(|(path, _)| path.starts_with("simulation/")),
    );
    wrong.retain(|(path, _)| !WRONG_ELSEWHERE.iter().any(|it| path.contains(it)));
    wrong.retain(|(_, text)| is_simulated(text, None));
    assert_eq!(
        Vec::from_iter(wrong.iter().map(|(path, _)| path.as_str())),
        [""; 0]
    );
}

#[test]
fn the_correct_twins_are_simulated() {
    let mut correct = fixtures_that_are("proved");
    correct.retain(|(path, _)| path.starts_with("simulation/"));
    assert!(correct.len() > 10);
    for (path, text) in correct {
        assert!(is_simulated(&text, None), "{path}");
    }
}

/// To hand out poison captures nothing, so the pointer that refines it may break `captures`.
#[test]
fn a_parameter_is_not_captured_in_the_place_of_poison() {
    for capture in ["call void @use(ptr %q)", "store ptr %q, ptr @g"] {
        let pair = |attribute: &str| {
            let define = |name: &str, offset: &str| {
                format!(
                    "define void @{name}(ptr {attribute} %p) {{\n%q = getelementptr i8, ptr %p, i64 {offset}\n{capture}\nret void\n}}\n"
                )
            };
            format!(
                "@g = global ptr null\ndeclare void @use(ptr)\n{}{}",
                define("src", "poison"),
                define("tgt", "0")
            )
        };
        assert!(is_simulated(&pair(""), None), "{capture}");
        assert!(!is_simulated(&pair("captures(none)"), None), "{capture}");
    }
}

/// These flags are restated in `values/scalars.rs`, and not taken from the encodings.
#[test]
fn a_flag_may_be_added_just_where_arithmetic_keeps_it() {
    type Keeps = fn(i32, i32) -> bool;
    fn signed(bits: i32) -> i32 {
        (bits ^ 4) - 4
    }
    fn fits(number: i32) -> bool {
        (-4..4).contains(&number)
    }
    let flags: [(&str, &str, Keeps); 10] = [
        ("add", "nuw", |a, b| a + b < 8),
        ("add", "nsw", |a, b| fits(signed(a) + signed(b))),
        ("sub", "nuw", |a, b| a >= b),
        ("sub", "nsw", |a, b| fits(signed(a) - signed(b))),
        ("shl", "nuw", |a, b| a << b < 8),
        ("shl", "nsw", |a, b| fits(signed(a) << b)),
        ("lshr", "exact", |a, b| a % (1 << b) == 0),
        ("ashr", "exact", |a, b| a % (1 << b) == 0),
        ("udiv", "exact", |a, b| a % b == 0),
        ("sdiv", "exact", |a, b| signed(a) % b == 0),
    ];
    let adds = |result: &str, plain: String, flagged: String| {
        let define = |name: &str, instruction: String| {
            format!("define {result} @{name}() {{\n%r = {instruction}\nret {result} %r\n}}\n")
        };
        is_simulated(&(define("src", plain) + &define("tgt", flagged)), None)
    };
    for a in 0..8 {
        for (op, flag, keeps) in flags {
            for b in if matches!(op, "add" | "sub") {
                0..8
            } else {
                1..3
            } {
                let [plain, flagged] = ["", flag].map(|flag| format!("{op} {flag} i3 {a}, {b}"));
                assert_eq!(
                    adds("i3", plain, flagged),
                    keeps(a, b),
                    "{op} {flag} {a}, {b}"
                );
            }
        }
        for (flag, keeps) in [("nuw", a < 4), ("nsw", (-2..2).contains(&signed(a)))] {
            let [plain, flagged] = ["", flag].map(|flag| format!("trunc {flag} i3 {a} to i2"));
            assert_eq!(adds("i2", plain, flagged), keeps, "trunc {flag} {a}");
        }
    }
}
