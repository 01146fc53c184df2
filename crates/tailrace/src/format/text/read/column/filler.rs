//! Fills a column of fixed width: a tight loop for each type's usual spelling, and a general way for
//! any other cell.

use super::super::value::Value;
use super::super::value::double::{self, POWERS_OF_TEN};
use super::super::value::temporal::{self, SECONDS_A_DAY, fits_nanoseconds, iso_date, iso_time};
use super::fixed::Fixed;
use super::target::{NARROW_DIGITS, Target, ticks};
use super::{Cells, Span};
use crate::kernel::cpu::vectorised;
use crate::kernel::parse_numbers::{LANES, Numbers, Summary};
use crate::schema::inference::{Seen, flag};

impl Fixed {
    /// Appends cells from `start` on. Gives the index of the first that does not fit, or the count.
    pub(super) fn extend(
        &mut self,
        cells: &impl Cells,
        start: usize,
        seen: &mut Seen,
        scratch: &mut Vec<u8>,
    ) -> usize {
        vectorised(
            #[inline(always)]
            || self.extend_inlined(cells, start, seen, scratch),
        )
    }

    #[inline(always)]
    fn extend_inlined(
        &mut self,
        cells: &impl Cells,
        start: usize,
        seen: &mut Seen,
        scratch: &mut Vec<u8>,
    ) -> usize {
        let (text, style) = (cells.text(), cells.style());
        // Numbers with a mark that is in doubt have to go the slow way.
        let doubts_point = style.doubtful_mark == Some(b'.') && !self.spelling.has_decimal_point;
        let has_comma =
            self.spelling.has_decimal_comma || style.forbids_decimal_point || doubts_point;
        let mark = if has_comma { b',' } else { b'.' };
        let is_iso = style.date_format.is_none();
        let mut flags = 0;
        let mut filler = Filler {
            fixed: self,
            cells,
            seen,
            scratch,
        };
        let end = match filler.fixed.target {
            Target::Integer { min, max } => filler.fill_numbers::<false>(
                start,
                mark,
                #[inline(always)]
                |numbers, summary, values| {
                    let (max, mut misfits) = (max.min(i64::MAX as u64) as i64, 0);
                    for (lane, value) in values.iter_mut().enumerate() {
                        *value = signed(numbers.digits[lane], numbers.signs[lane]);
                        misfits |= u64::from((*value < min) | (*value > max)) << lane;
                    }
                    let is_double = |value: &i64| {
                        value.unsigned_abs() >> (value.trailing_zeros() % 64) < 1 << 53
                    };
                    let is_read = |lane: &usize| summary.others >> lane & 1 == 0;
                    if summary.whole_digits >= 1 << 16
                        && !(0..values.len())
                            .filter(is_read)
                            .all(|lane| is_double(&values[lane]))
                    {
                        flags |= flag::NOT_DOUBLE;
                    }
                    misfits
                },
            ),
            Target::Double => filler.fill_numbers::<true>(
                start,
                mark,
                #[inline(always)]
                |numbers, summary, values| {
                    let most = |counts: u64| counts.checked_ilog2().unwrap_or(0);
                    let (is_short, mut misfits) =
                        (most(summary.whole_digits) + most(summary.scales) <= 15, 0);
                    for (value, scale) in values.iter_mut().zip(&numbers.scales) {
                        *value = double::power_of_five(*scale) as i64;
                    }
                    let lanes = values
                        .iter_mut()
                        .zip(&numbers.digits)
                        .zip(&numbers.scales)
                        .zip(&numbers.signs);
                    for (lane, (((value, digits), scale), sign)) in lanes.enumerate() {
                        let (double, is_held) = match is_short {
                            true => (double::of_short(*digits, *scale, *value as u64), true),
                            false => double::of_decimal(*digits, *scale, *value as u64),
                        };
                        *value = (double.to_bits() | sign << 63) as i64;
                        misfits |= u64::from(!is_held) << (lane % 64);
                    }
                    misfits
                },
            ),
            // An inferred decimal needs to know more of each number than this loop records.
            Target::Decimal { precision, scale } if !filler.fixed.spelling.is_inferred => {
                let limit = POWERS_OF_TEN[usize::from(precision.min(NARROW_DIGITS))];
                filler.fill_numbers::<true>(
                    start,
                    mark,
                    #[inline(always)]
                    |numbers, _, values| {
                        let mut misfits = 0;
                        for (lane, value) in values.iter_mut().enumerate() {
                            let power = POWERS_OF_TEN
                                .get((scale as usize).wrapping_sub(numbers.scales[lane] as usize));
                            let scaled =
                                power.and_then(|power| power.checked_mul(numbers.digits[lane]));
                            *value = signed(scaled.unwrap_or(0), numbers.signs[lane]);
                            misfits |=
                                u64::from(scaled.is_none_or(|scaled| scaled >= limit)) << lane;
                        }
                        misfits
                    },
                )
            }
            Target::Boolean => filler.fill(
                start,
                #[inline(always)]
                |span| {
                    let (start, end) = cells.number_span(span);
                    let word =
                        u64::from_le_bytes(*text.get(start..)?.first_chunk()?) | 0x20_2020_2020;
                    let is_true =
                        (end - start == 4) & (word as u32 == u32::from_le_bytes(*b"true"));
                    let is_false =
                        (end - start == 5) & (word << 24 == u64::from_le_bytes(*b"\0\0\0false"));
                    flags |= flag::BOOLEAN * u64::from(is_true | is_false);
                    (is_true | is_false | (start == end)).then_some(is_true.into())
                },
            ),
            Target::Date { per_day } if is_iso => filler.fill(
                start,
                #[inline(always)]
                |span| {
                    if span.0 == span.1 {
                        return Some(0);
                    }
                    let (start, end) = cells.temporal_span(span)?;
                    let day = iso_date(text, start).filter(|_| end - start == 10)?;
                    flags |=
                        flag::DATE | (flag::NOT_NANOSECONDS * u64::from(!fits_nanoseconds(day)));
                    Some(i64::from(day) * per_day)
                },
            ),
            Target::Time { per_second } => filler.fill(
                start,
                #[inline(always)]
                |span| {
                    if span.0 == span.1 {
                        return Some(0);
                    }
                    let (start, end) = cells.temporal_span(span)?;
                    let ((second, nanos), _) =
                        iso_time(text, start, end).filter(|it| it.1 == end)?;
                    flags |= flag::TIME | (flag::NOT_MICROSECONDS * u64::from(nanos % 1000 != 0));
                    ticks(second.into(), nanos, per_second)
                },
            ),
            Target::Timestamp { per_second, zone } if is_iso => {
                let wanted = zone.map(|zone| zone.offset);
                let kind = zone.map_or(flag::LOCAL_TIMESTAMP, |_| flag::ZONED_TIMESTAMP);
                let end = filler.fill(
                    start,
                    #[inline(always)]
                    |span| {
                        if span.0 == span.1 {
                            return Some(0);
                        }
                        let (start, end) = cells.temporal_span(span)?;
                        let day = iso_date(text, start).filter(|day| fits_nanoseconds(*day))?;
                        let ((second, nanos), after) = iso_time(text, start + 11, end)?;
                        let offset = match wanted {
                            None => (after == end).then_some(0)?,
                            Some(wanted) => {
                                wanted.filter(|_| wanted == temporal::offset(&text[after..end]))?
                            }
                        };
                        matches!(text[start + 10], b'T' | b' ').then_some(())?;
                        flags |= kind | (flag::NOT_MICROSECONDS * u64::from(nanos % 1000 != 0));
                        let second =
                            i64::from(day) * SECONDS_A_DAY + i64::from(second as i32 - offset);
                        ticks(second, nanos, per_second)
                    },
                );
                if flags != 0 {
                    let offset = wanted.flatten();
                    seen.merge(Seen {
                        offset,
                        ..Seen::default()
                    });
                }
                end
            }
            _ => filler.fill_slowly(start),
        };
        seen.flags |= flags;
        end
    }
}

