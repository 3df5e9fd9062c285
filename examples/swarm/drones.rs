//! The server's world: drones that wander over a square field.

use std::f32::consts::TAU;

use tickwire::sim::Rng;

/// The field reaches this far from its middle.
pub const HALF_WIDTH: f32 = 1500.0;

pub struct Drone {
    pub position: [f32; 2],
    pub heading: f32,
    speed: f32,
    turn: f32,
}

pub struct Swarm {
    pub drones: Vec<Drone>,
    rng: Rng,
}

impl Swarm {
    pub fn new(count: u32) -> Self {
        let mut rng = Rng::new(1);
        let mut between = |low: f32, high: f32| rng.between(low.into(), high.into()) as f32;
        let drone = |_| Drone {
            position: [(); 2].map(|()| between(-HALF_WIDTH, HALF_WIDTH)),
            heading: between(0.0, TAU),
            speed: between(20.0, 70.0),
            turn: 0.0,
        };
        let drones = (0..count).map(drone).collect();
        Self { drones, rng }
    }

    pub fn advance(&mut self, seconds: f32) {
        for drone in &mut self.drones {
            let [x, y] = &mut drone.position;
            let (sine, cosine) = drone.heading.sin_cos();
            if x.abs().max(y.abs()) > HALF_WIDTH && *x * cosine + *y * sine > 0.0 {
                drone.turn = 2.0;
            } else if self.rng.chance(seconds.into()) {
                drone.turn = self.rng.between(-1.0, 1.0) as f32;
            }
            drone.heading = (drone.heading + drone.turn * seconds).rem_euclid(TAU);
            *x += cosine * drone.speed * seconds;
            *y += sine * drone.speed * seconds;
        }
    }
}
