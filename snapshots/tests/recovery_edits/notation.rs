//! Reads an `edits.txt`. `fixtures/recovery/simulated/README.md` has the notation.

/// One edit, and what its heading says that it must give.
pub(crate) struct Edit {
    pub(crate) operations: String,
    pub(crate) verdict: String,
    /// The rules, any of which may be named. A valid run has none.
    pub(crate) rules: Vec<String>,
    pub(crate) fits_schema: bool,
}

impl Edit {
    pub(crate) fn new(heading: &str, operations: String) -> Self {
        let outcome = heading.trim_end_matches(", off schema");
        let mut words = outcome.split(' ').filter(|&word| word != "or").map(str::to_owned);
        let verdict = words.next().unwrap();
        Self { operations, verdict, rules: words.collect(), fits_schema: outcome == heading }
    }
}

pub(crate) fn parse(text: &str) -> Vec<Edit> {
    let (mut edits, mut heading) = (vec![], "");
    let mut shorthands: Vec<(&str, String)> = vec![];
    for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let spell = |text: &str| {
            shorthands.iter().fold(text.to_owned(), |text, (name, long)| text.replace(name, long))
        };
        if let Some(rest) = line.strip_prefix('[') {
            heading = rest.strip_suffix(']').unwrap();
        } else if let Some((name, text)) = line.split_once(" = ") {
            shorthands.push((name, spell(text)));
            // One name may begin with another.
            shorthands.sort_by_key(|(name, _)| std::cmp::Reverse(name.len()));
        } else {
            edits.extend(choices(&spell(line)).into_iter().map(|edit| Edit::new(heading, edit)));
        }
    }
    edits
}

/// Every way to choose from each `<a|b>` of a line.
fn choices(line: &str) -> Vec<String> {
    let Some((before, rest)) = line.split_once('<') else { return vec![line.to_owned()] };
    let (options, after) = rest.split_once('>').unwrap();
    options.split('|').flat_map(|option| choices(&format!("{before}{option}{after}"))).collect()
}
