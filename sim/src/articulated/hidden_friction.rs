//! Frictions that are drawn and then do not count.

use indexmap::IndexMap;
use rollcage_rigid::{Candidate, candidates};

use super::Composed;
use crate::{link_of, whole_of};

/// For sliding, spinning and rolling: its place among a surface's frictions, and the `condim` that it needs.
const KINDS: [(usize, usize); 3] = [(0, 3), (2, 4), (3, 6)];

/// A warning for each table that draws a friction which is hidden against the ground, or in all its contacts.
/// `least` gives the table that draws one kind of a geom's friction, and the least that it draws.
pub(super) fn warnings<'a>(
    scene: &Composed,
    least: impl Fn(usize, usize) -> Option<(&'a str, f64)>,
) -> Vec<String> {
    let model = &scene.model;
    let is_ground = |geom: usize| {
        let body = model.geoms[geom].body;
        body == 0 || model.weld(body) == 0 && !scene.owns(body)
    };
    let name = |geom: usize| {
        Some(whole_of(model, geom)).filter(|name| !name.is_empty()).unwrap_or_else(|| link_of(model, geom))
    };

    let (candidates, mut warnings) = (std::cell::LazyCell::new(|| candidates(model)), IndexMap::new());
    for (geom, kind) in (0..model.geoms.len()).flat_map(|geom| (0..KINDS.len()).map(move |kind| (geom, kind)))
    {
        let (Some((table, low)), (place, condim)) = (least(geom, kind), KINDS[kind]) else { continue };
        let partner = |candidate: &Candidate| candidate.geoms[0] + candidate.geoms[1] - geom;
        let cause = |candidate: &Candidate| {
            let (other, own) = (partner(candidate), name(geom));
            let (friction, theirs) = (model.geoms[other].surface.friction[place], name(other));
            match candidate.friction_from {
                None => Some(format!("the <pair> of `{own}` and `{theirs}` has a friction of its own")),
                _ if candidate.surface.condim < condim => {
                    Some(format!("`{own}` meets `{theirs}` with a `condim` below {condim}"))
                }
                Some(sources)
                    if least(other, kind).is_none()
                        && sources.contains(&other)
                        && (low < friction || !sources.contains(&geom)) =>
                {
                    Some(format!(
                        "the friction of `{theirs}`, {friction}, counts where it is the greater or has priority; lower it, or draw it too"
                    ))
                }
                Some(_) => None,
            }
        };
        let own = || candidates.iter().filter(|candidate| candidate.geoms.contains(&geom));
        let is_always_hidden = own().all(|candidate| cause(candidate).is_some());
        let mut telling =
            own().filter(|candidate| is_always_hidden || is_ground(geom) || is_ground(partner(candidate)));
        if let Some(cause) = telling.find_map(cause) {
            warnings.entry(table).or_insert_with(|| format!("`randomize.{table}`: {cause}"));
        }
    }
    warnings.into_values().collect()
}
