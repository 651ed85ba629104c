//! Geoms, sites, and the data of their shapes.

use super::{Pose, Softness, Vector};

/// The kind of a geom or site, which says what its `size` means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Shape {
    /// All that is below z = 0. It has no bounds, whatever its size.
    Plane,
    /// One of the model's height fields.
    HeightField(usize),
    /// The triangles of one of the model's meshes. Its body has no joint in its lineage.
    Concave(usize),
    /// A radius.
    Sphere,
    /// A radius, and half the length of its axis along z.
    Capsule,
    /// Three radii.
    Ellipsoid,
    /// A radius, and half the height along z.
    Cylinder,
    /// Three half widths.
    Box,
    /// The convex hull of one of the model's meshes.
    Convex(usize),
}

/// A shape that is fixed to a body.
#[derive(Clone, Debug)]
pub struct Geom {
    /// Its name.
    pub name: String,
    /// Its body.
    pub body: usize,
    /// Its kind.
    pub shape: Shape,
    /// In m. A mesh's is the greatest distance of a vertex from the origin along each axis.
    pub size: Vector,
    /// In the body's frame.
    pub pose: Pose,
    /// Two geoms collide if one's `contype` shares a bit with the other's `conaffinity`.
    pub contype: u32,
    /// See `contype`.
    pub conaffinity: u32,
    /// Of two geoms, the one with the higher priority gives the contact its parameters.
    pub priority: i32,
    /// What its contacts are like.
    pub surface: Surface,
    /// The [`Choice`](super::Choice) and the alternative of it in which alone the geom exists.
    pub alternative: Option<[usize; 2]>,
}

/// The parameters of a contact.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Surface {
    /// 1 without friction, 3 with sliding, 4 with spinning too, and 6 with rolling too.
    pub condim: usize,
    /// Sliding along two tangents; spinning, in m; and rolling about the two tangents, in m.
    pub friction: [f64; 5],
    /// How soft it is.
    pub softness: Softness,
    /// MJCF's `margin`, in m.
    pub margin: f64,
    /// MJCF's `gap`, in m.
    pub gap: f64,
}

impl Default for Surface {
    fn default() -> Self {
        let friction = [1.0, 1.0, 0.005, 0.0001, 0.0001];
        Self { condim: 3, friction, softness: Softness::default(), margin: 0.0, gap: 0.0 }
    }
}

/// Two geoms that collide whatever the filters say.
#[derive(Clone, Debug)]
pub struct Pair {
    /// The geoms.
    pub geoms: [usize; 2],
    /// What their contacts are like.
    pub surface: Surface,
    /// The `solref` of friction in an elliptic cone, where it is not the normal's.
    pub friction_solref: Option<[f64; 2]>,
}

/// A frame on a body, with a volume for touch sensors.
#[derive(Clone, Debug)]
pub struct Site {
    /// Its name.
    pub name: String,
    /// Its body.
    pub body: usize,
    /// A sphere, capsule, ellipsoid, cylinder or box.
    pub shape: Shape,
    /// In m.
    pub size: Vector,
    /// In the body's frame.
    pub pose: Pose,
}

/// Triangles in the frame of the geoms that use them, in m.
#[derive(Clone, Debug, Default)]
pub struct Mesh {
    /// Its name.
    pub name: String,
    /// The corners.
    pub vertices: Vec<Vector>,
    /// Anticlockwise from outside.
    pub triangles: Vec<[u32; 3]>,
    /// Present if a [`Shape::Convex`] geom that can collide uses the mesh.
    pub hull: Option<Hull>,
}

impl Mesh {
    /// Whether a triangle names a vertex that is not there.
    pub(crate) fn lacks_a_vertex(&self) -> bool {
        self.triangles.iter().flatten().any(|corner| *corner as usize >= self.vertices.len())
    }

    /// Whether its vertices fit in single precision.
    pub(crate) fn is_finite(&self) -> bool {
        self.vertices.iter().flatten().all(|at| (*at as f32).is_finite())
    }
}

/// A convex polyhedron.
#[derive(Clone, Debug, Default)]
pub struct Hull {
    /// The corners.
    pub vertices: Vec<Vector>,
    /// Each face's outward unit normal, and its corners anticlockwise from outside. Triangles that lie
    /// in one plane are one face.
    pub faces: Vec<(Vector, Vec<u32>)>,
}

impl Hull {
    /// Its faces, cut into triangles.
    pub(crate) fn to_mesh(&self) -> Mesh {
        let fans = self
            .faces
            .iter()
            .flat_map(|(_, corners)| corners[1..].windows(2).map(|edge| [corners[0], edge[0], edge[1]]));
        Mesh { vertices: self.vertices.clone(), triangles: fans.collect(), ..Mesh::default() }
    }

    /// Each face's normal, and its distance from the origin along that.
    pub(crate) fn planes(&self) -> impl Iterator<Item = (Vector, f64)> {
        self.faces.iter().map(|(normal, corners)| (*normal, normal.dot(&self.vertices[corners[0] as usize])))
    }
}

/// Ground whose height is given on a grid.
#[derive(Clone, Debug, Default)]
pub struct HeightField {
    /// Its name.
    pub name: String,
    /// Grid points along y. At least two.
    pub rows: usize,
    /// Grid points along x. At least two.
    pub columns: usize,
    /// Half the extent in x and in y, the greatest height, and the depth of the base below zero, in m.
    pub size: [f64; 4],
    /// From 0 to 1 of the greatest height, row by row from the least y.
    pub heights: Vec<f64>,
}
