//! Roads as OpenDRIVE describes them, which is also how the generators do.
//!
//! `s` is the distance along a road's reference line, and `t` that to its left, in m. A pair of ends is the
//! start and then the end.

use std::rc::Rc;

use rollcage_scene::Origin;

use crate::curve::{Cubic, Piece, Place};
use crate::{Control, LaneKind};

/// Records that each hold from their `s` to the next one's.
#[derive(Clone, Debug)]
pub(crate) struct Records<T>(Rc<[(f64, T)]>);

impl<T> Default for Records<T> {
    fn default() -> Self {
        Self(Rc::default())
    }
}

impl<T> FromIterator<(f64, T)> for Records<T> {
    fn from_iter<I: IntoIterator<Item = (f64, T)>>(records: I) -> Self {
        let mut records: Vec<_> = records.into_iter().collect();
        records.sort_by(|a, b| (a.0 + 0.0).total_cmp(&(b.0 + 0.0)));
        Self(records.into())
    }
}

impl<T> Records<T> {
    pub(crate) fn constant(value: T) -> Self {
        Self([(0.0, value)].into())
    }

    pub(crate) fn all(&self) -> &[(f64, T)] {
        &self.0
    }

    /// How many start at or before `s`.
    pub(crate) fn begun(&self, s: f64) -> usize {
        self.0.partition_point(|(start, _)| *start <= s)
    }

    pub(crate) fn at(&self, s: f64) -> Option<&T> {
        Some(&self.0[self.begun(s).checked_sub(1)?].1)
    }

    /// The one that holds at `s`, or else the first.
    fn nearest(&self, s: f64) -> Option<&(f64, T)> {
        self.0.get(self.begun(s).saturating_sub(1))
    }
}

impl Records<Cubic> {
    /// The value at `s` of the record that holds at `within`. The two differ at the ends of a section.
    pub(crate) fn value(&self, s: f64, within: f64) -> f64 {
        self.nearest(within).map_or(0.0, |(start, cubic)| cubic.at((s - start).max(0.0)))
    }
}

impl Records<Piece> {
    /// Pieces that follow one another from zero.
    pub(crate) fn chain(pieces: impl IntoIterator<Item = Piece>) -> Self {
        let placed = pieces.into_iter().scan(0.0, |s, piece| {
            let start = *s;
            *s += piece.length;
            Some((start, piece))
        });
        placed.collect()
    }

    pub(crate) fn length(&self) -> f64 {
        self.0.last().map_or(0.0, |(start, piece)| start + piece.length)
    }

    pub(crate) fn place(&self, s: f64) -> Place {
        self.nearest(s).map(|(start, piece)| piece.at(s - start)).unwrap_or_default()
    }
}

#[derive(Default)]
pub(crate) struct Network {
    pub(crate) origin: Origin,
    pub(crate) roads: Vec<Road>,
    pub(crate) junctions: Vec<Junction>,
    /// The id of each controller, and those of the signals that it switches together.
    pub(crate) controllers: Vec<(String, Vec<String>)>,
    pub(crate) warnings: Vec<String>,
}

#[derive(Default)]
pub(crate) struct Road {
    pub(crate) id: String,
    pub(crate) origin: Origin,
    /// In m.
    pub(crate) length: f64,
    /// The id of the junction that it is in.
    pub(crate) junction: Option<String>,
    pub(crate) links: [Option<Link>; 2],
    pub(crate) line: Records<Piece>,
    pub(crate) elevation: Records<Cubic>,
    /// The `t` from which the lanes spread.
    pub(crate) offset: Records<Cubic>,
    /// In m/s.
    pub(crate) limits: Records<Option<f64>>,
    /// In order of `s`.
    pub(crate) sections: Vec<Section>,
    pub(crate) signals: Vec<Signal>,
}

impl Road {
    pub(crate) fn end(&self, end: usize) -> Place {
        self.line.place(if end == 0 { 0.0 } else { self.length })
    }
}

/// What lies beyond an end of a road.
pub(crate) enum Link {
    /// Its id, and which of its ends, if that is given.
    Road(String, Option<usize>),
    Junction(String),
}

#[derive(Clone, Default)]
pub(crate) struct Section {
    pub(crate) s: f64,
    /// From left to right, so with falling ids. The centre lane is not among them.
    pub(crate) lanes: Vec<Lane>,
    /// Those of the centre lane.
    pub(crate) marks: Records<Mark>,
}

/// Its records count `s` from the start of the road.
#[derive(Clone)]
pub(crate) struct Lane {
    pub(crate) id: i32,
    pub(crate) kind: LaneKind,
    /// Whether traffic goes the way that `s` grows.
    pub(crate) is_forward: bool,
    pub(crate) widths: Records<Cubic>,
    /// Whether those give the place of its outer edge instead.
    pub(crate) has_borders: bool,
    /// The ids of the lanes beyond each end. Without any, it joins those that it meets.
    pub(crate) links: [Rc<[i32]>; 2],
    /// In m/s. They take the place of the road's.
    pub(crate) limits: Records<Option<f64>>,
    /// On its outer edge.
    pub(crate) marks: Records<Mark>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Mark {
    /// Whether each line is broken: from the inside out, or on the centre lane from left to right.
    pub(crate) lines: &'static [bool],
    /// Of each line, in m.
    pub(crate) width: f64,
    pub(crate) is_yellow: bool,
}

pub(crate) struct Signal {
    pub(crate) id: String,
    pub(crate) origin: Origin,
    pub(crate) s: f64,
    /// A light's phase is not yet known.
    pub(crate) control: Control,
    /// Whether it is for the traffic that goes the way that `s` grows, unless it is for both.
    pub(crate) is_forward: Option<bool>,
    /// The least and greatest id of each range of lanes that it is for. Without any, it is for all.
    pub(crate) validity: Vec<[i32; 2]>,
}

#[derive(Default)]
pub(crate) struct Junction {
    pub(crate) id: String,
    /// Whether its roads meet with no road between them.
    pub(crate) is_direct: bool,
    pub(crate) connections: Vec<Connection>,
    /// Their ids, in the order of their turns.
    pub(crate) controllers: Vec<String>,
}

pub(crate) struct Connection {
    pub(crate) origin: Origin,
    /// The ids of the incoming road, and of the one that it leads to.
    pub(crate) roads: [String; 2],
    /// Which end of the second, if that is given.
    pub(crate) contact: Option<usize>,
    /// Pairs of ids, of a lane of each. Without any, lanes join those that they meet.
    pub(crate) lanes: Vec<[i32; 2]>,
}
