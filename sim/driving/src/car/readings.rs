//! A car's named quantities.

use rollcage_kernels::{Context, Mask, Real, Reals, Trace};

use super::Car;
use super::state::{Source, State};
use crate::chart::{OfNode, Signal};
use crate::config::SIGHT;
use crate::plane::{Flat, Number, Recorder, Truth};

/// The CARLA leaderboard's factor on the score for a pedestrian, a vehicle, a red light and a stop sign.
const PENALTIES: [f64; 4] = [0.5, 0.6, 0.7, 0.8];

/// What a quantity comes to.
pub enum Readout {
    /// One or more numbers.
    Numbers(Vec<Real<Trace>>),
    /// One or more conditions.
    Conditions(Vec<Mask<Trace>>),
}

type Read = Box<dyn Fn(&Car, &Context<Trace>) -> Readout + Send + Sync>;

/// Something about a car that has a name.
pub struct Reading {
    /// What expressions call it.
    pub name: String,
    /// Its SI unit.
    pub unit: &'static str,
    /// What it is.
    pub meaning: &'static str,
    /// The frame of a vector.
    pub frame: Option<&'static str>,
    /// Whether only a simulator can know it.
    pub privileged: bool,
    /// Works it out.
    pub read: Read,
}

impl Reading {
    fn new(name: &str, unit: &'static str, meaning: &'static str, read: Read) -> Self {
        Self { name: name.to_owned(), unit, meaning, frame: None, privileged: false, read }
    }

    fn within(self, frame: &'static str) -> Self {
        Self { frame: Some(frame), ..self }
    }

    fn privileged(self) -> Self {
        Self { privileged: true, ..self }
    }
}

fn numbers<T: Into<Vec<Number>>>(
    name: &str,
    unit: &'static str,
    meaning: &'static str,
    read: impl Fn(&Car, &Recorder) -> T + Send + Sync + 'static,
) -> Reading {
    Reading::new(name, unit, meaning, Box::new(move |car, k| Readout::Numbers(read(car, k).into())))
}

fn stored(name: &str, unit: &'static str, meaning: &'static str, field: Reals) -> Reading {
    numbers(name, unit, meaning, move |_, k| {
        (0..field.len()).map(|row| k.get(field, row)).collect::<Vec<_>>()
    })
}

fn conditions<const N: usize>(
    name: &str,
    meaning: &'static str,
    read: impl Fn(&Car, &Recorder) -> [Truth; N] + Send + Sync + 'static,
) -> Reading {
    Reading::new(name, "1", meaning, Box::new(move |car, k| Readout::Conditions(read(car, k).into())))
}

fn flag(name: &str, meaning: &'static str, field: Reals) -> Reading {
    conditions(name, meaning, move |_, k| [k.is(field)])
}

impl Car {
    /// Its quantities.
    pub fn readings(&self) -> Vec<Reading> {
        let parameters = self.parameters.0.iter().enumerate().map(|(number, (name, unit, ..))| {
            let meaning = "This car's value of the parameter.";
            numbers(&format!("robot.{name}"), unit, meaning, move |car, k| car.parameters.get(k, number))
        });
        let records = self.of_record().into_iter().chain(parameters).map(Reading::privileged);
        [own(&self.state), route(&self.state), self.of_road(), others(&self.state)]
            .into_iter()
            .flatten()
            .chain(records)
            .collect()
    }

