//! Writes a goal over the integers, where products and quotients are easier than as circuits.
//!
//! Arithmetic is translated exactly. A bitwise operation on two unknowns is only bounded, so the script may be
//! satisfiable when the goal is not; never the other way round.

use super::symbol;
use crate::solver::terms::{Operator, TRUE, Term, Terms};
use dashu_int::ops::{Abs, BitTest, DivEuclid};
use dashu_int::{IBig, UBig};
use indexmap::IndexMap;
use rustc_hash::FxHashMap;
use std::{collections::BTreeSet, fmt::Write};

/// Past these, a script would be too large to be of use.
const WIDEST: u32 = 512;
const MOST_TERMS: usize = 2000;
const MOST_COMPARED: usize = 8;

/// An expression, and the least and the greatest that it can be.
#[derive(Clone)]
struct Number {
    text: String,
    least: IBig,
    greatest: IBig,
}

/// The integers that stand for the bitvectors of one width.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct View {
    width: u32,
    signed: bool,
}

struct Translator<'t> {
    terms: &'t Terms,
    declarations: String,
    /// For `let`. Z3 would keep a `define-fun` for good, and copy it into the model of every later query.
    bindings: Vec<String>,
    facts: Vec<String>,
    names: usize,
    /// For each term wider than a bit, a number that is congruent to it.
    numbers: FxHashMap<Term, Number>,
    viewed: FxHashMap<(Term, bool), Number>,
    divisions: IndexMap<(String, String), (Number, Number)>,
    /// Two to the power of each shift amount.
    powers: FxHashMap<Term, Number>,
    prefers_signed: bool,
}

fn power(exponent: u32) -> IBig {
    IBig::ONE << exponent as usize
}

fn literal(value: &IBig) -> String {
    if *value < IBig::ZERO {
        format!("(- {})", -value)
    } else {
        value.to_string()
    }
}

impl View {
    fn least(self) -> IBig {
        if self.signed {
            -power(self.width - 1)
        } else {
            IBig::ZERO
        }
    }

    fn greatest(self) -> IBig {
        self.least() + power(self.width) - 1
    }

    fn holds(self, number: &Number) -> String {
        format!(
            "(<= {} {} {})",
            literal(&self.least()),
            number.text,
            literal(&self.greatest())
        )
    }
}

impl Number {
    fn constant(value: IBig) -> Number {
        Number {
            text: literal(&value),
            least: value.clone(),
            greatest: value,
        }
    }

    fn plus(&self, other: &Number) -> Number {
        Number {
            text: format!("(+ {} {})", self.text, other.text),
            least: &self.least + &other.least,
            greatest: &self.greatest + &other.greatest,
        }
    }

    fn minus(&self, other: &Number) -> Number {
        Number {
            text: format!("(- {} {})", self.text, other.text),
            least: &self.least - &other.greatest,
            greatest: &self.greatest - &other.least,
        }
    }

    fn times(&self, other: &Number) -> Number {
        let mut corners = [
            &self.least * &other.least,
            &self.least * &other.greatest,
            &self.greatest * &other.least,
            &self.greatest * &other.greatest,
        ];
        corners.sort();
        let [least, _, _, greatest] = corners;
        Number {
            text: format!("(* {} {})", self.text, other.text),
            least,
            greatest,
        }
    }

    fn either(condition: &str, then: &Number, otherwise: &Number) -> Number {
        let (least, greatest) = (
            (&then.least).min(&otherwise.least).clone(),
            (&then.greatest).max(&otherwise.greatest).clone(),
        );
        Number {
            text: format!("(ite {condition} {} {})", then.text, otherwise.text),
            least,
            greatest,
        }
    }

    fn negated_if(&self, condition: &str) -> Number {
        Number::either(condition, &Number::constant(IBig::ZERO).minus(self), self)
    }

    fn magnitude(&self) -> Number {
        let greatest = (&self.least).abs().max((&self.greatest).abs());
        match self {
            _ if self.least >= IBig::ZERO => self.clone(),
            _ if self.least == self.greatest => Number::constant(greatest),
            _ => Number {
                text: self.negated_if(&format!("(< {} 0)", self.text)).text,
                least: IBig::ZERO,
                greatest,
            },
        }
    }
}

