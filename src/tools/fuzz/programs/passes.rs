//! Makes a pair by running LLVM's passes on a generated function.

use super::arrays::{self, Aim};
use super::branches;
use crate::frontend::llvm::{self, Processor};
use crate::ir::Function;
use fastrand::Rng;

const INSTCOMBINE: &str = "instcombine<no-verify-fixpoint>";
/// Rotates loops, hoists their invariants and widens their counters, as the vectoriser expects.
const CANONICAL_LOOPS: &str = "simplifycfg,early-cse,instcombine<no-verify-fixpoint>,\
    loop-mssa(loop-rotate,licm),simplifycfg,loop(indvars),instcombine<no-verify-fixpoint>";

/// Arguments for `opt -passes`, for loops in canonical form. Repeated entries are drawn more often.
const CANONICAL_LOOP_PIPELINES: [&str; 14] = [
    "loop-unroll<runtime;partial>",
    "loop-unroll<runtime;partial>",
    "loop-unroll<runtime;partial>",
    "loop-unroll<runtime;partial>,gvn",
    "loop-unroll<runtime;partial>,slp-vectorizer",
    "loop-mssa(simple-loop-unswitch<nontrivial>),loop-unroll<runtime>",
    "loop(loop-idiom,loop-deletion)",
    "loop(loop-reduce)",
    "loop(loop-reduce)",
    "loop-versioning,loop-mssa(licm)",
    "loop-load-elim,gvn",
    "loop-distribute",
    "loop(loop-unroll-and-jam),irce",
    "loop(loop-versioning-licm),loop-mssa(licm)",
];
/// For loops as a front end writes them.
const PLAIN_LOOP_PIPELINES: [&str; 8] = [
    "loop(loop-rotate)",
    "loop-mssa(loop-rotate,licm)",
    "loop-mssa(loop-rotate,licm),gvn,dse",
    "loop-mssa(licm,simple-loop-unswitch<nontrivial>)",
    "loop(indvars)",
    "loop(loop-rotate,indvars,loop-idiom,loop-deletion)",
    "loop-unroll<runtime;partial>",
    "function-simplification<O3>",
];
const BRANCH_PIPELINES: [&str; 12] = [
    "jump-threading",
    "jump-threading,correlated-propagation,simplifycfg",
    "simplifycfg<hoist-common-insts;sink-common-insts>",
    "simplifycfg<switch-to-lookup;switch-range-to-icmp;forward-switch-cond>",
    "speculative-execution,simplifycfg,flatten-cfg",
    "mldst-motion,sink,gvn",
    "gvn,dse",
    "early-cse<memssa>,dse,sroa",
    "memcpyopt",
    "memcpyopt,dse",
    "function-simplification<O2>",
    "default<O2>",
];

/// No masks; masked loads and stores; gathers and scatters too.
const X86: [Processor; 3] = [
    Processor::new("x86_64-unknown-linux-gnu", "x86-64"),
    Processor::new("x86_64-unknown-linux-gnu", "x86-64-v3"),
    Processor::new("x86_64-unknown-linux-gnu", "x86-64-v4"),
];
/// Its cost model allows ordered reductions of floats.
const AARCH64: Processor = Processor::new("aarch64-unknown-linux-gnu", "generic");

/// A function before and after some passes.
pub struct Optimised {
    pub source: Function,
    pub target: Function,
    pub pipeline: String,
}

/// A generated module, the passes that make the source of it, and those that then make the target.
struct Recipe {
    module: String,
    preparation: String,
    pipeline: String,
    processor: Processor,
}

fn pick<T: Copy>(rng: &mut Rng, options: &[T]) -> T {
    options[rng.usize(..options.len())]
}

/// `None` if the passes change nothing.
pub fn of_arrays(rng: &mut Rng) -> Option<Optimised> {
    let (aim, is_canonical, pipeline) = match rng.u8(..32) {
        0..=13 => (Aim::Vectoriser, true, "loop-vectorize"),
        14 => (Aim::Vectoriser, true, "loop-vectorize,loop-unroll<runtime>"),
        15 => (Aim::Vectoriser, false, "default<O2>"),
        16 => (Aim::OrderedSum, true, "loop-vectorize"),
        17..=25 => (Aim::Any, true, pick(rng, &CANONICAL_LOOP_PIPELINES)),
        _ => (Aim::Any, false, pick(rng, &PLAIN_LOOP_PIPELINES)),
    };
    let mut recipe = Recipe {
        module: arrays::module(rng, aim),
        preparation: "mem2reg".into(),
        pipeline: pipeline.into(),
        processor: match aim {
            Aim::OrderedSum => AARCH64,
            _ => pick(rng, &[X86[0], X86[1], X86[1], X86[2], AARCH64]),
        },
    };
    if is_canonical && rng.u8(..8) == 0 {
        recipe.pipeline = format!("{CANONICAL_LOOPS},{pipeline}");
    } else if is_canonical {
        recipe.preparation = format!("mem2reg,{CANONICAL_LOOPS}");
    }
    if !pipeline.starts_with("default") && rng.bool() {
        recipe.pipeline += &format!(",{INSTCOMBINE},simplifycfg");
    }
    let optimised = recipe.run()?;
    // The vectoriser tidies even a loop that it gives up on.
    let has_failed = pipeline == "loop-vectorize" && optimised.target.widest_value() < 2;
    (!has_failed).then_some(optimised)
}

/// `None` if the passes change nothing.
pub fn of_branches(rng: &mut Rng) -> Option<Optimised> {
    let has_group = rng.u8(..6) == 0;
    let recipe = Recipe {
        module: branches::module(rng, has_group),
        preparation: pick(rng, &["mem2reg", "mem2reg,early-cse"]).into(),
        pipeline: if has_group {
            pick(rng, &["slp-vectorizer", "slp-vectorizer,vector-combine"]).into()
        } else {
            pick(rng, &BRANCH_PIPELINES).into()
        },
        processor: pick(rng, &[X86[1], AARCH64]),
    };
    recipe.run()
}

impl Recipe {
    fn run(self) -> Option<Optimised> {
        let run = |text: &str, pipeline: &str| {
            let parsed = llvm::optimise_for(text, pipeline, Some(self.processor));
            parsed
                .expect("the module and the pipeline are valid")
                .module
        };
        // The text keeps the loops' hints, which `ir` does not.
        let before = run(&self.module, &self.preparation);
        let after = run(&before.text, &self.pipeline);
        let source = Function::clone(before.functions.first()?);
        let target = Function::clone(after.functions.first()?);
        (!source.is_written_like(&target)).then_some(Optimised {
            source,
            target,
            pipeline: self.pipeline,
        })
    }
}
