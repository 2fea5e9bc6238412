//! Runs one iteration of a loop with a variable for each value that it carries, to see how each
//! changes and what the loop touches.

use crate::ir::{BlockId, LoopId, Side, Terminator};
use crate::proof::simulation::{Layout, Position};
use crate::rung::smt::simulation::{
    Access, Arrival, Extent, Lane, ObjectSet, Pointees, Role, Simulator, Slot, Stop, Tags,
};
use crate::solver::words::{Effort, NAME_WIDTH, Substitution, Word};
use std::collections::BTreeMap;

/// How often an iteration is run again because it has done more than was allowed for.
const MAX_ROUNDS: usize = 4;
/// A frame with more extents than this keeps only their objects.
const MAX_EXTENTS: usize = 24;

/// A lane that may differ from one iteration to the next.
#[derive(Clone)]
pub struct Carried {
    pub slot: Slot,
    pub entry: Lane,
    /// The variables for it.
    pub at_head: Lane,
    /// What it is in the next iteration, over the variables.
    pub next: Lane,
    /// What each iteration adds to it, if that is always the same.
    pub step: Option<Word>,
    pub may_be_poison: bool,
    pub may_be_undef: bool,
    /// What it may point to, if its provenance changes.
    pub pointees: Option<Pointees>,
}

/// What a loop does besides computing values.
#[derive(Clone, Default, PartialEq)]
pub struct LoopEffects {
    pub frame: Vec<Extent>,
    pub escaped: ObjectSet,
    pub uninitialised: ObjectSet,
    pub has_events: bool,
    pub changes_epoch: bool,
}

pub struct Exploration {
    pub entry: Arrival,
    pub carried: Vec<Carried>,
    /// How many variables there were before. A word that predates them is the same in each iteration.
    pub start: u32,
    /// Where the iteration comes back to the cut.
    pub back: Option<Arrival>,
    /// The condition that the loop goes on.
    pub repeats: Word,
    /// The lanes that the iteration computes.
    pub computed: Vec<Lane>,
    /// The scalars that the code after the loop would compute, if it were left before this iteration.
    pub results: Vec<Lane>,
    pub accesses: Vec<Access>,
    pub effects: LoopEffects,
}

impl LoopEffects {
    /// Adds `extent` to the frame, without a location that differs between iterations.
    pub fn add_extent(&mut self, simulator: &Simulator<'_>, mut extent: Extent, start: u32) {
        extent.location = extent.location.filter(|it| {
            [it.provenance, it.address]
                .iter()
                .chain(&it.size)
                .all(|word| simulator.words.predates(*word, start))
        });
        if self.frame.len() >= MAX_EXTENTS {
            extent = Extent {
                location: None,
                tags: if self.frame.len() >= 2 * MAX_EXTENTS {
                    Tags::NONE
                } else {
                    extent.tags
                },
                ..extent
            };
        }
        if !self
            .frame
            .iter()
            .any(|it| simulator.extent_includes(it, &extent))
        {
            self.frame.push(extent);
        }
    }
}

/// One run from the cut of a loop back to it.
struct Lap {
    back: Option<Arrival>,
    exits: Vec<Arrival>,
    computed: Vec<Lane>,
}

fn run_block(
    simulator: &mut Simulator<'_>,
    layout: &Layout,
    arrival: &Arrival,
    computed: &mut Vec<Lane>,
) -> Result<Vec<Arrival>, Stop> {
    let successors =
        simulator.run_block(Role::Exploring, arrival, &layout.liveness, Effort::Quick)?;
    let block = &simulator.pair.functions()[arrival.side].blocks[arrival.block];
    if !successors.is_empty() || matches!(block.terminator, Terminator::Return(_)) {
        for &id in &block.body {
            computed.extend(simulator.value(id).unwrap_or_default());
        }
    }
    Ok(successors)
}

