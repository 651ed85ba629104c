//! A texture at ever half the size, for surfaces that are far away.

use std::sync::LazyLock;

use rollcage_scene::scenery::{Texture, linear};

/// Width, height and texels.
pub(super) type Level = ([usize; 2], Vec<[u8; 4]>);

static LINEAR: LazyLock<[f32; 256]> =
    LazyLock::new(|| std::array::from_fn(|byte| linear(byte as f64 / 255.0) as f32));

/// How many square faces it has one below the other, if it is laid on as a cube.
pub(super) fn faces(texture: &Texture) -> usize {
    if texture.size[1] == 6 * texture.size[0] { 6 } else { 1 }
}

/// From the texture itself down to one texel a face. They are averaged in linear light.
pub(super) fn levels(texture: &Texture) -> Vec<Level> {
    let faces = faces(texture);
    let halve = |([width, height], texels): &Level| {
        let size = [(width / 2).max(1), (height / faces / 2).max(1) * faces];
        let mean = |place: usize| {
            let (column, row) = (place % size[0], place / size[0]);
            let columns = column * width / size[0]..(column + 1) * width / size[0];
            let rows = row * height / size[1]..(row + 1) * height / size[1];
            average(rows.flat_map(|row| &texels[row * width..][columns.clone()]))
        };
        (size != [*width, *height]).then(|| (size, (0..size[0] * size[1]).map(mean).collect()))
    };
    std::iter::successors(Some((texture.size, texture.texels.clone())), halve).collect()
}

fn average<'a>(texels: impl Iterator<Item = &'a [u8; 4]>) -> [u8; 4] {
    let (table, mut sums, mut opacity, mut count) = (&*LINEAR, [0.0; 3], 0, 0);
    for texel in texels {
        sums.iter_mut().zip(texel).for_each(|(sum, byte)| *sum += table[usize::from(*byte)]);
        (opacity, count) = (opacity + usize::from(texel[3]), count + 1);
    }
    let [red, green, blue] = sums.map(|sum| {
        let mean = sum / count as f32;
        let above = table.partition_point(|value| *value < mean).clamp(1, 255);
        (above - usize::from(mean - table[above - 1] < table[above] - mean)) as u8
    });
    [red, green, blue, ((opacity + count / 2) / count) as u8]
}
