//! Declares regular expressions that are compiled once.

/// A static regular expression.
macro_rules! pattern {
    ($(#[$doc:meta])* $visibility:vis $name:ident, $text:expr) => {
        $(#[$doc])*
        $visibility static $name: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($text).expect("it is valid"));
    };
}
pub(crate) use pattern;
