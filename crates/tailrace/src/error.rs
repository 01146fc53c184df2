//! The crate's one error type.

use std::error::Error as StdError;
use std::fmt::{self, Write as _};
use std::io;
use std::sync::Arc;

use arrow_schema::ArrowError;

/// A result whose error is [`Error`] unless another is named.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The cause of an [`Error`], in terms that a program can act on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Reading or writing failed.
    Io,
    /// The file, directory or object does not exist.
    NotFound,
    /// The destination exists, and the options forbid replacing it.
    AlreadyExists,
    /// The system or the store refused access.
    PermissionDenied,
    /// The input was replaced while it was being read, or the output while it was being replaced.
    Changed,
    /// The bytes break the rules of their format.
    Corrupt,
    /// The input ends before its format says it should.
    Truncated,
    /// The input or the type is valid, but this build cannot handle it.
    Unsupported,
    /// The input or the output passes a stated limit.
    Limit,
    /// Two schemas disagree.
    Schema,
    /// A value does not fit where it has to go.
    Value,
    /// An option or a call is wrong, whatever the data.
    Usage,
    /// A worker panicked.
    Panic,
    /// Code outside tailrace failed, such as the stream that feeds a writer.
    External,
}

/// What went wrong and where. It is one pointer wide and cheap to clone.
///
/// [`Stream`](futures::Stream) and [`Sink`](futures::Sink) carry it inside an [`ArrowError`];
/// `From` converts both ways without loss.
///
/// ```
/// use tailrace::arrow_schema::ArrowError;
/// use tailrace::{Error, ErrorKind};
///
/// let carried = ArrowError::from(Error::new(ErrorKind::Value, "too large"));
/// assert_eq!(Error::from(carried).kind(), ErrorKind::Value);
/// ```
#[derive(Clone)]
pub struct Error(Arc<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    message: String,
    file: Option<String>,
    offset: Option<u64>,
    /// In text, the line and the character in it.
    line: Option<(u64, u64)>,
    column: Option<String>,
    row: Option<u64>,
    source: Option<Cause>,
}

#[derive(Clone)]
enum Cause {
    Arrow(Arc<ArrowError>),
    Other(Arc<dyn StdError + Send + Sync>),
}

impl Error {
    /// An error of your own, for a source, destination or schema lookup that you implement.
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self(Arc::new(Details {
            kind,
            message: message.to_string(),
            file: None,
            offset: None,
            line: None,
            column: None,
            row: None,
            source: None,
        }))
    }

    /// Wraps another error, which gives the message and becomes the [source](StdError::source).
    pub fn wrap(kind: ErrorKind, source: impl Into<Box<dyn StdError + Send + Sync>>) -> Self {
        let source = source.into();
        Self::new(kind, &source).edit(|details| details.source = Some(Cause::Other(source.into())))
    }

    /// Sets the [source](StdError::source), and keeps the message.
    #[cfg(feature = "object-store-base")]
    pub(crate) fn caused_by(self, source: impl StdError + Send + Sync + 'static) -> Self {
        self.edit(|details| details.source = Some(Cause::Other(Arc::new(source))))
    }

    /// The cause.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The path or URL of the file at fault, without any secret that the URL held.
    pub fn file(&self) -> Option<&str> {
        self.0.file.as_deref()
    }

    /// Where in the file the faulty page, block or message starts.
    pub fn offset(&self) -> Option<u64> {
        self.0.offset
    }

    /// The line at fault in CSV or JSON Lines, counted from 1.
    pub fn line(&self) -> Option<u64> {
        self.0.line.map(|(line, _)| line)
    }

    /// The column at fault, as a dotted path if it is nested.
    pub fn column(&self) -> Option<&str> {
        self.0.column.as_deref()
    }

    /// The row of the file whose value could not be [cast](crate::ReadOptions::cast), counted from 1.
    pub fn row(&self) -> Option<u64> {
        self.0.row
    }

    pub(crate) fn in_row(self, row: u64) -> Self {
        self.edit(|details| details.row = Some(row))
    }

    fn edit(mut self, change: impl FnOnce(&mut Details)) -> Self {
        change(Arc::make_mut(&mut self.0));
        self
    }

    /// Names the file, unless a deeper layer has.
    pub(crate) fn in_file(self, file: &str) -> Self {
        if file.is_empty() || self.file().is_some() {
            return self;
        }
        self.edit(|details| details.file = Some(file.to_owned()))
    }

    /// Names the byte offset, unless a deeper layer has.
    pub(crate) fn at(self, offset: u64) -> Self {
        self.edit(|details| details.offset = details.offset.or(Some(offset)))
    }

    /// Names the line of a text and the character in it, both counted from 1.
    pub(crate) fn on_line(self, line: u64, character: u64) -> Self {
        self.edit(|details| details.line = Some((line, character)))
    }

    /// Names the column. Called again on the way out of a nested type, it prepends the parent.
    pub(crate) fn in_column(self, name: &str) -> Self {
        self.edit(|details| {
            details.column = Some(match details.column.take() {
                Some(child) => format!("{name}.{child}"),
                None => name.to_owned(),
            });
        })
    }

    /// Extends the message.
    pub(crate) fn adding(self, advice: &str) -> Self {
        self.edit(|details| details.message.push_str(advice))
    }

    pub(crate) fn from_panic(payload: &(dyn std::any::Any + Send)) -> Self {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or_else(|| payload.downcast_ref::<&str>().copied());
        let text = text.unwrap_or("no message");
        Self::new(ErrorKind::Panic, format!("a worker panicked: {text}"))
    }
}

