//! Pairs the functions and symbols of two files of machine code.

use super::fingerprints::Fingerprint;
use super::function::{HOW_TO_GIVE_SIGNATURES, Origin};
use super::globals::Globals;
use super::signatures::{LIBRARY, Signatures};
use super::{neighbours, premises, symbols};
use crate::frontend::input::{Case, Deferred, Subject, SymbolChange, Unmade};
use crate::frontend::machine::code::Code;
use crate::frontend::machine::lift::{self, Callees, FrameUse, Role, Unlifted, function_type};
use crate::frontend::machine::object::{
    Binding, Datum, Declared, Element, Place, Symbol, SymbolKind,
};
use crate::ir::machine::{Processor, Prototype};
use crate::ir::{ApproximationKind, Body, Direction, Function, Pair};
use indexmap::IndexSet;
use rustc_hash::FxHashSet;
use std::collections::BTreeSet;
use std::sync::Arc;

#[derive(Clone)]
pub struct AgainstCode {
    /// The old and the new file.
    sides: [Arc<Code>; 2],
    /// From the reference, and from a header.
    given: Arc<[Signatures]>,
    /// The functions whose addresses either file seems to use.
    taken: Arc<FxHashSet<String>>,
    /// A local function that counts as a part of its callers, whatever DWARF says.
    inlined: Option<String>,
}

/// The function that a place is in, or the variable.
fn name_at(code: &Code, place: Place) -> Option<&Symbol> {
    let place = match place.base {
        crate::frontend::machine::object::Base::Slot(_, at) => code.object.place_of_symbol(at, 0),
        _ => place,
    };
    match code.object.datum_at(place)? {
        (Datum::Named(symbol), _) => Some(symbol),
        _ => None,
    }
}

/// The places that some bytes point to.
fn pointers_in(code: &Code, range: std::ops::Range<u64>) -> impl Iterator<Item = Place> {
    code.object
        .contents(range)
        .into_iter()
        .flatten()
        .filter_map(|it| {
            if let Element::Pointer(place) = it {
                Some(place)
            } else {
                None
            }
        })
}

impl AgainstCode {
    pub fn new(sides: [Arc<Code>; 2], given: Vec<Signatures>) -> AgainstCode {
        let mut taken = FxHashSet::default();
        for code in &sides {
            let object = &code.object;
            let in_data = object
                .sections
                .iter()
                .filter(|it| !it.is_code)
                .flat_map(|it| pointers_in(code, it.addresses()));
            let in_code = object
                .definitions()
                .flat_map(|it| code.summaries.mentions(object, &it.name));
            taken.extend(
                in_data
                    .chain(in_code)
                    .filter_map(|it| object.function_at(it))
                    .map(|it| it.name.clone()),
            );
        }
        AgainstCode {
            sides,
            given: given.into(),
            taken: taken.into(),
            inlined: None,
        }
    }

    /// The same old file against other code.
    pub fn with_code(&self, code: Arc<Code>) -> AgainstCode {
        AgainstCode {
            sides: [self.sides[0].clone(), code],
            ..self.clone()
        }
    }

    /// Whether both files define `name`, and it is compared. A local function may have been specialised to
    /// its callers, unless DWARF says otherwise or its address is taken. It then counts as a part of them.
    /// So does a local constant.
    pub fn has_result(&self, name: &str) -> bool {
        self.sides.iter().all(|code| {
            code.object
                .definition(name)
                .is_some_and(|symbol| match symbol.kind {
                    _ if !symbol.is_local() => true,
                    _ if self.inlined.as_deref() == Some(name) => false,
                    SymbolKind::Function => {
                        matches!(code.object.declared.get(name), Some(Some(_)))
                            || self.taken.contains(name)
                    }
                    _ => {
                        symbol.kind != SymbolKind::Untyped
                            && !code.object.is_constant(&Datum::Named(symbol))
                    }
                })
        })
    }

