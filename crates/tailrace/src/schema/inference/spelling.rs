//! What a parser must know of a column besides its type.

use arrow_schema::extension::EXTENSION_TYPE_NAME_KEY;
use arrow_schema::{Field, FieldRef};

use crate::array::types::map_field;

/// Only parse types have this key. Splits store it.
const KEY: &str = "tailrace.spelling";
pub(super) const JSON_EXTENSION: &str = "arrow.json";

/// The default is that of a type which the caller gave.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Spelling {
    /// Whether the type was inferred, so that a value which would have changed it does not fit.
    pub(crate) is_inferred: bool,
    pub(crate) is_day_first: bool,
    pub(crate) is_month_first: bool,
    pub(crate) has_decimal_comma: bool,
    pub(crate) has_decimal_point: bool,
    pub(crate) has_thousands: bool,
    /// Whether a map has too many keys ever to become a struct.
    pub(crate) has_unbounded_keys: bool,
    /// Whether the column holds each row's whole object.
    pub(crate) is_whole_row: bool,
}

impl Spelling {
    pub(crate) fn of(field: &Field) -> Self {
        let given = field.metadata().get(KEY).map_or("", String::as_str);
        let mut spelling = Self::default();
        for (word, is_set) in spelling.words() {
            *is_set = given.split(' ').any(|given| given == word);
        }
        spelling
    }

    pub(crate) fn onto(mut self, mut field: Field) -> Field {
        let words = self.words().into_iter().filter(|(_, is_set)| **is_set);
        let words: Vec<_> = words.map(|(word, _)| word).collect();
        field.metadata_mut().insert(KEY.to_owned(), words.join(" "));
        field
    }

    fn words(&mut self) -> [(&'static str, &mut bool); 8] {
        [
            ("inferred", &mut self.is_inferred),
            ("day-first", &mut self.is_day_first),
            ("month-first", &mut self.is_month_first),
            ("decimal-comma", &mut self.has_decimal_comma),
            ("decimal-point", &mut self.has_decimal_point),
            ("thousands", &mut self.has_thousands),
            ("unbounded-keys", &mut self.has_unbounded_keys),
            ("whole-row", &mut self.is_whole_row),
        ]
    }
}

/// The field that the caller sees for a parse type.
pub(crate) fn without_spelling(field: &Field) -> FieldRef {
    map_field(field, &|mut field| {
        field.metadata_mut().remove(KEY);
        field
    })
}

/// Whether the column holds JSON text.
pub(crate) fn is_json(field: &Field) -> bool {
    let name = field.metadata().get(EXTENSION_TYPE_NAME_KEY);
    name.is_some_and(|name| name == JSON_EXTENSION)
}
