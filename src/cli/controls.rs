//! Reading a table of controls, as spreadsheets, NumPy and pandas save one.

use std::path::Path;

use miette::{Result, bail, miette};
use rollcage_sim::scene::cells::{is_failure, number};

use crate::files::{failure, read_text};

const LARGEST_FILE: u64 = 1 << 30;

/// The names of a first column that holds no control.
const INDEXES: [&str; 5] = ["", "time", "t", "step", "index"];

/// A line's number and its cells.
type Line = (u64, Vec<String>);

/// The file's rows, each with a value for each of `names`. `steps` are those that were asked for.
pub(super) fn read(path: &Path, names: &[String], steps: Option<u64>) -> Result<Vec<Vec<f64>>> {
    let text = read_text(path, LARGEST_FILE).map_err(|error| failure("read", path, &error))?;
    let (mut lines, file) =
        (split(&text, names.len()).map_err(|error| failure("read", path, &error))?, path.display());
    if names.is_empty() && lines.is_empty() {
        return Ok(Vec::new());
    }

    // pandas heads unnamed columns with their numbers, which could also be a row of controls.
    let counts = |cells: &[String]| cells.iter().enumerate().all(|(at, cell)| *cell == at.to_string());
    let is_header = lines.first().is_some_and(|(line, cells)| match cells.iter().all(|cell| is_word(cell)) {
        false if cells[0].is_empty() => counts(&cells[1..]),
        false if cells.len() > 1 && counts(cells) => {
            let has_fractions =
                lines.iter().flat_map(|(_, cells)| cells).any(|cell| cell.contains(['.', ',']));
            let is_header = steps != Some(lines.len() as u64) && (cells.len() > 2 || has_fractions);
            let taken = if is_header { "a header" } else { "controls" };
            super::warn(format!(
                "{file}:{line}: this could be a header or controls, and is taken as {taken}"
            ));
            is_header
        }
        is_words => is_words,
    });
    let header = is_header.then(|| lines.remove(0));
    let (width, columns) = match &header {
        Some((line, cells)) => {
            (cells.len(), columns(cells, names).map_err(|fault| miette!("{file}:{line}: {fault}"))?)
        }
        None => (names.len(), (0..names.len()).collect()),
    };

    let mut rows = Vec::new();
    for (line, cells) in &lines {
        if cells.len() != width {
            let help = format!("give one column for each of: {}", names.join(", "));
            return Err(miette!(
                help = help,
                "{file}:{line}: there are {} values, and {width} are needed",
                cells.len()
            ));
        }
        let value = |column: &usize| {
            let finite = number(&cells[*column]).filter(|value| (*value as f32).is_finite());
            finite.ok_or_else(|| {
                miette!("{file}:{line}: `{}` in column {} is not a finite number", cells[*column], column + 1)
            })
        };
        rows.push(columns.iter().map(value).collect::<Result<_>>()?);
    }
    match steps {
        _ if rows.is_empty() => bail!("{file} has no row of controls"),
        Some(steps) if (rows.len() as u64) < steps => Err(miette!(
            help = "give a row for each step, or lower --steps",
            "{file} has {} rows of controls, and {steps} steps need one each",
            rows.len()
        )),
        _ => Ok(rows),
    }
}

fn is_word(cell: &str) -> bool {
    number(cell).is_none() && !is_failure(cell)
}

/// A line without its comment, which starts with a `#` at the start or after a space.
fn uncommented(line: &str) -> &str {
    let starts = |at: usize| {
        line[..at].chars().next_back().is_none_or(|before| before == ' ') && !is_failure(&line[at..])
    };
    line.match_indices('#').find(|(at, _)| starts(*at)).map_or(line, |(at, _)| &line[..at])
}

/// The column of each control: by name if the header has the names, and else in order.
fn columns(header: &[String], names: &[String]) -> std::result::Result<Vec<usize>, String> {
    let skipped = usize::from(
        INDEXES.contains(&header[0].to_lowercase().as_str())
            && !(header.len() == names.len() && names.contains(&header[0])),
    );
    if header.len() != names.len() + skipped {
        return Err(format!(
            "there are {} columns{}, and {} controls: {}",
            header.len() - skipped,
            if skipped == 1 { " beside the index" } else { "" },
            names.len(),
            names.join(", ")
        ));
    }
    let place = |is_it: &dyn Fn(&String) -> bool| Some(skipped + header[skipped..].iter().position(is_it)?);
    let is_alone = |name: &String| names.iter().filter(|other| other.eq_ignore_ascii_case(name)).count() == 1;
    let find = |name: &String| {
        place(&|cell| cell == name)
            .or_else(|| place(&|cell| is_alone(name) && cell.eq_ignore_ascii_case(name)))
    };
    if let Some(columns) = names.iter().map(find).collect() {
        return Ok(columns);
    }
    match names.iter().enumerate().find(|(at, name)| find(name).is_some_and(|column| column != skipped + at))
    {
        Some((_, name)) => Err(format!(
            "`{name}` is out of its order, and not every column is named after one of: {}",
            names.join(", ")
        )),
        None => Ok((skipped..header.len()).collect()),
    }
}

/// The cells of each line that is neither blank nor a comment.
fn split(text: &str, wanted: usize) -> csv::Result<Vec<Line>> {
    let is_content = |line: &str| !line.trim().is_empty() && !line.starts_with("sep=");
    let numbered = || (1..).zip(text.lines().map(uncommented)).filter(|(_, line)| is_content(line));
    // A header may hold any character, so the last line comes first as a guide.
    let mut guides = numbered().last().into_iter().chain(numbered().next().filter(|_| wanted > 1));
    let delimiter = guides
        .find_map(|(_, line)| b";\t,".iter().copied().find(|delimiter| line.as_bytes().contains(delimiter)));

    let mut lines: Vec<Line> = match delimiter {
        None if wanted > 1 => {
            numbered().map(|(at, line)| (at, line.split_whitespace().map(str::to_owned).collect())).collect()
        }
        _ => {
            let content = numbered().map(|(_, line)| line).collect::<Vec<_>>().join("\n");
            let mut reader = csv::ReaderBuilder::new();
            reader
                .has_headers(false)
                .flexible(true)
                .trim(csv::Trim::All)
                .delimiter(delimiter.unwrap_or(b','));
            let records = numbered().zip(reader.from_reader(content.as_bytes()).into_records());
            records
                .map(|((at, _), record)| Ok((at, record?.iter().map(str::to_owned).collect())))
                .collect::<csv::Result<_>>()?
        }
    };
    for (_, cells) in &mut lines {
        while cells.last().is_some_and(String::is_empty) {
            cells.pop();
        }
    }
    // A spreadsheet saves the empty rows at the start and the end of its range too.
    lines.drain(..lines.iter().take_while(|(_, cells)| cells.is_empty()).count());
    while lines.last().is_some_and(|(_, cells)| cells.is_empty()) {
        lines.pop();
    }
    Ok(lines)
}
