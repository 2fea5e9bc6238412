//! Tests that the SMT encoding, the model and compiled code agree on the floating-point operations,
//! in each format. Those that are left uninterpreted are not tested.

use super::tests::only_case;
use super::*;
use crate::frontend::input::Module;
use crate::ir::{
    Block, BlockId, Compute, Definition, Denormals, Flag, Flags, Form, Format, Function, Op,
    Parameter, Rounding,
};
use crate::ir::{Scalar, Terminator, Type};
use crate::proof::verdict::Verdict;
use crate::rung::evidence::{Outcome, Rung};
use crate::rung::model::plain_inputs;
use crate::rung::model::scalar::{self, Effect, Lane, Shape};
use crate::rung::smt::{self, Encodings, encodings::Operation};
use crate::solver::terms::{FALSE, Program, Term, Terms};
use dashu_int::UBig;
use index_vec::index_vec;
use std::collections::BTreeSet;

/// The operand types and the result type of each variant of `op` on floats of `format`.
fn typings(op: Op, format: Format) -> Vec<(Vec<Type>, Type)> {
    let (float, bit) = (Type::Float(format), Type::Int(1));
    let widths: &[u32] = if (Op::LRound..=Op::LLRint).contains(&op) {
        &[64]
    } else {
        &[1, 8, 32, 64, 128]
    };
    let integers = widths.iter().map(|width| Type::Int(*width));
    let is_legal_cast = |to: &Format| {
        to.width() != format.width() && (to.width() > format.width()) == (op == Op::FPExt)
    };
    match op.form() {
        Form::FloatUnary => vec![(vec![float.clone()], float)],
        Form::FloatBinary => vec![(vec![float.clone(); 2], float)],
        Form::FloatCall(count) => vec![(vec![float.clone(); count], float)],
        Form::FloatCompare => vec![(vec![float; 2], bit)],
        Form::FloatCast => Format::ALL
            .into_iter()
            .filter(is_legal_cast)
            .map(|to| (vec![float.clone()], Type::Float(to)))
            .collect(),
        Form::CastToInteger | Form::CallToInteger => {
            integers.map(|to| (vec![float.clone()], to)).collect()
        }
        Form::CastToFloat => integers.map(|from| (vec![from], float.clone())).collect(),
        Form::CallWithExponent => vec![(vec![float.clone(), Type::Int(32)], float)],
        Form::CallForExponent => vec![(vec![float.clone()], Type::tuple(&[float, Type::Int(32)]))],
        _ => vec![(vec![float, Type::Int(32)], bit)],
    }
}

/// A function that applies `op` to its parameters and returns the result. If `classes` is given, it
/// is the constant mask of `llvm.is.fpclass`, in place of a second parameter.
fn function(op: Op, (operands, result): &(Vec<Type>, Type), classes: Option<u64>) -> Function {
    let mut function = Function {
        result: result.clone(),
        blocks: index_vec![Block::default()],
        labels: index_vec!["entry".into()],
        ..Function::default()
    };
    let mut operand =
        |(at, ty): (usize, &Type)| match classes.filter(|_| (op, at) == (Op::IsClass, 1)) {
            Some(mask) => function.add_constant(ty, mask.into()),
            None => {
                let value = function.add_value(format!("x{at}"), ty.clone(), Definition::Argument);
                function.parameters.push(Parameter {
                    value,
                    attributes: Default::default(),
                });
                value
            }
        };
    let operands = operands.iter().enumerate().map(&mut operand).collect();
    let id = function.insert(
        BlockId::ENTRY,
        0,
        result.clone(),
        Definition::Compute(Compute::new(op, Flags::NONE, operands)),
    );
    function.blocks[BlockId::ENTRY].terminator = Terminator::Return(Some(id));
    function
}

fn each_typing() -> impl Iterator<Item = (Op, (Vec<Type>, Type))> {
    let ops = Op::ALL
        .iter()
        .copied()
        .filter(|op| op.is_float() && !op.is_uninterpreted());
    ops.flat_map(|op| {
        Format::ALL
            .into_iter()
            .flat_map(move |format| typings(op, format))
            .map(move |typing| (op, typing))
    })
}

/// The value that the encoding and the model are both made to give for an unspecified result.
const ANY: u8 = 1;

