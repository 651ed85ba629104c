//! Keeping in the state what an exposure saw, so that its image can be made again from the state alone.

use rollcage_kernels::{Context, Layout, Real, Reals, Trace};
use rollcage_render::World;

pub(super) struct Latch {
    /// For each of a world's numbers, its value if it never changes. The others have a row each, in order.
    constants: Vec<Option<f64>>,
    field: Reals,
}

impl Latch {
    /// `constants` are what [`constants`](Self::constants) gave for the worlds that are to be kept.
    pub(super) fn new(name: &str, constants: &[Option<f64>], state: &mut Layout) -> Self {
        let rows = constants.iter().filter(|constant| constant.is_none()).count();
        Self { constants: constants.to_vec(), field: state.reals(name, rows) }
    }

    pub(super) fn constants(mut world: World) -> Vec<Option<f64>> {
        let mut constants = Vec::new();
        visit(&mut world, |number| constants.push(number.constant()));
        constants
    }

    pub(super) fn store(&self, k: &Context<Trace>, mut world: World) {
        let (mut constants, mut row) = (self.constants.iter(), 0);
        visit(&mut world, |number| {
            if constants.next() == Some(&None) {
                k.set(self.field, row, *number);
                row += 1;
            }
        });
    }

    /// Makes `world` the one that was stored.
    pub(super) fn load(&self, k: &Context<Trace>, world: &mut World) {
        let (mut constants, mut row) = (self.constants.iter(), 0);
        visit(world, |number| match constants.next() {
            Some(Some(constant)) => *number = (*constant).into(),
            _ => (*number, row) = (k.get(self.field, row), row + 1),
        });
    }
}

/// Goes through all that a robot's state can change in a world.
fn visit(world: &mut World, mut each: impl FnMut(&mut Real<Trace>)) {
    for frame in &mut world.frames {
        each(&mut frame.rotation.w);
        for vector in [&mut frame.rotation.v, &mut frame.position] {
            [&mut vector.x, &mut vector.y, &mut vector.z].into_iter().for_each(&mut each);
        }
    }
    for look in &mut world.visuals {
        let mut shown = look.shown.to_real();
        [&mut shown, &mut look.recolor].into_iter().for_each(&mut each);
        look.shown = shown.gt(0.5);
        for vector in [&mut look.size, &mut look.color, &mut look.tint] {
            [&mut vector.x, &mut vector.y, &mut vector.z].into_iter().for_each(&mut each);
        }
    }
}
