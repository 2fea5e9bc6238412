//! Writes `ir` back as LLVM would. The reader holds this text against LLVM's own, line by line.

use super::{
    Attributes, BlockId, Definition, FnAttributes, Function, Op, Pointer, Scalar, Terminator, Type,
    ValueId, convention_text,
};
use dashu_int::{UBig, ops::BitTest};
use std::{collections::BTreeSet, fmt};

/// A name as it follows `%` or `@`.
pub fn quoted(name: impl AsRef<[u8]>) -> String {
    let name = name.as_ref();
    let plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"-._".contains(byte);
    let escaped = name.iter().map(|byte| match byte {
        b'\\' => "\\\\".to_string(),
        b' '..=b'~' if *byte != b'"' => char::from(*byte).to_string(),
        _ => format!("\\{byte:02X}"),
    });
    let text: String = escaped.collect();
    if name.iter().all(plain) && !name.first().is_some_and(u8::is_ascii_digit) {
        text
    } else {
        format!("\"{text}\"")
    }
}

/// The bits of an integer as a signed decimal.
pub fn signed_text(width: u32, bits: &UBig) -> String {
    if bits.bit(width as usize - 1) {
        format!("-{}", (UBig::ONE << width as usize) - bits)
    } else {
        bits.to_string()
    }
}

pub(super) fn joined(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().collect::<Vec<String>>().join(", ")
}

/// The lanes of a vector, with a long run of equal ones given once.
pub fn joined_in_runs(lanes: Vec<String>) -> String {
    const LONG_RUN: usize = 4;
    let run = |run: &[String]| {
        if run.len() < LONG_RUN {
            run.join(", ")
        } else {
            format!("{} {} times", run[0], run.len())
        }
    };
    joined(lanes.chunk_by(|own, next| own == next).map(run))
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Type::Void => write!(out, "void"),
            Type::Int(width) => write!(out, "i{width}"),
            Type::Float(format) => write!(out, "{}", format.name()),
            Type::Pointer(space) if space.number == 0 => write!(out, "ptr"),
            Type::Pointer(space) => write!(out, "ptr addrspace({})", space.number),
            Type::Vector {
                length,
                vscale: None,
                element,
            } => write!(out, "<{length} x {element}>"),
            Type::Vector {
                length, element, ..
            } => write!(out, "<vscale x {length} x {element}>"),
            Type::Array { length, element } => write!(out, "[{length} x {element}]"),
            Type::Struct {
                name: Some(name), ..
            } => write!(out, "{name}"),
            Type::Struct { fields, .. } => {
                write!(
                    out,
                    "{}",
                    self.bracketed(joined(fields.iter().map(Type::to_string)))
                )
            }
        }
    }
}

impl Type {
    pub(super) fn bracketed(&self, members: String) -> String {
        let braced = || {
            if members.is_empty() {
                "{}".to_string()
            } else {
                format!("{{ {members} }}")
            }
        };
        match self {
            Type::Struct { packed: true, .. } => format!("<{}>", braced()),
            Type::Struct { .. } => braced(),
            Type::Vector { .. } => format!("<{members}>"),
            _ => format!("[{members}]"),
        }
    }

    /// A constant of this type, without the type.
    pub fn constant_text(&self, lanes: &[Scalar]) -> String {
        let all = |scalar: &Scalar| lanes.iter().all(|lane| lane == scalar);
        let typed =
            |(member, own): (&Type, &[Scalar])| format!("{member} {}", member.constant_text(own));
        match (self, lanes) {
            (Type::Int(1), [Scalar::Int(bit)]) => bit.is_one().to_string(),
            (Type::Int(width), [Scalar::Int(bits)]) => signed_text(*width, bits),
            (Type::Float(format), [Scalar::Int(bits)]) => format.constant_text(bits),
            (Type::Pointer(space), [Scalar::Int(bits)]) => Pointer::of(bits, *space).to_string(),
            _ if all(&0.into()) => "zeroinitializer".into(),
            _ if all(&Scalar::Poison) => "poison".into(),
            _ if all(&Scalar::Undef) => "undef".into(),
            (Type::Array { element, .. }, _)
                if **element == Type::Int(8) && lanes.iter().all(|own| own.int().is_some()) =>
            {
                let bytes: Vec<u8> = lanes
                    .iter()
                    .filter_map(|own| own.int()?.try_into().ok())
                    .collect();
                format!("c\"{}\"", quoted(bytes).trim_matches('"'))
            }
            (Type::Vector { element, .. }, _) if all(&lanes[0]) && self.space().is_none() => {
                format!("splat ({})", typed((element, &lanes[..1])))
            }
            _ => self.bracketed(joined(self.split(lanes).map(typed))),
        }
    }

