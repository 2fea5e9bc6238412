//! Compiles the driver once, and each module once at each level, however many pairs it holds.

use super::{Declined, LEVELS, host, stubs, wrappers};
use crate::ir::machine::Processor;
use crate::ir::{Function, Module};
use crate::rung::process::{self, RunError};
use crate::runtime::budget::Budget;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use tempfile::TempDir;

/// A folder of compiled files, which is deleted when nothing uses it any longer.
type Build = Result<Arc<TempDir>, Declined>;

/// The builds that have been made so far, including those that failed.
#[derive(Debug, Default)]
pub struct BuildCache {
    /// Where to make the folders, if not in the system's temporary folder.
    pub parent: Option<PathBuf>,
    entries: Mutex<Vec<Entry>>,
}

#[derive(Debug)]
struct Entry {
    clang: PathBuf,
    /// The processor of a monitor.
    processor: Option<Processor>,
    /// `None` for the driver and the monitors. The entry is evicted once its module has been dropped.
    module: Option<Weak<Module>>,
    build: Build,
}

impl BuildCache {
    pub fn inside(parent: PathBuf) -> BuildCache {
        BuildCache {
            parent: Some(parent),
            entries: Mutex::default(),
        }
    }

    /// A folder that holds the program `driver`.
    pub fn driver(&self, clang: &Path, budget: &Budget) -> Build {
        self.get_or_build(clang, None, None, |folder| {
            let mut command = Command::new(clang);
            command.current_dir(folder);
            command.args(["-O2", "-x", "c", "-", "-o", "driver", "-ldl"]);
            let text = concat!(include_str!("driver.c"), include_str!("scripts.c"));
            compile(&mut command, text, budget)
        })
    }

    /// A folder that holds the program `monitor`, which runs machine code.
    pub fn monitor(&self, clang: &Path, processor: Processor, budget: &Budget) -> Build {
        self.get_or_build(clang, Some(processor), None, |folder| {
            let mut command = Command::new(clang);
            command
                .current_dir(folder)
                .arg(format!("--target={}", processor.triple()));
            command.args([
                "-O1",
                "-ffreestanding",
                "-fno-stack-protector",
                "-nostdlib",
                "-static",
                "-fuse-ld=lld",
            ]);
            compile(
                command.args(["-x", "c", "-", "-o", "monitor"]),
                include_str!("bytes/monitor.c"),
                budget,
            )
        })
    }

    /// A folder that holds a module's shared library for each level, with the level as its name.
    pub fn libraries(&self, clang: &Path, module: &Arc<Module>, budget: &Budget) -> Build {
        if let Some(reason) = &module.unsafe_to_run {
            return Err(Declined::UnsafeToRun(reason.clone()));
        }
        self.get_or_build(clang, None, Some(module), |folder| {
            build_libraries(clang, module, folder, budget)
        })
    }

    /// Returns the cached build, or else has `build` fill a new folder.
    fn get_or_build(
        &self,
        clang: &Path,
        processor: Option<Processor>,
        module: Option<&Arc<Module>>,
        build: impl FnOnce(&Path) -> Result<(), Declined>,
    ) -> Build {
        let mut entries = self.entries.lock().unwrap_or_else(PoisonError::into_inner);
        entries.retain(|entry| {
            entry
                .module
                .as_ref()
                .is_none_or(|module| module.strong_count() > 0)
        });
        let cached = entries.iter().find(|entry| {
            entry.clang == clang
                && entry.processor == processor
                && entry.module.as_ref().map(Weak::as_ptr) == module.map(Arc::as_ptr)
        });
        if let Some(entry) = cached {
            return entry.build.clone();
        }
        let parent = self.parent.clone().unwrap_or_else(std::env::temp_dir);
        let folder = TempDir::with_prefix_in("rungs-", parent).map_err(RunError::from)?;
        let build = build(folder.path()).map(|()| folder.into());
        // A timeout is not cached, since another pair may have more time left.
        if !matches!(build, Err(Declined::RunError(RunError::TimedOut))) {
            entries.push(Entry {
                clang: clang.into(),
                processor,
                module: module.map(Arc::downgrade),
                build: build.clone(),
            });
        }
        build
    }
}

/// Compiles a module's text, with a wrapper for each function that the host can run. A library
/// exports only the symbols that the driver looks up.
fn build_libraries(
    clang: &Path,
    module: &Module,
    folder: &Path,
    budget: &Budget,
) -> Result<(), Declined> {
    let functions = || module.functions.iter().map(|function| &**function);
    let (indices, runnable): (Vec<usize>, Vec<&Function>) = functions()
        .enumerate()
        .filter(|(_, function)| host::unmet_need(function, module).is_none())
        .unzip();
    let needs_stubs = runnable
        .iter()
        .any(|function| function.has_memory_or_calls());

    let mut text = format!("{}\n", module.text);
    let mut exported = format!("{};", wrappers::HOOK);
    for (index, function) in indices.into_iter().zip(&runnable) {
        let wrapper = wrappers::symbol(index);
        let globals_getter = wrappers::globals_getter_symbol(&wrapper);
        text += &wrappers::wrapper(&wrapper, &function.name, function);
        if needs_stubs {
            text += &wrappers::globals_getter(&globals_getter, function);
        }
        exported += &format!("{wrapper};{globals_getter};");
    }
    let write = |name, text| std::fs::write(folder.join(name), text).map_err(RunError::from);
    if needs_stubs {
        write("stubs.ll", stubs::module(&runnable))?;
    }
    write("exports", format!("{{ global: {exported} local: *; }};"))?;

    for level in LEVELS {
        let mut command = Command::new(clang);
        command.current_dir(folder);
        command.args([&format!("-{level}"), "-x", "ir", "-", "-o", level, "-w"]);
        command.args([
            "-shared",
            "-fPIC",
            "-nostartfiles",
            "-fno-crash-diagnostics",
        ]);
        command.args(["-mllvm", "-trap-unreachable"]);
        if needs_stubs {
            command.arg("stubs.ll");
        }
        // Drop whatever the wrappers do not reach, together with the symbols that it refers to.
        command.args(["-ffunction-sections", "-fdata-sections"]);
        command.arg("-Wl,--gc-sections,--version-script=exports");
        command.args(host::link_flags(functions()));
        command.args(host::extension_flags(&runnable));
        compile(&mut command, &text, budget)?;
    }
    Ok(())
}

/// Runs clang with `text` as its standard input.
fn compile(command: &mut Command, text: &str, budget: &Budget) -> Result<(), Declined> {
    let output = process::run(command, text.as_bytes(), budget.external_timeout())?;
    if output.status.success() {
        Ok(())
    } else {
        Err(Declined::failed("clang cannot compile it", &output.stderr))
    }
}
