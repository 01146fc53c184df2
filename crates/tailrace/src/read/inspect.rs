//! Describes a file without decoding it.

use crate::dataset::decoder::FileOpener;
use crate::dataset::list::list_files;
use crate::dataset::source::Source;
use crate::error::{Result, error};
use crate::format::FileInfo;
use crate::options::ReadOptions;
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
    let inspecting = async move {
        let name = source.name().to_owned();
        let opener = FileOpener::new(&options);
        let mut files = list_files(source, &opener.source_options).await?;
        let count = files.len();
        if count > 1 {
            let error = error!(
                Usage,
                "this is {count} files; inspect each that `list` gives"
            );
            return Err(error.in_file(&name));
        }
        opener.inspect(files.remove(0)).await
    };
    spawn(inspecting).await
}