    /// The same for people: each lane of a vector is shown, without its type, and a float has its decimal and its bits.
    pub fn value_text(&self, lanes: &[Scalar]) -> String {
        self.value_text_with(lanes, &|own| own.to_string())
    }

    /// `pointer` says where each pointer points.
    pub fn value_text_with(&self, lanes: &[Scalar], pointer: &dyn Fn(Pointer) -> String) -> String {
        let is_uniform = |scalar: Scalar| lanes.iter().all(|lane| *lane == scalar);
        let member = |(member, own): (&Type, &[Scalar])| match self {
            Type::Vector { .. } => member.value_text_with(own, pointer),
            _ => format!("{member} {}", member.value_text_with(own, pointer)),
        };
        match (self, lanes) {
            (Type::Float(format), [Scalar::Int(bits)]) => format.value_text(bits),
            (Type::Pointer(space), [Scalar::Int(bits)]) => pointer(Pointer::of(bits, *space)),
            _ if is_uniform(Scalar::Poison) || is_uniform(Scalar::Undef) => {
                self.constant_text(lanes)
            }
            _ if !self.has_part(&|part| {
                matches!(
                    part,
                    Type::Float(_) | Type::Pointer(_) | Type::Vector { .. }
                )
            }) =>
            {
                self.constant_text(lanes)
            }
            (Type::Vector { .. }, _) => {
                self.bracketed(joined_in_runs(self.split(lanes).map(member).collect()))
            }
            _ => self.bracketed(joined(self.split(lanes).map(member))),
        }
    }

    fn collect_definitions(&self, definitions: &mut BTreeSet<String>) {
        if let Type::Struct {
            name: Some(name),
            fields,
            ..
        } = self
        {
            definitions.insert(format!(
                "{name} = type {}\n",
                self.bracketed(joined(fields.iter().map(Type::to_string)))
            ));
        }
        self.members()
            .into_iter()
            .for_each(|member| member.collect_definitions(definitions));
    }
}

impl Function {
    pub fn operand_text(&self, id: ValueId) -> String {
        match &self.values[id].definition {
            Definition::Constant(lanes) => self.values[id].ty.constant_text(lanes),
            _ if self.preamble.contains(&id) => self.names[id].clone(),
            _ => format!("%{}", self.names[id]),
        }
    }

    /// Each argument's name, and its type and value in `input`.
    pub fn argument_texts(
        &self,
        input: &[Scalar],
        pointer: &dyn Fn(Pointer) -> String,
    ) -> impl Iterator<Item = (String, String)> {
        self.parameter_lanes().map(|(parameter, lanes)| {
            let ty = &self.values[parameter.value].ty;
            (
                self.operand_text(parameter.value),
                format!("{ty} {}", ty.value_text_with(&input[lanes], pointer)),
            )
        })
    }

    pub(super) fn typed(&self, id: ValueId) -> String {
        format!("{} {}", self.values[id].ty, self.operand_text(id))
    }

    pub(super) fn attributed(&self, id: ValueId, attributes: &Attributes) -> String {
        let ty = &self.values[id].ty;
        format!("{ty} {}{}", attributes.text(ty), self.operand_text(id))
    }

