//! Pairs the functions and symbols of a module of IR with those of its machine code.

use super::allocas::Allocas;
use super::function::Origin;
use super::globals::Globals;
use super::initialisers::Initialisers;
use super::seen_callees::seen_callee;
use super::signatures::{LIBRARY, Signatures, linker_name};
use super::source_forms::{drop_hints, unmatched_construct};
use super::{stack_objects, symbols};
use crate::frontend::input::{Case, Deferred, InputError, Module, Subject, SymbolChange, Unmade};
use crate::frontend::link::{self, Follow};
use crate::frontend::llvm;
use crate::frontend::machine::code::Code;
use crate::frontend::machine::lift::{self, Callees, Role, Unlifted};
use crate::frontend::machine::object::{Symbol, SymbolKind};
use crate::ir::machine::{Processor, Prototype};
use crate::ir::{
    self, ApproximationKind, Body, CallForm, Declaration, Definition, Direction, FnAttributes,
    Function, Linkage, MemoryOp, Pair, quoted,
};
use std::sync::Arc;

#[derive(Clone)]
pub struct AgainstIr {
    module: Arc<Module>,
    signatures: Arc<Signatures>,
    code: Arc<Code>,
    /// The IR is what an optimiser started from, so the code may rely on all that it could infer.
    is_reference: bool,
}

impl AgainstIr {
    pub fn new(
        module: &Module,
        code: Arc<Code>,
        is_reference: bool,
    ) -> Result<AgainstIr, InputError> {
        let (triple, processor) = (&module.symbols.triple, code.processor());
        if !triple.is_empty()
            && Processor::of_triple(triple).is_none_or(|it| it != processor && !is_reference)
        {
            let diagnostic = format!(
                ": it is for {triple}, and {} is ELF for {processor}",
                code.file()
            );
            return Err(InputError::Invalid {
                file: module.file.clone(),
                line: None,
                diagnostic,
            });
        }
        // A back end gives a module without a data layout its own.
        let module = match llvm::data_layout(&processor.triple())
            .filter(|_| module.layout().is_empty() && !module.ir.text.is_empty())
        {
            Some(layout) => Module::parse(
                &module.file,
                format!("target datalayout = \"{layout}\"\n{}", module.ir.text),
            )?
            .promoted(),
            None => module.promoted(),
        };
        Ok(AgainstIr {
            signatures: Signatures::of(&module).into(),
            module: module.into(),
            code,
            is_reference,
        })
    }

    /// The same IR against other code.
    pub fn with_code(&self, code: Arc<Code>) -> AgainstIr {
        AgainstIr {
            code,
            ..self.clone()
        }
    }