    fn of_road(&self) -> Vec<Reading> {
        let (state, perception) = (&self.state, &self.roads.config.perception);
        let (count, range) = (perception.road_points, perception.range);
        let points = numbers(
            "road.points",
            "mixed",
            "For each of `perception.road_points` points of the road's edge, about the nearest first: x, y, and the \
             cosine and sine of the direction that has the road on its left. Zero where there is none.",
            move |car, k| car.chart.edge_points(k, &car.body(k), count, range),
        );
        let mut all = vec![
            stored("road.speed_limit", "m/s", "At its place on the route.", state.speed_limit),
            flag("road.is_under", "Whether its centre is on the road.", state.on_road),
            numbers("road.corners_off", "1", "How many of its four corners are not.", |car, k| {
                [car.corners_off(k)]
            }),
            flag(
                "road.in_lane",
                "Whether its centre is in a junction, or in a lane that runs its way.",
                state.in_lane,
            ),
            flag("road.in_junction", "Whether that is in a junction.", state.in_junction),
            stored(
                "road.off_center",
                "1",
                "From the middle of that lane, in halves of its width. It is 0 in a junction and 1 in no lane.",
                state.off_center,
            ),
            numbers(
                "junction.distance",
                "m",
                "From its front to the route's next junction, or as far as drivers see.",
                |car, k| {
                    [k.get(car.state.gate, 0)
                        .ge(0)
                        .select(k.get(car.state.distance, 0), SIGHT * car.chart.unit())]
                },
            ),
            conditions(
                "junction.light",
                "Whether that has a light that is red, yellow, and green.",
                Car::light,
            ),
            conditions(
                "junction.must_stop",
                "Whether it has a stop sign that the car has not stopped at.",
                |car, k| [car.must_stop(k)],
            ),
            conditions("junction.must_yield", "Whether it has a sign to give way.", |car, k| {
                [car.chart.has(k, k.get(car.state.gate, 0), Signal::Yield)]
            }),
            stored(
                "junction.hold",
                "m",
                "To where traffic would wait in its place, or as far as drivers see.",
                state.hold,
            )
            .privileged(),
        ];
        all.extend((count > 0).then(|| points.within("body")));
        all
    }

    fn of_record(&self) -> Vec<Reading> {
        let state = &self.state;
        vec![
            stored("infractions.vehicles", "1", "How many times it has touched a car.", state.cars_hit),
            stored(
                "infractions.pedestrians",
                "1",
                "How many times it has touched a pedestrian.",
                state.pedestrians_hit,
            ),
            stored("infractions.red_lights", "1", "The red lights that it has run.", state.red_lights),
            stored("infractions.stop_signs", "1", "The stop signs that it has run.", state.stop_signs),
            numbers(
                "infractions.outside_lanes",
                "1",
                "The share of its way so far that was in no lane.",
                |car, k| [car.outside_share(k)],
            ),
            stored(
                "infractions.since_near_miss",
                "s",
                "Since it last moved with `agents.time_to_collision` at 0.9 s or less. It starts at 1000.",
                state.since_near_miss,
            ),
            stored(
                "infractions.since_discomfort",
                "s",
                "Since it last broke each of the six limits of `robot.comfort`. Each starts at 1000.",
                self.ride.since,
            ),
            numbers(
                "route.score",
                "1",
                "The [driving score](driving.md#the-driving-score) so far.",
                |car, k| [car.score(k)],
            ),
        ]
    }

    pub(super) fn light(&self, k: &Recorder) -> [Truth; 3] {
        self.chart.light(k, k.get(self.state.gate, 0), k.get(self.state.time, 0))
    }

    pub(super) fn must_stop(&self, k: &Recorder) -> Truth {
        self.chart.has(k, k.get(self.state.gate, 0), Signal::Stop) & !k.is(self.state.has_stopped)
    }

    fn completion(&self, k: &Recorder) -> Number {
        k.get(self.state.covered, 0) / k.get(self.state.route_length, 0).max(1e-9)
    }

    fn outside_share(&self, k: &Recorder) -> Number {
        (k.get(self.state.outside, 0) / k.get(self.state.covered, 0).max(1e-9)).min(1.0)
    }

    fn score(&self, k: &Recorder) -> Number {
        let state = &self.state;
        let counts = [state.pedestrians_hit, state.cars_hit, state.red_lights, state.stop_signs]
            .into_iter()
            .zip(PENALTIES);
        let exponent =
            counts.fold(Number::from(0.0), |sum, (count, factor)| k.get(count, 0).mul_add(factor.ln(), sum));
        self.completion(k) * exponent.exp() * (1.0 - self.outside_share(k)) * 100.0
    }
}

