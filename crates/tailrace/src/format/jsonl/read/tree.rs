//! The values of a chunk, sorted by where in their rows they are.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_schema::{DataType, Field, Fields};

use crate::array::types::item;
use crate::format::text::read::parser::Task;
use crate::schema::inference::Spelling;
use crate::schema::unify::entry;

/// What kinds of values a node has had.
pub(super) mod kind {
    pub(crate) const STRING: u8 = 1;
    pub(crate) const NUMBER: u8 = 2;
    pub(crate) const BOOLEAN: u8 = 4;
    pub(crate) const ARRAY: u8 = 8;
    pub(crate) const OBJECT: u8 = 16;
    /// A string with an escape, and one with half a surrogate pair.
    pub(crate) const ESCAPED: u8 = 32;
    pub(crate) const NOT_UNICODE: u8 = 64;
    pub(crate) const SCALARS: u8 = STRING | NUMBER | BOOLEAN;
}

/// Where a value is. A null is empty.
#[derive(Clone, Copy, Default)]
pub(super) struct Token {
    pub(super) start: u32,
    pub(super) end: u32,
    /// The position of the array or object that it is in, among the values of the parent node.
    pub(super) parent: u32,
}

#[derive(Default)]
pub(super) struct Node {
    pub(super) values: Vec<Token>,
    pub(super) kinds: u8,
    /// Whether what is inside its values is only checked.
    pub(super) is_opaque: bool,
    pub(super) items: Option<Box<Node>>,
    pub(super) members: Members,
    /// The keys and the values of its objects, if they are read as maps.
    pub(super) entries: Option<Box<[Node; 2]>>,
}

/// The members of objects that are read as structs.
#[derive(Default)]
pub(super) struct Members {
    pub(super) all: Vec<Member>,
    pub(super) positions: HashMap<Box<[u8]>, usize>,
    /// What came first in the last object, and what came after each member.
    pub(super) predictions: Vec<Prediction>,
    pub(super) new_keys: NewKeys,
    /// Where a key first came twice in one object.
    pub(super) repeated_key: Option<usize>,
    /// Whether there were too many keys to go on.
    pub(super) has_overflowed: bool,
}

/// What becomes of a key that has no member yet.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum NewKeys {
    #[default]
    Add,
    /// The caller's type says what is to be read.
    Ignore,
    /// The type was inferred from earlier rows.
    Refuse,
}

pub(super) struct Member {
    pub(super) name: Arc<str>,
    /// Whether its values are passed over.
    pub(super) is_ignored: bool,
    /// The last object that had it.
    pub(super) last_parent: Option<u32>,
    pub(super) node: Node,
}

/// All the bytes from the end of one value to the start of the next, such as `,"name":`, and that
/// key's member. Objects mostly repeat the one before, so one comparison passes over them.
#[derive(Clone, Copy)]
pub(super) struct Prediction {
    pub(super) bytes: [u8; Self::MAX_BYTES],
    /// 0 if there is no prediction.
    pub(super) len: usize,
    pub(super) member: usize,
}

impl Prediction {
    pub(super) const MAX_BYTES: usize = 48;
    const NONE: Self = Self {
        bytes: [0; Self::MAX_BYTES],
        len: 0,
        member: 0,
    };
}

impl Members {
    pub(super) fn add(&mut self, key: &[u8], member: Member) -> usize {
        self.positions.insert(key.into(), self.all.len());
        self.all.push(member);
        self.predictions
            .resize(self.all.len() + 1, Prediction::NONE);
        self.all.len() - 1
    }

    fn of(fields: &Fields, new_keys: NewKeys, task: &Task) -> Self {
        let mut members = Self {
            new_keys,
            ..Self::default()
        };
        for field in fields {
            let member = Member {
                name: field.name().as_str().into(),
                is_ignored: false,
                last_parent: None,
                node: Node::of(field, task),
            };
            members.add(field.name().as_bytes(), member);
        }
        members
    }
}

impl Node {
    pub(super) fn of_rows(task: &Task, bytes: usize) -> Self {
        if let Some(field) = whole_row(task.types) {
            return Self::of(field, task);
        }
        let mut root = Self {
            members: Members::of(task.types, new_keys(true, task), task),
            ..Self::default()
        };
        let rows = task.lines.min(task.max_rows).min(bytes / 16) + 1;
        root.values.reserve(rows);
        // Most keys of a narrow table are in most rows.
        for member in root.members.all.iter_mut().take(bytes / 8 / rows) {
            member.node.values.reserve(rows);
        }
        root
    }

    /// A node whose first members are the fields of `field`, in order.
    pub(super) fn of(field: &Field, task: &Task) -> Self {
        let (spelling, mut node) = (Spelling::of(field), Self::default());
        match field.data_type() {
            DataType::Struct(fields) => {
                node.members = Members::of(fields, new_keys(spelling.is_inferred, task), task);
            }
            // Until all rows are seen, it may yet turn out to be a struct.
            DataType::Map(..) if task.mode.is_guess && !spelling.has_unbounded_keys => {}
            DataType::Map(entries, _) => {
                node = Self::of_entries(entry(entries).get(1).map(AsRef::as_ref), task);
                node.items = Some(Box::new(Self::of(entries, task)));
            }
            other => match item(other) {
                Some(item) => node.items = Some(Box::new(Self::of(item, task))),
                None => node.is_opaque = !task.mode.is_guess,
            },
        }
        node
    }

    /// A node whose objects are maps with such values.
    pub(super) fn of_entries(value: Option<&Field>, task: &Task) -> Self {
        let values = value.map_or_else(Self::default, |field| Self::of(field, task));
        Self {
            entries: Some(Box::new([Self::default(), values])),
            ..Self::default()
        }
    }
}

fn new_keys(is_inferred: bool, task: &Task) -> NewKeys {
    match (task.mode.is_guess, is_inferred) {
        (true, _) => NewKeys::Add,
        (false, true) => NewKeys::Refuse,
        (false, false) => NewKeys::Ignore,
    }
}

/// The one column of rows that are maps.
pub(super) fn whole_row(types: &Fields) -> Option<&Field> {
    let first = types.first().map(AsRef::as_ref);
    first.filter(|field| Spelling::of(field).is_whole_row)
}
