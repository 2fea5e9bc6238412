//! Describes each step of a run in a form that can be compared with the steps of the opposite run.

use super::description::{Location, Site};
use crate::ir::{
    AccessOpcode, Call, CallForm, Definition, Flag, Flags, Function, MemoryOp, Module, Op,
    OriginalKind, Pair, Scalar, Side, Terminator, Type, ValueId,
};
use crate::rung::evidence::{Counterexample, Step};
use rustc_hash::FxHashMap;

/// A step of a run: which operation it applied to which values.
pub struct Action<'r> {
    pub step: &'r Step,
    /// Its instruction in the function that the user gave. An inlined instruction has none.
    pub location: Option<Location>,
    /// The name of its result.
    pub name: Option<&'r str>,
    pub site: Site,
    /// As in [`RootCause::operation`](super::RootCause::operation).
    pub operation: String,
    /// Sorted, since two versions often differ only in the order of operands.
    pub operands: Vec<Operand>,
    /// The earlier steps that computed its operands.
    pub inputs: Vec<usize>,
    /// An unconditional branch or a lifetime marker, which is never blamed for being unmatched.
    pub is_trivial: bool,
    /// `None` if the opposite run has an equal step. Otherwise, how many earlier steps have one.
    pub unmatched_after: Option<usize>,
}

/// An operand, in a form that means the same in both runs.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Operand {
    /// The argument at this position.
    Argument(usize),
    /// A constant or a computed value, written as in [`Step::value`].
    Value(String),
}

impl Action<'_> {
    pub fn does_the_same_as(&self, other: &Action<'_>) -> bool {
        self.operation == other.operation
            && self.operands == other.operands
            && self.step.value == other.step.value
    }
}

/// An instruction, apart from any one execution of it.
struct Description<'f> {
    name: Option<&'f str>,
    site: Site,
    operation: String,
    /// The names of the arguments and instructions among its operands.
    variables: Vec<&'f str>,
    /// The scalars and globals in its constant operands, and immediates such as `switch` cases.
    constants: Vec<String>,
    is_phi: bool,
    is_lifetime_marker: bool,
}

impl<'f> Description<'f> {
    fn new(site: Site, operation: impl Into<String>) -> Self {
        Description {
            name: None,
            site,
            operation: operation.into(),
            variables: Vec::new(),
            constants: Vec::new(),
            is_phi: false,
            is_lifetime_marker: false,
        }
    }

    /// A step that only applies the attributes of a parameter or of a function.
    fn of_attribute() -> Self {
        Description::new(Site::Attribute, "argument")
    }

    fn of(function: &'f Function, location: Location) -> Self {
        match location {
            Location::Instruction(id) => Description::of_value(function, id),
            Location::Terminator(block) => {
                Description::of_terminator(function, &function.blocks[block].terminator)
            }
        }
    }

    fn of_terminator(function: &'f Function, terminator: &Terminator) -> Self {
        let mut description = match terminator {
            Terminator::Jump(_) | Terminator::Branch { .. } => Description::new(Site::Branch, "br"),
            Terminator::Switch { .. } => Description::new(Site::Branch, "switch"),
            Terminator::Return(_) => Description::new(Site::Return, "ret"),
            Terminator::Resume(_) => Description::new(Site::Return, "resume"),
            Terminator::Unreachable => Description::new(Site::Return, "unreachable"),
            // The second half of an `invoke`: `to label %ok unwind label %pad`.
            Terminator::Invoke { .. } => Description::new(Site::Instruction, "to"),
        };
        if let Some(operand) = terminator.operand() {
            description.add_operand(function, operand);
        }
        if let Terminator::Switch { value, cases, .. } = terminator {
            for (case, _) in cases {
                description.add_constant(&function.values[*value].ty, &[Scalar::Int(case.clone())]);
            }
        }
        description
    }

