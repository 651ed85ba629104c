//! Contact pairs, tendons, equalities and sensors.

use super::Reader;
use super::defaults::{Layers, MAIN};
use super::schema::WAIVED;
use super::shapes::surface;
use crate::Error;
use crate::model::{Surface, Vector, pose_from};
use crate::scene::{Equality, Exclude, Kind, Pair, Reference, Sensor, Tendon, Tie};
use crate::sensors::{MEASURES, Reads};
use crate::xml::Element;

pub(super) const FRAME_KINDS: [(&str, Kind); 4] =
    [("xbody", Kind::Body), ("body", Kind::Inertial), ("geom", Kind::Geom), ("site", Kind::Site)];

/// What an element names in one of the attributes of `kinds`, each followed by `suffix`.
pub(super) fn one_of(
    element: &Element,
    kinds: &[(&str, Kind)],
    suffix: &str,
) -> Result<Option<Reference>, Error> {
    let mut given = kinds.iter().filter_map(|(name, kind)| {
        Some((name, Reference(*kind, Layers::of(element).text(&format!("{name}{suffix}"))?.to_owned())))
    });
    match (given.next(), given.next()) {
        (Some((first, _)), Some((second, _))) => Err(element
            .origin
            .error(format!("it has both `{first}{suffix}` and `{second}{suffix}`"))
            .help("keep one")),
        (only, _) => Ok(only.map(|(_, reference)| reference)),
    }
}

/// The same, where there must be one.
pub(super) fn needs_one_of(
    element: &Element,
    kinds: &[(&str, Kind)],
    suffix: &str,
) -> Result<Reference, Error> {
    one_of(element, kinds, suffix)?.ok_or_else(|| {
        let names: Vec<String> = kinds.iter().map(|(name, _)| format!("`{name}{suffix}`")).collect();
        element.origin.error(format!("the attribute {} is missing", names.join(" or ")))
    })
}

