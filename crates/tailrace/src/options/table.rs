//! Finds an option by its key, among those of every layer and format.

use crate::error::{Error, Result, error};
use crate::settings::{Setting, normalise, suggest};

type Apply<O> = Box<dyn Fn(&mut O, &str, &str) -> Result<()>>;

/// A [`Setting`] of `O`, or of a part of it.
pub(super) struct Entry<O> {
    pub(super) key: &'static str,
    pub(super) help: &'static str,
    apply: Apply<O>,
}

/// The entries for `settings`, which apply to the `part` of the options.
pub(super) fn entries<O: 'static, P>(
    settings: &'static [Setting<P>],
    part: fn(&mut O) -> &mut P,
) -> impl Iterator<Item = Entry<O>> {
    settings.iter().map(move |setting| Entry {
        key: setting.key,
        help: setting.help,
        apply: Box::new(move |options, name, value| (setting.apply)(part(options), name, value)),
    })
}

impl<O> Entry<O> {
    pub(super) fn stem(&self) -> &'static str {
        self.key.split([':', '[']).next().unwrap_or(self.key)
    }

    pub(super) fn matches(&self, key: &str) -> bool {
        self.stem() == split(key).0
    }
}

/// The stem of a typed key in its usual spelling, and the name after the colon.
fn split(key: &str) -> (String, &str) {
    let (stem, name) = key.split_once(':').unwrap_or((key, ""));
    (normalise(stem), name)
}

pub(super) fn apply<O>(
    mut settings: impl Iterator<Item = Entry<O>>,
    options: &mut O,
    key: &str,
    value: &str,
) -> Result<()> {
    let setting = settings
        .find(|it| it.matches(key))
        .ok_or_else(|| unknown(key))?;
    let name = split(key).1;
    let form = &setting.key[setting.stem().len()..];
    if (form.is_empty() && !name.is_empty()) || (form.starts_with(':') && name.is_empty()) {
        return Err(error!(
            Usage,
            "option `{key}`: write it as {}=VALUE", setting.key
        ));
    }
    (setting.apply)(options, name, value).map_err(|cause| error!(Usage, "option `{key}`: {cause}"))
}

fn unknown(key: &str) -> Error {
    let reading = super::ReadOptions::settings().map(|entry| entry.stem());
    let writing = super::WriteOptions::settings().map(|entry| entry.stem());
    let known: Vec<_> = reading.chain(writing).collect();
    let stem = split(key).0;
    if known.contains(&stem.as_str()) {
        let side = if super::ReadOptions::accepts(key) {
            "reading"
        } else {
            "writing"
        };
        return error!(Usage, "option `{key}` is for {side} only");
    }
    let prefixless = known.iter().find(|it| it.ends_with(&format!(".{stem}")));
    let hint = suggest(prefixless.copied().unwrap_or(&stem), known.iter().copied());
    error!(Usage, "there is no option `{key}`{hint}")
}
