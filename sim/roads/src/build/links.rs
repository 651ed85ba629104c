//! Which lane leads to which.

use std::collections::{BTreeSet, HashMap, HashSet};

use rollcage_scene::Origin;
use rollcage_scene::model::Vector;

use super::Builder;
use crate::LaneKind;
use crate::network::{Connection, Lane, Link};

/// Lanes whose ends are further apart than this, in m, are not joined though the file links them.
const LONGEST_LINK: f64 = 1.0;
/// Lanes whose ends are nearer than this, in m, are joined though the file links only their roads.
const MEETING: f64 = 0.25;
/// A lane that is shorter than this, in m, has no direction to speak of.
const STUB: f64 = 0.05;
/// The most stubs that a link is followed through.
const MOST_STUBS: usize = 256;

/// An end of a lane section.
#[derive(Clone, Copy)]
struct Mouth {
    road: usize,
    section: usize,
    end: usize,
}

/// An end of a driving lane of the map.
#[derive(Clone, Copy)]
struct Tip {
    lane: usize,
    /// Whether traffic leaves the lane here.
    is_exit: bool,
    position: Vector,
}

/// What linking has to remember.
struct Links<'a> {
    /// The position of each road, by its id.
    roads: HashMap<&'a str, usize>,
    /// The pairs of lanes that have had a warning. Most links are written from both sides.
    refused: HashSet<[usize; 2]>,
}

impl<'a> Builder<'a> {
    pub(super) fn link(&mut self) {
        let network = self.network;
        let roads = network.roads.iter().enumerate().map(|(at, road)| (&*road.id, at)).collect();
        let links = &mut Links { roads, refused: HashSet::new() };
        for (at, road) in network.roads.iter().enumerate() {
            for section in 1..road.sections.len() {
                let before = Mouth { road: at, section: section - 1, end: 1 };
                let after = Mouth { road: at, section, end: 0 };
                self.follow(links, before, after);
                self.follow(links, after, before);
            }
            (0..2).for_each(|end| self.link_road(links, at, end));
        }
        for junction in &network.junctions {
            junction.connections.iter().for_each(|connection| self.connect(links, &junction.id, connection));
        }
        for lane in &mut self.map.lanes {
            lane.successors.sort_unstable();
            lane.successors.dedup();
        }
    }

    fn link_road(&mut self, links: &mut Links<'_>, at: usize, end: usize) {
        let road = &self.network.roads[at];
        let (noun, id) = match &road.links[end] {
            Some(Link::Road(id, contact)) => match links.roads.get(&**id) {
                Some(&other) => {
                    let (own, other) = self.nearest_ends((at, Some(end)), (other, *contact));
                    return self.follow(links, own, other);
                }
                None => ("road", id),
            },
            Some(Link::Junction(id)) if !self.junctions.contains_key(&**id) => ("junction", id),
            _ => return,
        };
        let link = ["predecessor", "successor"][end];
        self.warn(
            &road.origin,
            format!("its {link} is {noun} {id:.40}, which does not exist; the link is dropped"),
        );
    }

    fn connect(&mut self, links: &mut Links<'_>, junction: &str, connection: &Connection) {
        let [incoming, onward] = match connection.roads.each_ref().map(|id| links.roads.get(&**id).ok_or(id))
        {
            [Ok(incoming), Ok(onward)] => [*incoming, *onward],
            [Err(id), _] | [_, Err(id)] => {
                let message = format!(
                    "junction {junction:.40} connects road {id:.40}, which does not exist; the link is dropped"
                );
                return self.warn(&connection.origin, message);
            }
        };
        let is_here = |link: &Option<Link>| matches!(link, Some(Link::Junction(id)) if id == junction);
        let [start, end] = self.network.roads[incoming].links.each_ref().map(is_here);
        let contact = (start != end).then_some(end.into());
        let (from, to) = self.nearest_ends((incoming, contact), (onward, connection.contact));
        for [own, other] in &connection.lanes {
            self.join(links, &connection.origin, [(from, *own), (to, *other)]);
        }
        if connection.lanes.is_empty() {
            self.lanes_at(from).iter().for_each(|lane| self.meet(from, lane.id, to));
        }
    }

    /// The ends at which two roads meet. Where one is not given, it is the nearer.
    fn nearest_ends(&self, first: (usize, Option<usize>), second: (usize, Option<usize>)) -> (Mouth, Mouth) {
        let roads = &self.network.roads;
        let [first, second] = [first, second].map(|(road, given)| {
            let mouth = |end: usize| Mouth { road, section: end * (roads[road].sections.len() - 1), end };
            [0, 1].map(|end| mouth(given.unwrap_or(end)))
        });
        let position = |mouth: Mouth| roads[mouth.road].end(mouth.end).position;
        let gap = |(a, b): &(Mouth, Mouth)| match (a.road, a.end) == (b.road, b.end) {
            true => f64::INFINITY,
            false => (position(*a) - position(*b)).norm(),
        };
        let pairs = first.into_iter().flat_map(|a| second.map(|b| (a, b)));
        pairs.min_by(|a, b| gap(a).total_cmp(&gap(b))).expect("there are four pairs")
    }

