//! Copying worlds onto one another.

use rollcage_contract::EnvError;
use rollcage_kernels::{Bind, Buffer, Ints, Layout, Program, Stage};

/// A program that copies a buffer's columns into a spare one, which then takes its place.
pub(super) struct Copier {
    program: Program,
    spare: Buffer,
}

impl Copier {
    /// The first `shared` rows come from the column that `request` names, and each column keeps its others.
    pub(super) fn new(
        buffer: &Buffer,
        layout: &Layout,
        shared: usize,
        request: Ints,
    ) -> Result<Self, EnvError> {
        let (device, all): (_, Ints) = (buffer.device(), layout.all());
        let (source, target) = (all.at_slot(2), all.at_slot(0));
        let stage = Stage::recorded("copy worlds", |k| {
            let other = k.window(source, k.get(request, 0), 0, shared);
            k.repeat(shared, |row| k.set(target, row, other.get(row)));
            k.repeat(source.len() - shared, |row| k.set(target, row + shared, k.get(source, row + shared)));
        });
        device.check_room((source.len() * buffer.worlds()) as u64)?;
        Ok(Self { program: device.program(vec![stage])?, spare: device.buffer(layout, buffer.worlds())? })
    }

    pub(super) fn run(&mut self, buffer: &mut Buffer, requests: &Buffer) -> Result<(), EnvError> {
        self.program
            .run(buffer.worlds(), [Bind::Write(&mut self.spare), Bind::Read(requests), Bind::Read(buffer)])?;
        std::mem::swap(buffer, &mut self.spare);
        Ok(())
    }
}