impl Reader<'_> {
    pub(super) fn contact(&mut self, element: &Element) -> Result<(), Error> {
        let name = |attribute| element.required(attribute).map(str::to_owned);
        if element.tag == "exclude" {
            self.add_loose(element, Exclude([name("body1")?, name("body2")?]));
            return Ok(());
        }
        let layers = self.classes.apply(element, &["pair"], MAIN)?;
        let pair = Pair {
            geoms: [name("geom1")?, name("geom2")?],
            surface: surface(&layers, layers.leading("friction", Surface::default().friction)?)?,
            friction_solref: Some(layers.leading("solreffriction", [0.0; 2])?)
                .filter(|solref| *solref != [0.0; 2]),
        };
        self.add_loose(element, pair);
        Ok(())
    }

    pub(super) fn tendon(&mut self, element: &Element) -> Result<(), Error> {
        if element.tag.starts_with(WAIVED) {
            self.waived.extend(element.get("name").map(|name| (Kind::Tendon, name.to_owned())));
            return Ok(());
        }
        let layers = self.classes.apply(element, &["tendon"], MAIN)?;
        let term = |joint: &Element| {
            let [weight] = joint.needed("coef")?;
            Ok((joint.required("joint")?.to_owned(), weight))
        };
        let slack =
            layers.source("springlength").map(|layer| layer.list("springlength")).transpose()?.flatten();
        let spring_length = match slack.as_deref() {
            None | Some([-1.0] | [-1.0, -1.0]) => None,
            Some([length]) => Some([*length; 2]),
            Some([low, high]) if low <= high => Some([*low, *high]),
            _ => {
                return Err(
                    layers.fault("springlength", "`springlength` needs one number, or two in rising order")
                );
            }
        };
        let tendon = Tendon {
            joints: element.children.iter().map(term).collect::<Result<_, Error>>()?,
            limit: self.limit(&layers, 1.0)?,
            stiffness: self.linear(&layers, "stiffness")?,
            spring_length,
            damping: self.linear(&layers, "damping")?,
            friction_loss: layers.number("frictionloss", 0.0)?,
            friction_softness: layers.softness("friction")?,
        };
        self.add_loose(element, tendon);
        Ok(())
    }

    pub(super) fn equality(&mut self, element: &Element) -> Result<(), Error> {
        let kinds: &[(&str, Kind)] = match element.tag.as_str() {
            "connect" | "weld" => &[("body", Kind::Body), ("site", Kind::Site)],
            "joint" => &[("joint", Kind::Joint)],
            "tendon" => &[("tendon", Kind::Tendon)],
            _ => return Ok(()),
        };
        let (layers, origin) = (self.classes.apply(element, &["equality"], MAIN)?, &element.origin);
        let (first, second) = (needs_one_of(element, kinds, "1")?, one_of(element, kinds, "2")?);
        let by_sites = first.0 == Kind::Site;
        if by_sites != second.as_ref().is_some_and(|second| second.0 == Kind::Site) {
            return Err(origin.error("it must name two sites, or none"));
        }
        if by_sites && layers.source("anchor").or(layers.source("relpose")).is_some() {
            return Err(origin
                .error("sites take the place of `anchor` and `relpose`")
                .help("keep one or the other"));
        }
        let anchor = layers.vector("anchor", Vector::zeros())?;
        let tie = match element.tag.as_str() {
            "connect" if !by_sites && layers.source("anchor").is_none() => {
                return Err(element.missing("anchor"));
            }
            "connect" => Tie::Connect(anchor),
            "weld" => Tie::Weld {
                anchor,
                relative: layers
                    .numbers::<7>("relpose")?
                    .filter(|pose| pose[3..] != [0.0; 4])
                    .map(|pose| pose_from(&pose)),
                torque_scale: layers.number("torquescale", 1.0)?,
            },
            _ => Tie::Polynomial(layers.leading("polycoef", [0.0, 1.0, 0.0, 0.0, 0.0])?),
        };
        if !second
            .iter()
            .chain([&first])
            .any(|Reference(kind, name)| self.follows_waived(element, *kind, name))
        {
            let (softness, active) = (layers.softness("")?, layers.flag("active", true)?);
            self.add_loose(element, Equality { tie, first, second, softness, active });
        }
        Ok(())
    }

    pub(super) fn sensor(&mut self, element: &Element) -> Result<(), Error> {
        let Some(measure) = MEASURES.iter().find(|measure| measure.name == element.tag) else {
            return Ok(());
        };
        let layers = Layers::of(element);
        let cutoff = layers.number("cutoff", 0.0)?;
        if cutoff < 0.0 {
            return Err(element.origin.error("`cutoff` cannot be negative"));
        }
        let mut cutoff = (cutoff > 0.0).then_some(cutoff);
        let (object, other) = match measure.reads {
            Reads::One(kind, _) => (Some(needs_one_of(element, &[(kind.noun(), kind)], "")?), None),
            Reads::Frames(_) if self.refuse_values(&layers, "objtype", &["camera"])? => return Ok(()),
            Reads::Frames(_) if self.refuse_values(&layers, "reftype", &["camera"])? => return Ok(()),
            Reads::Frames(_) => (frame(element, "obj")?, frame(element, "ref")?),
            Reads::Contacts => {
                let is_net_force = layers.text("data").map(str::trim) == Some("force")
                    && layers.text("reduce") == Some("netforce")
                    && layers.integer("num", 1)? == 1
                    && layers.text("site").is_none();
                if !is_net_force {
                    let help = "only data=\"force\" reduce=\"netforce\" without a site is; or else waive `contact sensor`";
                    let waived = self.scene.unsupported("contact sensor", &element.origin, self.import);
                    return waived.map_err(|error| error.help(help));
                }
                cutoff = None;
                // MuJoCo gives the force of the first on the second.
                let sides = [("geom", Kind::Geom), ("body", Kind::Body), ("subtree", Kind::Subtree)];
                (one_of(element, &sides, "2")?, one_of(element, &sides, "1")?)
            }
            Reads::Time => (None, None),
        };
        if !object.as_ref().is_some_and(|Reference(kind, name)| self.follows_waived(element, *kind, name)) {
            self.add_loose(element, Sensor { measure: element.tag.clone(), object, other, cutoff });
        }
        Ok(())
    }
}

/// What `{prefix}type` and `{prefix}name` name.
fn frame(element: &Element, prefix: &str) -> Result<Option<Reference>, Error> {
    let (layers, kind, name) = (Layers::of(element), format!("{prefix}type"), format!("{prefix}name"));
    match (layers.text(&kind), layers.text(&name)) {
        (None, None) if prefix == "ref" => Ok(None),
        (Some(_), Some(name)) => {
            Ok(Some(Reference(layers.keyword(&kind, Kind::Site, &FRAME_KINDS)?, name.to_owned())))
        }
        _ => Err(element.origin.error(format!("it needs both `{kind}` and `{name}`"))),
    }
}
