//! Builds the client for a bucket.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::azure::{AzureConfigKey, MicrosoftAzureBuilder};
use object_store::client::{HttpClient, HttpConnector};
use object_store::gcp::{GcpCredential, GoogleCloudStorageBuilder, GoogleConfigKey};
use object_store::multipart::MultipartStore;
use object_store::signer::Signer;
use object_store::{ObjectStore, StaticCredentialProvider};
use url::Url;

use super::credentials::{AZURE_KINDS, GOOGLE_KINDS, S3_KINDS, credential_keys, drop_outranked};
use super::errors::{describe, store_error};
use super::replies::Connector;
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
    /// The same for two clients exactly if they reach the same bucket.
    pub(crate) location: String,
    pub(crate) store: Arc<dyn ObjectStore>,
    /// For the one request that object_store lacks: listing S3's open uploads.
    pub(super) signer: Option<(Arc<dyn Signer>, Settings)>,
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
            location: format!("store at {:p}", Arc::as_ptr(&store).cast::<()>()),
            store,
            signer: None,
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
        type Takes = fn(&str) -> bool;
        let (prefixes, build, takes): (&[&str], Build, Takes) = match scheme {
            "s3" | "s3a" => (&["AWS_"], s3, |key| {
                key.parse::<AmazonS3ConfigKey>().is_ok()
            }),
            "gs" => (&["GOOGLE_"], google, |key| {
                key.parse::<GoogleConfigKey>().is_ok()
            }),
            "az" | "azure" | "abfs" | "abfss" => (&["AZURE_", "IDENTITY_ENDPOINT"], azure, |key| {
                key.parse::<AzureConfigKey>().is_ok()
            }),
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
        if access == Access::Write {
            options.refuse_encryption(takes)?;
        }
        let mut settings = Settings::gather(prefixes, options, access)?;
        if scheme.starts_with("s3") {
            settings = settings.with_profile()?;
        }
        let key = (format!("{scheme}://{name}"), settings);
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

    pub(crate) fn error(&self, error: object_store::Error) -> Error {
        store_error(error, &self.secrets)
    }

    /// A client for requests that [`signer`](Self::signer) has signed.
    pub(super) fn http_client(&self, settings: &Settings) -> Result<HttpClient> {
        let pairs = [settings.environment(), settings.explicit()].concat();
        let options = pairs
            .into_iter()
            .fold(settings.client(), |options, pair| match pair {
                (AmazonS3ConfigKey::Client(key), value) => options.with_config(key, value),
                _ => options,
            });
        Connector
            .connect(&options)
            .map_err(|error| self.error(error))
    }

    /// `service` tells apart buckets of one name.
    fn new<S: ObjectStore + MultipartStore>(
        url: &str,
        service: [Option<String>; 2],
        built: object_store::Result<S>,
        settings: &Settings,
    ) -> Result<(Self, Arc<S>)> {
        let secrets = settings.secrets();
        let store =
            Arc::new(built.map_err(|cause| error!(Usage, "{}", describe(&cause, &secrets)))?);
        let bucket = Self {
            url: Some(url.to_owned()),
            location: format!("{service:?} {}", url.replacen("s3a:", "s3:", 1)),
            store: Arc::clone(&store) as _,
            signer: None,
            uploads: Some(Arc::clone(&store) as _),
            max_parts: MAX_PARTS,
            secrets,
        };
        Ok((bucket, store))
    }
}

