//! One file of a dataset, before it is opened.

use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};

use arrow_schema::SchemaRef;

use super::decoder::FileDecoder;
use super::hive::{PartitionKeys, PartitionValues};
use crate::codec::request::ParsedFooter;
use crate::error::{Error, Result};
use crate::format::Format;
use crate::io::source::{Expected, FoundFile, Opened, SourceBackend, SourceOptions};
use crate::options::InputDirectory;
use crate::runtime::budget::Cached;

pub(crate) struct DataFile {
    /// What messages call it. It holds no secret.
    pub(crate) name: String,
    pub(super) backend: Box<dyn SourceBackend>,
    pub(super) size: Option<u64>,
    /// Its ETag or the like when it was listed.
    pub(super) version: Option<String>,
    pub(super) partition: PartitionValues,
    /// The partition keys of all the files that [`list`](crate::list) gave with it.
    pub(super) listed_keys: Option<Arc<PartitionKeys>>,
    /// The directory or glob in which it was just found.
    pub(super) found_in: Option<Arc<InputDirectory>>,
    /// The part of the file that a split covers, unless that is all of it.
    pub(super) byte_range: Option<Range<u64>>,
    /// For a file of a split: the schema of the whole input, or why it does not decode.
    pub(super) planned_schema: Option<Result<SchemaRef>>,
    /// For a file of a split: the parse types of the input's text files.
    pub(super) planned_types: Option<Result<SchemaRef>>,
    /// For a file of a split: its columns and filter, if it carries them.
    pub(super) planned_scan: Option<Result<Arc<PlannedScan>>>,
    /// Where its footer is kept, if it belongs to a dataset that can be scanned again.
    pub(super) footer: Option<Arc<OnceLock<CachedFooter>>>,
    /// Its decoder, if inferring its types has left that open.
    pub(super) inferred: Mutex<Option<Box<FileDecoder>>>,
    /// Why it must not be read, if it is a stray file in a directory.
    pub(super) refusal: Option<Error>,
}

/// What a scan has left for the next ones.
pub(super) struct CachedFooter {
    pub(super) format: Format,
    pub(super) parsed: ParsedFooter,
    pub(super) _memory: Cached,
}

/// What a split says of how to read it.
#[derive(PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(super) struct PlannedScan {
    pub(super) columns: Option<Vec<String>>,
    /// As SQL.
    pub(super) filter: Option<String>,
}

impl DataFile {
    pub(super) fn new(name: String, found: FoundFile) -> Self {
        Self {
            name,
            backend: found.backend,
            size: found.size,
            version: found.version,
            partition: Vec::new(),
            listed_keys: None,
            found_in: None,
            byte_range: None,
            planned_schema: None,
            planned_types: None,
            planned_scan: None,
            footer: None,
            inferred: Mutex::default(),
            refusal: None,
        }
    }

    /// `None` if the file can be read only once.
    pub(super) fn try_clone(&self) -> Option<Self> {
        Some(self.with_backend(self.backend.try_clone()?))
    }

    pub(super) fn with_backend(&self, backend: Box<dyn SourceBackend>) -> Self {
        Self {
            backend,
            name: self.name.clone(),
            size: self.size,
            version: self.version.clone(),
            partition: self.partition.clone(),
            listed_keys: self.listed_keys.clone(),
            found_in: self.found_in.clone(),
            byte_range: self.byte_range.clone(),
            planned_schema: self.planned_schema.clone(),
            planned_types: self.planned_types.clone(),
            planned_scan: self.planned_scan.clone(),
            footer: self.footer.clone(),
            inferred: Mutex::default(),
            refusal: self.refusal.clone(),
        }
    }

    /// Learns its version, if listing did not, so that opening it later gives this one or fails.
    pub(super) async fn pin(&mut self, options: &SourceOptions) -> Result<()> {
        self.check_is_data()?;
        if self.version.is_none() {
            let describing = self.backend.describe(options);
            if let Some((size, version)) = describing
                .await
                .map_err(|error| error.in_file(&self.name))?
            {
                (self.size, self.version) = (Some(size), version);
            }
        }
        Ok(())
    }

    fn check_is_data(&self) -> Result<()> {
        let refusal = self.refusal.clone();
        refusal.map_or(Ok(()), |error| Err(error.in_file(&self.name)))
    }

    /// It may block.
    pub(super) async fn open(self, options: &SourceOptions) -> Result<Opened> {
        self.check_is_data()?;
        let expected = self.expected(options);
        self.backend.open(expected, options).await
    }

    pub(super) fn expected(&self, options: &SourceOptions) -> Expected {
        let named = || options.format.or_else(|| Format::of_name(&self.name));
        let is_sequential = |format: Format| format.codec().is_ok_and(|codec| codec.sequential);
        Expected {
            size: self.size,
            version: self.version.clone(),
            is_planned: self.planned_schema.is_some(),
            may_have_footer: self.size.is_none() && !named().is_some_and(is_sequential),
        }
    }
}
