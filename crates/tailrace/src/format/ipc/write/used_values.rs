//! Narrows a stream's dictionary to values that its rows use, so that the others do not leak.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_buffer::Buffer;

use crate::array::keys::{absent_keys, remap_keys};
use crate::error::Result;
use crate::format::ipc::compact::gather;
use crate::format::ipc::dictionary::{starts_with, too_many_values};

const ABSENT: u32 = u32::MAX;

#[derive(Default)]
pub(super) struct UsedValues {
    /// The latest dictionary, and the part of it that is sent.
    values: Option<(ArrayRef, ArrayRef)>,
    /// The keys of that part, in its order.
    chosen: Vec<u64>,
    /// The position in `chosen` of each key.
    key_map: Vec<u32>,
    is_identity: bool,
}

impl UsedValues {
    /// The dictionary to send for `array`, and its keys if they must change. With `deltas`, each
    /// dictionary extends the one before it for as long as those given do.
    pub(super) fn narrow(
        &mut self,
        array: &ArrayRef,
        deltas: bool,
    ) -> Result<(ArrayRef, Option<Buffer>)> {
        let array = array.as_any_dictionary();
        let all = array.values();
        let mut part = None;
        match self.values.take() {
            Some((before, sent)) if starts_with(all, &before)? => part = Some(sent),
            _ => self.forget(),
        }
        self.key_map.resize(all.len(), ABSENT);
        let mut absent = Vec::new();
        if self.chosen.len() < all.len() {
            absent = absent_keys(array, |key| self.key_map[key] == ABSENT);
        }
        if !absent.is_empty() {
            // Sending the earlier values again must not cost more than the rows do.
            if !deltas && self.chosen.len() > array.len() {
                self.forget();
                absent = absent_keys(array, |_| true);
            }
            let unchanged = if deltas { self.chosen.len() } else { 0 };
            self.chosen.extend(absent);
            self.chosen[unchanged..].sort();
            for (position, key) in self.chosen.iter().enumerate().skip(unchanged) {
                self.key_map[*key as usize] = position as u32;
                self.is_identity = (position == 0 || self.is_identity) && *key == position as u64;
            }
            part = None;
        }
        let part = match part {
            // A dictionary nested in the values may have grown.
            Some(part) if !all.data_type().is_nested() => part,
            _ => gather(all, self.chosen.clone())?,
        };
        self.values = Some((Arc::clone(all), Arc::clone(&part)));
        if self.is_identity {
            return Ok((part, None));
        }
        let keys = remap_keys(array.keys(), &self.key_map);
        Ok((
            part,
            Some(keys.ok_or_else(|| too_many_values(self.chosen.len(), array.keys().data_type()))?),
        ))
    }

    fn forget(&mut self) {
        self.chosen
            .drain(..)
            .for_each(|key| self.key_map[key as usize] = ABSENT);
        self.is_identity = false;
    }
}
