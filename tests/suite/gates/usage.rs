//! A bad command line gets one sentence and a hint.

use crate::support::run;

const PAIR: &str = "fixtures/instructions/add.proved.ll";

#[test]
fn gate_7_each_bad_command_line_gets_a_sentence_and_a_hint() {
    let cases = [
        ("chek PAIR", "unrecognized subcommand 'chek'", "'check'"),
        ("check", "required arguments were not provided", "<PATH>"),
        (
            "check --timeot 1 PAIR",
            "unexpected argument '--timeot'",
            "'--timeout'",
        ),
        (
            "check --timeout 0 PAIR",
            "a number of seconds above zero",
            "--help",
        ),
        (
            "check --timeout -1 PAIR",
            "a number of seconds above zero",
            "--help",
        ),
        (
            "check --timeout 1e99 PAIR",
            "a number of seconds above zero",
            "--help",
        ),
        (
            "check --timeout 1 --budget 5 PAIR",
            "cannot be used with",
            "--help",
        ),
        (
            "check --rungs z3 PAIR",
            "invalid value 'z3'",
            "all, clang, model, smt, alive2",
        ),
        (
            "check --undef partial PAIR",
            "invalid value 'partial'",
            "whole, none",
        ),
        ("check --jobs 0 PAIR", "invalid value '0'", "--help"),
        (
            "check --allow refuted PAIR",
            "invalid value 'refuted'",
            "bounded, unknown, unsupported, missing",
        ),
        (
            "check --counterexamples 0 PAIR",
            "invalid value '0'",
            "--help",
        ),
        (
            "check --func nothing PAIR",
            "no pair has a function named @nothing",
            "--func takes",
        ),
        (
            "check --rungs clang --clang /no/clang PAIR",
            "the clang rung is absent",
            "install clang 22",
        ),
        (
            "check --rungs alive2 --alive-tv /no/alive-tv PAIR",
            "the alive2 rung is absent",
            "build it from",
        ),
        (
            "fuzz --count 5 --seconds 5",
            "cannot be used with",
            "--help",
        ),
        (
            "reduce",
            "required arguments were not provided",
            "<PAIR.ll>",
        ),
        ("reduce fixtures/flags", "this takes one", "--func"),
        (
            "diff PAIR",
            "give two modules, or two folders or archives",
            "--old and --new",
        ),
        ("diff PAIR PAIR --shard 0/2", "give K/N", "--help"),
        (
            "diff --old no-such-cc --new cc PAIR",
            "there is no program",
            "--help",
        ),
        (
            "check --widths 8..4 PAIR",
            "invalid value '8..4'",
            "such as 1..64",
        ),
        (
            "check --widths 0..4 PAIR",
            "invalid value '0..4'",
            "widths from 1",
        ),
        (
            "infer flag PAIR",
            "unrecognized subcommand 'flag'",
            "'flags'",
        ),
        ("completions dos", "invalid value 'dos'", "bash"),
    ];
    for (arguments, sentence, hint) in cases {
        let ran = run(&format!("rungs {}", arguments.replace("PAIR", PAIR)));
        assert_eq!(
            (
                ran.status,
                ran.out.as_str(),
                ran.err.matches("error:").count()
            ),
            (2, "", 1),
            "{arguments}: {}",
            ran.err
        );
        assert!(
            ran.err.lines().next().unwrap().contains(sentence) && ran.err.contains(hint),
            "{arguments}: {}",
            ran.err
        );
    }
}
