//! `--verbose`: the library's `tracing` events on standard error.

use std::io;

use tracing::Level;
use tracing_subscriber::field::MakeExt;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::debug_fn;
use tracing_subscriber::fmt::time::uptime;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use crate::print::text::Printable;

pub(crate) fn start() {
    // Fields hold file names and servers' messages, which must not act on a terminal.
    let fields = debug_fn(|out, field, value| {
        let text = format!("{value:?}");
        match field.name() {
            "message" => write!(out, "{}", Printable(&text)),
            name => write!(out, "{name}={}", Printable(&text)),
        }
    });
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(io::stderr)
        .with_timer(uptime())
        .with_level(false)
        .with_target(false)
        .fmt_fields(fields.delimited(" "));
    // object_store reports its retries. The HTTP libraries' events can hold credentials.
    let targets = Targets::new()
        .with_target("tailrace", Level::DEBUG)
        .with_target("object_store::client::retry", Level::INFO);
    // It fails only if this process has run the program with `-v` before.
    let _ = tracing_subscriber::registry()
        .with(lines)
        .with(targets)
        .try_init();
}
