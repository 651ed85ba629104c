//! End to end, through the binary and the public library.

mod articulated;
#[cfg(feature = "mpi")]
mod cluster;
mod commands;
mod comparing;
mod datasets;
mod devices;
mod distillation;
mod driving;
mod export;
mod films;
mod gltf_scenes;
mod identify;
#[cfg(feature = "torch")]
mod image_rewards;
mod learning;
mod looks;
mod maps;
mod models;
mod networks;
mod off_policy;
mod peers;
mod pictures;
mod pretrained;
mod rapier;
mod released;
mod resume;
mod ros;
mod scenarios;
mod sensors;
mod shards;
#[cfg(feature = "torch")]
mod smolvla;
mod so101;
mod stages;
mod support;
mod tabletop;
mod viewer;
mod walking;
