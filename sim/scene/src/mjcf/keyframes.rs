//! Keyframes, which are dealt out to the joints, actuators and mocap bodies that they cover.

use super::defaults::Layers;
use super::{Reader, entries};
use crate::Error;
use crate::model::pose_numbers;
use crate::scene::{Body, Entity, Joint, Keyed};
use crate::xml::Element;

/// The most numbers in all the keyframes together, once each has its full length. A key counts as
/// a hundred at least.
const MOST_NUMBERS: usize = 10_000_000;

/// An entity, unless it is left out, and its two parts of the state as drawn.
type Share = (Option<Entity>, [Vec<f64>; 2]);

impl Reader<'_> {
    pub(super) fn keyframes(&mut self, root: &Element) -> Result<(), Error> {
        let scene = &self.scene;
        let joints = scene.all::<Joint>().map(|(entity, joint)| {
            let pose = scene.get::<Body>(scene.parent(entity)).map(|body| body.pose).unwrap_or_default();
            (Some(entity), [joint.drawn(&pose), vec![0.0; joint.kind.dofs()]])
        });
        let actuators = self
            .actuators
            .iter()
            .map(|(entity, has_state)| (*entity, [vec![0.0], vec![0.0; (*has_state).into()]]));
        let mocaps = scene.all::<Body>().filter(|(_, body)| body.mocap).map(|(entity, body)| {
            let pose = pose_numbers(&body.pose);
            (Some(entity), [pose[..3].to_vec(), pose[3..].to_vec()])
        });
        let groups: [([&str; 2], Vec<Share>); 3] = [
            (["qpos", "qvel"], joints.collect()),
            (["ctrl", "act"], actuators.collect()),
            (["mpos", "mquat"], mocaps.collect()),
        ];
        let width: usize =
            groups.iter().flat_map(|(_, shares)| shares).flat_map(|(_, parts)| parts).map(Vec::len).sum();

        let mut names = std::collections::HashSet::new();
        for (index, key) in entries(root, "keyframe").enumerate() {
            check_count(key, index + 1, width)?;
            let name = key.get("name").unwrap_or("");
            if !name.is_empty() && !names.insert(name) {
                return Err(key.origin.error("another keyframe has this name").help("rename one"));
            }
            self.scene.keys.push((name.to_owned(), Layers::of(key).number("time", 0.0)?));
            for (attributes, shares) in &groups {
                for (entity, values) in deal(key, *attributes, shares.clone())? {
                    let Some(mut entity) = entity.map(|entity| self.scene.entities.entity_mut(entity)) else {
                        continue;
                    };
                    entity.entry::<Keyed>().or_default().get_mut().0.push((index, values));
                }
            }
        }
        // `nkey` asks for further keyframes, which are as drawn.
        for size in root.all("size") {
            let count = Layers::of(size).integer("nkey", 0)?.max(0) as usize;
            check_count(size, count, width)?;
            self.scene.keys.resize(count.max(self.scene.keys.len()), Default::default());
        }
        Ok(())
    }
}

fn check_count(element: &Element, keys: usize, width: usize) -> Result<(), Error> {
    if keys.saturating_mul(width.max(100)) > MOST_NUMBERS {
        return Err(element.origin.error(format!("the keyframes hold more than {MOST_NUMBERS} numbers")));
    }
    Ok(())
}

/// Writes two of a key's lists over the state as drawn, as far as they reach.
fn deal(key: &Element, attributes: [&str; 2], mut shares: Vec<Share>) -> Result<Vec<Share>, Error> {
    for (part, name) in attributes.into_iter().enumerate() {
        let given = key.list(name)?.unwrap_or_default();
        let slots: Vec<&mut f64> = shares.iter_mut().flat_map(|(_, parts)| &mut parts[part]).collect();
        if given.len() > slots.len() {
            return Err(key.origin.error(format!(
                "`{name}` has {} numbers, but the model has {}",
                given.len(),
                slots.len()
            )));
        }
        if let Some(each) = [("mpos", 3), ("mquat", 4)]
            .into_iter()
            .find(|(own, each)| *own == name && given.len() % each != 0)
        {
            return Err(key.origin.error(format!("`{name}` needs {} numbers for each mocap body", each.1)));
        }
        slots.into_iter().zip(given).for_each(|(slot, value)| *slot = value);
    }
    Ok(shares)
}
