//! Compares everything that two modules hold except the bodies of their functions.
//!
//! Each comparison takes the old version and then the new one, and gives a [`SymbolChange`].

mod change;
mod initialisers;
mod properties;
mod whole_module;

use super::variables::LocalVariables;
use crate::frontend::input::Module;
use crate::frontend::input::SymbolChange::{self, Same};
use crate::ir::{Symbol, SymbolKind};
use change::all;
use properties::{alignment, constness, declared_alignment, linking, unnamed_address};

/// The name of the case for a changed target triple. It is a premise of every other case.
pub const TARGET_TRIPLE: &str = "target triple";

// Reasons why a difference may be harmless.
const MAY_BE_EVALUATED: &str = "a pass may have run a constructor ahead of time";
const MAY_BE_REWRITTEN: &str = "a pass may change a local variable together with all its users";

pub struct Comparison<'m> {
    pub old: &'m Module,
    pub new: &'m Module,
    pub variables: &'m LocalVariables,
}

impl Comparison<'_> {
    /// Compares a symbol that both modules define.
    pub fn definition(&self, name: &str, symbols @ [old, new]: [&Symbol; 2]) -> SymbolChange {
        let may_be_evaluated = self.old.symbols.may_be_evaluated(name, &self.new.symbols);
        let contents = initialisers::compare([&self.old.symbols, &self.new.symbols], symbols)
            .downgraded_if(may_be_evaluated, MAY_BE_EVALUATED);
        if !old.is_local() || !new.is_local() {
            return all([
                linking(symbols),
                unnamed_address(symbols),
                constness(symbols),
                alignment(symbols),
                contents,
            ]);
        }
        if new.is_data_in_section() {
            return all([linking(symbols), alignment(symbols), contents]);
        }
        if new.uses.count == 0 || self.variables.is_removable(name) {
            return Same;
        }
        if old.kind == SymbolKind::Variable {
            // Each user of a local constant is checked with the contents that it sees, and the same
            // name may belong to an unrelated constant in the new module.
            if old.is_constant && (contents != Same || !new.is_constant) {
                return Same;
            }
            if old.size() != new.size() {
                return contents.downgraded(MAY_BE_REWRITTEN);
            }
        }
        // A function that names the symbol is checked with its alignment. A function that loads its
        // address from an initialiser is not, so then the alignment is compared here.
        let mut users = new.uses.users.iter();
        let mut storage = constness(symbols);
        if users.any(|user| self.new.ir.function(user).is_none()) {
            storage = storage.and(alignment(symbols));
        }
        all([
            linking(symbols),
            unnamed_address(symbols),
            storage.downgraded(MAY_BE_REWRITTEN),
            contents,
        ])
    }
}

/// Compares a symbol that both modules only declare. The result is never `Broken`, since what the
/// new declaration claims may be true of the definition.
pub fn declaration(symbols: [&Symbol; 2]) -> SymbolChange {
    all([
        linking(symbols),
        unnamed_address(symbols),
        constness(symbols),
        declared_alignment(symbols),
    ])
    .downgraded("another module defines it")
}