/// The operand, the amount and the signedness, if `term` asks whether a shift to the left and back changes nothing.
/// That is how the encodings ask if a shift overflows.
fn shift_check(terms: &Terms, term: Term) -> Option<(Term, Term, bool)> {
    let (Operator::Equal, &[left, right]) = (terms[term].operator, &terms[term].operands[..])
    else {
        return None;
    };
    let (original, back) = (left.min(right), &terms[left.max(right)]);
    let (&[there, amount], Operator::LShr | Operator::AShr) = (&back.operands[..], back.operator)
    else {
        return None;
    };
    (terms[there].operator == Operator::Shl && terms[there].operands[..] == [original, amount])
        .then_some((original, amount, back.operator == Operator::AShr))
}

/// The declarations and assertions. An unknown keeps its symbol, and its value is congruent to the bitvector's.
pub fn script(terms: &Terms, goal: Term) -> Option<String> {
    use Operator::*;
    let (mut cone, mut waiting): (BTreeSet<Term>, Vec<Term>) = (BTreeSet::new(), vec![goal]);
    while let Some(term) = waiting.pop() {
        if cone.insert(term) && !terms[term].operator.is_unknown() {
            waiting.extend(
                shift_check(terms, term)
                    .map_or(terms[term].operands.to_vec(), |(original, amount, _)| {
                        vec![original, amount]
                    }),
            );
        }
    }
    // A truth value of any other kind is left open, and a number has no translation.
    let is_translated = |term: &Term| match terms.width(*term) {
        1 => true,
        width => width <= WIDEST && !terms[*term].operator.is_abstract(),
    };
    (cone.len() <= MOST_TERMS && cone.iter().all(is_translated)).then_some(())?;
    let count = |operators: &[Operator]| {
        cone.iter()
            .filter(|term| operators.contains(&terms[**term].operator))
            .count()
    };
    let mut translator = Translator {
        terms,
        declarations: String::new(),
        bindings: Vec::new(),
        facts: Vec::new(),
        names: 0,
        numbers: FxHashMap::default(),
        viewed: FxHashMap::default(),
        divisions: IndexMap::new(),
        powers: FxHashMap::default(),
        prefers_signed: count(&[SDiv, SRem, SMulOverflows, SignExtend, AShr])
            > count(&[UDiv, URem, UMulOverflows]),
    };
    for term in cone {
        if terms.width(term) > 1 {
            let number = translator.number(term);
            let number = translator.named(number);
            translator.numbers.insert(term, number);
        } else {
            let name = symbol(terms, term);
            match translator.truth(term) {
                Some(truth) => translator.bindings.push(format!("({name} {truth})")),
                None => translator.declarations += &format!("(declare-const {name} Bool)\n"),
            }
        }
    }
    let Translator {
        declarations,
        bindings,
        facts,
        ..
    } = translator;
    let lets: String = bindings
        .iter()
        .map(|own| format!(" (let ({own})\n"))
        .collect();
    let (facts, closing) = (facts.join("\n"), ")".repeat(bindings.len()));
    Some(format!(
        "{declarations}(assert\n{lets} (and {facts} {}){closing})\n",
        symbol(terms, goal)
    ))
}

