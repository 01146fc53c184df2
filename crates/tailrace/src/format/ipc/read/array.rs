//! Builds valid arrays from one column's buffers.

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

use super::body::Body;
use super::dictionary::Lookup;
use super::plan::{Node, Plan, Span};
use super::swap::swapped;
use crate::array::{utf8, views};
use crate::codec::workers::Workers;
use crate::error::{Result, error};
use crate::format::ipc::message::Layout;
use crate::format::ipc::{corrupt, map_if_large};
use crate::settings::limits::Limit;

/// One message, and what is needed to read its columns.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    pub(super) plan: &'a Plan,
    pub(super) body: &'a Body,
    pub(super) dictionaries: Lookup<'a>,
    /// The bytes of the body and of the chosen buffers once decompressed.
    pub(super) bytes: usize,
}

impl Source<'_> {
    pub(super) fn column(self, node: &Node, span: Span, workers: &dyn Workers) -> Result<ArrayRef> {
        let decompressed = self.body.decompressed_len(&span) as usize;
        let buffers = map_if_large(decompressed, workers, span.buffers, |index| {
            self.body.buffer(index, workers)
        })?
        .into_iter();
        let mut reader = Reader {
            source: self,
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

    /// Limits a length that the message has too few bytes to back, as that of a null array.
    pub(super) fn length(self, claimed: u64) -> Result<usize> {
        if claimed / 8 <= self.bytes as u64 {
            return Ok(claimed as usize);
        }
        self.plan.limits.check(Limit::Items, claimed)
    }
}

struct Reader<'a> {
    source: Source<'a>,
    buffers: std::vec::IntoIter<Buffer>,
    next_node: usize,
    next_view: usize,
}

