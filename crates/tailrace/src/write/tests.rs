//! Runs the whole driver under the seeded scheduler, with faults and cancellations at random steps.

use std::sync::{Arc, Mutex};

use arrow_array::{Int64Array, RecordBatch};
use bytes::Bytes;
use futures::future::BoxFuture;

use super::Writer;
use crate::error::{Result, error};
use crate::runtime::lock;
use crate::runtime::seeded::{below, check, idle, maybe_cancel, pause};
use crate::{Budget, Destination, Format, Upload, WriteOptions};

#[derive(Default)]
struct Log {
    calls: usize,
    bytes: Vec<u8>,
    commits: usize,
    aborts: usize,
}

/// Fails its call of this number.
struct FaultyUpload(Arc<Mutex<Log>>, usize);

impl FaultyUpload {
    async fn call(&self, effect: impl FnOnce(&mut Log)) -> Result<()> {
        pause().await;
        let mut log = lock(&self.0);
        assert_eq!(log.commits + log.aborts, 0, "a call came after the last");
        log.calls += 1;
        if log.calls == self.1 {
            return Err(error!(Io, "injected"));
        }
        effect(&mut log);
        Ok(())
    }
}

impl Upload for FaultyUpload {
    fn write(&mut self, chunks: Vec<Bytes>) -> BoxFuture<'_, Result<()>> {
        Box::pin(self.call(move |log| log.bytes.extend(chunks.concat())))
    }

    fn commit(&mut self) -> BoxFuture<'_, Result<()>> {
        Box::pin(self.call(|log| log.commits += 1))
    }

    fn abort(&mut self) -> BoxFuture<'_, Result<()>> {
        lock(&self.0).aborts += 1;
        Box::pin(async { Ok(()) })
    }
}

fn batch(number: i64) -> RecordBatch {
    let column = Arc::new(Int64Array::from_value(number, 50));
    RecordBatch::try_from_iter([("n", column as _)]).unwrap()
}

/// Makes random calls, and gives the batches that were accepted.
async fn produce(writer: &mut Writer) -> Result<Vec<RecordBatch>> {
    let mut accepted = Vec::new();
    for number in 0..below(8) as i64 {
        if maybe_cancel(writer.write(batch(number)))
            .await
            .transpose()?
            .is_some()
        {
            accepted.push(batch(number));
        }
        match below(4) {
            0 => maybe_cancel(writer.flush()).await.transpose()?,
            1 => maybe_cancel(writer.end_group()).await.transpose()?,
            _ => None,
        };
    }
    Ok(accepted)
}

#[test]
fn the_output_is_committed_whole_or_aborted_and_the_caller_hears_which() {
    let endings = Arc::new(Mutex::new([0; 2]));
    check(2000, || {
        let endings = Arc::clone(&endings);
        async move {
            let log = Arc::new(Mutex::new(Log::default()));
            let budget = Budget::new(1 + below(4000));
            let upload = Destination::upload(FaultyUpload(Arc::clone(&log), below(16)));
            let options = WriteOptions::new().format(Format::IpcStream);
            let options = options.budget(budget.clone()).threads(1);
            let mut writer = Writer::create(upload, batch(0).schema(), options).unwrap();

            let accepted = produce(&mut writer).await;
            let finished = maybe_cancel(writer.finish()).await;
            if let Some(outcome) = &finished {
                let log = lock(&log);
                assert_eq!(outcome.is_ok(), log.commits == 1);
                assert_eq!(
                    outcome.is_err(),
                    log.aborts == 1,
                    "it failed before cleaning up"
                );
                assert!(
                    accepted.is_ok() || outcome.is_err(),
                    "an error did not stick"
                );
            }
            if below(2) == 0 {
                writer.abort().await.unwrap();
                assert_eq!(writer.summary().files.len(), lock(&log).commits);
            }
            drop(writer);
            idle().await;

            let log = lock(&log);
            assert_eq!(log.commits + log.aborts, 1);
            assert_eq!(budget.used(), 0);
            if log.commits == 1 {
                let reader = arrow_ipc::reader::StreamReader::try_new(&log.bytes[..], None);
                let batches: Vec<_> = reader.unwrap().map(|batch| batch.unwrap()).collect();
                assert_eq!(batches, accepted.unwrap());
            }
            lock(&endings)[log.commits] += 1;
        }
    });
    assert!(lock(&endings).iter().all(|runs| *runs > 400), "{endings:?}");
}
