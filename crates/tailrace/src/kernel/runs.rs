//! Finds runs of equal numbers.

use std::ops::{BitOr, BitXor, Range};

use super::cpu::vectorised;

pub(crate) trait Lane:
    Copy + Default + Eq + BitOr<Output = Self> + BitXor<Output = Self>
{
}

impl Lane for u8 {}
impl Lane for u32 {}

#[inline(always)]
fn all_are<T: Lane, const N: usize>(block: &[T; N], value: T) -> bool {
    block
        .iter()
        .fold(T::default(), |odd, other| odd | (*other ^ value))
        == T::default()
}

/// The first run that fills a whole block of `N` values. It starts at a multiple of eight.
pub(crate) fn next_run<T: Lane, const N: usize>(values: &[T]) -> Option<Range<usize>> {
    vectorised(
        #[inline(always)]
        || {
            let blocks = values.as_chunks::<N>().0;
            let mut first = 0;
            while !all_are(blocks.get(first)?, blocks[first][0]) {
                first += 1;
            }
            let value = blocks[first][0];
            let mut last = first + 1;
            while last < blocks.len() && all_are(&blocks[last], value) {
                last += 1;
            }
            let before = values[..first * N].as_chunks::<8>().0.iter().rev();
            let start = first * N - 8 * before.take_while(|other| all_are(other, value)).count();
            let after = values[last * N..].as_chunks::<8>().0.iter();
            let end = last * N + 8 * after.take_while(|other| all_are(other, value)).count();
            Some(
                start
                    ..end
                        + values[end..]
                            .iter()
                            .take_while(|other| **other == value)
                            .count(),
            )
        },
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_starts_on_a_group_and_ends_where_the_value_changes() {
        let mut values = vec![0u32; 200];
        values.iter_mut().step_by(2).for_each(|other| *other = 1);
        assert_eq!(next_run::<_, 32>(&values), None);
        values[13..109].fill(7);
        assert_eq!(next_run::<_, 32>(&values), Some(16..109));
        assert_eq!(next_run::<_, 8>(&values[..50]), Some(16..50));
    }
}
