//! Reading OpenDRIVE, 1.4 to 1.8.

mod lanes;
mod line;
mod signals;
mod values;

use std::collections::HashSet;
use std::path::Path;

use rollcage_scene::xml::Element;
use rollcage_scene::{Error, Origin};

use self::values::{choice, contact, cubic, identity, lane_id, nested, records, speed, word};
use crate::curve::Cubic;
use crate::network::{Connection, Junction, Link, Network, Road};

/// A road's `length` may pass the end of its geometries by this much, in m.
const OVERRUN: f64 = 0.01;

pub(crate) fn read(text: &str, path: &Path) -> Result<Network, Error> {
    let root = Element::parse(text, path)?;
    if root.tag != "OpenDRIVE" {
        return Err(root.origin.error("this is not an OpenDRIVE map, whose top element is <OpenDRIVE>"));
    }
    let mut network = Network { origin: Origin::file(path), ..Network::default() };
    check_ids(&root)?;
    let controls = signals::controls(&root)?;
    for element in root.all("road") {
        let signals = signals::read(element, &controls)?;
        network.roads.push(Road { signals, ..road(element, &mut network.warnings)? });
    }
    network.junctions = root.all("junction").map(junction).collect::<Result<_, _>>()?;
    for controller in root.all("controller") {
        let signals =
            controller.all("control").map(|control| Ok(control.required("signalId")?.trim().to_owned()));
        network.controllers.push((identity(controller)?.0, signals.collect::<Result<_, Error>>()?));
    }

    let is_tilted = |record: &&Element| cubic(record, "").is_ok_and(|cubic| cubic.0 != [0.0; 4]);
    let mut profiles = nested(&root, "road", "lateralProfile").flat_map(|profile| &profile.children);
    if let Some(record) = profiles.find(is_tilted) {
        let message =
            "superelevation and other lateral profiles are not applied: every lane lies flat across";
        network.warnings.push(format!("{}{message}", record.origin));
    }
    if let Some(include) = root.all("include").next() {
        network.warnings.push(format!("{}other files are not read", include.origin));
    }
    Ok(network)
}

fn check_ids(root: &Element) -> Result<(), Error> {
    let mut seen = HashSet::new();
    for element in root.all("road").chain(root.all("junction")) {
        let (id, origin) = identity(element)?;
        if !seen.insert((&element.tag, id)) {
            return Err(origin.error(format!("another {} has the same id", element.tag)));
        }
    }
    Ok(())
}

fn road(element: &Element, warnings: &mut Vec<String>) -> Result<Road, Error> {
    let (id, origin) = identity(element)?;
    let line = line::read(element, &origin)?;
    let mut length = match element.get("length") {
        Some(_) => values::within(element, "length", [0.0, line::LONGEST])?,
        None => line.length(),
    };
    if length > line.length() + OVERRUN {
        warnings.push(format!(
            "{origin}its length is {length:.3} m, but it ends with its geometries at {:.3} m",
            line.length()
        ));
        length = line.length();
    }
    let is_left_hand = choice(element, "rule", &[("RHT", false), ("LHT", true)])?.unwrap_or(false);
    let [before, after] =
        ["predecessor", "successor"].map(|tag| nested(element, "link", tag).next().map(link).transpose());
    let offsets = records(nested(element, "lanes", "laneOffset"), 0.0, |record| cubic(record, ""))?;
    let limit = |kind: &Element| kind.all("speed").next().map_or(Ok(None), speed);
    Ok(Road {
        id,
        length,
        junction: element
            .get("junction")
            .map(str::trim)
            .filter(|id| !["-1", ""].contains(id))
            .map(str::to_owned),
        links: [before?, after?],
        line,
        elevation: records(nested(element, "elevationProfile", "elevation"), 0.0, |record| {
            cubic(record, "")
        })?,
        offset: [(-1.0, Cubic::default())].iter().chain(offsets.all()).copied().collect(),
        limits: records(element.all("type"), 0.0, limit)?,
        sections: lanes::sections(element, &origin, is_left_hand)?,
        signals: Vec::new(),
        origin,
    })
}

fn link(element: &Element) -> Result<Link, Error> {
    let id = element.required("elementId")?.trim().to_owned();
    Ok(match choice(element, "elementType", &[("road", false), ("junction", true)])? {
        Some(true) => Link::Junction(id),
        _ => Link::Road(id, contact(element)?),
    })
}

fn junction(element: &Element) -> Result<Junction, Error> {
    let mut controllers = Vec::new();
    for controller in element.all("controller") {
        controllers.push((controller.number("sequence")?.unwrap_or(0.0), identity(controller)?.0));
    }
    controllers.sort_by(|a, b| a.0.total_cmp(&b.0));
    // A virtual connection has no incoming road.
    let connections = element.all("connection").filter(|connection| word(connection, "type") != "virtual");
    Ok(Junction {
        id: identity(element)?.0,
        is_direct: word(element, "type") == "direct",
        connections: connections.map(connection).collect::<Result<_, _>>()?,
        controllers: controllers.into_iter().map(|(_, id)| id).collect(),
    })
}

fn connection(element: &Element) -> Result<Connection, Error> {
    let onward = element.get("linkedRoad").map_or_else(|| element.required("connectingRoad"), Ok)?;
    let lanes = element.all("laneLink").map(|link| Ok([lane_id(link, "from")?, lane_id(link, "to")?]));
    Ok(Connection {
        origin: element.origin.clone(),
        roads: [element.required("incomingRoad")?, onward].map(|id| id.trim().to_owned()),
        contact: contact(element)?,
        lanes: lanes.collect::<Result<_, Error>>()?,
    })
}
