//! Carries the `sorting_columns` of an input in its schema's metadata, for a writer to check and repeat.

use arrow_schema::Metadata;
use serde::{Deserialize, Serialize};

use super::from_arrow::ArrowLeaf;
use crate::format::parquet::metadata::footer::Footer;
use crate::format::parquet::metadata::footer_builder::SortKey;
use crate::schema::table_metadata::ORDER_KEY;

#[derive(Serialize, Deserialize)]
struct NamedKey {
    path: Vec<String>,
    descending: bool,
    nulls_first: bool,
}

/// The value for [`ORDER_KEY`], if all row groups claim one order.
pub(super) fn of_file(footer: &Footer) -> Option<String> {
    let keys = &footer.row_groups.first()?.sorting_columns;
    footer
        .row_groups
        .iter()
        .all(|group| group.sorting_columns == *keys)
        .then_some(())?;
    let named = keys
        .iter()
        .take(footer.schema.columns.len())
        .map_while(|key| {
            let path = footer.schema.columns.get(key.column)?.path.clone();
            Some(NamedKey {
                path,
                descending: key.descending,
                nulls_first: key.nulls_first,
            })
        });
    serde_json::to_string(&named.collect::<Vec<_>>())
        .ok()
        .filter(|json| json != "[]")
}

/// The leading keys of the order in `metadata` that are among `leaves`.
pub(crate) fn inherited(metadata: &Metadata, leaves: &[ArrowLeaf]) -> Vec<SortKey> {
    let named: Option<Vec<NamedKey>> = metadata
        .get(ORDER_KEY)
        .and_then(|json| serde_json::from_str(json).ok());
    let keys = named.into_iter().flatten().map_while(
        |NamedKey {
             path,
             descending,
             nulls_first,
         }| {
            let column = leaves
                .iter()
                .position(|leaf| leaf.path == path && leaf.max_repetition == 0)?;
            Some(SortKey {
                column,
                descending,
                nulls_first,
            })
        },
    );
    keys.collect()
}
