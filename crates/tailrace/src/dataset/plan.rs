//! Plans the splits of a table.

use std::ops::Range;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};

use super::decoder::FileOpener;
use super::file::DataFile;
use super::open_file::PendingFile;
use super::scan::{Goal, Scanner};
use super::shared::{SharedTable, cannot_split};
use super::source::Source;
use super::split::{Piece, Split, pack};
use super::table::Scan;
use super::window::{Turn, Window};
use crate::codec::pushdown::Candidate;
use crate::error::{Result, error};
use crate::format::Splitting;
use crate::options::ReadOptions;
use crate::runtime::spawn;
use crate::schema::projection::MayLack;

const FILES_AT_ONCE: usize = 32;

/// Plans `source` into splits of about `bytes` each, which together give every row once, in order.
///
/// Parquet splits between row groups, an IPC file between batches, Avro at any byte and text between
/// rows; an IPC stream and compressed text stay whole. Small files share a split. Every split gives the schema of the whole input.
/// With a [filter](ReadOptions::filter), they carry it, and leave out the directories and row groups that it
/// rules out, so there may be none.
/// Only paths and URLs can be split, since another machine must find them.
///
/// It is safe to cancel.
///
/// ```no_run
/// use tailrace::{ReadOptions, Reader};
///
/// # futures::executor::block_on(async {
/// for split in tailrace::splits("events/", ReadOptions::new(), 128 << 20).await? {
///     let reader = Reader::open(split, ReadOptions::new()).await?;
/// }
/// # Ok::<_, tailrace::Error>(()) });
/// ```
pub async fn splits(
    source: impl Into<Source>,
    options: ReadOptions,
    bytes: u64,
) -> Result<Vec<Split>> {
    let source = source.into();
    spawn(async move {
        check_can_split(&options, bytes)?;
        SharedTable::open(source, options)
            .await?
            .splits(Scan::new(), bytes)
            .await
    })
    .await
}

fn check_can_split(options: &ReadOptions, bytes: u64) -> Result<()> {
    if options.limit.is_some()
        || options.sort_by.is_some()
        || options.groups.is_some()
        || options.byte_range.is_some()
        || bytes == 0
    {
        return Err(error!(
            Usage,
            "splits need a size above zero, and no row limit, sort, groups or byte range"
        ));
    }
    Ok(())
}

impl SharedTable {
    pub(crate) async fn splits(&self, scan: Scan, bytes: u64) -> Result<Vec<Split>> {
        let narrowed = scan.columns.is_some();
        if narrowed && self.table.options.columns.are_ids() {
            return Err(error!(
                Usage,
                "the splits of a dataset with field ids have all of its columns"
            ));
        }
        let table = self.narrow(scan)?;
        check_can_split(&table.options, bytes)?;
        if table.is_part {
            let cause = "a split cannot be split again; plan the input with a smaller size";
            return Err(error!(Usage, "{cause}"));
        }
        let mut opener = FileOpener::clone(&table.opener);
        // The chosen columns may be in other files, or in the names of directories.
        opener.request.columns = opener.request.columns.if_present(MayLack::Any);
        let scanner = table
            .predicate
            .as_ref()
            .map(|_| Scanner::new(Arc::new(table.clone()), Goal::Rows));
        let cutter = Arc::new(Cutter {
            scanner: scanner.transpose()?.map(Arc::new),
            opener,
            bytes,
        });
        let window = Window::new(&table.opener.budget);
        let cut = |file| spawn(Arc::clone(&cutter).cut(file, window.next_turn()));
        let cuts = stream::iter(self.copies(Some(&table))?).map(cut);
        let pieces = cuts.buffered(FILES_AT_ONCE).boxed().try_concat().await?;
        pack(&table, narrowed, pieces, bytes)
    }

    /// One split from which another process can open the same table. No file is read for it.
    pub(crate) fn as_split(&self) -> Result<Split> {
        let piece = |file: DataFile| {
            let size = file
                .size
                .ok_or_else(|| cannot_split().in_file(&file.name))?;
            piece(&file, size, file.byte_range.clone().unwrap_or(0..size))
        };
        let pieces = self
            .copies(None)?
            .into_iter()
            .map(piece)
            .collect::<Result<_>>()?;
        pack(&self.table, true, pieces, u64::MAX)?
            .pop()
            .ok_or_else(cannot_split)
    }
}

