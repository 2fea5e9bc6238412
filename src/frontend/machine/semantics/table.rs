//! Reads the files of `instructions/`.

use crate::ir::machine::Processor;
use crate::runtime::lisp::{self, Expression, LanguageError};
use rustc_hash::FxHashMap;
use std::sync::LazyLock;

const X86_64: &[&str] = &[
    include_str!("../../../../instructions/common.lisp"),
    include_str!("../../../../instructions/x86-64/general.lisp"),
    include_str!("../../../../instructions/x86-64/arithmetic.lisp"),
    include_str!("../../../../instructions/x86-64/bits.lisp"),
    include_str!("../../../../instructions/x86-64/vector-moves.lisp"),
    include_str!("../../../../instructions/x86-64/vector-integers.lisp"),
    include_str!("../../../../instructions/x86-64/vector-shuffles.lisp"),
    include_str!("../../../../instructions/x86-64/floats.lisp"),
];
const AARCH64: &[&str] = &[
    include_str!("../../../../instructions/common.lisp"),
    include_str!("../../../../instructions/aarch64/general.lisp"),
    include_str!("../../../../instructions/aarch64/control.lisp"),
    include_str!("../../../../instructions/aarch64/memory.lisp"),
    include_str!("../../../../instructions/aarch64/floats.lisp"),
    include_str!("../../../../instructions/aarch64/vector-integers.lisp"),
    include_str!("../../../../instructions/aarch64/vector-widths.lisp"),
    include_str!("../../../../instructions/aarch64/vector-floats.lisp"),
    include_str!("../../../../instructions/aarch64/vector-moves.lisp"),
];

#[derive(Default)]
pub struct Table {
    pub entries: Vec<Entry>,
    /// For x86-64, the position of the entry for each mnemonic.
    pub by_mnemonic: FxHashMap<Box<str>, usize>,
    pub helpers: FxHashMap<Box<str>, Helper>,
    classes: FxHashMap<Box<str>, Encoding>,
}

pub struct Entry {
    pub name: Box<str>,
    pub encoding: Encoding,
    pub body: Vec<Expression>,
}

/// A `define`. One without a list of parameters is a constant.
pub struct Helper {
    pub parameters: Option<Vec<Box<str>>>,
    pub body: Vec<Expression>,
}

/// The words of AArch64 whose bits under `mask` are `bits`.
#[derive(Clone, Default)]
pub struct Encoding {
    pub mask: u32,
    pub bits: u32,
    /// The name, the lowest bit and the width of each.
    pub fields: Vec<(Box<str>, u32, u32)>,
}

fn name_of(expression: &Expression) -> Result<&str, LanguageError> {
    match expression {
        Expression::Name(name) => Ok(name),
        _ => Err(expression.malformed()),
    }
}

impl Encoding {
    /// From the highest bit down: `%0101` for fixed bits, `Rd:5` for a field, and `Q` for one of one bit.
    fn read(parts: &[Expression]) -> Option<Encoding> {
        let (mut encoding, mut low) = (Encoding::default(), u32::BITS);
        for part in parts {
            let part = name_of(part).ok()?;
            if let Some(bits) = part.strip_prefix('%') {
                low = low.checked_sub(bits.len() as u32)?;
                encoding.fix(low, bits.len() as u32, u32::from_str_radix(bits, 2).ok()?);
            } else {
                let (name, width) = part.split_once(':').unwrap_or((part, "1"));
                let width = width.parse().ok()?;
                low = low.checked_sub(width)?;
                encoding.fields.push((name.into(), low, width));
            }
        }
        (low == 0).then_some(encoding)
    }

    fn fix(&mut self, low: u32, width: u32, bits: u32) {
        self.mask |= u32::MAX >> (u32::BITS - width) << low;
        self.bits |= bits << low;
    }

    /// The same class, with fields given as in `U 1 opcode %10000`.
    fn with_fields(&self, settings: &[Expression]) -> Option<Encoding> {
        let mut encoding = self.clone();
        for setting in settings.chunks(2) {
            let (_, low, width) = self
                .fields
                .iter()
                .find(|it| Ok(&*it.0) == name_of(&setting[0]))?;
            let bits = match setting.get(1)? {
                Expression::Number(number) => *number as u32,
                binary => u32::from_str_radix(name_of(binary).ok()?.strip_prefix('%')?, 2).ok()?,
            };
            encoding.fix(*low, *width, bits);
        }
        Some(encoding)
    }
}

impl Table {
    pub fn of(processor: Processor) -> &'static Table {
        fn built_in(files: &[&str]) -> Table {
            Table::read(files).expect("a test reads the built-in files")
        }
        static TABLES: [LazyLock<Table>; 2] = [
            LazyLock::new(|| built_in(X86_64)),
            LazyLock::new(|| built_in(AARCH64)),
        ];
        &TABLES[processor as usize]
    }

    fn read(files: &[&str]) -> Result<Table, LanguageError> {
        let mut table = Table::default();
        for file in files {
            for form in lisp::parse(file)? {
                table.add(&form).ok_or_else(|| form.malformed())?;
            }
        }
        Ok(table)
    }

    fn add(&mut self, form: &Expression) -> Option<()> {
        let (keyword, [head, rest @ ..]) = form.call()? else {
            return None;
        };
        let names = |list: &[Expression]| {
            list.iter()
                .map(|it| name_of(it).ok().map(Box::from))
                .collect::<Option<Vec<Box<str>>>>()
        };
        let (name, others) = match head {
            Expression::List(items) => (name_of(items.first()?).ok()?, Some(names(&items[1..])?)),
            _ => (name_of(head).ok()?, None),
        };
        match keyword {
            "define" => {
                let helper = Helper {
                    parameters: others,
                    body: rest.into(),
                };
                self.helpers
                    .insert(name.into(), helper)
                    .is_none()
                    .then_some(())
            }
            "class" => self
                .classes
                .insert(name.into(), Encoding::read(rest)?)
                .is_none()
                .then_some(()),
            "instruction" => {
                let (encoding, body) = match rest.first()?.call() {
                    Some(("encoding", parts)) => (Encoding::read(parts)?, &rest[1..]),
                    Some((class, settings)) if self.classes.contains_key(class) => {
                        (self.classes[class].with_fields(settings)?, &rest[1..])
                    }
                    _ => (Encoding::default(), rest),
                };
                for mnemonic in others
                    .into_iter()
                    .flatten()
                    .chain([name.into()])
                    .filter(|_| encoding.mask == 0)
                {
                    self.by_mnemonic
                        .insert(mnemonic, self.entries.len())
                        .is_none()
                        .then_some(())?;
                }
                self.entries.push(Entry {
                    name: name.into(),
                    encoding,
                    body: body.into(),
                });
                Some(())
            }
            _ => None,
        }
    }
}
