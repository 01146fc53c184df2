//! The split block Bloom filter of a column chunk (BloomFilter.md).

use twox_hash::XxHash64;

use super::ids;
use super::thrift::decode::{ThriftReader, required};
use super::thrift::encode::write_struct;
use crate::error::{Result, error};

/// Each value sets one bit in each word of one block.
type Block = [u32; 8];

/// The multipliers that pick those bits, which the specification fixes.
const SALT: Block = [
    0x47b6_137b,
    0x4497_4d91,
    0x8824_ad5b,
    0xa2b7_289d,
    0x7054_95c7,
    0x2df1_424b,
    0x9efc_4947,
    0x5c6b_fb31,
];

/// Arrow C++ and arrow-rs write no larger filter.
const MAX_BYTES: usize = 128 << 20;

pub(crate) const BLOCK_BYTES: usize = size_of::<Block>();

/// The hash of a plain-encoded value, in which a byte array has no length prefix.
#[inline]
pub(crate) fn hash(plain: &[u8]) -> u64 {
    XxHash64::oneshot(0, plain)
}

/// The high half of a hash picks one of the filter's `blocks`.
#[inline]
pub(crate) fn block_index(hash: u64, blocks: u64) -> u64 {
    ((hash >> 32) * blocks) >> 32
}

/// The low half picks a bit in each word of that block.
#[inline]
fn bits_of(hash: u64) -> Block {
    SALT.map(|salt| 1 << ((hash as u32).wrapping_mul(salt) >> 27))
}

/// Whether a value with this hash may have been added to its `block`.
pub(crate) fn may_contain(block: &[u8; BLOCK_BYTES], hash: u64) -> bool {
    let mut words = block.as_chunks().0.iter().zip(bits_of(hash));
    words.all(|(word, bit)| u32::from_le_bytes(*word) & bit != 0)
}

/// Decodes the `BloomFilterHeader` at the start of `bytes`. Gives its length and that of the bits.
pub(crate) fn decode_header(bytes: &[u8]) -> Result<(usize, usize)> {
    use ids::BloomFilterHeader as Id;
    let mut len = None;
    let mut members = [None; 3];
    let mut thrift = ThriftReader::new(bytes);
    thrift.fields(|thrift, id| match id {
        Id::NUM_BYTES => thrift.count().map(|count| len = Some(count)),
        Id::ALGORITHM..=Id::COMPRESSION => thrift.fields(|_, member| {
            members[(id - Id::ALGORITHM) as usize] = Some(member);
            Ok(())
        }),
        _ => Ok(()),
    })?;
    let len = required(len, "numBytes")?;
    let known = [
        ids::BloomFilterAlgorithm::BLOCK,
        ids::BloomFilterHash::XXHASH,
        ids::BloomFilterCompression::UNCOMPRESSED,
    ];
    if members != known.map(Some) || len == 0 || !len.is_multiple_of(BLOCK_BYTES) {
        return Err(error!(Unsupported, "a bloom filter is of an unknown kind"));
    }
    Ok((bytes.len() - thrift.rest().len(), len))
}

pub(crate) struct BloomFilter {
    /// Their number is a power of two.
    blocks: Vec<Block>,
    /// The false positive probability to stay under, between 0 and 1.
    fpp: f64,
}

impl BloomFilter {
    /// A filter for up to `max_distinct` values. [`finish`](Self::finish) shrinks it if fewer come.
    pub(crate) fn new(max_distinct: usize, fpp: f64) -> Self {
        // A lookup tests 8 bits, so with n values in m bits, fpp is about (1 - e^(-8n/m))^8.
        let bits = -8.0 * max_distinct as f64 / libm::log(1.0 - libm::pow(fpp, 0.125));
        let bytes = (bits as usize / 8).clamp(size_of::<Block>(), MAX_BYTES);
        Self {
            blocks: vec![Block::default(); bytes.next_power_of_two() / size_of::<Block>()],
            fpp,
        }
    }

