//! Limits on what input may claim.

use super::Setting;
use super::size::parse_size;
use crate::error::{Result, error};

/// A limit on input, which [`ReadOptions::max`](crate::ReadOptions::max) moves. Input past one is refused at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Limit {
    /// Bytes of one footer, header or message's metadata: `max.metadata-size`, 512 MiB.
    MetadataSize,
    /// Stored bytes of one IPC message, Parquet page or Avro block: `max.block-size`, 4 GiB.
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

impl Limit {
    fn unit(self) -> &'static str {
        match self {
            Self::MetadataSize => "bytes of metadata",
            Self::BlockSize => "bytes in one message, page or block",
            Self::DecompressedSize => "decompressed bytes in one message, page or block",
            Self::Depth => "levels of nesting",
            Self::Columns => "columns",
            Self::Items => "rows or items claimed by few bytes",
        }
    }
}

const fn setting<const LIMIT: usize>(key: &'static str, help: &'static str) -> Setting<Limits> {
    Setting {
        key,
        help,
        apply: |limits, _, value| {
            limits.0[LIMIT] = parse_size(value)?;
            Ok(())
        },
    }
}

/// The value of each [`Limit`], in the order of its variants.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits([u64; 6]);

impl Default for Limits {
    fn default() -> Self {
        Self([512 << 20, 4 << 30, 4 << 30, 64, 1_000_000, 1 << 27])
    }
}

impl Limits {
    pub(crate) const SETTINGS: &[Setting<Limits>] = &[
        setting::<{ Limit::MetadataSize as usize }>(
            "max.metadata-size",
            "most bytes of one footer or header (512MiB)",
        ),
        setting::<{ Limit::BlockSize as usize }>(
            "max.block-size",
            "most stored bytes of one message, page or block (4GiB)",
        ),
        setting::<{ Limit::DecompressedSize as usize }>(
            "max.decompressed-size",
            "most decompressed bytes of one message, page or block (4GiB)",
        ),
        setting::<{ Limit::Depth as usize }>("max.depth", "most levels of nested types (64)"),
        setting::<{ Limit::Columns as usize }>(
            "max.columns",
            "most fields in a schema, nested ones included (1000000)",
        ),
        setting::<{ Limit::Items as usize }>(
            "max.items",
            "most rows or items that take next to no bytes (134217728)",
        ),
    ];

    pub(crate) fn get(&self, limit: Limit) -> u64 {
        self.0[limit as usize]
    }

    pub(crate) fn set(&mut self, limit: Limit, value: u64) {
        self.0[limit as usize] = value;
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
    fn refusal(&self, limit: Limit, claimed: u64) -> crate::error::Error {
        let (key, unit) = (Self::SETTINGS[limit as usize].key, limit.unit());
        let most = self.get(limit);
        error!(
            Limit,
            "{claimed} {unit} is past the limit of {most}; if the input is sound, raise the option {key}"
        )
    }
}
