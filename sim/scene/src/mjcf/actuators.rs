//! Actuators, and how their shortcuts inherit from defaults.

use super::Reader;
use super::constraints::needs_one_of;
use super::defaults::{Layers, MAIN};
use super::schema::WAIVED;
use crate::Error;
use crate::model::{Activation, JointKind};
use crate::scene::{Actuator, Joint, Kind, Reference};
use crate::xml::Element;

const TAGS: [&str; 6] = ["general", "motor", "position", "velocity", "intvelocity", "damper"];
const UNSUPPORTED_TYPES: [&str; 5] = ["muscle", "dcmotor", "pid", "so3", "user"];

#[derive(Clone, Copy, PartialEq)]
enum Dynamics {
    None,
    Integrator,
    Filter,
    ExactFilter,
}

/// How force follows from control, as one element or default leaves it.
#[derive(Clone, Copy)]
struct Law<'a> {
    /// The element that last set it.
    tag: &'a str,
    affine_gain: bool,
    affine_bias: bool,
    gain: [f64; 10],
    /// On a position servo, a positive third number is a damping ratio.
    bias: [f64; 10],
    dynamics: Dynamics,
    time_constant: f64,
    early: bool,
    inherit_range: f64,
}

impl<'a> Law<'a> {
    const MOTOR: Self = Self {
        tag: "general",
        affine_gain: false,
        affine_bias: false,
        gain: [1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0],
        bias: [0.0; 10],
        dynamics: Dynamics::None,
        time_constant: 1.0,
        early: false,
        inherit_range: 0.0,
    };

    /// `<general>` changes what it mentions of the last law. A shortcut starts afresh, with parameters
    /// from the nearest law of its own tag, or from a general one with its kind of gain.
    fn read(layers: &Layers<'a>) -> Result<Self, Error> {
        let mut laws = vec![Self::MOTOR];
        for element in &layers.0 {
            let tag = element.tag.as_str();
            let fits = |law: &&Self| {
                tag == "general"
                    || law.tag == tag
                    || (law.tag == "general" && law.affine_gain == (tag == "damper"))
            };
            let base = laws.iter().rev().find(fits).unwrap_or(&Self::MOTOR);
            let layer = Layers::of(element);
            laws.push(if tag == "general" { base.general(&layer)? } else { base.shortcut(tag, &layer)? });
        }
        Ok(laws[laws.len() - 1])
    }

    fn general(&self, layer: &Layers) -> Result<Self, Error> {
        let dynamics = [
            ("none", Dynamics::None),
            ("integrator", Dynamics::Integrator),
            ("filter", Dynamics::Filter),
            ("filterexact", Dynamics::ExactFilter),
        ];
        Ok(Self {
            tag: "general",
            affine_gain: layer.keyword(
                "gaintype",
                self.affine_gain,
                &[("fixed", false), ("affine", true)],
            )?,
            affine_bias: layer.keyword("biastype", self.affine_bias, &[("none", false), ("affine", true)])?,
            gain: layer.leading("gainprm", self.gain)?,
            bias: layer.leading("biasprm", self.bias)?,
            dynamics: layer.keyword("dyntype", self.dynamics, &dynamics)?,
            time_constant: layer.leading("dynprm", [self.time_constant; 10])?[0],
            early: layer.flag("actearly", self.early)?,
            inherit_range: layer.number("inheritrange", self.inherit_range)?,
        })
    }

    fn shortcut(&self, tag: &'a str, layer: &Layers) -> Result<Self, Error> {
        let mut law = Self { tag, affine_bias: !matches!(tag, "motor" | "damper"), ..Self::MOTOR };
        let not_negative = |name: &str, default: f64| match layer.number(name, default)? {
            value if value < 0.0 => Err(layer.fault(name, format!("`{name}` cannot be negative"))),
            value => Ok(value),
        };
        match tag {
            "position" | "intvelocity" => {
                law.gain[0] = layer.number("kp", self.gain[0])?;
                law.bias[1] = -law.gain[0];
                law.bias[2] = match (layer.source("kv"), layer.source("dampratio")) {
                    (Some(_), Some(_)) => {
                        return Err(layer.fault("kv", "it has both `kv` and `dampratio`").help("keep one"));
                    }
                    (Some(_), None) => -not_negative("kv", 0.0)?,
                    (None, Some(_)) => not_negative("dampratio", 0.0)?,
                    (None, None) => self.bias[2],
                };
                law.inherit_range = layer.number("inheritrange", self.inherit_range)?;
                let inherited = if self.dynamics == Dynamics::ExactFilter { self.time_constant } else { 0.0 };
                let time_constant = not_negative("timeconst", inherited)?;
                if tag == "intvelocity" {
                    law.dynamics = Dynamics::Integrator;
                } else if time_constant > 0.0 {
                    (law.dynamics, law.time_constant) = (Dynamics::ExactFilter, time_constant);
                }
            }
            "velocity" => {
                law.gain[0] = layer.number("kv", self.gain[0])?;
                law.bias[2] = -law.gain[0];
            }
            "damper" => {
                law.affine_gain = true;
                (law.gain[0], law.gain[2]) = (0.0, -not_negative("kv", -self.gain[2])?);
            }
            _ => {}
        }
        Ok(law)
    }
}

