//! The tables of all the grounds, and each world's walk through the triangles near a solid.

use rollcage_kernels::{Cell, Routine, Trace};
use rollcage_scene::Model;

use super::bends::bends;
use super::ground::{Ground, Lookup, spacing};
use super::tops::{SIZES, tops};
use crate::collision::carriers::Carriers;
use crate::collision::storage::{Int, Table, VectorCell};
use crate::collision::vectors::{abs, leading, zip};
use crate::math::{Index, K, Mask, Real, Vec3};

pub(super) struct Grounds {
    /// By geom: its first triangle and their count, its first height or node, and its columns or its nodes.
    ranges: Table<i32, 4>,
    /// By geom: a field's half extents, the widths of its cells, its last cell each way, and its base.
    grids: Table<f64, 7>,
    heights: Table<f64, 1>,
    /// By geom: where its [`tops`] begin, and how many there are of each size.
    top_ranges: Table<i32, 2>,
    tops: Table<f64, 1>,
    /// By node: its centre and half widths.
    boxes: Table<f64, 6>,
    /// By node, counted within its mesh: the node to skip to, and the range of its triangles.
    nodes: Table<i32, 3>,
    /// By triangle. Those of meshes come first, since only they have `corners`.
    corners: Table<f64, 9>,
    pub(super) bends: Table<i32, 1>,
    /// No point of any ground is farther than this from its carrier's origin, in m.
    pub(super) extent: f64,
}

/// The box around a solid and its margin, in the ground's frame. Corners are measured from `origin`.
pub(super) struct Region {
    pub(super) origin: Vec3,
    pub(super) center: Vec3,
    pub(super) half: Vec3,
}

/// Takes a triangle's corners and its number.
pub(super) type Offer<'a> = &'a dyn Fn([Vec3; 3], Int);

impl Grounds {
    pub(super) fn new(model: &Model, carriers: &Carriers, routine: &mut Routine) -> Self {
        let mut grounds: Vec<_> = (0..model.geoms.len())
            .filter_map(|geom| {
                Some((geom, carriers.mounts[geom]?, Ground::new(model, model.geoms[geom].shape)?))
            })
            .collect();
        grounds.sort_by_key(|(.., ground)| matches!(ground.lookup, Lookup::Grid(_)));
        let (mut ranges, mut grids) = (vec![[0; 4]; model.geoms.len()], vec![[0.0; 7]; model.geoms.len()]);
        let (mut heights, mut boxes, mut nodes) = (Vec::new(), Vec::new(), Vec::new());
        let (mut corners, mut all_bends, mut extent) = (Vec::new(), Vec::new(), 0.0);
        let (mut top_ranges, mut all_tops) = (vec![[0; 2]; model.geoms.len()], Vec::new());
        for (geom, mount, ground) in &grounds {
            let (first, count) = (all_bends.len(), ground.triangles.len());
            let others = grounds.iter().filter(|(_, other, _)| other.carrier == mount.carrier);
            let others: Vec<_> =
                others.map(|(_, other, ground)| (ground, other.pose.inv_mul(&mount.pose))).collect();
            all_bends.extend(bends(ground, &others));
            let offset = mount.pose.translation.vector.norm();
            extent = ground.vertices.iter().map(|vertex| vertex.norm() + offset).fold(extent, f64::max);
            match &ground.lookup {
                Lookup::Grid(field) => {
                    let ([x, y, _, base], [across, along]) = (field.size, spacing(field));
                    ranges[*geom] = [first, count, heights.len(), field.columns];
                    grids[*geom] =
                        [x, y, across, along, field.columns as f64 - 2.0, field.rows as f64 - 2.0, base];
                    heights.extend(ground.vertices.iter().map(|vertex| [vertex.z]));
                    let tops = tops(field);
                    top_ranges[*geom] = [all_tops.len(), tops.len() / SIZES];
                    all_tops.extend(tops.into_iter().map(|top| [top]));
                }
                Lookup::Tree(tree) => {
                    ranges[*geom] = [first, count, nodes.len(), tree.len()];
                    for node in tree {
                        let center = (node.low + node.high) / 2.0;
                        let half = (node.high - center)
                            .add_scalar(2e-7 * node.high.abs().sup(&node.low.abs()).max());
                        boxes.push([center.x, center.y, center.z, half.x, half.y, half.z]);
                        nodes.push([node.skip, node.triangles.start, node.triangles.end]);
                    }
                    let row =
                        |triangle: usize| std::array::from_fn(|at| ground.corners(triangle)[at / 3][at % 3]);
                    corners.extend((0..count).map(row));
                }
            }
        }
        Self {
            ranges: Table::ints(routine, ranges),
            grids: Table::reals(routine, grids),
            heights: Table::reals(routine, heights),
            top_ranges: Table::ints(routine, top_ranges),
            tops: Table::reals(routine, all_tops),
            boxes: Table::reals(routine, boxes),
            nodes: Table::ints(routine, nodes),
            corners: Table::reals(routine, corners),
            bends: Table::ints(routine, all_bends.into_iter().map(|bends| [bends])),
            extent,
        }
    }

