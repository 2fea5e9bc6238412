//! The condition under which a target fails to refine a source, and the lead that a solution to it gives.

use super::parts::{self, Outline, Part};
use super::witness::{Problem, Refutation};
use crate::ir::{Function, Pair, Scalar};
use crate::rung::evidence::{Behaviour, Candidate, Hints, Input};
use crate::rung::smt::encode::{
    ApproximationGuard, Choice, EncodedFunction, Failure, Float, Inputs, Origin, Outside, Setting,
    as_nan_choice,
};
use crate::rung::smt::violations::Violation;
use crate::rung::smt::violations::{self, Cut, Violations};
use crate::runtime::budget::Budget;
use crate::solver::Reason;
use crate::solver::decide::Solver;
use crate::solver::terms::{FALSE, Layout, Operator, Program, TRUE, Term, Terms, fold};
use rustc_hash::{FxHashMap, FxHashSet};
use std::time::Instant;

impl From<Reason> for Failure {
    fn from(reason: Reason) -> Failure {
        match reason {
            Reason::Exhausted | Reason::Inconclusive => Failure::Exhausted,
            Reason::OutOfMemory => Failure::OutOfMemory,
            Reason::Approximation => Failure::Approximation,
        }
    }
}

/// Two functions encoded over the same inputs.
pub struct Comparison<'a> {
    pub inputs: &'a Inputs,
    functions: [&'a Function; 2],
    source: EncodedFunction,
    target: EncodedFunction,
    /// For each lane of the result, its layout if it is a float.
    layouts: Vec<Option<Layout>>,
}

/// What a counterexample must meet.
#[derive(Clone)]
struct Question {
    /// What must hold of the source.
    given: Term,
    /// The ways in which the target can then fail.
    groups: Vec<Vec<Violation>>,
    /// A solution is surely a counterexample.
    is_sure: bool,
    /// The target's claims, which are not among the groups.
    claims: Vec<ApproximationGuard>,
    /// What a solution may rest on.
    approximation_guards: Vec<ApproximationGuard>,
}

impl EncodedFunction {
    fn roots(&self, lanes: &[usize]) -> Vec<Term> {
        let results = lanes
            .iter()
            .flat_map(|at| [self.result[*at].bits, self.result[*at].poison]);
        results
            .chain([self.undefined, self.traps, self.cut])
            .collect()
    }

    /// The ways in which a source can allow a target's result: by giving it, or by being poison or undefined.
    fn aims(&self, lanes: &[usize], target: Option<&EncodedFunction>) -> Vec<(Term, Term)> {
        let excuses = lanes
            .iter()
            .map(|at| self.result[*at].poison)
            .chain([self.undefined])
            .map(|excuse| (excuse, TRUE));
        let results = target.into_iter().flat_map(|own| {
            lanes
                .iter()
                .map(|at| (self.result[*at].bits, own.result[*at].bits))
        });
        results.chain(excuses).collect()
    }

    fn mentions_any(&self, terms: &Terms, root: Term) -> bool {
        let mentioned = terms.reachable(&[root], |term| terms.mentions_choice(term));
        self.choices
            .iter()
            .any(|own| mentioned.binary_search(&own.variable).is_ok())
    }

    pub fn mentions_fixed(&self, terms: &Terms, roots: &[Term]) -> bool {
        let mentioned = terms.reachable(roots, |term| terms.mentions_choice(term));
        self.choices
            .iter()
            .any(|own| own.is_fixed && mentioned.binary_search(&own.variable).is_ok())
    }

    /// Takes the first read of each argument to be the argument's own value, which is unused when it is undef.
    ///
    /// A target that reads each argument once then gives the very query that was proved without undef. This moves
    /// those reads outside the source's fixed choices, so it is sound only when the source has none.
    fn identify_first_reads(
        &mut self,
        terms: &mut Terms,
        inputs: &Inputs,
        ways: &mut [Vec<Violation>],
    ) -> FxHashMap<Term, Term> {
        let arguments = self
            .first_reads
            .iter()
            .filter(|(origin, _)| matches!(origin, Origin::Argument(_)));
        let map: FxHashMap<Term, Term> = arguments
            .map(|(origin, read)| (*read, inputs.representative(terms, *origin)))
            .collect();
        let results = self
            .result
            .iter_mut()
            .flat_map(|lane| [&mut lane.bits, &mut lane.poison]);
        let places: Vec<&mut Term> = results
            .chain([&mut self.undefined, &mut self.traps, &mut self.cut])
            .chain(self.computed.iter_mut().map(|(_, bits)| bits))
            .chain(self.chosen.iter_mut().map(|(_, bits)| bits))
            .chain(ways.iter_mut().flatten().map(|(way, _)| way))
            .collect();
        let mut roots: Vec<Term> = places.iter().map(|place| **place).collect();
        terms.replace_choices(&mut roots, map.clone());
        places
            .into_iter()
            .zip(roots)
            .for_each(|(place, root)| *place = root);
        map
    }
}

