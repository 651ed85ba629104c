//! Moving, scaling and mirroring a whole map.

use rollcage_scene::model::Vector;

use crate::Map;

impl Map {
    fn positions(&mut self) -> impl Iterator<Item = &mut Vector> {
        let lanes = self.lanes.iter_mut().flat_map(|lane| &mut lane.points).map(|point| &mut point.position);
        lanes.chain(self.markings.iter_mut().flat_map(|marking| &mut marking.points))
    }

    /// The corners of the smallest box that holds its lanes, with their widths. In m.
    pub fn bounds(&self) -> [Vector; 2] {
        let points = self.lanes.iter().flat_map(|lane| &lane.points);
        let edges = points.flat_map(|point| [-0.5, 0.5].map(|side| [point.aside(side * point.width); 2]));
        edges.reduce(|[low, high], [edge, _]| [low.inf(&edge), high.sup(&edge)]).unwrap_or_default()
    }

    /// Takes its origin from its positions.
    pub(crate) fn centred(mut self) -> Self {
        let [low, high] = self.bounds();
        let origin = (0.5 * (low + high)).xy().push(low.z);
        self.positions().for_each(|position| *position -= origin);
        Self { origin, ..self }
    }

    /// With each length times a positive factor, and each speed limit times its square root, so that a bend takes
    /// the same acceleration.
    pub fn scaled(mut self, factor: f64) -> Self {
        self.origin *= factor;
        self.positions().for_each(|position| *position *= factor);
        for point in self.lanes.iter_mut().flat_map(|lane| &mut lane.points) {
            point.width *= factor;
            point.speed_limit = point.speed_limit.map(|limit| limit * factor.sqrt());
        }
        self.markings.iter_mut().for_each(|marking| marking.width *= factor);
        for road in &mut self.roads {
            let lengths = road.start[..2].iter_mut().chain(&mut road.end[..2]);
            lengths.chain([&mut road.length, &mut road.gap]).for_each(|length| *length *= factor);
        }
        self
    }

    /// With −y for y, so that its traffic keeps to the other side.
    pub fn mirrored(mut self) -> Self {
        self.origin.y *= -1.0;
        self.positions().for_each(|position| position.y *= -1.0);
        for lane in &mut self.lanes {
            lane.id = -lane.id;
            lane.beside.reverse();
            lane.points.iter_mut().for_each(|point| point.heading *= -1.0);
        }
        for road in &mut self.roads {
            [road.start, road.end] = [road.start, road.end].map(|[x, y, heading]| [x, -y, -heading]);
        }
        self
    }
}
