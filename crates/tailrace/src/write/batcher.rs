//! Cuts the caller's batches into jobs and groups.

use std::sync::Arc;

use arrow_array::RecordBatch;
use futures::StreamExt;
use futures::channel::mpsc::{UnboundedReceiver, UnboundedSender};

use super::group::{Job, OpenGroup};
use super::sequencer::{EndedGroup, Ending, Instruction};
use super::shared::Shared;
use crate::array::size::{batch_bytes, parts};
use crate::codec::encoder::{Cut, Encoder, Then};
use crate::dataset::hive::Partition;
use crate::error::Result;
use crate::options::Inputs;
use crate::runtime::Priority;
use crate::runtime::budget::{Budget, Claim, InFlightGuard, Purpose, Reservation};
use crate::schema::conform::Conformer;

/// A group that ends because memory is short has at least this many bytes.
const MIN_EARLY_GROUP: usize = 192 << 10;

const MAX_GROUP_WEIGHT: usize = 2 << 20;

pub(super) enum Command {
    Write(RecordBatch, Reservation, InFlightGuard),
    Check(Inputs),
    EndGroup,
    Flush,
    Roll,
    /// The rows that follow are those of this partition. Each comes once.
    Partition(Arc<Partition>),
    End(Ending),
}

pub(super) struct Batcher {
    encoder: Box<dyn Encoder>,
    conformer: Arc<Conformer>,
    flush_ends_group: bool,
    /// Whether the bytes are the same wherever groups end.
    has_invisible_groups: bool,
    /// Groups end at each multiple of this many rows, so that files can.
    file_rows: u64,
    rows_since_roll: u64,
    shared: Arc<Shared>,
    sequencer: UnboundedSender<Instruction>,
    /// Counts the input of groups not yet written. It keeps one huge batch, which is over the
    /// budget already, from being encoded all at once behind a slow destination.
    window: Budget,
    /// The same, but no group counts for more than [`MAX_GROUP_WEIGHT`]. Encoding further ahead than
    /// keeps the pool busy would only take a core from the thread that writes, and let its bytes go cold.
    lead: Budget,
    /// Back-pressure for dictionary and run-end input, which is small in Arrow but large once
    /// expanded. The batcher waits on it before ending the group, so that the group can still spill.
    growth: Budget,
    open: Option<Pending>,
}

/// The group that is being filled.
struct Pending {
    group: OpenGroup,
    rows: u64,
    window: Reservation,
    /// Rows that are still too few to be worth a job.
    waiting: Vec<RecordBatch>,
    waiting_reservation: Reservation,
    waiting_growth: Reservation,
}

impl Batcher {
    pub(super) fn new(
        encoder: Box<dyn Encoder>,
        conformer: Conformer,
        is_live: bool,
        is_directory: bool,
        file_rows: Option<u64>,
        shared: Arc<Shared>,
        sequencer: UnboundedSender<Instruction>,
    ) -> Self {
        let window = Budget::pacing(
            "earlier groups to be written",
            shared.budget.limit().saturating_mul(2).max(1),
        );
        let groups = 2 * shared.pool.threads() + 1;
        // Rows can grow when they are encoded, as JSON does, after the budget has admitted them.
        let weight = (groups * MAX_GROUP_WEIGHT).min(shared.budget.limit() / 4);
        let lead = Budget::pacing("earlier groups to be written", weight.max(1));
        let growth = Budget::pacing(
            "dictionaries to be expanded",
            (shared.budget.limit() / 4).max(1),
        );
        let has_invisible_groups = encoder.groups_are_invisible() && !is_directory;
        Self {
            encoder,
            conformer: Arc::new(conformer),
            flush_ends_group: is_live || has_invisible_groups,
            has_invisible_groups,
            file_rows: file_rows.unwrap_or(u64::MAX),
            rows_since_roll: 0,
            sequencer,
            window,
            lead,
            growth,
            shared,
            open: None,
        }
    }

    pub(super) async fn run(mut self, mut commands: UnboundedReceiver<Command>) -> Result<()> {
        while let Some(command) = commands.next().await {
            match command {
                Command::Write(batch, reservation, _in_flight)
                    if self.conformer.has_work(&batch) =>
                {
                    self.convert(batch, reservation).await?
                }
                Command::Write(batch, reservation, _in_flight) => {
                    self.write(batch, reservation).await
                }
                Command::Check(inputs) => self.send(Instruction::Check(inputs)),
                Command::EndGroup => self.end_group(),
                Command::Flush => {
                    if self.flush_ends_group {
                        self.end_group();
                    }
                    self.send(Instruction::Flush);
                }
                Command::Roll => {
                    self.end_group();
                    self.rows_since_roll = 0;
                    self.send(Instruction::Roll);
                }
                Command::Partition(partition) => {
                    self.end_group();
                    self.rows_since_roll = 0;
                    self.send(Instruction::Partition(partition));
                }
                Command::End(ending) => {
                    self.end_group();
                    self.send(Instruction::End(ending));
                }
            }
        }
        Ok(())
    }

