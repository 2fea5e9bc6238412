//! Prints the expressions of a body as LLVM's instructions. Every value is an integer, and is cast where
//! it is used as a float or a pointer.

use super::body::{Body, Unlifted};
use crate::frontend::machine::graph::{Kind, Node, mask};
use crate::frontend::machine::object::Place;
use crate::ir::{Form, Op, Type};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;

/// An address as a global of the lifted module, which is named as after `@`, and an offset.
pub struct Reference {
    pub global: String,
    pub offset: i64,
    pub is_thread_local: bool,
}

/// The error is a noun phrase for what has no such form.
pub type Resolve<'r> = &'r mut dyn FnMut(Place) -> Result<Reference, String>;

pub struct Writer<'w> {
    pub body: &'w mut Body,
    pub resolve: Resolve<'w>,
    /// The instructions of the block so far, each with the number of its machine instruction.
    pub lines: Vec<(String, Option<usize>)>,
    pub current: Option<usize>,
    /// The names of the values that dominate the current place, and the order in which they came.
    pub names: FxHashMap<Node, String>,
    pub defined: Vec<Node>,
    /// The address of each stack object, as an integer.
    pub objects: Vec<String>,
    pub declarations: BTreeSet<String>,
    pub count: usize,
    /// Whether junk is read from a parameter. Otherwise it is `freeze poison`.
    pub takes_junk: bool,
    pub has_junk: bool,
    pub error: Option<Unlifted>,
}

fn float_type(width: u32) -> &'static str {
    match width {
        16 => "half",
        32 => "float",
        _ => "double",
    }
}

