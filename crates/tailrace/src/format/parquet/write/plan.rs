//! Resolves the schema and the options, before the first row.

use std::collections::{BTreeSet, HashSet};

use arrow_schema::{DataType, Field, Fields, Schema};

use super::options::{ColumnOptions, Encoding, ParquetWriteOptions, SortingColumn};
use crate::array::types::map_field;
use crate::codec::request::EncodeRequest;
use crate::compress::{Codec, Compression, Method};
use crate::error::{Result, error};
use crate::format::parquet::metadata::enums::CompressionCodec;
use crate::format::parquet::metadata::footer_builder::{FooterTemplate, SortKey};
use crate::format::parquet::metadata::types::{LogicalType, PhysicalType};
use crate::format::parquet::schema::arrow_hint::{drop_needless_hint, metadata_with_hint};
use crate::format::parquet::schema::compatible::compatible_schema;
use crate::format::parquet::schema::from_arrow::{ArrowLeaf, ParquetSchema, PathStep};
use crate::format::parquet::schema::order;
use crate::schema::type_name::TypeName;
use crate::settings::suggest;

/// What the open pages of all columns may hold between jobs.
const OPEN_PAGES_BYTES: usize = 32 << 20;
/// No row group is larger unless an option says so.
const MAX_USUAL_GROUP_BYTES: usize = 512 << 20;

pub(super) struct WritePlan {
    pub(super) options: ParquetWriteOptions,
    pub(super) columns: Vec<ColumnPlan>,
    pub(super) footer: FooterTemplate,
    /// The schema that the footer holds.
    hint: Schema,
    /// Whether the sorting columns are an input's, which the rows need not follow.
    pub(super) inherits_order: bool,
    /// Whether the rows are known to follow them, as SQL orders values.
    pub(super) is_sorted: bool,
    /// The most bytes in a row group.
    pub(super) max_group_bytes: usize,
    /// What that may grow to where long values repeat.
    pub(super) max_bytes_with_repeats: usize,
    /// An estimate of the rows in a full row group, from the widths of the physical types.
    pub(super) expected_rows: usize,
    /// The most bytes that one column buffers between jobs while a page fills.
    pub(super) max_open_page_bytes: usize,
}

/// A column of the file, with its resolved options.
pub(super) struct ColumnPlan {
    pub(super) leaf: ArrowLeaf,
    pub(super) encoding: Encoding,
    pub(super) compression: Compression,
    pub(super) codec: CompressionCodec,
    pub(super) method: Option<Method>,
    pub(super) statistics: bool,
    /// Whether the values of an Arrow dictionary that no row uses are left out.
    pub(super) drops_unused: bool,
    /// The false positive probability, if there is to be a Bloom filter.
    pub(super) bloom_filter: Option<f64>,
}

impl WritePlan {
    pub(super) fn new(schema: &Schema, request: &EncodeRequest) -> Result<Self> {
        let mut options: ParquetWriteOptions = request.by_format.get();
        check_sizes(&options)?;
        options.page_size = options.page_size.min(1 << 30);
        options.dictionary_size = options.dictionary_size.min(1 << 29);
        let mut parquet_schema = ParquetSchema::from_arrow(schema, false)?;
        let compatible = options.compatible.then(|| compatible_schema(schema));
        if let Some(compatible) = &compatible {
            // The batches still have the original types, so the steps to the values are the
            // original ones.
            let arrays = std::mem::replace(
                &mut parquet_schema,
                ParquetSchema::from_arrow(compatible, true)?,
            )
            .leaves;
            for (leaf, array) in parquet_schema.leaves.iter_mut().zip(arrays) {
                leaf.steps = array.steps;
                leaf.keys = array.keys;
            }
        }

        let leaves = parquet_schema.leaves;
        let inherits_order = options.sorted_by.is_empty();
        let sorting_columns = match inherits_order {
            true => order::inherited(&schema.metadata, &leaves),
            false => options
                .sorted_by
                .iter()
                .map(|column| sort_key(&leaves, column))
                .collect::<Result<_>>()?,
        };
        let hint = compatible.unwrap_or_else(|| schema.clone());
        let mut chosen = column_options(&leaves, &options)?;
        let input = request.input_storage.as_deref();
        let had_bloom_filter: HashSet<_> = input
            .iter()
            .flat_map(|input| &input.bloom_filters)
            .collect();
        for (leaf, chosen) in leaves.iter().zip(&mut chosen) {
            if had_bloom_filter.contains(&leaf.path) {
                chosen.bloom_filter.get_or_insert(true);
            }
        }
        let usual = input.map_or(Codec::Snappy, |input| input.codec);
        let compression = request.compression.unwrap_or(usual.into());
        let columns = leaves.into_iter().zip(chosen).map(|(leaf, chosen)| {
            let drops = options
                .drop_unused_values
                .or(request.keeps_dictionaries.then_some(false));
            ColumnPlan::new(leaf, chosen, compression, drops)
        });
        let columns: Vec<_> = columns.collect::<Result<_>>()?;
        let usual_bytes = (columns.len() << 17).clamp(64 << 20, MAX_USUAL_GROUP_BYTES);
        let [max_group_bytes, max_bytes_with_repeats] =
            [usual_bytes, MAX_USUAL_GROUP_BYTES].map(|usual| {
                options
                    .row_group_bytes
                    .unwrap_or(usual)
                    .min(request.max_group_bytes)
            });
        let row_bytes: usize = columns
            .iter()
            .map(|column| column.leaf.column_type.physical.width())
            .sum();
        let mut key_value_metadata = metadata_with_hint(&hint, &options.metadata);
        if request.is_partitioned && !options.compatible {
            drop_needless_hint(&mut key_value_metadata, &hint);
        }
        Ok(Self {
            footer: FooterTemplate {
                version: if options.compatible { 1 } else { 2 },
                schema: parquet_schema.encoded,
                key_value_metadata,
                sorting_columns,
            },
            hint,
            inherits_order,
            is_sorted: inherits_order && request.is_sorted,
            max_group_bytes,
            max_bytes_with_repeats,
            expected_rows: options
                .row_group_rows
                .min(max_group_bytes / row_bytes.max(1)),
            max_open_page_bytes: (OPEN_PAGES_BYTES / columns.len().max(1))
                .max(4096)
                .min(options.page_size),
            columns,
            options,
        })
    }

