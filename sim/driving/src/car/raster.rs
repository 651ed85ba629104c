//! The bird's-eye raster: the ground is sampled from a bitmap, and the rest is stamped on it as boxes.

use rollcage_contract::{Encoding, Image, ImageKind};
use rollcage_kernels::{Context, Ints, Mask, Shared, Stage, Trace};

use super::Car;
use crate::chart::{Link, OfNode, Way};
use crate::config::{Layer, RasterConfig};
use crate::network::nodes::{STOREY, Surface};
use crate::network::paint::{BROKEN, LANE, PAVED, Paint, SOLID};
use crate::plane::{Body, Flat, Number, Recorder, Truth, Whole};

/// The speeds at which a car and a pedestrian are brightest, in m/s at full size.
const BRIGHTEST: [f64; 2] = [20.0, 2.0];
/// The length of a piece of the route, in units.
const PIECE: f64 = 2.0;

struct Canvas<'a> {
    k: &'a Recorder,
    car: &'a Car,
    config: &'a RasterConfig,
    image: Ints,
    own: Body,
}

impl Car {
    /// The raster as the contract has it, if there is one.
    pub fn raster(&self) -> Option<Image> {
        let RasterConfig { resolution: [width, height], pixel, behind, layers } =
            self.roads.config.raster.as_ref()?;
        let name = |layer: &Layer| serde_json::json!(layer).as_str().unwrap_or_default().to_owned();
        let encoding =
            Encoding::Layers { names: layers.iter().map(name).collect(), pixel_m: *pixel, behind_m: *behind };
        let mut image = Image::new("raster", [*height, *width, layers.len()]);
        (image.kind, image.encoding, image.rate_hz) =
            (Some(ImageKind::Raster), Some(encoding), Some(self.pace().0));
        Some(image)
    }

    /// The stages that draw it into `image`, at four bytes an integer, where that is `wanted`. They read the street.
    pub fn draw_raster(&self, image: Ints, wanted: impl Fn(&Context<Trace>) -> Mask<Trace>) -> Vec<Stage> {
        let (Some(config), Some(paint), Some(words)) =
            (&self.roads.config.raster, &self.roads.paint, self.paint)
        else {
            return Vec::new();
        };
        let stage = |name: &str, draw: &dyn Fn(&Canvas<'_>)| {
            Stage::recorded(name, |k| {
                k.when(wanted(k), || draw(&Canvas { k, car: self, config, image, own: self.body(k) }))
            })
            .heavy()
        };
        vec![
            stage("raster: ground", &|canvas| canvas.ground(paint, words)),
            stage("raster: things", &|canvas| self.draw_things(canvas)),
        ]
    }

    fn draw_things(&self, canvas: &Canvas<'_>) {
        let Canvas { k, config, .. } = *canvas;
        for (at, layer) in config.layers.iter().enumerate() {
            match layer {
                Layer::Road | Layer::Markings | Layer::Shoulder => (),
                Layer::Route => canvas.route(at),
                Layer::Vehicles => canvas.actors(at, 0..self.street.traffic().end, BRIGHTEST[0]),
                Layer::Pedestrians => canvas.actors(at, self.street.pedestrians(), BRIGHTEST[1]),
                Layer::Lights => {
                    let [red, yellow, green] = self.light(k);
                    let value = red.select_int(255, yellow.select_int(171, 80));
                    canvas.stamp(at, &self.stop_line(k), value, red | yellow | green);
                }
                Layer::StopSigns => canvas.stamp(at, &self.stop_line(k), 255.into(), self.must_stop(k)),
            }
        }
    }

    /// A box across the start of the next gated lane.
    pub(super) fn stop_line(&self, k: &Recorder) -> Body {
        let node = self.chart.link(k, k.get(self.state.gate, 0), Link::FirstNode);
        let ([center, ahead], of) = (self.chart.pose(k, node), |which| self.chart.node(k, node, which));
        let half = Flat::new(0.5 * self.chart.unit(), of(OfNode::HalfWidth));
        Body { center, height: of(OfNode::Height), ahead, speed: 0.0.into(), half }
    }
}

