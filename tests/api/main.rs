//! Uses the public API as a released program does, so that a break fails to compile.
//!
//! Add to these files when the API grows. A change that needs a line here altered breaks someone's game.

/// Holds each function to a signature, without calling it.
macro_rules! signatures {
    ($($function:expr => $signature:ty;)*) => {
        $(
            #[allow(clippy::type_complexity, reason = "spelling the type out is the check")]
            const _: $signature = $function;
        )*
    };
}

/// Holds each type to the traits in the brackets.
macro_rules! implement {
    ([$($bounds:tt)+] $($type:ty),+ $(,)?) => {
        const _: () = {
            const fn check<T: $($bounds)+>() {}
            $(check::<$type>();)+
        };
    };
}

/// Holds a struct to its public fields and their types.
macro_rules! fields {
    ($owner:ty { $($field:ident: $type:ty),+ $(,)? }) => {
        const _: fn(&$owner) = |owner| { $(let _: &$type = &owner.$field;)+ };
    };
}

/// Holds an enum that may grow to the variants that it has.
macro_rules! variants {
    ($owner:ty: $($pattern:pat),+ $(,)?) => {
        const _: fn(&$owner) -> bool = |owner| matches!(owner, $($pattern)|+);
    };
}

#[cfg(feature = "discovery")]
mod discovery;
mod endpoint;
mod files;
mod game;
mod session;
mod sim;
mod socket;
#[cfg(feature = "steam")]
mod steam;
mod testing;
mod transport;
mod vocabulary;

type Outcome = Result<(), Box<dyn std::error::Error + Send + Sync>>;
