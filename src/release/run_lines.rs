//! The pipelines that one of LLVM's tests gives `opt`. The lines are data: nothing in them is run.

/// Flags of `opt` that are no pass, and change nothing that a pass does.
const IDLE: [&str; 9] =
    ["S", "o", "disable-output", "disable-verify", "verify-each", "stats", "debug", "opaque-pointers", "enable-new-pm"];

#[derive(Debug, PartialEq)]
pub struct Run {
    pub pipeline: String,
    /// The other flags, which are not passed on.
    pub left_out: Vec<String>,
}

fn run_of(words: &[String]) -> Option<Run> {
    let (mut words, mut left_out) = (words.iter().skip_while(|own| *own != "opt").skip(1), Vec::new());
    let (mut pipeline, mut bare): (Option<String>, Vec<&String>) = (None, Vec::new());
    while let Some(word) = words.next() {
        let Some(flag) = word.strip_prefix('-').map(|own| own.trim_start_matches('-')) else { continue };
        match flag.split_once('=').map_or((flag, None), |(name, value)| (name, Some(value))) {
            ("passes" | "p", value) => pipeline = value.or_else(|| words.next().map(|own| &**own)).map(String::from),
            ("O0" | "O1" | "O2" | "O3" | "Os" | "Oz", None) => pipeline = Some(format!("default<{flag}>")),
            (name, _) if name.is_empty() || IDLE.contains(&name) => {}
            (_, None) => bare.push(word),
            _ => left_out.push(word.clone()),
        }
    }
    if pipeline.is_some() {
        left_out.extend(bare.drain(..).cloned());
    }
    // Before LLVM 15 each pass was a flag.
    let names: Vec<&str> = bare.iter().map(|own| own.trim_start_matches('-')).collect();
    Some(Run { pipeline: pipeline.or((!names.is_empty()).then(|| names.join(",")))?, left_out })
}

/// Each different pipeline, in order.
pub fn read(test: &str) -> Vec<Run> {
    let lines = test.lines().filter_map(|line| line.trim_start().strip_prefix(';')?.split_once("RUN:"));
    let text: String =
        lines.map(|(_, own)| own.trim_end().strip_suffix('\\').map_or(format!("{own}\n"), String::from)).collect();
    let mut runs: Vec<Run> = Vec::new();
    for words in text.lines().filter_map(shlex::split) {
        // Only the first command of a pipe is given the test itself, and `not` expects a failure.
        let first: &[String] = words.split(|own| own == "|" || own == "&&").next().unwrap_or_default();
        let is_new = |run: &Run| first[0] != "not" && runs.iter().all(|own| own.pipeline != run.pipeline);
        runs.extend(run_of(first).filter(is_new));
    }
    runs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_way_to_name_passes_is_read() {
        let test = "; RUN: opt < %s -passes='loop(licm),gvn' -S | FileCheck %s\n\
            ; RUN: opt -S -p instcombine \\\n; RUN:   -mtriple=x86_64 %s -o - | opt -passes=dce\n\
            ; RUN: opt -instsimplify -sccp -S < %s\n; RUN: opt -O2 -load-pass-plugin=x.so %s\n\
            ; RUN: not opt -passes=bad %s\n; RUN: llc -O3 %s\n; RUN: opt --passes=instcombine %s\n";
        let runs: Vec<_> = read(test).into_iter().map(|own| (own.pipeline, own.left_out.join(" "))).collect();
        let expected = [
            ("loop(licm),gvn", ""),
            ("instcombine", "-mtriple=x86_64"),
            ("instsimplify,sccp", ""),
            ("default<O2>", "-load-pass-plugin=x.so"),
        ];
        assert_eq!(runs, expected.map(|(pipeline, rest)| (pipeline.to_string(), rest.to_string())));
    }
}
