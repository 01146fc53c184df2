//! Limits on what input may claim.

use super::Setting;
use super::size::parse_size;
use crate::error::{Error, Result, error};

/// A limit on input, which [`ReadOptions::max`](crate::ReadOptions::max) changes. Input past one is
/// refused at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Limit {
    /// Bytes of one footer, header or message's metadata: `max.metadata-size`, 512 MiB.
    MetadataSize,
    /// Stored bytes of one IPC message, Parquet page, Avro block or row of text: `max.block-size`, 4 GiB.
    BlockSize,
    /// Bytes of one of those once decompressed: `max.decompressed-size`, 4 GiB.
    DecompressedSize,
    /// Levels of nested types: `max.depth`, 64.
    Depth,
    /// Fields in a schema, nested ones included: `max.columns`, 1,000,000.
    Columns,
    /// Rows or items in one block, row or batch that take next to no bytes in the input, such as
    /// nulls and empty records: `max.items`, 2²⁷ (134 million).
    Items,
}

/// Declares [`Limits`], with a field and a [`Setting`] for each [`Limit`].
macro_rules! limits {
    ($($limit:ident => $field:ident {
        key: $key:literal,
        default: $default:expr,
        unit: $unit:literal,
        help: $help:literal,
    })*) => {
        /// The value of each [`Limit`].
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub(crate) struct Limits {
            $($field: u64,)*
            /// The limit on depth that was set, if schemas are held to a lower one.
            value_depth: Option<u64>,
        }

        impl Default for Limits {
            fn default() -> Self {
                Self { $($field: $default,)* value_depth: None }
            }
        }

        impl Limits {
            pub(crate) const SETTINGS: &[Setting<Self>] = &[$(Setting {
                key: $key,
                help: $help,
                apply: |limits, _, value| parse_size(value).map(|max| limits.$field = max),
            }),*];

            #[inline]
            pub(crate) fn get(&self, limit: Limit) -> u64 {
                match limit {
                    $(Limit::$limit => self.$field,)*
                }
            }

            pub(crate) fn set(&mut self, limit: Limit, max: u64) {
                match limit {
                    $(Limit::$limit => self.$field = max,)*
                }
            }
        }

        impl Limit {
            fn key_and_unit(self) -> (&'static str, &'static str) {
                match self {
                    $(Self::$limit => ($key, $unit),)*
                }
            }
        }
    };
}

limits! {
    MetadataSize => metadata_size {
        key: "max.metadata-size",
        default: 512 << 20,
        unit: "bytes of metadata",
        help: "maximum bytes of one footer or header (512MiB)",
    }
    BlockSize => block_size {
        key: "max.block-size",
        default: 4 << 30,
        unit: "bytes in one message, page or block",
        help: "maximum stored bytes of one message, page, block or row of text (4GiB)",
    }
    DecompressedSize => decompressed_size {
        key: "max.decompressed-size",
        default: 4 << 30,
        unit: "decompressed bytes in one message, page or block",
        help: "maximum decompressed bytes of one message, page or block (4GiB)",
    }
    Depth => depth {
        key: "max.depth",
        default: 64,
        unit: "levels of nesting",
        help: "maximum levels of nested types (64)",
    }
    Columns => columns {
        key: "max.columns",
        default: 1_000_000,
        unit: "columns",
        help: "maximum fields in a schema, nested ones included (1000000)",
    }
    Items => items {
        key: "max.items",
        default: 1 << 27,
        unit: "rows or items claimed by few bytes",
        help: "maximum rows or items that take next to no bytes (134217728)",
    }
}

impl Limits {
    /// Refuses schemas deeper than `depth` too. Values of recursive types may nest as before.
    pub(crate) fn narrow_schemas(&mut self, depth: u64) {
        self.value_depth.get_or_insert(self.depth);
        self.depth = self.depth.min(depth);
    }

    /// The same without the effect of [`narrow_schemas`](Self::narrow_schemas).
    #[cfg(feature = "avro")]
    pub(crate) fn for_values(mut self) -> Self {
        self.depth = self.value_depth.take().unwrap_or(self.depth);
        self
    }

    /// Gives `claimed` back if it is within `limit`, or an error that names the option to raise.
    #[inline]
    pub(crate) fn check(&self, limit: Limit, claimed: u64) -> Result<usize> {
        match usize::try_from(claimed) {
            Ok(size) if claimed <= self.get(limit) => Ok(size),
            _ => Err(self.refusal(limit, claimed)),
        }
    }

    #[cold]
    fn refusal(&self, limit: Limit, claimed: u64) -> Error {
        let (key, unit) = limit.key_and_unit();
        let max = self.get(limit);
        error!(
            Limit,
            "{claimed} {unit} is past the limit of {max}; if the input is sound, raise the option {key}"
        )
    }
}
