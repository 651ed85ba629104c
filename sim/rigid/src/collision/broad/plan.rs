//! The tests that culling makes, laid out so that one which fails drops all that follow from it.

use std::collections::BTreeMap;
use std::ops::Range;

use rollcage_scene::Model;
use rollcage_scene::model::Shape;

use super::UNROLLED;
use super::volume::{Ball, Bounds, balls, extent};
use crate::collision::Variation;
use crate::collision::carriers::Carriers;
use crate::contact::Pairs;

/// A group of this many geoms or fewer divides into single geoms, and a larger one into halves.
const FEW: usize = 3;

/// The share of their size by which bounds are widened against rounding.
const SLACK: f64 = 1e-5;
const ROUGH: f64 = 4e-3;

/// Some geoms of one carrier.
pub(super) struct Group {
    pub(super) bounds: Bounds,
    /// In order.
    geoms: Vec<usize>,
    parts: Vec<usize>,
}

/// Geoms of one carrier that are culled together. A plane is always alone.
pub(super) struct Cluster {
    pub(super) carrier: usize,
    pub(super) group: usize,
    pub(super) is_plane: bool,
}

/// Two clusters that have candidates between them, the larger first.
pub(super) struct Bundle {
    pub(super) clusters: [usize; 2],
    /// How near the axes of their capsules must be, or the second's axis to the plane, in m.
    pub(super) reach: f64,
    /// The candidate that passes with it, if there is nothing more to test.
    pub(super) candidate: Option<usize>,
    pub(super) tests: Range<usize>,
}

/// Whether the tightest bounds of one group are near the capsule of another.
pub(super) struct Test {
    pub(super) groups: [usize; 2],
    /// How near their cores must be, in m.
    pub(super) reach: f64,
    /// The next test if this one fails.
    pub(super) skip: usize,
    /// The candidate that passes with it, if the groups are single geoms.
    pub(super) candidate: Option<usize>,
}

#[derive(Default)]
pub(super) struct Plan {
    pub(super) groups: Vec<Group>,
    pub(super) clusters: Vec<Cluster>,
    /// Link by link.
    pub(super) bundles: Vec<Bundle>,
    pub(super) tests: Vec<Test>,
}

/// A candidate, with its geoms in the order of its bundle's clusters.
#[derive(Clone, Copy)]
struct Item {
    candidate: usize,
    geoms: [usize; 2],
    margin: f64,
}

impl Plan {
    pub(super) fn new(model: &Model, pairs: &Pairs, variation: &Variation<'_>, carriers: &Carriers) -> Self {
        let mut plan = Self::default();
        let cluster_of = plan.add_clusters(model, variation, carriers, pairs.candidates.len() <= UNROLLED);
        for link in &pairs.links {
            let mut bundles: BTreeMap<[usize; 2], Vec<Item>> = BTreeMap::new();
            for candidate in link.candidates.clone() {
                let mut geoms = pairs.candidates[candidate].geoms;
                let rank =
                    |geom: usize| (plan.radius(plan.clusters[cluster_of[geom]].group), cluster_of[geom]);
                if rank(geoms[0]) < rank(geoms[1]) {
                    geoms.reverse();
                }
                let item = Item { candidate, geoms, margin: pairs.candidates[candidate].surface.margin };
                bundles.entry(geoms.map(|geom| cluster_of[geom])).or_default().push(item);
            }
            bundles.into_iter().for_each(|(clusters, items)| plan.add_bundle(clusters, &items));
        }
        plan
    }

    fn radius(&self, group: usize) -> f64 {
        self.groups[group].bounds.ball.1
    }

    /// Returns the cluster of each geom. In a model that `is_small`, a sphere or capsule is a cluster by itself,
    /// since its bundles' tests are exact.
    fn add_clusters(
        &mut self,
        model: &Model,
        variation: &Variation<'_>,
        carriers: &Carriers,
        is_small: bool,
    ) -> Vec<usize> {
        let mut members: BTreeMap<(usize, Option<usize>), Vec<usize>> = BTreeMap::new();
        let mut shapes = vec![Vec::new(); model.geoms.len()];
        for (number, geom) in model.geoms.iter().enumerate() {
            let Some(mount) = carriers.mounts[number] else { continue };
            let greatest = variation.sizes.get(number).and_then(|size| Some(size.as_ref()?.1));
            let place = |(center, radius): Ball| {
                (mount.pose.rotation * center + mount.pose.translation.vector, radius)
            };
            shapes[number] = balls(model, geom, greatest).into_iter().map(place).collect();
            let is_alone = geom.shape == Shape::Plane
                || is_small && matches!(geom.shape, Shape::Sphere | Shape::Capsule);
            members.entry((mount.carrier, is_alone.then_some(number))).or_default().push(number);
        }
        let mut cluster_of = vec![0; model.geoms.len()];
        for ((carrier, _), geoms) in members {
            let is_plane = model.geoms[geoms[0]].shape == Shape::Plane;
            geoms.iter().for_each(|geom| cluster_of[*geom] = self.clusters.len());
            let group = self.add_group(geoms, &shapes, carriers);
            self.clusters.push(Cluster { carrier, group, is_plane });
        }
        cluster_of
    }

