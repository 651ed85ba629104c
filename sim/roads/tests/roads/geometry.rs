use std::f64::consts::{FRAC_PI_2, FRAC_PI_4, PI};

use crate::support::*;

/// The end of a road of one geometry that starts at zero.
fn end(length: f64, shape: &str) -> [f64; 3] {
    let map = load(&curved("1", [0.0; 3], length, shape, &two_way(0.0), ""));
    assert_sound(&map, 0.0, 0.0);
    map.roads[0].end
}

#[test]
fn lines_and_arcs_end_at_their_closed_forms() {
    let map = load(&straight("1", [3.0, 4.0, FRAC_PI_2], 10.0, &two_way(0.0), ""));
    assert_near(&map.roads[0].start, &[3.0, 4.0, FRAC_PI_2], 1e-12);
    assert_near(&map.roads[0].end, &[3.0, 14.0, FRAC_PI_2], 1e-12);
    assert_near(&end(2.5 * PI, r#"<arc curvature="0.2"/>"#), &[5.0, 5.0, FRAC_PI_2], 1e-12);
    assert_near(&end(10.0 * PI, r#"<arc curvature="-0.1"/>"#), &[0.0, -20.0, -PI], 1e-12);
    assert_near(&end(10.0, r#"<arc curvature="0"/>"#), &[10.0, 0.0, 0.0], 1e-12);
}

#[test]
fn a_spiral_follows_the_fresnel_integrals_and_a_fine_sum() {
    // C(1) and S(1), from Abramowitz and Stegun's table 7.7.
    let shape = format!(r#"<spiral curvStart="0" curvEnd="{}"/>"#, PI / 100.0);
    assert_near(&end(100.0, &shape), &[77.989_34, 43.825_91, FRAC_PI_2], 1e-5);
    for [first, last] in [[0.05, -0.08], [0.1, 0.1], [0.0, 0.0], [-0.02, -0.2]] {
        let heading = |s: f64| s * (first + (last - first) * s / 160.0);
        let sum = |part: fn(f64) -> f64| {
            (0..80_000).map(|at| 1e-3 * part(heading(1e-3 * (f64::from(at) + 0.5)))).sum()
        };
        let shape = format!(r#"<spiral curvStart="{first}" curvEnd="{last}"/>"#);
        assert_near(&end(80.0, &shape), &[sum(f64::cos), sum(f64::sin), heading(80.0)], 1e-6);
    }
}

#[test]
fn the_length_of_a_poly3_is_along_the_curve() {
    // The parabola v = u² / 40, as far as u = 20.
    let length = 10.0 * (2_f64.sqrt() + 1_f64.asinh());
    assert_near(&end(length, r#"<poly3 a="0" b="0" c="0.025" d="0"/>"#), &[20.0, 10.0, FRAC_PI_4], 1e-9);
}

#[test]
fn both_ranges_of_a_param_poly3_end_alike_and_its_heading_is_an_angle() {
    for shape in [r#"bU="10" pRange="normalized""#, r#"bU="10""#, r#"bU="1" pRange="arcLength""#] {
        assert_near(&end(10.0, &format!("<paramPoly3 {shape}/>")), &[10.0, 0.0, 0.0], 1e-12);
    }
    assert_near(&end(10.0, r#"<paramPoly3 bU="6" bV="8"/>"#), &[6.0, 8.0, 8_f64.atan2(6.0)], 1e-12);
}

#[test]
fn s_is_a_length_on_a_param_poly3_of_uneven_speed() {
    let map = load(&curved(
        "1",
        [0.0; 3],
        10.0,
        r#"<paramPoly3 cU="6" cV="8"/>"#,
        &(two_way(0.0) + &two_way(4.0)),
        "",
    ));
    let [right, left] = [-1, 1].map(|id| ends(&map, find(&map, "1", id)[1]));
    assert_near((0.5 * (right[0] + left[1])).as_slice(), &[2.4, 3.2, 0.0], 1e-6);
    assert_near(&map.roads[0].start, &[0.0, 0.0, 8_f64.atan2(6.0)], 1e-9);
}

#[test]
fn a_gap_between_geometries_gets_a_warning() {
    let second = r#"<geometry s="10" x="10.6" y="0" hdg="0" length="10"><line/></geometry></planView>"#;
    let road = straight("7", [0.0; 3], 10.0, &two_way(0.0), "").replace("</planView>", second);
    let map = load(&road.replacen(r#"length="10""#, r#"length="20""#, 1));
    assert_near(&[map.roads[0].gap], &[0.6], 1e-12);
    assert_says(&map.warnings[0], &["map.xodr:2", r#"<road id="7">"#, "0.600 m"]);
    assert_sound(&map, 0.0, 0.0);
}

#[test]
fn heights_are_applied_and_far_coordinates_are_taken_off() {
    let more = r#"<elevationProfile><elevation s="0" a="200" b="0.1"/></elevationProfile>
        <lateralProfile><superelevation s="0" a="0.1"/><superelevation s="5" a="0.2"/></lateralProfile>"#;
    let map = load(&straight("1", [6e5, 5e6, 0.0], 100.0, &two_way(0.0), more));
    assert_near(map.origin.as_slice(), &[6e5 + 50.0, 5e6, 200.0], 1e-6);
    assert_near(ends(&map, 1)[1].as_slice(), &[6e5 + 100.0, 5e6 - 1.75, 210.0], 1e-6);
    assert!(matches!(&map.warnings[..], [only] if only.contains("superelevation")));
}
