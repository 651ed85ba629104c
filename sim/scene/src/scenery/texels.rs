//! Making the texels that a model describes: from files, from patterns, and as the faces of a cube.

use std::f64::consts::{FRAC_PI_2, SQRT_2};
use std::path::Path;

use super::picture::{check_size, decode};
use super::{Texture, Wrap, read_texture, srgb};
use crate::Error;
use crate::model::Vector;
use crate::scene::{self, Ground, Mark, Pattern, Picture};

type Texel = [u8; 4];

/// For each face of a cube: its direction, and those of its columns and its rows.
const AXES: [[[f64; 3]; 3]; 6] = [
    [[1.0, 0.0, 0.0], [0.0, 0.0, -1.0], [0.0, -1.0, 0.0]],
    [[-1.0, 0.0, 0.0], [0.0, 0.0, 1.0], [0.0, -1.0, 0.0]],
    [[0.0, 1.0, 0.0], [1.0, 0.0, 0.0], [0.0, 0.0, 1.0]],
    [[0.0, -1.0, 0.0], [1.0, 0.0, 0.0], [0.0, 0.0, -1.0]],
    [[0.0, 0.0, 1.0], [1.0, 0.0, 0.0], [0.0, -1.0, 0.0]],
    [[0.0, 0.0, -1.0], [-1.0, 0.0, 0.0], [0.0, -1.0, 0.0]],
];

pub(super) fn make(described: &scene::Texture) -> Result<Texture, Error> {
    let scene::Texture { name, picture, source, style, origin } = described;
    let fault = |cause: String| origin.error(format!("the texture `{name}` {cause}"));
    let read = |path: &Path| {
        let mut texture = read_texture(path, source).map_err(|error| match origin.file {
            Some(_) => Error {
                message: format!("{}{}", error.origin, error.message),
                origin: origin.clone(),
                ..error
            },
            None => error,
        })?;
        flip(&mut texture, style.flip);
        Ok::<_, Error>(texture)
    };
    let (size, mut texels) = match picture {
        Picture::Lost(error) => return Err(error.clone()),
        Picture::File(path) => read(path).map(|texture| (texture.size, texture.texels))?,
        Picture::Embedded(bytes) => decode(name, bytes).map(|it| (it.size, it.texels)).map_err(fault)?,
        Picture::Pattern(pattern) => paint(pattern, style.cube).map_err(fault)?,
        Picture::Grid { path, size, cells, fill } => {
            let whole = read(path)?;
            let side = whole.size[0] / size[1];
            if whole.size != [side * size[1], side * size[0]] {
                let ([width, height], [rows, columns]) = (whole.size, size);
                let error =
                    fault(format!("is {width} by {height}, which is not {columns} by {rows} squares"));
                return Err(error.help("a flat picture needs type=\"2d\", and a cube the right `gridsize`"));
            }
            let corner = |cell: usize| (&whole, [cell % size[1] * side, cell / size[1] * side]);
            stack(side, cells.map(|cell| cell.map(corner)), fill).map_err(fault)?
        }
        Picture::Sides { paths, fill } => {
            let sides = paths.iter().map(|path| path.as_deref().map(read).transpose());
            let sides = sides.collect::<Result<Vec<_>, _>>()?;
            let side = sides.iter().flatten().next().map_or(1, |first| first.size[0]);
            if sides.iter().flatten().any(|face| face.size != [side; 2]) {
                return Err(fault("needs square files, all of one size".to_owned()));
            }
            let faces = std::array::from_fn(|face| sides[face].as_ref().map(|whole| (whole, [0; 2])));
            stack(side, faces, fill).map_err(fault)?
        }
    };
    if style.linear {
        let table: [u8; 256] =
            std::array::from_fn(|level| (255.0 * srgb(level as f64 / 255.0)).round() as u8);
        texels
            .iter_mut()
            .flat_map(|texel| &mut texel[..3])
            .for_each(|level| *level = table[usize::from(*level)]);
    }
    if style.opaque {
        texels.iter_mut().for_each(|texel| texel[3] = u8::MAX);
    }
    let wrap = if style.cube { [Wrap::Clamp; 2] } else { style.wrap };
    Ok(Texture { name: name.clone(), size, texels, wrap, smooth: style.smooth })
}

fn flip(texture: &mut Texture, [across, down]: [bool; 2]) {
    // Reversing them all flips both ways.
    if down {
        texture.texels.reverse();
    }
    if across != down {
        texture.texels.chunks_mut(texture.size[0]).for_each(<[Texel]>::reverse);
    }
}

fn texel(color: &[f64; 3]) -> Texel {
    let [red, green, blue] = color.map(|level| (255.0 * level) as u8);
    [red, green, blue, u8::MAX]
}

type Texels = Result<([usize; 2], Vec<Texel>), String>;

