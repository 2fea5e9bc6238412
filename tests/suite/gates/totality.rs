//! Every construct of LLVM is classified once, and each that is modelled has an encoding and
//! fixtures.
//!
//! The unit tests of `search` run each operation in the model, against its encoding.

use crate::support::fixtures;
use inkwell::llvm_sys::{LLVMOpcode, LLVMTypeKind};
use rungs::internals::constructs::{self, Kind, Treatment};
use rungs::internals::{Encodings, Op};
use std::collections::BTreeSet;

/// The names of an enum's variants. The match stops compiling when LLVM gains one.
macro_rules! variants {
    ($kind:ident: $($variant:ident)*) => {{
        let _ = |value: $kind| match value { $($kind::$variant => ()),* };
        [$(constructs::api_name($kind::$variant)),*].into_iter().collect::<BTreeSet<String>>()
    }};
}

fn classified(kind: Kind) -> BTreeSet<String> {
    let names: Vec<String> = constructs::names(kind)
        .map(|(name, _)| name.into())
        .collect();
    let distinct: BTreeSet<String> = names.iter().cloned().collect();
    assert_eq!(
        names.len(),
        distinct.len(),
        "a {kind:?} is classified twice"
    );
    distinct
}

#[test]
fn gate_2_every_opcode_type_attribute_and_flag_is_classified() {
    let opcodes = variants!(LLVMOpcode:
        LLVMRet LLVMBr LLVMSwitch LLVMIndirectBr LLVMInvoke LLVMUnreachable LLVMCallBr LLVMFNeg LLVMAdd LLVMFAdd
        LLVMSub LLVMFSub LLVMMul LLVMFMul LLVMUDiv LLVMSDiv LLVMFDiv LLVMURem LLVMSRem LLVMFRem LLVMShl LLVMLShr
        LLVMAShr LLVMAnd LLVMOr LLVMXor LLVMAlloca LLVMLoad LLVMStore LLVMGetElementPtr LLVMTrunc LLVMZExt LLVMSExt
        LLVMFPToUI LLVMFPToSI LLVMUIToFP LLVMSIToFP LLVMFPTrunc LLVMFPExt LLVMPtrToInt LLVMPtrToAddr LLVMIntToPtr
        LLVMBitCast LLVMAddrSpaceCast LLVMICmp LLVMFCmp LLVMPHI LLVMCall LLVMSelect LLVMUserOp1 LLVMUserOp2
        LLVMVAArg LLVMExtractElement LLVMInsertElement LLVMShuffleVector LLVMExtractValue LLVMInsertValue LLVMFreeze
        LLVMFence LLVMAtomicCmpXchg LLVMAtomicRMW LLVMResume LLVMLandingPad LLVMCleanupRet LLVMCatchRet LLVMCatchPad
        LLVMCleanupPad LLVMCatchSwitch
    );
    assert_eq!(classified(Kind::Opcode), opcodes);
    let types = variants!(LLVMTypeKind:
        LLVMVoidTypeKind LLVMHalfTypeKind LLVMFloatTypeKind LLVMDoubleTypeKind LLVMX86_FP80TypeKind
        LLVMFP128TypeKind LLVMPPC_FP128TypeKind LLVMLabelTypeKind LLVMIntegerTypeKind LLVMFunctionTypeKind
        LLVMStructTypeKind LLVMArrayTypeKind LLVMPointerTypeKind LLVMVectorTypeKind LLVMMetadataTypeKind
        LLVMTokenTypeKind LLVMScalableVectorTypeKind LLVMBFloatTypeKind LLVMX86_AMXTypeKind LLVMTargetExtTypeKind
    );
    assert_eq!(classified(Kind::Type), types);
    assert_eq!(
        constructs::unclassified_attribute_kinds(),
        Vec::<u32>::new()
    );
    // The LangRef's keywords that qualify an instruction.
    let flags = "nuw nsw exact disjoint nneg samesign inbounds nusw nnan ninf nsz arcp contract afn reassoc fast volatile tail musttail notail";
    assert_eq!(
        classified(Kind::Flag),
        flags.split(' ').map(String::from).collect()
    );
}

#[test]
fn gate_2_all_that_is_modelled_has_an_encoding_and_fixtures() {
    let fixtures = fixtures();
    let has_both = |name: &str| {
        ["proved", "refuted"].iter().all(|verdict| {
            fixtures
                .iter()
                .any(|fixture| fixture.path == format!("fixtures/{name}.{verdict}.ll"))
        })
    };
    let forms = Encodings::forms().unwrap();
    for op in Op::ALL {
        let start = format!("(instruction {} ", op.name());
        let encoding = forms
            .iter()
            .map(ToString::to_string)
            .find(|form| form.starts_with(&start))
            .unwrap_or_else(|| panic!("{op} has no encoding"));
        // What is uninterpreted never refutes.
        let is_proved = fixtures
            .iter()
            .any(|fixture| fixture.path == format!("fixtures/instructions/{op}.proved.ll"));
        assert!(
            has_both(&format!("instructions/{op}")) || op.is_uninterpreted() && is_proved,
            "{op} lacks a fixture"
        );
        for flag in op.flags().iter().map(|flag| flag.name()) {
            assert!(
                encoding.contains(&format!("(poison-if {flag} ")),
                "{op} {flag} has no encoding"
            );
            assert!(
                has_both(&format!("flags/{op}.{flag}")),
                "{op} {flag} lacks a fixture"
            );
        }
    }
    for kind in [Kind::Opcode, Kind::Flag, Kind::Attribute] {
        for (name, _) in
            constructs::names(kind).filter(|(_, treatment)| *treatment == Treatment::Modelled)
        {
            let uses = |text: &str| {
                text.lines()
                    .filter(|line| !line.starts_with(';'))
                    .flat_map(|line| line.split([' ', '(']))
                    .any(|word| {
                        word == match name {
                            "atomiccmpxchg" => "cmpxchg",
                            "vaarg" => "va_arg",
                            _ => name,
                        }
                    })
            };
            // No run can show that some attributes are false, and a target that adds one wrongly is
            // only not proved.
            for verdicts in [
                &["proved"][..],
                &[
                    "refuted",
                    "unknown claim",
                    "unknown surroundings",
                    "unknown intrinsic",
                ],
            ] {
                assert!(
                    fixtures.iter().any(|fixture| verdicts
                        .iter()
                        .any(|verdict| fixture.expected().starts_with(verdict))
                        && uses(&fixture.text)),
                    "no {verdicts:?} fixture uses {name}"
                );
            }
        }
    }
}
