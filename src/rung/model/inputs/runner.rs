//! What one thread needs to judge every input of a domain: by column where it can, and otherwise
//! with the interpreter.

use crate::ir::Function;
use crate::rung::evidence::Hints;
use crate::rung::model::Model;
use crate::rung::model::columns::Columns;
use crate::rung::model::columns::kernels::{Column, ROWS};
use crate::rung::model::interpreter::Effort;
use crate::rung::model::judge::Judge;
use crate::runtime::budget::Budget;

/// The most bits of input that are ever enumerated.
pub const MOST_BITS: u32 = 36;
/// About how many instructions on a column make one step of a budget.
const COLUMN_INSTRUCTIONS_PER_STEP: u64 = 8;

pub struct Runner<'a> {
    pub judge: Judge<'a>,
    /// The source and the target, if both can be run by column.
    pub columns: Option<[Columns<'a>; 2]>,
    /// A column for each lane of the arguments.
    pub input: Vec<Column>,
    /// What it costs to run both functions on one column.
    pub steps_per_column: u64,
}

/// In instructions on a column. Floats have no kernels, and go row by row.
fn cost(function: &Function) -> usize {
    let floats = function.operations().filter(|op| op.is_float()).count();
    function.instruction_count() * function.widest_value().max(1) + floats * ROWS
}

impl<'a> Runner<'a> {
    pub fn new(model: &Model<'a>, hints: &'a Hints, budget: &'a Budget) -> Runner<'a> {
        let functions = model.pair.functions();
        // The kernels would bypass planted semantics.
        let mut columns = None;
        if model.planted.is_none()
            && let [Some(source), Some(target)] = functions.map(Columns::new)
        {
            columns = Some([source, target]);
        }
        let instructions: usize = functions.into_iter().map(cost).sum();
        Runner {
            judge: Judge::new(model, Effort::THOROUGH, hints, budget),
            columns,
            input: vec![Column::filled(0, false); model.pair.source.input_lanes().len()],
            steps_per_column: 1 + instructions as u64 / COLUMN_INSTRUCTIONS_PER_STEP,
        }
    }
}
