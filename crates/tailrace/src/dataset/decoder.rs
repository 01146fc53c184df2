//! Opens one file, recognises its format, and feeds its decoder.

use std::collections::VecDeque;

use tracing::{Instrument, Span, debug, debug_span};

use super::file::{CachedFooter, DataFile};
use super::jobs::Jobs;
use super::window::Turn;
use crate::codec::decoder::{Decoder, Header, Step, Unit};
use crate::codec::input::Flow;
use crate::codec::pushdown::{Candidate, Pushdown};
use crate::codec::request::ScanRequest;
use crate::codec::storage::Storage;
use crate::error::{Error, Result, error};
use crate::format::sniff::{HEAD_BYTES, ends_as, recognise};
use crate::format::{FileInfo, Format, FormatCodec};
use crate::info::Loss;
use crate::io::source::SourceOptions;
use crate::io::source::buffered::BufferedSource;
use crate::io::source::random_access::RandomAccess;
use crate::options::ReadOptions;
use crate::runtime::Pool;
use crate::runtime::budget::Budget;
use crate::runtime::lock;
use crate::schema::inference::Shape;
use crate::schema::projection::{Columns, MayLack};
use crate::settings::by_format::Effect;
use std::borrow::Cow;
use std::sync::Arc;

/// What every file of a dataset is opened with. Its methods may block.
#[derive(Clone)]
pub(crate) struct FileOpener {
    pub(crate) request: ScanRequest,
    /// The format that the caller requires.
    format: Option<Format>,
    pub(crate) source_options: SourceOptions,
    pub(crate) budget: Budget,
    /// Another format's options with at least this effect are an error.
    pub(crate) strictness: Effect,
    threads: Option<usize>,
}

type NewDecoder = fn(&ScanRequest) -> Result<Box<dyn Decoder>>;

impl FileOpener {
    pub(crate) fn new(options: &ReadOptions) -> Self {
        Self {
            request: options.scan_request(),
            format: options.format,
            source_options: options.into(),
            budget: options.budget.clone().unwrap_or_default(),
            strictness: Effect::Columns,
            threads: options.threads,
        }
    }

    /// Opens `file` and reads as far as its schema.
    pub(super) async fn open(
        &self,
        file: DataFile,
        turn: Option<&Turn>,
    ) -> Result<(FileDecoder, Header)> {
        in_file(file.name.clone(), async {
            let cache = file.footer.clone().filter(|cache| cache.get().is_none());
            let inferred = lock(&file.inferred).take();
            let mut decoder = match inferred {
                Some(mut inferred) => {
                    inferred.decoder.retype(&self.request);
                    *inferred
                }
                None => self.start(file, |codec| codec.decoder).await?,
            };
            loop {
                match decoder.step(turn).await? {
                    Step::Header(header) => {
                        if let Some(cache) = cache
                            && let Some(footer) = self.to_cache(&decoder)
                        {
                            cache.get_or_init(|| footer);
                        }
                        return Ok((decoder, header));
                    }
                    Step::Loss(loss) => decoder.early_losses.push_back(loss),
                    Step::Inferred(..) => {}
                    _ => return Err(no_schema()),
                }
            }
        })
        .await
    }

    fn to_cache(&self, file: &FileDecoder) -> Option<CachedFooter> {
        let (parsed, bytes) = file.decoder.footer()?;
        Some(CachedFooter {
            format: file.format,
            parsed,
            _memory: self.budget.try_cache(bytes)?,
        })
    }

    /// The format of `file`, going by the caller or by its name.
    pub(super) fn likely_format(&self, file: &DataFile) -> Option<Format> {
        self.format.or(Format::of_name(&file.name))
    }

    /// Whether the name of `file`, or the caller, says that it is text.
    pub(super) fn expects_text(&self, file: &DataFile) -> bool {
        self.likely_format(file).is_some_and(Format::is_text)
    }

    /// Opens `file`. If it is text, this looks at its rows, and gives what it found in how many.
    pub(super) async fn infer(
        &self,
        file: DataFile,
        turn: &Turn,
    ) -> Result<(FileDecoder, Option<(Arc<Shape>, u64)>)> {
        in_file(file.name.clone(), async {
            let mut decoder = self.start(file, |codec| codec.decoder).await?;
            if !decoder.format.is_text() {
                return Ok((decoder, None));
            }
            // Large files go one at a time, since each keeps all threads busy.
            let most = self.budget.limit() as u64 / 64;
            turn.reserve(decoder.source.input.size.unwrap_or(most).min(most))
                .await;
            match decoder.step(None).await? {
                Step::Inferred(shape, rows) => Ok((decoder, Some((shape, rows)))),
                _ => Err(no_schema()),
            }
        })
        .await
    }

