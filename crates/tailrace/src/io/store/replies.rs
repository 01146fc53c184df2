//! Puts a store's replies into the terms by which object_store decides whether to retry.

use async_trait::async_trait;
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
};
use reqwest::{Method, StatusCode};

use super::errors::element;
use super::transport::{Transport, refusal};
use crate::error::error;

/// Errors with a 4xx status that S3's documentation says to retry ("Error responses", and "How to
/// prevent object overwrites with conditional writes").
const RETRYABLE_CODES: [&str; 3] = [
    "RequestTimeout",
    "ConditionalRequestConflict",
    "OperationAborted",
];

tokio::task_local! {
    /// Whether completing an S3 upload must not replace an object. object_store has no call for that.
    pub(super) static COMPLETES_IF_ABSENT: bool;
}

#[derive(Debug)]
pub(super) struct Connector;

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let transport = Transport::new(options).map_err(|error| object_store::Error::Generic {
            store: "HTTP client",
            source: error.into(),
        })?;
        Ok(HttpClient::new(Service(transport)))
    }
}

#[derive(Debug)]
struct Service(Transport);

#[async_trait]
impl HttpService for Service {
    /// Every request that tailrace makes is safe to repeat, since a commit knows its own object.
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        self.exchange(request)
            .await
            .map_err(|error| match error.kind() {
                HttpErrorKind::Timeout | HttpErrorKind::Interrupted => retryable(error),
                _ => error,
            })
    }
}

impl Service {
    async fn exchange(&self, mut request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let query = request.uri().query().unwrap_or("");
        let has = |start| query.split('&').any(|pair| pair.starts_with(start));
        let is_post = request.method() == Method::POST;
        let is_listing = has("list-type=") || has("comp=list") || (has("uploads") && !is_post);
        if is_post && has("uploadId=") && COMPLETES_IF_ABSENT.try_get().unwrap_or(false) {
            let any = object_store::HeaderValue::from_static("*");
            request.headers_mut().insert("if-none-match", any);
        }
        let reply = self.0.send(request).await?;
        let is_failure = reply.status().is_client_error() || reply.status().is_server_error();
        if !(is_failure || is_listing || is_post) {
            return Ok(reply);
        }
        // object_store retries a download that is cut short, but no other reply.
        let (mut head, body) = reply.into_parts();
        let body = body.bytes().await.map_err(retryable)?;
        let text = String::from_utf8_lossy(&body);
        let code = text
            .contains("<Error>")
            .then(|| element(&text, "Code"))
            .flatten();
        if head.status == StatusCode::NOT_IMPLEMENTED || code == Some("NotImplemented") {
            return Err(refusal(error!(
                Unsupported,
                "the store does not implement this request"
            )));
        }
        let body = match code {
            Some(code) => {
                if RETRYABLE_CODES.contains(&code) {
                    head.status = StatusCode::REQUEST_TIMEOUT;
                }
                // The rest of an error can quote the request, with its token and signature.
                let parts = ["Code", "Message", "RequestId"].map(|tag| {
                    element(&text, tag)
                        .map_or_else(String::new, |text| format!("<{tag}>{text}</{tag}>"))
                });
                format!("<Error>{}</Error>", parts.concat()).into()
            }
            None if is_listing && head.status == StatusCode::OK && !is_whole(&text) => {
                return Err(HttpError::new(
                    HttpErrorKind::Request,
                    error!(Io, "the listing was cut short"),
                ));
            }
            // object_store takes these words for an error even inside a key. XML reads them the same.
            None if is_post && text.trim_start().starts_with('<') => text
                .replace("InternalError", "Internal&#69;rror")
                .replace("SlowDown", "Slow&#68;own")
                .into(),
            None => body.clone().into(),
        };
        Ok(HttpResponse::from_parts(head, body))
    }
}

fn retryable(error: HttpError) -> HttpError {
    HttpError::new(HttpErrorKind::Request, error)
}

/// Whether a listing has its root element's end, which a reply without a length may lack.
fn is_whole(listing: &str) -> bool {
    let listing = listing.trim_end();
    ["Result>", "Results>", "/>"]
        .iter()
        .any(|end| listing.ends_with(end))
}
