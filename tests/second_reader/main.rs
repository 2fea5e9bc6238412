//! Gate 4: the `llvm-ir` crate, on LLVM 19, must read each fixture as rungs does.
//!
//! Two LLVMs cannot share a process, so this binary does not link the library and asks
//! `rungs show`.

mod attributes;
mod printer;

use llvm_ir::Module;
use printer::Printer;
use std::process::Command;

/// What `llvm-ir` drops in silence, or keeps where this test does not look.
fn without_unread(line: &str) -> String {
    let mut line = line.split(", !").next().unwrap().to_string();
    let spans = [
        ("range(", ") ", ""),
        ("initializes(", ")) ", ""),
        // The element type of a constant expression, the text of assembly, and an operand bundle.
        ("getelementptr (i", ", ", "getelementptr ("),
        ("asm ", "\"(", "asm("),
        (" [ \"", " ]", ""),
    ];
    for (opening, closing, rest) in spans {
        while let Some(start) = line.find(opening) {
            line.replace_range(
                start..start + line[start..].find(closing).unwrap() + closing.len(),
                rest,
            );
        }
    }
    if line.contains("atomicrmw ") || line.contains("cmpxchg ") {
        line.truncate(line.rfind(", align ").unwrap());
    }
    // It has no value for a `half`.
    while let Some(start) = line.find("0xH") {
        line.replace_range(start..start + "0xH0000".len(), "HALF");
    }
    let flags = [
        "disjoint", "nneg", "nnan", "ninf", "nsz", "reassoc", "arcp", "contract", "afn", "fast",
    ];
    let attributes = [
        "mustprogress",
        "readnone",
        "readonly",
        "writeonly",
        "writable",
        "dead_on_unwind",
    ];
    let line = flags
        .iter()
        .chain(&attributes)
        .fold(line, |line, word| line.replace(&format!(" {word} "), " "));
    let qualified = [
        ("trunc", "nuw"),
        ("trunc", "nsw"),
        ("getelementptr", "nusw"),
        ("getelementptr", "nuw"),
    ];
    let line = qualified.iter().fold(line, |line, (opcode, flag)| {
        line.replace(&format!("{opcode} {flag}"), opcode)
    });
    // It counts the clauses of a landing pad, and no more.
    line.split(" catch ptr ")
        .enumerate()
        .map(|(at, part)| if at == 0 { part } else { " CLAUSE" })
        .collect()
}

#[test]
fn gate_4_a_second_reader_agrees_on_every_fixture_that_it_can_read() {
    let entries = walkdir::WalkDir::new(concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures"))
        .into_iter()
        // These are about attributes, metadata and symbols, most of which `llvm-ir` drops.
        .filter_entry(|entry| entry.file_name() != "modules" && entry.file_name() != "claims")
        .map(|entry| entry.unwrap().into_path());
    let (mut compared, mut differences) = (0, Vec::new());
    for path in entries.filter(|path| path.extension().is_some_and(|extension| extension == "ll")) {
        let text = std::fs::read_to_string(&path).unwrap();
        let not_in_llvm_19 = [
            "samesign",
            "llvm.clmul",
            "imumnum",
            "llvm.atan2",
            "llvm.stepvector",
            "splice",
            "ptrtoaddr",
            "captures(",
            "dead_on_return",
            "llvm.lifetime",
            "llvm.masked",
            "nodivergencesource",
            "ssse3.phadd.w(",
        ];
        let not_printed_here = [
            "i128 %x, 1",
            "fix.sat.i128",
            "bfloat",
            "fp128",
            "vscale",
            "metadata",
            "nofpclass",
            "-fp-math",
            "allocalign",
            "allocptr",
            "nocallback",
            "speculatable",
            "va_arg",
            "load atomic",
            "x i32> splat (i32 1)",
            "addrspacecast",
            "inrange(",
            " alias ",
            "x86_fp80",
            "ptrtoint (",
            "inttoptr (",
            "strictfp",
            " builtin",
            "...) {",
            "[0 x ",
        ];
        let code = || text.lines().filter(|line| !line.starts_with(';'));
        let is_excused = not_in_llvm_19
            .iter()
            .chain(&not_printed_here)
            .any(|word| code().any(|line| line.contains(word)));
        let parsed = (!is_excused).then(|| {
            Module::from_ir_str(&text).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
        });
        let Some(module) = parsed else { continue };
        let by_crate = module.functions.iter().flat_map(|function| {
            Printer(&module)
                .function(function)
                .unwrap_or_else(|| panic!("{}", path.display()))
        });
        let shown = String::from_utf8(
            Command::new(env!("CARGO_BIN_EXE_rungs"))
                .arg("show")
                .arg(&path)
                .output()
                .unwrap()
                .stdout,
        )
        .unwrap();
        // An invoke is shown on two lines.
        let shown = shown.replace("\n  to label", " to label");
        let outside_definitions = ["}", "!", "@", "declare ", "target "];
        let by_rungs = shown
            .lines()
            .filter(|line| {
                !line.is_empty()
                    && !outside_definitions
                        .iter()
                        .any(|start| line.starts_with(start))
            })
            .map(|line| without_unread(line.trim()));
        let (by_rungs, by_crate): (Vec<_>, Vec<_>) = (by_rungs.collect(), by_crate.collect());
        differences.extend(
            (by_rungs != by_crate)
                .then(|| format!("{}: {by_rungs:?} {by_crate:?}", path.display())),
        );
        compared += 1;
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    assert!(compared > 750, "{compared}");
}
