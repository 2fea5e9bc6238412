//! Gate 4: the `llvm-ir` crate, on LLVM 19, must read each fixture as rungs does.
//!
//! Two LLVMs cannot share a process, so this binary does not link the library and asks `rungs show`.

use llvm_ir::{Constant, Function, Instruction, Module, Name, Operand, Terminator, instruction::Call};
use std::process::Command;

/// What `llvm-ir` drops in silence, or keeps where this test does not look.
fn without_unread(line: &str) -> String {
    let mut line = line.split(", !").next().unwrap().to_string();
    while let Some(start) = line.find("range(") {
        line.replace_range(start..start + line[start..].find(") ").unwrap() + 2, "");
    }
    // It has no value for a `half`.
    while let Some(start) = line.find("0xH") {
        line.replace_range(start..start + "0xH0000".len(), "HALF");
    }
    let flags = ["disjoint", "nneg", "nnan", "ninf", "nsz", "reassoc", "arcp", "contract", "afn", "fast"];
    let line = flags.iter().fold(line, |line, flag| line.replace(&format!(" {flag} "), " "));
    line.replace("trunc nuw", "trunc").replace("trunc nsw", "trunc")
}

fn label(name: &Name) -> String {
    name.to_string().trim_start_matches('%').to_string()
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
        let typed = members
            .iter()
            .map(|member| Some(format!("{} {}", member.to_string().split(' ').next()?, constant(member)?)));
        Some(typed.collect::<Option<Vec<_>>>()?.join(", "))
    };
    Some(match own {
        Constant::Int { bits: 1, value } => (*value == 1).to_string(),
        Constant::Int { bits: bits @ ..=64, value } => (((*value << (64 - bits)) as i64) >> (64 - bits)).to_string(),
        Constant::Float(llvm_ir::constant::Float::Half) => "HALF".into(),
        Constant::Vector(lanes) if lanes.iter().all(|own| constant(own).is_some_and(|text| text == "0")) => {
            "zeroinitializer".into()
        }
        Constant::Vector(lanes)
            if lanes.iter().all(|own| constant(own) == constant(&lanes[0]).filter(|text| text != "HALF")) =>
        {
            format!("splat ({})", members(&lanes[..1])?)
        }
        Constant::Vector(lanes) => format!("<{}>", members(lanes)?),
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

struct Printer<'m>(&'m Module);

impl Printer<'_> {
    fn bare(&self, operand: &Operand) -> Option<String> {
        match operand {
            Operand::LocalOperand { name, .. } => Some(name.to_string()),
            Operand::ConstantOperand(own) => constant(own),
            Operand::MetadataOperand => None,
        }
    }

    fn typed(&self, operand: &Operand) -> Option<String> {
        Some(format!("{} {}", self.0.type_of(operand), self.bare(operand)?))
    }

    fn call(&self, call: &Call) -> Option<String> {
        let Constant::GlobalReference { name, .. } = call.function.as_ref().right()?.as_constant()? else {
            return None;
        };
        let arguments = call.arguments.iter().map(|(own, attributes)| {
            Some(format!("{} {}{}", self.0.type_of(own), noundef(attributes), self.bare(own)?))
        });
        let arguments = arguments.collect::<Option<Vec<_>>>()?.join(", ");
        Some(format!("call {}{} @{}({arguments})", noundef(&call.return_attributes), self.0.type_of(call), label(name)))
    }

    fn instruction(&self, instruction: &Instruction) -> Option<String> {
        macro_rules! binary {
            ($own:ident, $name:expr $(, $flag:ident)*) => {{
                let flags: &[&str] = &[$(if $own.$flag { concat!(" ", stringify!($flag)) } else { "" }),*];
                format!("{}{} {}, {}", $name, flags.concat(), self.typed(&$own.operand0)?, self.bare(&$own.operand1)?)
            }};
        }
        let cast = |name: &str, operand: &Operand| {
            Some(format!("{name} {} to {}", self.typed(operand)?, self.0.type_of(instruction)))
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
                format!("extractelement {}, {}", self.typed(&own.vector)?, self.typed(&own.index)?)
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
                self.typed(&Operand::ConstantOperand(own.mask.clone()))?.replace("undef", "poison")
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
                format!("extractvalue {}, {}", self.typed(&own.aggregate)?, own.indices[0])
            }
            Instruction::InsertValue(own) => format!(
                "insertvalue {}, {}, {}",
                self.typed(&own.aggregate)?,
                self.typed(&own.element)?,
                own.indices[0]
            ),
            Instruction::Phi(own) => {
                let arms =
                    own.incoming_values.iter().map(|(value, from)| Some(format!("[ {}, {from} ]", self.bare(value)?)));
                format!("phi {} {}", own.to_type, arms.collect::<Option<Vec<_>>>()?.join(", "))
            }
            Instruction::Call(own) => self.call(own)?,
            other => panic!("{other} is in a fixture, and not in this test"),
        };
        Some(instruction.try_get_result().map_or(text.clone(), |name| format!("{name} = {text}")))
    }

    fn terminator(&self, terminator: &Terminator) -> Option<String> {
        Some(match terminator {
            Terminator::Ret(own) => {
                format!("ret {}", own.return_operand.as_ref().map_or(Some("void".into()), |value| self.typed(value))?)
            }
            Terminator::Br(own) => format!("br label {}", own.dest),
            Terminator::CondBr(own) => {
                format!("br {}, label {}, label {}", self.typed(&own.condition)?, own.true_dest, own.false_dest)
            }
            Terminator::Switch(own) => {
                let cases = own
                    .dests
                    .iter()
                    .map(|(value, to)| Some(format!("{} {}, label {to} ", self.0.type_of(value), constant(value)?)));
                format!(
                    "switch {}, label {} [ {}]",
                    self.typed(&own.operand)?,
                    own.default_dest,
                    cases.collect::<Option<String>>()?
                )
            }
            _ => "unreachable".into(),
        })
    }

    fn function(&self, function: &Function) -> Option<Vec<String>> {
        let parameters: Vec<String> = function
            .parameters
            .iter()
            .map(|own| format!("{} {}{}", own.ty, noundef(&own.attributes), own.name))
            .collect();
        let attributes = format!("{:?}", function.function_attributes).to_lowercase();
        let promises: String =
            [" noreturn", " willreturn"].into_iter().filter(|own| attributes.contains(own.trim())).collect();
        let result = format!("{}{}", noundef(&function.return_attributes), function.return_type);
        let mut lines = vec![format!("define {result} @{}({}){promises} {{", function.name, parameters.join(", "))];
        for block in &function.basic_blocks {
            lines.extend((function.basic_blocks.len() > 1).then(|| label(&block.name) + ":"));
            lines.extend(block.instrs.iter().map(|own| self.instruction(own)).collect::<Option<Vec<_>>>()?);
            lines.push(self.terminator(&block.term)?);
        }
        Some(lines)
    }
}

