//! Has LLVM read and verify a lifted function, and attaches the machine code to the result.

use super::globals::Globals;
use crate::frontend::input::{Module, Subject, Unmade};
use crate::frontend::llvm;
use crate::frontend::machine::code::Code;
use crate::frontend::machine::lift::{Body, Printed, Role, Unlifted, function_type};
use crate::frontend::machine::loader::FunctionLoader;
use crate::frontend::machine::object::{Binding, Symbol};
use crate::ir::machine::{MachineCode, Prototype};
use crate::ir::{ApproximationKind, Direction, Function, ValueId};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::sync::Arc;

/// What a function is lifted from.
#[derive(Clone, Copy)]
pub struct Origin<'o> {
    pub code: &'o Arc<Code>,
    pub symbol: &'o Symbol,
    pub prototype: &'o Prototype,
}

pub const HOW_TO_GIVE_SIGNATURES: &str = "compile with -g, or give a --reference or a --header";

impl Origin<'_> {
    /// The subject for a function that cannot be lifted.
    pub fn refused(self, why: &Unlifted) -> Subject {
        let reason = format!("{} in {} has {why}", self.symbol.name, self.code.file());
        match why {
            Unlifted::NoSignature(_) => Subject::Unmade(Unmade::NoSignature, reason),
            _ => Subject::Unmade(Unmade::Unsupported, reason),
        }
    }

    /// `is_builtin` says whether a callee may be taken for the library function of its name.
    pub fn function(
        self,
        body: &mut Body,
        role: Role,
        globals: &mut Globals<'_>,
        is_builtin: &dyn Fn(&str) -> bool,
    ) -> Result<Function, Unlifted> {
        let object = &self.code.object;
        let printed = body.print(object, self.prototype, role, &mut |place| {
            globals.resolve(place)
        })?;
        if printed
            .addresses
            .iter()
            .any(|it| object.has_handlers_in(it))
        {
            return Err(Unlifted::Whole("a table of exception handlers".into()));
        }
        let mut text = format!(
            "target datalayout = \"{}\"\n",
            llvm::data_layout(&object.processor.triple()).unwrap_or_default()
        );
        for (name, prototype) in &printed.callees {
            globals.lines.shift_remove(name);
            let is_weak = object.symbols.iter().any(|it| {
                it.binding == Binding::Weak
                    && it.address.is_none()
                    && crate::ir::quoted(&it.name) == *name
            });
            let (linkage, builtin) = (
                if is_weak { "extern_weak " } else { "" },
                if is_builtin(name) { "" } else { " nobuiltin" },
            );
            text += &format!(
                "declare {linkage}{}{builtin}\n",
                function_type(prototype, &format!("@{name}"), &[])
            );
        }
        text.extend(globals.lines.values().map(|it| format!("{it}\n")));
        text += &printed.text;
        tracing::trace!(text, "lifted");
        let unreadable = |cause: String| {
            Unlifted::Whole(format!("a lifted form that rungs cannot read ({cause})"))
        };
        let module = Module::parse("lifted", text).map_err(|it| unreadable(it.to_string()))?;
        let lowered = module.definitions.into_iter().next().map(|it| it.function);
        let lowered = lowered
            .ok_or_else(|| unreadable("it is empty".into()))?
            .map_err(|it| unreadable(it.to_string()))?;
        let mut function = Function {
            name: self.symbol.name.clone(),
            ..Arc::unwrap_or_clone(lowered)
        };
        if let Some(variable) = &globals.unshared_variable {
            function.approximate(
                ApproximationKind::LocalSymbol,
                Direction::BlocksRefutation,
                format!("only {} has @{variable}", self.code.file()),
            );
        }
        let guesses = [
            (
                body.objects.iter().any(|it| it.argument.is_none()),
                "where the objects in the frame lie",
            ),
            (body.has_guessed_call, "which arguments a call has"),
            (
                printed.has_junk,
                "bits that the ABI or the processor leaves unspecified",
            ),
            (
                globals
                    .unnamed
                    .iter()
                    .any(|(name, _)| !globals.shared.contains_key(name)),
                "where a constant ends",
            ),
        ];
        let guess = guesses
            .into_iter()
            .find(|(applies, _)| *applies)
            .map(|(_, what)| what);
        self.attach(&mut function, printed, guess, globals);
        for (at, object) in body.objects.iter().enumerate() {
            let alloca = function
                .names
                .iter_mut()
                .find(|it| **it == format!("s{at}"));
            if let Some((alloca, name)) = alloca.zip(object.name.as_ref()) {
                alloca.clone_from(name);
            }
        }
        Ok(function)
    }

    fn attach(
        self,
        function: &mut Function,
        printed: Printed,
        guess: Option<&'static str>,
        globals: &Globals<'_>,
    ) {
        let loader = FunctionLoader {
            code: self.code.clone(),
            entry: self.symbol.address.unwrap_or_default(),
            instructions: printed.addresses,
            unnamed: globals.unnamed.clone(),
        };
        let mut code = MachineCode {
            processor: self.code.processor(),
            prototype: self.prototype.clone(),
            instructions: printed.instructions,
            blocks: BTreeMap::new(),
            origins: BTreeMap::new(),
            checks: BTreeMap::new(),
            guess,
            loader: Arc::new(loader),
        };
        let by_name: FxHashMap<&str, ValueId> = function
            .names
            .iter_enumerated()
            .map(|(id, name)| (&**name, id))
            .collect();
        for (instruction, result) in code.instructions.iter_mut().zip(printed.results) {
            instruction.result =
                result.and_then(|(register, name)| Some((register, *by_name.get(&name[1..])?)));
        }
        for ((block, lowered), lifted) in function.blocks.iter_enumerated().zip(printed.blocks) {
            for (position, (id, origin)) in lowered.body.iter().zip(lifted.origins).enumerate() {
                code.origins.extend(origin.map(|it| (*id, it)));
                code.checks.extend(
                    printed
                        .checks
                        .get(&(block.index(), position))
                        .map(|it| (*id, *it)),
                );
                function
                    .lines
                    .extend(origin.and_then(|it| Some((*id, code.instructions[it].line.clone()?))));
            }
            code.blocks.insert(block, lifted.instructions);
            function.terminator_lines.extend(
                code.last_instruction_of(block)
                    .and_then(|it| Some((block, it.line.clone()?))),
            );
            // An inlined callee has each of its labels once for each call.
            let is_repeated = function
                .labels
                .iter()
                .any(|it| it.trim_matches('"') == lifted.label);
            function.labels[block] = crate::ir::quoted(if is_repeated {
                format!("{} ({})", lifted.label, block.index())
            } else {
                lifted.label
            });
        }
        function.machine = Some(code.into());
    }
}
