//! The kernels of `tests/kernels`, whose `#>` comments say how to run them and what must come of it.

use std::path::Path;

use itertools::Itertools;
use kcc::args::{Array, Literal, Tolerance};
use kcc::driver::Device;
use libtest_mimic::Trial;

use crate::devices::Setup;
use crate::launch::Launch;
use crate::{Checked, File, ensure, files};

/// Ends a line that an error must name.
const BLAMED: &str = "# blamed";

#[derive(Clone, Debug)]
struct Case {
    name: String,
    file: String,
    /// The file's head and this case's kernel, each on its own lines.
    source: String,
    launch: Launch,
    /// The lines after `run`, as keys and values.
    directives: Vec<(String, String)>,
}

pub fn trials(setups: &[Setup]) -> Vec<Trial> {
    let cases = files("tests/kernels", "k").iter().flat_map(read).collect_vec();
    let pairs = setups.iter().cartesian_product(cases).filter(|(setup, case)| case.suits(setup));
    pairs
        .map(|(setup, case)| setup.trial(&case.name.clone(), move |setup, device| case.run(setup, device)))
        .collect()
}

fn read(file: &File) -> Vec<Case> {
    let lines = file.text.lines().collect_vec();
    let directive = |at: usize| lines[at].strip_prefix("#> ")?.split_once(':');
    let starts =
        (1..lines.len()).filter(|&at| directive(at).is_some() && directive(at - 1).is_none()).collect_vec();
    let mut cases = Vec::new();
    for (&start, &end) in starts.iter().chain([&lines.len()]).tuple_windows() {
        let is_kept = |at: usize| at < starts[0] || (start..end).contains(&at);
        let source = (0..end).map(|at| if is_kept(at) { lines[at] } else { "" }).join("\n") + "\n";
        let mut definitions =
            lines[start..end].iter().filter_map(|line| line.strip_prefix("def ")?.split(['(', '[']).next());
        let kernel = definitions.next_back().expect("a kernel follows each case");

        let directives = (start..end).map_while(directive).collect_vec();
        let (each, runs) = match directives[..] {
            [("each", values), ref runs @ ..] => (values.split_whitespace().collect_vec(), runs),
            ref runs => (vec![""], runs),
        };
        let runs = runs.chunk_by(|_, next| next.0 != "run").collect_vec();
        for (value, (number, run)) in each.iter().cartesian_product((1..).zip(&runs)) {
            let fill = |text: &str| text.trim().replace('$', value);
            let number = if runs.len() > 1 { number.to_string() } else { String::new() };
            cases.push(Case {
                name: [&file.stem, kernel, value, &number]
                    .into_iter()
                    .filter(|part| !part.is_empty())
                    .join("::"),
                file: format!("{}.k", file.stem),
                source: source.clone(),
                launch: Launch::from_words(&format!("--kernel {kernel} {}", fill(run[0].1))),
                directives: run[1..].iter().map(|&(key, text)| (key.into(), fill(text))).collect(),
            });
        }
    }
    cases
}

impl Case {
    fn all<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a str> {
        self.directives.iter().filter(move |directive| directive.0 == key).map(|directive| &*directive.1)
    }

    fn suits(&self, setup: &Setup) -> bool {
        self.all("only")
            .all(|only| if only == "cpu" { setup.is_cpu() } else { only == format!("{} lanes", setup.lanes) })
    }

    fn run(&self, setup: &Setup, device: &Device) -> Checked {
        let result = self.launch.run(Path::new(&self.file), &self.source, device, &setup.options());
        if self.all("fails").next().is_some() {
            let message = result.err().ok_or("it should have failed")?.to_string();
            let blamed = (1..).zip(self.source.lines()).filter(|(_, text)| text.ends_with(BLAMED));
            let places = blamed.map(|(line, _)| format!("{}:{line}:", self.file));
            let missing =
                self.all("fails").map(String::from).chain(places).find(|wanted| !message.contains(wanted));
            return missing.map_or(Ok(()), |wanted| Err(format!("no `{wanted}` in: {message}").into()));
        }
        let finished = result?;
        let printed = finished.printed.iter().sorted().collect_vec();
        ensure!(self.all("prints").sorted().eq(printed.iter().copied()), "it printed {printed:?}");

        let relative = self.all("within").next().map_or(Ok(0.0), str::parse)?;
        let tolerance = Tolerance { relative: Some(relative), absolute: Some(0.0) };
        let arrays = self.directives.iter().map(|(key, _)| key).unique();
        for name in arrays.filter(|key| !["only", "prints", "within"].contains(&key.as_str())) {
            let (_, got) =
                finished.arguments.arrays().find(|array| array.0 == name).ok_or("no such array")?;
            let wanted = fill(got, &self.all(name).join(" "))?;
            if let Some(difference) = got.difference(&wanted, tolerance) {
                return Err(format!("`{name}` differs in {difference}\n{got}").into());
            }
        }
        Ok(())
    }
}

/// An array like `model` that holds a list of values.
fn fill(model: &Array, list: &str) -> Checked<Array> {
    let (mut data, layout) = (Vec::new(), model.item.leaves());
    for text in expand(list)? {
        let leaves = Literal::parse(&text).and_then(|literal| literal.leaves(&model.item));
        let start = data.len();
        data.resize(start + model.item.size() as usize, 0);
        for (leaf, &(offset, ty)) in
            leaves.ok_or(format!("`{text}` is no {}", model.item))?.iter().zip(&layout)
        {
            let size = ty.size() as usize;
            data[start + offset as usize..][..size].copy_from_slice(&leaf.bits.to_le_bytes()[..size]);
        }
    }
    ensure!(data.len() == model.data.len(), "the case lists {} bytes of {}", data.len(), model.data.len());
    Ok(Array { data, ..model.clone() })
}

/// Spells out `A..B`, which includes both ends, `X*N`, and `[X Y]*N`.
fn expand(list: &str) -> Checked<Vec<String>> {
    let (mut values, mut open) = (Vec::new(), 0);
    for word in list.split_whitespace() {
        let (word, times) = word.split_once('*').map_or((word, Ok(1)), |(word, times)| (word, times.parse()));
        let (start, times) = (values.len(), times?);
        if word.starts_with('[') {
            open = start;
        }
        let item = word.trim_matches(['[', ']']);
        match item.split_once("..").map(|(first, last)| (first.parse::<i64>(), last.parse::<i64>())) {
            Some((Ok(first), Ok(last))) => {
                let steps = 0..=first.abs_diff(last) as i64;
                values.extend(steps.map(|step| (first + step * (last - first).signum()).to_string()));
            }
            _ => values.push(item.to_owned()),
        }
        let repeated = if word.ends_with(']') { open } else { start }..values.len();
        (1..times).for_each(|_: usize| values.extend_from_within(repeated.clone()));
    }
    Ok(values)
}
