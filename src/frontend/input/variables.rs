//! What the old module alone shows about its local variables, which no other module can reach.

use super::Module;
use crate::ir::analysis::Interval;
use crate::ir::{
    ApproximationKind, CallSite, Cell, Contents, Definition, Direction, Function, Global, MemoryOp,
};
use crate::ir::{MemoryInstruction, Scalar, Symbol, SymbolKind, Type, ValueId, quoted};
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// A local variable that the old module only loads and stores, whole and by its name.
struct Variable {
    /// What it can hold, if it is an integer.
    values: Option<Interval>,
    /// It holds nothing but constants, so never poison.
    is_defined: bool,
    is_loaded: bool,
    /// The new module no longer stores to it.
    is_dropped: bool,
}

pub struct Variables(FxHashMap<String, Variable>);

fn accesses<'f>(
    function: &'f Function,
    symbol: &'f str,
) -> impl Iterator<Item = (ValueId, Option<ValueId>)> + 'f {
    let is_it = move |pointer: ValueId| {
        function
            .global_at(pointer)
            .is_some_and(|global| global.name == symbol)
    };
    function
        .memory_instructions()
        .filter_map(move |(id, found)| match (&found.op, &found.operands[..]) {
            (MemoryOp::Load(_), [pointer]) if is_it(*pointer) => Some((id, None)),
            (MemoryOp::Store(_), [value, pointer]) if is_it(*pointer) => Some((id, Some(*value))),
            _ => None,
        })
}

fn initial_value(symbol: &Symbol, is_big_endian: bool) -> Option<(Interval, Type)> {
    let Contents::Bytes(runs) = &symbol.contents else {
        return None;
    };
    let size = symbol.size().filter(|size| (1..=8).contains(size))?;
    let cells = runs
        .iter()
        .flat_map(|(cell, count)| std::iter::repeat_n(cell, *count as usize));
    let mut bytes: Vec<u8> = cells
        .map(|cell| {
            if let Cell::Data(byte) = cell {
                Some(*byte)
            } else {
                None
            }
        })
        .collect::<Option<_>>()?;
    if !is_big_endian {
        bytes.reverse();
    }
    let width = size as u32 * 8;
    Some((
        Interval::single(
            bytes
                .into_iter()
                .fold(0, |bits, byte| bits << 8 | u64::from(byte)),
            width,
        ),
        Type::Int(width),
    ))
}

impl Variable {
    fn of(old: &Module, name: &str, symbol: &Symbol, is_dropped: bool) -> Option<Variable> {
        let users: Vec<&Function> = symbol
            .uses
            .users
            .iter()
            .map(|user| old.ir.function(user))
            .collect::<Option<_>>()?;
        let all: Vec<_> = users
            .iter()
            .flat_map(|user| accesses(user, name).map(move |(id, stored)| (*user, id, stored)))
            .collect();
        if all.len() != symbol.uses.count {
            return None;
        }
        let values =
            initial_value(symbol, users.first()?.platform.big_endian).and_then(|(initial, ty)| {
                all.iter().try_fold(initial, |values, (user, id, stored)| {
                    (user.values[stored.unwrap_or(*id)].ty == ty).then_some(())?;
                    stored.map_or(Some(values), |stored| {
                        Some(values.union(Interval::of(user, stored)?))
                    })
                })
            });
        let is_defined = values.is_some()
            && all
                .iter()
                .all(|(user, _, stored)| stored.is_none_or(|id| user.literal(id).is_some()));
        Some(Variable {
            values,
            is_defined,
            is_loaded: all.iter().any(|(.., stored)| stored.is_none()),
            is_dropped,
        })
    }

    fn only_value(&self) -> Option<u64> {
        self.values?.only_value()
    }

    /// Whether the old module does the same without it, and the new one does without.
    fn is_needless(&self) -> bool {
        self.is_dropped && (!self.is_loaded || self.only_value().is_some())
    }
}

impl Variables {
    pub fn new(old: &Module, new: &Module) -> Variables {
        let variable = |(name, symbol): (&String, &Symbol)| {
            let is_set_elsewhere = symbol
                .properties
                .contains(&("`externally_initialized`", "true".into()));
            let is_mutable_local =
                symbol.kind == SymbolKind::Variable && symbol.is_local() && !symbol.is_constant;
            if !is_mutable_local
                || is_set_elsewhere
                || old.symbols.may_be_evaluated(name, &new.symbols)
            {
                return None;
            }
            let is_dropped = new
                .symbols
                .definition(name)
                .is_none_or(|kept| kept.is_constant || kept.uses.count == 0);
            Some((name.clone(), Variable::of(old, name, symbol, is_dropped)?))
        };
        Variables(old.symbols.by_name.iter().filter_map(variable).collect())
    }

