//! The spelling of LLVM identifiers. Globals are looked up by this spelling.

/// Spells a name as it follows `%` or `@`: `main` stays as it is, and `a b` becomes `"a b"`.
pub fn quoted(name: impl AsRef<[u8]>) -> String {
    let name = name.as_ref();
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"-._".contains(byte);
    let escaped = name.iter().map(|byte| match byte {
        b'\\' => "\\\\".to_string(),
        b' '..=b'~' if *byte != b'"' => char::from(*byte).to_string(),
        _ => format!("\\{byte:02X}"),
    });
    let text: String = escaped.collect();
    if name.iter().all(is_plain) && !name.first().is_some_and(u8::is_ascii_digit) {
        text
    } else {
        format!("\"{text}\"")
    }
}
