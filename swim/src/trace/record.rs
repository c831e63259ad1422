//! The `SWIM_TRACE` record, as a log has it.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use stepwell_core::Time;
use stepwell_core::logs::{Format, Highlight, RecordError, parse};

use crate::spec::{Cause, Change, Declared};
use crate::{Incarnation, Record, State};

/// How SWIM's records appear in logs.
pub const FORMAT: Format = Format {
    hint: Some("`swim-node` and `simulate --emit-logs` write such records"),
    schema: Some(include_str!("../../record.schema.json")),
    spans_restarts: true,
    ..Format::new("swim", "SWIM_TRACE ")
};

/// The version in each start record.
const VERSION: u64 = 1;
/// The most characters in the name of a node or an identity.
const MAX_NAME: usize = 256;

/// One record, whose nodes have type `N` and whose identities have type `M`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct LogRecord<N, M> {
    pub(super) node: N,
    pub(super) life: u64,
    pub(super) sequence: u64,
    pub(super) time: Time,
    /// None in an end record.
    pub(super) change: Option<Change<M>>,
    pub(super) peer: Option<N>,
    pub(super) cause: Option<Cause>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Start,
    Alive,
    Suspect,
    Dead,
    Forget,
    Raise,
    Renew,
    Yield,
    Leave,
    #[default]
    End,
}

/// A type of its own, since serde borrows no `Cow` inside an `Option`.
#[derive(Default, Serialize, Deserialize)]
#[serde(transparent)]
struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Fields<'a> {
    #[serde(borrow)]
    node: Name<'a>,
    life: u64,
    sequence: u64,
    time_us: u64,
    kind: Kind,
    #[serde(skip_serializing_if = "Option::is_none")]
    format: Option<u64>,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    identity: Option<Name<'a>>,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    member: Option<Name<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    incarnation: Option<Incarnation>,
    #[serde(skip_serializing_if = "Option::is_none")]
    heard: Option<Incarnation>,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    peer: Option<Name<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    timer: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    min_suspicion_us: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tombstone_us: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    dead_is_final: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    takes_over_addresses: Option<bool>,
}

impl<'a> LogRecord<Cow<'a, str>, Cow<'a, str>> {
    pub(super) fn parse(text: &'a str) -> Result<Self, RecordError> {
        #[derive(Deserialize)]
        struct Version {
            format: u64,
        }
        match parse::<Fields<'_>>(text) {
            Ok(fields) => fields.into_record(),
            // A later format may have fields and kinds that this one lacks.
            Err(refusal) => Err(parse(text)
                .ok()
                .and_then(|Version { format }| check_version(format).err())
                .unwrap_or(refusal)),
        }
    }
}

fn check_version(format: u64) -> Result<(), RecordError> {
    let why = || format!("this log has format {format}, and this Stepwell reads format {VERSION}");
    match format {
        VERSION => Ok(()),
        0 => Err(RecordError::field("format", why())),
        _ => Err(RecordError::Limit(why() + ", so upgrade")),
    }
}

fn required<T>(field: &str, value: Option<T>) -> Result<T, RecordError> {
    let why = || format!("a record of this kind needs `{field}`");
    value.ok_or_else(|| RecordError::Malformed(Highlight::from("kind"), why()))
}

