//! Two versions of a module, of which the source has been told what the target knows from outside each function.
//!
//! A compiler works out facts about a callee, a global or a local function's arguments, and then relies on them. No
//! check of one function could prove those, so both sides are given them, and a proof names them.

use super::{Case, Module, Subject, match_by_name};
use crate::ir::{self, Attributes, Declaration, Function, Global, MemoryOp, Promises, ValueId};
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

/// So many names are listed in an assumption.
const MOST_NAMED: usize = 6;

pub struct Versions {
    cases: Vec<Case>,
    places: FxHashMap<String, usize>,
    /// The globals of which the source was told something, and the functions of whose arguments it was.
    told_of_globals: FxHashSet<String>,
    told_of_arguments: FxHashSet<String>,
    promoted: FxHashSet<String>,
    /// The targets that have lost their lifetime markers.
    unmarked: FxHashSet<String>,
}

/// What holds of the value itself, and so is for a caller to keep.
fn add_demands(own: &mut Attributes, other: &Attributes) {
    own.noundef |= other.noundef;
    own.nofpclass |= other.nofpclass;
    own.range = other.range.clone().or(own.range.take());
    own.pointer.nonnull |= other.pointer.nonnull;
    own.pointer.dereferenceable = own.pointer.dereferenceable.max(other.pointer.dereferenceable);
    own.pointer.dereferenceable_or_null =
        own.pointer.dereferenceable_or_null.max(other.pointer.dereferenceable_or_null);
    if own.pointer.pointee.is_none() {
        own.pointer.align = own.pointer.align.max(other.pointer.align);
    }
}

/// Leaves `own` no demand that `other` does not make.
fn drop_demands(own: &mut Attributes, other: &Attributes) {
    own.noundef &= other.noundef;
    own.nofpclass &= other.nofpclass;
    own.range.take_if(|own| other.range.as_ref() != Some(own));
    own.pointer.nonnull &= other.pointer.nonnull;
    own.pointer.dereferenceable = own.pointer.dereferenceable.min(other.pointer.dereferenceable);
    own.pointer.dereferenceable_or_null =
        own.pointer.dereferenceable_or_null.min(other.pointer.dereferenceable_or_null);
    if own.pointer.pointee.is_none() {
        own.pointer.align = own.pointer.align.min(other.pointer.align);
    }
}

/// What a local function demands is known of the target's calls alone. Told that, a call of the source that the target
/// has got wrong would be undefined. So it is taken from the target, and not given to the source.
fn relieved(own: &Global, other: &Global) -> Global {
    let mut global: Global = own.clone();
    if let (Some(ours), Some(theirs), true) = (&mut global.declaration, &other.declaration, own.is_local) {
        ours.parameters.iter_mut().zip(&theirs.parameters).for_each(|(own, other)| drop_demands(own, other));
    }
    if global.declaration != own.declaration && global.declaration == other.declaration {
        global.text.clone_from(&other.text);
    }
    global
}

fn add_promises(own: &mut Declaration, other: &Declaration) {
    own.promises |= other.promises - Promises::NOBUILTIN;
    for (own, other) in own.parameters.iter_mut().zip(&other.parameters).chain([(&mut own.result, &other.result)]) {
        add_demands(own, other);
        own.returned |= other.returned;
        own.pointer.usage |= other.pointer.usage;
        if !other.pointer.initializes.is_empty() {
            own.pointer.initializes.clone_from(&other.pointer.initializes);
        }
    }
}

fn informed(own: &Global, other: &Global) -> Global {
    let mut global: Global = own.clone();
    match (&mut global.declaration, &other.declaration) {
        (Some(own), Some(other)) if own.signature == other.signature => add_promises(own, other),
        (None, None) if other.is_exact => global.align = own.align.max(other.align),
        _ => {}
    }
    // A compiler marks a global whose address its module never looks at.
    global.may_be_merged |= other.may_be_merged && own.is_constant;
    if global != *own {
        global.text.clone_from(&other.text);
    }
    global
}

type Globals<'m> = FxHashMap<&'m str, &'m Arc<Global>>;
type Changes = FxHashMap<String, Arc<Global>>;

/// The globals that `change` makes something else of, given their namesakes.
fn changes(ours: &Globals<'_>, theirs: &Globals<'_>, change: impl Fn(&Global, &Global) -> Global) -> Changes {
    let changed = |(name, own): (&&str, &&Arc<Global>)| {
        let new: Global = change(own, theirs.get(name)?);
        (new != ***own).then(|| (name.to_string(), Arc::new(new)))
    };
    ours.iter().filter_map(changed).collect()
}

/// A local function as its own case has it. Its module keeps the original, for its callers to follow into.
fn with_demands(source: &Function, target: &Function) -> Option<Function> {
    let mut parameters: Vec<ir::Parameter> = source.parameters.clone();
    let both = parameters.iter_mut().zip(&target.parameters).filter(|_| source.is_local && target.is_local);
    both.for_each(|(own, other)| add_demands(&mut own.attributes, &other.attributes));
    (parameters != source.parameters).then(|| Function { parameters, ..source.clone() })
}

fn markers(function: &Function) -> Vec<ValueId> {
    let all = function
        .memory_instructions()
        .filter(|(_, own)| matches!(own.op, MemoryOp::LifetimeStart | MemoryOp::LifetimeEnd));
    all.map(|(id, _)| id).collect()
}

