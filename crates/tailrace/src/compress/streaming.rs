//! Decompresses a whole file of any size, a piece at a time.

use flate2::{Decompress, FlushDecompress};
use zstd::zstd_safe::{DCtx, DParameter, InBuffer, OutBuffer, get_error_name};

use super::Codec;
use crate::error::{Result, error};

/// Enough of a file to [recognise](Decompressor::recognise) its compressor.
pub(crate) const MAGIC_BYTES: usize = 10;

/// Reads any number of members, frames or streams, one after another.
pub(crate) struct Decompressor {
    codec: Codec,
    /// `None` between two members.
    member: Option<Member>,
}

enum Member {
    Gzip(Decompress),
    Zstd(DCtx<'static>),
    #[cfg(feature = "bzip2")]
    Bzip2(bzip2::Decompress),
    #[cfg(feature = "xz")]
    Xz(liblzma::stream::Stream),
}

impl Decompressor {
    /// The decompressor for a file that starts with `head`, if it is compressed.
    pub(crate) fn recognise(head: &[u8]) -> Option<Self> {
        let codec = match head {
            [0x1f, 0x8b, ..] => Codec::Gzip,
            // The second is a skippable frame, with which pzstd starts.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Codec::Zstd,
            [b'B', b'Z', b'h', b'1'..=b'9', b'1', b'A', b'Y', b'&', ..]
            | [b'B', b'Z', b'h', b'1'..=b'9', 0x17, ..] => Codec::Bzip2,
            [0xfd, b'7', b'z', b'X', b'Z', ..] => Codec::Xz,
            _ => return None,
        };
        let member = None;
        Some(Self { codec, member })
    }

    fn start(&self) -> Result<Member> {
        Ok(match self.codec {
            Codec::Gzip => Member::Gzip(Decompress::new_gzip(15)),
            Codec::Zstd => {
                let mut context = DCtx::create();
                // What `zstd --long` writes.
                let allowed = context.set_parameter(DParameter::WindowLogMax(27));
                allowed.map_err(|code| self.damaged(get_error_name(code)))?;
                Member::Zstd(context)
            }
            #[cfg(feature = "bzip2")]
            Codec::Bzip2 => Member::Bzip2(bzip2::Decompress::new(false)),
            #[cfg(feature = "xz")]
            Codec::Xz => {
                let stream =
                    liblzma::stream::Stream::new_stream_decoder(super::xz::DECODER_MEMORY, 0);
                Member::Xz(stream.map_err(|cause| self.damaged(cause))?)
            }
            other => {
                return Err(error!(
                    Unsupported,
                    "this build lacks the Cargo feature `{other}`"
                ));
            }
        })
    }

    fn damaged(&self, cause: impl std::fmt::Display) -> crate::error::Error {
        error!(
            Corrupt,
            "the {} data is damaged, and rows before this place may be wrong too: {cause}",
            self.codec
        )
    }

    /// Takes bytes off `input` and fills the spare capacity of `out`, until either runs out.
    pub(crate) fn run(&mut self, input: &mut &[u8], out: &mut Vec<u8>) -> Result<()> {
        while out.len() < out.capacity() {
            let mut member = match self.member.take() {
                Some(member) => member,
                None => {
                    // Zeros may pad a member.
                    *input = &input[input.iter().take_while(|byte| **byte == 0).count()..];
                    if input.is_empty() {
                        break;
                    }
                    self.start()?
                }
            };
            let before = out.len();
            let (taken, has_ended) = member.run(input, out).map_err(|it| self.damaged(it))?;
            *input = &input[taken..];
            if !has_ended {
                self.member = Some(member);
                if taken == 0 && out.len() == before {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Fails if the input may not end here.
    pub(crate) fn finish(&self) -> Result<()> {
        match self.member {
            Some(_) => Err(error!(Truncated, "the {} data is cut off", self.codec)),
            None => Ok(()),
        }
    }
}

impl Member {
    /// Gives the bytes taken, and whether the member has ended.
    fn run(&mut self, input: &[u8], out: &mut Vec<u8>) -> Result<(usize, bool), String> {
        let (taken, has_ended) = match self {
            Self::Gzip(stream) => {
                let before = stream.total_in();
                let status = stream.decompress_vec(input, out, FlushDecompress::None);
                let status = status.map_err(|cause| cause.to_string())?;
                (
                    stream.total_in() - before,
                    status == flate2::Status::StreamEnd,
                )
            }
            Self::Zstd(context) => {
                let (mut source, start) = (InBuffer::around(input), out.len());
                let left =
                    context.decompress_stream(&mut OutBuffer::around_pos(out, start), &mut source);
                (source.pos as u64, left.map_err(get_error_name)? == 0)
            }
            #[cfg(feature = "bzip2")]
            Self::Bzip2(stream) => {
                let before = stream.total_in();
                let status = stream.decompress_vec(input, out);
                let status = status.map_err(|cause| cause.to_string())?;
                (
                    stream.total_in() - before,
                    status == bzip2::Status::StreamEnd,
                )
            }
            #[cfg(feature = "xz")]
            Self::Xz(stream) => {
                use liblzma::stream::{Action, Status};
                let before = stream.total_in();
                let status = stream.process_vec(input, out, Action::Run);
                let status = status.map_err(|cause| cause.to_string())?;
                (stream.total_in() - before, status == Status::StreamEnd)
            }
        };
        Ok((taken as usize, has_ended))
    }
}
