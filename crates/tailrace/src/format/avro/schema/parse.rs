//! Reads a schema's JSON.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::Value;

use super::{
    Attributes, Field, Kind, Logical, Name, Record, Schema, Symbols, Type, TypeId, check_depth,
};
use crate::error::{Error, ErrorKind, Result};
use crate::settings::limits::{Limit, Limits};
use crate::settings::suggest;

impl Schema {
    /// `fault` is the kind of error for a bad schema: that of a file, or that of an option.
    pub(crate) fn parse(text: &str, limits: &Limits, fault: ErrorKind) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}').trim_end();
        let mut parser = Parser {
            types: Vec::new(),
            named: HashMap::new(),
            fields: 0,
            limits,
            fault,
        };
        parser.add(Kind::String, None, Attributes::new());
        let json = parser.json(text)?;
        let root = parser.any(json, "", 0)?;
        Ok(Self {
            types: parser.types,
            root,
            text: text.to_owned(),
        })
    }
}

struct Parser<'a> {
    types: Vec<Type>,
    named: HashMap<Name, TypeId>,
    fields: u64,
    limits: &'a Limits,
    fault: ErrorKind,
}

/// Each named type keeps a copy of its namespace, so a long one would multiply.
const LONGEST_NAMESPACE: usize = 1024;

