//! Writing.

use std::ffi::CString;
use std::pin::pin;
use std::sync::Arc;

use futures::channel::oneshot;
use futures::future::{Either, Shared, select};
use futures::lock::{Mutex, OwnedMutexGuard};
use futures::{FutureExt, TryStreamExt};
use pyo3::exceptions::PyRuntimeWarning;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use tailrace::frontend::{
    Origin, dictionaries_are_enums, failure_of, lock, wait_for_input, yield_now,
};
use tailrace::{Error, ErrorKind, Result};

use crate::arrow::batch::Batch;
use crate::arrow::schema::Schema;
use crate::arrow::stream::Batches;
use crate::call::Call;
use crate::error::raise;
use crate::reader::Reader;
use crate::{location, options, prepared, records};

/// Calls from several threads or tasks take turns.
#[pyclass(frozen, module = "tailrace._native")]
pub(crate) struct Writer {
    writer: Arc<Mutex<tailrace::Writer>>,
    /// Sent by `abort`, which must not wait for its turn behind a stalled call.
    give_up: std::sync::Mutex<Option<oneshot::Sender<()>>>,
    given_up: Shared<oneshot::Receiver<()>>,
}

/// Starts a flush without waiting for it, before a source that may pause unseen. A failure sticks,
/// so the next call reports it.
fn start_flush(writer: &mut tailrace::Writer) {
    let _ = writer.flush().now_or_never();
}

fn announce(origin: Option<Origin>, writer: &mut tailrace::Writer) -> Result<()> {
    origin.map_or(Ok(()), |origin| origin.announce(writer))
}

impl Writer {
    fn in_turn<
        T,
        F: Future<Output = Result<T>>,
        A: FnOnce(OwnedMutexGuard<tailrace::Writer>) -> F,
    >(
        &self,
        action: A,
    ) -> impl Future<Output = Result<T>> + use<T, F, A> {
        let turn = Arc::clone(&self.writer).lock_owned();
        let given_up = self.given_up.clone();
        async move {
            let work = pin!(async {
                let mut writer = turn.await;
                // A `finish` that got its turn before `abort` would publish part of a write.
                if given_up.clone().now_or_never().is_some() {
                    writer.abort().await?;
                }
                action(writer).await
            });
            match select(work, given_up.clone()).await {
                Either::Left((outcome, _)) => outcome,
                Either::Right(_) => Err(Error::new(ErrorKind::Usage, "the writer was aborted")),
            }
        }
    }
}

#[pymethods]
impl Writer {
    #[new]
    fn new(
        destination: &Bound<'_, PyAny>,
        schema: &Schema,
        keywords: &Bound<'_, PyDict>,
        inputs: Vec<Py<Reader>>,
        is_plain_copy: bool,
        has_enums: bool,
    ) -> PyResult<Self> {
        let py = destination.py();
        let (options, destination) = (
            options::writing(keywords)?,
            location::destination(destination)?,
        );
        let writer = py.detach(|| {
            let options = inputs.iter().fold(options, |options, input| {
                input.get().feed(options, is_plain_copy)
            });
            let options = if has_enums {
                dictionaries_are_enums(options)
            } else {
                options
            };
            tailrace::Writer::create(destination, schema.0.clone(), options)
        });
        let (give_up, given_up) = oneshot::channel();
        Ok(Self {
            writer: Arc::new(Mutex::new(writer.map_err(raise)?)),
            give_up: Some(give_up).into(),
            given_up: given_up.shared(),
        })
    }

    fn write_batch(&self, batch: &Batch) -> Call {
        let (batch, origin) = (batch.0.clone(), batch.1.clone());
        Call::new(self.in_turn(|mut writer| async move {
            announce(origin, &mut writer)?;
            writer.write(batch).await
        }))
    }

    /// Writes one batch of an iterable, whose next may be long in coming.
    fn write_item(&self, batch: &Batch) -> Call {
        let (batch, origin) = (batch.0.clone(), batch.1.clone());
        Call::new(self.in_turn(|mut writer| async move {
            announce(origin, &mut writer)?;
            writer.write(batch).await?;
            start_flush(&mut writer);
            Ok(())
        }))
    }

    fn write_stream(&self, batches: &Batches) -> PyResult<Call> {
        let (mut stream, may_block) = (batches.take()?, batches.may_block);
        let origin = batches.origin.clone();
        Ok(Call::new(self.in_turn(move |mut writer| async move {
            announce(origin, &mut writer)?;
            loop {
                let Some(batch) = wait_for_input(stream.try_next(), &mut writer).await? else {
                    start_flush(&mut writer);
                    return Ok(());
                };
                writer.write(batch).await?;
                if may_block {
                    start_flush(&mut writer);
                }
                yield_now().await;
            }
        })))
    }

    fn flush(&self) -> Call {
        Call::new(self.in_turn(|mut writer| async move { writer.flush().await }))
    }

    fn end_group(&self) -> Call {
        Call::new(self.in_turn(|mut writer| async move { writer.end_group().await }))
    }

    fn roll(&self) -> Call {
        Call::new(self.in_turn(|mut writer| async move { writer.roll().await }))
    }

    fn finish(&self) -> Call {
        let finished = self.in_turn(|mut writer| async move { writer.finish().await });
        Call::converting(finished, |py, summary| records::summary(py, &summary))
    }

    fn prepare(&self) -> Call {
        Call::new(self.in_turn(|mut writer| async move {
            writer
                .prepare()
                .await?
                .iter()
                .map(prepared::to_json)
                .collect::<Result<Vec<_>>>()
        }))
    }

    fn published(&self) -> Call {
        let turn = Arc::clone(&self.writer).lock_owned();
        let published = turn.map(|writer| Ok(writer.summary()));
        Call::converting(published, |py, summary| records::summary(py, &summary))
    }

    /// Raises once the writer has failed, and never returns.
    fn failure(&self) -> Call {
        let turn = Arc::clone(&self.writer).lock_owned();
        Call::new(turn.then(|writer| failure_of(&writer)).map(Err::<(), _>))
    }

    /// Gives the files that stay.
    fn abort(&self) -> Call {
        if let Some(give_up) = lock(&self.give_up).take() {
            // `given_up` is alive, so this cannot fail.
            let _ = give_up.send(());
        }
        let turn = Arc::clone(&self.writer).lock_owned();
        let aborted = turn.then(|mut writer| async move {
            let cleanup = writer.abort().await;
            Ok((writer.summary(), cleanup))
        });
        Call::converting(aborted, |py, (summary, cleanup)| {
            // An exception would hide the failure that led here.
            if let Err(error) = cleanup {
                let message = CString::new(error.to_string())?;
                PyErr::warn(py, &py.get_type::<PyRuntimeWarning>(), &message, 1)?;
            }
            records::summary(py, &summary)
        })
    }
}
