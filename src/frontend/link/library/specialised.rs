//! Bodies for the calls that have a meaning only because an argument is a constant string, such as
//! a format. They are written as those of `library.ll` are, and their parameters are `%0`, `%1` and
//! so on.

use crate::ir::{Call, Cell, Function, Type, ValueId};
use dashu_int::{IBig, UBig};

/// The bytes before the terminating zero, if the value points into a constant string.
pub fn string(function: &Function, id: ValueId) -> Option<Vec<u8>> {
    let cells = function.constant_bytes(id)?;
    data(&cells[..cells.iter().position(|cell| *cell == Cell::Data(0))?])
}

pub fn data(cells: &[Cell]) -> Option<Vec<u8>> {
    let byte = |cell: &Cell| {
        if let Cell::Data(byte) = cell {
            Some(*byte)
        } else {
            None
        }
    };
    cells.iter().map(byte).collect()
}

struct Arguments<'f> {
    function: &'f Function,
    ids: &'f [ValueId],
}

impl Arguments<'_> {
    fn string(&self, at: usize) -> Option<Vec<u8>> {
        string(self.function, *self.ids.get(at)?)
    }

    fn literal(&self, at: usize) -> Option<u64> {
        self.function.literal(*self.ids.get(at)?)
    }
}

/// The text of a body for a call of `name`. `rewrites_output` allows it for a function that prints.
pub fn body_text(
    function: &Function,
    id: ValueId,
    call: &Call,
    name: &str,
    rewrites_output: bool,
) -> Option<String> {
    let arguments = Arguments {
        function,
        ids: call.arguments(),
    };
    let result = &function.values[id].ty;
    let instructions = match name {
        "strspn" | "strcspn" | "strpbrk" => span(name, &arguments)?,
        "strstr" => substring(&arguments)?,
        "atoi" | "atol" | "atoll" | "strtol" | "strtoll" | "strtoul" | "strtoull" => {
            number(name, &arguments, result)?
        }
        "sprintf" | "snprintf" | "__sprintf_chk" | "__snprintf_chk" => formatted(name, &arguments)?,
        _ if rewrites_output && function.use_counts()[id] == 0 => {
            // The result is unused, but may be `noundef`.
            output(name, &arguments)? + "\nret $result 0"
        }
        _ => return None,
    };
    // A constant that is read here must not be poison.
    let parameter = |(at, id): (usize, &ValueId)| {
        let attribute = if function.constant_bytes(*id).is_some() {
            "noundef "
        } else {
            ""
        };
        format!("{} {attribute}%{at}", function.values[*id].ty)
    };
    let parameters = Vec::from_iter(arguments.ids.iter().enumerate().map(parameter)).join(", ");
    Some(format!(
        "define $result @f({parameters}) {{\nentry:\n{instructions}\n}}"
    ))
}

/// An instruction that is undefined unless this argument is a string, for a body that need not read
/// it.
fn requiring_string(at: usize) -> String {
    format!("call $size @\"$self.strlen\"(ptr %{at}) $reads\n")
}

fn span(name: &str, arguments: &Arguments<'_>) -> Option<String> {
    if arguments.ids.len() != 2 {
        return None;
    }
    let is_empty = arguments.string(0).is_some_and(|it| it.is_empty());
    let distance = match (name, arguments.string(1).as_deref()) {
        (_, None) if is_empty => {
            return Some(
                requiring_string(1)
                    + if name == "strpbrk" {
                        "ret ptr null"
                    } else {
                        "ret $size 0"
                    },
            );
        }
        ("strpbrk", Some([byte])) => {
            return Some(format!(
                "%result = call ptr @\"$self.strchr\"(ptr %0, i32 {byte}) $reads\nret ptr %result"
            ));
        }
        ("strcspn" | "strpbrk", Some(set @ ([] | [_]))) => {
            format!(
                "call $size @\"$self..distance\"(ptr %0, i8 {}) $reads",
                set.first().map_or(0, |it| *it as i8)
            )
        }
        (_, set) => {
            let set = set?;
            let mut stops = UBig::ONE;
            for byte in (1..=u8::MAX).filter(|byte| set.contains(byte) != (name == "strspn")) {
                stops.set_bit(byte.into());
            }
            format!("call $size @\"$self..span\"(ptr %0, i256 {stops}) $reads")
        }
    };
    Some(
        format!("%distance = {distance}\n")
            + match name {
                "strpbrk" => {
                    "%result = call ptr @\"$self..unless.end\"(ptr %0, $size %distance) $reads\nret ptr %result"
                }
                _ => "ret $size %distance",
            },
    )
}

