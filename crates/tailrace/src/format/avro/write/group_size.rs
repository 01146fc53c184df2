//! Decides how many rows make a group: a run of blocks that one thread encodes.

use arrow_array::cast::AsArray;
use arrow_array::{Array, RecordBatch, downcast_run_array};
use arrow_schema::DataType;

use crate::array::size::{array_bytes, rows_bytes, rows_within};
use crate::codec::encoder::{Cut, Then};

/// Rows are encoded once this many bytes of them are waiting.
const MAX_WAITING_BYTES: usize = 1 << 20;

/// Measures rows by their size in Arrow, which is seldom much less than their size in Avro.
pub(crate) struct GroupSizer {
    group_bytes: usize,
    taken: usize,
    waiting: usize,
}

impl GroupSizer {
    pub(crate) fn new(group_bytes: usize) -> Self {
        Self {
            group_bytes,
            taken: 0,
            waiting: 0,
        }
    }

    pub(super) fn open_group(&mut self) {
        self.taken = 0;
        self.waiting = 0;
    }

    pub(crate) fn cut(&mut self, batch: &RecordBatch) -> Cut {
        let room = self.group_bytes.saturating_sub(self.taken);
        // Each row counts as at least a byte, so that no block has more zero-byte records than a
        // reader accepts.
        let extra = 1 + batch
            .columns()
            .iter()
            .map(|column| repeated_bytes(column))
            .fold(0, usize::saturating_add);
        let rows = rows_within(batch, room)
            .min(room / extra)
            .max(usize::from(self.taken == 0));
        let bytes = rows_bytes(batch, 0..rows).max(rows.saturating_mul(extra));
        self.taken += bytes;
        self.waiting += bytes;
        let then = if rows < batch.num_rows() || self.taken >= self.group_bytes {
            Then::EndGroup
        } else if self.waiting >= MAX_WAITING_BYTES {
            self.waiting = 0;
            Then::Encode
        } else {
            Then::Wait
        };
        Cut { rows, then }
    }
}

/// The average bytes per row of dictionary and run-end values, which Arrow stores once and Avro
/// repeats.
fn repeated_bytes(array: &dyn Array) -> usize {
    let each = |values: &dyn Array| {
        array_bytes(values, 0..values.len()) / values.len().max(1) + repeated_bytes(values)
    };
    let items = |values: &dyn Array, count: usize| {
        repeated_bytes(values)
            .saturating_mul(count)
            .div_ceil(array.len().max(1))
    };
    match array.data_type() {
        DataType::Dictionary(..) => each(array.as_any_dictionary().values()),
        DataType::RunEndEncoded(..) => downcast_run_array!(array => each(array.values()), _ => 0),
        DataType::Struct(_) => array
            .as_struct()
            .columns()
            .iter()
            .map(|column| repeated_bytes(column))
            .sum(),
        DataType::List(_) => {
            let list = array.as_list::<i32>();
            items(
                list.values(),
                (list.offsets()[list.len()] - list.offsets()[0]) as usize,
            )
        }
        DataType::LargeList(_) => {
            let list = array.as_list::<i64>();
            items(
                list.values(),
                (list.offsets()[list.len()] - list.offsets()[0]) as usize,
            )
        }
        DataType::Map(..) => {
            let map = array.as_map();
            items(
                map.entries(),
                (map.offsets()[map.len()] - map.offsets()[0]) as usize,
            )
        }
        DataType::FixedSizeList(..) => {
            let values = array.as_fixed_size_list().values();
            items(values, values.len())
        }
        _ => 0,
    }
}
