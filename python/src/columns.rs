//! Between a step's buffers, which have the column last in tiles of sixteen, and arrays with a row for each column.

use std::ops::Range;

use pyo3::exceptions::PyKeyError;
use pyo3::prelude::*;
use rayon::prelude::*;
use rollcage::contract::{Step, VecEnv};
use rollcage::kernels::{Buffer, Reals, TILE};
use wide::f32x4;

type Line = [f32; TILE];

/// About how many words are worth handing to another thread.
const SHARE: usize = 1 << 14;

/// Some rows of one of a step's buffers.
#[derive(Clone)]
pub(crate) struct Part {
    /// The number of the image, or none for the values.
    pub(crate) image: Option<usize>,
    pub(crate) rows: Range<usize>,
}

pub(crate) fn rows_of(field: Reals) -> Range<usize> {
    field.start()..field.start() + field.len()
}

impl Part {
    /// `kind` is `group`, `final_group`, `image`, `final_image` or `text`, with its `number`; or any other field's name.
    pub(crate) fn find(env: &dyn VecEnv, kind: &str, number: usize) -> PyResult<Self> {
        let (layout, missing) =
            (env.layout(), || PyKeyError::new_err(format!("there is no {kind} {number}")));
        let field = match kind {
            "image" | "final_image" if number < layout.images.len() => {
                let field = layout.image_fields(number)[usize::from(kind == "final_image")];
                return Ok(Self { image: Some(number), rows: field.start()..field.start() + field.len() });
            }
            "group" => *layout.observations.get(number).ok_or_else(missing)?,
            "final_group" => *layout.final_observations.get(number).ok_or_else(missing)?,
            "text" if number < layout.texts.len() => layout.texts.slice(number, 1),
            "reward" => layout.reward,
            "terminated" => layout.terminated,
            "truncated" => layout.truncated,
            "active" => layout.active,
            "summary" => layout.summary,
            _ => return Err(missing()),
        };
        Ok(Self { image: None, rows: rows_of(field) })
    }

    pub(crate) fn buffer<'a>(&self, step: &'a Step) -> &'a Buffer {
        self.image.map_or(&step.values, |number| &step.images[number])
    }

    pub(crate) fn buffer_mut<'a>(&self, step: &'a mut Step) -> &'a mut Buffer {
        self.image.map_or(&mut step.values, |number| &mut step.images[number])
    }
}

fn lines(buffer: &Buffer) -> &[Line] {
    buffer.tiles().expect("the buffer is on the host")
}

/// Four numbers from `start` on.
fn four(numbers: &[f32], start: usize) -> f32x4 {
    f32x4::from_array(*numbers[start..].first_chunk().expect("there are four"))
}

/// Where blocks of four start, so as to cover `size`. The last may overlap the one before.
fn blocks(size: usize) -> impl Iterator<Item = usize> {
    (0..size.div_ceil(4)).map(move |block| (4 * block).min(size - 4))
}

/// Writes one tile's lines lane by lane.
fn turn(lines: &[Line], out: &mut [f32]) {
    match lines.len() {
        1 => out.copy_from_slice(&lines[0]),
        size @ ..4 => (0..out.len()).for_each(|at| out[at] = lines[at % size][at / size]),
        size => {
            for (lane, out) in (0..TILE).step_by(4).zip(out.chunks_exact_mut(4 * size)) {
                for row in blocks(size) {
                    let lines: &[Line; 4] = lines[row..].first_chunk().expect("there are four");
                    let turned = f32x4::transpose(lines.each_ref().map(|line| four(line, lane)));
                    (0..4).for_each(|at| out[at * size + row..][..4].copy_from_slice(turned[at].as_array()));
                }
            }
        }
    }
}

/// Some rows of a buffer on the host, column by column.
pub(crate) fn gather(buffer: &Buffer, rows: &Range<usize>) -> Vec<f32> {
    let (each, mut out) = (rows.len() * TILE, vec![0.0; buffer.worlds().next_multiple_of(TILE) * rows.len()]);
    let turn = |(out, tile): (&mut [f32], &[Line])| turn(&tile[rows.clone()], out);
    if out.len() >= 2 * SHARE && rayon::current_thread_index().is_some() {
        let tiles = out.par_chunks_mut(each).zip(lines(buffer).par_chunks(buffer.rows()));
        tiles.with_min_len(SHARE.div_ceil(each)).for_each(turn);
    } else if each > 0 {
        out.chunks_mut(each).zip(lines(buffer).chunks(buffer.rows())).for_each(turn);
    }
    out.truncate(buffer.worlds() * rows.len());
    out
}

/// The same of only these columns.
pub(crate) fn pick(buffer: &Buffer, rows: &Range<usize>, columns: &[usize]) -> Vec<f32> {
    let (lines, each) = (lines(buffer), buffer.rows());
    let mut out = Vec::with_capacity(columns.len() * rows.len());
    for column in columns {
        out.extend(lines[column / TILE * each..][rows.clone()].iter().map(|line| line[column % TILE]));
    }
    out
}

/// The reverse of [`gather`].
pub(crate) fn scatter(buffer: &mut Buffer, rows: &Range<usize>, values: &[f32]) {
    let (size, each) = (rows.len().max(1), buffer.rows());
    let tiles = buffer.tiles_mut().expect("the buffer is on the host").chunks_mut(each);
    for (tile, values) in tiles.zip(values.chunks(size * TILE)) {
        let lines = &mut tile[rows.clone()];
        if size < 4 || values.len() < size * TILE {
            values.iter().enumerate().for_each(|(at, value)| lines[at % size][at / size] = *value);
            continue;
        }
        for (lane, values) in (0..TILE).step_by(4).zip(values.chunks_exact(4 * size)) {
            for row in blocks(size) {
                let turned = f32x4::transpose([0, 1, 2, 3].map(|at| four(values, at * size + row)));
                (0..4).for_each(|at| lines[row + at][lane..][..4].copy_from_slice(turned[at].as_array()));
            }
        }
    }
}
