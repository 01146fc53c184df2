//! The keys of `set`: those in the table of options, each format's own, and the limits on input.

use super::common::Options;
use super::spec::Setter;
use super::{ReadOptions, WriteOptions};
use crate::error::{Error, Result, error};
use crate::format::codecs;
use crate::settings::limits::Limits;
use crate::settings::size::parse_size;
use crate::settings::{Setting, normalise, parse_bool, parse_number, suggest};

/// Takes the options, the name after the key's colon (or "") and the value.
type Apply<O> = Box<dyn Fn(O, &str, &str) -> Result<O>>;

/// One key that `O` takes.
pub(super) struct Key<O> {
    /// In the form of [`Setting::key`].
    pub(super) pattern: &'static str,
    pub(super) help: &'static str,
    apply: Apply<O>,
}

impl ReadOptions {
    pub(super) fn all_keys() -> impl Iterator<Item = Key<Self>> {
        let of_formats = codecs().flat_map(|codec| codec.read_settings);
        table_keys::<Self>()
            .chain(of_formats.map(|setting| Key::<Self>::of(setting, |all| &mut all.by_format)))
            .chain(
                Limits::SETTINGS
                    .iter()
                    .map(|setting| Key::<Self>::of(setting, |all| &mut all.limits)),
            )
    }
}

impl WriteOptions {
    pub(super) fn all_keys() -> impl Iterator<Item = Key<Self>> {
        let of_formats = codecs().flat_map(|codec| codec.write_settings);
        table_keys::<Self>()
            .chain(of_formats.map(|setting| Key::<Self>::of(setting, |all| &mut all.by_format)))
    }
}

fn table_keys<O: Options>() -> impl Iterator<Item = Key<O>> {
    O::specs().filter_map(|spec| {
        Some(Key {
            pattern: spec.key?,
            help: spec.raw_help,
            apply: Box::new(move |options, name, text| match spec.setter {
                Setter::Bool(set) => Ok(set(options, parse_bool(text)?)),
                Setter::Count(set) => Ok(set(options, parse_number(text)?)),
                Setter::Size(set) => Ok(set(options, parse_size(text)?)),
                Setter::Text(set) | Setter::Json(set) => set(options, text),
                Setter::Pairs(set) => Ok(set(options, name, text)),
                _ => Err(error!(Usage, "it cannot be given as text")),
            }),
        })
    })
}

impl<O: 'static> Key<O> {
    /// The key for a `setting` that applies to one `part` of the options.
    fn of<P>(setting: &'static Setting<P>, part: fn(&mut O) -> &mut P) -> Self {
        Self {
            pattern: setting.key,
            help: setting.help,
            apply: Box::new(move |mut options, name, text| {
                (setting.apply)(part(&mut options), name, text)?;
                Ok(options)
            }),
        }
    }

    /// The pattern without its `:NAME` or `[:NAME]`.
    fn stem(&self) -> &'static str {
        self.pattern
            .split_once([':', '['])
            .map_or(self.pattern, |(stem, _)| stem)
    }

    pub(super) fn matches(&self, typed: &str) -> bool {
        self.stem() == split(typed).0
    }
}

/// The stem of a typed key in its usual spelling, and the name after the colon.
fn split(typed: &str) -> (String, &str) {
    let (stem, name) = typed.split_once(':').unwrap_or((typed, ""));
    (normalise(stem), name)
}

pub(super) fn set<O: 'static>(
    mut keys: impl Iterator<Item = Key<O>>,
    options: O,
    typed: &str,
    value: &str,
) -> Result<O> {
    let key = keys
        .find(|key| key.matches(typed))
        .ok_or_else(|| unknown(typed))?;
    let (_, name) = split(typed);
    let suffix = &key.pattern[key.stem().len()..];
    let has_stray_name = suffix.is_empty() && !name.is_empty();
    let lacks_name = suffix.starts_with(':') && name.is_empty();
    if has_stray_name || lacks_name {
        return Err(error!(
            Usage,
            "option `{typed}`: write it as {}=VALUE", key.pattern
        ));
    }
    (key.apply)(options, name, value).map_err(|cause| error!(Usage, "option `{typed}`: {cause}"))
}

/// The error for a key that one side does not take.
fn unknown(typed: &str) -> Error {
    if ReadOptions::accepts(typed) {
        return error!(Usage, "option `{typed}` is for reading only");
    }
    if WriteOptions::accepts(typed) {
        return error!(Usage, "option `{typed}` is for writing only");
    }
    let reading = ReadOptions::all_keys().map(|key| key.stem());
    let writing = WriteOptions::all_keys().map(|key| key.stem());
    let known: Vec<_> = reading.chain(writing).collect();
    let (stem, _) = split(typed);
    // Users often leave out the format's prefix.
    let with_prefix = known.iter().find(|key| key.ends_with(&format!(".{stem}")));
    let hint = suggest(with_prefix.copied().unwrap_or(&stem), known.iter().copied());
    error!(Usage, "there is no option `{typed}`{hint}")
}
