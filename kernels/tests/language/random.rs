use rollcage_kernels::{Context, Device, Ints, Kernel, Lanes, Layout, Reals, Stream, kernel, purpose};

use crate::support::{both_ways, run};

on_every_target!(threefry_gives_the_published_answers, draws_have_the_right_moments_and_match_the_reference);

#[derive(Clone)]
struct Encrypt(Ints);

#[kernel]
impl Kernel for Encrypt {
    fn run<L: Lanes>(&self, k: &Context<L>) {
        let stream = Stream { key: [k.get(self.0, 0), k.get(self.0, 1)] };
        let [low, high] = stream.bits(k.get(self.0, 2), k.get(self.0, 3));
        k.set(self.0, 0, low);
        k.set(self.0, 1, high);
    }
}

/// The known answers of Random123, which JAX's generator gives too.
fn threefry_gives_the_published_answers(device: &Device) {
    let inputs = [[0; 4], [u32::MAX; 4], [0x1319_8a2e, 0x0370_7344, 0x243f_6a88, 0x85a3_08d3]];
    let answers = [0x6b20_0159, 0x99ba_4efe, 0x1cb9_96fc, 0xbb00_2be7, 0xc492_3a9c, 0x483d_f7a0_u32];
    let mut layout = Layout::new(0);
    let words = layout.ints("words", 4);
    for stage in both_ways(device, Encrypt(words)) {
        let mut buffer = device.buffer(&layout, 3).unwrap();
        buffer.write(words, bytemuck::cast_slice(&inputs)).unwrap();
        run(stage, &mut buffer);
        assert_eq!(buffer.read(words.slice(0, 2)).unwrap(), answers.map(|word| word as i32));
    }
}

#[derive(Clone)]
struct Draw(Reals);

fn draws<L: Lanes>(stream: Stream<L>) -> [rollcage_kernels::Real<L>; 4] {
    let ([a, b], [c, d]) =
        (stream.uniform_pair(0, purpose("uniform")), stream.normal_pair(0, purpose("normal")));
    [a, b, c, d]
}

#[kernel]
impl Kernel for Draw {
    fn run<L: Lanes>(&self, k: &Context<L>) {
        let stream = Stream { key: [5.into(), 0.into()] }.derive(k.world(), 0);
        for (row, draw) in draws(stream).into_iter().enumerate() {
            k.set(self.0, row, draw);
        }
    }
}

fn draws_have_the_right_moments_and_match_the_reference(device: &Device) {
    const WORLDS: usize = 40_000;
    let mut layout = Layout::new(0);
    let field = layout.reals("draws", 4);
    for stage in both_ways(device, Draw(field)) {
        let mut buffer = device.buffer(&layout, WORLDS).unwrap();
        run(stage, &mut buffer);
        let values = buffer.read(field).unwrap();
        for (world, got) in values.chunks(4).enumerate() {
            let expected = draws(Stream::of_seed(5).derive(world as i32, 0)).map(|draw| draw.value());
            assert_eq!(got[..2], expected[..2]);
            // The angle is rounded to 2.4e-7 rad, and the radius is below 5.8.
            assert!((got[2] - expected[2]).abs() < 4e-6 && (got[3] - expected[3]).abs() < 4e-6);
        }

        let moment = |of: fn(&[f64]) -> f64, expected: f64, variance: f64| {
            let mean = values.chunks(4).map(of).sum::<f64>() / WORLDS as f64;
            assert!(
                (mean - expected).abs() < 4.0 * (variance / WORLDS as f64).sqrt(),
                "{mean} for {expected}"
            );
        };
        moment(|draw| draw[0], 0.5, 1.0 / 12.0);
        moment(|draw| draw[0] * draw[1], 0.25, 7.0 / 144.0);
        moment(|draw| draw[2], 0.0, 1.0);
        moment(|draw| draw[3].powi(2), 1.0, 2.0);
        moment(|draw| draw[2].powi(4), 3.0, 96.0);
        moment(|draw| draw[2] * draw[3], 0.0, 1.0);
    }
}
