//! Spares parsing the same schema for each of many small files.

use std::sync::Mutex;

use crate::settings::limits::Limits;

/// A longer schema is not kept, since this memory lasts as long as the process.
const MAX_BYTES: usize = 16 << 10;

/// What the last bytes were parsed to. It never waits for its lock, which a forked child may inherit locked.
pub(crate) struct LastParsed<T>(Mutex<Option<(Vec<u8>, Limits, T)>>);

impl<T: Clone> LastParsed<T> {
    pub(crate) const fn new() -> Self {
        Self(Mutex::new(None))
    }

    /// What `parse` gives, which must depend on nothing but `bytes` and `limits`.
    pub(crate) fn get_or_parse<E>(
        &self,
        bytes: &[u8],
        limits: &Limits,
        parse: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        if let Ok(Some((known, within, parsed))) = self.0.try_lock().as_deref()
            && known == bytes
            && within == limits
        {
            return Ok(parsed.clone());
        }
        let parsed = parse()?;
        if bytes.len() <= MAX_BYTES
            && let Ok(mut last) = self.0.try_lock()
        {
            *last = Some((bytes.to_vec(), *limits, parsed.clone()));
        }
        Ok(parsed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::limits::Limit;

    #[test]
    fn only_the_same_bytes_within_the_same_limits_are_not_parsed_again() {
        let (last, usual, mut strict) = (LastParsed::new(), Limits::default(), Limits::default());
        strict.set(Limit::Depth, 1);
        let get = |bytes: &[u8], limits, fresh: Result<u8, ()>| {
            last.get_or_parse(bytes, limits, || fresh)
        };
        assert_eq!(get(b"a", &usual, Ok(1)), Ok(1));
        assert_eq!(get(b"a", &usual, Ok(2)), Ok(1));
        assert_eq!(get(b"a", &strict, Err(())), Err(()));
        assert_eq!(get(b"b", &usual, Ok(3)), Ok(3));
        for fresh in [4, 5] {
            assert_eq!(get(&[0; MAX_BYTES + 1], &usual, Ok(fresh)), Ok(fresh));
        }
    }
}
