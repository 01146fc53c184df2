//! One input file and its decoder.

use crate::codec::decoder::{Decoder, Header, Step, Unit};
use crate::codec::input::Flow;
use crate::codec::request::ScanRequest;
use crate::dataset::list::files;
use crate::error::{Error, Result, error};
use crate::format::sniff::{HEAD_BYTES, recognise};
use crate::format::{FileInfo, Format, FormatCodec};
use crate::info::Loss;
use crate::io::source::Source;
use crate::io::source::buffered::Feed;
use crate::io::source::random_access::Ranges;
use crate::options::ReadOptions;
use crate::runtime::budget::Budget;
use crate::runtime::spawn;

/// Describes one file from its metadata, without decoding its values: the schema, the number of
/// rows, and each row group, batch or block with its statistics. An Avro file or IPC stream has no
/// index, so it is walked to its end.
///
/// It is safe to cancel.
///
/// ```no_run
/// # futures::executor::block_on(async {
/// let info = tailrace::inspect("events.parquet", tailrace::ReadOptions::new()).await?;
/// println!("{} rows in {} row groups", info.rows, info.groups.len());
/// # Ok::<_, tailrace::Error>(()) });
/// ```
pub async fn inspect(source: impl Into<Source>, options: ReadOptions) -> Result<FileInfo> {
    let source = source.into();
    spawn(async move {
        let name = source.name.clone();
        let mut files = files(source, &options).await?;
        if files.len() > 1 {
            return Err(error!(
                Usage,
                "this is {} files; inspect each that `list` gives",
                files.len()
            )
            .in_file(&name));
        }
        let name = files[0].name.clone();
        inspect_file(files.remove(0), &options)
            .await
            .map_err(|error| error.in_file(&name))
    })
    .await
}

async fn inspect_file(source: Source, options: &ReadOptions) -> Result<FileInfo> {
    let budget = options.budget.clone().unwrap_or_default();
    let mut file = InputFile::open(source, options, &budget, |codec| codec.inspector).await?;
    loop {
        match file.step().await? {
            Step::Info(metadata) => {
                let input = &file.feed.input;
                let bytes = input.size.unwrap_or(input.end());
                return Ok(FileInfo::new(file.name, file.format, bytes, *metadata));
            }
            Step::Done => return Err(error!(Truncated, "the input ends before its schema")),
            _ => {}
        }
    }
}

/// What a file gives after its header.
pub(crate) enum Part {
    Unit(Unit),
    Loss(Loss),
}

/// Its methods may block.
pub(crate) struct InputFile {
    pub(crate) name: String,
    pub(crate) format: Format,
    is_sequential: bool,
    feed: Feed,
    decoder: Box<dyn Decoder>,
    early_losses: Vec<Loss>,
}

type NewDecoder = fn(&ScanRequest) -> Result<Box<dyn Decoder>>;

impl InputFile {
    /// Opens `source` and reads as far as its schema.
    pub(crate) async fn start(
        source: Source,
        options: &ReadOptions,
        budget: &Budget,
    ) -> Result<(Self, Header)> {
        let name = source.name.clone();
        let start = async {
            let mut file = Self::open(source, options, budget, |codec| codec.decoder).await?;
            loop {
                match file.step().await? {
                    Step::Header(header) => return Ok((file, header)),
                    Step::Loss(loss) => file.early_losses.insert(0, loss),
                    _ => return Err(error!(Truncated, "the input ends before its schema")),
                }
            }
        };
        start.await.map_err(|error| error.in_file(&name))
    }

    /// The format and size of `source`.
    pub(crate) async fn identify(
        source: Source,
        options: &ReadOptions,
        budget: &Budget,
    ) -> Result<(Format, Option<u64>)> {
        let name = source.name.clone();
        let identify = async {
            let mut feed = Feed::new(source.open(options).await?, options, budget);
            Ok((sniff(&mut feed, options).await?, feed.input.size))
        };
        identify.await.map_err(|error: Error| error.in_file(&name))
    }

    async fn open(
        source: Source,
        options: &ReadOptions,
        budget: &Budget,
        choose: fn(&FormatCodec) -> NewDecoder,
    ) -> Result<Self> {
        let name = source.name.clone();
        let narrowed = source
            .byte_range
            .clone()
            .map(|range| options.clone().byte_range(range));
        let options = narrowed.as_ref().unwrap_or(options);
        let mut feed = Feed::new(source.open(options).await?, options, budget);
        // The bytes decide the format. The name only lets the footer travel beside the first of them.
        let likely = options.format.or_else(|| Format::of_name(&name));
        let request = options.scan_request();
        feed.expect(|size| (likely?.codec().ok()?.tail)(size, &request));
        let format = sniff(&mut feed, options).await?;
        let codec = format.codec()?;
        let decoder = choose(codec)(&request)?;
        if !codec.sequential {
            feed.require_ranges().await?;
        }
        Ok(Self {
            name,
            format,
            is_sequential: codec.sequential,
            feed,
            decoder,
            early_losses: Vec::new(),
        })
    }

    pub(crate) fn ranges(&self) -> Option<&Ranges> {
        self.feed.ranges.as_ref()
    }

    /// The bytes still to come, if the file is read front to back from memory or from afar.
    pub(crate) fn bytes_to_fetch(&self) -> Option<u64> {
        self.feed.bytes_to_fetch().filter(|_| self.is_sequential)
    }

    /// Starts fetching those bytes, as far as the budget has room.
    pub(crate) fn fetch_rest(&mut self) {
        self.feed.fetch_rest();
    }

    /// How far a sequential format has been read.
    pub(crate) fn position(&self) -> u64 {
        self.feed.input.position()
    }

    pub(crate) async fn next_part(&mut self) -> Result<Option<Part>> {
        if let Some(loss) = self.early_losses.pop() {
            return Ok(Some(Part::Loss(loss)));
        }
        Ok(
            match self
                .step()
                .await
                .map_err(|error| error.in_file(&self.name))?
            {
                Step::Unit(unit) => Some(Part::Unit(unit)),
                Step::Loss(loss) => Some(Part::Loss(loss)),
                _ => None,
            },
        )
    }

    /// The decoder's next step that is not a request for bytes.
    async fn step(&mut self) -> Result<Step> {
        loop {
            match self.decoder.step(&mut self.feed.input)? {
                Step::Read { at_least, exact } => self.feed.fill(at_least, exact).await?,
                Step::Seek(offset) => self.feed.seek(offset),
                Step::Fetch(ranges) => self.feed.fetch(&ranges).await?,
                step => return Ok(step),
            }
        }
    }
}

async fn sniff(feed: &mut Feed, options: &ReadOptions) -> Result<Format> {
    while feed.input.len() < HEAD_BYTES && feed.input.flow != Flow::Ended {
        feed.fill(HEAD_BYTES, true).await?;
    }
    let head = feed.input.peek(HEAD_BYTES);
    recognise(&head[..head.len().min(HEAD_BYTES)], options.format)
}