    /// Reads the metadata of `file`, and none of its values.
    pub(crate) async fn inspect(
        &self,
        mut file: DataFile,
        turn: Option<&Turn>,
    ) -> Result<FileInfo> {
        // A reader that is given the footer later must know which version it describes.
        let likely = self.likely_format(&file);
        if likely.is_none_or(|format| format.codec().is_ok_and(|codec| codec.takes_footer)) {
            file.pin(&self.source_options).await?;
        }
        let (version, partition) = (file.version.clone(), file.partition.clone());
        let mut opener = Cow::Borrowed(self);
        if !partition.is_empty() && matches!(self.request.columns, Columns::Named(_)) {
            let keys = MayLack::Only(partition.iter().map(|(key, _)| key.clone()).collect());
            opener.to_mut().request.columns = self.request.columns.clone().if_present(keys);
        }
        in_file(file.name.clone(), async {
            let mut decoder = opener.start(file, |codec| codec.inspector).await?;
            loop {
                match decoder.step(turn).await? {
                    Step::Info(found) => {
                        let input = &decoder.source.input;
                        let size = input.size.unwrap_or(input.end());
                        let mut info =
                            FileInfo::new(decoder.name, decoder.format, size, version, *found);
                        info.partition = partition;
                        return info.with_only(&opener.request.columns);
                    }
                    Step::Done => return Err(no_schema()),
                    _ => {}
                }
            }
        })
        .await
    }

    /// The format of `file`, and its size unless it is a pipe.
    pub(super) async fn identify(&self, file: DataFile) -> Result<(Format, Option<u64>)> {
        if let Some(cached) = file.footer.as_ref().and_then(|cache| cache.get())
            && file.size.is_some()
        {
            return Ok((cached.format, file.size));
        }
        let by_extension = Format::of_name(&file.name);
        in_file(file.name.clone(), async {
            let mut source = self.buffer(file, &self.request).await?;
            let format = self.sniff(&mut source, by_extension).await?;
            Ok((format, source.input.size))
        })
        .await
    }

    async fn start(
        &self,
        file: DataFile,
        choose: fn(&FormatCodec) -> NewDecoder,
    ) -> Result<FileDecoder> {
        let name = file.name.clone();
        let mut request = self.request.clone();
        request.byte_range = file.byte_range.clone().or(request.byte_range);
        request.version.clone_from(&file.version);
        request.name.clone_from(&name);
        request.is_planned = file.byte_range.is_some();
        request.has_others |= file.planned_schema.is_some() || file.listed_keys.is_some();
        let cached = file.footer.as_ref().and_then(|cache| cache.get());
        request.footer = cached.map(|cached| Arc::clone(&cached.parsed));
        let known = cached.map(|cached| cached.format);
        let mut source = self.buffer(file, &request).await?;
        let by_extension = Format::of_name(&name);
        let likely = self.format.or(by_extension);
        let tail = source
            .random_access
            .as_ref()
            .map_or(&[][..], RandomAccess::tail);
        request.fetched_tail_bytes = tail.len() as u64;
        let format = match known.or(likely.filter(|format| ends_as(*format, tail))) {
            Some(format) => format,
            None => {
                // The first bytes decide the format. A guess from the name saves the footer's round trip.
                source.prefetch(|size| (likely?.codec().ok()?.tail)(size, &request));
                self.sniff(&mut source, by_extension).await?
            }
        };
        let codec = format.codec()?;
        request
            .by_format
            .check_all_are_for(format.entry().title, self.strictness)?;
        if request.follow && !codec.sequential {
            return Err(error!(
                Usage,
                "{format} is read from its footer, so it cannot be followed"
            ));
        }
        let pool = Pool::get(self.threads)?;
        request.threads = pool.threads();
        let decoder = choose(codec)(&request)?;
        if !codec.sequential {
            source
                .require_random_access(&self.source_options.spill_place)
                .await?;
        }
        let jobs = Jobs::new(pool, &self.budget);
        source.input.room = jobs.room();
        debug!(%format, size = source.input.size, "opened");
        Ok(FileDecoder {
            name,
            format,
            span: Span::current(),
            is_sequential: codec.sequential,
            is_endless: source.is_followed_file() && !codec.has_ending,
            source,
            decoder,
            early_losses: VecDeque::new(),
            jobs,
        })
    }

