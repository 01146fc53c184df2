//! A table that is scanned many times, from any thread.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use super::file::DataFile;
use super::open::{Scans, open};
use super::open_file::PendingFile;
use super::scan::{FileScans, Goal};
use super::source::Source;
use super::split::Split;
use super::table::{Scan, Table};
use crate::error::{Error, Result, error};
use crate::options::ReadOptions;
use crate::runtime::budget::Budget;
use crate::runtime::lock;
use crate::schema::projection::Columns;

/// Its methods may block. Unless it is of a pipe, scanning takes no lock that another scan has taken,
/// so a forked child can scan it too.
pub(crate) struct SharedTable {
    pub(crate) table: Arc<Table>,
    /// The files that its own filter does not rule out by their directories.
    pub(crate) names: Vec<String>,
    /// It is empty if one of the files can be read only once.
    files: Vec<DataFile>,
    /// In that case, the files for the first scan.
    once: Mutex<Vec<PendingFile>>,
    /// Where each file is in `files`, by the name of its address.
    positions: OnceLock<HashMap<String, usize>>,
    process: u32,
}

impl SharedTable {
    pub(crate) async fn open(source: Source, options: ReadOptions) -> Result<Self> {
        let (table, files) = open(source, options, Scans::Many).await?;
        let table = Arc::new(table);
        let left = table
            .narrow(Scan::new(), true)?
            .prune(files.iter().collect(), |file| file.partition());
        let names = left.iter().map(|file| file.name().to_owned()).collect();
        let shared = match files.iter().map(PendingFile::copy).collect() {
            Some(copies) => Self::new(table, copies, Vec::new()),
            None => Self::new(table, Vec::new(), files),
        };
        Ok(Self { names, ..shared })
    }

    /// For more scans of a table that was opened for one. `None` if a file can be read only once,
    /// or if they are too many to list twice.
    pub(crate) fn copy_of(table: &Arc<Table>, files: &[PendingFile]) -> Option<Self> {
        const MAX_FILES: usize = 10_000;
        (files.len() <= MAX_FILES).then_some(())?;
        let copies = files.iter().map(PendingFile::copy).collect::<Option<_>>()?;
        Some(Self::new(Arc::clone(table), copies, Vec::new()))
    }

    fn new(table: Arc<Table>, files: Vec<DataFile>, once: Vec<PendingFile>) -> Self {
        Self {
            table,
            names: Vec::new(),
            files,
            once: Mutex::new(once),
            positions: OnceLock::new(),
            process: std::process::id(),
        }
    }

    pub(crate) fn can_reopen(&self) -> bool {
        !self.files.is_empty()
    }

    /// After a fork, the table's own may be locked, or filled by scans that are gone.
    fn budget(&self) -> Budget {
        let own = &self.table.opener.budget;
        match self.process == std::process::id() {
            true => own.clone(),
            false => Budget::new(own.limit()),
        }
    }

    /// The part of the table that `scan` asks for. Its files must be opened again.
    pub(super) fn narrow(&self, scan: Scan) -> Result<Table> {
        let mut table = self.table.narrow(scan, true)?;
        Arc::make_mut(&mut table.opener).budget = self.budget();
        Ok(table)
    }

    pub(crate) fn scan(&self, scan: Scan, goal: Goal) -> Result<(Arc<Table>, FileScans)> {
        if self.can_reopen() {
            let table = Arc::new(self.narrow(scan)?);
            let files = self
                .copies(Some(&table))?
                .into_iter()
                .map(PendingFile::Closed);
            return Ok((
                Arc::clone(&table),
                table.scan_pruned(files.collect(), goal)?,
            ));
        }
        let table = Arc::new(self.table.narrow(scan, false)?);
        let files = std::mem::take(&mut *lock(&self.once));
        if files.is_empty() {
            return Err(error!(
                Usage,
                "this input can be read only once, and it has been"
            ));
        }
        Ok((Arc::clone(&table), table.scan(files, goal)?))
    }

    /// Its files unopened, less those that the filter of `narrowed` rules out by their directories.
    pub(super) fn copies(&self, narrowed: Option<&Table>) -> Result<Vec<DataFile>> {
        let mut files = Vec::from_iter(&self.files);
        if files.is_empty() {
            return Err(cannot_split());
        } else if let Some(table) = narrowed {
            files = table.prune(files, |file| &file.partition);
        }
        let copy = |file: &DataFile| {
            file.try_clone()
                .ok_or_else(|| cannot_split().in_file(&file.name))
        };
        files.into_iter().map(copy).collect()
    }

    /// What reads `split` through this table's own files, and so with their footers.
    pub(crate) fn source_of(&self, split: Split) -> (Source, ReadOptions) {
        // Building them inside `get_or_init` would leave a forked child waiting for ever.
        let positions = self.positions.get().unwrap_or_else(|| {
            let name =
                |(index, file): (usize, &DataFile)| Some((file.backend.address()?.name(), index));
            let positions = self.files.iter().enumerate().filter_map(name).collect();
            self.positions.get_or_init(|| positions)
        });
        let mut options = self.table.options.clone().budget(self.budget());
        if split.carries_scan() && !options.columns.are_ids() {
            options.columns = Columns::All;
        }
        let source = split.into_source_with(|address, version| {
            let own = positions
                .get(&address.name())
                .and_then(|index| self.files[*index].try_clone());
            match own {
                Some(own) => (own.backend, own.footer.filter(|_| own.version == *version)),
                None => (address.into_backend(), None),
            }
        });
        (source, options)
    }
}

pub(super) fn cannot_split() -> Error {
    error!(
        Usage,
        "only files and objects with a path or URL can be split"
    )
}
