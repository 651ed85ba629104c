//! Memory and control flow, as a kernel sees them.

use std::marker::PhantomData;

use super::{Index, Int, Mask, Quat, Real, Vec3};
use crate::lanes::At;
use crate::{Element, Field, Lanes, Reals, Shared, kernel};

/// An index into an array: a `usize`, an [`Index`] or a per-world [`Int`].
///
/// A `usize` that is out of range panics. The other two are clamped into range, on every target.
pub trait Position<L: Lanes>: Copy {
    #[doc(hidden)]
    fn at(self) -> At<L>;
}

#[kernel]
impl<L: Lanes> Position<L> for usize {
    fn at(self) -> At<L> {
        At::Constant(self)
    }
}

#[kernel]
impl<L: Lanes> Position<L> for Index<L> {
    fn at(self) -> At<L> {
        At::Uniform(self.0)
    }
}

#[kernel]
impl<L: Lanes> Position<L> for Int<L> {
    fn at(self) -> At<L> {
        At::PerLane(self.0)
    }
}

/// A kernel's way to its world's memory, and to branches and loops.
///
/// The bodies of branches and loops are `Fn` closures, so the compiler refuses a plain variable that
/// would change inside one. Such a value lives in a [`Cell`], an [`Array`] or a field, and a store to
/// those takes effect only in the worlds that are running the body.
pub struct Context<L: Lanes>(pub(crate) L::Frame);

#[kernel]
impl<L: Lanes> Context<L> {
    /// The number of this world.
    pub fn world(&self) -> Int<L> {
        Int(L::world(&self.0))
    }

    /// Reads one of this world's values.
    pub fn get<T: Element>(&self, field: Field<T>, index: impl Position<L>) -> T::Value<L> {
        T::wrap(L::load(&self.0, field.span, index.at(), T::KIND))
    }

    /// Writes one of this world's values.
    pub fn set<T: Element>(&self, field: Field<T>, index: impl Position<L>, value: impl Into<T::Value<L>>) {
        L::store(&self.0, field.span, index.at(), T::word(value.into()));
    }

    /// Adds to one of this world's values.
    pub fn add(&self, field: Reals, index: impl Position<L>, value: impl Into<Real<L>>) {
        self.set(field, index, self.get(field, index) + value);
    }

    /// Reads the first three values of a field.
    pub fn get_vec3(&self, field: Reals) -> Vec3<L> {
        Vec3::new(self.get(field, 0), self.get(field, 1), self.get(field, 2))
    }

    /// Writes the first three values of a field.
    pub fn set_vec3(&self, field: Reals, value: Vec3<L>) {
        self.set(field, 0, value.x);
        self.set(field, 1, value.y);
        self.set(field, 2, value.z);
    }

    /// Reads the first four values of a field as w, x, y, z.
    pub fn get_quat(&self, field: Reals) -> Quat<L> {
        Quat { w: self.get(field, 0), v: self.get_vec3(field.slice(1, 3)) }
    }

    /// Writes the first four values of a field as w, x, y, z.
    pub fn set_quat(&self, field: Reals, value: Quat<L>) {
        self.set(field, 0, value.w);
        self.set_vec3(field.slice(1, 3), value.v);
    }

    /// Reads a shared table.
    pub fn lookup<T: Element>(&self, table: Shared<T>, index: impl Position<L>) -> T::Value<L> {
        T::wrap(L::lookup(&self.0, table.span, index.at(), T::KIND))
    }

    /// Reads a shared table at a place that all worlds agree on, so that the result is an [`Index`].
    pub fn lookup_index(&self, table: Shared<i32>, index: impl Into<Index<L>>) -> Index<L> {
        Index(L::lookup_uniform(&self.0, table.span, index.into().0))
    }