    fn add_group(&mut self, mut geoms: Vec<usize>, shapes: &[Vec<Ball>], carriers: &Carriers) -> usize {
        let pose = carriers.mount(geoms[0]).pose;
        let all: Vec<Ball> = geoms.iter().flat_map(|geom| &shapes[*geom]).copied().collect();
        let bounds =
            if all.is_empty() { Bounds::of_plane(pose) } else { Bounds::around(&all, pose.rotation) };
        let parts = match geoms.len() {
            1 => Vec::new(),
            2..=FEW => geoms.iter().map(|geom| vec![*geom]).collect(),
            _ => halves(&geoms, shapes).into(),
        };
        let parts = parts.into_iter().map(|part| self.add_group(part, shapes, carriers)).collect();
        geoms.sort_unstable();
        self.groups.push(Group { bounds, geoms, parts });
        self.groups.len() - 1
    }

    fn add_bundle(&mut self, clusters: [usize; 2], items: &[Item]) {
        let (groups, first) = (clusters.map(|cluster| self.clusters[cluster].group), self.tests.len());
        let [larger, smaller] = groups.map(|group| self.groups[group].bounds);
        let reach = larger.capsule.radius + smaller.capsule.radius + widest_margin(items);
        // The nearest points of two axes that are almost parallel are found only roughly.
        let reach = reach + ROUGH * smaller.ball.1;
        self.add_tests(groups, items);

        // The first test is left out where it would only repeat the bundle's own.
        let is_capsule = larger.tightest.radius > 0.0 || self.clusters[clusters[0]].is_plane;
        let is_repeat =
            is_capsule && self.tests[first].groups == groups && self.tests[first].skip == self.tests.len();
        let candidate = self.tests[first].candidate.filter(|_| is_repeat);
        let tests = first + usize::from(is_repeat)..self.tests.len();
        self.bundles.push(Bundle { clusters, reach, candidate, tests });
    }

    fn add_tests(&mut self, mut groups: [usize; 2], items: &[Item]) {
        let holds = |plan: &Self, group: usize, side: usize, item: &Item| {
            plan.groups[group].geoms.binary_search(&item.geoms[side]).is_ok()
        };
        for (side, group) in groups.iter_mut().enumerate() {
            while let Some(part) = self.groups[*group]
                .parts
                .iter()
                .find(|part| items.iter().all(|item| holds(self, **part, side, item)))
            {
                *group = *part;
            }
        }
        let [first, second] = groups.map(|group| &self.groups[group]);
        let reach = first.bounds.tightest.radius
            + second.bounds.capsule.radius
            + widest_margin(items)
            + SLACK * second.bounds.ball.1;
        let size = |group: &Group| if group.parts.is_empty() { -1.0 } else { group.bounds.ball.1 };
        let side = usize::from(size(second) > size(first));
        let parts = [first, second][side].parts.clone();
        if parts.is_empty() {
            for item in items {
                self.tests.push(Test {
                    groups,
                    reach,
                    skip: self.tests.len() + 1,
                    candidate: Some(item.candidate),
                });
            }
            return;
        }
        let test = self.tests.len();
        self.tests.push(Test { groups, reach, skip: 0, candidate: None });
        for part in parts {
            let own: Vec<Item> = items.iter().filter(|item| holds(self, part, side, item)).copied().collect();
            if !own.is_empty() {
                groups[side] = part;
                self.add_tests(groups, &own);
            }
        }
        self.tests[test].skip = self.tests.len();
    }
}

fn widest_margin(items: &[Item]) -> f64 {
    items.iter().map(|item| item.margin).fold(0.0, f64::max)
}

/// Divides geoms across the axis and at the place that give the smallest boxes, each counted once for
/// every geom in it.
fn halves(geoms: &[usize], shapes: &[Vec<Ball>]) -> [Vec<usize>; 2] {
    let mut boxes: Vec<_> = geoms.iter().map(|geom| (*geom, extent(shapes[*geom].iter().copied()))).collect();
    let mut best = (f64::INFINITY, [geoms[..1].to_vec(), geoms[1..].to_vec()]);
    for axis in 0..3 {
        boxes.sort_by(|(_, a), (_, b)| (a.0[axis] + a.1[axis]).total_cmp(&(b.0[axis] + b.1[axis])));
        let step = geoms.len().div_ceil(8);
        for cut in (step..geoms.len()).step_by(step) {
            let sides = <[_; 2]>::from(boxes.split_at(cut));
            let cost = sides.map(|side| {
                let (low, high) =
                    extent(side.iter().flat_map(|(_, (low, high))| [(*low, 0.0), (*high, 0.0)]));
                (high - low).norm_squared() * side.len() as f64
            });
            if cost[0] + cost[1] < best.0 {
                best = (cost[0] + cost[1], sides.map(|side| side.iter().map(|(geom, _)| *geom).collect()));
            }
        }
    }
    best.1
}
