//! What can go wrong, sorted by what the caller can do about it.

use std::error::Error as _;
use std::fmt::Display;
use std::path::Path;

use krige_core::name_invisible;
use krige_proto::headers::MAY_COME;
use tonic::{Code, Status};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The user's input is at fault.
    Input,
    /// There is no such study, trial or attempt.
    Missing,
    /// No coordinator answers; the same call may work later.
    Unavailable,
    Other,
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: Kind,
    pub message: String,
    /// The study is missing, but may yet be created or restored.
    pub(crate) may_come: bool,
}

impl Kind {
    pub fn because(self, message: impl Display) -> Error {
        let mut message = message.to_string();
        // A message about input quotes it, and would otherwise seem to refuse what is plainly right.
        if matches!(self, Self::Input | Self::Missing) && !message.contains("invisible character") {
            message += &name_invisible(&message);
        }
        Error { kind: self, message, may_come: false }
    }

    /// For `map_err`: names the file that an error is about.
    pub fn at<E: Display>(self, path: &Path) -> impl FnOnce(E) -> Error {
        move |error| self.because(format!("{}: {error}", path.display()))
    }
}

/// Transport errors keep their useful part at the end of a chain.
pub(crate) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| (*error).source()).last().unwrap_or(error).to_string()
}

impl From<Status> for Error {
    fn from(status: Status) -> Self {
        // Only a status made on this side has a source: the connection broke.
        if status.source().is_some() {
            return Kind::Unavailable
                .because(format!("the connection to the coordinator broke: {}", root_cause(&status)));
        }
        let kind = match status.code() {
            Code::InvalidArgument | Code::AlreadyExists | Code::OutOfRange => Kind::Input,
            Code::NotFound => Kind::Missing,
            Code::Unavailable | Code::Cancelled | Code::DeadlineExceeded => Kind::Unavailable,
            _ => Kind::Other,
        };
        Self { may_come: status.metadata().contains_key(MAY_COME), ..kind.because(status.message()) }
    }
}
