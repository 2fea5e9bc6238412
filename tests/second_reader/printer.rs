//! Prints what `llvm-ir` read, in the form of `rungs show`.

use crate::attributes;
use llvm_ir::{
    Constant, Function, Instruction, Module, Name, Operand, Terminator, Type,
    function::ParameterAttribute,
};

fn label(name: &Name) -> String {
    name.to_string().trim_start_matches('%').to_string()
}

/// The crate's own text leaves out the address space.
fn type_name(ty: &Type) -> String {
    match ty {
        Type::PointerType {
            addr_space: space @ 1..,
        } => format!("ptr addrspace({space})"),
        _ => ty.to_string(),
    }
}

fn keyword(is_set: bool, text: &str) -> &str {
    if is_set { text } else { "" }
}

/// As LLVM writes it: with six digits if those are exact.
fn float(value: f64) -> String {
    let short = format!("{value:.5e}");
    match short.split_once('e').filter(|_| short.parse() == Ok(value)) {
        Some((digits, exponent)) => format!("{digits}0e{:+03}", exponent.parse::<i32>().unwrap()),
        None => format!("0x{:X}", value.to_bits()),
    }
}

fn constant(own: &Constant) -> Option<String> {
    let members = |members: &[llvm_ir::ConstantRef]| {
        let typed = members.iter().map(|member| {
            Some(format!(
                "{} {}",
                member.to_string().split(' ').next()?,
                constant(member)?
            ))
        });
        Some(typed.collect::<Option<Vec<_>>>()?.join(", "))
    };
    Some(match own {
        Constant::Int { bits: 1, value } => (*value == 1).to_string(),
        Constant::Int {
            bits: bits @ ..=64,
            value,
        } => (((*value << (64 - bits)) as i64) >> (64 - bits)).to_string(),
        Constant::Float(llvm_ir::constant::Float::Half) => "HALF".into(),
        Constant::Vector(lanes)
            if lanes
                .iter()
                .all(|own| constant(own).is_some_and(|text| text == "0")) =>
        {
            "zeroinitializer".into()
        }
        Constant::Vector(lanes)
            if lanes
                .iter()
                .all(|own| constant(own) == constant(&lanes[0]).filter(|text| text != "HALF")) =>
        {
            format!("splat ({})", members(&lanes[..1])?)
        }
        Constant::Vector(lanes) => format!("<{}>", members(lanes)?),
        Constant::Null(_) => "null".into(),
        Constant::GlobalReference { name, .. } => format!("@{}", label(name)),
        Constant::GetElementPtr(own) => {
            format!(
                "getelementptr (ptr {}, {})",
                constant(&own.address)?,
                members(&own.indices)?
            )
        }
        Constant::Undef(_) => "undef".into(),
        Constant::Poison(_) => "poison".into(),
        Constant::AggregateZero(_) => "zeroinitializer".into(),
        Constant::Float(llvm_ir::constant::Float::Single(value)) => float(f64::from(*value)),
        Constant::Float(llvm_ir::constant::Float::Double(value)) => float(*value),
        Constant::Struct { values, .. } => format!("{{ {} }}", members(values)?),
        Constant::Array { elements, .. } => format!("[{}]", members(elements)?),
        _ => return None,
    })
}

pub struct Printer<'m>(pub &'m Module);

