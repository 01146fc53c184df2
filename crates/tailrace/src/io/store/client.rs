//! Builds the client for a bucket.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::azure::{AzureConfigKey, MicrosoftAzureBuilder};
use object_store::gcp::{GcpCredential, GoogleCloudStorageBuilder, GoogleConfigKey};
use object_store::multipart::MultipartStore;
use object_store::{ObjectStore, StaticCredentialProvider};
use url::Url;

use super::errors::{describe, store_error};
use super::settings::{Access, Settings};
use crate::error::{Error, Result, error};
use crate::io::location::{is_http, redact};
use crate::options::StoreOptions;
use crate::runtime::{PerProcess, lock};
use crate::settings::parse_bool;

const MAX_KEPT: usize = 32;
/// S3 and Google Cloud Storage take this many parts, and nothing is known of a user's own store.
const MAX_PARTS: usize = 10_000;
const MAX_AZURE_PARTS: usize = 50_000;

type Kept = HashMap<(String, Settings), Arc<Bucket>>;

/// A new client loads certificates, fetches credentials and connects, so they are used again.
static KEPT: PerProcess<Mutex<Kept>> = PerProcess::new();

pub(crate) struct Bucket {
    /// Such as `s3://bucket`. A user's own store has none.
    pub(crate) url: Option<String>,
    pub(crate) store: Arc<dyn ObjectStore>,
    /// Uploads whose ids can be passed to another process.
    pub(crate) uploads: Option<Arc<dyn MultipartStore>>,
    pub(crate) max_parts: usize,
    secrets: Vec<String>,
}

impl Bucket {
    pub(crate) fn of_user(store: Arc<dyn ObjectStore>) -> Arc<Self> {
        let (url, uploads, secrets) = (None, None, Vec::new());
        Arc::new(Self {
            url,
            store,
            uploads,
            max_parts: MAX_PARTS,
            secrets,
        })
    }

    /// It may block, but makes no request.
    pub(crate) fn connect(
        scheme: &str,
        name: &str,
        options: &StoreOptions,
        access: Access,
    ) -> Result<Arc<Self>> {
        type Build = fn(&str, &Settings) -> Result<Bucket>;
        let (prefixes, build): (&[&str], Build) = match scheme {
            "s3" | "s3a" => (&["AWS_"], s3),
            "gs" => (&["GOOGLE_"], google),
            "az" | "azure" | "abfs" | "abfss" => (&["AZURE_", "IDENTITY_ENDPOINT"], azure),
            "file" => return Err(error!(Usage, "write a local URL as file:///absolute/path")),
            _ => {
                return Err(error!(
                    Usage,
                    "`{scheme}://` is none of s3://, gs://, az://, http://, https:// and file://"
                ));
            }
        };
        if name.is_empty()
            || !name
                .chars()
                .all(|letter| letter.is_ascii_alphanumeric() || "-._@$".contains(letter))
        {
            return Err(error!(Usage, "the URL does not start with a bucket's name"));
        }
        let key = (
            format!("{scheme}://{name}"),
            Settings::gather(prefixes, options, access)?,
        );
        // Connections belong to the runtime that made them, and a user's may end at any time.
        if options.runtime.is_some() {
            return build(&key.0, &key.1).map(Arc::new);
        }
        if let Some(bucket) = lock(KEPT.get()).get(&key) {
            return Ok(Arc::clone(bucket));
        }
        let bucket = Arc::new(build(&key.0, &key.1)?);
        let mut kept = lock(KEPT.get());
        if kept.len() == MAX_KEPT {
            kept.clear();
        }
        kept.insert(key, Arc::clone(&bucket));
        Ok(bucket)
    }

    pub(crate) fn error(&self, error: &object_store::Error) -> Error {
        store_error(error, &self.secrets)
    }

    fn new(
        url: &str,
        built: object_store::Result<impl ObjectStore + MultipartStore>,
        settings: &Settings,
    ) -> Result<Self> {
        let secrets = settings.secrets();
        let store =
            Arc::new(built.map_err(|cause| error!(Usage, "{}", describe(&cause, &secrets)))?);
        Ok(Self {
            url: Some(url.to_owned()),
            store: Arc::clone(&store) as _,
            uploads: Some(store),
            max_parts: MAX_PARTS,
            secrets,
        })
    }
}