impl<'a> Comparison<'a> {
    pub fn new(
        solver: &mut Solver<'_>,
        setting: Setting<'a>,
        [source, target]: [&'a Function; 2],
    ) -> Result<Comparison<'a>, Failure> {
        let (start, functions) = (Instant::now(), [source, target]);
        let layouts: Vec<Option<Layout>> = source
            .result
            .scalars()
            .iter()
            .map(|ty| ty.format().map(Layout::from))
            .collect();
        let target = setting.target(&mut solver.terms, target)?;
        let source = setting.source(&mut solver.terms, source, Some(&target))?;
        solver.stats.record("encoding", start);
        solver.has_objects = source
            .world
            .as_ref()
            .is_some_and(|own| !own.1.has_no_objects());
        Ok(Comparison {
            inputs: setting.inputs,
            functions,
            source,
            target,
            layouts,
        })
    }

    pub fn may_be_cut(&self) -> bool {
        self.source.cut != FALSE || self.target.cut != FALSE
    }

    pub fn bound(&self, pair: &Pair, iterations: u32) -> crate::search::symbolic::Bound {
        let unreached = |function: &Function, own: &EncodedFunction| {
            let blocks = crate::ir::BlockOrder::of(function)
                .blocks
                .into_iter()
                .filter(|block| !own.visited[*block]);
            blocks
                .map(|block| format!("%{}", function.labels[block]))
                .collect()
        };
        crate::search::symbolic::Bound {
            iterations,
            unreached: [
                unreached(&pair.source, &self.source),
                unreached(&pair.target, &self.target),
            ],
            is_certain: [self.source.cut, self.target.cut].contains(&TRUE),
            induction_failure: None,
        }
    }

    pub fn is_approximate(&self) -> bool {
        self.source.is_approximate || self.target.is_approximate
    }

    fn outside(&self) -> Option<&Outside> {
        self.source.world.as_ref().map(|own| &own.1)
    }

    /// Whether a counterexample may owe something to a world that cannot be.
    pub fn is_coarse(&self) -> bool {
        self.outside().is_some_and(|own| own.is_coarse)
    }

    /// The lanes that the ways name are added to the two results.
    fn question(
        &self,
        terms: &mut Terms,
        [source, target]: [&mut EncodedFunction; 2],
        cut: Cut,
    ) -> Question {
        let Some((own, other)) = self
            .source
            .world
            .as_ref()
            .zip(self.target.world.as_ref())
            .map(|(own, other)| (&own.0, &other.0))
        else {
            let (given, ways) = violation(terms, source, target, cut);
            return Question {
                given,
                groups: vec![ways],
                is_sure: true,
                claims: Vec::new(),
                approximation_guards: Vec::new(),
            };
        };
        let mut violations = Violations::new(
            terms,
            self.functions[0],
            [(source, own), (target, other)],
            cut,
        );
        let mut given = terms.not(source.undefined);
        let may_foresee = source.mentions_fixed(terms, &[source.undefined])
            && source.mentions_fixed(terms, &violations::shown(own));
        if may_foresee {
            let early = violations.fails_early(terms, (source, own), other);
            (given, _) = (
                terms.any(&[given, early]),
                violations.groups.push(vec![(early, None)]),
            );
        }
        // Every other way has been ruled out, for the runs that end within the bound.
        if cut == Cut::Fails && !source.mentions_any(terms, source.cut) {
            violations.groups = vec![vec![(terms.any(&[source.cut, target.cut]), None)]];
            violations.claims.clear();
        }
        let ends = if cut == Cut::Excused {
            terms.not(source.cut)
        } else {
            TRUE
        };
        (source.result, target.result) = violations.lanes.into_iter().unzip();
        let is_doubted = violations.has_doubt || own.is_approximate || other.is_approximate;
        let is_sure = !(may_foresee || is_doubted || violations::differ_in_claims(own, other));
        let Violations {
            groups,
            claims,
            approximation_guards,
            ..
        } = violations;
        Question {
            given: terms.all(&[given, ends]),
            groups,
            is_sure,
            claims,
            approximation_guards,
        }
    }

