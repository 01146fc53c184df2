//! Lists the multipart uploads that S3 has open, which object_store has no call for.

use std::sync::Arc;
use std::time::Duration;

use object_store::client::{HttpRequest, HttpRequestBody};
use object_store::path::Path;
use object_store::signer::SignedUrlOptions;
use reqwest::Method;
use serde::Deserialize;

use super::staged::StagedUpload;
use crate::error::{Error, ErrorKind, Result, error};
use crate::io::destination::directory::Child;
use crate::io::destination::staged::Staged;
use crate::io::store::errors::{describe, kind_of};
use crate::io::store::object::Object;
use crate::io::store::runtime::Running;

const SIGNATURE_LIFE: Duration = Duration::from_secs(300);

/// The reply to `ListMultipartUploads`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Page {
    is_truncated: bool,
    next_key_marker: String,
    next_upload_id_marker: String,
    upload: Vec<Upload>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Upload {
    key: String,
    upload_id: String,
    initiated: Option<String>,
}

impl Object {
    /// Each upload under this prefix, by its key from there on and the time at which it began. One
    /// without a time counts as new.
    pub(super) async fn open_uploads(&self) -> Result<Vec<(Child, Staged)>> {
        let slash = if self.path.is_root() { "" } else { "/" };
        let mut query = vec![
            ("uploads", String::new()),
            ("prefix", format!("{}{slash}", self.path)),
        ];
        let mut uploads = Vec::new();
        loop {
            let page = match self.page(&query).await {
                Err(error) if error.kind() == ErrorKind::Unsupported => Page::default(),
                page => page?,
            };
            uploads.extend(
                page.upload
                    .into_iter()
                    .filter_map(|upload| self.describe_upload(upload)),
            );
            let markers = [
                ("key-marker", page.next_key_marker),
                ("upload-id-marker", page.next_upload_id_marker),
            ];
            if !page.is_truncated || query[2..] == markers {
                return Ok(uploads);
            }
            query.splice(2.., markers);
        }
    }

    fn describe_upload(&self, upload: Upload) -> Option<(Child, Staged)> {
        let object = self.at_key(&upload.key).ok()?;
        let mut child = Child::named(self.relative(&object.path)?);
        let began = upload
            .initiated
            .and_then(|time| humantime::parse_rfc3339_weak(&time).ok());
        child.modified = began.unwrap_or(child.modified);
        let staged = StagedUpload {
            url: object.name(),
            id: upload.upload_id,
            parts: Vec::new(),
            identity: None,
        };
        Some((child, Staged::Upload(staged)))
    }

    async fn page(&self, query: &[(&str, String)]) -> Result<Page> {
        let Some((signer, settings)) = &self.bucket.signer else {
            return Ok(Page::default());
        };
        let (signer, client) = (Arc::clone(signer), self.bucket.http_client(settings)?);
        let options = SignedUrlOptions::new().with_query(query.to_vec());
        let signing = self.start("sign", |_, _| async move {
            signer
                .signed_url_opts(Method::GET, &Path::ROOT, SIGNATURE_LIFE, &options)
                .await
        });
        let mut request = HttpRequest::new(HttpRequestBody::empty());
        let url = signing?.await?;
        *request.uri_mut() = url
            .as_str()
            .parse()
            .map_err(|_| error!(Usage, "the URL is invalid"))?;
        let listing = Running::start(&self.runtime()?, async move {
            let broken = |cause| {
                Error::new(
                    kind_of(&cause).unwrap_or(ErrorKind::Io),
                    describe(&cause, &[]),
                )
            };
            let reply = client.execute(request).await.map_err(broken)?;
            let (status, body) = (
                reply.status(),
                reply.into_body().bytes().await.map_err(broken)?,
            );
            if !status.is_success() {
                return Err(error!(
                    Io,
                    "the store answered {status} when asked for its open uploads"
                ));
            }
            quick_xml::de::from_reader(&body[..]).map_err(|cause| Error::wrap(ErrorKind::Io, cause))
        });
        listing.await
    }
}