    fn lanes_at(&self, mouth: Mouth) -> &'a [Lane] {
        &self.network.roads[mouth.road].sections[mouth.section].lanes
    }

    /// Follows the links of the driving lanes at one mouth into another.
    fn follow(&mut self, links: &mut Links<'_>, from: Mouth, to: Mouth) {
        let origin = &self.network.roads[from.road].origin;
        for lane in self.lanes_at(from).iter().filter(|lane| lane.kind == LaneKind::Driving) {
            for other in lane.links[from.end].iter() {
                self.join(links, origin, [(from, lane.id), (to, *other)]);
            }
            if lane.links[from.end].is_empty() {
                self.meet(from, lane.id, to);
            }
        }
    }

    fn tip(&self, mouth: Mouth, id: i32) -> Option<Tip> {
        let lane = self.ends.get(&(mouth.road, mouth.section, id))?[mouth.end]?;
        let (is_exit, points) =
            (self.spans[lane].is_forward == (mouth.end == 1), &self.map.lanes[lane].points);
        Some(Tip { lane, is_exit, position: points[if is_exit { points.len() - 1 } else { 0 }].position })
    }

    fn add_link(&mut self, a: Tip, b: Tip) {
        let (from, to) = if a.is_exit { (a, b) } else { (b, a) };
        self.map.lanes[from.lane].successors.push(to.lane);
    }

    /// Joins a lane to those at another mouth that it meets.
    fn meet(&mut self, from: Mouth, id: i32, to: Mouth) {
        let Some(own) = self.tip(from, id) else { return };
        for lane in self.lanes_at(to) {
            if let Some(other) = self.tip(to, lane.id)
                && other.is_exit != own.is_exit
                && (other.position - own.position).norm() < MEETING
            {
                self.add_link(own, other);
            }
        }
    }

    /// Joins two lanes that the file links, if both can be driven there.
    fn join(&mut self, links: &mut Links<'_>, origin: &Origin, lanes: [(Mouth, i32); 2]) {
        let is_missing =
            |(mouth, id): &&(Mouth, i32)| !self.ends.contains_key(&(mouth.road, mouth.section, *id));
        let roads = &self.network.roads;
        let name = |(mouth, id): &(Mouth, i32)| format!("lane {id} of road {:.40}", roads[mouth.road].id);
        let fault = if let Some(missing) = lanes.iter().find(is_missing) {
            format!("{} does not exist there", name(missing))
        } else {
            let [Some(a), Some(b)] = lanes.map(|(mouth, id)| self.tip(mouth, id)) else { return };
            let gap = (a.position - b.position).norm();
            if a.is_exit != b.is_exit && gap <= LONGEST_LINK {
                return self.add_link(a, b);
            }
            if !links.refused.insert([a.lane.min(b.lane), a.lane.max(b.lane)]) {
                return;
            }
            if gap > LONGEST_LINK {
                format!("their ends are {gap:.2} m apart")
            } else {
                "they go opposite ways".to_owned()
            }
        };
        self.warn(
            origin,
            format!("the link of {} to {} is dropped: {fault}", name(&lanes[0]), name(&lanes[1])),
        );
    }

    /// Takes out the lanes that have next to no length. Links lead through them.
    pub(super) fn remove_stubs(&mut self) {
        let (lanes, mut kept) = (&mut self.map.lanes, 0..);
        let places: Vec<Option<usize>> =
            lanes.iter().map(|lane| if lane.length() < STUB { None } else { kept.next() }).collect();
        let onward = |lane: usize| {
            let (mut found, mut open, mut stubs) = (BTreeSet::new(), vec![lane], HashSet::new());
            while let Some(lane) = open.pop() {
                for next in &lanes[lane].successors {
                    match places[*next] {
                        Some(place) => drop(found.insert(place)),
                        None if stubs.len() < MOST_STUBS && stubs.insert(*next) => open.push(*next),
                        None => {}
                    }
                }
            }
            Vec::from_iter(found)
        };
        let successors: Vec<_> =
            (0..lanes.len()).filter(|lane| places[*lane].is_some()).map(onward).collect();

        let all = std::mem::take(lanes).into_iter().zip(std::mem::take(&mut self.spans)).zip(&places);
        (*lanes, self.spans) = all.filter_map(|(both, place)| place.map(|_| both)).unzip();
        for (lane, successors) in lanes.iter_mut().zip(successors) {
            (lane.successors, lane.beside) = (successors, lane.beside.map(|other| places[other?]));
        }
    }
}
