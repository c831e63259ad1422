//! Joins the reports of a sweep's shards.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::Value;

use crate::Error;
use crate::document::wrong_format;
use crate::sim::sweep::summary::{FORMAT, Summary};
use crate::sim::{Document, Shard};
use crate::text::list;

impl Summary {
    /// Reads a JSON report.
    pub fn parse(document: &Document) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Version {
            format: u32,
        }
        let Document { name, text, .. } = document;
        let damaged = |error| {
            Error::Input(format!("{name}: not a whole report of `simulate --format json`: {error}"))
        };
        match serde_json::from_str::<Version>(text).map_err(damaged)?.format {
            FORMAT => serde_json::from_str(text).map(Self::with_rules).map_err(damaged),
            other => Err(Error::Input(format!("{name}: {}", wrong_format(other, FORMAT)))),
        }
    }

    /// The report that one run over the whole range would have given. It is an error if a shard is
    /// missing, repeated, unfinished or of another job or build.
    pub fn merge(
        documents: impl IntoIterator<Item = Result<Document, Error>>,
    ) -> Result<Self, Error> {
        let (mut parts, mut problems) = (vec![], vec![]);
        for document in documents {
            // A task that was killed leaves no file or half of one, and the others can still say
            // which shard it was.
            match document.and_then(|document| Ok((Self::parse(&document)?, document.name))) {
                Ok(part) => parts.push(part),
                Err(error) => problems.push(error.to_string()),
            }
        }
        problems.extend(check(&parts));
        let mut reports = parts.into_iter().map(|(report, _)| report);
        let Some(mut whole) = reports.next().filter(|_| problems.is_empty()) else {
            let problems =
                if problems.is_empty() { vec!["no report was given".into()] } else { problems };
            return Err(Error::Input(format!("cannot merge:\n  {}", problems.join("\n  "))));
        };
        reports.for_each(|report| whole.absorb(report));
        (whole.shard, whole.job.build, whole.ran) = (None, None, vec![whole.job.range]);
        whole.conclude();
        Ok(whole)
    }

    /// A failure that names no rule has its property for one.
    fn with_rules(mut self) -> Self {
        for failure in self.failures.iter_mut().filter(|failure| failure.rule.is_empty()) {
            failure.rule.clone_from(&failure.property);
        }
        self
    }

    fn slice(&self) -> Shard {
        self.shard.unwrap_or(Shard { index: 1, count: 1 })
    }

    /// Whether its verdicts follow from the rest of it.
    fn adds_up(&self) -> bool {
        let mut again = self.clone();
        again.conclude();
        (again.verdict, &again.properties) == (self.verdict, &self.properties)
    }

    /// All that the shards of one sweep have in common.
    fn shared_job(&self) -> BTreeMap<String, Value> {
        let job = serde_json::to_value(&self.job).and_then(serde_json::from_value);
        let mut keys: BTreeMap<_, _> = job.expect("a job is a JSON object");
        // One file has many names, and the digest tells what it says.
        keys.remove("scenario");
        keys.remove("program");
        keys.remove("narrowed");
        // A shard that names no build differs from one that does.
        keys.entry("build".to_owned()).or_default();
        keys.entry("expect".to_owned()).or_default();
        keys.insert("number of shards".to_owned(), self.slice().count.into());
        keys
    }
}

fn check(parts: &[(Summary, String)]) -> Vec<String> {
    // The odd one out is the one to run again, wherever it stands in the list.
    let jobs: Vec<_> = parts.iter().map(|(report, _)| report.shared_job()).collect();
    let mut votes = BTreeMap::new();
    for (index, shared_job) in jobs.iter().enumerate() {
        votes.entry(format!("{shared_job:?}")).or_insert((0, std::cmp::Reverse(index))).0 += 1;
    }
    let Some(&(_, std::cmp::Reverse(usual))) = votes.values().max() else { return vec![] };
    let count = parts[usual].0.slice().count;

    let (mut problems, mut seen, mut mismatched) = (vec![], BTreeMap::new(), BTreeSet::new());
    for ((report, name), shared_job) in parts.iter().zip(&jobs) {
        let shard = report.slice();
        let again = format!("run shard {} again", Shard { count, ..shard });
        let slice = report.job.range.shard(shard).ok();
        if report.replay.is_some() {
            problems.push(format!("{name} is the report of a replay, not of a sweep"));
        } else if let Some((key, own)) = shared_job.iter().find(|(k, own)| jobs[usual][*k] != **own)
        {
            let (other, theirs) = (&parts[usual].1, &jobs[usual][key]);
            problems.push(match key.as_str() {
                "build" => format!("{name} is of another build than {other}: {again}"),
                "scenario_digest" => format!("{name} ran another scenario than {other}: {again}"),
                _ => format!("{name} has {key} {own}, but {other} has {theirs}: {again}"),
            });
            mismatched.insert(shard.index);
        } else if let Some(other) = seen.insert(shard.index, name) {
            problems.push(format!("{other} and {name} overlap: both are shard {shard}"));
        } else if report.stopped.is_some()
            || slice.is_none_or(|slice| report.ran != [slice] || report.seeds != slice.count())
        {
            problems.push(format!("{name} is unfinished: {again}"));
        } else if !report.adds_up() {
            problems.push(format!("{name} is damaged, since it contradicts itself: {again}"));
        }
    }
    mismatched.retain(|index| (1..=count).contains(index) && !seen.contains_key(index));
    let missing = (1..=count).filter(|at| !seen.contains_key(at) && !mismatched.contains(at));
    let named: Vec<_> = missing.take(20).map(|index| Shard { index, count }).collect();
    let more = count as usize - seen.len() - mismatched.len() - named.len();
    match (named.as_slice(), more) {
        ([], _) => {}
        ([shard], _) => problems.push(format!("shard {shard} is missing: run it again")),
        (_, 0) => problems.push(format!("shards {} are missing: run them again", list(named))),
        _ => problems.push(format!("shards {} are missing, and {more} more", list(named))),
    }
    problems
}
