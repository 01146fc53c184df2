//! The fewest digits that read back as the same float.
//!
//! Most floats lie between 2⁻¹⁶ and the size at which they have no fraction. There, a power of ten
//! that turns the gap between floats into a number from 0.1 to 1 is exact in 64 bits, so one
//! multiplication gives the digits. The `zmij` crate writes the others.

use std::hint::select_unpredictable;

use super::digits::{E8, Room, ZEROS, put, spread};

/// For the gaps 2⁻¹, 2⁻² and so on: the gap times 10ⁿ as a fraction of 2⁶⁴, and n.
static SCALES: [(u64, u8); 68] = {
    let mut scales = [(0, 0); 68];
    let mut index = 0;
    while index < scales.len() {
        let (halvings, mut places) = (index as u32 + 1, 0);
        while 10u128.pow(places + 1) < 1 << halvings {
            places += 1;
        }
        scales[index] = (5u64.pow(places) << (64 + places - halvings), places as u8);
        index += 1;
    }
    scales
};

/// The shortest decimal near `significand` gaps: its leading digits, and a last one that may be 0.
#[inline(always)]
fn shortest(significand: u64, gap: u64) -> (u64, u64) {
    let scaled = u128::from(significand) * u128::from(gap);
    let (whole, fraction) = ((scaled >> 64) as u64, scaled as u64);
    // A whole number within half a gap reads back as this float. None lies just that far away.
    let (_, is_near_next) = fraction.overflowing_add(gap / 2);
    let is_near_whole = is_near_next | (fraction < gap / 2);
    let tenths = u128::from(fraction) * 10;
    let to_even = (u64::MAX >> 1) + ((tenths >> 64) as u64 & 1);
    let last = ((tenths + u128::from(to_even)) >> 64) as u64;
    (
        whole + u64::from(is_near_next),
        select_unpredictable(is_near_whole, 0, last),
    )
}

/// Where a run of digits goes, which may start with zeros.
struct Layout {
    /// How many of them come before the point.
    whole: usize,
    /// How many zeros are left out.
    skipped: usize,
    point: usize,
    /// The position of those after the point.
    fraction: usize,
}

impl Layout {
    /// `first` has the first of the `digits`. It gives the position after the sign too.
    #[inline(always)]
    fn new(
        room: &mut Room,
        is_negative: bool,
        digits: usize,
        places: u8,
        first: u64,
    ) -> (usize, Self) {
        room[0] = b'-';
        let (start, places) = (usize::from(is_negative), usize::from(places % 32) + 1);
        let whole = digits.saturating_sub(places);
        let skipped = ((first | 1 << 16).trailing_zeros() as usize / 8).min(whole.max(1) - 1);
        let point = start + whole.max(1) - skipped;
        let fraction = point + 1 + places.saturating_sub(digits);
        (
            start,
            Self {
                whole,
                skipped,
                point,
                fraction,
            },
        )
    }

    /// Writes the point, and gives the end if the digits after the first `significant` are zeros.
    #[inline(always)]
    fn finish(&self, room: &mut Room, significant: usize) -> usize {
        room[self.point] = b'.';
        self.fraction + significant.saturating_sub(self.whole).max(1)
    }
}

/// Writes a finite `value` with a point or an exponent, and gives the length.
#[inline(always)]
pub(crate) fn double(room: &mut Room, value: f64) -> Option<usize> {
    let bits = value.to_bits();
    let Some(&(gap, places)) = SCALES.get(1074usize.wrapping_sub((bits >> 52) as usize & 0x7ff))
    else {
        return value.is_finite().then(|| any(room, value));
    };
    let (leading, last) = shortest(bits & ((1 << 52) - 1) | 1 << 52, gap);
    let digits = u128::from(spread(leading / E8)) | u128::from(spread(leading % E8)) << 64;
    let significant = select_unpredictable(last == 0, 16 - digits.leading_zeros() as usize / 8, 17);
    let (start, layout) = Layout::new(room, value.is_sign_negative(), 17, places, digits as u64);
    let zeros = u128::from_le_bytes([b'0'; 16]);
    let before = digits >> (8 * layout.skipped);
    put(
        room,
        start,
        (select_unpredictable(layout.whole == 0, 0, before) | zeros).to_le_bytes(),
    );
    let after = digits.wrapping_shr(8 * layout.whole as u32) | zeros;
    let end = put(room, layout.fraction, after.to_le_bytes());
    room[end - layout.whole] = b'0' + last as u8;
    Some(layout.finish(room, significant))
}

/// Like [`double`].
#[inline(always)]
pub(crate) fn single(room: &mut Room, value: f32) -> Option<usize> {
    let bits = value.to_bits();
    let (exponent, fraction) = ((bits >> 23) as usize & 0xff, bits & ((1 << 23) - 1));
    // Below a power of two the gap is half as wide, which matters if it has too many digits.
    let scale = SCALES[..39].get(149usize.wrapping_sub(exponent));
    let Some(&(gap, places)) = scale.filter(|_| (fraction != 0) | (exponent > 120)) else {
        return value.is_finite().then(|| any(room, value));
    };
    let (leading, last) = shortest((fraction | 1 << 23).into(), gap);
    let digits = spread(leading);
    let significant = select_unpredictable(last == 0, 8 - digits.leading_zeros() as usize / 8, 9);
    let (start, layout) = Layout::new(room, value.is_sign_negative(), 9, places, digits);
    let before = select_unpredictable(layout.whole == 0, 0, digits >> (8 * layout.skipped));
    put(room, start, (before | ZEROS).to_le_bytes());
    let after = digits.wrapping_shr(8 * layout.whole as u32) | ZEROS;
    let end = put(room, layout.fraction, after.to_le_bytes());
    room[end - layout.whole] = b'0' + last as u8;
    Some(layout.finish(room, significant))
}

#[inline(never)]
fn any(room: &mut Room, value: impl zmij::Float) -> usize {
    let mut buffer = zmij::Buffer::new();
    let text = buffer.format_finite(value);
    room[..text.len()].copy_from_slice(text.as_bytes());
    text.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// For each exponent near the fast range: its edges, random bits, few bits and few digits.
    fn samples() -> impl Iterator<Item = f64> {
        let mut random = fastrand::Rng::with_seed(1);
        (1000..1080u64)
            .flat_map(|exponent| (0..600).map(move |n| (exponent << 52, n)))
            .flat_map(move |(power, n)| {
                let bits = power | random.u64(..1 << 52);
                let value = f64::from_bits(bits);
                let short = format!("{value:.0$e}", random.usize(..16))
                    .parse()
                    .unwrap_or(0.0);
                let others = [power + n, power - n, bits & u64::MAX << random.u32(..52)];
                others
                    .map(f64::from_bits)
                    .into_iter()
                    .chain([-value, short])
            })
    }

    #[test]
    fn floats_are_spelt_as_zmij_spells_them() {
        let (mut room, mut theirs) = ([0; 80], zmij::Buffer::new());
        for value in samples().chain([0.0, -0.0, 5e-324, 1e38]) {
            let text = double(&mut room, value).map(|end| &room[..end]);
            assert_eq!(text, Some(theirs.format(value).as_bytes()), "{value}");
            let text = single(&mut room, value as f32).map(|end| &room[..end]);
            assert_eq!(
                text,
                Some(theirs.format(value as f32).as_bytes()),
                "{value}"
            );
        }
    }
}
