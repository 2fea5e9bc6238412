//! The prototypes of the functions that a module of IR defines or declares.

use crate::frontend::input::Module;
use crate::frontend::machine::object::Declared;
use crate::ir::machine::{Processor, Prototype};
use crate::ir::{FnAttributes, Global};
use rustc_hash::FxHashMap;
use std::sync::LazyLock;

/// By the name of the symbol.
#[derive(Clone, Default)]
pub struct Signatures(FxHashMap<String, Declared>);

pub static LIBRARY: LazyLock<Signatures> = LazyLock::new(|| {
    let module = Module::parse("library.ll", include_str!("library.ll"));
    Signatures::of(&module.expect("a test reads the built-in file"))
});

/// The name in an object file of the global that IR spells `@symbol`.
pub fn linker_name<'m>(module: &'m Module, symbol: &'m str) -> &'m str {
    let name = module
        .symbols
        .by_name
        .get(symbol)
        .map_or(symbol, |it| &it.name);
    name.trim_start_matches('\u{1}')
}

impl Signatures {
    pub fn of(module: &Module) -> Signatures {
        let lowered_for = Processor::of_triple(&module.symbols.triple);
        let mut all = FxHashMap::default();
        let mut add = |name: &str, prototype: Prototype, attributes: FnAttributes| {
            let declared = Declared {
                prototype: Prototype {
                    lowered_for,
                    ..prototype
                },
                is_noreturn: attributes.contains(FnAttributes::NORETURN),
            };
            all.insert(name.into(), declared);
        };
        let mentioned = module
            .ir
            .functions
            .iter()
            .flat_map(|it| &it.globals)
            .chain(&module.symbols.indirect_callees);
        for Global {
            name, declaration, ..
        } in mentioned.map(|it| &**it)
        {
            if let Some((declaration, prototype)) = declaration
                .as_ref()
                .and_then(|it| Some((it, Prototype::of_declaration(it)?)))
            {
                add(
                    linker_name(module, name),
                    prototype,
                    declaration.fn_attributes,
                );
            }
        }
        for function in &module.ir.functions {
            add(
                &function.name,
                Prototype::of_function(function),
                function.fn_attributes,
            );
        }
        Signatures(all)
    }

    pub(super) fn get(&self, name: &str) -> Option<&Declared> {
        self.0.get(name)
    }
}
