//! The rows that `simulate` writes.

use std::ops::Range;

use miette::Result;

use crate::cli::rows::Rows;

/// Some of a job's worlds, and where their rows go, if anywhere.
pub(super) struct Table<'a, 'b> {
    pub(super) rows: Option<&'a mut Rows<'b>>,
    pub(super) worlds: Range<usize>,
    /// How many worlds the whole job has.
    pub(super) all: usize,
    /// How many rows a world has for each step.
    pub(super) agents: usize,
}

impl Table<'_, '_> {
    /// Those of a world's and an agent's entries that tell rows apart.
    fn keys<T>(&self, [world, agent]: [T; 2]) -> impl Iterator<Item = T> + use<T> {
        [(self.all > 1).then_some(world), (self.agents > 1).then_some(agent)].into_iter().flatten()
    }

    /// Each group is a name and a size. A group with no size is one column, with no number.
    pub(super) fn header(&mut self, groups: &[(&str, Option<usize>)]) -> Result<()> {
        let mut names: Vec<String> = self.keys(["world", "agent"]).map(str::to_owned).collect();
        let integers = names.len();
        for (name, size) in [("time", None)].iter().chain(groups) {
            match size {
                Some(size) => names.extend((0..*size).map(|at| format!("{name}_{at}"))),
                None => names.push((*name).to_owned()),
            }
        }
        self.rows.as_mut().map_or(Ok(()), |rows| rows.header(&names, integers))
    }

    /// Each group has all of column 0's values first.
    pub(super) fn rows(&mut self, time: f64, groups: &[Vec<f64>]) -> Result<()> {
        let (worlds, agents, mut row) = (self.worlds.len(), self.agents, Vec::new());
        for (world, agent) in (0..worlds).flat_map(|world| (0..agents).map(move |agent| (world, agent))) {
            row.clear();
            row.extend(self.keys([(self.worlds.start + world) as f64, agent as f64]).chain([time]));
            for group in groups {
                let size = group.len() / (agents * worlds);
                row.extend(&group[(agent * worlds + world) * size..][..size]);
            }
            self.rows.as_mut().map_or(Ok(()), |rows| rows.push(&row))?;
        }
        Ok(())
    }
}
