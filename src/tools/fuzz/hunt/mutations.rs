//! Random edits to the text of a function, as LLVM prints it with every value named.
//!
//! They work on text so that all else in a user's function survives, whether or not rungs models
//! it. An edit may give invalid IR, which the caller drops.

use crate::frontend::pattern::pattern;
use fastrand::Rng;
use regex::{Captures, Regex};

/// Words that may stand for each other: operations, predicates, intrinsics and attributes.
const ALTERNATIVES: [&str; 22] = [
    "add sub mul shl and or xor lshr ashr",
    "udiv sdiv urem srem",
    "zext sext",
    "uitofp sitofp",
    "fptoui fptosi",
    "fadd fsub fmul fdiv",
    "eq ne ugt uge ult ule sgt sge slt sle",
    "oeq one ogt oge olt ole ord uno ueq une",
    "umin umax smin smax",
    "uadd sadd usub ssub umul smul ushl sshl",
    "ucmp scmp",
    "minnum maxnum minimum maximum minimumnum maximumnum copysign",
    "floor ceil rint round roundeven fabs sqrt",
    "ctlz cttz abs",
    "ctpop bswap bitreverse",
    "fshl fshr",
    "memcpy memmove",
    "true false",
    "readonly writeonly readnone",
    "none read write readwrite",
    "unordered monotonic acquire release seq_cst",
    "zeroext signext noundef",
];

/// The operations that an edit may add, with `T` for the type, `A` for the value that they take
/// the place of, and `B` for another.
const NEW_OPERATIONS: [&str; 8] = [
    "add T A, B",
    "sub T B, A",
    "mul T A, B",
    "and T A, B",
    "lshr T A, B",
    "sdiv T A, B",
    "freeze T A",
    "call T @llvm.smin(T A, T B)",
];

const FLOATS: [&str; 7] = [
    "0.0",
    "-0.0",
    "1.0",
    "-1.0",
    "0.5",
    "0x7FF0000000000000",
    "0x7FF8000000000000",
];

/// Each row has some words, and the flags that may follow any of them.
const FLAGS: [(&str, &str); 9] = [
    ("add sub mul shl trunc", "nuw nsw"),
    ("udiv sdiv lshr ashr", "exact"),
    ("or", "disjoint"),
    ("zext uitofp", "nneg"),
    ("icmp", "samesign"),
    ("getelementptr", "inbounds nuw nusw"),
    (
        "fadd fsub fmul fdiv fneg fcmp select phi call",
        "nnan ninf nsz",
    ),
    ("load store", "volatile"),
    (
        "ptr",
        "noalias nonnull noundef readonly writable captures(none) dereferenceable(16) dead_on_unwind",
    ),
];

const FUNCTION_ATTRIBUTES: [&str; 7] = [
    "nounwind",
    "willreturn",
    "mustprogress",
    "nofree",
    "nosync",
    "optsize",
    "null_pointer_is_valid",
];

const WIDTHS: [u32; 11] = [1, 3, 8, 8, 16, 16, 24, 32, 33, 64, 128];

pattern!(
    /// A local's name, which no edit of a word may touch, or else a word.
    WORD,
    r"%[-\w.$]+|[-\w.$]+:$|[a-z]\w*"
);
pattern!(
    /// An integer operand, with the last width before it on its line.
    INTEGER,
    r"(?:[ (<]i\d+|,|\[|\() ?(-?\d+)(?:[,)>]| \]| to |$)"
);
pattern!(
    /// The width of an integer type, or else a name or a label, which may look like one.
    WIDTH,
    r"(?m)%[-\w.$]+|^[-\w.$]+:|(?:\b|\.v\d+)i(\d+)\b"
);
pattern!(LANES, r"(?:<|\.v)(\d+)(?: x |[if]\d)");
pattern!(ALIGNMENT, r"\balign (\d+)");
pattern!(FLOAT, r"-?\d\.\d+e[-+]\d+");
pattern!(
    /// A value of integer type, with that type before it.
    TYPED,
    r"[ (](<\d+ x i\d+>|i\d+)(?: noundef)? (%[-\w.$]+)"
);
pattern!(LOCAL, r"%[-\w.$]+");

/// Whether a local's name is an operand, given what comes before it on its line.
fn is_use(before: &str) -> bool {
    before.starts_with(' ') && !before.trim().is_empty()
}

/// The lines of a function. The first is its signature and the last is `}`.
struct Mutator<'r> {
    lines: Vec<String>,
    rng: &'r mut Rng,
}

