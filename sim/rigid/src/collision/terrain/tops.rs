//! How high a height field comes in squares of several sizes, so that a solid well above it walks no triangle.

use rollcage_scene::model::HeightField;

/// Squares have sides of 2, 4, 8 and 16 cells, and four of them cover a region.
pub(super) const SIZES: usize = 4;

/// A field with more points than this has no tops, which would take four times its memory.
const MOST_POINTS: usize = 1 << 22;

/// For each size and each point: the greatest height in the square that has the point as its first corner, in m.
pub(super) fn tops(field: &HeightField) -> Vec<f64> {
    if field.heights.len() > MOST_POINTS {
        return Vec::new();
    }
    let (rows, columns) = (field.rows, field.columns);
    let widen = |heights: &[f64], reach: usize| -> Vec<f64> {
        let top = |at: usize| {
            let (right, far) =
                (reach.min(columns - 1 - at % columns), columns * reach.min(rows - 1 - at / columns));
            heights[at].max(heights[at + right]).max(heights[at + far]).max(heights[at + far + right])
        };
        (0..heights.len()).map(top).collect()
    };
    let heights: Vec<f64> = field.heights.iter().map(|height| height * field.size[2]).collect();
    let (mut square, mut all) = (widen(&heights, 1), Vec::new());
    for size in 0..SIZES {
        square = widen(&square, 1 << size);
        all.extend(&square);
    }
    all
}
