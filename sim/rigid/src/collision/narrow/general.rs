//! Any two convex geoms, and a hull on a plane.

use std::f64::consts::FRAC_PI_4;

use super::meeting::{Meeting, Touch};
use crate::collision::convex::{Convex, Search, Separation, Shapes, bearing};
use crate::collision::solid::Kind;
use crate::collision::spread::{Run, spread};
use crate::collision::storage::VectorCell;
use crate::collision::vectors::{FAR, abs, axes, basis, leading, least, select, signed};
use crate::math::{Mat3, Real, Vec3};

/// Works in the first geom's frame. `kinds` are those that each geom can be.
pub(super) fn convex(meeting: &Meeting<'_>, shapes: &Shapes, kinds: [&[Kind]; 2]) {
    let (k, margin) = (meeting.k, meeting.margin);
    let solids = [0, 1].map(|side| Convex { k, solid: meeting.solids[side], kinds: kinds[side], shapes });
    let (blocks, radii) = (solids.each_ref().map(Convex::block), solids.each_ref().map(Convex::radius));
    let (frame, reach) = (meeting.solids[1].frame, radii[0] + radii[1] + margin);

    // The faces of the boxes around them often part them, and else are a good guess at the normal.
    let offset = frame.point(blocks[1].center) - blocks[0].center;
    let gaps = meeting.solids.iter().flat_map(|solid| axes(&solid.frame)).map(|normal| {
        let widths =
            abs(normal).dot(blocks[0].half) + abs(frame.rotation.transpose() * normal).dot(blocks[1].half);
        (normal, offset.dot(normal).abs() - widths)
    });
    let wider = |a: (Vec3, Real), b: (Vec3, Real)| (select(b.1.gt(a.1), b.0, a.0), b.1.max(a.1));
    let (guess, gap) = gaps.reduce(wider).expect("a frame has axes");
    k.when(gap.lt(reach), || {
        let scale = (least(blocks[0].half) + radii[0]).min(least(blocks[1].half) + radii[1]);
        let search = Search {
            guess: guess * signed(1.0, guess.dot(offset)),
            between: frame.point(blocks[1].inside) - blocks[0].inside,
            reach,
            extent: offset.norm() + blocks[0].half.norm() + blocks[1].half.norm(),
            scale,
            epsilon: meeting.epsilon,
        };
        let Separation { normal, distance, witness } =
            search.run(k, |direction| [solids[0].support(direction), solids[1].support(-direction)]);
        let (distance, witness) = (distance - radii[0] - radii[1], normal.mul_add(radii[0], witness));
        k.when(distance.lt(margin), || {
            let is_round = solids.map(|solid| solid.is(&[Kind::Sphere, Kind::Ellipsoid]));
            k.when(is_round[0] | is_round[1], || {
                meeting.put(0, Touch::from_first(witness, normal, distance))
            });
            // An ellipsoid's own farthest point is exact, where the search's is a mean of several.
            for (side, sign) in [(1, -1.0), (0, 1.0)] {
                k.when(solids[side].is(&[Kind::Ellipsoid]) & !solids[0].is(&[Kind::Sphere]), || {
                    let point = Convex { kinds: &[Kind::Ellipsoid], ..solids[side] }.support(normal * sign);
                    meeting.put(
                        0,
                        Touch { position: normal.mul_add(0.5 * sign * distance, point), normal, distance },
                    );
                });
            }
            k.when(!is_round[0] & !is_round[1], || {
                let view = basis(normal);
                let faces = [(0, 1.0), (1, -1.0)]
                    .map(|(side, sign)| solids[side].face(&view, sign, scale, &shapes.edges[side]));
                let points = shapes.patch(k, &faces, (view * witness, true.into()), distance, margin, scale);
                let (normal, shift) = bearing(&faces, meeting.solids.map(|solid| solid.size.x));
                let back = view.transpose();
                meeting.put_all(points.map(|point| Touch {
                    position: back * (leading(&point) + shift),
                    normal: back * normal,
                    distance: point[3],
                }));
            });
        });
    });
}

/// Works in the hull's frame. One pass keeps the deepest vertex and the outermost in eight directions.
pub(super) fn plane_hull(meeting: &Meeting<'_>, shapes: &Shapes) {
    let (k, margin, [plane, hull]) = (meeting.k, meeting.margin, meeting.solids);
    let view = plane.frame.rotation.transpose();
    let turn = Mat3 { rows: view.rows.map(|row| row.component_mul(hull.size)) };
    let floor = view.rows[2].dot(plane.frame.position);
    let compass =
        (0..8).map(|turn| (0.3 + FRAC_PI_4 * f64::from(turn)).sin_cos()).map(|(y, x)| Vec3::new(x, y, 0.0));
    let directions = compass.chain([Vec3::new(0.0, 0.0, -1.0)]);
    let kept: Vec<_> =
        directions.map(|direction| (direction, k.cell(-FAR), VectorCell::new(k, Vec3::zero()))).collect();

    shapes.hulls.each_vertex(
        k,
        hull.geom,
        -turn.rows[2],
        |reach| (-reach).lt(floor + margin),
        |vertices| {
            let touches = vertices.map(|(_, vertex)| turn.rows[2].dot(vertex).lt(floor + margin));
            k.when(touches.into_iter().fold(false.into(), |any, touches| any | touches), || {
                for ((_, vertex), touches) in vertices.into_iter().zip(touches) {
                    k.when(touches, || {
                        let point = turn * vertex;
                        for (direction, most, best) in &kept {
                            best.set(select(point.dot(*direction).gt(most.get()), point, best.get()));
                            most.set(point.dot(*direction).max(most.get()));
                        }
                    });
                }
            });
        },
    );
    k.when(kept[0].1.get().gt(-FAR), || {
        let points = kept
            .iter()
            .map(|(.., best)| best.get())
            .map(|point| Run::One([point.x, point.y, 0.5 * (point.z + floor), point.z - floor]));
        let scale = least(Convex { k, solid: hull, kinds: &[Kind::Hull], shapes }.block().half);
        meeting.put_patch(
            &view,
            &spread(k, &points.collect::<Vec<_>>(), Vec3::new(0.0, 0.0, 1.0), margin, scale),
        );
    });
}
