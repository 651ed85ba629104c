//! A detector that is run on its own, with poses that a test gives it.

use std::fmt;

use rollcage_kernels::{Bind, Buffer, Device, Ints, Layout, Program, Reals, Routine, Stage};
use rollcage_scene::Model;
use rollcage_scene::model::{Pose, Vector};

use crate::collision::vectors::{pose_row, row_frame};
use crate::collision::{Detector, Variation, most_points};
use crate::contact::{ContactList, Pairs};

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Contact {
    pub(super) geoms: [usize; 2],
    pub(super) position: Vector,
    pub(super) normal: Vector,
    pub(super) tangent: Vector,
    pub(super) distance: f64,
}

impl fmt::Debug for Contact {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [position, normal] = [&self.position, &self.normal].map(Vector::as_slice);
        write!(out, "{:?}: {:.6} at {position:.5?} along {normal:.5?}", self.geoms, self.distance)
    }
}

pub(super) fn deepest(contacts: &[Contact]) -> Option<&Contact> {
    contacts.iter().min_by(|a, b| a.distance.total_cmp(&b.distance))
}

pub(super) fn double() -> Device {
    Device::reference(1).unwrap()
}

pub(super) fn single() -> Device {
    Device::cpu(1).unwrap()
}

#[derive(Default)]
pub(super) struct Options {
    /// Whether every candidate goes to the narrow phase.
    pub(super) unculled: bool,
    /// Geoms whose size varies, and the greatest that it can be.
    pub(super) sizes: Vec<(usize, Vector)>,
}

pub(super) struct Rig {
    pairs: Pairs,
    program: Program,
    pub(super) buffer: Buffer,
    pub(super) sizes: Vec<Option<(Reals, Vector)>>,
    pub(super) choices: Vec<Ints>,
    poses: Reals,
    count: Ints,
    found: Reals,
}

/// The numbers that a contact is written as.
const WIDTH: usize = 11;

impl Rig {
    pub(super) fn new(model: &Model, device: &Device, worlds: usize, options: &Options) -> Self {
        let (pairs, mut layout, mut routine) = (Pairs::new(model), Layout::new(0), Routine::new());
        let most: usize = pairs.candidates.iter().map(|candidate| most_points(model, candidate)).sum();
        let capacity = most.min(500);
        let (poses, count) = (layout.reals("poses", 12 * model.bodies.len()), layout.ints("count", 1));
        let found = layout.reals("found", WIDTH * capacity);
        let mut sizes = vec![None; model.geoms.len()];
        for (geom, greatest) in &options.sizes {
            sizes[*geom] = Some((layout.reals(&format!("size {geom}"), 3), *greatest));
        }
        let choices: Vec<_> =
            (0..model.choices.len()).map(|choice| layout.ints(&format!("choice {choice}"), 1)).collect();

        let variation = Variation { sizes: &sizes, choices: &choices };
        let detector = Detector::new(model, &pairs, &variation, device.epsilon(), &mut routine);
        let list = ContactList::new(&mut routine, capacity, most, pairs.links.len());
        let mut parts = vec![routine.record("place", |k| {
            let frame = |body: usize| row_frame(std::array::from_fn(|at| k.get(poses, 12 * body + at)));
            detector.place(k, &(0..model.bodies.len()).map(frame).collect::<Vec<_>>());
        })];
        parts.extend(detector.parts(&list, &mut routine));
        if options.unculled {
            let candidates = &detector.broad.candidates;
            parts[1] = routine.record("keep all", |k| {
                candidates.clear(k);
                k.repeat(pairs.candidates.len(), |candidate| candidates.push(k, candidate));
            });
        }
        let links = pairs
            .links
            .iter()
            .enumerate()
            .flat_map(|(number, link)| link.candidates.clone().map(move |_| number as i32));
        let links = routine.int_table(&links.collect::<Vec<_>>());
        parts.push(routine.record("report", |k| {
            k.set(count, 0, 0);
            list.each_link(k, |touching| {
                list.each_of(k, touching, |entry, candidate| {
                    let (point, place) = (list.point(k, entry), k.get(count, 0));
                    // A contact under another link is given a candidate that does not exist.
                    let own = k
                        .lookup_index(links, candidate)
                        .eq(touching.link)
                        .select(candidate.to_int().to_real(), 1e9);
                    let vectors = [point.position, point.normal, point.tangent]
                        .into_iter()
                        .flat_map(|vector| vector.to_array());
                    (0..)
                        .zip(vectors.chain([point.distance, own]))
                        .for_each(|(at, value)| k.set(found, place * WIDTH as i32 + at, value));
                    k.set(count, 0, place + 1);
                });
            });
        }));
        let program = device.program(vec![Stage::routine("collide", routine, parts)]).unwrap();
        Self {
            pairs,
            program,
            buffer: device.buffer(&layout, worlds).unwrap(),
            sizes,
            choices,
            poses,
            count,
            found,
        }
    }

    /// Each world's contacts, given the poses of all its bodies but the world.
    pub(super) fn contacts(&mut self, worlds: &[Vec<Pose>]) -> Vec<Vec<Contact>> {
        let origin = Pose::identity();
        let poses =
            worlds.iter().flat_map(|bodies| std::iter::once(&origin).chain(bodies)).flat_map(pose_row);
        self.buffer.write(self.poses, &poses.collect::<Vec<_>>()).unwrap();
        self.program.run(worlds.len(), [Bind::Write(&mut self.buffer)]).unwrap();
        let (counts, found) = (self.buffer.read(self.count).unwrap(), self.buffer.read(self.found).unwrap());
        let contact = |row: &[f64]| {
            let [position, normal, tangent] = [0, 3, 6].map(|at| Vector::from_column_slice(&row[at..at + 3]));
            Contact {
                geoms: self.pairs.candidates[row[10] as usize].geoms,
                position,
                normal,
                tangent,
                distance: row[9],
            }
        };
        let worlds = found.chunks(self.found.len()).zip(counts);
        worlds.map(|(rows, count)| rows.chunks(WIDTH).take(count as usize).map(contact).collect()).collect()
    }
}

pub(super) fn contacts(model: &Model, device: &Device, worlds: &[Vec<Pose>]) -> Vec<Vec<Contact>> {
    Rig::new(model, device, worlds.len(), &Options::default()).contacts(worlds)
}
