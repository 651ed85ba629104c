//! How much memory reading takes. This is a program of its own, since it counts every allocation.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rollcage_dataset::{Dataset, Episode, Feature, Kind, Schema, Writer};
use serde_json::Value;

struct Counting;

static HELD: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);

// SAFETY: every call is passed on to the system's allocator as it is.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        PEAK.fetch_max(HELD.fetch_add(layout.size(), Relaxed) + layout.size(), Relaxed);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        HELD.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn a_file_of_a_hundred_megabytes_is_read_in_a_few() {
    rayon::ThreadPoolBuilder::new().num_threads(2).build_global().unwrap();
    let folder = tempfile::tempdir().unwrap();
    let features = vec![Feature { name: "top".into(), kind: Kind::Image { shape: [64, 64, 3] } }];
    let schema = Schema { fps: 10.0, robot: "arm".into(), features, video: false, extra: Value::Null };
    // Noise, which does not compress.
    let states =
        std::iter::successors(Some(1_u32), |state| Some(state.wrapping_mul(1_664_525).wrapping_add(1)));
    let pixels: Vec<u8> = states.map(|state| (state >> 24) as u8).take(50 * 64 * 64 * 3).collect();
    let images = [("top".into(), pixels)].into();
    let episode = Episode { length: 50, tasks: vec!["wait".into(); 50], images, ..Episode::default() };
    Writer::open(folder.path(), schema).unwrap().add(&vec![episode.clone(); 170], Value::Null).unwrap();
    assert!(folder.path().join("data/chunk-000/file-000.parquet").metadata().unwrap().len() > 100_000_000);

    let (before, mut same) = (HELD.load(Relaxed), 0);
    PEAK.store(before, Relaxed);
    let dataset = Dataset::open(folder.path()).unwrap();
    dataset.require(&["top"]).unwrap();
    dataset.read(0..170, &[], &[("top", [64, 64])], |_, read| same += usize::from(read == episode)).unwrap();
    let peak = PEAK.load(Relaxed) - before;
    // An episode is 0.6 MB and a page 1 MB, and each of the two threads that check holds two pages at most.
    assert!(same == 170 && peak < 8_000_000, "{same} episodes in {peak} bytes");
}
