//! The flags that come from the library's table of options.

use std::num::IntErrorKind;
use std::path::{Path, PathBuf};

use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches, ValueHint};
use tailrace::arrow_schema::Field;
use tailrace::frontend::{
    DEFAULT_BUDGET_BYTES, OptionSpec, Options, Scope, Setter, leave_sort_to_writer, parse_type,
};
use tailrace::{Budget, Error, ReadOptions, Result, WriteOptions, parse_size};

use crate::report::usage;
use crate::schema_file;

/// The flags of a command that takes the reading options up to `scope`.
pub(crate) fn for_reading(scope: Scope) -> Vec<Arg> {
    for_reading_with(scope, &[])
}

/// The same, and the options called `also`.
pub(crate) fn for_reading_with(scope: Scope, also: &[&str]) -> Vec<Arg> {
    let specs =
        ReadOptions::specs().filter(|spec| spec.scope <= scope || also.contains(&spec.name));
    specs.filter_map(|spec| flag(&spec, "Reading")).collect()
}

pub(crate) fn for_converting() -> Vec<Arg> {
    let specs = WriteOptions::specs().filter(|spec| !spec.is_common && spec.name != "sort-by");
    let writing = specs.filter_map(|spec| flag(&spec, "Writing"));
    writing.chain(for_reading(Scope::Rows)).collect()
}

/// Cleaning takes only a store's settings.
pub(crate) fn for_cleaning() -> Vec<Arg> {
    let specs = WriteOptions::specs().filter(|spec| spec.flag == Some("set"));
    let help = "Give the store a setting, as store.option:KEY=VALUE";
    specs
        .filter_map(|spec| Some(flag(&spec, "Tuning")?.help(help)))
        .collect()
}

fn flag<O: Options>(spec: &OptionSpec<O>, heading: &'static str) -> Option<Arg> {
    let long = spec.flag?;
    let flag = Arg::new(long)
        .long(long)
        .short(spec.short_flag)
        .value_name(spec.value_name)
        .help(spec.help())
        .help_heading(if spec.is_common { "Tuning" } else { heading });
    let min = u64::from(spec.is_nonzero);
    Some(match spec.setter {
        Setter::Bool(_) => flag.action(ArgAction::SetTrue),
        Setter::Count(_) => flag.value_parser(move |text: &str| count(text, min)),
        Setter::Size(_) | Setter::Budget(_) => flag.value_parser(move |text: &str| size(text, min)),
        // A trial run, so that a bad value is refused with the flag's name.
        Setter::Text(set) => {
            flag.value_parser(move |text: &str| set(O::default(), text).map(|_| text.to_owned()))
        }
        Setter::Json(_) => flag
            .value_parser(clap::value_parser!(PathBuf))
            .value_hint(ValueHint::FilePath),
        Setter::Schema(_) => flag
            .value_parser(clap::value_parser!(PathBuf))
            .value_hint(ValueHint::FilePath)
            .help("Unify every input to the schema of this data file, or to one that `schema --json` printed"),
                Setter::Filter(_) => flag
            .action(ArgAction::Append)
            .allow_hyphen_values(true),
Setter::Types(_) => flag.action(ArgAction::Append).value_parser(column_and_type),
        Setter::Names(_) => flag.action(ArgAction::Append),
        Setter::Renames(_) => flag.action(ArgAction::Append).value_parser(|text: &str| pair(text).map_err(|_| "write it as OLD=NEW")),
        Setter::Keys(_) => flag
            .action(ArgAction::Append)
            .value_parser(pair)
            .help("Set one of the keys that --help lists; KEY=@FILE takes the value from a file"),
        _ => unreachable!(
            "the table gives `{}` a flag, but its kind has no text form",
            spec.name
        ),
    })
}

