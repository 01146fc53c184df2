//! The keys of a dictionary array, whatever their type.

use arrow_array::{
    AnyDictionaryArray, Array, ArrowPrimitiveType, PrimitiveArray, downcast_integer_array,
};
use arrow_buffer::{ArrowNativeType, Buffer};

/// Calls `visit` with each key that is not null.
#[inline]
pub(crate) fn for_each_key(keys: &dyn Array, mut visit: impl FnMut(usize)) {
    downcast_integer_array! {
        keys => match keys.nulls() {
            None => keys.values().iter().for_each(|key| visit(key.as_usize())),
            Some(nulls) => nulls.valid_indices().for_each(|row| visit(keys.value(row).as_usize())),
        },
        other => unreachable!("{other} is not a type of key"),
    }
}

/// The distinct keys of `array` that are absent, in order.
pub(crate) fn absent_keys(
    array: &dyn AnyDictionaryArray,
    is_absent: impl Fn(usize) -> bool,
) -> Vec<u64> {
    let values = array.values().len();
    if values <= array.len().saturating_mul(8) {
        let mut is_used = vec![false; values];
        for_each_key(array.keys(), |key| is_used[key] = true);
        return (0..values)
            .filter(|key| is_used[*key] && is_absent(*key))
            .map(|key| key as u64)
            .collect();
    }
    let mut absent = Vec::new();
    for_each_key(array.keys(), |key| {
        absent.extend(is_absent(key).then_some(key as u64))
    });
    absent.sort_unstable();
    absent.dedup();
    absent
}

/// The keys' new values, or `None` if their type cannot hold one. Those of nulls are 0.
pub(crate) fn remap_keys(keys: &dyn Array, map: &[u32]) -> Option<Buffer> {
    fn remap<K: ArrowPrimitiveType>(keys: &PrimitiveArray<K>, map: &[u32]) -> Option<Buffer> {
        let mut largest = 0;
        let mut new = |key: K::Native| {
            let new = map[key.as_usize()];
            largest = largest.max(new);
            K::Native::usize_as(new as usize)
        };
        let remapped: Vec<_> = match keys.nulls() {
            None => keys.values().iter().copied().map(new).collect(),
            Some(_) => keys
                .iter()
                .map(|key| key.map(&mut new).unwrap_or_default())
                .collect(),
        };
        K::Native::from_usize(largest as usize).map(|_| Buffer::from_vec(remapped))
    }
    downcast_integer_array! {
        keys => remap(keys, map),
        other => unreachable!("{other} is not a type of key"),
    }
}

/// How many values that are not negative an integer type has.
pub(crate) fn key_capacity(integer: &arrow_schema::DataType) -> usize {
    let bits =
        8 * integer.primitive_width().unwrap_or(8) - usize::from(integer.is_signed_integer());
    1_usize.checked_shl(bits as u32).unwrap_or(usize::MAX)
}
