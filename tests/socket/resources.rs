//! What the socket takes from its process: memory, descriptors, threads and the log.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::env;
use std::process::Command;
use std::sync::atomic::{AtomicIsize, Ordering};
use std::time::{Duration, Instant};

use tickwire::transport::{Delivery, Transport};

use crate::proxy::{Link, Proxy};
use crate::rig::*;

static LIVE_BYTES: AtomicIsize = AtomicIsize::new(0);

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[allow(unsafe_code)]
// SAFETY: every call goes on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        LIVE_BYTES.fetch_add(layout.size() as isize, Ordering::Relaxed);
        // SAFETY: the caller keeps `alloc`'s contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE_BYTES.fetch_sub(layout.size() as isize, Ordering::Relaxed);
        // SAFETY: the caller keeps `dealloc`'s contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// Runs `body` in a process where no other test runs. Only the parent gets the child's standard error.
fn alone(test: &str, body: impl FnOnce()) -> Option<String> {
    if env::var_os("SOCKET_TEST_IS_ALONE").is_some() {
        body();
        return None;
    }
    let output = Command::new(env::current_exe().unwrap())
        .args(["--exact", "--nocapture", &format!("resources::{test}")])
        .env("SOCKET_TEST_IS_ALONE", "1")
        .output()
        .unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
    assert!(output.status.success(), "{}: {stderr}", output.status);
    assert!(String::from_utf8_lossy(&output.stdout).contains(" 1 passed"));
    Some(stderr)
}

#[test]
fn a_message_costs_no_allocation() {
    let Pair {
        mut server,
        mut client,
        to_server,
        ..
    } = Pair::with(patient().with_send_rate(1 << 20));
    let mut round = || {
        for _ in 0..100 {
            client
                .send(to_server, 0, Delivery::Reliable, &[1; 64])
                .unwrap();
        }
        client.flush();
        let mut received = 0;
        until(|| {
            server.poll(Instant::now());
            while server.next_event().is_some() {
                received += 1;
            }
            (received == 100).then_some(())
        });
    };
    round();
    // Another test's callbacks may run on this thread, and allocate. Not in every round, though.
    let mut allocations = (0..20).map(|_| {
        let before = ALLOCATIONS.get();
        round();
        ALLOCATIONS.get() - before
    });
    assert!(allocations.any(|count| count == 0));
}

#[cfg(target_os = "linux")]
#[test]
fn making_and_dropping_sockets_leaks_nothing() {
    alone("making_and_dropping_sockets_leaks_nothing", || {
        let threads = || std::fs::read_dir("/proc/self/task").unwrap().count();
        let _keeps_gns_running = listen("127.0.0.1:0");
        let idle_threads = threads();
        let churn = || {
            for _ in 0..40 {
                let mut pair = Pair::new();
                pair.client
                    .send(pair.to_server, 0, Delivery::Reliable, b"unread")
                    .unwrap();
                pair.server
                    .send(pair.to_client, 0, Delivery::Reliable, b"unread")
                    .unwrap();
            }
            until(|| (udp_sockets() == 1 && threads() == idle_threads).then_some(()));
            LIVE_BYTES.load(Ordering::Relaxed)
        };
        // Bounded lists grow until they have held the most at once. A leak would show in every round.
        let mut live_bytes = churn();
        assert!((0..6).any(|_| {
            let earlier = live_bytes;
            live_bytes = churn();
            live_bytes <= earlier
        }));
    });
}

#[test]
fn exiting_while_a_dropped_socket_lingers_is_clean() {
    alone("exiting_while_a_dropped_socket_lingers_is_clean", || {
        let Pair {
            mut server,
            client,
            to_client,
            ..
        } = Pair::with(patient().with_send_rate(1024));
        server
            .send(to_client, 0, Delivery::Reliable, &[0; 500_000])
            .unwrap();
        server.close(to_client, 0, "", true);
        assert!(server.is_lingering());
        // A client that was dropped would end the lingering.
        Box::leak(Box::new(client));
    });
}

#[test]
fn the_librarys_log_goes_to_tracing_as_plain_text() {
    let log = alone("the_librarys_log_goes_to_tracing_as_plain_text", || {
        let subscriber = tracing_subscriber::fmt().with_writer(std::io::stderr);
        subscriber.with_max_level(tracing::Level::DEBUG).init();
        let mut pair = Pair::new();
        pair.server.close(pair.to_client, 1, "one\ntwo", false);
        next(&mut pair.client);
    });
    let is_ours = |line: &str| line.contains("tickwire::gns") && line.ends_with(r"one\u{a}two");
    assert!(
        log.as_ref().is_none_or(|log| log.lines().any(is_ours)),
        "{log:?}"
    );
}

/// Alone, because a failure ends the process, and the resending keeps GNS's one thread busy.
#[test]
fn a_flood_to_a_silent_peer_is_refused_before_gns_ends_the_process() {
    alone(
        "a_flood_to_a_silent_peer_is_refused_before_gns_ends_the_process",
        || {
            let config = patient()
                .with_send_rate(100 << 20)
                .with_send_buffer_bytes(64 << 20);
            // GNS resends nothing for about a round trip, so on a long path it gets further.
            let far = Link::perfect().with_delay(Duration::from_millis(400));
            let mut proxy = None;
            let mut pair = Pair::through(config, |server| {
                proxy.insert(Proxy::start(server, far).unwrap()).addr()
            });
            proxy.as_ref().unwrap().partition();
            let (client, to) = (&mut pair.client, pair.to_server);
            let sends =
                (0..100_000).map_while(|_| client.send(to, 0, Delivery::Reliable, &[0; 512]).ok());
            let taken = sends.count();
            assert_eq!(client.send(to, 0, Delivery::Unreliable, b"x"), Ok(()));
            until(|| {
                client.poll(Instant::now());
                let status = client.lane_status(to, 0).unwrap();
                (status.pending_reliable_bytes == 0).then_some(())
            });
            assert!((19_000..23_000).contains(&taken), "{taken}");
        },
    );
}