    /// From the result's attributes to the closing parenthesis, for a function called `name`.
    pub fn signature_text(&self, name: &str) -> String {
        let parameters = self
            .parameters
            .iter()
            .map(|each| self.attributed(each.value, &each.attributes));
        let parameters = parameters.chain(self.is_variadic.then(|| "...".into()));
        format!(
            "{}{} @{name}({})",
            self.result_attributes.text(&self.result),
            self.result,
            joined(parameters)
        )
    }

    /// On one line, without metadata.
    pub fn terminator_text(&self, block: BlockId) -> String {
        let label = |to: &BlockId| format!("label %{}", self.labels[*to]);
        match &self.blocks[block].terminator {
            Terminator::Return(None) => "ret void".into(),
            Terminator::Return(Some(value)) => format!("ret {}", self.typed(*value)),
            Terminator::Jump(to) => format!("br {}", label(to)),
            Terminator::Branch {
                condition,
                then,
                otherwise,
            } => {
                format!(
                    "br {}, {}, {}",
                    self.typed(*condition),
                    label(then),
                    label(otherwise)
                )
            }
            Terminator::Switch {
                value,
                default,
                cases,
            } => {
                let ty = &self.values[*value].ty;
                let case = |(bits, to): &(UBig, BlockId)| {
                    format!(
                        "{ty} {}, {} ",
                        ty.constant_text(&[Scalar::Int(bits.clone())]),
                        label(to)
                    )
                };
                let cases: String = cases.iter().map(case).collect();
                format!(
                    "switch {}, {} [ {cases}]",
                    self.typed(*value),
                    label(default)
                )
            }
            Terminator::Invoke { normal, unwind } => {
                format!("to {} unwind {}", label(normal), label(unwind))
            }
            Terminator::Resume(value) => format!("resume {}", self.typed(*value)),
            Terminator::Unreachable => "unreachable".into(),
        }
    }

    /// The calling convention followed by a space, or nothing for C's.
    pub fn convention_text(&self) -> String {
        convention_text(self.convention)
    }

