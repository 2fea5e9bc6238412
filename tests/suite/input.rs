//! Files as people paste, save and mangle them.

use crate::support::*;

fn pair() -> String {
    fixture_text("battery/sdiv2_to_ashr.ll")
}

#[test]
fn a_file_whose_meaning_is_plain_gets_the_verdict_of_the_clean_one() {
    let text = pair();
    let utf16: Vec<u8> = format!("\u{feff}{text}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let forms = [
        text.replace('\n', "\r\n").into(),
        format!("\u{feff}{text}").into(),
        text.replace("  ", "\u{a0}\u{a0}").into(),
        format!("Is this right?\n\n```llvm\n{text}```\nThanks!\n").into(),
        format!("; RUN: opt < %s | FileCheck %s\n; CHECK: ret\n{text}").into(),
        [b"; caf\xe9\n", text.as_bytes()].concat(),
        utf16,
    ];
    for form in forms {
        let line = Desk::new()
            .with("pair.ll", &form)
            .run("rungs check --rungs all --format json pair.ll")
            .json();
        assert_eq!(
            (
                line["verdict"].as_str(),
                line["rungs"][0]["violations"].as_u64()
            ),
            (Some("refuted"), Some(16384)),
            "{}",
            String::from_utf8_lossy(&form)
        );
    }
}

#[test]
fn bitcode_streams_folders_and_suffixes_are_read() {
    let second = fixture_text("instructions/add.proved.ll")
        .replace("@src", "@src_sum")
        .replace("@tgt", "@tgt_sum");
    let desk = Desk::new()
        .with("tree/a/two.ll", pair() + &second)
        .with("tree/notes.txt", "no IR");
    assert_eq!(desk.run("llvm-as-22 tree/a/two.ll -o tree/b.bc").status, 0);
    for source in [
        "tree/a/two.ll",
        "--rungs all tree/b.bc",
        "- < tree/b.bc",
        "<(cat tree/a/two.ll)",
    ] {
        assert_eq!(
            desk.run(&format!("rungs check --format json {source}"))
                .verdicts(),
            ["refuted", "proved"],
            "{source}"
        );
    }
    assert_eq!(
        desk.run("rungs check --format json tree").verdicts().len(),
        4
    );
    assert_eq!(
        desk.run("rungs check --format json --func src_sum tree/b.bc")
            .verdicts(),
        ["proved"]
    );
}

#[test]
fn each_bad_file_gets_its_cause_and_loses_no_other_result() {
    let text = pair();
    let cases = [
        (String::new(), "bad.ll: the file is empty"),
        (
            "define void @f() {\n ret void\n}".into(),
            "bad.ll: no pair to check",
        ),
        (text.replace("@tgt", "@other"), "@src has no partner"),
        (
            text.replace("@tgt(i8 %x, i8 %y)", "@tgt(i8 %x)"),
            "the signatures differ",
        ),
        (
            text.replace("ashr i8 %x", "ashr i8 %z"),
            "bad.ll:9:19: error: use of undefined value '%z'\n  %half = ashr i8 %z, 1\n                  ^",
        ),
        (
            text.replace("ashr i8 %x", "ashr i8 %half"),
            "bad.ll:9:3: error: Only PHI nodes may reference",
        ),
        (
            text.replace(
                "%half = ashr i8 %x, 1\n  ret i8 %half",
                "ret i8 %half\nlate:\n  %half = ashr i8 %x, 1\n  unreachable",
            ),
            "bad.ll:9:3: error: Instruction does not dominate",
        ),
        (
            text.replace("}\n\ndefine i8 @tgt", "}\n=>\ndefine i8 @src"),
            "Alive2's `=>` listing",
        ),
        (
            text.replace("  %half = ashr", "+  %half = ashr"),
            "this is a diff",
        ),
        (text.clone() + &text, "there is a second @src"),
        (
            text.replace("ashr i8 %x, 1", "call i8 @helper(i8 %x)"),
            "@helper is not declared",
        ),
        (text.replace("%x, 1", "%x, 1, !dbg !7"), "!7 is not defined"),
        (
            text.clone() + "define float @f() {\n ret float 0.1\n}",
            "write it in hexadecimal",
        ),
        ("\0\x01\x02".into(), "neither LLVM IR nor bitcode"),
    ];
    for (bad, cause) in cases {
        let ran = Desk::new()
            .with("bad.ll", bad)
            .run("rungs check --format json bad.ll fixtures/instructions/add.proved.ll");
        assert_eq!(
            (ran.status, ran.verdicts()),
            (2, vec!["error".into(), "proved".into()]),
            "{cause}"
        );
        assert!(ran.err.contains(cause), "{}", ran.err);
    }
    assert_eq!(
        run("rungs check absent.ll").err,
        "error: absent.ll: cannot be read: No such file or directory\n"
    );
}

#[test]
fn an_attribute_group_that_llvm_drops_is_warned_of() {
    let line = Desk::new()
        .with("pair.ll", pair().replacen(") {", ") #3 {", 1))
        .run("rungs check --format json pair.ll")
        .json();
    assert_eq!(
        line["warnings"][0],
        "line 3: attribute group #3 is not defined, so LLVM dropped it"
    );
}

#[test]
fn input_past_a_limit_is_refused() {
    let desk = Desk::new().with("wide.ll", pair().replace("i8", "i16385"));
    assert!(
        desk.run("rungs check wide.ll")
            .out
            .contains("past the limit of 16384 bits")
    );
    assert!(
        desk.run("truncate -s 257M huge.ll && rungs check huge.ll")
            .err
            .contains("larger than the limit of 256 MiB")
    );
    assert!(
        desk.run("rungs check /dev/zero")
            .err
            .contains("larger than the limit")
    );
}

#[test]
fn a_name_stays_text_wherever_it_goes() {
    let text = pair()
        .replace("%x", r#"%"x|\0A\22);\1B""#)
        .replace("@src", r#"@"src/../\22 $(touch hit)""#)
        .replace("@tgt", r#"@"tgt/../\22 $(touch hit)""#);
    let desk = Desk::new().with("pair.ll", text);
    let ran = desk.run("rungs check --rungs all --emit-smt queries --emit-repro repro.ll pair.ll");
    assert!(
        ran.status == 1 && ran.out.contains("outputs differ on 16384") && !ran.out.contains('\x1b'),
        "{}{}",
        ran.out,
        ran.err
    );
    assert_eq!(
        desk.run("clang-22 -w repro.ll -o repro && ./repro; ls hit queries")
            .out,
        "source: 0\ntarget: -1\nqueries:\n1-srctouchhit-01-refinement.smt2\n"
    );
}