    /// Opens `len` values of another world's field, from `first` on. Both numbers are clamped into
    /// range. The buffer must be bound for reading only, and may have any number of worlds.
    ///
    /// On the CPU a read is one vector load when the sixteen lanes name one whole tile in order.
    pub fn window<T: Element>(
        &self,
        field: Field<T>,
        world: Int<L>,
        first: impl Into<Int<L>>,
        len: usize,
    ) -> Window<'_, L, T> {
        assert!(0 < len && len <= field.len(), "a window is empty or longer than its field");
        Window { window: L::window(&self.0, field.span, world.0, first.into().0, len), element: PhantomData }
    }

    /// A real variable.
    pub fn cell(&self, initial: impl Into<Real<L>>) -> Cell<'_, L, f64> {
        Cell(self.array(initial.into()))
    }

    /// An integer variable.
    pub fn int_cell(&self, initial: impl Into<Int<L>>) -> Cell<'_, L, i32> {
        Cell(self.array(initial.into()))
    }

    /// `N` variables that can be indexed. Large scratch belongs in a field.
    pub fn array<T: Element, const N: usize>(&self, initial: T::Value<L>) -> Array<'_, L, T, N> {
        const { assert!(N > 0) };
        Array { frame: &self.0, local: L::local(T::word(initial), T::KIND), element: PhantomData }
    }

    /// Runs `body` in the worlds where `condition` holds. The CPU skips it when no lane wants it.
    pub fn when(&self, condition: Mask<L>, body: impl Fn()) {
        L::when(&self.0, condition.0, body);
    }

    /// Runs `body` `count` times, with a counter from zero, or until [`exit_when`](Self::exit_when).
    pub fn repeat(&self, count: impl Into<Index<L>>, body: impl Fn(Index<L>)) {
        L::repeat(&self.0, count.into().0, |counter| body(Index(counter)));
    }

    /// [`repeat`](Self::repeat) for rounds that may run in any order, which a GPU shares among threads.
    ///
    /// No round may touch a value that another writes. Each of those threads runs the rest of the kernel too, so that
    /// must store nothing, and read nothing that a round writes.
    #[doc(hidden)]
    pub fn repeat_parallel(&self, count: usize, body: impl Fn(Index<L>)) {
        L::repeat_parallel(&self.0, Index::<L>::from(count).0, |counter| body(Index(counter)));
    }

    /// [`repeat`](Self::repeat), which a world also leaves as soon as `condition` fails for it.
    pub fn repeat_while(
        &self,
        limit: impl Into<Index<L>>,
        condition: impl Fn(Index<L>) -> Mask<L>,
        body: impl Fn(Index<L>),
    ) {
        self.repeat(limit, |counter| {
            let proceed = condition(counter);
            self.exit_when(!proceed);
            self.when(proceed, || body(counter));
        });
    }

    /// Leaves the innermost loop in the worlds where `condition` holds. They change no further
    /// while their neighbours go on.
    pub fn exit_when(&self, condition: Mask<L>) {
        L::exit_when(&self.0, condition.0);
    }
}

/// A few variables, which may change inside a branch or loop.
pub struct Array<'k, L: Lanes, T, const N: usize> {
    frame: &'k L::Frame,
    local: L::Local<N>,
    element: PhantomData<T>,
}

#[kernel]
impl<L: Lanes, T: Element, const N: usize> Array<'_, L, T, N> {
    /// Reads one variable.
    pub fn get(&self, index: impl Position<L>) -> T::Value<L> {
        T::wrap(L::local_load(&self.local, index.at()))
    }

    /// Writes one variable.
    pub fn set(&self, index: impl Position<L>, value: impl Into<T::Value<L>>) {
        L::local_store(self.frame, &self.local, index.at(), T::word(value.into()));
    }
}

/// One variable, which may change inside a branch or loop.
pub struct Cell<'k, L: Lanes, T>(Array<'k, L, T, 1>);

#[kernel]
impl<L: Lanes, T: Element> Cell<'_, L, T> {
    /// Reads the variable.
    pub fn get(&self) -> T::Value<L> {
        self.0.get(0)
    }

    /// Writes the variable.
    pub fn set(&self, value: impl Into<T::Value<L>>) {
        self.0.set(0, value);
    }
}

/// Some values of another world, from [`Context::window`].
pub struct Window<'k, L: Lanes, T> {
    window: L::Window,
    element: PhantomData<&'k T>,
}

#[kernel]
impl<L: Lanes, T: Element> Window<'_, L, T> {
    /// Reads one value. The index is clamped into the window.
    pub fn get(&self, index: impl Into<Index<L>>) -> T::Value<L> {
        T::wrap(L::window_load(&self.window, index.into().0, T::KIND))
    }

    /// Tells the CPU's cache that a value will soon be read. A recording leaves it out.
    #[doc(hidden)]
    pub fn prefetch(&self, index: impl Into<Index<L>>) {
        L::window_prefetch(&self.window, index.into().0);
    }
}
