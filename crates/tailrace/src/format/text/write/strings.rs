//! Strings and binaries in any layout.

use arrow_array::cast::AsArray;
use arrow_array::types::{BinaryType, ByteArrayType, LargeBinaryType, LargeUtf8Type, Utf8Type};
use arrow_array::{Array, BinaryViewArray, OffsetSizeTrait};
use arrow_buffer::{Buffer, OffsetBuffer};
use arrow_schema::DataType;

use super::buffer::Text;
use super::column::{Scalars, Values};
use super::numbers::Quotes;
use crate::array::uuid::print_uuid;
use crate::error::Result;
use crate::kernel::digits::Room;
use crate::kernel::plain_text::Window;

/// How a string is written.
pub(crate) trait Escaping: 'static {
    /// Writes a short string that needs no escapes and gives its length, or declines. The string is
    /// the first `len` bytes of `window`, or is longer than that.
    #[inline(always)]
    fn write_plain(&self, _window: &Window, _len: usize, _room: &mut Room) -> Option<usize> {
        None
    }

    fn write(&self, text: &[u8], out: &mut Text) -> Result<()>;
}

pub(super) trait Layout: 'static {
    /// The buffer that holds a value, and the value's start and length.
    fn locate(&self, row: usize) -> (&[u8], usize, usize);

    #[inline]
    fn value(&self, row: usize) -> &[u8] {
        let (buffer, start, len) = self.locate(row);
        &buffer[start..start + len]
    }
}

struct Offsets<O: OffsetSizeTrait>(OffsetBuffer<O>, Buffer);

impl<O: OffsetSizeTrait> Layout for Offsets<O> {
    #[inline(always)]
    fn locate(&self, row: usize) -> (&[u8], usize, usize) {
        let (end, start) = (self.0[row + 1].as_usize(), self.0[row].as_usize());
        (&self.1, start, end - start)
    }
}

impl Layout for BinaryViewArray {
    #[inline(always)]
    fn locate(&self, row: usize) -> (&[u8], usize, usize) {
        let view = self.views()[row];
        match view as u32 as usize {
            len @ ..=12 => (self.views().inner(), 16 * row + 4, len),
            len => {
                let buffer = &self.data_buffers()[(view >> 64) as u32 as usize];
                (buffer, (view >> 96) as usize, len)
            }
        }
    }
}

struct Fixed(Buffer, usize);

impl Layout for Fixed {
    fn locate(&self, row: usize) -> (&[u8], usize, usize) {
        (&self.0, row * self.1, self.1)
    }
}

fn offsets<T: ByteArrayType>(array: &dyn Array) -> Offsets<T::Offset> {
    let array = array.as_bytes::<T>();
    Offsets(array.offsets().clone(), array.values().clone())
}

/// For an array of strings or binaries.
pub(super) fn layout(array: &dyn Array) -> Box<dyn Layout> {
    match array.data_type() {
        DataType::Utf8 => Box::new(offsets::<Utf8Type>(array)),
        DataType::LargeUtf8 => Box::new(offsets::<LargeUtf8Type>(array)),
        DataType::Utf8View => Box::new(array.as_string_view().clone().to_binary_view()),
        DataType::Binary => Box::new(offsets::<BinaryType>(array)),
        DataType::LargeBinary => Box::new(offsets::<LargeBinaryType>(array)),
        DataType::BinaryView => Box::new(array.as_binary_view().clone()),
        _ => {
            let array = array.as_fixed_size_binary();
            Box::new(Fixed(array.values().clone(), array.value_length() as usize))
        }
    }
}

struct Strings<L, E>(L, E);

impl<L: Layout, E: Escaping> Scalars for Strings<L, E> {
    #[inline(always)]
    fn write_usual(&self, row: usize, room: &mut Room) -> Option<usize> {
        let (buffer, start, len) = self.0.locate(row);
        let window = buffer.get(start..)?.first_chunk()?;
        self.1.write_plain(window, len, room)
    }

    fn write_unusual(&self, row: usize, out: &mut Text) -> Result<()> {
        self.1.write(self.0.value(row), out)
    }
}

/// For an array of strings.
pub(crate) fn strings(array: &dyn Array, escaping: impl Escaping) -> Box<dyn Values> {
    match array.data_type() {
        DataType::Utf8 => Box::new(Strings(offsets::<Utf8Type>(array), escaping)),
        DataType::LargeUtf8 => Box::new(Strings(offsets::<LargeUtf8Type>(array), escaping)),
        _ => Box::new(Strings(
            array.as_string_view().clone().to_binary_view(),
            escaping,
        )),
    }
}

/// Binaries as hexadecimal digits.
pub(super) struct Binaries {
    pub(super) layout: Box<dyn Layout>,
    pub(super) quotes: Quotes,
    pub(super) is_uuid: bool,
}

impl Values for Binaries {
    fn write(&self, row: usize, out: &mut Text) -> Result<()> {
        let value = self.layout.value(row);
        self.quotes.push(out);
        match self.is_uuid {
            true => out.extend(&print_uuid(value)),
            false => write_hex(out.clip(value), out),
        }
        self.quotes.push(out);
        Ok(())
    }
}

pub(super) fn write_hex(bytes: &[u8], out: &mut Text) {
    let digit = |nibble: u8| nibble + if nibble < 10 { b'0' } else { b'a' - 10 };
    for chunk in bytes.chunks(32) {
        out.append(|room| {
            for (pair, byte) in room.as_chunks_mut().0.iter_mut().zip(chunk) {
                *pair = [digit(byte >> 4), digit(byte & 15)];
            }
            Some(2 * chunk.len())
        });
    }
}
