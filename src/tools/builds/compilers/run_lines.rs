//! Reads the `opt` commands in the `RUN:` lines of an LLVM test. The lines are data: nothing in
//! them is executed.

/// Flags of `opt` that only say what to print or verify, and do not affect what a pass does.
const IGNORED_FLAGS: [&str; 13] = [
    "S",
    "f",
    "debug",
    "debug-only",
    "debug-pass-manager",
    "disable-output",
    "disable-verify",
    "pass-remarks",
    "pass-remarks-analysis",
    "pass-remarks-missed",
    "stats",
    "verify-analysis-invalidation",
    "verify-each",
];

/// Why rungs does not do all that a command asks for.
#[derive(Clone, Debug, Hash, PartialEq, thiserror::Error)]
pub enum Unhonoured {
    #[error("the `RUN:` line cannot be split into words")]
    Unsplittable,
    #[error("the `RUN:` line has the lit substitution `{0}`")]
    Substitution(String),
    #[error("the `RUN:` line runs opt through `{0}`")]
    Wrapped(String),
    #[error("the `RUN:` line has an opt that reads from a pipe")]
    Piped,
    #[error("the `RUN:` line gives opt `{0}`, which is neither a flag nor the test itself")]
    Operand(String),
    #[error("the `RUN:` line gives opt no pipeline")]
    NoPipeline,
    #[error("the `RUN:` line gives opt more than one pipeline")]
    SeveralPipelines,
    #[error("the optimiser has no flag `{0}`; try --opt with one that has it")]
    UnknownFlag(String),
    #[error(
        "`{0}` is not passed on, since it may load a plug-in, use a file \
         or change what the optimiser prints"
    )]
    Refused(String),
    #[error("`-{0}` makes library functions unknown, and rungs would take them to be known")]
    HidesLibrary(String),
    #[error(
        "only that opt can read the file, so rungs cannot tell that it has read it right; \
         give the text that it prints instead"
    )]
    UncheckedReading,
    /// `message` is the optimiser's.
    #[error("the optimiser objects to `{arguments}`: {message}")]
    Rejected { arguments: String, message: String },
}

/// One `opt` command of a test.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Run {
    /// Distinguishes it from the other commands of its test.
    pub label: String,
    pub pipeline: Option<String>,
    /// The remaining words, of which only the optimiser knows the meaning.
    pub arguments: Vec<String>,
    pub unhonoured: Vec<Unhonoured>,
}

/// The name and the value of `-name=value` or `--name`.
pub fn split_flag(word: &str) -> Option<(&str, Option<&str>)> {
    let flag = word.strip_prefix("--").or(word.strip_prefix('-'))?;
    Some(
        flag.split_once('=')
            .map_or((flag, None), |(name, value)| (name, Some(value))),
    )
}

impl Run {
    /// Reads the words that follow `opt`.
    pub fn of_arguments(words: &[String]) -> Run {
        let mut run = Run::default();
        let mut pipelines = Vec::new();
        let mut words = words.iter().map(String::as_str);
        while let Some(word) = words.next() {
            let redirection = word.trim_start_matches(['1', '2', '&']);
            if redirection.starts_with(['<', '>']) {
                let attached = redirection.trim_start_matches(['<', '>']);
                let file = if attached.is_empty() {
                    words.next().unwrap_or_default()
                } else {
                    attached
                };
                if redirection.starts_with('<') && file != "%s" {
                    run.unhonoured.push(Unhonoured::Operand(file.into()));
                }
                continue;
            }
            match split_flag(word) {
                Some(("passes" | "p", value)) => {
                    pipelines.extend(value.or_else(|| words.next()).map(String::from))
                }
                Some((level @ ("O0" | "O1" | "O2" | "O3" | "Os" | "Oz"), None)) => {
                    pipelines.push(format!("default<{level}>"));
                }
                Some(("o", None)) => _ = words.next(),
                Some(("" | "o", _) | ("enable-new-pm", None | Some("1" | "true"))) => {}
                Some((name, _)) if IGNORED_FLAGS.contains(&name) => {}
                None if word == "%s" => {}
                _ => run.arguments.push(word.into()),
            }
        }
        if pipelines.len() > 1 {
            run.unhonoured.push(Unhonoured::SeveralPipelines);
        }
        run.label = [&pipelines[..], &run.arguments].concat().join(" ");
        run.pipeline = pipelines.pop();
        run
    }

    /// `None` if the command has nothing to do with `opt`.
    pub fn of_command(command: &str, reads_pipe: bool) -> Option<Run> {
        let not_run = |cause| {
            Some(Run {
                label: command.trim().into(),
                unhonoured: vec![cause],
                ..Run::default()
            })
        };
        let Some(words) = shlex::split(command) else {
            return not_run(Unhonoured::Unsplittable);
        };
        let (program, arguments) = words.split_first()?;
        if program.starts_with('%') {
            return not_run(Unhonoured::Substitution(program.clone()));
        }
        let is_opt = |name: &str| is_program("opt", name);
        if is_opt(program.rsplit('/').next()?) {
            return if reads_pipe {
                not_run(Unhonoured::Piped)
            } else {
                Some(Run::of_arguments(arguments))
            };
        }
        let mut names =
            command.split(|letter: char| !letter.is_alphanumeric() && !"-_.=".contains(letter));
        if names.any(is_opt) && !["FileCheck", "grep"].contains(&program.as_str()) {
            return not_run(Unhonoured::Wrapped(program.clone()));
        }
        None
    }
}

