//! Fixtures with their stated verdicts, and the command as a user runs it.

use rungs::{Case, Module, Options, Report, Rung, Undef};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;
use tempfile::TempDir;

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");
pub const BINARY: &str = env!("CARGO_BIN_EXE_rungs");

pub struct Fixture {
    /// From the project's root.
    pub path: String,
    pub text: String,
}

pub fn files_under(folder: &str, extension: &str) -> Vec<(String, String)> {
    let entries = walkdir::WalkDir::new(Path::new(ROOT).join(folder))
        .sort_by_file_name()
        .into_iter()
        .map(|entry| entry.unwrap().into_path());
    let paths = entries.filter(|path| path.extension().is_some_and(|found| found == extension));
    paths
        .map(|path| {
            (
                path.strip_prefix(ROOT).unwrap().display().to_string(),
                std::fs::read_to_string(&path).unwrap(),
            )
        })
        .collect()
}

pub fn fixtures_under(folder: &str) -> Vec<Fixture> {
    files_under(folder, "ll")
        .into_iter()
        .map(|(path, text)| Fixture { path, text })
        .collect()
}

/// The files that hold a pair. Each file in `fixtures/modules` is one side of a `diff`, and each in
/// `fixtures/miscompiled` is a test for LLVM.
pub fn pair_fixtures() -> Vec<Fixture> {
    fixtures_under("fixtures")
        .into_iter()
        .filter(|fixture| !fixture.path.starts_with("fixtures/modules/"))
        .filter(|fixture| !fixture.path.starts_with("fixtures/miscompiled/"))
        .collect()
}

/// All pairs but the pinned conflicts, which state no verdict.
pub fn fixtures() -> Vec<Fixture> {
    pair_fixtures()
        .into_iter()
        .filter(|fixture| !fixture.path.starts_with("fixtures/conflicts/"))
        .collect()
}

pub fn takes_every_fixture() -> bool {
    std::env::var_os("RUNGS_EVERY_FIXTURE").is_some()
}

/// What `work` gives for each item, in order, on two threads.
pub fn in_parallel<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let next = AtomicUsize::new(0);
    let share = || {
        let places = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
        places
            .map_while(|at| Some((at, work(items.get(at)?))))
            .collect::<Vec<_>>()
    };
    let mut done: Vec<_> = std::thread::scope(|scope| {
        let other = scope.spawn(share);
        share().into_iter().chain(other.join().unwrap()).collect()
    });
    done.sort_by_key(|(at, _)| *at);
    done.into_iter().map(|(_, result)| result).collect()
}

pub fn fixture_text(name: &str) -> String {
    std::fs::read_to_string(format!("{ROOT}/fixtures/{name}")).unwrap()
}

/// The clock is generous, so that a slow machine changes no verdict.
pub fn options(rungs: &[Rung]) -> Options {
    let mut options = Options::default();
    (options.rungs, options.threads, options.timeout) = (rungs.into(), 1, Duration::from_secs(60));
    options
}

/// A file with one pair. Each body is its lines with `;` between them, and ends with its `ret`.
pub fn pair(signature: &str, source: &str, target: &str) -> String {
    let (result, parameters) = signature.split_once('(').unwrap();
    let define = |name: &str, body: &str| {
        format!(
            "define {result} @{name}({parameters} {{\n  {}\n}}\n",
            body.replace("; ", "\n  ")
        )
    };
    define("src", source) + &define("tgt", target)
}

pub fn only_case(file: &str, text: &str) -> Case {
    let mut cases = Module::parse(file, text).unwrap().cases().unwrap();
    assert_eq!(cases.len(), 1, "{file}");
    cases.remove(0)
}

/// In the words of a fixture's `expect` line.
pub fn stated(report: &Report) -> String {
    let kind = report
        .counterexample
        .as_ref()
        .map_or(String::new(), |found| format!(" {}", found.kind));
    let limit = report.limit.map_or(String::new(), |limit| {
        format!(" {}", serde_json::json!(limit).as_str().unwrap())
    });
    format!(
        "{}{kind}{limit}{}",
        report.verdict,
        if report.vacuous { " vacuous" } else { "" }
    )
}

