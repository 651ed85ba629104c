//! The scenarios and robots that are built into the program.

macro_rules! embed {
    ($folder:literal: $($name:literal),*) => {
        &[$(($name, include_str!(concat!("../../examples/", $folder, $name, ".toml")))),*]
    };
}

/// Each with its name and its text.
pub(crate) type Shelf = &'static [(&'static str, &'static str)];

pub(crate) const SCENARIOS: Shelf = embed!("": "quadrotor-hover", "quadrotor-figure8", "quadrotor-rates");
pub(super) const ROBOTS: Shelf = embed!("robots/": "crazyflie", "quad-500");

pub(crate) fn find(shelf: Shelf, name: &str) -> Option<&'static str> {
    shelf.iter().find(|entry| entry.0 == name).map(|entry| entry.1)
}

pub(crate) fn names(shelf: Shelf) -> impl Iterator<Item = &'static str> {
    shelf.iter().map(|entry| entry.0)
}
