//! The report on a sweep, a repro or a merge.

use std::collections::BTreeMap;
use std::fmt;

use crate::check::{ENDS_A_RUN, covers};
use crate::report::coverage;
use crate::report::{Case, Frequency, PropertyStatus, Report, Verdict};
use crate::sim::sweep::summary::ENOUGH_SEEDS;
use crate::sim::{Failure, ReproComparison, Stop, Summary};
use crate::text::{count, list, printable};

impl Summary {
    /// The report on it. `command` gives the one that runs a repro file, from its path and the
    /// rules that are expected to fail.
    pub fn report(mut self, command: impl Fn(&str, &[String]) -> Option<String>) -> Report {
        let mut runs = std::mem::take(&mut self.runs);
        let expect = Vec::from_iter(self.job.expect.clone());
        let again = |path: &str| command(path, &expect);
        let mut report = self.text_report(again);
        for run in &mut runs {
            let rule = run.violations.first().map(|violation| &violation.rule);
            let Some(failure) = self.failures.iter().find(|it| Some(&it.rule) == rule) else {
                continue;
            };
            // A story begins with the size of its run, and what that was shrunk from.
            run.notes = vec![self.heading(failure) + "."];
            run.notes.extend(failure.story.first().cloned());
            run.command = failure.repro.as_deref().and_then(again);
        }
        match (runs.as_slice(), self.job.range.count()) {
            ([run], 1) if self.verdict == Verdict::Fail && !run.violations.is_empty() => {
                report.headline.clone_from(&run.verdict);
                if self.job.shrink && !run.notes.is_empty() {
                    report.title += ", shrunk";
                }
            }
            ([], _) if self.failures.iter().any(|failure| failure.repro.is_some()) => {
                report.headline +=
                    "\nReports hold no steps. `replay REPRO --html FILE` draws them.";
            }
            _ => {}
        }
        report.headline.extend(report.summary.iter().map(|line| format!("\n{line}")));
        Report { runs, ..report }
    }
}

impl ReproComparison {
    pub(crate) fn lines(&self) -> Vec<String> {
        if self.same_run {
            return vec!["This is the run that the file recorded.".to_owned()];
        }
        let (property, tried) = (&self.property, count(self.tried, "run"));
        let mut lines =
            vec![format!("This run differs from the recorded one, which failed {property}.")];
        let near = format!("Tried the same faults in {tried} with nearby timings and seeds");
        if self.shifted {
            lines.push(format!("{near}: the last failed that way, and is told above."));
        } else if self.tried > 0 {
            lines.push(format!("{near}: none failed that way."));
        }
        lines
    }
}

/// As text, with the verdict last.
impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text_report(|_| None).text())
    }
}

impl Summary {
    /// What ran: the protocol, the scenario and the seeds.
    pub(crate) fn title(&self) -> String {
        let job = &self.job;
        let subject = job.program.as_ref().unwrap_or(&job.subject);
        let mut title = crate::report::target(&job.protocol, subject, job.bug.as_deref());
        title += &match (&self.replay, job.range.count()) {
            (Some(_), _) => format!(", repro {}", job.scenario),
            (None, 1) => format!(", scenario {}, seed {}", job.scenario, job.range.start()),
            (None, _) => format!(", scenario {}, seeds {}", job.scenario, job.range),
        };
        title += &self.shard.map(|shard| format!(", shard {shard}")).unwrap_or_default();
        printable(&title).into_owned()
    }

