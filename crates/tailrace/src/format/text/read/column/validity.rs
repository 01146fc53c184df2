//! A validity bitmap that is filled up to 64 bits at a time.

use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer};

#[derive(Default)]
pub(crate) struct Validity {
    words: Vec<u64>,
    len: usize,
}

impl Validity {
    /// Appends the low `count` bits of `bits`, whose others are clear.
    #[inline]
    pub(crate) fn push_bits(&mut self, bits: u64, count: usize) {
        let used = self.len % 64;
        match self.words.last_mut() {
            Some(last) if used > 0 => {
                *last |= bits << used;
                if used + count > 64 {
                    self.words.push(bits >> (64 - used));
                }
            }
            _ if count > 0 => self.words.push(bits),
            _ => {}
        }
        self.len += count;
    }

    /// `None` if nothing is null.
    pub(crate) fn finish(mut self) -> Option<NullBuffer> {
        self.words.iter_mut().for_each(|word| *word = word.to_le());
        let bits = BooleanBuffer::new(Buffer::from_vec(self.words), 0, self.len);
        Some(NullBuffer::new(bits)).filter(|nulls| nulls.null_count() > 0)
    }
}