impl<'w> Writer<'w> {
    /// A writer for expressions whose leaves all have `names`.
    pub fn without_frame(
        body: &'w mut Body,
        resolve: Resolve<'w>,
        names: FxHashMap<Node, String>,
    ) -> Writer<'w> {
        Writer {
            body,
            resolve,
            lines: Vec::new(),
            current: None,
            names,
            defined: Vec::new(),
            objects: Vec::new(),
            declarations: BTreeSet::new(),
            count: 0,
            takes_junk: false,
            has_junk: false,
            error: None,
        }
    }

    pub fn statement(&mut self, text: String) {
        self.lines.push((text, self.current));
    }

    pub fn assign(&mut self, text: String) -> String {
        self.count += 1;
        let name = format!("%v{}", self.count);
        self.statement(format!("{name} = {text}"));
        name
    }

    pub fn define(&mut self, node: Node, name: String) {
        self.names.insert(node, name);
        self.defined.push(node);
    }

    pub fn typed(&mut self, node: Node) -> String {
        format!("i{} {}", self.body.graph.width(node), self.value(node))
    }

    /// `node` as a scalar of type `ty`, with that type.
    pub fn cast(&mut self, node: Node, ty: &Type) -> String {
        let bits = self.typed(node);
        match ty {
            Type::Int(_) => bits,
            Type::Pointer(_) if self.body.graph.value(node) == Some(0) => "ptr null".into(),
            Type::Pointer(_) => format!("ptr {}", self.assign(format!("inttoptr {bits} to ptr"))),
            _ => format!("{ty} {}", self.assign(format!("bitcast {bits} to {ty}"))),
        }
    }

    /// The bits of the scalar `name`, which has type `ty`.
    pub fn bits(&mut self, name: String, ty: &Type) -> String {
        match ty {
            Type::Int(_) => name,
            Type::Pointer(_) => self.assign(format!("ptrtoint ptr {name} to i64")),
            _ => self.assign(format!("bitcast {ty} {name} to i{}", ty.width())),
        }
    }

    /// Declares an intrinsic, and gives the text of a call of it.
    pub fn intrinsic(&mut self, result: &str, name: &str, arguments: &[String]) -> String {
        let types = Vec::from_iter(
            arguments
                .iter()
                .map(|it| it.split(' ').next().unwrap_or_default()),
        );
        self.declarations
            .insert(format!("declare {result} @{name}({})", types.join(", ")));
        format!("call {result} @{name}({})", arguments.join(", "))
    }

    /// The operand for `node`. It is computed here unless a dominating instruction has done so.
    pub fn value(&mut self, node: Node) -> String {
        if let Some(bits) = self.body.graph.signed_value(node) {
            return if self.body.graph.width(node) == 1 {
                (bits != 0).to_string()
            } else {
                bits.to_string()
            };
        } else if let Some(name) = self.names.get(&node) {
            return name.clone();
        }
        let name = stacker::maybe_grow(1 << 16, 1 << 20, || self.compute(node));
        self.define(node, name.clone());
        name
    }

    fn fail(&mut self, what: String) -> String {
        self.error.get_or_insert(Unlifted::Whole(what));
        "poison".into()
    }

    fn plus(&mut self, base: String, offset: i64) -> String {
        if offset == 0 {
            base
        } else {
            self.assign(format!("add i64 {base}, {offset}"))
        }
    }

    fn compute(&mut self, node: Node) -> String {
        let graph = &self.body.graph;
        let (width, operands) = (graph.width(node), graph.operands(node));
        let text = match graph.kind(node) {
            Kind::Operation(op) => return self.operation(op, &operands, width),
            Kind::Concat => return self.concatenation(node),
            Kind::Address(place) => return self.address(place),
            Kind::Frame(offset) => {
                // Any object gives the right address. The one that holds it, or is nearest, gives the proof.
                let distance = |at: &usize| {
                    let range = self.body.objects[*at].offsets();
                    (
                        !range.contains(&offset),
                        (range.start - offset).max(offset - range.end),
                    )
                };
                let Some(at) = (0..self.objects.len())
                    .min_by_key(distance)
                    .filter(|it| distance(it).1 < 1 << 24)
                else {
                    return self.fail("an address in its frame that belongs to no object".into());
                };
                return self.plus(
                    self.objects[at].clone(),
                    offset - self.body.objects[at].offset,
                );
            }
            Kind::Junk(_) => {
                self.has_junk = true;
                match (self.takes_junk, width) {
                    (false, _) => format!("freeze i{width} poison"),
                    (true, 64) => return "%junk".into(),
                    (true, ..64) => format!("trunc i64 %junk to i{width}"),
                    (true, _) => format!("sext i64 %junk to i{width}"),
                }
            }
            Kind::Slice(low) => {
                let whole = graph.width(operands[0]);
                let mut value = self.typed(operands[0]);
                if (low + 1, width) == (whole, 1) {
                    return self.assign(format!("icmp slt {value}, 0"));
                } else if low > 0 {
                    value = format!("i{whole} {}", self.assign(format!("lshr {value}, {low}")));
                }
                format!("trunc {value} to i{width}")
            }
            Kind::SignExtend => format!("sext {} to i{width}", self.typed(operands[0])),
            Kind::FloatCompare(outcomes) => {
                let predicates = [
                    "false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord", "uno", "ueq", "ugt",
                    "uge", "ult", "ule", "une",
                ];
                let ty = float_type(graph.width(operands[0]));
                let [first, second] = [0, 1].map(|at| self.float(operands[at]));
                format!(
                    "fcmp {} {ty} {first}, {second}",
                    predicates[usize::from(outcomes)]
                )
            }
            _ => {
                return self.fail("a part of an address, or the thread pointer, as a value".into());
            }
        };
        self.assign(text)
    }

    fn address(&mut self, place: Place) -> String {
        let reference = match (self.resolve)(place) {
            Ok(reference) => reference,
            Err(what) => return self.fail(what),
        };
        let mut pointer = format!("@{}", reference.global);
        if reference.is_thread_local {
            let call = self.intrinsic(
                "ptr",
                "llvm.threadlocal.address.p0",
                &[format!("ptr {pointer}")],
            );
            pointer = self.assign(call);
        }
        let base = self.assign(format!("ptrtoint ptr {pointer} to i64"));
        self.plus(base, reference.offset)
    }

    fn concatenation(&mut self, node: Node) -> String {
        let width = self.body.graph.width(node);
        let (mut total, mut low) = (None, 0);
        for piece in self.body.graph.operands(node) {
            let part = match self.body.graph.value(piece) {
                Some(0) => None,
                Some(bits) if width <= 128 => Some((bits << low).to_string()),
                _ => {
                    let narrow = self.typed(piece);
                    let wide = self.assign(format!("zext {narrow} to i{width}"));
                    Some(if low == 0 {
                        wide
                    } else {
                        self.assign(format!("shl i{width} {wide}, {low}"))
                    })
                }
            };
            total = match (total, part) {
                (Some(total), Some(part)) => {
                    Some(self.assign(format!("or i{width} {total}, {part}")))
                }
                (total, part) => total.or(part),
            };
            low += self.body.graph.width(piece);
        }
        total.unwrap_or("0".into())
    }

    fn float(&mut self, node: Node) -> String {
        let bits = self.typed(node);
        self.assign(format!(
            "bitcast {bits} to {}",
            float_type(self.body.graph.width(node))
        ))
    }

    pub fn operation(&mut self, op: Op, operands: &[Node], width: u32) -> String {
        let from = self.body.graph.width(operands[operands.len() - 1]);
        let takes_floats = op.is_float() && op.form() != Form::CastToFloat;
        let gives_float =
            op.is_float() && !matches!(op.form(), Form::CastToInteger | Form::CallToInteger);
        let [(operand_type, operand_suffix), (result, result_suffix)] =
            [(takes_floats, from), (gives_float, width)].map(|(is_float, width)| match is_float {
                true => (float_type(width).to_string(), format!("f{width}")),
                false => (format!("i{width}"), format!("i{width}")),
            });
        let values = Vec::from_iter(operands.iter().map(|it| {
            if takes_floats {
                self.float(*it)
            } else {
                self.value(*it)
            }
        }));
        let mut typed = Vec::from_iter(values.iter().map(|it| format!("{operand_type} {it}")));
        let name = op.name();
        let text = match op.form() {
            Form::Select => format!("select i1 {}, {}, {}", values[0], typed[1], typed[2]),
            Form::Compare => format!("{} {}, {}", name.replace('.', " "), typed[0], values[1]),
            Form::Binary | Form::FloatBinary => format!("{name} {}, {}", typed[0], values[1]),
            form if form.is_cast() => format!("{name} {} to {result}", typed[0]),
            Form::CallToInteger => self.intrinsic(
                &result,
                &format!("{name}.{result_suffix}.{operand_suffix}"),
                &typed,
            ),
            form => {
                typed.extend((form == Form::CallWithSwitch).then(|| "i1 false".into()));
                self.intrinsic(&result, &format!("{name}.{result_suffix}"), &typed)
            }
        };
        let value = self.assign(text);
        if gives_float {
            return self.assign(format!("bitcast {result} {value} to i{width}"));
        } else if !matches!(op, Op::Shl | Op::LShr | Op::AShr)
            || self.body.graph.greatest(operands[1]) < u128::from(width).min(mask(width))
        {
            return value;
        }
        // In LLVM, a shift by too much is poison.
        let is_small = self.assign(format!("icmp ult {}, {width}", typed[1]));
        let fill = if op == Op::AShr {
            self.assign(format!("ashr {}, {}", typed[0], width - 1))
        } else {
            "0".into()
        };
        self.assign(format!(
            "select i1 {is_small}, {result} {value}, {result} {fill}"
        ))
    }
}
