//! Shapes, files and measures that the tests share.

use std::path::{Path, PathBuf};

use rollcage_scene::model::{Mesh, Rotation, Vector};

/// The faces of the cube whose corner `n` is at the bits of `n`, anticlockwise from outside.
pub(crate) const CUBE_FACES: [[usize; 4]; 6] =
    [[0, 2, 3, 1], [4, 5, 7, 6], [0, 1, 5, 4], [2, 6, 7, 3], [0, 4, 6, 2], [1, 3, 7, 5]];

pub(crate) fn cube_corners(side: f64) -> Vec<Vector> {
    (0..8).map(|corner| Vector::from_fn(|axis, _| f64::from(corner >> axis & 1) * side)).collect()
}

pub(crate) fn cube_triangles(side: f64) -> Vec<[Vector; 3]> {
    let corners = cube_corners(side);
    CUBE_FACES
        .iter()
        .flat_map(|&[a, b, c, d]| [[a, b, c], [a, c, d]])
        .map(|t| t.map(|n| corners[n]))
        .collect()
}

/// Its header begins with "solid", as SolidWorks writes it.
pub(crate) fn binary_stl(triangles: &[[Vector; 3]]) -> Vec<u8> {
    let mut bytes = format!("{:80}", "solid part").into_bytes();
    bytes.extend((triangles.len() as u32).to_le_bytes());
    for triangle in triangles {
        bytes.extend([0; 12]);
        bytes.extend(triangle.iter().flatten().flat_map(|value| (*value as f32).to_le_bytes()));
        bytes.extend([0; 2]);
    }
    bytes
}

/// A COLLADA file with the geometry `#cube`, of side 100, and these nodes in its scene.
pub(crate) fn collada(asset: &str, nodes: &str) -> String {
    let positions: String = cube_corners(100.0).iter().flatten().map(|value| format!("{value} ")).collect();
    let indices: String = CUBE_FACES.iter().flatten().map(|corner| format!("0 {corner} ")).collect();
    format!(
        r##"<?xml version="1.0"?>
<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema"><asset>{asset}</asset>
<library_geometries><geometry id="cube"><mesh>
<source id="points"><float_array count="24">{positions}</float_array></source>
<vertices id="corners"><input semantic="POSITION" source="#points"/></vertices>
<lines count="1"><input semantic="VERTEX" source="#corners" offset="0"/><p>0 7</p></lines>
<polylist count="6"><input semantic="NORMAL" offset="0"/><input semantic="VERTEX" source="#corners" offset="1"/>
<vcount>4 4 4 4 4 4</vcount><p>{indices}</p></polylist>
</mesh></geometry></library_geometries>
<library_visual_scenes><visual_scene id="scene">{nodes}</visual_scene></library_visual_scenes>
<scene><instance_visual_scene url="#scene"/></scene></COLLADA>"##
    )
}

pub(crate) const PLAIN_NODE: &str = r##"<node><instance_geometry url="#cube"/></node>"##;

/// Negative if the triangles face inward.
pub(crate) fn volume(mesh: &Mesh) -> f64 {
    let corners = mesh.triangles.iter().map(|triangle| triangle.map(|n| mesh.vertices[n as usize]));
    corners.map(|[a, b, c]| a.dot(&b.cross(&c)) / 6.0).sum()
}

pub(crate) fn bounds(points: &[Vector]) -> [Vector; 2] {
    points.iter().fold([points[0]; 2], |[low, high], point| [low.inf(point), high.sup(point)])
}

#[track_caller]
pub(crate) fn assert_near(found: Vector, expected: [f64; 3], tolerance: f64) {
    assert!((found - Vector::from(expected)).norm() <= tolerance, "{found:?} is not {expected:?}");
}

pub(crate) fn corpus() -> PathBuf {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/corpus");
    assert!(folder.is_dir(), "{} is missing", folder.display());
    folder
}

/// All the files in and below a folder that have one of some extensions.
pub(crate) fn files(folder: &Path, extensions: &[&str]) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            found.extend(files(&path, extensions));
        } else if extensions.iter().any(|wanted| path.extension().is_some_and(|has| has == *wanted)) {
            found.push(path);
        }
    }
    found.sort();
    found
}

/// Marsaglia's xorshift.
pub(crate) struct Random(pub(crate) u64);

impl Random {
    pub(crate) fn below(&mut self, bound: usize) -> usize {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        (self.0 >> 8) as usize % bound
    }

    /// From −1 to 1.
    pub(crate) fn signed(&mut self) -> f64 {
        self.below(1 << 40) as f64 / (1_u64 << 39) as f64 - 1.0
    }

    pub(crate) fn vector(&mut self) -> Vector {
        Vector::from_fn(|_, _| self.signed())
    }

    pub(crate) fn rotation(&mut self) -> Rotation {
        Rotation::new(3.0 * self.vector())
    }
}

pub(crate) fn python() -> PathBuf {
    std::path::absolute(
        std::env::var_os("ROLLCAGE_TEST_PYTHON").expect("ROLLCAGE_TEST_PYTHON must name a Python"),
    )
    .unwrap()
}