    /// The verdict, in a sentence.
    pub(crate) fn sentence(&self) -> String {
        let seeds = count(self.seeds, "seed");
        let mut sentence = match self.verdict {
            Verdict::Pass if self.expected.is_empty() => format!("no property failed in {seeds}"),
            Verdict::Pass => format!("nothing unexpected failed in {seeds}"),
            Verdict::Unfinished | Verdict::Incomplete => {
                format!("no failure in {seeds}, but this is not a pass")
            }
            Verdict::Fail => {
                let names = list(self.failures.iter().map(|failure| &failure.rule));
                format!("{names} did not hold")
            }
        };
        let unexercised =
            self.properties.values().filter(|it| it.status == PropertyStatus::NotExercised);
        match unexercised.count() {
            // A failure ends its seed, and so keeps others from being exercised.
            _ if self.verdict == Verdict::Fail => {}
            0 => {}
            1 => sentence += "; 1 property was not exercised",
            count => sentence += &format!("; {count} properties were not exercised"),
        }
        if let Some(stop) = self.stopped {
            let why = match stop {
                Stop::Interrupted => "interrupted",
                Stop::FirstFailure => "stopped at the first failure",
                Stop::TimeUp => "time is up",
            };
            let ran = if self.ran.is_empty() { "no seed".into() } else { list(&self.ran) };
            sentence += &format!("; {why}, and {ran} ran");
        }
        if let Some(limited) = &self.limited {
            let (seeds, seed, limit) = (count(limited.count, "seed"), limited.seed, &limited.limit);
            sentence += &format!("; {seeds} hit a limit, as seed {seed} hit {limit}");
        }
        if let Some(&seeds) = self.counters.get(super::busy::FEWER_REQUESTS) {
            let seeds = count(seeds, "seed");
            sentence +=
                &format!("; {seeds} ran with fewer requests, being too hard to decide in full");
        }
        if self.verdict == Verdict::Unfinished && self.is_idle() {
            sentence += "; no packet was delivered, so the scenario tests nothing";
        }
        for fault in self.never_injected().filter(|_| self.verdict != Verdict::Fail) {
            sentence += &format!("; {fault} was never set off, so check its `when`");
        }
        sentence
    }

    fn text_report(&self, again: impl Fn(&str) -> Option<String>) -> Report {
        let (events, packets) = (count(self.events, "event"), count(self.packets, "packet"));
        let counts =
            format!("{}, {events}, {packets}, digest {}", count(self.seeds, "seed"), self.digest);
        let failed = |failure: &Failure| {
            let command =
                failure.repro.as_deref().filter(|_| self.replay.is_none()).and_then(&again);
            let command = command.map(|command| format!("  Run it again: {}", printable(&command)));
            Case::failed(
                &failure.rule,
                &failure.message,
                &(self.tell(failure) + &command.unwrap_or_default()),
            )
        };
        let mut cases = Vec::from_iter(
            self.failures.iter().map(failed).chain(coverage::cases(&self.properties)),
        );
        let interrupted = self.stopped == Some(Stop::Interrupted);
        if self.verdict == Verdict::Unfinished || interrupted || self.limited.is_some() {
            cases.push(Case::Unfinished("the sweep finished".to_owned(), self.sentence()));
        }
        let reproduced = self.replay.iter().flat_map(ReproComparison::lines);
        let expected = |failure: &Failure| match failure.seed {
            Some(_) if ENDS_A_RUN.contains(&&*failure.rule) => {
                format!("{}, as expected; no run can go on from that", self.heading(failure))
            }
            Some(_) => format!("{}, as expected", self.heading(failure)),
            None => format!("{} never happened, as expected", failure.rule),
        };
        // What one shard or one repro lacks, the rest of a sweep may have.
        let whole = self.shard.is_none() && self.replay.is_none();
        let fixed = |name: &String| {
            let gone = whole && !self.expected.iter().any(|failure| covers(name, &failure.rule));
            let seeds = count(self.seeds, "seed");
            gone.then(|| format!("{name} is expected to fail, but no longer did in {seeds}; if it is fixed, stop expecting it"))
        };
        let (command, job) = (if self.replay.is_some() { "replay" } else { "simulate" }, &self.job);
        let mut opening = vec![self.title(), counts];
        opening.extend((!self.story.is_empty()).then(String::new));
        Report {
            suite: format!("{command}.{}.{}", job.protocol, job.subject),
            title: self.title(),
            verdict: self.verdict,
            headline: self.sentence(),
            opening: opening.into_iter().chain(self.story.iter().cloned()).collect(),
            // The story is what a reader of one failed run came for.
            tables: if self.seeds > 1 || self.verdict != Verdict::Fail {
                self.tables()
            } else {
                vec![]
            },
            cases,
            summary: self.expected.iter().map(expected).chain(reproduced).collect(),
            warnings: self
                .warnings
                .iter()
                .cloned()
                .chain(job.expect.iter().filter_map(fixed))
                .collect(),
            closing: Some(format!("{}: {}", self.verdict, self.sentence())),
            ..Report::new(self)
        }
    }

