//! Culling: balls around whole carriers first, and then boxes and capsules around ever fewer geoms.

mod plan;
mod volume;

use rollcage_kernels::{Ints, Routine};
use rollcage_scene::Model;
use rollcage_scene::model::Vector;

use self::plan::Plan;
pub(super) use self::volume::{Volume, extent, smallest_block};
use super::Variation;
use super::carriers::Carriers;
use super::storage::{Rows, Shortlist, Table};
use super::vectors::{FAR, leading, map, pose_row, relative, row_frame};
use crate::contact::Pairs;
use crate::math::{Index, K, Mask, Real, Transform, Vec3, vector};

/// With this many bundles or fewer, each has its own code.
const UNROLLED: usize = 200;

pub(super) struct Broad {
    plan: Plan,
    /// By cluster: its body.
    bodies: Vec<usize>,
    /// By cluster: its centre in the world, and a plane's normal.
    centers: Rows<3>,
    normals: Rows<3>,
    /// By bundle: its clusters, and whether the first is a plane.
    bundle_clusters: Table<i32, 3>,
    bundle_reach: Table<f64, 1>,
    /// By bundle: its carriers, and the range of its tests.
    bundle_tests: Table<i32, 4>,
    /// By test: its groups, the test to skip to, and one more than its candidate or else zero.
    tests: Table<i32, 4>,
    test_reach: Table<f64, 1>,
    /// By group: the carrier's frame as its box sees it, the box's half widths and how far it reaches down.
    box_frames: Table<f64, 12>,
    box_sizes: Table<f64, 4>,
    /// By group: the centre, axis and half length of its capsule.
    capsules: Table<f64, 7>,
    /// The test that the block makes next.
    cursor: Ints,
    bundles: Shortlist,
    /// Those that are left, link by link.
    pub(super) candidates: Shortlist,
}

impl Broad {
    pub(super) fn new(
        model: &Model,
        pairs: &Pairs,
        variation: &Variation<'_>,
        carriers: &Carriers,
        routine: &mut Routine,
    ) -> Self {
        let plan = Plan::new(model, pairs, variation, carriers);
        let bounds = || plan.groups.iter().map(|group| group.bounds);
        let box_sizes = bounds().map(|bounds| {
            let half = bounds.tightest.half;
            [half.x, half.y, half.z, if half.x == FAR { FAR } else { half.z }]
        });
        let capsules = bounds().map(|bounds| {
            let (pose, half) = (bounds.capsule.pose, bounds.capsule.half);
            let (center, axis) = (pose.translation, pose.rotation * Vector::z());
            [center.x, center.y, center.z, axis.x, axis.y, axis.z, half.z]
        });
        let bundle_clusters = plan.bundles.iter().map(|bundle| {
            let [first, second] = bundle.clusters;
            [first, second, plan.clusters[first].is_plane.into()]
        });
        let bundle_tests = plan.bundles.iter().map(|bundle| {
            let [first, second] = bundle.clusters.map(|cluster| plan.clusters[cluster].carrier);
            [first, second, bundle.tests.start, bundle.tests.end]
        });
        let tests = plan.tests.iter().map(|test| {
            [test.groups[0], test.groups[1], test.skip, test.candidate.map_or(0, |candidate| candidate + 1)]
        });
        Self {
            bodies: plan.clusters.iter().map(|cluster| carriers.bodies[cluster.carrier]).collect(),
            centers: Rows::new(routine, plan.clusters.len()),
            normals: Rows::new(routine, plan.clusters.len()),
            bundle_clusters: Table::ints(routine, bundle_clusters),
            bundle_reach: Table::reals(routine, plan.bundles.iter().map(|bundle| [bundle.reach])),
            bundle_tests: Table::ints(routine, bundle_tests),
            tests: Table::ints(routine, tests),
            test_reach: Table::reals(routine, plan.tests.iter().map(|test| [test.reach])),
            box_frames: Table::reals(
                routine,
                bounds().map(|bounds| pose_row(&bounds.tightest.pose.inverse())),
            ),
            box_sizes: Table::reals(routine, box_sizes),
            capsules: Table::reals(routine, capsules),
            cursor: routine.ints(1),
            bundles: Shortlist::new(routine, plan.bundles.len()),
            candidates: Shortlist::new(routine, pairs.candidates.len()),
            plan,
        }
    }

