//! An input that is opened once and scanned many times.

use std::fmt;
use std::sync::Arc;

use arrow_schema::SchemaRef;

use super::reader::Reader;
use crate::dataset::scan::Goal;
use crate::dataset::shared::SharedTable;
use crate::dataset::source::Source;
use crate::dataset::split::Split;
use crate::dataset::table::Scan;
use crate::error::{Result, error};
use crate::filter::Filter;
use crate::format::Format;
use crate::options::ReadOptions;
use crate::runtime::spawn;
use crate::schema::projection::Columns;

/// An input whose files have been listed and whose schema is settled, to be scanned any number of
/// times, from any thread. Clones share all of it.
///
/// It keeps each Parquet or IPC footer that a scan has read, while those take no more than a quarter
/// of the [budget](crate::Budget), which all its scans share. It holds no file open. Files that
/// appear later are not seen, and one that has changed is an error. A pipe can be scanned only once.
///
/// All its methods are safe to cancel.
///
/// ```no_run
/// use tailrace::{Dataset, ReadOptions, Scan};
///
/// # futures::executor::block_on(async {
/// let table = Dataset::open("s3://lake/events/", ReadOptions::new()).await?;
/// let reader = table.scan(Scan::new().columns(["at"]).filter("user = 7".parse()?)).await?;
/// let late = table.count(Some("at >= '2026-12-01'".parse()?)).await?;
/// # Ok::<_, tailrace::Error>(()) });
/// ```
#[derive(Clone)]
pub struct Dataset(pub(crate) Arc<SharedTable>);

impl Dataset {
    /// Lists `source` and settles its schema. The dataset has only the columns and the rows that
    /// `options` choose, and each scan narrows those. A row limit belongs to a scan.
    pub async fn open(source: impl Into<Source>, options: ReadOptions) -> Result<Self> {
        if options.limit.is_some() {
            return Err(error!(
                Usage,
                "a dataset has no row limit; give one to each read of it"
            ));
        }
        if options.sort_by.is_some() {
            return Err(error!(
                Usage,
                "a dataset has no order; sort a reader or a writer"
            ));
        }
        let table = spawn(SharedTable::open(source.into(), options)).await?;
        Ok(Self(Arc::new(table)))
    }

    /// The schema of a scan of all of it.
    pub fn schema(&self) -> SchemaRef {
        Arc::clone(&self.0.table.schema)
    }

    /// The format of its first file.
    pub fn format(&self) -> Format {
        self.0.table.format
    }

    /// The paths or URLs of its files, in order.
    pub fn files(&self) -> Vec<String> {
        self.0.names.clone()
    }

    /// The keys of its `key=value` directories, outermost first.
    pub fn partition_keys(&self) -> &[String] {
        &self.0.table.keys
    }

    /// Whether it has every row and column of its files, with no cast or new name. If not, writing its rows back
    /// would change what is stored.
    pub fn is_whole(&self) -> bool {
        let (table, options) = (&self.0.table, &self.0.table.options);
        matches!(options.chosen(), Columns::All)
            && options.renames.is_empty()
            && options.casts.is_empty()
            && !(table.predicate.is_some()
                || table.is_part
                || options.are_for_one_file()
                || options.salvage)
    }

    /// The bytes of the files that were listed, if that is known.
    pub fn size(&self) -> Option<u64> {
        self.0.table.size
    }

    /// Its rows, if the metadata that opening it has read says. [`count`](Self::count) always knows.
    pub fn rows(&self) -> Option<u64> {
        self.0.table.rows()
    }

    /// Starts reading the rows and columns that `scan` asks for.
    pub async fn scan(&self, scan: Scan) -> Result<Reader> {
        self.start(scan, Goal::Rows).await
    }

    /// The number of rows that pass `filter`, or of all. It decodes only what the metadata does not settle.
    pub async fn count(&self, filter: Option<Filter>) -> Result<u64> {
        let scan = filter.into_iter().fold(Scan::new(), Scan::filter);
        let reader = self.start(scan.columns([""; 0]), Goal::Count).await?;
        let files = reader.count_each().await?;
        Ok(files
            .iter()
            .fold(0, |sum, file| file.rows.saturating_add(sum)))
    }

    /// Plans `scan`, which has no limit, as [`splits`](crate::splits) does. They carry its columns and
    /// its filter.
    pub async fn splits(&self, scan: Scan, bytes: u64) -> Result<Vec<Split>> {
        let shared = Arc::clone(&self.0);
        spawn(async move { shared.splits(scan, bytes).await }).await
    }

    /// Starts reading one of its [splits](Self::splits), with its options, its budget and its footers.
    pub async fn scan_split(&self, split: &Split) -> Result<Reader> {
        let (shared, split) = (Arc::clone(&self.0), split.clone());
        let (source, options) = spawn(async move { Ok(shared.source_of(split)) }).await?;
        Reader::open(source, options).await
    }

    async fn start(&self, scan: Scan, goal: Goal) -> Result<Reader> {
        let shared = Arc::clone(&self.0);
        spawn(async move {
            let (table, files) = shared.scan(scan, goal)?;
            Ok(Reader::start(&table, files, goal))
        })
        .await
    }
}

impl fmt::Debug for Dataset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Dataset")
            .field("files", &self.0.names.len())
            .field("schema", &self.0.table.schema)
            .finish_non_exhaustive()
    }
}
