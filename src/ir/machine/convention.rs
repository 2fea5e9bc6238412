//! Where arguments and results are passed, under the System V ABI for x86-64 and under AAPCS64.
//!
//! The types are LLVM's, so a front end has already lowered C's structs. A type that LLVM passes in a
//! way of its own invention, such as `<4 x i1>`, is refused.

use super::{Processor, Register};
use crate::ir::{Attributes, Format, Pointee, Type};

/// LLVM's numbers for `ccc` and `fastcc`, which pass these types alike on both processors.
const CONVENTIONS: [u32; 2] = [0, 8];

/// A function type, with the attributes that affect the ABI. A variadic one describes a single call.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Prototype {
    pub result: Passed,
    pub arguments: Vec<Passed>,
    /// For a variadic function, how many of the arguments come before the `...`.
    pub fixed: Option<usize>,
    pub convention: u32,
    /// The processor for which a front end has lowered C's types to these, if one has.
    pub lowered_for: Option<Processor>,
}

/// An argument or a result.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Passed {
    pub ty: Type,
    pub attributes: Attributes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    Register(Register),
    /// So many bytes above the stack pointer as it is before the call.
    Stack(u64),
}

/// Some bits of one scalar. The scalars of all arguments are numbered together.
#[derive(Clone, Copy, Debug)]
pub struct Piece {
    pub lane: usize,
    pub low: u32,
    pub width: u32,
}

/// Whoever passes a narrow integer must extend it to `width` bits.
#[derive(Clone, Copy, Debug)]
pub struct Extension {
    pub is_signed: bool,
    pub width: u32,
}

/// What one register or one place on the stack holds, from its lowest bit up.
#[derive(Clone, Debug)]
pub struct Slot {
    pub home: Home,
    pub pieces: Vec<Piece>,
    pub extension: Option<Extension>,
    /// For `byval`, the size. The stack then holds the bytes that the one piece points to.
    pub copied_bytes: Option<u64>,
}

#[derive(Clone, Debug, Default)]
pub struct Passing {
    pub arguments: Vec<Slot>,
    pub result: Vec<Slot>,
    pub stack_bytes: u64,
    /// On x86-64, the lane of the `sret` argument, which must be returned in `rax`.
    pub returned_lane: Option<usize>,
}

impl Slot {
    pub fn width(&self) -> u32 {
        self.pieces.iter().map(|piece| piece.width).sum()
    }
}

impl Passed {
    /// Keeps only what affects the ABI, and no name of a type.
    pub fn new(ty: &Type, all: &Attributes) -> Passed {
        let mut attributes = Attributes {
            abi: all.abi.clone(),
            ..Attributes::default()
        };
        if let Some(pointee) = &all.pointer.pointee {
            let ty = format!("[{} x i8]", pointee.size).into();
            attributes.pointer.pointee = Some(Pointee {
                ty,
                ..pointee.clone()
            });
            attributes.pointer.align = if pointee.is_byval {
                all.pointer.align
            } else {
                0
            };
        }
        let unnamed = |ty: Type| match ty {
            Type::Struct { packed, fields, .. } => Type::Struct {
                name: None,
                packed,
                fields,
            },
            ty => ty,
        };
        Passed {
            ty: ty.mapped(&unnamed),
            attributes,
        }
    }

    pub fn plain(ty: Type) -> Passed {
        Passed {
            ty,
            attributes: Attributes::default(),
        }
    }

    fn is_sret(&self) -> bool {
        self.attributes.pointer.pointee.is_some() && !self.attributes.is_byval()
    }
}

impl Prototype {
    /// The type of each scalar of each argument.
    pub fn lanes(&self) -> Vec<&Type> {
        self.arguments
            .iter()
            .flat_map(|it| it.ty.scalars())
            .collect()
    }