fn count(text: &str, min: u64) -> Result<u64, &'static str> {
    match text.replace(['_', ','], "").parse::<u64>() {
        Ok(number) if number < min => Err("the number must be more than zero"),
        Ok(number) => Ok(number),
        Err(cause) if *cause.kind() == IntErrorKind::PosOverflow => Err("the number is too large"),
        Err(_) => Err("write a whole number, such as 8 or 1,000,000"),
    }
}

fn size(text: &str, min: u64) -> Result<u64, String> {
    match parse_size(text) {
        Ok(bytes) if bytes < min => Err("the size must be more than zero".to_owned()),
        parsed => parsed.map_err(|error| error.to_string()),
    }
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write it as KEY=VALUE")?;
    Ok((key.to_owned(), value.to_owned()))
}

/// Both the name and the type may hold an equals sign.
fn column_and_type(text: &str) -> Result<(String, Field), String> {
    let mut fault = "write it as COLUMN=TYPE, such as id=int32".to_owned();
    for (at, _) in text.rmatch_indices('=') {
        match parse_type(&text[at + 1..]) {
            Ok(to) => return Ok((text[..at].to_owned(), to)),
            Err(error) => fault = error.to_string(),
        }
    }
    Err(fault)
}

/// The values that the user gave to those flags.
pub(crate) struct Flags(ArgMatches);

