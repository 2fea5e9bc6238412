//! What a function mentions outside itself, and its calls.

use super::{
    Aliasing, Attributes, CallSite, Flags, FnAttributes, Function, Space, Type, Usage, ValueId,
};
use std::{collections::BTreeSet, sync::Arc};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Global {
    /// As it follows `@`.
    pub name: String,
    pub space: Space,
    pub align: u64,
    /// Its size, or the least that it may have if `is_sized` is false.
    pub size: u64,
    pub is_sized: bool,
    /// It is a variable for which the linker takes no other definition, not even an equivalent one.
    pub is_exact: bool,
    pub is_constant: bool,
    /// What a constant holds, if no other definition can take its place.
    pub contents: Option<Vec<Cell>>,
    /// `extern_weak`.
    pub may_be_null: bool,
    /// `unnamed_addr`, on a constant.
    pub may_be_merged: bool,
    pub is_thread_local: bool,
    /// No other module can name it.
    pub is_local: bool,
    /// For a function.
    pub declaration: Option<Declaration>,
    /// Its line in a module. A function's is a declaration.
    pub text: String,
}

/// One byte of a constant.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Cell {
    Data(u8),
    Undef,
    Poison,
    /// The byte of this significance, of the address so far into the global of this name.
    Address {
        global: Arc<str>,
        offset: u64,
        significance: u8,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Declaration {
    /// The function's type, with no struct named.
    pub signature: String,
    pub convention: u32,
    pub parameters: Vec<Attributes>,
    pub result: Attributes,
    pub fn_attributes: FnAttributes,
    /// `allockind`, `allocsize` and their kin.
    pub allocator: BTreeSet<String>,
    pub body: Body,
    /// Its promises are shown only for the calls that the target makes, so the source's must be the same calls.
    pub is_conditional: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Body {
    #[default]
    MissingProgram,
    /// The linker may pick another.
    Replaceable,
    /// It may pick another that comes from the same source: `linkonce_odr` or `weak_odr`.
    Equivalent,
    /// `available_externally`: a copy of a definition that lies elsewhere.
    Copied,
    Exact,
}

impl Body {
    /// Whether the LangRef lets it take the place of a call.
    pub fn may_be_inlined(self) -> bool {
        matches!(self, Body::Equivalent | Body::Copied | Body::Exact)
    }
}

/// A `call` or an `invoke` of anything but an intrinsic that rungs models, or another event.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Call {
    pub form: CallForm,
    /// The arguments, and then the callee if the form has one.
    pub operands: Vec<ValueId>,
    pub site: Box<CallSite>,
    pub fn_attributes: FnAttributes,
    pub flags: Flags,
    /// Set by linking.
    pub callee: Option<Arc<Callee>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum CallForm {
    /// With the function type as it is written, and with no struct named.
    Function {
        written: String,
        signature: String,
        convention: u32,
    },
    /// Inline assembly, as it stands where the callee would.
    Assembly { written: String, text: String },
    /// An atomic or a volatile access, or a fence: the text between which its operands stand, less the alignment.
    Access {
        words: Vec<String>,
        kind: AccessKind,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AccessKind {
    VolatileLoad,
    VolatileStore,
    /// Another thread may read and write whatever it can reach.
    Synchronising,
}

/// What the calls of one callee have in common, in both functions of a pair. Its facts are the source's.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Callee {
    /// Its place among the pair's callees, from 1.
    pub number: u32,
    pub name: String,
    pub facts: CallAttributes,
    /// Its calls in the source promise different things, and it has only what they all do.
    pub has_mixed_attributes: bool,
    /// Its last operand says which function it is.
    pub is_indirect: bool,
    /// LLVM may know more of it than rungs does, so that no counterexample may rest on what it does.
    pub is_known_to_llvm: bool,
    /// One of the modules has a body for it, so it cannot do all that its attributes allow.
    pub has_body: bool,
    /// Two calls of it may differ though nothing else does: it makes choices, or it is `convergent`.
    pub may_vary: bool,
}

/// What a call promises that its result and its ending do not show.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct CallAttributes {
    pub fn_attributes: FnAttributes,
    /// One for each argument.
    pub usages: Vec<Usage>,
    pub initializes: Vec<(usize, std::ops::Range<i64>)>,
    /// The argument that it returns.
    pub returns: Option<usize>,
    /// `noalias` on its result.
    pub is_fresh: bool,
    pub aliasing: Option<Arc<Aliasing>>,
}

impl CallAttributes {
    pub fn of(
        declared: Option<&Declaration>,
        fn_attributes: FnAttributes,
        site: &CallSite,
        is_void: bool,
    ) -> CallAttributes {
        let mut fn_attributes =
            fn_attributes | declared.map_or(FnAttributes::empty(), |own| own.fn_attributes);
        // On a direct call `convergent` means something only if the callee has it.
        if declared.is_some_and(|callee| !callee.fn_attributes.contains(FnAttributes::CONVERGENT)) {
            fn_attributes -= FnAttributes::CONVERGENT;
        }
        let is_read_only = fn_attributes.contains(FnAttributes::WRITES_NOTHING);
        for (holds, follows) in [
            (is_read_only, FnAttributes::NOFREE),
            (
                fn_attributes.contains(FnAttributes::MEMORY)
                    && !fn_attributes.contains(FnAttributes::CONVERGENT),
                FnAttributes::NOSYNC,
            ),
            (
                is_read_only && fn_attributes.contains(FnAttributes::MUSTPROGRESS),
                FnAttributes::WILLRETURN,
            ),
            (
                fn_attributes.contains(FnAttributes::SPECULATABLE),
                FnAttributes::WILLRETURN | FnAttributes::NOUNWIND,
            ),
            (
                fn_attributes.contains(FnAttributes::WILLRETURN),
                FnAttributes::MUSTPROGRESS,
            ),
        ] {
            fn_attributes |= if holds {
                follows
            } else {
                FnAttributes::empty()
            };
        }
        let both = |at: usize| {
            [&site.arguments[at]]
                .into_iter()
                .chain(declared.and_then(|own| own.parameters.get(at)))
        };
        let usage = |at: usize| {
            let is_copied = both(at).any(|own| own.is_copied());
            let implied = [
                (
                    is_copied,
                    Usage::CAPTURES_NONE | Usage::NO_WRITE | Usage::NOFREE,
                ),
                (
                    is_read_only
                        && is_void
                        && fn_attributes
                            .contains(FnAttributes::NOUNWIND | FnAttributes::WILLRETURN),
                    Usage::CAPTURES_NONE,
                ),
                (
                    fn_attributes.contains(FnAttributes::WRITES_NO_ARGUMENT),
                    Usage::NO_WRITE,
                ),
                (
                    fn_attributes.contains(FnAttributes::READS_NO_ARGUMENT) && !is_copied,
                    Usage::NO_READ,
                ),
                (fn_attributes.contains(FnAttributes::NOFREE), Usage::NOFREE),
            ];
            // What a callee promises of its own copy says nothing of the original.
            let stated = both(at).filter(|_| !is_copied).map(|own| own.pointer.usage);
            stated
                .chain(
                    implied
                        .into_iter()
                        .filter(|(holds, _)| *holds)
                        .map(|(_, own)| own),
                )
                .collect::<Usage>()
        };
        let places = 0..site.arguments.len();
        let ranges = |at: usize| {
            both(at).flat_map(move |own| {
                own.pointer
                    .initializes
                    .iter()
                    .map(move |range| (at, range.clone()))
            })
        };
        let results = [&site.result]
            .into_iter()
            .chain(declared.map(|own| &own.result));
        CallAttributes {
            fn_attributes,
            usages: places.clone().map(usage).collect(),
            initializes: places.clone().flat_map(ranges).collect(),
            // The call's own word comes first, as in LLVM.
            returns: (site.arguments.iter().position(|own| own.returned))
                .or_else(|| places.clone().find(|at| both(*at).any(|own| own.returned))),
            is_fresh: { results }.any(|own| own.pointer.usage.contains(Usage::NOALIAS)),
            aliasing: site.aliasing.clone(),
        }
    }

    /// What both promise.
    pub fn common(&self, other: &CallAttributes) -> CallAttributes {
        CallAttributes {
            fn_attributes: self.fn_attributes & other.fn_attributes,
            usages: self
                .usages
                .iter()
                .zip(&other.usages)
                .map(|(own, other)| *own & *other)
                .collect(),
            initializes: self
                .initializes
                .iter()
                .filter(|own| other.initializes.contains(own))
                .cloned()
                .collect(),
            returns: self.returns.filter(|_| self.returns == other.returns),
            is_fresh: self.is_fresh && other.is_fresh,
            aliasing: self
                .aliasing
                .clone()
                .filter(|_| self.aliasing == other.aliasing),
        }
    }

    /// Whether `other` promises nothing more, but for how it ends.
    pub fn include(&self, other: &CallAttributes) -> bool {
        let rest = CallAttributes {
            fn_attributes: other.fn_attributes - FnAttributes::CHECKED_AT_CALL,
            aliasing: None,
            ..other.clone()
        };
        rest.common(self) == rest
            && self.aliasing().implies(other.aliasing())
            && other
                .fn_attributes
                .contains(self.fn_attributes & FnAttributes::RESTRICTIONS)
    }

    pub fn aliasing(&self) -> &Aliasing {
        self.aliasing.as_deref().unwrap_or(Aliasing::NONE)
    }

    /// What the callee writes of its caller's memory before it returns. Through `byval` it writes only a copy.
    pub fn initialised_through(
        &self,
        at: usize,
    ) -> impl Iterator<Item = &std::ops::Range<i64>> + Clone {
        let is_written = move |own: usize| own == at && !self.usages[at].contains(Usage::NO_WRITE);
        self.initializes
            .iter()
            .filter(move |(own, _)| is_written(*own))
            .map(|(_, range)| range)
    }
}

impl Callee {
    /// Whether a call of it leaves no trace but its result and its ending.
    pub fn is_read_only(&self) -> bool {
        self.facts
            .fn_attributes
            .contains(FnAttributes::WRITES_NOTHING)
            && !self.may_vary
    }

    /// Whether other threads may come to see a store, or be ordered with it, by a call of this.
    pub fn is_barrier(&self) -> bool {
        let fn_attributes = self.facts.fn_attributes;
        !self.is_read_only()
            && !fn_attributes.contains(FnAttributes::NOSYNC)
            && !fn_attributes.contains(FnAttributes::READS_NO_OTHER | FnAttributes::WRITES_NO_OTHER)
    }

    /// Whether it may write what it cannot read. What it leaves alone there is then not a matter of what it has seen.
    pub fn writes_without_reading(&self) -> bool {
        let is_blind = |unread: FnAttributes, unwritten: FnAttributes| {
            self.facts.fn_attributes & (unread | unwritten) == unread
        };
        is_blind(FnAttributes::READS_NO_OTHER, FnAttributes::WRITES_NO_OTHER)
            || is_blind(FnAttributes::READS_NO_ERRNO, FnAttributes::WRITES_NO_ERRNO)
            || self
                .facts
                .usages
                .iter()
                .any(|own| *own & (Usage::NO_READ | Usage::NO_WRITE) == Usage::NO_READ)
    }
}

impl Call {
    pub fn is_volatile_store(&self) -> bool {
        matches!(
            self.form,
            CallForm::Access {
                kind: AccessKind::VolatileStore,
                ..
            }
        )
    }

    pub fn arguments(&self) -> &[ValueId] {
        &self.operands[..self.site.arguments.len()]
    }

    /// The arguments, and the callee of an indirect call.
    pub fn compared(&self) -> &[ValueId] {
        if self.linked().is_indirect {
            &self.operands
        } else {
            self.arguments()
        }
    }

    pub fn linked(&self) -> &Arc<Callee> {
        self.callee
            .as_ref()
            .expect("a pair is linked before a rung sees it")
    }
}

impl Function {
    /// Its own header, as a caller would see it.
    pub fn declaration(&self) -> Declaration {
        Declaration {
            parameters: self
                .parameters
                .iter()
                .map(|parameter| parameter.attributes.clone())
                .collect(),
            result: self.result_attributes.clone(),
            fn_attributes: self.fn_attributes,
            ..Declaration::default()
        }
    }

    /// The global whose address a value is.
    pub fn global_at(&self, id: ValueId) -> Option<&Arc<Global>> {
        match self.values[id].definition.memory_op()? {
            super::MemoryOp::Global(at) => Some(&self.globals[*at]),
            _ => None,
        }
    }

    /// The function that a call names, if it has the type and the ABI that the call takes it for.
    pub fn called(&self, call: &Call) -> Option<(&Global, &Declaration)> {
        let CallForm::Function {
            signature,
            convention,
            ..
        } = &call.form
        else {
            return None;
        };
        let global = self.global_at(*call.operands.last()?)?;
        let declaration = global.declaration.as_ref()?;
        let mut passed = call
            .site
            .arguments
            .iter()
            .zip(&declaration.parameters)
            .chain([(&call.site.result, &declaration.result)]);
        let fits = (signature, convention) == (&declaration.signature, &declaration.convention)
            && passed.all(|(own, other)| own.passing() == other.passing());
        fits.then_some((global, declaration))
    }

    /// Whether a call names a global that it is not fit to call.
    pub fn misfits_callee(&self, call: &Call) -> bool {
        let is_direct = call
            .operands
            .last()
            .is_some_and(|own| self.global_at(*own).is_some());
        matches!(call.form, CallForm::Function { .. }) && is_direct && self.called(call).is_none()
    }

    /// Whether a call goes through a pointer, or to a function that may not have been linked in.
    pub fn may_call_null(&self, call: &Call) -> bool {
        matches!(call.form, CallForm::Function { .. })
            && self.called(call).is_none_or(|(own, _)| own.may_be_null)
    }

    /// What a call promises, with its callee's declaration and with what follows from the two.
    pub fn claims(&self, id: ValueId, call: &Call) -> CallAttributes {
        let declared = self.called(call).map(|(_, own)| own);
        // A call that may be undefined cannot be speculated, whatever it says.
        let void = if self.misfits_callee(call) {
            FnAttributes::SPECULATABLE
        } else {
            FnAttributes::empty()
        };
        CallAttributes::of(
            declared,
            call.fn_attributes - void,
            &call.site,
            self.values[id].ty == Type::Void,
        )
    }

    /// The attributes that hold of an instruction's argument, or else of its result: its site's, and its callee's.
    pub fn attributes_at(&self, id: ValueId, argument: Option<usize>) -> Vec<&Attributes> {
        let definition = &self.values[id].definition;
        let declared = if let super::Definition::Call(call) = definition {
            self.called(call)
        } else {
            None
        };
        let at_site = definition
            .site()
            .and_then(|site| argument.map_or(Some(&site.result), |at| site.arguments.get(at)));
        let at_callee = declared.and_then(|(_, found)| {
            argument.map_or(Some(&found.result), |at| found.parameters.get(at))
        });
        at_site.into_iter().chain(at_callee).collect()
    }

    pub fn convergent_calls(&self) -> impl Iterator<Item = (ValueId, &Call)> {
        self.calls().filter(|(id, call)| {
            self.claims(*id, call)
                .fn_attributes
                .contains(FnAttributes::CONVERGENT)
        })
    }

    /// What the landing pad of an `invoke` catches, as it is written.
    pub fn catches(&self, call: ValueId) -> String {
        let mut pad = self
            .unwinds_to(call)
            .into_iter()
            .flat_map(|pad| &self.blocks[pad].body);
        let text = |id: &ValueId| {
            let super::Definition::Landing {
                clauses,
                is_cleanup,
            } = &self.values[*id].definition
            else {
                return None;
            };
            let text: String = clauses
                .iter()
                .map(|(kind, id)| format!("{kind} {};", self.operand_text(*id)))
                .collect();
            // A pad that is only a cleanup sees every exception, as the caller of a plain call does.
            let sees_others = *is_cleanup && !text.is_empty() && !text.contains("catch null;");
            Some(if sees_others { text + "cleanup" } else { text })
        };
        pad.find_map(text).unwrap_or_default()
    }

    /// Whether an exception may pass by the landing pad of an `invoke`, as it does if no clause is for it.
    pub fn may_skip_pad(&self, call: ValueId) -> bool {
        let catches = self.catches(call);
        !(catches.is_empty() || catches.ends_with("cleanup") || catches.contains("catch null;"))
    }

    pub fn calls(&self) -> impl Iterator<Item = (ValueId, &Call)> {
        self.instructions()
            .filter_map(|id| match &self.values[id].definition {
                super::Definition::Call(call) => Some((id, call)),
                _ => None,
            })
    }

    pub fn memory_instructions(
        &self,
    ) -> impl Iterator<Item = (ValueId, &super::MemoryInstruction)> {
        self.preamble
            .iter()
            .copied()
            .chain(self.instructions())
            .filter_map(|id| match &self.values[id].definition {
                super::Definition::Memory(own) => Some((id, own)),
                _ => None,
            })
    }

    pub fn has_ptrtoint(&self) -> bool {
        self.memory_instructions()
            .any(|(_, own)| own.op == super::MemoryOp::ToInteger)
    }

    /// Whether it has a pointer or a call, or makes a promise that only those need.
    pub fn has_memory_or_calls(&self) -> bool {
        use super::Definition::{Call, Memory};
        let is_pointer = |ty: &Type| ty.has_part(&|part| matches!(part, Type::Pointer(_)));
        is_pointer(&self.result)
            || self.parameters.iter().any(|own| own.attributes.returned)
            || self.values.iter().any(|value| {
                matches!(value.definition, Call(_) | Memory(_)) || is_pointer(&value.ty)
            })
    }
}