    /// Looks for an input that satisfies `assumed` and breaks refinement.
    pub fn refute(
        &self,
        solver: &mut Solver<'_>,
        assumed: Term,
        cut: Cut,
        budget: &Budget,
    ) -> Result<Option<Candidate>, Failure> {
        let (mut source, mut target) = (self.source.clone(), self.target.clone());
        let question = self.question(&mut solver.terms, [&mut source, &mut target], cut);
        let candidate = self.answer(
            solver,
            (&source, target.clone()),
            question.clone(),
            (assumed, cut),
            budget,
        )?;
        if candidate.is_some() || question.claims.is_empty() {
            return Ok(candidate);
        }
        // A fixed choice of the source must answer the claims together with all the rest.
        let conditions: Vec<Term> = question
            .claims
            .iter()
            .map(|doubt| doubt.condition)
            .chain([source.undefined])
            .collect();
        let mut groups = if source.mentions_fixed(&solver.terms, &conditions) {
            question.groups
        } else {
            Vec::new()
        };
        groups.extend(
            question
                .claims
                .iter()
                .map(|doubt| vec![(doubt.condition, None)]),
        );
        let question = Question {
            groups,
            is_sure: false,
            approximation_guards: question.claims,
            claims: Vec::new(),
            ..question
        };
        self.answer(solver, (&source, target), question, (assumed, cut), budget)
    }

