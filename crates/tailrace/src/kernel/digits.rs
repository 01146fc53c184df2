//! Decimal digits, eight at a time and without branching on their number.
//!
//! Each function writes in `room`, may scribble on what follows, and gives the end.

/// Enough for any value that these functions write, and for what they scribble.
pub(crate) type Room = [u8; 80];

pub(super) const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);
pub(super) const E8: u64 = 100_000_000;

/// The four digits of each number below 10,000, as [`spread`] gives them.
static FOURS: [u32; 10_000] = {
    let mut fours = [0; 10_000];
    let mut n = 0;
    while n < 10_000 {
        fours[n as usize] = (n / 1000) | (n / 100 % 10) << 8 | (n / 10 % 10) << 16 | (n % 10) << 24;
        n += 1;
    }
    fours
};

/// The eight digits of `value`, which is below 10⁸, as the numbers 0 to 9. The first is in the lowest byte.
#[inline(always)]
pub(super) fn spread(value: u64) -> u64 {
    let (high, low) = (value as u32 / 10_000, value as u32 % 10_000);
    u64::from(FOURS[high as usize]) | u64::from(FOURS[low as usize]) << 32
}

/// The eight digits of `value`, which is below 10⁸, with leading zeros.
#[inline(always)]
pub(crate) fn eight(value: u32) -> [u8; 8] {
    (spread(value.into()) | ZEROS).to_le_bytes()
}

/// The two digits of `value`, which is below 100.
#[inline(always)]
pub(crate) fn two(value: u32) -> [u8; 2] {
    const PAIRS: [[u8; 2]; 128] = {
        let mut pairs = [[0; 2]; 128];
        let mut value = 0;
        while value < 100 {
            pairs[value as usize] = [b'0' + value / 10, b'0' + value % 10];
            value += 1;
        }
        pairs
    };
    PAIRS[value as usize % 128]
}

#[inline(always)]
pub(crate) fn put<const N: usize>(room: &mut Room, at: usize, bytes: [u8; N]) -> usize {
    room[at..at + N].copy_from_slice(&bytes);
    at + N
}

/// Writes [spread](spread) `digits` without leading zeros, but at least the last `least` of them.
#[inline(always)]
fn put_trimmed(room: &mut Room, at: usize, digits: u64, least: usize) -> usize {
    let skipped = (digits | 1 << (64 - 8 * least)).trailing_zeros() as usize / 8 % 8;
    put(room, at, ((digits | ZEROS) >> (8 * skipped)).to_le_bytes()) - skipped
}

/// Writes `magnitude`, with a minus sign if `is_negative`.
#[inline(always)]
pub(crate) fn integer(room: &mut Room, at: usize, is_negative: bool, magnitude: u64) -> usize {
    room[at] = b'-';
    let at = at + usize::from(is_negative);
    if magnitude < E8 {
        return put_trimmed(room, at, spread(magnitude), 1);
    }
    let (high, low) = (magnitude / E8, magnitude % E8);
    let at = if high < E8 {
        put_trimmed(room, at, spread(high), 1)
    } else {
        let at = put_trimmed(room, at, spread(high / E8), 1);
        put(room, at, eight((high % E8) as u32))
    };
    put(room, at, eight(low as u32))
}

/// Writes `unscaled` with `scale` digits after the point. It gives `None` for over 16 digits.
#[inline(always)]
pub(crate) fn decimal(room: &mut Room, at: usize, unscaled: i64, scale: usize) -> Option<usize> {
    let magnitude = unscaled.unsigned_abs();
    room[at] = b'-';
    let at = at + usize::from(unscaled < 0);
    // All the digits are written, and then the fraction again, one place to the right.
    if magnitude < E8 && (1..8).contains(&scale) {
        let digits = spread(magnitude);
        let end = put_trimmed(room, at, digits, scale + 1);
        let fraction = (digits | ZEROS) >> (64 - 8 * scale);
        put(
            room,
            end - scale,
            (fraction << 8 | u64::from(b'.')).to_le_bytes(),
        );
        return Some(end + 1);
    }
    if magnitude >= E8 * E8 || !(1..16).contains(&scale) {
        return None;
    }
    let digits = u128::from(spread(magnitude / E8)) | u128::from(spread(magnitude % E8)) << 64;
    let skipped = (digits | 1 << (120 - 8 * scale)).trailing_zeros() as usize / 8;
    let digits = digits | u128::from_le_bytes([b'0'; 16]);
    let end = put(room, at, (digits >> (8 * skipped)).to_le_bytes()) - skipped;
    let fraction = digits >> (128 - 8 * scale);
    put(
        room,
        end - scale,
        (fraction << 8 | u128::from(b'.')).to_le_bytes(),
    );
    Some(end + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn magnitudes() -> impl Iterator<Item = u64> {
        let mut random = fastrand::Rng::with_seed(1);
        let edges = (0..20).flat_map(|power| [10u64.pow(power) - 1, 10u64.pow(power)]);
        let any = (0..20_000).map(move |_| random.u64(..) >> random.u32(..64));
        edges.chain(any).chain(0..10_000).chain([u64::MAX])
    }

    #[test]
    fn integers_are_spelt_as_the_standard_library_spells_them() {
        let mut room = [0; 80];
        for magnitude in magnitudes() {
            let end = integer(&mut room, 0, true, magnitude);
            assert_eq!(&room[..end], format!("-{magnitude}").as_bytes());
        }
    }

    #[test]
    fn decimals_have_a_digit_before_the_point_and_all_after_it() {
        let mut room = [0; 80];
        for (value, scale) in magnitudes().map(|it| (it >> 1) as i64).zip((1..16).cycle()) {
            let unit = 10i64.pow(scale as u32);
            let plain = format!("{}.{:0scale$}", value / unit, value % unit);
            let text = decimal(&mut room, 0, value, scale).map(|end| &room[..end]);
            assert_eq!(text, (value < 10i64.pow(16)).then_some(plain.as_bytes()));
        }
    }
}
