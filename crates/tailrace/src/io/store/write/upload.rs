//! Writes one object: in one request if it is small, else in equal parts, several at once.

use std::collections::VecDeque;

use bytes::Bytes;
use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};

use super::commit::Identity;
use super::multipart::Multipart;
use super::staged::{StagedObject, StagedUpload};
use crate::error::{Result, error};
use crate::io::destination::output::{Output, OutputContext};
use crate::io::destination::staged::{Staged, staged_prefix, unique_id};
use crate::io::store::object::Object;
use crate::io::store::runtime::Running;
use crate::options::WriteOptions;
use crate::runtime::budget::{Purpose, Reservation};

const PART_BYTES: u64 = 8 << 20;
/// What S3 and Google Cloud Storage allow.
const MIN_PART_BYTES: u64 = 5 << 20;
const MAX_PART_BYTES: u64 = 5 << 30;
const PARTS_AT_ONCE: usize = 32;

pub(super) struct ObjectUpload {
    object: Object,
    /// Where `object` is bound, if that is only a hidden stand-in.
    target: Option<Object>,
    may_replace: bool,
    identity: Option<Identity>,
    part_bytes: usize,
    parts_at_once: usize,
    context: OutputContext,
    unsent: VecDeque<Bytes>,
    unsent_bytes: usize,
    reservation: Reservation,
    /// Kept here, so that an abort can still learn the id of an upload that is being begun.
    beginning: Option<Running<Multipart>>,
    multipart: Option<Multipart>,
    sending: FuturesUnordered<Running<(usize, String)>>,
    /// Each part's id, once it has been sent.
    parts: Vec<String>,
}

impl ObjectUpload {
    /// `is_key_unique` if nobody else could choose that key.
    pub(super) fn new(
        mut object: Object,
        is_key_unique: bool,
        may_replace: bool,
        options: &WriteOptions,
        context: &OutputContext,
    ) -> Result<Self> {
        let mut target = None;
        if context.is_deferred && object.bucket.uploads.is_none() {
            let key = object.path.to_string();
            let (directory, name) = key.rsplit_once('/').unwrap_or(("", &key));
            let hidden = format!("{directory}/{}{}.tmp", staged_prefix(name), unique_id());
            let hidden = object.at_key(&hidden)?;
            target = Some(std::mem::replace(&mut object, hidden));
        }
        // A store of the caller's own may not take metadata.
        let identity = match is_key_unique || target.is_some() {
            true => Some(Identity::Key),
            false => object
                .bucket
                .url
                .as_ref()
                .map(|_| Identity::Metadata(unique_id())),
        };
        Ok(Self {
            identity,
            part_bytes: part_bytes(options, object.bucket.max_parts)?,
            parts_at_once: options.parts_at_once.unwrap_or(PARTS_AT_ONCE).max(1),
            object,
            target,
            may_replace,
            context: context.clone(),
            unsent: VecDeque::new(),
            unsent_bytes: 0,
            reservation: context.budget.reserve(Purpose::Writing, 0),
            beginning: None,
            multipart: None,
            sending: FuturesUnordered::new(),
            parts: Vec::new(),
        })
    }

    async fn send_part(&mut self) -> Result<()> {
        let index = self.parts.len();
        let max_parts = self.object.bucket.max_parts;
        if index == max_parts {
            return Err(error!(
                Limit,
                "the object needs more than the store's {max_parts} parts of {} bytes; \
                 raise `store.part-size`, or write a directory with `max-file-size`",
                self.part_bytes
            ));
        }
        self.settle(self.parts_at_once - 1).await?;
        let mut multipart = match self.multipart.take() {
            Some(multipart) => multipart,
            None => {
                let begun = self
                    .beginning
                    .insert(Multipart::begin(&self.object, self.identity.as_ref())?)
                    .await;
                self.beginning = None;
                begun?
            }
        };
        let bytes = self.part_bytes.min(self.unsent_bytes);
        let part = self.take(bytes).into_iter().collect();
        let held = (
            self.reservation.split(bytes),
            self.context.in_flight.start(),
        );
        let sending = multipart.send(&self.object, index, part, held);
        self.multipart = Some(multipart);
        self.sending.push(sending?);
        self.parts.push(String::new());
        Ok(())
    }

    fn take(&mut self, mut bytes: usize) -> Vec<Bytes> {
        self.unsent_bytes -= bytes;
        let mut taken = Vec::new();
        while let Some(chunk) = self.unsent.front_mut().filter(|_| bytes > 0) {
            let length = bytes.min(chunk.len());
            taken.push(chunk.split_to(length));
            bytes -= length;
            if chunk.is_empty() {
                self.unsent.pop_front();
            }
        }
        taken
    }

    /// Waits until at most `max_parts` parts are under way.
    async fn settle(&mut self, max_parts: usize) -> Result<()> {
        while self.sending.len() > max_parts
            && let Some(sent) = self.sending.next().await
        {
            self.note(sent)?;
        }
        Ok(())
    }

    fn note(&mut self, sent: Result<(usize, String)>) -> Result<()> {
        let (index, id) = sent?;
        self.parts[index] = id;
        Ok(())
    }
}