    /// The definitions of the named structs that these functions use.
    pub fn type_definitions<'a>(functions: impl IntoIterator<Item = &'a Function>) -> String {
        let mut definitions: BTreeSet<String> = BTreeSet::new();
        for function in functions {
            definitions.extend(
                function
                    .context
                    .iter()
                    .filter(|line| line.starts_with('%'))
                    .cloned(),
            );
            function.result.collect_definitions(&mut definitions);
            function
                .values
                .iter()
                .for_each(|value| value.ty.collect_definitions(&mut definitions));
        }
        definitions.into_iter().collect()
    }

    /// A module that defines each function under the name beside it. LLVM declares intrinsics by itself.
    pub fn module_text(functions: &[(&str, &Function)]) -> String {
        let mut metadata = Vec::new();
        let is_big_endian = functions
            .iter()
            .any(|(_, function)| function.platform.big_endian);
        let layout = functions
            .iter()
            .flat_map(|(_, own)| &own.context)
            .find(|line| line.starts_with("target"));
        let globals = functions.iter().flat_map(|(_, own)| &own.globals);
        let globals = globals.filter(|own| {
            !own.name.starts_with("llvm.")
                && functions.iter().all(|(name, _)| quoted(name) != own.name)
        });
        let globals: std::collections::BTreeMap<&str, &str> =
            globals.map(|own| (&*own.name, &*own.text)).collect();
        let mut parts = vec![
            layout.cloned().unwrap_or(if is_big_endian {
                "target datalayout = \"E\"\n".into()
            } else {
                String::new()
            }),
            Function::type_definitions(functions.iter().map(|(_, function)| *function)),
            globals
                .into_values()
                .map(|line| format!("{line}\n"))
                .collect(),
        ];
        parts.extend(
            functions
                .iter()
                .map(|(name, function)| function.definition_text(name, &mut metadata)),
        );
        parts.push(
            metadata
                .iter()
                .enumerate()
                .map(|(number, node)| format!("!{number} = {node}\n"))
                .collect(),
        );
        let nodes = functions
            .iter()
            .flat_map(|(_, function)| &function.context)
            .filter(|line| line.starts_with('!'));
        parts.push(
            nodes
                .cloned()
                .collect::<BTreeSet<String>>()
                .into_iter()
                .collect(),
        );
        parts.retain(|part| !part.is_empty());
        parts.join("\n")
    }

    /// Its definition alone, for people.
    pub fn listing(&self) -> String {
        self.definition_text(&self.name, &mut Vec::new())
    }

    fn definition_text(&self, name: &str, metadata: &mut Vec<String>) -> String {
        let kept = if self.has_memory_or_calls() {
            FnAttributes::all()
        } else {
            FnAttributes::OF_ENDING | FnAttributes::SPECULATABLE
        };
        let fn_attributes = (self.fn_attributes & kept).text()
            + &self.platform.attributes_text()
            + &self
                .unmodelled_attributes
                .iter()
                .map(|own| format!(" {own}"))
                .collect::<String>()
            + &self.personality.map_or(String::new(), |id| {
                format!(" personality {}", self.typed(id))
            });
        let mut text = format!(
            "define {}{}{fn_attributes} {{\n",
            self.convention_text(),
            self.signature_text(&quoted(name))
        );
        for (id, block) in self.blocks.iter_enumerated() {
            if self.blocks.len() > 1 || self.labels[id].parse::<usize>().is_err() {
                text += &format!("{}:\n", self.labels[id]);
            }
            for value in &block.body {
                text += &format!("  {}", self.instruction_text(*value));
                let definition = &self.values[*value].definition;
                text += &match definition {
                    Definition::Call(call) => call.fn_attributes.text(),
                    _ => definition
                        .site()
                        .map_or(String::new(), |site| site.fn_attributes.text()),
                };
                if definition.accesses_memory()
                    && !matches!(block.terminator, Terminator::Invoke { .. } if block.body.last() == Some(value))
                {
                    text.extend(
                        definition
                            .aliasing()
                            .texts()
                            .into_iter()
                            .map(|(kind, node)| format!(", !{kind} {node}")),
                    );
                }
                for (kind, node) in self.metadata_texts(*value) {
                    text += &format!(", !{kind} !{}", metadata.len());
                    metadata.push(node);
                }
                text += "\n";
            }
            text += &format!("  {}", self.terminator_text(id));
            let groups = joined(block.parallel_groups.iter().copied().map(super::group_text));
            let properties = [
                block
                    .must_progress
                    .then(|| "!{!\"llvm.loop.mustprogress\"}".into()),
                (!groups.is_empty())
                    .then(|| format!("!{{!\"llvm.loop.parallel_accesses\", {groups}}}")),
            ];
            let properties = joined(properties.into_iter().flatten());
            if !properties.is_empty() {
                let number = metadata.len();
                text += &format!(", !llvm.loop !{number}");
                metadata.push(format!("distinct !{{!{number}, {properties}}}"));
            }
            text += "\n";
        }
        text + "}\n"
    }

    /// The metadata of an instruction that has a meaning and a short text: each kind with its node.
    pub fn metadata_texts(&self, id: ValueId) -> Vec<(&'static str, String)> {
        self.range_metadata_text(id)
            .map(|node| ("range", node))
            .into_iter()
            .chain(self.load_metadata(id))
            .collect()
    }

    fn range_metadata_text(&self, id: ValueId) -> Option<String> {
        let (ranges, ty) = (
            &self.values[id].definition.site()?.ranges,
            self.values[id].ty.element(),
        );
        let bounds = ranges.iter().flat_map(|range| [&range.start, &range.end]);
        let bounds =
            bounds.map(|bits| format!("{ty} {}", ty.constant_text(&[Scalar::Int(bits.clone())])));
        (!ranges.is_empty()).then(|| format!("!{{{}}}", joined(bounds)))
    }
}

impl fmt::Display for Op {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}

impl fmt::Display for Pointer {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.address == 0 {
            out.write_str("null")
        } else {
            write!(out, "{:#x}", self.address)
        }
    }
}
