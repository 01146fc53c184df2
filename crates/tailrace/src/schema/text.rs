//! A schema as text, to be sent to another process: an IPC flatbuffer in Base64.

use arrow_ipc::convert::{IpcSchemaEncoder, try_fb_to_schema};
use arrow_ipc::writer::DictionaryTracker;
use arrow_schema::Schema;
use base64::prelude::{BASE64_STANDARD, Engine};

/// What [`schema_from_text`] reads, in any later release too.
pub fn schema_to_text(schema: &Schema) -> String {
    let mut dictionaries = DictionaryTracker::new(false);
    let message = IpcSchemaEncoder::new()
        .with_dictionary_tracker(&mut dictionaries)
        .schema_to_fb(schema);
    BASE64_STANDARD.encode(message.finished_data())
}

/// `None` if `text` is damaged.
pub fn schema_from_text(text: &str) -> Option<Schema> {
    try_fb_to_schema(arrow_ipc::root_as_schema(&BASE64_STANDARD.decode(text).ok()?).ok()?).ok()
}
