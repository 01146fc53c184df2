//! The least and the greatest of many numbers.

use super::cpu::vectorised;
use super::prefetch::prefetch_input;

/// The least and greatest integer, if there is any.
pub(crate) fn integer_extremes<T: Copy + Ord>(values: &[T]) -> Option<(T, T)> {
    let first = *values.first()?;
    Some(vectorised(
        #[inline(always)]
        || {
            let (mut least, mut greatest) = (first, first);
            for value in values {
                least = least.min(*value);
                greatest = greatest.max(*value);
            }
            (least, greatest)
        },
    ))
}

/// The least and greatest float that is not NaN, if there is any, and the number of NaNs. A zero
/// may have either sign.
#[allow(clippy::eq_op)]
pub(crate) fn float_extremes<T: Copy + PartialOrd + From<f32>>(
    values: &[T],
) -> (Option<(T, T)>, usize) {
    const LANES: usize = 16;
    let lower = |value: T, least: T| if value < least { value } else { least };
    let higher = |value: T, greatest: T| if value > greatest { value } else { greatest };
    let (top, bottom) = (T::from(f32::INFINITY), T::from(f32::NEG_INFINITY));
    let (blocks, rest) = values.as_chunks::<LANES>();
    // The compiler may not reorder a reduction over floats, so the lanes are spelled out.
    let (least, greatest, nans) = vectorised(
        #[inline(always)]
        || {
            let (mut least, mut greatest) = ([top; LANES], [bottom; LANES]);
            let mut nans = 0;
            for part in blocks.chunks(1 << 30) {
                let mut counts = [0u32; LANES];
                for block in part {
                    prefetch_input(block);
                    least = std::array::from_fn(|lane| lower(block[lane], least[lane]));
                    greatest = std::array::from_fn(|lane| higher(block[lane], greatest[lane]));
                    counts = std::array::from_fn(|lane| {
                        counts[lane] + u32::from(block[lane] != block[lane])
                    });
                }
                nans += counts.iter().map(|count| *count as usize).sum::<usize>();
            }
            (least, greatest, nans)
        },
    );
    let nans = nans + rest.iter().filter(|value| value != value).count();
    let least = least
        .iter()
        .chain(rest)
        .fold(top, |least, value| lower(*value, least));
    let greatest = greatest
        .iter()
        .chain(rest)
        .fold(bottom, |greatest, value| higher(*value, greatest));
    ((nans < values.len()).then_some((least, greatest)), nans)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn extremes_agree_with_a_plain_search() {
        let mut rng = fastrand::Rng::with_seed(3);
        for count in 0..100 {
            let integers: Vec<_> = (0..count).map(|_| rng.i64(..)).collect();
            let expected = integers
                .iter()
                .copied()
                .min()
                .zip(integers.iter().copied().max());
            assert_eq!(integer_extremes(&integers), expected);

            let float = |number: &i64| {
                if number % 3 == 0 {
                    f64::NAN
                } else {
                    *number as f64
                }
            };
            let floats: Vec<_> = integers.iter().map(float).collect();
            let numbers = floats.iter().copied().filter(|number| !number.is_nan());
            let expected = numbers
                .clone()
                .reduce(f64::min)
                .zip(numbers.clone().reduce(f64::max));
            assert_eq!(float_extremes(&floats), (expected, count - numbers.count()));
        }
    }
}
