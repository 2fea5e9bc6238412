//! The model's own heap, and its scripted callees.

mod access;
mod aliasing;
mod allocation;
mod answers;
mod calls;
mod claims;
mod compare;
mod heap;
mod picture;
mod pointers;
mod script;

pub use aliasing::INTRODUCED_STORE;
pub use answers::{Draw, Forced, Outside, sampled_pointer, tame_pointer, usual_start};
pub use compare::{Effects, Parting, Verdict};
pub use heap::{Heap, Memory};
pub use picture::Picture;
pub use script::script;

use super::interpreter::{Ending, Halt, Interpreter};

impl<'a> Interpreter<'a> {
    fn heap(&mut self) -> &mut Heap<'a> {
        self.heap
            .as_mut()
            .expect("a function with a pointer or a call has a heap")
    }

    /// The run rests on something that may not be so, and so can be no part of a counterexample.
    fn doubt(&mut self) {
        self.heap().effects.is_doubtful = true;
    }

    /// The same if this is the source, which may have behaviours that the model does not try.
    fn doubt_source(&mut self) {
        self.heap().effects.is_doubtful |= self.heap().side == 0;
    }
}

fn cut() -> Halt {
    Halt::Ended(Ending::Cut)
}
