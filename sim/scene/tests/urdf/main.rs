//! Mesh files, convex hulls and the URDF importer.

mod hulls;
mod meshes;
mod support;
