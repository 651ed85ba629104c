//! What a cell of a table holds, as spreadsheets save it.

/// A decimal comma counts as a point. It can be in a cell only if it does not part the cells.
pub fn number(cell: &str) -> Option<f64> {
    cell.replace(',', ".").replace('−', "-").parse().ok()
}

/// Whether a cell is what a spreadsheet shows for a formula that failed, such as `#DIV/0!` or `#N/A`.
pub fn is_failure(text: &str) -> bool {
    let cell = text.split([',', ';', '\t', ' ']).next().unwrap_or(text);
    cell.starts_with('#')
        && cell.len() > 2
        && (cell.ends_with(['!', '?']) || ["#N/A", "#NV", "#N/D"].contains(&cell))
}