    pub fn is_needless(&self, symbol: &str) -> bool {
        self.0.get(symbol).is_some_and(Variable::is_needless)
    }

    /// Tells a function what its loads of these can give, and takes out its accesses of those that are needless.
    /// Returns the variables whose other users that rests on.
    pub fn tell(&self, function: &mut Function) -> Vec<String> {
        let names: Vec<String> = function
            .globals
            .iter()
            .map(|global| global.name.clone())
            .collect();
        let mut relied_on = Vec::new();
        for (name, variable) in names.iter().filter_map(|name| self.0.get_key_value(name)) {
            for (id, stored) in accesses(function, name).collect::<Vec<_>>() {
                if variable.is_needless() {
                    if let (None, Some(bits)) = (stored, variable.only_value()) {
                        let constant = function.add_constant(
                            &function.values[id].ty.clone(),
                            Scalar::Int(bits.into()),
                        );
                        function.replace_uses(id, constant);
                    }
                    function.remove(id);
                } else if let (None, Some(range), Definition::Memory(load)) = (
                    stored,
                    variable.values.and_then(Interval::range),
                    &mut function.values[id].definition,
                ) {
                    let site = load.site.get_or_insert_with(|| CallSite::bare(1));
                    site.ranges.extend(site.ranges.is_empty().then_some(range));
                    site.result.noundef |= variable.is_defined;
                    relied_on.push(name.clone());
                }
            }
        }
        if names.iter().any(|name| self.is_needless(name)) {
            function.renumber();
        }
        relied_on
    }

    /// A pass may have shown that a local variable keeps its first value, by more than [`Variable::of`] sees.
    pub fn approximate_folded_loads(&self, source: &mut Function, target: &Function) {
        let has_range = |name: &str| {
            accesses(target, name).any(|(id, _)| {
                target.values[id]
                    .definition
                    .site()
                    .is_some_and(|site| !site.ranges.is_empty())
            })
        };
        let reads = |function: &Function| {
            let is_load =
                |(_, found): &(ValueId, &MemoryInstruction)| matches!(found.op, MemoryOp::Load(_));
            let indirect_calls = function
                .calls()
                .filter(|(_, call)| function.called(call).is_none());
            function.memory_instructions().filter(is_load).count() + indirect_calls.count()
        };
        let reads_less = reads(target) < reads(source);
        let is_folded = |global: &&Arc<Global>| {
            global.is_local
                && !global.is_constant
                && self
                    .0
                    .get(&global.name)
                    .is_none_or(|variable| variable.values.is_none())
                && (target.globals.iter().all(|kept| kept.name != global.name)
                    || has_range(&global.name)
                    || reads_less)
                && accesses(source, &global.name).all(|(_, stored)| stored.is_none())
        };
        if let Some(global) = source.globals.iter().find(is_folded) {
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

    /// A pass may split, shrink, merge or drop a local variable, or a local function whose address is used. A
    /// difference that involves one may then be none that another module can see.
    pub fn approximate_unshared(&self, function: &mut Function, [home, counterpart]: [&Module; 2]) {
        let is_unshared = |global: &Global| {
            let Some(symbol) = home
                .symbols
                .definition(&global.name)
                .filter(|symbol| symbol.is_local())
            else {
                return false;
            };
            let has_identity = if global.declaration.is_some() {
                !symbol.uses.are_calls
            } else {
                !global.may_be_merged
            };
            let is_alike = |kept: &Symbol| {
                (kept.kind, kept.is_constant, kept.size())
                    == (symbol.kind, symbol.is_constant, symbol.size())
            };
            has_identity
                && !self.is_needless(&global.name)
                && !counterpart
                    .symbols
                    .definition(&global.name)
                    .is_some_and(is_alike)
        };
        if let Some(global) = function.globals.iter().find(|global| is_unshared(global)) {
            let place = format!("@{} mentions @{}", quoted(&function.name), global.name);
            function.approximate(
                ApproximationKind::LocalSymbol,
                Direction::BlocksRefutation,
                place,
            );
        }
    }
}
