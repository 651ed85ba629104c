//! Bad URDF files.

use rollcage_scene::Import;

use crate::robots::*;
use crate::support::{Random, binary_stl, cube_triangles};

fn sample() -> String {
    robot(&[
        solid("a", &collision(r#"<box size="1 2 3"/>"#)),
        solid("b", &collision(r#"<mesh filename="b.stl" scale="2 2 2"/>"#)),
        solid("c", ""),
        joint("revolute", "a", "b", &format!(r#"<origin xyz="4 0 0"/><axis xyz="0 0 1"/>{LIMIT}"#)),
        joint("continuous", "b", "c", r#"<mimic joint="to_b" multiplier="7"/><dynamics damping="6"/>"#),
    ])
}

fn outcome(text: &str) -> Result<rollcage_scene::Model, rollcage_scene::Error> {
    let stl = binary_stl(&cube_triangles(1.0));
    scene(text, &[("cut.stl", stl[..200].to_vec()), ("b.stl", stl)], Import::default())?.compile()
}

#[test]
fn each_fault_is_named_with_its_line() {
    outcome(&sample()).unwrap();
    let faults = [
        ("1 2 3", "1 nan 3", 2, "`nan`"),
        ("1 2 3", "1 2", 2, "needs 3 numbers"),
        ("1 2 3", "1 -2 3", 2, "must be positive"),
        ("<box", "<cone", 2, "unknown shape `cone`"),
        (r#"<box size="1 2 3"/>"#, "", 2, "it has 0 shapes"),
        (r#"value="1""#, r#"value="-1""#, 2, "link `a` has a negative mass"),
        (r#"<mass value="1"/>"#, "", 2, "needs a <mass>"),
        (r#"ixy="0""#, r#"ixy="0.2""#, 2, "are impossible"),
        ("0.1", "0", 2, "no inertia about one of its axes"),
        ("b.stl", "cut.stl", 3, "cut.stl: its header claims 12 triangles"),
        ("b.stl", "gone.stl", 3, "the places searched are gone.stl"),
        ("b.stl", "ftp://b.stl", 3, "not fetched"),
        ("2 2 2", "2 0 2", 3, "holds a zero"),
        (r#"<link name="c">"#, r#"<link name="b">"#, 4, "the link on line 3 has the same name"),
        ("</robot>", "<link name='d'/></robot>", 7, "no joint connects it to link `a`"),
        ("revolute", "revolut", 5, "did you mean `revolute`?"),
        (r#"xyz="4"#, r#"xzy="4"#, 5, "did you mean `xyz`?"),
        ("4 0 0", "4,0 0 0", 5, "decimal point"),
        ("0 0 1", "0 0 0", 5, "the axis is zero"),
        (LIMIT, "", 5, "needs a <limit>"),
        (r#"lower="-1""#, r#"lower="2""#, 5, "above `upper`"),
        (r#"<parent link="a"/>"#, r#"<parent link="z"/>"#, 5, "unknown link `z`"),
        (r#"<parent link="a"/>"#, r#"<parent link="c"/>"#, 5, "loop"),
        (r#"<child link="c"/>"#, r#"<child link="b"/>"#, 6, "already the child"),
        (r#"joint="to_b""#, r#"joint="to_c""#, 6, "circle"),
        (r#"joint="to_b""#, r#"joint="to_d""#, 6, "unknown joint `to_d`"),
        ("revolute", "fixed", 6, "`to_b` can neither lead nor follow"),
        (r#"damping="6""#, r#"damping="-6""#, 6, "cannot be negative"),
        ("4 0 0", "${reach} 0 0", 5, "xacro"),
        ("</robot>", "", 1, "cut off"),
    ];
    for (good, bad, line, words) in faults {
        let error = outcome(&sample().replace(good, bad)).expect_err(bad).to_string();
        assert!(
            error.starts_with(&format!("robot.urdf:{line}: ")) && error.contains(words),
            "{bad}: {error}"
        );
    }
    assert!(outcome("<robot/>").unwrap_err().to_string().contains("no <link>"));
    let many: Vec<String> = (0..2001).map(|number| link(&number.to_string(), "")).collect();
    assert!(outcome(&robot(&many)).unwrap_err().to_string().contains("more than 2000 links"));
}

#[test]
fn a_damaged_file_is_refused_or_gives_a_finite_model() {
    let (sample, mut random) = (sample(), Random(6));
    let values = [
        "0",
        "-1",
        "1e30",
        "1e-300",
        "0 0 0",
        "1e30 1e30 1e30",
        "1e-300 1e-300 1e-300",
        "",
        "a",
        "world",
        "fixed",
        "planar",
        "floating",
    ];
    let mut loaded = 0;
    for _ in 0..1500 {
        let mut pieces: Vec<&str> = sample.split('"').collect();
        for _ in 0..=random.below(2) {
            let place = 2 * random.below(pieces.len() / 2) + 1;
            pieces[place] = values[random.below(values.len())];
        }
        if let Ok(model) = outcome(&pieces.join("\"")) {
            let text = format!("{:?}", (&model.bodies, &model.joints, &model.geoms, &model.drawn));
            assert!(!text.contains("NaN") && !text.contains("inf,"), "{}", pieces.join("\""));
            loaded += 1;
        }
    }
    assert!(loaded > 50);
}
