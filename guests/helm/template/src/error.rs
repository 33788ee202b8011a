//! What went wrong, and in which expression of which file.

use std::fmt;

/// How many callers an error lists. Endless recursion has hundreds.
const MOST_CALLERS: usize = 6;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure. It names types and places, but never quotes a value, which may be a secret.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    message: String,
    /// The expression that failed, then the calls that led to it.
    places: Vec<Place>,
    /// Whether the template that is being left has added its place.
    is_placed: bool,
    is_limit: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Place {
    pub file: String,
    pub line: usize,
    pub expression: String,
}

impl Error {
    #[cold]
    pub fn new(message: impl Into<String>) -> Self {
        Self(Box::new(Details {
            message: message.into(),
            places: Vec::new(),
            is_placed: false,
            is_limit: false,
        }))
    }

    pub(crate) fn of_limit(message: String) -> Self {
        let mut error = Self::new(message);
        error.0.is_limit = true;
        error
    }

    /// Whether one of the [`limits`](crate::limits) was passed.
    pub fn is_limit(&self) -> bool {
        self.0.is_limit
    }

    /// The cause, without the place.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// Puts what the message is about, such as a file's name, before it.
    pub fn within(mut self, subject: impl fmt::Display) -> Self {
        self.0.message = format!("{subject}: {}", self.0.message);
        self
    }

    /// Notes the place, unless an expression further in has done so for this template.
    pub(crate) fn at(mut self, place: impl FnOnce() -> Place) -> Self {
        if !self.0.is_placed {
            self.0.is_placed = true;
            let place = place();
            if !self.0.places.contains(&place) {
                self.0.places.push(place);
            }
        }
        self
    }

    /// Lets the template that called the failed one add its place too.
    pub(crate) fn leave_template(mut self) -> Self {
        self.0.is_placed = false;
        self
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: at <{}>", self.file, self.line, self.expression)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some((first, callers)) = self.0.places.split_first() else {
            return f.write_str(&self.0.message);
        };
        write!(f, "{first}: {}", self.0.message)?;
        // The outermost callers say most, as they name the file that was being rendered.
        for caller in &callers[callers.len().saturating_sub(MOST_CALLERS)..] {
            write!(f, "\n  called from {caller}")?;
        }
        Ok(())
    }
}

impl std::error::Error for Error {}

/// Returns an error with a formatted message.
#[macro_export]
macro_rules! fail {
    ($($message:tt)*) => {
        return Err($crate::Error::new(format!($($message)*)))
    };
}
