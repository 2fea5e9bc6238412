//! The tests of the command and of the library as a whole. They share one binary, since linking LLVM is slow.

mod alive_tv;
mod build_traps;
mod builds;
mod check;
mod evidence;
mod fixtures;
mod gates;
mod inference;
mod input;
mod limits;
mod long_functions;
mod long_runs;
mod modules;
mod mutants;
mod pictures;
mod run_lines;
mod support;
mod surroundings;
mod tools;
mod widths;
