//! The lights and signs that say who goes first.

use std::collections::HashMap;

use rollcage_scene::Error;
use rollcage_scene::xml::Element;

use super::values::{choice, identity, lane_id, limit, nested, number, word};
use crate::Control;
use crate::network::Signal;

/// The most signals of a road, and ranges of lanes of a signal.
const MOST_SIGNALS: usize = 1000;
const MOST_RANGES: usize = 64;

/// By the types of OpenDRIVE's own catalogue, Germany's signs, those of the USA, and the Vienna Convention's.
fn control(signal: &Element) -> Option<Control> {
    match &*word(signal, "type").replace('.', "") {
        "1000001" | "1000008" | "1000009" | "1000010" | "1000011" | "1000012" | "trafficlight" => {
            (word(signal, "dynamic") != "no").then_some(Control::Light(0))
        }
        "206" | "r1-1" | "b2a" | "stop" => Some(Control::Stop),
        "205" | "r1-2" | "b1" | "yield" => Some(Control::Yield),
        _ => None,
    }
}

/// What each signal that counts means, by its id.
pub(super) fn controls(root: &Element) -> Result<HashMap<String, Control>, Error> {
    let signals = root.all("road").flat_map(|road| nested(road, "signals", "signal"));
    let known = signals.filter_map(|signal| Some((signal, control(signal)?)));
    known.map(|(signal, control)| Ok((identity(signal)?.0, control))).collect()
}

/// A road's own signals, and those that it refers to.
pub(super) fn read(road: &Element, controls: &HashMap<String, Control>) -> Result<Vec<Signal>, Error> {
    let own = nested(road, "signals", "signal").map(|signal| (signal, control(signal)));
    let others = nested(road, "signals", "signalReference")
        .map(|reference| (reference, reference.get("id").and_then(|id| controls.get(id.trim())).copied()));
    let signals = own.chain(others).filter_map(|(element, control)| Some(signal(element, control?)));
    let signals: Vec<Signal> = signals.collect::<Result<_, _>>()?;
    limit(&road.origin, signals.len(), MOST_SIGNALS, "lights and signs")?;
    Ok(signals)
}

fn signal(element: &Element, control: Control) -> Result<Signal, Error> {
    let (id, origin) = identity(element)?;
    limit(&origin, element.all("validity").count(), MOST_RANGES, "<validity> records")?;
    let range = |validity: &Element| {
        let (from, to) = (lane_id(validity, "fromLane")?, lane_id(validity, "toLane")?);
        Ok([from.min(to), from.max(to)])
    };
    let orientations = [("+", Some(true)), ("-", Some(false)), ("none", None)];
    Ok(Signal {
        id,
        origin,
        s: number(element, "s")?,
        control,
        is_forward: choice(element, "orientation", &orientations)?.flatten(),
        validity: element.all("validity").map(range).collect::<Result<_, Error>>()?,
    })
}