/// `error!(Corrupt, "page of {size} bytes")` builds an [`Error`].
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::error::Error::new($crate::error::ErrorKind::$kind, format_args!($($message)+))
    };
}
pub(crate) use error;

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut place = Vec::new();
        place.extend(self.file().map(str::to_owned));
        place.extend(self.line().map(|line| format!("line {line}")));
        place.extend(match (self.column(), self.0.line) {
            (Some(name), _) => Some(format!("column `{name}`")),
            (None, line) => line.map(|(_, character)| format!("column {character}")),
        });
        place.extend(self.row().map(|row| format!("row {row}")));
        let offset = self.offset().filter(|_| self.line().is_none());
        place.extend(offset.map(|offset| format!("byte {offset}")));
        let place = place.join(", ");
        let colon = if place.is_empty() { "" } else { ": " };
        // Names come from the input, and messages end up on terminals.
        for letter in [&place, colon, &self.0.message].concat().chars() {
            if letter.is_control() {
                write!(f, "{}", letter.escape_default())?;
            } else {
                f.write_char(letter)?;
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind())
    }
}

impl StdError for Error {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        match self.0.source.as_ref()? {
            Cause::Arrow(source) => Some(&**source),
            Cause::Other(source) => Some(&**source),
        }
    }
}

fn kind_of_io(error: &io::Error) -> ErrorKind {
    match error.kind() {
        io::ErrorKind::NotFound => ErrorKind::NotFound,
        io::ErrorKind::AlreadyExists => ErrorKind::AlreadyExists,
        io::ErrorKind::PermissionDenied => ErrorKind::PermissionDenied,
        _ => ErrorKind::Io,
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        let inner = error.downcast::<Self>();
        inner.unwrap_or_else(|error| Self::wrap(kind_of_io(&error), error))
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        let error = match error {
            ArrowError::ExternalError(inner) => match inner.downcast::<Self>() {
                Ok(ours) => return *ours,
                Err(inner) => ArrowError::ExternalError(inner),
            },
            other => other,
        };
        let kind = match &error {
            ArrowError::IoError(_, source) => kind_of_io(source),
            _ => ErrorKind::External,
        };
        Self::new(kind, &error).edit(|details| details.source = Some(Cause::Arrow(Arc::new(error))))
    }
}

impl From<Error> for ArrowError {
    fn from(error: Error) -> Self {
        let mut details = Arc::unwrap_or_clone(error.0);
        let placed = details.file.is_some() || details.column.is_some() || details.offset.is_some();
        details.source = match details.source {
            Some(Cause::Arrow(source)) if !placed => match Arc::try_unwrap(source) {
                Ok(original) => return original,
                Err(shared) => Some(Cause::Arrow(shared)),
            },
            other => other,
        };
        Self::ExternalError(Box::new(Error(Arc::new(details))))
    }
}