    fn answer(
        &self,
        solver: &mut Solver<'_>,
        (source, mut target): (&EncodedFunction, EncodedFunction),
        Question {
            given,
            mut groups,
            mut is_sure,
            approximation_guards,
            ..
        }: Question,
        (assumed, cut): (Term, Cut),
        budget: &Budget,
    ) -> Result<Option<Candidate>, Failure> {
        let (terms, unaliased) = (&mut solver.terms, target.clone());
        let ways = groups
            .iter()
            .flatten()
            .map(|(way, _)| *way)
            .filter(|_| self.outside().is_some());
        let roots: Vec<Term> = ways
            .chain(source.roots(&(0..source.result.len()).collect::<Vec<usize>>()))
            .collect();
        let mut aliases: FxHashMap<Term, Term> = FxHashMap::default();
        if source.mentions_fixed(terms, &roots) {
            // One fixed choice must answer every group. They then share their reads too, which the source need not.
            is_sure &= groups.len() == 1 || source.choices.iter().all(|own| own.is_fixed);
            groups = vec![groups.concat()];
        } else {
            aliases = target.identify_first_reads(terms, self.inputs, &mut groups);
        }
        let given = terms.all(&[assumed, given]);
        let solve = |solver: &mut Solver<'_>, goal: Term, part: &Part| {
            let terms = &mut solver.terms;
            let facts = self
                .outside()
                .filter(|_| goal != FALSE)
                .map_or(TRUE, |own| own.facts(terms, goal));
            let goal = terms.conjunction(&[facts, goal]);
            // The search for witnesses is exact only if what the source chooses is no question to the world.
            let asks_world = self.outside().is_some()
                && terms.needs_abstraction(goal)
                && source.mentions_any(terms, goal);
            let is_approximate = self.is_approximate() || asks_world;
            // A lead cannot say which bits of an argument are undef.
            let is_sure = is_sure && !self.inputs.are_partly_undef;
            let problem = Problem {
                purpose: if cut == Cut::Excused {
                    "refinement"
                } else {
                    "loop-bound"
                },
                goal,
                inputs: self.inputs,
                source: source.choices.clone(),
                target: target.choices.clone(),
                aliases: aliases.clone(),
                aims: source.aims(&part.lanes, Some(&target)),
                roots: [source.roots(&part.lanes), unaliased.roots(&part.lanes)],
                suggestions: self.suggestions(terms, &target, part),
                is_approximate,
            };
            Ok(problem
                .solve(solver, budget)?
                .map(|points| (goal, points, is_sure && !is_approximate)))
        };
        let (roles, mut proved) = (
            parts::roles([&source.choices, &target.choices], self.inputs),
            FxHashSet::<Outline>::default(),
        );
        // Where inputs are partly undef, a read may copy only those of its own origin.
        let has_outlines = source.result.len() > 1
            && !self.inputs.are_partly_undef
            && self.outside().is_none_or(Outside::has_no_objects);
        let mut failure = None;
        for (part, goals) in self.parts(terms, given, groups) {
            let outline = has_outlines.then(|| parts::outline(&solver.terms, goals[0], &roles));
            if outline.as_ref().is_some_and(|own| proved.contains(own)) {
                continue;
            }
            let answer = match solve(solver, goals[0], &part) {
                Ok(None) => Ok(None).inspect(|_| proved.extend(outline)),
                Ok(Some(_)) | Err(Failure::Approximation) if goals[0] != goals[1] => {
                    solve(solver, goals[1], &part)
                }
                answer => answer,
            };
            match answer {
                Ok(None) => {}
                Ok(Some((goal, points, is_sure))) => {
                    let mut candidate =
                        self.candidate(&mut solver.terms, &target, (goal, &points), is_sure);
                    candidate.hints.approximation =
                        first_that_holds(&solver.terms, &approximation_guards, &points)
                            .map(|doubt| doubt.approximation(self.functions));
                    return Ok(Some(candidate));
                }
                Err(Failure::Approximation) => failure = Some(Failure::Approximation),
                Err(other) => return Err(other),
            }
        }
        failure.map_or(Ok(None), Err)
    }

    /// Each part with two goals. The first leaves out the facts of `given` that are about other parts alone.
    fn parts(
        &self,
        terms: &mut Terms,
        given: Term,
        mut groups: Vec<Vec<Violation>>,
    ) -> Vec<(Part, [Term; 2])> {
        let whole = |terms: &mut Terms, ways: &[Violation], lanes: Vec<usize>| {
            let fails = terms.any(&ways.iter().map(|(way, _)| *way).collect::<Vec<Term>>());
            (
                Part {
                    lanes,
                    ..Part::default()
                },
                [terms.all(&[given, fails]); 2],
            )
        };
        if self.outside().is_none() && self.source.result.len() <= 1 {
            return vec![whole(
                terms,
                &groups[0],
                (0..self.source.result.len()).collect(),
            )];
        } else if self.outside().is_none() {
            let (undefined, _) = groups[0].remove(0);
            groups[0].extend(
                terms
                    .conjuncts(undefined, false)
                    .into_iter()
                    .map(|fact| (terms.not(fact), None))
                    .collect::<Vec<Violation>>(),
            );
        }
        groups
            .iter_mut()
            .for_each(|ways| ways.retain(|(way, _)| *way != FALSE));
        if self.outside().is_some_and(|own| !own.has_no_objects()) {
            // What is known of memory bears on all the ways alike, so those that the source has no say in go together.
            let (open, settled): (Vec<Vec<Violation>>, Vec<Vec<Violation>>) =
                groups.into_iter().partition(|ways| {
                    ways.iter()
                        .any(|(way, _)| self.source.mentions_any(terms, *way))
                });
            let lanes = |ways: &[Violation]| {
                ways.iter()
                    .filter_map(|(_, lane)| *lane)
                    .collect::<Vec<usize>>()
            };
            return [settled.concat()]
                .into_iter()
                .chain(open)
                .map(|ways| whole(terms, &ways, lanes(&ways)))
                .collect();
        }
        let facts: Vec<(Term, Vec<Term>)> = terms
            .conjuncts(given, true)
            .into_iter()
            .map(|fact| (fact, terms.unknowns(&[fact])))
            .collect();
        let parts: Vec<Part> = groups
            .into_iter()
            .flat_map(|ways| parts::split(terms, ways, &self.source.choices))
            .collect();
        let with_goals = |part: Part| {
            let is_about_it = |own: &[Term]| {
                own.is_empty() || own.iter().any(|unknown| part.unknowns.contains(unknown))
            };
            let mut own: Vec<Term> = facts
                .iter()
                .filter(|(_, own)| is_about_it(own))
                .map(|(fact, _)| *fact)
                .collect();
            let (has_all, fails) = (own.len() == facts.len(), terms.any(&part.ways));
            own.push(fails);
            let narrow = terms.all(&own);
            (
                part,
                [
                    narrow,
                    if has_all {
                        narrow
                    } else {
                        terms.all(&[given, fails])
                    },
                ],
            )
        };
        parts.into_iter().map(with_goals).collect()
    }

    /// Terms of the target for the source's choices to copy: its result, for a float with either sign, and then its
    /// other values.
    fn suggestions(&self, terms: &mut Terms, target: &EncodedFunction, part: &Part) -> Vec<Term> {
        let mut found: Vec<Term> = part
            .lanes
            .iter()
            .map(|at| target.result[*at].bits)
            .collect();
        let is_wanted =
            |choice: &Choice, layout: &Layout| choice.origin == Origin::Liberty(layout.width);
        let wanted = crate::ir::Format::ALL
            .map(Layout::from)
            .into_iter()
            .filter(|own| {
                self.source
                    .choices
                    .iter()
                    .any(|choice| is_wanted(choice, own))
            });
        for (bits, layout) in part
            .lanes
            .iter()
            .filter_map(|at| Some((target.result[*at].bits, (*self.layouts.get(*at)?)?)))
        {
            let sign = terms.constant(layout.width, fold::power(layout.width - 1));
            for bits in [bits, terms.binary(Operator::Xor, bits, sign)] {
                found.extend([bits, terms.extract(layout.width - 1, 1, bits)]);
                let float = |layout: Layout| Float {
                    bits,
                    layout: Some(layout),
                };
                found.extend(
                    wanted
                        .clone()
                        .map(|other| as_nan_choice(terms, float(layout), float(other))),
                );
            }
        }
        let cone = terms.cone(&part.ways);
        let computed = target.computed.iter().rev().map(|(_, bits)| *bits);
        found.extend(computed.filter(|bits| cone.is_empty() || cone.binary_search(bits).is_ok()));
        found
    }

    fn candidate(
        &self,
        terms: &mut Terms,
        target: &EncodedFunction,
        (goal, refutation): (Term, &Refutation),
        is_sure: bool,
    ) -> Candidate {
        let reads = || {
            target
                .choices
                .iter()
                .filter(|choice| !matches!(choice.origin, Origin::Liberty(_) | Origin::Probe(_)))
        };
        let mut chosen: Vec<Term> = reads().map(|choice| choice.variable).collect();
        chosen.extend(reads().map(|choice| self.inputs.representative(terms, choice.origin)));
        let inputs = self
            .inputs
            .lanes
            .iter()
            .flat_map(|lane| [lane.bits, lane.poison, lane.undef]);
        let frozen = target.chosen.iter().map(|(_, bits)| *bits);
        let mut program = Program::new(
            terms,
            &inputs
                .chain(frozen)
                .chain(chosen.clone())
                .chain(target.roots(&(0..target.result.len()).collect::<Vec<usize>>()))
                .collect::<Vec<Term>>(),
        );
        let (mut hints, mut results, mut ending) = (Hints::default(), Vec::new(), None);
        for point in refutation {
            let run = program.load(point).run();
            hints.undef.extend(
                chosen
                    .iter()
                    .map(|term| (terms.width(*term), run.value(*term).clone())),
            );
            let scalar = |bits: Term, poison: Term| {
                if run.holds(poison) {
                    Scalar::Poison
                } else {
                    Scalar::Int(run.value(bits).clone())
                }
            };
            results.push(
                target
                    .result
                    .iter()
                    .map(|lane| scalar(lane.bits, lane.poison))
                    .collect(),
            );
            let endings = [
                (target.undefined, Behaviour::Undefined),
                (target.traps, Behaviour::Traps),
            ];
            ending = ending.or(endings
                .into_iter()
                .find(|(condition, _)| run.holds(*condition))
                .map(|(_, behaviour)| behaviour));
        }
        hints.chosen = target
            .chosen
            .iter()
            .map(|(id, bits)| (*id, program.value(*bits).clone()))
            .collect();
        let ending = self.outside().map(|_| Behaviour::Differs).or(ending);
        hints.behaviour = is_sure.then(|| ending.unwrap_or(Behaviour::Returns(results)));
        let environment = self
            .outside()
            .zip(refutation.last())
            .map(|(own, point)| own.world(terms, goal, point));
        let input = self.inputs.lanes.iter().map(|lane| {
            match (program.holds(lane.poison), program.holds(lane.undef)) {
                (true, _) => Scalar::Poison,
                (_, true) => Scalar::Undef,
                _ => Scalar::Int(program.value(lane.bits).clone()),
            }
        });
        Candidate {
            input: input.collect(),
            environment: environment.unwrap_or_default(),
            hints,
        }
    }
}

