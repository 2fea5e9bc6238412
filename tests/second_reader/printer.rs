//! Prints what `llvm-ir` read, in the form of `rungs show`.

use crate::attributes;
use llvm_ir::{
    Constant, Function, Instruction, Module, Name, Operand, Terminator, Type,
    function::ParameterAttribute,
};

fn label(name: &Name) -> String {
    name.to_string().trim_start_matches('%').to_string()
}

/// The crate's text leaves out the address space.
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

fn constant(value: &Constant) -> Option<String> {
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
    Some(match value {
        Constant::Int { bits: 1, value } => (*value == 1).to_string(),
        Constant::Int {
            bits: bits @ ..=64,
            value,
        } => (((*value << (64 - bits)) as i64) >> (64 - bits)).to_string(),
        Constant::Float(llvm_ir::constant::Float::Half) => "HALF".into(),
        Constant::Vector(lanes)
            if lanes
                .iter()
                .all(|lane| constant(lane).is_some_and(|text| text == "0")) =>
        {
            "zeroinitializer".into()
        }
        Constant::Vector(lanes)
            if lanes.iter().all(|lane| {
                constant(lane) == constant(&lanes[0]).filter(|text| text != "HALF")
            }) =>
        {
            format!("splat ({})", members(&lanes[..1])?)
        }
        Constant::Vector(lanes) => format!("<{}>", members(lanes)?),
        Constant::Null(_) => "null".into(),
        Constant::GlobalReference { name, .. } => format!("@{}", label(name)),
        Constant::GetElementPtr(gep) => {
            format!(
                "getelementptr (ptr {}, {})",
                constant(&gep.address)?,
                members(&gep.indices)?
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
            Operand::ConstantOperand(value) => constant(value),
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
                .map(|operand| self.typed(operand))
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
        let callee = callee.map_or(Some("asm".into()), |callee| self.bare(callee))?;
        let arguments = arguments.iter().map(|(argument, passed)| {
            Some(format!(
                "{} {}{}",
                type_name(&self.0.type_of(argument)),
                attributes::of_value(passed),
                self.bare(argument)?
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
            ($inst:ident, $name:expr $(, $flag:ident)*) => {{
                let flags: &[&str] = &[$(if $inst.$flag { concat!(" ", stringify!($flag)) } else { "" }),*];
                format!("{}{} {}, {}", $name, flags.concat(), self.typed(&$inst.operand0)?, self.bare(&$inst.operand1)?)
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
            Instruction::Add(inst) => binary!(inst, "add", nuw, nsw),
            Instruction::Sub(inst) => binary!(inst, "sub", nuw, nsw),
            Instruction::Mul(inst) => binary!(inst, "mul", nuw, nsw),
            Instruction::Shl(inst) => binary!(inst, "shl", nuw, nsw),
            Instruction::UDiv(inst) => binary!(inst, "udiv", exact),
            Instruction::SDiv(inst) => binary!(inst, "sdiv", exact),
            Instruction::LShr(inst) => binary!(inst, "lshr", exact),
            Instruction::AShr(inst) => binary!(inst, "ashr", exact),
            Instruction::URem(inst) => binary!(inst, "urem"),
            Instruction::SRem(inst) => binary!(inst, "srem"),
            Instruction::And(inst) => binary!(inst, "and"),
            Instruction::Or(inst) => binary!(inst, "or"),
            Instruction::Xor(inst) => binary!(inst, "xor"),
            Instruction::ICmp(inst) => binary!(inst, format!("icmp {}", inst.predicate)),
            Instruction::FAdd(inst) => binary!(inst, "fadd"),
            Instruction::FSub(inst) => binary!(inst, "fsub"),
            Instruction::FMul(inst) => binary!(inst, "fmul"),
            Instruction::FDiv(inst) => binary!(inst, "fdiv"),
            Instruction::FRem(inst) => binary!(inst, "frem"),
            Instruction::FCmp(inst) => binary!(inst, format!("fcmp {}", inst.predicate)),
            Instruction::FNeg(inst) => format!("fneg {}", self.typed(&inst.operand)?),
            Instruction::FPExt(inst) => cast("fpext", &inst.operand)?,
            Instruction::FPTrunc(inst) => cast("fptrunc", &inst.operand)?,
            Instruction::FPToUI(inst) => cast("fptoui", &inst.operand)?,
            Instruction::FPToSI(inst) => cast("fptosi", &inst.operand)?,
            Instruction::UIToFP(inst) => cast("uitofp", &inst.operand)?,
            Instruction::SIToFP(inst) => cast("sitofp", &inst.operand)?,
            Instruction::ExtractElement(inst) => {
                format!(
                    "extractelement {}, {}",
                    self.typed(&inst.vector)?,
                    self.typed(&inst.index)?
                )
            }
            Instruction::InsertElement(inst) => format!(
                "insertelement {}, {}, {}",
                self.typed(&inst.vector)?,
                self.typed(&inst.element)?,
                self.typed(&inst.index)?
            ),
            // It gives a mask's poison as undef.
            Instruction::ShuffleVector(inst) => format!(
                "shufflevector {}, {}, {}",
                self.typed(&inst.operand0)?,
                self.typed(&inst.operand1)?,
                self.typed(&Operand::ConstantOperand(inst.mask.clone()))?
                    .replace("undef", "poison")
            ),
            Instruction::Trunc(inst) => cast("trunc", &inst.operand)?,
            Instruction::ZExt(inst) => cast("zext", &inst.operand)?,
            Instruction::SExt(inst) => cast("sext", &inst.operand)?,
            Instruction::BitCast(inst) => cast("bitcast", &inst.operand)?,
            Instruction::Freeze(inst) => format!("freeze {}", self.typed(&inst.operand)?),
            Instruction::Select(inst) => format!(
                "select {}, {}, {}",
                self.typed(&inst.condition)?,
                self.typed(&inst.true_value)?,
                self.typed(&inst.false_value)?
            ),
            Instruction::ExtractValue(inst) => {
                format!(
                    "extractvalue {}, {}",
                    self.typed(&inst.aggregate)?,
                    inst.indices[0]
                )
            }
            Instruction::InsertValue(inst) => format!(
                "insertvalue {}, {}, {}",
                self.typed(&inst.aggregate)?,
                self.typed(&inst.element)?,
                inst.indices[0]
            ),
            Instruction::Phi(inst) => {
                let arms = inst
                    .incoming_values
                    .iter()
                    .map(|(value, from)| Some(format!("[ {}, {from} ]", self.bare(value)?)));
                format!(
                    "phi {} {}",
                    inst.to_type,
                    arms.collect::<Option<Vec<_>>>()?.join(", ")
                )
            }
            Instruction::PtrToInt(inst) => cast("ptrtoint", &inst.operand)?,
            Instruction::IntToPtr(inst) => cast("inttoptr", &inst.operand)?,
            Instruction::Alloca(inst) => {
                let count = format!(", {}", self.typed(&inst.num_elements)?);
                format!(
                    "alloca {}{}, align {}",
                    inst.allocated_type,
                    keyword(count != ", i32 1", &count),
                    inst.alignment
                )
            }
            Instruction::Load(inst) => format!(
                "load {}{}, {}, align {}",
                keyword(inst.volatile, "volatile "),
                type_name(&inst.loaded_ty),
                self.typed(&inst.address)?,
                inst.alignment
            ),
            Instruction::Store(inst) => format!(
                "store {}{}, align {}",
                keyword(inst.volatile, "volatile "),
                self.list([&inst.value, &inst.address])?,
                inst.alignment
            ),
            Instruction::GetElementPtr(inst) => format!(
                "getelementptr {}{}, {}",
                keyword(inst.in_bounds, "inbounds "),
                inst.source_element_type,
                self.list([&inst.address].into_iter().chain(&inst.indices))?
            ),
            Instruction::Fence(inst) => format!("fence {}", inst.atomicity),
            Instruction::AtomicRMW(inst) => {
                format!(
                    "atomicrmw {} {} {}",
                    inst.operation,
                    self.list([&inst.address, &inst.value])?,
                    inst.atomicity
                )
            }
            Instruction::CmpXchg(inst) => format!(
                "cmpxchg {} {} {}",
                self.list([&inst.address, &inst.expected, &inst.replacement])?,
                inst.atomicity,
                inst.failure_memory_ordering
            ),
            Instruction::Call(inst) => format!(
                "{}call {}{}",
                keyword(inst.is_tail_call, "tail "),
                self.call(
                    &inst.function_ty,
                    &inst.return_attributes,
                    inst.function.as_ref().right(),
                    &inst.arguments
                )?,
                attributes::of_function(&inst.function_attributes)
            ),
            Instruction::LandingPad(inst) => format!(
                "landingpad {}{}{}",
                inst.result_type,
                keyword(inst.cleanup, " cleanup"),
                " CLAUSE".repeat(inst.clauses.len())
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
            Terminator::Ret(terminator) => {
                format!(
                    "ret {}",
                    terminator
                        .return_operand
                        .as_ref()
                        .map_or(Some("void".into()), |value| self.typed(value))?
                )
            }
            Terminator::Br(terminator) => format!("br label {}", terminator.dest),
            Terminator::CondBr(terminator) => {
                format!(
                    "br {}, label {}, label {}",
                    self.typed(&terminator.condition)?,
                    terminator.true_dest,
                    terminator.false_dest
                )
            }
            Terminator::Switch(terminator) => {
                let cases = terminator.dests.iter().map(|(value, to)| {
                    Some(format!(
                        "{} {}, label {to} ",
                        self.0.type_of(value),
                        constant(value)?
                    ))
                });
                format!(
                    "switch {}, label {} [ {}]",
                    self.typed(&terminator.operand)?,
                    terminator.default_dest,
                    cases.collect::<Option<String>>()?
                )
            }
            Terminator::Invoke(terminator) => format!(
                "{}invoke {}{} to label {} unwind label {}",
                keyword(
                    *self.0.type_of(terminator) != Type::VoidType,
                    &format!("{} = ", terminator.result)
                ),
                self.call(
                    &terminator.function_ty,
                    &terminator.return_attributes,
                    terminator.function.as_ref().right(),
                    &terminator.arguments
                )?,
                attributes::of_function(&terminator.function_attributes),
                terminator.return_label,
                terminator.exception_label
            ),
            Terminator::Resume(terminator) => {
                format!("resume {}", self.typed(&terminator.operand)?)
            }
            Terminator::Unreachable(_) => "unreachable".into(),
            other => panic!("{other} is in a fixture, and not in this test"),
        })
    }

    pub fn function(&self, function: &Function) -> Option<Vec<String>> {
        let parameters: Vec<String> = function
            .parameters
            .iter()
            .map(|parameter| {
                format!(
                    "{} {}{}",
                    type_name(&parameter.ty),
                    attributes::of_value(&parameter.attributes),
                    parameter.name
                )
            })
            .collect();
        let mut fn_attributes = attributes::of_function(&function.function_attributes);
        if let Some(personality) = &function.personality_function {
            fn_attributes += &format!(" personality ptr {}", constant(personality)?);
        }
        let result = format!(
            "{}{}",
            attributes::of_value(&function.return_attributes),
            function.return_type
        );
        let mut lines = vec![format!(
            "define {result} @{}({}){fn_attributes} {{",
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
                    .map(|instruction| self.instruction(instruction))
                    .collect::<Option<Vec<_>>>()?,
            );
            lines.push(self.terminator(&block.term)?);
        }
        Some(lines)
    }
}
