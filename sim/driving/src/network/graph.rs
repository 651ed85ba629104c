//! The lane graph as traffic needs it: long lanes between forks, and one lane for each way through a junction.

use rollcage_roads::{Control, LaneKind, Map, Point};
use rollcage_scene::model::Vector;

/// A link between junctions that is shorter than this cannot hold a waiting car, so the two count as one. In units.
const SHORTEST_LINK: f64 = 8.0;
/// How much of two lanes that merge outside any junction counts as one, in units.
const MERGE: f64 = 12.0;
/// Bounds on the ways through a junction from one entry, and on the lanes of one.
const MOST_WAYS: usize = 32;
const LONGEST_WAY: usize = 16;

#[derive(Clone)]
pub(super) struct Strip {
    pub(super) points: Vec<Point>,
    pub(super) successors: Vec<usize>,
    pub(super) junction: Option<usize>,
    /// What is obeyed on entering it, with the number of its lights' junction and their phases.
    pub(super) control: Option<(Control, [usize; 2])>,
    /// The map that it is on.
    pub(super) map: usize,
}

impl Strip {
    pub(super) fn length(&self) -> f64 {
        self.points.windows(2).map(|pair| (pair[1].position - pair[0].position).xy().norm()).sum()
    }

    fn append(&mut self, next: &Self) {
        self.points.extend(&next.points[1..]);
        self.successors = next.successors.clone();
    }
}

/// The driving lanes of a map, and its other paved ones.
pub(super) fn strips((number, (map, offset)): (usize, &(Map, Vector)), unit: f64) -> [Vec<Strip>; 2] {
    let strip = |lane: &rollcage_roads::Lane| Strip {
        points: lane
            .points
            .iter()
            .map(|point| Point { position: point.position + offset, ..*point })
            .collect(),
        successors: lane.successors.clone(),
        junction: lane.junction,
        control: lane.control.zip(lane.junction.map(|at| [at, map.junctions[at].phases])),
        map: number,
    };
    let all: Vec<Strip> = map.lanes.iter().map(strip).collect();
    let is = |kind: LaneKind| map.lanes.iter().map(|lane| lane.kind == kind).collect::<Vec<_>>();
    let paved = all.iter().zip(is(LaneKind::Paved)).filter(|(_, is)| *is).map(|(strip, _)| strip.clone());
    let paved = paved.map(|strip| Strip { successors: Vec::new(), ..strip }).collect();

    let mut lanes = join_chains(retain(all, &is(LaneKind::Driving)));
    mark_merges(&mut lanes, map.junctions.len(), unit);
    join_junctions(&mut lanes, unit);
    [passages(lanes), paved]
}

pub(super) fn predecessors(lanes: &[Strip]) -> Vec<Vec<usize>> {
    let mut before = vec![Vec::new(); lanes.len()];
    for (at, lane) in lanes.iter().enumerate() {
        lane.successors.iter().for_each(|next| before[*next].push(at));
    }
    before
}

fn retain(lanes: Vec<Strip>, kept: &[bool]) -> Vec<Strip> {
    let numbers: Vec<usize> = kept
        .iter()
        .scan(0, |count, kept| Some(std::mem::replace(count, *count + usize::from(*kept))))
        .collect();
    let renumber = |(lane, _): (Strip, _)| {
        let successors = lane.successors.iter().filter(|next| kept[**next]).map(|next| numbers[*next]);
        Strip { successors: successors.collect(), ..lane }
    };
    lanes.into_iter().zip(kept).filter(|(_, kept)| **kept).map(renumber).collect()
}

/// Joins lanes that follow one another with no fork, merge or junction's edge between them.
fn join_chains(mut lanes: Vec<Strip>) -> Vec<Strip> {
    let (before, mut kept) = (predecessors(&lanes), vec![true; lanes.len()]);
    for at in 0..lanes.len() {
        while let (true, &[next]) = (kept[at], &lanes[at].successors[..]) {
            if next == at || before[next].len() > 1 || lanes[next].junction != lanes[at].junction {
                break;
            }
            let tail = Strip { points: std::mem::take(&mut lanes[next].points), ..lanes[next].clone() };
            lanes[at].append(&tail);
            lanes[at].control = lanes[at].control.or(tail.control);
            kept[next] = false;
        }
    }
    retain(lanes, &kept)
}

