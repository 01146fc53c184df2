//! Reads the names that [`type_name`](super::type_name::type_name) gives, and their usual aliases.

use std::sync::Arc;

use arrow_array::types::{
    Decimal32Type, Decimal64Type, Decimal128Type, Decimal256Type,
    validate_decimal_precision_and_scale as validate,
};
use arrow_schema::DataType::{self, *};
use arrow_schema::extension::EXTENSION_TYPE_NAME_KEY;
use arrow_schema::{Field, IntervalUnit, TimeUnit, UnionFields, UnionMode};

use super::calendar::Zone;
use super::casts::UUID_EXTENSION;
use crate::error::{Error, Result, error};
use crate::settings::{parse_choice, suggest};

const MAX_DEPTH: usize = 128;

/// The types without parameters, each with its aliases after its name.
const PLAIN: [(&[&str], DataType); 21] = [
    (&["null"], Null),
    (&["bool", "boolean"], Boolean),
    (&["int8", "tinyint"], Int8),
    (&["int16", "smallint"], Int16),
    (&["int32"], Int32),
    (&["int64", "int", "integer", "bigint", "long"], Int64),
    (&["uint8"], UInt8),
    (&["uint16"], UInt16),
    (&["uint32"], UInt32),
    (&["uint64", "uint"], UInt64),
    (&["float16", "halffloat"], Float16),
    (&["float32", "real"], Float32),
    (&["float64", "double", "float"], Float64),
    (&["string", "text", "str", "utf8", "varchar"], Utf8),
    (&["large_string", "large_utf8"], LargeUtf8),
    (&["string_view", "utf8_view"], Utf8View),
    (&["binary", "bytes", "blob"], Binary),
    (&["large_binary"], LargeBinary),
    (&["binary_view"], BinaryView),
    (&["date32", "date"], Date32),
    (&["date64"], Date64),
];

/// Those of the other names that a misspelling is likely to mean.
const SUGGESTED: [&str; 11] = [
    "decimal",
    "time",
    "timestamp",
    "duration",
    "interval",
    "uuid",
    "fixed_size_binary",
    "list",
    "struct",
    "map",
    "dictionary",
];

/// A nullable field without a name, of the type that `text` names.
pub fn parse_type(text: &str) -> Result<Field> {
    parse_type_with_members(text, &[])
}

/// The same, for a type whose members may have `names` with a colon or outer spaces.
pub(super) fn parse_type_with_members(text: &str, names: &[&str]) -> Result<Field> {
    let mut parser = Parser {
        rest: text,
        names,
        depth: 0,
    };
    let parsed = parser.field("").and_then(|field| match parser.rest.trim() {
        "" => Ok(field),
        _ => Err(parser.expected("the end")),
    });
    parsed.map_err(|cause| error!(Usage, "`{text}` is not a type: {cause}"))
}

struct Parser<'a> {
    rest: &'a str,
    names: &'a [&'a str],
    depth: usize,
}

impl<'a> Parser<'a> {
    fn expected(&self, what: &str) -> Error {
        match self.rest.trim() {
            "" => error!(Usage, "expected {what} at its end"),
            rest => error!(Usage, "expected {what} at `{rest}`"),
        }
    }

    fn eat(&mut self, mark: char) -> bool {
        let after = self.rest.trim_start().strip_prefix(mark);
        self.rest = after.unwrap_or(self.rest);
        after.is_some()
    }

    fn expect(&mut self, mark: char) -> Result<()> {
        match self.eat(mark) {
            true => Ok(()),
            false => Err(self.expected(&format!("`{mark}`"))),
        }
    }

    fn word(&mut self) -> &'a str {
        let rest = self.rest.trim_start();
        let end = rest.find(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
        let (word, rest) = rest.split_at(end.unwrap_or(rest.len()));
        self.rest = rest;
        word
    }

