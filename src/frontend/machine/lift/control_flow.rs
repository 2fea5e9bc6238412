//! Decodes the instructions that can be reached from a function's entry, and groups them into blocks.
//!
//! A callee without a prototype is inlined. That covers a compiler's clones and cold parts, and the stubs
//! of a procedure linkage table.

use super::body::Unlifted;
use super::callees::Callees;
use super::summaries::{Scratch, Summaries};
use crate::frontend::machine::object::{Base, Binding, Object, Place};
use crate::frontend::machine::semantics::{Flow, Instruction};
use indexmap::{IndexMap, IndexSet};
use petgraph::graphmap::DiGraphMap;
use petgraph::visit::DfsPostOrder;
use rustc_hash::{FxBuildHasher, FxHashMap};

/// The most instructions in a function, with those that are inlined.
const MAX_INSTRUCTIONS: usize = 20_000;

/// What the lifter is given.
#[derive(Clone, Copy)]
pub struct Input<'i> {
    pub object: &'i Object,
    pub summaries: &'i Summaries,
    pub callees: &'i Callees,
    pub entry: u64,
}

/// An instruction in one inlined copy of its function. Copy 0 is the function itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Site {
    pub copy: usize,
    pub address: u64,
    /// The site stands for the taken edge of a conditional tail call at that address.
    pub is_taken_edge: bool,
}

/// How a block ends.
#[derive(Clone)]
pub enum End {
    Goto(Site),
    Branch {
        taken: Site,
        next: Site,
    },
    /// There is no next site if the callee does not return.
    Call(Option<Site>),
    /// With its callee if that is constant. Otherwise it is a jump through a table if it has targets.
    Jump {
        callee: Option<Place>,
        targets: Vec<Site>,
    },
    Return,
    Trap,
    Unliftable(Unlifted),
}

pub struct CodeBlock {
    pub site: Site,
    pub instructions: Vec<Instruction>,
    pub end: End,
}

/// An inlined call: the copy that makes it, where it returns to, and the callee's address.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct InlinedCall {
    caller: usize,
    return_address: u64,
    callee: u64,
}

pub struct ControlFlow {
    /// In reverse postorder.
    pub blocks: IndexMap<Site, CodeBlock, FxBuildHasher>,
    copies: IndexSet<InlinedCall>,
}

/// The targets that have been found for each indirect jump, by its copy and its address.
pub type Tables = FxHashMap<(usize, u64), Vec<u64>>;

impl Site {
    pub fn at(self, address: u64) -> Site {
        Site {
            address,
            is_taken_edge: false,
            ..self
        }
    }
}

impl Input<'_> {
    /// An instruction with its place, for a message.
    pub fn describe(&self, instruction: &Instruction, named: Option<Place>) -> String {
        let named = named.map(|it| self.object.place_text(it));
        format!(
            "{}: {}",
            self.object.place_text(Place::internal(instruction.address)),
            instruction.text(named.as_deref())
        )
    }

    /// The address at which the lifter goes on, unless control passes to a callee that stays a call.
    fn followed(&self, place: Place) -> Option<u64> {
        let is_kept = self.object.function_at(place).is_some_and(|callee| {
            let name = &callee.name;
            self.callees.by_name.contains_key(name)
                || self.callees.runtime(name).is_some()
                || callee.binding == Binding::Weak
        });
        let address = self.object.address_of(place).filter(|_| !is_kept)?;
        self.object
            .section_at(address)
            .filter(|it| it.is_code)
            .map(|_| address)
    }

    pub fn never_returns(&self, name: &str) -> bool {
        self.callees.is_noreturn(name) || self.summaries.never_returns(self.object, name)
    }
}

impl ControlFlow {
    /// Where an inlined copy returns to.
    pub fn return_site(&self, copy: usize) -> Option<Site> {
        let InlinedCall {
            caller,
            return_address,
            ..
        } = self.copies[copy];
        (copy > 0).then_some(Site {
            copy: caller,
            address: return_address,
            is_taken_edge: false,
        })
    }

    fn successors(&self, site: Site, end: &End) -> Vec<Site> {
        match end {
            End::Goto(next) | End::Call(Some(next)) => vec![*next],
            End::Branch { taken, next } => vec![*taken, *next],
            End::Jump { targets, .. } if !targets.is_empty() => targets.clone(),
            End::Jump { .. } | End::Return => self.return_site(site.copy).into_iter().collect(),
            End::Call(None) | End::Trap | End::Unliftable(_) => Vec::new(),
        }
    }

