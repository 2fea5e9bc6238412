//! Compiles the driver once, and each module once at each level, however many pairs it holds.

use super::{Declined, LEVELS, stubs, wrappers};
use crate::ir::Module;
use crate::rung::process::{self, RunError};
use crate::runtime::budget::Budget;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use tempfile::TempDir;

/// A compiler and a module. The driver has no module.
type Order = (PathBuf, Option<Weak<Module>>);
type Built = Result<Arc<TempDir>, Declined>;

/// What has been compiled so far. Each product is a folder that lives as long as something uses it.
#[derive(Debug, Default)]
pub struct BuildCache {
    /// Where to make the folders, if not in the system's place for them.
    pub parent: Option<PathBuf>,
    built: Mutex<Vec<(Order, Built)>>,
}

fn compile(command: &mut Command, text: &str, budget: &Budget) -> Result<(), Declined> {
    let output = process::run(command, text.as_bytes(), budget.patience())?;
    if output.status.success() {
        Ok(())
    } else {
        Err(Declined::failed("clang cannot compile it", &output.stderr))
    }
}

impl BuildCache {
    pub fn inside(parent: PathBuf) -> BuildCache {
        BuildCache {
            parent: Some(parent),
            built: Mutex::default(),
        }
    }

    fn once(
        &self,
        clang: &Path,
        module: Option<&Arc<Module>>,
        build: impl FnOnce(&Path) -> Result<(), Declined>,
    ) -> Built {
        let mut built = self.built.lock().unwrap_or_else(PoisonError::into_inner);
        built.retain(|((_, module), _)| {
            module
                .as_ref()
                .is_none_or(|module| module.strong_count() > 0)
        });
        let is_it =
            |own: &Option<Weak<Module>>| own.as_ref().map(Weak::as_ptr) == module.map(Arc::as_ptr);
        if let Some((.., product)) = built
            .iter()
            .find(|((program, own), _)| program == clang && is_it(own))
        {
            return product.clone();
        }
        let folder = TempDir::with_prefix_in(
            "rungs-",
            self.parent.clone().unwrap_or_else(std::env::temp_dir),
        )
        .map_err(RunError::from)?;
        let product = build(folder.path()).map(|()| folder.into());
        // Another pair may have more time left.
        if !matches!(product, Err(Declined::RunError(RunError::Late))) {
            built.push(((clang.into(), module.map(Arc::downgrade)), product.clone()));
        }
        product
    }

    /// A folder that holds the program `driver`.
    pub fn driver(&self, clang: &Path, budget: &Budget) -> Built {
        self.once(clang, None, |folder| {
            let arguments = ["-O2", "-x", "c", "-", "-o", "driver", "-ldl"];
            compile(
                Command::new(clang).current_dir(folder).args(arguments),
                concat!(include_str!("driver.c"), include_str!("scripts.c")),
                budget,
            )
        })
    }

    /// A folder that holds a library for each level, named as the level. It exports the wrappers and nothing else.
    pub fn libraries(&self, clang: &Path, module: &Arc<Module>, budget: &Budget) -> Built {
        if let Some(hazard) = &module.hazard {
            return Err(Declined::Hazard(hazard.clone()));
        }
        self.once(clang, Some(module), |folder| {
            let functions = module
                .functions
                .iter()
                .enumerate()
                .filter(|(_, own)| super::foreign_to(own, module).is_none());
            let (mut wrappers, mut exported): (String, String) =
                (String::new(), "rungs.hook;".into());
            let has_world = functions.clone().any(|(_, own)| own.has_memory_or_calls());
            for (symbol, own) in functions
                .clone()
                .map(|(at, own)| (wrappers::symbol(at), own))
            {
                wrappers += &wrappers::wrapper(&symbol, &own.name, own);
                wrappers
                    .extend(has_world.then(|| stubs::table(&stubs::table_symbol(&symbol), own)));
                exported += &format!("{symbol};{};", stubs::table_symbol(&symbol));
            }
            if has_world {
                std::fs::write(
                    folder.join("stubs.ll"),
                    stubs::module(functions.map(|(_, own)| &**own)),
                )
                .map_err(RunError::from)?;
            }
            std::fs::write(
                folder.join("exports"),
                format!("{{ global: {exported} local: *; }};"),
            )
            .map_err(RunError::from)?;
            LEVELS.iter().try_for_each(|level| {
                let mut command = Command::new(clang);
                command.current_dir(folder).args([
                    &format!("-{level}"),
                    "-x",
                    "ir",
                    "-",
                    "-o",
                    level,
                    "-w",
                ]);
                command.args([
                    "-shared",
                    "-fPIC",
                    "-nostartfiles",
                    "-fno-crash-diagnostics",
                    "-mllvm",
                    "-trap-unreachable",
                ]);
                command.args(has_world.then_some("stubs.ll"));
                // Whatever the wrappers do not reach is left out, with all that it refers to.
                command.args([
                    "-ffunction-sections",
                    "-fdata-sections",
                    "-Wl,--gc-sections,--version-script=exports",
                ]);
                command.args(super::libraries_for(
                    module.functions.iter().map(|own| &**own),
                ));
                compile(
                    &mut command,
                    &format!("{}\n{wrappers}", module.text),
                    budget,
                )
            })
        })
    }
}
