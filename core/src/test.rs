//! A sweep or a search inside an ordinary `#[test]`.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::{env, fs, thread};

use crate::explore::{Explored, Search};
use crate::report::Verdict;
use crate::sim::{
    Document, Failure, Narration, Output, Protocol, ReproComparison, Reproduce, Scenario, Seeds,
    Summary, Sweep, recurred,
};
use crate::text::printable_lines;
use crate::{Error, files};

/// The environment variable that picks a seed, or a range such as `0..100000`.
const SEED: &str = "STEPWELL_SEED";
/// How many seeds a test runs by default.
const SEEDS: u64 = 1_000;
/// A short run, such as one of a single decision, gives faults little to hit. So a larger sweep
/// follows, of about this many events or this many seeds. That is a few seconds of a debug build.
const ENOUGH_EVENTS: u64 = 4_000_000;
const MAX_SEEDS: u64 = 20_000;

impl Protocol {
    /// Runs its saved repros and then a sweep, and panics at a failure. See [`Test`].
    #[track_caller]
    pub fn test(&self) -> Summary {
        Test::new(self).run()
    }
}

/// A sweep that fails a `#[test]` with the shrunk story of what went wrong.
///
/// A failure is saved under `stepwell-repros/TEST/` in the package. Commit it: saved repros run
/// before any seed. The environment variable `STEPWELL_SEED` picks one seed or a range in place of
/// the test's own. One seed runs without the repros, and sends its steps to `tracing`.
pub struct Test<'a> {
    protocol: &'a Protocol,
    seeds: Option<Range<u64>>,
    scenario: Result<Document, Error>,
    bug: Option<&'a str>,
    twice: bool,
    expect: Vec<String>,
    repros: PathBuf,
}

impl<'a> Test<'a> {
    /// A swarm of 1,000 seeds, or of up to 20,000 if their runs are short.
    pub fn new(protocol: &'a Protocol) -> Self {
        let repros = test_folder();
        Self {
            protocol,
            seeds: None,
            scenario: Ok(Document::swarm()),
            bug: None,
            twice: false,
            expect: vec![],
            repros,
        }
    }

    /// Sets the seeds.
    pub fn seeds(self, seeds: Range<u64>) -> Self {
        Self { seeds: Some(seeds), ..self }
    }

    /// Sets the scenario: the text of a scenario file, or else a built-in one's name or a path.
    pub fn scenario(self, scenario: &str) -> Self {
        let scenario = match scenario.contains(['=', '[']) {
            true => Ok(Document::new("inline", scenario)),
            false => Document::scenario(self.protocol.catalog(), scenario),
        };
        Self { scenario, ..self }
    }

    /// Plants one of the protocol's bugs. The test then passes only if some seed fails with it, in a
    /// way that is not [expected](Self::expect), and does not fail so without it. A single
    /// `STEPWELL_SEED` need not catch it.
    pub fn bug(self, name: &'a str) -> Self {
        Self { bug: Some(name), ..self }
    }

    /// Runs every seed twice, and not only a few, and fails at the first step that differs.
    pub fn twice(self) -> Self {
        Self { twice: true, ..self }
    }

    /// Expects a rule, or any rule of a property, to fail: for a bug that is still open. Such
    /// failures are counted, and neither fail the test nor end a seed.
    pub fn expect(mut self, rule: &str) -> Self {
        self.expect.push(rule.to_owned());
        self
    }

    /// Sets the folder of saved repros.
    pub fn repros(self, folder: impl Into<PathBuf>) -> Self {
        Self { repros: folder.into(), ..self }
    }

    /// Runs it, and returns the summary of its sweep.
    ///
    /// # Panics
    /// If the sweep fails. With a [`bug`](Self::bug), if the sweep does not catch it.
    #[track_caller]
    pub fn run(self) -> Summary {
        match self.verdict(env::var(SEED).ok().filter(|seed| !seed.is_empty())) {
            Ok(summary) => summary,
            Err(text) => panic!("\n{text}"),
        }
    }

