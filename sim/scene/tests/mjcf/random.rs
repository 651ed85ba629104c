//! Models drawn at random from a seed.

use rollcage_scene::model::{Inertial, Pose, Vector};

use crate::mujoco::{case, compare, load};
use crate::support::{compile, model};

struct Dice(u64);

impl Dice {
    /// From 0 to 1, by a linear congruential generator.
    fn unit(&mut self) -> f64 {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 11) as f64 / (1u64 << 53) as f64
    }

    fn below(&mut self, count: usize) -> usize {
        (self.unit() * count as f64) as usize
    }

    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.below(choices.len())]
    }

    /// Fills a pattern: `#` is a positive number, `~` one of either sign, and `@` an angle in degrees.
    fn fill(&mut self, pattern: &str) -> String {
        let one = |symbol| match symbol {
            '#' => format!("{:.3}", 0.05 + 0.4 * self.unit()),
            '~' => format!("{:.3}", self.unit() - 0.5),
            '@' => format!("{:.1}", 360.0 * self.unit() - 180.0),
            other => other.to_string(),
        };
        pattern.chars().map(one).collect()
    }

    /// About a third of some attributes, and of each at most one of its forms between `|`.
    fn some(&mut self, attributes: &[&str]) -> String {
        let mut chosen = Vec::new();
        for attribute in attributes {
            if self.below(3) == 0 {
                chosen.push(self.pick(&attribute.split('|').collect::<Vec<_>>()));
            }
        }
        self.fill(&chosen.join(" "))
    }

    fn geom(&mut self) -> String {
        let kind = "type='box'|type='capsule'|type='cylinder'|type='ellipsoid'|type='sphere'";
        let size = "size='#'|size='# #'|size='# # #'";
        let mass = "mass='#'|density='5#'";
        let own = self.some(&[
            kind,
            size,
            mass,
            PLACE,
            TURN,
            "friction='#'|friction='# # #'",
            "solimp='#'",
            "condim='6'",
        ]);
        format!("geom {own}")
    }

    fn joint(&mut self) -> String {
        let limit = "range='-3# 5#'|limited='false'";
        let spring = "stiffness='#'|springdamper='# #'";
        let kind = "type='slide'|type='hinge'";
        format!(
            "joint {}",
            self.some(&[
                kind,
                PLACE,
                "axis='~ ~ #'",
                limit,
                spring,
                "ref='~'",
                "springref='~'",
                "armature='#'"
            ])
        )
    }

    fn actuator(&mut self) -> String {
        let (tag, own): (&str, &[&str]) = match self.below(6) {
            0 => ("motor", &[]),
            1 => ("velocity", &["kv='#'"]),
            2 => ("intvelocity", &["kp='#'", "kv='#'|dampratio='#'"]),
            3 => (
                "general",
                &[
                    "gainprm='#'|gainprm='# ~ ~'",
                    "biasprm='~ ~ -#'",
                    "gaintype='affine'|gaintype='fixed'",
                    "biastype='affine'|biastype='none'",
                    "dyntype='filter'|dyntype='filterexact'|dyntype='integrator'|dyntype='none'",
                    "dynprm='#'",
                    "actearly='true'",
                ],
            ),
            _ => ("position", &["kp='#'", "kv='#'|dampratio='#'", "timeconst='#'|timeconst='0'"]),
        };
        let common = self.some(&["gear='#'", "ctrlrange='-# #'|ctrllimited='false'", "forcerange='-# #'"]);
        format!("{tag} {} {common}", self.some(own))
    }

    fn defaults(&mut self) -> String {
        format!("<{}/><{}/><{}/>", self.geom(), self.joint(), self.actuator())
    }

    fn body(&mut self, depth: usize, joints: &mut usize) -> String {
        let class = "class='a'|class='b'|class='c'";
        let mut text =
            format!("<body {}>", self.some(&[PLACE, TURN, "childclass='a'|childclass='b'|childclass='c'"]));
        if *joints == 0 || self.below(4) > 0 {
            text += &format!("<{} name='j{joints}' {}/>", self.joint(), self.some(&[class]));
            *joints += 1;
        }
        for _ in 0..=self.below(3) {
            text += &format!(
                "<frame {}><{} {}/></frame>",
                self.some(&[PLACE, TURN]),
                self.geom(),
                self.some(&[class])
            );
        }
        for _ in 0..self.below(depth + 1) {
            text += &format!("<frame {}>{}</frame>", self.some(&[PLACE, TURN]), self.body(depth - 1, joints));
        }
        text + "</body>"
    }

    /// What goes inside `<mujoco>`.
    fn model(&mut self) -> String {
        let compiler = self.some(&[
            "angle='radian'",
            "eulerseq='XYZ'|eulerseq='zxz'|eulerseq='yZx'",
            "settotalmass='#'",
        ]);
        let [a, b, c] = [(); 3].map(|()| self.defaults());
        let classes = format!(
            "<default class='a'>{a}<default class='b'>{b}<default class='c'>{c}</default></default></default>"
        );
        let mut joints = 0;
        let bodies = self.body(3, &mut joints);
        let actuator = |_| {
            let (actuator, joint, class) =
                (self.actuator(), self.below(joints), self.pick(&["main", "a", "b", "c"]));
            format!("<{actuator} joint='j{joint}' class='{class}'/>")
        };
        let actuators: String = (0..8).map(actuator).collect();
        format!(
            "<compiler {compiler}/><default><geom size='0.1 0.2 0.3'/>{classes}</default>\n\
             <worldbody>{bodies}</worldbody>\n<actuator>{actuators}</actuator>"
        )
    }
}