/// Each face is a square of a picture, by its top left corner, or else is filled.
fn stack(side: usize, faces: [Option<(&Texture, [usize; 2])>; 6], fill: &[f64; 3]) -> Texels {
    check_size([side, 6 * side])?;
    let mut texels = vec![texel(fill); 6 * side * side];
    for (number, row) in texels.chunks_mut(side).enumerate() {
        if let Some((whole, [left, top])) = faces[number / side] {
            row.copy_from_slice(&whole.texels[(top + number % side) * whole.size[0] + left..][..side]);
        }
    }
    Ok(([side, 6 * side], texels))
}

fn paint(pattern: &Pattern, is_cube: bool) -> Texels {
    let Pattern { ground, colors: [first, second], mark, size: [width, height] } = *pattern;
    let size = [width, height * if is_cube { 6 } else { 1 }];
    check_size(size)?;
    // From the second colour at −1 to the first at 1.
    let blend = |place: f64| {
        let share = (0.5 + place / (SQRT_2 * place.hypot(1.0))).clamp(0.0, 1.0);
        std::array::from_fn(|part| share * first[part] + (1.0 - share) * second[part])
    };
    let across = |at: usize, count: usize| 2.0 * at as f64 / (count - 1).max(1) as f64 - 1.0;
    let is_middle = |at: usize, count: usize| at == count / 2 || at == (count - 1) / 2;
    let color = |number: usize| {
        let (column, row, face) = (number % width, number / width % height, number / (width * height));
        let is_marked = |(mark, _): &(Mark, _)| match mark {
            Mark::Edge => column == 0 || row == 0 || column == width - 1 || row == height - 1,
            Mark::Cross => is_middle(column, width) || is_middle(row, height),
            Mark::Random(share) => scatter(number) < *share,
        };
        let place = || [across(column, width), across(row, height)];
        match (mark.filter(is_marked), ground) {
            (Some((_, color)), _) => color,
            (_, Ground::Flat) if face == 3 => second,
            (_, Ground::Flat) => first,
            (_, Ground::Checker) if (column < width / 2) ^ (row < height / 2) ^ (face >= 4) => second,
            (_, Ground::Checker) => first,
            (_, Ground::Gradient) if is_cube => {
                blend(direction(face, place()).normalize().y.asin() / FRAC_PI_2)
            }
            (_, Ground::Gradient) => blend(1.0 - 2.0 * place()[0].hypot(place()[1])),
        }
    };
    Ok((size, (0..size[0] * size[1]).map(|number| texel(&color(number))).collect()))
}

/// A number from 0 to 1 that looks random, by SplitMix64's mixing.
fn scatter(number: usize) -> f64 {
    let mix = |bits: u64, (shift, factor): (u32, u64)| (bits ^ bits >> shift).wrapping_mul(factor);
    let rounds = [(63, 0x9e37_79b9_7f4a_7c15), (30, 0xbf58_476d_1ce4_e5b9), (27, 0x94d0_49bb_1331_11eb)];
    rounds.into_iter().fold(number as u64 + 1, mix) as f64 / 2_f64.powi(64)
}

/// The point of a cube's face, whose columns and rows run from −1 to 1.
fn direction(face: usize, [across, down]: [f64; 2]) -> Vector {
    let [out, columns, rows] = AXES[face].map(Vector::from);
    out + across * columns + down * rows
}

/// A cube whose texels follow from their directions.
pub(super) fn cube(name: &str, side: usize, texel: impl Fn(Vector) -> Texel) -> Texture {
    let middle = |at: usize| (2 * (at % side) + 1) as f64 / side as f64 - 1.0;
    let at =
        |number: usize| texel(direction(number / (side * side), [middle(number), middle(number / side)]));
    let texels = (0..6 * side * side).map(at).collect();
    Texture { name: name.to_owned(), size: [side, 6 * side], texels, wrap: [Wrap::Clamp; 2], smooth: true }
}

impl Texture {
    /// The texel at a place, where the texture repeats.
    pub fn at(&self, place: [f64; 2]) -> [u8; 4] {
        let [column, row] = [0, 1].map(|axis| {
            ((place[axis].rem_euclid(1.0) * self.size[axis] as f64) as usize).min(self.size[axis] - 1)
        });
        self.texels[row * self.size[0] + column]
    }

    /// The texel of a [cube](super::Mapping::Cube) in a direction.
    pub fn towards(&self, direction: Vector) -> [u8; 4] {
        let axis = direction.iamax();
        let face = 2 * axis + usize::from(direction[axis] < 0.0);
        let [out, columns, rows] = AXES[face].map(|axis| direction.dot(&Vector::from(axis)));
        let [across, down] = [columns, rows].map(|along| (0.5 + 0.5 * along / out).clamp(0.0, 0.999_999));
        self.at([across, (face as f64 + down) / 6.0])
    }
}