    fn initialisers(&self) -> Initialisers<'_> {
        Initialisers {
            module: &self.module,
            object: &self.code.object,
        }
    }

    fn case(&self, name: &str, subject: Subject) -> Case {
        Case {
            target_file: Some(self.code.file().into()),
            ..Case::new(&self.module.file, name, name, subject)
        }
    }

    /// `None` unless both define the function.
    pub fn function_case(&self, name: &str) -> Option<Case> {
        self.code.object.function(name)?;
        let position = self
            .module
            .definitions
            .iter()
            .position(|it| linker_name(&self.module, &it.symbol) == name)?;
        let this = self.clone();
        Some(self.case(
            name,
            Subject::Deferred(Deferred(Arc::new(move || {
                this.subject(&this.module.definitions[position])
            }))),
        ))
    }

    /// Whether the IR of `name`, or of a callee, has a volatile or an atomic access.
    pub fn has_special_access(&self, name: &str) -> bool {
        let definition = self
            .module
            .definitions
            .iter()
            .find(|it| linker_name(&self.module, &it.symbol) == name);
        definition
            .and_then(|it| it.function.as_ref().ok())
            .is_some_and(|function| {
                let is_special = |call: &ir::Call| {
                    !matches!(
                        call.form,
                        CallForm::Function { .. } | CallForm::Assembly { .. }
                    )
                };
                self.module
                    .ir
                    .with_callees(function)
                    .iter()
                    .any(|it| it.calls().any(|(_, call)| is_special(call)))
            })
    }

    /// The functions of the code that a function lifted from it calls, or whose addresses it takes.
    pub fn functions_used_by(&self, lifted: &Function) -> Vec<String> {
        let names = lifted
            .values
            .indices()
            .filter_map(|id| lifted.global_at(id))
            .map(|it| linker_name(&self.module, &it.name));
        names
            .filter(|it| self.code.defines_function(it))
            .map(String::from)
            .collect()
    }

    /// A case for each function, and for each symbol that needs one.
    pub fn cases(&self) -> Vec<Case> {
        let (object, stated) = (&self.code.object, &self.module.symbols);
        let mut cases = Vec::new();
        for (name, symbol) in stated.by_name.iter().filter(|(_, it)| {
            it.is_defined
                && !matches!(
                    it.linkage,
                    Linkage::AvailableExternally | Linkage::Appending
                )
        }) {
            let (title, is_function) = (
                linker_name(&self.module, name),
                symbol.kind == ir::SymbolKind::Function,
            );
            let Some(found) = object
                .definition(title)
                .filter(|it| it.kind != SymbolKind::Untyped || !it.is_local())
            else {
                match (symbol.is_discardable() || symbol.linkage == Linkage::Local)
                    && object.symbol(title).is_none_or(|it| it.address.is_some())
                {
                    true if symbol.is_data_in_section() => cases.push(self.case(
                        title,
                        Subject::Symbol(SymbolChange::Unclear(
                            "it has no symbol to be found by".into(),
                        )),
                    )),
                    true => cases.extend(is_function.then(|| {
                        self.case(
                            title,
                            Subject::Discarded(
                                "the code does without it, and no other module can miss it".into(),
                            ),
                        )
                    })),
                    false => cases.push(self.case(
                        title,
                        Subject::OnlyIn {
                            file: self.module.file.clone(),
                        },
                    )),
                }
                continue;
            };
            let mentions = |it: &str| {
                stated
                    .by_name
                    .get(it)
                    .into_iter()
                    .flat_map(|it| &it.mentions)
                    .map(String::as_str)
            };
            let through_unnamed = |it| {
                mentions(it).filter(move |_| {
                    object
                        .definition(linker_name(&self.module, it))
                        .is_none_or(|it| it.kind == SymbolKind::Untyped)
                })
            };
            let rests_on = ir::transitive_closure(mentions(name), through_unnamed)
                .into_iter()
                .map(|it| linker_name(&self.module, it).to_string());
            let rests_on = Vec::from_iter(rests_on.filter(|it| it != title));
            cases.extend(
                self.function_case(title)
                    .filter(|_| is_function)
                    .map(|case| Case {
                        rests_on: rests_on.clone(),
                        ..case
                    }),
            );
            match symbols::compare_with_ir(self.initialisers(), name, symbol, found) {
                SymbolChange::Same if is_function => {}
                change if is_function => {
                    cases.push(self.case(&format!("{title} (symbol)"), Subject::Symbol(change)))
                }
                change => cases.push(Case {
                    rests_on,
                    ..self.case(title, Subject::Symbol(change))
                }),
            }
        }
        let is_stated = |symbol: &Symbol| {
            stated.by_name.keys().any(|it| {
                linker_name(&self.module, it) == symbol.name && stated.definition(it).is_some()
            })
        };
        // Exceptions find a personality through a `DW.ref` symbol.
        for added in object
            .definitions()
            .filter(|it| !it.is_local() && !it.name.starts_with("DW.ref.") && !is_stated(it))
        {
            cases.push(self.case(
                &added.name,
                Subject::OnlyIn {
                    file: object.file.clone(),
                },
            ));
        }
        for (name, declared) in stated
            .by_name
            .iter()
            .filter(|(_, it)| !it.is_defined || it.linkage == Linkage::AvailableExternally)
        {
            let title = linker_name(&self.module, name);
            let change = object.symbol(title).and_then(|it| {
                symbols::compare_reference(object, it, declared.linkage == Linkage::ExternWeak)
            });
            cases.extend(change.map(|it| self.case(title, Subject::Symbol(it))));
        }
        let is_accounted_for = |section: &str| {
            let is_asked_for = |it: &ir::Symbol| {
                it.properties
                    .iter()
                    .any(|(key, value)| *key == "section" && *value == quoted(section))
            };
            section.starts_with(".init_array")
                || section.starts_with(".fini_array")
                || stated.by_name.values().any(is_asked_for)
        };
        for added in symbols::sections_used_by_name(object).filter(|it| !is_accounted_for(&it.name))
        {
            cases.push(self.case(
                &format!("section {}", added.name),
                Subject::OnlyIn {
                    file: object.file.clone(),
                },
            ));
        }
        for (title, list, prefix) in [
            ("llvm.global_ctors", &stated.constructors, ".init_array"),
            ("llvm.global_dtors", &stated.destructors, ".fini_array"),
        ] {
            cases.extend(
                symbols::compare_structors(self.initialisers(), list, prefix)
                    .map(|it| self.case(title, Subject::Symbol(it))),
            );
        }
        if !stated.assembly.is_empty() {
            cases.push(self.case(
                "module asm",
                Subject::Symbol(SymbolChange::Unclear(
                    "rungs does not compare it with machine code".into(),
                )),
            ));
        }
        super::premises::keep_listed(&mut cases);
        cases
    }

    fn subject(&self, definition: &llvm::Definition) -> Subject {
        let source = match &definition.function {
            Ok(source) => source,
            Err(construct) => {
                return Subject::Unsupported {
                    function: definition.name.clone(),
                    construct: construct.clone(),
                };
            }
        };
        let Some(symbol) = self
            .code
            .object
            .function(linker_name(&self.module, &definition.symbol))
        else {
            return Subject::OnlyIn {
                file: self.module.file.clone(),
            };
        };
        if self.may_be_specialised(&symbol.name) {
            return Subject::Unmade(
                Unmade::NoSignature,
                format!(
                    "{} is local, so its parameters may not be those of the reference",
                    symbol.name
                ),
            );
        }
        let prototype = Prototype {
            lowered_for: Processor::of_triple(&self.module.symbols.triple),
            ..Prototype::of_function(source)
        };
        let origin = Origin {
            code: &self.code,
            symbol,
            prototype: &prototype,
        };
        self.pair(source, origin)
            .unwrap_or_else(|why| origin.refused(&why))
    }

    /// An optimiser may change the parameters of a local function that is only ever called directly.
    fn may_be_specialised(&self, name: &str) -> bool {
        let has_known_callers = self
            .module
            .symbols
            .definition(&quoted(name))
            .is_some_and(ir::Symbol::has_known_callers);
        self.is_reference
            && has_known_callers
            && !matches!(self.code.object.declared.get(name), Some(Some(_)))
    }

    fn callees(&self, source: &Function) -> Callees {
        let functions = if self.is_reference {
            self.module.ir.with_callees(source)
        } else {
            vec![source]
        };
        let mut callees = Callees::of_calls_in(&self.module, &functions);
        for name in self.code.names() {
            let of_library = || {
                LIBRARY
                    .get(name)
                    .filter(|_| !self.code.defines_function(name))
            };
            if let Some(declared) = self
                .signatures
                .get(name)
                .or_else(of_library)
                .filter(|_| callees.runtime(name).is_none())
            {
                callees.declare(name, declared);
            }
        }
        callees
            .by_name
            .retain(|name, _| !self.may_be_specialised(name));
        callees
    }

    fn pair(&self, given: &Arc<Function>, origin: Origin<'_>) -> Result<Subject, Unlifted> {
        let callees = self.callees(given);
        let mut source = Function {
            callees_have_results: true,
            ..(**given).clone()
        };
        let called = self
            .code
            .summaries
            .callees(&self.code.object, &origin.symbol.name);
        let is_inlined = |(_, call)| {
            given.called(call).is_some_and(|(callee, declared)| {
                declared.body.may_be_inlined()
                    && !called.contains(linker_name(&self.module, &callee.name))
            })
        };
        if self.is_reference || given.calls().any(is_inlined) {
            // The objects of the callees that the compiler has inlined lie in this frame too.
            let draft = self.lift(&mut source.clone(), origin, &callees)?;
            let pair = Pair {
                source: source.into(),
                target: draft.into(),
                source_module: self.module.ir.clone(),
                target_module: Arc::default(),
            };
            [source, _] = link::inline_callees(&pair, Follow::Unshared);
            source.promote_allocas();
        }
        drop_hints(&mut source);
        if let Some(construct) = unmatched_construct(&source) {
            return Ok(Subject::Unmade(
                Unmade::Unsupported,
                format!("@{} has {construct}", quoted(&source.name)),
            ));
        }
        let target = self.lift(&mut source, origin, &callees)?;
        if self.is_reference
            && let Some(callee) = seen_callee(&self.module.ir, [&source, &target])
        {
            let place = format!("the optimiser may have used the body of @{callee}");
            source.approximate(
                ApproximationKind::UnseenCallee,
                Direction::BlocksRefutation,
                place,
            );
        }
        for global in &mut source.globals {
            // A back end uses no more of a callee than its declaration. An optimiser may have used its body.
            if global
                .declaration
                .as_ref()
                .is_some_and(|it| it.body != Body::Absent)
            {
                let is_seen = self.is_reference;
                Arc::make_mut(global).declaration.iter_mut().for_each(|it| {
                    it.body = if is_seen {
                        Body::Equivalent
                    } else {
                        Body::Absent
                    }
                });
            }
        }
        let is_local_variable = |it: &&Arc<ir::Global>| {
            it.is_local
                && !it.is_constant
                && (self.is_reference
                    || self
                        .code
                        .object
                        .definition(linker_name(&self.module, &it.name))
                        .is_none())
        };
        if let Some(variable) = source.globals.iter().find(is_local_variable) {
            let place = format!("@{} uses @{}", quoted(&source.name), variable.name);
            source.approximate(
                ApproximationKind::LocalVariable,
                Direction::BlocksRefutation,
                place,
            );
        }
        Ok(Subject::Pair(Pair {
            source: source.into(),
            target: target.into(),
            source_module: Arc::default(),
            target_module: Arc::default(),
        }))
    }

    /// Lifts the target. The source's `alloca`s that share a slot there are merged.
    fn lift(
        &self,
        source: &mut Function,
        origin: Origin<'_>,
        callees: &Callees,
    ) -> Result<Function, Unlifted> {
        let code = &self.code;
        let allocas = Allocas::of(source, &self.module);
        let mut groups = stack_objects::Groups::new();
        let mut body = lift::lift(
            (&code.object, &code.summaries),
            origin.symbol,
            origin.prototype,
            callees,
            &mut |usage| {
                groups = stack_objects::place(&allocas, usage);
                stack_objects::objects(source, &allocas, &groups, usage)
            },
        )?;
        if body.uses_red_zone && source.inert.iter().any(|it| it.contains("noredzone")) {
            return Err(Unlifted::Whole(
                "a store below its stack pointer, although it is `noredzone`".into(),
            ));
        }
        groups
            .values()
            .for_each(|group| allocas.merge(source, group));
        let has_result = |symbol: &Symbol| {
            self.module
                .symbols
                .definition(&quoted(&symbol.name))
                .is_some()
        };
        let mut globals = Globals::new(
            &code.object,
            Some((source, self.initialisers())),
            &has_result,
        );
        let is_builtin = |name: &str| {
            let mut calls = source.calls().filter(|(_, call)| {
                source
                    .called(call)
                    .is_some_and(|(callee, _)| callee.name == name)
            });
            let is_defined = self.module.symbols.definition(name).is_some();
            !is_defined
                && calls.all(|(id, call)| {
                    !source
                        .call_attributes(id, call)
                        .fn_attributes
                        .contains(FnAttributes::NOBUILTIN)
                })
        };
        let mut target = origin.function(
            &mut body,
            Role::Target {
                has_junk_parameter: false,
            },
            &mut globals,
            &is_builtin,
        )?;
        share_globals(source, &mut target, &globals);
        for (src, tgt) in source.parameters.iter().zip(&target.parameters) {
            target.names[tgt.value].clone_from(&source.names[src.value]);
        }
        target.platform = source.platform;
        target.inert.clone_from(&source.inert);
        target.fn_attributes = source.fn_attributes & FnAttributes::RESTRICTIONS;
        target.callees_have_results = true;
        Ok(target)
    }
}

