//! Converts filled column buffers to Arrow arrays.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{BinaryType, BinaryViewType, StringViewType, Utf8Type};
use arrow_array::{
    ArrayRef, BooleanArray, DictionaryArray, FixedSizeBinaryArray, Int32Array, ListArray, MapArray,
    NullArray, PrimitiveArray, StructArray, UnionArray, downcast_primitive,
};
use arrow_buffer::{BooleanBuffer, OffsetBuffer};
use arrow_schema::{ArrowError, DataType};

use super::column::ColumnBuffers;
use super::column_tree::ColumnTree;

/// Moves the buffers of the columns into arrays.
pub(super) struct ArrayFinisher<'a> {
    pub(super) tree: &'a ColumnTree,
    pub(super) columns: &'a mut [ColumnBuffers],
}

impl ArrayFinisher<'_> {
    pub(super) fn children(
        &mut self,
        node: usize,
        len: usize,
    ) -> Result<Vec<ArrayRef>, ArrowError> {
        self.tree.nodes[node]
            .children
            .iter()
            .map(|child| self.array(*child, len))
            .collect()
    }

    fn array(&mut self, index: usize, len: usize) -> Result<ArrayRef, ArrowError> {
        let array = self.unrebased(index, len)?;
        match self.tree.nodes[index].rebase {
            Some(rebase) => Ok(rebase
                .apply(array)
                .map_err(|cause| self.tree.name_column(cause, index))?),
            None => Ok(array),
        }
    }

    fn unrebased(&mut self, index: usize, len: usize) -> Result<ArrayRef, ArrowError> {
        let node = &self.tree.nodes[index];
        let column = &mut self.columns[index];
        let nulls = column.take_nulls(len);
        let items = column.count;
        let values = column.values.take();
        let data_type = node.field.data_type();
        macro_rules! primitive {
            ($native:ty) => {
                Arc::new(
                    PrimitiveArray::<$native>::try_new(values.into(), nulls)?
                        .with_data_type(data_type.clone()),
                )
            };
        }
        Ok(match (data_type, &node.symbols) {
            (DataType::Null, _) => Arc::new(NullArray::new(len)),
            (DataType::Boolean, _) => Arc::new(BooleanArray::new(
                BooleanBuffer::collect_bool(len, |row| values[row] != 0),
                nulls,
            )),
            (DataType::Binary, _) => column.strings.check::<BinaryType>()?.strings(nulls),
            (DataType::Utf8, _) => column.strings.check::<Utf8Type>()?.strings(nulls),
            (DataType::BinaryView, _) => column
                .strings
                .check::<BinaryType>()?
                .views::<BinaryViewType>(nulls),
            (DataType::Utf8View, _) => column
                .strings
                .check::<Utf8Type>()?
                .views::<StringViewType>(nulls),
            (DataType::FixedSizeBinary(width), _) => Arc::new(
                FixedSizeBinaryArray::try_new_with_len(*width, values, nulls, len)?,
            ),
            (DataType::Dictionary(..), Some(symbols)) => Arc::new(DictionaryArray::try_new(
                Int32Array::try_new(values.into(), nulls)?,
                Arc::clone(symbols),
            )?),
            (DataType::Struct(fields), _) => Arc::new(StructArray::try_new_with_length(
                fields.clone(),
                self.children(index, len)?,
                nulls,
                len,
            )?),
            (DataType::List(item), _) => {
                let items = self.array(node.children[0], items)?;
                Arc::new(ListArray::try_new(
                    Arc::clone(item),
                    OffsetBuffer::new(values.into()),
                    items,
                    nulls,
                )?)
            }
            (DataType::Map(entry, _), _) => {
                let entries = self.array(node.children[0], items)?.as_struct().clone();
                Arc::new(MapArray::try_new(
                    Arc::clone(entry),
                    OffsetBuffer::new(values.into()),
                    entries,
                    nulls,
                    false,
                )?)
            }
            (DataType::Union(fields, _), _) => {
                let mut counts = vec![0i32; fields.len()];
                let offsets = values.iter().map(|type_id| {
                    counts[usize::from(*type_id)] += 1;
                    counts[usize::from(*type_id)] - 1
                });
                let offsets = offsets.collect();
                let children = node
                    .children
                    .iter()
                    .zip(counts)
                    .map(|(child, len)| self.array(*child, len as usize));
                let children = children.collect::<Result<_, _>>()?;
                Arc::new(UnionArray::try_new(
                    fields.clone(),
                    values.into(),
                    Some(offsets),
                    children,
                )?)
            }
            _ => downcast_primitive! {
                data_type => (primitive),
                other => return Err(ArrowError::NotYetImplemented(format!("{other} from Avro"))),
            },
        })
    }
}
