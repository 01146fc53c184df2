//! Finds the data files of a directory, prefix or glob, as they were at one moment.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures::FutureExt;
use futures::future::{BoxFuture, join};
use tracing::debug;

use super::file::DataFile;
use super::glob::PathPattern;
use super::hive;
use super::stray::StrayFiles;
use crate::commit::marker::{is_marker, unfinished};
use crate::error::{Result, error};
use crate::io::key_value::{is_key_value, split_name};
use crate::io::source::SourceOptions;
use crate::io::source::directory::{Children, Directory, Entry, Listing, PathFilter};
use crate::io::table_format::{Table, TableFormat};
use crate::options::InputDirectory;

const MAX_LISTINGS: usize = 5;

/// A directory, and which of its files are wanted.
pub(super) struct Lister {
    directory: Box<dyn Directory>,
    filter: Arc<DataFileFilter>,
    /// The part of the glob that files are found by.
    pub(super) glob: String,
}

impl Lister {
    pub(super) async fn new(
        mut directory: Box<dyn Directory>,
        glob: Option<String>,
        options: &SourceOptions,
    ) -> Result<Self> {
        let mut glob = glob.as_deref().unwrap_or("").trim_end_matches('/');
        // A directory that exists under its very name is not a pattern.
        while !glob.is_empty() {
            let (name, rest) = glob.split_once('/').unwrap_or((glob, ""));
            let Some(literal) = directory.subdirectory(name).await? else {
                break;
            };
            (directory, glob) = (literal, rest);
        }
        let filter = Arc::new(DataFileFilter {
            pattern: PathPattern::parse(glob, directory.globs_ignore_case())?,
            directory: directory.name(),
            reads_raw_files: options.raw_files || PathPattern::names_an_extension(glob),
        });
        Ok(Self {
            directory,
            filter,
            glob: glob.to_owned(),
        })
    }

    pub(super) async fn list(&self, under: &str) -> Result<Listing> {
        self.directory.list(under, &*self.filter).await
    }

    pub(super) async fn children(&self, under: &str) -> Result<Children> {
        self.directory.children(under, &*self.filter).await
    }

    /// All files, in the order of their paths.
    pub(super) async fn all_files(&self, options: &SourceOptions) -> Result<Vec<DataFile>> {
        let listing = self.list_consistently(|| self.list("").boxed(), options.follow);
        self.files(
            self.unless_in_table(listing).await?,
            HashSet::new(),
            options,
        )
    }

    /// A listing takes time, so it can miss a replacement's marker and still show some of its files. One
    /// that the next confirms shows a single moment. While files keep being appended, that cannot be had,
    /// but one that lies between two others still shows no part of a replacement.
    pub(super) async fn list_consistently<'a>(
        &self,
        list: impl Fn() -> BoxFuture<'a, Result<Listing>>,
        may_grow: bool,
    ) -> Result<Vec<Entry>> {
        let Listing {
            mut entries,
            is_atomic,
        } = list().await?;
        // The marker of a partition's replacement lies above it, where no listing of it looks.
        let is_certain = is_atomic && !self.directory.is_partition();
        for left in (0..MAX_LISTINGS - 1).rev().filter(|_| !is_certain) {
            self.refuse_markers_above().await?;
            let later = list().await?.entries;
            check_kept(&entries, &later, may_grow)?;
            if later.len() == entries.len() || left == 0 {
                break;
            }
            entries = later;
        }
        Ok(in_order(entries))
    }

    /// The location of the directory of which this one is a partition, if it is one.
    pub(super) fn partition_of(&self) -> Option<String> {
        let parent = || split_name(&self.directory.location()).0.to_owned();
        self.directory.is_partition().then(parent)
    }

    pub(super) async fn refuse_markers_above(&self) -> Result<()> {
        let above = self.directory.paths_above().await?;
        let marker = above.iter().find(|path| is_marker(split_name(path).1));
        marker.map_or(Ok(()), |marker| Err(unfinished(marker)))
    }

    /// Like [`all_files`](Self::all_files), for a caller that has listed the `earlier` ones and then
    /// found no marker above.
    pub(super) async fn confirm(
        &self,
        earlier: Vec<Entry>,
        options: &SourceOptions,
    ) -> Result<Vec<DataFile>> {
        let later = self.list("").await?.entries;
        check_kept(&earlier, &later, options.follow)?;
        match later.len() == earlier.len() {
            true => self.files(in_order(earlier), HashSet::new(), options),
            false => self.all_files(options).await,
        }
    }

    /// Runs `listing`, and meanwhile checks that no table format's log governs the directory.
    pub(super) async fn unless_in_table<T>(
        &self,
        listing: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let table = async {
            match self.filter.reads_raw_files {
                true => Ok(None),
                false => self.directory.enclosing_table().await,
            }
        };
        let (table, listed) = join(table, listing).await;
        table?.map_or(listed, |table| Err(table.cannot_read()))
    }

    /// `ruled_out` has the directories that were not listed.
    pub(super) fn files(
        &self,
        entries: Vec<Entry>,
        ruled_out: HashSet<String>,
        options: &SourceOptions,
    ) -> Result<Vec<DataFile>> {
        debug!(files = entries.len(), "listed");
        let has_bytes = |entry: &Entry| has_bytes(entry, options.follow);
        if !entries.iter().any(has_bytes) {
            return Err(match self.glob.as_str() {
                "" => error!(NotFound, "there is no data file here"),
                _ => error!(NotFound, "no file matches"),
            });
        }
        let filter = Arc::clone(&self.filter);
        let found_in = Arc::new(InputDirectory {
            location: self.directory.location(),
            ruled_out,
            // An empty object with such a name marks a partition's directory.
            files: entries
                .iter()
                .filter(|entry| has_bytes(entry) || !is_key_value(split_name(&entry.relative).1))
                .map(|entry| (entry.relative.clone(), entry.file.version.clone()))
                .collect(),
            takes: Box::new(move |relative| filter.takes(relative)),
        });
        let with_bytes = entries.iter().filter(|entry| has_bytes(entry));
        let strays = StrayFiles::new(
            options.format,
            &self.glob,
            with_bytes.map(|it| it.relative.as_str()),
        );
        let files = entries.into_iter().filter(has_bytes).map(|entry| {
            Ok(DataFile {
                partition: hive::parse_path(&entry.relative)?,
                refusal: strays.refusal(&entry.relative),
                found_in: Some(Arc::clone(&found_in)),
                ..DataFile::new(entry.name, entry.file)
            })
        });
        files.collect()
    }
}