    async fn buffer(&self, file: DataFile, request: &ScanRequest) -> Result<BufferedSource> {
        let opened = file.open(&self.source_options).await?;
        let range = request.byte_range.as_ref();
        let expected_end = range.map_or(u64::MAX, |range| range.end);
        let mut source = BufferedSource::new(opened, &self.budget, expected_end);
        if request.follow {
            source.follow()?;
        }
        Ok(source)
    }

    async fn sniff(
        &self,
        source: &mut BufferedSource,
        by_extension: Option<Format>,
    ) -> Result<Format> {
        while source.input.len() < HEAD_BYTES && source.input.flow != Flow::Ended {
            source.fill(HEAD_BYTES, true).await?;
        }
        let head = source.input.peek(HEAD_BYTES);
        recognise(head, self.format, by_extension)
    }
}

/// Runs `work` in the span of the file called `name`, and puts that name in its error.
async fn in_file<T>(name: String, work: impl Future<Output = Result<T>>) -> Result<T> {
    let outcome = work.instrument(debug_span!("open", file = name)).await;
    outcome.map_err(|error| error.in_file(&name))
}

fn no_schema() -> Error {
    error!(Truncated, "the input ends before its schema")
}

/// What a file gives after its header.
pub(crate) enum Part {
    Unit(Unit),
    Loss(Loss),
}

/// An open file with its format's decoder. Its methods may block.
pub(crate) struct FileDecoder {
    pub(crate) name: String,
    pub(super) format: Format,
    /// The span in which all work on this file belongs.
    pub(crate) span: Span,
    is_sequential: bool,
    /// Whether it is followed, and has no end marker.
    pub(super) is_endless: bool,
    source: BufferedSource,
    decoder: Box<dyn Decoder>,
    /// Losses that came before the header.
    early_losses: VecDeque<Loss>,
    jobs: Jobs,
}

impl FileDecoder {
    /// What the ranges of its units are fetched from.
    pub(crate) fn random_access(&self) -> Option<&RandomAccess> {
        self.source.random_access.as_ref()
    }

    /// Where its units run.
    pub(crate) fn pool(&self) -> &Pool {
        &self.jobs.pool
    }

    /// The bytes left to fetch, if the file is read front to back and is remote or in memory.
    pub(crate) fn bytes_to_fetch(&self) -> Option<u64> {
        self.source.bytes_to_fetch().filter(|_| self.is_sequential)
    }

    /// Starts fetching those bytes, as far as the budget has room.
    pub(super) fn prefetch_rest(&mut self) {
        self.span.in_scope(|| self.source.prefetch_rest());
    }

    /// Offers the decoder a filter. Gives whether it applies it.
    pub(super) fn push_down(&mut self, pushdown: Pushdown) -> Result<bool> {
        self.decoder.push_down(pushdown)
    }

    /// The groups that its metadata does not rule out, if it knows them.
    pub(super) fn candidates(&self) -> Option<Vec<Candidate>> {
        self.decoder.candidates()
    }

    pub(super) fn storage(&self) -> Option<Storage> {
        self.decoder.storage()
    }

    /// How far a sequential format has been read.
    pub(crate) fn position(&self) -> u64 {
        self.source.input.position()
    }

    pub(crate) async fn next_part(&mut self) -> Result<Option<Part>> {
        if let Some(loss) = self.early_losses.pop_front() {
            return Ok(Some(Part::Loss(loss)));
        }
        match self.step(None).await {
            Ok(Step::Unit(unit)) => Ok(Some(Part::Unit(unit))),
            Ok(Step::Loss(loss)) => Ok(Some(Part::Loss(loss))),
            Ok(_) => Ok(None),
            Err(error) => Err(error.in_file(&self.name)),
        }
    }

    /// The decoder's next step that is not a request for bytes. What it fetches counts in `turn`.
    async fn step(&mut self, turn: Option<&Turn>) -> Result<Step> {
        loop {
            let step = self.decoder.step(&mut self.source.input)?;
            self.jobs.hold(self.decoder.memory());
            match step {
                Step::Start(job) => self.jobs.start(job, &mut self.source.input),
                Step::Join => self.jobs.join(&mut self.source.input).await?,
                Step::Read { at_least, exact } => self.source.fill(at_least, exact).await?,
                Step::Seek(offset) => self.source.seek(offset),
                Step::Fetch(ranges) => {
                    if let Some(turn) = turn {
                        let lengths = ranges
                            .iter()
                            .map(|range| range.end.saturating_sub(range.start));
                        turn.reserve(lengths.fold(0, u64::saturating_add)).await;
                    }
                    self.source.fetch(&ranges).await?;
                }
                step => return Ok(step),
            }
        }
    }
}