    /// What stands between the next brackets or parentheses, if they come next.
    fn parameters(&mut self) -> Result<Vec<&'a str>> {
        let close = match () {
            () if self.eat('[') => ']',
            () if self.eat('(') => ')',
            () => return Ok(Vec::new()),
        };
        let Some((inside, rest)) = self.rest.split_once(close) else {
            return Err(error!(Usage, "expected `{close}` at its end"));
        };
        self.rest = rest;
        Ok(inside.split(',').map(str::trim).collect())
    }

    fn size(&mut self) -> Result<i32> {
        let size = match self.parameters()?[..] {
            [size] => size.parse().ok().filter(|size| *size >= 0),
            _ => None,
        };
        size.ok_or_else(|| error!(Usage, "it needs a size, such as [16]"))
    }

    fn field(&mut self, name: &str) -> Result<Field> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(error!(Usage, "it nests too deeply"));
        }
        let word = self.word().to_ascii_lowercase();
        let mut field = Field::new(name, self.data_type(&word)?, true);
        if word == "uuid" {
            field
                .metadata_mut()
                .insert(EXTENSION_TYPE_NAME_KEY, UUID_EXTENSION);
        }
        self.depth -= 1;
        Ok(field)
    }

    /// One type for each of `names`, between angle brackets.
    fn arguments<const N: usize>(&mut self, names: [&str; N]) -> Result<[Field; N]> {
        let mut fields = names.map(|name| Field::new(name, Null, true));
        for (index, field) in fields.iter_mut().enumerate() {
            self.expect(if index == 0 { '<' } else { ',' })?;
            *field = self.field(field.name())?;
        }
        self.expect('>').map(|()| fields)
    }

    fn item(&mut self) -> Result<Arc<Field>> {
        self.arguments(["item"]).map(|[item]| Arc::new(item))
    }

    fn members(&mut self) -> Result<Vec<Field>> {
        self.expect('<')?;
        let mut members = Vec::new();
        while !self.eat('>') {
            if !members.is_empty() {
                self.expect(',')?;
                self.rest = self.rest.strip_prefix(' ').unwrap_or(self.rest);
            }
            let known = self.names.iter().copied();
            let known = known
                .filter_map(|name| Some((name, self.rest.strip_prefix(name)?.strip_prefix(':')?)));
            let (name, rest) = known
                .max_by_key(|(name, _)| name.len())
                .or_else(|| {
                    self.rest
                        .split_once(':')
                        .map(|(name, rest)| (name.trim(), rest))
                })
                .ok_or_else(|| self.expected("`NAME: TYPE`"))?;
            self.rest = rest;
            members.push(self.field(name)?);
        }
        Ok(members)
    }

    fn union(&mut self, mode: UnionMode) -> Result<DataType> {
        let members = UnionFields::try_from_fields(self.members()?);
        Ok(Union(
            members.map_err(|cause| error!(Usage, "{cause}"))?,
            mode,
        ))
    }

    fn data_type(&mut self, word: &str) -> Result<DataType> {
        Ok(match word {
            "" => return Err(self.expected("a name such as int64 or string")),
            "uuid" => FixedSizeBinary(16),
            "fixed_size_binary" => FixedSizeBinary(self.size()?),
            "decimal" | "numeric" | "decimal32" | "decimal64" | "decimal128" | "decimal256" => {
                decimal(word, &self.parameters()?)?
            }
            "time" | "time32" | "time64" | "timestamp" | "timestamptz" | "datetime"
            | "duration" | "interval" => temporal(word, &self.parameters()?)?,
            "list" | "array" => List(self.item()?),
            "large_list" => LargeList(self.item()?),
            "list_view" => ListView(self.item()?),
            "large_list_view" => LargeListView(self.item()?),
            "fixed_size_list" => FixedSizeList(self.item()?, self.size()?),
            "struct" => Struct(self.members()?.into()),
            "sparse_union" => self.union(UnionMode::Sparse)?,
            "dense_union" => self.union(UnionMode::Dense)?,
            "map" => {
                let [key, value] = self.arguments(["key", "value"])?;
                let entries = Struct(vec![key.with_nullable(false), value].into());
                Map(Arc::new(Field::new("entries", entries, false)), false)
            }
            "dictionary" => match self.arguments(["", ""])?.map(|it| it.data_type().clone()) {
                [keys, values] if keys.is_integer() => Dictionary(keys.into(), values.into()),
                _ => return Err(error!(Usage, "a dictionary's keys are integers")),
            },
            "run_end_encoded" => match self.arguments(["run_ends", "values"])? {
                [ends, values] if ends.data_type().is_run_ends_type() => {
                    RunEndEncoded(ends.with_nullable(false).into(), values.into())
                }
                _ => return Err(error!(Usage, "run ends are int16, int32 or int64")),
            },
            _ => match PLAIN.into_iter().find(|(names, _)| names.contains(&word)) {
                Some((_, plain)) => plain,
                None => return Err(unknown(word)),
            },
        })
    }
}

