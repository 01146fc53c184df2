//! Opens a table: lists its files and settles its schema. No row is decoded.

use std::sync::Arc;

use arrow_schema::{DataType, Field, Fields, Schema, SchemaRef};

use super::decoder::FileOpener;
use super::file::DataFile;
use super::filter_columns::with_filter_columns;
use super::hive::PartitionKeys;
use super::inputs::inputs_of;
use super::list::{check_some_file_fits, list_pruned};
use super::look_ahead::look_ahead;
use super::merge::{SchemaMerger, UnmetNames, has_open_types, needs_others};
use super::open_file::{OpenFile, PendingFile};
use super::parse_types;
use super::prune::PartitionFilter;
use super::source::Source;
use super::table::Table;
use crate::array::types::map_schema;
use crate::array::variant::{is_variant, unshredded_fields};
use crate::codec::decoder::Header;
use crate::error::{ErrorKind, Result, error};
use crate::filter::predicate::Predicate;
use crate::io::source::random_access::RandomAccess;
use crate::options::ReadOptions;
use crate::schema::exclusions::Exclusions;
use crate::schema::projection::{Columns, MayLack, Selection};
use crate::schema::renames::renamed_path;
use crate::schema::table_metadata;
use crate::schema::unify::Compatibility;
use crate::settings::by_format::Effect;

/// Files are opened this many at a time, which hides the latency of small ones.
pub(super) const OPEN_AHEAD: usize = 32;

/// With a row limit, no more files than this are opened only to learn which columns may be null.
const MAX_FILES_FOR_LAYOUTS: usize = 256;

/// How often a table is going to be scanned.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scans {
    One,
    /// Its files are pinned to one version, and their footers are kept.
    Many,
}

/// Gives the table with its files, some of which are still open. It may block.
pub(crate) async fn open(
    source: Source,
    options: ReadOptions,
    scans: Scans,
) -> Result<(Table, Vec<PendingFile>)> {
    let (files, pruned) = list_pruned(source, &options).await?;
    let Some(pruned) = pruned else {
        return from_files(files, options, scans).await;
    };
    // Directories were ruled out before any file had shown its columns.
    match from_files(files, options.clone(), scans).await {
        Ok((mut table, files)) if !has_open_types(&table.header) => {
            let filter = PartitionFilter::of(&table);
            if filter.is_some_and(|filter| pruned.is_confirmed_by(&filter)) {
                table.directories_skipped = pruned.directories();
                return Ok((table, files));
            }
        }
        // A column may be missing only in these files, but a misspelt one is not worth a whole listing.
        Err(error) if error.kind() == ErrorKind::Usage => {
            let other = async {
                from_files(pruned.list_one(&options).await?, options.clone(), scans).await
            };
            other.await.map_err(|_| error)?;
        }
        Err(error) if error.kind() != ErrorKind::Schema => return Err(error),
        _ => {}
    }
    from_files(pruned.list_all(&options).await?, options, scans).await
}

