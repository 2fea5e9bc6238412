//! The patterns of `--exclude`, which leave files out of a run.

use globset::{GlobBuilder, GlobMatcher};
use std::path::Path;

/// A glob that matches a path if it matches any run of its components.
#[derive(Clone, Debug)]
pub struct Pattern {
    pub text: String,
    matcher: GlobMatcher,
}

impl std::str::FromStr for Pattern {
    type Err = globset::Error;

    fn from_str(text: &str) -> Result<Pattern, globset::Error> {
        let within = text.trim_start_matches("./").trim_matches('/');
        let glob = GlobBuilder::new(&format!("**/{within}"))
            .literal_separator(true)
            .build()?;
        Ok(Pattern {
            text: text.into(),
            matcher: glob.compile_matcher(),
        })
    }
}

impl Pattern {
    pub fn matches(&self, path: &Path) -> bool {
        let mut parts = path.ancestors().filter(|part| part.file_name().is_some());
        parts.any(|part| self.matcher.is_match(part))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_whole_components_anywhere() {
        let cases = [
            ("vendor", "lib/vendor/z/a.c", true),
            ("vendor/", "vendor/a.c", true),
            ("*.cc", "src/a.cc", true),
            ("./src/*_test.c", "src/a_test.c", true),
            ("src/*.c", "src/deep/a.c", false),
            ("vendor", "vendored/a.c", false),
            ("a.c", "data.c", false),
        ];
        for (pattern, path, expected) in cases {
            let found = pattern.parse::<Pattern>().unwrap().matches(path.as_ref());
            assert_eq!(found, expected, "{pattern} on {path}");
        }
    }
}
