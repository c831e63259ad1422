//! A client's operation, as the page draws it.

use serde::Serialize;

/// An operation of a history, from the line of its request to that of its answer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Interval {
    /// The client, the request and the response, in words.
    pub(crate) text: String,
    /// The line of its request.
    pub(crate) begin: u64,
    /// The line of its answer. Without one, it may take effect at any later time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) end: Option<u64>,
    /// Whether the answer was that it has no effect.
    pub(crate) failed: bool,
    /// Its part in a failure of linearizability.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) role: Option<Role>,
}

/// An operation's part in a [`Conflict`](crate::history::Conflict).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Role {
    /// It is one of those that cannot be ordered.
    Conflict,
    /// One of those saw what it wrote.
    Source,
}
