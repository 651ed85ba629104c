//! Copying the state of worlds: into a snapshot, back from one, and onto one another.

use rollcage_contract::{EnvError, VecEnv};
use rollcage_driving::Car;
use rollcage_kernels::{Bind, Buffer, Ints, Layout, Program, Snapshot, Stage};

use super::Task;

/// What the names of the streets' tensors start with in a snapshot.
const STREETS: &str = "street";

impl Task {
    pub(super) fn snapshot(&self) -> Result<Snapshot, EnvError> {
        let mut snapshot = self.state.save(&self.model.state)?;
        if let Some((streets, car)) = self.streets().zip(self.model.robot.car()) {
            snapshot.nest(STREETS, streets.buffer.save(car.street_layout())?);
        }
        Ok(snapshot)
    }

    pub(super) fn load(&mut self, snapshot: &Snapshot) -> Result<(), EnvError> {
        // The streets go into a new buffer first, so that a snapshot that does not fit changes nothing.
        let restored = |car: &Car| {
            let mut buffer = self.device().buffer(car.street_layout(), self.worlds())?;
            buffer.restore(car.street_layout(), &snapshot.part(STREETS)).map(|()| buffer)
        };
        let buffer = self.model.robot.car().map(restored).transpose()?;
        self.state.restore(&self.model.state, snapshot)?;
        if let Some((streets, buffer)) =
            self.sensed.as_mut().and_then(|sensed| sensed.streets.as_mut()).zip(buffer)
        {
            streets.buffer = buffer;
        }
        Ok(())
    }

    pub(super) fn copy(&mut self, sources: &[usize]) -> Result<(), EnvError> {
        if let Some(source) = sources.iter().find(|source| **source >= self.worlds()) {
            return Err(EnvError::Argument(format!("there is no world {source} to copy")));
        }
        self.send(&sources.iter().map(|source| *source as i32).collect::<Vec<_>>(), self.worlds())?;
        if self.copiers.is_empty() {
            self.copiers = self.copiers()?;
        }
        let streets =
            self.sensed.iter_mut().flat_map(|sensed| &mut sensed.streets).map(|streets| &mut streets.buffer);
        for (copier, buffer) in self.copiers.iter_mut().zip([&mut self.state].into_iter().chain(streets)) {
            copier.run(buffer, &self.requests)?;
        }
        Ok(())
    }

    fn copiers(&self) -> Result<Vec<Copier>, EnvError> {
        let streets = self.streets().zip(self.model.robot.car().map(Car::street_layout));
        let streets = streets.map(|(streets, layout)| (&streets.buffer, layout, layout.rows()));
        let all = [(&self.state, &self.model.state, self.model.episode_rows)].into_iter().chain(streets);
        all.map(|(buffer, layout, shared)| Copier::new(buffer, layout, shared, self.request)).collect()
    }
}

/// A program that copies a buffer's columns into a spare one, which then takes its place.
pub(super) struct Copier {
    program: Program,
    spare: Buffer,
}

impl Copier {
    /// The first `shared` rows come from the column that `request` names, and each column keeps its others.
    fn new(buffer: &Buffer, layout: &Layout, shared: usize, request: Ints) -> Result<Self, EnvError> {
        let (device, all): (_, Ints) = (buffer.device(), layout.all());
        let (source, target) = (all.at_slot(2), all.at_slot(0));
        let stage = Stage::recorded("copy worlds", |k| {
            let other = k.window(source, k.get(request, 0), 0, shared);
            k.repeat_parallel(shared, |row| k.set(target, row, other.get(row)));
            k.repeat_parallel(source.len() - shared, |row| {
                k.set(target, row + shared, k.get(source, row + shared))
            });
        });
        device.check_room((source.len() * buffer.worlds()) as u64)?;
        Ok(Self { program: device.program(vec![stage])?, spare: device.buffer(layout, buffer.worlds())? })
    }

    fn run(&mut self, buffer: &mut Buffer, requests: &Buffer) -> Result<(), EnvError> {
        self.program
            .run(buffer.worlds(), [Bind::Write(&mut self.spare), Bind::Read(requests), Bind::Read(buffer)])?;
        std::mem::swap(buffer, &mut self.spare);
        Ok(())
    }
}
