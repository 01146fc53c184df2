//! Runs a program's operations over encoded records. This is the hot loop of reading.

use arrow_array::types::{Decimal128Type, Decimal256Type, DecimalType};
use arrow_buffer::{IntervalMonthDayNano, i256};

use super::column::ColumnBuffers;
use super::column_tree::{BufferKind, ColumnTree};
use super::program::{Action, DecimalStorage, DecodeOp, ItemProgram, Rare};
use super::skip::{Skipper, no_such_branch};
use super::strings::too_large;
use crate::array::uuid::parse_uuid;
use crate::error::{Error, Result, error};
use crate::format::avro::binary::{
    corrupt, extend_sign, overrun, take, take_array, take_bytes, take_item_count, take_long,
    take_size, trim_sign,
};
use crate::kernel::varint::VarintOps;
use crate::settings::limits::Limit;

pub(super) struct Interpreter<'a, S> {
    pub(super) varints: S,
    pub(super) tree: &'a ColumnTree,
    /// Counts what is produced from next to no input: nulls, defaults and items of zero bytes. The
    /// input's size does not bound these.
    pub(super) zero_byte_items: u64,
    /// Decoding stops after the record in which `zero_byte_items` passes this.
    pub(super) allowance: u64,
}

impl<S: VarintOps> Interpreter<'_, S> {
    /// Decodes between 1 and `max_rows` records, and stops early once at most `keep` bytes are
    /// left. Returns the number of records and the rest of the input.
    pub(super) fn records<'i>(
        &mut self,
        ops: &[DecodeOp],
        columns: &mut [ColumnBuffers],
        input: &'i [u8],
        max_rows: usize,
        keep: Option<usize>,
    ) -> Result<(usize, &'i [u8])> {
        let min_left = keep.map_or(0, |keep| keep + 1);
        self.varints.enter(
            #[inline(always)]
            move || {
                let mut input = input;
                let mut done = 0;
                loop {
                    self.once(ops, columns, &mut input)?;
                    done += 1;
                    if done == max_rows
                        || input.len() < min_left
                        || self.zero_byte_items > self.allowance
                    {
                        return Ok((done, input));
                    }
                }
            },
        )
    }

    /// Runs `ops` once in a separate call, since inlining cannot recurse.
    #[inline(always)]
    fn nested<'i>(
        &mut self,
        ops: &[DecodeOp],
        columns: &mut [ColumnBuffers],
        input: &'i [u8],
    ) -> Result<&'i [u8]> {
        self.varints.enter(
            #[inline(always)]
            move || {
                let mut input = input;
                self.once(ops, columns, &mut input)?;
                Ok(input)
            },
        )
    }

    #[inline(always)]
    fn once(
        &mut self,
        ops: &[DecodeOp],
        columns: &mut [ColumnBuffers],
        input: &mut &[u8],
    ) -> Result<()> {
        let mut ops = ops.iter();
        while let Some(op) = ops.next() {
            match self.step(op, columns, input) {
                Ok(true) => {}
                Ok(false) => ops = ops.as_slice()[op.span as usize..].iter(),
                Err(error) => return Err(self.tree.name_column(error, op.node as usize)),
            }
        }
        Ok(())
    }

    /// Runs one operation. Returns `false` if the value was null.
    #[inline(always)]
    fn step(
        &mut self,
        op: &DecodeOp,
        columns: &mut [ColumnBuffers],
        input: &mut &[u8],
    ) -> Result<bool> {
        let varints = self.varints;
        let node = op.node as usize;
        if let Some(present) = op.present {
            match input.split_first() {
                Some((byte, rest)) if *byte == present => *input = rest,
                _ => match take_size(varints, input)? {
                    2.. => return Err(no_such_branch()),
                    branch if branch == usize::from(present / 2) => {}
                    _ => return self.null(columns, node).map(|()| false),
                },
            }
        }
        let column = &mut columns[node];
        match &op.action {
            Action::Boolean => match take_array(input)? {
                [value @ 0..=1] => column.values.push(value),
                _ => return Err(corrupt("a boolean is neither 0 nor 1")),
            },
            Action::Int => match i32::try_from(take_long(varints, input)?) {
                Ok(value) => column.values.push(value),
                Err(_) => return Err(corrupt("an int has more than 32 bits")),
            },
            Action::Long => column.values.push(take_long(varints, input)?),
            Action::Float => column.values.push(u32::from_le_bytes(take_array(input)?)),
            Action::Double => column.values.push(u64::from_le_bytes(take_array(input)?)),
            Action::Bytes => column.strings.push(varints, input)?,
            Action::Decimal { storage, max_value } => column
                .values
                .push(take_decimal(varints, *storage, *max_value, input)?),
            Action::Enum(keys) => match keys.get(take_size(varints, input)?) {
                Some(key @ 0..) => column.values.push(*key),
                other => return Err(bad_symbol(other.is_some())),
            },
            Action::Struct => column.count += 1,
            Action::List(items) => *input = self.list(items, node, columns, input)?,
            Action::Branch(arms) => {
                let ops = arms
                    .get(take_size(varints, input)?)
                    .ok_or_else(no_such_branch)?;
                *input = self.nested(ops, columns, input)?;
            }
            Action::Choose(type_id) => column.values.push(*type_id),
            Action::SkipNumber => _ = take_long(varints, input)?,
            Action::SkipBytes => _ = take_bytes(varints, input)?,
            Action::SkipFixed(size) => _ = take(input, *size)?,
            Action::Rare(rare) => *input = self.rare(rare, node, columns, input)?,
        }
        Ok(true)
    }

    /// Decodes the blocks of an array or map, up to the empty one (Avro specification, "Arrays").
    #[inline(always)]
    fn list<'i>(
        &mut self,
        items: &ItemProgram,
        node: usize,
        columns: &mut [ColumnBuffers],
        input: &'i [u8],
    ) -> Result<&'i [u8]> {
        self.varints.enter(
            #[inline(always)]
            move || {
                let mut input = input;
                let mut end = columns[node].count as u64;
                loop {
                    let (count, _) = take_item_count(self.varints, &mut input)?;
                    if count == 0 {
                        break;
                    }
                    if items.take_no_bytes {
                        self.count_zero_byte_items(count)?;
                    } else if count > input.len() as u64 {
                        return Err(overrun());
                    }
                    end += count;
                    if end > i32::MAX as u64 {
                        return Err(too_large());
                    }
                    if let Some(width) = items.verbatim {
                        let values = take(&mut input, width.saturating_mul(count as usize))?;
                        columns[items.ops[0].node as usize].values.extend(values);
                        continue;
                    }
                    for _ in 0..if items.ops.is_empty() { 0 } else { count } {
                        self.once(&items.ops, columns, &mut input)?;
                    }
                }
                columns[node].count = end as usize;
                columns[node].values.push(end as i32);
                Ok(input)
            },
        )
    }

    #[inline(never)]
    fn rare<'i>(
        &mut self,
        action: &Rare,
        node: usize,
        columns: &mut [ColumnBuffers],
        mut rest: &'i [u8],
    ) -> Result<&'i [u8]> {
        let varints = self.varints;
        let values = &mut columns[node].values;
        let input = &mut rest;
        match action {
            Rare::Null => self.null(columns, node)?,
            Rare::Fixed(size) => values.extend(take(input, *size)?),
            Rare::LongAsFloat => values.push(take_long(varints, input)? as f32),
            Rare::LongAsDouble => values.push(take_long(varints, input)? as f64),
            Rare::FloatAsDouble => values.push(f64::from(f32::from_le_bytes(take_array(input)?))),
            Rare::Decimal256(storage) => {
                let value =
                    widen(take_decimal_bytes(varints, *storage, input)?).map(i256::from_be_bytes);
                let value = value.filter(|value| {
                    Decimal256Type::is_valid_decimal_precision(*value, storage.precision)
                });
                values.push(value.ok_or_else(|| too_many_digits(storage.precision))?);
            }
            Rare::UuidText => {
                let uuid = parse_uuid(take_bytes(varints, input)?);
                values.extend(
                    &uuid
                        .ok_or_else(|| error!(Value, "a string of the type uuid is not a UUID"))?,
                );
            }
            Rare::Duration => {
                let mut part = || take_array(input).map(u32::from_le_bytes);
                let (Ok(months), Ok(days), millis) =
                    (part()?.try_into(), part()?.try_into(), part()?)
                else {
                    return Err(error!(
                        Value,
                        "a duration has more months or days than Arrow can hold"
                    ));
                };
                values.push(IntervalMonthDayNano::new(
                    months,
                    days,
                    i64::from(millis) * 1_000_000,
                ));
            }
            Rare::Default(bytes, ops) => {
                self.count_zero_byte_items(bytes.len() as u64 + 8)?;
                self.nested(ops, columns, bytes)?;
            }
            Rare::Skip(schema, id) => Skipper {
                schema,
                limits: &self.tree.limits,
            }
            .value(*id, input, 0)?,
            Rare::Fail(error) => return Err(error.clone()),
        }
        Ok(rest)
    }

    #[inline(always)]
    fn count_zero_byte_items(&mut self, amount: u64) -> Result<()> {
        self.zero_byte_items = self.zero_byte_items.saturating_add(amount);
        self.tree
            .limits
            .check(
                Limit::Items,
                self.zero_byte_items.saturating_sub(self.allowance),
            )
            .map(drop)
    }

    /// Appends a null. A column that is not nullable gets a placeholder, which its null parent
    /// hides.
    #[inline(never)]
    fn null(&mut self, columns: &mut [ColumnBuffers], index: usize) -> Result<()> {
        let nodes = &self.tree.nodes;
        let node = &nodes[index];
        let column = &mut columns[index];
        match node.buffer_kind {
            BufferKind::Null => return Ok(()),
            BufferKind::Union => {
                let child = node
                    .children
                    .iter()
                    .position(|child| nodes[*child].buffer_kind == BufferKind::Null)
                    .unwrap_or(0);
                column.values.push(child as i8);
                return self.null(columns, node.children[child]);
            }
            BufferKind::Fixed(width @ 9..) => self.count_zero_byte_items(width as u64)?,
            _ => {}
        }
        let position = column.push_placeholder(node.buffer_kind);
        // An empty dictionary has no valid key.
        if node.field.is_nullable()
            || node
                .symbols
                .as_ref()
                .is_some_and(|symbols| symbols.is_empty())
        {
            column.mark_null(position);
        }
        if node.buffer_kind == BufferKind::Struct {
            self.count_zero_byte_items(8 * node.children.len() as u64)?;
            node.children
                .iter()
                .try_for_each(|child| self.null(columns, *child))?;
        }
        Ok(())
    }
}

