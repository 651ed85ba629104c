//! A car on a map.

use std::sync::Arc;

use rollcage_contract::settings::Invalid;
use rollcage_contract::{Action, Contract};
use rollcage_driving::{Car, Placed, Reading, Readout};
use rollcage_kernels::{Context, Device, Quat, Real, Reals, Stage, Trace, Vec3};
use rollcage_render::{Frame, World};
use rollcage_sim::Clock;
use rollcage_sim::articulated::Carry;
use rollcage_sim::scene::Scenery;
use rollcage_sim::scene::model::Pose;

use super::{Order, OrderKind, Robot, mount_on_base};
use crate::scope::Vocabulary;
use crate::{Quantity, Scope};

pub(super) struct OnRoad {
    pub(super) car: Arc<Car>,
    pub(super) clock: Clock,
}

impl Robot for OnRoad {
    fn pace(&self) -> (f64, usize) {
        self.car.pace()
    }

    fn action(&self) -> Action {
        self.car.action()
    }

    fn name_quantities(&self, vocabulary: &mut Vocabulary) {
        for Reading { name, unit, meaning, frame, privileged, read } in self.car.readings() {
            let car = Arc::clone(&self.car);
            let quantity = Quantity::new(meaning, unit, move |k| match read(&car, k) {
                Readout::Numbers(numbers) => numbers.into_iter().collect(),
                Readout::Conditions(conditions) => conditions.into_iter().collect(),
            });
            vocabulary.quantities.insert(name, Quantity { frame, privileged, ..quantity });
        }
    }

    fn moving_parts(&self) -> Vec<(&'static str, Reals)> {
        self.car.moving_parts()
    }

    fn circumstances(&self) -> Vec<(String, Reals)> {
        self.car.drawn()
    }

    fn start_strength(&self) -> Option<&str> {
        None
    }

    fn warnings(&self) -> Vec<String> {
        self.car.roads.warnings()
    }

    /// Its street has given it its place already.
    fn reset(&self, k: &Context<Trace>, strength: &dyn Fn(&str) -> Real<Trace>) -> Vec<f64> {
        self.car.draw(k, self.clock.stream(k), strength);
        self.action().neutral
    }

    fn command(&self, k: &Context<Trace>, action: &[Real<Trace>], _carry: Option<Carry>) {
        self.car.obey(k, &self.car.translate(action));
    }

    fn orders(&self) -> Vec<Order> {
        let [steering, pedal] = [0, 1].map(|at| Order::of_value(&self.action(), at, OrderKind::Car));
        let stop = Some(-self.car.reach()[2]);
        vec![
            Order { stop: None, ..steering },
            Order { name: "acceleration".to_owned(), unit: "m/s²".to_owned(), rest: 0.0, stop, ..pedal },
        ]
    }

    fn translate(&self, _: &Context<Trace>, action: &[Real<Trace>], _: Option<Carry>) -> Vec<Real<Trace>> {
        self.car.translate(action).to_vec()
    }

    fn obey(&self, k: &Context<Trace>, orders: &[Real<Trace>]) {
        self.car.obey(k, orders);
    }

    fn stage(&self, _: &Device) -> Stage {
        self.car.stage()
    }

    fn scenery(&self) -> Result<Scenery, Invalid> {
        Ok(self.car.scenery())
    }

    fn pose(&self, scope: &Scope<'_>, scenery: &Scenery, world: &mut World) {
        for Placed { frame, position, heading, is_shown, stretch } in self.car.placements(scope.context()) {
            world.frames[frame] =
                Frame { position, rotation: Quat::from_axis_angle(Vec3::new(0.0, 0.0, 1.0), heading) };
            for (look, _) in
                world.visuals.iter_mut().zip(&scenery.visuals).filter(|(_, visual)| visual.frame == frame)
            {
                (look.shown, look.size.x) = (look.shown & is_shown, look.size.x * stretch);
            }
        }
    }

    fn mount(&self, name: &str) -> Result<(usize, Pose), Invalid> {
        mount_on_base(name, Car::FRAME)
    }

    fn owns(&self, frame: usize) -> bool {
        frame == Car::FRAME
    }

    fn describe(&self, contract: &mut Contract) {
        contract.agents = self.car.count();
    }

    fn car(&self) -> Option<&Car> {
        Some(&self.car)
    }
}
