//! Mesh files, convex hulls and the URDF importer.

mod addresses;
mod gltf;
mod hulls;
mod joints;
mod links;
mod looks;
mod meshes;
mod reference;
mod refusals;
mod robots;
mod support;