    /// Converts `rest` on the pool, and writes it.
    async fn convert(&mut self, mut rest: RecordBatch, _reservation: Reservation) -> Result<()> {
        while rest.num_rows() > 0 {
            let conformer = Arc::clone(&self.conformer);
            let converting = self.shared.pool.run(Priority::Write, move |_| {
                Ok((conformer.take(&mut rest)?, rest))
            });
            let parts;
            (parts, rest) = converting.await?;
            for part in parts {
                let reservation = self
                    .shared
                    .budget
                    .reserve(Purpose::Writing, batch_bytes(&part));
                self.write(part, reservation).await;
            }
        }
        Ok(())
    }

    async fn write(&mut self, batch: RecordBatch, mut reservation: Reservation) {
        let mut left = batch.num_rows();
        for part in parts(&batch, self.encoder.max_batch_rows()) {
            let share = share(&mut reservation, part.num_rows(), left);
            left -= part.num_rows();
            self.write_part(part, share).await;
        }
        // The waiting rows of many writers could fill a budget that they share.
        let budget = &self.shared.budget;
        let is_worth_ending = |open: &Pending| open.window.bytes() >= MIN_EARLY_GROUP;
        if self.has_invisible_groups
            && self.open.as_ref().is_some_and(is_worth_ending)
            && budget.used() > budget.limit() / 4
        {
            self.end_group();
        }
    }

    async fn write_part(&mut self, mut batch: RecordBatch, mut reservation: Reservation) {
        loop {
            let mut open = match self.open.take() {
                Some(open) => open,
                None => self.open_group().await,
            };
            let Cut { rows, then } = self.cut(&batch);
            let left = batch.num_rows() - rows;
            let share = share(&mut reservation, rows, batch.num_rows());
            let growth = self.growth.reserve(Purpose::Writing, self.encoder.growth());
            open.window
                .resize(open.window.bytes() + share.bytes() + growth.bytes());
            open.waiting_growth.merge(growth);
            open.waiting_reservation.merge(share);
            open.rows += rows as u64;
            let rest = (left > 0).then(|| batch.slice(rows, left));
            match rows {
                0 => {}
                _ if left == 0 => open.waiting.push(batch),
                _ => open.waiting.push(batch.slice(0, rows)),
            }
            if then == Then::Encode {
                open.dispatch(&self.shared);
            }
            self.open = Some(open);
            if then == Then::EndGroup {
                self.end_group();
            }
            if then != Then::Wait && self.growth.used() > 0 {
                let mut room = self.growth.reserve(Purpose::Writing, 0);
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
        let mut cut = if batch.num_rows() as u64 > room {
            self.encoder.cut(&batch.slice(0, room as usize))
        } else {
            self.encoder.cut(batch)
        };
        self.rows_since_roll += cut.rows as u64;
        if cut.rows as u64 == room {
            cut.then = Then::EndGroup;
        }
        cut
    }

    async fn open_group(&mut self) -> Pending {
        let mut window = self.window.reserve(Purpose::Writing, 0);
        window.grow(1, || Claim::IfRoom).await;
        let mut lead = self.lead.reserve(Purpose::Writing, 0);
        lead.grow(1, || Claim::IfRoom).await;
        Pending {
            group: OpenGroup::start(self.encoder.open_group(), &self.shared),
            rows: 0,
            window,
            waiting: Vec::new(),
            waiting_reservation: self.shared.budget.reserve(Purpose::Writing, 0),
            waiting_growth: self.growth.reserve(Purpose::Writing, 0),
        }
    }

    fn end_group(&mut self) {
        if let Some(mut open) = self.open.take() {
            let in_flight = self.shared.in_flight.start();
            open.dispatch(&self.shared);
            let Pending {
                group,
                rows,
                window,
                ..
            } = open;
            self.send(Instruction::Group(EndedGroup {
                task: group.end(),
                rows,
                _lead: self
                    .lead
                    .reserve(Purpose::Writing, window.bytes().min(MAX_GROUP_WEIGHT)),
                _window: window,
                _in_flight: in_flight,
            }));
        }
    }

    fn send(&self, instruction: Instruction) {
        // The sequencer goes away only when the writer has failed.
        let _ = self.sequencer.unbounded_send(instruction);
    }
}

/// Takes what `rows` hold from the `reservation` for `all_rows`.
fn share(reservation: &mut Reservation, rows: usize, all_rows: usize) -> Reservation {
    reservation.split((reservation.bytes() as u128 * rows as u128 / all_rows as u128) as usize)
}

impl Pending {
    fn dispatch(&mut self, shared: &Arc<Shared>) {
        if !self.waiting.is_empty() {
            self.group.give(Job {
                batches: std::mem::take(&mut self.waiting),
                reservation: self.waiting_reservation.split(usize::MAX),
                growth: self.waiting_growth.split(usize::MAX),
                in_flight: shared.in_flight.start(),
            });
        }
    }
}
