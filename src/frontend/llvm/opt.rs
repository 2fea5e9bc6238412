//! A built-in replacement for `opt -S`, which runs the passes of the LLVM that rungs links.

use super::text::target_lines;
use super::{Rejected, ffi, parse_and_verify};
use std::ffi::CString;

/// Help for the flags that the `opt` driver defines. LLVM's libraries define all the rest.
const DRIVER_HELP: &str = "\
General options:

  --aa-pipeline=<string> - The alias analyses to use
  --data-layout=<string> - Override the module's data layout
  --mattr=<string> - Target features for each function
  --mcpu=<string> - The processor for each function that names none
  --mtriple=<string> - Override the module's target triple
";

#[derive(Default)]
struct DriverFlags {
    aa_pipeline: Option<CString>,
    data_layout: String,
    features: Vec<String>,
    cpu: String,
    triple: String,
}

impl DriverFlags {
    /// Extracts the driver's flags, and returns the options that are left for LLVM's libraries.
    fn take_from(options: &[CString]) -> (DriverFlags, Vec<CString>) {
        let mut flags = DriverFlags::default();
        let mut rest = Vec::new();
        for option in options {
            match option.to_str().ok().and_then(|text| text.split_once('=')) {
                Some(("-aa-pipeline", value)) => flags.aa_pipeline = CString::new(value).ok(),
                Some(("-data-layout", value)) => flags.data_layout = value.into(),
                Some(("-mattr", value)) => {
                    for feature in value.split(',').filter(|feature| !feature.is_empty()) {
                        let sign = if feature.starts_with(['+', '-']) {
                            ""
                        } else {
                            "+"
                        };
                        flags
                            .features
                            .push(format!("{sign}{}", feature.to_lowercase()));
                    }
                }
                Some(("-mcpu", value)) => flags.cpu = value.into(),
                Some(("-mtriple", value)) if !value.is_empty() => {
                    flags.triple = ffi::normalize_triple(value)
                }
                _ => rest.push(option.clone()),
            }
        }
        (flags, rest)
    }
}

/// The text of a module with another triple and data layout. It must be parsed again, because the
/// parser takes the alignment of an access without `align` from the layout in the text.
fn with_target(input: &[u8], module: &ffi::Module, triple: &str, layout: &str) -> String {
    let text = match str::from_utf8(input) {
        Ok(text) if !super::is_bitcode(input) => text.into(),
        _ => module.listing(),
    };
    let mut result = target_lines(layout, triple);
    for line in text.lines() {
        let mut words = line.split([' ', '\t', '=']).filter(|word| !word.is_empty());
        if !matches!(
            (words.next(), words.next()),
            (Some("target"), Some("datalayout" | "triple"))
        ) {
            result.extend([line, "\n"]);
        }
    }
    result
}

/// Does what `opt -S` does with these options, which then apply to the whole process. Warnings, and
/// whatever the passes print, go to standard error.
pub fn run_as_opt(input: &[u8], pipeline: &str, options: &[CString]) -> Result<String, Rejected> {
    let (flags, options) = DriverFlags::take_from(options);
    if options
        .iter()
        .any(|option| option.as_c_str() == c"-help-hidden")
    {
        // LLVM prints its part next, and exits.
        print!("{DRIVER_HELP}");
    }
    ffi::set_options(&options);
    let mut module = ffi::Module::parse(input).map_err(Rejected::ByParser)?;
    let triple = if flags.triple.is_empty() {
        module.triple()
    } else {
        flags.triple
    };
    let features = flags.features.join(",");
    let mut machine = None;
    if !matches!(triple.split('-').next(), Some("" | "unknown")) {
        machine = ffi::TargetMachine::new(&triple, &flags.cpu, &features);
        if machine.is_none() {
            eprintln!("warning: the built-in LLVM has no target for {triple}; try --opt");
        }
    }
    let mut layout = if flags.data_layout.is_empty() {
        module.layout()
    } else {
        flags.data_layout
    };
    if layout.is_empty()
        && let Some(machine) = &machine
    {
        layout = machine.data_layout();
    }
    if triple != module.triple() || layout != module.layout() {
        module = parse_and_verify(with_target(input, &module, &triple, &layout).as_bytes())?;
    } else if module.verify().is_err() {
        module = parse_and_verify(input)?;
    }
    if machine.is_some() {
        module.set_subtarget(&flags.cpu, &features);
    }
    module
        .run_passes_for(pipeline, machine.as_ref(), flags.aa_pipeline.as_deref())
        .map_err(Rejected::Pipeline)?;
    Ok(module.listing())
}
