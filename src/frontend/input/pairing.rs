//! Finds the functions that are to be compared.

use super::{InputError, Module, SymbolChange};
use crate::frontend::llvm;
use crate::ir;

use rustc_hash::FxHashMap;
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
    /// The cases of the same two modules that must be proved too, for a proof of this one to count.
    pub(crate) rests_on: Vec<String>,
    /// For a local function.
    pub(crate) callers: Option<Arc<Callers>>,
    /// The two functions differ as they were read, whatever pairing has added to the source.
    pub(crate) is_rewritten: bool,
}

/// All that can pass a local function its arguments, and see its result.
#[derive(Clone, Debug)]
pub struct Callers {
    /// The function as they call it.
    pub callee: ir::Pair,
    /// The function, and then those of its callers that have no pair, as their names follow `@`.
    pub through: Vec<String>,
    pub pairs: Vec<ir::Pair>,
    /// All the module's functions that may be judged by their callers, so that no caller may take them to refine.
    pub changed_locals: Arc<[String]>,
    /// There is a sign that the target relies on what its callers do.
    pub may_narrow: bool,
}

#[derive(Clone, Debug)]
pub enum Subject {
    Pair(ir::Pair),
    Unsupported {
        function: String,
        construct: llvm::Unsupported,
    },
    /// Of two modules, only one has the function.
    OnlyIn {
        file: String,
    },
    /// Two modules give the function different signatures.
    SignatureChanged {
        old: String,
        new: String,
    },
    /// No other module can use the function, and it has no counterpart to compare. Says why not.
    Discarded(String),
    /// Something of two modules other than a function's body.
    Symbol(SymbolChange),
    Invalid(InputError),
    /// A tool was to make the pair, and says why it cannot.
    Unmade(Unmade, String),
}

impl Case {
    /// The source function's name, without the `@`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The same case with another target.
    pub(crate) fn retargeted(&self, target: ir::Function) -> Case {
        let subject = self.pair().map(|pair| {
            Subject::Pair(ir::Pair {
                target: target.into(),
                ..pair.clone()
            })
        });
        Case {
            subject: subject.unwrap_or_else(|| self.subject.clone()),
            ..self.clone()
        }
    }

    /// Of a pair that rungs has made as a part of some proof.
    pub(crate) fn of_pair(pair: ir::Pair) -> Case {
        let (name, target_name) = (pair.source.name.clone(), pair.target.name.clone());
        Case::unwarned("", &name, &target_name, Subject::Pair(pair))
    }

    /// `None` too once a tool has changed the pair, since the callers would follow into the functions as they were.
    pub(crate) fn callers(&self) -> Option<&Callers> {
        let (callers, pair) = (self.callers.as_deref()?, self.pair()?);
        (Arc::ptr_eq(&callers.callee.source, &pair.source)
            && Arc::ptr_eq(&callers.callee.target, &pair.target))
        .then_some(callers)
    }

    pub(crate) fn is_identical(&self) -> bool {
        match &self.subject {
            Subject::Pair(pair) => !self.is_rewritten && pair.source.is_identical_to(&pair.target),
            subject => matches!(subject, Subject::Symbol(SymbolChange::Same)),
        }
    }

    /// Whether it is about a function that both sides have.
    pub(crate) fn has_two_functions(&self) -> bool {
        !matches!(
            self.subject,
            Subject::OnlyIn { .. } | Subject::Discarded(_) | Subject::Symbol(_)
        )
    }

    /// The same case with other functions, as LLVM reads them back, if they are valid. Its modules hold their text.
    pub(crate) fn rewritten(&self, [source, target]: &[ir::Function; 2]) -> Option<Case> {
        let (pair, is_one_file): (&ir::Pair, bool) = (self.pair()?, self.target_file.is_none());
        let names: [&str; 2] = if is_one_file {
            [&self.name, &self.target_name]
        } else {
            ["src", "tgt"]
        };
        let mut functions: indexmap::IndexMap<&str, &ir::Function> =
            [(names[0], source), (names[1], target)].into();
        // Two modules may each have a body for one name.
        let callers = [source, target].into_iter().filter(|_| is_one_file);
        for callee in callers.flat_map(|own| pair.source_module.with_callees(own)) {
            functions.entry(&callee.name).or_insert(callee);
        }
        let module = Module::parse(
            &self.file,
            ir::Function::module_text(&Vec::from_iter(functions)),
        )
        .ok()?;
        let subject = module.case(names[0], names[1]).subject;
        matches!(subject, Subject::Pair(_)).then(|| Case {
            subject,
            is_rewritten: false,
            ..self.clone()
        })
    }

    pub(crate) fn is_named(&self, name: &str) -> bool {
        self.name == name || self.target_name == name
    }

    pub(crate) fn pair(&self) -> Option<&ir::Pair> {
        match &self.subject {
            Subject::Pair(pair) => Some(pair),
            _ => None,
        }
    }

    /// Stands for a whole file that gave no pair.
    pub(crate) fn invalid(file: &str, error: InputError) -> Case {
        Case::unwarned(file, "", "", Subject::Invalid(error))
    }

