//! Two boxes, by their separating axes. This works in the first one's frame.

use super::meeting::Meeting;
use crate::collision::convex::{block_face, overlap};
use crate::collision::spread::{another, spread};
use crate::collision::vectors::{FAR, abs, axes, axis, basis, least, select, signed};
use crate::math::{Real, Vec3};

/// The squared sine of twice the angle by which two faces must be turned to get eight points: about 0.15 rad.
const TURNED: f64 = 0.09;

/// An axis, and the gap between the boxes along it.
type Axis = (Vec3, Real);

pub(super) fn boxes(meeting: &Meeting<'_>) {
    let (k, [first, second]) = (meeting.k, &meeting.solids);
    let (center, edges) = (second.frame.position, axes(&second.frame));
    let (own, other) = (first.size, second.size);
    let wider = |best: Axis, next: Axis| (select(next.1.gt(best.1), next.0, best.0), next.1.max(best.1));

    let faces = (0..3).flat_map(|number| {
        let (row, edge) = (second.frame.rotation.rows[number], edges[number]);
        [
            (axis(number), center.to_array()[number].abs() - own.to_array()[number] - abs(row).dot(other)),
            (edge, center.dot(edge).abs() - other.to_array()[number] - abs(edge).dot(own)),
        ]
    });
    let (face, face_gap) = faces.reduce(wider).expect("a box has faces");
    k.when(face_gap.lt(meeting.margin), || {
        let crossings = (0..9).map(|pair| {
            let (i, j) = (pair / 3, pair % 3);
            let (normal, row) = (axis(i).cross(edges[j]), abs(second.frame.rotation.rows[i]).to_array());
            let [next, last] = [(j + 1) % 3, (j + 2) % 3];
            let reach = other.to_array()[next].mul_add(row[last], other.to_array()[last] * row[next]);
            // Edges that are all but parallel give only rounding, and the faces have tried what lies between.
            let square = normal.dot(normal);
            let scale = 1.0 / square.max(meeting.epsilon).sqrt();
            let gap = center.dot(normal).abs() - abs(normal).dot(own) - reach;
            let doubt = 4.0 * meeting.epsilon * (own + other).dot(Vec3::new(1.0, 1.0, 1.0));
            (normal * scale, square.gt(meeting.epsilon).select((gap - doubt) * scale, -FAR))
        });
        let (normal, gap) = wider((face, face_gap), crossings.reduce(wider).expect("a box has edges"));
        let normal = normal * signed(1.0, normal.dot(center));
        k.when(gap.lt(meeting.margin), || {
            let (view, scale) = (basis(normal), least(own).min(least(other)));
            let faces =
                [(first, 1.0), (second, -1.0)].map(|(solid, side)| block_face(solid, &view, side, scale));
            let corners = overlap(k, &faces, gap, None);
            let four = spread(k, &corners, axis(2), meeting.margin, scale);
            meeting.put_patch(&view, &four);
            // Faces that are turned against each other overlap in an octagon, of which four corners are a poor
            // base. A stack leans if it gets only some of the others, or if they come and go at a slight turn.
            let squares = edges.map(|edge| edge.component_mul(edge));
            let turn = squares.iter().fold(Real::from(3.0), |rest, square| rest - square.dot(*square));
            k.when(four[3][3].lt(meeting.margin) & turn.gt(TURNED), || {
                let mut all = four.to_vec();
                (0..4).for_each(|_| all.push(another(k, &corners, &all, meeting.margin, scale)));
                k.when(all[7][3].lt(meeting.margin), || meeting.put_patch(&view, &all));
            });
        });
    });
}
