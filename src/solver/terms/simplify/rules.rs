//! Applies the rewrite rules of `rules.lisp`, whose header describes their syntax.

use crate::solver::terms::language::{
    self, BINARY, Expression, Helpers, LanguageError, Meaning, Scope,
};
use crate::solver::terms::{FALSE, Node, Operator, TRUE, Term, Terms};
use rustc_hash::FxHashMap;
use std::iter::zip;
use std::mem::{Discriminant, discriminant};
use std::sync::LazyLock;

pub struct Rule {
    pub name: Box<str>,
    pub pattern: Expression,
    pub result: Expression,
    /// The arguments of `when`, `example` and `near-miss`. Only the tests read the last two.
    pub clauses: FxHashMap<Box<str>, Vec<Expression>>,
}

impl Rule {
    pub fn conditions(&self) -> &[Expression] {
        self.clauses.get("when").map_or(&[], Vec::as_slice)
    }
}

#[derive(Default)]
pub struct Rules {
    /// The rules for each outermost operator, in the order of the file.
    pub by_operator: FxHashMap<Discriminant<Operator>, Vec<Rule>>,
    /// Empty, since rules use only the built-in operators.
    helpers: Helpers,
}

pub static RULES: LazyLock<Rules> =
    LazyLock::new(|| read(include_str!("rules.lisp")).expect("the tests read the same text"));

fn read(text: &str) -> Result<Rules, LanguageError> {
    let mut rules = Rules::default();
    for form in language::parse(text)? {
        let Some(("rule", [Expression::Name(name), pattern, result, clauses @ ..])) = form.call()
        else {
            return Err(form.malformed());
        };
        let operator = pattern
            .call()
            .and_then(|(head, _)| operator_named(head))
            .ok_or_else(|| pattern.malformed())?;
        let clauses = clauses
            .iter()
            .filter_map(Expression::call)
            .map(|(head, arguments)| (head.into(), arguments.to_vec()))
            .collect();
        rules.by_operator.entry(operator).or_default().push(Rule {
            name: name.clone(),
            pattern: pattern.clone(),
            result: result.clone(),
            clauses,
        });
    }
    Ok(rules)
}

fn operator_named(name: &str) -> Option<Discriminant<Operator>> {
    Some(discriminant(match name {
        "not" | "bvnot" => &Operator::Not,
        "ite" => &Operator::Ite,
        "concat" => &Operator::Concat,
        "extract" => &Operator::Extract(0),
        "zero_extend" => &Operator::ZeroExtend,
        "sign_extend" => &Operator::SignExtend,
        _ => {
            let (_, operator) = BINARY.iter().find(|(listed, _)| *listed == name)?;
            operator
        }
    }))
}

/// Returns the result of the first rule that applies to `node`. A rule does not apply if its result
/// cannot be built, such as an `extract` that is out of range.
pub fn rewrite(terms: &mut Terms, node: &Node) -> Option<Term> {
    let rules = &RULES;
    let mut scope = Scope::new(&rules.helpers);
    let width = terms.width(node.operands[node.operands.len() - 1]);
    for rule in rules.by_operator.get(&discriminant(&node.operator))? {
        scope.names.clear();
        scope.names.push(("W", Meaning::Number(width.into())));
        if !matches_node(terms, &mut scope, &rule.pattern, node) {
            continue;
        }
        let mut conditions = rule.conditions().iter();
        if conditions.all(|condition| scope.condition(terms, condition) == Ok(TRUE))
            && let Ok(result) = scope.term(terms, &rule.result)
        {
            assert_eq!(terms.width(result), node.width, "{}", rule.pattern);
            terms.note_fired(&rule.name);
            return Some(result);
        }
    }
    None
}

/// Matches a pattern against a term, and binds the pattern's variables in `scope`.
fn matches<'a>(terms: &Terms, scope: &mut Scope<'a>, pattern: &'a Expression, term: Term) -> bool {
    let Expression::Name(name) = pattern else {
        return matches_node(terms, scope, pattern, &terms[term]);
    };
    match &**name {
        "c" | "d" | "e" => terms.value(term).is_some() && scope.unify(pattern, term.into()),
        "p" | "q" => terms.width(term) == 1 && scope.unify(pattern, term.into()),
        "true" => term == TRUE,
        "false" => term == FALSE,
        _ if name.len() == 1 => scope.unify(pattern, term.into()),
        _ => terms.value(term).is_some_and(|bits| {
            Some(bits) == language::named_constant(name, terms.width(term)).as_ref()
        }),
    }
}

fn matches_node<'a>(
    terms: &Terms,
    scope: &mut Scope<'a>,
    pattern: &'a Expression,
    node: &Node,
) -> bool {
    let Some((head, arguments)) = pattern.call() else {
        return false;
    };
    if operator_named(head) != Some(discriminant(&node.operator)) {
        return false;
    }
    // Numbers come before the operands, as in `(extract high low a)` and `(zero_extend k a)`.
    let (number_patterns, patterns) = arguments.split_at(arguments.len() - node.operands.len());
    let numbers = match node.operator {
        Operator::Extract(low) => [low + node.width - 1, low],
        _ => [node.width.saturating_sub(terms.width(node.operands[0])), 0],
    };
    for (pattern, number) in zip(number_patterns, numbers) {
        if !scope.unify(pattern, Meaning::Number(number.into())) {
            return false;
        }
    }
    let names_before = scope.names.len();
    if zip(patterns, &node.operands).all(|(part, term)| matches(terms, scope, part, *term)) {
        return true;
    }
    scope.names.truncate(names_before);
    let swapped = node.operands.iter().rev();
    node.operator.is_commutative()
        && zip(patterns, swapped).all(|(part, term)| matches(terms, scope, part, *term))
}
