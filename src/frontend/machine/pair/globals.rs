//! Chooses the global of the lifted module that stands for each address in the code.
//!
//! A global is the source's if it has its name, or if it is a constant that holds the same bytes. Any
//! other is defined from the object file, and is then a different object for the rungs.

use super::fingerprints::Fingerprint;
use super::initialisers::Initialisers;
use super::signatures::linker_name;
use crate::frontend::machine::lift::Reference;
use crate::frontend::machine::object::{
    Base, Binding, Datum, Element, Object, Place, Symbol, SymbolKind,
};
use crate::ir::{Function, Global, quoted};
use indexmap::IndexMap;
use std::ops::Range;

/// A larger constant is not given its contents.
const MAX_CONSTANT_BYTES: u64 = 1 << 16;
/// How far outside a constant of the source an address may lie, and how far inside it is looked for.
const MARGIN: i64 = 64;
const MAX_OFFSET: u64 = 4096;

pub struct Globals<'g> {
    object: &'g Object,
    /// The source, if it is IR.
    source: Option<(&'g Function, Initialisers<'g>)>,
    /// Whether the run compares what a symbol of this file holds.
    has_result: &'g dyn Fn(&Symbol) -> bool,
    /// The line of IR for each global, by its name as it follows `@`.
    pub lines: IndexMap<String, String>,
    /// Those that are the source's, each with its alignment in this file.
    pub shared: IndexMap<String, u64>,
    /// Where those start that have no symbol of their name.
    pub unnamed: Vec<(String, Place)>,
    /// A local variable that the source does not have, which a compiler may have renamed or rewritten.
    pub unshared_variable: Option<String>,
}