impl Mutator<'_> {
    /// Replaces the first group, or else the whole, of one match for which `replace` has a text.
    fn edit(
        &mut self,
        pattern: &Regex,
        mut replace: impl FnMut(&str, &str, &mut Rng) -> Option<String>,
    ) {
        let mut edits = Vec::new();
        for (at, line) in self.lines.iter().enumerate() {
            for found in pattern.captures_iter(line) {
                let found = found.get(1).unwrap_or(found.get_match());
                let new = replace(found.as_str(), &line[..found.start()], self.rng);
                edits.extend(new.map(|new| (at, found.range(), new)));
            }
        }
        if let Some((at, range, new)) = self.rng.choice(edits) {
            self.lines[at].replace_range(range, &new);
        }
    }

    /// This also changes trip counts, starts and steps, and the sizes of copies.
    fn constant(&mut self) {
        self.edit(&INTEGER, |old, before, rng| {
            let widths = WIDTH.captures_iter(before).filter_map(|found| found.get(1));
            let width: u32 = widths.last()?.as_str().parse().ok()?;
            let spare = 128u32.checked_sub(width).filter(|_| width > 1)?;
            let old: i128 = old.parse().ok()?;
            let power = 1i128 << rng.u32(..width);
            let least = 1i128 << (width - 1);
            let near = [
                old.wrapping_add(1),
                old.wrapping_sub(1),
                old.wrapping_mul(2),
                old / 2,
                old.wrapping_neg(),
            ];
            let special = [
                0,
                1,
                -1,
                rng.i128(2..18),
                power,
                power.wrapping_sub(1),
                least,
                least.wrapping_sub(1),
            ];
            let new = rng.choice(near.iter().chain(&special).collect::<Vec<_>>())?;
            Some((new << spare >> spare).to_string())
        });
    }

    fn word(&mut self) {
        self.edit(&WORD, |old, _, rng| {
            let row = ALTERNATIVES
                .iter()
                .find(|row| row.split(' ').any(|word| word == old))?;
            rng.choice(row.split(' ').collect::<Vec<_>>())
                .map(String::from)
        });
    }

    fn add_flag(&mut self) {
        self.edit(&WORD, |old, before, rng| {
            // Only a parameter's or an argument's pointer can have an attribute.
            let is_possible = old != "ptr" || before.contains('(');
            let (_, flags) = FLAGS
                .iter()
                .find(|(words, _)| is_possible && words.split(' ').any(|word| word == old))?;
            Some(format!(
                "{old} {}",
                rng.choice(flags.split(' ').collect::<Vec<_>>())?
            ))
        });
    }

    fn drop_flag(&mut self) {
        self.edit(&WORD, |old, _, _| {
            let is_flag = FLAGS
                .iter()
                .any(|(_, flags)| flags.split(' ').any(|flag| flag == old));
            is_flag.then(String::new)
        });
    }

    fn function_attribute(&mut self) {
        let attribute = self.rng.choice(FUNCTION_ATTRIBUTES).unwrap_or_default();
        self.lines[0] = self.lines[0].replacen(" {", &format!(" {attribute} {{"), 1);
    }

    fn alignment(&mut self) {
        self.edit(&ALIGNMENT, |_, _, rng| {
            Some((1 << rng.u32(..6)).to_string())
        });
    }

    /// Changes one width or one count of lanes wherever it stands, and in the names of intrinsics.
    fn change_throughout(&mut self, pattern: &Regex, choices: &[u32]) {
        let new = choices[self.rng.usize(..choices.len())];
        let text = self.lines.join("\n");
        let olds = pattern
            .captures_iter(&text)
            .filter_map(|found| Some(found.get(1)?.as_str().to_string()));
        let Some(old) = self
            .rng
            .choice(olds.filter(|old| old != "1").collect::<Vec<_>>())
        else {
            return;
        };
        let change = |found: &Captures<'_>| {
            let (whole, start) = (&found[0], found.get_match().start());
            match found.get(1).filter(|number| number.as_str() == old) {
                Some(number) => format!(
                    "{}{new}{}",
                    &whole[..number.start() - start],
                    &whole[number.end() - start..]
                ),
                None => whole.to_string(),
            }
        };
        self.lines = pattern
            .replace_all(&text, change)
            .lines()
            .map(String::from)
            .collect();
    }

    /// Another value in the place of an operand.
    fn operand(&mut self) {
        let text = self.lines.join("\n");
        let names: Vec<&str> = LOCAL.find_iter(&text).map(|name| name.as_str()).collect();
        self.edit(&LOCAL, |_, before, rng| {
            rng.choice(&names)
                .filter(|_| is_use(before))
                .map(|name| name.to_string())
        });
    }

    /// A small constant in the place of an operand.
    fn constant_operand(&mut self) {
        self.edit(&LOCAL, |_, before, rng| {
            let constant = rng.choice(["zeroinitializer", "1", "-1", "2", "null"]);
            constant.filter(|_| is_use(before)).map(String::from)
        });
    }

    fn float(&mut self) {
        self.edit(&FLOAT, |_, _, rng| rng.choice(FLOATS).map(String::from));
    }

    /// Passes an operand through a new instruction.
    fn new_instruction(&mut self) -> Option<()> {
        let at = self.rng.usize(1..self.lines.len());
        let line = self.lines[at].clone();
        let used = self
            .rng
            .choice(Vec::from_iter(TYPED.captures_iter(&line)))?;
        let ty = &used[1];
        let earlier = self.lines[..at].join("\n");
        let others = TYPED.captures_iter(&earlier).filter(|it| it[1] == *ty);
        let mut others = Vec::from_iter(others.map(|it| it[2].to_string()));
        let constant = self.rng.u8(1..8);
        others.push(match ty.split_once(" x ") {
            Some((_, lane)) => format!("splat ({} {constant})", lane.trim_end_matches('>')),
            None => constant.to_string(),
        });
        let other = self.rng.choice(others)?;
        let operation = self
            .rng
            .choice(NEW_OPERATIONS)?
            .chars()
            .map(|letter| match letter {
                'T' => ty.to_string(),
                'A' => used[2].to_string(),
                'B' => other.clone(),
                _ => letter.to_string(),
            });
        let name = format!("%new.{}", self.rng.u16(..));
        let definition = format!("  {name} = {}", String::from_iter(operation));
        self.lines[at].replace_range(used.get(2)?.range(), &name);
        self.lines.insert(at, definition);
        Some(())
    }

    /// Moves, repeats or drops an instruction.
    fn order(&mut self) {
        let instructions = (0..self.lines.len()).filter(|at| self.lines[*at].starts_with("  "));
        let instructions: Vec<usize> = instructions.collect();
        let (Some(&from), Some(&to)) = (
            self.rng.choice(&instructions),
            self.rng.choice(&instructions),
        ) else {
            return;
        };
        let line = self.lines[from].clone();
        match self.rng.u8(..4) {
            0 => self.lines.swap(from - 1, from),
            1 => self.lines.insert(to, line),
            2 => _ = self.lines.remove(from),
            _ => {
                self.lines.remove(from);
                self.lines.insert(to, line);
            }
        }
    }
}

