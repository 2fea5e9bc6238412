//! The immediates of AArch64 that the linker fills in, and those that count from the instruction.

use super::decode::Refusal;
use super::interpreter::{Interpreter, Outcome, Value};
use crate::frontend::machine::graph::Kind;
use crate::frontend::machine::object::{Base, Form, Place};
use Value::{Bits, Number};

const PAGE: u64 = 1 << 12;

impl Interpreter<'_> {
    pub fn aarch64_builtin(&mut self, name: &str, values: &[Value]) -> Outcome<Option<Value>> {
        let (form, written) = match (name, values) {
            ("label", [Number(field_width), Number(offset)]) => {
                (Form::Branch(*field_width as u8), *offset)
            }
            ("near", [Number(offset)]) => (Form::Near, *offset),
            ("page", [Number(offset)]) => (Form::Page, *offset),
            ("low12", [Number(scale), Number(offset)]) => (Form::Low12(*scale as u8), *offset),
            ("high12", [Number(offset)]) => (Form::High12, *offset),
            _ => return Ok(None),
        };
        let here = self.instruction.address;
        let Some((at, relocation)) = self.relocations.pop() else {
            return Ok(Some(Bits(match form {
                Form::Branch(_) | Form::Near => {
                    self.unrelocated(here.wrapping_add(written as u64))?
                }
                Form::Page if self.object.is_linked => {
                    let page = (here - here % PAGE).wrapping_add(written as u64);
                    self.machine.graph().leaf(Kind::LinkedPage(page))
                }
                Form::Page => return Err(Refusal::Relocation),
                _ => self.machine.graph().constant(64, written as u128),
            })));
        };
        // Some linkers add to a field that is not zero, and some replace it.
        if (at, relocation.form, written) != (here, form, 0) {
            return Err(Refusal::Relocation);
        }
        let place = self.relocated_place(&relocation, 0)?;
        let kind = match form {
            Form::Page | Form::High12 => Kind::Page(self.same_page(place)),
            // The linker drops the low bits of an offset that is not aligned, or refuses it.
            Form::Low12(scale)
                if self
                    .object
                    .address_of(place)
                    .is_some_and(|it| self.object.alignment_at(it) < 1 << scale) =>
            {
                return Err(Refusal::Relocation);
            }
            Form::Low12(_) => {
                let kind = Kind::Low12(self.same_page(place), place);
                return Ok(Some(Bits(self.machine.graph().leaf(kind))));
            }
            _ => Kind::Address(place),
        };
        let address = self.machine.graph().leaf(kind);
        Ok(Some(Bits(self.measured(address, relocation.via))))
    }

    /// The lowest place that is sure to lie in the page of `place`.
    fn same_page(&self, place: Place) -> Place {
        let object = self.object;
        match (place.base, object.address_of(place)) {
            (Base::Internal(_), Some(address)) => {
                let section = object
                    .section_near(address)
                    .filter(|it| it.entry_size.is_none());
                Place::internal(address - address % section.map_or(1, |it| it.align.min(PAGE)))
            }
            (Base::Symbol(at), _) if let Some(start) = object.symbols[at].address => {
                let align = object.alignment_at(start).min(PAGE) as i64;
                Place {
                    offset: place.offset - place.offset.rem_euclid(align),
                    ..place
                }
            }
            _ => place,
        }
    }
}