fn substring(arguments: &Arguments<'_>) -> Option<String> {
    let [haystack, needle] = *arguments.ids else {
        return None;
    };
    let result = match (arguments.string(0), arguments.string(1).as_deref()) {
        (_, part) if haystack == needle || matches!(part, Some([])) => {
            return Some(requiring_string(0) + "ret ptr %0");
        }
        (_, Some([byte])) => format!("call ptr @\"$self.strchr\"(ptr %0, i32 {byte}) $reads"),
        (Some(text), Some(part)) => match text.windows(part.len()).position(|it| it == part) {
            Some(at) => format!("getelementptr i8, ptr %0, i32 {at}"),
            None => return Some("ret ptr null".into()),
        },
        _ => return None,
    };
    Some(format!("%result = {result}\nret ptr %result"))
}

/// `strtol` and its like, if they find a number that fits, and so set no `errno`. The locale is
/// taken to be "C".
fn number(name: &str, arguments: &Arguments<'_>, ty: &Type) -> Option<String> {
    let text = arguments.string(0)?;
    let is_atoi = name.starts_with("ato");
    let (Type::Int(width), true) = (ty, arguments.ids.len() == if is_atoi { 1 } else { 3 }) else {
        return None;
    };
    let base = if is_atoi { 10 } else { arguments.literal(2)? };
    let spaces = text
        .iter()
        .take_while(|it| it.is_ascii_whitespace() || **it == 0x0B)
        .count();
    let (is_negative, rest) = match &text[spaces..] {
        [sign @ (b'-' | b'+'), rest @ ..] => (*sign == b'-', rest),
        rest => (false, rest),
    };
    let (base, rest) = match (base, rest) {
        (0 | 16, [b'0', b'x' | b'X', rest @ ..]) => (16, rest),
        // C23 reads this prefix, and earlier versions do not.
        (0 | 2, [b'0', b'b' | b'B', ..]) | (1 | 37.., _) => return None,
        (0, [b'0', ..]) => (8, rest),
        (0, _) => (10, rest),
        _ => (base as u32, rest),
    };
    let digits = rest
        .iter()
        .take_while(|it| char::from(**it).is_digit(base))
        .count();
    let magnitude =
        IBig::from(UBig::from_str_radix(str::from_utf8(&rest[..digits]).ok()?, base).ok()?);
    let limit = match name.starts_with("strtou") {
        true => IBig::ONE << *width as usize,
        false => (IBig::ONE << (*width as usize - 1)) + u8::from(is_negative),
    };
    if magnitude >= limit {
        return None;
    }
    let result = format!(
        "ret $result {}",
        if is_negative { -magnitude } else { magnitude }
    );
    let length = text.len() - rest.len() + digits;
    Some(if is_atoi {
        result
    } else {
        format!(
            "%wanted = icmp ne ptr %1, null\nbr i1 %wanted, label %tell, label %done\ntell:\n\
            %end = getelementptr i8, ptr %0, i32 {length}\nstore ptr %end, ptr %1\nbr label %done\ndone:\n{result}"
        )
    })
}

