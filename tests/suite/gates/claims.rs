//! Whatever a target can claim, some pair claims wrongly and does not pass.
//!
//! A fixture names its claims as the IR spells them: `; claim: nofree !tbaa "alloc-family"`.

use crate::support::*;
use regex::Regex;
use rungs::internals::constructs::{self, Kind, Treatment};
use std::collections::BTreeSet;

/// These only restrict the optimiser, so a target claims something by dropping them.
const RESTRICTIONS: [&str; 4] = [
    "convergent",
    "nobuiltin",
    "null_pointer_is_valid",
    "strictfp",
];

/// Where these differ the pair is an error or unsupported, which a fixture cannot state. Each row
/// has the end of a signature, with `_` in the attribute's place, and then the attribute.
const MISMATCHES: &[(&str, &str)] = &[
    ("half %x, i8 _ %y)", "signext"),
    ("half %x, i8 _ %y)", "zeroext"),
    ("half %x, i8 _ %y)", "noext"),
    ("half %x, i8 _ %y)", "inreg"),
    ("ptr _ %p, half %x)", "byval(i8)"),
    ("ptr _ %p, half %x)", "sret(i8)"),
    ("ptr _ %p, half %x)", "nest"),
    ("ptr _ %p, half %x)", "swiftself"),
    ("ptr _ %p, half %x)", "swiftasync"),
    ("half %x) _", "strictfp"),
    ("half %x) _", r#""use-soft-float"="true""#),
    ("half %x) _", r#""denormal-fp-math"="preserve-sign""#),
    ("half %x) _", r#""denormal-fp-math-f32"="preserve-sign""#),
    ("half %x) _", r#""no-nans-fp-math"="true""#),
    ("half %x) _", r#""no-infs-fp-math"="true""#),
    ("half %x) _", r#""no-signed-zeros-fp-math"="true""#),
    ("half %x) _", r#""unsafe-fp-math"="true""#),
    ("half %x) _", r#""approx-func-fp-math"="true""#),
    ("half %x) _", r#""less-precise-fpmad"="true""#),
];

fn name_of(attribute: &str) -> &str {
    attribute.split(['(', '=']).next().unwrap()
}

/// The definition of a function, and those of the functions that it calls.
fn text_of(module: &str, function: &str) -> String {
    let pattern = Regex::new(r"(?ms)^define [^@]*(@[\w.]+\().*?^}").unwrap();
    let definitions: Vec<_> = pattern.captures_iter(module).collect();
    let start = format!("@{function}(");
    let root = definitions
        .iter()
        .find(|definition| definition[1] == start)
        .unwrap();
    let reached = definitions
        .iter()
        .filter(|definition| root[0].contains(&definition[1]));
    reached.map(|definition| &definition[0]).collect()
}

/// Each use of an attribute or a kind of metadata, with its value: `range(i8 0, 4)`, `align 8`,
/// `!tbaa !3`.
fn uses<'t>(text: &'t str, name: &str) -> Vec<&'t str> {
    let pattern = Regex::new(&format!(
        r#" ({}(?:\(.*?\)|=".*?"| !?\d+)?)[\s,)]"#,
        regex::escape(name)
    ))
    .unwrap();
    pattern
        .captures_iter(text)
        .map(|found| found.get(1).unwrap().as_str())
        .collect()
}

/// Whether the target has it more often than the source, or with another value. A restriction is
/// the reverse.
fn is_claimed(module: &str, name: &str) -> bool {
    let sides = if RESTRICTIONS.contains(&name) {
        ["src", "tgt"]
    } else {
        ["tgt", "src"]
    };
    let texts = sides.map(|function| text_of(module, function));
    let [with, without] = texts.each_ref().map(|text| uses(text, name));
    with.len() > without.len() || with.iter().any(|value| !without.contains(value))
}

/// What the table gives a meaning, and neither these fixtures nor `MISMATCHES` claim wrongly.
fn unclaimed(fixtures: &[Fixture]) -> Vec<String> {
    let mut claimed: BTreeSet<_> = MISMATCHES
        .iter()
        .map(|(_, attribute)| name_of(attribute))
        .collect();
    for fixture in fixtures
        .iter()
        .filter(|fixture| !fixture.expected().starts_with("proved"))
    {
        for name in fixture
            .states("claim")
            .unwrap_or_default()
            .split_whitespace()
        {
            assert!(
                is_claimed(&fixture.text, name),
                "{}: the two sides do not differ in {name}",
                fixture.path
            );
            claimed.insert(name);
        }
    }
    let mut missing = Vec::new();
    for (kind, before, after) in [
        (Kind::Attribute, "", ""),
        (Kind::StringAttribute, "\"", "\""),
        (Kind::Metadata, "!", ""),
    ] {
        for (name, treatment) in constructs::names(kind) {
            let spelled = format!("{before}{name}{after}");
            if !matches!(treatment, Treatment::NoMeaning | Treatment::Unsupported)
                && !claimed.contains(&*spelled)
            {
                missing.push(spelled);
            }
        }
    }
    missing
}

#[test]
fn gate_2_every_attribute_and_kind_of_metadata_is_claimed_wrongly_by_some_target() {
    let missing = unclaimed(&fixtures());
    assert!(
        missing.is_empty(),
        "no fixture that must not be proved has `; claim:` for {missing:?}"
    );
}

#[test]
fn gate_2_a_pair_that_differs_in_what_must_match_does_not_pass() {
    for (signature, attribute) in MISMATCHES {
        let define = |function: &str, attribute: &str| {
            format!(
                "define void @{function}({} {{
                  %wide = fpext half %x to float
                  %square = fmul float %wide, %wide
                  store float %square, ptr @out
                  ret void
                }}\n",
                signature.replace('_', attribute)
            )
        };
        let check = |source: &str, target: &str| {
            let module = format!(
                "@out = global float 0.0\n{}{}",
                define("src", source),
                define("tgt", target)
            );
            Desk::new()
                .with("pair.ll", module)
                .run("rungs check pair.ll")
        };
        let is_restriction = RESTRICTIONS.contains(attribute);
        let ran = if is_restriction {
            check(attribute, "")
        } else {
            check("", attribute)
        };
        let is_refused = matches!(ran.status, 1 | 3) || ran.err.contains("the signatures differ");
        assert!(is_refused, "{attribute}: {}{}", ran.out, ran.err);
        // Float arithmetic under `strictfp` is unsupported, even on both sides.
        if !is_restriction {
            assert_eq!(check(attribute, attribute).status, 0, "{attribute}");
        }
    }
}

#[test]
fn gate_2_a_claim_that_is_missing_or_only_named_is_noticed() {
    let mut fixtures = fixtures();
    fixtures.retain(|fixture| fixture.states("claim") != Some("nofree"));
    assert!(unclaimed(&fixtures).contains(&"nofree".to_string()));

    let module = |source: &str, target: &str| {
        format!(
            "define void @src() {source} {{\n  ret void\n}}\ndefine void @tgt() {target} {{\n  ret void\n}}\n"
        )
    };
    assert!(is_claimed(&module("", "nofree"), "nofree"));
    assert!(is_claimed(
        &module("memory(read)", "memory(none)"),
        "memory"
    ));
    assert!(is_claimed(&module("convergent", ""), "convergent"));
    assert!(!is_claimed(&module("nofree", "nofree"), "nofree"));
    assert!(!is_claimed(&module("nofree", ""), "nofree"));
    assert!(!is_claimed(&module("", "convergent"), "convergent"));
    assert!(!is_claimed(&module("", "nobuiltin"), "builtin"));
}

#[test]
fn gate_2_a_false_attribute_on_a_call_of_an_intrinsic_does_not_pass() {
    for (call, right, wrong) in [
        (
            "call ptr @llvm.ptrmask.p0.i64(ptr _ %p, i64 -4)",
            "captures(ret: address, provenance)",
            "captures(none)",
        ),
        (
            "call void @llvm.memset.p0.i64(ptr _ %p, i8 0, i64 2, i1 false)",
            "writeonly",
            "initializes((0, 3))",
        ),
        (
            "call void @llvm.memmove.p0.p0.i64(ptr _ %p, ptr %q, i64 2, i1 false)",
            "nofree",
            "noalias",
        ),
        ("call void @llvm.trap() _", "noreturn", "willreturn"),
    ] {
        let check = |attribute: &str| {
            let [source, target] =
                ["", attribute].map(|attribute| call.replace('_', attribute) + "; ret void");
            let module = pair("void(ptr noundef %p, ptr noundef %q)", &source, &target);
            Desk::new()
                .with("pair.ll", module)
                .run("rungs check pair.ll")
        };
        assert_eq!(check(right).status, 0, "{right}: {}", check(right).out);
        assert!(
            matches!(check(wrong).status, 1 | 3),
            "{wrong}: {}",
            check(wrong).out
        );
    }
}
