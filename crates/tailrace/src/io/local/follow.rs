//! Waits for followed files to grow. One task watches them all, so an idle one costs no thread.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures::channel::oneshot;

use super::input_file::InputFile;
use super::sys::{self, FileId};
use crate::codec::encoder::TORN_SIGNATURE;
use crate::error::{Result, error};
use crate::runtime::{PerProcess, lock, sleep, spawn};

/// How often followed input is looked at.
pub(crate) const TICK: Duration = Duration::from_millis(20);
/// A file that has long been idle is looked at less often, down to this.
const LONGEST_PAUSE: Duration = Duration::from_millis(200);

static WATCHED: PerProcess<Mutex<Watched>> = PerProcess::new();

#[derive(Default)]
struct Watched {
    added: Vec<Watch>,
    has_task: bool,
}

struct Watch {
    input: Arc<InputFile>,
    size: u64,
    since: Instant,
    due: Instant,
    outcome: oneshot::Sender<Result<()>>,
}

/// Waits until the file has more than `size` bytes, or fails if it never will.
pub(crate) async fn wait_for_growth(input: &Arc<InputFile>, size: u64) -> Result<()> {
    let tail = input.bytes_before(size)?;
    if tail.ends_with(TORN_SIGNATURE) {
        return Err(error!(
            Truncated,
            "the file is cut off, because its writer failed or was aborted"
        ));
    }
    let (outcome, changed) = oneshot::channel();
    let now = Instant::now();
    add(Watch {
        input: Arc::clone(input),
        size,
        since: now,
        due: now,
        outcome,
    });
    changed
        .await
        .map_err(|_| error!(Io, "the file is no longer watched"))??;
    if input.bytes_before(size)? != tail {
        return Err(error!(
            Changed,
            "the file was rewritten while it was being followed"
        ));
    }
    Ok(())
}

fn add(watch: Watch) {
    let mut watched = lock(WATCHED.get());
    watched.added.push(watch);
    let has_task = std::mem::replace(&mut watched.has_task, true);
    drop(watched);
    if !has_task {
        spawn(watch_all()).detach();
    }
}

async fn watch_all() -> Result<()> {
    let mut watches = Vec::new();
    loop {
        sleep(TICK).await?;
        {
            let mut watched = lock(WATCHED.get());
            watches.append(&mut watched.added);
            watched.has_task = !watches.is_empty();
            if !watched.has_task {
                return Ok(());
            }
        }
        watches = watches.into_iter().filter_map(Watch::look).collect();
    }
}

impl Watch {
    /// Gives itself back if there is still something to wait for.
    fn look(mut self) -> Option<Self> {
        let now = Instant::now();
        if self.outcome.is_canceled() {
            return None;
        } else if now < self.due {
            return Some(self);
        }
        self.due = now + ((now - self.since) / 8).min(LONGEST_PAUSE);
        let Some(outcome) = self.change().transpose() else {
            return Some(self);
        };
        // The follower may have just gone.
        let _ = self.outcome.send(outcome);
        None
    }

    fn change(&self) -> Result<Option<()>> {
        // The name is looked at first, so that all that was written before it went is still read.
        let file = &self.input.file;
        let has_its_name = match &self.input.path {
            Some(path) => FileId::of_path(path).ok() == Some(FileId::of_file(file)?),
            None => sys::has_name(file)?,
        };
        if file.metadata()?.len() != self.size {
            Ok(Some(()))
        } else if has_its_name {
            Ok(None)
        } else {
            Err(error!(
                Changed,
                "the file was replaced or deleted while it was being followed"
            ))
        }
    }
}
