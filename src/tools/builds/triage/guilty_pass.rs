//! Narrows a miscompilation down to one pass: a pipeline with only that pass for `opt`, and a
//! bisection for `llc`.

use crate::frontend::pattern::pattern;
use crate::tools::builds::compilers::llc::Llc;
use crate::tools::builds::compilers::optimiser::Optimiser;
use heck::ToKebabCase;
use indexmap::IndexSet;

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

pattern!(
    /// An element of a pipeline with its parameters, and the `(` that follows an adaptor.
    ELEMENT,
    r"[-\w]+(<[^>]*>)?\(?"
);

/// Guesses at a pipeline that has only the pass of this class, which is a part of `pipeline`.
fn pipelines_of_only(class: &str, pipeline: &str) -> IndexSet<String> {
    let elements = ELEMENT.find_iter(pipeline).map(|it| it.as_str());
    let passes = elements.filter(|it| !it.ends_with('(') && !it.starts_with("default<"));
    let irregular = IRREGULAR_NAMES.iter().filter(|(known, _)| *known == class);
    let words = class.trim_end_matches("Pass").to_kebab_case();
    let named = passes
        .chain(irregular.map(|(_, name)| *name))
        .map(String::from);
    named.chain([words.replace('-', ""), words]).collect()
}

/// `optimiser` with each of those pipelines.
pub fn guesses(optimiser: &Optimiser, class: &str) -> impl Iterator<Item = Optimiser> {
    let mut guesses = Vec::new();
    if let Optimiser::Opt {
        program,
        pipeline,
        flags,
        time_limit,
    } = optimiser
    {
        let with = |pipeline| Optimiser::Opt {
            program: program.clone(),
            pipeline,
            flags: flags.clone(),
            time_limit: *time_limit,
        };
        guesses.extend(pipelines_of_only(class, pipeline).into_iter().map(with));
    }
    guesses.into_iter()
}

/// The part of `llc` that miscompiles a module. `is_wrong` tells whether a command does, or gives
/// `None` if that is undecided. No part is then named.
pub fn of_llc(llc: &Llc, module: &str, is_wrong: impl Fn(&Llc) -> Option<bool>) -> Option<String> {
    let is_wrong_with = |flags: &[&str]| is_wrong(&llc.with_flags(flags));
    let passes = llc.optional_passes(module);
    if !is_wrong_with(&["-opt-bisect-limit=0"])? {
        let (mut right, mut wrong) = (0, passes.len());
        while right + 1 < wrong {
            let middle = right.midpoint(wrong);
            if is_wrong_with(&[&format!("-opt-bisect-limit={middle}")])? {
                wrong = middle;
            } else {
                right = middle;
            }
        }
        return passes.get(right).cloned();
    }
    let part = if !is_wrong_with(&["-global-isel=0"])? {
        "GlobalISel"
    } else if !is_wrong_with(&["-global-isel=0", "-fast-isel=0"])? {
        "FastISel"
    } else {
        "Code generation"
    };
    Some(part.into())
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