/// What the numbers that were read side by side were.
fn seen_in(numbers: Summary, mark: u8) -> Seen {
    let mark = match mark {
        b'.' => flag::DECIMAL_POINT,
        _ => flag::DECIMAL_COMMA,
    };
    let flags = [
        (
            flag::NUMBER | flag::NOT_NUMERIC_DATE,
            numbers.whole_digits > 1,
        ),
        (flag::NEGATIVE, numbers.has_negative),
        (flag::NOT_INTEGER | mark, numbers.scales > 1),
        (flag::NOT_THOUSANDS, numbers.scales & !0b1001 != 0),
    ];
    let set = flags.into_iter().filter(|(_, is_set)| *is_set);
    Seen {
        flags: set.fold(0, |all, (flag, _)| all | flag),
        whole_digits: numbers.whole_digits.checked_ilog2().unwrap_or(0),
        scale: numbers.scales.checked_ilog2().unwrap_or(0),
        offset: None,
    }
}

#[inline(always)]
fn signed(magnitude: u64, sign: u64) -> i64 {
    (magnitude ^ sign).wrapping_sub(sign) as i64
}

struct Filler<'a, C> {
    fixed: &'a mut Fixed,
    cells: &'a C,
    seen: &'a mut Seen,
    scratch: &'a mut Vec<u8>,
}

