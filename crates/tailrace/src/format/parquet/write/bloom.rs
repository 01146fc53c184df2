//! A column chunk's bloom filter.

use parquet::bloom_filter::Sbbf;

use super::values::Values;
use crate::error::{Error, ErrorKind, Result};

pub(super) struct Bloom {
    filter: Sbbf,
    fpp: f64,
}

impl Bloom {
    /// A filter for up to `most` distinct values. It shrinks at the end to fit those that came.
    pub(super) fn new(most: usize, fpp: f64) -> Result<Self> {
        let filter = Sbbf::new_with_ndv_fpp(most as u64, fpp)
            .map_err(|it| Error::wrap(ErrorKind::Usage, it))?;
        Ok(Self { filter, fpp })
    }

    pub(super) fn insert(&mut self, values: &Values<'_>) {
        values.iter().for_each(|value| self.filter.insert(value));
    }

    pub(super) fn memory(&self) -> usize {
        32 * self.filter.num_blocks()
    }

    /// The header and the bits.
    pub(super) fn finish(mut self) -> Result<Vec<u8>> {
        self.filter.fold_to_target_fpp(self.fpp);
        let mut bytes = Vec::with_capacity(self.memory() + 32);
        self.filter
            .write(&mut bytes)
            .map_err(|it| Error::wrap(ErrorKind::Io, it))?;
        Ok(bytes)
    }
}