/// An inner loop is run once, with unknown values.
fn run_lap(
    simulator: &mut Simulator<'_>,
    layout: &Layout,
    id: LoopId,
    head: Arrival,
) -> Result<Lap, Stop> {
    let end = layout.position(1, head.block);
    let mut frontier = BTreeMap::from([(layout.position(0, head.block), vec![head])]);
    let mut lap = Lap {
        back: None,
        exits: Vec::new(),
        computed: Vec::new(),
    };
    while let Some((position, arrivals)) = frontier.pop_first() {
        let mut arrival = simulator.join(Role::Exploring, arrivals);
        if position == end {
            lap.back = Some(arrival);
            continue;
        } else if position.lap == Position::OUTSIDE {
            lap.exits.push(arrival);
            continue;
        } else if layout.loops.innermost[position.block]
            .is_some_and(|inner| inner != id && layout.loops.all[inner].header == position.block)
        {
            let name = simulator.words.variable("inner loop", NAME_WIDTH);
            let phis = arrival
                .values
                .iter_mut()
                .filter(|(value, _)| layout.loops.home[*value] == Some(position.block));
            for lane in phis.flat_map(|(_, value)| value) {
                lane.bits = simulator.words.apply(
                    "inner",
                    simulator.words.width(lane.bits),
                    &[lane.bits, name],
                );
            }
        }
        for successor in run_block(simulator, layout, &arrival, &mut lap.computed)? {
            let next = layout.position_after(Some(id), position.lap, successor.block);
            if next > position && (next <= end || next.lap == Position::OUTSIDE) {
                frontier.entry(next).or_default().push(successor);
            }
        }
    }
    Ok(lap)
}

fn lane_mut(arrival: &mut Arrival, slot: Slot) -> &mut Lane {
    let found = arrival.values.iter_mut().find(|(id, _)| *id == slot.id);
    &mut found.expect("a slot is live at its cut").1[slot.lane]
}

fn carried_lanes(
    simulator: &mut Simulator<'_>,
    layout: &Layout,
    id: LoopId,
    entry: &Arrival,
) -> Vec<Carried> {
    let function = simulator.pair.functions()[entry.side];
    let prime = if entry.side == Side::Target { "'" } else { "" };
    simulator.resume(entry.side, Role::Exploring, &entry.state);
    let mut carried = Vec::new();
    for (value, lanes) in entry
        .values
        .iter()
        .filter(|(value, _)| layout.loops.defines(id, *value))
    {
        for (at, &lane) in lanes.iter().enumerate() {
            let index = if lanes.len() > 1 {
                format!("[{at}]")
            } else {
                String::new()
            };
            let name = format!("%{}{prime}{index}", function.names[*value]);
            let bits = simulator
                .words
                .variable(&name, simulator.words.width(lane.bits));
            let poison = simulator.words.variable(format!("{name} is poison"), 1);
            let is_not_poison = simulator.words.not(lane.poison);
            let at_head = Lane {
                poison,
                provenance: lane.provenance,
                ..simulator.plain(bits)
            };
            carried.push(Carried {
                slot: Slot {
                    side: entry.side,
                    id: *value,
                    lane: at,
                },
                entry: lane,
                at_head,
                next: at_head,
                step: None,
                may_be_poison: !simulator.proves(is_not_poison, Effort::Quick),
                may_be_undef: !simulator.is_steady(lane),
                pointees: None,
            });
        }
    }
    carried
}

impl Carried {
    /// Lets the lane point to `pointees` too, with a new variable for its provenance.
    pub fn allow_pointees(&mut self, simulator: &mut Simulator<'_>, pointees: Pointees) {
        let all = self
            .pointees
            .unwrap_or(simulator.pointees(self.entry.provenance))
            .union(pointees);
        self.pointees = Some(all);
        self.at_head.provenance = simulator.new_provenance(all);
    }

    /// Takes note of the lane at the back edge. Returns whether the iteration must be run again.
    fn observe(&mut self, simulator: &mut Simulator<'_>, next: Lane) -> bool {
        let is_not_poison = simulator.words.not(next.poison);
        let becomes_poison = !self.may_be_poison && !simulator.proves(is_not_poison, Effort::Quick);
        let pointees = simulator.pointees(next.provenance);
        let moves = next.provenance != self.at_head.provenance
            && !self.pointees.is_some_and(|it| it.includes(pointees));
        self.next = next;
        self.may_be_poison |= becomes_poison;
        self.may_be_undef |= !simulator.is_steady(next);
        if moves {
            self.allow_pointees(simulator, pointees);
        }
        becomes_poison || moves
    }
}

/// `known` is what the opposite loop does, or is empty. `name` stands for the earlier iterations.
pub fn explore(
    simulator: &mut Simulator<'_>,
    layout: &Layout,
    id: LoopId,
    entry: &Arrival,
    known: &LoopEffects,
    start: u32,
    name: Word,
) -> Result<Exploration, Stop> {
    let mut exploration = Exploration {
        entry: entry.clone(),
        carried: carried_lanes(simulator, layout, id, entry),
        start,
        back: None,
        repeats: Word::FALSE,
        computed: Vec::new(),
        results: Vec::new(),
        accesses: Vec::new(),
        effects: known.clone(),
    };
    for _ in 0..MAX_ROUNDS {
        let checkpoint = simulator.checkpoint();
        let result = exploration.run_round(simulator, layout, id, name, &checkpoint);
        simulator.roll_back(&checkpoint);
        if !result? {
            break;
        }
    }
    exploration.find_steps(simulator);
    Ok(exploration)
}

