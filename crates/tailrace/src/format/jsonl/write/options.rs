//! The options for writing JSON Lines.

use crate::format::text::write::bind::{BareDecimals, Maps, Style};
use crate::settings::by_format::{FormatOptions, OwnOptions};
use crate::settings::{Setting, parse_choice};

/// How to write JSON Lines, for [`WriteOptions::jsonl`](crate::WriteOptions::jsonl).
///
/// ```
/// use tailrace::{WriteOptions, jsonl::JsonlWriteOptions};
///
/// let options = WriteOptions::new().jsonl(JsonlWriteOptions::new().decimals_as_numbers(true));
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct JsonlWriteOptions {
    pub(super) style: Style,
}

impl Default for JsonlWriteOptions {
    fn default() -> Self {
        let maps = Maps::DistinctObjects;
        Self {
            style: Style {
                maps,
                ..Style::FILES
            },
        }
    }
}

impl OwnOptions for JsonlWriteOptions {
    const FORMAT: &'static str = "JSON Lines";
}

impl JsonlWriteOptions {
    /// The defaults: maps with string keys as objects, and decimals that have a fraction as strings.
    pub fn new() -> Self {
        Self::default()
    }

    /// Writes every map as an array of `{"key", "value"}` pairs, whose keys may repeat: `jsonl.maps=pairs`.
    pub fn maps_as_pairs(mut self, as_pairs: bool) -> Self {
        self.style.maps = if as_pairs {
            Maps::Pairs
        } else {
            Maps::DistinctObjects
        };
        self
    }

    /// Writes every decimal as a number, which a parser that uses doubles rounds after 15 digits, or
    /// else every decimal as a string: `jsonl.decimals`.
    pub fn decimals_as_numbers(mut self, as_numbers: bool) -> Self {
        self.style.decimals = if as_numbers {
            BareDecimals::All
        } else {
            BareDecimals::None
        };
        self
    }
}

pub(crate) const SETTINGS: &[Setting<FormatOptions>] = &[
    Setting {
        key: "jsonl.maps",
        help: "write maps with string keys as `objects` or as arrays of `pairs` (objects)",
        apply: |options, _, value| {
            let as_pairs = parse_choice(
                "a form of maps",
                value,
                &[("objects", false), ("pairs", true)],
            )?;
            options.update(|jsonl: JsonlWriteOptions| Ok(jsonl.maps_as_pairs(as_pairs)))
        },
    },
    Setting {
        key: "jsonl.decimals",
        help: "write decimals as `numbers` or `strings` (strings if the type has a fraction)",
        apply: |options, _, value| {
            let choices = [("numbers", true), ("strings", false)];
            let as_numbers = parse_choice("a form of decimals", value, &choices)?;
            options.update(|jsonl: JsonlWriteOptions| Ok(jsonl.decimals_as_numbers(as_numbers)))
        },
    },
];
