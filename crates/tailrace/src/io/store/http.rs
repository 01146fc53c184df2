//! Reads a file from an HTTP server: by ranges if it can, else as a pipe.
//!
//! Only `GET` is used, with the URL as it was given, since a signature covers both.

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use futures::future::BoxFuture;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, TryFutureExt, TryStreamExt};
use object_store::client::{HttpError, HttpRequest, HttpRequestBody, HttpResponse};
use object_store::{HeaderValue, RetryConfig};
use percent_encoding::percent_decode_str;
use tokio::runtime::Handle;
use tracing::debug;
use url::Url;

use super::errors::{describe, kind_of};
use super::pinned::{is_strong, replaced};
use super::runtime::{self, Running};
use super::settings::{Access, Settings};
use super::transport::Transport;
use crate::error::{Error, ErrorKind, Result, error};
use crate::io::source::address::Address;
use crate::io::source::pipe::Pipe;
use crate::io::source::remote::{RangedRead, Remote, SMALL_BYTES};
use crate::io::source::{Expected, Opened, SourceBackend, SourceOptions, Version};
use crate::options::StoreOptions;
use crate::runtime::StallReporter;

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub(super) struct HttpSource(String);

impl HttpSource {
    pub(super) fn new(url: String) -> Self {
        Self(url)
    }
}

impl SourceBackend for HttpSource {
    fn open(
        self: Box<Self>,
        expected: Expected,
        options: &SourceOptions,
    ) -> BoxFuture<'_, Result<Opened>> {
        Box::pin(async move {
            let access = if options.follow {
                Access::Follow
            } else {
                Access::Read
            };
            let http = Arc::new(Http::new(&self.0, &options.store, access)?);
            let known = expected.size.map(|size| (size, expected.version));
            http.open(known, expected.may_have_footer).await
        })
    }

    fn describe<'a>(
        &'a self,
        options: &'a SourceOptions,
    ) -> BoxFuture<'a, Result<Option<Version>>> {
        Box::pin(async move {
            let http = Arc::new(Http::new(&self.0, &options.store, Access::Read)?);
            Ok(match http.probe().await? {
                Probed::Ranges(version, _) => Some(version),
                Probed::Whole(_) => None,
            })
        })
    }

    fn try_clone(&self) -> Option<Box<dyn SourceBackend>> {
        Some(Box::new(self.clone()))
    }

    fn address(&self) -> Option<Address> {
        Some(Address::Url(self.0.clone()))
    }
}

struct Http {
    /// Without user and password, which are in `authorization`.
    url: Url,
    authorization: Option<String>,
    client: Transport,
    retry: RetryConfig,
    runtime: Handle,
}

enum Probed {
    /// With the last bytes, if those were asked for.
    Ranges(Version, Bytes),
    Whole(HttpResponse),
}

impl Http {
    fn new(url: &str, options: &StoreOptions, access: Access) -> Result<Self> {
        let mut url =
            Url::parse(url).map_err(|cause| error!(Usage, "the URL is invalid: {cause}"))?;
        let user = format!("{}:{}", url.username(), url.password().unwrap_or(""));
        let authorization = (user != ":").then(|| {
            format!(
                "Basic {}",
                BASE64_STANDARD.encode(Vec::from_iter(percent_decode_str(&user)))
            )
        });
        // Only a URL without a host refuses these, and an HTTP one always has a host.
        let _ = (url.set_username(""), url.set_password(None));
        url.set_fragment(None);
        let settings = Settings::gather(&[], options, access)?;
        let pairs = settings.explicit().into_iter();
        let client = pairs.fold(settings.client(), |client, (key, value)| {
            client.with_config(key, value)
        });
        Ok(Self {
            url,
            authorization,
            client: Transport::new(&client)?,
            retry: settings.retry()?,
            runtime: runtime::handle(options.runtime.as_ref())?,
        })
    }

