//! Cameras and lights. A fault in them is kept for when the scene is drawn.

use super::defaults::Layers;
use super::tree::Place;
use super::{Reader, entries};
use crate::Error;
use crate::model::Vector;
use crate::scene::{Camera, Light, Mode};
use crate::scenery::{self, Beam, Follow, HEADLIGHT};
use crate::xml::Element;

impl Reader<'_> {
    pub(super) fn camera(&mut self, element: &Element, place: &Place) -> Result<(), Error> {
        let layers = self.classes.apply(element, &["camera"], place.class)?;
        let pose = place.frame * self.compiler.pose(&layers)?;
        let read = view(&layers).and_then(|view| Ok((view, mode(&layers)?, foreign_lens(&layers)?)));
        match self.scene.backdrop.defer(read) {
            Some((view, mode, None)) => {
                self.add(place.body, element, Camera { view: scenery::Camera { pose, ..view }, mode });
            }
            Some((.., Some(lens))) => self.scene.backdrop.warn(
                &element.origin,
                format!("the camera is left out: {lens} is not supported, only a pinhole"),
            ),
            None => {}
        }
        Ok(())
    }

    pub(super) fn light(&mut self, element: &Element, place: &Place) -> Result<(), Error> {
        let layers = self.classes.apply(element, &["light"], place.class)?;
        if layers.text("type") == Some("image") {
            self.scene.backdrop.warn(&element.origin, "the light is left out: an image gives no light");
        } else if layers.flag("active", true)?
            && let Some(light) = self.scene.backdrop.defer(light(&layers, place))
        {
            self.add(place.body, element, light);
        }
        Ok(())
    }

    pub(super) fn headlight(&mut self, root: &Element) {
        let layers = Layers(entries(root, "visual").filter(|element| element.tag == "headlight").collect());
        let read = || {
            let words =
                [("false", false), ("0", false), ("true", true), ("1", true), ("auto", true), ("2", true)];
            let levels = [layers.leading("ambient", HEADLIGHT[0])?, layers.leading("diffuse", HEADLIGHT[1])?];
            Ok(if layers.keyword("active", true, &words)? { levels } else { [[0.0; 3]; 2] })
        };
        if !layers.0.is_empty() {
            self.scene.backdrop.headlight = self.scene.backdrop.defer(read());
        }
    }
}

fn mode(layers: &Layers) -> Result<Mode, Error> {
    let words = ["fixed", "track", "trackcom", "targetbody", "targetbodycom"].map(|word| (word, word));
    let word = layers.keyword("mode", "fixed", &words)?;
    let target = layers.text("target").filter(|_| word.starts_with("target")).map(str::to_owned);
    Ok(Mode { tracks: word.starts_with("track"), target, center: word.ends_with("com") })
}

/// What a camera has that a pinhole lacks.
fn foreign_lens(layers: &Layers) -> Result<Option<&'static str>, Error> {
    let older = layers.flag("orthographic", false)?.then_some("an orthographic projection");
    let words = [
        ("perspective", None),
        ("orthographic", Some("an orthographic projection")),
        ("fisheye", Some("a fisheye projection")),
    ];
    let distortion = (layers.leading("distortion", [0.0; 8])? != [0.0; 8]).then_some("`distortion`");
    Ok(layers.keyword("projection", older, &words)?.or(distortion))
}

/// A camera at its body's origin.
fn view(layers: &Layers) -> Result<scenery::Camera, Error> {
    let pair = |name| Ok::<_, Error>(layers.numbers::<2>(name)?.unwrap_or_default());
    let (resolution, sensor) = (layers.numbers("resolution")?.unwrap_or([1.0; 2]), pair("sensorsize")?);
    // In widths and heights of the image.
    let relative = |length, pixels| {
        let (length, pixels) = (pair(length)?, pair(pixels)?);
        let along = |axis: usize| {
            if pixels[axis] == 0.0 { length[axis] / sensor[axis] } else { pixels[axis] / resolution[axis] }
        };
        Ok::<_, Error>([along(0), along(1)])
    };
    let mut view = if sensor.iter().all(|length| *length > 0.0) {
        let (focal, principal) = (relative("focal", "focalpixel")?, relative("principal", "principalpixel")?);
        if !focal.iter().all(|length| length.is_finite() && *length > 0.0) {
            return Err(layers.fault("sensorsize", "`sensorsize` needs a positive `focal` or `focalpixel`"));
        }
        let shift = principal.map(|offset| -offset);
        scenery::Camera { focal: (Some(focal[0]), focal[1]), shift, ..scenery::Camera::with_field(1.0) }
    } else if [pair("focal")?, pair("focalpixel")?] != [[0.0; 2]; 2] {
        return Err(layers.origin().error("a focal length needs a positive `sensorsize`"));
    } else {
        let degrees = layers.number("fovy", 45.0)?;
        if degrees <= 0.0 || degrees >= 180.0 {
            return Err(
                layers.fault("fovy", format!("`fovy` must be between 0 and 180 degrees, not {degrees}"))
            );
        }
        scenery::Camera::with_field(degrees.to_radians())
    };
    if resolution.iter().any(|count| count.fract() != 0.0 || *count < 1.0) {
        return Err(layers.fault("resolution", "`resolution` needs two positive whole numbers"));
    }
    view.resolution = (resolution != [1.0; 2]).then(|| resolution.map(|count| count as usize));
    Ok(view)
}

fn light(layers: &Layers, place: &Place) -> Result<Light, Error> {
    let cutoff = layers.number("cutoff", 45.0)?.max(0.1).to_radians();
    // MuJoCo's cone has a sharp edge, which would flicker.
    let cone =
        Beam::Spot { fade: [0.98 * cutoff, cutoff], exponent: layers.number("exponent", 10.0)?.max(0.0) };
    let spot = if cutoff < std::f64::consts::PI { cone } else { Beam::Point };
    let older = if layers.flag("directional", false)? { Beam::Parallel } else { spot };
    let direction = (place.frame.rotation * layers.vector("dir", -Vector::z())?).try_normalize(1e-15);
    let attenuation = layers.leading("attenuation", [1.0, 0.0, 0.0])?;
    if attenuation == [0.0; 3] || attenuation.iter().any(|factor| *factor < 0.0) {
        return Err(layers.fault("attenuation", "`attenuation` needs a positive number, and no negative one"));
    }
    let lamp = scenery::Light {
        name: String::new(),
        frame: 0,
        follow: Follow::Fixed,
        position: place.frame.transform_point(&layers.vector("pos", Vector::zeros())?.into()).coords,
        direction: direction.ok_or_else(|| layers.fault("dir", "`dir` gives no direction"))?,
        beam: layers.keyword(
            "type",
            older,
            &[("spot", spot), ("directional", Beam::Parallel), ("point", Beam::Point)],
        )?,
        color: layers.leading("diffuse", [0.7; 3])?,
        attenuation,
        shadows: layers.flag("castshadow", true)?,
    };
    Ok(Light { lamp, ambient: layers.leading("ambient", [0.0; 3])?, mode: mode(layers)? })
}
