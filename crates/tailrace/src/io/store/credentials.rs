//! Chooses among the credentials that the options and the environment give.

use object_store::aws::AmazonS3ConfigKey as S3;
use object_store::azure::AzureConfigKey as Azure;
use object_store::gcp::GoogleConfigKey as Google;

use crate::settings::parse_bool;

/// The keys of each way to sign in to a cloud.
pub(super) type Kinds<K> = &'static [&'static [K]];

pub(super) const S3_KINDS: Kinds<S3> = &[
    &[S3::SkipSignature],
    &[S3::AccessKeyId, S3::SecretAccessKey, S3::Token],
    &[S3::WebIdentityTokenFile, S3::RoleArn, S3::RoleSessionName],
    &[S3::ContainerCredentialsRelativeUri],
    &[
        S3::ContainerCredentialsFullUri,
        S3::ContainerAuthorizationTokenFile,
    ],
];

pub(super) const GOOGLE_KINDS: Kinds<Google> = &[
    &[Google::SkipSignature],
    &[Google::ServiceAccount],
    &[Google::ServiceAccountKey],
    &[Google::ApplicationCredentials],
    &[Google::BearerToken],
];

pub(super) const AZURE_KINDS: Kinds<Azure> = &[
    &[Azure::SkipSignature],
    &[Azure::AccessKey],
    &[Azure::SasKey],
    &[Azure::Token],
    &[Azure::UseAzureCli],
    &[Azure::ClientId, Azure::AuthorityId, Azure::ClientSecret],
    &[
        Azure::ClientId,
        Azure::AuthorityId,
        Azure::FederatedTokenFile,
    ],
    &[Azure::ClientId, Azure::ObjectId, Azure::MsiResourceId],
    &[
        Azure::FabricTokenServiceUrl,
        Azure::FabricWorkloadHost,
        Azure::FabricSessionToken,
        Azure::FabricClusterIdentifier,
    ],
];

/// The keys among `pairs` that ask for a way to sign in.
pub(super) fn credential_keys<K: Copy + PartialEq>(kinds: Kinds<K>, pairs: &[(K, &str)]) -> Vec<K> {
    let is_credential = |key: &K| kinds.iter().any(|kind| kind.contains(key));
    let pairs = pairs
        .iter()
        .filter(|(key, value)| is_credential(key) && parse_bool(value).unwrap_or(true));
    pairs.map(|(key, _)| *key).collect()
}

/// Removes the variables of other ways to sign in than the one that the options give, since a client
/// would prefer some of those.
pub(super) fn drop_outranked<K: Copy + PartialEq>(
    kinds: Kinds<K>,
    environment: &mut Vec<(K, &str)>,
    explicit: &[(K, &str)],
) {
    let given = credential_keys(kinds, explicit);
    environment.retain(|(key, _)| {
        let mut its_kinds = kinds.iter().filter(|kind| kind.contains(key)).peekable();
        its_kinds.peek().is_none()
            || its_kinds.any(|kind| given.iter().all(|key| kind.contains(key)))
    });
}
