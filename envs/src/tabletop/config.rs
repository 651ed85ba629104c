//! The catalogue of a tabletop task, and which of it is in use.

use std::path::PathBuf;

use indexmap::IndexMap;
use rollcage_contract::settings::{Bound, Invalid};
use rollcage_sim::scene::model::Shape;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const MOST_ENTRIES: usize = 256;
const MOST_SENTENCES: usize = 100_000;
const MOST_IN_A_SCENE: f64 = 8.0;
const BLANKS: [&str; 2] = ["{object}", "{receptacle}"];

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct TabletopConfig {
    /// The geom that shows the background.
    pub(super) table: String,
    /// The middle of the places, on the table's surface, in m.
    pub(super) position: [f64; 3],
    /// How far from there the middle of a thing can be, along x and y, in m.
    pub(super) position_range: [f64; 2],
    /// The width of the band around that range in which the held-out places lie, in m.
    #[serde(default = "thousandths::<30>")]
    pub(super) margin: f64,
    /// The room for fingers between an object and anything else, in m.
    #[serde(default = "thousandths::<40>")]
    pub(super) gap: f64,
    /// The spread of the objects' headings, in rad.
    #[serde(default)]
    pub(super) yaw_range: f64,
    /// How many things a scene has. No two of them are the same entry.
    #[serde(default)]
    pub(super) count: Counts,
    /// Which of a scene's objects the instruction names, from 0. It changes nothing that a camera sees.
    #[serde(default)]
    pub(super) target: usize,
    /// Which of its receptacles, likewise.
    #[serde(default)]
    pub(super) destination: usize,
    /// Uses only the first so many of the entries that are not held out.
    #[serde(default)]
    first: Firsts,
    /// What is drawn from its held-out set instead.
    #[serde(default)]
    pub(super) held_out: Vec<Axis>,
    /// What can be picked up, by the words that name it.
    pub(super) objects: IndexMap<String, Object>,
    /// Open boxes that are fixed to the table, by the words that name them.
    pub(super) receptacles: IndexMap<String, Receptacle>,
    /// How the table can look.
    pub(super) backgrounds: IndexMap<String, Background>,
    /// Instructions. NAME is a sentence with `{object}` and `{receptacle}` in it.
    phrasings: IndexMap<String, Phrasing>,
}