    /// The cases of the functions that use `name`, with it inlined. `None` if it may have callers that the
    /// files do not show, so that no compiler can have specialised it.
    pub fn callers_with_inlined(&self, name: &str) -> Option<Vec<Case>> {
        let is_local = |code: &Arc<Code>| code.object.function(name).is_some_and(Symbol::is_local);
        if !self.sides.iter().all(is_local) || self.taken.contains(name) {
            return None;
        }
        let inlining = AgainstCode {
            inlined: Some(name.into()),
            ..self.clone()
        };
        let is_caller = |it: &&Symbol| {
            it.kind == SymbolKind::Function
                && inlining.has_result(&it.name)
                && self.mentioned_by(&it.name).iter().any(|it| it == name)
        };
        Some(
            self.sides[0]
                .object
                .definitions()
                .filter(is_caller)
                .map(|it| inlining.function_case(&it.name))
                .collect(),
        )
    }

    /// x86-64's DWARF goes before AArch64's, since only it tells how a narrow integer is extended.
    fn declared(&self, name: &str) -> Option<&Declared> {
        let mut sides = self.sides.each_ref();
        sides.sort_by_key(|it| it.processor() != Processor::X86_64);
        let in_dwarf = || {
            sides
                .into_iter()
                .find_map(|it| it.object.declared.get(name)?.as_ref())
        };
        let of_library = || {
            LIBRARY
                .get(name)
                .filter(|_| self.sides.iter().all(|it| !it.defines_function(name)))
        };
        self.given
            .iter()
            .find_map(|it| it.get(name))
            .or_else(in_dwarf)
            .or_else(of_library)
    }

    fn case(&self, name: &str, subject: Subject) -> Case {
        Case {
            target_file: Some(self.sides[1].file().into()),
            ..Case::new(self.sides[0].file(), name, name, subject)
        }
    }

    pub fn function_case(&self, name: &str) -> Case {
        let (this, owned) = (self.clone(), name.to_string());
        self.case(
            name,
            Subject::Deferred(Deferred(Arc::new(move || this.subject(&owned)))),
        )
    }

    /// A case for each function, and for each symbol that needs one.
    pub fn cases(&self) -> Vec<Case> {
        let has_result = |symbol: &Symbol| self.has_result(&symbol.name);
        let sides: symbols::Sides<'_> = self
            .sides
            .each_ref()
            .map(|it| (&it.object, &has_result as _));
        let mut cases = Vec::new();
        for name in IndexSet::<&str>::from_iter(
            sides
                .iter()
                .flat_map(|(it, _)| it.definitions())
                .map(|it| &*it.name),
        ) {
            let found = sides.map(|(object, _)| object.definition(name));
            let is_function = found
                .iter()
                .flatten()
                .all(|it| it.kind == SymbolKind::Function);
            match found {
                [Some(old), Some(new)]
                    if self.has_result(name) || !old.is_local() || !new.is_local() =>
                {
                    let rests_on = self.mentioned_by(name);
                    cases.extend(is_function.then(|| Case {
                        rests_on: rests_on.clone(),
                        ..self.function_case(name)
                    }));
                    match symbols::compare(sides, [old, new]) {
                        SymbolChange::Same if is_function => {}
                        change if is_function => cases
                            .push(self.case(&format!("{name} (symbol)"), Subject::Symbol(change))),
                        change => cases.push(Case {
                            rests_on,
                            ..self.case(name, Subject::Symbol(change))
                        }),
                    }
                }
                [Some(_), None] | [None, Some(_)]
                    if let Some(change) = self.captured_reference(name) =>
                {
                    cases.push(self.case(name, Subject::Symbol(change)));
                }
                _ if found.iter().flatten().all(|it| it.is_local()) => {
                    cases.extend(is_function.then(|| {
                        self.case(
                            name,
                            Subject::Discarded(
                                "it is local, and counts as a part of its callers".into(),
                            ),
                        )
                    }));
                }
                [old, _] => cases.push(self.case(
                    name,
                    Subject::OnlyIn {
                        file: self.sides[usize::from(old.is_none())].file().into(),
                    },
                )),
            }
        }
        for name in IndexSet::<&str>::from_iter(
            sides
                .iter()
                .flat_map(|(it, _)| symbols::sections_used_by_name(it))
                .map(|it| &*it.name),
        ) {
            let [old, new] = sides.map(|(object, _)| {
                Vec::from_iter(
                    symbols::sections_used_by_name(object)
                        .filter(|it| it.name == name)
                        .map(|it| it.addresses()),
                )
            });
            let changes = std::iter::zip(&old, &new)
                .map(|(old, new)| symbols::compare_contents(sides, [old.clone(), new.clone()]));
            let change = changes
                .into_iter()
                .find(|it| *it != SymbolChange::Same)
                .unwrap_or(SymbolChange::Same);
            let subject = match old.len() == new.len() {
                true => Subject::Symbol(change),
                false => Subject::OnlyIn {
                    file: self.sides[usize::from(old.len() < new.len())].file().into(),
                },
            };
            cases.push(self.case(&format!("section {name}"), subject));
        }
        premises::keep_listed(&mut cases);
        cases
    }