impl Printer<'_> {
    fn bare(&self, operand: &Operand) -> Option<String> {
        match operand {
            Operand::LocalOperand { name, .. } => Some(name.to_string()),
            Operand::ConstantOperand(own) => constant(own),
            Operand::MetadataOperand => None,
        }
    }

    fn typed(&self, operand: &Operand) -> Option<String> {
        Some(format!(
            "{} {}",
            type_name(&self.0.type_of(operand)),
            self.bare(operand)?
        ))
    }

    fn list<'o>(&self, operands: impl IntoIterator<Item = &'o Operand>) -> Option<String> {
        Some(
            operands
                .into_iter()
                .map(|own| self.typed(own))
                .collect::<Option<Vec<_>>>()?
                .join(", "),
        )
    }

    /// What follows `call` or `invoke`. Inline assembly has no callee.
    fn call(
        &self,
        ty: &Type,
        result: &[ParameterAttribute],
        callee: Option<&Operand>,
        arguments: &[(Operand, Vec<ParameterAttribute>)],
    ) -> Option<String> {
        let ty = match ty {
            Type::FuncType {
                result_type,
                is_var_arg: false,
                ..
            } => type_name(result_type),
            variadic => variadic.to_string(),
        };
        let callee = callee.map_or(Some("asm".into()), |own| self.bare(own))?;
        let arguments = arguments.iter().map(|(own, passed)| {
            Some(format!(
                "{} {}{}",
                type_name(&self.0.type_of(own)),
                attributes::of_value(passed),
                self.bare(own)?
            ))
        });
        let arguments = arguments.collect::<Option<Vec<_>>>()?.join(", ");
        Some(format!(
            "{}{ty} {callee}({arguments})",
            attributes::of_value(result)
        ))
    }

    fn instruction(&self, instruction: &Instruction) -> Option<String> {
        macro_rules! binary {
            ($own:ident, $name:expr $(, $flag:ident)*) => {{
                let flags: &[&str] = &[$(if $own.$flag { concat!(" ", stringify!($flag)) } else { "" }),*];
                format!("{}{} {}, {}", $name, flags.concat(), self.typed(&$own.operand0)?, self.bare(&$own.operand1)?)
            }};
        }
        let cast = |name: &str, operand: &Operand| {
            Some(format!(
                "{name} {} to {}",
                self.typed(operand)?,
                self.0.type_of(instruction)
            ))
        };
        let text = match instruction {
            Instruction::Add(own) => binary!(own, "add", nuw, nsw),
            Instruction::Sub(own) => binary!(own, "sub", nuw, nsw),
            Instruction::Mul(own) => binary!(own, "mul", nuw, nsw),
            Instruction::Shl(own) => binary!(own, "shl", nuw, nsw),
            Instruction::UDiv(own) => binary!(own, "udiv", exact),
            Instruction::SDiv(own) => binary!(own, "sdiv", exact),
            Instruction::LShr(own) => binary!(own, "lshr", exact),
            Instruction::AShr(own) => binary!(own, "ashr", exact),
            Instruction::URem(own) => binary!(own, "urem"),
            Instruction::SRem(own) => binary!(own, "srem"),
            Instruction::And(own) => binary!(own, "and"),
            Instruction::Or(own) => binary!(own, "or"),
            Instruction::Xor(own) => binary!(own, "xor"),
            Instruction::ICmp(own) => binary!(own, format!("icmp {}", own.predicate)),
            Instruction::FAdd(own) => binary!(own, "fadd"),
            Instruction::FSub(own) => binary!(own, "fsub"),
            Instruction::FMul(own) => binary!(own, "fmul"),
            Instruction::FDiv(own) => binary!(own, "fdiv"),
            Instruction::FRem(own) => binary!(own, "frem"),
            Instruction::FCmp(own) => binary!(own, format!("fcmp {}", own.predicate)),
            Instruction::FNeg(own) => format!("fneg {}", self.typed(&own.operand)?),
            Instruction::FPExt(own) => cast("fpext", &own.operand)?,
            Instruction::FPTrunc(own) => cast("fptrunc", &own.operand)?,
            Instruction::FPToUI(own) => cast("fptoui", &own.operand)?,
            Instruction::FPToSI(own) => cast("fptosi", &own.operand)?,
            Instruction::UIToFP(own) => cast("uitofp", &own.operand)?,
            Instruction::SIToFP(own) => cast("sitofp", &own.operand)?,
            Instruction::ExtractElement(own) => {
                format!(
                    "extractelement {}, {}",
                    self.typed(&own.vector)?,
                    self.typed(&own.index)?
                )
            }
            Instruction::InsertElement(own) => format!(
                "insertelement {}, {}, {}",
                self.typed(&own.vector)?,
                self.typed(&own.element)?,
                self.typed(&own.index)?
            ),
            // It gives a mask's poison as undef.
            Instruction::ShuffleVector(own) => format!(
                "shufflevector {}, {}, {}",
                self.typed(&own.operand0)?,
                self.typed(&own.operand1)?,
                self.typed(&Operand::ConstantOperand(own.mask.clone()))?
                    .replace("undef", "poison")
            ),
            Instruction::Trunc(own) => cast("trunc", &own.operand)?,
            Instruction::ZExt(own) => cast("zext", &own.operand)?,
            Instruction::SExt(own) => cast("sext", &own.operand)?,
            Instruction::BitCast(own) => cast("bitcast", &own.operand)?,
            Instruction::Freeze(own) => format!("freeze {}", self.typed(&own.operand)?),
            Instruction::Select(own) => format!(
                "select {}, {}, {}",
                self.typed(&own.condition)?,
                self.typed(&own.true_value)?,
                self.typed(&own.false_value)?
            ),
            Instruction::ExtractValue(own) => {
                format!(
                    "extractvalue {}, {}",
                    self.typed(&own.aggregate)?,
                    own.indices[0]
                )
            }
            Instruction::InsertValue(own) => format!(
                "insertvalue {}, {}, {}",
                self.typed(&own.aggregate)?,
                self.typed(&own.element)?,
                own.indices[0]
            ),
            Instruction::Phi(own) => {
                let arms = own
                    .incoming_values
                    .iter()
                    .map(|(value, from)| Some(format!("[ {}, {from} ]", self.bare(value)?)));
                format!(
                    "phi {} {}",
                    own.to_type,
                    arms.collect::<Option<Vec<_>>>()?.join(", ")
                )
            }
            Instruction::PtrToInt(own) => cast("ptrtoint", &own.operand)?,
            Instruction::IntToPtr(own) => cast("inttoptr", &own.operand)?,
            Instruction::Alloca(own) => {
                let count = format!(", {}", self.typed(&own.num_elements)?);
                format!(
                    "alloca {}{}, align {}",
                    own.allocated_type,
                    keyword(count != ", i32 1", &count),
                    own.alignment
                )
            }
            Instruction::Load(own) => format!(
                "load {}{}, {}, align {}",
                keyword(own.volatile, "volatile "),
                type_name(&own.loaded_ty),
                self.typed(&own.address)?,
                own.alignment
            ),
            Instruction::Store(own) => format!(
                "store {}{}, align {}",
                keyword(own.volatile, "volatile "),
                self.list([&own.value, &own.address])?,
                own.alignment
            ),
            Instruction::GetElementPtr(own) => format!(
                "getelementptr {}{}, {}",
                keyword(own.in_bounds, "inbounds "),
                own.source_element_type,
                self.list([&own.address].into_iter().chain(&own.indices))?
            ),
            Instruction::Fence(own) => format!("fence {}", own.atomicity),
            Instruction::AtomicRMW(own) => {
                format!(
                    "atomicrmw {} {} {}",
                    own.operation,
                    self.list([&own.address, &own.value])?,
                    own.atomicity
                )
            }
            Instruction::CmpXchg(own) => format!(
                "cmpxchg {} {} {}",
                self.list([&own.address, &own.expected, &own.replacement])?,
                own.atomicity,
                own.failure_memory_ordering
            ),
            Instruction::Call(own) => format!(
                "{}call {}{}",
                keyword(own.is_tail_call, "tail "),
                self.call(
                    &own.function_ty,
                    &own.return_attributes,
                    own.function.as_ref().right(),
                    &own.arguments
                )?,
                attributes::of_function(&own.function_attributes)
            ),
            Instruction::LandingPad(own) => format!(
                "landingpad {}{}{}",
                own.result_type,
                keyword(own.cleanup, " cleanup"),
                " CLAUSE".repeat(own.clauses.len())
            ),
            other => panic!("{other} is in a fixture, and not in this test"),
        };
        Some(
            instruction
                .try_get_result()
                .map_or(text.clone(), |name| format!("{name} = {text}")),
        )
    }

    fn terminator(&self, terminator: &Terminator) -> Option<String> {
        Some(match terminator {
            Terminator::Ret(own) => {
                format!(
                    "ret {}",
                    own.return_operand
                        .as_ref()
                        .map_or(Some("void".into()), |value| self.typed(value))?
                )
            }
            Terminator::Br(own) => format!("br label {}", own.dest),
            Terminator::CondBr(own) => {
                format!(
                    "br {}, label {}, label {}",
                    self.typed(&own.condition)?,
                    own.true_dest,
                    own.false_dest
                )
            }
            Terminator::Switch(own) => {
                let cases = own.dests.iter().map(|(value, to)| {
                    Some(format!(
                        "{} {}, label {to} ",
                        self.0.type_of(value),
                        constant(value)?
                    ))
                });
                format!(
                    "switch {}, label {} [ {}]",
                    self.typed(&own.operand)?,
                    own.default_dest,
                    cases.collect::<Option<String>>()?
                )
            }
            Terminator::Invoke(own) => format!(
                "{}invoke {}{} to label {} unwind label {}",
                keyword(
                    *self.0.type_of(own) != Type::VoidType,
                    &format!("{} = ", own.result)
                ),
                self.call(
                    &own.function_ty,
                    &own.return_attributes,
                    own.function.as_ref().right(),
                    &own.arguments
                )?,
                attributes::of_function(&own.function_attributes),
                own.return_label,
                own.exception_label
            ),
            Terminator::Resume(own) => format!("resume {}", self.typed(&own.operand)?),
            Terminator::Unreachable(_) => "unreachable".into(),
            other => panic!("{other} is in a fixture, and not in this test"),
        })
    }

    pub fn function(&self, function: &Function) -> Option<Vec<String>> {
        let parameters: Vec<String> = function
            .parameters
            .iter()
            .map(|own| {
                format!(
                    "{} {}{}",
                    type_name(&own.ty),
                    attributes::of_value(&own.attributes),
                    own.name
                )
            })
            .collect();
        let mut promises = attributes::of_function(&function.function_attributes);
        if let Some(personality) = &function.personality_function {
            promises += &format!(" personality ptr {}", constant(personality)?);
        }
        let result = format!(
            "{}{}",
            attributes::of_value(&function.return_attributes),
            function.return_type
        );
        let mut lines = vec![format!(
            "define {result} @{}({}){promises} {{",
            function.name,
            parameters.join(", ")
        )];
        for block in &function.basic_blocks {
            lines.extend(
                (function.basic_blocks.len() > 1 || matches!(block.name, Name::Name(_)))
                    .then(|| label(&block.name) + ":"),
            );
            lines.extend(
                block
                    .instrs
                    .iter()
                    .map(|own| self.instruction(own))
                    .collect::<Option<Vec<_>>>()?,
            );
            lines.push(self.terminator(&block.term)?);
        }
        Some(lines)
    }
}
