use tailrace::{ErrorKind, ReadOptions, WriteOptions};

use super::proxy::{Proxy, reply};
use super::server::{SECRET, direct, reading, writing};
use super::{assert_holds, upload};
use crate::support::read;

const CHILD: &str = "TAILRACE_TEST_CHILD";

fn is_child() -> bool {
    std::env::var_os(CHILD).is_some()
}

/// Runs the calling test again, in a process that has just these variables.
fn run_again(variables: &[(&str, &str)]) {
    let mut command = crate::support::process::this_program();
    command.args(["--exact", std::thread::current().name().unwrap()]);
    let output = command
        .env_clear()
        .env(CHILD, "1")
        .envs(variables.iter().copied())
        .output()
        .unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(printed.contains("1 passed"), "{printed}");
}

#[test]
fn the_environment_gives_the_endpoint_and_credentials() {
    let url = "s3://lake/environment.parquet";
    if is_child() {
        upload(url, 10, WriteOptions::new()).unwrap();
        return assert_holds(url, 10, ReadOptions::new());
    }
    run_again(&[
        ("AWS_ENDPOINT_URL", &direct()),
        ("AWS_ACCESS_KEY_ID", "test-key"),
        ("AWS_SECRET_ACCESS_KEY", SECRET),
        ("AWS_SESSION_TOKEN", ""),
    ]);
    assert_holds(url, 10, reading(&direct()));
}

#[test]
fn options_outrank_the_environment() {
    if is_child() {
        upload(
            "s3://lake/a.avro",
            10,
            writing(&std::env::var("WANTED").unwrap()),
        )
        .unwrap();
        return;
    }
    let [wanted, other] = [(); 2].map(|()| Proxy::start(|_, _| reply(200, "etag: \"1\"\r\n", b"")));
    run_again(&[
        ("WANTED", &wanted.url),
        ("AWS_ENDPOINT_URL_S3", &other.url),
        ("AWS_ACCESS_KEY_ID", "other-key"),
        ("AWS_SECRET_ACCESS_KEY", "other-secret"),
        ("AWS_SESSION_TOKEN", "other-token"),
    ]);
    let request = &wanted.requests("PUT", "/lake/a.avro")[0];
    assert!(
        request
            .header("authorization")
            .unwrap()
            .contains("test-key")
    );
    assert_eq!(request.header("x-amz-security-token"), None);
}

#[test]
fn an_azure_key_given_as_an_option_outranks_a_token_in_the_environment() {
    if is_child() {
        let options = WriteOptions::new().store_option("account_key", "ZHVtbXk=");
        return drop(upload("az://z/a.avro", 10, options).unwrap());
    }
    let mock = Proxy::start(|_, _| reply(200, "etag: \"1\"\r\n", b""));
    run_again(&[
        ("AZURE_STORAGE_ENDPOINT", &mock.url),
        ("AZURE_STORAGE_ACCOUNT_NAME", "account"),
        ("AZURE_STORAGE_TOKEN", "other-token"),
    ]);
    let request = &mock.requests("PUT", "/z/a.avro")[0];
    assert!(
        request
            .header("authorization")
            .unwrap()
            .starts_with("SharedKey")
    );
}

#[test]
fn a_profile_with_keys_is_used_and_any_other_is_refused() {
    if is_child() {
        let outcome = upload("s3://lake/a.avro", 10, WriteOptions::new());
        let profile = std::env::var("AWS_PROFILE").unwrap();
        return match outcome {
            Ok(_) => assert_eq!(profile, "keys"),
            Err(error) => assert!(error.to_string().contains(&format!("profile `{profile}`"))),
        };
    }
    let directory = tempfile::tempdir().unwrap();
    let [config, credentials] = [
        (
            "config",
            "[profile keys]\nregion = eu-west-3\n[profile role]\nrole_arn = arn\n",
        ),
        (
            "credentials",
            "[keys]\r\naws_access_key_id = mine\r\naws_secret_access_key=dummy\r\n",
        ),
    ]
    .map(|(name, text)| {
        let path = directory.path().join(name);
        std::fs::write(&path, text).unwrap();
        path.display().to_string()
    });
    let mock = Proxy::start(|_, _| reply(200, "etag: \"1\"\r\n", b""));
    for profile in ["keys", "role", "absent"] {
        run_again(&[
            ("AWS_PROFILE", profile),
            ("AWS_CONFIG_FILE", &config),
            ("AWS_SHARED_CREDENTIALS_FILE", &credentials),
            ("AWS_ENDPOINT_URL", &mock.url),
            ("AWS_METADATA_ENDPOINT", &mock.url),
            ("AWS_EC2_METADATA_DISABLED", "true"),
        ]);
    }
    let puts = mock.requests("PUT", "/lake/a.avro");
    assert_eq!(puts.len(), 1);
    let signature = puts[0].header("authorization").unwrap();
    assert!(
        signature.contains("=mine/") && signature.contains("/eu-west-3/"),
        "{signature}"
    );
}