    /// The change if one file defines `name` for itself, and the other takes it from elsewhere.
    fn captured_reference(&self, name: &str) -> Option<SymbolChange> {
        let [old, new] = self.sides.each_ref().map(|it| it.object.symbol(name));
        [old?, new?].iter().any(|it| it.is_local()).then(|| {
            SymbolChange::Unclear(
                "it is local in one file, and the other refers to another file's".into(),
            )
        })
    }

    /// Whether the two files have the same things around each address that `name` uses, also in the callees
    /// that `is_part` of it.
    fn has_same_neighbours(&self, name: &str, is_part: &dyn Fn(&str) -> bool) -> bool {
        let has_result = |symbol: &Symbol| self.has_result(&symbol.name);
        let [old, new] = self.sides.each_ref().map(|code| {
            let object = &code.object;
            let callees = |it: &str| {
                Vec::from_iter(
                    code.summaries
                        .callees(object, it)
                        .iter()
                        .filter_map(|it| object.function(it))
                        .map(|it| &*it.name)
                        .filter(|it| is_part(it)),
                )
            };
            let places = crate::ir::transitive_closure([name], callees)
                .into_iter()
                .flat_map(|it| code.summaries.mentions(object, it));
            BTreeSet::from_iter(
                places
                    .filter_map(|it| neighbours::around(object, it, &has_result))
                    .filter(|it| !it.is_empty()),
            )
        });
        old == new
    }

    /// The symbols with results that either file's `name` uses, also through what has none.
    fn mentioned_by(&self, name: &str) -> Vec<String> {
        let mut found = BTreeSet::new();
        for code in &self.sides {
            let mentions = |name: &str| {
                let range = code
                    .object
                    .definition(name)
                    .filter(|it| it.kind != SymbolKind::Function)
                    .and_then(Symbol::addresses);
                let places = code
                    .summaries
                    .mentions(&code.object, name)
                    .into_iter()
                    .chain(pointers_in(code, range.unwrap_or_default()));
                let callees = code
                    .summaries
                    .callees(&code.object, name)
                    .into_iter()
                    .filter_map(|it| code.object.symbol(&it));
                Vec::from_iter(
                    places
                        .filter_map(|it| name_at(code, it))
                        .chain(callees)
                        .map(|it| &*it.name),
                )
            };
            let reached = crate::ir::transitive_closure(mentions(name), |it| {
                if self.has_result(it) {
                    Vec::new()
                } else {
                    mentions(it)
                }
            });
            found.extend(
                reached
                    .into_iter()
                    .filter(|it| *it != name)
                    .map(String::from),
            );
        }
        found.into_iter().collect()
    }