    fn heading(&self, Failure { rule, count, seed, .. }: &Failure) -> String {
        match seed {
            None => format!("{rule} failed"),
            Some(seed) if self.seeds == 1 || self.stopped == Some(Stop::FirstFailure) => {
                format!("{rule} failed in seed {seed}")
            }
            Some(seed) => {
                format!("{rule} failed in {count} of {} seeds, first in seed {seed}", self.seeds)
            }
        }
    }

    /// One failure, with its story.
    pub(crate) fn tell(&self, failure: &Failure) -> String {
        let mut text = self.heading(failure) + "\n";
        let bare = failure.message.lines().map(str::to_owned).collect();
        for line in if failure.story.is_empty() { &bare } else { &failure.story } {
            text += format!("  {line}").trim_end();
            text.push('\n');
        }
        if !failure.next_seeds.is_empty() && self.stopped != Some(Stop::FirstFailure) {
            text += &format!("  Next failing seeds: {}\n", list(&failure.next_seeds));
        }
        text
    }

    fn tables(&self) -> Vec<(&'static str, Vec<(String, String)>)> {
        let often = |Frequency { seeds, times }| match self.seeds {
            1 => count(times, "time"),
            _ => format!("{} in {}", count(times, "time"), count(seeds, "seed")),
        };
        let properties = self.properties.iter().map(|(name, coverage)| {
            let detail = match coverage.status {
                PropertyStatus::Held if coverage.sometimes => {
                    format!(" {}", often(coverage.exercised))
                }
                PropertyStatus::Held => format!(", checked {}", often(coverage.exercised)),
                PropertyStatus::Failed => String::new(),
                _ if coverage.sometimes && !self.enforces_sometimes() => format!(
                    ", which is a failure only in {ENOUGH_SEEDS} seeds or more with no scenario"
                ),
                _ => String::new(),
            };
            (name.clone(), coverage.words() + &detail)
        });
        let (fired, idle): (Vec<_>, Vec<_>) = self.faults.iter().partition(|(_, it)| it.times > 0);
        let mut faults =
            Vec::from_iter(fired.iter().map(|(kind, it)| (kind.to_string(), often(**it))));
        if !idle.is_empty() && self.seeds > 1 {
            faults.push(("never fired".to_owned(), list(idle.iter().map(|(kind, _)| kind))));
        }
        if !self.faults_left_out.is_empty() {
            faults.push(("left out".to_owned(), list(&self.faults_left_out)));
        }
        let round =
            |round| ("a round".to_owned(), format!("{round}, as measured; faults scale with it"));
        faults.extend(self.round.map(round));
        let (counted, zero): (Vec<_>, Vec<_>) = self.counters.iter().partition(|(_, it)| **it > 0);
        let mut counters =
            Vec::from_iter(counted.iter().map(|&(name, times)| (name.clone(), times.to_string())));
        if !zero.is_empty() {
            counters.push(("stayed at zero".to_owned(), list(zero.iter().map(|(name, _)| name))));
        }
        let properties = if self.seeds == 1 { self.by_status() } else { properties.collect() };
        vec![("Properties", properties), ("Faults", faults), ("Counters", counters)]
    }

    /// The properties on a line for each status, since one run exercises few of them.
    fn by_status(&self) -> Vec<(String, String)> {
        let mut names: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (name, coverage) in &self.properties {
            let status = match coverage.skipped() {
                _ if coverage.status == PropertyStatus::FailedAsExpected => "failed as expected",
                Some((status, _)) => status,
                None if coverage.sometimes => "happened",
                None => "held",
            };
            names.entry(status).or_default().push(name);
        }
        names.into_iter().map(|(status, names)| (status.to_owned(), list(names))).collect()
    }
}
