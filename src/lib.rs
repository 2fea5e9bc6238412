pub mod ir;
pub mod llvm;
pub mod input;