/// Every result that the model allows. Poison is represented by an empty list of lanes.
fn modelled(effect: Effect) -> BTreeSet<Vec<UBig>> {
    match effect {
        Effect::AnyOf(options) => options.into_iter().flat_map(modelled).collect(),
        Effect::Gives(lanes) | Effect::Unspecified(lanes) => [lanes
            .into_iter()
            .map(|lane| lane.unwrap_or(ANY.into()))
            .collect()]
        .into(),
        Effect::Poison(_) => [Vec::new()].into(),
        unexpected => panic!("{unexpected:?}"),
    }
}

/// Asserts that on each of `inputs`, the results that the encoding gives over all its
/// nondeterministic choices are exactly those that the model allows.
fn assert_agreement(
    op: Op,
    (types, result): &(Vec<Type>, Type),
    flags: Flags,
    (denormals, rounding): (Denormals, Rounding),
    inputs: &[Vec<Scalar>],
) {
    let format = types[0].format();
    let result_format = result.format();
    let results = result.lanes();
    let exponent_width = if matches!(op, Op::LdExp | Op::FrExp) {
        32
    } else {
        0
    };
    let shape = Shape {
        op,
        flags,
        width: types[0].width(),
        result_width: results[0],
        format,
        result_format,
        exponent_width,
        denormals,
        rounding,
    };
    let operation = Operation {
        op,
        flags,
        results,
        layout: format.map(Into::into),
        result_layout: result_format.map(Into::into),
        denormals,
        rounding,
    };
    let mut terms = Terms::new(true);
    let operands: Vec<_> = types
        .iter()
        .map(|ty| smt::Lane {
            bits: terms.variable("x".into(), ty.width()),
            poison: FALSE,
        })
        .collect();
    let mut bits: Vec<Term> = Vec::new();
    let mut nan_choice: Option<Term> = None;
    let instance = Encodings::built_in().instantiate(
        &mut terms,
        &operation,
        &operands,
        &mut |terms, choice| {
            let variable = terms.variable(choice.name.into(), terms.width(choice.natural));
            match choice.name {
                "nan" => nan_choice = Some(variable),
                "any" | "unspecified" => return terms.constant(terms.width(variable), ANY),
                _ => bits.push(variable),
            }
            variable
        },
    );
    let lanes = instance.unwrap().lanes(&mut terms, &operands);
    let mut program = Program::new(
        &terms,
        &lanes
            .iter()
            .flat_map(|lane| [lane.bits, lane.poison])
            .collect::<Vec<Term>>(),
    );
    for input in inputs {
        let values: Vec<Lane> = input.iter().map(|lane| lane.int().cloned()).collect();
        let wanted = modelled(scalar::apply(shape, &values.iter().collect::<Vec<_>>()));
        for (lane, value) in operands.iter().zip(values.iter().flatten()) {
            program.set(lane.bits, value.clone());
        }
        // The encoding takes the bits of a NaN result from a variable, if those bits are allowed.
        // Set it to each allowed result, and to patterns one bit away, which it may have to reject.
        let near = |nan: &UBig| {
            [0, 1, 1 << (result_format.map_or(2, Format::precision) - 2)].map(|bit: u128| nan ^ bit)
        };
        let nans: BTreeSet<UBig> = wanted
            .iter()
            .filter(|_| wanted.len() > 1)
            .flat_map(|lanes| lanes.first())
            .flat_map(near)
            .chain([UBig::ZERO])
            .collect();
        let mut encoded = BTreeSet::new();
        for (nan, number) in nans
            .iter()
            .flat_map(|nan| (0..1u8 << bits.len()).map(move |number| (nan, number)))
        {
            if let Some(variable) = nan_choice {
                // An `x86_fp80` is encoded without its integer bit.
                let is_x87 = result_format == Some(Format::X87);
                let packed = || (nan >> 64) << 63 | (nan & UBig::from(u64::MAX >> 1));
                program.set(variable, if is_x87 { packed() } else { nan.clone() });
            }
            for (position, variable) in bits.iter().enumerate() {
                program.set(*variable, (number >> position & 1).into());
            }
            let run = program.run();
            encoded.insert(
                lanes
                    .iter()
                    .filter(|lane| !run.holds(lane.poison))
                    .map(|lane| run.value(lane.bits).clone())
                    .collect(),
            );
        }
        assert_eq!(encoded, wanted, "{shape:?} on {values:x?}");
    }
}

