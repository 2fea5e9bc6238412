//! The `smt` rung: what a pair means as terms, under the definitions in `encodings/`.

pub mod encode;
pub mod violations;

pub use encode::{Encodings, Failure};

use crate::solver::terms::Layout;

impl From<crate::ir::Format> for Layout {
    fn from(format: crate::ir::Format) -> Layout {
        Layout {
            width: format.width(),
            precision: format.precision(),
        }
    }
}