/// Where plain lanes merge, makes their ends a junction, so that cars take turns.
fn mark_merges(lanes: &mut Vec<Strip>, mut junctions: usize, unit: f64) {
    for merging in predecessors(lanes).into_iter().filter(|before| before.len() > 1) {
        let plain: Vec<usize> = merging.iter().copied().filter(|at| lanes[*at].junction.is_none()).collect();
        // Lanes that merge as they enter a junction meet it too late.
        let junction = merging.iter().find_map(|at| lanes[*at].junction).unwrap_or(junctions);
        junctions += 1;
        for at in plain {
            let (count, share) = (lanes[at].points.len(), MERGE * unit / lanes[at].length());
            if share > 0.5 || count < 4 {
                lanes[at].junction = Some(junction);
                continue;
            }
            let (cut, tail) = (count - 1 - (share * count as f64).ceil() as usize, lanes.len());
            let points = lanes[at].points[cut..].to_vec();
            let successors = std::mem::replace(&mut lanes[at].successors, vec![tail]);
            lanes[at].points.truncate(cut + 1);
            lanes.push(Strip {
                points,
                successors,
                junction: Some(junction),
                control: None,
                map: lanes[at].map,
            });
        }
    }
}

/// Gives one number to the junctions that have no room for a car between them.
fn join_junctions(lanes: &mut [Strip], unit: f64) {
    let before = predecessors(lanes);
    for at in 0..lanes.len() {
        let junction_of = |others: &[usize]| others.iter().find_map(|other| lanes[*other].junction);
        let is_short = lanes[at].junction.is_none() && lanes[at].length() < SHORTEST_LINK * unit;
        if is_short && junction_of(&lanes[at].successors).is_some() {
            lanes[at].junction = junction_of(&before[at]);
        }
    }
    let links: Vec<[usize; 2]> = (lanes.iter().enumerate())
        .flat_map(|(at, lane)| lane.successors.iter().map(move |next| [at, *next]))
        .collect();
    for [one, next] in links {
        let (kept, lost) = (lanes[one].junction, lanes[next].junction);
        if kept.is_some() && lost.is_some() && kept != lost {
            lanes.iter_mut().filter(|lane| lane.junction == lost).for_each(|lane| lane.junction = kept);
        }
    }
}

/// Replaces the lanes of junctions with one for each way through, from one plain lane to the next.
fn passages(mut lanes: Vec<Strip>) -> Vec<Strip> {
    let (count, before) = (lanes.len(), predecessors(&lanes));
    let mut kept: Vec<bool> = lanes.iter().map(|lane| lane.junction.is_none()).collect();
    for at in 0..count {
        let (entries, is_plain) = (lanes[at].successors.clone(), kept[at]);
        let add = |lanes: &mut Vec<Strip>, entry: usize| {
            let (ways, first) = (ways_from(&lanes[..count], entry), lanes.len());
            lanes.extend(ways);
            first..lanes.len()
        };
        if is_plain {
            let replace = |entry: usize| if kept[entry] { entry..entry + 1 } else { add(&mut lanes, entry) };
            lanes[at].successors = entries.into_iter().flat_map(replace).collect();
        } else if before[at].is_empty() {
            // Nothing leads here, but it is road all the same.
            add(&mut lanes, at);
        }
    }
    kept.resize(lanes.len(), true);
    retain(lanes, &kept)
}

/// The ways from one lane of a junction to each lane that leaves it, by the fewest lanes.
fn ways_from(lanes: &[Strip], entry: usize) -> Vec<Strip> {
    let (mut paths, mut seen, mut ways) = (vec![vec![entry]], vec![entry], Vec::new());
    for _ in 0..LONGEST_WAY {
        for path in std::mem::take(&mut paths) {
            let way = |successors: Vec<usize>| {
                let mut way = lanes[entry].clone();
                for at in &path[1..] {
                    way.append(&lanes[*at]);
                    way.control = way.control.or(lanes[*at].control);
                }
                Strip { successors, ..way }
            };
            let onward = &lanes[path[path.len() - 1]].successors;
            ways.extend(onward.is_empty().then(|| way(Vec::new())));
            for next in onward.iter().copied() {
                if lanes[next].junction.is_none() {
                    ways.push(way(vec![next]));
                } else if !seen.contains(&next) {
                    seen.push(next);
                    paths.push([&path[..], &[next]].concat());
                }
            }
        }
    }
    ways.truncate(MOST_WAYS);
    ways
}
