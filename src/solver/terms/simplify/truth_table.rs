//! Truth tables over up to six terms, which are the normal form of bitwise logic. Every bit of a
//! wide term is computed by the same table.

use crate::solver::terms::{Operator, Term};
use smallvec::{SmallVec, smallvec};

/// The value of each atom in the 64 rows of a table. In row `r`, atom `i` is bit `i` of `r`.
const ATOM_COLUMNS: [u64; 6] = [
    0xAAAAAAAAAAAAAAAA,
    0xCCCCCCCCCCCCCCCC,
    0xF0F0F0F0F0F0F0F0,
    0xFF00FF00FF00FF00,
    0xFFFF0000FFFF0000,
    0xFFFFFFFF00000000,
];

/// Terms that are not expanded further, sorted.
type Atoms = SmallVec<[Term; 6]>;

/// A bitwise function that depends on every one of its atoms.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TruthTable {
    atoms: Atoms,
    /// Bit `r` is the result in row `r`.
    rows: u64,
}

impl TruthTable {
    pub fn constant(value: bool) -> TruthTable {
        TruthTable {
            atoms: Atoms::new(),
            rows: if value { u64::MAX } else { 0 },
        }
    }

    pub fn atom(term: Term) -> TruthTable {
        TruthTable {
            atoms: smallvec![term],
            rows: ATOM_COLUMNS[0],
        }
    }

    pub fn as_constant(&self) -> Option<bool> {
        self.atoms.is_empty().then_some(self.rows & 1 == 1)
    }

    pub fn as_atom(&self) -> Option<Term> {
        match self.atoms[..] {
            [atom] if self.rows == ATOM_COLUMNS[0] => Some(atom),
            _ => None,
        }
    }

    /// Applies `Not`, `And`, `Or`, `Xor` or `Ite`. Returns `None` if there are too many atoms.
    pub fn apply(operator: Operator, operands: &[TruthTable]) -> Option<TruthTable> {
        let mut atoms: Atoms = operands
            .iter()
            .flat_map(|operand| operand.atoms.iter().copied())
            .collect();
        atoms.sort_unstable();
        atoms.dedup();
        if atoms.len() > ATOM_COLUMNS.len() {
            return None;
        }
        let operand = |index: usize| operands[index].rows_over(&atoms);
        let rows = match operator {
            Operator::Not => !operand(0),
            Operator::And => operand(0) & operand(1),
            Operator::Or => operand(0) | operand(1),
            Operator::Xor => operand(0) ^ operand(1),
            _ => operand(0) & operand(1) | !operand(0) & operand(2),
        };
        Some(TruthTable { atoms, rows }.without_irrelevant_atoms())
    }

    /// The rows of this function in a table over `atoms`. An atom that is missing counts as false.
    fn rows_over(&self, atoms: &[Term]) -> u64 {
        let column = |atom| atoms.binary_search(atom).map_or(0, |at| ATOM_COLUMNS[at]);
        let columns: SmallVec<[u64; 6]> = self.atoms.iter().map(column).collect();
        substitute(self.rows, &columns)
    }

    fn without_irrelevant_atoms(self) -> TruthTable {
        // An atom matters if two rows that differ only in that atom have different results.
        let matters = |at: &usize| (self.rows ^ self.rows >> (1 << at)) & !ATOM_COLUMNS[*at] != 0;
        let relevant = (0..self.atoms.len()).filter(matters);
        let atoms: Atoms = relevant.map(|at| self.atoms[at]).collect();
        if atoms.len() == self.atoms.len() {
            return self;
        }
        let rows = self.rows_over(&atoms);
        TruthTable { atoms, rows }
    }
}

/// Applies the function with these `rows` to `columns`, by Shannon expansion on the last one.
fn substitute(rows: u64, columns: &[u64]) -> u64 {
    let Some((last, rest)) = columns.split_last() else {
        return (rows & 1).wrapping_neg();
    };
    substitute(rows >> (1 << rest.len()), rest) & last | substitute(rows, rest) & !last
}
