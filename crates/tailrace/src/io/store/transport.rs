//! The HTTP client. object_store's own follows a redirect with the secrets of the request.

use std::time::Duration;

use object_store::client::{HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService};
use object_store::{ClientConfigKey as Key, ClientOptions};
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{Certificate, ClientBuilder, NoProxy, Proxy, redirect};
use url::Url;

use super::errors::describe;
use crate::error::{Error, Result, error};
use crate::settings::{parse_bool, parse_number};

const MAX_REDIRECTS: usize = 10;
/// The only headers that go on to another origin.
const PUBLIC_HEADERS: [&str; 6] = [
    "accept-encoding",
    "content-length",
    "content-type",
    "if-match",
    "if-none-match",
    "range",
];

#[derive(Debug)]
pub(super) struct Transport(reqwest::Client);

impl Transport {
    pub(super) fn new(options: &ClientOptions) -> Result<Self> {
        let text = |key| options.get_config_value(&key);
        let flag = |key| text(key).map_or(Ok(false), |value| parse_bool(&value));
        let agent = text(Key::UserAgent)
            .unwrap_or_else(|| concat!("tailrace/", env!("CARGO_PKG_VERSION")).into());
        // Decompressing a reply would change its length, which is taken for the object's.
        let mut builder = ClientBuilder::new()
            .no_gzip()
            .no_brotli()
            .no_zstd()
            .no_deflate()
            .redirect(redirect::Policy::none())
            .user_agent(agent)
            .https_only(!flag(Key::AllowHttp)?)
            .tls_danger_accept_invalid_certs(flag(Key::AllowInvalidCertificates)?)
            .http2_keep_alive_while_idle(flag(Key::Http2KeepAliveWhileIdle)?);
        type SetDuration = fn(ClientBuilder, Duration) -> ClientBuilder;
        let durations: [(Key, SetDuration); 6] = [
            (Key::Timeout, ClientBuilder::timeout),
            (Key::ConnectTimeout, ClientBuilder::connect_timeout),
            (Key::ReadTimeout, ClientBuilder::read_timeout),
            (Key::PoolIdleTimeout, ClientBuilder::pool_idle_timeout),
            (
                Key::Http2KeepAliveInterval,
                ClientBuilder::http2_keep_alive_interval,
            ),
            (
                Key::Http2KeepAliveTimeout,
                ClientBuilder::http2_keep_alive_timeout,
            ),
        ];
        for (key, set) in durations {
            if let Some(value) = text(key) {
                let duration = humantime::parse_duration(&value);
                builder = set(
                    builder,
                    duration.map_err(|cause| error!(Usage, "`{}`: {cause}", key.as_ref()))?,
                );
            }
        }
        if let Some(count) = text(Key::PoolMaxIdlePerHost) {
            builder = builder.pool_max_idle_per_host(parse_number(&count)?);
        }
        if let Some(bytes) = text(Key::Http2MaxFrameSize) {
            builder = builder.http2_max_frame_size(parse_number::<u32>(&bytes)?);
        }
        if flag(Key::Http2Only)? {
            builder = builder.http2_prior_knowledge();
        } else if flag(Key::Http1Only)? {
            builder = builder.http1_only();
        }
        if flag(Key::RandomizeAddresses)? {
            builder = builder.dns_resolver(ShuffledAddresses);
        }
        if let Some(url) = text(Key::ProxyUrl) {
            let excluded = text(Key::ProxyExcludes).and_then(|list| NoProxy::from_string(&list));
            builder = builder.proxy(Proxy::all(url).map_err(invalid)?.no_proxy(excluded));
        }
        let certificate =
            text(Key::ProxyCaCertificate).map(|pem| Certificate::from_pem(pem.as_bytes()));
        let certificate = certificate.transpose().map_err(invalid)?;
        builder = match flag(Key::NoSystemCertificates)? {
            true => builder.tls_certs_only(certificate),
            false => builder.tls_certs_merge(certificate),
        };
        builder.build().map(Self).map_err(invalid)
    }

    pub(super) async fn send(&self, mut request: HttpRequest) -> Result<HttpResponse, HttpError> {
        for _ in 0..=MAX_REDIRECTS {
            let reply = self.0.call(request.clone()).await?;
            let location = reply
                .headers()
                .get("location")
                .and_then(|it| it.to_str().ok());
            match (reply.status().as_u16(), location) {
                (301..=303, Some(_)) if !request.method().is_safe() => return Ok(reply),
                (301..=303 | 307 | 308, Some(location)) => redirect(&mut request, location)?,
                _ => return Ok(reply),
            }
        }
        Err(refusal(error!(
            External,
            "the server redirected more than {MAX_REDIRECTS} times"
        )))
    }
}

fn redirect(request: &mut HttpRequest, location: &str) -> Result<(), HttpError> {
    let not_a_url = || {
        refusal(error!(
            External,
            "the server redirected to something that is not an HTTP URL"
        ))
    };
    let from = Url::parse(&request.uri().to_string()).map_err(|_| not_a_url())?;
    let mut to = from.join(location).map_err(|_| not_a_url())?;
    to.set_fragment(None);
    match (from.scheme(), to.scheme()) {
        (_, "https") | ("http", "http") => {}
        (_, "http") => {
            let cause = "the server redirected from https to http, which is not encrypted";
            return Err(refusal(error!(PermissionDenied, "{cause}")));
        }
        _ => return Err(not_a_url()),
    }
    if from.origin() != to.origin() {
        let headers = std::mem::take(request.headers_mut());
        let public = PUBLIC_HEADERS
            .iter()
            .filter_map(|name| Some((*name, headers.get(*name)?)));
        for (name, value) in public {
            request.headers_mut().insert(name, value.clone());
        }
    }
    *request.uri_mut() = to.as_str().parse().map_err(|_| not_a_url())?;
    Ok(())
}

/// An error that is not retried, and whose kind [`kind_of`](super::errors::kind_of) finds again.
pub(super) fn refusal(error: Error) -> HttpError {
    HttpError::new(HttpErrorKind::Unknown, error)
}

fn invalid(cause: reqwest::Error) -> Error {
    error!(Usage, "{}", describe(&cause, &[]))
}

/// A store's name has many addresses, and using them all spreads the connections over its servers.
struct ShuffledAddresses;

impl Resolve for ShuffledAddresses {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move {
            let mut addresses: Vec<_> =
                tokio::net::lookup_host((name.as_str(), 0)).await?.collect();
            fastrand::shuffle(&mut addresses);
            Ok(Box::new(addresses.into_iter()) as Addrs)
        })
    }
}
