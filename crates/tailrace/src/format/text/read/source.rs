//! Turns a file's bytes into UTF-8: decompresses them, and decodes them if they have another encoding.

use encoding_rs::{DecoderResult, Encoding, UTF_8};

use crate::codec::decoder::Step;
use crate::codec::input::{Flow, Input};
use crate::compress::streaming::{Decompressor, MAGIC_BYTES};
use crate::error::Error;

const STEP_BYTES: usize = 256 << 10;
/// It stands for bytes that are not in the encoding, so that the parser names their line.
const NOT_UTF8: u8 = 0xff;

pub(super) struct Source {
    encoding: Option<&'static Encoding>,
    /// How many of the two layers have been recognised.
    recognised: usize,
    decompression: Option<(Decompressor, Input)>,
    decoding: Option<(encoding_rs::Decoder, Input)>,
    /// Why the text ended early.
    pub(super) damage: Option<Error>,
}

impl Source {
    pub(super) fn new(encoding: Option<&'static Encoding>) -> Self {
        Self {
            encoding,
            recognised: 0,
            decompression: None,
            decoding: None,
            damage: None,
        }
    }

    /// The same, for the file read again from its start.
    pub(super) fn restarted(&self) -> Self {
        Self::new(self.encoding)
    }

    /// Whether offsets in the text are those in the file.
    pub(super) fn is_plain(&self) -> bool {
        self.decompression.is_none() && self.decoding.is_none()
    }

    pub(super) fn text<'a>(&'a mut self, file: &'a mut Input) -> &'a mut Input {
        match (&mut self.decoding, &mut self.decompression) {
            (Some((_, text)), _) | (None, Some((_, text))) => text,
            (None, None) => file,
        }
    }

    /// Makes the [text](Self::text) hold `count` bytes, or all that there are for now, unless it
    /// gives the step that has to come first.
    pub(super) fn fill(&mut self, file: &mut Input, count: usize) -> Option<Step> {
        while self.recognised < 2 {
            if let Some(step) = self.fill_known(file, MAGIC_BYTES) {
                return Some(step);
            }
            let (given, is_first) = (self.encoding, self.recognised == 0);
            let text = self.text(file);
            // A followed file's first line may be shorter than any magic.
            let has_line = text.peek(MAGIC_BYTES).contains(&b'\n');
            if text.len() < MAGIC_BYTES && text.flow == Flow::Quiet && !has_line {
                return Some(more(file));
            }
            let head = text.peek(MAGIC_BYTES);
            if is_first {
                let found = Decompressor::recognise(head);
                self.decompression = found.map(|it| (it, Input::new(None, false)));
            } else {
                let (encoding, mark) =
                    Encoding::for_bom(head).unwrap_or((given.unwrap_or(UTF_8), 0));
                text.skip(mark);
                let decoder =
                    (encoding != UTF_8).then(|| encoding.new_decoder_without_bom_handling());
                self.decoding = decoder.map(|it| (it, Input::new(None, false)));
            }
            self.recognised += 1;
        }
        self.fill_known(file, count)
    }

    fn fill_known(&mut self, file: &mut Input, count: usize) -> Option<Step> {
        let decompression = self.decompression.as_mut();
        let Some((decoder, text)) = &mut self.decoding else {
            return fill_bytes(decompression, file, count, &mut self.damage);
        };
        let mut decompression = decompression;
        while text.len() < count && text.flow != Flow::Ended {
            let step = fill_bytes(
                decompression.as_deref_mut(),
                file,
                STEP_BYTES,
                &mut self.damage,
            );
            if step.is_some() {
                return step;
            }
            let bytes = decompression
                .as_deref_mut()
                .map_or(&mut *file, |(_, bytes)| bytes);
            let piece = bytes.take(STEP_BYTES);
            text.flow = if bytes.len() == 0 {
                bytes.flow
            } else {
                Flow::Open
            };
            text.push(decode(decoder, &piece, text.flow == Flow::Ended).into());
            if text.flow == Flow::Quiet {
                break;
            }
        }
        None
    }
}

/// The step that waits for a followed file to grow.
pub(super) fn more(file: &Input) -> Step {
    read(file.len() + 1)
}

fn read(at_least: usize) -> Step {
    let exact = false;
    Step::Read { at_least, exact }
}

/// Like [`Source::fill`], for the bytes that are not yet decoded.
fn fill_bytes(
    decompression: Option<&mut (Decompressor, Input)>,
    file: &mut Input,
    count: usize,
    damage: &mut Option<Error>,
) -> Option<Step> {
    let Some((decompressor, bytes)) = decompression else {
        return (file.len() < count && file.flow == Flow::Open).then(|| read(count));
    };
    while bytes.len() < count && bytes.flow != Flow::Ended {
        if file.len() < STEP_BYTES / 4 && file.flow == Flow::Open {
            return Some(read(STEP_BYTES));
        }
        // One buffer takes the bytes held too, so that the framer need not join them.
        let wanted = (count - bytes.len()).clamp(STEP_BYTES / 4, 16 << 20);
        let carried = if bytes.len() <= wanted {
            bytes.len()
        } else {
            0
        };
        let mut out = Vec::with_capacity(carried + wanted);
        if carried > 0 {
            bytes.withdraw(&mut out);
        }
        let held = file.peek(1);
        let mut rest = held;
        let outcome = decompressor.run(&mut rest, &mut out);
        let taken = held.len() - rest.len();
        file.skip(taken);
        let is_dry = file.len() == 0 && out.len() < out.capacity();
        bytes.flow = if is_dry { file.flow } else { Flow::Open };
        out.shrink_to(2 * out.len());
        bytes.push(out.into());
        let has_ended = bytes.flow == Flow::Ended;
        if let Err(cause) =
            outcome.and_then(|()| has_ended.then(|| decompressor.finish()).transpose())
        {
            (*damage, bytes.flow) = (Some(cause), Flow::Ended);
        }
        if bytes.flow == Flow::Quiet {
            break;
        }
    }
    None
}

fn decode(decoder: &mut encoding_rs::Decoder, mut bytes: &[u8], is_last: bool) -> Vec<u8> {
    let mut text = vec![0; 3 * bytes.len() + 32];
    let mut filled = 0;
    loop {
        let (result, taken, made) =
            decoder.decode_to_utf8_without_replacement(bytes, &mut text[filled..], is_last);
        (bytes, filled) = (&bytes[taken..], filled + made);
        text.resize(text.len().max(filled + 32), 0);
        match result {
            DecoderResult::InputEmpty => break,
            DecoderResult::OutputFull => {}
            DecoderResult::Malformed(..) => {
                text[filled] = NOT_UTF8;
                filled += 1;
            }
        }
    }
    text.truncate(filled);
    text
}
