//! Has compiled code repeat the runs that the model made, on buffers and with callees that follow a script.

use super::{Compiled, Declined, stubs, wrappers};
use crate::rung::evidence::script::{Cue, Place, Script, Seen};
use crate::runtime::budget::Budget;

/// As `scripts.c` numbers them.
#[derive(Clone, Copy)]
enum Code {
    Map,
    Stage,
    Run,
    Called,
    Resume,
    Word,
    Pointer,
    Put,
    Holds,
}

/// How compiled code left a script.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Departure {
    #[error("gives {found:#x} {place}, where the model has {wanted:#x}")]
    Differs {
        place: String,
        found: u64,
        wanted: u64,
    },
    #[error("traps")]
    Traps,
    #[error("hangs")]
    Hangs,
    #[error("makes a call that the model does not make then")]
    OtherCall,
    #[error("does not make a call that the model makes")]
    NoCall,
    #[error("cannot be given its memory")]
    Unmapped,
}

/// The steps for the driver, each with the place that it is about.
#[derive(Default)]
struct Steps {
    steps: Vec<([u64; 4], String)>,
    most_words: usize,
}

impl Steps {
    fn add(&mut self, code: Code, numbers: [u64; 3], place: &str) {
        self.steps.push((
            [code as u64, numbers[0], numbers[1], numbers[2]],
            place.into(),
        ));
    }

    /// Gives the lanes to compiled code, or with a place, expects them of it. Returns how many words they take.
    fn lanes(&mut self, lanes: &[Seen], place: Option<&str>) -> u64 {
        let mut next: u64 = 0;
        for lane in lanes {
            let words = match lane {
                Seen::Bits(width, bits) => bits
                    .as_words()
                    .iter()
                    .copied()
                    .chain(std::iter::repeat(0))
                    .take(wrappers::words(*width))
                    .collect(),
                Seen::Any(width) => vec![0; wrappers::words(*width)],
                Seen::Pointer(own) => vec![own.address],
            };
            for word in words {
                match (lane, place) {
                    (_, None) => self.add(Code::Stage, [0, next, word], ""),
                    (Seen::Bits(..), Some(place)) => self.add(Code::Word, [0, next, word], place),
                    (Seen::Pointer(own), Some(place)) => self.add(
                        Code::Pointer,
                        [own.moved_block.unwrap_or(0).into(), word, next],
                        place,
                    ),
                    (Seen::Any(_), _) => {}
                }
                next += 1;
            }
        }
        self.most_words = self.most_words.max(next as usize);
        next
    }

    /// The source's wrapper is function 0 and the table of its globals 1, and the target's follow.
    fn of(script: &Script, side: usize) -> Steps {
        let (mut steps, first) = (Steps::default(), 2 * side as u64);
        let at = |place: &Place, byte: &u8| {
            [
                place.moved_block.unwrap_or(0).into(),
                place.address,
                (*byte).into(),
            ]
        };
        for cue in script {
            match cue {
                Cue::Map(range) => steps.add(Code::Map, [0, range.start, range.end], ""),
                Cue::Globals(lanes) => {
                    steps.add(Code::Run, [0, first + 1, 0], "");
                    steps.lanes(lanes, Some("for a global"));
                }
                Cue::Put(place, byte) => steps.add(Code::Put, at(place, byte), ""),
                Cue::Holds(place, byte) => steps.add(
                    Code::Holds,
                    at(place, byte),
                    &format!("in memory at {:#x}", place.address),
                ),
                Cue::Enter(lanes) => {
                    steps.lanes(lanes, None);
                    steps.add(Code::Run, [0, first, 0], "");
                }
                Cue::Calls(name, lanes) => {
                    steps.add(
                        Code::Called,
                        [0, stubs::number(name.trim_start_matches('@')), 0],
                        "",
                    );
                    steps.lanes(lanes, Some(&format!("to {name}")));
                }
                Cue::Answer(lanes) => {
                    let words = steps.lanes(lanes, None);
                    steps.add(Code::Resume, [0, words, 0], "");
                }
                Cue::Returns(lanes) => _ = steps.lanes(lanes, Some("as its result")),
            }
        }
        steps
    }
}

impl Compiled<'_> {
    /// For each script, how the function of that side left it, if it did.
    pub fn play(
        &self,
        level: &str,
        scripts: &[(usize, &Script)],
        budget: &Budget,
    ) -> Result<Vec<Option<Departure>>, Declined> {
        let all: Vec<Steps> = scripts
            .iter()
            .map(|(side, script)| Steps::of(script, *side))
            .collect();
        let words = all.iter().flat_map(|own| {
            [own.steps.len() as u64]
                .into_iter()
                .chain(own.steps.iter().flat_map(|(words, _)| *words))
        });
        let globals: usize = self
            .pair
            .functions()
            .iter()
            .map(|own| own.globals.len())
            .sum();
        let size = (all.iter().map(|own| own.most_words).max().unwrap_or(0) + globals).to_string();
        let symbols = self.functions.iter().flat_map(|(folder, symbol)| {
            [symbol.clone(), stubs::table_symbol(symbol)]
                .map(|own| (folder.path().join(level), own))
        });
        let output = self.run_driver(
            ["scripts", &size, &size],
            symbols,
            &words.collect::<Vec<u64>>(),
            budget,
        )?;
        let departure = |(steps, [ending, begun, found]): (&Steps, &[u64; 3])| match ending {
            0 => None,
            1 => Some(Departure::Traps),
            2 => Some(Departure::Hangs),
            3 => Some(Departure::OtherCall),
            4 => Some(Departure::NoCall),
            5 => Some(Departure::Unmapped),
            _ => {
                let ([code, _, b, c], place) =
                    steps.steps.get((*begun as usize).wrapping_sub(1))?;
                Some(Departure::Differs {
                    place: place.clone(),
                    found: *found,
                    wanted: if *code == Code::Pointer as u64 {
                        *b
                    } else {
                        *c
                    },
                })
            }
        };
        Ok(all
            .iter()
            .zip(output.as_chunks().0)
            .map(departure)
            .collect())
    }
}