#[test]
fn an_encryption_key_is_sent_or_refused() {
    let mock = Proxy::start(|_, _| reply(200, "etag: \"1\"\r\n", b""));
    let options = writing(&mock.url).store_option("aws_sse_kms_key_id", "key-7");
    upload("s3://lake/a.avro", 10, options.clone()).unwrap();
    let request = &mock.requests("PUT", "")[0];
    assert_eq!(
        request.header("x-amz-server-side-encryption"),
        Some("aws:kms")
    );
    assert_eq!(
        request.header("x-amz-server-side-encryption-aws-kms-key-id"),
        Some("key-7")
    );
    let directory = tempfile::tempdir().unwrap();
    let error = upload(directory.path().join("a.avro"), 10, options).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Usage, "{error}");
}

#[test]
fn a_disabled_metadata_service_is_not_asked() {
    if is_child() {
        let error = read("s3://lake/a.avro", ReadOptions::new()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::PermissionDenied);
        return assert!(error.to_string().contains("AWS_EC2_METADATA_DISABLED"));
    }
    let mock = Proxy::start(|_, _| reply(400, "", b""));
    run_again(&[
        ("AWS_EC2_METADATA_DISABLED", "True"),
        ("AWS_METADATA_ENDPOINT", &mock.url),
        ("AWS_ENDPOINT_URL", &mock.url),
    ]);
    assert_eq!(mock.requests("", "").len(), 0);
}

#[test]
fn a_refusal_that_quotes_the_request_shows_no_secret() {
    for tag in ["Message", "CanonicalRequest"] {
        let mock = Proxy::start(move |request, _| {
            let token = request.header("x-amz-security-token").unwrap();
            reply(
                403,
                "",
                format!("<Error><Code>Bad</Code><{tag}>{token}</{tag}></Error>").as_bytes(),
            )
        });
        let options = writing(&mock.url)
            .set("store.option:session-token", "hunter2")
            .unwrap();
        let error = upload("s3://lake/a.avro", 10, options.clone()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::PermissionDenied);
        let shown = format!(
            "{error:?} {:?} {options:?}",
            std::error::Error::source(&error)
        );
        assert!(
            shown.contains("Bad") && !shown.contains("hunter2") && !shown.contains(SECRET),
            "{shown}"
        );
    }
}

#[test]
fn google_and_azure_urls_reach_their_endpoints() {
    let mock = Proxy::start(|_, _| reply(200, "etag: \"1\"\r\n", b""));
    let account =
        r#"{"private_key":"","private_key_id":"","client_email":"","disable_oauth":true}"#;
    let options = WriteOptions::new()
        .store_option("google_service_account_key", account)
        .store_option("google_base_url", &mock.url)
        .store_option("azure_endpoint", &mock.url)
        .store_option("account_name", "account")
        .store_option("account_key", "ZHVtbXk=");
    for (url, path) in [("gs://g/a.avro", "/g/a"), ("az://z/a.avro", "/z/a")] {
        let summary = upload(url, 10, options.clone()).unwrap();
        assert_eq!(mock.requests("PUT", path)[0].size(), summary.bytes);
    }
}

#[test]
fn mistakes_are_named_before_any_request() {
    let mock = Proxy::start(|_, _| reply(400, "", b""));
    let good = || writing(&mock.url);
    let bare_endpoint = mock.url.replace("http://", "");
    let cases = [
        (
            "s3://lake/a.avro",
            good().store_option("regoin", "x"),
            "regoin",
        ),
        (
            "s3://lake/a.avro",
            good().store_option("endpoint", bare_endpoint),
            "http://",
        ),
        (
            "s3://lake/a.avro",
            good().store_option("token", "hunter2\nx"),
            "control character",
        ),
        (
            "s3://lake/a.avro",
            good().part_size(1 << 20),
            "store.part-size",
        ),
        ("s3://lake/a.avro", good().live(true), "live"),
        ("s3://lake/a//b.avro", good(), "empty"),
        ("s3:///a.avro", good(), "bucket"),
        ("s3://key:hunter2@lake/a.avro", good(), "not in the URL"),
        ("s3://key:hunter2/x@lake/a.avro", good(), "not in the URL"),
        (
            "s3://lake/a.avro?X-Amz-Signature=hunter2",
            good(),
            "not in the URL",
        ),
        ("ftp://lake/a.avro", good(), "s3://"),
    ];
    for (url, options, hint) in cases {
        let error = upload(url, 10, options).unwrap_err();
        let text = error.to_string();
        assert!(
            error.kind() == ErrorKind::Usage && text.contains(hint) && !text.contains("hunter2"),
            "{text}"
        );
    }
    assert_eq!(mock.requests("", "").len(), 0);
}