    pub fn new(input: Input<'_>, tables: &Tables) -> Result<ControlFlow, Unlifted> {
        let root = InlinedCall {
            caller: 0,
            return_address: 0,
            callee: input.entry,
        };
        let mut flow = ControlFlow {
            blocks: IndexMap::default(),
            copies: [root].into(),
        };
        let entry = Site {
            copy: 0,
            address: input.entry,
            is_taken_edge: false,
        };
        let mut decoded: FxHashMap<Site, (Option<Instruction>, End, bool)> = FxHashMap::default();
        let mut arrivals: FxHashMap<Site, usize> = FxHashMap::from_iter([(entry, 2)]);
        let (mut waiting, mut scratch) = (vec![entry], Scratch::default());
        while let Some(site) = waiting.pop() {
            if decoded.len() > MAX_INSTRUCTIONS {
                return Err(Unlifted::Whole(format!(
                    "instructions past the limit of {MAX_INSTRUCTIONS}"
                )));
            }
            let (instruction, end, is_plain) = flow.decode(input, tables, site, &mut scratch);
            for next in flow.successors(site, &end) {
                let count = arrivals.entry(next).or_default();
                waiting.extend((*count == 0).then_some(next));
                // Only what a plain instruction alone leads to continues its block.
                *count += if is_plain { 1 } else { 2 };
            }
            decoded.insert(site, (instruction, end, is_plain));
        }
        let mut blocks = FxHashMap::default();
        let mut edges = DiGraphMap::<Site, (), FxBuildHasher>::default();
        edges.add_node(entry);
        let mut leaders = Vec::from_iter(
            arrivals
                .iter()
                .filter(|(_, count)| **count > 1)
                .map(|(site, _)| *site),
        );
        leaders.sort_unstable();
        for leader in leaders {
            let (mut site, mut instructions) = (leader, Vec::new());
            let end = loop {
                let (instruction, end, _) = &decoded[&site];
                instructions.extend(instruction.clone());
                match end {
                    End::Goto(next) if arrivals[next] == 1 => site = *next,
                    _ => break end.clone(),
                }
            };
            for next in flow.successors(leader, &end) {
                edges.add_edge(leader, next, ());
            }
            blocks.insert(
                leader,
                CodeBlock {
                    site: leader,
                    instructions,
                    end,
                },
            );
        }
        let mut search = DfsPostOrder::new(&edges, entry);
        let order = Vec::from_iter(std::iter::from_fn(|| search.next(&edges)));
        flow.blocks = order
            .iter()
            .rev()
            .filter_map(|site| blocks.remove_entry(site))
            .collect();
        Ok(flow)
    }

    /// The instruction at `site`, what follows it, and whether that is only the next one.
    fn decode(
        &mut self,
        input: Input<'_>,
        tables: &Tables,
        site: Site,
        scratch: &mut Scratch,
    ) -> (Option<Instruction>, End, bool) {
        let object = input.object;
        let Some(instruction) = Instruction::at(object, site.address) else {
            let place = object.place_text(Place::internal(site.address));
            return (
                None,
                End::Unliftable(Unlifted::Whole(format!(
                    "bytes that are no instruction, at {place}"
                ))),
                false,
            );
        };
        let refuse =
            |what: String| End::Unliftable(Unlifted::At(what, input.describe(&instruction, None)));
        let (flow, place) = match scratch.flow(object, &instruction) {
            Ok(found) => found,
            // Whether an entry covers it can depend on the values, so each round asks again.
            Err(_) if instruction.entry().is_some() => (Flow::Next, None),
            Err(refusal) => return (None, refuse(refusal.to_string()), false),
        };
        let function = object
            .symbol_around(site.address)
            .and_then(|it| it.addresses());
        let is_last = function
            .as_ref()
            .is_some_and(|it| it.end <= instruction.end());
        let next = site.at(instruction.end());
        // A jump to the function's own start is a loop, unless it goes through the symbol.
        let is_own = |place: &Place| {
            matches!(place.base, Base::Internal(_))
                && object
                    .address_of(*place)
                    .zip(function.clone())
                    .is_some_and(|(at, range)| range.contains(&at))
        };
        let followed = place.and_then(|it| {
            if is_own(&it) && !matches!(flow, Flow::Call(_)) {
                object.address_of(it)
            } else {
                input.followed(it)
            }
        });
        let end = match (flow, followed) {
            _ if site.is_taken_edge => {
                return (
                    None,
                    End::Jump {
                        callee: place,
                        targets: Vec::new(),
                    },
                    false,
                );
            }
            (Flow::Next | Flow::Branch { .. }, _) if is_last => {
                refuse("control that runs past its last instruction, at".into())
            }
            (Flow::Next, _) => End::Goto(next),
            (Flow::Trap, _) => End::Trap,
            (Flow::Return(_), _) => End::Return,
            (Flow::Jump(_), Some(address)) => End::Goto(site.at(address)),
            (Flow::Jump(_), None) => {
                let targets = tables.get(&(site.copy, site.address)).into_iter().flatten();
                End::Jump {
                    callee: place,
                    targets: targets.map(|it| site.at(*it)).collect(),
                }
            }
            (Flow::Branch { .. }, Some(address)) => End::Branch {
                taken: site.at(address),
                next,
            },
            (Flow::Branch { .. }, None) => End::Branch {
                taken: Site {
                    is_taken_edge: true,
                    ..site
                },
                next,
            },
            (Flow::Call(_), Some(callee)) => {
                let mut callers = std::iter::successors(Some(site.copy), |it| {
                    (*it > 0).then(|| self.copies[*it].caller)
                });
                if callers.any(|it| self.copies[it].callee == callee) {
                    End::Unliftable(Unlifted::NoSignature(
                        object.place_text(Place::internal(callee)),
                    ))
                } else {
                    let (copy, _) = self.copies.insert_full(InlinedCall {
                        caller: site.copy,
                        return_address: next.address,
                        callee,
                    });
                    End::Goto(Site {
                        copy,
                        ..site.at(callee)
                    })
                }
            }
            (Flow::Call(_), None) => {
                let is_noreturn = place
                    .and_then(|it| object.function_at(it))
                    .is_some_and(|it| input.never_returns(&it.name));
                End::Call((!is_last && !is_noreturn).then_some(next))
            }
        };
        (Some(instruction), end, flow == Flow::Next)
    }
}
