//! The menu's list of hosts on the LAN. Nothing is sent until the player asks for a search.

use macroquad::prelude::*;

use super::ui;

#[derive(Default)]
pub struct LanList {
    #[cfg(feature = "discovery")]
    search: Option<Result<tickwire::discovery::Browser, tickwire::discovery::DiscoveryError>>,
}

#[cfg(feature = "discovery")]
impl LanList {
    /// Returns the address of a host that was clicked.
    pub fn frame(&mut self, area: Rect) -> Option<String> {
        const ROWS: usize = 3;
        let row = |index: usize| Rect::new(area.x, area.y + index as f32 * 38.0, area.w, 32.0);
        let browser = match &mut self.search {
            Some(Ok(browser)) => browser,
            search => {
                if let Some(Err(error)) = search {
                    ui::paragraph(&error.to_string(), row(1).center(), area.w, ui::ALARM);
                }
                if ui::button("Search the LAN", row(0)) {
                    *search = Some(tickwire::discovery::Browser::new());
                }
                return None;
            }
        };
        browser.poll();
        let game = crate::net::game();
        let hosts = browser.hosts().iter().filter(|it| it.advert().game == game);
        let hosts = Vec::from_iter(hosts.take(ROWS));
        if hosts.is_empty() {
            ui::centred("Searching…", row(0).center(), ui::NORMAL, ui::DIM);
        }
        let mut picked = None;
        for (index, host) in hosts.into_iter().enumerate() {
            let (advert, addr) = (host.advert(), host.addr().to_string());
            let name = ui::shortened(&advert.host_name, 16);
            let label = format!("{name}  {}/{}  {addr}", advert.players, advert.max_players);
            if ui::button(&ui::shortened(&label, 48), row(index)) {
                picked = Some(addr);
            }
        }
        picked
    }
}

#[cfg(not(feature = "discovery"))]
impl LanList {
    pub fn frame(&mut self, area: Rect) -> Option<String> {
        let note = "For a list of hosts, build with --features discovery.";
        ui::text(note, vec2(area.x, area.y + 16.0), ui::SMALL, ui::DIM);
        None
    }
}