impl Reader<'_> {
    pub(super) fn actuator(&mut self, element: &Element) -> Result<(), Error> {
        let (actuator, has_state) = self.actuator_of(element)?;
        if actuator.is_none() {
            self.waived.extend(element.get("name").map(|name| (Kind::Actuator, name.to_owned())));
        }
        let entity = actuator.map(|actuator| self.add_loose(element, actuator));
        self.actuators.push((entity, has_state));
        Ok(())
    }

    /// The actuator, unless it is left out under a waiver, and whether it has a state.
    fn actuator_of(&mut self, element: &Element) -> Result<(Option<Actuator>, bool), Error> {
        if let Some(tag) = element.tag.strip_prefix(WAIVED) {
            return Ok((None, matches!(tag, "muscle" | "cylinder")));
        }
        let (layers, origin) = (self.classes.apply(element, &TAGS, MAIN)?, &element.origin);
        for name in ["dyntype", "gaintype", "biastype"] {
            if self.refuse_values(&layers, name, &UNSUPPORTED_TYPES)? {
                return Ok((None, layers.text("dyntype").is_some_and(|dynamics| dynamics != "none")));
            }
        }
        let law = Law::read(&layers)?;
        let has_state = law.dynamics != Dynamics::None;
        if ![-1, has_state.into()].contains(&layers.integer("actdim", -1)?) {
            return Err(layers.fault("actdim", "`actdim` does not fit the `dyntype`").help("take it out"));
        }
        let Some(target) = self.target(element)? else {
            return Ok((None, has_state));
        };

        let gain =
            if law.affine_gain { [law.gain[0], law.gain[1], law.gain[2]] } else { [law.gain[0], 0.0, 0.0] };
        let bias = if law.affine_bias { [law.bias[0], law.bias[1], law.bias[2]] } else { [0.0; 3] };
        let is_servo = law.affine_bias && gain[0] == -bias[1];
        let inherit_range =
            Some(law.inherit_range).filter(|share| *share > 0.0 && is_servo && !law.affine_gain);
        let integrates = law.dynamics == Dynamics::Integrator;
        let own = if integrates { "act" } else { "ctrl" };
        let mut range = |prefix: &str| match inherit_range.filter(|_| prefix == own) {
            None => self.range(&layers, prefix),
            Some(_) if layers.numbers(&format!("{own}range"))?.is_none_or(|range| range == [0.0; 2]) => {
                Ok(None)
            }
            Some(_) => {
                Err(origin.error(format!("it has both `inheritrange` and `{own}range`")).help("keep one"))
            }
        };
        let (state_range, control_range) = (range("act")?, range("ctrl")?);
        if state_range.is_some() && !has_state {
            return Err(origin.error("it has `actrange`, but no state").help("give it a `dyntype`"));
        }
        if element.tag == "damper" && !control_range.is_some_and(|[low, _]| low >= 0.0) {
            return Err(origin.error("it needs a `ctrlrange` that is not negative"));
        }
        let unlimited = layers.flag_or_auto(&format!("{own}limited"))? == Some(false);
        let actuator = Actuator {
            target,
            gear: layers.leading("gear", [1.0, 0.0, 0.0, 0.0, 0.0, 0.0])?,
            gain,
            bias,
            control_range,
            force_range: self.range(&layers, "force")?,
            activation: has_state.then_some(Activation {
                time_constant: (!integrates).then_some(law.time_constant),
                exact: law.dynamics == Dynamics::ExactFilter,
                range: state_range,
                early: law.early,
            }),
            curve: None,
            damping_ratio: Some(bias[2]).filter(|ratio| is_servo && *ratio > 0.0),
            inherit_range: inherit_range.filter(|_| !unlimited),
            damping: self.linear(&layers, "damping")?,
            armature: layers.number("armature", 0.0)?,
        };
        Ok((Some(actuator), has_state))
    }

    /// What an actuator drives, unless that is waived.
    fn target(&mut self, element: &Element) -> Result<Option<Reference>, Error> {
        for transmission in ["body", "cranksite", "slidersite"] {
            if element.get(transmission).is_some() {
                return self.scene.unsupported(transmission, &element.origin, self.import).map(|()| None);
            }
        }
        let kinds = [
            ("joint", Kind::Joint),
            ("tendon", Kind::Tendon),
            ("site", Kind::Site),
            ("jointinparent", Kind::Joint),
        ];
        let target = needs_one_of(element, &kinds, "")?;
        // On a hinge or a slide, it is the same as `joint`.
        let joint = element
            .get("jointinparent")
            .and_then(|name| self.scene.get::<Joint>(self.scene.find::<Joint>(name)?));
        if joint.is_some_and(|joint| matches!(joint.kind, JointKind::Ball | JointKind::Free)) {
            return self.scene.unsupported("jointinparent", &element.origin, self.import).map(|()| None);
        }
        Ok((!self.follows_waived(element, target.0, &target.1)).then_some(target))
    }
}
