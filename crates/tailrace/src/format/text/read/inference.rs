//! The first pass, which looks at the rows to find their types.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_schema::Fields;
use bytes::Bytes;

use super::chunk::{self, Outcome};
use super::column::Mode;
use super::framer::{Framed, Framer, Place};
use super::parser::{End, Parser, Task, Wanted};
use super::source::more;
use crate::codec::decoder::Step;
use crate::codec::input::Input;
use crate::codec::request::ScanRequest;
use crate::codec::row_limit::RowLimit;
use crate::error::Result;
use crate::info::Loss;
use crate::schema::inference::{Members, Object, Shape, Typing};
use crate::settings::limits::{Limit, Limits};

/// Keeping batches is not worth its memory if all of them would fill the budget this many times.
const MAX_BUDGETS: u128 = 4;
/// A chunk of sparse JSON, whose batch would be over this many times its size, is parsed in parts.
const MAX_GROWTH: usize = 16;

/// A chunk that has been looked at.
pub(super) struct Chunk {
    pub(super) place: Place,
    pub(super) rows: usize,
    /// Its text, if the input cannot be read again.
    pub(super) text: Option<Bytes>,
    pub(super) kept: Option<Kept>,
}

/// The columns of a chunk, as parsed with a guess.
pub(super) struct Kept {
    pub(super) types: Fields,
    pub(super) columns: Vec<ArrayRef>,
    pub(super) losses: Vec<Loss>,
    pub(super) memory: usize,
}

impl Chunk {
    pub(super) fn memory(&self) -> usize {
        self.text.as_ref().map_or(0, Bytes::len) + self.kept.as_ref().map_or(0, |kept| kept.memory)
    }
}

/// What every job has in common.
struct Looker {
    parser: Arc<dyn Parser>,
    typing: Typing,
    wanted: Wanted,
    salvage: bool,
}

/// What is known when a job starts. It only saves work, so timing cannot change the result.
#[derive(Clone)]
struct Guess {
    shape: Arc<Shape>,
    types: Fields,
    /// Whether the types are given, and only the rows are to be counted.
    is_given: bool,
}

impl Looker {
    fn types(&self, shape: &Shape) -> Fields {
        let all = self.typing.columns(shape);
        self.wanted.filter(&self.parser.own_types(&all))
    }

    /// Also gives the types with which its columns were parsed.
    fn look(
        &self,
        text: &[u8],
        place: &Place,
        guess: &Guess,
        max_rows: usize,
        keeps: bool,
    ) -> (Outcome, Fields) {
        let parse = |types: &Fields, fields: u64| {
            let is_dense =
                place.lines as u64 * fields * 8 <= (MAX_GROWTH * text.len()).max(1 << 20) as u64;
            let task = Task {
                types,
                wanted: &self.wanted,
                mode: Mode {
                    is_guess: !guess.is_given,
                    keeps_values: keeps && is_dense,
                },
                max_rows,
                lines: place.lines,
                end: place.end,
            };
            chunk::parse(&*self.parser, text, place, task, self.salvage)
        };
        let outcome = parse(&guess.types, guess.shape.fields());
        if !keeps || outcome.parsed.columns.is_some() || outcome.error.is_some() {
            return (outcome, guess.types.clone());
        }
        let mut shape = Shape::clone(&guess.shape);
        shape.merge(outcome.parsed.shape.clone());
        match self.types(&shape) {
            types if types == guess.types => (outcome, types),
            types => {
                let mut again = parse(&types, shape.fields());
                again.parsed.shape = outcome.parsed.shape;
                (again, types)
            }
        }
    }
}

pub(super) struct Inference {
    looker: Arc<Looker>,
    guess: Guess,
    limits: Limits,
    limit: RowLimit,
    budget_bytes: usize,
    max_jobs: usize,
    /// The chunks that jobs are looking at.
    started: VecDeque<(Place, Bytes)>,
    keeps: bool,
    /// Whether all rows are looked at even if the input can be read only once.
    is_inspecting: bool,
    /// The bytes of text that were framed, and those of which the batches were kept.
    framed_bytes: usize,
    kept_bytes: u64,
    pub(super) chunks: VecDeque<Chunk>,
    pub(super) rows: u64,
    /// What `chunks` hold.
    pub(super) held: usize,
}

impl Inference {
    pub(super) fn new(
        parser: &Arc<dyn Parser>,
        request: &ScanRequest,
        is_inspecting: bool,
    ) -> Self {
        let looker = Looker {
            parser: Arc::clone(parser),
            typing: Typing::new(&request.casts, request.views),
            wanted: Wanted::new(&request.columns),
            salvage: request.salvage,
        };
        let names = parser.names().unwrap_or_default();
        let mut members = Members::default();
        for name in names.iter().filter(|name| looker.typing.is_cast(name)) {
            members.add(Arc::clone(name), Shape::default());
        }
        let casts = Shape {
            object: Some(Object::Struct(members)),
            ..Shape::default()
        };
        let types = looker.wanted.filter(&looker.typing.columns(&casts));
        let guess = Guess {
            shape: Arc::default(),
            types: if request.types.is_some() {
                Fields::empty()
            } else {
                types
            },
            is_given: request.types.is_some(),
        };
        Self {
            looker: Arc::new(match guess.is_given {
                true => Looker {
                    wanted: Wanted::none(),
                    ..looker
                },
                false => looker,
            }),
            keeps: !is_inspecting && !guess.is_given && request.byte_range.is_none(),
            guess,
            limits: request.limits,
            limit: RowLimit::for_decoder(request),
            budget_bytes: request.budget_bytes,
            max_jobs: request.threads + 2,
            started: VecDeque::new(),
            is_inspecting,
            framed_bytes: 0,
            kept_bytes: 0,
            chunks: VecDeque::new(),
            rows: 0,
            held: 0,
        }
    }

