//! Checks the normal form of words, and the solver for them, against evaluation of seeded random terms.

use super::tests::random_term;
use super::*;
use crate::solver::terms::Program;
use crate::solver::words::{Effort, Facts, Lowering, Path, Query, Scope, Word, Words};
use fastrand::Rng;
use rustc_hash::FxHashMap;

const WIDTH: u32 = 4;

/// Random terms over two variables, and the same as words.
struct Sample {
    terms: Terms,
    variables: [Term; 2],
    roots: Vec<Term>,
    words: Words,
    images: FxHashMap<Term, Word>,
}

impl Sample {
    fn new(rng: &mut Rng, widths: &[u32], depth: u32) -> Sample {
        let (mut terms, mut words) = (Terms::new(false), Words::default());
        let variables = ["x", "y"].map(|name| terms.variable(name.into(), WIDTH));
        let roots = Vec::from_iter(
            widths
                .iter()
                .map(|width| random_term(&mut terms, rng, &variables, *width, depth)),
        );
        let mut images = FxHashMap::from_iter(variables.map(|it| (it, words.variable("", WIDTH))));
        words
            .import(&terms, &terms.cone(&roots), &mut images)
            .unwrap();
        Sample {
            terms,
            variables,
            roots,
            words,
            images,
        }
    }

    /// The values of `roots` on each assignment of `variables`.
    fn table(&self, variables: [Term; 2], roots: &[Term]) -> Vec<Vec<u128>> {
        let mut program = Program::new(&self.terms, &[roots, &variables].concat());
        let row = |assignment: u32| {
            program.set(variables[0], (assignment % 16).into());
            program.set(variables[1], (assignment / 16).into());
            let run = program.run();
            roots
                .iter()
                .map(|root| run.value(*root).try_into().unwrap())
                .collect()
        };
        (0..256).map(row).collect()
    }
}

#[test]
fn a_word_means_what_its_term_does() {
    for seed in 0..4000 {
        let mut rng = Rng::with_seed(seed);
        let width = rng.choice([1, 1, 3, 4, 4, 7]).unwrap();
        let mut sample = Sample::new(&mut rng, &[width], 2 + seed as u32 % 3);
        let word = sample.images[&sample.roots[0]];
        let mut lowering = Lowering::default();
        let [x, y, lowered] = [
            sample.images[&sample.variables[0]],
            sample.images[&sample.variables[1]],
            word,
        ]
        .map(|it| lowering.lower(&sample.words, &mut sample.terms, it));
        let expected = sample.table(sample.variables, &sample.roots);
        assert_eq!(sample.table([x, y], &[lowered]), expected, "seed {seed}");
        let possible = sample.words.possible_bits(word);
        assert!(
            expected.iter().all(|row| row[0] & !possible == 0),
            "seed {seed}"
        );
    }
}

#[test]
fn only_a_goal_that_follows_from_the_facts_is_proved() {
    let (mut valid, mut proved) = (0, 0);
    for seed in 0..3000 {
        let mut rng = Rng::with_seed(seed);
        let mut sample = Sample::new(&mut rng, &[1; 5], 1 + seed as u32 % 3);
        let [goal, on_path, fact, off_path, other_fact] =
            [0, 1, 2, 3, 4].map(|at| sample.images[&sample.roots[at]]);
        let holds = |row: &Vec<u128>| {
            row[0] == 1 || row[1] == 0 || row[2] == 0 || row[3] == 1 && row[4] == 0
        };
        let is_valid = sample
            .table(sample.variables, &sample.roots)
            .iter()
            .all(holds);
        let (words, mut facts) = (&mut sample.words, Facts::default());
        let [path, other] = [on_path, off_path].map(|it| facts.child(words, Path::ROOT, it));
        facts.assume(words, path, Word::TRUE, fact);
        facts.assume(words, other, Word::TRUE, other_fact);
        let mut stats = Stats::default();
        let effort = [Effort::Logic, Effort::Quick, Effort::Cases, Effort::Bits][seed as usize % 4];
        let scope = Scope {
            path,
            premise: Word::TRUE,
        };
        let query = Query {
            scope,
            assumed: Word::TRUE,
            goal,
            effort,
            purpose: "",
        };
        let is_proved = Solver::new(true, 1, &mut stats).proves(
            words,
            &mut facts,
            query,
            &Budget::of_steps(1 << 20),
        );
        assert!(is_valid || !is_proved, "seed {seed}");
        valid += u32::from(is_valid);
        proved += u32::from(is_proved);
    }
    assert!(2 * proved > valid, "{proved} of {valid}");
}
