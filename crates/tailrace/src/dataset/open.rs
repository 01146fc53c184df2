//! Opens a dataset: lists its files and settles its schema. No row is decoded.

use std::sync::Arc;

use arrow_schema::{DataType, Field, Fields, Schema, SchemaRef};

use super::decoder::{FileDecoder, FileOpener};
use super::file::DataFile;
use super::hive::{PartitionKeys, PartitionValues};
use super::inputs::inputs_of;
use super::list::{check_some_file_fits, list_files};
use super::source::Source;
use super::table_schema::TableSchema;
use super::window::Turn;
use crate::codec::decoder::Header;
use crate::error::{ErrorKind, Result, error};
use crate::format::Format;
use crate::io::source::random_access::RandomAccess;
use crate::options::{Inputs, ReadOptions};
use crate::runtime::budget::Budget;

use super::look_ahead::look_ahead;
use super::merge::{SchemaMerger, UnmetNames, needs_others};
use super::parse_types;
use crate::array::types::map_schema;
use crate::array::variant::{is_variant, unshredded_fields};
use crate::schema::casts::{Caster, Casts};
use crate::schema::projection::{Columns, MayLack, Selection};
use crate::schema::table_metadata;
use crate::schema::unify::Compatibility;
use crate::settings::by_format::Effect;

/// Files are opened this many at a time, which hides the latency of small ones.
pub(super) const OPEN_AHEAD: usize = 32;

/// With a row limit, no more files than this are opened only to learn which columns may be null.
const MAX_FILES_FOR_LAYOUTS: usize = 256;

/// Files with one schema, ready to be [scanned](Self::scan).
pub(crate) struct Dataset {
    /// The schema and row count of the whole, and the first file's key-value metadata.
    pub(crate) header: Header,
    /// The first file's format.
    pub(crate) format: Format,
    /// The bytes of all files, if each one's size is known.
    pub(crate) size: Option<u64>,
    pub(crate) inputs: Inputs,
    /// Whether it is made of splits that cover only parts of files.
    pub(crate) is_part: bool,
    pub(super) opener: Arc<FileOpener>,
    pub(super) files: Files,
}

pub(super) enum Files {
    /// One file, whose schema is the dataset's.
    Single(OpenFile),
    Adapted {
        files: Vec<PendingFile>,
        table: TableSchema,
    },
}

/// A file that waits for its turn in the scan.
pub(super) enum PendingFile {
    Closed(DataFile),
    Open(OpenFile),
}

/// A file that has been read as far as its schema.
pub(super) struct OpenFile {
    pub(super) decoder: Box<FileDecoder>,
    pub(super) caster: Option<Caster>,
    /// That of its batches once they are cast.
    pub(super) schema: SchemaRef,
    pub(super) is_empty: bool,
    pub(super) partition: PartitionValues,
}

impl OpenFile {
    pub(super) async fn new(
        mut file: DataFile,
        opener: &FileOpener,
        turn: Option<&Turn>,
    ) -> Result<(Self, Header)> {
        let partition = std::mem::take(&mut file.partition);
        let (decoder, mut header) = match (
            file.try_clone(),
            opener.open(file, turn).await,
            &opener.request.columns,
        ) {
            // A file without rows may lack a chosen column.
            (Some(file), Err(error), Columns::IfPresent(columns, MayLack::Only(_)))
                if error.kind() == ErrorKind::Usage =>
            {
                let mut lenient = opener.clone();
                lenient.request.columns = Columns::clone(columns).if_present(MayLack::Any);
                lenient
                    .open(file, turn)
                    .await
                    .ok()
                    .filter(|(_, header)| header.is_empty)
                    .ok_or(error)?
            }
            (_, opened, _) => opened?,
        };
        let caster = cast_header(&mut header, &opener.request.casts)
            .map_err(|error| error.in_file(&decoder.name))?;
        let file = Self {
            decoder: Box::new(decoder),
            caster,
            schema: Arc::clone(&header.schema),
            partition,
            is_empty: header.is_empty,
        };
        Ok((file, header))
    }
}

/// Gives `header` the schema of the file's batches once they are cast.
fn cast_header(header: &mut Header, casts: &Casts) -> Result<Option<Caster>> {
    let caster = casts.caster(&header.schema)?;
    if let Some(caster) = &caster {
        if !header.is_empty {
            caster.check()?;
        }
        header.schema = Arc::clone(&caster.schema);
    }
    Ok(caster)
}

