//! `rungs backends`: lists the rungs, and the programs behind them.

use super::Failure;
use super::settings::{Format, Programs};
use super::terminal::Terminal;
use crate::rung::evidence::Rung;
use crate::rung::{alive2, clang, process};
use crate::solver::backend::BACKEND;
use clap::Args;
use serde::Serialize;

#[derive(Args)]
pub struct Backends {
    /// Text for people, or one line of JSON for each rung
    #[arg(long, default_value = "text")]
    format: Format,
    #[command(flatten)]
    programs: Programs,
}

#[derive(Serialize)]
struct Backend {
    name: Rung,
    present: bool,
    version: Option<String>,
    /// How to get one that is absent.
    remedy: Option<&'static str>,
    evidence: &'static str,
    blind_to: &'static [&'static str],
}

impl Backends {
    pub fn run(self) -> Result<u8, Failure> {
        let terminal = Terminal::default();
        let described = |program: std::path::PathBuf, mark: &str| {
            format!(
                "{} ({})",
                process::version(&program, mark),
                program.display()
            )
        };
        for name in Rung::EVERY {
            let found = match name {
                Rung::Clang => clang::locate(self.programs.clang.as_deref())
                    .map(|program| described(program, "clang version")),
                Rung::Model => Ok(format!(
                    "rungs {}, reading IR with LLVM {}",
                    env!("CARGO_PKG_VERSION"),
                    crate::frontend::llvm::version()
                )),
                Rung::Smt => Ok(format!("{} {}", BACKEND.name(), BACKEND.version())),
                Rung::Alive2 => alive2::locate(self.programs.alive_tv.as_deref())
                    .map(|program| described(program, "alive-tv")),
            };
            let evidence = name.evidence();
            let blind_to = name.blind_to();
            if self.format == Format::Json {
                let remedy = found.as_ref().err().map(|absent| absent.remedy);
                terminal.json(&Backend {
                    name,
                    present: found.is_ok(),
                    version: found.ok(),
                    remedy,
                    evidence,
                    blind_to,
                })?;
            } else {
                let state = found.unwrap_or_else(|absent| format!("absent: {}", absent.remedy));
                terminal.out(&format!(
                    "{name:7} {state}\n        {evidence}\n        Blind to: {}.\n",
                    blind_to.join(", ")
                ))?;
            }
        }
        Ok(0)
    }
}