fn noundef(attributes: &[llvm_ir::function::ParameterAttribute]) -> &'static str {
    if attributes.contains(&llvm_ir::function::ParameterAttribute::NoUndef) { "noundef " } else { "" }
}

#[test]
fn gate_4_a_second_reader_agrees_on_every_fixture_that_it_can_read() {
    let entries = walkdir::WalkDir::new(concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures"))
        .into_iter()
        .map(|entry| entry.unwrap().into_path());
    let (mut compared, mut differences) = (0, Vec::new());
    for path in entries.filter(|path| path.extension().is_some_and(|own| own == "ll")) {
        let text = std::fs::read_to_string(&path).unwrap();
        let not_in_llvm_19 = ["samesign", "llvm.clmul", "imumnum", "llvm.atan2", "llvm.stepvector", "splice"];
        let not_printed_here =
            ["i128 %x, 1", "bfloat", "fp128", "vscale", "metadata", "nofpclass", "-fp-math", "datalayout"];
        let is_excused = not_in_llvm_19.iter().chain(&not_printed_here).any(|word| text.contains(word));
        let theirs = (!is_excused)
            .then(|| Module::from_ir_str(&text).unwrap_or_else(|error| panic!("{}: {error}", path.display())));
        let Some(module) = theirs else { continue };
        let theirs = module
            .functions
            .iter()
            .flat_map(|own| Printer(&module).function(own).unwrap_or_else(|| panic!("{}", path.display())));
        let shown = String::from_utf8(
            Command::new(env!("CARGO_BIN_EXE_rungs")).arg("show").arg(&path).output().unwrap().stdout,
        )
        .unwrap();
        let ours = shown
            .lines()
            .filter(|line| !line.is_empty() && !line.starts_with(['}', '!']))
            .map(|line| without_unread(line.trim()).replace(" mustprogress", ""));
        let (ours, theirs): (Vec<_>, Vec<_>) = (ours.collect(), theirs.collect());
        differences.extend((ours != theirs).then(|| format!("{}: {ours:?} {theirs:?}", path.display())));
        compared += 1;
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    assert!(compared > 550, "{compared}");
}
