//! A height field as triangles.

use nalgebra::Vector3;
use rollcage_scene::model::HeightField;
use rollcage_scene::scenery::Skin;

/// The ground, cut along the same diagonals as for contacts, with its walls and its underside.
pub(super) fn skin(field: &HeightField) -> Skin {
    let (rows, columns, [half_x, half_y, height, base]) = (field.rows, field.columns, field.size);
    let point = |row: usize, column: usize| {
        let [x, y] =
            [(column, columns), (row, rows)].map(|(at, count)| 2.0 * at as f64 / (count - 1) as f64 - 1.0);
        Vector3::new(x * half_x, y * half_y, field.heights[row * columns + column] * height).cast::<f32>()
    };
    let mut skin = Skin::default();
    for (row, column) in (0..rows).flat_map(|row| (0..columns).map(move |column| (row, column))) {
        let along = point(row, (column + 1).min(columns - 1)) - point(row, column.saturating_sub(1));
        let across = point((row + 1).min(rows - 1), column) - point(row.saturating_sub(1), column);
        skin.positions.push(point(row, column).into());
        skin.normals.push(along.cross(&across).normalize().into());
        if row + 1 < rows && column + 1 < columns {
            let [here, above] = [row, row + 1].map(|row| (row * columns + column) as u32);
            skin.triangles.extend([[here, here + 1, above + 1], [here, above + 1, above]]);
        }
    }

    // The rim, anticlockwise from above.
    let rim: Vec<_> = ((0..columns - 1).map(|column| point(0, column)))
        .chain((0..rows - 1).map(|row| point(row, columns - 1)))
        .chain((1..columns).rev().map(|column| point(rows - 1, column)))
        .chain((1..rows).rev().map(|row| point(row, 0)))
        .collect();
    let below = |top: Vector3<f32>| Vector3::new(top.x, top.y, -base as f32);
    let mut face = |corners: [Vector3<f32>; 4], normal: Vector3<f32>| {
        let first = skin.positions.len() as u32;
        skin.positions.extend(corners.map(<[f32; 3]>::from));
        skin.normals.extend([<[f32; 3]>::from(normal); 4]);
        skin.triangles.extend([[first, first + 1, first + 2], [first, first + 2, first + 3]]);
    };
    for (from, to) in rim.iter().zip(rim.iter().cycle().skip(1)) {
        face([below(*from), below(*to), *to, *from], (to - from).cross(&Vector3::z()).normalize());
    }
    let corners = [(0, 0), (rows - 1, 0), (rows - 1, columns - 1), (0, columns - 1)];
    face(corners.map(|(row, column)| below(point(row, column))), -Vector3::z());
    skin
}
