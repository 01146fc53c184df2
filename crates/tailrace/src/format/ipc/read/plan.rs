//! What a schema and the options say about every batch: which arrays to build, and from what.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Fields, Schema, SchemaRef};

use crate::array::types::children;
use crate::codec::request::ScanRequest;
use crate::error::{Result, error};
use crate::format::ipc::message::Layout;
use crate::format::ipc::schema::StoredSchema;
use crate::schema::projection::Selection;
use crate::settings::limits::Limits;

pub(super) struct Plan {
    /// Every column, with the types that reading gives.
    pub(super) schema: SchemaRef,
    pub(super) selection: Selection,
    pub(super) columns: Vec<Node>,
    /// What comes before each column in a batch, and last what a whole batch has.
    starts: Vec<Counts>,
    pub(super) dictionaries: Vec<Dictionary>,
    dictionary_of_id: HashMap<i64, usize>,
    pub(super) foreign_order: bool,
    pub(super) limits: Limits,
}

/// One array in a batch.
pub(super) struct Node {
    /// With the type that reading gives.
    pub(super) field: FieldRef,
    /// The stored type. It differs from the field's for strings read as views, and their parents.
    pub(super) stored: DataType,
    pub(super) children: Vec<Node>,
    /// A place in [`Plan::dictionaries`].
    pub(super) dictionary: Option<usize>,
}

/// A dictionary comes after those that its values use.
pub(super) struct Dictionary {
    pub(super) values: Node,
    counts: Counts,
    /// The first column that uses it.
    pub(super) column: usize,
    /// Whether a chosen column needs it.
    pub(super) wanted: bool,
}

/// How much of a batch's metadata some arrays take.
#[derive(Clone, Copy, Default)]
struct Counts {
    nodes: usize,
    buffers: usize,
    unions: usize,
    views: usize,
}

/// Where one column is in a batch's metadata.
#[derive(Clone)]
pub(super) struct Span {
    pub(super) nodes: Range<usize>,
    pub(super) buffers: Range<usize>,
    /// How many view arrays come before it.
    pub(super) views: usize,
}

impl Plan {
    pub(super) fn new(stored: &StoredSchema, options: &ScanRequest) -> Result<Self> {
        let mut planner = Planner {
            ids: stored.dictionary_ids.iter(),
            dictionaries: Vec::new(),
            of_id: HashMap::new(),
            column: 0,
        };
        let columns = stored
            .schema
            .fields()
            .iter()
            .enumerate()
            .map(|(column, field)| {
                planner.column = column;
                planner.node(field, options.views)
            });
        let columns = columns.collect::<Result<Vec<_>>>()?;
        let mut starts = vec![Counts::default()];
        for (index, column) in columns.iter().enumerate() {
            starts.push(starts[index].and(column));
        }
        let fields: Fields = columns
            .iter()
            .map(|column| Arc::clone(&column.field))
            .collect();
        let schema = Arc::new(Schema::new_with_metadata(
            fields,
            stored.schema.metadata().clone(),
        ));
        let selection = Selection::new(&schema, &options.columns)?;
        let Planner {
            mut dictionaries,
            of_id,
            ..
        } = planner;
        let mut wanted = vec![false; dictionaries.len()];
        for pick in &selection.picks {
            mark_wanted(&columns[pick.index], &dictionaries, &mut wanted);
        }
        dictionaries
            .iter_mut()
            .zip(wanted)
            .for_each(|(dictionary, wanted)| dictionary.wanted = wanted);
        Ok(Self {
            schema,
            selection,
            columns,
            starts,
            dictionaries,
            dictionary_of_id: of_id,
            foreign_order: stored.foreign_order,
            limits: options.limits,
        })
    }

    pub(super) fn takes_every_column(&self) -> bool {
        self.selection.picks.len() == self.columns.len()
    }

    pub(super) fn dictionary_of_id(&self, id: i64) -> Result<usize> {
        let found = self.dictionary_of_id.get(&id).copied();
        found.ok_or_else(|| error!(Corrupt, "no field of the schema uses the dictionary {id}"))
    }

    /// Fails unless `layout` describes just the schema's arrays.
    pub(super) fn check(&self, layout: &Layout) -> Result<()> {
        self.starts[self.columns.len()].check(layout)
    }

    /// Where a column is in a [checked](Self::check) layout.
    pub(super) fn span(&self, column: usize, layout: &Layout) -> Span {
        self.starts[column].span_to(self.starts[column + 1], layout)
    }
}

impl Dictionary {
    pub(super) fn span(&self, layout: &Layout) -> Result<Span> {
        self.counts.check(layout)?;
        Ok(Counts::default().span_to(self.counts, layout))
    }
}

fn mark_wanted(node: &Node, dictionaries: &[Dictionary], wanted: &mut [bool]) {
    if let Some(index) = node.dictionary
        && !std::mem::replace(&mut wanted[index], true)
    {
        mark_wanted(&dictionaries[index].values, dictionaries, wanted);
    }
    node.children
        .iter()
        .for_each(|child| mark_wanted(child, dictionaries, wanted));
}