impl Output for ObjectUpload {
    /// Keeps `reservation` until the bytes have been sent.
    fn write(&mut self, chunks: Vec<Bytes>, reservation: Reservation) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            self.unsent_bytes += chunks.iter().map(Bytes::len).sum::<usize>();
            self.unsent.extend(chunks);
            self.reservation.merge(reservation);
            self.reservation.resize(self.unsent_bytes);
            while let Some(Some(sent)) = self.sending.next().now_or_never() {
                self.note(sent)?;
            }
            while self.unsent_bytes > self.part_bytes {
                self.send_part().await?;
            }
            Ok(())
        })
    }

    /// Waits for parts while the budget is full. A few may always be under way, since the rest of
    /// the budget may be held by later groups that wait for this one.
    fn make_room(&mut self) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            let budget = self.context.budget.clone();
            let few = (budget.limit() / 8 / self.part_bytes).max(1);
            while !budget.has_room(Purpose::Writing) && self.sending.len() > few {
                self.settle(self.sending.len() - 1).await?;
            }
            Ok(())
        })
    }

    /// Starts sending the last part, unless one request will do.
    fn end(&mut self) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            let needs_id = self.context.is_deferred && self.target.is_none();
            if self.multipart.is_some() || needs_id {
                self.send_part().await?;
            }
            Ok(())
        })
    }

    /// Waits until all parts have been sent.
    fn drain(&mut self) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move { self.settle(0).await })
    }

    fn commit(&mut self) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            let may_replace = self.may_replace || self.target.is_some();
            let identity = self.identity.as_ref();
            match self.multipart.take() {
                Some(multipart) => {
                    let (multipart, completed) = multipart
                        .complete(&self.object, &self.parts, may_replace, identity)
                        .await?;
                    self.multipart = completed.is_err().then_some(multipart);
                    completed
                }
                None => {
                    self.object
                        .put(self.unsent.drain(..).collect(), may_replace, identity)
                        .await
                }
            }
        })
    }

    fn prepare(&mut self) -> BoxFuture<'_, Result<Staged>> {
        Box::pin(async move {
            if let Some(target) = self.target.clone() {
                self.commit().await?;
                return Ok(Staged::Object(StagedObject {
                    staged: self.object.name(),
                    target: target.name(),
                    store: self.object.own_store(),
                }));
            }
            let Some(Multipart::ById(_, id)) = self.multipart.take() else {
                return Err(error!(Usage, "the upload was not begun for a later commit"));
            };
            Ok(Staged::Upload(StagedUpload {
                url: self.object.name(),
                id,
                parts: std::mem::take(&mut self.parts),
                identity: self.identity.clone(),
            }))
        })
    }

    fn abort(&mut self, _: Bytes) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            self.sending.iter().for_each(Running::cancel);
            while self.sending.next().await.is_some() {}
            if let Some(beginning) = self.beginning.take() {
                self.multipart = beginning.await.ok();
            }
            match self.multipart.take() {
                Some(multipart) => multipart.abort(&self.object).await,
                None => Ok(()),
            }
        })
    }
}

/// Unless it is set, a part is large enough for the largest file that rolling allows.
fn part_bytes(options: &WriteOptions, max_parts: usize) -> Result<usize> {
    let needed = options.max_file_size.unwrap_or(0) / (max_parts as u64 * 4 / 5);
    match options
        .part_size
        .unwrap_or(needed.clamp(PART_BYTES, MAX_PART_BYTES))
    {
        bytes @ MIN_PART_BYTES..=MAX_PART_BYTES => Ok(bytes as usize),
        bytes => Err(error!(
            Usage,
            "`store.part-size` must be from 5MiB to 5GiB, not {bytes} bytes"
        )),
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use object_store::memory::InMemory;

    use super::*;
    use crate::runtime::block_on;
    use crate::runtime::budget::InFlight;
    use crate::{Budget, ErrorKind};

    /// The real limit takes 50 GB to reach, so this makes the parts tiny.
    fn upload(bytes: usize) -> Result<()> {
        let context = OutputContext {
            guard: Default::default(),
            budget: Budget::default(),
            in_flight: InFlight::new(&Budget::default()),
            is_deferred: false,
        };
        let object = Object::new(Arc::new(InMemory::new()), "a".into());
        let mut upload = ObjectUpload::new(object, false, true, &WriteOptions::new(), &context)?;
        upload.part_bytes = 1;
        block_on(async {
            let reservation = context.budget.reserve(Purpose::Writing, bytes);
            upload
                .write(vec![vec![0; bytes].into()], reservation)
                .await?;
            upload.end().await?;
            upload.drain().await?;
            upload.commit().await
        })
    }

    #[test]
    fn one_part_too_many_names_the_options() {
        assert!(upload(10_000).is_ok());
        let error = upload(10_001).expect_err("it has too many parts");
        assert_eq!(error.kind(), ErrorKind::Limit);
        assert!(
            ["store.part-size", "max-file-size"]
                .iter()
                .all(|key| error.to_string().contains(key))
        );
    }

    #[test]
    fn parts_grow_to_hold_the_largest_file() -> Result<()> {
        let bytes = part_bytes(&WriteOptions::new().max_file_size(1 << 40), 10_000)?;
        assert!(bytes as u64 * 10_000 > (1 << 40) / 10 * 11);
        Ok(())
    }
}
