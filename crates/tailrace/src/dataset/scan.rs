//! Scans a dataset: opens its files ahead of their turn, and fits each to the schema.

use std::sync::Arc;

use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt, future};

use super::decoder::{FileDecoder, FileOpener};
use super::open::{Dataset, Files, OPEN_AHEAD, OpenFile, PendingFile};
use super::table_schema::TableSchema;
use super::window::{Turn, Window};
use crate::error::Result;
use crate::runtime::spawn;
use crate::schema::adapt::Adapter;
use crate::schema::casts::Caster;

/// A file whose units can be decoded.
pub(crate) struct FileScan {
    pub(crate) decoder: Box<FileDecoder>,
    /// `None` if no cast changes its batches.
    pub(crate) caster: Option<Caster>,
    /// `None` if they then have the dataset's schema.
    pub(crate) adapter: Option<Adapter>,
    /// It counts the file's metadata until its last unit has been started.
    pub(crate) turn: Option<Turn>,
}

/// A dataset's files in order.
pub(crate) type FileScans = BoxStream<'static, Result<FileScan>>;

impl Dataset {
    /// No more files are opened until the stream is polled.
    pub(crate) fn scan(self) -> FileScans {
        let (files, table) = match self.files {
            Files::Adapted { files, table } => (files, Arc::new(table)),
            Files::Single(file) => {
                let (adapter, turn) = (None, None);
                return stream::iter([Ok(FileScan {
                    decoder: file.decoder,
                    caster: file.caster,
                    adapter,
                    turn,
                })])
                .boxed();
            }
        };
        let window = Window::new(&self.opener.budget);
        let scans = stream::iter(files).map(move |file| {
            let opener = Arc::clone(&self.opener);
            let table = Arc::clone(&table);
            let turn = window.next_turn();
            spawn(async move { scan_file(file, &opener, &table, turn).await })
        });
        scans
            .buffered(OPEN_AHEAD)
            .try_filter_map(future::ok)
            .boxed()
    }
}

/// `None` for a file that has no rows, and so need not fit.
async fn scan_file(
    file: PendingFile,
    opener: &FileOpener,
    table: &TableSchema,
    turn: Turn,
) -> Result<Option<FileScan>> {
    let file = match file {
        PendingFile::Open(file) => file,
        PendingFile::Closed(file) => OpenFile::new(file, opener, Some(&turn)).await?.0,
    };
    let adapter = table.adapter(&file.schema, &file.partition);
    if adapter.is_err() && file.is_empty {
        return Ok(None);
    }
    Ok(Some(FileScan {
        adapter: Some(adapter.map_err(|error| error.in_file(&file.decoder.name))?),
        decoder: file.decoder,
        caster: file.caster,
        turn: Some(turn),
    }))
}