fn s3(url: &str, settings: &Settings) -> Result<Bucket> {
    use AmazonS3ConfigKey as Key;
    let mut builder = AmazonS3Builder::new()
        .with_url(url)
        .with_http_connector(Connector)
        .with_client_options(settings.client())
        .with_retry(settings.retry()?);
    if let Some(endpoint) = settings.variable("AWS_EC2_METADATA_SERVICE_ENDPOINT") {
        builder = builder.with_metadata_endpoint(endpoint.trim_end_matches('/'));
    }
    let (mut pairs, explicit) = (settings.environment::<Key>(), settings.explicit::<Key>());
    let is_given = |wanted| explicit.iter().any(|(key, _)| *key == wanted);
    drop_outranked(S3_KINDS, &mut pairs, &explicit);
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
    builder = with_encryption_kind(builder)?;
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
    if is_given(Key::RoleArn) && (!has(&[Key::WebIdentityTokenFile]) || has(&[Key::AccessKeyId])) {
        return Err(error!(
            Usage,
            "`role_arn` is assumed only with a `web_identity_token_file`, and no keys"
        ));
    }
    let is_signed = !is_true(builder.get_config_value(&Key::SkipSignature).as_deref());
    let needs_no_metadata = has(&[Key::AccessKeyId])
        || has(&[Key::SecretAccessKey])
        || has(&[Key::WebIdentityTokenFile, Key::RoleArn])
        || has(&[Key::ContainerCredentialsRelativeUri])
        || has(&[
            Key::ContainerCredentialsFullUri,
            Key::ContainerAuthorizationTokenFile,
        ])
        || !is_signed;
    if !needs_no_metadata && is_true(settings.variable("AWS_EC2_METADATA_DISABLED")) {
        return Err(error!(
            PermissionDenied,
            "there are no credentials, and AWS_EC2_METADATA_DISABLED is set; set AWS_ACCESS_KEY_ID \
             and AWS_SECRET_ACCESS_KEY, or AWS_SKIP_SIGNATURE=true for a public bucket"
        ));
    }
    let [general, of_s3] = endpoints;
    let (bucket, store) = Bucket::new(url, [of_s3.or(general), None], builder.build(), settings)?;
    Ok(Bucket {
        signer: is_signed.then(|| (store as _, settings.clone())),
        ..bucket
    })
}

/// object_store ignores an encryption key unless it is also told which kind of encryption to use.
fn with_encryption_kind(builder: AmazonS3Builder) -> Result<AmazonS3Builder> {
    let get = |key: &str| builder.get_config_value(&key.parse().ok()?);
    let kinds = [
        ("sse_kms_key_id", "aws:kms"),
        ("sse_customer_key_base64", "sse-c"),
    ];
    let mut chosen = get("server_side_encryption");
    for (key, kind) in kinds.into_iter().filter(|(key, _)| get(key).is_some()) {
        let chosen = chosen.get_or_insert_with(|| kind.to_owned());
        if !chosen.starts_with(kind) {
            return Err(error!(
                Usage,
                "`{key}` cannot be used with the encryption `{chosen}`"
            ));
        }
    }
    Ok(match chosen.zip("server_side_encryption".parse().ok()) {
        Some((kind, key)) => builder.with_config(key, kind),
        None => builder,
    })
}

fn google(url: &str, settings: &Settings) -> Result<Bucket> {
    let mut builder = GoogleCloudStorageBuilder::new()
        .with_url(url)
        .with_http_connector(Connector)
        .with_client_options(settings.client())
        .with_retry(settings.retry()?);
    let (mut pairs, explicit) = (settings.environment(), settings.explicit());
    drop_outranked(GOOGLE_KINDS, &mut pairs, &explicit);
    for (key, value) in [pairs, explicit].concat() {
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
    let service = [builder.get_config_value(&GoogleConfigKey::BaseUrl), None];
    Ok(Bucket::new(url, service, builder.build(), settings)?.0)
}

fn azure(url: &str, settings: &Settings) -> Result<Bucket> {
    let mut builder = MicrosoftAzureBuilder::new()
        .with_url(url)
        .with_http_connector(Connector)
        .with_client_options(settings.client())
        .with_retry(settings.retry()?);
    let (mut pairs, explicit) = (settings.environment(), settings.explicit());
    drop_outranked(AZURE_KINDS, &mut pairs, &explicit);
    if !credential_keys(AZURE_KINDS, &explicit).is_empty() {
        pairs.retain(|(key, _)| *key != AzureConfigKey::CredentialType);
    }
    for (key, value) in [pairs, explicit].concat() {
        if key == AzureConfigKey::Endpoint {
            check_endpoint(value)?;
        }
        builder = builder.with_config(key, value);
    }
    let service = [AzureConfigKey::Endpoint, AzureConfigKey::AccountName]
        .map(|key| builder.get_config_value(&key));
    let (bucket, _) = Bucket::new(url, service, builder.build(), settings)?;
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