    /// The first and the last of a field's cells that are under `region`, along x and along y.
    fn cells(&self, k: &K, geom: Index, region: &Region) -> [(Int, Int); 2] {
        let [x, y, across, along, last_column, last_row, _] = self.grids.row(k, geom);
        let center = region.origin + region.center;
        let cells = |center: Real, half: Real, width: Real, last: Real| {
            let [low, high] = [center - half, center + half].map(|place| (place * (1.0 / width)).floor());
            (low.max(0.0).to_int(), high.min(last).to_int())
        };
        [
            cells(center.x + x, region.half.x, across, last_column),
            cells(center.y + y, region.half.y, along, last_row),
        ]
    }

    /// False only if all of `region` is above the ground.
    pub(super) fn may_reach(&self, k: &K, (geom, is_field): (Index, Mask), region: &Region) -> Mask {
        let ([first, points], reaches) = (self.top_ranges.indices(k, geom), k.cell(1.0));
        k.when(is_field & !points.eq(0), || {
            let ([(left, right), (near, far)], columns) =
                (self.cells(k, geom, region), self.ranges.indices(k, geom)[3]);
            let span = (right - left).max(far - near) + 1;
            let (start, side) =
                (1..SIZES as i32).fold((first.to_int(), Int::from(2)), |(start, side), size| {
                    let is_wider = span.gt(2 << size);
                    (is_wider.select_int(start + points, start), is_wider.select_int(2 << size, side))
                });
            let ends = |low: Int, high: Int| [low, (high + 1 - side).max(low)];
            let corners = ends(near, far).map(|row| {
                ends(left, right).map(|column| self.tops.row(k, row * columns + column + start)[0])
            });
            let top = corners[0][0].max(corners[0][1]).max(corners[1][0].max(corners[1][1]));
            let is_clear = span.le(2 << SIZES) & (top - region.origin.z).le(region.center.z - region.half.z);
            reaches.set((!is_clear).to_real());
        });
        reaches.get().gt(0.0)
    }

    /// Runs `body` with each triangle in `region` that is `wanted`, and then once more with none.
    ///
    /// Each world first seeks its own next triangle, so that `body` runs only as often as the busiest world
    /// of a block needs it.
    pub(super) fn walk(
        &self,
        k: &K,
        (geom, is_field): (Index, Mask),
        region: &Region,
        wanted: impl Fn([Vec3; 3]) -> Mask,
        body: impl Fn(Mask, [Vec3; 3], Int),
    ) {
        let [first, count, _, nodes] = self.ranges.indices(k, geom);
        let (corners, number) = ([(); 3].map(|()| VectorCell::new(k, Vec3::zero())), k.int_cell(-1));
        let offer = |own: [Vec3; 3], triangle: Int| {
            corners.iter().zip(own).for_each(|(cell, corner)| cell.set(corner));
            number.set(wanted(own).select_int(triangle + first, -1));
        };
        let places = [(); 3].map(|()| k.int_cell(0));
        k.repeat(count + 1, |_| {
            number.set(-1);
            let is_found = || number.get().ge(0);
            k.when(is_field, || self.seek_cell(k, geom, region, &places, &offer, is_found));
            k.when(!is_field, || {
                k.repeat(count + nodes, |_| {
                    self.step_in_tree(k, geom, region, &places, &offer);
                    k.exit_when(is_found() | places[0].get().ge(nodes) & places[1].get().ge(places[2].get()));
                });
            });
            body(is_found(), corners.each_ref().map(VectorCell::get), number.get());
            k.exit_when(!is_found());
        });
    }

