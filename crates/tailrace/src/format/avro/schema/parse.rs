//! Parses a schema's JSON (Avro specification, "Schema Declaration").

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::Value;

use super::{
    Attributes, Field, Fullname, Logical, Record, Schema, Symbols, Type, TypeId, TypeKind,
    check_depth,
};
use crate::error::{Error, ErrorKind, Result};
use crate::settings::limits::{Limit, Limits};
use crate::settings::suggest;

impl Schema {
    /// A bad schema fails with `error_kind`, which depends on whether it came from a file or an
    /// option.
    pub(crate) fn parse(text: &str, limits: &Limits, error_kind: ErrorKind) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}').trim_end();
        let mut parser = SchemaParser {
            types: Vec::new(),
            named: HashMap::new(),
            fields: 0,
            limits,
            error_kind,
        };
        parser.add(TypeKind::String, None, Attributes::new());
        let json = parser.json(text)?;
        let root = parser.parse_type(json, "", 0)?;
        Ok(Self {
            types: parser.types,
            root,
            text: text.to_owned(),
        })
    }
}

struct SchemaParser<'a> {
    types: Vec<Type>,
    named: HashMap<Fullname, TypeId>,
    fields: u64,
    limits: &'a Limits,
    error_kind: ErrorKind,
}

/// Each named type keeps a copy of its namespace, so a long one would multiply the memory used.
const MAX_NAMESPACE_LEN: usize = 1024;