impl Reader<'_> {
    fn layout(&self) -> &Layout {
        &self.source.body.layout
    }

    fn array(&mut self, node: &Node) -> Result<ArrayRef> {
        let (len, null_count) = self.layout().node(self.next_node);
        self.next_node += 1;
        let len = self.source.length(len)?;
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
                self.nullable(node, len, nulls)
            }
        }
    }

    fn nullable(&mut self, node: &Node, len: usize, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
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
        let given = node.field.data_type();
        downcast_primitive! {
            &node.stored => (primitive),
            DataType::Boolean => Ok(Arc::new(BooleanArray::new(self.bits(len)?, nulls))),
            DataType::Utf8 => self.bytes::<Utf8Type>(given, len, nulls),
            DataType::LargeUtf8 => self.bytes::<LargeUtf8Type>(given, len, nulls),
            DataType::Binary => self.bytes::<BinaryType>(given, len, nulls),
            DataType::LargeBinary => self.bytes::<LargeBinaryType>(given, len, nulls),
            DataType::Utf8View => self.views::<StringViewType>(len, nulls),
            DataType::BinaryView => self.views::<BinaryViewType>(len, nulls),
            DataType::FixedSizeBinary(width) => {
                let values = self.sized(len.saturating_mul(*width as usize))?;
                shared(FixedSizeBinaryArray::try_new_with_len(*width, values, nulls, len))
            }
            DataType::Dictionary(keys, _) => downcast_integer! {
                keys.as_ref() => (dictionary),
                other => Err(error!(Corrupt, "a dictionary has keys of {other}")),
            },
            _ => self.nested(node, len, nulls),
        }
    }

    fn nested(&mut self, node: &Node, len: usize, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        let children = &node.children;
        match node.field.data_type() {
            DataType::List(item) => shared(ListArray::try_new(
                Arc::clone(item),
                self.offsets(len)?,
                self.child(&children[0])?,
                nulls,
            )),
            DataType::LargeList(item) => shared(LargeListArray::try_new(
                Arc::clone(item),
                self.offsets(len)?,
                self.child(&children[0])?,
                nulls,
            )),
            DataType::ListView(item) => self.list_view::<i32>(item, &children[0], len, nulls),
            DataType::LargeListView(item) => self.list_view::<i64>(item, &children[0], len, nulls),
            DataType::FixedSizeList(item, size) => {
                let values = self.child_of_len(&children[0], len.saturating_mul(*size as usize))?;
                shared(FixedSizeListArray::try_new_with_length(
                    Arc::clone(item),
                    *size,
                    values,
                    nulls,
                    len,
                ))
            }
            DataType::Map(field, sorted) => {
                let (offsets, entries) = (self.offsets(len)?, self.child(&children[0])?);
                shared(MapArray::try_new(
                    Arc::clone(field),
                    offsets,
                    entries.as_struct().clone(),
                    nulls,
                    *sorted,
                ))
            }
            DataType::Struct(fields) => {
                let columns = children.iter().map(|child| self.child_of_len(child, len));
                shared(StructArray::try_new_with_length(
                    fields.clone(),
                    columns.collect::<Result<_>>()?,
                    nulls,
                    len,
                ))
            }
            other => Err(error!(Unsupported, "the type {other} cannot be read")),
        }
    }

    fn child(&mut self, node: &Node) -> Result<ArrayRef> {
        self.array(node)
            .map_err(|cause| cause.in_column(node.field.name()))
    }

    fn child_of_len(&mut self, node: &Node, len: usize) -> Result<ArrayRef> {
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
    fn sized(&mut self, len: usize) -> Result<Buffer> {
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
        Ok(BooleanBuffer::new(self.sized(len.div_ceil(8))?, 0, len))
    }

    fn nulls(&mut self, len: usize, claimed: i64) -> Result<Option<NullBuffer>> {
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
        let buffer = self.sized(len.saturating_mul(size_of::<T>()))?;
        Ok(if self.source.plan.foreign_order {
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
        given: &DataType,
        len: usize,
        nulls: Option<NullBuffer>,
    ) -> Result<ArrayRef> {
        let (offsets, values) = (self.offsets::<T::Offset>(len)?, self.buffer());
        let array = match nulls {
            None => utf8::byte_array::<T>(offsets, values, None)?,
            Some(nulls) => utf8::byte_array(offsets.clone(), values.clone(), Some(nulls.clone()))
                .or_else(|_| without_hidden_bytes(offsets, values, nulls))?,
        };
        Ok(if *given == T::DATA_TYPE {
            Arc::new(array)
        } else {
            arrow_cast::cast(&array, given).map_err(corrupt)?
        })
    }

    fn views<T: ByteViewType>(
        &mut self,
        len: usize,
        nulls: Option<NullBuffer>,
    ) -> Result<ArrayRef> {
        let before = &self.layout().data_buffers_before[self.next_view..];
        let count = before[1] - before[0];
        self.next_view += 1;
        let views = self.scalars::<u128>(len, &T::DATA_TYPE)?;
        let data: Vec<_> = self.buffers.by_ref().take(count).collect();
        let array = match nulls {
            None => views::view_array::<T>(views, data, None)?,
            Some(nulls) => views::view_array(views.clone(), data.clone(), Some(nulls.clone()))
                .or_else(|_| {
                    // The format lets a null's view hold anything, and Arrow's arrays do not.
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
        child: &Node,
        len: usize,
        nulls: Option<NullBuffer>,
    ) -> Result<ArrayRef> {
        let (offsets, sizes) = (self.integers::<O>(len)?, self.integers::<O>(len)?);
        shared(GenericListViewArray::try_new(
            Arc::clone(item),
            offsets,
            sizes,
            self.child(child)?,
            nulls,
        ))
    }

    fn union(
        &mut self,
        node: &Node,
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
        shared(UnionArray::try_new(
            fields.clone(),
            type_ids,
            offsets,
            children.collect::<Result<_>>()?,
        ))
    }

    fn runs(&mut self, node: &Node, len: usize) -> Result<ArrayRef> {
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
        node: &Node,
        len: usize,
        nulls: Option<NullBuffer>,
    ) -> Result<ArrayRef> {
        let keys = self.primitive::<K>(&K::DATA_TYPE, len, nulls)?;
        let Source {
            plan, dictionaries, ..
        } = self.source;
        let index = node
            .dictionary
            .expect("the plan gives each dictionary field its dictionary");
        let values = match dictionaries(index, plan)? {
            Some(values) => values,
            None if keys.null_count() == len => {
                new_empty_array(plan.dictionaries[index].values.field.data_type())
            }
            None => return Err(error!(Corrupt, "the batch's dictionary is missing")),
        };
        let (zero, end) = (K::Native::default(), K::Native::from_usize(values.len()));
        let keys_fit = |end| {
            keys.values()
                .iter()
                .fold(true, |all, key| all & (zero <= *key) & (*key < end))
        };
        if end.is_some_and(keys_fit) {
            // SAFETY: every key was just checked to be a position in `values`.
            return Ok(Arc::new(unsafe {
                DictionaryArray::new_unchecked(keys, values)
            }));
        }
        shared(DictionaryArray::try_new(keys, values))
    }
}

fn shared(array: Result<impl Array + 'static, arrow_schema::ArrowError>) -> Result<ArrayRef> {
    Ok(Arc::new(array.map_err(corrupt)?))
}

/// The format lets any bytes lie under a null string, and Arrow's arrays do not.
fn without_hidden_bytes<T: ByteArrayType>(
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