fn first_that_holds<'d>(
    terms: &Terms,
    approximation_guards: &'d [ApproximationGuard],
    refutation: &Refutation,
) -> Option<&'d ApproximationGuard> {
    let mut program = Program::new(
        terms,
        &approximation_guards
            .iter()
            .map(|doubt| doubt.condition)
            .collect::<Vec<Term>>(),
    );
    let run = program.load(refutation.last()?).run();
    approximation_guards
        .iter()
        .find(|doubt| run.holds(doubt.condition))
}

/// What must hold of the source, and the ways in which the target can then fail. The first is undefined behaviour.
fn violation(
    terms: &mut Terms,
    source: &EncodedFunction,
    target: &EncodedFunction,
    cut: Cut,
) -> (Term, Vec<Violation>) {
    let [defined, source_ends, target_ends, returns] =
        [source.undefined, source.cut, target.cut, source.traps].map(|term| terms.not(term));
    let (given, ends, is_cut) = match cut {
        Cut::Fails => (defined, TRUE, terms.any(&[source.cut, target.cut])),
        Cut::Excused => (terms.all(&[defined, source_ends]), target_ends, FALSE),
    };
    let traps_differ = terms.distinct(source.traps, target.traps);
    let mut ways = vec![
        (target.undefined, None),
        (is_cut, None),
        (terms.all(&[ends, traps_differ]), None),
    ];
    for (at, (own, other)) in source.result.iter().zip(&target.result).enumerate() {
        let (demanded, differs) = (terms.not(own.poison), terms.distinct(own.bits, other.bits));
        let wrong = terms.any(&[other.poison, differs]);
        ways.push((terms.all(&[ends, returns, demanded, wrong]), Some(at)));
    }
    (given, ways)
}

