//! Finds the pointers of a candidate counterexample, and changes them.

use crate::ir::{AddressSpace, Pointer, Scalar};
use crate::rung::evidence::{CalleePart, Candidate, Question, Topic};
use crate::rung::model::Model;
use crate::rung::model::memory::{Byte, is_local};
use dashu_int::UBig;

/// Where a candidate has a pointer.
#[derive(Clone)]
enum Location {
    /// A lane of the input.
    Argument(usize),
    /// The questions for its bytes, the least significant first.
    Memory(Vec<Question>),
    /// The question for a lane of the result of a call.
    Result(Question),
}

#[derive(Clone)]
pub struct PointerSite {
    location: Location,
    pub pointer: Pointer,
    pub space: AddressSpace,
}

pub fn number(bits: &UBig) -> u64 {
    bits.try_into().unwrap_or(u64::MAX)
}

impl PointerSite {
    pub fn set(&self, candidate: &mut Candidate, new: Pointer) {
        let answers = &mut candidate.environment.answers;
        match &self.location {
            Location::Argument(lane) => candidate.input[*lane] = Scalar::Int(new.lane(self.space)),
            Location::Result(question) => {
                answers.insert(question.clone(), new.lane(self.space));
            }
            Location::Memory(questions) => {
                for (question, bits) in questions.iter().zip(new.address.to_le_bytes()) {
                    let byte = Byte::Data(bits, new.provenance());
                    answers.insert(question.clone(), byte.to_answer().into());
                }
            }
        }
        // What a read-only callee does is known by its arguments.
        let [old, new] = [self.pointer, new].map(|pointer| pointer.lane(self.space));
        for ((topic, mut about), answer) in answers.clone() {
            if matches!(topic, Topic::Answer(_)) && about.contains(&old) {
                for argument in about.iter_mut().filter(|it| **it == old) {
                    argument.clone_from(&new);
                }
                answers.insert((topic, about), answer);
            }
        }
    }
}

fn in_arguments(model: &Model<'_>, candidate: &Candidate) -> Vec<PointerSite> {
    let source = &model.pair.source;
    let mut pointers = Vec::new();
    for (lane, ty) in source.input_scalars().into_iter().enumerate() {
        if let Some((space, bits)) = ty.space().zip(candidate.input[lane].int()) {
            let (location, pointer) = (Location::Argument(lane), Pointer::of(bits, space));
            pointers.push(PointerSite {
                location,
                pointer,
                space,
            });
        }
    }
    pointers
}

/// A pointer in memory is a run of bytes with one provenance.
fn in_memory(model: &Model<'_>, candidate: &Candidate, space: AddressSpace) -> Vec<PointerSite> {
    let source = &model.pair.source;
    let mut pointers = Vec::new();
    let size = space.bits as usize / 8;
    let answers = candidate.environment.answers.iter();
    let bytes = Vec::from_iter(answers.filter(|((topic, _), _)| *topic == Topic::Byte));
    let provenance = |answer: &UBig| Byte::provenance_in_answer(number(answer));
    let mut rest = &bytes[..];
    while let Some(run @ [((_, first), answer), ..]) = rest.get(..size) {
        let is_pointer = run.iter().zip(0u64..).all(|(((_, about), next), offset)| {
            about[..2] == first[..2]
                && about[2] == &first[2] + offset
                && provenance(next) == provenance(answer)
        });
        if !is_pointer || provenance(answer) == 0 {
            rest = &rest[1..];
            continue;
        }
        let mut run = run.to_vec();
        if source.platform.big_endian {
            run.reverse();
        }
        let address = run
            .iter()
            .rfold(0, |all, (_, byte)| all << 8 | number(byte) & 0xFF);
        pointers.push(PointerSite {
            location: Location::Memory(
                run.iter()
                    .map(|(question, _)| (*question).clone())
                    .collect(),
            ),
            pointer: Pointer::with_provenance(provenance(answer), address),
            space,
        });
        rest = &rest[size..];
    }
    pointers
}

fn in_results(model: &Model<'_>, candidate: &Candidate, space: AddressSpace) -> Vec<PointerSite> {
    let mut pointers = Vec::new();
    // An answer does not say its type, so a wide number could be taken for a pointer.
    let results = model.pair.functions().into_iter().flat_map(|function| {
        function
            .calls()
            .flat_map(|(id, _)| function.values[id].ty.scalars())
    });
    if results
        .filter(|ty| ty.width() > space.bits || ty.has_pointer())
        .all(|ty| ty.space() == Some(space))
    {
        for (question, answer) in &candidate.environment.answers {
            if matches!(question.0, Topic::Answer(CalleePart::Lane(_))) {
                let (location, pointer) = (
                    Location::Result(question.clone()),
                    Pointer::of(answer, space),
                );
                pointers.push(PointerSite {
                    location,
                    pointer,
                    space,
                });
            }
        }
    }
    pointers
}

/// Those that lead to objects of the caller. `None` if the source has no pointer at all.
pub fn of(model: &Model<'_>, candidate: &Candidate) -> Option<Vec<PointerSite>> {
    let space = model
        .pair
        .source
        .values
        .iter()
        .find_map(|value| value.ty.space())?;
    let mut pointers = in_arguments(model, candidate);
    pointers.extend(in_memory(model, candidate, space));
    pointers.extend(in_results(model, candidate, space));
    pointers.retain(|site| site.pointer.object != 0 && !is_local(site.pointer.object));
    Some(pointers)
}
