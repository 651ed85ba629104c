//! OpenDRIVE, tracks, the generators and the drawing of maps.

mod corpus;
mod drawing;
mod generators;
mod geometry;
mod lanes;
mod links;
mod refusals;
mod signals;
mod support;
mod tracks;
