//! AWS profiles, as far as they hold keys ("AWS SDKs and Tools Reference Guide", "Shared config
//! and credentials files").

use std::collections::HashMap;
use std::path::PathBuf;
use std::{env, fs, io};

use object_store::aws::AmazonS3ConfigKey as Key;

use super::credentials::{S3_KINDS, credential_keys};
use super::settings::Settings;
use crate::error::{Error, Result, error};

/// Settings by which a profile gets credentials from elsewhere.
const UNSUPPORTED: [&str; 6] = [
    "role_arn",
    "credential_process",
    "sso_session",
    "sso_start_url",
    "web_identity_token_file",
    "login_session",
];

/// The variables that the profile in use stands for. AWS's own tools prefer keys in the environment
/// to a profile, and a web identity to the default profile.
pub(super) fn variables(settings: &Settings) -> Result<Vec<(String, String)>> {
    let named = settings
        .variable("AWS_PROFILE")
        .or(settings.variable("AWS_DEFAULT_PROFILE"));
    let in_environment = credential_keys(S3_KINDS, &settings.environment());
    let is_outranked = !credential_keys(S3_KINDS, &settings.explicit()).is_empty()
        || in_environment.iter().any(|key| match key {
            Key::AccessKeyId | Key::SecretAccessKey | Key::SkipSignature => true,
            Key::WebIdentityTokenFile => named.is_none(),
            _ => false,
        });
    if is_outranked {
        return Ok(Vec::new());
    }
    let name = named.unwrap_or("default");
    let file = |variable, usual| match settings.variable(variable) {
        Some(path) => Some(PathBuf::from(path)),
        None => env::home_dir().map(|home| home.join(".aws").join(usual)),
    };
    let mut profile = section(file("AWS_CONFIG_FILE", "config"), name)?;
    profile.extend(section(
        file("AWS_SHARED_CREDENTIALS_FILE", "credentials"),
        name,
    )?);
    let has_keys = profile.contains_key("aws_access_key_id");
    let fault = match UNSUPPORTED.iter().find(|key| profile.contains_key(**key)) {
        Some(key) => format!("uses `{key}`, which tailrace cannot"),
        None if !has_keys && named.is_some() => "does not exist, or has no keys".to_owned(),
        None if !has_keys => return Ok(Vec::new()),
        None => return Ok(as_variables(profile, settings)),
    };
    Err(error!(
        PermissionDenied,
        "the AWS profile `{name}` {fault}; set AWS_PROFILE to one with keys, or run \
         `eval \"$(aws configure export-credentials --format env)\"` first"
    ))
}

fn as_variables(
    mut profile: HashMap<String, String>,
    settings: &Settings,
) -> Vec<(String, String)> {
    let is_set = |names: &[&str]| names.iter().any(|name| settings.variable(name).is_some());
    let settings = [
        ("aws_access_key_id", false),
        ("aws_secret_access_key", false),
        ("aws_session_token", false),
        ("region", is_set(&["AWS_REGION", "AWS_DEFAULT_REGION"])),
        (
            "endpoint_url",
            is_set(&["AWS_ENDPOINT_URL", "AWS_ENDPOINT"]),
        ),
    ];
    let wanted = settings
        .into_iter()
        .filter(|(_, is_outranked)| !is_outranked);
    wanted
        .filter_map(|(key, _)| profile.remove_entry(key))
        .collect()
}

/// The settings under `[name]` or `[profile name]`, if the file exists.
fn section(path: Option<PathBuf>, name: &str) -> Result<HashMap<String, String>> {
    let path = path.unwrap_or_default();
    let text = match fs::read_to_string(&path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => String::new(),
        text => text.map_err(|cause| Error::from(cause).in_file(&path.to_string_lossy()))?,
    };
    let mut settings = HashMap::new();
    let mut is_inside = false;
    for line in text.lines().map(str::trim) {
        if let Some((title, _)) = line.strip_prefix('[').and_then(|line| line.split_once(']')) {
            let title = title.trim();
            is_inside = title.strip_prefix("profile ").unwrap_or(title).trim() == name;
        } else if let Some((key, value)) = line.split_once('=').filter(|_| is_inside) {
            settings.insert(key.trim().to_ascii_lowercase(), value.trim().to_owned());
        }
    }
    Ok(settings)
}
