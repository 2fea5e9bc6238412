//! Infers, from the old module alone, which values its local variables can hold. No other module
//! can access them, so the old module's stores are all that there are.

use crate::frontend::input::Module;
use crate::ir::analysis::Interval;
use crate::ir::{
    ApproximationKind, CallSite, Cell, Contents, Definition, Direction, Function, Global, MemoryOp,
    Scalar, Symbol, SymbolKind, Type, ValueId, quoted,
};
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// The old module's mutable local variables whose only uses are direct loads and stores.
pub struct LocalVariables {
    by_symbol: FxHashMap<String, Variable>,
}

struct Variable {
    /// The values that it can hold, if it is an integer that is always accessed as a whole.
    values: Option<Interval>,
    /// Its initial value and all stored values are integer literals, so it never holds poison.
    is_noundef: bool,
    is_loaded: bool,
    /// The new module lacks it, does not use it, or has made it constant.
    is_dropped: bool,
}

/// A `load` or a `store` whose pointer operand is a global.
#[derive(Clone, Copy)]
struct DirectAccess {
    id: ValueId,
    /// `None` for a load.
    stored: Option<ValueId>,
}

impl DirectAccess {
    fn is_load(&self) -> bool {
        self.stored.is_none()
    }
}

fn direct_accesses<'f>(
    function: &'f Function,
    symbol: &'f str,
) -> impl Iterator<Item = DirectAccess> + 'f {
    function
        .memory_instructions()
        .filter_map(move |(id, instruction)| {
            let (pointer, stored) = match (&instruction.op, &instruction.operands[..]) {
                (MemoryOp::Load(_), [pointer]) => (*pointer, None),
                (MemoryOp::Store(_), [value, pointer]) => (*pointer, Some(*value)),
                _ => return None,
            };
            (function.global_at(pointer)?.name == symbol).then_some(DirectAccess { id, stored })
        })
}

/// The initialiser of a variable of at most 8 bytes, read as one integer, and that integer's type.
fn initial_value(symbol: &Symbol, is_big_endian: bool) -> Option<(Interval, Type)> {
    let Contents::Bytes(runs) = &symbol.contents else {
        return None;
    };
    let size = symbol.size().filter(|size| (1..=8).contains(size))?;
    let mut bytes = Vec::new();
    for (cell, count) in runs {
        let Cell::Data(byte) = cell else {
            return None;
        };
        bytes.extend(std::iter::repeat_n(u64::from(*byte), *count as usize));
    }
    if !is_big_endian {
        bytes.reverse();
    }
    let bits = bytes.into_iter().fold(0, |bits, byte| bits << 8 | byte);
    let width = size as u32 * 8;
    Some((Interval::single(bits, width), Type::Int(width)))
}

/// An interval that holds a variable's initial value and every value that is stored to it.
fn possible_values(
    symbol: &Symbol,
    is_big_endian: bool,
    accesses: &[(&Function, DirectAccess)],
) -> Option<Interval> {
    let (mut values, ty) = initial_value(symbol, is_big_endian)?;
    for (user, access) in accesses {
        if user.values[access.stored.unwrap_or(access.id)].ty != ty {
            return None;
        }
        if let Some(stored) = access.stored {
            values = values.union(Interval::of(user, stored)?);
        }
    }
    Some(values)
}

impl Variable {
    /// Returns `None` unless the variable is used, and only by direct loads and stores.
    fn analyse(old: &Module, name: &str, symbol: &Symbol, is_dropped: bool) -> Option<Variable> {
        let mut accesses = Vec::new();
        for user in &symbol.uses.users {
            let user = old.ir.function(user)?;
            accesses.extend(direct_accesses(user, name).map(|access| (user, access)));
        }
        if accesses.len() != symbol.uses.count {
            return None;
        }
        let (first_user, _) = accesses.first()?;
        let values = possible_values(symbol, first_user.platform.big_endian, &accesses);
        let stores_only_literals = accesses
            .iter()
            .all(|(user, access)| access.stored.is_none_or(|id| user.literal(id).is_some()));
        Some(Variable {
            values,
            is_noundef: values.is_some() && stores_only_literals,
            is_loaded: accesses.iter().any(|(_, access)| access.is_load()),
            is_dropped,
        })
    }

    fn only_value(&self) -> Option<u64> {
        self.values?.only_value()
    }

    /// Whether the new module has dropped it, and the old module behaves the same without it.
    fn is_removable(&self) -> bool {
        self.is_dropped && (!self.is_loaded || self.only_value().is_some())
    }

    /// Removes an access of a removable variable. A load is replaced by the only possible value.
    fn remove(&self, function: &mut Function, access: DirectAccess) {
        if access.is_load()
            && let Some(bits) = self.only_value()
        {
            let ty = function.values[access.id].ty.clone();
            let constant = function.add_constant(&ty, Scalar::Int(bits.into()));
            function.replace_uses(access.id, constant);
        }
        function.remove(access.id);
    }
}

