//! Settles the schema of a stream, and opens its files ahead of their turn.

use std::sync::Arc;

use arrow_schema::{Fields, Schema, SchemaRef};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};

use super::hive::Keys;
use crate::codec::decoder::Header;
use crate::error::{Result, error};
use crate::format::Format;
use crate::io::source::Source;
use crate::io::source::random_access::Ranges;
use crate::options::ReadOptions;
use crate::read::file::InputFile;
use crate::runtime::budget::Budget;
use crate::runtime::spawn;
use crate::schema::adapt::Adapter;
use crate::schema::column_path::check_ids;
use crate::schema::projection::{Columns, Selection, asked_fields};
use crate::schema::{claims, unify};

/// Files opened at once, which hides the latency of small ones.
const OPEN_AHEAD: usize = 32;

/// A file that stands just after its header.
pub(crate) struct Ready {
    pub(crate) file: InputFile,
    pub(crate) adapter: Option<Adapter>,
}

pub(crate) struct Inputs {
    pub(crate) header: Header,
    pub(crate) format: Format,
    pub(crate) size: Option<u64>,
    pub(crate) files: BoxStream<'static, Result<Ready>>,
}

struct Member {
    partition: Vec<(String, Option<String>)>,
    state: State,
}

enum State {
    Closed(Source),
    Open(Box<InputFile>, SchemaRef),
}

/// What each file is opened with.
struct Opener {
    options: ReadOptions,
    budget: Budget,
}

impl Opener {
    async fn start(&self, source: Source) -> Result<(InputFile, Header)> {
        InputFile::start(source, &self.options, &self.budget).await
    }
}

impl Inputs {
    /// Opens `sources`, which are single files, at least one. It may block.
    pub(crate) async fn open(
        mut sources: Vec<Source>,
        options: &ReadOptions,
        budget: &Budget,
    ) -> Result<Self> {
        if sources.len() > 1 && options.are_for_one_file() {
            return Err(error!(
                Usage,
                "chosen groups, bytes or rows, and a given footer, are of one file, but the input has {}",
                sources.len()
            ));
        }
        if options.ignore_partitions {
            for source in &mut sources {
                (source.partition, source.listed_keys) = (Vec::new(), None);
            }
        }
        let key_fields = Keys::of(&sources).fields(options.views);
        let keys: Vec<_> = key_fields
            .iter()
            .map(|field| field.name().clone())
            .collect();
        let may_widen = options.unify || options.schema.is_some();
        let given = planned_schema(&sources)?.or_else(|| options.schema.clone());
        let is_plain = sources.len() == 1 && keys.is_empty() && given.is_none();
        let file_options = if is_plain {
            options.clone()
        } else {
            for_each_file(options, &keys, may_widen)
        };
        let opener = Arc::new(Opener {
            options: file_options,
            budget: budget.clone(),
        });

        let later = sources.split_off(1);
        let later_size: Option<u64> = later.iter().map(|source| source.size).sum();
        let mut first = sources.remove(0);
        let partition = std::mem::take(&mut first.partition);
        let (file, mut header) = opener.start(first).await?;
        let (format, size) = (
            file.format,
            file.ranges()
                .map(Ranges::size)
                .zip(later_size)
                .map(|(a, b)| a + b),
        );
        if is_plain {
            return Ok(Self {
                header,
                format,
                size,
                files: stream::iter([Ok(Ready {
                    file,
                    adapter: None,
                })])
                .boxed(),
            });
        }

        let (first_schema, has_others) = (Arc::clone(&header.schema), !later.is_empty());
        let mut members = vec![Member {
            partition,
            state: State::Open(Box::new(file), Arc::clone(&header.schema)),
        }];
        if options.unify && given.is_none() {
            members.extend(survey(later, &opener, &mut header).await?);
        } else {
            header.rows = header.rows.filter(|_| later.is_empty());
            members.extend(later.into_iter().map(|source| Member {
                partition: source.partition.clone(),
                state: State::Closed(source),
            }));
        }
        let whole = given.unwrap_or_else(|| {
            let stored = header.schema.fields();
            let added = key_fields
                .into_iter()
                .filter(|key| stored.find(key.name()).is_none());
            let fields: Fields = stored.iter().cloned().chain(added.map(Arc::new)).collect();
            let mut metadata = header.schema.metadata().clone();
            claims::revise(&mut metadata, first_schema.fields(), &fields, has_others);
            Arc::new(Schema::new_with_metadata(fields, metadata))
        });
        header.schema = Selection::new(&whole, &options.columns)?.schema;

        let shared = Arc::new((opener, Arc::clone(&header.schema), keys));
        let ready = move |member: Member| {
            let shared = Arc::clone(&shared);
            spawn(async move {
                member
                    .ready(&shared.0, &shared.1, &shared.2, may_widen)
                    .await
            })
        };
        Ok(Self {
            header,
            format,
            size,
            files: stream::iter(members)
                .map(ready)
                .buffered(OPEN_AHEAD)
                .boxed(),
        })
    }
}

