//! Tests that the SMT encodings and the model agree on each integer operation, and that a mistake
//! planted in either one is reported as a conflict.

use super::*;
use crate::frontend::input::Module;
use crate::ir::{Flags, Form, Op};
use crate::proof::verdict::Verdict;
use crate::rung::evidence::Rung;
use crate::rung::model::scalar::{self, Effect, Shape};
use crate::rung::smt::{self, Encodings, encodings::Operation};
use crate::solver::terms::language::Expression;
use crate::solver::terms::{Program, Term, Terms};
use crate::tools::artifacts;
use dashu_int::UBig;

/// An operation with more combinations of operands than this is tested on this many random ones.
const MOST_INPUTS: u64 = 1 << 20;

/// The widths at which an operation is tested.
struct Typing {
    operands: Vec<u32>,
    /// The width and the value of a last operand that must be a constant, as in `llvm.ctlz`.
    literal: Option<(u32, u64)>,
    results: Vec<u32>,
}

fn typing(operands: Vec<u32>, literal: Option<(u32, u64)>, results: Vec<u32>) -> Typing {
    Typing {
        operands,
        literal,
        results,
    }
}

/// The typings of `op` at 1, 2, 3 and 8 bits. `bswap` needs an even number of bytes, and gets 16
/// and 48 bits. `trunc`, `zext` and `sext` convert between each width and the next, and between 8
/// bits and at most 3.
fn typings(op: Op) -> Vec<Typing> {
    let at = |w: u32| match (op, op.form()) {
        (Op::Trunc, _) => vec![
            typing(vec![w + 1], None, vec![w]),
            typing(vec![8], None, vec![w.min(3)]),
        ],
        (Op::ZExt | Op::SExt, _) => vec![
            typing(vec![w], None, vec![w + 1]),
            typing(vec![w.min(3)], None, vec![8]),
        ],
        (Op::ByteSwap, _) => vec![typing(
            vec![if w == 1 { 16 } else { 48 }],
            None,
            vec![if w == 1 { 16 } else { 48 }],
        )],
        (_, Form::Cast) => vec![typing(vec![w], None, vec![w])],
        (_, Form::Binary) => vec![typing(vec![w; 2], None, vec![w])],
        (_, Form::Call(count)) => vec![typing(vec![w; count], None, vec![w])],
        (_, Form::Compare) => vec![typing(vec![w; 2], None, vec![1])],
        (_, Form::Select) => vec![typing(vec![1, w, w], None, vec![w])],
        (_, Form::CallWithSwitch) => (0..2)
            .map(|switch| typing(vec![w], Some((1, switch)), vec![w]))
            .collect(),
        (_, Form::CallWithScale) => (0..u64::from(w) + u64::from(op.name().starts_with("llvm.u")))
            .map(|scale| typing(vec![w; 2], Some((32, scale)), vec![w]))
            .collect(),
        (_, Form::CallWithOverflow) => vec![typing(vec![w; 2], None, vec![w, 1])],
        (_, Form::CallThreeWay) => vec![typing(vec![w; 2], None, vec![w.max(2)])],
        (_, Form::CallVoid) => vec![typing(vec![1], None, vec![])],
        _ => unreachable!("{op} acts on floats"),
    };
    [1, 2, 3, 8].into_iter().flat_map(at).collect()
}

