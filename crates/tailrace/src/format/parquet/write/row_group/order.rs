//! Checks that a row group is in the order that its `sorting_columns` will claim.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_cast::cast;
use arrow_cmp::make_comparator;
use arrow_schema::{DataType, SortOptions};

use crate::array::types::value_type;
use crate::error::{Result, error};
use crate::format::parquet::schema::from_arrow::{ArrowLeaf, PathStep};
use crate::format::parquet::write::plan::WritePlan;

#[derive(Default)]
pub(super) struct OrderCheck {
    /// The sorting columns of the last row so far.
    last: Vec<ArrayRef>,
}

impl OrderCheck {
    pub(super) fn add(&mut self, plan: &WritePlan, batch: &RecordBatch) -> Result<()> {
        let keys = plan.footer.sorting_columns.iter();
        let columns = keys.map(|key| sort_values(&plan.columns[key.column].leaf, batch));
        let columns: Vec<_> = columns.collect::<Result<_>>()?;
        if columns.is_empty() {
            return Ok(());
        }
        if !self.last.is_empty() {
            check(plan, &self.last, &columns, [(0, 0)])?;
        }
        let rows = batch.num_rows();
        check(
            plan,
            &columns,
            &columns,
            (1..rows).map(|row| (row - 1, row)),
        )?;
        self.last = columns
            .iter()
            .map(|column| column.slice(rows - 1, 1))
            .collect();
        Ok(())
    }
}

/// Fails if, for some pair, the row of `earlier` must come after the row of `later`.
fn check(
    plan: &WritePlan,
    earlier: &[ArrayRef],
    later: &[ArrayRef],
    pairs: impl IntoIterator<Item = (usize, usize)>,
) -> Result<()> {
    let mut comparators = Vec::new();
    for ((key, earlier), later) in plan.footer.sorting_columns.iter().zip(earlier).zip(later) {
        let options = SortOptions::new(key.descending, key.nulls_first);
        comparators.push((key.column, make_comparator(earlier, later, options)?));
    }
    for (earlier, later) in pairs {
        let mut orders = comparators
            .iter()
            .map(|(column, compare)| (*column, compare(earlier, later)));
        if let Some((column, Ordering::Greater)) = orders.find(|(_, order)| order.is_ne()) {
            let error = error!(
                Value,
                "the rows are not in the order that `parquet.sorted-by` states"
            );
            return Err(error.in_column(&plan.columns[column].name()));
        }
    }
    Ok(())
}

/// One plain value for each row, which is null under a null struct.
fn sort_values(leaf: &ArrowLeaf, batch: &RecordBatch) -> Result<ArrayRef> {
    let plain = |array: &ArrayRef| cast(array, value_type(array.data_type()));
    let mut array = plain(batch.column(leaf.column))?;
    for step in &leaf.steps {
        if let PathStep::Child(index) = step {
            array = plain(&array.as_struct().flatten().1[*index])?;
        }
    }
    if !array.data_type().is_floating() {
        return Ok(array);
    }
    // As in SQL, the two zeros are equal, and every NaN is the greatest value.
    let floats = cast(&array, &DataType::Float64)?;
    let canonical = |value: f64| {
        if value.is_nan() {
            f64::NAN
        } else {
            value + 0.0
        }
    };
    Ok(Arc::new(
        floats
            .as_primitive::<Float64Type>()
            .unary::<_, Float64Type>(canonical),
    ))
}
