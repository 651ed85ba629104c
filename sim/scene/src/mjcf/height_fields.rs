//! Height fields: written out, or from a PNG picture or MuJoCo's own format.

use std::io::Cursor;

use super::Reader;
use super::assets::name;
use super::defaults::Layers;
use crate::Error;
use crate::model::HeightField;
use crate::xml::Element;

/// The most grid points in a height field.
const MOST_HEIGHTS: usize = 1 << 24;

impl Reader<'_> {
    pub(super) fn height_field(&self, element: &Element) -> Result<HeightField, Error> {
        let (layers, origin) = (Layers::of(element), &element.origin);
        let size = layers.numbers::<4>("size")?.filter(|size| size.iter().all(|length| *length > 0.0));
        let size = size.ok_or_else(|| origin.error("`size` needs four positive numbers"))?;
        let (rows, columns) = (layers.integer("nrow", 0)?, layers.integer("ncol", 0)?);
        let grid = match layers.text("file") {
            Some(_) if rows != 0 || columns != 0 || layers.source("elevation").is_some() => {
                return Err(origin.error("it has both a file and a grid of its own").help("keep one"));
            }
            Some(file) => {
                let path = self.locate(element, file, &self.compiler.mesh_folder);
                let in_file = |cause| format!("{}: {cause}", path.display());
                let bytes = self.files.bytes(&path).map_err(|error| origin.error(in_file(error.message)))?;
                if bytes.starts_with(b"\x89PNG") { png_grid(&bytes) } else { binary_grid(&bytes) }
                    .map_err(in_file)
            }
            None => written_grid(rows, columns, element.list("elevation")?.unwrap_or_default()),
        };
        let (columns, heights) = grid.map_err(|cause| origin.error(cause))?;
        let (low, high) =
            heights.iter().fold((f32::MAX, f32::MIN), |(low, high), at| (low.min(*at), high.max(*at)));
        let span = if high - low > 1e-14 { high - low } else { 1.0 };
        if !span.is_finite() || heights.iter().any(|height| !height.is_finite()) {
            return Err(origin.error("it holds a height that is not a finite number"));
        }
        let heights: Vec<f64> = heights.iter().map(|height| ((height - low) / span).into()).collect();
        Ok(HeightField { name: name(element), rows: heights.len() / columns, columns, size, heights })
    }
}

/// The number of columns, and the heights from the least y; or else what is wrong.
type Grid = Result<(usize, Vec<f32>), String>;

fn points(rows: i64, columns: i64) -> Result<usize, String> {
    if rows >= 2 && columns >= 2 && rows.saturating_mul(columns) <= MOST_HEIGHTS as i64 {
        return Ok((rows * columns) as usize);
    }
    Err(format!("its grid is {rows} by {columns}, and must have from 2 by 2 to {MOST_HEIGHTS} points"))
}

/// Text and pictures start at the top, which is the greatest y.
fn from_top(columns: usize, heights: &[f32]) -> Grid {
    Ok((columns, heights.rchunks(columns).flatten().copied().collect()))
}

fn written_grid(rows: i32, columns: i32, elevation: Vec<f64>) -> Grid {
    let count = points(rows.into(), columns.into())?;
    match elevation.len() {
        0 => Ok((columns as usize, vec![0.0; count])),
        given if given == count => {
            from_top(columns as usize, &elevation.iter().map(|at| *at as f32).collect::<Vec<_>>())
        }
        given => Err(format!("`elevation` needs {count} numbers, and has {given}")),
    }
}

/// MuJoCo takes the top 8 bits of the grey or red channel.
fn png_grid(bytes: &[u8]) -> Grid {
    let damaged = |error: png::DecodingError| format!("the picture is damaged: {error}");
    let mut decoder = png::Decoder::new(Cursor::new(bytes));
    decoder.set_transformations(png::Transformations::normalize_to_color8());
    let mut reader = decoder.read_info().map_err(damaged)?;
    let (columns, rows) = reader.info().size();
    points(rows.into(), columns.into())?;
    let mut pixels = vec![0; reader.output_buffer_size().unwrap_or(0)];
    let frame = reader.next_frame(&mut pixels).map_err(damaged)?;
    let first_channel = pixels.iter().step_by(frame.color_type.samples());
    from_top(columns as usize, &first_channel.map(|level| f32::from(*level)).collect::<Vec<_>>())
}

/// Rows and columns as 32-bit integers, and then 32-bit heights.
fn binary_grid(bytes: &[u8]) -> Grid {
    let neither = || "it is neither a PNG picture nor a whole height field in MuJoCo's format".to_owned();
    let ([rows, columns, heights @ ..], []) = bytes.as_chunks::<4>() else {
        return Err(neither());
    };
    let [rows, columns] = [rows, columns].map(|count| i64::from(i32::from_le_bytes(*count)));
    if rows * columns != heights.len() as i64 {
        return Err(neither());
    }
    points(rows, columns)?;
    Ok((columns as usize, heights.iter().map(|height| f32::from_le_bytes(*height)).collect()))
}
