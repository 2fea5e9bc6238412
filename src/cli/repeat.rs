//! The command that repeats this run, which ends all Markdown output.

use crate::report::markdown;

pub struct RepeatCommand(Vec<String>);

impl Default for RepeatCommand {
    /// The program's own path is left out, since a reader has it elsewhere.
    fn default() -> RepeatCommand {
        let arguments = std::env::args_os()
            .skip(1)
            .map(|word| word.to_string_lossy().into());
        RepeatCommand(["rungs".into()].into_iter().chain(arguments).collect())
    }
}

impl RepeatCommand {
    /// Replaces an argument whose meaning will change, such as a branch, by one whose will not.
    pub fn replace(&mut self, argument: &str, lasting: &str) {
        for word in self.0.iter_mut().filter(|word| *word == argument) {
            *word = lasting.into();
        }
    }

    pub fn footer(&self) -> String {
        // Only NUL cannot be quoted, and no argument has one.
        markdown::footer(&shlex::try_join(self.0.iter().map(String::as_str)).unwrap_or_default())
    }
}
