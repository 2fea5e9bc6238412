//! Applies the hunks of a unified diff to one text.

use diffy::{Hunk, Line};

/// Why a hunk cannot be applied.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Misfit {
    #[error("its hunk for line {0} does not apply")]
    Nowhere(usize),
    #[error("its hunk for line {0} does not apply there, and matches in {1} other places")]
    Ambiguous(usize, usize),
}

/// How hunks have fitted a tree.
#[derive(Default)]
pub struct Fit {
    /// Some hunk was not at the line that it names.
    pub has_offset: bool,
    /// How many lines of the tree they have matched.
    pub lines: usize,
}

/// Tests repeat themselves, so a hunk that is not where it says must fit at one place only.
pub fn apply(hunks: &[Hunk<'_, str>], text: &str, fit: &mut Fit) -> Result<String, Misfit> {
    let lines: Vec<&str> = text.lines().map(str::trim_end).collect();
    let mut result = Vec::new();
    let mut done = 0;
    for hunk in hunks {
        let side = |is_new: bool| -> Vec<&str> {
            let lines = hunk.lines().iter().filter_map(|line| match line {
                Line::Context(text) => Some(text),
                Line::Delete(text) => (!is_new).then_some(text),
                Line::Insert(text) => is_new.then_some(text),
            });
            lines.map(|text| text.trim_end()).collect()
        };
        let old = side(false);
        let stated = hunk
            .old_range()
            .start()
            .saturating_sub(usize::from(!old.is_empty()));
        let places: Vec<usize> = (done..=lines.len())
            .filter(|at| lines[*at..].starts_with(&old))
            .collect();
        let at = match places[..] {
            _ if places.contains(&stated) => stated,
            [only] => only,
            [] => return Err(Misfit::Nowhere(stated + 1)),
            _ => return Err(Misfit::Ambiguous(stated + 1, places.len())),
        };
        fit.has_offset |= at != stated;
        fit.lines += old.len();
        result.extend(&lines[done..at]);
        result.extend(side(true));
        done = at + old.len();
    }
    result.extend(&lines[done..]);
    Ok(result.iter().map(|line| format!("{line}\n")).collect())
}
