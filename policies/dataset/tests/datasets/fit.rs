use rollcage_dataset::{Dataset, fit};

use crate::support::{Random, TOP, episodes, schema, write};

#[test]
fn f8_a_picture_keeps_its_aspect_between_bars() {
    // Red on the left and green on the right.
    let pixel = |at: usize| if at % 640 < 320 { [200, 0, 0] } else { [0, 100, 0] };
    let fitted = fit(&(0..480 * 640).flat_map(pixel).collect::<Vec<u8>>(), [480, 640, 3], [224, 224]);
    assert_eq!(fitted.len(), 224 * 224 * 3);
    for (row, pixels) in fitted.chunks(224 * 3).enumerate() {
        if (28..28 + 168).contains(&row) {
            assert!(pixels[..111 * 3].chunks(3).all(|pixel| pixel == [200, 0, 0]));
            assert!(pixels[113 * 3..].chunks(3).all(|pixel| pixel == [0, 100, 0]));
        } else {
            assert!(pixels.iter().all(|byte| *byte == 0), "{row}");
        }
    }
}

#[test]
fn shrinking_averages_detail_away_but_never_blends_the_bytes_of_a_number() {
    let stripes: Vec<u8> = (0..64 * 64).map(|at| if at % 2 == 0 { 0 } else { 254 }).collect();
    // The filter is cut short at the edges, where it is no longer even.
    assert!(fit(&stripes, [64, 64, 1], [8, 8]).chunks(8).all(|row| row[1..7] == [127; 6]));
    let depths: Vec<u8> = (0..64 * 64).flat_map(|at| (255_u16 + at % 2).to_le_bytes()).collect();
    assert!(fit(&depths, [64, 64, 2], [9, 9]).chunks(2).all(|depth| depth == [255, 0] || depth == [0, 1]));
}

#[test]
fn any_picture_is_centred_and_touches_two_sides() {
    let mut random = Random(1);
    for _ in 0..300 {
        let [height, width, to_height, to_width] = [(); 4].map(|()| 1 + random.below(40));
        let channels = 1 + random.below(4);
        let fitted =
            fit(&vec![77; height * width * channels], [height, width, channels], [to_height, to_width]);
        assert_eq!(fitted.len(), to_height * to_width * channels);
        let lit = |byte: &u8| *byte == 77;
        let [first, last] =
            [fitted.iter().position(lit), fitted.iter().rposition(lit)].map(|at| at.unwrap() / channels);
        let [top, left, bottom, right] = [
            first / to_width,
            first % to_width,
            to_height - 1 - last / to_width,
            to_width - 1 - last % to_width,
        ];
        let [rows, columns] = [to_height - top - bottom, to_width - left - right];
        assert_eq!(
            fitted.iter().map(|byte| usize::from(*byte)).sum::<usize>(),
            77 * rows * columns * channels
        );
        assert!(bottom - top <= 1 && right - left <= 1 && (rows == to_height || columns == to_width));
        assert!((rows * width).abs_diff(columns * height) <= width.max(height));
    }
}

#[test]
fn f8_reading_fits_as_a_rollout_does() {
    let (folder, schema) = (tempfile::tempdir().unwrap(), schema(false));
    let written = episodes(&schema, 1);
    write(folder.path(), &schema, &written, 1);
    let dataset = Dataset::open(folder.path()).unwrap();
    let read = dataset.reader(&[], &[(TOP, [12, 12])]).unwrap()(0).unwrap();
    let frames = written[0].images[TOP].chunks(18 * 22 * 3);
    assert_eq!(
        read.images[TOP],
        frames.flat_map(|frame| fit(frame, [18, 22, 3], [12, 12])).collect::<Vec<_>>()
    );
}
