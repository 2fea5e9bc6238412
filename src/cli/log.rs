//! The debug log, which the environment variable `RUNGS_LOG` turns on.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;

const VARIABLE: &str = "RUNGS_LOG";

#[derive(Debug, thiserror::Error)]
pub enum LogError {
    #[error(
        "{VARIABLE}: cannot read `{0}`; give a level (error, warn, info, debug or trace), \
         or a list such as rungs::search=debug,rungs::solver=trace"
    )]
    BadFilter(String),
    #[error("{VARIABLE}: cannot start the log: {0}")]
    System(#[from] io::Error),
}

/// `Targets` takes any word that is not a level for the name of a module, so a misspelt level would
/// silently log nothing. Every module must therefore be one of rungs.
fn parse_filter(text: &str) -> Option<Targets> {
    let filter: Targets = text.parse().ok()?;
    let is_in_rungs = |module: &str| module == "rungs" || module.starts_with("rungs::");
    let is_valid = filter.iter().all(|(module, _)| is_in_rungs(module));
    is_valid.then_some(filter)
}

/// Starts the log if the variable is set and not empty. Workers inherit it when they are forked.
pub fn start() -> Result<(), LogError> {
    let value = std::env::var_os(VARIABLE).unwrap_or_default();
    if value.is_empty() {
        return Ok(());
    }
    let text = value.to_string_lossy();
    let filter = parse_filter(&text).ok_or_else(|| LogError::BadFilter(text.into()))?;
    // A worker redirects its standard error to /dev/null, so the log writes to a duplicate.
    let stderr = File::from(io::stderr().as_fd().try_clone_to_owned()?);
    let layer = tracing_subscriber::fmt::layer().with_writer(stderr);
    let subscriber = tracing_subscriber::registry().with(layer).with(filter);
    tracing::subscriber::set_global_default(subscriber).map_err(io::Error::other)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::parse_filter;

    #[test]
    fn a_filter_names_levels_and_modules_of_rungs() {
        for good in [
            "debug",
            "rungs",
            "rungs::search=debug",
            "warn,rungs::solver=trace",
        ] {
            assert!(parse_filter(good).is_some(), "{good}");
        }
        for bad in ["debgu", "rungs=loud", "search=debug", "rungs=debug=trace"] {
            assert!(parse_filter(bad).is_none(), "{bad}");
        }
    }
}
