//! Decides which flags of a `RUN:` line are passed to the optimiser.
//!
//! A test is data: it may tune a pass, but must not make the optimiser load, read or write a file.
//! The optimiser's help says what each flag takes. A number, a boolean or a choice from a list
//! cannot name a file, and any other text may.

use super::run_lines::{Run, Unhonoured, split_flag};
use regex::Regex;
use rustc_hash::FxHashMap;

/// Flags that take text, and are known to name no file with it.
const TAKE_HARMLESS_TEXT: [&str; 11] = [
    "aa-pipeline",
    "data-layout",
    "disable-builtin",
    "force-attribute",
    "force-remove-attribute",
    "march",
    "mattr",
    "mcpu",
    "mtriple",
    "sve-tail-folding",
    "target-abi",
];

/// How the help writes a value that is a number, or (`value`) a choice from a list.
const PLAIN_VALUES: [&str; 8] = ["int", "uint", "long", "ulong", "number", "N", "n", "value"];

/// Words that mark a pass or a flag which uses a file or a viewer without being given its name.
const FILE_WORDS: [&str; 11] = [
    "dot", "dump", "export", "file", "filename", "gcov", "jscop", "plugin", "polly", "save", "view",
];

/// Words that mark a flag which prints among the modules that rungs reads, or suppresses them.
const OUTPUT_WORDS: [&str; 13] = [
    "bc", "bisect", "debug", "debugify", "h", "help", "pm", "print", "remarks", "time", "trace",
    "verbose", "version",
];

fn has_word(text: &str, words: &[&str]) -> bool {
    text.split(|letter: char| !letter.is_ascii_alphanumeric())
        .any(|word| words.contains(&word))
}

struct Flag {
    /// What the help calls its value, such as `int`. `None` if it takes no value.
    value: Option<String>,
    mentions_files: bool,
}

/// The flags that an optimiser has.
pub struct Help {
    flags: FxHashMap<String, Flag>,
}

impl Help {
    /// Reads what `-help-hidden` prints. Passes are indented further, and so are not taken for
    /// flags.
    pub fn parse(text: &str) -> Help {
        let pattern =
            Regex::new(r"(?m)^  --?([^\s=\[]+)(?:\[?=<([^>]*)>)?(.*)").expect("it is valid");
        let mut flags = FxHashMap::default();
        for line in pattern.captures_iter(text) {
            let value = line.get(2).map(|value| value.as_str().into());
            let mentions_files = has_word(
                &line[3].to_lowercase(),
                &["file", "files", "directory", "graphviz"],
            );
            flags.insert(
                line[1].into(),
                Flag {
                    value,
                    mentions_files,
                },
            );
        }
        Help { flags }
    }
}

impl Flag {
    fn is_harmless(&self, name: &str) -> bool {
        TAKE_HARMLESS_TEXT.contains(&name)
            || !self.mentions_files
                && self
                    .value
                    .as_deref()
                    .is_none_or(|value| PLAIN_VALUES.contains(&value))
    }
}

/// The part of a command that rungs can carry out, and the reasons for leaving out the rest.
pub struct Invocation {
    pub pipeline: Option<String>,
    /// Each is one word, `-name` or `-name=value`, so that none is taken for a file.
    pub flags: Vec<String>,
    pub unhonoured: Vec<Unhonoured>,
}

impl Invocation {
    /// The same for a command that names no passes, and needs none.
    pub fn of_flags<'h>(mut run: Run, help: impl Fn() -> &'h Help) -> Invocation {
        // Without a pipeline, an unknown flag would be taken for a pass.
        run.pipeline = Some("verify".into());
        Invocation::of(&run, help)
    }

    /// `help` is called only if there are flags.
    pub fn of<'h>(run: &Run, help: impl Fn() -> &'h Help) -> Invocation {
        let mut flags = Vec::new();
        let mut passes = Vec::new();
        let mut unhonoured = run.unhonoured.clone();
        let mut words = run.arguments.iter().map(String::as_str);
        while let Some(word) = words.next() {
            let Some((name, mut value)) = split_flag(word) else {
                let cause = if word.contains('%') {
                    Unhonoured::Substitution
                } else {
                    Unhonoured::Operand
                };
                unhonoured.push(cause(word.into()));
                continue;
            };
            let known = help().flags.get(name);
            if value.is_none() && known.is_some_and(|flag| flag.value.is_some()) {
                value = Some(words.next().unwrap_or_default());
            }
            let flag = value.map_or(format!("-{name}"), |value| format!("-{name}={value}"));
            if name == "load"
                || has_word(name, &FILE_WORDS)
                || value.is_some_and(|value| has_word(value, &["help", "cpuhelp"]))
                || has_word(name, &OUTPUT_WORDS)
                || known.is_some_and(|flag| !flag.is_harmless(name))
            {
                unhonoured.push(Unhonoured::Refused(flag));
            } else if flag.contains('%') {
                unhonoured.push(Unhonoured::Substitution(flag));
            } else if known.is_some() {
                flags.push(flag);
            } else if value.is_none() && run.pipeline.is_none() {
                // Before LLVM 15 each pass was a flag.
                passes.push(name);
            } else {
                unhonoured.push(Unhonoured::UnknownFlag(flag));
            }
        }
        let text = run.pipeline.clone().unwrap_or_else(|| passes.join(","));
        let mut pipeline = None;
        if text.contains('%') {
            unhonoured.push(Unhonoured::Substitution(text));
        } else if has_word(&text, &FILE_WORDS) {
            unhonoured.push(Unhonoured::Refused(text));
        } else if !text.is_empty() {
            pipeline = Some(text);
        } else if unhonoured.is_empty() {
            unhonoured.push(Unhonoured::NoPipeline);
        }
        Invocation {
            pipeline,
            flags,
            unhonoured,
        }
    }
}

/// Why a flag from the command line is not given to the optimiser.
#[derive(Debug, thiserror::Error)]
pub enum BadFlag {
    #[error("`{0}` is not a flag that tunes the optimiser; name the passes with --passes")]
    NotTuning(String),
    #[error(transparent)]
    Unhonoured(Unhonoured),
}

/// Flags from the command line, which are held to the same rules as those of a test.
pub fn from_command_line<'h>(
    words: &[String],
    help: impl Fn() -> &'h Help,
) -> Result<Vec<String>, BadFlag> {
    let run = Run::of_arguments(words);
    if run.pipeline.is_some() {
        return Err(BadFlag::NotTuning(words.join(" ")));
    }
    let invocation = Invocation::of_flags(run, help);
    match invocation.unhonoured.into_iter().next() {
        None => Ok(invocation.flags),
        Some(Unhonoured::Operand(word) | Unhonoured::Substitution(word)) => {
            Err(BadFlag::NotTuning(word))
        }
        Some(cause) => Err(BadFlag::Unhonoured(cause)),
    }
}

/// Appends `extra`, which replaces any flag of the same name. Features add up.
pub fn override_with(flags: &mut Vec<String>, extra: &[String]) {
    let name_of = |flag: &str| split_flag(flag).map(|(name, _)| name.to_string());
    flags.retain(|flag| {
        flag.starts_with("-mattr=") || extra.iter().all(|new| name_of(new) != name_of(flag))
    });
    flags.extend_from_slice(extra);
}
