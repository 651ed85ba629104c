//! Checks that the links and joints make one tree, and puts them in order.

use indexmap::IndexMap;

use super::child;
use super::joints::Joint;
use super::links::Link;
use super::shapes::Shapes;
use crate::xml::Element;
use crate::{Error, Import, Scene};

const MOST_LINKS: usize = 2_000;
const MOST_COLLISIONS: usize = 10_000;
/// The link that stands for the world.
pub(super) const WORLD: &str = "world";

/// The links, depth first, with a link's children in the order of their joints in the file.
pub(super) struct Tree {
    pub(super) links: Vec<Link>,
    /// For each link after the first: its parent's place in `links`, and the joint between them.
    pub(super) joints: Vec<(usize, Joint)>,
}

impl Tree {
    pub(super) fn read(
        robot: &Element,
        shapes: &mut Shapes,
        scene: &mut Scene,
        import: &Import,
    ) -> Result<Self, Error> {
        let collisions = robot.all("link").flat_map(|link| link.all("collision")).count();
        if robot.all("link").count() > MOST_LINKS || collisions > MOST_COLLISIONS {
            let message =
                format!("it has more than {MOST_LINKS} links or {MOST_COLLISIONS} collision shapes");
            return Err(robot.origin.error(message).help("split it into several files"));
        }
        let world = Element {
            attributes: vec![("name".into(), WORLD.into())],
            children: vec![],
            tag: "link".into(),
            text: String::new(),
            origin: robot.origin.clone(),
        };
        let (mut links, joints) = (by_name(robot, "link")?, by_name(robot, "joint")?);
        if joints
            .values()
            .flat_map(|joint| joint.all("parent"))
            .any(|parent| parent.get("link") == Some(WORLD))
        {
            links.entry(WORLD).or_insert(&world);
        }

        let mut carriers: Vec<Option<&Element>> = vec![None; links.len()];
        let mut children = vec![Vec::new(); links.len()];
        for joint in joints.values() {
            let end = |tag| {
                let end = child(joint, tag)?;
                let name = end.required("link")?;
                links
                    .get_index_of(name)
                    .ok_or_else(|| end.origin.unknown("link", name, links.keys().copied()))
            };
            let (parent, link) = (end("parent")?, end("child")?);
            let name = links.keys()[link];
            if name == WORLD {
                return Err(joint
                    .origin
                    .error("the link `world` cannot be a child")
                    .help("swap the two, or rename it"));
            }
            if let Some(other) = carriers[link].replace(joint) {
                let error = joint
                    .origin
                    .error(format!("link `{name}` is already the child of {}", other.origin.element));
                return Err(error.help("URDF describes a tree; close a loop with <mimic>, or use MJCF"));
            }
            children[parent].push(link);
        }

        // A `world` that nothing is joined to says nothing.
        let is_idle =
            |link: usize| links.keys()[link] == WORLD && children[link].is_empty() && links.len() > 1;
        let is_idle = |link: usize| is_idle(link) && links[link].children.is_empty();
        let mut roots = (0..links.len()).filter(|link| carriers[*link].is_none() && !is_idle(*link));
        let first = roots.next();
        if let Some((first, second)) = first.zip(roots.next()) {
            let message = format!("no joint connects it to link `{}`", links.keys()[first]);
            return Err(links[second]
                .origin
                .error(message)
                .help("join them, or give each a file of its own"));
        }

        let mut tree = Self { links: Vec::new(), joints: Vec::new() };
        let mut waiting = Vec::from_iter(first.map(|root| (0, root)));
        while let Some((parent, link)) = waiting.pop() {
            waiting.extend(children[link].iter().rev().map(|child| (tree.links.len(), *child)));
            tree.links.push(Link::read(links[link], shapes, scene, import)?);
            if let Some(joint) = carriers[link].take() {
                tree.joints.push((parent, Joint::read(joint, scene, import)?));
            }
        }
        if let Some(joint) = carriers.into_iter().flatten().next() {
            return Err(joint
                .origin
                .error("it is in or below a loop of joints")
                .help("URDF describes a tree"));
        }
        if tree.links.is_empty() {
            return Err(robot
                .origin
                .error("it has no <link>")
                .help("if it only defines macros, load the file that uses them"));
        }
        Ok(tree)
    }
}

fn by_name<'a>(robot: &'a Element, tag: &'a str) -> Result<IndexMap<&'a str, &'a Element>, Error> {
    let mut named = IndexMap::new();
    for element in robot.all(tag) {
        let name = element.required("name")?;
        if name.is_empty() {
            return Err(element.origin.error("its name is empty"));
        }
        if let Some(other) = named.insert(name, element) {
            let line = other.origin.line.unwrap_or_default();
            return Err(element
                .origin
                .error(format!("the {tag} on line {line} has the same name"))
                .help("rename one"));
        }
    }
    Ok(named)
}
