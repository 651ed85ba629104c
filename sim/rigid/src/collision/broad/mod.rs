//! Culling: capsules around whole carriers first, and then boxes and capsules around ever fewer geoms.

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
use super::vectors::{FAR, identity, leading, map, pose_row, relative, row_frame};
use crate::contact::Pairs;
use crate::math::{Index, K, Mask, Real, Transform, Vec3, vector};

/// With this many bundles or fewer, each has its own code.
const UNROLLED: usize = 160;

/// So many bundles are tested before any is acted on, so that a wrongly guessed branch waits for none.
const BATCH: usize = 5;

pub(super) struct Broad {
    plan: Plan,
    /// By cluster: its body.
    bodies: Vec<usize>,
    /// By cluster: its [`Segment`].
    segments: Rows<6>,
    lengths: Table<f64, 1>,
    /// By bundle: its clusters, and whether the first is a plane.
    bundle_clusters: Table<i32, 3>,
    bundle_reach: Table<f64, 1>,
    /// By bundle: its carriers, the range of its tests, and one more than its candidate or else zero.
    bundle_tests: Table<i32, 5>,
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
            [
                first,
                second,
                bundle.tests.start,
                bundle.tests.end,
                bundle.candidate.map_or(0, |candidate| candidate + 1),
            ]
        });
        let tests = plan.tests.iter().map(|test| {
            [test.groups[0], test.groups[1], test.skip, test.candidate.map_or(0, |candidate| candidate + 1)]
        });
        Self {
            bodies: plan.clusters.iter().map(|cluster| carriers.bodies[cluster.carrier]).collect(),
            segments: Rows::new(routine, plan.clusters.len()),
            lengths: Table::reals(
                routine,
                plan.clusters.iter().map(|cluster| [plan.groups[cluster.group].bounds.capsule.half.z]),
            ),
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
        for (number, body) in self.bodies.iter().enumerate() {
            let Segment { center, axis, .. } = self.segment(number, &bodies[*body]);
            self.segments.set(k, number, [center.x, center.y, center.z, axis.x, axis.y, axis.z]);
        }
    }

    /// The axis of a cluster's capsule, with its carrier at `frame`.
    fn segment(&self, cluster: usize, frame: &Transform) -> Segment {
        let capsule = self.plan.groups[self.plan.clusters[cluster].group].bounds.capsule;
        let axis = frame.rotation * vector(&(capsule.pose.rotation * Vector::z()));
        Segment {
            center: frame.point(vector(&capsule.pose.translation.vector)),
            axis,
            length: capsule.half.z.into(),
        }
    }

    /// Fills [`candidates`](Self::candidates).
    pub(super) fn cull(&self, k: &K, carriers: &Carriers) {
        self.bundles.clear(k);
        self.candidates.clear(k);
        if self.plan.bundles.len() <= UNROLLED {
            self.try_each_bundle(k);
        } else {
            k.repeat(self.plan.bundles.len(), |number| self.try_bundle(k, number));
        }
        self.bundles.each(k, |bundle, present| {
            let [.., candidate] = self.bundle_tests.indices(k, bundle);
            k.when(present & candidate.eq(0), || self.descend(k, carriers, bundle));
            k.when(present & !candidate.eq(0), || self.candidates.push(k, candidate - 1));
        });
    }

    fn try_each_bundle(&self, k: &K) {
        let segment = |cluster: usize| {
            let fixed = self.segment(cluster, &identity());
            if self.bodies[cluster] == 0 {
                fixed
            } else {
                Segment::of(self.segments.get(k, cluster), fixed.length)
            }
        };
        for (batch, bundles) in self.plan.bundles.chunks(BATCH).enumerate() {
            let near = bundles.iter().map(|bundle| {
                let ([first, second], reach) = (bundle.clusters.map(segment), bundle.reach.into());
                let is_plane = self.plan.clusters[bundle.clusters[0]].is_plane;
                if is_plane { second.is_near_plane(&first, reach) } else { first.is_near(&second, reach) }
            });
            for (place, near) in near.collect::<Vec<_>>().into_iter().enumerate() {
                k.when(near, || self.bundles.push(k, batch * BATCH + place));
            }
        }
    }

    fn try_bundle(&self, k: &K, bundle: Index) {
        let ([first, second, is_plane], [reach]) =
            (self.bundle_clusters.indices(k, bundle), self.bundle_reach.row(k, bundle));
        let segments = || {
            [first, second]
                .map(|cluster| Segment::of(self.segments.get(k, cluster), self.lengths.row(k, cluster)[0]))
        };
        let keep = |near: Mask| k.when(near, || self.bundles.push(k, bundle));
        k.when(is_plane.eq(1), || {
            let [plane, segment] = segments();
            keep(segment.is_near_plane(&plane, reach));
        });
        k.when(is_plane.eq(0), || {
            let [first, second] = segments();
            let offset = second.center - first.center;
            k.when(offset.dot(offset).lt((reach + first.length + second.length).square()), || {
                keep(first.is_near(&second, reach))
            });
        });
    }

    /// Makes a bundle's tests. The block skips what no world needs, and a world sits out what it does not.
    fn descend(&self, k: &K, carriers: &Carriers, bundle: Index) {
        let [first, second, start, end, _] = self.bundle_tests.indices(k, bundle);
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

/// The axis of a capsule in the world, or a plane's normal.
struct Segment {
    center: Vec3,
    axis: Vec3,
    /// Half of it.
    length: Real,
}

impl Segment {
    fn of(row: [Real; 6], length: Real) -> Self {
        Self { center: leading(&row), axis: leading(&row[3..]), length }
    }

    fn is_near(&self, other: &Self, reach: Real) -> Mask {
        let (offset, cosine) = (other.center - self.center, self.axis.dot(other.axis));
        let (ahead, behind) = (self.axis.dot(offset), other.axis.dot(offset));
        let within = |along: Real, length: Real| {
            if length.constant() == Some(0.0) { length } else { along.clamp(-length, length) }
        };
        let own =
            within(cosine.mul_add(-behind, ahead) / cosine.mul_add(-cosine, 1.0).max(1e-6), self.length);
        let theirs = within(cosine.mul_add(own, -behind), other.length);
        let own = within(cosine.mul_add(theirs, ahead), self.length);
        let gap = self.axis.mul_add(-own, other.axis.mul_add(theirs, offset));
        gap.dot(gap).lt(reach.square())
    }

    fn is_near_plane(&self, plane: &Self, reach: Real) -> Mask {
        (self.center - plane.center).dot(plane.axis).lt(self
            .axis
            .dot(plane.axis)
            .abs()
            .mul_add(self.length, reach))
    }
}
