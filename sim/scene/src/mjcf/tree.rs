//! Bodies, frames, joints and inertias.

use nalgebra::Matrix3;

use super::Reader;
use super::defaults::{Layers, MAIN};
use super::frames::ORIENTATIONS;
use crate::model::{Inertial, JointKind, Limit, Pose, Vector};
use crate::scene::{Body, Entity, Geom, Joint, Mass};
use crate::xml::Element;
use crate::{Base, Error};

pub(super) const JOINT_KINDS: [(&str, JointKind); 4] = [
    ("free", JointKind::Free),
    ("ball", JointKind::Ball),
    ("slide", JointKind::Slide),
    ("hinge", JointKind::Hinge),
];

/// Where in the tree an element stands.
#[derive(Clone, Copy)]
pub(super) struct Place<'a> {
    pub(super) body: Entity,
    /// All the `<frame>`s between the body and the element.
    pub(super) frame: Pose,
    /// The nearest `childclass`.
    pub(super) class: &'a str,
}

impl Reader<'_> {
    pub(super) fn world(&mut self, element: &Element) -> Result<(), Error> {
        self.contents(element, &Place { body: self.scene.root(), frame: Pose::identity(), class: MAIN })
    }

    fn contents(&mut self, parent: &Element, place: &Place) -> Result<(), Error> {
        for element in &parent.children {
            if matches!(element.tag.as_str(), "body" | "frame") {
                let within = self.enter(element, place)?;
                self.contents(element, &within)?;
                if element.tag == "body" {
                    self.choose_inertia(within.body);
                }
            } else {
                self.part(element, place)?;
            }
        }
        Ok(())
    }

    /// The place inside a body, which is added, or inside a frame. Like `part`, it is kept out of the
    /// recursion so that deep trees take little stack.
    #[inline(never)]
    fn enter<'a>(&mut self, element: &'a Element, place: &Place<'a>) -> Result<Place<'a>, Error> {
        let layers = Layers::of(element);
        let class = layers.text("childclass").or(layers.text("class")).unwrap_or(place.class);
        self.classes.class(class, &element.origin)?;
        let own = self.compiler.pose(&layers)?;
        let pose = place.frame * own;
        if element.tag == "frame" {
            return Ok(Place { frame: pose, class, ..*place });
        }
        // MuJoCo puts the inertial frame of a massless body at the body's own offset from its parent.
        let mut rules = self.compiler.rules.clone();
        rules.otherwise.pose = own;
        let (mocap, gravcomp) = (layers.flag("mocap", false)?, layers.number("gravcomp", 0.0)?);
        let body = self.add(place.body, element, Body { pose, inertial: None, mocap, gravcomp, rules });
        Ok(Place { body, frame: Pose::identity(), class })
    }

    #[inline(never)]
    fn part(&mut self, element: &Element, place: &Place) -> Result<(), Error> {
        match element.tag.as_str() {
            "inertial" | "joint" | "freejoint" if place.body == self.scene.root() => {
                Err(element.origin.error("the world cannot have one").help("put it inside a <body>"))
            }
            "inertial" => self.inertial(element, place),
            "joint" => self.joint(element, place),
            "freejoint" => {
                if Layers::of(element).flag_or_auto("align")? == Some(true) {
                    self.scene.unsupported("align", &element.origin, self.import)?;
                }
                self.add(place.body, element, Joint::free());
                Ok(())
            }
            "geom" => self.geom(element, place),
            "site" => self.site(element, place),
            "camera" => self.camera(element, place),
            "light" => self.light(element, place),
            _ => Ok(()),
        }
    }

    fn inertial(&mut self, element: &Element, place: &Place) -> Result<(), Error> {
        let (layers, origin) = (Layers::of(element), &element.origin);
        if let Some(missing) = ["pos", "mass"].into_iter().find(|name| layers.source(name).is_none()) {
            return Err(element.missing(missing));
        }
        let (pose, mass) = (self.compiler.pose(&layers)?, layers.number("mass", 0.0)?);
        let mut inertial = Inertial { mass, pose, moments: layers.vector("diaginertia", Vector::zeros())? };
        if let Some([xx, yy, zz, xy, xz, yz]) = layers.numbers("fullinertia")? {
            if let Some(other) =
                ORIENTATIONS.iter().chain(&["diaginertia"]).find(|name| layers.source(name).is_some())
            {
                return Err(origin
                    .error(format!("it has both `fullinertia` and `{other}`"))
                    .help("keep one"));
            }
            let tensor = Matrix3::new(xx, xy, xz, xy, yy, yz, xz, yz, zz);
            inertial = Inertial::from_tensor(mass, pose.translation.vector, &tensor);
        }
        inertial.pose = place.frame * inertial.pose;
        let mut body = self.scene.entities.get_mut::<Body>(place.body);
        match body.as_mut().and_then(|body| body.inertial.replace(inertial)) {
            Some(_) => Err(origin.error("its body already has one")),
            None => Ok(()),
        }
    }

    /// Applies `inertiafromgeom` to a body that has been read.
    #[inline(never)]
    fn choose_inertia(&mut self, entity: Entity) {
        let Some(mut body) = self.scene.entities.get_mut::<Body>(entity) else { return };
        match self.compiler.inertia_from_geoms {
            Some(true) => body.rules.otherwise = body.inertial.take().unwrap_or(body.rules.otherwise),
            Some(false) => {
                for part in self.scene.children(entity).to_vec() {
                    self.scene
                        .entities
                        .get_mut::<Geom>(part)
                        .into_iter()
                        .for_each(|mut geom| geom.mass = Mass::Total(0.0));
                }
            }
            None => {}
        }
    }

    fn joint(&mut self, element: &Element, place: &Place) -> Result<(), Error> {
        let layers = self.classes.apply(element, &["joint"], place.class)?;
        let kind = layers.keyword("type", JointKind::Hinge, &JOINT_KINDS)?;
        let unit = if kind == JointKind::Slide { 1.0 } else { self.compiler.angle };
        let spring_damper = layers.numbers("springdamper")?.filter(|values| *values != [0.0; 2]);
        let joint = Joint {
            kind,
            anchor: place.frame.transform_point(&layers.vector("pos", Vector::zeros())?.into()).coords,
            axis: place.frame.rotation * layers.vector("axis", Vector::z())?,
            reference: layers.number("ref", 0.0)? * unit,
            limit: if kind == JointKind::Free { None } else { self.limit(&layers, unit)? },
            stiffness: self.linear(&layers, "stiffness")?,
            spring_reference: layers.number("springref", 0.0)? * unit,
            damping: self.linear(&layers, "damping")?,
            spring_damper,
            armature: layers.number("armature", 0.0)?,
            friction_loss: layers.number("frictionloss", 0.0)?,
            friction_softness: layers.softness("friction")?,
            actuator_force_range: if kind.dofs() == 1 { self.range(&layers, "actuatorfrc")? } else { None },
            actuator_gravcomp: layers.flag("actuatorgravcomp", false)?,
        };
        self.add(place.body, element, joint);
        Ok(())
    }

    /// Of a joint or tendon, whose range is in `unit`.
    pub(super) fn limit(&mut self, layers: &Layers, unit: f64) -> Result<Option<Limit>, Error> {
        let (margin, softness) = (layers.number("margin", 0.0)?, layers.softness("limit")?);
        Ok(self.range(layers, "")?.map(|range| Limit {
            range: range.map(|end| end * unit),
            margin,
            softness,
        }))
    }

    /// Frees or fixes the first body that the world holds, as the import asks.
    pub(super) fn hold_base(&mut self) {
        let scene = &mut self.scene;
        let Some((base, _)) = scene.parts::<Body>(scene.root()).find(|(_, body)| !body.mocap) else { return };
        let joint = scene.parts::<Joint>(base).next().map(|(entity, joint)| (entity, joint.kind));
        match (self.import.base, joint) {
            (Some(Base::Fixed), Some((joint, JointKind::Free))) => drop(scene.entities.despawn(joint)),
            (Some(Base::Free), Some((_, JointKind::Free))) => {}
            // Beside another joint, this is refused when the scene is compiled.
            (Some(Base::Free), _) => drop(scene.add(base, "", (Joint::free(), scene.origin(base)))),
            _ => {}
        }
    }
}
