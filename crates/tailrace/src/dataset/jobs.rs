//! Runs a decoder's jobs on the pool, and counts what it holds in the budget.

use std::any::Any;
use std::collections::VecDeque;

use crate::codec::decoder::Job;
use crate::codec::input::Input;
use crate::error::Result;
use crate::runtime::budget::{Budget, Purpose, Reservation};
use crate::runtime::{Pool, Priority, Task, catching};

pub(super) struct Jobs {
    pub(super) pool: Pool,
    budget: Budget,
    held: Reservation,
    started: VecDeque<Task<Box<dyn Any + Send>>>,
}

impl Jobs {
    pub(super) fn new(pool: Pool, budget: &Budget) -> Self {
        Self {
            pool,
            budget: budget.clone(),
            held: budget.reserve(Purpose::Reading, 0),
            started: VecDeque::new(),
        }
    }

    pub(super) fn hold(&mut self, bytes: usize) {
        self.held.resize(bytes);
    }

    pub(super) fn start(&mut self, job: Job, input: &mut Input) {
        let running = catching(async move { Ok(job()) });
        self.started
            .push_back(self.pool.spawn(Priority::Read, running));
        input.room = self.room();
    }

    pub(super) async fn join(&mut self, input: &mut Input) -> Result<()> {
        if let Some(oldest) = self.started.pop_front() {
            input.put_joined(Some(oldest.await?));
        }
        input.room = self.room();
        Ok(())
    }

    pub(super) fn room(&self) -> usize {
        self.budget.limit().saturating_sub(self.budget.used())
    }
}
