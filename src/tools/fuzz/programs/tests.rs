//! Tests that the pairs have what a prover must handle, and that a false proof is caught.

use super::*;
use crate::rung::evidence::RungReport;

fn campaign(kind: Kind) -> Campaign {
    Campaign {
        seed: 1,
        count: 0,
        kinds: vec![kind],
        options: Options::default(),
    }
}

fn listing(campaign: &Campaign, number: u64) -> String {
    campaign.pair(number).case.pair().unwrap().listing()
}

/// A prover that accepts any pair.
fn prove_anything(case: &Case, _: &Options) -> Report {
    Report {
        rungs: vec![RungReport::new(Rung::Smt, Outcome::Proved, String::new())],
        ..proof::unchecked(case, Verdict::Unknown, String::new())
    }
}

#[test]
fn a_seed_always_gives_the_same_pairs() {
    for campaign in [Kind::Arrays, Kind::Branches].map(campaign) {
        for number in 0..8 {
            assert_eq!(listing(&campaign, number), listing(&campaign, number));
        }
    }
}

#[test]
fn the_targets_show_the_work_of_each_pass() {
    let of_loops = [
        "vector.body",
        "vector.memcheck",
        "vec.epilog",
        "!alias.scope",
        "llvm.masked.",
        "llvm.vector.reduce.add",
        "llvm.vector.reduce.fadd",
        "%vector.recur",
        "%reverse",
        "%xtraiter",
        "%lsr.iv",
        ".us:",
    ];
    let of_blocks = ["switch.table", ".thread", ".sink", "store <", "byval"];
    for (kind, marks) in [(Kind::Arrays, &of_loops[..]), (Kind::Branches, &of_blocks)] {
        let campaign = campaign(kind);
        let mut missing = marks.to_vec();
        for number in 0..1000 {
            if !missing.is_empty() {
                let text = listing(&campaign, number);
                missing.retain(|mark| !text.contains(mark));
            }
        }
        assert_eq!(missing, [""; 0]);
    }
}

#[test]
fn the_model_refutes_many_pairs_with_faults_and_few_others() {
    for campaign in [Kind::Arrays, Kind::Branches].map(campaign) {
        let (mut with_faults, mut others) = (0, 0);
        for number in 0..60 {
            let Drawn { case, pipeline } = campaign.pair(number);
            let (report, _) = check_and_run(&case, &campaign.options, &prove_anything);
            match (report.verdict, pipeline) {
                (Verdict::Conflict, None) => with_faults += 1,
                // LLVM's own output is sometimes wrong where an element is poison.
                (Verdict::Conflict, Some(_)) => others += 1,
                _ => {}
            }
        }
        assert!(with_faults >= 15 && others <= 2, "{with_faults}, {others}");
    }
}

#[test]
fn a_false_proof_is_reduced_and_pinned() {
    let campaign = campaign(Kind::Branches);
    let pinned = |number| Some((number, campaign.run_with(number, &prove_anything).conflict?));
    let (number, file) = (0..20).find_map(pinned).unwrap();
    assert!(file.text.starts_with("; smt proves it"), "{}", file.text);
    assert!(file.text.lines().count() < listing(&campaign, number).lines().count());
}

/// `a[i] = b[i]`, with a target that copies four elements at a time unless `%a` is just past `%b`.
#[test]
fn a_test_for_overlap_that_is_one_element_short_is_found() {
    let is_refuted = |least_distance: u32| {
        let function = |name: &str, is_wide: &str| {
            format!(
                "define i32 @{name}(ptr noundef %a, ptr noundef %b, i64 noundef %n) {{
                entry:
                  %to = ptrtoint ptr %a to i64
                  %from = ptrtoint ptr %b to i64
                  %distance = sub i64 %to, %from
                  %apart = icmp uge i64 %distance, {least_distance}
                  br label %loop
                loop:
                  %i = phi i64 [0, %entry], [%one, %narrow], [%four, %wide]
                  %p = getelementptr i32, ptr %a, i64 %i
                  %q = getelementptr i32, ptr %b, i64 %i
                  %one = add i64 %i, 1
                  %four = add i64 %i, 4
                  %fits = icmp ule i64 %four, %n
                  %is_wide = and i1 %fits, {is_wide}
                  br i1 %is_wide, label %wide, label %rest
                wide:
                  %vector = load <4 x i32>, ptr %q, align 4
                  store <4 x i32> %vector, ptr %p, align 4
                  br label %loop
                rest:
                  %more = icmp ult i64 %i, %n
                  br i1 %more, label %narrow, label %exit
                narrow:
                  %element = load i32, ptr %q
                  store i32 %element, ptr %p
                  br label %loop
                exit:
                  ret i32 0
                }}\n"
            )
        };
        let text = function("src", "false") + &function("tgt", "%apart");
        let module = crate::frontend::input::Module::parse("overlap", text).unwrap();
        let case = module.cases().unwrap().remove(0);
        let options = Options::default();
        let result = run_model(case.pair().unwrap(), INPUTS_AGAINST_PROOF, &options);
        !result.candidates.is_empty()
    };
    assert_eq!([16, 12].map(is_refuted), [false, true]);
}
