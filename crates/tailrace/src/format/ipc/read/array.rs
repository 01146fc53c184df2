//! Builds validated arrays from one column's buffers, which come in the order of the Columnar
//! Format's "Buffer Listing for Each Layout".

use std::sync::Arc;

use arrow_array::builder::GenericByteBuilder;
use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::*;
use arrow_buffer::{
    ArrowNativeType, BooleanBuffer, Buffer, NullBuffer, OffsetBuffer, ScalarBuffer,
};
use arrow_data::ArrayData;
use arrow_schema::{DataType, FieldRef, UnionFields, UnionMode};

use super::body::MessageBody;
use super::byte_order::swapped;
use super::dictionary::DictionaryLookup;
use super::plan::{BatchPlan, ColumnSpan, FieldPlan};
use crate::array::{utf8, views};
use crate::codec::workers::Workers;
use crate::error::{Result, error};
use crate::format::ipc::batch_layout::BatchLayout;
use crate::format::ipc::parallel::map_if_large;
use crate::format::ipc::verify::corrupt;
use crate::kernel::cpu::vectorised;
use crate::schema::type_name::TypeName;
use crate::settings::limits::Limit;

/// Reads the columns of one record batch or dictionary message.
#[derive(Clone, Copy)]
pub(super) struct ColumnReader<'a> {
    pub(super) plan: &'a BatchPlan,
    pub(super) body: &'a MessageBody,
    pub(super) dictionaries: DictionaryLookup<'a>,
    /// The size of the body, plus that of the selected buffers once decompressed.
    pub(super) bytes: usize,
}

impl ColumnReader<'_> {
    pub(super) fn column(
        self,
        node: &FieldPlan,
        span: ColumnSpan,
        workers: &dyn Workers,
    ) -> Result<ArrayRef> {
        let decompressed = self.body.decompressed_len(&span) as usize;
        let buffers = map_if_large(decompressed, workers, span.buffers, |index| {
            self.body.buffer(index, workers)
        })?
        .into_iter();
        let mut reader = ArrayReader {
            columns: self,
            buffers,
            next_node: span.nodes.start,
            next_view: span.views,
        };
        let rows = self.body.layout.rows;
        match reader.array(node)? {
            array if array.len() == rows => Ok(array),
            array => Err(error!(
                Corrupt,
                "{} values in a batch of {rows} rows",
                array.len()
            )),
        }
    }

    /// Checks an array length from the input. A length of more than one row for each bit of the
    /// message, as a null array may have, is subject to [`Limit::Items`].
    pub(super) fn check_len(self, claimed: u64) -> Result<usize> {
        if claimed / 8 <= self.bytes as u64 {
            return Ok(claimed as usize);
        }
        self.plan.limits.check(Limit::Items, claimed)
    }
}

/// Consumes the field nodes and buffers of one column in order.
struct ArrayReader<'a> {
    columns: ColumnReader<'a>,
    buffers: std::vec::IntoIter<Buffer>,
    next_node: usize,
    next_view: usize,
}

