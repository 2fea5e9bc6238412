//! Path conditions as a tree. A path is its parent and one more condition, so it plainly implies
//! its ancestors, however long the function is.

use super::{Word, Words};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Path(u32);

impl Path {
    /// The path that always holds.
    pub const ROOT: Path = Path(0);
}

struct Node {
    parent: Path,
    condition: Word,
    depth: u32,
    /// An ancestor that is chosen so that any other is a logarithmic number of steps away (Myers,
    /// "An applicative random-access stack", 1983).
    jump: Path,
    children: Vec<Path>,
}

pub struct Paths {
    nodes: Vec<Node>,
    by_parts: FxHashMap<(Path, Word), Path>,
    /// The results of [`Self::condition_below`].
    conjunctions: FxHashMap<(Path, Path), Word>,
}

impl Default for Paths {
    fn default() -> Paths {
        let root = Node {
            parent: Path::ROOT,
            condition: Word::TRUE,
            depth: 0,
            jump: Path::ROOT,
            children: Vec::new(),
        };
        Paths {
            nodes: vec![root],
            by_parts: FxHashMap::default(),
            conjunctions: FxHashMap::default(),
        }
    }
}

impl Paths {
    fn node(&self, path: Path) -> &Node {
        &self.nodes[path.0 as usize]
    }

    pub fn parent(&self, path: Path) -> Path {
        self.node(path).parent
    }

    /// The condition that `path` adds to its parent.
    pub fn condition(&self, path: Path) -> Word {
        self.node(path).condition
    }

    pub fn children(&self, path: Path) -> &[Path] {
        &self.node(path).children
    }

    pub fn depth(&self, path: Path) -> u32 {
        self.node(path).depth
    }

    pub fn existing_child(&self, parent: Path, condition: Word) -> Option<Path> {
        self.by_parts.get(&(parent, condition)).copied()
    }

    pub(super) fn add_child(&mut self, parent: Path, condition: Word) -> Path {
        let path = Path(self.nodes.len() as u32);
        let near = self.node(parent).jump;
        let far = self.node(near).jump;
        let is_balanced =
            self.depth(parent) - self.depth(near) == self.depth(near) - self.depth(far);
        self.nodes.push(Node {
            parent,
            condition,
            depth: self.depth(parent) + 1,
            jump: if is_balanced { far } else { parent },
            children: Vec::new(),
        });
        self.nodes[parent.0 as usize].children.push(path);
        self.by_parts.insert((parent, condition), path);
        path
    }

    /// The ancestor of `path` at `depth`, or `path` itself if it is no deeper.
    pub fn ancestor_at(&self, mut path: Path, depth: u32) -> Path {
        while self.depth(path) > depth {
            let Node { parent, jump, .. } = *self.node(path);
            path = if self.depth(jump) >= depth {
                jump
            } else {
                parent
            };
        }
        path
    }

    /// Whether `path` is `ancestor` or lies below it.
    pub fn is_within(&self, path: Path, ancestor: Path) -> bool {
        self.ancestor_at(path, self.depth(ancestor)) == ancestor
    }

    pub fn common_ancestor(&self, first: Path, second: Path) -> Path {
        let mut first = self.ancestor_at(first, self.depth(second));
        let mut second = self.ancestor_at(second, self.depth(first));
        while first != second {
            let (a, b) = (self.node(first), self.node(second));
            (first, second) = match a.jump == b.jump {
                true => (a.parent, b.parent),
                false => (a.jump, b.jump),
            };
        }
        first
    }

    /// The conjunction of the conditions between `ancestor` and `path`.
    pub fn condition_below(&mut self, words: &mut Words, ancestor: Path, path: Path) -> Word {
        let mut between = Vec::new();
        let mut upper = path;
        while upper != ancestor && !self.conjunctions.contains_key(&(ancestor, upper)) {
            between.push(upper);
            upper = self.parent(upper);
        }
        let known = self.conjunctions.get(&(ancestor, upper));
        let mut conjunction = known.copied().unwrap_or(Word::TRUE);
        for step in between.into_iter().rev() {
            conjunction = words.and(conjunction, self.condition(step));
            self.conjunctions.insert((ancestor, step), conjunction);
        }
        conjunction
    }

    /// A condition that is equivalent to `path` wherever `context` holds.
    pub fn condition_given(&mut self, words: &mut Words, context: Path, path: Path) -> Word {
        let common = self.common_ancestor(context, path);
        if common != context && common != path {
            let depth = self.depth(common) + 1;
            let [left, right] =
                [context, path].map(|it| self.condition(self.ancestor_at(it, depth)));
            if words.not(left) == right {
                return Word::FALSE;
            }
        }
        self.condition_below(words, common, path)
    }
}
