//! Where in an array the values of a node go.

use std::borrow::Cow;

use arrow_buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};

use super::tree::{Node, Token};

/// The rows of an array that a node's values go to. The other rows are null.
pub(super) struct Slots {
    pub(super) count: usize,
    /// `None` if each value has the row of its own position.
    of_values: Option<Vec<u32>>,
}

impl Slots {
    pub(super) fn of_all(node: &Node) -> Self {
        Self {
            count: node.values.len(),
            of_values: None,
        }
    }

    fn of(&self, value: u32) -> u32 {
        self.of_values
            .as_ref()
            .map_or(value, |rows| rows[value as usize])
    }

    /// Those of a member that no object has twice.
    pub(super) fn of_member(&self, member: &Node) -> Self {
        let rows = member.values.iter().map(|token| self.of(token.parent));
        Self {
            count: self.count,
            of_values: (member.values.len() != self.count).then(|| rows.collect()),
        }
    }

    pub(super) fn spread<'a>(&self, values: &'a [Token]) -> Cow<'a, [Token]> {
        let Some(rows) = &self.of_values else {
            return values.into();
        };
        let mut spread = vec![Token::default(); self.count];
        for (row, token) in rows.iter().zip(values) {
            spread[*row as usize] = *token;
        }
        spread.into()
    }

    pub(super) fn nulls(&self, node: &Node) -> Option<NullBuffer> {
        let values = self.spread(&node.values);
        let valid =
            BooleanBuffer::collect_bool(self.count, |row| values[row].start < values[row].end);
        Some(NullBuffer::new(valid)).filter(|nulls| nulls.null_count() > 0)
    }

    pub(super) fn offsets(&self, items: &Node) -> OffsetBuffer<i32> {
        let mut offsets = vec![0; self.count + 1];
        for (end, token) in (1..).zip(&items.values) {
            offsets[self.of(token.parent) as usize + 1] = end;
        }
        for row in 0..self.count {
            offsets[row + 1] = offsets[row + 1].max(offsets[row]);
        }
        OffsetBuffer::new(offsets.into())
    }
}