/// Asserts that the encoding and the model give the same value, or the same cause of poison or
/// undefined behaviour, for each combination of operands, poison included, or for [`MOST_INPUTS`]
/// random ones if there are more.
fn assert_agreement(op: Op, flags: Flags, typing: &Typing) {
    let Typing {
        operands: widths,
        literal,
        results,
    } = typing;
    let mut terms = Terms::new(true);
    let variable = |width: &u32| smt::Lane {
        bits: terms.variable("bits".into(), *width),
        poison: terms.variable("poison".into(), 1),
    };
    let mut operands: Vec<smt::Lane> = widths.iter().map(variable).collect();
    operands.extend(literal.map(|(width, bits)| smt::Lane {
        bits: terms.constant(width, bits),
        poison: terms.constant(1, 0u8),
    }));
    let up = terms.variable("up".into(), 1);
    let operation = Operation {
        op,
        flags,
        results: results.clone(),
        layout: None,
        result_layout: None,
        denormals: Default::default(),
        rounding: Default::default(),
    };
    let instance = Encodings::built_in()
        .instantiate(&mut terms, &operation, &operands, &mut |_, _| up)
        .unwrap();
    let lanes = instance.lanes(&mut terms, &operands);
    let clauses = instance
        .poison
        .iter()
        .chain(&instance.undefined)
        .map(|(_, when)| *when)
        .chain(instance.propagated);
    let mut program = Program::new(
        &terms,
        &lanes
            .iter()
            .flat_map(|lane| [lane.bits, lane.poison])
            .chain(clauses)
            .collect::<Vec<Term>>(),
    );
    let shape = Shape::of_integers(
        op,
        flags,
        widths[usize::from(op == Op::Select)],
        results.first().copied().unwrap_or(0),
    );
    let domain = widths
        .iter()
        .fold(1u64, |size, width| size.saturating_mul((1 << width) + 1));
    let mut rng = fastrand::Rng::with_seed(domain);
    for number in 0..domain.min(MOST_INPUTS) {
        let mut rest = if domain > MOST_INPUTS {
            rng.u64(..domain)
        } else {
            number
        };
        let mut inputs = Vec::new();
        for (width, operand) in widths.iter().zip(&operands) {
            let digit = rest % ((1 << width) + 1);
            rest /= (1 << width) + 1;
            inputs.push((digit < 1 << width).then(|| digit.into()));
            // A poison operand gets random bits, to test that the encoding ignores them.
            program.set(
                operand.bits,
                if digit < 1 << width {
                    digit
                } else {
                    rng.u64(..1 << width)
                }
                .into(),
            );
            program.set(operand.poison, (digit == 1 << width).into());
        }
        inputs.extend(literal.map(|(_, bits)| Some(UBig::from(bits))));
        let effect = scalar::apply(shape, &inputs.iter().collect::<Vec<_>>());
        for rounds_up in [false, true]
            .into_iter()
            .take(if op.form() == Form::CallWithScale {
                2
            } else {
                1
            })
        {
            program.set(up, rounds_up.into());
            let run = program.run();
            let first = |clauses: &[(&'static str, Term)]| {
                clauses
                    .iter()
                    .find(|(_, when)| run.holds(*when))
                    .map(|(name, _)| *name)
            };
            let encoded = match first(&instance.undefined) {
                Some(name) => Effect::Undefined(name),
                None if instance
                    .propagated
                    .map_or(inputs.contains(&None), |when| run.holds(when)) =>
                {
                    Effect::Poison(None)
                }
                None => first(&instance.poison).map_or_else(
                    || {
                        Effect::Gives(
                            lanes
                                .iter()
                                .map(|lane| Some(run.value(lane.bits).clone()))
                                .collect(),
                        )
                    },
                    |name| Effect::Poison(Some(name)),
                ),
            };
            assert!(
                matches!(encoded, Effect::Undefined(_))
                    || lanes
                        .iter()
                        .all(|lane| run.holds(lane.poison) == matches!(encoded, Effect::Poison(_)))
            );
            let modelled = match &effect {
                Effect::AnyOf(down_and_up) => down_and_up[usize::from(rounds_up)].clone(),
                only => only.clone(),
            };
            assert_eq!(encoded, modelled, "{shape:?} on {inputs:?}");
        }
    }
}

fn assert_agreement_of(chosen: impl Fn(Op) -> bool) {
    for op in Op::ALL
        .iter()
        .copied()
        .filter(|op| !op.is_float() && chosen(*op))
    {
        for subset in 0..1 << op.flags().len() {
            let flags: Flags = op
                .flags()
                .iter()
                .enumerate()
                .filter(|(at, _)| subset >> at & 1 == 1)
                .map(|(_, flag)| *flag)
                .collect();
            for typing in typings(op) {
                assert_agreement(op, flags, &typing);
            }
        }
    }
}

#[test]
fn encodings_and_model_agree_on_fixed_point() {
    assert_agreement_of(|op| op.form() == Form::CallWithScale);
}

#[test]
fn encodings_and_model_agree_on_everything_else() {
    assert_agreement_of(|op| op.form() != Form::CallWithScale);
}

/// A fault for the `smt` rung: its encodings ignore `nsw`, so signed overflow is never poison.
pub fn without_nsw() -> PlantedFaults {
    let is_nsw = |clause: &Expression| clause.to_string().starts_with("(poison-if nsw");
    let forms = Encodings::forms().unwrap().into_iter().map(|form| {
        Expression::List(
            form.items()
                .iter()
                .filter(|clause| !is_nsw(clause))
                .cloned()
                .collect(),
        )
    });
    PlantedFaults {
        encodings: Some(Encodings::new(forms.collect()).unwrap().into()),
        ..PlantedFaults::default()
    }
}

/// A fault for the model: it computes `ashr` as if it were `lshr`.
pub fn with_wrong_shift() -> PlantedFaults {
    let semantics: scalar::ScalarSemantics = |shape, operands| {
        scalar::apply(
            Shape {
                op: if shape.op == Op::AShr {
                    Op::LShr
                } else {
                    shape.op
                },
                ..shape
            },
            operands,
        )
    };
    PlantedFaults {
        semantics: Some(semantics),
        ..PlantedFaults::default()
    }
}

pub fn only_case(text: &str) -> Case {
    Module::parse("test.ll", text)
        .unwrap()
        .cases()
        .unwrap()
        .remove(0)
}

/// Asserts that checking `fixture` with the `planted` fault gives a conflict. The file that records
/// the conflict must give it again with the fault, and must give `truth` without the fault.
fn assert_conflict_is_pinned(
    fixture: &str,
    rungs: &[Rung],
    planted: PlantedFaults,
    truth: Verdict,
) {
    let case = only_case(
        &std::fs::read_to_string(format!("{}/fixtures/{fixture}", env!("CARGO_MANIFEST_DIR")))
            .unwrap(),
    );
    let options = Options {
        rungs: rungs.into(),
        timeout: Duration::from_secs(120),
        ..Options::default()
    };
    let report = check_with_faults(&case, &options, &planted);
    assert_eq!(
        (report.verdict, report.verdict.exit_status()),
        (Verdict::Conflict, 4),
        "{report:?}"
    );
    let pinned = artifacts::conflict_fixture(case.pair().unwrap(), &report, &options).text;
    assert!(
        pinned.contains("; expect: agreement") && pinned.contains("; model said"),
        "{pinned}"
    );
    assert_eq!(
        check_with_faults(&only_case(&pinned), &options, &planted).verdict,
        Verdict::Conflict
    );
    assert_eq!(check(&only_case(&pinned), &options).verdict, truth);
}

#[test]
fn an_encoding_without_its_nsw_clause_is_a_conflict() {
    for rungs in [&[][..], &[Rung::Smt], &Rung::BUILT_IN] {
        assert_conflict_is_pinned(
            "flags/shl.nsw.refuted.ll",
            rungs,
            without_nsw(),
            Verdict::Refuted,
        );
        assert_conflict_is_pinned(
            "flags/add.nsw.proved.ll",
            rungs,
            without_nsw(),
            Verdict::Proved,
        );
    }
}

#[test]
fn a_wrong_model_arm_is_a_conflict_with_smt_and_with_clang() {
    assert_conflict_is_pinned(
        "instructions/ashr.proved.ll",
        &[],
        with_wrong_shift(),
        Verdict::Proved,
    );
    assert_conflict_is_pinned(
        "instructions/udiv.refuted.ll",
        &[],
        with_wrong_shift(),
        Verdict::Refuted,
    );
    assert_conflict_is_pinned(
        "instructions/udiv.refuted.ll",
        &[Rung::Clang, Rung::Model],
        with_wrong_shift(),
        Verdict::Refuted,
    );
}

#[test]
fn no_argument_points_to_a_variable_of_the_function() {
    use crate::ir::{AddressSpace, FIRST_LOCAL, FIRST_PRIVATE, Pointer, Scalar};
    let function = |name: &str, result: &str| {
        format!(
            "define i8 @{name}(ptr %p) {{\n %a = alloca i8\n store i8 1, ptr %a\n\
             store i8 2, ptr %p\n %kept = load i8, ptr %a\n ret i8 {result}\n}}\n"
        )
    };
    let is_violated = |result: &str, object: u32| {
        let text = function("src", "%kept") + &function("tgt", result);
        let case = only_case(&text);
        let pointer = Pointer {
            object,
            tag: 0,
            address: u64::from(object) << 32,
        };
        let input = [Scalar::Int(pointer.lane(AddressSpace::DEFAULT))];
        let options = Options::default();
        Linked::of(case.pair().unwrap())
            .model(&options)
            .judging(&options.new_budget(), |judge| {
                matches!(
                    judge(&input, &Default::default()),
                    crate::rung::model::Judgement::Violated(_)
                )
            })
    };
    assert!(is_violated("2", FIRST_LOCAL - 2));
    assert!(!is_violated("1", FIRST_PRIVATE));
}