impl Canvas<'_> {
    /// The middle of a pixel, in the car's frame.
    fn place(&self, row: Number, column: Number) -> Flat {
        let RasterConfig { resolution: [width, height], pixel, behind, .. } = *self.config;
        Flat::new((height as f64 - 0.5 - row) * pixel - behind, (0.5 * width as f64 - 0.5 - column) * pixel)
    }

    /// Writes every byte: those of the ground's layers, and zero for the others.
    fn ground(&self, paint: &Paint, words: Shared<i32>) {
        let (k, grid, [width, height]) = (self.k, &self.car.chart.network.grid, self.config.resolution);
        let (shift, side, depth) = (paint.side.ilog2(), paint.side as i32, self.config.layers.len());
        let texel = |point: Flat| {
            let [x, y] = [(point.x, 0, grid.columns), (point.y, 1, grid.rows)].map(|(value, axis, tiles)| {
                ((value - grid.origin[axis]) * (1.0 / paint.texel))
                    .to_int()
                    .max(0)
                    .min(tiles as i32 * side - 1)
            });
            let tile = k.lookup(self.car.chart.tiles, (y >> shift) * grid.columns as i32 + (x >> shift));
            let at = (((tile << shift) + (y & (side - 1))) << shift) + (x & (side - 1));
            let halve = |word: Whole, bit: i32| (at & bit).eq(0).select_int(word, word >> (4 * bit as u32));
            [4, 2, 1].into_iter().fold(k.lookup(words, at >> 3), halve)
        };
        k.repeat_parallel(height, |row| {
            k.repeat(width / 4, |group| {
                let bytes = (0..4).flat_map(|at| {
                    let place = self.place(row.to_int().to_real(), (group * 4 + at).to_int().to_real());
                    let bits = texel(self.own.center + place.turned_to(self.own.ahead));
                    let has = move |bit: i32| !(bits & bit).eq(0);
                    self.config.layers.iter().map(move |layer| match layer {
                        Layer::Road => has(LANE | PAVED).select_int(255, 0),
                        Layer::Shoulder => (has(PAVED) & !has(LANE)).select_int(255, 0),
                        Layer::Markings => has(SOLID).select_int(255, has(BROKEN).select_int(127, 0)),
                        _ => 0.into(),
                    })
                });
                for (word, four) in bytes.collect::<Vec<Whole>>().chunks(4).enumerate() {
                    let packed =
                        (0..).zip(four).fold(Whole::from(0), |word, (at, byte)| word | (*byte << (8 * at)));
                    k.set(self.image, (row * (width / 4) + group) * depth + word, packed);
                }
            });
        });
    }

    fn actors(&self, layer: usize, actors: std::ops::Range<usize>, brightest: f64) {
        let (k, unit) = (self.k, self.car.chart.unit());
        if actors.is_empty() {
            return;
        }
        k.repeat(actors.len(), |number| {
            let who = (number + actors.start).to_int();
            let body = self.car.actor(k, who);
            let (offset, rise) = (body.center - self.own.center, body.height - self.own.height);
            let is_level = rise.square().lt(offset.dot(offset).mul_add(0.02, (STOREY * unit).powi(2)));
            let value = (body.speed * (128.0 / (brightest * unit.sqrt()))).min(128.0).to_int() + 127;
            self.stamp(layer, &body, value, is_level & !who.eq(self.car.seat(k)[1]));
        });
    }

    fn route(&self, layer: usize) {
        let (k, chart, way) = (self.k, &self.car.chart, self.car.state.way(self.k));
        let (lane, along, luck, piece) =
            (k.int_cell(way.lane), k.cell(way.along), k.int_cell(way.luck), PIECE * chart.unit());
        k.repeat((1.5 * self.config.reach() / piece).ceil() as usize, |_| {
            let way = Way { lane: lane.get(), along: along.get(), luck: luck.get() };
            let spot = chart.spot(k, way);
            let half = Flat::new(0.7 * piece, chart.node(k, spot.node, OfNode::HalfWidth) * 0.7);
            let in_junction =
                chart.node(k, spot.node, OfNode::Surface).eq(f64::from(Surface::Junction as i32));
            self.stamp(
                layer,
                &Body { center: spot.place, ahead: spot.ahead, half, ..self.own },
                255.into(),
                in_junction,
            );
            let next = chart.advance(k, way, piece);
            lane.set(next.lane);
            along.set(next.along);
            luck.set(next.luck);
        });
    }

    /// Sets a layer in the pixels whose middles a box covers. A small box is grown so that it covers one.
    fn stamp(&self, layer: usize, body: &Body, value: Whole, wanted: Truth) {
        let (k, RasterConfig { resolution: [width, height], pixel, layers, .. }) = (self.k, self.config);
        let [center, ahead] =
            [body.center - self.own.center, body.ahead].map(|vector| vector.seen_along(self.own.ahead));
        let half = Flat::new(body.half.x.max(0.71 * pixel), body.half.y.max(0.71 * pixel));
        let (seen, from_corner) =
            (Body { center, ahead, half, ..*body }, self.place(0.0.into(), 0.0.into()) - center);
        let [rows, columns] =
            [(Flat::new(1.0, 0.0), *height), (Flat::new(0.0, 1.0), *width)].map(|(axis, count)| {
                let (middle, reach) =
                    (from_corner.dot(axis) * (1.0 / pixel), seen.extent(axis) * (1.0 / pixel));
                [(-(reach - middle).floor()).max(0.0), (middle + reach).floor().min(count as f64 - 1.0)]
            });
        k.when(wanted & rows[0].le(rows[1]) & columns[0].le(columns[1]), || {
            k.repeat(*height, |down| {
                let row = rows[0] + down.to_int().to_real();
                k.exit_when(row.gt(rows[1]));
                k.repeat(*width, |across| {
                    let column = columns[0] + across.to_int().to_real();
                    k.exit_when(column.gt(columns[1]));
                    let offset = (self.place(row, column) - center).seen_along(ahead);
                    k.when(offset.x.abs().le(half.x) & offset.y.abs().le(half.y), || {
                        let byte = (row.to_int() * *width as i32 + column.to_int()) * layers.len() as i32
                            + layer as i32;
                        let factor =
                            (byte & 1).eq(0).select_int(1, 1 << 8) * (byte & 2).eq(0).select_int(1, 1 << 16);
                        let others = k.get(self.image, byte >> 2) & ((factor * 255) ^ -1);
                        k.set(self.image, byte >> 2, others | (value * factor));
                    });
                });
            });
        });
    }
}
