//! The goals for speed and memory, each a ratio of two things measured side by side. Exits with 1
//! if one is missed.
//!
//! `cargo bench --bench ratios -- FOLDER` takes the pairs for the two-core goal from `FOLDER`.

mod support;

use rungs::{Verdict, internals};
use std::process::{Command, ExitCode, Stdio};
use std::time::Instant;

fn seconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}

/// The median times of two commands that take turns.
fn side_by_side(commands: [&[&str]; 2], runs: usize) -> [f64; 2] {
    let time = |arguments: &[&str]| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_rungs"));
        seconds(|| {
            assert_ne!(
                command
                    .args(arguments)
                    .stdout(Stdio::null())
                    .status()
                    .expect("rungs runs")
                    .code(),
                Some(2)
            )
        })
    };
    let rounds: Vec<[f64; 2]> = (0..runs).map(|_| commands.map(time)).collect();
    [0, 1].map(|at| {
        let mut times: Vec<f64> = rounds.iter().map(|round| round[at]).collect();
        times.sort_by(f64::total_cmp);
        times[runs / 2]
    })
}

fn peak_kilobytes() -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").expect("Linux");
    status
        .split("VmHWM:")
        .nth(1)
        .and_then(|rest| rest.split_whitespace().next()?.parse().ok())
        .expect("Linux")
}

/// Checks one long pair, and prints the least time of a few runs and the peak of memory.
fn print_cost(kind: &str, instructions: usize) {
    let text = match kind {
        "changed" => support::changed_pair(instructions),
        _ => support::long_pair(instructions),
    };
    let check = || rungs::check(&support::case(&text), &support::options(&[], 1));
    let once = |_| seconds(|| assert_eq!(check().verdict, Verdict::Proved));
    let least = (0..3).map(once).fold(f64::MAX, f64::min);
    println!("{least} {}", peak_kilobytes());
}

/// Those two figures, from a process of its own, because the peak of memory never falls.
fn cost(kind: &str, instructions: usize) -> Vec<f64> {
    let mut command = Command::new(std::env::current_exe().expect("Linux"));
    let output = command
        .args(["--cost", kind, &instructions.to_string()])
        .output();
    let text = String::from_utf8(output.expect("it runs").stdout).expect("numbers");
    text.split_whitespace().flat_map(str::parse).collect()
}

fn main() -> ExitCode {
    if let [_, flag, kind, instructions] = &Vec::from_iter(std::env::args())[..]
        && flag == "--cost"
    {
        print_cost(kind, instructions.parse().expect("a number"));
        return ExitCode::SUCCESS;
    }
    let mut missed = false;
    let mut goal = |what: &str, [part, whole]: [f64; 2], most: f64| {
        println!(
            "{what}: {part:.4} / {whole:.4} = {:.2} (at most {most:.2})",
            part / whole
        );
        missed |= part / whole > most;
    };

    for (kind, least) in [("local", 1_000), ("changed", 100)] {
        let costs = [least, 10 * least, 100 * least].map(|length| (length, cost(kind, length)));
        for ((short, less), (long, more)) in costs.iter().zip(&costs[1..]) {
            for (at, unit) in ["seconds", "kilobytes"].iter().enumerate() {
                goal(
                    &format!("{kind}, {long} instructions over {short}, {unit}"),
                    [more[at], less[at]],
                    15.0,
                );
            }
        }
    }

    let root = env!("CARGO_MANIFEST_DIR");
    let (pair, battery) = (
        format!("{root}/fixtures/battery/double_plus.ll"),
        support::case(support::BATTERY_PAIR),
    );
    let [whole, starting] =
        side_by_side([&["check", "--rungs", "model", &pair], &["--version"]], 101);
    let enumerate = |_| {
        seconds(|| {
            assert_eq!(
                internals::enumerate(&battery, &support::options(&[], 1)),
                Some(1 << 16)
            )
        })
    };
    goal(
        "the model on a battery pair, over starting rungs",
        [(0..21).map(enumerate).fold(f64::MAX, f64::min), starting],
        2.0,
    );
    println!(
        "  the whole command, with starting, reading and reporting: {:.2}",
        whole / starting
    );

    let wide = support::case(
        &support::BATTERY_PAIR
            .replace("i8 %x, i8 %y", "i8 noundef %x, i8 noundef %y")
            .replace("i8", "i16"),
    );
    let model = seconds(|| {
        assert_eq!(
            internals::enumerate(&wide, &support::options(&[], 1)),
            Some(1 << 32)
        )
    });
    let compiled = seconds(|| {
        assert_eq!(
            internals::sweep_optimised(&wide, &support::options(&[], 1)),
            Some(1 << 32)
        )
    });
    goal(
        "the model on two i16 arguments, over clang -O2, on one core each",
        [model, compiled],
        5.0,
    );

    let folder = std::env::args()
        .skip(1)
        .find(|argument| !argument.starts_with('-'))
        .unwrap_or(format!("{root}/fixtures/instructions"));
    goal(
        "two cores over one",
        side_by_side([&["check", "-j2", &folder], &["check", "-j1", &folder]], 5),
        1.0 / 1.8,
    );
    u8::from(missed).into()
}
