//! A client in a window. The arrow keys move the camera.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Instant;

use macroquad::prelude::*;
use tickwire::PeerId;
use tickwire::replication::Fit;

use crate::drones::HALF_WIDTH;
use crate::net::{Client, RINGS, Result};

const CAMERA_SPEED: f32 = 200.0;

/// Runs until the window is closed, or the connection ends.
pub fn run(mut client: Client) -> Result<()> {
    let outcome = Rc::new(RefCell::new(Ok(())));
    let shared = outcome.clone();
    let conf = Conf {
        window_title: "swarm".into(),
        window_width: 800,
        window_height: 800,
        ..Conf::default()
    };
    macroquad::Window::from_config(conf, async move {
        let shown = show(&mut client).await;
        crate::close(&mut client.endpoint);
        *shared.borrow_mut() = shown;
    });
    outcome.replace(Ok(()))
}

async fn show(client: &mut Client) -> Result<()> {
    prevent_quit();
    let mut camera = Vec2::ZERO;
    while !is_quit_requested() && !is_key_pressed(KeyCode::Escape) {
        let axis = |less, more| f32::from(is_key_down(more)) - f32::from(is_key_down(less));
        let way = vec2(
            axis(KeyCode::Left, KeyCode::Right),
            axis(KeyCode::Up, KeyCode::Down),
        );
        camera += way.normalize_or_zero() * CAMERA_SPEED * get_frame_time();
        camera = camera.clamp(Vec2::splat(-HALF_WIDTH), Vec2::splat(HALF_WIDTH));
        let drones = client.frame(Instant::now(), camera.into())?;

        clear_background(Color::from_hex(0x10141c));
        let middle = vec2(screen_width(), screen_height()) / 2.0;
        for (radius, _) in RINGS {
            draw_poly_lines(middle.x, middle.y, 96, radius, 0.0, 1.0, DARKGRAY);
        }
        for drone in &drones {
            let (position, heading) = drone.value;
            let (at, nose) = (
                middle + Vec2::from(position) - camera,
                Vec2::from_angle(heading.0) * 7.0,
            );
            let colour = match drone.fit {
                Fit::Interpolated => SKYBLUE,
                Fit::Extrapolated => GOLD,
                Fit::Held => RED,
            };
            let (tail, wing) = (at - nose * 0.6, nose.perp() * 0.5);
            draw_triangle(at + nose, tail + wing, tail - wing, colour);
        }
        let status = match client.endpoint.peer(PeerId::HOST) {
            None => "connecting".into(),
            Some(server) => format!(
                "{} drones in view, {:.1} KB/s, ping {} ms, drawn {} ms behind",
                drones.len(),
                server.stats.in_bytes_per_second / 1000.0,
                server.ping.as_millis(),
                client.clock.delay().as_millis()
            ),
        };
        draw_text(&status, 12.0, 24.0, 22.0, WHITE);
        let legend = "Arrow keys move. Blue is interpolated, gold extrapolated, red held.";
        draw_text(legend, 12.0, screen_height() - 14.0, 22.0, GRAY);
        next_frame().await;
    }
    Ok(())
}