impl Flags {
    /// The value of a flag, if this command has it and it was given.
    pub(crate) fn get<T: Clone + Send + Sync + 'static>(&self, long: &str) -> Option<&T> {
        self.all(long).next()
    }

    pub(crate) fn is_given(&self, long: &str) -> bool {
        self.0.value_source(long) == Some(clap::parser::ValueSource::CommandLine)
    }

    pub(crate) fn is_set(&self, long: &str) -> bool {
        self.get(long) == Some(&true)
    }

    fn all<'a, T: Clone + Send + Sync + 'static>(
        &'a self,
        long: &str,
    ) -> impl Iterator<Item = &'a T> + use<'a, T> {
        let is_known = self.0.ids().any(|id| id == long);
        let values = is_known.then(|| self.0.get_many(long));
        values.flatten().into_iter().flatten()
    }

    /// `defaults` with the flags applied.
    pub(crate) fn read_options(&self, defaults: ReadOptions) -> Result<ReadOptions> {
        let mut options = self.apply(defaults.budget(self.budget()))?;
        for (key, value) in self.all::<(String, String)>("set") {
            options = options.set(key, &resolve(value)?)?;
        }
        Ok(options)
    }

    /// Options for each of two readers, which share one budget. They lack the [`settings`](Self::settings)
    /// and `--from`.
    pub(crate) fn options_for_two(&self) -> Result<ReadOptions> {
        self.apply_except(ReadOptions::new().budget(self.budget()), "from")
    }

    pub(crate) fn store_options(&self) -> Result<WriteOptions> {
        self.all::<(String, String)>("set").try_fold(
            WriteOptions::new(),
            |options, (key, value)| {
                if !is_store_option(key) {
                    return Err(usage(format_args!(
                        "option `{key}` cannot apply to cleaning"
                    )));
                }
                options.set(key, &resolve(value)?)
            },
        )
    }

    /// Options for a reader and the writer that it feeds, which share one budget. They lack the
    /// [`settings`](Self::settings).
    pub(crate) fn conversion_options(&self) -> Result<(ReadOptions, WriteOptions)> {
        let budget = self.budget();
        let reading = leave_sort_to_writer(self.apply(ReadOptions::new().budget(budget.clone()))?);
        Ok((reading, self.apply(WriteOptions::new().budget(budget))?))
    }

    /// The keys and values of `--set`.
    pub(crate) fn settings(&self) -> Result<Vec<(&str, String)>> {
        let pairs = self.all::<(String, String)>("set");
        pairs
            .map(|(key, value)| Ok((key.as_str(), resolve(value)?)))
            .collect()
    }

    /// Applies every flag but `--memory` and `--set`, which concern both sides together.
    fn apply<O: Options>(&self, options: O) -> Result<O> {
        self.apply_except(options, "")
    }

    fn apply_except<O: Options>(&self, mut options: O, left_out: &str) -> Result<O> {
        for spec in O::specs().filter(|spec| spec.flag != Some(left_out)) {
            let Some(long) = spec.flag.filter(|long| self.0.ids().any(|id| id == long)) else {
                continue;
            };
            options = match spec.setter {
                Setter::Bool(set) if self.is_set(long) => set(options, true),
                Setter::Count(set) | Setter::Size(set) => {
                    self.all(long).copied().fold(options, set)
                }
                Setter::Text(set) => self.all(long).map(String::as_str).try_fold(options, set)?,
                Setter::Json(set) => self
                    .all::<PathBuf>(long)
                    .try_fold(options, |options, path| set(options, &text_of(path)?))?,
                Setter::Names(set) => set(
                    options,
                    self.all(long)
                        .flat_map(|list: &String| names(list))
                        .collect(),
                ),
                Setter::Types(set) => self
                    .all::<(String, Field)>(long)
                    .cloned()
                    .fold(options, |options, (column, to)| set(options, column, to)),
                Setter::Filter(set) => {
                    self.all::<String>(long).try_fold(options, |options, sql| {
                        Ok::<_, Error>(set(options, sql.parse()?))
                    })?
                }
                Setter::Renames(set) => self
                    .all::<(String, String)>(long)
                    .cloned()
                    .fold(options, |options, (old, new)| set(options, old, new)),
                Setter::Schema(set) => match self.get::<PathBuf>(long) {
                    Some(path) => set(options, schema_file::read(path, self.store_reading()?)?),
                    None => options,
                },
                _ => options,
            };
        }
        Ok(options)
    }

    /// Options that reach a file in the store, and say nothing of its format.
    fn store_reading(&self) -> Result<ReadOptions> {
        self.all::<(String, String)>("set")
            .map(|(key, value)| (key.strip_prefix("in.").unwrap_or(key), value))
            .filter(|(key, _)| is_store_option(key))
            .try_fold(ReadOptions::new(), |options, (key, value)| {
                options.set(key, &resolve(value)?)
            })
    }

    fn budget(&self) -> Budget {
        let bytes = self
            .get("memory")
            .copied()
            .unwrap_or(DEFAULT_BUDGET_BYTES as u64);
        #[cfg(target_os = "linux")]
        let bytes = crate::memory::hold_near(bytes);
        Budget::new(usize::try_from(bytes).unwrap_or(usize::MAX))
    }
}

pub(crate) fn is_store_option(key: &str) -> bool {
    key.trim().to_ascii_lowercase().starts_with("store.option:")
}

/// Splits a list at its commas. `\,` is a comma in a name.
fn names(list: &str) -> Vec<String> {
    // No argument can hold a NUL, so it can stand in for those commas.
    let list = list.replace("\\,", "\0");
    list.split(',')
        .map(|name| name.replace('\0', ","))
        .collect()
}

/// `@FILE` stands for that file's text, and `@@` for a leading `@`.
fn resolve(value: &str) -> Result<String> {
    match value.strip_prefix('@') {
        Some(path) if !path.starts_with('@') => text_of(Path::new(path)),
        literal => Ok(literal.unwrap_or(value).to_owned()),
    }
}

fn text_of(path: &Path) -> Result<String> {
    std::fs::read_to_string(path).map_err(|cause| {
        let cause = Error::from(cause);
        Error::new(cause.kind(), format!("{}: {cause}", path.display()))
    })
}

impl FromArgMatches for Flags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(matches.clone()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        self.0 = matches.clone();
        Ok(())
    }
}

/// Each command adds its flags itself, since they differ by [`Scope`].
impl Args for Flags {
    fn augment_args(command: Command) -> Command {
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        command
    }
}