/// Gives the target the source's own variables and constants, in the place of its bare declarations.
fn share_globals(source: &Function, target: &mut Function, globals: &Globals<'_>) {
    let lifted = std::mem::take(&mut target.globals);
    for global in &source.globals {
        let own = lifted.iter().find(|it| it.name == global.name);
        let mut shared = (**global).clone();
        shared.declaration = match (
            own.and_then(|it| it.declaration.clone()),
            shared.declaration,
        ) {
            (Some(declaration), _) => Some(declaration),
            (None, stated) => stated.map(|it| Declaration {
                signature: it.signature,
                convention: it.convention,
                ..Declaration::default()
            }),
        };
        match (own, globals.shared.get(&global.name)) {
            (Some(own), None) if own.declaration.is_none() => shared = (**own).clone(),
            (_, Some(align)) if shared.is_exact => shared.align = shared.align.max(*align),
            _ => {}
        }
        target.globals.push(shared.into());
    }
    target.globals.extend(
        lifted
            .iter()
            .filter(|it| source.globals.iter().all(|src| src.name != it.name))
            .cloned(),
    );
    for value in &mut target.values {
        if let Definition::Memory(ir::MemoryInstruction {
            op: MemoryOp::Global(at),
            ..
        }) = &mut value.definition
        {
            *at = target
                .globals
                .iter()
                .position(|it| it.name == lifted[*at].name)
                .unwrap_or_default();
        }
    }
}
