//! Nulls and booleans, which need no slot of their own.

use super::ValueBuffer;

impl ValueBuffer {
    /// Appends nulls. For as long as it holds nothing else, it only counts them.
    pub(crate) fn add_nulls(&mut self, count: usize) {
        self.is_blank |= self.count == 0 && self.may_be_blank;
        if self.is_blank {
            self.count += count;
        } else {
            self.append_nulls(count);
            self.pack_booleans();
        }
    }

    pub(super) fn write_blank_slots(&mut self) {
        if std::mem::take(&mut self.is_blank) {
            let count = std::mem::take(&mut self.count);
            self.append_nulls(count);
            self.pack_booleans();
        }
    }

    /// Moves booleans that were appended as a byte each to the others.
    pub(super) fn pack_booleans(&mut self) {
        if let Some(booleans) = &mut self.booleans {
            let slots = self.slots.for_append();
            booleans.extend_above(slots, 0);
            slots.clear();
        }
    }
}
