//! Compares what lies outside the bodies: the headers, the platforms and the globals.

use crate::ir::analysis::Implies;
use crate::ir::{Attributes, Cell, Function, Global};
use rustc_hash::FxHashMap;

/// Whether the target's header and globals state nothing that the source's do not. The value
/// attributes of the result are left out, since they are proved at each `ret`.
pub fn claims_nothing([source, target]: [&Function; 2]) -> bool {
    let personality =
        |function: &Function| function.personality.map(|id| function.operand_text(id));
    let mut parameters = source.parameters.iter().zip(&target.parameters);
    let in_source: FxHashMap<&str, &Global> = source
        .globals
        .iter()
        .map(|global| (&*global.name, &**global))
        .collect();
    let is_in_source = |tgt: &Global| {
        in_source.get(&*tgt.name).is_some_and(|src| {
            contents_refine(src, tgt) && src.align >= tgt.align && are_called_alike([src, tgt])
        })
    };
    source.platform == target.platform
        && personality(source) == personality(target)
        && source.fn_attributes.implies(&target.fn_attributes)
        && source
            .result_attributes
            .implies_usage_of(&target.result_attributes)
        && parameters.all(|(src, tgt)| src.attributes.implies(&tgt.attributes))
        && target.globals.iter().all(|global| is_in_source(global))
}

/// Whether both are variables, or both are functions of the same type and ABI.
fn are_called_alike(globals: [&Global; 2]) -> bool {
    let [src, tgt] = globals.map(|global| {
        let declaration = global.declaration.as_ref()?;
        let values = declaration.parameters.iter().chain([&declaration.result]);
        let abi_keys: Vec<_> = values.map(Attributes::abi_key).collect();
        Some((&declaration.signature, declaration.convention, abi_keys))
    });
    src == tgt
}

/// Whether the globals are alike, except that the target may fill in bytes that are undef. One
/// version of a compiler may leave the padding of a constant undef, where the next fills it.
fn contents_refine(src: &Global, tgt: &Global) -> bool {
    let (Some(src_cells), Some(tgt_cells)) = (&src.contents, &tgt.contents) else {
        return src.is_like(tgt);
    };
    let refines = |(src, tgt): (&Cell, &Cell)| {
        src == tgt || matches!((src, tgt), (Cell::Undef, Cell::Data(_)))
    };
    (src.space, src.size, src.is_constant) == (tgt.space, tgt.size, tgt.is_constant)
        && src_cells.len() == tgt_cells.len()
        && src_cells.iter().zip(tgt_cells).all(refines)
}
