//! Turns values as Parquet stores them into values as Arrow lays them out.

use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, NullArray, make_array};
use arrow_buffer::{ArrowNativeType, BooleanBuffer, Buffer, MutableBuffer, NullBuffer};
use arrow_data::ArrayData;
use arrow_schema::{ArrowError, DataType, IntervalUnit, TimeUnit};
use parquet::basic::{ConvertedType, Type as Physical};
use parquet::schema::types::ColumnDescriptor;

use crate::error::{Error, ErrorKind, Result, error};

const MILLIS_IN_DAY: i64 = 86_400_000;
const JULIAN_DAY_OF_1970: i128 = 2_440_588;

/// The width of a string or binary view.
pub(super) const VIEW: usize = 16;

/// What is done to each stored value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Change {
    None,
    /// A byte array becomes a view, and is checked to be UTF-8 if it is text.
    View {
        text: bool,
    },
    /// A little-endian integer changes width.
    Resize {
        unsigned: bool,
    },
    /// A big-endian integer of any length becomes a decimal.
    BigEndian,
    MillisToSeconds,
    DaysToMillis,
    Int96(TimeUnit),
    Interval(IntervalUnit),
}

/// How the values of one leaf column become Arrow's.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Conversion {
    pub(super) physical: Physical,
    pub(super) change: Change,
    /// The bytes of a stored value: 1 for a boolean, and 0 for a byte array.
    pub(super) stored: usize,
    /// The bytes of a converted value: 1 for a boolean.
    pub(super) width: usize,
}

impl Conversion {
    /// `data_type` is the type of the values, without any dictionary or run-end encoding.
    pub(crate) fn new(column: &ColumnDescriptor, data_type: &DataType) -> Self {
        use DataType as T;
        let physical = column.physical_type();
        let stored = match physical {
            Physical::BOOLEAN => 1,
            Physical::INT32 | Physical::FLOAT => 4,
            Physical::INT64 | Physical::DOUBLE => 8,
            Physical::INT96 => 12,
            Physical::BYTE_ARRAY => 0,
            Physical::FIXED_LEN_BYTE_ARRAY => column.type_length().max(0) as usize,
        };
        let is_integer = matches!(physical, Physical::INT32 | Physical::INT64);
        let in_millis = matches!(
            column.converted_type(),
            ConvertedType::TIME_MILLIS | ConvertedType::TIMESTAMP_MILLIS
        );
        let width = data_type.primitive_width().unwrap_or(stored);
        let change = match data_type {
            _ if data_type.is_decimal() && !is_integer => Change::BigEndian,
            _ if physical == Physical::BYTE_ARRAY => Change::View {
                text: data_type.is_string(),
            },
            T::Timestamp(unit, _) if physical == Physical::INT96 => Change::Int96(*unit),
            T::Timestamp(TimeUnit::Second, _) | T::Time32(TimeUnit::Second) if in_millis => {
                Change::MillisToSeconds
            }
            T::Date64 if physical == Physical::INT32 => Change::DaysToMillis,
            T::Interval(unit) if stored == 12 => Change::Interval(*unit),
            _ if is_integer && width != stored => Change::Resize {
                unsigned: data_type.is_unsigned_integer(),
            },
            _ => Change::None,
        };
        let width = match change {
            Change::None => stored,
            Change::View { .. } => VIEW,
            _ => width,
        };
        Self {
            physical,
            change,
            stored,
            width,
        }
    }

    pub(crate) fn gives_views(&self) -> bool {
        matches!(self.change, Change::View { .. })
    }

    /// Appends the one value in `plain`, which must not be a string or binary.
    pub(crate) fn push(&self, plain: &[u8], out: &mut MutableBuffer) -> Result<()> {
        match self.change {
            Change::BigEndian => big_endian(plain, self.width, out),
            _ if plain.len() == self.stored => self.extend(plain, out),
            _ => Err(error!(
                Corrupt,
                "a value has {} bytes instead of {}",
                plain.len(),
                self.stored
            )),
        }
    }

    /// Appends the values of a fixed width that lie end to end in `plain`.
    pub(super) fn extend(&self, plain: &[u8], out: &mut MutableBuffer) -> Result<()> {
        let (int, long) = (i32::from_le_bytes, i64::from_le_bytes);
        let fits = match (self.change, self.stored, self.width) {
            (Change::None | Change::View { .. }, ..) => {
                out.extend_from_slice(plain);
                true
            }
            // Some writers store a small unsigned number with its sign extended.
            (Change::Resize { unsigned }, 4, 1) => map(plain, out, |it| {
                (
                    int(it) as i8,
                    (-0x80..if unsigned { 0x100 } else { 0x80 }).contains(&int(it)),
                )
            }),
            (Change::Resize { unsigned }, 4, 2) => map(plain, out, |it| {
                (
                    int(it) as i16,
                    (-0x8000..if unsigned { 0x1_0000 } else { 0x8000 }).contains(&int(it)),
                )
            }),
            (Change::Resize { .. }, 4, 8) => map(plain, out, |it| (i64::from(int(it)), true)),
            (Change::Resize { .. }, 4, 16) => map(plain, out, |it| (i128::from(int(it)), true)),
            (Change::Resize { .. }, 8, 16) => map(plain, out, |it| (i128::from(long(it)), true)),
            (Change::Resize { .. }, stored, width) => {
                return plain.chunks_exact(stored).try_for_each(|value| {
                    let mut reversed = [0; 8];
                    reversed[..stored].copy_from_slice(value);
                    reversed.reverse();
                    big_endian(&reversed[8 - stored..], width, out)
                });
            }
            (Change::BigEndian, stored @ 1..=16, 16) => {
                // Each load runs on into the next values, which the shift drops.
                let windows = plain.windows(16).step_by(stored);
                let rest = &plain[windows.len() * stored..];
                out.extend(windows.map(|it| {
                    i128::from_be_bytes(bytemuck::pod_read_unaligned(it)) >> (128 - 8 * stored)
                }));
                return rest
                    .chunks_exact(stored)
                    .try_for_each(|value| big_endian(value, 16, out));
            }
            (Change::BigEndian, stored, width) => {
                return plain
                    .chunks_exact(stored.max(1))
                    .try_for_each(|value| big_endian(value, width, out));
            }
            (Change::MillisToSeconds, 4, _) => {
                map(plain, out, |it| (int(it) / 1000, int(it) % 1000 == 0))
            }
            (Change::MillisToSeconds, ..) => {
                map(plain, out, |it| (long(it) / 1000, long(it) % 1000 == 0))
            }
            (Change::DaysToMillis, ..) => {
                map(plain, out, |it| (i64::from(int(it)) * MILLIS_IN_DAY, true))
            }
            (Change::Int96(unit), ..) => {
                return map(plain, out, |it| int96(it, unit)).then_some(()).ok_or_else(|| {
                    error!(Value, "an INT96 timestamp is outside the range of its unit; set the option parquet.int96-unit to a coarser one, such as us")
                });
            }
            (Change::Interval(unit), ..) => plain
                .as_chunks()
                .0
                .iter()
                .all(|value| interval(value, unit, out)),
        };
        fits.then_some(()).ok_or_else(|| {
            error!(
                Value,
                "a stored value does not fit the column's declared type"
            )
        })
    }
}

