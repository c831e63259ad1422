//! The settings of any protocol, which other code reads through their serialized form.

use std::any::Any;
use std::fmt::{self, Debug};
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::Error;
use crate::document::Document;

/// A value of some [`Networked::Settings`](crate::Networked::Settings).
#[derive(Clone)]
pub(crate) struct Settings(Arc<dyn AnySettings>);

/// The methods that build a value give one of the same type as `self`.
trait AnySettings: Any + Debug + Send + Sync {
    fn json(&self) -> Value;
    fn toml(&self) -> Result<String, toml::ser::Error>;
    fn default(&self) -> Settings;
    fn read_json(&self, json: Value) -> Option<Settings>;
    fn read_toml(&self, document: &Document) -> Result<Option<Settings>, Error>;
}

impl<S: Any + Debug + Default + Serialize + DeserializeOwned + Send + Sync> AnySettings for S {
    fn json(&self) -> Value {
        // Not null, which would make all such settings equal, and leave them out of a repro.
        serde_json::to_value(self).unwrap_or_else(|_| format!("{self:?}").into())
    }

    fn toml(&self) -> Result<String, toml::ser::Error> {
        #[derive(Serialize)]
        struct Only<'a, S> {
            settings: &'a S,
        }
        toml::to_string(&Only { settings: self })
    }

    fn default(&self) -> Settings {
        Settings::new(<S as Default>::default())
    }

    fn read_json(&self, json: Value) -> Option<Settings> {
        S::deserialize(json).ok().map(Settings::new)
    }

    fn read_toml(&self, document: &Document) -> Result<Option<Settings>, Error> {
        Ok(document.settings::<S>()?.map(Settings::new))
    }
}

impl Settings {
    pub(crate) fn new(
        settings: impl Any + Debug + Default + Serialize + DeserializeOwned + Send + Sync,
    ) -> Self {
        Self(Arc::new(settings))
    }

    pub(crate) fn get<S: Any>(&self) -> &S {
        (&*self.0 as &dyn Any).downcast_ref().expect("a protocol has one type of settings")
    }

    /// Its `[settings]` table, or nothing for `()`, which TOML has no way to write.
    pub(crate) fn toml(&self) -> Result<String, toml::ser::Error> {
        if self.0.json().is_null() { Ok(String::new()) } else { self.0.toml() }
    }

    /// The `[settings]` of a file, if it has any, as a value of this one's type.
    pub(crate) fn read(&self, document: &Document) -> Result<Option<Self>, Error> {
        self.0.read_toml(document)
    }

    /// The same, or else the default.
    pub(crate) fn read_or_default(&self, document: &Document) -> Result<Self, Error> {
        Ok(self.read(document)?.unwrap_or_else(|| self.0.default()))
    }

    /// Each value that is not the default: its JSON pointer, the value and the default.
    fn differences(&self) -> Vec<(String, Value, Value)> {
        let (mut found, mut stack) =
            (vec![], vec![(String::new(), self.0.json(), self.0.default().0.json())]);
        while let Some((path, own, default)) = stack.pop() {
            match (own, default) {
                (Value::Object(own), Value::Object(mut default))
                    if own.keys().eq(default.keys()) =>
                {
                    for (key, own) in own.into_iter().rev() {
                        stack.push((format!("{path}/{key}"), own, default[&key].take()));
                    }
                }
                (own, default) if own != default => found.push((path, own, default)),
                _ => {}
            }
        }
        found
    }

    /// `key = value` for each value that is not the default.
    pub(crate) fn changed(&self) -> Vec<String> {
        let line = |(path, own, _): (String, Value, _)| {
            let own = own.as_str().map_or_else(|| own.to_string(), str::to_owned);
            match path.strip_prefix('/') {
                Some(path) => format!("{} = {own}", path.replace('/', ".")),
                None => own,
            }
        };
        self.differences().into_iter().map(line).collect()
    }

    /// The defaults, and then these settings with each value in turn reset to its default.
    pub(crate) fn simpler(&self) -> Vec<Self> {
        let differences = self.differences();
        let all = (differences.len() > 1).then(|| self.0.default());
        let reset = |(path, _, default): (String, Value, Value)| {
            let mut simpler = self.0.json();
            *simpler.pointer_mut(&path)? = default;
            self.0.read_json(simpler)
        };
        all.into_iter().chain(differences.into_iter().filter_map(reset)).collect()
    }
}

impl PartialEq for Settings {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.0.json() == other.0.json()
    }
}

impl Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
