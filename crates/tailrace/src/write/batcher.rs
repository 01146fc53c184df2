//! Cuts the caller's batches into jobs and groups.

use std::sync::Arc;

use arrow_array::RecordBatch;
use futures::StreamExt;
use futures::channel::mpsc::{UnboundedReceiver, UnboundedSender};

use super::group::{Job, OpenGroup};
use super::sequencer::{Emit, EndedGroup, Ending};
use super::state::{Busy, Status};
use crate::codec::encoder::{Cut, Encoder, Then};
use crate::error::Result;
use crate::runtime::budget::{Budget, Claim, Purpose, Reservation};

pub(super) enum Command {
    Write(RecordBatch, Reservation, Busy),
    EndGroup,
    Flush,
    Roll,
    End(Ending),
}

pub(super) struct Cutter {
    encoder: Box<dyn Encoder>,
    flush_ends_group: bool,
    /// Groups end at each multiple of this many rows, so that files can.
    file_rows: u64,
    rows_since_roll: u64,
    status: Arc<Status>,
    emitter: UnboundedSender<Emit>,
    /// Counts the input of groups not yet written. It keeps one huge batch, which is over the
    /// budget already, from being encoded all at once behind a slow destination.
    window: Budget,
    /// Counts the growth of jobs not yet encoded. Waiting for it keeps their group open, and only
    /// an open group spills.
    growth: Budget,
    open: Option<Open>,
}

struct Open {
    group: OpenGroup,
    rows: u64,
    window: Reservation,
    /// Rows that wait for enough company to be worth a job.
    waiting: Vec<RecordBatch>,
    waiting_charge: Reservation,
    waiting_growth: Reservation,
}

impl Cutter {
    pub(super) fn new(
        encoder: Box<dyn Encoder>,
        flush_ends_group: bool,
        file_rows: Option<u64>,
        status: Arc<Status>,
        emitter: UnboundedSender<Emit>,
    ) -> Self {
        let window = Budget::pacing(
            "earlier groups to be written",
            status.budget.limit().saturating_mul(2).max(1),
        );
        let growth = Budget::new((status.budget.limit() / 4).max(1));
        Self {
            encoder,
            flush_ends_group,
            file_rows: file_rows.unwrap_or(u64::MAX),
            rows_since_roll: 0,
            status,
            emitter,
            window,
            growth,
            open: None,
        }
    }

    pub(super) async fn run(mut self, mut commands: UnboundedReceiver<Command>) -> Result<()> {
        while let Some(command) = commands.next().await {
            match command {
                Command::Write(batch, charge, _busy) => self.write(batch, charge).await,
                Command::EndGroup => self.end_group(),
                Command::Flush => {
                    if self.flush_ends_group {
                        self.end_group();
                    }
                    self.emit(Emit::Flush);
                }
                Command::Roll => {
                    self.end_group();
                    self.rows_since_roll = 0;
                    self.emit(Emit::Roll);
                }
                Command::End(ending) => {
                    self.end_group();
                    self.emit(Emit::End(ending));
                }
            }
        }
        Ok(())
    }

    async fn write(&mut self, mut batch: RecordBatch, mut charge: Reservation) {
        loop {
            let mut open = match self.open.take() {
                Some(open) => open,
                None => self.open_group().await,
            };
            let Cut { rows, then } = self.cut(&batch);
            let left = batch.num_rows() - rows;
            let share = charge
                .split((charge.bytes() as u128 * rows as u128 / batch.num_rows() as u128) as usize);
            let growth = self.growth.charge(Purpose::Writing, self.encoder.growth());
            open.window
                .resize(open.window.bytes() + share.bytes() + growth.bytes());
            open.waiting_growth.merge(growth);
            open.waiting_charge.merge(share);
            open.rows += rows as u64;
            let rest = (left > 0).then(|| batch.slice(rows, left));
            match rows {
                0 => {}
                _ if left == 0 => open.waiting.push(batch),
                _ => open.waiting.push(batch.slice(0, rows)),
            }
            if then == Then::Encode {
                open.dispatch(&self.status);
            }
            self.open = Some(open);
            if then == Then::EndGroup {
                self.end_group();
            }
            if then != Then::Wait && self.growth.used() > 0 {
                let mut room = self.growth.charge(Purpose::Writing, 0);
                room.grow(1, || Claim::IfRoom).await;
            }
            match rest {
                Some(rest) => batch = rest,
                None => return,
            }
        }
    }

    fn cut(&mut self, batch: &RecordBatch) -> Cut {
        let room = self.file_rows - self.rows_since_roll % self.file_rows;
        let mut cut = match batch.num_rows() as u64 > room {
            true => self.encoder.cut(&batch.slice(0, room as usize)),
            false => self.encoder.cut(batch),
        };
        self.rows_since_roll += cut.rows as u64;
        if cut.rows as u64 == room {
            cut.then = Then::EndGroup;
        }
        cut
    }

    async fn open_group(&mut self) -> Open {
        let mut window = self.window.charge(Purpose::Writing, 0);
        window.grow(1, || Claim::IfRoom).await;
        Open {
            group: OpenGroup::start(self.encoder.open_group(), &self.status),
            rows: 0,
            window,
            waiting: Vec::new(),
            waiting_charge: self.status.budget.charge(Purpose::Writing, 0),
            waiting_growth: self.growth.charge(Purpose::Writing, 0),
        }
    }

    fn end_group(&mut self) {
        if let Some(mut open) = self.open.take() {
            let busy = self.status.busy();
            open.dispatch(&self.status);
            let Open {
                group,
                rows,
                window,
                ..
            } = open;
            self.emit(Emit::Group(EndedGroup {
                task: group.end(),
                rows,
                _window: window,
                _busy: busy,
            }));
        }
    }

    fn emit(&self, emit: Emit) {
        // The emitter goes away only when the writer has failed.
        let _ = self.emitter.unbounded_send(emit);
    }
}

impl Open {
    fn dispatch(&mut self, status: &Arc<Status>) {
        if !self.waiting.is_empty() {
            let (batches, charge) = (
                std::mem::take(&mut self.waiting),
                self.waiting_charge.split(usize::MAX),
            );
            self.group.give(Job {
                batches,
                charge,
                growth: self.waiting_growth.split(usize::MAX),
                busy: status.busy(),
            });
        }
    }
}