/// Whether `name` is that of this program, perhaps with a version, as in `opt-22`.
pub fn is_program(program: &str, name: &str) -> bool {
    let version = name
        .strip_prefix(program)
        .and_then(|rest| rest.strip_prefix('-'));
    name == program || version.is_some_and(|version| version.parse::<u32>().is_ok())
}

/// Each `RUN:` line, joined to those that continue it.
pub fn run_lines(test: &str) -> Vec<String> {
    let mut lines = Vec::<String>::new();
    for line in test.lines() {
        let Some((_, text)) = line
            .split_once(';')
            .and_then(|(_, comment)| comment.split_once("RUN:"))
        else {
            continue;
        };
        match lines.last_mut() {
            Some(last) if last.ends_with('\\') => {
                last.pop();
                *last += text.trim_end();
            }
            _ => lines.push(text.trim_end().into()),
        }
    }
    lines.into_iter().map(without_condition).collect()
}

/// The commands of `%if FEATURE %{ COMMANDS %}`, which lit runs in a build that has the feature.
fn without_condition(line: String) -> String {
    let conditional = line
        .trim()
        .strip_prefix("%if ")
        .and_then(|rest| rest.split_once("%{"));
    match conditional.and_then(|(_, rest)| rest.strip_suffix("%}")) {
        Some(commands) if !commands.contains("%}") => commands.into(),
        _ => line,
    }
}

/// Splits a line at `|`, `||`, `&&` and `;`, except in quotes. Each command comes with whether it
/// reads from a pipe.
pub fn commands(line: &str) -> Vec<(&str, bool)> {
    let mut commands = Vec::new();
    let mut start = 0;
    let mut reads_pipe = false;
    let mut quote = None;
    let mut letters = line.char_indices();
    while let Some((at, letter)) = letters.next() {
        if letter == '\\' && quote != Some('\'') {
            letters.next();
        } else if quote == Some(letter) {
            quote = None;
        } else if quote.is_none() && ['\'', '"'].contains(&letter) {
            quote = Some(letter);
        } else if quote.is_none()
            && at >= start
            && let Some(operator) = ["||", "&&", "|&", "|", ";"]
                .into_iter()
                .find(|text| line[at..].starts_with(text))
        {
            commands.push((&line[start..at], reads_pipe));
            start = at + operator.len();
            reads_pipe = operator == "|" || operator == "|&";
        }
    }
    commands.push((&line[start..], reads_pipe));
    commands
}

/// Each distinct command that runs `opt`, or may do so, in order. No two have the same label.
pub fn read(test: &str) -> Vec<Run> {
    let mut runs = Vec::new();
    for line in run_lines(test) {
        for (command, reads_pipe) in commands(&line) {
            if let Some(run) = Run::of_command(command, reads_pipe)
                && !runs.contains(&run)
            {
                runs.push(run);
            }
        }
    }
    for at in 0..runs.len() {
        while runs[..at]
            .iter()
            .any(|earlier| earlier.label == runs[at].label)
        {
            runs[at].label += &format!(" #{}", at + 1);
        }
    }
    runs
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(test: &str) -> Vec<String> {
        read(test).into_iter().map(|run| run.label).collect()
    }

    #[test]
    fn each_way_to_write_a_command_is_read() {
        let test = "; RUN: opt < %s -passes='loop(licm),simplifycfg<a;b>' -S 2>&1|FileCheck %s \
            --check-prefix opt\n\
            ; RUN: opt -S -p instcombine \\\n; RUN:   -mtriple x86_64 %s -o %t; \
            opt -O2 <%s >%t && llc -O3 %s\n\
            ;; RUN: opt -instsimplify -sccp -S < %s\n";
        let expected = [
            "loop(licm),simplifycfg<a;b>",
            "instcombine -mtriple x86_64",
            "default<O2>",
            "-instsimplify -sccp",
        ];
        assert_eq!(labels(test), expected);
        assert!(read(test).iter().all(|run| run.unhonoured.is_empty()));
    }

    #[test]
    fn only_commands_that_ask_for_the_same_are_one_run() {
        let test = "; RUN: opt -p gvn %s\n; RUN: opt -S --passes=gvn < %s\n\
            ; RUN: opt -p gvn -enable-pre=0 %s\n; RUN: opt -p gvn < %t\n";
        assert_eq!(labels(test), ["gvn", "gvn -enable-pre=0", "gvn #3"]);
    }
}