/// `files` must not be empty.
async fn from_files(
    mut files: Vec<DataFile>,
    options: ReadOptions,
    scans: Scans,
) -> Result<(Table, Vec<PendingFile>)> {
    let mut options = with_planned_scan(options, &files)?;
    // The same options may have met these names in another input.
    options.excluded = Arc::new(Exclusions::new(options.excluded.names()));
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
    let listed_keys = PartitionKeys::of(&files);
    let keys = listed_keys.names();
    let planned = planned_schema(&files)?;
    let is_planned = planned.is_some();
    let given_schema = planned.or_else(|| options.schema.clone());
    let is_reordered = options
        .groups
        .as_ref()
        .is_some_and(|groups| !groups.is_sorted());
    let is_single = files.len() == 1
        && keys.is_empty()
        && given_schema.is_none()
        && !options.unshred_variants
        && !is_reordered;
    let checks_names = options.schema.is_some() && !is_planned;
    let mut opener = FileOpener::new(&options);
    opener.strictness = strictness(&files, &options)?;
    if options.are_for_one_file() || scans == Scans::Many {
        for file in files.iter_mut().filter(|file| file.version.is_none()) {
            file.pin(&opener.source_options).await?;
        }
    }
    for file in files.iter_mut().filter(|_| scans == Scans::Many) {
        file.footer.get_or_insert_default();
    }
    let is_part = files.iter().any(|file| file.byte_range.is_some());
    let mut inputs = inputs_of(&files, &opener.source_options);
    let columns = with_filter_columns(&options, &keys);
    opener.request.columns = match is_single {
        true => columns.clone(),
        false => columns_of_each_file(&options, &keys),
    };
    parse_types::settle(&mut files, &keys, &mut opener, &options).await?;
    let opener = Arc::new(opener);

    let others = files.split_off(1);
    let (first, mut header) = OpenFile::new(files.remove(0), &opener, None).await?;
    let format = first.decoder.format;
    inputs.is_endless = first.decoder.is_endless;
    let first_size = first.decoder.random_access().map(RandomAccess::size);
    let size = others
        .iter()
        .map(|file| file.size)
        .chain([first_size])
        .sum();

    let has_others = !others.is_empty();
    let is_small = !has_others
        && first
            .decoder
            .random_access()
            .is_some_and(RandomAccess::is_small);
    header
        .rows
        .take_if(|_| has_others && given_schema.is_some());
    let (mut whole, mut others) = match given_schema {
        _ if is_single => (Arc::clone(&header.schema), Vec::new()),
        Some(mut given) if checks_names => {
            if has_others {
                table_metadata::for_many_files(&mut Arc::make_mut(&mut given).metadata, true);
            }
            let asked = Selection::new(&given, &columns)?.schema;
            let again = first.closed.as_ref().and_then(DataFile::try_clone);
            let others =
                find_names(asked.fields(), &keys, (again, &header), others, &opener).await?;
            (given, others)
        }
        Some(planned) => (
            planned,
            others.into_iter().map(PendingFile::Closed).collect(),
        ),
        None => {
            let (described, mut schema, others) =
                merge_headers(&mut header, others, &opener, &options).await?;
            let key_fields = listed_keys.into_fields(&schema.metadata, &options);
            schema.fields = with_partition_keys(&schema.fields, key_fields);
            table_metadata::revise(&mut schema.metadata, &described, &schema.fields);
            if is_reordered {
                table_metadata::for_other_rows(&mut schema.metadata);
            }
            (Arc::new(schema), others)
        }
    };
    if options.unshred_variants {
        whole = Arc::new(map_schema(&whole, &unshred));
    }
    if !is_single {
        header.schema = Selection::new(&whole, &columns)?.schema;
    }
    // A split has only the columns of one scan, and its casts were checked when it was planned.
    if !is_planned {
        options
            .casts
            .check_names(header.schema.fields(), &options.chosen())?;
    }
    let checks_reshaping = !is_planned && !options.may_lack_names;
    if checks_reshaping && !options.excluded.are_all_met() {
        others = look_for_excluded(others, &opener, &options).await?;
        options.excluded.check(header.schema.fields())?;
    }
    let filter = options.filter.as_ref();
    let predicate = filter.map(|filter| Predicate::bind(filter, header.schema.fields()));
    let chosen = match filter {
        Some(_) => chosen_of_filtered(&header.schema, &options.chosen())?,
        None => Arc::clone(&header.schema),
    };
    if checks_reshaping {
        options.renames.check_names(chosen.fields())?;
    }
    let renames = options.renames.found_in(chosen.fields())?;
    inputs.renames_keys = renames
        .iter()
        .any(|it| it.old.len() == 1 && (keys.contains(&it.old[0]) || keys.contains(&it.new)));
    let stored_keys = keys
        .iter()
        .filter(|key| first.schema.fields().find(key).is_some());
    inputs.stored_keys = Vec::from_iter(
        stored_keys.flat_map(|key| renamed_path(&renames, std::slice::from_ref(key))),
    );
    inputs.storage = first
        .decoder
        .storage()
        .map(|storage| Arc::new(storage.renamed(&renames)));
    let table = Table {
        schema: options.renames.apply(&chosen)?,
        chosen,
        predicate: predicate.transpose()?,
        header,
        format,
        size,
        inputs,
        is_part,
        is_single,
        is_small,
        keys,
        directories_skipped: 0,
        opener,
        options,
    };
    let files = [PendingFile::Open(first)].into_iter().chain(others);
    Ok((table, files.collect()))
}

/// Opens files until each excluded name has been met, since only later ones may have it.
async fn look_for_excluded(
    files: Vec<PendingFile>,
    opener: &Arc<FileOpener>,
    options: &ReadOptions,
) -> Result<Vec<PendingFile>> {
    let closed = files
        .iter()
        .filter(|file| matches!(file, PendingFile::Closed(_)));
    let copies = closed.filter_map(PendingFile::copy).collect();
    look_ahead(copies, opener, false, |_| {
        Ok(!options.excluded.are_all_met())
    })
    .await?;
    Ok(files)
}

fn unshred(field: Field) -> Field {
    match is_variant(&field) {
        true => field.with_data_type(DataType::Struct(unshredded_fields())),
        false => field,
    }
}

/// What `columns` leave of `schema`, without the metadata that holds only for all rows.
pub(super) fn chosen_of_filtered(schema: &SchemaRef, columns: &Columns) -> Result<SchemaRef> {
    let mut chosen = Selection::new(schema, columns)?.schema;
    table_metadata::for_other_rows(&mut Arc::make_mut(&mut chosen).metadata);
    Ok(chosen)
}

/// Adds the columns and the filter that splits carry.
fn with_planned_scan(mut options: ReadOptions, files: &[DataFile]) -> Result<ReadOptions> {
    let first = files[0].planned_scan.clone().transpose()?;
    for file in files {
        if file.planned_scan.clone().transpose()? != first {
            let cause =
                "a split can be read together only with splits of the same columns and filter";
            return Err(error!(Usage, "{cause}").in_file(&file.name));
        }
    }
    let Some(planned) = first else {
        return Ok(options);
    };
    if let (Columns::All, Some(names)) = (&options.columns, &planned.columns) {
        options = options.columns(names);
    }
    Ok(match &planned.filter {
        Some(sql) => options.filter(sql.parse()?),
        None => options,
    })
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
pub(super) fn columns_of_each_file(options: &ReadOptions, partition_keys: &[String]) -> Columns {
    let columns = match (&options.columns, &options.schema) {
        (Columns::All, None) if options.excluded.is_empty() => return Columns::All,
        (Columns::All, Some(schema)) => {
            let names = schema.fields().iter().map(|field| field.name().clone());
            with_filter_columns(&options.clone().columns(names), partition_keys)
        }
        _ => with_filter_columns(options, partition_keys),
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
        let reads_all = options.unify || opener.request.limit.is_none();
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
    header.is_empty &= merger.is_empty();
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
