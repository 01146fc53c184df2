//! Recognises tables whose log, and not their directory, says which files count.

use crate::error::{Error, error};

/// The directory that each keeps its log in, and what to call a table that has it.
const LOGS: [(&str, &str); 3] = [
    ("_delta_log", "a Delta table"),
    (".hoodie", "a Hudi table"),
    ("_spark_metadata", "the output of a Spark streaming query"),
];
const ICEBERG_LOG: &str = "metadata";

#[derive(Clone, Copy)]
pub(crate) struct TableFormat(&'static str);

impl TableFormat {
    /// The format whose log holds the file or directory at `relative`, with the path of its table.
    pub(crate) fn of_path(relative: &str) -> Option<(Self, &str)> {
        let mut start = 0;
        for name in relative.split('/') {
            let rest = relative.get(start + name.len() + 1..).unwrap_or("");
            let title = match LOGS.iter().find(|(log, _)| *log == name) {
                Some((_, title)) => Some(*title),
                None => {
                    (name == ICEBERG_LOG && is_iceberg_file(rest)).then_some("an Iceberg table")
                }
            };
            if let Some(title) = title {
                return Some((Self(title), &relative[..start]));
            }
            start += name.len() + 1;
        }
        None
    }

    /// Whether only the files in a directory of this name tell that it is a log.
    pub(crate) fn may_be_log(name: &str) -> bool {
        name == ICEBERG_LOG
    }

    /// The logs to look for in a directory that was reached from its child `below`, if from any.
    /// Many directories are called `metadata`, so Iceberg's counts only for the table's own two.
    pub(crate) fn logs_above(below: Option<&str>) -> impl Iterator<Item = &'static str> + use<> {
        let may_be_iceberg = matches!(below, None | Some("data" | ICEBERG_LOG));
        let logs = LOGS.into_iter().map(|(log, _)| log);
        logs.chain(may_be_iceberg.then_some(ICEBERG_LOG))
    }
}

/// Table metadata, a manifest list or a manifest, as Iceberg's libraries name them.
fn is_iceberg_file(name: &str) -> bool {
    let is_manifests = name.starts_with("snap-") && name.ends_with(".avro");
    !name.contains('/')
        && (name.contains(".metadata.json") || is_manifests || name.ends_with("-m0.avro"))
}

/// A table, and where it is.
pub(crate) struct Table {
    pub(crate) format: TableFormat,
    pub(crate) path: String,
}

impl Table {
    pub(crate) fn cannot_read(&self) -> Error {
        error!(
            Unsupported,
            "`{}` is {}, and only its log says which of its files count; to read them all \
             regardless, deleted rows included, set the option `raw-files=true`",
            self.path,
            self.format.0
        )
    }

    pub(crate) fn cannot_write(&self) -> Error {
        error!(
            Unsupported,
            "`{}` is {}, whose log would not know of this change; if you update the log \
             yourself, set the option `raw-files=true`",
            self.path,
            self.format.0
        )
    }
}
