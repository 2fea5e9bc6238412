//! Simplifies a node as it is built. It tries constant folding, known bits, the rewrite rules and
//! the normal forms, in that order.

mod float_rules;
mod known_bits;
mod normal_forms;
mod polynomial;
mod rules;
#[cfg(test)]
mod tests;
mod truth_table;

pub use known_bits::KnownBits;

use super::{Node, Term, Terms, fold};
use dashu_int::UBig;
use normal_forms::NormalForms;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// A rule builds terms, on which more rules may fire. Beyond this depth a node is left as it is.
const MAX_REWRITE_DEPTH: u32 = 48;

#[derive(Default)]
pub struct Simplifier {
    /// What each node has been simplified to.
    results: FxHashMap<Node, Term>,
    normal_forms: NormalForms,
    /// How many simplifications are in progress.
    depth: u32,
    /// The names of the rules that have fired.
    #[cfg(test)]
    fired: Vec<&'static str>,
}

impl Terms {
    /// Returns a term equal to `node`, which must not apply an uninterpreted function.
    pub(super) fn simplify_node(&mut self, mut node: Node) -> Term {
        // A constant operand goes second, where the rules expect it.
        if node.operator.is_commutative() {
            node.operands[..2].sort_by_key(|operand| (self.value(*operand).is_some(), *operand));
        }
        if let Some(bits) = self.folded(&node) {
            return self.constant(node.width, bits);
        }
        if let Some(term) = self.simplifier.results.get(&node) {
            return *term;
        }
        self.simplifier.depth += 1;
        let term = self.rewrite(&node);
        self.simplifier.depth -= 1;
        self.simplifier.results.insert(node, term);
        term
    }

    /// The value of `node`, if all its operands are constants.
    fn folded(&self, node: &Node) -> Option<UBig> {
        let values = node.operands.iter().map(|operand| self.value(*operand));
        let values: SmallVec<[&UBig; 3]> = values.collect::<Option<_>>()?;
        let operand_width = self.width(node.operands[0]);
        Some(fold::apply(
            node.operator,
            node.width,
            operand_width,
            &values,
        ))
    }

    fn rewrite(&mut self, node: &Node) -> Term {
        if let Some(bits) = self.compute_known_bits(node).value(node.width) {
            self.constant(node.width, bits)
        } else if self.simplifier.depth > MAX_REWRITE_DEPTH {
            self.intern(node.clone())
        } else if node.operator.is_abstract() {
            let rewritten = self.rewrite_float(node);
            rewritten.unwrap_or_else(|| self.intern(node.clone()))
        } else {
            rules::rewrite(self, node).unwrap_or_else(|| self.normalise(node.clone()))
        }
    }

    /// Lets the tests see that a rule has fired.
    fn note_fired(&mut self, _rule: &'static str) {
        #[cfg(test)]
        self.simplifier.fired.push(_rule);
    }
}