fn thousandths<const COUNT: u8>() -> f64 {
    f64::from(COUNT) / 1000.0
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(super) struct Counts {
    /// From 1 to 8.
    pub(super) objects: usize,
    /// From 1 to 8.
    pub(super) receptacles: usize,
}

impl Default for Counts {
    fn default() -> Self {
        Self { objects: 2, receptacles: 2 }
    }
}

#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
struct Firsts {
    /// Of `objects`.
    objects: Option<usize>,
    /// Of `receptacles`.
    receptacles: Option<usize>,
    /// Of `backgrounds`.
    backgrounds: Option<usize>,
    /// Of `phrasings`.
    phrasings: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Axis {
    /// The objects that are marked `held_out`.
    Objects,
    /// The receptacles that are.
    Receptacles,
    /// The backgrounds that are.
    Backgrounds,
    /// The phrasings that are.
    Phrasings,
    /// Places in the `margin`.
    Places,
}

/// Declares an entry of the catalogue.
macro_rules! entry {
    ($name:ident { $($(#[$attribute:meta])* $field:ident: $type:ty,)* }) => {
        #[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub(super) struct $name {
            $($(#[$attribute])* pub(super) $field: $type,)*
            /// Whether it is kept for tests.
            #[serde(default)]
            held_out: bool,
        }
    };
}

entry!(Object {
    /// Its shape, unless it has a `file`.
    shape: Option<Solid>,
    /// A glTF, OBJ, STL or DAE mesh. It collides as its convex hull, and weighs as its box.
    file: Option<PathBuf>,
    /// How a mesh is turned from the way that its file has it: roll, pitch and yaw, in rad.
    rpy: Option<[f64; 3]>,
    /// Its sizes, in m. For a mesh it is half the longest side, and without it the file's own.
    #[serde(default)]
    size: Vec<f64>,
    /// Red, green and blue in sRGB, from 0 to 1. Without it a mesh looks as its file says.
    color: Option<[f64; 3]>,
    /// In kg.
    #[serde(default = "thousandths::<50>")]
    mass: f64,
    /// Half the sides of a mesh's box, once that has been read, in m.
    #[serde(skip)]
    measured: [f64; 3],
});

entry!(Receptacle {
    /// Half its length and half its width inside, and the height of its walls, in m.
    size: [f64; 3],
    /// Red, green and blue in sRGB, from 0 to 1.
    color: [f64; 3],
});

entry!(Background {
    /// Red, green and blue in sRGB, from 0 to 1.
    color: [f64; 3],
    /// A second colour, which makes it checked.
    checks: Option<[f64; 3]>,
});

entry!(Phrasing {});

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Solid {
    /// Three half widths.
    Box,
    /// A radius.
    Sphere,
    /// A radius, and half the height. It stands upright.
    Cylinder,
}

impl Solid {
    pub(super) fn shape(self) -> Shape {
        match self {
            Self::Box => Shape::Box,
            Self::Sphere => Shape::Sphere,
            Self::Cylinder => Shape::Cylinder,
        }
    }
}

impl Object {
    /// Half its extent along each of its axes, in m.
    pub(super) fn extent(&self) -> [f64; 3] {
        match self.shape {
            None => return self.measured,
            Some(Solid::Box) => [0, 1, 2],
            Some(Solid::Sphere) => [0; 3],
            Some(Solid::Cylinder) => [0, 0, 1],
        }
        .map(|at| self.size[at])
    }

    /// Its principal moments of inertia for each kg, in m².
    pub(super) fn gyration(&self) -> [f64; 3] {
        let shares = match self.shape {
            None | Some(Solid::Box) => [3.0; 3],
            Some(Solid::Sphere) => [5.0; 3],
            Some(Solid::Cylinder) => [4.0, 4.0, 3.0],
        };
        let [x, y, z] = [0, 1, 2].map(|axis| self.extent()[axis].powi(2) / shares[axis]);
        [y + z, x + z, x + y]
    }

    fn check(&self) -> Result<(), Invalid> {
        let (counts, wanted) = match (self.shape, &self.file) {
            (Some(Solid::Box), None) => (3..=3, "three half widths"),
            (Some(Solid::Sphere), None) => (1..=1, "a radius"),
            (Some(Solid::Cylinder), None) => (2..=2, "a radius and a half height"),
            (None, Some(_)) => (0..=1, "half the mesh's longest side"),
            _ => return Err(Invalid::new("", "give exactly one of `shape` and `file`")),
        };
        if self.shape.is_some() && self.color.is_none() {
            return Err(Invalid::new("color", "is needed with a `shape`"));
        }
        if self.shape.is_some() && self.rpy.is_some() {
            return Err(
                Invalid::new("rpy", "only a mesh can be turned").help("a box's sizes can change places")
            );
        }
        if !counts.contains(&self.size.len()) {
            return Err(Invalid::new("size", format!("must be {wanted}, in m")));
        }
        Bound::Positive.check("mass", self.mass)?;
        check_solid(&self.size, &self.color.unwrap_or_default())
    }
}

fn check_solid(size: &[f64], color: &[f64; 3]) -> Result<(), Invalid> {
    Bound::Between(1e-3, 10.0).check_all("size", size)?;
    Bound::Between(0.0, 1.0).check_all("color", color)
}

/// The entries that episodes draw from, by their places in the catalogue.
pub(super) struct Pools {
    pub(super) objects: Vec<usize>,
    pub(super) receptacles: Vec<usize>,
    pub(super) backgrounds: Vec<usize>,
    pub(super) phrasings: Vec<usize>,
}

impl TabletopConfig {
    /// Checks every setting.
    pub(super) fn pools(&self) -> Result<Pools, Invalid> {
        Bound::Any.check_all("position", &self.position)?;
        Bound::Positive.check_all("position_range", &self.position_range)?;
        Bound::Positive.check("margin", self.margin)?;
        Bound::NonNegative.check("gap", self.gap)?;
        Bound::Between(0.0, 3.15).check("yaw_range", self.yaw_range)?;
        let Counts { objects, receptacles } = self.count;
        for (key, count, choice, chosen) in [
            ("count.objects", objects, "target", self.target),
            ("count.receptacles", receptacles, "destination", self.destination),
        ] {
            Bound::Between(1.0, MOST_IN_A_SCENE).check(key, count as f64)?;
            Bound::Between(0.0, count as f64 - 1.0).check(choice, chosen as f64)?;
        }
        let sentences = self.phrasings.len() * self.objects.len() * self.receptacles.len();
        if sentences > MOST_SENTENCES {
            return Err(Invalid::new(
                "",
                format!("makes {sentences} sentences, and the most is {MOST_SENTENCES}"),
            ));
        }

        let (first, colors) = (self.first, Bound::Between(0.0, 1.0));
        Ok(Pools {
            objects: self.pool((Axis::Objects, first.objects, objects), &self.objects, |_, object| {
                object.check().map(|()| object.held_out)
            })?,
            receptacles: self.pool(
                (Axis::Receptacles, first.receptacles, receptacles),
                &self.receptacles,
                |_, one| check_solid(&one.size, &one.color).map(|()| one.held_out),
            )?,
            backgrounds: self.pool(
                (Axis::Backgrounds, first.backgrounds, 1),
                &self.backgrounds,
                |_, one| {
                    colors.check_all("color", &one.color)?;
                    colors.check_all("checks", one.checks.as_slice().as_flattened()).map(|()| one.held_out)
                },
            )?,
            phrasings: self.pool((Axis::Phrasings, first.phrasings, 1), &self.phrasings, |text, one| {
                let missing = BLANKS.iter().find(|blank| !text.contains(**blank));
                missing.map_or(Ok(one.held_out), |blank| Err(Invalid::new("", format!("has no `{blank}`"))))
            })?,
        })
    }

    /// A scene needs `least` of them. `check` gives whether a sound entry is held out.
    fn pool<T>(
        &self,
        (axis, first, least): (Axis, Option<usize>, usize),
        entries: &IndexMap<String, T>,
        check: impl Fn(&str, &T) -> Result<bool, Invalid>,
    ) -> Result<Vec<usize>, Invalid> {
        let (table, mut sets) = (format!("{axis:?}").to_lowercase(), [Vec::new(), Vec::new()]);
        if entries.len() > MOST_ENTRIES {
            return Err(Invalid::new(
                &table,
                format!("has {} entries, and the most is {MOST_ENTRIES}", entries.len()),
            ));
        }
        for (at, (name, entry)) in entries.iter().enumerate() {
            let is_held_out = check(name, entry).map_err(|fault| fault.within(&format!("{table}.{name}")))?;
            sets[usize::from(is_held_out)].push(at);
        }
        let is_held_out = self.held_out.contains(&axis);
        let found = sets[usize::from(is_held_out)].len();
        if found < least {
            let which = if is_held_out { "are" } else { "are not" };
            return Err(Invalid::new(
                &table,
                format!("has {found} entries that {which} held out, and a scene needs {least}"),
            ));
        }
        if let Some(first) = first {
            Bound::Between(least as f64, sets[0].len() as f64)
                .check(&format!("first.{table}"), first as f64)?;
            sets[0].truncate(first);
        }
        Ok(std::mem::take(&mut sets[usize::from(is_held_out)]))
    }

    /// Every instruction of the whole catalogue, so that all its splits have one contract: phrasing by phrasing,
    /// then object by object.
    pub(super) fn sentences(&self) -> Vec<String> {
        let halves = self
            .phrasings
            .keys()
            .flat_map(|text| self.objects.keys().map(|name| text.replace(BLANKS[0], name)));
        halves
            .flat_map(|text| self.receptacles.keys().map(move |name| text.replace(BLANKS[1], name)))
            .collect()
    }
}