impl<C: Cells> Filler<'_, C> {
    /// `quick` gives what to store for a cell, also for a null, or `None` to leave it to the slow way.
    #[inline(always)]
    fn fill(&mut self, mut next: usize, mut quick: impl FnMut(Span) -> Option<i64>) -> usize {
        let cells = self.cells;
        let mut values = [0; 64];
        while next < cells.count() {
            let wanted = (cells.count() - next).min(64);
            let (mut count, mut valid) = (0, 0);
            while count < wanted {
                let span = cells.span(next + count);
                let Some(value) = quick(span) else { break };
                values[count] = value;
                valid |= u64::from(span.0 < span.1) << count;
                count += 1;
            }
            self.fixed.append(&values[..count], valid);
            next += count;
            if count < wanted {
                if !self.push_slowly(next) {
                    break;
                }
                next += 1;
            }
        }
        next
    }

    /// `store` turns the numbers into what to store, and gives a bit for each that the slow way has to take.
    #[inline(always)]
    fn fill_numbers<const HAS_MARK: bool>(
        &mut self,
        start: usize,
        mark: u8,
        mut store: impl FnMut(&Numbers, Summary, &mut [i64]) -> u64,
    ) -> usize {
        let (cells, mut numbers, mut values) = (self.cells, Numbers::new(), [0; LANES]);
        for first in (start..cells.count()).step_by(LANES) {
            let count = (cells.count() - first).min(LANES);
            let span = |lane| cells.number_span(cells.span(first + lane));
            let summary =
                numbers.read::<HAS_MARK>(cells.text(), (count, span), mark, &mut self.fixed.words);
            let mut slow = summary.others | store(&numbers, summary, &mut values[..count]);
            self.seen.merge(seen_in(summary, mark));
            let mut next = 0;
            while next < count {
                let end = (slow.trailing_zeros() as usize).min(count);
                self.fixed
                    .append(&values[next..end], summary.filled >> next);
                if end < count && !self.push_slowly(first + end) {
                    return first + end;
                }
                (next, slow) = (end + 1, slow & slow.wrapping_sub(1));
            }
        }
        cells.count()
    }

    fn fill_slowly(&mut self, start: usize) -> usize {
        let count = self.cells.count();
        (start..count)
            .find(|index| !self.push_slowly(*index))
            .unwrap_or(count)
    }

    /// Gives whether the cell fits.
    #[inline(never)]
    fn push_slowly(&mut self, index: usize) -> bool {
        let (fixed, style, span) = (&mut *self.fixed, self.cells.style(), self.cells.span(index));
        let mut stored = None;
        if span.0 < span.1 {
            let value = self
                .cells
                .value(span, fixed.spelling.is_inferred, self.scratch);
            self.seen.merge(value.seen(style));
            stored = fixed.target.fit(&value, fixed.spelling, style);
            if stored.is_none() && !matches!(value, Value::NullWord) {
                return false;
            }
        }
        fixed.push(stored);
        true
    }
}
