//! Letting something outside a task take a part of its step: another physics engine, or a real controller.

use rollcage_contract::{EnvError, VecEnv};
use rollcage_kernels::{Bind, Buffer, Layout, Program, Reals, Stage};

use super::Task;

/// Physics that takes the place of a task's own.
pub trait Engine: Send + Sync {
    /// Advances the worlds by a control step, from the controls in their state.
    fn step(&mut self, state: &mut Buffer) -> Result<(), EnvError>;
}

/// Works out the orders that a task's robot would be sent. It must be asked before every control step.
pub struct Interpreter {
    program: Program,
    orders: (Buffer, Reals),
    carried: Option<Buffer>,
}

impl Task {
    /// From here on `engine` moves the worlds. All else stays as it is.
    #[doc(hidden)]
    pub fn replace_physics(&mut self, engine: Box<dyn Engine>) -> Result<(), EnvError> {
        self.step = self.device().program(vec![self.model.act()])?;
        self.engine =
            Some((engine, self.device().program(self.model.after_physics().into_iter().collect())?));
        Ok(())
    }

    /// From here on a step takes orders, in their own units, in a buffer with the layout that this returns.
    /// The quantity `action` then stays as it began.
    #[doc(hidden)]
    pub fn take_orders(&mut self) -> Result<Layout, EnvError> {
        let (model, mut layout) = (&self.model, Layout::new(1));
        let act = model.act_on_orders(layout.reals("orders", model.robot.orders().len()));
        let stages = [act, model.robot.stage(self.device())].into_iter().chain(model.after_physics());
        (self.step, self.inlet) = (self.device().program(stages.collect())?, layout.clone());
        Ok(layout)
    }

    /// Prepares to read the orders that actions mean.
    #[doc(hidden)]
    pub fn interpreter(&self) -> Result<Interpreter, EnvError> {
        let (model, device, mut layout) = (&self.model, self.device(), Layout::new(0));
        let field = layout.reals("orders", model.robot.orders().len());
        let stage = Stage::recorded("interpret", |k| {
            let outputs: Vec<_> = model.given(k).into_iter().map(|value| value.clamp(-1.0, 1.0)).collect();
            let orders = model.robot.translate(k, &outputs, model.chunk.as_ref().map(|chunk| chunk.carry(k)));
            orders.into_iter().enumerate().for_each(|(row, order)| k.set(field, row, order));
        });
        Ok(Interpreter {
            program: device.program(vec![stage])?,
            orders: (device.buffer(&layout, self.columns())?, field),
            carried: model
                .chunk
                .as_ref()
                .map(|chunk| device.buffer(&chunk.layout, self.columns()))
                .transpose()?,
        })
    }
}

impl Interpreter {
    /// The orders of each column, for one part of a chunk.
    pub fn read(&mut self, task: &mut Task, part: usize, actions: &Buffer) -> Result<Vec<f64>, EnvError> {
        task.model.chunk.iter().try_for_each(|chunk| chunk.announce(part, &mut task.settings))?;
        let bindings = [
            Bind::Write(&mut self.orders.0),
            Bind::Read(actions),
            Bind::Read(&task.state),
            Bind::Table(&task.settings),
            self.carried.as_mut().map_or(Bind::Nothing, Bind::Write),
        ];
        self.program.run(task.columns(), bindings)?;
        Ok(self.orders.0.read(self.orders.1)?)
    }
}