/// The schema of the whole input, if `sources` are only splits of it.
fn planned_schema(sources: &[Source]) -> Result<Option<SchemaRef>> {
    let first = sources[0].planned_schema.clone().transpose()?;
    for source in sources {
        if source.planned_schema.clone().transpose()? != first {
            let cause = "a split can be read together only with splits of the same schema";
            return Err(error!(Usage, "{cause}").in_file(&source.name));
        }
    }
    Ok(first)
}

/// The options for one file, which may lack columns that the stream as a whole has.
fn for_each_file(options: &ReadOptions, keys: &[String], may_widen: bool) -> ReadOptions {
    let mut options = options.clone();
    let wanted = match (&options.columns, &options.schema) {
        (Columns::All, Some(schema)) => Columns::Named(
            schema
                .fields()
                .iter()
                .map(|field| field.name().clone())
                .collect(),
        ),
        (Columns::All, None) => return options,
        (columns, _) => columns.clone(),
    };
    options.columns = Columns::IfPresent(Box::new(wanted), (!may_widen).then(|| keys.to_vec()));
    options
}

/// Reads every file's schema into `header`. Most files are closed again, to be opened in turn.
async fn survey(
    sources: Vec<Source>,
    opener: &Arc<Opener>,
    header: &mut Header,
) -> Result<Vec<Member>> {
    let look = |(index, source): (usize, Source)| {
        let opener = Arc::clone(opener);
        spawn(async move {
            let (partition, again) = (
                source.partition.clone(),
                source.try_clone().filter(|_| index >= OPEN_AHEAD),
            );
            let (file, header) = opener.start(source).await?;
            let name = file.name.clone();
            let state = again.map_or_else(
                || State::Open(Box::new(file), Arc::clone(&header.schema)),
                State::Closed,
            );
            Ok((Member { partition, state }, header, name))
        })
    };
    let mut looks = stream::iter(sources.into_iter().enumerate())
        .map(look)
        .buffered(OPEN_AHEAD)
        .boxed();
    let asked = |schema: &Schema| asked_fields(schema.fields(), &opener.options.columns);
    let (mut members, mut fields) = (Vec::new(), asked(&header.schema)?);
    let mut metadata = header.schema.metadata().clone();
    while let Some((member, found, name)) = looks.try_next().await? {
        fields =
            unify::merge(&fields, &asked(&found.schema)?).map_err(|error| error.in_file(&name))?;
        if claims::other_calendar(&header.schema, &found.schema).is_some() {
            claims::forget_calendar(&mut metadata);
        }
        header.rows = header
            .rows
            .zip(found.rows)
            .map(|(a, b)| a.saturating_add(b));
        members.push(member);
    }
    header.schema = Arc::new(Schema::new_with_metadata(fields, metadata));
    Ok(members)
}

impl Member {
    async fn ready(
        self,
        opener: &Opener,
        schema: &SchemaRef,
        keys: &[String],
        may_widen: bool,
    ) -> Result<Ready> {
        let (file, found) = match self.state {
            State::Open(file, schema) => (*file, schema),
            State::Closed(source) => opener
                .start(source)
                .await
                .map(|(file, header)| (file, header.schema))?,
        };
        check_claims(schema, &found, &opener.options).map_err(|it| it.in_file(&file.name))?;
        // Of two folders with one key, the deeper wins.
        let values =
            keys.iter().filter_map(
                |key| match self.partition.iter().rfind(|(it, _)| it == key) {
                    Some((_, value)) => Some((key.as_str(), value.as_deref())),
                    None => may_widen.then_some((key.as_str(), None)),
                },
            );
        let adapter = Adapter::new(
            schema,
            found.fields(),
            &values.collect::<Vec<_>>(),
            may_widen,
        );
        let adapter = Some(adapter.map_err(|error| error.in_file(&file.name))?);
        Ok(Ready { file, adapter })
    }
}

/// Fails if the stream's metadata would say something false of a file's values.
fn check_claims(schema: &Schema, found: &Schema, options: &ReadOptions) -> Result<()> {
    if matches!(&options.columns, Columns::IfPresent(ids, _) if matches!(**ids, Columns::Ids(_))) {
        check_ids(schema.fields(), found.fields())?;
    }
    if options.schema.is_some() {
        return Ok(());
    }
    match claims::other_calendar(schema, found) {
        Some(key) if !options.unify => Err(error!(
            Schema,
            "only some of the files have `{key}`, so Spark reads their old dates in different \
             calendars; the option `unify` drops that mark"
        )),
        _ => claims::check_geometry(schema, found),
    }
}