/// Appends each converted value, and says whether all of them fit.
#[inline]
fn map<const N: usize, T: ArrowNativeType>(
    plain: &[u8],
    out: &mut MutableBuffer,
    convert: impl Fn([u8; N]) -> (T, bool),
) -> bool {
    let (values, start) = (plain.as_chunks().0, out.len() / size_of::<T>());
    out.extend_zeros(values.len() * size_of::<T>());
    let mut all_fit = true;
    for (slot, value) in out.typed_data_mut()[start..].iter_mut().zip(values) {
        let (converted, fits) = convert(*value);
        *slot = converted;
        all_fit &= fits;
    }
    all_fit
}

#[inline]
fn big_endian(value: &[u8], width: usize, out: &mut MutableBuffer) -> Result<()> {
    let sign_of = |bytes: &[u8]| bytes.first().map_or(0, |byte| *byte as i8 >> 7);
    let sign = sign_of(value);

    let (extra, kept) = value.split_at(value.len().saturating_sub(width));
    if sign_of(kept) != sign || extra.iter().any(|byte| *byte != sign as u8) {
        return Err(error!(
            Value,
            "a decimal has more digits than the column declares"
        ));
    }
    let mut bytes = [sign as u8; 32];
    bytes[32 - kept.len()..].copy_from_slice(kept);
    bytes.reverse();
    out.extend_from_slice(&bytes[..width]);
    Ok(())
}

fn int96(value: [u8; 12], unit: TimeUnit) -> (i64, bool) {
    let [time @ .., a, b, c, d] = value;
    let day = i128::from(i32::from_le_bytes([a, b, c, d])) - JULIAN_DAY_OF_1970;
    let mut nanos = day * 86_400_000_000_000 + i128::from(i64::from_le_bytes(time));
    // Spark counts microseconds from the Julian epoch in 64 bits, so its last dates wrap around.
    let wrap = 1000 << 64;
    if nanos < -wrap / 2 && nanos >= -wrap / 2 - JULIAN_DAY_OF_1970 * 86_400_000_000_000 {
        nanos += wrap;
    }
    let ticks = match unit {
        TimeUnit::Nanosecond => nanos,
        TimeUnit::Microsecond => nanos.div_euclid(1_000),
        TimeUnit::Millisecond => nanos.div_euclid(1_000_000),
        TimeUnit::Second => nanos.div_euclid(1_000_000_000),
    };
    (ticks as i64, i64::try_from(ticks).is_ok())
}

/// Appends months, days and milliseconds, and says whether `unit` holds them.
///
/// Parquet's parts are unsigned. The two narrow units come only from a stored Arrow schema, though,
/// so their parts were Arrow's signed ones, which arrow-rs stores bit for bit.
fn interval(value: &[u8; 12], unit: IntervalUnit, out: &mut MutableBuffer) -> bool {
    let [months, days, millis]: [i32; 3] = bytemuck::cast(*value);
    match unit {
        IntervalUnit::YearMonth => {
            out.push(months);
            days == 0 && millis == 0
        }
        IntervalUnit::DayTime => {
            out.extend_from_slice(&[days, millis]);
            months == 0
        }
        IntervalUnit::MonthDayNano => {
            out.extend_from_slice(&[months, days]);
            out.push(i64::from(millis as u32) * 1_000_000);
            months >= 0 && days >= 0
        }
    }
}

/// The array of `len` converted values of any type but strings and binaries.
pub(crate) fn fixed_array(
    data_type: &DataType,
    values: Buffer,
    len: usize,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    Ok(match data_type {
        DataType::Null => Arc::new(NullArray::new(len)),
        DataType::Boolean => {
            let values = &values[..len];
            Arc::new(BooleanArray::new(
                BooleanBuffer::collect_bool(len, |slot| values[slot] != 0),
                nulls,
            ))
        }
        _ => {
            let data = ArrayData::builder(data_type.clone())
                .len(len)
                .nulls(nulls)
                .add_buffer(values);
            make_array(data.align_buffers(true).build().map_err(invalid)?)
        }
    })
}

/// Arrow refused to build an array from what the file holds.
pub(super) fn invalid(cause: ArrowError) -> Error {
    Error::wrap(ErrorKind::Corrupt, cause)
}
