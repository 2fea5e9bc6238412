//! Matches a node against the named rules of `rules.lisp`.

use super::language::{self, BINARY, Expression, Helpers, LanguageError, Meaning, Scope};
use super::{Node, Operator, TRUE, Term, Terms};
use rustc_hash::FxHashMap;
use std::mem::{Discriminant, discriminant};
use std::sync::LazyLock;

pub struct Rule {
    pub name: Box<str>,
    pub pattern: Expression,
    pub result: Expression,
    /// The lists after the result, by their heads: `when`, and what the tests read.
    pub clauses: FxHashMap<Box<str>, Vec<Expression>>,
}

#[derive(Default)]
pub struct Rules {
    pub by_operator: FxHashMap<Discriminant<Operator>, Vec<Rule>>,
    pub helpers: Helpers,
}

pub static RULES: LazyLock<Rules> =
    LazyLock::new(|| read(include_str!("rules.lisp")).expect("the tests read the same text"));

fn read(text: &str) -> Result<Rules, LanguageError> {
    let mut rules = Rules::default();
    for form in language::parse(text)? {
        let Some(("rule", [Expression::Name(name), pattern, result, rest @ ..])) = form.call()
        else {
            return Err(form.malformed());
        };
        let operator = pattern
            .call()
            .and_then(|(head, _)| operator_named(head))
            .ok_or_else(|| pattern.malformed())?;
        let clauses = rest
            .iter()
            .filter_map(Expression::call)
            .map(|(head, rest)| (head.into(), rest.to_vec()))
            .collect();
        let rule = Rule {
            name: name.clone(),
            pattern: pattern.clone(),
            result: result.clone(),
            clauses,
        };
        rules
            .by_operator
            .entry(discriminant(&operator))
            .or_default()
            .push(rule);
    }
    Ok(rules)
}

fn operator_named(name: &str) -> Option<Operator> {
    Some(match name {
        "not" | "bvnot" => Operator::Not,
        "ite" => Operator::Ite,
        "concat" => Operator::Concat,
        "extract" => Operator::Extract(0),
        "zero_extend" => Operator::ZeroExtend,
        "sign_extend" => Operator::SignExtend,
        _ => BINARY.iter().find(|(own, _)| *own == name)?.1,
    })
}

/// The result of the first rule that applies. A rule whose result cannot be built does not.
pub fn rewrite(terms: &mut Terms, node: &Node) -> Option<Term> {
    let rules = &RULES;
    let mut scope = Scope {
        helpers: &rules.helpers,
        names: Vec::new(),
    };
    let width = Meaning::Number(terms.width(node.operands[node.operands.len() - 1]).into());
    for rule in rules.by_operator.get(&discriminant(&node.operator))? {
        scope.names.clear();
        scope.names.push(("W", width));
        if !matches_node(terms, &mut scope, &rule.pattern, node) {
            continue;
        }
        let mut conditions = rule.clauses.get("when").into_iter().flatten();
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

fn matches<'a>(terms: &Terms, scope: &mut Scope<'a>, pattern: &'a Expression, term: Term) -> bool {
    let Expression::Name(name) = pattern else {
        return matches_node(terms, scope, pattern, &terms[term]);
    };
    match &**name {
        "c" | "d" | "e" => terms.value(term).is_some() && scope.unify(pattern, Meaning::Term(term)),
        "p" | "q" => terms.width(term) == 1 && scope.unify(pattern, Meaning::Term(term)),
        "true" | "false" => {
            terms.width(term) == 1
                && terms.value(term).is_some()
                && (term == TRUE) == (&**name == "true")
        }
        _ if name.len() == 1 => scope.unify(pattern, Meaning::Term(term)),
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
    if operator_named(head)
        .is_none_or(|operator| discriminant(&operator) != discriminant(&node.operator))
    {
        return false;
    }
    let (numbers, parts) = arguments.split_at(arguments.len() - node.operands.len());
    let actual = match node.operator {
        Operator::Extract(low) => [low + node.width - 1, low],
        _ => [node.width.saturating_sub(terms.width(node.operands[0])), 0],
    };
    if !numbers
        .iter()
        .zip(actual)
        .all(|(own, actual)| scope.unify(own, Meaning::Number(actual.into())))
    {
        return false;
    }
    let bound = scope.names.len();
    if parts
        .iter()
        .zip(&node.operands)
        .all(|(part, operand)| matches(terms, scope, part, *operand))
    {
        return true;
    }
    scope.names.truncate(bound);
    node.operator.is_commutative()
        && parts
            .iter()
            .zip(node.operands.iter().rev())
            .all(|(part, operand)| matches(terms, scope, part, *operand))
}
