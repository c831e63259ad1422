//! The log format of a protocol.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Simulation;
use crate::check::{Checker, Checkers, Property};
use crate::definition::Setup;
use crate::logs::Format;
use crate::node_log::{NodeTrace, SimulatedLogs};
use crate::trace::{Logger, Trace};
use crate::validate::Replayer;
use crate::{Cluster, Networked, Node, NodeLog};

impl<N: Node<Message: Serialize + DeserializeOwned> + 'static> Simulation<Cluster<N>> {
    /// Gives the protocol the standard log format. Simulated nodes then write it for
    /// `--emit-logs`, real ones write it through a [`Host`](crate::Host), and the validator
    /// replays it under the protocol's properties.
    pub fn logs(mut self, log: impl Into<NodeLog<N>>) -> Self {
        let log = log.into();
        let format = Format::new(self.catalog().protocol, log.marker);
        self.definition().catalog.log_format = Some(Format { spans_restarts: true, ..format });
        self.0.validator = Some(Box::new(move |own| {
            let checkers = &own.hooks::<Cluster<N>>().checkers;
            Box::new(Replayer::new(NodeTrace::new(log, own), own.properties.clone(), checkers))
        }));
        self.logger(move |setup| SimulatedLogs::new(log, setup))
    }
}

impl<M: Networked + 'static> Simulation<M> {
    /// Gives the protocol a log format of your own, whose records drive its model under its
    /// properties. Most nodes need only [`logs`](Self::logs).
    pub fn log_format<T: Trace<Model = M> + Default + 'static>(mut self, format: Format) -> Self {
        self.definition().catalog.log_format = Some(format);
        self.0.validator = Some(Box::new(|own| {
            Box::new(Replayer::new(
                T::default(),
                own.properties.clone(),
                &own.hooks::<M>().checkers,
            ))
        }));
        self
    }

    /// Gives the protocol a log format whose records drive a more abstract model, such as a
    /// specification. `checker` judges `properties` there. The protocol's others are reported as not
    /// judged, for the `reason` given.
    pub fn specification_format<T, C>(
        mut self,
        format: Format,
        properties: impl IntoIterator<Item = Property>,
        checker: fn(&T::Model) -> C,
        reason: &'static str,
    ) -> Self
    where
        T: Trace<Model: 'static> + Default + 'static,
        C: Checker<T::Model> + 'static,
    {
        let properties = Vec::from_iter(properties);
        self.definition().catalog.log_format = Some(format);
        self.0.validator = Some(Box::new(move |own| {
            let names = properties.iter().map(Property::name).collect();
            let checkers: Checkers<T::Model> =
                vec![(names, Box::new(move |it| Box::new(checker(it))))];
            let judged = own.properties.judging_only(&properties, reason);
            Box::new(Replayer::new(T::default(), judged, checkers))
        }));
        self
    }

    /// Sets what writes the nodes' logs for `--emit-logs`, in a format of your own.
    pub fn logger<L: Logger<M> + 'static>(
        mut self,
        new: impl Fn(Setup<'_, M::Settings>) -> L + Sync + 'static,
    ) -> Self {
        self.definition().writes_logs = true;
        self.hooks().logger = Some(Box::new(move |setup| Box::new(new(setup))));
        self
    }
}
