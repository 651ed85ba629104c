//! Wavefront OBJ: the vertices and faces of all its objects.

use super::Error;
use super::builder::{self, Builder};

pub(super) fn read(text: &str, builder: &mut Builder) -> Result<(), Error> {
    let mut reader = Reader { builder, vertices: Vec::new(), corners: Vec::new() };
    let mut continued = String::new();
    for (number, line) in builder::lines(text) {
        let line = line.split_once('#').map_or(line, |(line, _)| line).trim_end();
        let result = match line.strip_suffix('\\') {
            Some(start) => {
                continued.extend([start, " "]);
                continue;
            }
            None if continued.is_empty() => reader.statement(line),
            None => reader.statement(&(std::mem::take(&mut continued) + line)),
        };
        result.map_err(|error| error.on_line(number))?;
    }
    // Exporters leave faces of two vertices about, but a file that ends in one has lost the rest.
    if matches!(reader.corners.len(), 1 | 2) && !text.ends_with(['\n', '\r']) {
        return Err(Error::new("it is cut off within a face; export it again"));
    }
    Ok(())
}

struct Reader<'a> {
    builder: &'a mut Builder,
    /// The builder's number for each vertex of the file.
    vertices: Vec<u32>,
    corners: Vec<u32>,
}

impl Reader<'_> {
    fn statement(&mut self, line: &str) -> Result<(), Error> {
        let mut words = line.split_ascii_whitespace();
        match words.next() {
            Some("v") => self.vertices.push(self.builder.vertex(builder::point(&mut words)?)?),
            Some("f") => {
                self.corners.clear();
                for word in words {
                    self.corners.push(self.corner(word)?);
                }
                self.builder.polygon(&self.corners)?;
            }
            Some("surf") => return Err(Error::new("free-form surfaces are not supported; export polygons")),
            _ => {}
        }
        Ok(())
    }

    /// Vertices count from 1, or back from the latest.
    fn corner(&self, word: &str) -> Result<u32, Error> {
        let (word, count) = (word.split_once('/').map_or(word, |(vertex, _)| vertex), self.vertices.len());
        let position = word.parse::<isize>().ok().and_then(|index| match index {
            ..0 => count.checked_add_signed(index),
            _ => index.unsigned_abs().checked_sub(1),
        });
        position.and_then(|position| self.vertices.get(position).copied()).ok_or_else(|| {
            Error(format!("a face names vertex `{}`, but {count} come before it", builder::shown(word)))
        })
    }
}
