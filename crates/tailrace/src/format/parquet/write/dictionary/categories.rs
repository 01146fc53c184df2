//! Checks that the row groups of an ordered column agree on its order.

use std::collections::HashMap;

use crate::error::{Result, error};
use crate::format::parquet::encoding::values::Values;

/// The rank of each value once a reader has joined the dictionaries, which it does by appending.
#[derive(Clone, Default)]
pub(crate) struct Categories(HashMap<Vec<u8>, usize>);

impl Categories {
    pub(crate) fn add(&mut self, dictionary: &Values<'_>) -> Result<()> {
        let ranks = dictionary.iter().map(|value| {
            let next = self.0.len();
            *self.0.entry(value.to_vec()).or_insert(next)
        });
        ranks.is_sorted().then_some(()).ok_or_else(|| {
            error!(Value, "the ordered categories change among the rows, so that readers would sort them wrongly; give all rows the same categories, or a schema without an order")
        })
    }
}
