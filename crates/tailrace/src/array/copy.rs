//! Copies of batches that share no memory with the originals.

use arrow_array::cast::AsArray;
use arrow_array::{
    AnyDictionaryArray, Array, ArrayRef, RecordBatch, RecordBatchOptions, make_array,
};
use arrow_data::ArrayData;
use arrow_data::transform::MutableArrayData;
use arrow_schema::DataType;

use super::types::children;
use crate::error::Result;

/// Gives the values that the copy of a dictionary array is to have, which must be of the same length.
type DictionaryValues<'a> = &'a mut dyn FnMut(&dyn AnyDictionaryArray) -> Result<ArrayRef>;

/// Copies the bytes that the rows of `batch` use. `values` is called for each dictionary in turn.
pub fn copy_batch(batch: &RecordBatch, values: DictionaryValues<'_>) -> Result<RecordBatch> {
    let columns = batch
        .columns()
        .iter()
        .map(|column| copy_array(column, values));
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(
        batch.schema(),
        columns.collect::<Result<_>>()?,
        &options,
    )?)
}

/// Like [`copy_batch`], for one array.
pub fn copy_array(array: &dyn Array, values: DictionaryValues<'_>) -> Result<ArrayRef> {
    let data = array.to_data();
    let mut copy = MutableArrayData::try_new(vec![&data], false, data.len())?;
    copy.try_extend(0, 0, data.len())?;
    unshare(copy.freeze(), values).map(make_array)
}

/// Replaces what `MutableArrayData` leaves shared: the long strings of views, and dictionaries' values.
fn unshare(data: ArrayData, values: DictionaryValues<'_>) -> Result<ArrayData> {
    let children = match data.data_type() {
        DataType::Utf8View => return Ok(make_array(data).as_string_view().gc().into_data()),
        DataType::BinaryView => return Ok(make_array(data).as_binary_view().gc().into_data()),
        DataType::Dictionary(..) => {
            let array = make_array(data);
            let dictionary = array.as_any_dictionary();
            return Ok(dictionary.with_values(values(dictionary)?).to_data());
        }
        other if !shares_memory(other) => return Ok(data),
        _ => data
            .child_data()
            .iter()
            .map(|child| unshare(child.clone(), values))
            .collect::<Result<_>>()?,
    };
    let data = data.into_builder().child_data(children);
    Ok(data.build()?)
}

fn shares_memory(data_type: &DataType) -> bool {
    matches!(
        data_type,
        DataType::Utf8View | DataType::BinaryView | DataType::Dictionary(..)
    ) || children(data_type)
        .iter()
        .any(|child| shares_memory(child.data_type()))
}
