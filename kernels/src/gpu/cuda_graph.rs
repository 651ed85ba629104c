//! Replays a sequence of launches as a CUDA graph, which costs the host one call.

use std::sync::Arc;

use cudarc::driver::sys::{self, CUdeviceptr, CUgraphExec};
use cudarc::driver::{CudaContext, CudaStream, DriverError, result};
use rustc_hash::FxHashMap;

use super::Shape;
use crate::SLOTS;

/// All that can differ between two launches of one sequence.
type Arguments = (Shape, [CUdeviceptr; SLOTS + 1]);

/// A sequence forgets its graphs when it has been launched with more sets of arguments than this.
const MOST_KEPT: usize = 1024;

/// One sequence's graphs. Arguments that have come only once have none yet.
#[derive(Default)]
pub(super) struct Graphs(FxHashMap<Arguments, Option<Graph>>);

struct Graph(CUgraphExec, Arc<CudaContext>);

// SAFETY: the driver lets any thread use a graph, one at a time, and every use here needs `&mut`.
unsafe impl Send for Graph {}
// SAFETY: nothing can be done through a shared reference.
unsafe impl Sync for Graph {}

impl Graphs {
    /// Has the effect of `queue(stream)`, which must depend on `arguments` alone.
    pub(super) fn launch(
        &mut self,
        stream: &CudaStream,
        arguments: Arguments,
        queue: impl Fn(&CudaStream) -> Result<(), DriverError>,
    ) -> Result<(), DriverError> {
        let Some(known) = self.0.get_mut(&arguments) else {
            if self.0.len() == MOST_KEPT {
                self.0.clear();
            }
            self.0.insert(arguments, None);
            return queue(stream);
        };
        let graph = match known {
            Some(graph) => graph,
            None => known.insert(Graph::capture(stream.context(), queue)?),
        };
        // SAFETY: the graph's kernels outlive it, and its pointers are those that are bound now.
        unsafe { result::graph::launch(graph.0, stream.cu_stream()) }
    }
}

impl Graph {
    fn capture(
        context: &Arc<CudaContext>,
        queue: impl Fn(&CudaStream) -> Result<(), DriverError>,
    ) -> Result<Self, DriverError> {
        // The default stream cannot be captured.
        let side = context.new_stream()?;
        side.begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED)?;
        let queued = queue(&side);
        // SAFETY: the stream is capturing, and the graph is destroyed only after its last use.
        unsafe {
            let (graph, mut ready) = (result::stream::end_capture(side.cu_stream())?, std::ptr::null_mut());
            let made = queued
                .and_then(|()| sys::cuGraphInstantiateWithFlags(&mut ready, graph, 0).result())
                .map(|()| Self(ready, Arc::clone(context)));
            result::graph::destroy(graph)?;
            made
        }
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: the graph is ours alone. The driver lets a launch of it that is under way finish.
        let destroyed = self.1.bind_to_thread().and_then(|()| unsafe { result::graph::exec_destroy(self.0) });
        self.1.record_err(destroyed);
    }
}