type Edit = fn(&mut Mutator<'_>);

/// Each kind of edit, with its weight.
const EDITS: [(usize, Edit); 13] = [
    (4, |it| it.constant()),
    (3, |it| it.word()),
    (3, |it| it.add_flag()),
    (1, |it| it.drop_flag()),
    (1, |it| it.function_attribute()),
    (1, |it| it.alignment()),
    (1, |it| it.change_throughout(&WIDTH, &WIDTHS)),
    (1, |it| {
        it.change_throughout(&LANES, &[1, 2, 3, 4, 5, 6, 7, 8])
    }),
    (3, |it| it.operand()),
    (1, |it| it.constant_operand()),
    (1, |it| it.float()),
    (3, |it| _ = it.new_instruction()),
    (3, |it| it.order()),
];

/// The function after one edit, which may happen to change nothing.
pub fn mutated(function: &str, rng: &mut Rng) -> String {
    let edits = EDITS
        .iter()
        .flat_map(|(weight, edit)| std::iter::repeat_n(edit, *weight));
    let edits = Vec::from_iter(edits);
    let edit = edits[rng.usize(..edits.len())];
    let mut mutator = Mutator {
        lines: function.lines().map(String::from).collect(),
        rng,
    };
    edit(&mut mutator);
    mutator
        .lines
        .iter()
        .map(|line| format!("{line}\n"))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_not_taken_for_a_type() {
        let function =
            "define i32 @f(i32 %i2) {\nentry:\n  %i3 = udiv i32 %i2, 1000\n  ret i32 %i3\n}\n";
        let mut rng = Rng::with_seed(1);
        let mutants: Vec<String> = (0..2000).map(|_| mutated(function, &mut rng)).collect();
        assert!(mutants.contains(&function.replace("1000", "999")));
        assert!(mutants.iter().all(|it| !it.contains("%i8")));
    }

    #[test]
    fn each_kind_of_edit_occurs() {
        let function = "define i1 @f(<2 x i32> %x, ptr %p) {\nentry:\n  store i8 0, ptr %p, align 1\n  \
            %a = add nuw <2 x i32> %x, %x\n  %b = extractelement <2 x i32> %a, i64 0\n  \
            %c = icmp ult i32 %b, 100\n  ret i1 %c\n}\n";
        let mut rng = Rng::with_seed(1);
        let mutants: Vec<String> = (0..20000).map(|_| mutated(function, &mut rng)).collect();
        let expected = [
            function.replace("100", "101"),
            function.replace("100", "-2147483648"),
            function.replace("ult", "sge"),
            function.replace("add nuw", "add nsw nuw"),
            function.replace("nuw", ""),
            function.replace(", ptr %p)", ", ptr noalias %p)"),
            function.replace(") {", ") nounwind {"),
            function.replace("i32", "i16"),
            function.replace("<2 x", "<4 x"),
            function.replace("align 1", "align 8"),
            function.replace("> %a, i64", "> %x, i64"),
            function.replace("  store i8 0, ptr %p, align 1\n", ""),
            function.replace("ult i32 %b", "ult i32 -1"),
        ];
        assert!(
            mutants
                .iter()
                .any(|it| it.contains("= mul <2 x i32> %a, %x\n"))
        );
        for wanted in expected {
            assert!(mutants.contains(&wanted), "{wanted}");
        }
    }
}
