//! Runs a program's operations over encoded records. This is where reading spends its time.

use arrow_array::types::{Decimal128Type, Decimal256Type, DecimalType};
use arrow_buffer::{IntervalMonthDayNano, i256};

use super::column::{Column, too_large};
use super::layout::{Form, Layout};
use super::program::{Action, Digits, Items, Op, Rare};
use super::skip::{Skipper, no_such_branch};
use crate::error::{Error, Result, error};
use crate::format::avro::binary::{
    corrupt, extend_sign, overrun, parse_uuid, take, take_array, take_bytes, take_item_count,
    take_long, take_size, trim_sign,
};
use crate::kernel::varint::VarintOps;
use crate::settings::limits::Limit;

pub(super) struct Machine<'a, S> {
    pub(super) varints: S,
    pub(super) layout: &'a Layout,
    /// The bytes and items made out of next to no input: nulls, defaults and empty items.
    pub(super) conjured: u64,
    /// Once `conjured` passes this, the record at hand is the last.
    pub(super) allowance: u64,
}

impl<S: VarintOps> Machine<'_, S> {
    /// Decodes from 1 to `most` records, and stops once no more than `keep` bytes are left.
    pub(super) fn records<'i>(
        &mut self,
        ops: &[Op],
        columns: &mut [Column],
        input: &'i [u8],
        most: usize,
        keep: Option<usize>,
    ) -> Result<(usize, &'i [u8])> {
        let min_left = keep.map_or(0, |keep| keep + 1);
        self.varints.enter(
            #[inline(always)]
            move || {
                let (mut input, mut done) = (input, 0);
                loop {
                    self.once(ops, columns, &mut input)?;
                    done += 1;
                    if done == most || input.len() < min_left || self.conjured > self.allowance {
                        return Ok((done, input));
                    }
                }
            },
        )
    }

    /// Runs `ops` once, in a call of its own.
    #[inline(always)]
    fn nested<'i>(
        &mut self,
        ops: &[Op],
        columns: &mut [Column],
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
    fn once(&mut self, ops: &[Op], columns: &mut [Column], input: &mut &[u8]) -> Result<()> {
        let mut ops = ops.iter();
        while let Some(op) = ops.next() {
            match self.step(op, columns, input) {
                Ok(true) => {}
                Ok(false) => ops = ops.as_slice()[op.span as usize..].iter(),
                Err(error) => return Err(self.layout.blame(error, op.slot as usize)),
            }
        }
        Ok(())
    }

    /// Gives whether there was a value rather than a null.
    #[inline(always)]
    fn step(&mut self, op: &Op, columns: &mut [Column], input: &mut &[u8]) -> Result<bool> {
        let (varints, slot) = (self.varints, op.slot as usize);
        if let Some(present) = op.present {
            match input.split_first() {
                Some((byte, rest)) if *byte == present => *input = rest,
                _ => match take_size(varints, input)? {
                    2.. => return Err(no_such_branch()),
                    branch if branch == usize::from(present / 2) => {}
                    _ => return self.null(columns, slot).map(|()| false),
                },
            }
        }
        let column = &mut columns[slot];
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
            Action::Bytes => column.push_bytes(varints, input)?,
            Action::Decimal { digits, most } => column
                .values
                .push(take_decimal(varints, *digits, *most, input)?),
            Action::Enum(keys) => match keys.get(take_size(varints, input)?) {
                Some(key @ 0..) => column.values.push(*key),
                other => return Err(bad_symbol(other.is_some())),
            },
            Action::Struct => column.count += 1,
            Action::List(items) => *input = self.list(items, slot, columns, input)?,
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
            Action::Rare(rare) => *input = self.rare(rare, slot, columns, input)?,
        }
        Ok(true)
    }

    #[inline(always)]
    fn list<'i>(
        &mut self,
        items: &Items,
        slot: usize,
        columns: &mut [Column],
        input: &'i [u8],
    ) -> Result<&'i [u8]> {
        self.varints.enter(
            #[inline(always)]
            move || {
                let mut input = input;
                let mut end = columns[slot].count as u64;
                loop {
                    let (count, _) = take_item_count(self.varints, &mut input)?;
                    if count == 0 {
                        break;
                    }
                    if items.are_weightless {
                        self.conjure(count)?;
                    } else if count > input.len() as u64 {
                        return Err(overrun());
                    }
                    end += count;
                    if end > i32::MAX as u64 {
                        return Err(too_large());
                    }
                    if let Some(width) = items.verbatim {
                        let values = take(&mut input, width.saturating_mul(count as usize))?;
                        columns[items.ops[0].slot as usize].values.extend(values);
                        continue;
                    }
                    for _ in 0..if items.ops.is_empty() { 0 } else { count } {
                        self.once(&items.ops, columns, &mut input)?;
                    }
                }
                columns[slot].count = end as usize;
                columns[slot].values.push(end as i32);
                Ok(input)
            },
        )
    }

    #[inline(never)]
    fn rare<'i>(
        &mut self,
        action: &Rare,
        slot: usize,
        columns: &mut [Column],
        mut rest: &'i [u8],
    ) -> Result<&'i [u8]> {
        let (varints, values, input) = (self.varints, &mut columns[slot].values, &mut rest);
        match action {
            Rare::Null => self.null(columns, slot)?,
            Rare::Fixed(size) => values.extend(take(input, *size)?),
            Rare::LongAsFloat => values.push(take_long(varints, input)? as f32),
            Rare::LongAsDouble => values.push(take_long(varints, input)? as f64),
            Rare::FloatAsDouble => values.push(f64::from(f32::from_le_bytes(take_array(input)?))),
            Rare::Decimal256(digits) => {
                let value = widen(take_digits(varints, *digits, input)?).map(i256::from_be_bytes);
                let value = value
                    .filter(|it| Decimal256Type::is_valid_decimal_precision(*it, digits.precision));
                values.push(value.ok_or_else(|| too_many_digits(digits.precision))?);
            }
            Rare::UuidText => {
                let uuid = parse_uuid(take_bytes(varints, input)?);
                values.extend(
                    &uuid
                        .ok_or_else(|| error!(Value, "a string of the type uuid is not a UUID"))?,
                );
            }
            Rare::Interval => {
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
                self.conjure(bytes.len() as u64 + 8)?;
                self.nested(ops, columns, bytes)?;
            }
            Rare::Skip(schema, id) => Skipper {
                schema,
                limits: &self.layout.limits,
            }
            .value(*id, input, 0)?,
            Rare::Fail(error) => return Err(error.clone()),
        }
        Ok(rest)
    }

    #[inline(always)]
    fn conjure(&mut self, amount: u64) -> Result<()> {
        self.conjured = self.conjured.saturating_add(amount);
        self.layout
            .limits
            .check(Limit::Items, self.conjured.saturating_sub(self.allowance))
            .map(drop)
    }

    /// Adds a null, or if the slot is not nullable, a value for a null parent to hide.
    #[inline(never)]
    fn null(&mut self, columns: &mut [Column], index: usize) -> Result<()> {
        let slots = &self.layout.slots;
        let (slot, column) = (&slots[index], &mut columns[index]);
        match slot.form {
            Form::Nothing => return Ok(()),
            Form::Union => {
                let child = slot
                    .children
                    .iter()
                    .position(|it| slots[*it].form == Form::Nothing)
                    .unwrap_or(0);
                column.values.push(child as i8);
                return self.null(columns, slot.children[child]);
            }
            Form::Fixed(width @ 9..) => self.conjure(width as u64)?,
            _ => {}
        }
        let position = column.push_filler(slot.form);
        // No key is valid in an empty dictionary.
        if slot.field.is_nullable() || slot.symbols.as_ref().is_some_and(|it| it.is_empty()) {
            column.mark_null(position);
        }
        if slot.form == Form::Struct {
            self.conjure(8 * slot.children.len() as u64)?;
            slot.children
                .iter()
                .try_for_each(|child| self.null(columns, *child))?;
        }
        Ok(())
    }
}

#[inline(always)]
fn take_digits<'i>(
    varints: impl VarintOps,
    digits: Digits,
    input: &mut &'i [u8],
) -> Result<&'i [u8]> {
    if digits.size == 0 {
        take_bytes(varints, input)
    } else {
        take(input, digits.size as usize)
    }
}

#[inline(always)]
fn take_decimal(
    varints: impl VarintOps,
    digits: Digits,
    most: u64,
    input: &mut &[u8],
) -> Result<i128> {
    if let Some([head, word @ ..]) = input.first_chunk::<9>() {
        // A negative or long length comes out over 8.
        let len = usize::from(head.rotate_right(1));
        if digits.size == 0 && (1..=8).contains(&len) {
            let value = i64::from_be_bytes(*word) >> (64 - 8 * len);
            if value.unsigned_abs() <= most {
                *input = &input[1 + len..];
                return Ok(value.into());
            }
        }
    }
    wide_decimal(take_digits(varints, digits, input)?, digits.precision)
}

#[inline(never)]
fn wide_decimal(bytes: &[u8], precision: u8) -> Result<i128> {
    let value = widen(bytes).map(i128::from_be_bytes);
    let value = value.filter(|it| Decimal128Type::is_valid_decimal_precision(*it, precision));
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