impl ArrayReader<'_> {
    fn layout(&self) -> &BatchLayout {
        &self.columns.body.layout
    }

    fn array(&mut self, node: &FieldPlan) -> Result<ArrayRef> {
        let (len, null_count) = self.layout().node(self.next_node);
        self.next_node += 1;
        let len = self.columns.check_len(len)?;
        match node.field.data_type() {
            DataType::Null => Ok(Arc::new(NullArray::new(len))),
            DataType::RunEndEncoded(..) => self.runs(node, len),
            DataType::Union(fields, mode) => {
                if self.layout().unions_have_validity && self.nulls(len, null_count)?.is_some() {
                    return Err(error!(
                        Unsupported,
                        "a union from before Arrow 1.0 has nulls of its own"
                    ));
                }
                self.union(node, fields, *mode, len)
            }
            _ => {
                let nulls = self.nulls(len, null_count)?;
                self.values(node, len, nulls)
            }
        }
    }

    fn values(
        &mut self,
        node: &FieldPlan,
        len: usize,
        nulls: Option<NullBuffer>,
    ) -> Result<ArrayRef> {
        macro_rules! primitive {
            ($type:ty) => {
                Ok(Arc::new(self.primitive::<$type>(
                    &node.stored,
                    len,
                    nulls,
                )?))
            };
        }
        macro_rules! dictionary {
            ($type:ty) => {
                self.dictionary::<$type>(node, len, nulls)
            };
        }
        let output_type = node.field.data_type();
        downcast_primitive! {
            &node.stored => (primitive),
            DataType::Boolean => Ok(Arc::new(BooleanArray::new(self.bits(len)?, nulls))),
            DataType::Utf8 => self.bytes::<Utf8Type>(output_type, len, nulls),
            DataType::LargeUtf8 => self.bytes::<LargeUtf8Type>(output_type, len, nulls),
            DataType::Binary => self.bytes::<BinaryType>(output_type, len, nulls),
            DataType::LargeBinary => self.bytes::<LargeBinaryType>(output_type, len, nulls),
            DataType::Utf8View => self.views::<StringViewType>(len, nulls),
            DataType::BinaryView => self.views::<BinaryViewType>(len, nulls),
            DataType::FixedSizeBinary(width) => {
                let values = self.buffer_of_len(len.saturating_mul(*width as usize))?;
                into_array_ref(FixedSizeBinaryArray::try_new_with_len(*width, values, nulls, len))
            }
            DataType::Dictionary(keys, _) => downcast_integer! {
                keys.as_ref() => (dictionary),
                other => Err(error!(Corrupt, "a dictionary has keys of {}", TypeName(other))),
            },
            _ => self.nested(node, len, nulls),
        }
    }

    fn nested(
        &mut self,
        node: &FieldPlan,
        len: usize,
        nulls: Option<NullBuffer>,
    ) -> Result<ArrayRef> {
        let children = &node.children;
        match node.field.data_type() {
            DataType::List(item) => into_array_ref(ListArray::try_new(
                Arc::clone(item),
                self.offsets(len)?,
                self.child(&children[0])?,
                nulls,
            )),
            DataType::LargeList(item) => into_array_ref(LargeListArray::try_new(
                Arc::clone(item),
                self.offsets(len)?,
                self.child(&children[0])?,
                nulls,
            )),
            DataType::ListView(item) => self.list_view::<i32>(item, &children[0], len, nulls),
            DataType::LargeListView(item) => self.list_view::<i64>(item, &children[0], len, nulls),
            DataType::FixedSizeList(item, size) => {
                let values = self.child_of_len(&children[0], len.saturating_mul(*size as usize))?;
                into_array_ref(FixedSizeListArray::try_new_with_length(
                    Arc::clone(item),
                    *size,
                    values,
                    nulls,
                    len,
                ))
            }
            DataType::Map(field, sorted) => {
                let offsets = self.offsets(len)?;
                let entries = self.child(&children[0])?;
                into_array_ref(MapArray::try_new(
                    Arc::clone(field),
                    offsets,
                    entries.as_struct().clone(),
                    nulls,
                    *sorted,
                ))
            }
            DataType::Struct(fields) => {
                let arrays = children.iter().map(|child| self.child_of_len(child, len));
                into_array_ref(StructArray::try_new_with_length(
                    fields.clone(),
                    arrays.collect::<Result<_>>()?,
                    nulls,
                    len,
                ))
            }
            other => Err(error!(
                Unsupported,
                "the type {} cannot be read",
                TypeName(other)
            )),
        }
    }

    fn child(&mut self, node: &FieldPlan) -> Result<ArrayRef> {
        self.array(node)
            .map_err(|cause| cause.in_column(node.field.name()))
    }

    fn child_of_len(&mut self, node: &FieldPlan, len: usize) -> Result<ArrayRef> {
        match self.child(node)? {
            child if child.len() == len => Ok(child),
            child if child.len() > len => Ok(child.slice(0, len)),
            child => Err(
                error!(Corrupt, "{} values where {len} are needed", child.len())
                    .in_column(node.field.name()),
            ),
        }
    }

    fn buffer(&mut self) -> Buffer {
        self.buffers
            .next()
            .expect("the layout was checked to have the schema's buffers")
    }

    /// The first `len` bytes of the next buffer.
    fn buffer_of_len(&mut self, len: usize) -> Result<Buffer> {
        match self.buffer() {
            buffer if buffer.len() == len => Ok(buffer),
            buffer if buffer.len() > len => Ok(buffer.slice_with_length(0, len)),
            buffer => Err(error!(
                Corrupt,
                "a buffer has {} bytes where {len} are needed",
                buffer.len()
            )),
        }
    }

    fn bits(&mut self, len: usize) -> Result<BooleanBuffer> {
        Ok(BooleanBuffer::new(
            self.buffer_of_len(len.div_ceil(8))?,
            0,
            len,
        ))
    }

    fn nulls(&mut self, len: usize, claimed: i64) -> Result<Option<NullBuffer>> {
        // Without nulls the bitmap may be omitted (Columnar Format, "Validity bitmaps").
        if claimed == 0 || (claimed < 0 && self.buffers.as_slice()[0].is_empty()) {
            self.buffer();
            return Ok(None);
        }
        let nulls = NullBuffer::new(self.bits(len)?);
        if claimed > 0 && claimed as usize != nulls.null_count() {
            return Err(error!(
                Corrupt,
                "{claimed} nulls are claimed, but the bitmap has {}",
                nulls.null_count()
            ));
        }
        Ok(Some(nulls))
    }

    /// The next buffer as `len` values, aligned and in this machine's byte order.
    fn scalars<T: ArrowNativeType>(
        &mut self,
        len: usize,
        data_type: &DataType,
    ) -> Result<ScalarBuffer<T>> {
        let buffer = self.buffer_of_len(len.saturating_mul(size_of::<T>()))?;
        Ok(if self.columns.plan.needs_byte_swap {
            swapped(&buffer, size_of::<T>(), data_type).into()
        } else if buffer.as_ptr().cast::<T>().is_aligned() {
            buffer.into()
        } else {
            Buffer::from(buffer.as_slice()).into()
        })
    }

    fn integers<T: ArrowNativeType>(&mut self, len: usize) -> Result<ScalarBuffer<T>> {
        self.scalars(len, &DataType::Int64)
    }

    fn offsets<O: OffsetSizeTrait>(&mut self, len: usize) -> Result<OffsetBuffer<O>> {
        if len == 0 {
            // Writers may leave out an empty array's one offset.
            self.buffer();
            return Ok(OffsetBuffer::new_empty());
        }
        utf8::offsets(self.integers(len.saturating_add(1))?)
    }

    fn primitive<T: ArrowPrimitiveType>(
        &mut self,
        data_type: &DataType,
        len: usize,
        nulls: Option<NullBuffer>,
    ) -> Result<PrimitiveArray<T>> {
        Ok(PrimitiveArray::new(self.scalars(len, data_type)?, nulls)
            .with_data_type(data_type.clone()))
    }

    fn bytes<T: ByteArrayType>(
        &mut self,
        output_type: &DataType,
        len: usize,
        nulls: Option<NullBuffer>,
    ) -> Result<ArrayRef> {
        let offsets = self.offsets::<T::Offset>(len)?;
        let values = self.buffer();
        let array = match nulls {
            None => utf8::byte_array::<T>(offsets, values, None)?,
            Some(nulls) => utf8::byte_array(offsets.clone(), values.clone(), Some(nulls.clone()))
                .or_else(|_| without_bytes_under_nulls(offsets, values, nulls))?,
        };
        Ok(if *output_type == T::DATA_TYPE {
            Arc::new(array)
        } else {
            arrow_cast::cast(&array, output_type).map_err(corrupt)?
        })
    }

    fn views<T: ByteViewType>(
        &mut self,
        len: usize,
        nulls: Option<NullBuffer>,
    ) -> Result<ArrayRef> {
        let before = &self.layout().variadic_offsets[self.next_view..];
        let count = before[1] - before[0];
        self.next_view += 1;
        let views = self.scalars::<u128>(len, &T::DATA_TYPE)?;
        let data: Vec<_> = self.buffers.by_ref().take(count).collect();
        let array = match nulls {
            None => views::view_array::<T>(views, data, None)?,
            Some(nulls) => views::view_array(views.clone(), data.clone(), Some(nulls.clone()))
                .or_else(|_| {
                    // A null slot may hold anything (Columnar Format, "Validity bitmaps"), but
                    // arrow-rs requires every view to be valid.
                    let cleared = views
                        .iter()
                        .zip(&nulls)
                        .map(|(view, valid)| if valid { *view } else { 0 });
                    views::view_array(cleared.collect(), data, Some(nulls))
                })?,
        };
        Ok(Arc::new(array))
    }

    fn list_view<O: OffsetSizeTrait>(
        &mut self,
        item: &FieldRef,
        child: &FieldPlan,
        len: usize,
        nulls: Option<NullBuffer>,
    ) -> Result<ArrayRef> {
        let offsets = self.integers::<O>(len)?;
        let sizes = self.integers::<O>(len)?;
        into_array_ref(GenericListViewArray::try_new(
            Arc::clone(item),
            offsets,
            sizes,
            self.child(child)?,
            nulls,
        ))
    }

    fn union(
        &mut self,
        node: &FieldPlan,
        fields: &UnionFields,
        mode: UnionMode,
        len: usize,
    ) -> Result<ArrayRef> {
        let type_ids = self.integers(len)?;
        let offsets = (mode == UnionMode::Dense)
            .then(|| self.integers(len))
            .transpose()?;
        let children = node.children.iter().map(|child| match mode {
            UnionMode::Dense => self.child(child),
            UnionMode::Sparse => self.child_of_len(child, len),
        });
        into_array_ref(UnionArray::try_new(
            fields.clone(),
            type_ids,
            offsets,
            children.collect::<Result<_>>()?,
        ))
    }

    fn runs(&mut self, node: &FieldPlan, len: usize) -> Result<ArrayRef> {
        let ends = self.child(&node.children[0])?;
        let values = self.child_of_len(&node.children[1], ends.len())?;
        let data = ArrayData::builder(node.field.data_type().clone()).len(len);
        Ok(make_array(
            data.child_data(vec![ends.to_data(), values.to_data()])
                .build()
                .map_err(corrupt)?,
        ))
    }

    #[allow(unsafe_code)]
    fn dictionary<K: ArrowDictionaryKeyType>(
        &mut self,
        node: &FieldPlan,
        len: usize,
        nulls: Option<NullBuffer>,
    ) -> Result<ArrayRef> {
        let keys = self.primitive::<K>(&K::DATA_TYPE, len, nulls)?;
        let plan = self.columns.plan;
        let index = node
            .dictionary
            .expect("the plan gives each dictionary field its dictionary");
        let values = match (self.columns.dictionaries)(index, plan)? {
            Some(values) => values,
            // The dictionary of an all-null column may come after the batch (Columnar Format, "IPC
            // Streaming Format").
            None if keys.null_count() == len => {
                new_empty_array(plan.dictionaries[index].values.field.data_type())
            }
            None => return Err(error!(Corrupt, "the batch's dictionary is missing")),
        };
        let zero = K::Native::default();
        let end = K::Native::from_usize(values.len());
        let keys_fit = |end| {
            vectorised(
                #[inline(always)]
                || {
                    let (mut least, mut most) = (zero, zero);
                    for &key in keys.values().iter() {
                        least = if key < least { key } else { least };
                        most = if key > most { key } else { most };
                    }
                    least == zero && most < end
                },
            )
        };
        if end.is_some_and(keys_fit) {
            // SAFETY: every key was just checked to be a position in `values`.
            return Ok(Arc::new(unsafe {
                DictionaryArray::new_unchecked(keys, values)
            }));
        }
        // Keys under nulls may be out of bounds, which this slower check allows.
        into_array_ref(DictionaryArray::try_new(keys, values))
    }
}

fn into_array_ref(
    array: Result<impl Array + 'static, arrow_schema::ArrowError>,
) -> Result<ArrayRef> {
    Ok(Arc::new(array.map_err(corrupt)?))
}

/// Rebuilds an array without the bytes under its nulls. Those may be anything (Columnar Format,
/// "Variable-size Binary Layout"), but arrow-rs requires them to be UTF-8.
fn without_bytes_under_nulls<T: ByteArrayType>(
    offsets: OffsetBuffer<T::Offset>,
    values: Buffer,
    nulls: NullBuffer,
) -> Result<GenericByteArray<T>> {
    let binary = utf8::byte_array::<GenericBinaryType<T::Offset>>(offsets, values, Some(nulls))?;
    let mut visible = GenericByteBuilder::<GenericBinaryType<T::Offset>>::new();
    visible.extend(&binary);
    let (offsets, values, nulls) = visible.finish().into_parts();
    utf8::byte_array(offsets, values, nulls)
}