fn s3(url: &str, settings: &Settings) -> Result<Bucket> {
    use AmazonS3ConfigKey as Key;
    let mut builder = AmazonS3Builder::new()
        .with_url(url)
        .with_client_options(settings.client())
        .with_retry(settings.retry()?);
    if let Some(endpoint) = settings.variable("AWS_EC2_METADATA_SERVICE_ENDPOINT") {
        builder = builder.with_metadata_endpoint(endpoint.trim_end_matches('/'));
    }
    let (mut pairs, explicit) = (settings.environment::<Key>(), settings.explicit::<Key>());
    let is_given = |wanted| explicit.iter().any(|(key, _)| *key == wanted);
    // These variables would outrank an option, or join credentials that they do not belong to.
    pairs.retain(|(key, _)| match key {
        Key::S3Endpoint => !is_given(Key::Endpoint),
        Key::Token => !is_given(Key::AccessKeyId),
        _ => true,
    });
    for (key, value) in pairs.into_iter().chain(explicit.iter().copied()) {
        match key {
            Key::Endpoint | Key::S3Endpoint | Key::MetadataEndpoint => check_endpoint(value)?,
            _ if value.contains(char::is_control) && !matches!(key, Key::Client(_)) => {
                return Err(error!(Usage, "`{}` has a control character", key.as_ref()));
            }
            _ => {}
        }
        builder = builder.with_config(key, value);
    }
    let endpoints = [Key::Endpoint, Key::S3Endpoint].map(|key| builder.get_config_value(&key));
    let is_encrypted = endpoints
        .iter()
        .flatten()
        .all(|url| url.starts_with("https:"));
    if is_encrypted
        && !is_given(Key::UnsignedPayload)
        && settings.variable("AWS_UNSIGNED_PAYLOAD").is_none()
    {
        // TLS guards the bytes already, and hashing them costs about as much as encoding them.
        builder = builder.with_unsigned_payload(true);
    }
    let has = |keys: &[Key]| {
        keys.iter()
            .all(|key| builder.get_config_value(key).is_some())
    };
    let needs_no_metadata = has(&[Key::AccessKeyId])
        || has(&[Key::SecretAccessKey])
        || has(&[Key::WebIdentityTokenFile, Key::RoleArn])
        || has(&[Key::ContainerCredentialsRelativeUri])
        || has(&[
            Key::ContainerCredentialsFullUri,
            Key::ContainerAuthorizationTokenFile,
        ])
        || is_true(builder.get_config_value(&Key::SkipSignature).as_deref());
    if !needs_no_metadata && is_true(settings.variable("AWS_EC2_METADATA_DISABLED")) {
        return Err(error!(
            PermissionDenied,
            "there are no credentials, and AWS_EC2_METADATA_DISABLED is set; set AWS_ACCESS_KEY_ID \
             and AWS_SECRET_ACCESS_KEY, or AWS_SKIP_SIGNATURE=true for a public bucket"
        ));
    }
    Bucket::new(url, builder.build(), settings)
}

fn google(url: &str, settings: &Settings) -> Result<Bucket> {
    let mut builder = GoogleCloudStorageBuilder::new()
        .with_url(url)
        .with_client_options(settings.client())
        .with_retry(settings.retry()?);
    for (key, value) in [settings.environment(), settings.explicit()].concat() {
        if key == GoogleConfigKey::BaseUrl {
            check_endpoint(value)?;
        }
        builder = builder.with_config(key, value);
    }
    if is_true(
        builder
            .get_config_value(&GoogleConfigKey::SkipSignature)
            .as_deref(),
    ) {
        // Writes would still ask the instance's metadata address for a token.
        let none = GcpCredential {
            bearer: String::new(),
        };
        builder = builder.with_credentials(Arc::new(StaticCredentialProvider::new(none)));
    }
    Bucket::new(url, builder.build(), settings)
}

fn azure(url: &str, settings: &Settings) -> Result<Bucket> {
    let mut builder = MicrosoftAzureBuilder::new()
        .with_url(url)
        .with_client_options(settings.client())
        .with_retry(settings.retry()?);
    for (key, value) in [settings.environment(), settings.explicit()].concat() {
        if key == AzureConfigKey::Endpoint {
            check_endpoint(value)?;
        }
        builder = builder.with_config(key, value);
    }
    let bucket = Bucket::new(url, builder.build(), settings)?;
    Ok(Bucket {
        max_parts: MAX_AZURE_PARTS,
        ..bucket
    })
}

fn is_true(value: Option<&str>) -> bool {
    value.is_some_and(|value| parse_bool(value).unwrap_or(false))
}

fn check_endpoint(endpoint: &str) -> Result<()> {
    let is_plain =
        !endpoint.contains(|letter: char| !letter.is_ascii_graphic() || "?#@".contains(letter));
    match Url::parse(endpoint) {
        Ok(url) if is_http(url.scheme()) && is_plain => Ok(()),
        _ => {
            let shown = redact(&format!(
                "http://{}",
                endpoint.rsplit("://").next().unwrap_or("")
            ));
            Err(error!(
                Usage,
                "write the endpoint as a plain http:// or https:// URL, like {shown}"
            ))
        }
    }
}