    fn subject(&self, name: &str) -> Subject {
        let [Some(old), Some(new)] = self.sides.each_ref().map(|it| it.object.function(name))
        else {
            return Subject::OnlyIn {
                file: self.sides[0].file().into(),
            };
        };
        let in_dwarf = self.sides.each_ref().map(|it| {
            it.object
                .declared
                .get(name)
                .and_then(Option::as_ref)
                .map(|it| &it.prototype)
        });
        if let [Some(old), Some(new)] = in_dwarf
            && (old.lanes(), &old.result.ty, old.fixed) != (new.lanes(), &new.result.ty, new.fixed)
        {
            let [old, new] = [old, new].map(|it| function_type(it, "", &[]).trim().into());
            return Subject::SignatureChanged { old, new };
        }
        let declared = self.declared(name);
        // No header declares the local functions that start a library.
        let is_comparable = match declared {
            Some(_) => self.has_same_neighbours(name, &|it| !self.has_result(it)),
            None => {
                old.is_local()
                    && (self.sides[0].object.is_linked
                        || self.has_same_neighbours(name, &|it| !self.has_result(it)))
            }
        };
        if is_comparable && self.is_identical([old, new]) {
            return Subject::Symbol(SymbolChange::Same);
        }
        match declared {
            Some(declared) => self
                .pair([old, new], &declared.prototype)
                .unwrap_or_else(|refused| refused),
            None => Subject::Unmade(
                Unmade::NoSignature,
                format!("the signature of {name} is not known; {HOW_TO_GIVE_SIGNATURES}"),
            ),
        }
    }

    /// Whether the two have the same instructions, and neither can rely on more of a callee than its
    /// result shows.
    fn is_identical(&self, symbols: [&Symbol; 2]) -> bool {
        let has_result = |symbol: &Symbol| self.has_result(&symbol.name);
        let [old, new] = [0, 1].map(|at| {
            Fingerprint::of(
                &self.sides[at].object,
                symbols[at].addresses()?,
                &has_result,
            )
        });
        let spares_as_much = |callee: &String| {
            let [old, new] = self
                .sides
                .each_ref()
                .map(|it| it.summaries.spared_by(&it.object, callee));
            old.iter().all(|it| new.contains(it))
        };
        old.is_some()
            && old == new
            && self.sides[0].processor() == self.sides[1].processor()
            && self
                .mentioned_by(&symbols[0].name)
                .iter()
                .all(spares_as_much)
    }

    /// The callees that stay calls. One that only one side calls is inlined there.
    fn callees(&self, name: &str) -> Callees {
        let mut inlined = BTreeSet::from([name.to_string()]);
        let called = loop {
            let called = self.sides.each_ref().map(|code| {
                BTreeSet::from_iter(
                    inlined
                        .iter()
                        .flat_map(|it| code.summaries.callees(&code.object, it)),
                )
            });
            let is_inlined = |callee: &&String| {
                let is_exact = self.sides.iter().any(|it| {
                    it.object
                        .function(callee)
                        .is_some_and(|it| it.binding != Binding::Weak)
                });
                is_exact
                    && (!self.has_result(callee)
                        || self.declared(callee).is_none()
                        || called.iter().any(|it| !it.contains(*callee)))
            };
            let before = inlined.len();
            inlined.extend(called.iter().flatten().filter(is_inlined).cloned());
            if inlined.len() == before {
                break called;
            }
        };
        let mut callees = Callees::default();
        let is_kept = |callee: &&str| {
            !inlined.contains(*callee)
                || *callee == name && called.iter().all(|it| it.contains(name))
        };
        for callee in self.sides.iter().flat_map(|it| it.names()).filter(is_kept) {
            let is_compared =
                self.has_result(callee) || self.sides.iter().all(|it| !it.defines_function(callee));
            let is_transfer = ["memcpy", "memmove", "memset", "__tls_get_addr"].contains(&callee);
            if let Some(declared) = self
                .declared(callee)
                .filter(|_| is_compared && !is_transfer)
            {
                callees.declare(callee, declared);
            }
        }
        callees
    }