impl Exploration {
    /// Returns whether another round is needed.
    fn run_round(
        &mut self,
        simulator: &mut Simulator<'_>,
        layout: &Layout,
        id: LoopId,
        name: Word,
        checkpoint: &crate::rung::smt::simulation::Checkpoint,
    ) -> Result<bool, Stop> {
        let mut head = self.entry.clone();
        head.state.escaped |= self.effects.escaped;
        head.state.uninitialised |= self.effects.uninitialised;
        simulator.forget_memory(&mut head, &self.effects.frame, name);
        for it in &self.carried {
            *lane_mut(&mut head, it.slot) = Lane {
                poison: if it.may_be_poison {
                    it.at_head.poison
                } else {
                    Word::FALSE
                },
                ..it.at_head
            };
        }
        let before = head.state.clone();
        let lap = run_lap(simulator, layout, id, head)?;
        self.computed = lap.computed;
        self.accesses = simulator.accesses_since(checkpoint).copied().collect();
        let earlier = self.effects.clone();
        if self.entry.side == Side::Source {
            for &(_, extent) in simulator.writes_since(checkpoint) {
                self.effects.add_extent(simulator, extent, self.start);
            }
        }
        let Some(mut back) = lap.back else {
            return Ok(false);
        };
        let [has_events, changes_epoch] = back.state.changes_since(&before);
        self.effects.has_events |= has_events;
        self.effects.changes_epoch |= changes_epoch;
        self.effects.escaped |= back.state.escaped & !before.escaped;
        self.effects.uninitialised |= back.state.uninitialised & !before.uninitialised;
        self.repeats = simulator.condition_given(before.path, back.state.path);
        simulator.resume(back.side, Role::Exploring, &back.state);
        let mut must_repeat = (&earlier.frame, earlier.escaped, earlier.uninitialised)
            != (
                &self.effects.frame,
                self.effects.escaped,
                self.effects.uninitialised,
            );
        for it in &mut self.carried {
            must_repeat |= it.observe(simulator, *lane_mut(&mut back, it.slot));
        }
        if self.entry.side == Side::Target && !must_repeat {
            self.results = lap
                .exits
                .into_iter()
                .flat_map(|exit| self.rewound_results(simulator, layout, exit))
                .collect();
        }
        self.back = Some(back);
        Ok(must_repeat)
    }

    /// What the first blocks after `exit` compute, if each lane is put back by one iteration. That is
    /// how the target sums up the lanes of a reduction.
    fn rewound_results(
        &self,
        simulator: &mut Simulator<'_>,
        layout: &Layout,
        mut exit: Arrival,
    ) -> Vec<Lane> {
        let mut is_rewound = false;
        for lane in exit.values.iter_mut().flat_map(|(_, value)| value) {
            if let Some(it) = self
                .carried
                .iter()
                .find(|it| it.next == *lane && !simulator.words.predates(lane.bits, self.start))
            {
                (*lane, is_rewound) = (it.at_head, true);
            }
        }
        let mut results = Vec::new();
        let mut next: Option<BlockId> = is_rewound.then_some(exit.block);
        for _ in 0..2 {
            let successors = next
                .and_then(|_| run_block(simulator, layout, &exit, &mut results).ok())
                .unwrap_or_default();
            next = None;
            if let [only] = &successors[..] {
                (next, exit) = (Some(only.block), only.clone());
            }
        }
        results
    }

    fn find_steps(&mut self, simulator: &mut Simulator<'_>) {
        let mut unchanged = Substitution::default();
        for it in self
            .carried
            .iter()
            .filter(|it| it.next.bits == it.at_head.bits)
        {
            unchanged.insert(it.at_head.bits, it.entry.bits);
        }
        for it in &mut self.carried {
            let step = simulator.words.subtract(it.next.bits, it.at_head.bits);
            let step = unchanged.apply(&mut simulator.words, step);
            it.step =
                (simulator.words.predates(step, self.start) && !it.may_be_undef).then_some(step);
        }
    }

    /// Replaces the bits of each carried lane by `image` of it.
    pub fn substitution(&self, mut image: impl FnMut(&Carried) -> Word) -> Substitution {
        let mut substitution = Substitution::default();
        self.carried
            .iter()
            .for_each(|it| substitution.insert(it.at_head.bits, image(it)));
        substitution
    }
}
