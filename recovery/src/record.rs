//! One `RDP_TRACE` record, as CCF writes it.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use stepwell_core::logs::{self, Format, Highlight, RecordError};

use crate::{Kind, MessageKind, OpenKind, Phase, TxId, compact};

/// The JSON Schema of a record.
pub const SCHEMA: &str = include_str!("../record.schema.json");

/// How CCF's records appear in its logs.
pub const FORMAT: Format = Format {
    alarm: Some("Failed to trace recovery-decision-protocol"),
    hint: Some("a CCF node writes records only if it is started with CCF_RECOVERY_TRACE=1"),
    schema: Some(SCHEMA),
    ..Format::new("recovery", "RDP_TRACE")
};

/// The name of a location.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Name<'a>(#[serde(borrow)] pub Cow<'a, str>);

impl<'a> From<&'a str> for Name<'a> {
    fn from(name: &'a str) -> Self {
        Self(name.into())
    }
}

/// Declares the record, whose fields are all optional, none of them `null`.
macro_rules! record {
    ($($(#[$doc:meta])* $field:ident: $type:ty,)+) => {
        /// The fields that a record of any kind can have. It serializes as CCF writes it.
        #[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(deny_unknown_fields, bound(deserialize = "'de: 'a"))]
        pub struct Record<'a> {
            $(
                $(#[$doc])*
                #[serde(default, deserialize_with = "logs::present")]
                #[serde(skip_serializing_if = "Option::is_none")]
                pub $field: Option<$type>,
            )+
        }

        const FIELDS: &[&str] = &[$(stringify!($field)),+];

        /// A set of fields has the bit of each at its position.
        #[expect(non_camel_case_types, reason = "they are the fields' names")]
        enum Field {
            $($field,)+
        }

        impl Record<'_> {
            #[inline]
            fn fields(&self) -> u32 {
                $(u32::from(self.$field.is_some()) << Field::$field as u32)|+
            }
        }
    };
}

macro_rules! fields {
    ($($field:ident),*) => { 0 $(| 1 << Field::$field as u32)* };
}

record! {
    /// Which of the node's retries a send belongs to.
    batch: u64,
    /// The location that the node votes for or joins.
    chosen: Name<'a>,
    /// The configuration.
    expected_locations: Vec<Name<'a>>,
    /// What the record tells of.
    kind: Kind,
    /// What was sent.
    message: MessageKind,
    /// The node that wrote it.
    node: Name<'a>,
    /// How the node came to open.
    open_kind: OpenKind,
    /// The phase afterwards.
    post: Phase,
    /// The timeout phase afterwards.
    post_timeout: Phase,
    /// The phase before.
    pre: Phase,
    /// The timeout phase before.
    pre_timeout: Phase,
    /// The version of the change of phase that a retry read.
    pre_version: u64,
    /// Whether the node asked to restart.
    restart: bool,
    /// Its place among the node's records, from 0.
    sequence: u64,
    /// The sender of the message handled.
    source: Name<'a>,
    /// The location sent to.
    target: Name<'a>,
    /// The transaction id in gossip.
    txid: TxId,
    /// The version of the node's store that it wrote or read.
    version: u64,
}

impl<'a> Record<'a> {
    /// Reads the JSON after the marker, and checks it by the `record` rule.
    #[inline]
    pub fn parse(text: &'a str) -> Result<Self, RecordError> {
        let record = match compact::parse(text) {
            Some(record) => record,
            None => logs::parse(text)?,
        };
        record.check()?;
        Ok(record)
    }

    #[inline]
    fn check(&self) -> Result<(), RecordError> {
        let Some(kind) = self.kind else {
            return Err(RecordError::Malformed(Highlight::Record, "a record needs `kind`".into()));
        };
        const EXECUTION: u32 = fields!(pre, pre_timeout, post, post_timeout, version);
        const SEND: u32 = fields!(batch, message, target, pre_version);
        let required = fields!(node, sequence, kind)
            | match kind {
                Kind::Start => fields!(version, expected_locations),
                Kind::Send if self.message == Some(MessageKind::Gossip) => SEND | fields!(txid),
                Kind::Send => SEND,
                Kind::Timeout => EXECUTION,
                Kind::GossipAccepted => EXECUTION | fields!(source, txid),
                Kind::VoteAccepted | Kind::IAmOpenAccepted => EXECUTION | fields!(source),
            };
        let executes = !matches!(kind, Kind::Start | Kind::Send);
        let optional = if executes { fields!(chosen, open_kind, restart) } else { 0 };
        let (missing, extra) = (required & !self.fields(), self.fields() & !(required | optional));
        if missing | extra != 0 {
            return Err(self.misshapen(kind, missing, extra));
        }
        let empty = |name: &Name<'_>| name.0.is_empty();
        let names = [
            ("node", &self.node),
            ("source", &self.source),
            ("target", &self.target),
            ("chosen", &self.chosen),
        ];
        if let Some((field, _)) = names.iter().find(|(_, name)| name.as_ref().is_some_and(empty)) {
            return Err(RecordError::field(field, format!("`{field}` must not be empty")));
        }
        let voting = (self.pre, self.post) == (Some(Phase::Gossiping), Some(Phase::Voting));
        if voting && self.chosen.is_none() {
            return Err(RecordError::field(
                "post",
                "a move from Gossiping to Voting needs `chosen`",
            ));
        }
        if kind == Kind::IAmOpenAccepted && self.pre != Some(Phase::Joining) {
            let why = "an IAmOpen's `pre` must be Joining, which CCF writes before it advances";
            return Err(RecordError::field("pre", why));
        }
        Ok(())
    }

    #[cold]
    fn misshapen(&self, kind: Kind, missing: u32, extra: u32) -> RecordError {
        let first = |set: u32| FIELDS[set.trailing_zeros() as usize];
        let record = match self.message.filter(|_| kind == Kind::Send) {
            Some(message) => format!("a `send` of `{message}`"),
            None => format!("a record of kind `{kind}`"),
        };
        if missing == 0 {
            return RecordError::field(
                first(extra),
                format!("{record} has no field `{}`", first(extra)),
            );
        }
        let field = if kind == Kind::Send && first(missing) == "txid" { "message" } else { "kind" };
        RecordError::field(field, format!("{record} needs `{}`", first(missing)))
    }
}
