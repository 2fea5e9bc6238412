//! Accumulates a script over the integers. Wrapping and division are expressed here, by fresh
//! variables and facts about them.

use super::number::{Number, Range, literal, power};
use dashu_int::{IBig, ops::DivEuclid};
use indexmap::IndexMap;
use std::fmt::Write;

/// A division by a non-constant is related to at most this many earlier divisions.
const MAX_RELATED_DIVISIONS: usize = 8;
/// A number whose bounds span at most this many periods is wrapped by a chain of `ite`.
const MAX_WRAP_CASES: u8 = 3;

#[derive(Clone)]
pub struct Division {
    pub quotient: Number,
    pub remainder: Number,
}

#[derive(Default)]
pub struct Builder {
    declarations: String,
    /// Bindings for `let`. `define-fun` is avoided because Z3 would keep each definition, and copy
    /// it into the model of every later query.
    bindings: Vec<String>,
    facts: Vec<String>,
    names_used: usize,
    /// Each division so far, by the text of its dividend and divisor.
    divisions: IndexMap<(String, String), Division>,
}

impl Builder {
    /// Returns the script that asserts `goal` and all the facts.
    pub fn finish(self, goal: &str) -> String {
        let mut text = self.declarations + "(assert\n";
        for binding in &self.bindings {
            _ = writeln!(text, " (let ({binding})");
        }
        let facts = self.facts.join("\n");
        let closing = ")".repeat(self.bindings.len());
        format!("{text} (and {facts} {goal}){closing})\n")
    }

    pub fn assert(&mut self, fact: String) {
        self.facts.push(fact);
    }

    pub fn bind(&mut self, name: &str, expression: &str) {
        self.bindings.push(format!("({name} {expression})"));
    }

    pub fn declare_bool(&mut self, name: &str) {
        _ = writeln!(self.declarations, "(declare-const {name} Bool)");
    }

    /// Declares an integer variable that lies within these bounds.
    pub fn declare(&mut self, name: String, least: IBig, greatest: IBig) -> Number {
        _ = writeln!(self.declarations, "(declare-const {name} Int)");
        let [low, high] = [&least, &greatest].map(literal);
        self.assert(format!("(<= {low} {name} {high})"));
        Number {
            text: name,
            least,
            greatest,
        }
    }

    pub fn fresh(&mut self, least: IBig, greatest: IBig) -> Number {
        let name = self.next_name();
        self.declare(name, least, greatest)
    }

    fn next_name(&mut self) -> String {
        self.names_used += 1;
        format!("n{}", self.names_used)
    }

    /// Returns `number` as a literal or a name, so that using it twice does not copy its text.
    pub fn named(&mut self, number: Number) -> Number {
        if number.is_constant() {
            return Number::constant(number.least);
        }
        if !number.text.starts_with('(') {
            return number;
        }
        let text = self.next_name();
        self.bind(&text, &number.text);
        Number { text, ..number }
    }

    /// Returns the number in `range` that is congruent to `number` modulo `2^width`.
    pub fn wrapped(&mut self, number: Number, range: Range) -> Number {
        let modulus = power(range.width);
        // How many times the modulus must be subtracted, at each bound of the number.
        let [fewest, most] = [&number.least, &number.greatest]
            .map(|bound| (bound - range.least()).div_euclid(&modulus));
        let reduced = |times: &IBig| {
            if times.is_zero() {
                number.clone()
            } else {
                number.minus(&Number::constant(times * &modulus))
            }
        };
        if fewest == most {
            return self.named(reduced(&fewest));
        }
        let wrapped = if &most - &fewest < IBig::from(MAX_WRAP_CASES) {
            let mut chain = reduced(&most);
            let mut times = most;
            while times > fewest {
                times -= 1;
                let case = reduced(&times);
                let fits = format!("(<= {} {})", case.text, range.greatest());
                chain = Number::ite(&fits, &case, &chain);
            }
            chain
        } else {
            // The number is kept as it is when it fits. If a flag such as `nsw` says that it does,
            // the solver never has to reason about the wrapping.
            let times = self.fresh(fewest, most);
            let residue = self.fresh(range.least(), range.greatest());
            let fits = range.contains(&number);
            let sum = times.times(&Number::constant(modulus)).plus(&residue);
            self.assert(format!("(or {fits} (= {} {}))", number.text, sum.text));
            Number::ite(&fits, &number, &residue)
        };
        self.named(wrapped.bounded(range.least(), range.greatest()))
    }

