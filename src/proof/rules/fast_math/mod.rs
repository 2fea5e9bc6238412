//! The fast-math rule: a pair is proved if the source, rewritten as its flags allow, is refined by
//! the target.
//!
//! `reassoc`, `arcp`, `contract` and `afn` give no set of values. They allow an expression to be
//! replaced by another, if all of its operations have the flag (LangRef, "Rewrite-based flags").
//! The search proposes to replace an expression of the source by a copy of one of the target, and
//! this rule checks the step. The target is not touched.
//!
//! | File | Job |
//! |---|---|
//! | `expression` | Reads one lane of a value as a tree of operations |
//! | `allowed` | Which replacements each flag allows |
//! | `exact` | Evaluates a tree without rounding, for each class of its leaves |
//! | `real` | A normal form for expressions over the positive real numbers |

mod allowed;
mod exact;
mod expression;
mod real;

use crate::ir::{CallSite, Definition, Flag, Flags, Function, Pair, Scalar, ValueId};
use crate::proof::verdict::{Assumption, Report, Rule};
use crate::proof::{Proof, assumptions};
use crate::runtime::budget::Budget;
use expression::Expression;
use rustc_hash::{FxHashMap, FxHashSet};

/// A proposal to compute a value of the source as the target computes one of its own.
pub struct Rewrite {
    pub root: ValueId,
    pub replacement: ValueId,
    /// For each value of the target at which the copy stops, the value of the source that it uses
    /// instead.
    pub leaves: FxHashMap<ValueId, ValueId>,
}

/// The source, with the rewrites that have been accepted so far.
pub struct Rewriter<'p> {
    source: Function,
    pub target: &'p Function,
    allows_undef_arguments: bool,
    budget: &'p Budget,
    is_changed: bool,
}

