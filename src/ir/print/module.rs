//! Prints whole functions and modules.

use super::{convention_text, joined};
use crate::ir::{
    Block, Definition, FnAttributes, Function, Global, Pair, Terminator, Type, ValueId, quoted,
};
use std::collections::{BTreeMap, BTreeSet};

impl Pair {
    /// A module that holds this pair alone, as `@src` and `@tgt`.
    pub fn listing(&self) -> String {
        Function::module_text(&[("src", &self.source), ("tgt", &self.target)])
    }
}

impl Global {
    /// The `declare` line of a function. `None` for a variable, or if a type is not modelled.
    pub fn declaration_text(&self) -> Option<String> {
        let declaration = self.declaration.as_ref()?;
        let ty = declaration.ty.as_ref()?;
        let parameters = ty.parameters.iter().zip(&declaration.parameters);
        let parameters = parameters
            .map(|(ty, attributes)| format!("{ty} {}", attributes.text(ty)).trim_end().into())
            .chain(ty.is_variadic.then(|| "...".into()));
        Some(format!(
            "declare {}{}{}{} @{}({}){}",
            if self.may_be_null { "extern_weak " } else { "" },
            convention_text(declaration.convention),
            declaration.result.text(&ty.result),
            ty.result,
            self.name,
            joined(parameters),
            declaration.fn_attributes.text()
        ))
    }
}

impl Type {
    /// Adds the definition of each named struct in this type.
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
        for member in self.members() {
            member.collect_definitions(definitions);
        }
    }
}

impl Function {
    /// The header from the result's attributes to the closing parenthesis, under the name `name`.
    pub fn signature_text(&self, name: &str) -> String {
        let parameters = self
            .parameters
            .iter()
            .map(|parameter| self.attributed(parameter.value, &parameter.attributes));
        let parameters = parameters.chain(self.is_variadic.then(|| "...".into()));
        format!(
            "{}{} @{name}({})",
            self.result_attributes.text(&self.result),
            self.result,
            joined(parameters)
        )
    }

    /// The calling convention followed by a space, or nothing for C's.
    pub fn convention_text(&self) -> String {
        convention_text(self.convention)
    }

    /// The definitions of the named structs that these functions use.
    pub fn type_definitions<'a>(functions: impl IntoIterator<Item = &'a Function>) -> String {
        let mut definitions = BTreeSet::new();
        for function in functions {
            definitions.extend(
                function
                    .context
                    .iter()
                    .filter(|line| line.starts_with('%'))
                    .cloned(),
            );
            function.result.collect_definitions(&mut definitions);
            for value in &function.values {
                value.ty.collect_definitions(&mut definitions);
            }
        }
        definitions.into_iter().collect()
    }

    /// A module that defines each function under the name beside it. Intrinsics are not declared,
    /// since LLVM's parser does that itself.
    pub fn module_text(named: &[(&str, &Function)]) -> String {
        let functions = named.iter().map(|(_, function)| *function);
        let context = functions.clone().flat_map(|function| &function.context);
        let is_big_endian = functions
            .clone()
            .any(|function| function.platform.big_endian);
        let layout = match context.clone().find(|line| line.starts_with("target")) {
            Some(line) => line.clone(),
            None if is_big_endian => "target datalayout = \"E\"\n".into(),
            None => String::new(),
        };
        let mut globals = BTreeMap::new();
        for global in functions.clone().flat_map(|function| &function.globals) {
            let is_defined_here = named.iter().any(|(name, _)| quoted(name) == global.name);
            if !global.name.starts_with("llvm.") && !is_defined_here {
                globals.insert(&global.name, format!("{}\n", global.text));
            }
        }
        let mut parts = vec![
            layout,
            Function::type_definitions(functions),
            globals.into_values().collect(),
        ];
        let mut metadata = Vec::new();
        for (name, function) in named {
            parts.push(function.definition_text(name, &mut metadata));
        }
        let numbered = metadata.iter().enumerate();
        parts.push(
            numbered
                .map(|(number, node)| format!("!{number} = {node}\n"))
                .collect(),
        );
        let nodes: BTreeSet<&String> = context.filter(|line| line.starts_with('!')).collect();
        parts.push(nodes.into_iter().map(String::as_str).collect());
        parts.retain(|part| !part.is_empty());
        parts.join("\n")
    }

    /// The definition alone, for people to read.
    pub fn listing(&self) -> String {
        match &self.machine {
            Some(code) => code.listing(),
            None => self.definition_text(&self.name, &mut Vec::new()),
        }
    }

    /// Appends the nodes that the definition refers to by number to `metadata`.
    fn definition_text(&self, name: &str, metadata: &mut Vec<String>) -> String {
        let mut text = self.header_text(name) + " {\n";
        for (block_id, block) in self.blocks.iter_enumerated() {
            let label = &self.labels[block_id];
            if self.blocks.len() > 1 || label.parse::<usize>().is_err() {
                text += &format!("{label}:\n");
            }
            for id in &block.body {
                text += &format!("  {}\n", self.annotated_text(*id, block, metadata));
            }
            text += &format!("  {}", self.terminator_text(block_id));
            let properties = block.loop_properties_text();
            if !properties.is_empty() {
                let number = metadata.len();
                text += &format!(", !llvm.loop !{number}");
                metadata.push(format!("distinct !{{!{number}, {properties}}}"));
            }
            text += "\n";
        }
        text + "}\n"
    }

    fn header_text(&self, name: &str) -> String {
        let mut fn_attributes = self.fn_attributes;
        if !self.has_memory_or_calls() {
            fn_attributes &= FnAttributes::TERMINATION | FnAttributes::SPECULATABLE;
        }
        let mut text = format!(
            "define {}{}{}{}",
            self.convention_text(),
            self.signature_text(&quoted(name)),
            fn_attributes.text(),
            self.platform.attributes_text()
        );
        for attribute in &self.unmodelled_attributes {
            text += &format!(" {attribute}");
        }
        if let Some(personality) = self.personality {
            text += &format!(" personality {}", self.typed(personality));
        }
        text
    }

    /// An instruction of `block`, with its function attributes and its metadata.
    fn annotated_text(&self, id: ValueId, block: &Block, metadata: &mut Vec<String>) -> String {
        let definition = &self.values[id].definition;
        let mut text = self.instruction_text(id);
        if let Definition::Call(call) = definition {
            text += &call.fn_attributes.text();
        } else if let Some(site) = definition.site() {
            text += &site.fn_attributes.text();
        }
        let is_invoke =
            matches!(block.terminator, Terminator::Invoke { .. }) && block.body.last() == Some(&id);
        if definition.accesses_memory() && !is_invoke {
            for (kind, node) in definition.aliasing().texts() {
                text += &format!(", !{kind} {node}");
            }
        }
        for (kind, node) in self.metadata_texts(id) {
            text += &format!(", !{kind} !{}", metadata.len());
            metadata.push(node);
        }
        text
    }
}