impl LocalVariables {
    pub fn new(old: &Module, new: &Module) -> LocalVariables {
        let mut by_symbol = FxHashMap::default();
        for (name, symbol) in &old.symbols.by_name {
            let is_mutable_local =
                symbol.kind == SymbolKind::Variable && symbol.is_local() && !symbol.is_constant;
            let is_externally_initialized = symbol
                .properties
                .contains(&("`externally_initialized`", "true".into()));
            if !is_mutable_local
                || is_externally_initialized
                || old.symbols.may_be_evaluated(name, &new.symbols)
            {
                continue;
            }
            let kept = new.symbols.definition(name);
            let is_dropped = kept.is_none_or(|kept| kept.is_constant || kept.uses.count == 0);
            if let Some(variable) = Variable::analyse(old, name, symbol, is_dropped) {
                by_symbol.insert(name.clone(), variable);
            }
        }
        LocalVariables { by_symbol }
    }

    /// Whether the new module has dropped a variable that is never loaded or never changes.
    pub fn is_removable(&self, symbol: &str) -> bool {
        self.by_symbol
            .get(symbol)
            .is_some_and(Variable::is_removable)
    }

    /// Removes the accesses of removable variables from a function of the old module, and gives the
    /// loads of the rest `!range` and `!noundef`.
    ///
    /// Returns the variables whose loads were annotated. The function's result then depends on the
    /// results of all their users.
    pub fn apply_to_source(&self, function: &mut Function) -> Vec<String> {
        let variables: Vec<(&String, &Variable)> = function
            .globals
            .iter()
            .filter_map(|global| self.by_symbol.get_key_value(&global.name))
            .collect();
        let mut annotated = Vec::new();
        for &(name, variable) in &variables {
            for access in direct_accesses(function, name).collect::<Vec<_>>() {
                if variable.is_removable() {
                    variable.remove(function, access);
                } else if access.is_load()
                    && let Some(range) = variable.values.and_then(Interval::range)
                    && let Definition::Memory(load) = &mut function.values[access.id].definition
                {
                    let site = load.site.get_or_insert_with(|| CallSite::bare(1));
                    if site.ranges.is_empty() {
                        site.ranges.push(range);
                    }
                    site.result.noundef |= variable.is_noundef;
                    annotated.push(name.clone());
                }
            }
        }
        if variables
            .iter()
            .any(|(_, variable)| variable.is_removable())
        {
            function.renumber();
        }
        annotated
    }

    /// Blocks a refutation if the target may have folded a load of a local variable. A pass may
    /// have shown that the variable keeps its initial value where [`Variable::analyse`] cannot.
    pub fn approximate_folded_loads(&self, source: &mut Function, target: &Function) {
        let has_range_in_target = |symbol: &str| {
            direct_accesses(target, symbol).any(|access| {
                let site = target.values[access.id].definition.site();
                site.is_some_and(|site| !site.ranges.is_empty())
            })
        };
        let target_loads_less = loads_and_indirect_calls(target) < loads_and_indirect_calls(source);
        let may_be_folded = |global: &&Arc<Global>| {
            let variable = self.by_symbol.get(&global.name);
            // Unlike `Symbol::is_local`, this also holds for a variable in `llvm.used`.
            global.is_local
                && !global.is_constant
                && variable.is_none_or(|variable| variable.values.is_none())
                && (target.globals.iter().all(|kept| kept.name != global.name)
                    || has_range_in_target(&global.name)
                    || target_loads_less)
                && direct_accesses(source, &global.name).all(|access| access.is_load())
        };
        if let Some(global) = source.globals.iter().find(may_be_folded) {
            let place = format!(
                "the new @{} may rely on the value of @{}",
                quoted(&source.name),
                global.name
            );
            source.approximate(
                ApproximationKind::LocalVariable,
                Direction::BlocksRefutation,
                place,
            );
        }
    }

    /// Blocks a refutation if `function`, of `module`, mentions a local symbol that `counterpart`
    /// lacks or defines with another kind, constness or size.
    ///
    /// A pass may split, shrink, merge or drop a local variable, or a local function whose address
    /// is taken. A difference that involves one may then be invisible to every other module.
    pub fn approximate_unshared(
        &self,
        function: &mut Function,
        module: &Module,
        counterpart: &Module,
    ) {
        let is_unshared = |global: &&Arc<Global>| {
            let Some(symbol) = module.symbols.definition(&global.name) else {
                return false;
            };
            let address_matters = if global.declaration.is_some() {
                !symbol.uses.are_calls
            } else {
                !global.may_be_merged
            };
            let is_alike = |kept: &Symbol| {
                (kept.kind, kept.is_constant, kept.size())
                    == (symbol.kind, symbol.is_constant, symbol.size())
            };
            symbol.is_local()
                && address_matters
                && !self.is_removable(&global.name)
                && !counterpart
                    .symbols
                    .definition(&global.name)
                    .is_some_and(is_alike)
        };
        if let Some(global) = function.globals.iter().find(is_unshared) {
            let place = format!("@{} mentions @{}", quoted(&function.name), global.name);
            function.approximate(
                ApproximationKind::LocalSymbol,
                Direction::BlocksRefutation,
                place,
            );
        }
    }
}

fn loads_and_indirect_calls(function: &Function) -> usize {
    let loads = function
        .memory_instructions()
        .filter(|(_, instruction)| matches!(instruction.op, MemoryOp::Load(_)));
    let indirect_calls = function
        .calls()
        .filter(|(_, call)| function.called(call).is_none());
    loads.count() + indirect_calls.count()
}
