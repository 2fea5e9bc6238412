//! The global variables and functions that a function refers to.

use super::{AddressSpace, Attributes, FnAttributes, Type};
use std::{collections::BTreeSet, sync::Arc};

/// A global variable or function, as the code that refers to it sees it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Global {
    /// The name as it follows `@`, quoted if need be.
    pub name: String,
    pub space: AddressSpace,
    pub align: u64,
    /// The size in bytes, or a lower bound on it if `is_sized` is false.
    pub size: u64,
    /// It is a variable that this module defines, and that cannot be interposed.
    pub is_sized: bool,
    /// It is a variable that the linker cannot replace, not even by an equivalent definition.
    pub is_exact: bool,
    pub is_constant: bool,
    /// The initialiser of a constant that cannot be interposed.
    pub contents: Option<Vec<Cell>>,
    /// The entries of a constant table that only `llvm.load.relative` reads. It has no `contents`.
    pub relative_entries: Vec<RelativeEntry>,
    /// It is `extern_weak`.
    pub may_be_null: bool,
    /// It is an `unnamed_addr` constant.
    pub may_be_merged: bool,
    pub is_thread_local: bool,
    /// No other module can refer to it by name.
    pub is_local: bool,
    /// Present if it is a function.
    pub declaration: Option<Declaration>,
    /// Its line of IR. A function is written as a declaration.
    pub text: String,
}

/// One byte of a constant.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Cell {
    Data(u8),
    Undef,
    Poison,
    /// Byte number `significance`, from the least significant, of the address `offset` bytes into
    /// `global`.
    Address {
        global: Arc<str>,
        offset: u64,
        significance: u8,
    },
}

/// Four bytes that hold the distance from the start of their table to `offset` bytes into `global`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RelativeEntry {
    pub global: String,
    pub offset: u64,
}

/// What a caller knows about a function.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Declaration {
    /// The function type, with named structs expanded.
    pub signature: String,
    /// The same as data, unless it has a type that rungs does not model.
    pub ty: Option<Arc<FunctionType>>,
    pub convention: u32,
    pub parameters: Vec<Attributes>,
    pub result: Attributes,
    pub fn_attributes: FnAttributes,
    /// `allockind`, `allocsize` and the other attributes that describe an allocator.
    pub allocator: BTreeSet<String>,
    pub body: Body,
    /// Its attributes are proved only for the calls that the target makes, so the source must make
    /// the same calls.
    pub is_conditional: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FunctionType {
    pub result: Type,
    pub parameters: Vec<Type>,
    pub is_variadic: bool,
}

/// Whether a module has a function's body, and whether that is the body that will run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Body {
    /// The function is only declared.
    #[default]
    Absent,
    /// The linker may pick an unrelated definition.
    Replaceable,
    /// `linkonce_odr` or `weak_odr`: the linker may pick another definition that was compiled from
    /// the same source code.
    Equivalent,
    /// `available_externally`: a copy of a definition that lies elsewhere.
    Copied,
    /// This very body will run.
    Exact,
}

impl Body {
    /// Whether the LangRef allows the body to replace a call.
    pub fn may_be_inlined(self) -> bool {
        matches!(self, Body::Equivalent | Body::Copied | Body::Exact)
    }
}

impl Global {
    /// The bounds of each `inrange` in its initialiser, as they are written.
    pub fn in_ranges(&self) -> impl Iterator<Item = &str> {
        self.text
            .split(" inrange(")
            .skip(1)
            .filter_map(|rest| rest.split(')').next())
    }

    /// Whether the two have the same address space, size, constness and constant contents.
    pub fn is_like(&self, second: &Global) -> bool {
        (self.space, self.size, self.is_constant, &self.contents)
            == (
                second.space,
                second.size,
                second.is_constant,
                &second.contents,
            )
    }
}