#[inline(always)]
fn take_decimal_bytes<'i>(
    varints: impl VarintOps,
    storage: DecimalStorage,
    input: &mut &'i [u8],
) -> Result<&'i [u8]> {
    if storage.size == 0 {
        take_bytes(varints, input)
    } else {
        take(input, storage.size as usize)
    }
}

#[inline(always)]
fn take_decimal(
    varints: impl VarintOps,
    storage: DecimalStorage,
    max_value: u64,
    input: &mut &[u8],
) -> Result<i128> {
    if let Some([head, word @ ..]) = input.first_chunk::<9>() {
        // This undoes the zig-zag. A negative or multi-byte length gives more than 8.
        let len = usize::from(head.rotate_right(1));
        if storage.size == 0 && (1..=8).contains(&len) {
            let value = i64::from_be_bytes(*word) >> (64 - 8 * len);
            if value.unsigned_abs() <= max_value {
                *input = &input[1 + len..];
                return Ok(value.into());
            }
        }
    }
    wide_decimal(
        take_decimal_bytes(varints, storage, input)?,
        storage.precision,
    )
}

#[inline(never)]
fn wide_decimal(bytes: &[u8], precision: u8) -> Result<i128> {
    let value = widen(bytes).map(i128::from_be_bytes);
    let value = value.filter(|value| Decimal128Type::is_valid_decimal_precision(*value, precision));
    value.ok_or_else(|| too_many_digits(precision))
}

fn widen<const N: usize>(bytes: &[u8]) -> Option<[u8; N]> {
    let mut wide = [0; N];
    extend_sign(
        if bytes.len() > N {
            trim_sign(bytes)
        } else {
            bytes
        },
        &mut wide,
    )?;
    Some(wide)
}

#[cold]
fn too_many_digits(precision: u8) -> Error {
    error!(
        Value,
        "a decimal has more than the {precision} digits of its type"
    )
}

#[cold]
fn bad_symbol(was_written: bool) -> Error {
    if was_written {
        return error!(
            Schema,
            "a symbol was written that the reader schema's enum lacks, and that enum has no default"
        );
    }
    corrupt("a value names a symbol that its enum does not have")
}
