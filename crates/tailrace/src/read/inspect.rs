//! Describes a file without decoding it.

use std::sync::Arc;

use arrow_schema::SchemaRef;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt, future};

use crate::dataset::decoder::FileOpener;
use crate::dataset::file::DataFile;
use crate::dataset::list::list_files;
use crate::dataset::open::{Scans, open, strictness};
use crate::dataset::scan::Goal;
use crate::dataset::source::Source;
use crate::dataset::window::Window;
use crate::error::{Result, error};
use crate::format::FileInfo;
use crate::options::ReadOptions;
use crate::runtime::{block_on, spawn};
use crate::settings::by_format::Effect;

/// Enough to hide an object store's latency.
const FILES_AT_ONCE: usize = 16;

/// Describes one file from its metadata, without decoding its values: the schema, the number of
/// rows, and each row group, batch or block with its statistics. Avro, text and an IPC stream have no
/// index, so they are walked to their end.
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
    let inspecting = async move {
        let name = source.name().to_owned();
        let (opener, mut files) = begin(source, &options).await?;
        let count = files.len();
        if count > 1 {
            let error = error!(
                Usage,
                "this is {count} files; inspect each that `list` gives"
            );
            return Err(error.in_file(&name));
        }
        opener.inspect(files.remove(0), None).await
    };
    spawn(inspecting).await
}

/// Describes each file of `source` in order, holding only a few large footers at a time. Also gives
/// the number of files.
pub async fn inspect_each(
    source: Source,
    options: ReadOptions,
) -> Result<(usize, BoxStream<'static, Result<FileInfo>>)> {
    let (opener, files) = spawn(async move { begin(source, &options).await }).await?;
    let (count, window, opener) = (files.len(), Window::new(&opener.budget), Arc::new(opener));
    let infos = stream::iter(files).map(move |file| {
        let (opener, turn) = (Arc::clone(&opener), window.next_turn());
        spawn(async move { Ok((opener.inspect(file, Some(&turn)).await?, turn)) })
    });
    Ok((
        count,
        infos
            .buffered(FILES_AT_ONCE)
            .map_ok(|(info, _turn)| info)
            .boxed(),
    ))
}

/// The schema that a reader of `source` would have. It fails as that reader would at a file that does
/// not fit, but decodes no row.
pub fn checked_schema(source: Source, options: ReadOptions) -> Result<SchemaRef> {
    block_on(spawn(async move {
        let (table, files) = open(source, options, Scans::One).await?;
        let schema = Arc::clone(&table.schema);
        Arc::new(table)
            .scan(files, Goal::Rows)?
            .try_for_each(|_| future::ok(()))
            .await
            .map(|()| schema)
    }))
}

async fn begin(source: Source, options: &ReadOptions) -> Result<(FileOpener, Vec<DataFile>)> {
    let chooses_rows = options.limit.is_some()
        || options.filter.is_some()
        || options.sort_by.is_some()
        || options.groups.is_some()
        || options.byte_range.is_some()
        || options.by_format.formats(Effect::Rows).next().is_some();
    if chooses_rows {
        return Err(error!(
            Usage,
            "metadata describes a whole file, so no option that chooses rows can apply"
        ));
    }
    if !options.renames.is_empty() || !options.excluded.is_empty() {
        return Err(error!(
            Usage,
            "metadata describes the columns as they are stored, so none can be renamed or excluded"
        ));
    }
    let mut opener = FileOpener::new(options);
    let files = list_files(source, &opener.source_options).await?;
    opener.strictness = strictness(&files, options)?;
    Ok((opener, files))
}
