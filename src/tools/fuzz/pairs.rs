//! Makes a pair from a random function. The other function is the output of LLVM's passes, or a
//! mutant.

use super::generate::{self, Feature};
use crate::frontend::llvm;
use crate::ir::{BlockOrder, Function};
use crate::tools::mutate;
use fastrand::Rng;
use std::hash::BuildHasher;

/// Arguments for `opt -passes`. Repeated entries are drawn more often.
const PIPELINES: [&str; 14] = [
    "instcombine<no-verify-fixpoint>",
    "instcombine<no-verify-fixpoint>",
    "instcombine<no-verify-fixpoint>",
    "instcombine<no-verify-fixpoint>,simplifycfg",
    "instsimplify,adce",
    "vector-combine,instsimplify",
    "float2int,instsimplify,early-cse",
    "sccp,simplifycfg",
    "gvn,bdce",
    "reassociate,early-cse",
    "correlated-propagation,jump-threading",
    "aggressive-instcombine,constraint-elimination,dce",
    "indvars,loop-unroll,instsimplify",
    "function-simplification<O2>",
];
const MEMORY_PIPELINES: [&str; 6] = [
    "sroa",
    "gvn,dse",
    "memcpyopt,dse",
    "early-cse<memssa>,dse",
    "sink,mldst-motion,simplifycfg",
    "tailcallelim,infer-alignment,gvn",
];

const LOOP_PIPELINES: [&str; 12] = [
    "loop(loop-rotate),simplifycfg",
    "loop(loop-rotate),instcombine<no-verify-fixpoint>",
    "loop-mssa(loop-rotate,licm),gvn",
    "loop(indvars),instsimplify",
    "loop(loop-rotate,indvars,loop-deletion),simplifycfg,adce",
    "loop(loop-deletion),adce",
    "loop-mssa(licm,simple-loop-unswitch<nontrivial>),simplifycfg",
    "loop(loop-rotate),loop-unroll<runtime;partial>,instsimplify,simplifycfg",
    "loop(loop-rotate,loop-reduce)",
    "loop(loop-rotate,indvars,loop-idiom,loop-deletion),instsimplify",
    "function-simplification<O2>",
    "function-simplification<O3>",
];

pub struct GeneratedPair {
    /// Its position in the campaign.
    pub number: u64,
    pub source: Function,
    pub target: Function,
    /// The passes that turned the source into the target. If there are any, a refutation shows a
    /// bug in LLVM.
    pub pipeline: Option<&'static str>,
}

impl GeneratedPair {
    /// The same arguments always give the same pair.
    pub fn new(seed: u64, number: u64, features: &[Feature]) -> GeneratedPair {
        let mut rng = Rng::with_seed(rustc_hash::FxBuildHasher.hash_one((seed, number)));
        loop {
            if let Some(pair) = draw(number, features, &mut rng) {
                return pair;
            }
        }
    }
}

/// Runs LLVM's passes on the function. `None` if LLVM rejects it.
pub fn optimised(source: &Function, pipeline: &str) -> Option<Function> {
    let parsed = llvm::optimise(Function::module_text(&[("f", source)]), pipeline).ok()?;
    parsed
        .module
        .functions
        .first()
        .map(|function| Function::clone(function))
}

fn mutant(source: &Function, rng: &mut Rng) -> Option<Function> {
    let families = [
        mutate::lesions,
        mutate::opcode_swaps,
        mutate::rearrangements,
        mutate::hoists,
    ];
    let family = families[rng.usize(..families.len())];
    let mutations = if source.has_memory_or_calls() && rng.u8(..4) > 0 {
        mutate::memory_mutations(source)
    } else {
        family(source)
    };
    // LLVM may reject a mutant: an added attribute may clash with another, or a moved value may not
    // be allowed in its new place.
    let mutant = rng.choice(mutations)?.apply(source);
    optimised(&mutant, "verify").is_some().then_some(mutant)
}

/// Returns `None` if a mutant is needed and the draw gives no valid one.
fn draw(number: u64, features: &[Feature], rng: &mut Rng) -> Option<GeneratedPair> {
    // The mutations know little of what a call means, and seldom make one wrong.
    if features.contains(&Feature::Builtins) && rng.usize(..4 * features.len()) < 3 {
        let [source, sibling] = generate::siblings(rng)?;
        let target = optimised(&sibling, PIPELINES[0])?;
        return Some(GeneratedPair {
            number,
            source,
            target,
            pipeline: None,
        });
    }
    let source = generate::function(rng, features);
    let mut pipeline = PIPELINES[rng.usize(..PIPELINES.len())];
    if features.contains(&Feature::Loops) && BlockOrder::of(&source).has_cycle() {
        pipeline = LOOP_PIPELINES[rng.usize(..LOOP_PIPELINES.len())];
    } else if source.has_memory_or_calls() && rng.bool() {
        pipeline = MEMORY_PIPELINES[rng.usize(..MEMORY_PIPELINES.len())];
    }
    let text = |function: &Function| Function::module_text(&[("f", function)]);
    let changed = if rng.u8(..3) > 0 {
        optimised(&source, pipeline).filter(|output| text(output) != text(&source))
    } else {
        None
    };
    Some(match (changed, rng.u8(..6)) {
        (Some(target), 0..=2) => GeneratedPair {
            number,
            source,
            target,
            pipeline: Some(pipeline),
        },
        // Undoing an optimisation is often wrong in the subtlest ways.
        (Some(target), 3 | 4) => GeneratedPair {
            number,
            source: target,
            target: source,
            pipeline: None,
        },
        (changed, _) => GeneratedPair {
            number,
            target: mutant(changed.as_ref().unwrap_or(&source), rng)?,
            source,
            pipeline: None,
        },
    })
}