impl Dataset {
    /// It may block.
    pub(crate) async fn open(source: Source, options: &ReadOptions) -> Result<Self> {
        let files = list_files(source, &options.into()).await?;
        Self::from_files(files, options).await
    }

    /// `files` must not be empty. It may block.
    pub(super) async fn from_files(
        mut files: Vec<DataFile>,
        options: &ReadOptions,
    ) -> Result<Self> {
        if files.len() > 1 && options.are_for_one_file() {
            return Err(error!(
                Usage,
                "chosen groups, bytes or rows, and a given footer, are of one file, but the input has {}",
                files.len()
            ));
        }
        if options.ignore_partitions {
            for file in &mut files {
                file.partition.clear();
                file.listed_keys = None;
            }
        }
        let key_fields = PartitionKeys::of(&files).into_fields(options.views);
        let key_fields = Vec::from_iter(
            key_fields
                .into_iter()
                .map(|key| options.casts.retype_key(key)),
        );
        let keys = Vec::from_iter(key_fields.iter().map(|field| field.name().clone()));
        let given_schema = planned_schema(&files)?.or_else(|| options.schema.clone());
        let is_reordered = options
            .groups
            .as_ref()
            .is_some_and(|groups| !groups.is_sorted());
        let is_single = files.len() == 1
            && keys.is_empty()
            && given_schema.is_none()
            && !options.unshred_variants
            && !is_reordered;
        let checks_names = options.schema.is_some() && files[0].planned_schema.is_none();
        let mut opener = FileOpener::new(options);
        opener.strictness = strictness(&files, options)?;
        if options.are_for_one_file() {
            files[0].pin(&opener.source_options).await?;
        }
        let is_part = files.iter().any(|file| file.byte_range.is_some());
        let mut inputs = inputs_of(&files, &opener.source_options);
        if !is_single {
            opener.request.columns = columns_of_each_file(options, &keys);
        }
        parse_types::settle(&mut files, &keys, &mut opener, options).await?;
        let opener = Arc::new(opener);

        let others = files.split_off(1);
        let first_again = files[0].try_clone().filter(|_| checks_names);
        let (first, mut header) = OpenFile::new(files.remove(0), &opener, None).await?;
        let format = first.decoder.format;
        inputs.is_endless = first.decoder.is_endless && options.limit.is_none();
        let first_size = first.decoder.random_access().map(RandomAccess::size);
        let sizes = others.iter().map(|file| file.size).chain([first_size]);
        let size = sizes.sum();
        if is_single {
            options
                .casts
                .check_names(header.schema.fields(), &options.columns)?;
            return Ok(Self {
                header,
                format,
                size,
                inputs,
                is_part,
                opener,
                files: Files::Single(first),
            });
        }

        let has_others = !others.is_empty();
        header
            .rows
            .take_if(|_| has_others && given_schema.is_some());
        let (mut whole, others) = match given_schema {
            Some(mut given) if checks_names => {
                if has_others {
                    table_metadata::for_many_files(&mut Arc::make_mut(&mut given).metadata, true);
                }
                let asked = Selection::new(&given, &options.columns)?.schema;
                let others = find_names(
                    asked.fields(),
                    &keys,
                    (first_again, &header),
                    others,
                    &opener,
                )
                .await?;
                (given, others)
            }
            Some(planned) => (
                planned,
                others.into_iter().map(PendingFile::Closed).collect(),
            ),
            None => {
                let (described, mut schema, others) =
                    merge_headers(&mut header, others, &opener, options).await?;
                schema.fields = with_partition_keys(&schema.fields, key_fields);
                table_metadata::revise(&mut schema.metadata, &described, &schema.fields);
                if is_reordered {
                    table_metadata::for_other_rows(&mut schema.metadata);
                }
                (Arc::new(schema), others)
            }
        };
        if options.unshred_variants {
            let unshred = |field: Field| {
                if is_variant(&field) {
                    field.with_data_type(DataType::Struct(unshredded_fields()))
                } else {
                    field
                }
            };
            whole = Arc::new(map_schema(&whole, &unshred));
        }
        let files = [PendingFile::Open(first)]
            .into_iter()
            .chain(others)
            .collect();
        header.schema = Selection::new(&whole, &options.columns)?.schema;
        options
            .casts
            .check_names(header.schema.fields(), &options.columns)?;
        let table = TableSchema::new(Arc::clone(&header.schema), keys, options);
        Ok(Self {
            header,
            format,
            size,
            inputs,
            is_part,
            opener,
            files: Files::Adapted { files, table },
        })
    }