#[test]
fn the_encodings_and_the_model_allow_the_same_results() {
    for (op, typing) in each_typing() {
        let tested = function(op, &typing, None);
        let pair = Pair {
            source: tested.clone().into(),
            target: tested.into(),
            source_module: Default::default(),
            target_module: Default::default(),
        };
        let inputs: Vec<_> = plain_inputs(&pair).take(1200).collect();
        assert_agreement(op, &typing, Flags::NONE, Default::default(), &inputs);
        for rounding in [
            Rounding::NearestAway,
            Rounding::Up,
            Rounding::Down,
            Rounding::TowardZero,
        ] {
            if matches!(
                op,
                Op::FAdd
                    | Op::FSub
                    | Op::FMul
                    | Op::FDiv
                    | Op::Fma
                    | Op::Sqrt
                    | Op::FPTrunc
                    | Op::SIToFP
                    | Op::UIToFP
            ) {
                assert_agreement(
                    op,
                    &typing,
                    Flags::NONE,
                    (Denormals::default(), rounding),
                    &inputs[..inputs.len().min(600)],
                );
            }
        }
        for flag in op
            .flags_for(&typing.1)
            .filter(|flag: &Flag| !Flags::FAST.rewrite_flags().has(*flag))
        {
            assert_agreement(
                op,
                &typing,
                [flag].into_iter().collect(),
                Default::default(),
                &inputs[..150],
            );
        }
        for modes in [
            "preserve-sign,ieee",
            "positive-zero,preserve-sign",
            "ieee,positive-zero",
        ]
        .into_iter()
        .filter(|_| op != Op::FMulAdd)
        {
            assert_agreement(
                op,
                &typing,
                Flags::NONE,
                (Denormals::parse(modes).unwrap(), Rounding::default()),
                &inputs[..150],
            );
        }
    }
}

#[test]
#[ignore = "slow: scripts/release runs it"]
fn compiled_code_gives_what_the_model_allows_or_departs_in_a_listed_way() {
    // LLVM 22 cannot compile `llvm.minimum` or `llvm.maximum` on `fp128` for x86.
    let compiles = |(op, (_, result)): &(Op, (Vec<Type>, Type))| {
        !matches!(
            (op, result.format()),
            (Op::Minimum | Op::Maximum, Some(Format::Quad))
        )
    };
    let with_masks = each_typing()
        .filter(compiles)
        .zip([0x155, 0x2AA, 0x0F0, 0x30F].into_iter().cycle());
    let functions: Vec<Function> = with_masks
        .map(|((op, typing), classes)| function(op, &typing, Some(classes)))
        .collect();
    let names: Vec<String> = (0..functions.len()).map(|at| format!("f{at}")).collect();
    let module = Module::parse(
        "floats.ll",
        Function::module_text(
            &names
                .iter()
                .map(String::as_str)
                .zip(&functions)
                .collect::<Vec<_>>(),
        ),
    )
    .unwrap();
    let options = Options {
        rungs: vec![Rung::Clang],
        budget: Some(2_000_000),
        ..Options::default()
    };
    let mut wrong = Vec::new();
    for case in crate::frontend::input::match_by_name(&module, &module).unwrap() {
        let report = check(&case, &options);
        let source = &case.pair().unwrap().source;
        let domain = 1u64 << source.input_lanes().iter().sum::<u32>().min(10);
        assert!(
            report.rungs[0].outcome != Outcome::Declined && report.rungs[0].inputs >= Some(domain),
            "{report:?}"
        );
        let faults = report
            .findings
            .iter()
            .filter(|_| report.findings.len() > report.known_findings);
        let faults = faults.chain(
            report
                .reason
                .iter()
                .filter(|_| report.verdict == Verdict::Conflict),
        );
        wrong.extend(faults.take(1).map(|fault| {
            format!(
                "{}: {fault}",
                source.instruction_text(source.blocks[BlockId::ENTRY].body[0])
            )
        }));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn the_model_proves_a_rewrite_of_half_on_every_input() {
    let text = std::fs::read_to_string(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/fixtures/instructions/fdiv.proved.ll"
    ))
    .unwrap();
    let options = Options {
        rungs: vec![Rung::Model],
        timeout: Duration::from_secs(120),
        ..Options::default()
    };
    let report = check(&only_case(&text), &options);
    assert_eq!(
        (report.verdict, report.rungs[0].inputs),
        (Verdict::Proved, Some(1 << 16))
    );
}