impl Translator<'_> {
    fn next_name(&mut self) -> String {
        self.names += 1;
        format!("n{}", self.names)
    }

    fn named(&mut self, number: Number) -> Number {
        if number.least == number.greatest {
            return Number::constant(number.least);
        }
        let name = if number.text.starts_with('(') {
            self.next_name()
        } else {
            return number;
        };
        self.bindings.push(format!("({name} {})", number.text));
        Number {
            text: name,
            ..number
        }
    }

    fn declare(&mut self, text: String, least: IBig, greatest: IBig) -> Number {
        _ = writeln!(self.declarations, "(declare-const {text} Int)");
        self.assert(format!(
            "(<= {} {text} {})",
            literal(&least),
            literal(&greatest)
        ));
        Number {
            text,
            least,
            greatest,
        }
    }

    fn fresh(&mut self, least: IBig, greatest: IBig) -> Number {
        let name = self.next_name();
        self.declare(name, least, greatest)
    }

    fn assert(&mut self, fact: String) {
        self.facts.push(fact);
    }

    /// The congruent number that lies in `view`.
    fn wrapped(&mut self, number: Number, view: View) -> Number {
        let modulus = Number::constant(power(view.width));
        let [first, last] = [&number.least, &number.greatest]
            .map(|bound| (bound - view.least()).div_euclid(&modulus.least));
        let shifted = |turns: &IBig| {
            if turns.is_zero() {
                number.clone()
            } else {
                number.minus(&Number::constant(turns * &modulus.least))
            }
        };
        if first == last {
            return self.named(shifted(&first));
        }
        let wrapped = if &last - &first <= IBig::from(2) {
            let (mut choice, mut turns) = (shifted(&last), last);
            while turns > first {
                turns -= 1;
                choice = Number::either(
                    &format!("(<= {} {})", shifted(&turns).text, view.greatest()),
                    &shifted(&turns),
                    &choice,
                );
            }
            choice
        } else {
            // Where a flag rules out wrapping, this leaves the solver the plain number.
            let (turns, rest) = (
                self.fresh(first, last),
                self.fresh(view.least(), view.greatest()),
            );
            self.assert(format!(
                "(or {} (= {} {}))",
                view.holds(&number),
                number.text,
                turns.times(&modulus).plus(&rest).text
            ));
            Number::either(&view.holds(&number), &number, &rest)
        };
        self.named(Number {
            text: wrapped.text,
            least: view.least(),
            greatest: view.greatest(),
        })
    }

    fn view(&mut self, term: Term, signed: bool) -> Number {
        let view = View {
            width: self.terms.width(term),
            signed,
        };
        if view.width == 1 {
            let set = Number::constant(if signed { IBig::NEG_ONE } else { IBig::ONE });
            return Number::either(
                &symbol(self.terms, term),
                &set,
                &Number::constant(IBig::ZERO),
            );
        }
        let number = self
            .viewed
            .get(&(term, signed))
            .cloned()
            .unwrap_or_else(|| self.wrapped(self.numbers[&term].clone(), view));
        self.viewed.insert((term, signed), number.clone());
        number
    }

    /// Whichever view needs no wrapping, or else the preferred one.
    fn natural_view(&self, terms: &[Term]) -> bool {
        let fits = |signed: bool| {
            terms
                .iter()
                .filter(|term| self.terms.value(**term).is_none())
                .all(|term| {
                    let view = View {
                        width: self.terms.width(*term),
                        signed,
                    };
                    self.numbers.get(term).is_none_or(|number| {
                        view.least() <= number.least && number.greatest <= view.greatest()
                    })
                })
        };
        self.prefers_signed != (!fits(self.prefers_signed) && fits(!self.prefers_signed))
    }

    /// The quotient, rounded down, and the remainder, by a divisor that is not negative. Both are left open for zero.
    fn divide(&mut self, dividend: &Number, divisor: &Number) -> (Number, Number) {
        let key = (dividend.text.clone(), divisor.text.clone());
        if let Some(known) = self.divisions.get(&key) {
            return known.clone();
        }
        let [least, greatest] =
            [&divisor.least, &divisor.greatest].map(|bound| bound.clone().max(IBig::ONE));
        let [low, high] = [&dividend.least, &dividend.greatest]
            .map(|bound| [bound.div_euclid(&least), bound.div_euclid(&greatest)]);
        let quotient = self.fresh(
            (&low[0]).min(&low[1]).clone(),
            (&high[0]).max(&high[1]).clone(),
        );
        let (remainder, (a, b)) = (self.fresh(IBig::ZERO, greatest - 1), &key);
        self.assert(format!(
            "(or (= {b} 0) (and (= {a} {}) (< {} {b})))",
            quotient.times(divisor).plus(&remainder).text,
            remainder.text
        ));
        // That equal fractions round alike is plain, and hard to derive from the products.
        let same = |((other_a, other_b), (other_quotient, other_remainder)): (
            &(String, String),
            &(Number, Number),
        )| {
            let [quotients, remainders] =
                [(&quotient, other_quotient), (&remainder, other_remainder)]
                    .map(|(own, other)| format!("(= {} {})", own.text, other.text));
            [
                format!(
                    "(=> (and (< 0 {b}) (= {a} {other_a}) (= {b} {other_b})) (and {quotients} {remainders}))"
                ),
                format!(
                    "(=> (and (< 0 {b}) (< 0 {other_b}) (= (* {a} {other_b}) (* {other_a} {b}))) {quotients})"
                ),
            ]
        };
        let earlier = self
            .divisions
            .iter()
            .rev()
            .take(MOST_COMPARED)
            .filter(|_| divisor.least != divisor.greatest);
        self.facts.extend(earlier.flat_map(same));
        self.divisions
            .insert(key.clone(), (quotient.clone(), remainder.clone()));
        (quotient, remainder)
    }

    /// Rounded towards zero.
    fn divide_signed(&mut self, dividend: &Number, divisor: &Number) -> (Number, Number) {
        let negative = |number: &Number| format!("(< {} 0)", number.text);
        let (quotient, remainder) = self.divide(&dividend.magnitude(), &divisor.magnitude());
        if dividend.least >= IBig::ZERO && divisor.least >= IBig::ZERO {
            return (quotient, remainder);
        }
        (
            quotient.negated_if(&format!(
                "(xor {} {})",
                negative(dividend),
                negative(divisor)
            )),
            remainder.negated_if(&negative(dividend)),
        )
    }

    fn shifted_down(&mut self, number: &Number, bits: u32) -> Number {
        if bits == 0 {
            number.clone()
        } else {
            self.divide(number, &Number::constant(power(bits))).0
        }
    }

    /// Two to the power of the amount, which counts as the width if it is more.
    fn factor(&mut self, amount: Term) -> Number {
        let width = self.terms.width(amount);
        if let Some(bits) = self.terms.value(amount) {
            return Number::constant(power(u32::try_from(bits).unwrap_or(width).min(width)));
        }
        if !self.powers.contains_key(&amount) {
            let (exponent, factor) = (
                self.view(amount, false),
                self.fresh(IBig::ONE, power(width)),
            );
            self.assert(format!(
                "(= (< {} {width}) (<= {} {}))",
                exponent.text,
                factor.text,
                power(width - 1)
            ));
            self.assert(format!(
                "(or (< {} {width}) (= {} {}))",
                exponent.text,
                factor.text,
                power(width)
            ));
            self.powers.insert(amount, factor);
        }
        self.powers[&amount].clone()
    }

    fn bitwise_and(&mut self, left: Term, right: Term) -> Number {
        let (a, width) = (self.view(left, false), self.terms.width(left));
        let Some(mask) = self.terms.value(right) else {
            let b = self.view(right, false);
            let both = self.fresh(IBig::ZERO, (&a.greatest).min(&b.greatest).clone());
            self.assert(format!(
                "(and (<= {0} {1}) (<= {0} {2}) (< {3} {4}))",
                both.text,
                a.text,
                b.text,
                a.plus(&b).minus(&both).text,
                power(width)
            ));
            return both;
        };
        // Each end of a run of ones adds or takes away the part of the operand that lies above it.
        let mut sum = Number::constant(IBig::ZERO);
        for at in (0..width)
            .filter(|at| mask.bit(*at as usize) != (*at > 0 && mask.bit(*at as usize - 1)))
        {
            let above = self
                .shifted_down(&a, at)
                .times(&Number::constant(power(at)));
            sum = if mask.bit(at as usize) {
                sum.plus(&above)
            } else {
                sum.minus(&above)
            };
        }
        Number {
            text: sum.text,
            least: IBig::ZERO,
            greatest: a.greatest.min(mask.clone().into()),
        }
    }

    fn number(&mut self, term: Term) -> Number {
        use Operator::*;
        let (node, preferred) = (
            &self.terms[term],
            View {
                width: self.terms.width(term),
                signed: self.prefers_signed,
            },
        );
        let (Some(&left), Some(&right), false) = (
            node.operands.first(),
            node.operands.last(),
            node.operator.is_unknown(),
        ) else {
            let Some(bits) = self.terms.value(term) else {
                return self.declare(
                    symbol(self.terms, term),
                    preferred.least(),
                    preferred.greatest(),
                );
            };
            return Number::constant(bits.clone().into());
        };
        let signed = match node.operator {
            SDiv | SRem | AShr | SignExtend => true,
            UDiv | URem | LShr | ZeroExtend | Concat | And | Or | Xor => false,
            Shl => self.natural_view(&[left]),
            _ => self.natural_view(&node.operands),
        };
        let a = self.view(left, signed);
        match node.operator {
            Not => Number::constant(if signed {
                IBig::NEG_ONE
            } else {
                power(node.width) - 1
            })
            .minus(&a),
            // Adding a negative constant is a subtraction, whatever the view.
            Add => a.plus(&self.view(right, signed || self.terms.value(right).is_some())),
            Sub => a.minus(&self.view(right, signed)),
            Mul => a.times(&self.view(right, signed)),
            Shl => a.times(&self.factor(right)),
            LShr | AShr => {
                let factor = self.factor(right);
                self.divide(&a, &factor).0
            }
            UDiv | URem | SDiv | SRem => {
                let b = self.view(right, signed);
                let (quotient, remainder) = self.divide_signed(&a, &b);
                let by_zero = match node.operator {
                    UDiv => Number::constant(power(node.width) - 1),
                    SDiv => Number::either(
                        &format!("(< {} 0)", a.text),
                        &Number::constant(IBig::ONE),
                        &Number::constant(IBig::NEG_ONE),
                    ),
                    _ => a,
                };
                let otherwise = if matches!(node.operator, UDiv | SDiv) {
                    quotient
                } else {
                    remainder
                };
                if b.least > IBig::ZERO || b.greatest < IBig::ZERO {
                    otherwise
                } else {
                    Number::either(&format!("(= {} 0)", b.text), &by_zero, &otherwise)
                }
            }
            And => self.bitwise_and(left, right),
            Or | Xor => {
                let common = self.bitwise_and(left, right).times(&Number::constant(
                    if node.operator == Or { 1 } else { 2 }.into(),
                ));
                Number {
                    text: a.plus(&self.view(right, false)).minus(&common).text,
                    least: IBig::ZERO,
                    greatest: power(node.width) - 1,
                }
            }
            Concat => a
                .times(&Number::constant(power(self.terms.width(right))))
                .plus(&self.view(right, false)),
            Extract(low) => self.shifted_down(&a, low),
            ZeroExtend | SignExtend => a,
            Ite => Number::either(
                &symbol(self.terms, left),
                &self.view(node.operands[1], signed),
                &self.view(right, signed),
            ),
            _ => unreachable!("it gives a truth value"),
        }
    }

    /// `None` leaves it open.
    fn truth(&mut self, term: Term) -> Option<String> {
        use Operator::*;
        let (node, terms) = (&self.terms[term], self.terms);
        let names = node
            .operands
            .iter()
            .map(|operand| symbol(terms, *operand))
            .collect::<Vec<String>>()
            .join(" ");
        let (Some(&left), Some(&right)) = (node.operands.first(), node.operands.last()) else {
            return terms.value(term).map(|_: &UBig| (term == TRUE).to_string());
        };
        let width = terms.width(left);
        if let Some((original, amount, signed)) = shift_check(terms, term) {
            return Some(
                View { width, signed }
                    .holds(&self.view(original, signed).times(&self.factor(amount))),
            );
        }
        let mut compared = |relation: &str, signed: bool| {
            format!(
                "({relation} {} {})",
                self.view(left, signed).text,
                self.view(right, signed).text
            )
        };
        Some(match node.operator {
            Not => format!("(not {names})"),
            And => format!("(and {names})"),
            Or => format!("(or {names})"),
            Xor | Add | Sub => format!("(xor {names})"),
            Ite => format!("(ite {names})"),
            ULess | SLess => compared("<", node.operator == SLess),
            Equal => {
                let signed = self.natural_view(&node.operands);
                format!(
                    "(= {} {})",
                    self.view(left, signed).text,
                    self.view(right, signed).text
                )
            }
            UMulOverflows | SMulOverflows => {
                let view = View {
                    width,
                    signed: node.operator == SMulOverflows,
                };
                format!(
                    "(not {})",
                    view.holds(
                        &self
                            .view(left, view.signed)
                            .times(&self.view(right, view.signed))
                    )
                )
            }
            Extract(low) if low + 1 == width => format!("(< {} 0)", self.view(left, true).text),
            Extract(low) => {
                let above = self.view(left, false);
                let above = self.shifted_down(&above, low);
                format!(
                    "(= {} 1)",
                    self.divide(&above, &Number::constant(2.into())).1.text
                )
            }
            _ => return None,
        })
    }
}