    /// The budget in which its read-ahead counts.
    pub(crate) fn budget(&self) -> &Budget {
        &self.opener.budget
    }
}

/// Options that only tune one format may go with files of others, if some file can be of that one.
pub(crate) fn strictness(files: &[DataFile], options: &ReadOptions) -> Result<Effect> {
    // A split or a listed file is a part of an input that may have other formats.
    let is_part = |file: &DataFile| file.planned_schema.is_some() || file.listed_keys.is_some();
    if files.iter().any(is_part) {
        return Ok(Effect::Columns);
    } else if files.len() == 1 {
        return Ok(Effect::Tuning);
    }
    check_some_file_fits(files, options).map(|()| Effect::Columns)
}

/// The schema of the whole input, if `files` come from splits of it.
fn planned_schema(files: &[DataFile]) -> Result<Option<SchemaRef>> {
    let first = files[0].planned_schema.clone().transpose()?;
    for file in files {
        if file.planned_schema.clone().transpose()? != first {
            let cause = "a split can be read together only with splits of the same schema";
            return Err(error!(Usage, "{cause}").in_file(&file.name));
        }
    }
    Ok(first)
}

/// What to ask of each file, which may lack columns that the dataset has.
fn columns_of_each_file(options: &ReadOptions, partition_keys: &[String]) -> Columns {
    let columns = match (&options.columns, &options.schema) {
        (Columns::All, None) => return Columns::All,
        (Columns::All, Some(schema)) => {
            let names = schema.fields().iter().map(|field| field.name().clone());
            Columns::Named(names.collect())
        }
        (columns, _) => columns.clone(),
    };
    if options.unify || options.schema.is_some() {
        columns.if_present(MayLack::Any)
    } else {
        columns.if_present(MayLack::Only(partition_keys.to_vec()))
    }
}

/// Appends the keys that are not already columns of the files.
fn with_partition_keys(stored: &Fields, keys: Vec<Field>) -> Fields {
    let is_new = |key: &Field| stored.find(key.name()).is_none();
    let added = keys.into_iter().filter(is_new).map(Arc::new);
    stored.iter().cloned().chain(added).collect()
}

/// Merges the schemas of `others` into that of `header`, as far as the options and that schema ask
/// for, and counts their rows there. Also gives the fields that the metadata was written for.
async fn merge_headers(
    header: &mut Header,
    others: Vec<DataFile>,
    opener: &Arc<FileOpener>,
    options: &ReadOptions,
) -> Result<(Fields, Schema, Vec<PendingFile>)> {
    let files = 1 + others.len();
    let rule = if options.unify {
        Compatibility::Merge
    } else {
        Compatibility::Layouts
    };
    let mut merger = SchemaMerger::new(rule, &opener.request.columns, header)?;
    let others = if options.unify || (needs_others(header) && !options.follow) {
        let reads_all = options.unify || options.limit.is_none();
        let visit = |found: &Header| {
            merger
                .add(found)
                .map(|()| reads_all || merger.files < MAX_FILES_FOR_LAYOUTS)
        };
        look_ahead(others, opener, options.unify, visit).await?
    } else {
        others.into_iter().map(PendingFile::Closed).collect()
    };
    let is_merged = merger.files == files;
    header.rows = merger.rows.filter(|_| is_merged);
    let (described, mut schema) = merger.finish();
    if files > 1 {
        table_metadata::for_many_files(&mut schema.metadata, is_merged);
    }
    Ok((described, schema, others))
}

/// Looks through the files until each name of a given schema has been found in one.
async fn find_names(
    given: &Fields,
    partition_keys: &[String],
    first: (Option<DataFile>, &Header),
    others: Vec<DataFile>,
    opener: &Arc<FileOpener>,
) -> Result<Vec<PendingFile>> {
    let mut unmet = UnmetNames::new(given, partition_keys);
    if !unmet.meet(first.1) {
        return Ok(others.into_iter().map(PendingFile::Closed).collect());
    }
    let others = look_ahead(others, opener, true, |found| Ok(unmet.meet(found))).await?;
    if let (Err(_), Some(file)) = (unmet.check(&Fields::empty()), first.0) {
        // Only the given names were read, and the one that was meant is another.
        let mut opener = FileOpener::clone(opener);
        opener.request.columns = Columns::All;
        unmet.check(opener.open(file, None).await?.1.schema.fields())?;
    }
    unmet.check(&Fields::empty()).map(|()| others)
}
