//! What a car observes of the road, as numbers, a raster, a lidar and a camera.

use rollcage_contract::VecEnv;

use super::{in_town, on_straight};
use crate::support::{Rig, assert_near};

/// The first column's image, or the one that its episode was truncated on.
fn bytes(rig: &Rig, image: usize, last: bool) -> Vec<u8> {
    let field = rig.task.layout().image_fields(image)[usize::from(last)];
    rig.out.images[image].read(field).unwrap()[..field.len()]
        .iter()
        .flat_map(|word| word.to_le_bytes())
        .collect()
}

#[test]
fn the_route_and_the_edges_are_in_the_cars_frame() {
    let mut rig = on_straight(&["perception = { route = [5, 20], road_points = 12 }"]);
    rig.put_beside(0, [0.0, 0.5, 0.1]);
    let (sine, cosine) = 0.1_f64.sin_cos();
    let seen = |x: f64, y: f64| [x * cosine + y * sine, y * cosine - x * sine];
    assert_near(&rig.get("route.points"), [seen(5.0, -0.5), seen(20.0, -0.5)].as_flattened(), 1e-3);
    assert_near(
        &rig.get("[route.directions[0:2], route.edges, route.heading_error]"),
        &[cosine, -sine, 6.0, 2.0, 6.0, 2.0, 0.1],
        1e-3,
    );
    for point in rig.get("road.points").chunks(4) {
        // Along the left edge, the road is on the left of one who looks back.
        let (left, way) = (point[0] * sine + point[1] * cosine, point[2] * cosine - point[3] * sine);
        assert_near(&[left, way], if left > 0.0 { &[5.5, -1.0] } else { &[-2.5, 1.0] }, 1e-3);
        assert!(point[0].abs() < 17.0, "{point:?}");
    }
}

#[test]
fn the_raster_shows_the_road_and_a_car_where_they_are() {
    let raster = "robot.count = 2\nepisode.duration = 0.2
        raster = { resolution = [32, 48], pixel = 0.5, behind = 4, layers = ['road', 'vehicles', 'markings'] }";
    let mut rig = on_straight(&[raster]);
    rig.put_beside(1, [10.0, 4.0, 0.0]);
    let image = bytes(&rig, 0, false);
    for (at, pixel) in image.chunks(3).enumerate() {
        let (x, y) = (19.75 - 0.5 * (at / 32) as f64, 7.75 - 0.5 * (at % 32) as f64);
        let is_car = (x - 10.0).abs() < 2.254 && (y - 4.0).abs() < 0.805;
        assert_eq!(pixel[..2], [255 * u8::from((-2.0..6.0).contains(&y)), 127 * u8::from(is_car)], "{x} {y}");
        assert!(pixel[2] == 0 || (pixel[2] == 127 && (y - 2.0).abs() < 0.5));
    }
    assert!(image.chunks(96).all(|row| row.iter().skip(2).step_by(3).any(|byte| *byte > 0)));
    rig.hold(&[0.0, 0.0], 1);
    assert!(bytes(&rig, 0, true) == image && bytes(&rig, 0, false) != image);
}

#[test]
fn the_raster_shows_the_next_light_at_its_distance_and_in_its_colour() {
    let raster = "raster = { resolution = [16, 40], pixel = 0.5, behind = 0, layers = ['lights', 'route'] }
        route.length = [5000, 5000]\nepisode.duration = 1000";
    let (mut rig, mut seen) = (in_town(1, &[raster]), [0; 3]);
    while seen[0] < 5 || seen[2] < 5 {
        rig.drive(|_, _| ());
        let (junction, image) = (
            rig.get("[junction.light, junction.distance, time, route.curvatures[0]]"),
            bytes(&rig, 0, false),
        );
        assert!(junction[4] < 990.0, "{seen:?}");
        let light = junction[..3].iter().position(|is_lit| *is_lit > 0.0);
        if let Some(light) = light.filter(|_| junction[3] < 2.0 && junction[5].abs() < 0.01) {
            let row = 39 - (2.0 * (junction[3] + 2.254)) as usize;
            assert_eq!([image[32 * row + 16], image[32 * (row - 3) + 17]], [[255, 171, 80][light], 255]);
            seen[light] += 1;
        }
    }
}

#[test]
fn a_lidar_and_a_camera_see_another_car_and_the_walls() {
    let sensors = "robot.count = 2\nmap.walls = 1.0
        lidars.top = { position = [0, 0, 0.5], beams = 4, max_range = 30 }\nobservations.actor.top.expr = 'lidars.top'
        cameras.front = { body = 'base', position = [0, 0, 0.5], resolution = [3, 3], outputs = ['depth'], far = 25.5, sees_robot = false }";
    let mut rig = on_straight(&[sensors]);
    rig.put_beside(1, [12.254, 0.0, 0.0]);
    assert_near(&rig.get("lidars.top"), &[30.0, 2.0, 10.0, 6.0, 10.0, 2.0, 30.0, 6.0], 1e-2);
    assert_eq!(bytes(&rig, 0, false)[4], 100);
}