/// Whether on every input some run of `source` is undefined or wholly poison, or is cut if that is excused.
pub fn is_vacuous(
    solver: &mut Solver<'_>,
    setting: Setting<'_>,
    source: &Function,
    cut: Cut,
) -> Result<bool, Failure> {
    let terms = &mut solver.terms;
    let source = setting.source(terms, source, None)?;
    let mut excuses: Vec<Term> = source.result.iter().map(|lane| lane.poison).collect();
    excuses.extend([source.traps, source.cut].map(|condition| terms.not(condition)));
    // A function that calls or stores still has that to show.
    let poison = if source.result.is_empty() || source.world.is_some() {
        FALSE
    } else {
        terms.all(&excuses)
    };
    let excused = terms.any(&[
        source.undefined,
        poison,
        if cut == Cut::Excused {
            source.cut
        } else {
            FALSE
        },
    ]);
    let every: Vec<usize> = (0..source.result.len()).collect();
    let (goal, has_objects) = (
        terms.not(excused),
        source
            .world
            .as_ref()
            .is_some_and(|own| !own.1.has_no_objects()),
    );
    let facts = source
        .world
        .as_ref()
        .map_or(TRUE, |own| own.1.facts(terms, goal));
    let problem = Problem {
        purpose: "vacuity",
        goal: terms.conjunction(&[facts, goal]),
        inputs: setting.inputs,
        roots: [source.roots(&every), Vec::new()],
        aims: source.aims(&every, None),
        source: source.choices,
        target: Vec::new(),
        aliases: Default::default(),
        suggestions: Vec::new(),
        is_approximate: source.world.is_some(),
    };
    solver.has_objects = has_objects;
    Ok(problem.solve(solver, setting.budget)?.is_none())
}

/// The condition that the input differs from each of `excluded`, in a lane that is used.
pub fn other_than(terms: &mut Terms, inputs: &Inputs, pair: &Pair, excluded: &[Input]) -> Term {
    let unused = if excluded.is_empty() {
        Vec::new()
    } else {
        pair.unused_lanes().collect()
    };
    let mut conditions = Vec::new();
    for input in excluded {
        let mut differences = Vec::new();
        let lanes = inputs
            .lanes
            .iter()
            .zip(Inputs::given(terms, &pair.source, input).lanes)
            .enumerate();
        for (_, (lane, given)) in lanes.filter(|(at, _)| !unused.contains(at)) {
            differences.push(terms.distinct(lane.poison, given.poison));
            differences
                .extend((given.poison == FALSE).then(|| terms.distinct(lane.undef, given.undef)));
            differences.extend(
                (given.poison == FALSE && given.undef == FALSE)
                    .then(|| terms.distinct(lane.bits, given.bits)),
            );
        }
        conditions.push(terms.any(&differences));
    }
    terms.all(&conditions)
}
