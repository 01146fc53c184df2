//! The values of a column of fixed width.

use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, NullArray, make_array};
use arrow_buffer::{ArrowNativeType, BooleanBuffer, Buffer, i256};
use arrow_data::ArrayData;
use arrow_schema::DataType;

use super::Validity;
use super::target::{NARROW_DIGITS, Target};
use crate::array::types::value_type;
use crate::error::Result;
use crate::schema::inference::Spelling;

pub(super) struct Fixed {
    pub(super) target: Target,
    pub(super) spelling: Spelling,
    /// Each value in 64 bits, whatever its type's width.
    values: Vec<i64>,
    /// The values instead, for a decimal that needs more.
    wide: Vec<i256>,
    validity: Validity,
    /// The words of eight bytes that the longest of the last numbers took.
    pub(super) words: usize,
}

impl Fixed {
    pub(super) fn new(target: Target, spelling: Spelling, rows: usize) -> Self {
        let mut fixed = Self {
            target,
            spelling,
            values: Vec::new(),
            wide: Vec::new(),
            validity: Validity::default(),
            words: 1,
        };
        match fixed.is_wide() {
            true => fixed.wide.reserve_exact(rows),
            false => fixed.values.reserve_exact(rows),
        }
        fixed
    }

    fn is_wide(&self) -> bool {
        matches!(self.target, Target::Decimal { precision, .. } if precision > NARROW_DIGITS)
    }

    /// `valid` has a bit for each value, and may have more.
    #[inline(always)]
    pub(super) fn append(&mut self, values: &[i64], valid: u64) {
        match self.is_wide() {
            true => self.wide.extend(values.iter().copied().map(i256::from)),
            false => self.values.extend_from_slice(values),
        }
        let mask = u64::MAX.checked_shr(64 - values.len() as u32).unwrap_or(0);
        self.validity.push_bits(valid & mask, values.len());
    }

    /// `None` is a null.
    pub(super) fn push(&mut self, stored: Option<i256>) {
        self.validity.push_bits(stored.is_some().into(), 1);
        match (stored.unwrap_or_default(), self.is_wide()) {
            (stored, true) => self.wide.push(stored),
            (stored, false) => self.values.push(stored.as_i128() as i64),
        }
    }

    pub(super) fn clear(&mut self) {
        self.values.clear();
        self.wide.clear();
        self.validity = Validity::default();
    }

    /// An array of the type that holds the values of `data_type`.
    pub(super) fn finish(self, data_type: &DataType) -> Result<ArrayRef> {
        fn narrowed<T: ArrowNativeType>(values: &[i64], narrow: impl Fn(i64) -> T) -> Buffer {
            Buffer::from_vec(values.iter().map(|value| narrow(*value)).collect())
        }
        let is_wide = self.is_wide();
        let Self {
            mut values,
            mut wide,
            ..
        } = self;
        let (data_type, nulls) = (value_type(data_type), self.validity.finish());
        let len = values.len() + wide.len();
        let buffer = match (self.target, data_type.primitive_width()) {
            (Target::Null, _) => return Ok(Arc::new(NullArray::new(len))),
            (Target::Boolean, _) => {
                let bits = BooleanBuffer::collect_bool(len, |index| values[index] != 0);
                return Ok(Arc::new(BooleanArray::new(bits, nulls)));
            }
            (_, Some(16)) if is_wide => Buffer::from_iter(wide.iter().map(|it| it.as_i128())),
            _ if is_wide => {
                wide.shrink_to_fit();
                Buffer::from_vec(wide)
            }
            (_, Some(1)) => narrowed(&values, |value| value as i8),
            (_, Some(2)) => narrowed(&values, |value| value as i16),
            (_, Some(4)) => narrowed(&values, |value| value as i32),
            (_, Some(16)) => narrowed(&values, i128::from),
            (_, Some(32)) => narrowed(&values, i256::from),
            _ => {
                values.shrink_to(len + len / 8);
                Buffer::from_vec(values)
            }
        };
        let data = ArrayData::builder(data_type.clone()).len(len);
        Ok(make_array(data.add_buffer(buffer).nulls(nulls).build()?))
    }
}