/// `sprintf` and `snprintf` of a plain text, of `%s` or of `%c`.
fn formatted(name: &str, arguments: &Arguments<'_>) -> Option<String> {
    let (is_bounded, is_checked) = (name.contains("snprintf"), name.ends_with("_chk"));
    let format = 1 + usize::from(is_bounded) + 2 * usize::from(is_checked);
    // POSIX has a larger bound fail.
    let bound = is_bounded
        .then(|| arguments.literal(1).filter(|it| *it <= i32::MAX as u64))
        .map_or(Some(None), |it| it.map(Some))?;
    let (first, room) = (format + 1, bound.map_or("-1".into(), |it| it.to_string()));
    let mut text = String::new();
    if is_checked {
        arguments.literal(format - 2).filter(|flag| *flag == 0)?;
    }
    match &arguments.string(format)?[..] {
        b"%c" => {
            let ty = &arguments.function.values[*arguments.ids.get(first)?].ty;
            text += &format!(
                "%length = add $size 1, 0\n%wide = zext {ty} %{first} to i128\n%byte = trunc i128 %wide to i8\n$check"
            );
            text += match bound {
                Some(0) => "",
                Some(1) => "store i8 0, ptr %0\n",
                _ => {
                    "store i8 %byte, ptr %0\n%end = getelementptr i8, ptr %0, i32 1\nstore i8 0, ptr %end\n"
                }
            };
        }
        pattern => {
            let source = if pattern == b"%s" {
                first
            } else {
                Some(format).filter(|_| !pattern.contains(&b'%'))?
            };
            text +=
                &format!("%length = call $size @\"$self.strlen\"(ptr %{source}) $reads\n$check");
            text += &match bound {
                Some(_) => format!(
                    "call $size @\"$self.strlcpy\"(ptr %0, ptr %{source}, $size {room}) nounwind\n"
                ),
                None => format!("call ptr @\"$self.strcpy\"(ptr %0, ptr %{source}) nounwind\n"),
            };
        }
    }
    let needed = if is_bounded {
        format!("add $size {room}, 0")
    } else {
        "add $size %length, 1".into()
    };
    let check = format!(
        "%needed = {needed}\ncall void @\"$self..check\"($size %needed, $size %{}) nounwind\n",
        format - 1
    );
    let text = text.replace("$check", if is_checked { &check } else { "" });
    Some(
        text + "%count = zext $size %length to i128\n%result = trunc i128 %count to $result\nret $result %result",
    )
}

/// The calls that print one string or one character that is not a constant, as one event for each
/// kind.
fn output(name: &str, arguments: &Arguments<'_>) -> Option<String> {
    const STRING: &str = "ptr noundef readonly captures(none)";
    const STREAM: &str = "ptr noundef captures(none)";
    let event = |kind: &str, operands: String| {
        format!("call void @\"$self..put.{kind}\"({operands}) nounwind nofree")
    };
    let character = |at: usize, stream: Option<usize>| {
        let operands = stream.map_or(String::new(), |it| format!(", {STREAM} %{it}"));
        let kind = if stream.is_some() {
            "character"
        } else {
            "standard"
        };
        format!("%byte = trunc i32 %{at} to i8\n") + &event(kind, format!("i8 %byte{operands}"))
    };
    let count = arguments.ids.len();
    Some(match (name, count) {
        ("putchar", 1) => character(0, None),
        ("fputc" | "putc", 2) => character(0, Some(1)),
        ("puts", 1) => event("line", format!("{STRING} %0")),
        ("fputs", 2) => event("string", format!("{STRING} %0, {STREAM} %1")),
        ("fwrite", 4) if [1, 2].map(|at| arguments.literal(at)) == [Some(1); 2] => {
            "%byte = load i8, ptr %0\n".to_string()
                + &event("character", format!("i8 %byte, {STREAM} %3"))
        }
        ("printf", 2..) => match &arguments.string(0)?[..] {
            b"%c" => character(1, None),
            b"%s\n" => event("line", format!("{STRING} %1")),
            _ => return None,
        },
        ("fprintf", 3..) => match &arguments.string(1)?[..] {
            b"%c" => character(2, Some(0)),
            b"%s" => event("string", format!("{STRING} %2, {STREAM} %0")),
            _ => return None,
        },
        _ => return None,
    })
}
