//! Per-world properties: a world with its own value behaves as a model that has that value.

use rollcage_rigid::{Property, Settings, Varied};
use rollcage_scene::Model;
use rollcage_scene::model::{Choice, Vector};

use crate::support::{Worlds, difference, parse, reference};

/// A limping cart: a box that drags a driven, sprung leg over the floor.
const CART: &str = "<mujoco><option cone='elliptic' integrator='implicitfast'/><worldbody>\
    <geom type='plane' size='1 1 1' friction='0.3'/>\
    <body pos='0 0 0.05'><freejoint/><geom type='box' size='0.1 0.08 0.05' friction='0.6'/>\
      <body pos='0.1 0 0'><joint name='leg' axis='0 1 0.2' range='-5 25' damping='0.2' armature='0.01' frictionloss='0.1' stiffness='2'/>\
        <geom type='capsule' size='0.03' fromto='0 0 0 0.15 0.02 0' condim='6' friction='0.8 0.01 0.005'/></body></body></worldbody>\
    <actuator><position joint='leg' kp='30' kv='0.3'/></actuator>\
    <keyframe><key qvel='1 0.3 0 0 0 2 0' ctrl='1'/></keyframe></mujoco>";

const FACTOR: f64 = 1.2;

fn scaled(model: &Model, property: Property) -> Model {
    let mut model = model.clone();
    let scale = |values: &mut [f64]| values.iter_mut().for_each(|value| *value *= FACTOR);
    match property {
        Property::Mass(body) => {
            model.bodies[body].inertial.mass *= FACTOR;
            model.bodies[body].inertial.moments *= FACTOR;
        }
        Property::Inertia(body) => model.bodies[body].inertial.moments *= FACTOR,
        Property::CenterOfMass(body) => model.bodies[body].inertial.pose.translation.vector *= FACTOR,
        Property::Friction(geom) => scale(&mut model.geoms[geom].surface.friction),
        Property::Size(geom) => model.geoms[geom].size *= FACTOR,
        Property::Damping(joint) => model.joints[joint].damping *= FACTOR,
        Property::Armature(joint) => model.joints[joint].armature *= FACTOR,
        Property::FrictionLoss(joint) => model.joints[joint].friction_loss *= FACTOR,
        Property::Stiffness(joint) => model.joints[joint].stiffness *= FACTOR,
        Property::Gain(actuator) => scale(&mut model.actuators[actuator].gain),
        Property::Bias(actuator) => scale(&mut model.actuators[actuator].bias),
        Property::Gravity => model.options.gravity *= FACTOR,
        other => panic!("{other:?} has no test"),
    }
    model
}

fn end(worlds: &mut Worlds) -> Vec<f64> {
    worlds.step(80);
    worlds.all(worlds.state.qpos)
}

#[test]
fn p9_each_property_acts_as_it_would_in_the_model_and_is_restored_by_a_reset() {
    let cart = parse(CART);
    let plain = end(&mut Worlds::new(&cart, &reference(), 1));
    let bodies = [Property::Mass(1), Property::Inertia(1), Property::CenterOfMass(2)];
    let geoms = [Property::Friction(1), Property::Friction(2), Property::Size(1), Property::Size(2)];
    let joints =
        [Property::Damping(1), Property::Armature(1), Property::FrictionLoss(1), Property::Stiffness(1)];
    for property in
        [&bodies[..], &geoms, &joints, &[Property::Gain(0), Property::Bias(0), Property::Gravity]].concat()
    {
        let nominal = property.nominal(&cart);
        let changed: Vec<f64> = nominal.iter().map(|value| value * FACTOR).collect();
        let settings =
            Settings { varied: vec![Varied { property, greatest: changed.clone() }], ..Settings::default() };
        let mut worlds = Worlds::with(&cart, &settings, &reference(), 2, 1);
        worlds.set(worlds.state.varied[0], &[nominal, changed].concat());

        let expected = end(&mut Worlds::new(&scaled(&cart, property), &reference(), 1));
        assert!(difference(&expected, &plain) > 1e-6, "{property:?} matters");
        assert!(difference(&end(&mut worlds), &[plain.clone(), expected].concat()) < 1e-9, "{property:?}");
        worlds.reset();
        assert!(difference(&end(&mut worlds), &plain.repeat(2)) < 1e-9, "{property:?} after a reset");
    }
}

#[test]
fn each_alternative_has_its_own_shape_and_inertia() {
    let first = parse(CART);
    let mut second = scaled(&first, Property::Mass(2));
    second.geoms[2].size = Vector::new(0.04, 0.05, 0.0);
    let mut both = first.clone();
    both.geoms.push(second.geoms[2].clone());
    (both.geoms[2].alternative, both.geoms[3].alternative) = (Some([0, 0]), Some([0, 1]));
    both.choices
        .push(Choice { body: 2, inertials: vec![first.bodies[2].inertial, second.bodies[2].inertial] });

    let mut worlds = Worlds::new(&both, &reference(), 2);
    worlds.buffer.write(worlds.state.choices[0], &[0, 1]).unwrap();
    let expected = [first, second].map(|model| end(&mut Worlds::new(&model, &reference(), 1)));
    assert!(difference(&expected[0], &expected[1]) > 1e-3);
    assert!(difference(&end(&mut worlds), &expected.concat()) < 1e-9);
}