    async fn open(
        self: Arc<Self>,
        known: Option<Version>,
        may_have_footer: bool,
    ) -> Result<Opened> {
        let probed = match &known {
            // Only a server that has ranges gives a version.
            Some(version @ (_, Some(_))) => Probed::Ranges(version.clone(), Bytes::new()),
            _ if may_have_footer => match self.probe_tail().await? {
                Some(probed) => probed,
                None => self.probe().await?,
            },
            _ => self.probe().await?,
        };
        let (version, tail) = match probed {
            Probed::Ranges(found, _) if known.is_some_and(|(size, _)| size != found.0) => {
                return Err(replaced());
            }
            Probed::Ranges(found, tail) => (found, tail),
            Probed::Whole(reply) => return Ok(self.pipe(reply)),
        };
        let size = version.0;
        let file = Arc::new(PinnedFile {
            http: self,
            version,
        });
        Remote::open(file, Some(size), tail).await
    }

    /// `None` if the server may have other ranges, but has no suffix ranges. Servers refuse those in
    /// many ways, so any doubt is left to [`probe`](Self::probe) and its retries.
    async fn probe_tail(self: &Arc<Self>) -> Result<Option<Probed>> {
        let http = Arc::clone(self);
        let probing = Running::start(&self.runtime, async move {
            let reply = http
                .get(Some(format!("bytes=-{SMALL_BYTES}")), None)
                .await?;
            if reply.status() == 200 {
                // Unless it says that it has ranges, this reply is read: the URL may serve only once.
                let has_ranges = header(&reply, "accept-ranges") == Some("bytes");
                return Ok((!has_ranges).then_some(Probed::Whole(reply)));
            }
            let is_tail = |(start, size): &(u64, u64)| *start == size.saturating_sub(SMALL_BYTES);
            let Some((start, size)) = content_range(&reply).filter(is_tail) else {
                return Ok(None);
            };
            let version = (size, validator(&reply));
            let tail = body(reply, size - start).await?.concat();
            Ok(Some(Probed::Ranges(version, tail.into())))
        });
        match probing.await {
            Err(error) if matches!(error.kind(), ErrorKind::External | ErrorKind::Io) => {
                debug!(%error, "retrying without a suffix range");
                Ok(None)
            }
            probed => probed,
        }
    }

    async fn probe(self: &Arc<Self>) -> Result<Probed> {
        let probing = self.retrying(|http| async move {
            let reply = http.get(Some("bytes=0-0".into()), None).await?;
            if reply.status() == 200 {
                return Ok(Probed::Whole(reply));
            }
            match content_range(&reply) {
                Some((_, size)) => Ok(Probed::Ranges((size, validator(&reply)), Bytes::new())),
                None => Ok(Probed::Whole(successful(http.get(None, None).await?)?)),
            }
        });
        probing.await
    }

    fn pipe(&self, reply: HttpResponse) -> Opened {
        let runtime = self.runtime.clone();
        let chunks = stream::try_unfold(reply.into_body().bytes_stream(), move |mut body| {
            Running::start(&runtime, async move {
                Ok(body
                    .try_next()
                    .await
                    .map_err(broken)?
                    .map(|chunk| (chunk, body)))
            })
        });
        let pipe = Pipe::Chunks(chunks.map_err(io::Error::other).boxed());
        Opened::Pipe {
            pipe,
            ends_at_marker: false,
        }
    }

    /// Repeats `attempt` while it fails with [`ErrorKind::Io`].
    fn retrying<T: Send + 'static, F: Future<Output = Result<T>> + Send>(
        self: &Arc<Self>,
        attempt: impl Fn(Arc<Self>) -> F + Send + 'static,
    ) -> Running<T> {
        let http = Arc::clone(self);
        Running::start(&self.runtime, async move {
            let start = Instant::now();
            let mut pause = FIRST_PAUSE;
            for _ in 0..http.retry.max_retries {
                let is_late = || start.elapsed() > http.retry.retry_timeout;
                match attempt(Arc::clone(&http)).await {
                    Err(error) if error.kind() == ErrorKind::Io && !is_late() => {
                        debug!(%error, "retrying");
                    }
                    outcome => return outcome,
                }
                tokio::time::sleep(pause.mul_f64(0.5 + fastrand::f64())).await;
                pause = (pause * 2).min(LONGEST_PAUSE);
            }
            attempt(http).await
        })
    }

    /// Gives a reply with status 200, 206 or 416.
    async fn get(&self, range: Option<String>, tag: Option<&str>) -> Result<HttpResponse> {
        let mut request = HttpRequest::new(HttpRequestBody::empty());
        let uri = self.url.as_str().parse();
        *request.uri_mut() = uri.map_err(|_| error!(Usage, "the URL is invalid"))?;
        let headers = [
            ("accept-encoding", Some("identity")),
            ("authorization", self.authorization.as_deref()),
            ("if-match", tag),
            ("range", range.as_deref()),
        ];
        for (name, value) in headers {
            if let Some(mut value) = value.and_then(|text| HeaderValue::from_str(text).ok()) {
                value.set_sensitive(name == "authorization");
                request.headers_mut().insert(name, value);
            }
        }
        debug!(range, "request");
        let _reporter = StallReporter::start("the server");
        match self.client.send(request).await.map_err(broken)? {
            reply if reply.status() == 206 || reply.status() == 416 => Ok(reply),
            reply => successful(reply),
        }
    }
}

