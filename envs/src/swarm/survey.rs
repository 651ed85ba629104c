//! What a drone knows of the other drones and of the pillars.

use rollcage_kernels::Vec3;

use super::{K, Swarm};

impl Swarm {
    /// Reads the board.
    pub(crate) fn survey(&self, k: &K) {
        let (position, velocity, far) =
            (k.get_vec3(self.drone.position), k.get_vec3(self.drone.velocity), self.far());
        // Each is a score, a position and a velocity, in order of the score. One that is missing is far above.
        let nobody = [f64::from(f32::MAX), 0.0, 0.0, far, 0.0, 0.0, 0.0];
        let nearest: Vec<_> = (0..self.config.neighbors).map(|_| nobody.map(|start| k.cell(start))).collect();
        let crowding = k.cell(0.0);
        self.each(k, |_, other, is_other| {
            let (gap, closing) = (other.position - position, other.velocity - velocity);
            let distance = gap.norm();
            crowding
                .set(crowding.get() + is_other.select((1.0 - distance * (0.25 / self.radius)).max(0.0), 0.0));
            let score =
                is_other.select(distance.max(0.01) + gap.dot(closing) / distance.max(0.01), nobody[0]);
            let mut carried = [score, gap.x, gap.y, gap.z, closing.x, closing.y, closing.z];
            for place in &nearest {
                let displaces = carried[0].lt(place[0].get());
                for (value, cell) in carried.iter_mut().zip(place) {
                    let held = cell.get();
                    cell.set(displaces.select(*value, held));
                    *value = displaces.select(held, *value);
                }
            }
        });
        let values = nearest.iter().flat_map(|place| &place[1..]);
        values.enumerate().for_each(|(row, value)| k.set(self.neighbors, row, value.get()));
        k.set(self.crowding, 0, crowding.get());

        let (squares, steps) = (
            [far * far; 9].map(|start| k.cell(start)),
            [-1.0, 0.0, 1.0].map(|step| step * self.config.spacing),
        );
        self.each_pillar(k, Vec3::new(position.x, position.y, 0.0), |[x, y]| {
            for (at, square) in squares.iter().enumerate() {
                square.set(square.get().min((x + steps[at / 3]).square() + (y + steps[at % 3]).square()));
            }
        });
        for (at, square) in squares.iter().enumerate() {
            k.set(self.clearances, at, square.get().sqrt() - self.config.pillar_radius);
        }
    }
}
