//! The options that only Arrow IPC has.

use arrow_schema::{Field, Metadata};

use crate::schema::foreign_metadata::has_fixed_categories;
use crate::settings::by_format::{FormatOptions, OwnOptions};
use crate::settings::{Setting, parse_bool};

/// How to write Arrow IPC, beyond what [`WriteOptions`](crate::WriteOptions) says for every format.
///
/// ```
/// use tailrace::{WriteOptions, ipc::IpcWriteOptions};
///
/// let options = WriteOptions::new().ipc(IpcWriteOptions::new().metadata("origin", "sensor 7"));
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct IpcWriteOptions {
    pub(super) metadata: Metadata,
    pub(super) dictionary_deltas: bool,
    pub(super) drop_unused_values: Option<bool>,
}

impl OwnOptions for IpcWriteOptions {
    const FORMAT: &'static str = "Arrow IPC";
}

impl IpcWriteOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a pair to a file's footer. A stream has no footer, and refuses this.
    pub fn metadata(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.metadata.insert(key, value);
        self
    }

    /// Has a stream send only the new values of a dictionary that grew, instead of all of it.
    /// It is off unless set, because Polars cannot read such a stream. A file refuses it.
    pub fn dictionary_deltas(mut self, deltas: bool) -> Self {
        self.dictionary_deltas = deltas;
        self
    }

    /// Whether to leave out the values of a dictionary that no row uses. They are unless this is
    /// turned off, except in an ordered or enum column.
    pub fn drop_unused_values(mut self, drop: bool) -> Self {
        self.drop_unused_values = Some(drop);
        self
    }

    pub(super) fn drops_unused(&self, field: &Field) -> bool {
        self.drop_unused_values != Some(false) && !has_fixed_categories(field)
    }
}

pub(super) const FILE_SETTINGS: &[Setting<FormatOptions>] = &[Setting {
    key: "ipc.metadata:KEY",
    help: "a key and value for the footer of an IPC file",
    apply: |options, key, value| {
        options.update(|ipc: IpcWriteOptions| Ok(ipc.metadata(key, value)))
    },
}];

pub(super) const STREAM_SETTINGS: &[Setting<FormatOptions>] = &[
    Setting {
        key: "ipc.dictionary-deltas",
        help: "send only the new values of a dictionary that grew in an IPC stream",
        apply: |options, _, value| {
            options.update(|ipc: IpcWriteOptions| Ok(ipc.dictionary_deltas(parse_bool(value)?)))
        },
    },
    Setting {
        key: "ipc.drop-unused-values",
        help: "leave out a dictionary's unused values, unless it is ordered or an enum (true)",
        apply: |options, _, value| {
            options.update(|ipc: IpcWriteOptions| Ok(ipc.drop_unused_values(parse_bool(value)?)))
        },
    },
];
