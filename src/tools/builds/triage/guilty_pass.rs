//! Narrows a miscompilation down to one pass: a pipeline with only that pass for `opt`, and a
//! bisection for `llc`.

use crate::tools::builds::compilers::llc::Llc;
use heck::ToKebabCase;
use indexmap::IndexSet;
use regex::Regex;
use std::sync::LazyLock;

/// The passes of the default pipelines whose names do not follow from those of their classes.
const IRREGULAR_NAMES: [(&str, &str); 12] = [
    ("AggressiveInstCombinePass", "aggressive-instcombine"),
    ("ArgumentPromotionPass", "argpromotion"),
    ("CorrelatedValuePropagationPass", "correlated-propagation"),
    ("EarlyCSEPass", "early-cse<memssa>"),
    ("IndVarSimplifyPass", "indvars"),
    ("InstCombinePass", "instcombine<no-verify-fixpoint>"),
    ("LoopFullUnrollPass", "loop-unroll-full"),
    ("LoopIdiomRecognizePass", "loop-idiom"),
    ("LoopLoadEliminationPass", "loop-load-elim"),
    ("MergedLoadStoreMotionPass", "mldst-motion"),
    ("PostOrderFunctionAttrsPass", "function-attrs"),
    ("SimpleLoopUnswitchPass", "simple-loop-unswitch<nontrivial>"),
];

/// An element of a pipeline with its parameters, and the `(` that follows an adaptor.
static ELEMENT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[-\w]+(<[^>]*>)?\(?").expect("it is valid"));

/// Guesses at a pipeline that has only the pass of this class, which is a part of `pipeline`.
pub fn pipelines_of_only(class: &str, pipeline: &str) -> IndexSet<String> {
    let elements = ELEMENT.find_iter(pipeline).map(|it| it.as_str());
    let passes = elements.filter(|it| !it.ends_with('(') && !it.starts_with("default<"));
    let irregular = IRREGULAR_NAMES.iter().filter(|(known, _)| *known == class);
    let words = class.trim_end_matches("Pass").to_kebab_case();
    let named = passes
        .chain(irregular.map(|(_, name)| *name))
        .map(String::from);
    named.chain([words.replace('-', ""), words]).collect()
}

/// The part of `llc` that miscompiles a module, which `is_wrong` tells under any flags.
pub fn of_llc(llc: &Llc, module: &str, is_wrong: impl Fn(&Llc) -> bool) -> String {
    let is_wrong_with = |flags: &[&str]| is_wrong(&llc.with_flags(flags));
    let passes = Vec::from_iter(llc.optional_passes(module).into_iter().zip(1..));
    if !passes.is_empty() && !is_wrong_with(&["-opt-bisect-limit=0"]) {
        let first_wrong = passes.partition_point(|(_, number)| {
            !is_wrong_with(&[&format!("-opt-bisect-limit={number}")])
        });
        if let Some((pass, _)) = passes.get(first_wrong) {
            return pass.clone();
        }
    }
    if !is_wrong_with(&["-global-isel=0"]) {
        "GlobalISel".into()
    } else if !is_wrong_with(&["-global-isel=0", "-fast-isel=0"]) {
        "FastISel".into()
    } else {
        "Code generation".into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_guesses_have_the_name_of_the_pass_in_its_pipeline() {
        for (class, pipeline, name) in [
            ("SLPVectorizerPass", "default<O2>", "slp-vectorizer"),
            ("MemCpyOptPass", "default<O3>", "memcpyopt"),
            ("IndVarSimplifyPass", "default<O1>", "indvars"),
            (
                "GVNPass",
                "function(dce,gvn<no-pre;memdep>)",
                "gvn<no-pre;memdep>",
            ),
        ] {
            let guesses = pipelines_of_only(class, pipeline);
            assert!(
                guesses.contains(name) && !guesses.contains(pipeline),
                "{guesses:?}"
            );
        }
    }
}
