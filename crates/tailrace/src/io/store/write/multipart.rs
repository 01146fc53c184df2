//! An upload in parts that a store has open.

use std::sync::Arc;

use futures::{FutureExt, TryFutureExt};
use object_store::multipart::MultipartStore;
use object_store::{MultipartUpload, ObjectStoreExt, PutPayload};

use super::commit::{Identity, attributes};

use crate::error::{ErrorKind, Result, error};
use crate::io::store::object::Object;
use crate::io::store::runtime::Running;

pub(super) enum Multipart {
    /// Any process can complete it, given the ids of the upload and of its parts.
    ById(Arc<dyn MultipartStore>, String),
    /// All that `ObjectStore` itself offers.
    Opaque(Box<dyn MultipartUpload>),
}

impl Multipart {
    pub(super) fn begin(object: &Object, identity: Option<&Identity>) -> Result<Running<Self>> {
        let attributes = attributes(identity);
        let uploads = object.bucket.uploads.clone();
        object.start("begin upload", |store, path| async move {
            Ok(match uploads {
                Some(uploads) => {
                    let id = uploads
                        .create_multipart_opts(&path, attributes.into())
                        .await?;
                    Self::ById(uploads, id)
                }
                None => Self::Opaque(store.put_multipart(&path).await?),
            })
        })
    }

    /// Starts sending the next part, whose number is `index`. `held` lives until it has been sent.
    /// The request gives the number and the part's id.
    pub(super) fn send(
        &mut self,
        object: &Object,
        index: usize,
        part: PutPayload,
        held: impl Send + 'static,
    ) -> Result<Running<(usize, String)>> {
        object.start("upload part", |_, path| {
            let sending = match self {
                Self::ById(uploads, id) => {
                    let (uploads, id) = (Arc::clone(uploads), id.clone());
                    async move { Ok(uploads.put_part(&path, &id, index, part).await?.content_id) }
                        .boxed()
                }
                Self::Opaque(upload) => upload.put_part(part).map_ok(|()| String::new()).boxed(),
            };
            sending.map_ok(move |id| {
                drop(held);
                (index, id)
            })
        })
    }

    /// Publishes the object. It gives itself back with the outcome, to be aborted after a failure.
    pub(super) async fn complete(
        self,
        object: &Object,
        parts: &[String],
        may_replace: bool,
        identity: Option<&Identity>,
    ) -> Result<(Self, Result<()>)> {
        match self {
            Self::ById(_, ref id) => {
                let completed = object
                    .complete_upload(id, parts, may_replace, identity)
                    .await;
                Ok((self, completed))
            }
            Self::Opaque(mut upload) => {
                if !may_replace && let Err(error) = object.require_absent().await {
                    return Ok((Self::Opaque(upload), Err(error)));
                }
                let completing = object.start("complete upload", |_, _| async move {
                    let completed = upload.complete().await;
                    Ok((upload, completed.map(drop)))
                });
                let (upload, completed) = completing?.await?;
                let completed = completed.map_err(|error| object.bucket.error(error));
                Ok((Self::Opaque(upload), completed))
            }
        }
    }

    pub(super) async fn abort(self, object: &Object) -> Result<()> {
        match self {
            Self::ById(_, id) => object.abort_upload(&id).await,
            Self::Opaque(mut upload) => {
                object
                    .start("abort upload", |_, _| async move { upload.abort().await })?
                    .await
            }
        }
    }
}

impl Object {
    /// An upload that is gone already counts as aborted.
    pub(super) async fn abort_upload(&self, id: &str) -> Result<()> {
        let (uploads, id) = (self.uploads()?, id.to_owned());
        match self
            .start("abort upload", |_, path| async move {
                uploads.abort_multipart(&path, &id).await
            })?
            .await
        {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            aborted => aborted,
        }
    }

    pub(super) fn uploads(&self) -> Result<Arc<dyn MultipartStore>> {
        let uploads = self.bucket.uploads.clone();
        uploads.ok_or_else(|| error!(Usage, "this store has no uploads by id"))
    }
}
