//! Where the things of a scene stand. All are drawn again until none crowds another, so every layout that has room
//! is as likely as any other.

use rollcage_contract::settings::Invalid;
use rollcage_kernels::{Context, Int, Lanes, Mask, Real, Stream, Trace, Vec3};

use super::bodies::WALL;
use super::config::{Axis, Object, Pools, Receptacle, Solid, TabletopConfig};

/// If one layout in `RAREST` has room for the largest things, fewer than one episode in 10¹⁴ runs out of tries.
const TRIES: usize = 65_536;
const RAREST: i32 = 2000;
/// How many such layouts are looked for to tell.
const SAMPLES: i32 = 16;

/// A place from the middle of the table, or half the extent of a thing, along x and y.
pub(super) type Pair<L> = [Real<L>; 2];

impl Object {
    /// Whichever way it faces.
    pub(super) fn footprint(&self) -> [f64; 2] {
        let [x, y, _] = self.extent();
        [if matches!(self.shape, None | Some(Solid::Box)) { x.hypot(y) } else { x }; 2]
    }
}

impl Receptacle {
    pub(super) fn footprint(&self) -> [f64; 2] {
        [self.size[0] + WALL, self.size[1] + WALL]
    }
}

impl TabletopConfig {
    /// One try at placing things with these footprints, objects first, and whether it leaves them room.
    fn layout<L: Lanes>(
        &self,
        stream: Stream<L>,
        attempt: Int<L>,
        footprints: &[Pair<L>],
    ) -> (Vec<Pair<L>>, Mask<L>) {
        let place = |thing: usize| {
            let draws = stream.uniform_pair(attempt, 2 * thing as i32).map(|draw| draw.mul_add(2.0, -1.0));
            if !self.held_out.contains(&Axis::Places) {
                return [0, 1].map(|axis| draws[axis] * self.position_range[axis]);
            }
            let beyond = stream.uniform_pair(attempt, 2 * thing as i32 + 1)[0] * self.margin;
            let outermost = draws[0].abs().max(draws[1].abs());
            [0, 1].map(|axis| draws[axis] / outermost * (beyond + self.position_range[axis]))
        };
        let (places, mut fits): (Vec<_>, _) = ((0..footprints.len()).map(place).collect(), Mask::from(true));
        for second in 1..places.len() {
            for first in 0..second {
                let gap = if first < self.count.objects { self.gap } else { 0.0 };
                let [along, across] = [0, 1].map(|axis| {
                    let needed = footprints[first][axis] + footprints[second][axis] + gap;
                    (places[first][axis] - places[second][axis]).abs().ge(needed)
                });
                fits &= along | across;
            }
        }
        (places, fits)
    }

    /// Refuses a range in which a layout is too hard to find.
    pub(super) fn check_room(&self, pools: &Pools) -> Result<(), Invalid> {
        let largest = |all: Vec<[f64; 2]>, count: usize| {
            vec![[0, 1].map(|axis| Real::from(all.iter().fold(0.0, |most, one| one[axis].max(most)))); count]
        };
        let objects = pools.objects.iter().map(|at| self.objects[*at].footprint());
        let receptacles = pools.receptacles.iter().map(|at| self.receptacles[*at].footprint());
        let footprints = [
            largest(objects.collect(), self.count.objects),
            largest(receptacles.collect(), self.count.receptacles),
        ]
        .concat();
        let fits = |attempt: &i32| {
            self.layout(Stream::of_seed(0), (*attempt).into(), &footprints).1.to_real().value() > 0.0
        };
        if (0..SAMPLES * RAREST).filter(fits).nth(SAMPLES as usize - 1).is_some() {
            return Ok(());
        }
        let message = format!(
            "has too little room for {} objects and {} receptacles",
            self.count.objects, self.count.receptacles
        );
        Err(Invalid::new("position_range", message)
            .help("widen it, or lower `tabletop.count` or `tabletop.gap`"))
    }

    /// The point of the table on which each thing stands.
    pub(super) fn place(
        &self,
        k: &Context<Trace>,
        stream: Stream<Trace>,
        footprints: &[Pair<Trace>],
    ) -> Vec<Vec3<Trace>> {
        let found = k.int_cell(0);
        k.repeat(TRIES, |attempt| {
            found.set(attempt);
            k.exit_when(self.layout(stream, attempt.into(), footprints).1);
        });
        let ([x, y, z], (places, _)) = (self.position, self.layout(stream, found.get(), footprints));
        places.into_iter().map(|place| Vec3::new(place[0] + x, place[1] + y, z)).collect()
    }
}