fn unknown(word: &str) -> Error {
    let plain = PLAIN.into_iter().flat_map(|(names, _)| names).copied();
    let hint = suggest(word, plain.chain(SUGGESTED));
    error!(
        Usage,
        "types are spelt as `tailrace schema` prints them{hint}"
    )
}

fn decimal(word: &str, parameters: &[&str]) -> Result<DataType> {
    let numbers = match parameters {
        [precision] => precision.parse().ok().zip(Some(0)),
        [precision, scale] => precision.parse().ok().zip(scale.parse().ok()),
        _ => None,
    };
    let Some((precision, scale)) = numbers else {
        return Err(error!(
            Usage,
            "it needs a precision and a scale, as in {word}(10, 2)"
        ));
    };
    let (data_type, validity) = match (word, precision) {
        ("decimal32", _) => (
            Decimal32(precision, scale),
            validate::<Decimal32Type>(precision, scale),
        ),
        ("decimal64", _) => (
            Decimal64(precision, scale),
            validate::<Decimal64Type>(precision, scale),
        ),
        ("decimal128", _) | ("decimal" | "numeric", ..=38) => (
            Decimal128(precision, scale),
            validate::<Decimal128Type>(precision, scale),
        ),
        _ => (
            Decimal256(precision, scale),
            validate::<Decimal256Type>(precision, scale),
        ),
    };
    match validity {
        Ok(()) => Ok(data_type),
        Err(_) => Err(error!(Usage, "its precision or scale is out of range")),
    }
}

fn temporal(word: &str, parameters: &[&str]) -> Result<DataType> {
    use TimeUnit::*;
    let unit = || {
        let default = if word == "time32" { "ms" } else { "us" };
        let units = [
            ("s", Second),
            ("ms", Millisecond),
            ("us", Microsecond),
            ("ns", Nanosecond),
        ];
        parse_choice("a unit", parameters.first().unwrap_or(&default), &units)
    };
    Ok(match (word, parameters) {
        ("timestamp" | "timestamptz" | "datetime", [_, zone]) => {
            // pyarrow prints `tz=` before it.
            let zone = zone.trim_start_matches("tz=");
            let zone = if zone.eq_ignore_ascii_case("utc") {
                "UTC"
            } else {
                zone
            };
            zone.parse::<Zone>()?;
            Timestamp(unit()?, Some(zone.into()))
        }
        (_, [_, _, ..]) => return Err(error!(Usage, "it has too many parameters")),
        ("timestamp" | "datetime", _) => Timestamp(unit()?, None),
        ("timestamptz", _) => Timestamp(unit()?, Some("UTC".into())),
        ("duration", _) => Duration(unit()?),
        ("interval", _) => {
            let kinds = [
                ("month-day-nano", IntervalUnit::MonthDayNano),
                ("year-month", IntervalUnit::YearMonth),
                ("day-time", IntervalUnit::DayTime),
            ];
            let kind = parameters.first().unwrap_or(&kinds[0].0);
            Interval(parse_choice("a kind of interval", kind, &kinds)?)
        }
        _ => match (word, unit()?) {
            ("time" | "time32", unit @ (Second | Millisecond)) => Time32(unit),
            ("time" | "time64", unit @ (Microsecond | Nanosecond)) => Time64(unit),
            _ => return Err(error!(Usage, "time32 counts s or ms, and time64 us or ns")),
        },
    })
}
