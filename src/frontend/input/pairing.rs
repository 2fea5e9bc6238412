//! Pairs the functions of one module by their names: `@src<suffix>` with `@tgt<suffix>`.

use super::{Case, InputError, Module, Subject};
use crate::frontend::llvm;
use rustc_hash::FxHashMap;

impl Module {
    /// Every `@src<suffix>` with its `@tgt<suffix>`, in the order of the file.
    ///
    /// A function without its partner, or with one of another signature, is a case whose verdict is
    /// `error`.
    pub fn cases(&self) -> Result<Vec<Case>, InputError> {
        let cases = self.cases_named("src", "tgt");
        if cases.is_empty() {
            let file = self.file.clone();
            return Err(InputError::NoPair { file });
        }
        Ok(cases)
    }

    /// Like [`Module::cases`], with these prefixes in place of `src` and `tgt`.
    pub(crate) fn cases_named(&self, source_prefix: &str, target_prefix: &str) -> Vec<Case> {
        let by_name = self.definitions_by_name();
        let mut cases = Vec::new();
        for llvm::Definition { name, .. } in &self.definitions {
            let suffix = name.strip_prefix(source_prefix);
            let Some(suffix) = suffix.or(name.strip_prefix(target_prefix)) else {
                continue;
            };
            let source_name = format!("{source_prefix}{suffix}");
            let target_name = format!("{target_prefix}{suffix}");
            // A pair is listed at its source, or at its target if the source is missing.
            if *name == source_name || !by_name.contains_key(source_name.as_str()) {
                cases.push(self.case_among(&by_name, &source_name, &target_name));
            }
        }
        cases
    }

    /// Whether some `@src<suffix>` has its `@tgt<suffix>`.
    pub(crate) fn has_pair(&self) -> bool {
        let by_name = self.definitions_by_name();
        by_name
            .keys()
            .filter_map(|name| name.strip_prefix("src"))
            .any(|suffix| by_name.contains_key(&*format!("tgt{suffix}")))
    }

    /// The case for the two functions with these names.
    pub(crate) fn case(&self, name: &str, target_name: &str) -> Case {
        self.case_among(&self.definitions_by_name(), name, target_name)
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
                Subject::of_definitions((self, source), (self, target))
            }
            (Some(source), Some(target)) => Subject::Invalid(InputError::SignaturesDiffer {
                file,
                source_name: name.into(),
                source_type: source.signature.clone(),
                target_name: target_name.into(),
                target_type: target.signature.clone(),
            }),
            (Some(_), None) => Subject::Invalid(InputError::NoPartner {
                file,
                found: name.into(),
                wanted: target_name.into(),
            }),
            (None, Some(_)) => Subject::Invalid(InputError::NoPartner {
                file,
                found: target_name.into(),
                wanted: name.into(),
            }),
            (None, None) => Subject::Invalid(InputError::NoPair { file }),
        };
        Case {
            warnings: self.warnings.clone(),
            ..Case::new(&self.file, name, target_name, subject)
        }
    }
}
