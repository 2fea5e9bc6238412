//! A case: one pair of functions, or one symbol of two modules, that gets a verdict.

use super::{InputError, Module};
use crate::frontend::llvm;
use crate::ir;
use indexmap::IndexMap;
use std::sync::Arc;

/// A source function and its proposed replacement, ready for [`check`](crate::check).
#[derive(Clone, Debug)]
pub struct Case {
    pub(crate) file: String,
    /// Set when the target comes from another file.
    pub(crate) target_file: Option<String>,
    pub(crate) name: String,
    pub(crate) target_name: String,
    pub(crate) warnings: Vec<String>,
    pub(crate) subject: Subject,
    pub(crate) at_width: Option<AtWidth>,
    /// The case's premises: the names of the cases of the same two modules that must be proved too,
    /// for a proof of this one to count.
    pub(crate) rests_on: Vec<String>,
    /// Set for a changed local function that may be validated through its callers.
    pub(crate) callers: Option<Arc<Callers>>,
    /// Whether the two functions differed when they were read. The facts that are then added to
    /// the source can make the two functions of `subject` equal.
    pub(crate) is_rewritten: bool,
}

/// What a case is about, or why there is nothing to check.
#[derive(Clone, Debug)]
pub enum Subject {
    Pair(ir::Pair),
    Unsupported {
        function: String,
        construct: llvm::Unsupported,
    },
    /// Only one of two modules defines the function or symbol.
    OnlyIn {
        file: String,
    },
    /// Two modules give the function different signatures.
    SignatureChanged {
        old: String,
        new: String,
    },
    /// The function has no counterpart to compare with, and needs none, since no other module can
    /// depend on it. The text gives the reason.
    Discarded(String),
    /// A comparison of anything but a function's body, such as an initialiser or a linkage.
    Symbol(SymbolChange),
    Invalid(InputError),
    /// A tool failed to make the pair. The text gives the reason.
    Unmade(Unmade, String),
    /// A function that has yet to be lifted. That takes a while, so the worker that checks it does so.
    Deferred(Deferred),
}

#[derive(Clone)]
pub struct Deferred(pub Arc<dyn Fn() -> Subject + Send + Sync>);

impl std::fmt::Debug for Deferred {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("Deferred")
    }
}

/// How a symbol of the new module compares with that of the old one.
#[derive(Clone, Debug, PartialEq)]
pub enum SymbolChange {
    Same,
    /// It differs, but keeps everything that its users may rely on.
    Refined,
    /// It is not known whether a user can observe the difference. The text gives the reason.
    Unclear(String),
    /// A user can observe the difference. The texts describe what each module has.
    Broken {
        old: String,
        new: String,
    },
}

/// Why a tool could not make a pair, named after the verdict that the case gets.
#[derive(Clone, Copy, Debug)]
pub enum Unmade {
    Error,
    Unsupported,
    Missing,
    /// The verdict is `unknown`, for want of a signature.
    NoSignature,
}

/// All the callers of a local function. Nothing else can pass it arguments or see its result, so it
/// is enough to prove each caller with the function inlined.
#[derive(Clone, Debug)]
pub struct Callers {
    /// The local function itself.
    pub callee: ir::Pair,
    /// The symbols to inline: the function, and then its direct and indirect callers that have no
    /// pair.
    pub inlined: Vec<String>,
    /// The callers to prove.
    pub pairs: Vec<ir::Pair>,
    /// The symbols of all the module's functions that may be validated through their callers. The
    /// proof of a caller must not assume that any of them refines its source.
    pub changed_locals: Arc<[String]>,
    /// Whether the target seems to rely on its callers: they all pass the same float or address
    /// for some parameter, or the target returns `poison` or `undef`.
    pub may_rely_on_callers: bool,
}

/// Marks a pair that was derived from the user's pair by changing its bit width.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct AtWidth {
    pub width: u32,
    /// How the constants that change with the width were read, such as `7 is width - 1`.
    pub constants: Vec<String>,
}

impl Subject {
    /// Pairs two definitions with equal signatures, each given with its module.
    pub(super) fn of_definitions(
        (source_module, source): (&Module, &llvm::Definition),
        (target_module, target): (&Module, &llvm::Definition),
    ) -> Subject {
        let unsupported = |definition: &llvm::Definition, construct| Subject::Unsupported {
            function: definition.name.clone(),
            construct,
        };
        match (&source.function, &target.function) {
            (Err(construct), _) => unsupported(source, construct.clone()),
            (_, Err(construct)) => unsupported(target, construct.clone()),
            (Ok(src), Ok(tgt)) if src.differs_in_denormals_from(tgt) => unsupported(
                target,
                llvm::Unsupported::Other("another `denormal-fp-math` than the source"),
            ),
            (Ok(src), Ok(tgt)) if src.differs_in_layout_from(tgt) => unsupported(
                target,
                llvm::Unsupported::Other("another byte order or other pointers than the source"),
            ),
            (Ok(src), Ok(tgt)) => Subject::Pair(ir::Pair {
                source: src.clone(),
                target: tgt.clone(),
                source_module: source_module.ir.clone(),
                target_module: target_module.ir.clone(),
            }),
        }
    }
}

