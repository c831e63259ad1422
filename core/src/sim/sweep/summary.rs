//! A report as text.

use std::fmt::Write;

use crate::sim::sweep::report::{Failure, Frequency, PropertyStatus, Report, Stop, Verdict};
use crate::text::{count, list, printable, printable_lines};

impl Report {
    /// What ran: the protocol, the scenario and the seeds.
    pub fn title(&self) -> String {
        let job = &self.job;
        let mut title = job.protocol.clone();
        if job.subject != job.protocol {
            title += &format!(" ({})", job.subject);
        }
        if let Some(bug) = &job.bug {
            title += &format!(" with bug {bug}");
        }
        title += &match (&self.replay, job.range.count()) {
            (Some(_), _) => format!(", repro {}", job.scenario),
            (None, 1) => format!(", scenario {}, seed {}", job.scenario, job.range.start()),
            (None, _) => format!(", scenario {}, seeds {}", job.scenario, job.range),
        };
        title += &self.shard.map(|shard| format!(", shard {shard}")).unwrap_or_default();
        printable(&title).into_owned()
    }

    /// The verdict, in a sentence.
    pub fn sentence(&self) -> String {
        let seeds = count(self.seeds, "seed");
        let mut sentence = match self.verdict {
            Verdict::Pass => format!("no property failed in {seeds}"),
            Verdict::Unfinished => format!("{seeds} found nothing, and this is not a pass"),
            Verdict::Fail => {
                let names = list(self.failures.iter().map(|failure| &failure.property));
                format!("{names} did not hold")
            }
        };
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
        if self.verdict == Verdict::Unfinished && self.is_idle() {
            sentence += "; no packet was delivered, so the scenario tests nothing";
        }
        sentence
    }

    /// The whole report, with the verdict last. `again` gives the command that reruns a failure.
    pub fn text(&self, again: &dyn Fn(&Failure) -> Option<String>) -> String {
        let mut text = format!("{}\n", self.title());
        let (events, packets) = (count(self.events, "event"), count(self.packets, "packet"));
        let seeds = count(self.seeds, "seed");
        text += &format!("{seeds}, {events}, {packets}, digest {}\n", self.digest);
        // The story is what a reader of one failed run came for.
        if self.seeds > 1 || self.verdict != Verdict::Fail {
            text += &self.tables();
        }
        for failure in &self.failures {
            text += &format!("\n{}", self.tell(failure));
            if let Some(command) = again(failure) {
                text += &format!("  Run it again: {}\n", printable(&command));
            }
        }
        text.push('\n');
        match &self.replay {
            Some(replay) if replay.same_run => text += "This is the run that the file recorded.\n",
            Some(replay) => {
                let property = &replay.property;
                text +=
                    &format!("This run differs from the recorded one, which failed {property}.\n");
            }
            None => {}
        }
        let verdict = format!("{:?}", self.verdict).to_lowercase();
        printable_lines(&format!("{text}{verdict}: {}\n", self.sentence()))
    }

    /// One failure, with its story.
    pub fn tell(&self, failure: &Failure) -> String {
        let Failure { property, message, .. } = failure;
        let mut text = match failure.seed {
            None => format!("{property} failed\n"),
            Some(seed) if self.seeds == 1 || self.stopped == Some(Stop::FirstFailure) => {
                format!("{property} failed in seed {seed}\n")
            }
            Some(seed) => {
                let (failed, all) = (failure.count, self.seeds);
                format!("{property} failed in {failed} of {all} seeds, first in seed {seed}\n")
            }
        };
        let bare = message.lines().map(str::to_owned).collect();
        for line in if failure.story.is_empty() { &bare } else { &failure.story } {
            text += format!("  {line}").trim_end();
            text.push('\n');
        }
        text
    }

    fn tables(&self) -> String {
        let often = |Frequency { seeds, times }| match self.seeds {
            1 => count(times, "time"),
            _ => format!("{} in {}", count(times, "time"), count(seeds, "seed")),
        };
        let properties = self.properties.iter().map(|(name, coverage)| {
            let status = match coverage.status {
                PropertyStatus::Held if coverage.sometimes => {
                    format!("happened {}", often(coverage.exercised))
                }
                PropertyStatus::Held => format!("held, checked {}", often(coverage.exercised)),
                PropertyStatus::Failed => "FAILED".to_owned(),
                PropertyStatus::NotExercised => "not exercised".to_owned(),
                PropertyStatus::Excluded => {
                    format!("excluded: {}", coverage.excluded.as_deref().unwrap_or_default())
                }
            };
            (name.as_str(), status)
        });
        let fired = self.faults.iter().filter(|(_, fired)| fired.times > 0);
        let mut faults: Vec<_> = fired.map(|(kind, &fired)| (kind.name(), often(fired))).collect();
        let idle = self.faults.iter().filter(|(_, fired)| fired.times == 0);
        let idle = list(idle.map(|(kind, _)| kind.name()));
        if !idle.is_empty() && self.seeds > 1 {
            faults.push(("never fired", idle));
        }
        if !self.faults_left_out.is_empty() {
            faults.push(("left out", list(self.faults_left_out.iter().map(|kind| kind.name()))));
        }
        let counters = self.counters.iter().map(|(name, times)| (name.as_str(), times.to_string()));
        let tables = [
            ("Properties", properties.collect()),
            ("Faults", faults),
            ("Counters", counters.collect()),
        ];

        let width = tables.iter().flat_map(|(_, rows)| rows).map(|(name, _)| name.len()).max();
        let width = width.unwrap_or(0).min(40);
        let mut text = String::new();
        for (heading, rows) in tables.iter().filter(|(_, rows)| !rows.is_empty()) {
            let _ = writeln!(text, "\n{heading}");
            for (name, value) in rows {
                let _ = writeln!(text, "  {name:width$}  {value}");
            }
        }
        text
    }
}
