//! Sends one file's bytes to its output.

use bytes::Bytes;

use crate::codec::spool::{Piece, Spool};
use crate::error::Result;
use crate::info::FileSummary;
use crate::io::destination::guard::CommitGuard;
use crate::io::destination::output::Output;
use crate::runtime::StallReporter;
use crate::runtime::budget::Reservation;

/// The destination gets about this much at a time, and the budget gets it back.
const WRITE_BYTES: usize = 4 << 20;
/// Smaller pieces are copied together, since many destinations make a system call for each.
const SMALL_PIECE: usize = 4 << 10;

pub(super) struct OutputFile {
    pub(super) output: Box<dyn Output>,
    pub(super) summary: FileSummary,
    write_bytes: usize,
    torn_ending: Bytes,
    /// Whether the file's start was written. That of a text file may be no bytes.
    is_started: bool,
}

impl OutputFile {
    pub(super) fn new(output: Box<dyn Output>, path: String, torn_ending: Bytes) -> Self {
        // A torn ending must follow a whole message, so an output that may get one takes whole groups.
        let may_tear = !output.is_staged() && !torn_ending.is_empty();
        Self {
            output,
            summary: FileSummary {
                path,
                ..FileSummary::default()
            },
            write_bytes: if may_tear { usize::MAX } else { WRITE_BYTES },
            torn_ending,
            is_started: false,
        }
    }

    pub(super) async fn abort(&mut self, guard: &CommitGuard) {
        // An output that lacks its start is refused by readers as it is.
        if !self.is_started {
            self.torn_ending.clear();
        }
        let aborted = self.output.abort(self.torn_ending.clone()).await;
        guard.note_cleanup(aborted.map_err(|error| error.in_file(&self.summary.path)));
    }

    /// Writes `out`, giving its memory back to the budget as it goes.
    pub(super) async fn write(&mut self, out: Spool, mut reservation: Reservation) -> Result<()> {
        self.is_started = true;
        self.summary.bytes += out.len();
        reservation.resize(out.memory());
        let max_bytes = self.write_bytes;
        let mut batch = Coalesced::default();
        for piece in out.into_pieces() {
            match piece {
                Piece::Held(bytes) => batch.push(bytes),
                Piece::Spilled(spill, range) => {
                    for start in range.clone().step_by(WRITE_BYTES) {
                        self.output.make_room().await?;
                        let bytes = spill.load(start..range.end.min(start + WRITE_BYTES as u64))?;
                        reservation.resize(reservation.bytes() + bytes.len());
                        batch.push(bytes);
                        self.send_if_over(max_bytes, &mut batch, &mut reservation)
                            .await?;
                    }
                }
            }
            self.send_if_over(max_bytes, &mut batch, &mut reservation)
                .await?;
        }
        self.send_if_over(1, &mut batch, &mut reservation).await
    }

    async fn send_if_over(
        &mut self,
        bytes: usize,
        batch: &mut Coalesced,
        reservation: &mut Reservation,
    ) -> Result<()> {
        if batch.bytes >= bytes {
            let _reporter = StallReporter::start("the destination");
            let sent = reservation.split(batch.bytes);
            self.output
                .write(std::mem::take(batch).into_chunks(), sent)
                .await?;
        }
        Ok(())
    }
}

/// The chunks of one write.
#[derive(Default)]
struct Coalesced {
    chunks: Vec<Bytes>,
    small: Vec<u8>,
    bytes: usize,
}

impl Coalesced {
    fn push(&mut self, piece: Bytes) {
        self.bytes += piece.len();
        if piece.len() < SMALL_PIECE {
            return self.small.extend_from_slice(&piece);
        }
        self.seal_small();
        self.chunks.push(piece);
    }

    fn seal_small(&mut self) {
        if !self.small.is_empty() {
            self.chunks.push(std::mem::take(&mut self.small).into());
        }
    }

    fn into_chunks(mut self) -> Vec<Bytes> {
        self.seal_small();
        self.chunks
    }
}
