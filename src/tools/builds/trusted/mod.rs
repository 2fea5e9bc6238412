//! The code that a passing result of `diff`, `opt` or `review` depends on, beyond the check of one
//! pair. **A bug in this folder can be a false pass.**
//!
//! | File | What it must get right |
//! |---|---|
//! | `category` | Only a proved function passes |
//! | `record` | A result keeps the category of its verdict, and its further findings |
//! | `checker` | A cached result answers the same question. Joined results give the weaker one |
//! | `loading` | The source is the user's module, whatever their `opt` prints for it |
//! | `dumps`, `changes` | No change by a pass to a function, or to what it uses, is missed |
//! | `chain` | Every link of a chain of passes is checked, with all that it rests on |
//! | `reference` | A difference is cleared only if both builds refine the reference |
//! | `machine_code` | The same for machine code, with the callees that only one build still calls |
//! | `check_lines` | Each function whose `CHECK` lines or input differ gets a result, and a claim that they only mention blocks a pass |
//! | `whole_module` | What a pipeline does to symbols and to the data layout has a result too |

pub mod category;
pub mod chain;
pub mod changes;
pub mod check_lines;
pub mod checker;
mod dumps;
pub mod loading;
pub mod machine_code;
pub mod record;
pub mod reference;
pub mod whole_module;