    /// Adds values in the plain encoding, where a byte array has no length prefix.
    pub(crate) fn extend<'a>(&mut self, values: impl Iterator<Item = &'a [u8]>) {
        let blocks = self.blocks.as_mut_slice();
        for value in values {
            let hash = hash(value);
            let index = block_index(hash, blocks.len() as u64);
            for (word, bit) in blocks[index as usize].iter_mut().zip(bits_of(hash)) {
                *word |= bit;
            }
        }
    }

    pub(crate) fn memory(&self) -> usize {
        size_of_val(self.blocks.as_slice())
    }

    /// The `BloomFilterHeader` and the bits, in as few blocks as `fpp` allows.
    pub(crate) fn finish(self) -> Vec<u8> {
        use ids::BloomFilterHeader as Id;
        let merged = self.blocks_to_merge();
        let len = self.memory() / merged;
        let mut out = Vec::with_capacity(len + 32);
        write_struct(&mut out, |header| {
            header.i32(Id::NUM_BYTES, len as i32);
            header.nested(Id::ALGORITHM, |union| {
                union.empty(ids::BloomFilterAlgorithm::BLOCK)
            });
            header.nested(Id::HASH, |union| union.empty(ids::BloomFilterHash::XXHASH));
            header.nested(Id::COMPRESSION, |union| {
                union.empty(ids::BloomFilterCompression::UNCOMPRESSED)
            });
        });
        // A block's index is the top bits of a hash, so the union of neighbouring blocks is the
        // block that a smaller filter would have had.
        for neighbours in self.blocks.chunks_exact(merged) {
            let union = neighbours.iter().fold(Block::default(), |union, block| {
                std::array::from_fn(|word| union[word] | block[word])
            });
            out.extend_from_slice(union.map(u32::to_le_bytes).as_flattened());
        }
        out
    }

    /// How many blocks can become one before false positives are expected to pass `fpp`.
    fn blocks_to_merge(&self) -> usize {
        let words = self.blocks.as_flattened();
        let ones: u64 = words.iter().map(|word| u64::from(word.count_ones())).sum();
        let mut zero_share = 1.0 - ones as f64 / (32 * words.len()) as f64;
        let mut merged = 1;
        while merged < self.blocks.len() {
            // A bit of the union of two blocks is zero only if it is zero in both.
            zero_share *= zero_share;
            if libm::pow(1.0 - zero_share, 8.0) > self.fpp {
                break;
            }
            merged *= 2;
        }
        merged
    }
}

#[cfg(test)]
mod tests {
    use parquet::bloom_filter::Sbbf;

    use super::BloomFilter;

    #[test]
    fn filters_equal_those_of_arrow_rs() {
        let mut rng = fastrand::Rng::with_seed(1);
        for fpp in [0.000_001, 0.01, 0.3, 0.99] {
            for (max_distinct, count) in [
                (0, 0),
                (1, 1),
                (10, 500),
                (900, 900),
                (50_000, 0),
                (50_000, 700),
            ] {
                let values: Vec<Vec<u8>> = (0..count)
                    .map(|_| (0..rng.usize(..40)).map(|_| rng.u8(..)).collect())
                    .collect();
                let mut ours = BloomFilter::new(max_distinct, fpp);
                ours.extend(values.iter().map(Vec::as_slice));

                let mut theirs = Sbbf::new_with_ndv_fpp(max_distinct as u64, fpp).unwrap();
                values
                    .iter()
                    .for_each(|value| theirs.insert(value.as_slice()));
                assert_eq!(ours.memory(), 32 * theirs.num_blocks());
                theirs.fold_to_target_fpp(fpp);
                let mut expected = Vec::new();
                theirs.write(&mut expected).unwrap();
                assert_eq!(
                    ours.finish(),
                    expected,
                    "{count} of {max_distinct} at {fpp}"
                );
            }
        }
    }
}