impl SchemaParser<'_> {
    fn invalid(&self, cause: impl std::fmt::Display) -> Error {
        Error::new(self.error_kind, format_args!("the Avro schema {cause}"))
    }

    fn json(&self, text: &str) -> Result<Value> {
        match text.trim_start().chars().next() {
            None => return Err(self.invalid("is empty")),
            Some('{' | '[' | '"') => {}
            Some(_) if text.contains('{') => {}
            Some(_) => return Err(self.invalid("must be JSON, not a file's name or a bare word")),
        }
        // An optional record takes four levels of JSON, which soon passes serde_json's recursion
        // limit. Our own depth limit replaces it.
        check_depth(self.limits, nesting(text).saturating_sub(16) / 4)?;
        let mut json = serde_json::Deserializer::from_str(text);
        json.disable_recursion_limit();
        let value = Value::deserialize(&mut json).and_then(|value| json.end().map(|()| value));
        value.map_err(|cause| self.invalid(format_args!("is not valid JSON: {cause}")))
    }

    fn parse_type(&mut self, json: Value, namespace: &str, depth: usize) -> Result<TypeId> {
        check_depth(self.limits, depth)?;
        match json {
            Value::String(type_name) => self.by_type_name(&type_name, Attributes::new(), namespace),
            Value::Array(branches) => self.union(branches, namespace, depth),
            Value::Object(object) => self.object(object, namespace, depth),
            Value::Null => Err(self.invalid("has null for a type; write \"null\" in quotes")),
            other => Err(self.invalid(format_args!("has {other} for a type"))),
        }
    }

    fn add(
        &mut self,
        kind: TypeKind,
        name: Option<Fullname>,
        mut attributes: Attributes,
    ) -> TypeId {
        let size = match kind {
            TypeKind::Null => Some(0),
            TypeKind::Boolean => Some(1),
            TypeKind::Float => Some(4),
            TypeKind::Double => Some(8),
            TypeKind::Fixed(size) => Some(size),
            _ => None,
        };
        let id = self.types.len();
        let logical = Logical::take(&kind, &mut attributes);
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

    /// A primitive type, or a reference to a named type.
    fn by_type_name(
        &mut self,
        type_name: &str,
        attributes: Attributes,
        namespace: &str,
    ) -> Result<TypeId> {
        if let Some(kind) = TypeKind::primitive(type_name) {
            return Ok(self.add(kind, None, attributes));
        }
        let found = [namespace, ""]
            .into_iter()
            .find_map(|namespace| self.named.get(&Fullname::new(type_name, namespace)));
        found.copied().ok_or_else(|| {
            if matches!(type_name, "record" | "enum" | "fixed" | "array" | "map") {
                return self.invalid(format_args!(
                    "has a bare \"{type_name}\"; write it as {{\"type\": \"{type_name}\", …}}"
                ));
            }
            let defined: Vec<_> = self
                .types
                .iter()
                .flat_map(|avro_type| &avro_type.name)
                .take(100)
                .map(Fullname::to_string)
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
                    .filter(|name| name.len() < 200),
            );
            let hint = if type_name.len() < 200 {
                suggest(type_name, known)
            } else {
                String::new()
            };
            self.invalid(format_args!(
                "uses the type `{type_name}`, which it has not defined{hint}"
            ))
        })
    }

    fn union(&mut self, branches: Vec<Value>, namespace: &str, depth: usize) -> Result<TypeId> {
        let is_optional = branches.len() == 2 && branches.iter().any(|branch| branch == "null");
        let mut ids = Vec::with_capacity(branches.len());
        for branch in branches {
            let nested = branch.is_array();
            let id = self.parse_type(
                branch,
                namespace,
                depth + usize::from(!is_optional || nested),
            )?;
            // Avro specification, "Unions".
            if matches!(self.types[id].kind, TypeKind::Union(_)) {
                return Err(self.invalid("has a union directly inside a union"));
            }
            ids.push(id);
        }
        Ok(self.add(TypeKind::Union(ids), None, Attributes::new()))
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

    fn name(&self, object: &mut Attributes, of: &str, enclosing: &str) -> Result<Fullname> {
        let name = self.text(self.member(object, of, "name")?, "a name")?;
        let name = match object.remove("namespace") {
            None | Some(Value::Null) => Fullname::new(&name, enclosing),
            Some(namespace) => Fullname::new(&name, &self.text(namespace, "a namespace")?),
        };
        if name.namespace.len() > MAX_NAMESPACE_LEN {
            return Err(self.invalid(format_args!(
                "has a namespace of over {MAX_NAMESPACE_LEN} bytes"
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
        let type_name = match self.member(&mut object, "an object", "type")? {
            Value::String(type_name) => type_name,
            wrapped => return self.parse_type(wrapped, namespace, depth + 1),
        };
        let (kind, name) = match type_name.as_str() {
            "record" | "error" => return self.record(object, namespace, depth),
            "array" => {
                let items = self.member(&mut object, "an array", "items")?;
                (
                    TypeKind::Array(self.parse_type(items, namespace, depth + 1)?),
                    None,
                )
            }
            "map" => {
                let values = self.member(&mut object, "a map", "values")?;
                (
                    TypeKind::Map(self.parse_type(values, namespace, depth + 1)?),
                    None,
                )
            }
            "fixed" => {
                let size = self.member(&mut object, "a fixed type", "size")?;
                let size = size.as_u64().or_else(|| size.as_str()?.parse().ok());
                let size = size.filter(|size| i32::try_from(*size).is_ok());
                let size = size.ok_or_else(|| {
                    self.invalid("has a \"size\" that is no number from 0 to 2147483647")
                })?;
                (
                    TypeKind::Fixed(size as usize),
                    Some(self.name(&mut object, "a fixed type", namespace)?),
                )
            }
            "enum" => {
                let symbols = self.symbols(&mut object)?;
                (
                    TypeKind::Enum(symbols),
                    Some(self.name(&mut object, "an enum", namespace)?),
                )
            }
            _ => return self.by_type_name(&type_name, object, namespace),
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
        // The record is added before its fields, because they may refer to it.
        let id = self.add(TypeKind::Record(Record::default()), Some(name), object);
        let mut record = Record::default();
        let mut size = Some(0usize);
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
        self.types[id].kind = TypeKind::Record(record);
        self.types[id].size = size;
        Ok(id)
    }

    fn field(&mut self, json: Value, namespace: &str, depth: usize) -> Result<Field> {
        let Value::Object(mut attributes) = json else {
            return Err(self.invalid("has a field that is not an object"));
        };
        let name = self.text(self.member(&mut attributes, "a field", "name")?, "a name")?;
        let json = self.member(&mut attributes, "a field", "type");
        let type_id = json.and_then(|json| self.parse_type(json, namespace, depth));
        Ok(Field {
            type_id: type_id.map_err(|cause| cause.in_column(&name))?,
            name,
            attributes,
        })
    }
}

/// The maximum depth of the brackets in `json`.
fn nesting(json: &str) -> usize {
    let mut depth = 0usize;
    let mut max_depth = 0;
    let mut in_string = false;
    let mut bytes = json.bytes();
    while let Some(byte) = bytes.next() {
        match (byte, in_string) {
            (b'"', _) => in_string = !in_string,
            (b'\\', true) => _ = bytes.next(),
            (b'[' | b'{', false) => depth += 1,
            (b']' | b'}', false) => depth = depth.saturating_sub(1),
            _ => {}
        }
        max_depth = max_depth.max(depth);
    }
    max_depth
}