impl Counts {
    fn and(mut self, node: &Node) -> Self {
        use DataType::*;
        self.nodes += 1;
        self.unions += usize::from(matches!(node.stored, Union(..)));
        self.views += usize::from(matches!(node.stored, Utf8View | BinaryView));
        self.buffers += match node.stored {
            Null | RunEndEncoded(..) => 0,
            Struct(_) | FixedSizeList(..) | Union(_, arrow_schema::UnionMode::Sparse) => 1,
            Utf8 | LargeUtf8 | Binary | LargeBinary | ListView(_) | LargeListView(_) => 3,
            _ => 2,
        };
        node.children.iter().fold(self, Self::and)
    }

    fn buffers_in(self, layout: &Layout) -> usize {
        let validity = if layout.unions_have_validity {
            self.unions
        } else {
            0
        };
        self.buffers + validity + layout.data_buffers_before.get(self.views).unwrap_or(&0)
    }

    fn check(self, layout: &Layout) -> Result<()> {
        let counts = [
            ("arrays", layout.node_count(), self.nodes),
            (
                "view arrays",
                layout.data_buffers_before.len().saturating_sub(1),
                self.views,
            ),
            ("buffers", layout.buffer_count(), self.buffers_in(layout)),
        ];
        match counts.iter().find(|(_, found, expected)| found != expected) {
            Some((what, found, expected)) => Err(error!(
                Corrupt,
                "a batch has {found} {what}, but its schema needs {expected}"
            )),
            None => Ok(()),
        }
    }

    fn span_to(self, end: Self, layout: &Layout) -> Span {
        let buffers = self.buffers_in(layout)..end.buffers_in(layout);
        Span {
            nodes: self.nodes..end.nodes,
            buffers,
            views: self.views,
        }
    }
}

struct Planner<'a> {
    ids: std::slice::Iter<'a, i64>,
    dictionaries: Vec<Dictionary>,
    of_id: HashMap<i64, usize>,
    /// The column that is being planned.
    column: usize,
}

impl Planner<'_> {
    fn node(&mut self, field: &FieldRef, views: bool) -> Result<Node> {
        self.unnamed_node(field, views)
            .map_err(|cause| cause.in_column(field.name()))
    }

    fn unnamed_node(&mut self, field: &FieldRef, views: bool) -> Result<Node> {
        let stored = field.data_type().clone();
        if let DataType::Dictionary(keys, values) = &stored {
            let id = *self
                .ids
                .next()
                .ok_or_else(|| error!(Corrupt, "a dictionary has no id"))?;
            let values = Arc::new(Field::new(field.name(), DataType::clone(values), true));
            let values = self.unnamed_node(&values, false)?;
            let given =
                DataType::Dictionary(keys.clone(), Box::new(values.field.data_type().clone()));
            let dictionary = Some(self.dictionary(id, values)?);
            return Ok(Node {
                field: with_type(field, given),
                stored,
                children: Vec::new(),
                dictionary,
            });
        }
        let children = children(&stored)
            .into_iter()
            .map(|child| self.node(child, views));
        let mut children = children.collect::<Result<Vec<_>>>()?;
        if matches!(stored, DataType::Map(..)) {
            require_keys(&mut children[0]);
        }
        let field = with_type(field, given_type(&stored, &children, views));
        Ok(Node {
            field,
            stored,
            children,
            dictionary: None,
        })
    }

    fn dictionary(&mut self, id: i64, values: Node) -> Result<usize> {
        let index = *self.of_id.entry(id).or_insert(self.dictionaries.len());
        match self.dictionaries.get(index) {
            None => self.dictionaries.push(Dictionary {
                counts: Counts::default().and(&values),
                values,
                column: self.column,
                wanted: false,
            }),
            Some(shared) if shared.values.stored == values.stored => {}
            Some(_) => {
                return Err(error!(
                    Corrupt,
                    "fields of different types share the dictionary {id}"
                ));
            }
        }
        Ok(index)
    }
}

/// Some older writers mark a map's entries or keys as nullable, which Arrow's arrays do not allow.
fn require_keys(entries: &mut Node) {
    let required = |field: &FieldRef| Arc::new(Field::clone(field).with_nullable(false));
    entries.children[0].field = required(&entries.children[0].field);
    entries.field = required(&with_type(
        &entries.field,
        given_type(&entries.stored, &entries.children, false),
    ));
}

fn with_type(field: &FieldRef, data_type: DataType) -> FieldRef {
    if *field.data_type() == data_type {
        return Arc::clone(field);
    }
    Arc::new(Field::clone(field).with_data_type(data_type))
}

fn given_type(stored: &DataType, children: &[Node], views: bool) -> DataType {
    use DataType::*;
    let child = |index: usize| Arc::clone(&children[index].field);
    match stored {
        Utf8 | LargeUtf8 if views => Utf8View,
        Binary | LargeBinary if views => BinaryView,
        List(_) => List(child(0)),
        LargeList(_) => LargeList(child(0)),
        ListView(_) => ListView(child(0)),
        LargeListView(_) => LargeListView(child(0)),
        FixedSizeList(_, size) => FixedSizeList(child(0), *size),
        Map(_, sorted) => Map(child(0), *sorted),
        Struct(_) => Struct((0..children.len()).map(child).collect()),
        Union(fields, mode) => Union(
            fields
                .iter()
                .enumerate()
                .map(|(at, (id, _))| (id, child(at)))
                .collect(),
            *mode,
        ),
        RunEndEncoded(..) => RunEndEncoded(child(0), child(1)),
        other => other.clone(),
    }
}