const PLACE: &str = "pos='~ ~ ~'";
const TURN: &str = "quat='~ ~ ~ #'|euler='@ @ @'|axisangle='~ ~ # @'|zaxis='~ # ~'|xyaxes='# ~ 0 0 ~ #'";

#[test]
#[ignore = "needs Python with MuJoCo"]
fn random_models_equal_mujocos() {
    let folder = tempfile::tempdir().unwrap();
    let one = |seed| {
        let path = folder.path().join(format!("{seed}.xml"));
        std::fs::write(&path, format!("<mujoco>{}</mujoco>", Dice(seed).model())).unwrap();
        case(Some(&path), &Ok(load(&path).unwrap()))
    };
    compare(&(0..200).map(one).collect::<Vec<_>>());
}

#[test]
fn what_is_written_reads_back_the_same() {
    for seed in 0..30 {
        let first = model(&Dice(seed).model());
        let text = first.to_mjcf();
        let second = model(text.split_once('>').unwrap().1.trim_end().strip_suffix("</mujoco>").unwrap());
        assert_eq!(first.drawn, second.drawn);
        for (a, b) in first.drawn_poses().iter().zip(second.drawn_poses()) {
            assert!((a.to_matrix() - b.to_matrix()).amax() < 1e-12, "seed {seed}");
        }
        for (a, b) in first.bodies.iter().zip(&second.bodies) {
            assert!(
                (a.inertial.tensor() - b.inertial.tensor()).amax() <= 1e-12 * a.inertial.moments.max(),
                "seed {seed}"
            );
        }
        let laws = |model: &rollcage_scene::Model| {
            model.actuators.iter().map(|one| (one.gain, one.bias)).collect::<Vec<_>>()
        };
        assert_eq!(laws(&first), laws(&second));
    }
}

#[test]
fn principal_axes_give_back_the_tensor() {
    let mut dice = Dice(1);
    for round in 0..500 {
        let mut vector = || Vector::from_fn(|_, _| dice.unit());
        // Every fifth has two equal moments, and the scale runs over twelve decades.
        let (moments, scale) = (vector(), 10f64.powi(round % 13 - 9));
        let moments = if round % 5 == 0 { moments.xxy() } else { moments } * scale;
        let tensor = Inertial { mass: 1.0, pose: Pose::rotation(vector() * 3.0), moments }.tensor();
        let found = Inertial::from_tensor(1.0, Vector::zeros(), &tensor);
        assert!((found.tensor() - tensor).amax() < 1e-13 * scale, "{tensor}");
        assert!(found.moments.as_slice().is_sorted_by(|a, b| *a >= b - 1e-13 * scale));
    }
}

#[test]
fn damaged_text_is_refused_or_gives_a_finite_model() {
    let files = [include_str!("models/drives.xml"), include_str!("models/masses.xml")];
    let slips = ["", "0", "-1", "1e30", "1e-300", "nan", "\"", "<", "/", "é", " ", "99999999999"];
    let (mut dice, mut loaded) = (Dice(2), 0);
    for round in 0..2000 {
        let text = files[round % 2].split_once("<mujoco>").unwrap().1.replace("</mujoco>", "");
        let digits: Vec<usize> = text.match_indices(char::is_numeric).map(|(at, _)| at).collect();
        let at = if round % 4 == 0 { dice.below(text.len()) } else { digits[dice.below(digits.len())] };
        let damaged = format!("{}{}{}", &text[..at], dice.pick(&slips), &text[at + 1..]);
        match compile(&damaged) {
            Ok(model) => {
                let shown = format!("{model:?}");
                assert!(!shown.contains("NaN") && !shown.contains("inf"), "{damaged}");
                loaded += 1;
            }
            Err(error) => assert!(error.origin.line.is_some(), "{error}"),
        }
    }
    assert!((200..1800).contains(&loaded), "{loaded}");
}
