//! The network stays cheap at scale.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use tickwire::sim::{Link, Network};
use tickwire::transport::{Delivery, Transport};

use crate::pair::{ms, shake_hands};

thread_local! {
    static ALLOCATIONS: Cell<u64> = const { Cell::new(0) };
}

struct Counting;

#[allow(unsafe_code)]
// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promises are the ones that `System` asks for.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: `pointer` came from `System` with this layout.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// Plays `frames` at about 60 Hz twice, and returns the second run's allocations and messages.
fn steady_traffic(link: Link, clients: usize, frames: usize) -> (u64, usize) {
    let net = Network::new(0);
    let mut host = net.listen();
    let mut clients = Vec::from_iter((0..clients).map(|_| {
        let mut client = net.connect(&host, Link::perfect());
        let ids = shake_hands(&net, &mut host, &mut client);
        net.set_links(host.node(), client.node(), link);
        (client, ids)
    }));
    let drain = |transport: &mut dyn Transport| {
        transport.flush();
        transport.poll(net.now());
        std::iter::from_fn(|| transport.next_event().map(drop)).count()
    };
    let mut play = || {
        let (before, mut messages) = (ALLOCATIONS.get(), 0);
        for _ in 0..frames {
            for (client, (down, up)) in &mut clients {
                client.send(*up, 0, Delivery::Reliable, &[0; 20]).unwrap();
                host.send(*down, 0, Delivery::Unreliable, &[0; 200])
                    .unwrap();
                messages += drain(client);
            }
            messages += drain(&mut host);
            net.advance(ms(17));
        }
        (ALLOCATIONS.get() - before, messages)
    };
    play();
    play()
}

#[test]
fn steady_traffic_allocates_nothing() {
    assert_eq!(steady_traffic(Link::perfect(), 8, 1200), (0, 19_200));
    assert_eq!(steady_traffic(Link::lan(), 8, 1200), (0, 19_200));
}

#[test]
fn a_thousand_lossy_clients_allocate_only_when_a_queue_sets_a_record() {
    let (allocations, messages) = steady_traffic(Link::wan(), 1024, 300);
    assert!(
        messages > 600_000 && allocations < 3000,
        "{allocations} for {messages}"
    );
}