fn own(state: &State) -> Vec<Reading> {
    vec![
        stored("base.position", "m", "On the road, under the centre of mass.", state.position)
            .within("world")
            .privileged(),
        numbers("base.orientation", "1", "From body to world: w, x, y, z.", |car, k| {
            let half = Flat::heading(k.get(car.state.heading, 0) * 0.5);
            [half.x, 0.0.into(), 0.0.into(), half.y]
        })
        .privileged(),
        numbers("base.body_velocity", "m/s", "Of the centre of mass.", |car, k| {
            let velocity = Flat::heading(k.get(car.state.slip, 0)) * k.get(car.state.speed, 0);
            [velocity.x, velocity.y, 0.0.into()]
        })
        .within("body"),
        stored("car.heading", "rad", "Anticlockwise from x, within ±π.", state.heading).privileged(),
        stored("car.speed", "m/s", "It is never negative: a car has no reverse gear.", state.speed),
        stored("car.steering", "rad", "The front wheels' angle, positive to the left.", state.steering),
        stored("car.yaw_rate", "rad/s", "Positive to the left.", state.yaw_rate),
        stored("car.slip", "rad", "From its heading to its velocity.", state.slip),
        stored(
            "car.acceleration",
            "m/s²",
            "Forwards and to the left, over the last step.",
            state.acceleration,
        )
        .within("body"),
        stored("car.standing", "s", "How long it has been slower than 0.1 m/s.", state.standing),
    ]
}

/// Some numbers of the node at each distance of `perception.route`.
fn of_nodes<const N: usize>(
    name: &str,
    unit: &'static str,
    meaning: &'static str,
    which: [OfNode; N],
) -> Reading {
    numbers(name, unit, meaning, move |car, k| {
        car.along_route(k, |spot| which.map(|which| car.chart.node(k, spot.node, which)))
    })
}

fn route(state: &State) -> Vec<Reading> {
    vec![
        numbers(
            "route.points",
            "m",
            "The x and y of the route at each distance of `perception.route`.",
            |car, k| {
                let body = car.body(k);
                car.along_route(k, |spot| (spot.place - body.center).seen_along(body.ahead).values())
            },
        )
        .within("body"),
        numbers("route.directions", "1", "The cosine and sine of its direction at each.", |car, k| {
            car.along_route(k, |spot| spot.ahead.seen_along(car.body(k).ahead).values())
        })
        .within("body"),
        of_nodes(
            "route.curvatures",
            "1/m",
            "Its curvature at each, positive to the left.",
            [OfNode::Curvature],
        ),
        of_nodes(
            "route.edges",
            "m",
            "How far the road goes to the left and to the right at each.",
            [OfNode::LeftEdge, OfNode::RightEdge],
        ),
        of_nodes("route.speed_limits", "m/s", "The limit at each.", [OfNode::SpeedLimit]),
        stored(
            "route.offset",
            "m",
            "How far the car is to the left of its place on the route.",
            state.offset,
        ),
        stored(
            "route.distance",
            "m",
            "How far it is from that place, which never moves back.",
            state.route_distance,
        ),
        stored(
            "route.heading_error",
            "rad",
            "From the route's direction there to the car's heading.",
            state.heading_error,
        ),
        stored("route.length", "m", "From its start to its end.", state.route_length),
        stored("route.progress", "m", "How much of it the last step has covered.", state.progress),
        numbers("route.completion", "1", "The share that is covered.", |car, k| [car.completion(k)]),
        conditions("route.finished", "Whether all of it is.", |car, k| {
            [k.get(car.state.covered, 0).ge(k.get(car.state.route_length, 0))]
        }),
        numbers("route.goal", "m", "The x and y of its end.", |car, k| {
            let body = car.body(k);
            (k.flat(car.state.goal) - body.center).seen_along(body.ahead).values()
        })
        .within("body"),
    ]
}

fn others(state: &State) -> Vec<Reading> {
    vec![
        stored(
            "agents.nearest",
            "mixed",
            "For each of `perception.agents` cars and pedestrians, the nearest first: x, y, the cosine and sine of its \
             heading, its speed, length and width. Zero where there is none.",
            state.nearest,
        )
        .within("body"),
        stored(
            "agents.time_to_collision",
            "s",
            "Until it touches one, if all go straight on at their speeds. It is at most 3.",
            state.time_to_collision,
        ),
        stored("leader.gap", "m", "From its front to the first of them on its route, or as far as drivers see.", state.gap),
        stored("leader.speed", "m/s", "That one's speed along the route, or 0.", state.lead_speed),
    ]
}
