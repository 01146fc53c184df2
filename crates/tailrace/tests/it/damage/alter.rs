//! Ways to damage a file.

use std::ops::Range;

use fastrand::Rng;
use tailrace::Format;

/// `file` with one to four changes.
pub(super) fn altered(file: &[u8], rng: &mut Rng) -> Vec<u8> {
    let mut bytes = file.to_vec();
    for _ in 0..rng.choice([1, 1, 1, 2, 2, 4]).unwrap() {
        change(&mut bytes, rng);
    }
    bytes
}

/// `file` with changes only in `range`, and of the same length.
pub(super) fn altered_within(file: &[u8], range: Range<usize>, rng: &mut Rng) -> Vec<u8> {
    let sound = &file[range.clone()];
    let mut attempts = std::iter::repeat_with(|| altered(sound, rng));
    let part = attempts.find(|part| part.len() == sound.len() && part != sound);
    [&file[..range.start], &part.unwrap(), &file[range.end..]].concat()
}

fn change(bytes: &mut Vec<u8>, rng: &mut Rng) {
    let at = position(bytes.len(), rng);
    let end = bytes.len().min(at + rng.usize(1..=16));
    match rng.u8(..16) {
        0..=2 => bytes[at] ^= 1 << rng.u8(..8),
        3 | 4 => bytes[at] = rng.u8(..),
        5 => bytes[at] = rng.choice([0, 1, 0x7f, 0x80, 0xff]).unwrap(),
        6 | 7 => bytes[at] = bytes[at].wrapping_add_signed(rng.choice([-2, -1, 1, 2]).unwrap()),
        8 => overwrite(bytes, at & !3, &(extreme(32, rng) as u32).to_le_bytes()),
        9 => overwrite(bytes, at & !7, &extreme(64, rng).to_le_bytes()),
        10 => overwrite(bytes, at, &varint(extreme(64, rng))),
        11 => drop(bytes.splice(at..=at, varint(extreme(40, rng)))),
        12 => bytes[at..end].fill(rng.choice([0, 0xff]).unwrap()),
        13 => rng.fill(&mut bytes[at..end]),
        14 => {
            let target = rng.usize(..=bytes.len() - (end - at));
            bytes.copy_within(at..end, target);
        }
        _ if end - at < bytes.len() => drop(bytes.drain(at..end)),
        _ => bytes.push(0),
    }
}

/// Often near an end, where the metadata is.
fn position(length: usize, rng: &mut Rng) -> usize {
    let near = rng.usize(..length.min(600));
    match rng.u8(..6) {
        0 => near,
        1 => length - 1 - near,
        _ => rng.usize(..length),
    }
}

/// A number near a power of two of up to `bits` bits, or near its negative.
fn extreme(bits: u32, rng: &mut Rng) -> u64 {
    let number = (1u64 << rng.u32(..bits)).wrapping_add_signed(rng.i64(-2..=1));
    if rng.u8(..4) == 0 { !number } else { number }
}

fn varint(mut number: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while number > 0x7f {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
    bytes
}

fn overwrite(bytes: &mut [u8], at: usize, new: &[u8]) {
    bytes[at..]
        .iter_mut()
        .zip(new)
        .for_each(|(old, new)| *old = *new);
}

/// The start of `file`, often cut at or near a boundary, and whether it may pass as whole.
pub(super) fn cut<'a>(format: Format, file: &'a [u8], rng: &mut Rng) -> (&'a [u8], bool) {
    let boundaries = boundaries(format, file);
    let length = match rng.choice(&boundaries) {
        Some(boundary) if rng.u8(..3) == 0 => boundary.saturating_add_signed(rng.isize(-9..=9)),
        _ => position(file.len(), rng),
    };
    let length = length.min(file.len() - 1);
    (&file[..length], boundaries.contains(&length))
}

/// Where blocks or messages end, found without tailrace. A file with a footer has no such position.
pub(super) fn boundaries(format: Format, file: &[u8]) -> Vec<usize> {
    match format {
        Format::Avro => {
            let sync = &file[file.len().saturating_sub(16)..];
            (16..=file.len())
                .filter(|end| file[..*end].ends_with(sync))
                .collect()
        }
        Format::IpcStream => {
            let next = |start: &usize| message_end(file, *start);
            std::iter::successors(message_end(file, 0), next).collect()
        }
        _ => Vec::new(),
    }
}

fn message_end(file: &[u8], start: usize) -> Option<usize> {
    let rest = file.get(start..)?;
    let (length, rest) = rest
        .strip_prefix(&[0xff; 4])
        .unwrap_or(rest)
        .split_first_chunk()?;
    let (metadata, body) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
    let message = arrow_ipc::root_as_message(metadata).ok()?;
    Some(file.len() - body.len() + message.bodyLength() as usize)
}
