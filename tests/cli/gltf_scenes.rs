//! Khronos's test scenes, each of which is drawn so that a fault shows.

use image::RgbImage;

use crate::pictures::{BLUE, GREEN, RED, middle, patch, render};
use crate::support::{Folder, in_corpus, word};

const YELLOW: [bool; 3] = [true, true, false];
/// glTF's +z, from which its scenes are meant to be seen.
const FRONT: &str = "--azimuth -90 --elevation 0";

/// The scene from its binary file, after checking that its text file gives the same.
fn seen(name: &str, view: &str) -> RgbImage {
    let [binary, text] = [("glTF-Binary", "glb"), ("glTF", "gltf")].map(|(kind, extension)| {
        let path = word(&in_corpus(&format!("gltf/{name}/{kind}/{name}.{extension}")));
        render(&Folder::new(), &format!("{path} {view} --size 600x600 --bare --quality draft"))
    });
    assert!(binary == text);
    binary
}

#[test]
#[ignore = "needs the corpus"]
fn corpus_arrows_point_at_their_targets() {
    // Each face, the colour of its arrow, and the arrow's angle anticlockwise from up, as its file has it.
    for (azimuth, elevation, color, angle) in [
        (0, 0, RED, -35.0),
        (180, 0, [false, true, true], -5.0),
        (-90, 90, GREEN, -70.0),
        (-90, -90, [true, false, true], 12.0),
        (-90, 0, BLUE, 15.0),
        (90, 0, YELLOW, 17.0),
    ] {
        // The arrow starts at the middle, and its target lies beyond its tip: all of it is along one line.
        let pixels =
            patch(&seen("OrientationTest", &format!("--azimuth {azimuth} --elevation {elevation}")), color);
        let polar =
            |[x, y]: [f64; 2]| ((x - 299.5).hypot(y - 299.5), (299.5 - x).atan2(299.5 - y).to_degrees());
        for (inner, outer) in [(60.0, 130.0), (160.0, 220.0)] {
            let ring = pixels.iter().copied().filter(|pixel| (inner..outer).contains(&polar(*pixel).0));
            let found = polar(middle(&ring.collect::<Vec<_>>())).1;
            assert!((found - angle).abs() < 2.0, "{color:?} from {inner}: {found}");
        }
    }
}

#[test]
#[ignore = "needs the corpus"]
fn corpus_texture_corners_are_in_their_corners() {
    let image = seen("TextureCoordinateTest", FRONT);
    for (color, corner) in
        [(YELLOW, [-1.0, -1.0]), (RED, [1.0, -1.0]), (BLUE, [-1.0, 1.0]), (GREEN, [1.0, 1.0])]
    {
        // Each square is a quarter of the texture, whose black print is mostly towards its outer corner.
        let [x, y] = [0, 1].map(|axis| 299.5 + 147.0 * corner[axis]);
        let found = middle(&patch(&image, color));
        assert!((found[0] - x).hypot(found[1] - y) < 10.0, "{color:?} is at {found:?}");
        let square =
            (-100..=100).flat_map(|across| (-100..=100).map(move |down| [across, down].map(f64::from)));
        let is_print = |[across, down]: &[f64; 2]| {
            image[((x + across) as u32, (y + down) as u32)].0.iter().all(|level| *level < 60)
        };
        let print = middle(&square.filter(is_print).collect::<Vec<_>>());
        assert!((0..2).all(|axis| print[axis] * corner[axis] > 15.0), "{color:?} has its print at {print:?}");
    }
}

#[test]
#[ignore = "needs the corpus"]
fn corpus_negative_scales_show_ticks_and_no_crosses() {
    let image = seen("NegativeScaleTest", FRONT);
    // In the scene's metres, on its front.
    let place = |x: f64, y: f64| [299.5 + 48.5 * x, 299.5 - 48.5 * y];
    let marks = |color, [x, y]: [f64; 2]| {
        let near = |pixel: &&[f64; 2]| (pixel[0] - x).abs() < 20.0 && (pixel[1] - y).abs() < 20.0;
        patch(&image, color).iter().filter(near).count()
    };
    for (x, y) in [0.0, 1.9, 3.85].into_iter().flat_map(|x| [(x, 2.68), (x, 1.52)]) {
        assert!(marks(GREEN, place(x, y)) > 30 && marks(RED, place(x, y)) == 0, "at {x}, {y}");
    }

    // A mirrored ball is lit as its twin is, and not from inside.
    for y in [-1.0, -2.25, -3.5] {
        let [plain, mirrored] =
            [1.0, 3.0].map(|x| place(x, y)).map(|[x, y]| image[(x as u32, y as u32 - 15)]);
        assert!(
            (0..3).all(|channel| plain[channel].abs_diff(mirrored[channel]) < 25),
            "{plain:?} {mirrored:?}"
        );
    }
}
