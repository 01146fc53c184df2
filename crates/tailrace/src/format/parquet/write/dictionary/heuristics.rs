//! Decides from one page whether to start a dictionary, and whether to keep it.

use crate::format::parquet::encoding::rle::encode::bit_width;
use crate::format::parquet::encoding::values::Values;
use crate::kernel::intern::hash_bytes;

/// Fixed, since samples decide what is written.
pub(crate) const SEEDS: [u64; 2] = [0x2d35_8dcc_aa6c_78a5, 0x8bb8_4b93_962e_acc9];
const SAMPLES: usize = 1024;
const MIN_SAMPLED_CHUNK: usize = 256;
/// A larger dictionary falls out of the cache and is slow to search, so it has to save more.
const CACHED_BYTES: usize = 1 << 20;
/// The table that finds more entries would take over 16 MiB.
const MAX_ENTRIES: usize = 1 << 19;
/// A page that adds less to the dictionary says too little about the next.
const MIN_TELLING_BYTES: usize = 4 << 10;

/// Whether a sample spread over the page finds next to no value twice, so that a dictionary is not worth
/// trying. Sorted values in short runs count as distinct: they compress better without one.
pub(crate) fn looks_distinct(values: &Values<'_>, is_whole_chunk: bool) -> bool {
    let samples = match values.len() {
        len if len >= 2 * SAMPLES => SAMPLES,
        // If no more values follow, a quarter of them show the repeats that would matter.
        len if len >= MIN_SAMPLED_CHUNK && is_whole_chunk => len / 4,
        _ => return false,
    };
    let stride = values.len() / samples;
    let scramble = |word: u64| (word ^ word >> 29).wrapping_mul(SEEDS[0]);
    let mut seen = [0u16; 4 * SAMPLES];
    // Among very many values, a large sample finds one twice by chance.
    let mut allowed = samples / SAMPLES;
    (0..samples).all(|sample| {
        // Evenly spaced samples could miss every repeat of a cycle.
        let jitter = ((scramble(scramble(sample as u64)) >> 32) as usize * stride) >> 33;
        let index = sample * stride + jitter;
        let hash = match values {
            Values::Bits32(words) => scramble(scramble(words[index].into())),
            Values::Bits64(words) => scramble(scramble(words[index])),
            _ => hash_bytes(values.get(index), SEEDS),
        };
        let mark = (hash >> 16) as u16 | 1;
        std::mem::replace(&mut seen[(hash >> 48) as usize % (4 * SAMPLES)], mark) != mark
            || std::mem::take(&mut allowed) > 0
    })
}

/// Whether `entries`, the distinct values of `values`, promise a smaller chunk. `expected` is about
/// how many values the chunk will have, or `None` if these are all.
pub(crate) fn is_worthwhile(
    values: &Values<'_>,
    entries: &Values<'_>,
    limit: usize,
    expected: Option<usize>,
) -> bool {
    let count = values.len();
    let distinct = entries.len();
    let bytes = entries.plain_size();
    let Some(expected) = expected else {
        return bytes <= limit && bytes + count * bit_width(distinct - 1) / 8 < values.plain_size();
    };
    // Drawing n times from d equally likely values finds about n * d / (d + n / 2) distinct ones.
    let max_distinct =
        (limit.min(CACHED_BYTES) / bytes.div_ceil(distinct)).min(expected / 2) as u128;
    let count = count as u128;
    let distinct = distinct as u128;
    bytes <= limit && distinct * (2 * max_distinct + count) <= 2 * max_distinct * count
}

/// Whether the writer may choose a dictionary of this many `entries` and `bytes`.
pub(crate) fn fits(entries: usize, bytes: usize, limit: usize) -> bool {
    entries <= MAX_ENTRIES && bytes <= limit
}

/// Whether to encode `values` by their ids, after they added all but the first `known` `entries`.
/// Adding up to `paying_share` of their bytes is known to pay.
pub(crate) fn is_still_worthwhile(
    values: &Values<'_>,
    entries: &Values<'_>,
    known: usize,
    paying_share: f64,
    limit: usize,
) -> bool {
    let added = entries.slice(known..entries.len()).plain_size();
    let plain = values.plain_size();
    let ids = values.len() * bit_width(entries.len() - 1) / 8;
    let pays = match entries.plain_size() {
        _ if added < MIN_TELLING_BYTES || added as f64 <= paying_share * plain as f64 => true,
        ..=CACHED_BYTES => added + ids < plain,
        // Compression finds repeats too, so ids count for more.
        _ => added < plain / 4 || added + 16 * ids < plain,
    };
    pays && fits(entries.len(), entries.plain_size(), limit)
}
