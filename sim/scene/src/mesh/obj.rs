//! Wavefront OBJ: the vertices and faces of all its objects, and their looks if those are wanted.

use super::builder::{self, Builder};
use super::{Corner, Error, Folder, mtl};
use crate::model::Vector;
use crate::scene::Material;
use crate::scenery::linear;

pub(super) fn read(text: &str, builder: &mut Builder) -> Result<(), Error> {
    let mut reader = Reader { builder, vertices: Vec::new(), corners: Vec::new(), looks: Looks::default() };
    if let Some(folder) = reader.builder.painting() {
        reader.libraries(text, &folder)?;
    }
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

struct Reader<'a, 'b> {
    builder: &'a mut Builder<'b>,
    /// The builder's number for each vertex of the file.
    vertices: Vec<u32>,
    corners: Vec<u32>,
    looks: Looks,
}

#[derive(Default)]
struct Looks {
    normals: Vec<[f32; 3]>,
    uvs: Vec<[f64; 2]>,
    /// One for each vertex.
    colors: Vec<Option<[f32; 3]>>,
    /// The name of each of the builder's materials, and the scale and offset of its texture.
    materials: Vec<(String, [[f64; 2]; 2])>,
    /// The material of faces that have none but the colours of their vertices.
    white: Option<u32>,
}

impl Reader<'_, '_> {
    fn statement(&mut self, line: &str) -> Result<(), Error> {
        let (mut words, wants_looks) = (line.split_ascii_whitespace(), self.builder.wants_looks());
        let keyword = words.next().unwrap_or("");
        let rest = || line.trim_start()[keyword.len()..].trim();
        match keyword {
            "v" => {
                self.vertices.push(self.builder.vertex(builder::point(&mut words)?)?);
                if wants_looks {
                    let color = words.clone().nth(2).map(|_| builder::point(&mut words)).transpose()?;
                    let unit = |color: Vector| if color.max() > 1.0 { color / 255.0 } else { color };
                    self.looks.colors.push(color.map(|color| unit(color).map(linear).cast().into()));
                }
            }
            "f" => self.face(words)?,
            "vn" if wants_looks => {
                // Exporters write all sorts for the normal of a face without area.
                self.looks.normals.push(builder::point(&mut words).unwrap_or_default().cast().into());
            }
            "vt" if wants_looks => {
                let mut next = || words.next().map_or(Ok(0.0), builder::number);
                self.looks.uvs.push([next()?, next()?]);
            }
            "usemtl" if !self.looks.materials.is_empty() => {
                let place = self.looks.materials.iter().position(|(name, _)| name == rest());
                if place.is_none() {
                    self.builder.warn(format!("there is no material `{}`", builder::shown(rest())));
                }
                self.builder.paint = place.map(|place| place as u32);
            }
            "surf" => return Err(Error::new("free-form surfaces are not supported; export polygons")),
            _ => {}
        }
        Ok(())
    }

    fn face<'w>(&mut self, words: impl Iterator<Item = &'w str>) -> Result<(), Error> {
        self.corners.clear();
        let mut looks = Vec::new();
        for word in words {
            let (vertex, rest) = word.split_once('/').unwrap_or((word, ""));
            let count = self.vertices.len();
            let place = position(vertex, count).ok_or_else(|| {
                Error(format!("a face names vertex `{}`, but {count} come before it", builder::shown(vertex)))
            })?;
            self.corners.push(self.vertices[place]);
            if self.builder.wants_looks() {
                looks.push(self.looks.corner(place, rest, self.builder.paint));
            }
        }
        if self.builder.paint.is_none()
            && self.builder.painting().is_some()
            && looks.iter().any(|it| it.color.is_some())
        {
            self.builder.paint = Some(*self.looks.white.get_or_insert_with(|| {
                self.looks.materials.push((String::new(), [[1.0; 2], [0.0; 2]]));
                self.builder.add_material(Material::new("", [1.0; 4]))
            }));
        }
        self.builder.polygon(&self.corners, &looks)
    }

    /// Many files name one that was never shipped with them, so that is no fault.
    fn libraries(&mut self, text: &str, folder: &Folder) -> Result<(), Error> {
        for path in mtl::libraries(text, folder) {
            if !folder.source.has(&path) {
                self.builder
                    .warn(format!("its materials {} are missing, so it has one colour", path.display()));
                continue;
            }
            let entries = mtl::read(&Folder { path: &path, ..*folder })?;
            if entries.is_empty() {
                self.builder.warn(format!("{} holds no material", path.display()));
            }
            for (material, placing) in entries {
                self.looks.materials.push((material.plain.name.clone(), placing));
                self.builder.add_material(material);
            }
        }
        Ok(())
    }
}

impl Looks {
    /// `indices` is what follows the number of the vertex.
    fn corner(&self, vertex: usize, indices: &str, paint: Option<u32>) -> Corner {
        let (uv, normal) = indices.split_once('/').unwrap_or((indices, ""));
        let [scale, offset] = paint.map_or([[1.0; 2], [0.0; 2]], |paint| self.materials[paint as usize].1);
        let uv = position(uv, self.uvs.len())
            .map(|uv| [0, 1].map(|axis| self.uvs[uv][axis] * scale[axis] + offset[axis]));
        Corner {
            normal: position(normal, self.normals.len()).map(|normal| self.normals[normal]),
            uv: uv.map(|[across, up]| [across as f32, 1.0 - up as f32]),
            color: self.colors[vertex],
        }
    }
}

/// The place in a list of `count` that a word names. They count from 1, or back from the latest.
fn position(word: &str, count: usize) -> Option<usize> {
    let place = match word.parse::<isize>().ok()? {
        index @ ..0 => count.checked_add_signed(index),
        index => index.unsigned_abs().checked_sub(1),
    };
    place.filter(|place| *place < count)
}
