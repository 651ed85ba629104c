//! The loops whose rounds a GPU shares among threads.

use super::{Op, Recording, Value};
use crate::layout::Span;

impl Recording {
    /// The most rounds of any [`repeat_parallel`](crate::Context::repeat_parallel), if it has one.
    ///
    /// # Panics
    /// If the code around those loops could tell that every thread runs it.
    pub(crate) fn parallel_rounds(&self) -> Option<usize> {
        let rounds = self.instructions.iter().filter_map(|instruction| match instruction.op {
            Op::Loop { is_parallel: true } => instruction.arguments[0].constant(),
            _ => None,
        });
        let widest = rounds.map(|rounds| rounds as usize).max()?;

        let (mut open, mut read, mut written) = (Vec::new(), Vec::<Span>::new(), Vec::<Span>::new());
        let op = |index: &usize| self.instructions[*index].op;
        for (index, instruction) in self.instructions.iter().enumerate() {
            let parallel = open.iter().copied().find(|scope| op(scope) == Op::Loop { is_parallel: true });
            match instruction.op {
                Op::If => open.push(index),
                Op::Loop { is_parallel } => {
                    assert!(
                        !is_parallel || !open.iter().any(|scope| op(scope).is_loop()),
                        "a parallel loop is in a loop"
                    );
                    open.push(index);
                }
                Op::End => drop(open.pop()),
                Op::Exit => {
                    let left = open.iter().copied().rfind(|scope| op(scope).is_loop());
                    assert!(left != parallel, "`exit_when` would leave a parallel loop");
                }
                Op::Load { span, .. } | Op::BlockLoad { span } if parallel.is_none() => read.push(span),
                Op::Store { span, .. } | Op::BlockStore { span } => {
                    assert!(parallel.is_some(), "a kernel with a parallel loop stores outside it");
                    written.push(span);
                }
                Op::LocalStore { .. } => {
                    let Value::Result(cell) = instruction.arguments[1] else {
                        unreachable!("a cell is a result")
                    };
                    assert!(
                        parallel.is_none_or(|start| start < cell as usize),
                        "a parallel loop sets a cell from outside it"
                    );
                }
                _ => {}
            }
        }
        let overlap =
            |a: &Span, b: &Span| a.slot == b.slot && (a.start.max(b.start) as usize) < a.end().min(b.end());
        let is_raced = read.iter().any(|read| written.iter().any(|written| overlap(read, written)));
        assert!(!is_raced, "a kernel reads outside a parallel loop what it writes inside one");
        Some(widest)
    }
}

#[cfg(test)]
mod tests {
    use crate::stage::record_effects;
    use crate::{Context, Layout, Reals, Trace};

    fn verdict(body: fn(&Context<Trace>, Reals, Reals)) -> Result<Option<usize>, &'static str> {
        let mut layout = Layout::new(0);
        let (first, second) = (layout.reals("first", 9), layout.reals("second", 9));
        let recording = record_effects(|k| body(k, first, second));
        std::panic::catch_unwind(|| recording.parallel_rounds()).map_err(|panic| *panic.downcast().unwrap())
    }

    #[test]
    fn a_kernel_whose_threads_would_race_is_refused() {
        let refusal = |body| verdict(body).unwrap_err();
        assert_eq!(verdict(|k, a, _| k.repeat(9, |at| k.set(a, at, 1.0))), Ok(None));
        let sound = verdict(|k, a, b| {
            let factor = k.get(b, 0);
            k.repeat_parallel(9, |at| k.set(a, at, k.get(a, at) * factor));
        });
        assert_eq!(sound, Ok(Some(9)));

        let stores = refusal(|k, a, b| {
            k.add(b, 0, 1.0);
            k.repeat_parallel(9, |at| k.set(a, at, 1.0));
        });
        let reads = refusal(|k, a, _| {
            let factor = k.get(a, 0);
            k.repeat_parallel(9, |at| k.set(a, at, factor));
        });
        let counts = refusal(|k, a, _| {
            let count = k.cell(0.0);
            k.repeat_parallel(9, |at| {
                count.set(count.get() + 1.0);
                k.set(a, at, count.get());
            });
        });
        assert!(
            stores.contains("stores outside") && reads.contains("reads outside") && counts.contains("cell")
        );
        assert!(
            refusal(|k, a, _| k.repeat_parallel(9, |at| k.exit_when(k.get(a, at).gt(0.0))))
                .contains("exit_when")
        );
        assert!(
            refusal(|k, a, _| k.repeat(2, |_| k.repeat_parallel(9, |at| k.add(a, at, 1.0))))
                .contains("in a loop")
        );
    }
}