    /// Stands for a whole file, on which a tool has failed.
    pub(crate) fn unmade(file: &str, why: String) -> Case {
        Case::unwarned(file, "", "", Subject::Unmade(Unmade::Error, why))
    }

    pub(crate) fn unwarned(file: &str, name: &str, target_name: &str, subject: Subject) -> Case {
        let (file, name, target_name) = (file.into(), name.into(), target_name.into());
        let (target_file, warnings, at_width, rests_on, callers, is_rewritten) = Default::default();
        Case {
            file,
            target_file,
            name,
            target_name,
            warnings,
            subject,
            at_width,
            rests_on,
            callers,
            is_rewritten,
        }
    }
}

impl Module {
    /// Every `@src<suffix>` with its `@tgt<suffix>`, in the order of the file.
    ///
    /// A function without its partner, or with one of another signature, is a case whose verdict is `error`.
    pub fn cases(&self) -> Result<Vec<Case>, InputError> {
        let cases = self.cases_named("src", "tgt");
        if cases.is_empty() {
            Err(InputError::NoPair {
                file: self.file.clone(),
            })
        } else {
            Ok(cases)
        }
    }

    /// The same, where the names start otherwise.
    pub(crate) fn cases_named(&self, source: &str, target: &str) -> Vec<Case> {
        let by_name = self.by_name();
        let case = |own: &llvm::Definition| -> Option<Case> {
            let suffix = own
                .name
                .strip_prefix(source)
                .or(own.name.strip_prefix(target))?;
            let (name, target_name) = (format!("{source}{suffix}"), format!("{target}{suffix}"));
            let is_first = own.name == name || !by_name.contains_key(name.as_str());
            is_first.then(|| self.case_among(&by_name, &name, &target_name))
        };
        self.definitions.iter().filter_map(case).collect()
    }

    /// The two functions of these names.
    pub(crate) fn case(&self, name: &str, target_name: &str) -> Case {
        self.case_among(&self.by_name(), name, target_name)
    }

    fn case_among(
        &self,
        by_name: &FxHashMap<&str, &llvm::Definition>,
        name: &str,
        target_name: &str,
    ) -> Case {
        let file = self.file.clone();
        let subject = match (by_name.get(name), by_name.get(target_name)) {
            (Some(source), Some(target)) if source.signature == target.signature => {
                subject((self, source), (self, target))
            }
            (Some(source), Some(target)) => Subject::Invalid(InputError::SignaturesDiffer {
                file,
                source_name: name.into(),
                source_type: source.signature.clone(),
                target_name: target_name.into(),
                target_type: target.signature.clone(),
            }),
            (None, None) => Subject::Invalid(InputError::NoPair { file }),
            (source, _) => {
                let (found, wanted) = if source.is_some() {
                    (name, target_name)
                } else {
                    (target_name, name)
                };
                Subject::Invalid(InputError::NoPartner {
                    file,
                    found: found.into(),
                    wanted: wanted.into(),
                })
            }
        };
        Case {
            warnings: self.warnings.clone(),
            ..Case::unwarned(&self.file, name, target_name, subject)
        }
    }

    /// Whether some `@src<suffix>` has its `@tgt<suffix>`.
    pub(crate) fn has_pair(&self) -> bool {
        let by_name = self.by_name();
        by_name
            .keys()
            .filter_map(|name| name.strip_prefix("src"))
            .any(|suffix| by_name.contains_key(&*format!("tgt{suffix}")))
    }

    pub(super) fn by_name(&self) -> FxHashMap<&str, &llvm::Definition> {
        self.definitions
            .iter()
            .map(|each| (each.name.as_str(), each))
            .collect()
    }
}

pub(super) fn subject(
    (old, source): (&Module, &llvm::Definition),
    (new, target): (&Module, &llvm::Definition),
) -> Subject {
    let unsupported =
        |own: &llvm::Definition, construct: &llvm::Unsupported| Subject::Unsupported {
            function: own.name.clone(),
            construct: construct.clone(),
        };
    match (&source.function, &target.function) {
        (Err(construct), _) => unsupported(source, construct),
        (_, Err(construct)) => unsupported(target, construct),
        (Ok(old), Ok(new)) if old.differs_in_denormals_from(new) => unsupported(
            target,
            &llvm::Unsupported::Other("another `denormal-fp-math` than the source"),
        ),
        (Ok(old), Ok(new)) if old.differs_in_layout_from(new) => unsupported(
            target,
            &llvm::Unsupported::Other("another byte order or other pointers than the source"),
        ),
        (Ok(source), Ok(target)) => Subject::Pair(ir::Pair {
            source: source.clone(),
            target: target.clone(),
            source_module: old.ir.clone(),
            target_module: new.ir.clone(),
        }),
    }
}

/// Marks a pair that was made from the user's, at another width.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct AtWidth {
    pub width: u32,
    /// How the constants that change with the width were read, such as `7 is width - 1`.
    pub constants: Vec<String>,
}

/// Why a tool could not make a pair, named after the verdict that the case gets.
#[derive(Clone, Copy, Debug)]
pub enum Unmade {
    Error,
    Unsupported,
    Missing,
}