    pub(super) fn place(&self, k: &K, bodies: &[Transform]) {
        for (number, cluster) in self.plan.clusters.iter().enumerate() {
            let (frame, bounds) = (&bodies[self.bodies[number]], &self.plan.groups[cluster.group].bounds);
            self.centers.set(k, number, frame.point(vector(&bounds.ball.0)).to_array());
            if cluster.is_plane {
                let normal = frame.rotation * vector(&(bounds.tightest.pose.rotation * Vector::z()));
                self.normals.set(k, number, normal.to_array());
            }
        }
    }

    /// Fills [`candidates`](Self::candidates).
    pub(super) fn cull(&self, k: &K, carriers: &Carriers) {
        self.bundles.clear(k);
        self.candidates.clear(k);
        if self.plan.bundles.len() <= UNROLLED {
            for (number, bundle) in self.plan.bundles.iter().enumerate() {
                let is_plane = self.plan.clusters[bundle.clusters[0]].is_plane.into();
                self.try_bundle(
                    k,
                    number.into(),
                    bundle.clusters.map(Index::from),
                    is_plane,
                    bundle.reach.into(),
                );
            }
        } else {
            k.repeat(self.plan.bundles.len(), |number| {
                let [first, second, is_plane] = self.bundle_clusters.indices(k, number);
                self.try_bundle(
                    k,
                    number,
                    [first, second],
                    is_plane.eq(1),
                    self.bundle_reach.row(k, number)[0],
                );
            });
        }
        self.bundles.each(k, |bundle, present| k.when(present, || self.descend(k, carriers, bundle)));
    }

    fn try_bundle(&self, k: &K, bundle: Index, clusters: [Index; 2], is_plane: Mask, reach: Real) {
        let [first, second] = clusters.map(|cluster| leading(&self.centers.get(k, cluster)));
        let offset = second - first;
        let keep = |near: Mask| k.when(near, || self.bundles.push(k, bundle));
        k.when(is_plane, || keep(offset.dot(leading(&self.normals.get(k, clusters[0]))).lt(reach)));
        k.when(!is_plane, || keep(offset.dot(offset).lt(reach.square())));
    }

    /// Makes a bundle's tests. The block skips what no world needs, and a world sits out what it does not.
    fn descend(&self, k: &K, carriers: &Carriers, bundle: Index) {
        let [first, second, start, end] = self.bundle_tests.indices(k, bundle);
        let frame = relative(&carriers.frame(k, first), &carriers.frame(k, second));
        let resume = k.int_cell(0);
        k.set_for_block(self.cursor, 0, start);
        k.repeat(end - start, |_| {
            let test = k.get_for_block(self.cursor, 0);
            let [first, second, skip, candidate] = self.tests.indices(k, test);
            let near = self.are_near(k, &frame, [first, second], self.test_reach.row(k, test)[0]);
            let passes = near & resume.get().le(test);
            resume.set(passes.select_int(0, resume.get().max(skip)));
            k.set_for_block(self.cursor, 0, skip);
            k.when(passes, || {
                k.set_for_block(self.cursor, 0, test + 1);
                k.when(!candidate.eq(0), || self.candidates.push(k, candidate - 1));
            });
            k.exit_when(k.get_for_block(self.cursor, 0).eq(end));
        });
    }

    /// False only if a plane separates the first group's box from the second's segment by `reach`. `frame`
    /// is the second's carrier as the first's sees it.
    fn are_near(&self, k: &K, frame: &Transform, [first, second]: [Index; 2], reach: Real) -> Mask {
        let (into_box, capsule) = (row_frame(self.box_frames.row(k, first)), self.capsules.row(k, second));
        let center = into_box.point(frame.point(leading(&capsule)));
        let (axis, length) = (into_box.rotation * (frame.rotation * leading(&capsule[3..])), capsule[6]);
        let [x, y, top, bottom] = self.box_sizes.row(k, first);

        // Any point of the segment gives a plane: the one that faces it and touches the box.
        let probe = |along: Real| {
            let along = along.clamp(-length, length);
            let point = axis.mul_add(along, center);
            let gap =
                point - Vec3::new(point.x.clamp(-x, x), point.y.clamp(-y, y), point.z.clamp(-bottom, top));
            let (square, slope) = (gap.dot(gap), gap.dot(axis));
            let clearance = square - slope.abs().mul_add(length, slope * along);
            (clearance.le(reach * square.sqrt()), along, gap, slope)
        };
        let (near, along, gap, slope) = probe(-center.dot(axis));
        // A step of Newton's method leads to a better one.
        let curvature = axis.component_mul(axis).dot(map(gap, |gap| gap.eq(0.0).select(0.0, 1.0)));
        near & probe(along - slope / (curvature + 1e-9)).0
    }
}