    fn of_value(function: &'f Function, id: ValueId) -> Self {
        if let Some(original) = function.originals.get(&id)
            && let OriginalKind::Call { callee, arguments } = &original.kind
        {
            return Description::of_replaced_call(function, id, *callee, arguments);
        }
        let value = &function.values[id];
        let mut operands = value.definition.operands();
        let plain = |opcode: &str| Description::new(Site::Instruction, opcode);
        let mut description = match &value.definition {
            Definition::Argument | Definition::Constant(_) => {
                let mut description = Description::of_argument(&value.ty);
                description.add_operand(function, id);
                return description;
            }
            Definition::Compute(compute) if compute.site.is_none() => {
                plain(&opcode(compute.op, compute.flags))
            }
            Definition::Vector(vector) if vector.site.is_none() => plain(&vector.op.name()),
            Definition::Compute(_) | Definition::Vector(_) | Definition::Trap => {
                Description::of_intrinsic(function, id)
            }
            Definition::Memory(memory) => match &memory.op {
                MemoryOp::Alloca { .. } => {
                    // A count of `i32 1` is implicit.
                    operands.retain(|count| {
                        function.literal(*count) != Some(1) || function.width(*count) != 32
                    });
                    plain("alloca")
                }
                MemoryOp::Load(_) => plain("load"),
                MemoryOp::Store(_) => Description::new(Site::Store, "store"),
                MemoryOp::Gep { .. } => plain("getelementptr"),
                MemoryOp::Compare(op, flags) => plain(&opcode(*op, *flags)),
                MemoryOp::ToInteger => plain("ptrtoint"),
                MemoryOp::ToAddress => plain("ptrtoaddr"),
                MemoryOp::FromInteger => plain("inttoptr"),
                MemoryOp::Identity | MemoryOp::TailCall { .. } => {
                    operands.truncate(1);
                    Description::of_passed_value(function, operands.first().copied())
                }
                _ => Description::of_intrinsic(function, id),
            },
            Definition::Call(call) => Description::of_call(function, id, call),
            Definition::Landing { .. } => plain("landingpad"),
            Definition::Freeze(_) => plain("freeze"),
            Definition::Phi(..) => plain("phi"),
            Definition::Extract { .. } => plain("extractvalue"),
            Definition::Insert { .. } => plain("insertvalue"),
        };
        for operand in operands {
            description.add_operand(function, operand);
        }
        if let Definition::Extract { path, .. } | Definition::Insert { path, .. } =
            &value.definition
        {
            description
                .constants
                .extend(path.iter().map(u32::to_string));
        }
        if value.ty != Type::Void {
            description.name = Some(&function.names[id]);
        }
        description.is_phi = matches!(value.definition, Definition::Phi(..));
        description.is_lifetime_marker = matches!(
            value.definition.memory_op(),
            Some(MemoryOp::LifetimeStart | MemoryOp::LifetimeEnd)
        );
        description
    }

    /// An argument that breaks an attribute of its parameter. Unless it is a pointer or a named
    /// struct, the operation is a short form of its type, which stored bucket names contain.
    fn of_argument(ty: &Type) -> Self {
        let operation = match ty {
            Type::Pointer(_) | Type::Struct { name: Some(_), .. } => {
                return Description::of_attribute();
            }
            Type::Vector {
                vscale: None,
                element,
                ..
            } => format!("<{element}>"),
            Type::Array { element, .. } => format!("[{element}]"),
            _ => ty.to_string(),
        };
        Description::new(Site::Instruction, first_word(&operation))
    }

    /// A value that is passed to or from an inlined callee, under the callee's attributes. For a
    /// constant, the operation is that constant, which stored bucket names contain.
    fn of_passed_value(function: &Function, passed: Option<ValueId>) -> Self {
        match passed {
            Some(id) if !is_variable(function, id) => {
                Description::new(Site::Instruction, first_word(&function.operand_text(id)))
            }
            _ => Description::of_attribute(),
        }
    }

    fn of_intrinsic(function: &Function, id: ValueId) -> Self {
        let callee = match function.intrinsic_name(id) {
            Some(name) => format!("@{name}"),
            None => "call".into(),
        };
        let mut description = Description::new(site_of_call(function, id, &callee), &callee);
        description.constants.push(callee);
        description
    }

    /// A call that linking has replaced, by inlining it or as a library call.
    fn of_replaced_call(
        function: &'f Function,
        id: ValueId,
        callee: ValueId,
        arguments: &[ValueId],
    ) -> Self {
        let name = function.operand_text(callee);
        let mut description = Description::new(site_of_call(function, id, &name), name);
        for operand in arguments.iter().chain([&callee]) {
            description.add_operand(function, *operand);
        }
        if function.values[id].ty != Type::Void {
            description.name = Some(&function.names[id]);
        }
        description
    }

