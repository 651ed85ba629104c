//! `policy.c` in the making.

use std::collections::BTreeSet;

use indexmap::IndexSet;
use rollcage_kernels::Snapshot;

use crate::Result;

/// Helpers, each under a line with its name. Only those that are called are printed.
const HELPERS: &str = include_str!("../../../runtime/c/helpers.c");
const HELPER_MARK: &str = "/* helper: ";

pub(super) struct Source<'a> {
    weights: &'a Snapshot,
    /// The contents of each constant array.
    arrays: IndexSet<String>,
    helpers: BTreeSet<&'static str>,
    body: String,
    depth: usize,
    /// How much of the working memory is reserved, and the most that has been used.
    reserved: usize,
    most: usize,
}

/// The shortest literal that reads back as the same number.
pub(super) fn literal(value: f32) -> String {
    match value {
        _ if value.is_nan() => "NAN".to_owned(),
        _ if value.is_infinite() => if value > 0.0 { "INFINITY" } else { "-INFINITY" }.to_owned(),
        _ => format!("{value:?}f"),
    }
}

pub(super) fn list(values: impl IntoIterator<Item = f32>) -> String {
    let literals: Vec<String> = values.into_iter().map(literal).collect();
    format!("{{{}}}", literals.chunks(8).map(|line| line.join(", ")).collect::<Vec<_>>().join(",\n    "))
}

impl<'a> Source<'a> {
    pub(super) fn new(weights: &'a Snapshot) -> Self {
        Self {
            weights,
            arrays: IndexSet::new(),
            helpers: BTreeSet::new(),
            body: String::new(),
            depth: 1,
            reserved: 0,
            most: 0,
        }
    }

    pub(super) fn line(&mut self, line: &str) {
        self.body += &format!("{}{line}\n", "    ".repeat(self.depth));
    }

    pub(super) fn open(&mut self, line: &str) {
        self.line(line);
        self.depth += 1;
    }

    pub(super) fn close(&mut self) {
        self.depth -= 1;
        self.line("}");
    }

    pub(super) fn copy(&mut self, target: &str, from: &str, size: usize) {
        self.line(&format!("memcpy({target}, {from}, {size} * sizeof(float));"));
    }

    pub(super) fn call(&mut self, helper: &'static str, arguments: &str) {
        self.helpers.insert(helper);
        self.line(&format!("{helper}({arguments});"));
    }

    /// Working memory that lasts for the rest of the step.
    pub(super) fn reserve(&mut self, size: usize) -> String {
        let place = self.scratch(0, size);
        self.reserved += size;
        place
    }

    /// Working memory that lasts until the next is reserved, from `start` beyond all that is.
    pub(super) fn scratch(&mut self, start: usize, size: usize) -> String {
        self.most = self.most.max(self.reserved + start + size);
        format!("(w + {})", self.reserved + start)
    }

    pub(super) fn most_work(&self) -> usize {
        self.most
    }

    /// The name of a constant array that holds these weights.
    pub(super) fn learned(&mut self, name: &str, shape: &[usize]) -> Result<String> {
        let values = list(self.weights.reals(name, shape)?.into_iter().map(|value| value as f32));
        Ok(format!("k{}", self.arrays.insert_full(values).0))
    }

    pub(super) fn finish(self, name: &str, tables: &str) -> String {
        let sections = HELPERS.split(HELPER_MARK).filter_map(|section| section.split_once(" */\n"));
        let helpers: String = sections
            .filter(|(helper, _)| self.helpers.contains(helper))
            .map(|section| format!("{}\n\n", section.1.trim()))
            .collect();
        let arrays: String = self
            .arrays
            .iter()
            .enumerate()
            .map(|(at, values)| format!("static const float k{at}[] = {values};\n"))
            .collect();
        let parts =
            [("@TABLES@", tables), ("@ARRAYS@", &arrays), ("@HELPERS@", &helpers), ("@BODY@", &self.body)];
        super::interface::fill(include_str!("../../../runtime/c/policy.c"), name, &parts)
    }
}