impl Parser<'_> {
    fn invalid(&self, cause: impl std::fmt::Display) -> Error {
        Error::new(self.fault, format_args!("the Avro schema {cause}"))
    }

    fn json(&self, text: &str) -> Result<Value> {
        match text.trim_start().chars().next() {
            None => return Err(self.invalid("is empty")),
            Some('{' | '[' | '"') => {}
            Some(_) if text.contains('{') => {}
            Some(_) => return Err(self.invalid("must be JSON, not a file's name or a bare word")),
        }
        // An optional record takes four levels of JSON, which soon passes the parser's own limit.
        check_depth(self.limits, nesting(text).saturating_sub(16) / 4)?;
        let mut json = serde_json::Deserializer::from_str(text);
        json.disable_recursion_limit();
        let value = Value::deserialize(&mut json).and_then(|value| json.end().map(|()| value));
        value.map_err(|cause| self.invalid(format_args!("is not valid JSON: {cause}")))
    }

    fn any(&mut self, json: Value, namespace: &str, depth: usize) -> Result<TypeId> {
        check_depth(self.limits, depth)?;
        match json {
            Value::String(word) => self.word(&word, Attributes::new(), namespace),
            Value::Array(branches) => self.union(branches, namespace, depth),
            Value::Object(object) => self.object(object, namespace, depth),
            Value::Null => Err(self.invalid("has null for a type; write \"null\" in quotes")),
            other => Err(self.invalid(format_args!("has {other} for a type"))),
        }
    }

    fn add(&mut self, kind: Kind, name: Option<Name>, mut attributes: Attributes) -> TypeId {
        let size = match kind {
            Kind::Null => Some(0),
            Kind::Boolean => Some(1),
            Kind::Float => Some(4),
            Kind::Double => Some(8),
            Kind::Fixed(size) => Some(size),
            _ => None,
        };
        let (id, logical) = (self.types.len(), Logical::take(&kind, &mut attributes));
        self.named.extend(name.clone().map(|name| (name, id)));
        self.types.push(Type {
            kind,
            logical,
            name,
            attributes,
            size,
        });
        id
    }

    /// A primitive type, or a use of a named one.
    fn word(&mut self, word: &str, attributes: Attributes, namespace: &str) -> Result<TypeId> {
        if let Some(kind) = Kind::primitive(word) {
            return Ok(self.add(kind, None, attributes));
        }
        let found = [namespace, ""]
            .into_iter()
            .find_map(|it| self.named.get(&Name::new(word, it)));
        found.copied().ok_or_else(|| {
            if matches!(word, "record" | "enum" | "fixed" | "array" | "map") {
                return self.invalid(format_args!(
                    "has a bare \"{word}\"; write it as {{\"type\": \"{word}\", …}}"
                ));
            }
            let defined: Vec<_> = self
                .types
                .iter()
                .flat_map(|it| &it.name)
                .take(100)
                .map(Name::to_string)
                .collect();
            let primitives = [
                "null", "boolean", "int", "long", "float", "double", "bytes", "string",
            ];
            let known = primitives
                .into_iter()
                .chain(["record", "enum", "fixed", "array", "map"]);
            let known = known.chain(
                defined
                    .iter()
                    .map(String::as_str)
                    .filter(|it| it.len() < 200),
            );
            let hint = if word.len() < 200 {
                suggest(word, known)
            } else {
                String::new()
            };
            self.invalid(format_args!(
                "uses the type `{word}`, which it has not defined{hint}"
            ))
        })
    }

    fn union(&mut self, branches: Vec<Value>, namespace: &str, depth: usize) -> Result<TypeId> {
        let is_optional = branches.len() == 2 && branches.iter().any(|it| it == "null");
        let mut ids = Vec::with_capacity(branches.len());
        for branch in branches {
            let nested = branch.is_array();
            let id = self.any(
                branch,
                namespace,
                depth + usize::from(!is_optional || nested),
            )?;
            if matches!(self.types[id].kind, Kind::Union(_)) {
                return Err(self.invalid("has a union directly inside a union"));
            }
            ids.push(id);
        }
        Ok(self.add(Kind::Union(ids), None, Attributes::new()))
    }

    fn member(&self, object: &mut Attributes, of: &str, key: &str) -> Result<Value> {
        object
            .remove(key)
            .ok_or_else(|| self.invalid(format_args!("has {of} without \"{key}\"")))
    }

    fn text(&self, value: Value, what: &str) -> Result<String> {
        match value {
            Value::String(text) => Ok(text),
            _ => Err(self.invalid(format_args!("has {what} that is not a string"))),
        }
    }

    fn list(&self, object: &mut Attributes, of: &str, key: &str) -> Result<Vec<Value>> {
        match self.member(object, of, key)? {
            Value::Array(list) => Ok(list),
            _ => Err(self.invalid(format_args!("has {of} whose \"{key}\" is not a list"))),
        }
    }

    fn name(&self, object: &mut Attributes, of: &str, enclosing: &str) -> Result<Name> {
        let name = self.text(self.member(object, of, "name")?, "a name")?;
        let name = match object.remove("namespace") {
            None | Some(Value::Null) => Name::new(&name, enclosing),
            Some(namespace) => Name::new(&name, &self.text(namespace, "a namespace")?),
        };
        if name.namespace.len() > LONGEST_NAMESPACE {
            return Err(self.invalid(format_args!(
                "has a namespace of over {LONGEST_NAMESPACE} bytes"
            )));
        }
        Ok(name)
    }

    fn object(&mut self, mut object: Attributes, namespace: &str, depth: usize) -> Result<TypeId> {
        if !object.contains_key("type") && object.contains_key("schema") {
            return Err(
                self.invalid("looks like a registry's answer; give the text under its \"schema\"")
            );
        }
        let word = match self.member(&mut object, "an object", "type")? {
            Value::String(word) => word,
            wrapped => return self.any(wrapped, namespace, depth + 1),
        };
        let (kind, name) = match word.as_str() {
            "record" | "error" => return self.record(object, namespace, depth),
            "array" => {
                let items = self.member(&mut object, "an array", "items")?;
                (Kind::Array(self.any(items, namespace, depth + 1)?), None)
            }
            "map" => {
                let values = self.member(&mut object, "a map", "values")?;
                (Kind::Map(self.any(values, namespace, depth + 1)?), None)
            }
            "fixed" => {
                let size = self.member(&mut object, "a fixed type", "size")?;
                let size = size.as_u64().or_else(|| size.as_str()?.parse().ok());
                let size = size.filter(|size| i32::try_from(*size).is_ok());
                let size = size.ok_or_else(|| {
                    self.invalid("has a \"size\" that is no number from 0 to 2147483647")
                })?;
                (
                    Kind::Fixed(size as usize),
                    Some(self.name(&mut object, "a fixed type", namespace)?),
                )
            }
            "enum" => {
                let symbols = self.symbols(&mut object)?;
                (
                    Kind::Enum(symbols),
                    Some(self.name(&mut object, "an enum", namespace)?),
                )
            }
            _ => return self.word(&word, object, namespace),
        };
        Ok(self.add(kind, name, object))
    }

    fn symbols(&self, object: &mut Attributes) -> Result<Symbols> {
        let mut symbols = Symbols {
            list: Vec::new(),
            positions: HashMap::new(),
        };
        for symbol in self.list(object, "an enum", "symbols")? {
            let symbol = self.text(symbol, "a symbol")?;
            if symbols
                .positions
                .insert(symbol.clone().into_bytes(), symbols.list.len())
                .is_some()
            {
                return Err(
                    self.invalid(format_args!("has the symbol `{symbol}` twice in one enum"))
                );
            }
            symbols.list.push(symbol);
        }
        Ok(symbols)
    }

    fn record(&mut self, mut object: Attributes, namespace: &str, depth: usize) -> Result<TypeId> {
        let name = self.name(&mut object, "a record", namespace)?;
        let fields = self.list(&mut object, "a record", "fields")?;
        self.fields += fields.len() as u64;
        self.limits.check(Limit::Columns, self.fields)?;
        let namespace = name.namespace.clone();
        // It is added first, because its fields may refer to it.
        let id = self.add(Kind::Record(Record::default()), Some(name), object);
        let (mut record, mut size) = (Record::default(), Some(0usize));
        for field in fields {
            let field = self.field(field, &namespace, depth + 1)?;
            if record
                .positions
                .insert(field.name.clone(), record.fields.len())
                .is_some()
            {
                return Err(self.invalid(format_args!(
                    "has the field `{}` twice in one record",
                    field.name
                )));
            }
            let field_size = self.types[field.type_id].size;
            size = size
                .zip(field_size)
                .map(|(sum, size)| sum.saturating_add(size));
            record
                .stored
                .extend((field_size != Some(0)).then_some(field.type_id));
            record.fields.push(field);
        }
        (self.types[id].kind, self.types[id].size) = (Kind::Record(record), size);
        Ok(id)
    }

    fn field(&mut self, json: Value, namespace: &str, depth: usize) -> Result<Field> {
        let Value::Object(mut attributes) = json else {
            return Err(self.invalid("has a field that is not an object"));
        };
        let name = self.text(self.member(&mut attributes, "a field", "name")?, "a name")?;
        let json = self.member(&mut attributes, "a field", "type");
        let type_id = json.and_then(|json| self.any(json, namespace, depth));
        Ok(Field {
            type_id: type_id.map_err(|it| it.in_column(&name))?,
            name,
            attributes,
        })
    }
}

/// How deep the brackets of JSON go.
fn nesting(json: &str) -> usize {
    let (mut depth, mut deepest, mut in_string) = (0usize, 0, false);
    let mut bytes = json.bytes();
    while let Some(byte) = bytes.next() {
        match (byte, in_string) {
            (b'"', _) => in_string = !in_string,
            (b'\\', true) => _ = bytes.next(),
            (b'[' | b'{', false) => depth += 1,
            (b']' | b'}', false) => depth = depth.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}
