//! A log in CSV, as loggers and spreadsheets save it.

use rollcage_sim::scene::cells;

use super::log::{Channel, Channels, Read, factor};

/// The names of the time column, each with its unit if it states none. `timestamp` is the Crazyflie's.
const TIMES: [(&str, f64); 4] = [("time", 1.0), ("t", 1.0), ("time_s", 1.0), ("timestamp", 1e-3)];
const TIME_UNITS: [(&str, f64); 5] = [("s", 1.0), ("ms", 1e-3), ("us", 1e-6), ("µs", 1e-6), ("ns", 1e-9)];
/// In lines.
const LONGEST_TITLE: usize = 50;

/// A header's name, and the unit that follows it in brackets.
fn heading(cell: &str) -> (String, Option<String>) {
    match cell.strip_suffix([')', ']']).and_then(|cell| cell.rsplit_once(['(', '['])) {
        Some((name, unit)) => (name.trim().to_owned(), Some(unit.trim().to_lowercase())),
        None => (cell.to_owned(), None),
    }
}

fn delimiter(header: &str) -> u8 {
    [b'\t', b';'].into_iter().find(|mark| header.as_bytes().contains(mark)).unwrap_or(b',')
}

/// How many lines come before the header, such as remarks and a title.
fn preamble(text: &str) -> usize {
    let is_remark = |line: &str| line.trim().is_empty() || line.starts_with("sep=") || line.starts_with('#');
    let is_time = |cell: &str| {
        let name = heading(cell.trim().trim_matches('"')).0;
        TIMES.iter().any(|time| name.eq_ignore_ascii_case(time.0))
    };
    let is_header = |line: &str| !is_remark(line) && line.split(char::from(delimiter(line))).any(is_time);
    let remarks = text.lines().take_while(|line| is_remark(line)).count();
    text.lines().take(remarks + LONGEST_TITLE).position(is_header).unwrap_or(remarks)
}

pub(super) fn read(text: &str) -> Read<Channels> {
    let skipped = preamble(text);
    let text = text.splitn(skipped + 1, '\n').nth(skipped).unwrap_or_default();
    let delimiter = delimiter(text.lines().next().ok_or("it is empty")?);
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .flexible(true)
        .trim(csv::Trim::All)
        .from_reader(text.as_bytes());
    let headings: Vec<_> = reader.headers().map_err(|error| error.to_string())?.iter().map(heading).collect();

    let clock = TIMES.iter().find_map(|(name, usual)| {
        Some((headings.iter().position(|heading| heading.0.eq_ignore_ascii_case(name))?, *usual))
    });
    let (clock, usual) = clock.ok_or("it lacks the column time, or has no header")?;
    let to_seconds = factor("the time", headings[clock].1.as_deref(), &TIME_UNITS, usual)?;
    let mut columns: Vec<Channel> =
        headings.iter().map(|heading| Channel { unit: heading.1.clone(), ..Channel::default() }).collect();
    let (mut last, mut words) = (f64::NEG_INFINITY, vec![None; headings.len()]);
    for record in reader.records() {
        let record = record.map_err(|error| error.to_string())?;
        let line = skipped as u64 + record.position().map_or(0, csv::Position::line);
        if record.iter().all(str::is_empty) || (record[0].starts_with('#') && !cells::is_failure(&record[0]))
        {
            continue;
        }
        let named = headings.iter().rposition(|heading| !heading.0.is_empty()).map_or(0, |at| at + 1);
        if record.len() < named || record.iter().skip(headings.len()).any(|cell| !cell.is_empty()) {
            let hint = if record.len() < named { "; is the log cut off?" } else { "" };
            return Err(format!("line {line} has {} of the header's {named} columns{hint}", record.len()));
        }
        let time = cells::number(&record[clock]).filter(|time| time.is_finite());
        let time = to_seconds
            * time.ok_or_else(|| format!("line {line}: the time `{}` is not a number", &record[clock]))?;
        if time < std::mem::replace(&mut last, time) {
            return Err(format!("line {line}: the time goes back"));
        }
        // A logger leaves a cell empty when it has no new sample.
        for (at, cell) in record.iter().enumerate().filter(|(at, cell)| *at != clock && !cell.is_empty()) {
            match cells::number(cell) {
                Some(value) => columns[at].push(time, value),
                None => drop(words[at].get_or_insert_with(|| {
                    format!("line {line}: `{cell}` under {} is not a number", headings[at].0)
                })),
            }
        }
    }
    // A column of nothing but words, such as a mode, is passed over.
    if let Some(fault) =
        words.into_iter().zip(&columns).find_map(|(fault, column)| fault.filter(|_| !column.times.is_empty()))
    {
        return Err(fault);
    }
    let mut channels = Channels::new();
    for ((name, _), column) in headings.into_iter().zip(columns).filter(|(heading, _)| !heading.0.is_empty())
    {
        if channels.insert(name.clone(), column).is_some() {
            return Err(format!("it has two columns called {name}"));
        }
    }
    Ok(channels)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spreadsheets_table_is_read_with_its_units_and_gaps() {
        let channels =
            read("# bench\nKnee, left\n\nTime [ms];Position (deg);mode;command;\n0;1,5;idle;;\n\n10;2,5;run;3;\n;;;;\n")
                .unwrap();
        let (position, command) = (&channels["Position"], &channels["command"]);
        assert_eq!((&position.times, &position.values), (&vec![0.0, 0.01], &vec![1.5, 2.5]));
        assert_eq!((position.unit.as_deref(), &command.times), (Some("deg"), &vec![0.01]));
    }

    #[test]
    fn a_fault_is_named_with_its_line() {
        for (text, reason) in [
            ("time,a,b\n0,1,2\n1,1", "line 3 has 2 of the header's 3 columns; is the log cut off?"),
            ("#\ntime,a\n1,1\n0,1\n", "line 4: the time goes back"),
            ("time,a\n0,1\n1,#DIV/0!\n", "line 3: `#DIV/0!` under a is not a number"),
            ("time,a\n#N/A,1\n", "line 2: the time `#N/A` is not a number"),
            ("0,1\n1,2\n", "it lacks the column time, or has no header"),
            ("time (min),a\n", "the unit of the time is `min`, and should be one of s, ms, us, µs, ns"),
            ("time,a,a\n0,1,2\n", "it has two columns called a"),
        ] {
            assert_eq!(read(text).err().as_deref(), Some(reason));
        }
    }
}