    fn of_call(function: &Function, id: ValueId, call: &Call) -> Self {
        if let CallForm::Access { opcode, .. } = call.form {
            let site = if opcode == AccessOpcode::Store {
                Site::Store
            } else {
                Site::Instruction
            };
            return Description::new(site, opcode.name());
        }
        // An indirect call goes by the first global that it is given.
        let (arguments, callee) = call.operands.split_at(call.arguments().len());
        let callee = callee
            .iter()
            .chain(arguments)
            .find_map(|id| first_global(function, *id));
        let callee = callee.unwrap_or_else(|| "call".into());
        Description::new(site_of_call(function, id, &callee), callee)
    }

    fn add_operand(&mut self, function: &'f Function, id: ValueId) {
        let value = &function.values[id];
        match &value.definition {
            Definition::Constant(lanes) => self.add_constant(&value.ty, lanes),
            _ if is_variable(function, id) => self.variables.push(&function.names[id]),
            _ if is_global(function, id) => self.constants.push(function.operand_text(id)),
            expression => {
                for operand in expression.operands() {
                    self.add_operand(function, operand);
                }
            }
        }
    }

    /// Adds each scalar of a constant. A splat counts once, and `zeroinitializer` not at all.
    fn add_constant(&mut self, ty: &Type, lanes: &[Scalar]) {
        let is_all = |scalar: &Scalar| lanes.iter().all(|lane| lane == scalar);
        if !ty.is_scalar() && is_all(&0.into()) {
            return;
        }
        if ty.is_scalar() || is_all(&Scalar::Poison) || is_all(&Scalar::Undef) {
            self.constants.push(ty.constant_text(lanes));
        } else if ty.is_vector() && is_all(&lanes[0]) {
            self.add_constant(ty.element(), &lanes[..1]);
        } else {
            for (member, member_lanes) in ty.split(lanes) {
                self.add_constant(member, member_lanes);
            }
        }
    }
}

/// As in [`RootCause::operation`](super::RootCause::operation).
pub fn operation_of(function: &Function, id: ValueId) -> String {
    Description::of_value(function, id).operation
}

/// With the predicate of a comparison: `icmp slt`.
fn opcode(op: Op, flags: Flags) -> String {
    match op.predicate() {
        // Stored bucket names have `afn` in the place of the predicate.
        Some((opcode, _)) if flags.has(Flag::Afn) && flags != Flags::FAST => {
            format!("{opcode} afn")
        }
        Some((opcode, predicate)) => format!("{opcode} {predicate}"),
        None => op.name().into(),
    }
}

fn first_word(text: &str) -> &str {
    text.split_once(' ').map_or(text, |(word, _)| word)
}

/// An intrinsic that gives a value counts as an ordinary instruction.
fn site_of_call(function: &Function, id: ValueId, callee: &str) -> Site {
    let has_result = function.values[id].ty != Type::Void;
    if has_result && callee.starts_with("@llvm.") && function.unwinds_to(id).is_none() {
        Site::Instruction
    } else {
        Site::Call
    }
}

/// Whether it is an argument or an instruction, and not a constant or a constant expression.
fn is_variable(function: &Function, id: ValueId) -> bool {
    !matches!(function.values[id].definition, Definition::Constant(_))
        && !function.preamble.contains(&id)
}

fn is_global(function: &Function, id: ValueId) -> bool {
    matches!(
        function.values[id].definition.memory_op(),
        Some(MemoryOp::Global(_))
    )
}

/// The first global that a constant operand mentions, with its `@`.
fn first_global(function: &Function, id: ValueId) -> Option<String> {
    if is_variable(function, id) {
        return None;
    }
    if is_global(function, id) {
        return Some(function.operand_text(id));
    }
    let operands = function.values[id].definition.operands();
    operands
        .into_iter()
        .find_map(|operand| first_global(function, operand))
}

/// Leads from the instructions that the model ran back to those that the user gave.
///
/// The model runs the function after linking, which inlines callees, replaces library calls and
/// adds checks of attributes. Linking only appends values and blocks, so ids keep their meaning.
struct Unlinker<'f> {
    given: &'f Function,
    module: &'f Module,
}

impl<'f> Unlinker<'f> {
    /// Where an instruction of the linked function stands in the given one.
    fn location_in_given(&self, linked: &Function, location: Location) -> Option<Location> {
        match location {
            Location::Instruction(id) => {
                let is_given = self.given.names.get(id) == Some(&linked.names[id])
                    && self.given.instructions().any(|given| given == id);
                is_given.then_some(location)
            }
            // Inlining splits a block, and so moves its terminator to a new one.
            Location::Terminator(block) => {
                let terminator = &linked.blocks[block].terminator;
                let mut blocks = self.given.blocks.iter_enumerated();
                let (block, _) = blocks.find(|(_, given)| given.terminator == *terminator)?;
                Some(Location::Terminator(block))
            }
        }
    }

