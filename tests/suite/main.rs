//! The tests of the command and of the library as a whole. They share one binary, since linking
//! LLVM is slow.

mod alive_tv;
mod build_traps;
mod builds;
mod check;
mod declarations;
mod deep_faults;
mod evidence;
mod findings;
mod fixtures;
mod gates;
mod hunt;
mod inference;
mod input;
mod limits;
mod long_functions;
mod long_runs;
mod loop_counterexamples;
mod machine_code;
mod memory_counterexamples;
mod modules;
mod mutants;
mod real_builds;
mod review;
mod run_lines;
mod serve;
mod support;
mod tools;
mod widths;