struct PinnedFile {
    http: Arc<Http>,
    version: Version,
}

impl RangedRead for PinnedFile {
    fn size(&self) -> BoxFuture<'_, Result<u64>> {
        async { Ok(self.version.0) }.boxed()
    }

    fn read(&self, range: Range<u64>) -> BoxStream<'_, Result<Bytes>> {
        let version = self.version.clone();
        let body = self
            .http
            .retrying(move |http| fetch(http, range.clone(), version.clone()));
        body.map_ok(|chunks| stream::iter(chunks).map(Ok))
            .try_flatten_stream()
            .boxed()
    }
}

async fn fetch(http: Arc<Http>, range: Range<u64>, (size, pin): Version) -> Result<Vec<Bytes>> {
    let tag = pin
        .as_deref()
        .filter(|tag| tag.ends_with('"') && is_strong(tag));
    let asked = format!("bytes={}-{}", range.start, range.end - 1);
    let reply = http.get(Some(asked), tag).await?;
    let wanted = range.end - range.start;
    let place = match reply.status().as_u16() {
        // A server may answer a range that covers the file with the file.
        200 if wanted == size => Some((0, size)),
        _ => content_range(&reply),
    };
    if reply.status() == 416
        || validator(&reply) != pin
        || place.is_some_and(|(_, found)| found != size)
    {
        return Err(replaced());
    }
    if place != Some((range.start, size)) {
        return Err(error!(
            Io,
            "the server did not give the range that was asked for"
        ));
    }
    body(reply, wanted).await
}

/// Fails unless it has `wanted` bytes.
async fn body(reply: HttpResponse, wanted: u64) -> Result<Vec<Bytes>> {
    let mut body = reply.into_body().bytes_stream();
    let mut chunks = Vec::new();
    let mut got = 0;
    while got <= wanted
        && let Some(chunk) = body.try_next().await.map_err(broken)?
    {
        got += chunk.len() as u64;
        chunks.push(chunk);
    }
    match got == wanted {
        true => Ok(chunks),
        false => Err(error!(
            Io,
            "the server gave {got} bytes for a range of {wanted}"
        )),
    }
}

/// A failure's body is not shown, since it may quote the signed request.
fn successful(reply: HttpResponse) -> Result<HttpResponse> {
    let kind = match reply.status().as_u16() {
        200 => return Ok(reply),
        401 | 403 => ErrorKind::PermissionDenied,
        404 | 410 => ErrorKind::NotFound,
        412 => return Err(replaced()),
        // This one says that the server lacks what the request needs, so a retry cannot help.
        501 => ErrorKind::External,
        408 | 429 | 500.. => ErrorKind::Io,
        _ => ErrorKind::External,
    };
    Err(Error::new(
        kind,
        format!("the server answered {}", reply.status()),
    ))
}

fn broken(cause: HttpError) -> Error {
    Error::new(
        kind_of(&cause).unwrap_or(ErrorKind::Io),
        describe(&cause, &[]),
    )
}

fn header<'a>(reply: &'a HttpResponse, name: &str) -> Option<&'a str> {
    reply.headers().get(name)?.to_str().ok()
}

fn validator(reply: &HttpResponse) -> Option<String> {
    header(reply, "etag")
        .or_else(|| header(reply, "last-modified"))
        .map(str::to_owned)
}

/// Where a partial reply starts, and the size of the whole.
fn content_range(reply: &HttpResponse) -> Option<(u64, u64)> {
    let (range, size) = header(reply, "content-range")?
        .strip_prefix("bytes ")?
        .split_once('/')?;
    Some((range.split_once('-')?.0.parse().ok()?, size.parse().ok()?))
}