    pub(super) fn shape(&self) -> Arc<Shape> {
        Arc::clone(&self.guess.shape)
    }

    pub(super) fn memory(&self) -> usize {
        let started = self.started.iter().map(|(_, text)| 3 * text.len());
        self.held + started.sum::<usize>()
    }

    pub(super) fn has_reached_limit(&self) -> bool {
        self.limit.is_reached() && !self.chunks.is_empty()
    }

    /// `None` once enough has been seen.
    pub(super) fn step(&mut self, framer: &mut Framer, file: &mut Input) -> Result<Option<Step>> {
        let is_pipe = file.size.is_none() && !self.is_inspecting;
        if let Some(looked) = file.take_joined() {
            self.join(looked, file, is_pipe)?;
            // Only the first chunk is sure to be joined before the next is cut.
            if self.chunks.len() == 1 {
                framer.expect_columns(self.guess.shape.fields() as usize);
            }
        }
        if self.has_reached_limit() {
            self.started.clear();
            return Ok(None);
        }
        // The first chunk gives the others their guess.
        let max_jobs = match self.chunks.is_empty() {
            true => 1,
            false => (self.budget_bytes / 8 / framer.max_size()).clamp(1, self.max_jobs),
        };
        let has_sample = is_pipe && self.framed_bytes >= self.budget_bytes / 2;
        if self.started.len() < max_jobs && !framer.has_ended && !has_sample {
            match framer.next(file, &*self.looker.parser) {
                Ok(Framed::Step(step)) => return Ok(Some(step)),
                Ok(Framed::Ready((place, text))) => return Ok(Some(self.start(place, text, file))),
                Ok(Framed::Quiet) if self.started.is_empty() && self.rows == 0 => {
                    return Ok(Some(more(file)));
                }
                Ok(Framed::Quiet) => {}
                // An earlier chunk may have the first fault, or all the rows that are wanted.
                Err(_) if !self.started.is_empty() => {}
                Err(error) => return Err(error),
            }
        }
        Ok((!self.started.is_empty()).then_some(Step::Join))
    }

    fn max_rows(&self) -> usize {
        // With a limit of none, a few rows still give the types.
        match self.limit.remaining() {
            Some(0) => 1000,
            limit => limit.map_or(usize::MAX, |rows| {
                usize::try_from(rows).unwrap_or(usize::MAX)
            }),
        }
    }

    fn start(&mut self, place: Place, text: Bytes, file: &Input) -> Step {
        self.framed_bytes += text.len().max(1);
        self.started.push_back((place.clone(), text.clone()));
        let (looker, guess) = (Arc::clone(&self.looker), self.guess.clone());
        let (max_rows, keeps) = (self.max_rows(), self.keeps && self.has_room(file));
        Step::Start(Box::new(move || {
            Box::new(looker.look(&text, &place, &guess, max_rows, keeps))
        }))
    }

    fn has_room(&self, file: &Input) -> bool {
        // The jobs that are under way still add their batches.
        file.room > (self.budget_bytes / 32).max((self.budget_bytes / 8).min(8 << 20))
    }

    fn join(&mut self, mut looked: (Outcome, Fields), file: &Input, is_pipe: bool) -> Result<()> {
        let Some((mut place, mut text)) = self.started.pop_front() else {
            return Ok(());
        };
        let max_rows = self.max_rows();
        if looked.0.parsed.rows + usize::from(looked.0.error.is_some()) > max_rows {
            looked = self
                .looker
                .look(&text, &place, &self.guess, max_rows, false);
        }
        let (
            Outcome {
                parsed,
                error,
                losses,
            },
            types,
        ) = looked;
        error.map_or(Ok(()), Err)?;
        if parsed.bytes < text.len() {
            text.truncate(parsed.bytes);
            (place.range.end, place.end) = (place.range.start + parsed.bytes as u64, End::Unknown);
        }
        self.rows += parsed.rows as u64;
        self.limit.count(parsed.rows as u64);
        if !self.guess.is_given {
            let shape = Arc::make_mut(&mut self.guess.shape);
            shape.merge(parsed.shape);
            self.limits.check(Limit::Columns, shape.fields())?;
            self.guess.types = self.looker.types(shape);
        }
        let columns = parsed.columns.filter(|_| self.keeps && file.room > 0);
        let kept = columns.map(|columns| Kept {
            memory: columns.iter().map(|it| it.get_array_memory_size()).sum(),
            types,
            columns,
            losses,
        });
        self.kept_bytes += kept.as_ref().map_or(0, |_| text.len() as u64);
        let chunk = Chunk {
            place,
            rows: parsed.rows,
            text: is_pipe.then_some(text),
            kept,
        };
        self.held += chunk.memory();
        self.chunks.push_back(chunk);
        let all_batches = u128::from(file.size.unwrap_or(0)) * self.held as u128;
        let too_much = MAX_BUDGETS * self.budget_bytes as u128 * u128::from(self.kept_bytes);
        // A pipe's text has to fit beside its batches.
        let is_full = is_pipe && self.held > self.budget_bytes / 2;
        self.keeps &= !is_full && (all_batches <= too_much || self.limit.remaining().is_some());
        Ok(())
    }
}
