//! Mesh files, convex hulls and the URDF importer.

mod addresses;
mod hulls;
mod joints;
mod links;
mod meshes;
mod reference;
mod refusals;
mod robots;
mod support;