    fn pair(&self, symbols: [&Symbol; 2], prototype: &Prototype) -> Result<Subject, Subject> {
        let name = &symbols[0].name;
        let callees = self.callees(name);
        let is_volatile = |it: &String| {
            self.sides
                .iter()
                .any(|code| code.object.with_volatile.contains(it))
        };
        let is_part = |it: &str| !callees.by_name.contains_key(it);
        let used = self.mentioned_by(name).into_iter().filter(|it| is_part(it));
        if let Some(found) = used.chain([name.clone()]).find(is_volatile) {
            let reason = format!(
                "{found} has something `volatile`, and machine code does not show which accesses are"
            );
            return Err(Subject::Unmade(Unmade::Unsupported, reason));
        }
        let lift = |at: usize, role: Role| {
            let origin = Origin {
                code: &self.sides[at],
                symbol: symbols[at],
                prototype,
            };
            self.lift(origin, &callees, role)
                .map_err(|why| match (origin.refused(&why), why) {
                    (Subject::Unmade(kind, reason), Unlifted::NoSignature(_)) => Subject::Unmade(
                        kind,
                        format!("{reason}; only a --reference that both refine can show it"),
                    ),
                    (refused, _) => refused,
                })
        };
        let mut source = lift(0, Role::Source)?;
        let mut target = lift(
            1,
            Role::Target {
                has_junk_parameter: source.parameters.len() > prototype.arguments.len(),
            },
        )?;
        if source
            .memory_instructions()
            .any(|(id, _)| source.values[id].definition.is_alloca())
        {
            let place = "the old code takes an address in its frame".into();
            source.approximate(
                ApproximationKind::Lifetime,
                Direction::BlocksRefutation,
                place,
            );
        }
        let is_local = |global: &crate::ir::Global| {
            global.declaration.is_none()
                && (global.is_local
                    || self.sides.iter().any(|code| {
                        code.object
                            .definition(&global.name)
                            .is_some_and(|it| it.is_local() || code.object.is_linked)
                    }))
        };
        let indexed = [&source, &target]
            .into_iter()
            .find_map(|it| neighbours::indexed_global(it, is_local));
        if let Some(global) = indexed.filter(|_| !self.has_same_neighbours(name, &is_part)) {
            let place = format!(
                "an index from @{} may reach its neighbours, which differ",
                global.name
            );
            target.approximate(
                ApproximationKind::LocalSymbol,
                Direction::BlocksProof,
                place,
            );
        }
        Ok(Subject::Pair(Pair {
            source: source.into(),
            target: target.into(),
            source_module: Arc::default(),
            target_module: Arc::default(),
        }))
    }

    fn lift(
        &self,
        origin: Origin<'_>,
        callees: &Callees,
        role: Role,
    ) -> Result<Function, Unlifted> {
        let code = origin.code;
        let mut body = lift::lift(
            (&code.object, &code.summaries),
            origin.symbol,
            origin.prototype,
            callees,
            &mut FrameUse::whole_parts,
        )?;
        let has_result = |symbol: &Symbol| self.has_result(&symbol.name);
        // To give `free` its meaning would take the bounds of its object, which code does not show.
        let mut function = origin.function(
            &mut body,
            role,
            &mut Globals::new(&code.object, None, &has_result),
            &|_| false,
        )?;
        function.callees_have_results = true;
        for global in function
            .globals
            .iter_mut()
            .filter(|it| it.declaration.is_some())
        {
            if code
                .object
                .definitions()
                .any(|it| crate::ir::quoted(&it.name) == global.name)
            {
                Arc::make_mut(global)
                    .declaration
                    .iter_mut()
                    .for_each(|it| it.body = Body::Equivalent);
            }
        }
        Ok(function)
    }
}
