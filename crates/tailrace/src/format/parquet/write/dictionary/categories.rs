//! Checks that the row groups of an ordered column agree on its order.

use std::collections::HashMap;

use crate::error::{Result, error};
use crate::format::parquet::encoding::values::Values;

#[derive(Clone, Default)]
pub(crate) struct Categories {
    /// The rank of each value once a reader has joined the dictionaries, which it does by appending.
    /// It stays empty for as long as they are all the same.
    ranks: HashMap<Vec<u8>, usize>,
    first: Option<Values<'static>>,
}

impl Categories {
    pub(crate) fn add(&mut self, dictionary: Values<'static>) -> Result<()> {
        let Some(first) = &self.first else {
            self.first = Some(dictionary);
            return Ok(());
        };
        // A dictionary is never a slice, so the same values have the same buffers.
        if *first == dictionary {
            return Ok(());
        }
        if self.ranks.is_empty() {
            self.ranks.extend(first.iter().map(<[u8]>::to_vec).zip(0..));
        }
        let ranks = dictionary.iter().map(|value| {
            let next = self.ranks.len();
            *self.ranks.entry(value.to_vec()).or_insert(next)
        });
        ranks.is_sorted().then_some(()).ok_or_else(|| {
            error!(Value, "the ordered categories change among the rows, so that readers would sort them wrongly; give all rows the same categories, or a schema without an order")
        })
    }
}
