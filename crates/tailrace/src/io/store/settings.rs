//! A store's settings, from the environment and from options.

use std::str::FromStr;
use std::time::Duration;

use object_store::aws::AmazonS3ConfigKey;
use object_store::azure::AzureConfigKey;
use object_store::gcp::GoogleConfigKey;
use object_store::{ClientOptions, RetryConfig};

use crate::error::{Result, error};
use crate::options::StoreOptions;
use crate::settings::parse_number;

/// Our own key beside those of `object_store`.
const MAX_RETRIES: &str = "max_retries";
/// How long a download may stay silent. It may take any time as a whole.
const QUIET_LIMIT: Duration = Duration::from_secs(30);
/// An upload is silent until it ends, and shares the line with the other parts.
const UPLOAD_LIMIT: Duration = Duration::from_secs(300);
/// Hiding a shorter value would garble messages, and no real secret is that short.
const SHORTEST_SECRET: usize = 6;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Access {
    Read,
    /// Reading input that may stay quiet for any time.
    Follow,
    Write,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Settings {
    access: Access,
    /// With names in lower case, and in their order.
    environment: Vec<(String, String)>,
    explicit: Vec<(String, String)>,
}

impl Settings {
    /// Takes the environment variables whose names start with one of `prefixes`.
    pub(crate) fn gather(
        prefixes: &[&str],
        options: &StoreOptions,
        access: Access,
    ) -> Result<Self> {
        let variables = std::env::vars_os().filter_map(|(name, value)| {
            let (name, value) = (name.to_str()?, value.to_str()?.trim());
            let is_wanted = prefixes.iter().any(|word| name.starts_with(word)) && !value.is_empty();
            is_wanted.then(|| (name.to_ascii_lowercase(), value.to_owned()))
        });
        let mut environment: Vec<_> = variables.collect();
        environment.sort();
        // One list may serve a source in one cloud and a destination in another.
        if let Some((key, _)) = options.pairs.iter().find(|(key, _)| !is_known(key)) {
            return Err(error!(Usage, "no object store has an option `{key}`"));
        }
        let trimmed = |(key, value): &(String, String)| (key.clone(), value.trim().to_owned());
        Ok(Self {
            access,
            environment,
            explicit: options.pairs.iter().map(trimmed).collect(),
        })
    }

    /// Adds the variables that the AWS profile in use stands for.
    pub(crate) fn with_profile(mut self) -> Result<Self> {
        let variables = super::profile::variables(&self)?;
        self.environment.extend(variables);
        Ok(self)
    }

    /// The variables that are keys of a `K`.
    pub(crate) fn environment<K: FromStr>(&self) -> Vec<(K, &str)> {
        parsed(&self.environment)
    }

    /// The options that are keys of a `K`.
    pub(crate) fn explicit<K: FromStr>(&self) -> Vec<(K, &str)> {
        parsed(&self.explicit)
    }

    pub(crate) fn variable(&self, name: &str) -> Option<&str> {
        let found = self
            .environment
            .iter()
            .find(|(known, _)| known.eq_ignore_ascii_case(name));
        found.map(|(_, value)| value.as_str())
    }

    pub(crate) fn secrets(&self) -> Vec<String> {
        let is_secret = |key: &str| {
            ["key", "secret", "token"]
                .iter()
                .any(|word| key.contains(word))
                && !key.ends_with("_file")
        };
        let all = self.environment.iter().chain(&self.explicit);
        all.filter(|(key, value)| is_secret(key) && value.len() >= SHORTEST_SECRET)
            .map(|(_, value)| value.clone())
            .collect()
    }

    /// The defaults, to which the settings are then applied. An `http://` endpoint is only ever
    /// one that the user typed, so it needs no second permission.
    pub(crate) fn client(&self) -> ClientOptions {
        let client = ClientOptions::new().with_allow_http(true);
        match self.access {
            Access::Read => client
                .with_timeout_disabled()
                .with_read_timeout(QUIET_LIMIT),
            Access::Follow => client.with_timeout_disabled(),
            Access::Write => client.with_timeout(UPLOAD_LIMIT),
        }
    }

    pub(crate) fn retry(&self) -> Result<RetryConfig> {
        let mut retry = RetryConfig::default();
        if self.access == Access::Write {
            retry.retry_timeout = UPLOAD_LIMIT * 2;
        }
        if let Some((_, count)) = self.explicit.iter().rfind(|(key, _)| key == MAX_RETRIES) {
            let count = parse_number(count);
            retry.max_retries = count.map_err(|cause| error!(Usage, "`{MAX_RETRIES}`: {cause}"))?;
        }
        Ok(retry)
    }
}

fn parsed<K: FromStr>(pairs: &[(String, String)]) -> Vec<(K, &str)> {
    let pairs = pairs.iter();
    pairs
        .filter_map(|(key, value)| Some((key.parse().ok()?, value.as_str())))
        .collect()
}

fn is_known(key: &str) -> bool {
    key == MAX_RETRIES
        || key.parse::<AmazonS3ConfigKey>().is_ok()
        || key.parse::<GoogleConfigKey>().is_ok()
        || key.parse::<AzureConfigKey>().is_ok()
}
