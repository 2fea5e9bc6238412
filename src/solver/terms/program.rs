//! Evaluates terms under an assignment of their variables.

use super::{Operator, Term, Terms, fold};
use dashu_int::UBig;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::rc::Rc;

/// About how many bit-vector operations make one step of a budget.
const OPERATIONS_PER_STEP: u64 = 32;
/// A float operator or an uninterpreted function costs about this many more operations.
const ABSTRACT_OPERATION_COST: usize = 16;

/// Values for variables. A variable that is left out is zero.
///
/// An application of an uninterpreted function may be given a value too. That value is ignored if
/// an earlier application of the function had equal operands, so the function stays a function.
pub type Assignment = FxHashMap<Term, UBig>;

struct Instruction {
    operator: Operator,
    width: u32,
    /// The width of the first operand.
    operand_width: u32,
    /// The slots of the operands, and of the result.
    operands: SmallVec<[usize; 3]>,
    slot: usize,
}

/// Terms compiled to a list of instructions, to be evaluated many times. Clones share the list.
#[derive(Clone)]
pub struct Program {
    instructions: Rc<[Instruction]>,
    /// The index of each term in `values`.
    slots: Rc<FxHashMap<Term, usize>>,
    variables: Rc<[Term]>,
    values: Vec<UBig>,
    /// How many instructions are float operators or uninterpreted functions.
    abstract_count: usize,
    /// The loaded assignment by slot, from which applications take their values.
    assigned: FxHashMap<usize, UBig>,
}

impl Program {
    /// Compiles `roots` and all their subterms.
    pub fn new(terms: &Terms, roots: &[Term]) -> Program {
        let cone = terms.cone(roots);
        let slots: FxHashMap<Term, usize> = cone.iter().copied().zip(0..).collect();
        let values = cone
            .iter()
            .map(|term| terms.value(*term).cloned().unwrap_or_default())
            .collect();
        let (variables, operations): (Vec<Term>, Vec<Term>) = cone
            .into_iter()
            .filter(|term| terms.value(*term).is_none())
            .partition(|term| terms[*term].operator.is_variable());
        let abstract_count = operations
            .iter()
            .filter(|term| terms[**term].operator.is_abstract())
            .count();
        let compile = |term: Term| {
            let node = &terms[term];
            Instruction {
                operator: node.operator,
                width: node.width,
                operand_width: terms.width(node.operands[0]),
                operands: node.operands.iter().map(|operand| slots[operand]).collect(),
                slot: slots[&term],
            }
        };
        Program {
            instructions: operations.into_iter().map(compile).collect(),
            slots: slots.into(),
            variables: variables.into(),
            values,
            abstract_count,
            assigned: FxHashMap::default(),
        }
    }

    /// About how many steps of a budget one run takes.
    pub fn cost(&self) -> u64 {
        let operations = self.instructions.len() + ABSTRACT_OPERATION_COST * self.abstract_count;
        1 + operations as u64 / OPERATIONS_PER_STEP
    }

    /// Sets one variable for the next run. It is ignored if the program does not use it.
    pub fn set(&mut self, variable: Term, bits: UBig) {
        if let Some(slot) = self.slots.get(&variable) {
            self.values[*slot] = bits;
        }
    }

    /// Sets every variable for the next run.
    pub fn load(&mut self, assignment: &Assignment) -> &mut Program {
        for variable in self.variables.iter() {
            let bits = assignment.get(variable).cloned().unwrap_or_default();
            self.values[self.slots[variable]] = bits;
        }
        if self.abstract_count > 0 {
            self.assigned = assignment
                .iter()
                .filter_map(|(term, bits)| Some((*self.slots.get(term)?, bits.clone())))
                .collect();
        }
        self
    }

    pub fn run(&mut self) -> &Program {
        // The result of each function so far, by its width and its operands.
        let mut applied: FxHashMap<(Operator, u32, [UBig; 3]), UBig> = FxHashMap::default();
        for instruction in self.instructions.iter() {
            let &Instruction {
                operator,
                width,
                operand_width,
                ref operands,
                slot,
            } = instruction;
            // The last operand is repeated to make three, which avoids an allocation.
            let operand = |index: usize| &self.values[operands[index.min(operands.len() - 1)]];
            let padded = [operand(0), operand(1), operand(2)];
            let compute = || fold::apply(operator, width, operand_width, &padded[..operands.len()]);
            self.values[slot] = match operator {
                Operator::Apply(_) => applied
                    .entry((operator, width, padded.map(UBig::clone)))
                    .or_insert_with(|| self.assigned.get(&slot).cloned().unwrap_or_else(compute))
                    .clone(),
                _ => compute(),
            };
        }
        self
    }

    /// The value in the last run of a term that the program contains.
    pub fn value(&self, term: Term) -> &UBig {
        &self.values[self.slots[&term]]
    }

    pub fn holds(&self, condition: Term) -> bool {
        self.value(condition).is_one()
    }
}

impl Terms {
    /// Evaluates a condition once.
    pub fn holds(&self, condition: Term, assignment: &Assignment) -> bool {
        let mut program = Program::new(self, &[condition]);
        program.load(assignment).run().holds(condition)
    }
}