    /// The function with this name, among those that have been linked into `linked`.
    fn function_named(&self, linked: &'f Function, name: &str) -> Option<&'f Function> {
        if name == linked.name {
            return Some(linked);
        }
        let mut callees = self.module.with_callees(self.given).into_iter();
        callees.find(|callee| callee.name == name)
    }

    /// The instruction that a step shows: the one that was run, the one that it replaces, or the
    /// one at which it checks an attribute.
    fn original(&self, linked: &'f Function, location: Location) -> (&'f Function, Location) {
        let Location::Instruction(id) = location else {
            return (linked, location);
        };
        let Some(original) = linked.originals.get(&id) else {
            return (linked, location);
        };
        if self.location_in_given(linked, location).is_some() {
            return (self.given, location);
        }
        let (name, checked) = match &original.kind {
            OriginalKind::CheckedInstruction { function, id } => {
                (function, Location::Instruction(*id))
            }
            OriginalKind::CheckedReturn { function, block } => {
                (function, Location::Terminator(*block))
            }
            OriginalKind::Intrinsic { .. } | OriginalKind::Call { .. } => {
                return (linked, location);
            }
        };
        match self.function_named(linked, name) {
            // The checked instruction may itself have been replaced.
            Some(function) if std::ptr::eq(function, linked) => self.original(linked, checked),
            Some(callee) => (callee, checked),
            None => (linked, location),
        }
    }

    /// What a step executes, and where that stands in the given function.
    fn describe(&self, step: &'f Step) -> (Description<'f>, Option<Location>) {
        let instruction = &step.instruction;
        let Some(linked) = instruction.function.as_deref() else {
            // The line that stands for the omitted middle of a long run. It matches only a line
            // that omits as many steps.
            return (Description::new(Site::Instruction, &instruction.text), None);
        };
        let location = match (instruction.value, instruction.block) {
            (Some(id), _) => Location::Instruction(id),
            (None, Some(block)) => Location::Terminator(block),
            (None, None) => return (Description::of_attribute(), None),
        };
        let (function, location) = self.original(linked, location);
        let is_callee = !std::ptr::eq(function, linked) && !std::ptr::eq(function, self.given);
        let in_given = if is_callee {
            None
        } else {
            self.location_in_given(function, location)
        };
        (Description::of(function, location), in_given)
    }
}

/// The steps of one side's run.
pub fn of_run<'r>(found: &'r Counterexample, pair: &'r Pair, side: Side) -> Vec<Action<'r>> {
    let (run, given, module) = match side {
        Side::Source => (&found.source_run, &*pair.source, &*pair.source_module),
        Side::Target => (&found.target_run, &*pair.target, &*pair.target_module),
    };
    let unlinker = Unlinker { given, module };
    let position_of = |name: &str| {
        let mut parameters = given.parameters.iter().take(found.inputs.len());
        parameters.position(|parameter| given.names[parameter.value] == name)
    };
    // The latest step that has defined each name.
    let mut definitions: FxHashMap<&str, usize> = FxHashMap::default();
    let mut actions = Vec::new();
    for (at, step) in run.iter().enumerate() {
        let (description, location) = if side == Side::Source && found.refutes_speculatable() {
            (Description::of_attribute(), None)
        } else {
            unlinker.describe(step)
        };
        let mut inputs = Vec::new();
        let mut operands = Vec::from_iter(description.constants.into_iter().map(Operand::Value));
        for variable in description.variables {
            if let Some(&input) = definitions.get(variable) {
                inputs.push(input);
                operands.push(Operand::Value(run[input].value.clone()));
            } else if let Some(position) = position_of(variable) {
                operands.push(Operand::Argument(position));
            }
        }
        if description.is_phi {
            // Only the incoming value that was selected matters.
            inputs.retain(|input| run[*input].value == step.value);
            operands.clear();
        }
        operands.sort();
        if let Some(name) = description.name {
            definitions.insert(name, at);
        }
        let is_jump = description.site == Site::Branch && operands.is_empty();
        actions.push(Action {
            step,
            location,
            name: description.name,
            site: description.site,
            operation: description.operation,
            operands,
            inputs,
            is_trivial: is_jump || description.is_lifetime_marker,
            unmatched_after: None,
        });
    }
    actions
}
