use std::f64::consts::{FRAC_1_SQRT_2, PI};

use rollcage_kernels::Stream;

use crate::support::{Rig, assert_near, model};

#[test]
fn expressions_compute_what_they_say_when_folded_and_when_run() {
    let mut rig = Rig::new(1, &[]);
    rig.put(0, "base.position", &[3.0, -4.0, 12.0]);
    rig.put(0, "base.orientation", &[FRAC_1_SQRT_2, 0.0, 0.0, FRAC_1_SQRT_2]);
    let cases: &[(&str, &[f64])] = &[
        ("1 + 2 * P.x - 8 / 4 / 2", &[6.0]),
        (
            "[-P.x^2, 2^P.x^2 / 512, P.x**-1, 0^P.x, (P.x + 1)^0.5, P.y^3 / 64]",
            &[-9.0, 1.0, 1.0 / 3.0, 0.0, 2.0, -1.0],
        ),
        ("exp(-norm(P.xy - [3, -3.5])^2 / 0.25)", &[(-1.0_f64).exp()]),
        ("[P.zx, P[1], P[1:], P[:1], (2 * P).y, .5e1]", &[12.0, 3.0, -4.0, -4.0, 12.0, 3.0, -8.0, 5.0]),
        (
            "[norm(P), sum(P), mean(P), min(P), max(P), dot(P, [1, 1, 0])]",
            &[13.0, 11.0, 11.0 / 3.0, -4.0, 12.0, -1.0],
        ),
        ("[min(P, 0), max(P, [4, 4, 4]), clip(P, -1, 5)]", &[0.0, -4.0, 0.0, 4.0, 4.0, 12.0, 3.0, -1.0, 5.0]),
        (
            "[abs(P.y), sign(P.xy), floor(P.x / -2), sqrt(-P.y), log(P.x), tanh(P.x)]",
            &[4.0, 1.0, -1.0, -2.0, 2.0, 3f64.ln(), 3f64.tanh()],
        ),
        ("[sin(pi / 2 * P.x), cos(pi * P.x), atan2(P.x, -P.x)]", &[-1.0, -1.0, 0.75 * PI]),
        (
            "[normalize(P.xy), normalize(0 * P.xy), cross(P, [1, 0, 0])]",
            &[0.6, -0.8, 0.0, 0.0, 0.0, 12.0, 4.0],
        ),
        ("[rotate(base.orientation, P), unrotate(base.rotation, P)]", &[4.0, 3.0, 12.0, -4.0, -3.0, 12.0]),
        ("[P > 3, P.x >= 3, P.x != 3, any(P < 0), all(P < 0)]", &[0.0, 0.0, 1.0, 1.0, 0.0, 1.0, 0.0]),
        ("[not P.x < 0 and P.y < 0, P.x > 0 or P.y > 0 and P.z < 0, 5 * (P.x == 3)]", &[1.0, 1.0, 5.0]),
        ("sqrt(-1 - time) != P.x", &[0.0]),
        ("if(P > 0, sqrt(abs(P)), 7)", &[3f64.sqrt(), 7.0, 12f64.sqrt()]),
    ];
    for (expression, expected) in cases {
        for point in ["base.position", "[3, -4, 12]"] {
            assert_near(&rig.get(&expression.replace('P', point)), expected, 5e-6);
        }
    }
}

#[test]
fn a_fault_is_named_and_pointed_at() {
    for (expression, culprit, message) in [
        ("1 + base.velocty.x", "base.velocty.x", "unknown quantity `base.velocty`"),
        ("2 * nrom(action)", "nrom", "unknown function `nrom`"),
        ("2 * ( nrom(action))", "nrom", "unknown function `nrom`"),
        ("exp(1, 2)", "exp(1, 2)", "does not take 2 arguments"),
        ("sum(base.position + action)", "base.position + action", "the sizes 3 and 4 do not match"),
        ("base.position[3]", "base.position[3]", "run from 0 to 2"),
        ("base.position.w", "base.position.w", "no `.w`"),
        ("(time + 1", "", "expected `)`, found the end"),
        ("time time", "time", "expected an operator"),
        ("1 + * 2", "*", "expected a value"),
        ("2x", "2x", "not a number"),
        ("1e39", "1e39", "not a number"),
        ("time + 1 / 0", "1 / 0", "never finite"),
        ("0 < time < 1", "<", "do not chain"),
        ("time and time > 1", "time and time > 1", "expected a condition"),
        ("time é", "é", "unexpected `é`"),
        ("", "", "expected a value"),
    ] {
        let fault = model(&[&format!("rewards.odd.expr = '{expression}'")]).err().unwrap();
        assert!(fault.key == "rewards.odd.expr" && fault.message.contains(message), "{expression}: {fault}");
        assert_eq!(&expression[fault.range.unwrap()], culprit);
    }
}

#[test]
fn huge_or_deep_expressions_are_refused_quickly() {
    let doubling: String =
        (1..15).map(|level| format!("define.d{level} = '[d{0}, d{0}]'\n", level - 1)).collect();
    for task in [
        format!("rewards.odd.expr = '{}1'", "(".repeat(5000)),
        format!("rewards.odd.expr = '{}1'", "-".repeat(5000)),
        format!("rewards.odd.expr = '1{}'", "+1".repeat(4000)),
        format!("rewards.odd.expr = 'time{}'", "[0]".repeat(3000)),
        format!("rewards.odd.expr = '1{}'", " ".repeat(20_000)),
        format!("define.d0 = 'action'\n{doubling}"),
    ] {
        let fault = model(&[&task]).err().unwrap();
        assert!(
            ["deep", "longer than", "at most"].iter().any(|limit| fault.message.contains(limit)),
            "{fault}"
        );
    }
}

#[test]
fn random_text_is_computed_or_refused_and_never_panics() {
    let words: Vec<&str> =
        "action time base.position 1 0 2.5 ( ( ) ) [ ] , : . x xy + - * / ^ < and not if( norm( min( é"
            .split(' ')
            .collect();
    let rig = Rig::exact(&[]);
    let accepted = (0..20_000).filter(|case| {
        let draw = |number: i32| Stream::of_seed(0).bits(*case, number)[0].value() as u32 as usize;
        let text: Vec<&str> =
            (0..1 + draw(-1) as i32 % 7).map(|number| words[draw(number) % words.len()]).collect();
        rig.task.probe(&text.join(" ")).is_ok()
    });
    assert!(accepted.count() > 100);
}
