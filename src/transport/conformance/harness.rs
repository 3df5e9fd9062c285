//! What the suite needs from the author of a transport.

use std::error::Error;
use std::thread;
use std::time::Duration;

use web_time::Instant;

use crate::transport::contract::Transport;

/// Why a harness could not make a transport.
pub type SetupError = Box<dyn Error + Send + Sync>;

/// Makes both ends of the transport under test, in this process.
///
/// The path between them may delay and lose packets, but not so many that a close goes unheard.
pub trait Harness {
    /// The end that listens.
    type Listener: Transport;
    /// The end that dials.
    type Client: Transport;

    /// Makes a listener. The one before it, and its clients, have been dropped.
    fn listen(&mut self) -> Result<Self::Listener, SetupError>;

    /// Makes a client that dials `listener`. Up to three exist at once.
    fn connect(&mut self, listener: &Self::Listener) -> Result<Self::Client, SetupError>;

    /// Lets about a millisecond pass and returns the time. Also the place to pump callbacks.
    ///
    /// The default sleeps. Whatever clock is used must move, because every deadline is read from it.
    fn wait(&mut self) -> Instant {
        thread::sleep(Duration::from_millis(1));
        Instant::now()
    }
}
