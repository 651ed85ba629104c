//! Images between a step and a network. Their bytes stay packed, four to an integer.

use rollcage_contract::{Contract, Image, Step, StepLayout};
use rollcage_kernels::{Buffer, Ints, Layout, Reals};

use crate::{Graph, Result};

/// An image that a network reads.
#[derive(Clone)]
pub(crate) struct Seen {
    pub(crate) name: String,
    /// Its position among a step's images.
    pub(crate) number: usize,
    /// In its buffer, at slot 0: the image, and the one with which an episode ended.
    pub(crate) now: Ints,
    pub(crate) last: Ints,
}

impl Seen {
    /// The contract's images that the graph reads.
    pub(crate) fn by(graph: &Graph, contract: &Contract, step: &StepLayout) -> Vec<Self> {
        let seen = |(number, image): (usize, &Image)| {
            let [now, last] = step.image_fields(number);
            Self { name: image.name.clone(), number, now, last }
        };
        let images = contract.images.iter().enumerate();
        images.filter(|(_, image)| graph.images().any(|name| name == image.name)).map(seen).collect()
    }
}

/// An image's rows in a layout, as a network's port.
pub(crate) fn port(layout: &Layout, image: Ints) -> Reals {
    layout.all().slice(image.start(), image.len())
}

/// Ports that own their names, as a network takes them.
pub(crate) fn borrowed(ports: &[(String, Reals)]) -> Vec<(&str, Reals)> {
    ports.iter().map(|(name, field)| (name.as_str(), *field)).collect()
}

/// Copies a step's values, and the images of these numbers, to another device.
pub(crate) fn copy_step(
    target: &mut Step,
    source: &Step,
    layout: &StepLayout,
    images: impl IntoIterator<Item = usize>,
) -> Result<()> {
    for number in images {
        let (target, source): (_, &Buffer) = (&mut target.images[number], &source.images[number]);
        if target.device().epsilon() == source.device().epsilon() {
            target.copy_from(source)?;
        } else {
            let words: Ints = layout.images[number].all();
            target.write(words, &source.read(words)?)?;
        }
    }
    Ok(target.values.copy_from(&source.values)?)
}