    /// The same C function on the other processor. Only x86-64 extends a narrow integer.
    fn ported_to(&self, processor: Processor) -> Result<Prototype, String> {
        let mut ported = Prototype {
            lowered_for: None,
            ..self.clone()
        };
        for Passed { ty, attributes } in ported.arguments.iter_mut().chain([&mut ported.result]) {
            match (processor, &*ty) {
                _ if attributes.is_byval() || !ty.is_scalar() && *ty != Type::Void => {
                    return Err("a struct that was lowered for the other processor".into());
                }
                (Processor::AArch64, _) => attributes.abi.clear(),
                (Processor::X86_64, Type::Int(1)) => attributes.abi = vec!["zeroext"],
                (Processor::X86_64, Type::Int(..32)) => {
                    return Err(format!("an `{ty}` whose sign is not known"));
                }
                (Processor::X86_64, _) => {}
            }
        }
        Ok(ported)
    }

    /// The error is a noun phrase for what cannot be passed.
    pub fn passing(&self, processor: Processor) -> Result<Passing, String> {
        if !CONVENTIONS.contains(&self.convention) {
            return Err("a calling convention other than C's".into());
        }
        if self.lowered_for.is_some_and(|it| it != processor) {
            return self.ported_to(processor)?.passing(processor);
        }
        let (general, vectors): ([&[u8]; 2], [u8; 2]) = match processor {
            Processor::X86_64 => ([&[7, 6, 2, 1, 8, 9], &[0, 2, 1]], [8, 2]),
            Processor::AArch64 => ([&[0, 1, 2, 3, 4, 5, 6, 7]; 2], [8, 8]),
        };
        let [mut arguments, mut result] = [0, 1].map(|at| Assigner {
            processor,
            is_result: at == 1,
            general: general[at],
            vectors: 0..vectors[at],
            stack: 0,
            lane: 0,
            slots: Vec::new(),
        });
        let mut returned_lane = None;
        for argument in &self.arguments {
            if argument.is_sret() && processor == Processor::X86_64 {
                returned_lane = Some(arguments.lane);
            }
            arguments.assign(argument)?;
        }
        result.assign(&self.result)?;
        Ok(Passing {
            arguments: arguments.slots,
            result: result.slots,
            stack_bytes: arguments.stack,
            returned_lane,
        })
    }
}

/// Hands out the registers and the stack, to all arguments or to the result.
struct Assigner {
    processor: Processor,
    is_result: bool,
    /// The registers that are left.
    general: &'static [u8],
    vectors: std::ops::Range<u8>,
    stack: u64,
    lane: usize,
    slots: Vec<Slot>,
}

fn bits_of(ty: &Type) -> u32 {
    ty.space().map_or(ty.width(), |space| space.bits)
}

impl Assigner {
    fn assign(&mut self, passed: &Passed) -> Result<(), String> {
        let Passed { ty, attributes } = passed;
        let is_x86 = self.processor == Processor::X86_64;
        let known = ["signext", "zeroext", "noext"];
        if let Some(unknown) = attributes.abi.iter().find(|it| !known.contains(it)) {
            return Err(format!("the attribute `{unknown}`"));
        }
        let refusal = || format!("a value of type `{ty}` at that place among arguments or results");
        match &attributes.pointer.pointee {
            Some(pointee) if pointee.is_byval => {
                if !is_x86 || !(1..=16).contains(&attributes.pointer.align) {
                    return Err("a `byval` argument that C does not have".into());
                }
                let home = self
                    .on_stack(pointee.size, attributes.pointer.align)
                    .ok_or_else(refusal)?;
                self.add(home, &[64], None).copied_bytes = Some(pointee.size);
            }
            Some(_) if !is_x86 => _ = self.add(Home::Register(Register::General(8)), &[64], None),
            _ => {
                let first = self.slots.len();
                for part in ty.first_class_parts() {
                    self.assign_part(part, attributes).ok_or_else(refusal)?;
                }
                // AAPCS64 moves such a block to the stack as a whole, and packs it there.
                let is_block = !is_x86 && ty.has_part(&|it| matches!(it, Type::Array { .. }));
                if is_block
                    && self.slots[first..]
                        .iter()
                        .any(|it| matches!(it.home, Home::Stack(_)))
                {
                    return Err(refusal());
                }
            }
        }
        Ok(())
    }

