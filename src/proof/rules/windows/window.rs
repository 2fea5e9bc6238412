//! Cuts the instructions around one change out of a pair, as two small functions.

use super::{MAX_WINDOW_SIZE, Matcher, is_deterministic};
use crate::ir::{
    Block, BlockId, Definition, Function, Parameter, Terminator, Type, Value, ValueId,
};
use index_vec::index_vec;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::VecDeque;

/// A source and a target function, whose parameters are the same scalar values of the source.
pub struct Window {
    pub functions: [Function; 2],
    /// The value of the source that each parameter stands for.
    pub leaves: Vec<ValueId>,
    /// The unmatched values of the target that lie in the window.
    pub tgt_instructions: Vec<ValueId>,
}

/// A value of either function.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Node {
    Source(ValueId),
    Target(ValueId),
}

impl Matcher<'_> {
    fn value(&self, node: Node) -> &Value {
        match node {
            Node::Source(id) => &self.source.values[id],
            Node::Target(id) => &self.target.values[id],
        }
    }

    fn is_deterministic(&self, node: Node) -> bool {
        match node {
            Node::Source(id) => is_deterministic(self.source, id),
            Node::Target(id) => is_deterministic(self.target, id),
        }
    }

    /// The node for the operand `id` of `user`. A matched value of the target is replaced by the
    /// source value that it refines, which can only make the target less defined.
    fn operand(&self, user: Node, id: ValueId) -> Node {
        match user {
            Node::Source(_) => Node::Source(self.canonical[id]),
            Node::Target(_) => self.matches[id].map_or(Node::Target(id), Node::Source),
        }
    }

    fn operands(&self, user: Node) -> impl Iterator<Item = Node> {
        let ids = self.value(user).definition.operands().into_iter();
        ids.map(move |id| self.operand(user, id))
    }

    /// The instructions and constants that `roots` are computed from, going at most `context_depth`
    /// levels into scalar instructions that both functions have.
    fn interior(&self, roots: [Node; 2], context_depth: u32) -> FxHashSet<Node> {
        let mut interior = FxHashSet::default();
        let mut queue = VecDeque::from(roots.map(|root| (root, context_depth)));
        while let Some((node, depth_left)) = queue.pop_front() {
            let value = self.value(node);
            let is_shared = matches!(node, Node::Source(id) if self.matched.contains(&id));
            let is_expanded = self.is_deterministic(node)
                && (!is_shared || depth_left > 0 || !value.ty.is_scalar())
                && interior.len() < MAX_WINDOW_SIZE;
            let is_constant = matches!(value.definition, Definition::Constant(_));
            if (is_expanded || is_constant) && interior.insert(node) {
                let depth_left = depth_left.saturating_sub(is_shared.into());
                queue.extend(self.operands(node).map(|operand| (operand, depth_left)));
            }
        }
        interior
    }

    /// A function of one block that computes `root` from the parameters `leaves`.
    fn function_for(&self, root: Node, leaves: &[ValueId]) -> Function {
        let mut function = Function {
            result: self.value(root).ty.clone(),
            blocks: index_vec![Block::default()],
            platform: self.source.platform,
            ..Function::default()
        };
        let mut copies: FxHashMap<Node, ValueId> = FxHashMap::default();
        for &leaf in leaves {
            let ty = self.source.values[leaf].ty.clone();
            let value = function.add_value(String::new(), ty, Definition::Argument);
            copies.insert(Node::Source(leaf), value);
            function.parameters.push(Parameter {
                value,
                attributes: Default::default(),
            });
        }
        let mut stack = vec![root];
        while let Some(node) = stack.pop() {
            if copies.contains_key(&node) {
                continue;
            }
            if let Some(missing) = self
                .operands(node)
                .find(|operand| !copies.contains_key(operand))
            {
                stack.extend([node, missing]);
                continue;
            }
            let mut definition = self.value(node).definition.clone();
            for operand in definition.operands_mut() {
                *operand = copies[&self.operand(node, *operand)];
            }
            let copy = function.add_value(String::new(), self.value(node).ty.clone(), definition);
            copies.insert(node, copy);
            if self.is_deterministic(node) {
                function.blocks[BlockId::ENTRY].body.push(copy);
            }
        }
        let result = (function.result != Type::Void).then_some(copies[&root]);
        function.blocks[BlockId::ENTRY].terminator = Terminator::Return(result);
        function
    }
}

impl Window {
    /// The window whose source returns `src_id` and whose target returns `tgt_id`. `None` if one of
    /// its leaves would be a vector, an aggregate or an unmatched value of the target.
    pub(super) fn cut(
        matcher: &Matcher<'_>,
        src_id: ValueId,
        tgt_id: ValueId,
        context_depth: u32,
    ) -> Option<Window> {
        let roots = [
            Node::Source(src_id),
            matcher.operand(Node::Target(tgt_id), tgt_id),
        ];
        let interior = matcher.interior(roots, context_depth);
        let used = interior.iter().flat_map(|node| matcher.operands(*node));
        let mut leaves = Vec::new();
        for node in used.chain(roots).filter(|node| !interior.contains(node)) {
            match node {
                Node::Source(id) if matcher.value(node).ty.is_scalar() => leaves.push(id),
                _ => return None,
            }
        }
        leaves.sort_unstable();
        leaves.dedup();
        let tgt_instructions = interior.into_iter().filter_map(|node| match node {
            Node::Target(id) => Some(id),
            Node::Source(_) => None,
        });
        Some(Window {
            functions: roots.map(|root| matcher.function_for(root, &leaves)),
            tgt_instructions: tgt_instructions.collect(),
            leaves,
        })
    }
}