    fn verdict(self, chosen: Option<String>) -> Result<Summary, String> {
        let seeds = match (&chosen, &self.seeds) {
            (Some(text), _) => choose(text).map_err(|error| format!("{SEED}: {error}"))?,
            (None, Some(seeds)) => Seeds::new(seeds.start, seeds.end)?,
            (None, None) => Seeds::new(0, SEEDS)?,
        };
        let alone = chosen.is_some() && seeds.count() == 1;
        let mut sweep = Sweep {
            scenario: self.scenario.as_ref().map_err(|error| error.to_string())?.clone(),
            bug: self.bug,
            twice: self.twice,
            expect: self.expect.clone(),
            fail_fast: true,
            shrink: self.bug.is_none(),
            out: self.bug.is_none().then(|| self.repros.clone()),
            output: Output { trace: alone, story: Narration::Brief, ..Output::default() },
            ..Sweep::new(seeds)
        };
        if !alone
            && self.bug.is_none()
            && let Some(summary) =
                self.first_failing_repro(&sweep).map_err(|error| error.to_string())?
        {
            return Err(format!("A saved repro fails.\n{summary}"));
        }
        let mut summary = self.protocol.sweep(&sweep).map_err(|error| error.to_string())?;
        let cost = self.protocol.definition.cost((summary.events / SEEDS) as usize) as u64;
        let enough = (ENOUGH_EVENTS / cost.max(1)).min(MAX_SEEDS);
        let is_default = chosen.is_none() && self.seeds.is_none();
        if is_default && summary.verdict == Verdict::Pass && enough >= 2 * SEEDS {
            sweep.seeds = Seeds::new(0, enough)?;
            summary = self.protocol.sweep(&sweep).map_err(|error| error.to_string())?;
        }
        // One seed is chosen to look into some test's failure, and need not show this bug.
        if let Some(bug) = self.bug.filter(|_| summary.failures.is_empty() && !alone) {
            return Err(printable_lines(&format!("{bug} was not caught: {}", summary.sentence())));
        }
        // A failure with no recorded run did not repeat, and may have nothing to do with the bug.
        let catches = |it: &Failure| {
            !it.without_bug && summary.runs.iter().any(|run| recurred(run, &it.rule))
        };
        let is_caught = self.bug.is_some() && summary.failures.iter().any(catches);
        if summary.verdict == Verdict::Pass || is_caught {
            // The test harness shows this under `--nocapture`.
            eprint!("{summary}");
            return Ok(summary);
        }
        let mut text = String::new();
        for failure @ Failure { seed, repro, .. } in &summary.failures {
            text += &summary.tell(failure);
            if let Some(seed) = seed {
                text +=
                    &format!("  Run this seed again: {SEED}={seed} cargo test {}\n", test_name());
            }
            if let Some(path) = repro.as_deref().map(Path::new) {
                let path = crate::text::path(path.strip_prefix(package()).unwrap_or(path));
                text += &format!("  Saved as {path}, which runs first from now on.\n");
            }
        }
        text.extend(summary.errors.iter().map(|error| format!("{error}\n")));
        Err(printable_lines(&if text.is_empty() { summary.sentence() } else { text }))
    }

    fn first_failing_repro(&self, sweep: &Sweep) -> Result<Option<Summary>, Error> {
        if !self.repros.is_dir() {
            return Ok(None);
        }
        let entries = fs::read_dir(&self.repros).map_err(Error::io(&self.repros))?;
        let paths: Result<Vec<_>, _> = entries.map(|entry| Ok(entry?.path())).collect();
        let mut paths = paths.map_err(Error::io(&self.repros))?;
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "toml"));
        tiny_sort::stable::sort(&mut paths);
        let declared = self.protocol.catalog();
        // A repro may have been saved before the scenario came to exclude its rule.
        let excluded =
            Scenario::parse(self.protocol.config(), sweep.scenario.clone(), None)?.excluded;
        let mut options = Reproduce { expect: self.expect.clone(), ..Reproduce::default() };
        options.expect.extend(excluded.into_iter().map(str::to_owned));
        for path in paths {
            let document = Document::read(&path)?;
            let target = document.repro_target()?;
            // One test may sweep several protocols.
            if target.protocol == declared.protocol && target.subject == declared.subject {
                let summary = self.protocol.reproduce(&document, &options)?;
                if summary.verdict != Verdict::Pass {
                    return Ok(Some(summary));
                }
                let lines = Vec::from_iter(summary.replay.iter().flat_map(ReproComparison::lines));
                eprintln!("{} passes. {}", document.name, lines.join(" "));
            }
        }
        Ok(None)
    }
}

/// Searches, and panics on anything but a pass.
#[track_caller]
pub(crate) fn explore(protocol: &Protocol, mut search: Search) -> Explored {
    search.out.get_or_insert_with(|| test_folder().join("explored"));
    let explored = match protocol.search(&search) {
        Ok(explored) => explored,
        Err(error) => panic!("\n{error}"),
    };
    let text = explored.report(|_| None).text();
    assert!(explored.verdict == Verdict::Pass, "\n{text}");
    // The test harness shows this under `--nocapture`.
    eprint!("{text}");
    explored
}

fn choose(text: &str) -> Result<Seeds, String> {
    match text.trim().parse().map_or_else(|_| text.parse(), Seeds::one)? {
        seeds if seeds.is_endless() => Err("a test's range needs an end".to_owned()),
        seeds => Ok(seeds),
    }
}

/// The folder for this test's repros.
fn test_folder() -> PathBuf {
    package().join("stepwell-repros").join(files::safe_name(&test_name()))
}

fn package() -> PathBuf {
    env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default().into()
}

/// The test harness names each test's thread after it.
fn test_name() -> String {
    thread::current().name().unwrap_or("test").to_owned()
}