impl<'p> Rewriter<'p> {
    /// `None` if the source allows no rewrite.
    pub(in crate::proof) fn new(
        pair: &'p Pair,
        allows_undef_arguments: bool,
        budget: &'p Budget,
    ) -> Option<Rewriter<'p>> {
        let has_flag = pair
            .source
            .computes()
            .any(|(_, compute)| compute.allows_rewrites());
        (has_flag && !pair.source.platform.may_flush()).then(|| Rewriter {
            source: Function::clone(&pair.source),
            target: &pair.target,
            allows_undef_arguments,
            budget,
            is_changed: false,
        })
    }

    pub fn source(&self) -> &Function {
        &self.source
    }

    /// The rewritten source, unless nothing was accepted.
    pub(in crate::proof) fn finish(self) -> Option<Function> {
        self.is_changed.then_some(self.source)
    }

    /// Makes the rewrite if a flag allows it, and says whether it has.
    pub fn apply(&mut self, rewrite: &Rewrite) -> bool {
        let ty = &self.source.values[rewrite.root].ty;
        let has_same_type = |(tgt, src): (&ValueId, &ValueId)| {
            self.target.values[*tgt].ty == self.source.values[*src].ty
        };
        let fits = has_same_type((&rewrite.replacement, &rewrite.root))
            && rewrite.leaves.iter().all(has_same_type);
        if !fits
            || ty.format().is_none()
            || !ty.element().is_scalar()
            || self.source.locate(rewrite.root).is_none()
        {
            return false;
        }
        let is_allowed = |flag: Flag| {
            (0..ty.lane_count()).all(|lane| self.allows(rewrite, flag, lane) == Some(true))
        };
        if !self.has_leaves_before_root(rewrite)
            || ![Flag::Reassoc, Flag::Contract, Flag::Arcp, Flag::Afn]
                .into_iter()
                .any(is_allowed)
        {
            return false;
        }
        let Some(new) = self.copy(
            rewrite.replacement,
            rewrite.root,
            &mut rewrite.leaves.clone(),
        ) else {
            return false;
        };
        self.source.replace_uses(rewrite.root, new);
        self.remove_if_unused(rewrite.root);
        self.is_changed = true;
        true
    }

    fn allows(&self, rewrite: &Rewrite, flag: Flag, lane: usize) -> Option<bool> {
        let leaves = FxHashSet::from_iter(rewrite.leaves.values().copied());
        let old = Expression::of_source(&self.source, rewrite.root, lane, &leaves, flag)?;
        let new = Expression::of_target(self.target, rewrite.replacement, lane, &rewrite.leaves)?;
        let format = self.source.values[rewrite.root].ty.format()?;
        allowed::may_replace(
            &old,
            &new,
            flag,
            format,
            &|id| self.may_be_undef(id, 8),
            self.budget,
        )
    }

    /// Whether the root is computed from each leaf without a phi in between, so that the leaf is
    /// available there.
    fn has_leaves_before_root(&self, rewrite: &Rewrite) -> bool {
        let (mut waiting, mut seen) = (vec![rewrite.root], FxHashSet::default());
        while let Some(id) = waiting.pop() {
            if let definition @ (Definition::Compute(_) | Definition::Vector(_)) =
                &self.source.values[id].definition
            {
                waiting.extend(
                    definition
                        .operands()
                        .into_iter()
                        .filter(|it| seen.insert(*it)),
                );
            }
        }
        rewrite.leaves.values().all(|leaf| seen.contains(leaf))
    }

    fn may_be_undef(&self, id: ValueId, depth: u32) -> bool {
        let definition = &self.source.values[id].definition;
        match definition {
            Definition::Argument => {
                self.allows_undef_arguments
                    && !self
                        .source
                        .parameters
                        .iter()
                        .any(|it| it.value == id && it.attributes.noundef)
            }
            Definition::Constant(lanes) => lanes.contains(&Scalar::Undef),
            Definition::Freeze(_) => false,
            _ if definition.site().is_some_and(|site| site.result.noundef) => false,
            Definition::Compute(_) | Definition::Vector(_) if depth > 0 => definition
                .operands()
                .into_iter()
                .any(|it| self.may_be_undef(it, depth - 1)),
            _ => true,
        }
    }

    /// Copies a value of the target to before `root`. Of its flags and attributes, only the
    /// fast-math flags have been checked, so it keeps no other. `None` if it is computed from
    /// something that is not in `copies`.
    fn copy(
        &mut self,
        id: ValueId,
        root: ValueId,
        copies: &mut FxHashMap<ValueId, ValueId>,
    ) -> Option<ValueId> {
        if let Some(copy) = copies.get(&id) {
            return Some(*copy);
        }
        let value = &self.target.values[id];
        let mut definition = value.definition.clone();
        match &mut definition {
            Definition::Constant(_) => {
                return Some(
                    self.source
                        .add_value(String::new(), value.ty.clone(), definition),
                );
            }
            Definition::Compute(compute) if expression::is_operation(compute) => {
                compute.flags = compute
                    .flags
                    .iter()
                    .filter(|it| Flags::FAST.has(*it))
                    .collect()
            }
            Definition::Vector(_) => {}
            _ => return None,
        }
        if let Some(site) = definition.site_mut() {
            *site = *CallSite::bare(site.arguments.len());
        }
        for operand in definition.operands_mut() {
            *operand = self.copy(*operand, root, copies)?;
        }
        let copy = self
            .source
            .insert_before(root, value.ty.clone(), definition);
        Some(*copies.entry(id).or_insert(copy))
    }

    fn remove_if_unused(&mut self, id: ValueId) {
        let definition = &self.source.values[id].definition;
        if matches!(definition, Definition::Compute(_))
            && self.source.use_counts()[id] == 0
            && self.source.is_total(id)
        {
            let operands = definition.operands();
            self.source.remove(id);
            operands
                .into_iter()
                .for_each(|it| self.remove_if_unused(it));
        }
    }
}

/// `rewritten` is the report on the pair with the source that a [`Rewriter`] has made of that of
/// `pair`.
pub fn by_rewrites(pair: &Pair, rewritten: &Report) -> Option<Proof> {
    let mut assumptions = assumptions::given_to(&pair.source);
    assumptions.insert(Assumption::FastMath);
    Some(Proof {
        pair: Some(pair.clone()),
        assumptions,
        ..Proof::from_premises(Rule::FastMath, &[rewritten])?
    })
}