fn piece(file: &DataFile, size: u64, range: Range<u64>) -> Result<Piece> {
    Ok(Piece {
        address: file
            .backend
            .address()
            .ok_or_else(|| cannot_split().in_file(&file.name))?,
        size,
        version: file.version.clone(),
        range,
        partition: file.partition.clone(),
    })
}

fn copy(file: &DataFile) -> Result<DataFile> {
    file.try_clone()
        .ok_or_else(|| cannot_split().in_file(&file.name))
}

/// Cuts files into pieces of about `bytes`.
struct Cutter {
    opener: FileOpener,
    /// `None` without a filter.
    scanner: Option<Arc<Scanner>>,
    bytes: u64,
}

impl Cutter {
    async fn cut(self: Arc<Self>, mut file: DataFile, mut turn: Turn) -> Result<Vec<Piece>> {
        file.pin(&self.opener.source_options).await?;
        piece(&file, 0, 0..0)?;
        let likely = self.opener.likely_format(&file);
        let has_statistics =
            likely.is_none_or(|it| it.codec().is_ok_and(|codec| codec.takes_footer));
        if let Some(scanner) = self.scanner.clone().filter(|_| has_statistics) {
            let Some(scan) = scanner
                .scan_file(PendingFile::Closed(copy(&file)?), turn)
                .await?
            else {
                return Ok(Vec::new());
            };
            if let (Some(groups), Some(access)) =
                (scan.decoder.candidates(), scan.decoder.random_access())
            {
                let ranges = ranges_of(groups, self.bytes).into_iter();
                return ranges
                    .map(|range| piece(&file, access.size(), range))
                    .collect();
            }
            turn = scan.turn;
        }
        let (size, starts) = match file.size {
            Some(size) if size <= self.bytes => (size, Vec::new()),
            _ => starts(copy(&file)?, &self.opener, &turn, self.bytes).await?,
        };
        let bounds = [&[0], &starts[..], &[size]].concat();
        bounds
            .windows(2)
            .map(|bounds| piece(&file, size, bounds[0]..bounds[1]))
            .collect()
    }
}

/// Disjoint ranges of up to about `bytes`, in which each of `groups` starts.
fn ranges_of(mut groups: Vec<Candidate>, bytes: u64) -> Vec<Range<u64>> {
    groups.sort_by_key(|group| group.range.start);
    let mut ranges: Vec<Range<u64>> = Vec::new();
    for Range { start, end } in groups.into_iter().map(|group| group.range) {
        let end = end.max(start.saturating_add(1));
        match ranges.last_mut() {
            // A gap of half a group is none that was skipped, but a bloom filter or the like.
            Some(last)
                if start < last.end
                    || (start - last.end < (end - start) / 2
                        && start.midpoint(end) - last.start <= bytes) =>
            {
                last.end = last.end.max(end);
            }
            _ => ranges.push(start..end),
        }
    }
    ranges
}

/// A file's size, and where each of its pieces but the first starts.
async fn starts(
    file: DataFile,
    opener: &FileOpener,
    turn: &Turn,
    bytes: u64,
) -> Result<(u64, Vec<u64>)> {
    let (format, size) = opener.identify(copy(&file)?).await?;
    let size = size.ok_or_else(|| cannot_split().in_file(&file.name))?;
    let share = size.div_ceil(size.div_ceil(bytes).max(1)).max(1);
    let mut starts = Vec::new();
    match format.codec()?.splitting {
        Splitting::Never => {}
        Splitting::AtAnyByte => starts.extend((share..size).step_by(share as usize)),
        Splitting::AtGroups => {
            let mut groups = opener.inspect(file, Some(turn)).await?.groups;
            groups.sort_by_key(|group| group.range.start);
            for group in groups.iter().skip(1) {
                // A group goes to the piece in which most of it lies.
                let last = starts.last().copied().unwrap_or(0);
                if group.range.start > last
                    && group.range.start.midpoint(group.range.end) - last > share
                {
                    starts.push(group.range.start);
                }
            }
        }
    }
    Ok((size, starts))
}