    /// The footer's key-value metadata, with 32-bit keys in the dictionaries of these top-level columns.
    pub(super) fn metadata_with_wide_keys(
        &self,
        columns: &BTreeSet<usize>,
    ) -> Vec<(String, Vec<u8>)> {
        let widen = |field: Field| match field.data_type().clone() {
            DataType::Dictionary(key, values) if key.primitive_width() < Some(4) => {
                field.with_data_type(DataType::Dictionary(DataType::Int32.into(), values))
            }
            _ => field,
        };
        let fields = self.hint.fields().iter().enumerate();
        let fields: Fields = fields
            .map(|(index, field)| {
                if columns.contains(&index) {
                    map_field(field, &widen)
                } else {
                    field.clone()
                }
            })
            .collect();
        metadata_with_hint(
            &Schema::new_with_metadata(fields, self.hint.metadata.clone()),
            &self.options.metadata,
        )
    }
}

impl ColumnPlan {
    fn new(
        mut leaf: ArrowLeaf,
        options: ColumnOptions,
        compression: Compression,
        drop_unused: Option<bool>,
    ) -> Result<Self> {
        let compression = options.compression.unwrap_or(compression);
        let codec = CompressionCodec::for_writing(compression.codec())?;
        let method = codec.method()?;
        let fpp = options.bloom_filter_fpp.unwrap_or(0.01);
        if !(fpp > 0.0 && fpp < 1.0) {
            return Err(error!(
                Usage,
                "a bloom filter's share of false positives lies between 0 and 1, not at {fpp}"
            ));
        }
        let is_boolean = leaf.column_type.physical == PhysicalType::Boolean;
        let has_few_values = is_boolean || leaf.column_type.logical == Some(LogicalType::Null);
        let encoding = match options.encoding.unwrap_or_default() {
            Encoding::Auto if is_boolean && leaf.keys.is_none() => Encoding::Auto,
            _ if has_few_values => Encoding::Plain,
            encoding => encoding,
        };
        if !matches!(encoding, Encoding::Auto | Encoding::Dictionary) && leaf.keys.take().is_some()
        {
            leaf.steps.push(PathStep::Expand);
        }
        Ok(Self {
            drops_unused: leaf
                .keys
                .is_some_and(|keys| drop_unused.unwrap_or(!keys.has_fixed_categories)),
            statistics: options.statistics.unwrap_or(true) && !leaf.has_unknown_order,
            leaf,
            encoding,
            compression,
            codec,
            method,
            bloom_filter: (options.bloom_filter == Some(true) && !has_few_values).then_some(fpp),
        })
    }

    /// The name for messages.
    pub(super) fn name(&self) -> String {
        self.leaf.short_path.join(".")
    }
}

