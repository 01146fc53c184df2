//! Copies of batches whose memory belongs to the caller.

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions, make_array};
use arrow_data::transform::MutableArrayData;
use tailrace::arrow_schema::ArrowError;

/// A batch made from NumPy or pandas shares their memory, which the caller may fill again while
/// the batch still waits to be encoded.
pub(crate) fn copy_batch(batch: &RecordBatch) -> Result<RecordBatch, ArrowError> {
    let columns = batch.columns().iter().map(copy_array);
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    RecordBatch::try_new_with_options(batch.schema(), columns.collect::<Result<_, _>>()?, &options)
}

/// A dictionary's values and the long strings of views stay shared: one slice may use little of them.
fn copy_array(array: &ArrayRef) -> Result<ArrayRef, ArrowError> {
    let data = array.to_data();
    let mut copy = MutableArrayData::try_new(vec![&data], false, data.len())?;
    copy.try_extend(0, 0, data.len())?;
    Ok(make_array(copy.freeze()))
}