fn globals_of(module: &Module) -> Globals<'_> {
    module.ir.functions.iter().flat_map(|own| &own.globals).map(|own| (&*own.name, own)).collect()
}

impl Module {
    fn changed(&self, mut change: impl FnMut(&mut Function)) -> Module {
        let mut definitions: Vec<crate::llvm::Definition> = self.definitions.clone();
        definitions.iter_mut().flat_map(|own| &mut own.function).map(Arc::make_mut).for_each(|own| {
            own.trusts_callees = true;
            change(own);
        });
        let functions: Vec<Arc<Function>> = definitions.iter().filter_map(|own| own.function.clone().ok()).collect();
        let ir = ir::Module::new(self.ir.text.clone(), functions, self.ir.hazard.clone());
        Module { ir: ir.into(), definitions, ..self.clone() }
    }
}

impl Versions {
    pub fn new(source: &Module, target: &Module) -> Versions {
        let (old, new) = (globals_of(source), globals_of(target));
        let lighter: Changes = changes(&new, &old, relieved);
        let learnt: Changes =
            changes(&old, &new, |own, other| informed(own, lighter.get(&own.name).map_or(other, |own| own)));
        let functions: FxHashMap<&str, &Function> =
            target.ir.functions.iter().map(|own| (&*own.name, &**own)).collect();
        let told: Module = source.changed(|function| {
            let namesake: &[Arc<Global>] = functions.get(&*function.name).map_or(&[], |own| &own.globals);
            for global in &mut function.globals {
                let is_variable: bool = global.is_local && !global.is_constant;
                if is_variable && new.get(&*global.name).is_none_or(|own| own.is_constant || own.size != global.size) {
                    let doubt: String =
                        format!("@{} is needed, though the target's module does without it", global.name);
                    function.assumed.insert(doubt);
                }
                // What is known of a local function may hold only of the calls that are left.
                let is_local_function: bool = global.is_local && global.declaration.is_some();
                let applies: bool = !is_local_function || namesake.iter().any(|own| own.name == global.name);
                learnt.get(&global.name).filter(|_| applies).into_iter().for_each(|new| *global = new.clone());
            }
        });
        // A front end that does not optimise leaves out the scopes of variables, so nothing could show the target's right.
        let lacks_scopes: bool =
            !source.promoted.is_empty() && source.ir.functions.iter().all(|own| markers(own).is_empty());
        let mut unmarked: FxHashSet<String> = FxHashSet::default();
        let target: Module = target.changed(|function| {
            for id in markers(function).into_iter().filter(|_| lacks_scopes) {
                function.remove(id);
                unmarked.insert(function.name.clone());
            }
            function.globals.iter_mut().for_each(|own| *own = lighter.get(&own.name).unwrap_or(own).clone());
        });
        let (mut cases, mut told_of_arguments) =
            (match_by_name(&told, &target).unwrap_or_default(), FxHashSet::default());
        for case in &mut cases {
            let Subject::Pair(pair) = &mut case.subject else { continue };
            if let Some(source) = with_demands(&pair.source, &pair.target) {
                pair.source = source.into();
                told_of_arguments.insert(case.name.clone());
            }
        }
        Versions {
            places: cases.iter().map(|own| own.name.clone()).zip(0..).collect(),
            cases,
            told_of_globals: learnt.into_keys().chain(lighter.into_keys()).collect(),
            told_of_arguments,
            unmarked,
            promoted: source.promoted.iter().chain(&target.promoted).cloned().collect(),
        }
    }

    /// Those of the source, and then those that only the target has.
    pub fn cases(&self) -> impl Iterator<Item = &Case> {
        self.cases.iter()
    }

    pub fn case(&self, name: &str) -> Option<&Case> {
        self.places.get(name).map(|at| &self.cases[*at])
    }

    /// What a proof of this case takes for granted, beside what its check lists.
    pub fn assumptions(&self, case: &Case) -> Vec<String> {
        let globals = case.pair().into_iter().flat_map(|pair| &pair.source.globals);
        let mut names: Vec<String> = globals
            .filter(|own| self.told_of_globals.contains(&own.name))
            .map(|own| format!("@{}", own.name))
            .collect();
        if names.len() > MOST_NAMED + 1 {
            let others: usize = names.drain(MOST_NAMED..).count();
            names.push(format!("{others} others"));
        }
        let calls: bool =
            case.pair().is_some_and(|pair| pair.functions().iter().any(|own| own.calls().next().is_some()));
        let all: [(bool, String); 5] = [
            (!names.is_empty(), format!("what the target's module declares of {} is true here", names.join(", "))),
            (calls, "each callee keeps the promises of its attributes".into()),
            (
                self.told_of_arguments.contains(&case.name),
                "its callers keep what the target demands of its arguments".into(),
            ),
            (
                case.pair().is_some_and(|pair| {
                    pair.target_module.with_callees(&pair.target).iter().any(|own| self.unmarked.contains(&own.name))
                }),
                "the target's lifetime markers are right, which the unoptimised build lacks".into(),
            ),
            (self.promoted.contains(&case.name), "LLVM 22's mem2reg is right about the unoptimised function".into()),
        ];
        all.into_iter().filter(|(holds, _)| *holds).map(|(_, text)| text).collect()
    }
}