impl Fixture {
    pub fn states(&self, key: &str) -> Option<&str> {
        self.text.lines().find_map(|line| {
            line.strip_prefix("; ")?
                .strip_prefix(key)?
                .strip_prefix(": ")
        })
    }

    pub fn expected(&self) -> &str {
        self.states("expect")
            .unwrap_or_else(|| panic!("{} states no verdict", self.path))
    }

    /// Whether the costliest checks are tried on it. No other fixture changes that.
    pub fn is_sampled(&self) -> bool {
        takes_every_fixture() || xxhash_rust::xxh3::xxh3_64(self.path.as_bytes()).is_multiple_of(7)
    }

    pub fn case(&self) -> Case {
        only_case(&self.path, &self.text)
    }

    pub fn check(&self, options: &Options) -> Report {
        rungs::check(&self.case(), &self.options(options))
    }

    /// `options`, with the settings that the fixture's header states.
    pub fn options(&self, options: &Options) -> Options {
        let mut options = options.clone();
        options.undef = if self.states("undef") == Some("none") {
            Undef::None
        } else {
            Undef::Whole
        };
        options.unroll = self
            .states("unroll")
            .map_or(options.unroll, |bound| bound.parse().unwrap());
        options
    }
}

/// A folder to run the command in. `fixtures`, `benches` and `examples` lead from it to the
/// project's.
pub struct Desk(TempDir);

pub struct Ran {
    pub status: i32,
    pub out: String,
    pub err: String,
}

impl Desk {
    pub fn new() -> Desk {
        let desk = Desk(TempDir::new().unwrap());
        ["fixtures", "benches", "examples"].iter().for_each(|name| {
            std::os::unix::fs::symlink(Path::new(ROOT).join(name), desk.path(name)).unwrap()
        });
        desk
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn with(self, name: &str, content: impl AsRef<[u8]>) -> Desk {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
        self
    }

    pub fn with_program(self, name: &str, script: &str) -> Desk {
        let desk = self.with("script", format!("#!/bin/sh\n{script}\n"));
        // Another process writes it, so that no thread here holds it open while it is run.
        assert_eq!(desk.run(&format!("install -m 755 script {name}")).status, 0);
        desk
    }

    pub fn command(&self, line: &str) -> Command {
        let path = format!(
            "{}:{}",
            Path::new(BINARY).parent().unwrap().display(),
            std::env::var("PATH").unwrap()
        );
        let mut command = Command::new("bash");
        command
            .args(["-c", line])
            .current_dir(self.0.path())
            .env("PATH", path)
            .stdin(Stdio::null());
        [
            "RUNGS_CLANG",
            "RUNGS_ALIVE_TV",
            "NO_COLOR",
            "CLICOLOR_FORCE",
        ]
        .iter()
        .for_each(|name| _ = command.env_remove(name));
        command
    }

    /// A line for a shell, which finds the `rungs` under test.
    pub fn run(&self, line: &str) -> Ran {
        let output = self.command(line).output().unwrap();
        let [out, err] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(!err.contains("panicked"), "{err}");
        Ran {
            status: output.status.code().unwrap_or(-1),
            out,
            err,
        }
    }
}

pub fn run(line: &str) -> Ran {
    Desk::new().run(line)
}

impl Ran {
    pub fn lines(&self) -> Vec<serde_json::Value> {
        self.out
            .lines()
            .map(|line| {
                serde_json::from_str(line).unwrap_or_else(|_| panic!("{line}\n{}", self.err))
            })
            .collect()
    }

    pub fn json(&self) -> serde_json::Value {
        let mut lines = self.lines();
        assert_eq!(lines.len(), 1, "{}{}", self.out, self.err);
        lines.remove(0)
    }

    /// The line for one function or symbol.
    pub fn named(&self, name: &str) -> serde_json::Value {
        let line = self.lines().into_iter().find(|line| line["name"] == name);
        line.unwrap_or_else(|| panic!("no result for {name}: {}{}", self.out, self.err))
    }

    pub fn verdicts(&self) -> Vec<String> {
        self.lines()
            .iter()
            .map(|line| line["verdict"].as_str().unwrap().into())
            .collect()
    }
}
