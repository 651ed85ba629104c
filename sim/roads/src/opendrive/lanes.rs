//! A road's lane sections.

use std::rc::Rc;

use rollcage_scene::xml::Element;
use rollcage_scene::{Error, Origin};

use super::values::{choice, cubic, lane_id, limit, nested, records, speed, word};
use crate::LaneKind;
use crate::network::{Lane, Mark, Section};

/// The most sections of a road, lanes of a section, and links at one end of a lane.
const MOST_SECTIONS: usize = 2000;
const MOST_LANES: usize = 64;
const MOST_LINKS: usize = 8;
/// The width of a standard line and of a bold one where the file gives none, and the widest. In m.
const LINE_WIDTHS: [f64; 2] = [0.12, 0.25];
const WIDEST_LINE: f64 = 2.0;

/// One or more, in order of `s`.
pub(super) fn sections(road: &Element, origin: &Origin, is_left_hand: bool) -> Result<Vec<Section>, Error> {
    limit(origin, nested(road, "lanes", "laneSection").count(), MOST_SECTIONS, "lane sections")?;
    let mut sections = Vec::new();
    for element in nested(road, "lanes", "laneSection") {
        sections.push((section(element, is_left_hand)?, word(element, "singleSide") == "true"));
    }
    if sections.is_empty() {
        return Err(origin.error("it has no <laneSection> in <lanes>"));
    }
    sections.sort_by(|a, b| a.0.s.total_cmp(&b.0.s));
    let mut whole: Vec<Section> = Vec::new();
    for (mut section, is_single_side) in sections {
        if let Some(before) = whole.last_mut().filter(|_| is_single_side) {
            carry_on(before, &mut section);
        }
        whole.push(section);
    }
    Ok(whole)
}

/// Gives a section that describes one side the other side of the section before it.
fn carry_on(before: &mut Section, section: &mut Section) {
    let has = [false, true].map(|is_left| section.lanes.iter().any(|lane| (lane.id > 0) == is_left));
    for lane in before.lanes.iter_mut().filter(|lane| !has[usize::from(lane.id > 0)]) {
        let itself: Rc<[i32]> = Rc::new([lane.id]);
        let onward = std::mem::replace(&mut lane.links[1], itself.clone());
        section.lanes.push(Lane { links: [itself, onward], ..lane.clone() });
    }
    section.lanes.sort_by_key(|lane| -lane.id);
    if section.marks.all().is_empty() {
        section.marks = before.marks.clone();
    }
}

fn section(element: &Element, is_left_hand: bool) -> Result<Section, Error> {
    let mut section = Section { s: element.number("s")?.unwrap_or(0.0), ..Section::default() };
    let lanes = || ["left", "center", "right"].into_iter().flat_map(|side| nested(element, side, "lane"));
    limit(&element.origin, lanes().count(), MOST_LANES, "lanes")?;
    for element in lanes() {
        let (id, marks) = (lane_id(element, "id")?, records(element.all("roadMark"), section.s, mark)?);
        if id == 0 {
            section.marks = marks;
            continue;
        }
        if section.lanes.iter().any(|lane| lane.id == id) {
            return Err(element.origin.error(format!("another lane of its section has the id {id}")));
        }
        let directions = [("standard", Some(false)), ("reversed", Some(true)), ("both", None)];
        let is_reversed = choice(element, "direction", &directions)?.unwrap_or(Some(false));
        let has_borders = element.all("width").next().is_none();
        let [before, after] = ["predecessor", "successor"].map(|tag| {
            limit(&element.origin, nested(element, "link", tag).count(), MOST_LINKS, "links at one end")?;
            nested(element, "link", tag).map(|link| lane_id(link, "id")).collect::<Result<Rc<[i32]>, Error>>()
        });
        section.lanes.push(Lane {
            id,
            kind: match kind(&word(element, "type")) {
                LaneKind::Driving if is_reversed.is_none() => LaneKind::Paved,
                kind => kind,
            },
            is_forward: (id < 0) ^ is_left_hand ^ is_reversed.unwrap_or(false),
            widths: records(
                element.all(if has_borders { "border" } else { "width" }),
                section.s,
                |record| cubic(record, ""),
            )?,
            has_borders,
            links: [before?, after?],
            limits: records(element.all("speed"), section.s, speed)?,
            marks,
        });
    }
    section.lanes.sort_by_key(|lane| -lane.id);
    Ok(section)
}

fn kind(name: &str) -> LaneKind {
    match name {
        "driving" | "entry" | "exit" | "onramp" | "offramp" | "connectingramp" | "mwyentry" | "mwyexit"
        | "sliplane" => LaneKind::Driving,
        "shoulder" | "parking" | "stop" | "bidirectional" | "restricted" | "biking" | "bus" | "taxi"
        | "hov" | "shared" | "roadworks" | "tram" => LaneKind::Paved,
        "sidewalk" | "walking" => LaneKind::Sidewalk,
        _ => LaneKind::Other,
    }
}

fn mark(element: &Element) -> Result<Mark, Error> {
    let lines: &[bool] = match &*word(element, "type") {
        "solid" => &[false],
        "broken" | "botts dots" => &[true],
        "solid solid" => &[false, false],
        "solid broken" => &[false, true],
        "broken solid" => &[true, false],
        "broken broken" => &[true, true],
        _ => &[],
    };
    let usual = LINE_WIDTHS[usize::from(word(element, "weight") == "bold")];
    let width = element.number("width")?.filter(|width| *width > 0.0).unwrap_or(usual).min(WIDEST_LINE);
    Ok(Mark { lines, width, is_yellow: matches!(&*word(element, "color"), "yellow" | "orange") })
}