impl<'a> Fields<'a> {
    fn check_names(&self) -> Result<(), RecordError> {
        let names = [
            ("node", Some(&self.node)),
            ("identity", self.identity.as_ref()),
            ("member", self.member.as_ref()),
            ("peer", self.peer.as_ref()),
        ];
        let unfit = |Name(name): &Name<'_>| {
            name.is_empty() || name.len() > MAX_NAME && name.chars().count() > MAX_NAME
        };
        names.into_iter().find(|(_, name)| name.is_some_and(unfit)).map_or(Ok(()), |(field, _)| {
            Err(RecordError::field(
                field,
                format!("`{field}` must have 1 to {MAX_NAME} characters"),
            ))
        })
    }

    fn into_record(self) -> Result<LogRecord<Cow<'a, str>, Cow<'a, str>>, RecordError> {
        self.format.map_or(Ok(()), check_version)?;
        self.check_names()?;
        let [identity, member, peer] =
            [self.identity, self.member, self.peer].map(|name| Some(name?.0));
        let incarnation = || required("incarnation", self.incarnation);
        let hold = |member, state| {
            Ok(Change::Hold(required("member", member)?, Record::new(state, incarnation()?)))
        };
        let change = match self.kind {
            Kind::Start => {
                required("format", self.format)?;
                let declared = Declared {
                    min_suspicion: Time::micros(required(
                        "min_suspicion_us",
                        self.min_suspicion_us,
                    )?),
                    tombstone_lifetime: self.tombstone_us.map(Time::micros),
                    dead_is_final: self.dead_is_final == Some(true),
                    takes_over_addresses: self.takes_over_addresses == Some(true),
                };
                let member = identity.unwrap_or_else(|| self.node.0.clone());
                Some(Change::Start { member, incarnation: self.incarnation, declared })
            }
            Kind::Alive => Some(hold(member, State::Alive)?),
            Kind::Suspect => Some(hold(member, State::Suspect)?),
            Kind::Dead => Some(hold(member, State::Dead)?),
            Kind::Forget => Some(Change::Forget(required("member", member)?)),
            Kind::Raise => Some(Change::Raise(incarnation()?)),
            Kind::Renew => Some(Change::Renew(required("identity", identity)?, incarnation()?)),
            Kind::Yield => Some(Change::Yield),
            Kind::Leave => Some(Change::Leave),
            Kind::End => None,
        };
        let cause = match self.kind {
            Kind::Raise => self.heard.map(Cause::Heard),
            _ => (self.timer == Some(true)).then_some(Cause::Timer),
        };
        let (node, time) = (self.node.0, Time::micros(self.time_us));
        Ok(LogRecord { node, life: self.life, sequence: self.sequence, time, change, peer, cause })
    }
}

impl LogRecord<&str, &str> {
    /// Appends it as JSON.
    pub(super) fn write(&self, json: &mut Vec<u8>) {
        let name = |name| Some(Name(Cow::Borrowed(name)));
        let mut fields = Fields {
            node: Name(self.node.into()),
            life: self.life,
            sequence: self.sequence,
            time_us: self.time.as_micros(),
            peer: self.peer.and_then(name),
            ..Fields::default()
        };
        fields.kind = match self.change {
            Some(Change::Start { member, incarnation, declared }) => {
                (fields.format, fields.incarnation) = (Some(VERSION), incarnation);
                fields.identity = name(member).filter(|_| member != self.node);
                fields.min_suspicion_us = Some(declared.min_suspicion.as_micros());
                fields.tombstone_us = declared.tombstone_lifetime.map(Time::as_micros);
                fields.dead_is_final = declared.dead_is_final.then_some(true);
                fields.takes_over_addresses = declared.takes_over_addresses.then_some(true);
                Kind::Start
            }
            Some(Change::Hold(member, Record { incarnation, state })) => {
                (fields.member, fields.incarnation) = (name(member), Some(incarnation));
                match state {
                    State::Alive => Kind::Alive,
                    State::Suspect => Kind::Suspect,
                    State::Dead => Kind::Dead,
                }
            }
            Some(Change::Forget(member)) => {
                fields.member = name(member);
                Kind::Forget
            }
            Some(Change::Raise(incarnation)) => {
                fields.incarnation = Some(incarnation);
                Kind::Raise
            }
            Some(Change::Renew(identity, incarnation)) => {
                (fields.identity, fields.incarnation) = (name(identity), Some(incarnation));
                Kind::Renew
            }
            Some(Change::Yield) => Kind::Yield,
            Some(Change::Leave) => Kind::Leave,
            None => Kind::End,
        };
        match self.cause {
            Some(Cause::Timer) => fields.timer = Some(true),
            Some(Cause::Heard(heard)) => fields.heard = Some(heard),
            None => {}
        }
        serde_json::to_writer(json, &fields).expect("memory takes any strings and integers");
    }
}
