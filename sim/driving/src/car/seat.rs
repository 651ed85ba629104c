//! Between the cars' columns and their worlds' streets. Car `a` of world `w` is column `a * worlds + w`.

use rollcage_kernels::{Context, Element, Field, Int, Ints, Mask, Reals, Stage, Stream, Trace};

use super::Car;
use super::state::Source;
use crate::config::Done;
use crate::plane::{Body, Number, Recorder, Truth, Whole};
use crate::street::records::Who;

/// A column of a buffer that is bound for reading.
#[derive(Clone, Copy)]
pub(super) struct Column<'k> {
    k: &'k Recorder,
    /// Nothing, if it has the number of the one that reads it. The CPU then needs no gather.
    number: Option<Whole>,
}

impl Column<'_> {
    fn get<T: Element>(&self, field: Field<T>, row: usize) -> T::Value<Trace> {
        match self.number {
            Some(number) => self.k.window(field, number, row as i32, 1).get(0),
            None => self.k.get(field, row),
        }
    }

    /// A row that may differ between columns.
    pub(super) fn pick<T: Element>(&self, field: Field<T>, row: Whole) -> T::Value<Trace> {
        match self.number {
            Some(number) => self.k.window(field, number, row, 1).get(0),
            None => self.k.get(field, row),
        }
    }
}

impl Source for Column<'_> {
    fn real(&self, field: Reals, row: usize) -> Number {
        self.get(field, row)
    }

    fn int(&self, field: Ints, row: usize) -> Whole {
        self.get(field, row)
    }
}

impl Car {
    /// The number of this column's world, and that of its car there.
    pub fn seat(&self, k: &Context<Trace>) -> [Int<Trace>; 2] {
        if self.count() == 1 {
            return [k.world(), 0.into()];
        }
        // The quotient of reals may be one off.
        let (column, worlds) = (k.world(), k.lookup(self.worlds, 0));
        let guess = (column.to_real() / worlds.to_real()).to_int();
        let rest = column - guess * worlds;
        let car = guess + rest.ge(worlds).select_int(1, rest.lt(0).select_int(-1, 0));
        [column - car * worlds, car]
    }

    /// This column's street.
    pub(super) fn own_street<'k>(&self, k: &'k Recorder) -> Column<'k> {
        Column { k, number: (self.count() > 1).then(|| self.seat(k)[0]) }
    }

    /// An actor of that street.
    pub(super) fn actor(&self, k: &Recorder, who: Whole) -> Body {
        Body::of_values(self.street.of.of_body().map(|field| self.own_street(k).pick(field, who)))
    }

    /// Whether the last stages of the streets have begun this column's anew.
    pub fn is_renewed(&self, k: &Context<Trace>) -> Mask<Trace> {
        self.own_street(k).is(self.street.is_fresh)
    }

    /// In a street's stage: whether any of its cars is not done, after `visit` has seen each.
    fn any_runs(&self, k: &Recorder, visit: impl Fn(Who, Column<'_>)) -> Truth {
        let running = k.cell(0.0);
        k.repeat(self.count(), |car| {
            let number = (self.count() > 1).then(|| car.to_int() * k.lookup(self.worlds, 0) + k.world());
            let column = Column { k, number };
            visit(Who::Same(car), column);
            running.set(column.is(self.state.done).select(running.get(), 1.0));
        });
        running.get().gt(0.0)
    }

    /// The stages that move the streets on, once the cars have moved. They read the state.
    pub fn step_streets(&self) -> Vec<Stage> {
        let stays = self.roads.config.robot.when_done == Done::Stay;
        self.street.step(|k| {
            self.any_runs(k, |who, car| {
                let flags = [car.is(self.state.done), stays.into()];
                self.street.import(k, who, (&self.body(&car), self.state.way(&car)), flags);
            })
        })
    }

    /// The stages that begin streets anew. `choose` is told whether all of a street's cars are done, and gives
    /// whether to begin it, and from which stream. A field of the state reads there as the first car's.
    pub fn renew_streets(
        &self,
        choose: impl FnOnce(&Context<Trace>, Mask<Trace>) -> (Mask<Trace>, Stream<Trace>),
    ) -> Vec<Stage> {
        self.street.renewal(|k| choose(k, !self.any_runs(k, |_, _| ())))
    }
}
