//! All that a mesh file says of how it looks.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use nalgebra::{Matrix3, Matrix4};

use super::builder::{self, Builder};
use super::{Error, Format, Up, collada, gltf, mtl};
use crate::model::{Mesh, Pose, Rotation, Vector};
use crate::scene::{Material, Texture};
use crate::scenery::{Camera, Light};
use crate::{Origin, Source};

/// What a file gives one corner of a face, beside its position.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Corner {
    /// Of any length. Zero stands for that of the face.
    pub(crate) normal: Option<[f32; 3]>,
    /// From the top left of a texture.
    pub(crate) uv: Option<[f32; 2]>,
    /// Linear.
    pub(crate) color: Option<[f32; 3]>,
}

impl Corner {
    /// `normals` is the [`for_normals`] of a transform.
    pub(super) fn turned(self, normals: &Matrix3<f64>) -> Self {
        let turn = |normal: [f32; 3]| {
            (normals * Vector::from(normal.map(f64::from)))
                .try_normalize(0.0)
                .unwrap_or_default()
                .cast()
                .into()
        };
        Self { normal: self.normal.map(turn), ..self }
    }
}

/// What a transform does to normals.
pub(super) fn for_normals(transform: &Matrix4<f64>) -> Matrix3<f64> {
    transform.fixed_view::<3, 3>(0, 0).try_inverse().unwrap_or_default().transpose()
}

/// A mesh with its looks.
#[derive(Debug, Default)]
pub(crate) struct Drawing {
    pub(crate) mesh: Mesh,
    /// Those of each triangle, or none at all.
    pub(crate) corners: Vec<[Corner; 3]>,
    /// Each triangle's place among the materials, if there are any.
    pub(crate) paints: Vec<Option<u32>>,
    pub(crate) materials: Vec<Material>,
    pub(crate) cameras: Vec<Camera>,
    /// Their colours are in lux or in candela.
    pub(crate) lights: Vec<Light>,
    pub(crate) warnings: Vec<String>,
}

impl Drawing {
    /// Moves, turns, stretches or mirrors it. Its triangles still face outward.
    pub(crate) fn transform(&mut self, transform: &Matrix4<f64>) {
        let (normals, point) =
            (for_normals(transform), |at: Vector| transform.transform_point(&at.into()).coords);
        self.mesh.vertices.iter_mut().for_each(|vertex| *vertex = point(*vertex));
        self.corners.iter_mut().flatten().for_each(|corner| *corner = corner.turned(&normals));
        if transform.determinant() < 0.0 {
            self.mesh.triangles.iter_mut().for_each(|triangle| triangle.swap(1, 2));
            self.corners.iter_mut().for_each(|corners| corners.swap(1, 2));
        }
        for camera in &mut self.cameras {
            camera.pose = rigid(&(transform * camera.pose.to_homogeneous()));
        }
        for light in &mut self.lights {
            light.position = point(light.position);
            light.direction =
                transform.transform_vector(&light.direction).try_normalize(0.0).unwrap_or(light.direction);
        }
    }
}

/// The frame with a transform's origin and z, and with its y as nearly as can be.
pub(super) fn rigid(transform: &Matrix4<f64>) -> Pose {
    let [up, back, origin] = [1, 2, 3].map(|column| transform.fixed_view::<3, 1>(0, column).into_owned());
    let turn = up.cross(&back).norm().is_normal().then(|| Rotation::face_towards(&back, &up));
    Pose::from_parts(origin.into(), turn.unwrap_or_default())
}

/// A mesh file, and what is around it.
#[derive(Clone, Copy)]
pub(crate) struct Folder<'a> {
    pub(crate) path: &'a Path,
    pub(crate) source: &'a Source,
}

impl Folder<'_> {
    /// The file that it names, which may be missing. Exporters leave the paths of their own machines, so one of
    /// that name nearby will do.
    pub(super) fn locate(&self, address: &str) -> PathBuf {
        let (folder, plain) =
            (self.path.with_file_name(""), address.trim().trim_matches('"').replace('\\', "/"));
        let plain = plain.strip_prefix("file://").unwrap_or(&plain);
        let decoded = percent_encoding::percent_decode_str(plain).decode_utf8_lossy();
        let name = Path::new(&*decoded).file_name().unwrap_or_default();
        let nearby = ["", "textures", "../materials/textures"].map(|near| folder.join(near).join(name));
        let mut places = [folder.join(plain), folder.join(&*decoded)].into_iter().chain(nearby);
        places.find(|path| self.source.has(path)).unwrap_or_else(|| folder.join(&*decoded))
    }

    pub(super) fn texture(&self, address: &str) -> Arc<Texture> {
        Arc::new(Texture::file(&self.locate(address), self.source, Origin::file(self.path)))
    }
}

/// Reads a file as [`read`](super::read) does, with its looks. Its own materials are left out unless `painted`.
pub(crate) fn draw(folder: &Folder, up: Option<Up>, painted: bool) -> Result<Drawing, Error> {
    let contents = |path: &Path| folder.source.read(path).map_err(|error| error.message);
    let sibling = |name: &str| {
        contents(&folder.path.with_file_name("").join(name)).map(Into::into).map_err(std::io::Error::other)
    };
    let (format, mut builder) = (Format::of(folder.path)?, Builder::drawing(*folder, painted));
    let declared = super::parse(&contents(folder.path).map_err(Error)?, format, &sibling, &mut builder)?;
    let mut drawing = builder.finish();
    if drawing.paints.iter().all(Option::is_none) {
        drawing.materials.clear();
    }
    if !painted {
        drawing.corners.iter_mut().flatten().for_each(|corner| corner.color = None);
    }
    let axes = [Vector::x(), Vector::y(), Vector::z()].map(|axis| up.unwrap_or(declared).turn(axis));
    drawing.transform(&Matrix3::from_columns(&axes).to_homogeneous());
    Ok(drawing)
}

/// The files that [`draw`] would open beside the mesh's own and that are there. A faulty file names none.
pub(crate) fn references(folder: &Folder, painted: bool) -> Vec<PathBuf> {
    let bytes = || folder.source.read(folder.path).unwrap_or_default();
    let mut named = match Format::of(folder.path) {
        Ok(Format::Gltf) => gltf::references(&bytes(), folder),
        Ok(Format::Obj) if painted => mtl::references(&builder::text(&bytes()), folder),
        Ok(Format::Dae) if painted => collada::references(&builder::text(&bytes()), folder),
        _ => Vec::new(),
    };
    named.retain(|path| folder.source.has(path));
    named
}
