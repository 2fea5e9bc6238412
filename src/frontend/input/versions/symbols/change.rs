//! Builds and combines [`SymbolChange`]s.

use crate::frontend::input::SymbolChange::{self, Broken, Refined, Same, Unclear};

/// Compares one property of a symbol. `is_refined` says whether the new value, if it differs, may
/// replace the old one. `describe` puts a value into words.
pub fn compare<T: PartialEq>(
    [old, new]: [T; 2],
    is_refined: bool,
    describe: impl Fn(T) -> String,
) -> SymbolChange {
    if old == new {
        Same
    } else if is_refined {
        Refined
    } else {
        Broken {
            old: describe(old),
            new: describe(new),
        }
    }
}

/// Combines the changes of several properties with [`SymbolChange::and`].
pub fn all(changes: impl IntoIterator<Item = SymbolChange>) -> SymbolChange {
    changes.into_iter().fold(Same, SymbolChange::and)
}

impl SymbolChange {
    /// The more severe of two changes, or the first if they are equally severe. A `Broken` also
    /// takes on the text of a second problem, or one that a baseline accepts would hide the next.
    pub(super) fn and(self, next: SymbolChange) -> SymbolChange {
        match (self, next) {
            (
                Broken { old, new },
                Broken {
                    old: also_old,
                    new: also_new,
                },
            ) if !new.contains(&also_new) => Broken {
                old: format!("{old} and {also_old}"),
                new: format!("{new} and {also_new}"),
            },
            (Broken { old, new }, Unclear(reason)) | (Unclear(reason), Broken { old, new })
                if !new.contains(&reason) =>
            {
                Broken {
                    old,
                    new: format!("{new}; besides, {reason}"),
                }
            }
            (first, next) if next.severity() > first.severity() => next,
            (first, _) => first,
        }
    }

    fn severity(&self) -> u8 {
        match self {
            Same => 0,
            Refined => 1,
            Unclear(_) => 2,
            Broken { .. } => 3,
        }
    }

    /// Turns `Broken` into `Unclear`. `reason` says why the difference may be harmless.
    pub(super) fn downgraded(self, reason: &str) -> SymbolChange {
        match self {
            Broken { old, new } => Unclear(format!(
                "the source has {old}, and the target has {new}, but {reason}"
            )),
            change => change,
        }
    }

    pub(super) fn downgraded_if(self, condition: bool, reason: &str) -> SymbolChange {
        if condition {
            self.downgraded(reason)
        } else {
            self
        }
    }
}
