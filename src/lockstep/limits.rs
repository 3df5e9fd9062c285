//! The bound on every size and queue in lockstep.

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

/// The most bytes in one encoded input.
pub const MAX_INPUT_BYTES: usize = KIB;
/// The most bytes in one encoded command.
pub const MAX_COMMAND_BYTES: usize = 64 * KIB;
/// The most players and spectators in one match, together.
pub const MAX_MEMBERS: usize = 1024;
/// The most bytes of a member's own data.
pub const MAX_MEMBER_DATA_BYTES: usize = KIB;

pub(crate) const MAX_ACCOUNT_BYTES: usize = 128;
pub(crate) const MAX_BANS: usize = 4096;
pub(crate) const MAX_DELAY_TICKS: u32 = 64;
pub(crate) const MAX_TICK_RATE: u32 = 1000;
/// Tick and frame numbers stay below this, so that sums of them can't overflow.
pub(crate) const MAX_NUMBER: u64 = 1 << 60;
pub(crate) const MAX_GAME_SETTINGS_BYTES: usize = 64 * KIB;
pub(crate) const MAX_CHAT_BYTES: usize = 512;
/// A member may say this many lines at once, and then one per interval (in nanoseconds).
pub(crate) const CHAT_BURST: i64 = 10;
pub(crate) const CHAT_INTERVAL: i64 = 500_000_000;
pub(crate) const MAX_BUILD_TEXT_BYTES: usize = 128;

/// What fits one packet on any path, after the transport's own headers.
pub(crate) const DATAGRAM_BYTES: usize = 1120;
/// What a datagram may repeat on a link that loses little.
pub(crate) const REPEAT_BYTES: usize = 256;
/// Records go reliably in messages of about this size; one larger record goes alone.
pub(crate) const RELIABLE_BATCH_BYTES: usize = 64 * KIB;
/// The most unacknowledged bytes of one stream that are handed to the reliable path.
pub(crate) const RELIABLE_WINDOW_BYTES: usize = MIB;

/// One player's commands that were given and have not run.
pub(crate) const MAX_QUEUED_COMMANDS: usize = 4096;
pub(crate) const MAX_QUEUED_COMMAND_BYTES: usize = MIB;
/// One player's input changes that wait for their tick.
pub(crate) const MAX_QUEUED_INPUTS: usize = 256;
/// One player's input changes that a tick lists besides the one that it runs with.
pub(crate) const MAX_MERGED_INPUTS: usize = 63;
pub(crate) const MAX_MERGED_BYTES: usize = 384;

/// Frames that a host keeps for those behind it, and that a peer holds unrun.
pub(crate) const MAX_BACKLOG_FRAMES: u64 = 65_536;
pub(crate) const MAX_BACKLOG_BYTES: usize = 64 * MIB;

/// In a room that lasts: the most frames between two requests for a snapshot, and those that its upload may take.
/// Two uploads and the time between must be fewer than the half of the backlog that a host keeps.
pub(crate) const ANCHOR_FRAMES: u64 = MAX_BACKLOG_FRAMES / 8;

/// With host migration: the frames that a peer keeps after running them, and the most that it gives a successor.
pub(crate) const MAX_KEPT_FRAMES: u64 = 4096;
pub(crate) const MAX_KEPT_BYTES: usize = MIB;
pub(crate) const MAX_OFFER_BYTES: usize = MIB + MIB / 2;
/// And its own commands that have run, in case their ticks are undone.
pub(crate) const MAX_KEPT_COMMANDS: u64 = 1024;
pub(crate) const MAX_KEPT_COMMAND_BYTES: usize = 256 * KIB;
pub(crate) const MAX_BANS_IN_MESSAGE: usize = 128;

pub(crate) const DEFAULT_SNAPSHOT_BYTES: usize = 256 * MIB;
pub(crate) const MAX_SNAPSHOT_BYTES: usize = 900 * MIB;
/// Each player's held input, name, account, data and half-sealed command, at their largest.
pub(crate) const MAX_MATCH_STATE_BYTES: usize = MAX_MEMBERS * (MAX_COMMAND_BYTES + 3 * KIB);
/// What a peer writes down of its own state after a desync: 4 GiB, or 512 MiB in a 32-bit program.
pub(crate) const HELD_DUMP_BYTES: usize = 1 << if usize::BITS > 32 { 32 } else { 29 };
/// With this many steps put off by the game, or one for this many frames, no more frames run.
pub(crate) const MAX_DEFERRED_STEPS: usize = 8;
pub(crate) const MAX_DEFERRED_FRAMES: u64 = 3600;
/// Own checksums kept, with their parts, until the host has judged them.
pub(crate) const MAX_OPEN_CHECKS: usize = 4096;

/// News that the game has not taken. Past this, the oldest goes.
pub(crate) const MAX_NOTICES: usize = 8192;
/// Past this much untaken news, chat and reports of undecodable payloads are no longer added.
pub(crate) const MAX_MINOR_NOTICES: usize = 1024;
