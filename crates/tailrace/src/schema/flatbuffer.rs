//! Edits the flatbuffer of an Arrow schema, for what files hold and arrow-ipc cannot parse or write.
//!
//! Nothing here trusts the bytes, and what it gives is verified afterwards like any other input. An
//! edit appends to the buffer and points an offset there.

use super::binary_metadata::{to_bytes, to_text};

/// The table at the start of a buffer.
#[derive(Clone, Copy)]
pub(crate) enum Root {
    Message,
    Footer,
}

/// The indexes of fields in the tables of Message.fbs, File.fbs and Schema.fbs.
mod slot {
    pub(super) const MESSAGE_HEADER_TYPE: usize = 1;
    pub(super) const MESSAGE_HEADER: usize = 2;
    pub(super) const FOOTER_SCHEMA: usize = 1;
    /// The same in a message and a footer.
    pub(super) const ROOT_METADATA: usize = 4;
    pub(super) const SCHEMA_FIELDS: usize = 1;
    pub(super) const SCHEMA_METADATA: usize = 2;
    pub(super) const SCHEMA_FEATURES: usize = 3;
    pub(super) const FIELD_TYPE_TYPE: usize = 2;
    pub(super) const FIELD_TYPE: usize = 3;
    pub(super) const FIELD_CHILDREN: usize = 5;
    pub(super) const FIELD_METADATA: usize = 6;
    pub(super) const KEY: usize = 0;
    pub(super) const VALUE: usize = 1;
    pub(super) const INT_BIT_WIDTH: usize = 0;
    pub(super) const INT_IS_SIGNED: usize = 1;
}

/// The widths of the `FixedSizeBinary` that [`SchemaBuffer::hide_unknown_types`] puts in the place of
/// Polars' unsigned and signed 128-bit integers.
pub(crate) const INT128_STAND_INS: [i32; 2] = [1280, 1281];

pub(crate) struct SchemaBuffer {
    pub(crate) bytes: Vec<u8>,
    /// Tables may share their strings, so this bounds what is appended.
    max_len: usize,
    root: usize,
    schema: usize,
    fields: Vec<usize>,
}

impl SchemaBuffer {
    /// `None` unless `bytes` hold a schema.
    pub(crate) fn new(bytes: &[u8], kind: Root) -> Option<Self> {
        let max_len = 4 * bytes.len() + 1024;
        let mut buffer = Self {
            bytes: bytes.to_vec(),
            max_len,
            root: 0,
            schema: 0,
            fields: Vec::new(),
        };
        buffer.root = buffer.follow(0)?;
        buffer.schema = match kind {
            Root::Footer => buffer.child(buffer.root, slot::FOOTER_SCHEMA)?,
            Root::Message => {
                let [header_type] =
                    buffer.read(buffer.slot(buffer.root, slot::MESSAGE_HEADER_TYPE)?)?;
                let header = buffer.child(buffer.root, slot::MESSAGE_HEADER);
                header.filter(|_| header_type == arrow_ipc::MessageHeader::Schema.0)?
            }
        };
        let mut pending = buffer.tables(buffer.schema, slot::SCHEMA_FIELDS);
        while let Some(field) = pending.pop() {
            buffer.fields.push(field);
            pending.extend(buffer.tables(field, slot::FIELD_CHILDREN));
            // Fields may share their children too.
            (buffer.fields.len() + pending.len() <= bytes.len() / 4).then_some(())?;
        }
        Some(buffer)
    }

    fn read<const N: usize>(&self, at: usize) -> Option<[u8; N]> {
        self.bytes.get(at..)?.first_chunk().copied()
    }

    fn write(&mut self, at: usize, bytes: &[u8]) -> Option<()> {
        self.bytes
            .get_mut(at..)?
            .get_mut(..bytes.len())?
            .copy_from_slice(bytes);
        Some(())
    }

    fn number(&self, at: usize) -> Option<usize> {
        Some(u32::from_le_bytes(self.read(at)?) as usize)
    }

    fn follow(&self, at: usize) -> Option<usize> {
        Some(at + self.number(at)?)
    }

    /// A table's vtable: its own size, the table's, and then the offset of each field.
    fn vtable(&self, table: usize) -> Option<&[u8]> {
        let start = table.checked_add_signed(-(i32::from_le_bytes(self.read(table)?) as isize))?;
        self.bytes
            .get(start..)?
            .get(..u16::from_le_bytes(self.read(start)?).into())
    }

    fn slot(&self, table: usize, slot: usize) -> Option<usize> {
        let offset = u16::from_le_bytes(*self.vtable(table)?.get(4 + 2 * slot..)?.first_chunk()?);
        (offset > 0).then_some(table + usize::from(offset))
    }

    fn child(&self, table: usize, slot: usize) -> Option<usize> {
        self.follow(self.slot(table, slot)?)
    }

    fn tables(&self, table: usize, slot: usize) -> Vec<usize> {
        let Some((vector, len)) = self
            .child(table, slot)
            .and_then(|at| Some((at, self.number(at)?)))
        else {
            return Vec::new();
        };
        (1..=len)
            .map_while(|index| self.follow(vector + 4 * index))
            .collect()
    }

    fn string(&self, table: usize, slot: usize) -> Option<&[u8]> {
        let at = self.child(table, slot)?;
        self.bytes.get(at + 4..)?.get(..self.number(at)?)
    }