    /// Divides by a non-negative divisor, rounding down. If the divisor is zero, the results are
    /// constrained only by their bounds.
    pub fn divide(&mut self, dividend: &Number, divisor: &Number) -> Division {
        let key = (dividend.text.clone(), divisor.text.clone());
        if let Some(division) = self.divisions.get(&key) {
            return division.clone();
        }
        let [smallest, largest] =
            [&divisor.least, &divisor.greatest].map(|bound| bound.clone().max(IBig::ONE));
        let quotients = |bound: &IBig| (bound.div_euclid(&smallest), bound.div_euclid(&largest));
        let (low_by_smallest, low_by_largest) = quotients(&dividend.least);
        let (high_by_smallest, high_by_largest) = quotients(&dividend.greatest);
        let quotient = self.fresh(
            low_by_smallest.min(low_by_largest),
            high_by_smallest.max(high_by_largest),
        );
        let remainder = self.fresh(IBig::ZERO, largest - 1);
        let (a, b) = &key;
        self.assert(format!(
            "(or (= {b} 0) (and (= {a} {}) (< {} {b})))",
            quotient.times(divisor).plus(&remainder).text,
            remainder.text
        ));
        let division = Division {
            quotient,
            remainder,
        };
        if !divisor.is_constant() {
            self.relate_to_earlier_divisions(a, b, &division);
        }
        self.divisions.insert(key, division.clone());
        division
    }

    /// States that `a / b` and an earlier `c / d` have equal results if their operands are equal,
    /// and equal quotients if the fractions are equal. Solvers find that hard to derive.
    fn relate_to_earlier_divisions(&mut self, a: &str, b: &str, division: &Division) {
        for ((c, d), earlier) in self.divisions.iter().rev().take(MAX_RELATED_DIVISIONS) {
            let equal = |left: &Number, right: &Number| format!("(= {} {})", left.text, right.text);
            let quotients = equal(&division.quotient, &earlier.quotient);
            let remainders = equal(&division.remainder, &earlier.remainder);
            let same_operands = format!("(and (< 0 {b}) (= {a} {c}) (= {b} {d}))");
            let same_fraction = format!("(and (< 0 {b}) (< 0 {d}) (= (* {a} {d}) (* {c} {b})))");
            self.facts.extend([
                format!("(=> {same_operands} (and {quotients} {remainders}))"),
                format!("(=> {same_fraction} {quotients})"),
            ]);
        }
    }

    /// Divides numbers of any sign, rounding towards zero.
    pub fn divide_truncating(&mut self, dividend: &Number, divisor: &Number) -> Division {
        let division = self.divide(&dividend.magnitude(), &divisor.magnitude());
        if dividend.least >= IBig::ZERO && divisor.least >= IBig::ZERO {
            return division;
        }
        let signs_differ = format!("(xor {} {})", dividend.is_negative(), divisor.is_negative());
        Division {
            quotient: division.quotient.negated_if(&signs_differ),
            remainder: division.remainder.negated_if(&dividend.is_negative()),
        }
    }

    /// Divides by `2^bits`, rounding down.
    pub fn shifted_right(&mut self, number: &Number, bits: u32) -> Number {
        if bits == 0 {
            number.clone()
        } else {
            self.divide(number, &Number::constant(power(bits))).quotient
        }
    }
}