    fn assign_part(&mut self, ty: &Type, attributes: &Attributes) -> Option<()> {
        let is_x86 = self.processor == Processor::X86_64;
        let (count, width) = (ty.lane_count(), bits_of(ty.element()));
        let is_default_space = ty
            .space()
            .is_none_or(|space| space.number == 0 && space.bits == 64);
        let total = count as u32 * width;
        match ty.element() {
            _ if !is_default_space || ty.is_scalable() => return None,
            Type::Float(Format::Quad) if ty.is_vector() => return None,
            Type::Float(Format::X87) => return None,
            // x86-64 passes a vector of one lane as that lane.
            _ if ty.is_vector() && (count > 1 || !is_x86) => {
                let sizes: &[u32] = if is_x86 {
                    &[16, 32, 64, 128]
                } else {
                    &[64, 128]
                };
                if !sizes.contains(&total) || ![8, 16, 32, 64].contains(&width) {
                    return None;
                }
                let home = Home::Register(Register::Vector(self.vectors.next()?));
                self.add(home, &vec![width; count], None);
            }
            Type::Float(_) => {
                let home = match self.vectors.next() {
                    Some(number) => Home::Register(Register::Vector(number)),
                    None if [32, 64].contains(&width) => self.on_stack(8, 8)?,
                    None => return None,
                };
                self.add(home, &[width], None);
            }
            _ if width <= 64 => {
                let home = match self.general.split_off_first() {
                    Some(number) => Home::Register(Register::General(*number)),
                    None => self.on_stack(8, 8)?,
                };
                let extension = self.extension(width, attributes, home);
                self.add(home, &[width], extension.filter(|_| !ty.is_vector()));
            }
            _ if width == 128 => {
                if !is_x86 && self.general.len() % 2 == 1 {
                    self.general = &self.general[1..];
                }
                for (low, number) in [0, 64].into_iter().zip(self.general.split_off(..2)?) {
                    let pieces = vec![Piece {
                        lane: self.lane,
                        low,
                        width: 64,
                    }];
                    let home = Home::Register(Register::General(*number));
                    self.slots.push(Slot {
                        home,
                        pieces,
                        extension: None,
                        copied_bytes: None,
                    });
                }
                self.lane += 1;
            }
            _ => return None,
        }
        Some(())
    }

    /// x86-64 extends a result only to the next byte. AAPCS64 always extends a `bool` to a byte, and
    /// extends nothing further on the stack.
    fn extension(&self, width: u32, attributes: &Attributes, home: Home) -> Option<Extension> {
        let is_signed = attributes.abi.contains(&"signext");
        let is_stated = is_signed || attributes.abi.contains(&"zeroext");
        let extended = match (self.processor, home) {
            (Processor::AArch64, _) if !is_stated && width == 1 => 8,
            _ if !is_stated => return None,
            (Processor::X86_64, _) if self.is_result && [1, 8, 16].contains(&width) => width.max(8),
            (Processor::AArch64, Home::Stack(_)) => width.next_multiple_of(8),
            _ => width.next_multiple_of(32),
        };
        (extended > width).then_some(Extension {
            is_signed,
            width: extended,
        })
    }

    fn on_stack(&mut self, size: u64, align: u64) -> Option<Home> {
        let offset = self.stack.next_multiple_of(align.max(8));
        self.stack = offset.checked_add(size.checked_next_multiple_of(8)?)?;
        (!self.is_result && self.stack < 1 << 16).then_some(Home::Stack(offset))
    }

    fn add(&mut self, home: Home, widths: &[u32], extension: Option<Extension>) -> &mut Slot {
        let pieces = (self.lane..).zip(widths).map(|(lane, &width)| Piece {
            lane,
            low: 0,
            width,
        });
        let pieces = pieces.collect();
        self.lane += widths.len();
        self.slots.push_mut(Slot {
            home,
            pieces,
            extension,
            copied_bytes: None,
        })
    }
}