    /// Gives where `parts` start.
    fn append(&mut self, parts: &[&[u8]]) -> usize {
        let start = self.bytes.len().next_multiple_of(4);
        self.bytes.resize(start, 0);
        parts
            .iter()
            .for_each(|part| self.bytes.extend_from_slice(part));
        start
    }

    fn set_string(&mut self, table: usize, slot: usize, string: &[u8]) -> Option<()> {
        let at = self.slot(table, slot)?;
        let start = self.append(&[&(string.len() as u32).to_le_bytes(), string, &[0]]);
        self.write(at, &(start.checked_sub(at)? as u32).to_le_bytes())
    }

    /// Replaces each key and value for which `change` gives others.
    fn change_metadata(
        &mut self,
        change: impl Fn(&[u8], &[u8]) -> Option<(String, Vec<u8>)>,
    ) -> Option<()> {
        let mut lists = vec![
            (self.root, slot::ROOT_METADATA),
            (self.schema, slot::SCHEMA_METADATA),
        ];
        lists.extend(
            self.fields
                .iter()
                .map(|field| (*field, slot::FIELD_METADATA)),
        );
        let mut unread = 4 * self.max_len;
        for (table, slot) in lists {
            for pair in self.tables(table, slot) {
                let (key, value) = (
                    self.string(pair, slot::KEY)?,
                    self.string(pair, slot::VALUE).unwrap_or_default(),
                );
                unread = unread.checked_sub(1 + key.len() + value.len())?;
                if let Some((key, value)) =
                    change(key, value).filter(|_| self.bytes.len() < self.max_len)
                {
                    self.set_string(pair, slot::KEY, key.as_bytes())?;
                    self.set_string(pair, slot::VALUE, &value)?;
                }
            }
        }
        Some(())
    }

    /// Makes the metadata text, as [`to_text`] does.
    pub(crate) fn escape_metadata(mut self) -> Option<Self> {
        self.change_metadata(|key, value| {
            str::from_utf8(key).and(str::from_utf8(value)).err()?;
            let (key, value) = to_text(&String::from_utf8_lossy(key), value);
            Some((key, value.into()))
        })?;
        Some(self)
    }

    /// Undoes [`escape_metadata`](Self::escape_metadata).
    pub(crate) fn unescape_metadata(mut self) -> Option<Self> {
        self.change_metadata(|key, value| {
            let (stored, value) = to_bytes(str::from_utf8(key).ok()?, str::from_utf8(value).ok()?);
            (stored.len() < key.len()).then(|| (stored.to_owned(), value.into_owned()))
        })?;
        Some(self)
    }

    /// Leaves out the list of features, which no reader needs and nanoparquet did not align.
    pub(crate) fn drop_features(mut self) -> Option<Self> {
        if self.slot(self.schema, slot::SCHEMA_FEATURES).is_some() {
            let mut vtable = self.vtable(self.schema)?.to_vec();
            vtable[4 + 2 * slot::SCHEMA_FEATURES..][..2].fill(0);
            let start = self.append(&[&vtable]);
            self.write(
                self.schema,
                &(self.schema as i32 - start as i32).to_le_bytes(),
            )?;
        }
        Some(self)
    }

    /// Turns a type that Arrow lacks into `Null`, or into one of [`INT128_STAND_INS`].
    pub(crate) fn hide_unknown_types(mut self) -> Option<Self> {
        use arrow_ipc::Type;
        for field in std::mem::take(&mut self.fields) {
            let tag_at = self.slot(field, slot::FIELD_TYPE_TYPE)?;
            let tag = Type(self.read::<1>(tag_at)?[0]);
            if tag.0 > Type::ENUM_MAX {
                self.write(tag_at, &[Type::Null.0])?;
            } else if tag == Type::Int {
                let int = self.child(field, slot::FIELD_TYPE)?;
                let width_at = self.slot(int, slot::INT_BIT_WIDTH)?;
                let is_signed = self
                    .slot(int, slot::INT_IS_SIGNED)
                    .is_some_and(|at| self.read(at) != Some([0]));
                let stand_in = INT128_STAND_INS[usize::from(is_signed)];
                match self.number(width_at)? as i32 {
                    8 | 16 | 32 | 64 => {}
                    // The two tables have their widths in the same slot.
                    width if width == 128 || width == stand_in => {
                        self.write(width_at, &stand_in.to_le_bytes())?;
                        self.write(tag_at, &[Type::FixedSizeBinary.0])?;
                    }
                    _ => self.write(tag_at, &[Type::Null.0])?,
                }
            }
        }
        Some(self)
    }

    /// Gives 128 bits to each field whose metadata has `key`. Those must be integers.
    pub(crate) fn widen_integers(mut self, key: &str) -> Option<Self> {
        for field in self.fields.clone() {
            let pairs = self.tables(field, slot::FIELD_METADATA);
            if pairs
                .iter()
                .any(|pair| self.string(*pair, slot::KEY) == Some(key.as_bytes()))
            {
                let width_at =
                    self.slot(self.child(field, slot::FIELD_TYPE)?, slot::INT_BIT_WIDTH)?;
                self.write(width_at, &128_i32.to_le_bytes())?;
            }
        }
        Some(self)
    }
}
