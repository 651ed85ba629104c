//! Where an episode has its pillars, starts and goals. Every drone of a world draws the same.

use rollcage_kernels::{Int, Real, Trace, Vec3, purpose};

use super::{K, Swarm};

impl Swarm {
    /// Follows the drone's own reset.
    pub(crate) fn reset(&self, k: &K) {
        let (config, stream, [_, own]) = (&self.config, self.stream(k), self.seat(k));
        let (pillars, [low, high]) = (config.pillars(), config.heights);
        let height = |number: Int<Trace>, what: usize| {
            stream.uniform(number, purpose("swarm.height"), what).mul_add(high - low, low)
        };
        let cell_of = |drone: Int<Trace>| self.middle(self.split(k.get(self.cells, drone + pillars as i32)));

        k.repeat(self.cells.len(), |cell| k.set(self.cells, cell, cell.to_int()));
        self.shuffle(k, 0, pillars + config.count, "swarm.starts");
        if pillars > 0 {
            k.repeat(pillars, |at| {
                let place = self.middle(self.split(k.get(self.cells, at)));
                (0..2).for_each(|axis| k.set(self.pillars, at * 2 + axis, place[axis]));
            });
        }
        let [x, y] = cell_of(own);
        let start = Vec3::new(x, y, height(own, 0));
        self.shuffle(k, pillars, config.count, "swarm.goals");
        let (apart, together) = (cell_of(own), self.largest_square(k));

        let is_shared = stream.uniform(0, purpose("swarm.shared"), 0).lt(config.shared_goal_share);
        let [x, y] = [0, 1].map(|axis| is_shared.select(together[axis], apart[axis]));
        let goal = Vec3::new(x, y, height(is_shared.select_int(0, own), 1));
        k.set_vec3(self.goal, goal);
        k.set(self.goal, 3, is_shared.select(config.arrival[1], config.arrival[0]));
        [self.drone.position, self.previous].into_iter().for_each(|field| k.set_vec3(field, start));
        (0..self.distances.len()).for_each(|row| k.set(self.distances, row, (goal - start).norm()));
        (0..self.flags.len()).for_each(|row| k.set(self.flags, row, 0.0));
    }

    /// Draws `count` cells from `first` on, without replacement, from among those from `first` on.
    fn shuffle(&self, k: &K, first: usize, count: usize, name: &str) {
        let (stream, last) = (self.stream(k), self.cells.len() as i32 - 1);
        k.repeat(count, |at| {
            let here = at.to_int() + first as i32;
            let left = (Int::from(last + 1) - here).to_real();
            let there = (here + (stream.uniform(here, purpose(name), 0) * left).to_int()).min(last);
            let (this, that) = (k.get(self.cells, here), k.get(self.cells, there));
            k.set(self.cells, there, this);
            k.set(self.cells, here, that);
        });
    }

    /// A cell's column and row.
    fn split(&self, cell: Int<Trace>) -> [Real<Trace>; 2] {
        let side = self.config.cells as f64;
        let row = ((cell.to_real() + 0.5) * (1.0 / side)).floor();
        [row.mul_add(-side, cell.to_real()), row]
    }

    fn middle(&self, place: [Real<Trace>; 2]) -> [Real<Trace>; 2] {
        place.map(|place| (place - 0.5 * (self.config.cells as f64 - 1.0)) * self.config.cell_size)
    }

    /// The middle of the first of the largest squares of cells that have no pillar. It uses up the scratch.
    fn largest_square(&self, k: &K) -> [Real<Trace>; 2] {
        let (side, size) = (self.config.cells as i32, self.config.cell_size);
        let best = [0.0; 3].map(|start| k.cell(start));
        // Each cell gets the side of the largest free square of which it is the last corner.
        k.repeat(self.cells.len(), |cell| {
            let (cell, place, is_free) = (cell.to_int(), self.split(cell.to_int()), k.cell(1.0));
            let [x, y] = self.middle(place);
            self.each_pillar(k, Vec3::new(x, y, 0.0), |[across, along]| {
                is_free.set((across.abs() + along.abs()).lt(0.5 * size).select(0.0, is_free.get()));
            });
            let earlier = [1, side, side + 1].map(|back| k.get(self.cells, (cell - back).max(0)));
            let grown =
                place[0].min(place[1]).gt(0.0).select_int(earlier[0].min(earlier[1]).min(earlier[2]), 0) + 1;
            let own = is_free.get().gt(0.0).select_int(grown, 0);
            k.set(self.cells, cell, own);
            let (is_larger, back) = (own.to_real().gt(best[2].get()), (own.to_real() - 1.0) * (0.5 * size));
            for (best, value) in best.iter().zip([x - back, y - back, own.to_real()]) {
                best.set(is_larger.select(value, best.get()));
            }
        });
        [best[0].get(), best[1].get()]
    }
}