/// Hive leaves a file without any bytes for an empty bucket. One that is followed may get some.
pub(super) fn has_bytes(entry: &Entry, may_grow: bool) -> bool {
    entry.file.size != Some(0) || may_grow
}

fn in_order(mut entries: Vec<Entry>) -> Vec<Entry> {
    entries.sort_by_cached_key(|entry| (natural_order(&entry.relative), entry.relative.clone()));
    entries
}

/// A key by which runs of digits compare as numbers, so that `part.10` follows `part.2`.
pub(super) fn natural_order(path: &str) -> Vec<u8> {
    let mut key = Vec::new();
    for mut run in path
        .as_bytes()
        .chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit())
    {
        if run[0].is_ascii_digit() {
            run = &run[run.iter().take_while(|digit| **digit == b'0').count()..];
            key.extend([b'0', (run.len() >> 8) as u8, run.len() as u8]);
        }
        key.extend_from_slice(run);
    }
    key
}

fn check_kept(earlier: &[Entry], later: &[Entry], may_grow: bool) -> Result<()> {
    let later: HashMap<_, _> = later
        .iter()
        .map(|entry| (&entry.relative, &entry.file.version))
        .collect();
    let is_kept = |entry: &&Entry| {
        later
            .get(&entry.relative)
            .is_some_and(|now| may_grow || **now == entry.file.version)
    };
    match earlier.iter().find(|entry| !is_kept(entry)) {
        Some(entry) => Err(error!(
            Changed,
            "`{}` changed while the directory was being listed", entry.relative
        )),
        None => Ok(()),
    }
}

struct DataFileFilter {
    pattern: PathPattern,
    /// What comes before a relative path in messages.
    directory: String,
    reads_raw_files: bool,
}

impl DataFileFilter {
    /// Whether wanted files may lie in the directory at `relative`, which is empty or ends in a slash.
    fn looks_in(&self, relative: &str) -> bool {
        relative.is_empty() || self.pattern.may_match_under(relative.trim_end_matches('/'))
    }
}

impl PathFilter for DataFileFilter {
    fn enters(&self, relative: &str) -> Result<bool> {
        let (parent, name) = relative.split_at(relative.rfind('/').map_or(0, |slash| slash + 1));
        if is_marker(name) && self.looks_in(parent) {
            return Err(unfinished(relative));
        }
        let table = TableFormat::of_path(relative).filter(|_| !self.reads_raw_files);
        if let Some((format, path)) = table.filter(|(_, path)| self.looks_in(path)) {
            let path = format!("{}{path}", self.directory);
            return Err(Table { format, path }.cannot_read());
        }
        let may_be_log = !self.reads_raw_files && TableFormat::may_be_log(name);
        Ok(self.pattern.may_match_under(relative) || (may_be_log && self.looks_in(parent)))
    }

    fn takes(&self, relative: &str) -> bool {
        self.pattern.matches(relative)
    }
}
