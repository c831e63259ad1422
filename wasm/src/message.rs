//! Maelstrom's messages: one JSON object a line, with `src`, `dest` and `body`.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use stepwell_core::NodeId;
use stepwell_core::text::clip;

/// The most characters in a message's label.
const MAX_LABEL: usize = 1_000;

macro_rules! services {
    ($($name:literal),*) => {
        [$(($name, concat!("a message to Maelstrom's service ", $name, ", which Stepwell lacks"))),*]
    };
}

/// Each of Maelstrom's services, and why a run that uses it proves nothing.
const SERVICES: [(&str, &str); 4] = services!["lin-kv", "seq-kv", "lww-kv", "lin-tso"];

/// A message from one guest to another, as it was written.
#[derive(Clone)]
pub struct Message(pub(crate) Arc<str>);

/// What a name in a message stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Address {
    Node(NodeId),
    /// Client 0 sets the nodes up. Each other makes one request, whose id is its number.
    Client(u64),
    /// One of Maelstrom's services, as the reason for refusing it.
    Service(&'static str),
}

impl Address {
    pub(crate) fn parse(name: &str, nodes: usize) -> Option<Self> {
        let number = |prefix| {
            let digits = name.strip_prefix(prefix)?;
            let is_plain = digits == "0" || !digits.starts_with(['0', '+']);
            digits.parse::<u64>().ok().filter(|_| is_plain)
        };
        let node = number('n').filter(|&node| node < nodes as u64);
        let service = || SERVICES.iter().find(|(known, _)| *known == name);
        node.map(|node| Self::Node(node as usize))
            .or_else(|| number('c').map(Self::Client))
            .or_else(|| service().map(|(_, refusal)| Self::Service(refusal)))
    }
}

pub(crate) fn node_name(node: NodeId) -> String {
    format!("n{node}")
}

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(borrow)]
    src: Cow<'a, str>,
    #[serde(borrow)]
    dest: Cow<'a, str>,
    #[serde(borrow)]
    body: &'a RawValue,
}

/// The destination and the body of a line, or why it is no message.
pub(crate) fn parse(line: &str, nodes: usize) -> Result<(Address, &RawValue), String> {
    // Serde would take an array for a struct.
    if !line.starts_with('{') {
        return Err("it is no JSON object; logs belong on standard error".to_owned());
    }
    let Envelope { src, dest, body } = serde_json::from_str(line).map_err(|why| why.to_string())?;
    if !body.get().starts_with('{') {
        return Err("its `body` is no object".to_owned());
    }
    let address = |key, name| {
        let last = node_name(nodes - 1);
        let unknown = || format!("its `{key}` is neither a client nor a node from n0 to {last}");
        Address::parse(name, nodes).ok_or_else(unknown)
    };
    // A node that forwards a request may leave the client as its source.
    address("src", &src)?;
    Ok((address("dest", &dest)?, body))
}

/// The line by which a client asks something of a node.
pub(crate) fn request(client: u64, node: NodeId, id: u64, mut body: Value) -> String {
    body["msg_id"] = id.into();
    format!(r#"{{"src":"c{client}","dest":"n{node}","body":{body}}}"#)
}

impl Message {
    /// Its body's type, and then the rest of that.
    pub(crate) fn label(&self) -> String {
        #[derive(Deserialize)]
        struct Only {
            body: Map<String, Value>,
        }
        let label = match serde_json::from_str(&self.0) {
            Ok(Only { mut body }) => {
                let kind = body.get("type").and_then(Value::as_str).map(str::to_owned);
                let kind = kind.inspect(|_| _ = body.remove("type"));
                format!("{} {}", kind.as_deref().unwrap_or("message"), Value::Object(body))
            }
            Err(_) => format!("message {}", self.0),
        };
        clip(&label, MAX_LABEL).into_owned()
    }
}

impl fmt::Debug for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