    /// `places` are the next triangle of a row and the next row, counted within the region.
    fn seek_cell(
        &self,
        k: &K,
        geom: Index,
        region: &Region,
        places: &Places<'_>,
        offer: Offer<'_>,
        is_found: impl Fn() -> Mask,
    ) {
        let [_, count, first, columns] = self.ranges.indices(k, geom);
        let [x, y, across, along, .., base] = self.grids.row(k, geom);
        let center = region.origin + region.center;
        let [(left, right), (near, far)] = self.cells(k, geom, region);
        let is_over =
            left.le(right) & (center.z + region.half.z).gt(-base) & (center.x + center.y).is_finite();
        let goes_on = |_| is_over & !is_found() & (near + places[1].get()).le(far);
        k.repeat_while(count, goes_on, |_| {
            let (column, row, upper) =
                (left + (places[0].get() >> 1), near + places[1].get(), places[0].get() & 1);
            let ends_row = column.eq(right) & upper.eq(1);
            places[0].set(ends_row.select_int(0, places[0].get() + 1));
            places[1].set(ends_row.select_int(places[1].get() + 1, places[1].get()));
            let corner = |column: Int, row: Int| {
                let [height] = self.heights.row(k, row * columns + column + first);
                Vec3::new(column.to_real().mul_add(across, -x), row.to_real().mul_add(along, -y), height)
                    - region.origin
            };
            let corners =
                [corner(column, row), corner(column + 1, row + upper), corner(column + 1 - upper, row + 1)];
            k.when(
                corners[0].z.max(corners[1].z).max(corners[2].z).gt(region.center.z - region.half.z),
                || {
                    offer(corners, (row * (columns - 1) + column) * 2 + upper);
                },
            );
        });
    }

    /// `places` are the next node, and the range of triangles that is left of the last leaf.
    fn step_in_tree(&self, k: &K, geom: Index, region: &Region, places: &Places<'_>, offer: Offer<'_>) {
        let [first_triangle, _, first_node, nodes] = self.ranges.indices(k, geom);
        let [node, triangle, end] = places;
        let meets = |center: Vec3, half: Vec3| {
            let gap = abs(center - region.center) - half - region.half;
            gap.x.le(0.0) & gap.y.le(0.0) & gap.z.le(0.0)
        };
        k.when(triangle.get().ge(end.get()) & node.get().lt(nodes), || {
            let (row, [skip, start, stop]) =
                (self.boxes.row(k, node.get() + first_node), self.nodes.row(k, node.get() + first_node));
            let is_near = meets(leading(&row) - region.origin, leading(&row[3..]));
            node.set(is_near.select_int(node.get() + 1, skip));
            triangle.set(start);
            end.set(is_near.select_int(stop, start));
        });
        k.when(triangle.get().lt(end.get()), || {
            let (own, row) = (triangle.get(), self.corners.row(k, triangle.get() + first_triangle));
            let [a, b, c] = [0, 3, 6].map(|at| leading(&row[at..]) - region.origin);
            let [low, high] = [Real::min, Real::max].map(|pick| zip(zip(a, b, pick), c, pick));
            triangle.set(own + 1);
            k.when(meets((low + high) * 0.5, (high - low) * 0.5), || offer([a, b, c], own));
        });
    }
}

/// How far a world's walk has come.
type Places<'k> = [Cell<'k, Trace, i32>; 3];
