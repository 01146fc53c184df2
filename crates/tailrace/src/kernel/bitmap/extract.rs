//! `pext` and `pdep` for processors that lack them, as Arm's do.

/// Up to this many bits are moved one by one, which takes fewer steps than [`moves`].
const FEW: u32 = 12;

/// The bits of `word` at the places that are set in `mask`. The bits above those are unspecified.
#[inline(always)]
pub(super) fn extract(word: u64, mut mask: u64) -> u64 {
    let mut word = word & mask;
    if word == mask {
        return u64::MAX;
    }
    if mask.count_ones() <= FEW {
        return (0..mask.count_ones()).fold(0, |extracted, place| {
            let bit = word >> mask.trailing_zeros() & 1;
            mask &= mask - 1;
            extracted | bit << place
        });
    }
    for (round, moved) in moves(mask).into_iter().enumerate() {
        word = word & !moved | (word & moved) >> (1 << round);
    }
    word
}

/// The lowest bits of `word`, in turn, at the places that are set in `mask`.
#[inline(always)]
pub(super) fn deposit(mut word: u64, mut mask: u64) -> u64 {
    if mask == u64::MAX {
        return word;
    }
    if mask.count_ones() <= FEW {
        return (0..mask.count_ones()).fold(0, |deposited, place| {
            let bit = (word >> place & 1) << mask.trailing_zeros();
            mask &= mask - 1;
            deposited | bit
        });
    }
    for (round, moved) in moves(mask).into_iter().enumerate().rev() {
        word = word & !moved | word << (1 << round) & moved;
    }
    word & mask
}

/// A bit of `mask` moves down by the number of zeros below it, in a round for each binary digit of
/// that number. Gives the bits that move in each round, where they stand by then. The method is
/// that of Hacker's Delight, section 7-4.
#[inline(always)]
fn moves(mut mask: u64) -> [u64; 6] {
    let mut zeros = !mask << 1;
    std::array::from_fn(|round| {
        let odd_count = prefix_xor(zeros);
        let moved = mask & odd_count;
        mask = mask ^ moved | moved >> (1 << round);
        // Every other zero is left, which halves the counts.
        zeros &= !odd_count;
        moved
    })
}

/// Each bit is the parity of the bits up to it.
#[inline(always)]
pub(crate) fn prefix_xor(mask: u64) -> u64 {
    [1, 2, 4, 8, 16, 32]
        .into_iter()
        .fold(mask, |mask, shift| mask ^ mask << shift)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_agree_with_moving_bit_by_bit() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..3000 {
            let share = rng.f32() * 1.2 - 0.1;
            let places: Vec<_> = (0..64).filter(|_| rng.f32() < share).collect();
            let mask = places.iter().map(|place| 1 << place).sum();
            let word = rng.u64(..) | (u64::MAX * u64::from(rng.u8(..9) == 0));
            let (mut extracted, mut deposited) = (0, 0);
            for (index, place) in places.iter().enumerate() {
                extracted |= (word >> place & 1) << index;
                deposited |= (word >> index & 1) << place;
            }
            let counted = u64::MAX.unbounded_shr(64 - places.len() as u32);
            assert_eq!(extract(word, mask) & counted, extracted);
            assert_eq!(deposit(word, mask), deposited);
        }
    }
}
