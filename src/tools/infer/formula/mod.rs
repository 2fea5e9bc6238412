//! Small expressions and conditions over a pair's arguments: their values, their text and their IR.

mod condition;
mod expression;
mod float;
mod lowering;
mod predicate;
mod rows;
#[cfg(test)]
mod tests;
mod vocabulary;

pub use condition::{Atom, Condition};
pub use expression::{Column, Expression, Point, Points, ones};
pub use float::{Float, FloatTest, bias};
pub use lowering::Lowering;
pub use predicate::Predicate;
pub use rows::{MOST_ROWS, Rows};
pub use vocabulary::{Entry, Vocabulary};