impl Case {
    /// A case with no warnings, premises or callers.
    pub(crate) fn new(file: &str, name: &str, target_name: &str, subject: Subject) -> Case {
        Case {
            file: file.into(),
            target_file: None,
            name: name.into(),
            target_name: target_name.into(),
            warnings: Vec::new(),
            subject,
            at_width: None,
            rests_on: Vec::new(),
            callers: None,
            is_rewritten: false,
        }
    }

    /// A case for a pair that comes from no file, such as one step of a larger proof.
    pub(crate) fn of_pair(pair: ir::Pair) -> Case {
        let name = pair.source.name.clone();
        let target_name = pair.target.name.clone();
        Case::new("", &name, &target_name, Subject::Pair(pair))
    }

    /// A case that stands for a whole file that gave no pair.
    pub(crate) fn invalid(file: &str, error: InputError) -> Case {
        Case::new(file, "", "", Subject::Invalid(error))
    }

    /// A case that stands for a whole file on which a tool has failed.
    pub(crate) fn unmade(file: &str, why: String) -> Case {
        Case::new(file, "", "", Subject::Unmade(Unmade::Error, why))
    }

    /// The case with a subject that is not deferred.
    pub(crate) fn resolved(&self) -> std::borrow::Cow<'_, Case> {
        match &self.subject {
            Subject::Deferred(lift) => std::borrow::Cow::Owned(Case {
                subject: lift.0(),
                ..self.clone()
            }),
            _ => std::borrow::Cow::Borrowed(self),
        }
    }

    /// The source function's name, without the `@`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether `name` is that of the source or of the target.
    pub(crate) fn is_named(&self, name: &str) -> bool {
        self.name == name || self.target_name == name
    }

    pub(crate) fn pair(&self) -> Option<&ir::Pair> {
        match &self.subject {
            Subject::Pair(pair) => Some(pair),
            _ => None,
        }
    }

    /// The callers of a local function. Returns `None` once a tool has replaced either function of
    /// the pair, since the callers would still inline the original.
    pub(crate) fn callers(&self) -> Option<&Callers> {
        let callers = self.callers.as_deref()?;
        let pair = self.pair()?;
        let is_original = Arc::ptr_eq(&callers.callee.source, &pair.source)
            && Arc::ptr_eq(&callers.callee.target, &pair.target);
        is_original.then_some(callers)
    }

    /// Whether the function or symbol is unchanged.
    pub(crate) fn is_identical(&self) -> bool {
        match &self.subject {
            Subject::Pair(pair) => !self.is_rewritten && pair.source.is_identical_to(&pair.target),
            subject => matches!(subject, Subject::Symbol(SymbolChange::Same)),
        }
    }

    /// False if the case is about a symbol, or about a function that has no counterpart.
    pub(crate) fn has_two_functions(&self) -> bool {
        !matches!(
            self.subject,
            Subject::OnlyIn { .. } | Subject::Discarded(_) | Subject::Symbol(_)
        )
    }

    /// The same case with another target. The modules of the pair are not updated.
    pub(crate) fn retargeted(&self, target: ir::Function) -> Case {
        let mut case = self.clone();
        if let Subject::Pair(pair) = &mut case.subject {
            pair.target = target.into();
        }
        case
    }

    /// The same case with both functions replaced. They are printed and parsed again, so that LLVM
    /// verifies them and the pair's module holds their text. Returns `None` if they are invalid or
    /// unsupported.
    pub(crate) fn rewritten(&self, [source, target]: &[ir::Function; 2]) -> Option<Case> {
        let pair = self.pair()?;
        let is_one_file = self.target_file.is_none();
        let [name, target_name]: [&str; 2] = if is_one_file {
            [&self.name, &self.target_name]
        } else {
            ["src", "tgt"]
        };
        let mut functions: IndexMap<&str, &ir::Function> =
            [(name, source), (target_name, target)].into();
        // The callees of two files are left out, since each file may have a body for the same name.
        if is_one_file {
            for caller in [source, target] {
                for callee in pair.source_module.with_callees(caller) {
                    functions.entry(&callee.name).or_insert(callee);
                }
            }
        }
        let text = ir::Function::module_text(&Vec::from_iter(functions));
        let module = Module::parse(&self.file, text).ok()?;
        let subject = module.case(name, target_name).subject;
        matches!(subject, Subject::Pair(_)).then(|| Case {
            subject,
            is_rewritten: false,
            ..self.clone()
        })
    }
}
