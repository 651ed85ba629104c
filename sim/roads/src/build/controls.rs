//! From signals beside a road to what must be obeyed on entering a junction.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::Builder;
use crate::Control;
use crate::network::Signal;

/// A signal further than this before a junction, in m, is not the junction's.
const REACH: f64 = 60.0;
/// The most lanes that are searched for it.
const MOST_SEARCHED: usize = 256;

/// What the lights of one phase share. Phases take their turns in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Group {
    /// A controller's turn in the junction's list, if it has one there, and its position in the file.
    Controller(usize, usize),
    /// The road that they are reached by, and whether it is driven the way that `s` grows.
    Approach(usize, bool),
}

impl<'a> Builder<'a> {
    pub(super) fn add_controls(&mut self) {
        let mut predecessors = vec![Vec::new(); self.map.lanes.len()];
        for (at, lane) in self.map.lanes.iter().enumerate() {
            lane.successors.iter().for_each(|next| predecessors[*next].push(at));
        }
        let signals = self.choose_signals(&predecessors);

        let (network, mut controllers, mut turns) = (self.network, HashMap::new(), HashMap::new());
        for (at, (_, signals)) in network.controllers.iter().enumerate().rev() {
            controllers.extend(signals.iter().map(|signal| (signal, at)));
        }
        for (at, junction) in network.junctions.iter().enumerate() {
            turns.extend(junction.controllers.iter().enumerate().map(|(turn, id)| ((at, id), turn)));
        }
        let (mut groups, mut lights) = (vec![BTreeSet::new(); network.junctions.len()], Vec::new());
        for (lane, signal) in signals {
            self.map.lanes[lane].control = Some(signal.control);
            let (Control::Light(_), Some(junction)) = (signal.control, self.map.lanes[lane].junction) else {
                continue;
            };
            let approach = predecessors[lane].first().copied().unwrap_or(lane);
            let group = match controllers.get(&signal.id) {
                Some(&at) => Group::Controller(
                    *turns.get(&(junction, &network.controllers[at].0)).unwrap_or(&usize::MAX),
                    at,
                ),
                None => Group::Approach(self.map.lanes[approach].road, self.spans[approach].is_forward),
            };
            groups[junction].insert(group);
            lights.push((lane, junction, group));
        }
        let groups: Vec<Vec<Group>> = groups.into_iter().map(Vec::from_iter).collect();
        for (lane, junction, group) in lights {
            self.map.lanes[lane].control =
                Some(Control::Light(groups[junction].partition_point(|other| *other < group)));
            self.map.junctions[junction].phases = groups[junction].len();
        }
    }

    /// The signal of each entry that has one. A light comes before a stop sign, and that before one to give way;
    /// of two alike, one on the connecting road comes first.
    fn choose_signals(&mut self, predecessors: &[Vec<usize>]) -> BTreeMap<usize, &'a Signal> {
        let (mut chosen, mut used, mut idle) = (BTreeMap::new(), HashSet::new(), Vec::new());
        for (at, road) in self.network.roads.iter().enumerate() {
            for signal in &road.signals {
                let strength = match signal.control {
                    Control::Light(_) => 2,
                    Control::Stop => 1,
                    Control::Yield => 0,
                };
                let rank = (strength, road.junction.is_some());
                let lanes = self.addressed(at, signal);
                let entries: Vec<usize> =
                    lanes.into_iter().flat_map(|lane| self.entries(lane, signal.s, predecessors)).collect();
                if matches!(signal.control, Control::Light(_)) {
                    if entries.is_empty() { idle.push(signal) } else { used.extend([&signal.id]) }
                }
                for entry in entries {
                    let best = chosen.entry(entry).or_insert((rank, signal));
                    if rank > best.0 {
                        *best = (rank, signal);
                    }
                }
            }
        }
        // A light may hold only through the references to it.
        for light in idle.into_iter().filter(|light| used.insert(&light.id)) {
            self.warn(
                &light.origin,
                "this light is at the way into no junction, and is passed over".to_owned(),
            );
        }
        chosen.into_iter().map(|(lane, (_, signal))| (lane, signal)).collect()
    }

    /// The driving lanes that a signal stands at and is for.
    fn addressed(&self, road: usize, signal: &Signal) -> Vec<usize> {
        let lanes = &self.map.lanes;
        let [first, end] = [road, road + 1].map(|road| lanes.partition_point(|lane| lane.road < road));
        let is_valid = |id: i32| {
            signal.validity.is_empty()
                || signal.validity.iter().any(|[least, most]| (*least..=*most).contains(&id))
        };
        let mut found: Vec<usize> =
            (first..end).filter(|lane| self.is_driving(*lane) && is_valid(lanes[*lane].id)).collect();
        // Where the orientation and the lanes that are named disagree, the lanes hold.
        let faces = |lane: &usize| {
            signal.is_forward.is_none_or(|is_forward| is_forward == self.spans[*lane].is_forward)
        };
        if signal.validity.is_empty() || found.iter().any(faces) {
            found.retain(faces);
        }
        let away = |lane: &usize| {
            (self.spans[*lane].range[0] - signal.s).max(signal.s - self.spans[*lane].range[1]).max(0.0)
        };
        let nearest = found.iter().map(away).fold(f64::INFINITY, f64::min);
        found.retain(|lane| away(lane) <= nearest + 1e-6);
        found
    }

    /// The lanes by which a junction is entered: those ahead of `s` on a lane outside one, or those that lead to
    /// a lane within one.
    fn entries(&self, start: usize, s: f64, predecessors: &[Vec<usize>]) -> Vec<usize> {
        let (lanes, span) = (&self.map.lanes, self.spans[start]);
        let junction = lanes[start].junction;
        let rest = if span.is_forward { span.range[1] - s } else { s - span.range[0] };
        // Each lane that is yet to be looked at, and the distance to its end.
        let (mut open, mut seen, mut entries) = (vec![(start, rest)], HashSet::from([start]), Vec::new());
        while let Some((lane, distance)) = open.pop().filter(|_| seen.len() <= MOST_SEARCHED) {
            if junction.is_some() {
                let (within, outside): (Vec<usize>, Vec<usize>) =
                    predecessors[lane].iter().partition(|before| lanes[**before].junction == junction);
                entries.extend((within.is_empty() || !outside.is_empty()).then_some(lane));
                open.extend(
                    within.into_iter().filter(|before| seen.insert(*before)).map(|before| (before, 0.0)),
                );
            } else if lanes[lane].junction.is_some() {
                entries.push(lane);
            } else if distance <= REACH {
                let length = |lane: usize| self.spans[lane].range[1] - self.spans[lane].range[0];
                let ahead = lanes[lane].successors.iter().filter(|next| seen.insert(**next));
                open.extend(ahead.map(|next| (*next, distance + length(*next))));
            }
        }
        entries
    }
}
