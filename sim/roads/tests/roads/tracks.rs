use std::f64::consts::TAU;

use rollcage_roads::Map;

use crate::support::*;

/// A circle of radius 50 m, anticlockwise, with 3 m to the right and 5 m to the left.
fn circle(row: impl Fn([f64; 4]) -> String) -> String {
    let angles = (0..40).map(|at| TAU * f64::from(at) / 40.0);
    angles.map(|angle| row([50.0 * angle.cos(), 50.0 * angle.sin(), 3.0, 5.0]) + "\n").collect()
}

fn plain() -> String {
    circle(|row| row.map(|value| format!("{value:.5}")).join(","))
}

#[track_caller]
fn assert_is_the_circle(map: &Map) {
    let [lane] = &map.lanes[..] else { panic!("there is not one lane") };
    assert!(lane.successors == [0] && map.markings.len() == 2 && map.warnings.is_empty());
    // A cubic spline through 40 points of a circle is within 0.1 mm of it.
    for point in &lane.points {
        assert_near(&[(point.position + map.origin).norm(), point.width], &[49.0, 8.0], 1e-3);
    }
    assert_near(&[map.roads[0].length, lane.length()], &[50.0 * TAU, 49.0 * TAU], 0.01);
    assert_sound(map, 1e-9, 1e-9);
}

#[test]
fn a_track_is_the_same_however_it_is_saved() {
    let (rows, header) = (plain(), "x_m,y_m,w_tr_right_m,w_tr_left_m\n");
    let first = rows.lines().next().unwrap();
    for text in [
        rows.clone(),
        format!("# {header}{rows}"),
        format!("\u{feff}{header}{rows}").replace('\n', "\r\n"),
        format!("My track, 2024, 3\n\n{header}m,m,m,m\n{rows},,,\n"),
        format!("My track\n{rows}"),
        format!("{header}{rows}").replace(',', ";").replace('.', ","),
        rows.replace(',', ";").replace('.', ","),
        format!("{header}{rows}").replace(',', "\t"),
        format!("# {header}{rows}").replace(',', "  "),
        rows.replace(',', ", "),
        format!("{rows}{first}\n"),
        format!("{first}\n# a note\n{rows}"),
        "Left width,name,Y [mm],X (m),w_right\n".to_owned()
            + &circle(|[x, y, right, left]| format!("{left},\"a, b\",{},{x},{right}", 1e3 * y)),
    ] {
        assert_is_the_circle(&read("track.CSV", &text).unwrap_or_else(|error| panic!("{error}: {text:.80}")));
    }
}

#[test]
fn one_width_is_shared_and_a_small_track_is_sampled_finely() {
    let map = read("t.csv", &circle(|[x, y, ..]| format!("{},{},0.37", x / 20.0, y / 20.0))).unwrap();
    let lane = &map.lanes[0];
    assert_near(&[lane.length(), lane.points[0].width], &[2.5 * TAU, 0.37], 1e-3);
    assert!(lane.length() / (lane.points.len() - 1) as f64 <= 0.37 / 12.0);
}

#[test]
fn a_line_whose_ends_are_far_apart_is_not_a_loop() {
    for text in [plain().lines().take(25).collect::<Vec<_>>().join("\n"), "0,0,4\n100,0,4".to_owned()] {
        let map = read("t.csv", &text).unwrap();
        assert!(map.lanes[0].successors.is_empty() && map.warnings[0].contains("not a loop"));
        assert_sound(&map, 0.0, 0.0);
    }
}

#[test]
fn a_fault_in_a_table_is_named() {
    for (text, words) in [
        ("", &["no row of numbers"][..]),
        ("x,y\n0,0\n9,0\n", &["t.csv:1", "`w_right` and `w_left`", "missing"]),
        ("0,0\n9,0\n", &["`w_right` and `w_left`", "missing"]),
        ("x,y,w_right\n0,0,1\n", &["`w_left` is missing"]),
        ("lat,lon,width\n0,0,1\n", &["t.csv:1", "`x` and `y`"]),
        ("0,0,1\n\n\n9,oops,1\n", &["t.csv:4", "column 2", "oops"]),
        ("0,0,1\n9,nan,1\n", &["t.csv:2", "nan"]),
        ("0,0,1\n#REF!,0,1\n", &["t.csv:2", "#REF!"]),
        ("x,y,width\n#N/A,0,1\n9,0,1\n", &["t.csv:2", "#N/A"]),
        ("x,y,width\n#N/A,#N/A,1\n9,0,1\n", &["t.csv:2", "#N/A"]),
        ("0,0,1\n9,0\n", &["t.csv:2", "column 3 is empty"]),
        ("0,0,1\n9,0,1,5\n", &["t.csv:2", "beyond"]),
        ("0,0,1\n9,0,-1\n", &["t.csv:2", "width"]),
        ("0;0;1,5\n1.009;0;1,5\n", &["t.csv:2", "mixed"]),
        ("0,0,1,1,7\n9,0,1,1,7\n", &["5 columns and no header"]),
        ("0,0,1\n0,0,1\n", &["different points"]),
        ("0,0,1e-6\n900,0,1e-6\n", &["too many points"]),
    ] {
        assert_says(&read("t.csv", text).unwrap_err().to_string(), words);
    }
}