fn check_sizes(options: &ParquetWriteOptions) -> Result<()> {
    let sizes = [
        ("row-group-rows", options.row_group_rows),
        ("row-group-bytes", options.row_group_bytes.unwrap_or(1)),
        ("page-rows", options.page_rows),
        ("page-size", options.page_size),
        ("statistics-size", options.statistics_size),
    ];
    match sizes.iter().find(|(_, size)| *size == 0) {
        Some((name, _)) => Err(error!(Usage, "option `parquet.{name}` must be at least 1")),
        None => Ok(()),
    }
}

/// Whether `leaf` can be written in `encoding` (Encodings.md).
fn allows(encoding: Encoding, leaf: &ArrowLeaf) -> bool {
    let physical = leaf.column_type.physical;
    match encoding {
        Encoding::Auto => true,
        // Only a dictionary page holds the order of categories.
        Encoding::Plain => leaf.keys.is_none_or(|keys| !keys.ordered),
        Encoding::Dictionary => physical != PhysicalType::Boolean,
        // pyarrow cannot read the other encodings into a dictionary.
        _ if leaf.keys.is_some() => false,
        _ if physical == PhysicalType::Int96 => false,
        Encoding::Alp => matches!(physical, PhysicalType::Float | PhysicalType::Double),
        Encoding::Delta => !matches!(
            physical,
            PhysicalType::Boolean | PhysicalType::Float | PhysicalType::Double
        ),
        Encoding::DeltaLength => physical == PhysicalType::ByteArray,
        Encoding::ByteStreamSplit => {
            !matches!(physical, PhysicalType::Boolean | PhysicalType::ByteArray)
        }
    }
}

/// Each leaf's options. A longer path wins over a shorter one, and a later one over an earlier.
fn column_options(
    leaves: &[ArrowLeaf],
    options: &ParquetWriteOptions,
) -> Result<Vec<ColumnOptions>> {
    let applicable = |options: &ColumnOptions, leaf: &ArrowLeaf| {
        let encoding = options.encoding.filter(|encoding| allows(*encoding, leaf));
        ColumnOptions {
            encoding,
            ..*options
        }
    };
    let mut chosen: Vec<_> = leaves
        .iter()
        .map(|leaf| applicable(&options.all_columns, leaf))
        .collect();
    let mut named: Vec<_> = options.columns.iter().collect();
    named.sort_by_key(|(name, _)| name.matches('.').count());
    for (name, options) in named {
        let found = leaves_within(leaves, name)?;
        if let Some(encoding) = options.encoding
            && !found.iter().any(|index| allows(encoding, &leaves[*index]))
        {
            let encoding = encoding.setting_name();
            let leaf = &leaves[found[0]];
            let kind = if leaf.keys.is_some() {
                "a dictionary of "
            } else {
                ""
            };
            let error = error!(
                Usage,
                "the encoding {encoding} cannot store {kind}{}",
                TypeName(&leaf.value_type)
            );
            return Err(error.in_column(name));
        }
        for index in found {
            chosen[index] = applicable(options, &leaves[index]).or(&chosen[index]);
        }
    }
    Ok(chosen)
}

/// The indexes of the leaves at or below the dotted path `name`. There is at least one.
fn leaves_within(leaves: &[ArrowLeaf], name: &str) -> Result<Vec<usize>> {
    let starts_with_name = |path: &[String]| {
        let mut rest = name;
        for part in path {
            match rest.strip_prefix(part.as_str()) {
                Some("") => return true,
                Some(after) if after.starts_with('.') => rest = &after[1..],
                _ => break,
            }
        }
        false
    };
    let is_within =
        |leaf: &ArrowLeaf| starts_with_name(&leaf.short_path) || starts_with_name(&leaf.path);
    let found: Vec<_> = (0..leaves.len())
        .filter(|index| is_within(&leaves[*index]))
        .collect();
    if found.is_empty() {
        let names: Vec<_> = leaves
            .iter()
            .map(|leaf| leaf.short_path.join("."))
            .collect();
        let hint = suggest(name, names.iter().map(String::as_str));
        return Err(error!(
            Usage,
            "an option names the column `{name}`, which the schema lacks{hint}"
        ));
    }
    Ok(found)
}

fn sort_key(leaves: &[ArrowLeaf], sorting: &SortingColumn) -> Result<SortKey> {
    let name = &sorting.name;
    match leaves_within(leaves, name)?[..] {
        [column] if leaves[column].max_repetition == 0 => Ok(SortKey {
            column,
            descending: sorting.descending,
            nulls_first: sorting.nulls_first,
        }),
        _ => {
            Err(error!(Usage, "a sorting column must hold one value for each row").in_column(name))
        }
    }
}