impl<'g> Globals<'g> {
    pub fn new(
        object: &'g Object,
        source: Option<(&'g Function, Initialisers<'g>)>,
        has_result: &'g dyn Fn(&Symbol) -> bool,
    ) -> Globals<'g> {
        Globals {
            object,
            source,
            has_result,
            lines: IndexMap::new(),
            shared: IndexMap::new(),
            unnamed: Vec::new(),
            unshared_variable: None,
        }
    }

    pub fn resolve(&mut self, place: Place) -> Result<Reference, String> {
        let object = self.object;
        let unknown = || {
            format!(
                "the address `{}`, which is that of no variable or constant",
                object.place_text(place)
            )
        };
        let (datum, offset) = object.datum_at(place).ok_or_else(unknown)?;
        if let Datum::Named(symbol) = datum
            && object.bypasses(place, symbol)
        {
            return Err(format!(
                "the address of the weak symbol `{}` by a local label",
                symbol.name
            ));
        }
        let is_thread_local = object.is_thread_local(place);
        let (global, offset) = match (self.by_name(&datum), &datum) {
            (Some(global), _) => (global, offset),
            (None, _) if let Some(found) = self.by_contents(place, &datum) => found,
            (None, Datum::Named(symbol)) if !object.is_constant(&datum) || !symbol.is_local() => {
                (self.define_named(symbol, is_thread_local)?, offset)
            }
            (None, _) => {
                let range = datum.addresses().filter(|it| {
                    object.is_constant(&datum)
                        && object.section_near(it.start).is_some_and(|it| !it.is_code)
                });
                (
                    range
                        .and_then(|it| self.define_anonymous(it))
                        .ok_or_else(unknown)?,
                    offset,
                )
            }
        };
        Ok(Reference {
            global,
            offset,
            is_thread_local,
        })
    }

    fn share(&mut self, global: &Global, address: Option<u64>) -> String {
        let locality = if global.is_thread_local {
            "thread_local "
        } else {
            ""
        };
        self.lines.insert(
            global.name.clone(),
            format!("@{} = external {locality}global i8", global.name),
        );
        self.shared.insert(
            global.name.clone(),
            address.map_or(1, |it| self.object.alignment_at(it)),
        );
        global.name.clone()
    }

    fn by_name(&mut self, datum: &Datum<'_>) -> Option<String> {
        let ((source, initialisers), Datum::Named(symbol)) = (self.source?, datum) else {
            return None;
        };
        let global = source
            .globals
            .iter()
            .find(|it| linker_name(initialisers.module, &it.name) == symbol.name)?;
        let is_same_kind = global.is_thread_local == (symbol.kind == SymbolKind::ThreadLocal);
        let has_contents = |address: u64| {
            global.contents.is_none() || initialisers.lies_at(&global.name, address) == Some(true)
        };
        let is_whole = !global.is_sized || symbol.address.is_none() || symbol.size >= global.size;
        (is_same_kind && is_whole && symbol.address.is_none_or(has_contents))
            .then(|| self.share(global, symbol.address))
    }

    /// A local constant of the source whose bytes lie at or around `place`, and the offset into it.
    fn by_contents(&mut self, place: Place, datum: &Datum<'_>) -> Option<(String, i64)> {
        let (object, (source, initialisers)) = (self.object, self.source?);
        let (Base::Internal(anchor), true) = (place.base, object.is_constant(datum)) else {
            return None;
        };
        let address = object.address_of(place)?;
        let mut constants = Vec::from_iter(
            source
                .globals
                .iter()
                .filter(|it| it.is_local && it.contents.is_some() && it.size > 0),
        );
        constants.sort_by_key(|it| std::cmp::Reverse(it.size));
        let fits = |global: &Global, start: u64| {
            let is_elsewhere = self
                .unnamed
                .iter()
                .any(|(name, its)| *name == global.name && object.address_of(*its) != Some(start));
            let is_in_entry = || {
                object.section_at(start).is_some_and(|it| {
                    it.entry_size.is_none() || (start..=start + global.size).contains(&address)
                })
            };
            !is_elsewhere
                && object
                    .constant_at(Place::internal(start), global.size)
                    .is_some()
                && object.alignment_at(start) >= global.align
                && is_in_entry()
                && initialisers.lies_at(&global.name, start) == Some(true)
                && !initialisers.may_be_duplicated(&global.name, start)
        };
        let exact = [anchor, address]
            .into_iter()
            .flat_map(|start| constants.iter().map(move |it| (*it, start)));
        let around = constants.iter().flat_map(|it| {
            let offsets = (1..=it.size.min(MAX_OFFSET) as i64).chain((-MARGIN..0).rev());
            offsets.map(move |offset| (*it, address.wrapping_add_signed(-offset)))
        });
        let (global, start) = exact
            .chain(around)
            .find(|(global, start)| fits(global, *start))?;
        self.unnamed
            .push((global.name.clone(), Place::internal(start)));
        Some((
            self.share(global, Some(start)),
            address.wrapping_sub(start) as i64,
        ))
    }

    fn define_named(&mut self, symbol: &Symbol, is_thread_local: bool) -> Result<String, String> {
        let name = quoted(&symbol.name);
        if self.lines.contains_key(&name) {
            return Ok(name);
        } else if symbol.is_local() && !(self.has_result)(symbol) {
            if symbol.kind == SymbolKind::Function {
                return Err(format!(
                    "the address of the local function `{}`, which has no counterpart",
                    symbol.name
                ));
            }
            self.unshared_variable.get_or_insert(name.clone());
        }
        let is_constant =
            symbol.binding != Binding::Weak && self.object.is_constant(&Datum::Named(symbol));
        self.lines.insert(name.clone(), String::new());
        let line = match symbol.addresses() {
            Some(range) if is_constant && let Some(contents) = self.contents(range.clone()) => {
                format!(
                    "@{name} = constant {contents}, align {}",
                    self.object.alignment_at(range.start)
                )
            }
            _ => {
                let linkage = if symbol.address.is_none() && symbol.binding == Binding::Weak {
                    "extern_weak"
                } else {
                    "external"
                };
                let locality = if is_thread_local { "thread_local " } else { "" };
                let (size, align) = match (symbol.kind, symbol.address) {
                    (SymbolKind::Variable | SymbolKind::ThreadLocal, Some(start)) => {
                        (symbol.size, self.object.alignment_at(start))
                    }
                    _ => (0, 1),
                };
                format!("@{name} = {linkage} {locality}global [{size} x i8], align {align}")
            }
        };
        self.lines.insert(name.clone(), line);
        Ok(name)
    }

    /// It is named for its contents, and so has the same name in another file that has it.
    fn define_anonymous(&mut self, range: Range<u64>) -> Option<String> {
        let name = format!(
            "constant.{:032x}",
            Fingerprint::of(self.object, range.clone(), self.has_result)?
        );
        if !self.lines.contains_key(&name) {
            self.lines.insert(name.clone(), String::new());
            let line = format!(
                "@{name} = private unnamed_addr constant {}, align {}",
                self.contents(range.clone())?,
                self.object.alignment_at(range.start)
            );
            self.lines.insert(name.clone(), line);
            self.unnamed
                .push((name.clone(), Place::internal(range.start)));
        }
        Some(name)
    }

    /// The type and the value of a constant.
    fn contents(&mut self, range: Range<u64>) -> Option<String> {
        let mut fields = Vec::new();
        for element in self
            .object
            .contents(range.clone())
            .filter(|_| range.end - range.start <= MAX_CONSTANT_BYTES)?
        {
            fields.push(match element {
                Element::Bytes(bytes) => (
                    format!("[{} x i8]", bytes.len()),
                    format!(
                        "c\"{}\"",
                        String::from_iter(bytes.iter().map(|it| format!("\\{it:02X}")))
                    ),
                ),
                Element::Zeros(count) => (format!("[{count} x i8]"), "zeroinitializer".into()),
                Element::Pointer(place) => {
                    let Reference { global, offset, .. } = self.resolve(place).ok()?;
                    (
                        "ptr".into(),
                        format!("getelementptr (i8, ptr @{global}, i64 {offset})"),
                    )
                }
                Element::Relocated(..) => return None,
            });
        }
        let types = Vec::from_iter(fields.iter().map(|(ty, _)| &**ty)).join(", ");
        let values =
            Vec::from_iter(fields.iter().map(|(ty, value)| format!("{ty} {value}"))).join(", ");
        Some(format!("<{{ {types} }}> <{{ {values} }}>"))
    }
}
