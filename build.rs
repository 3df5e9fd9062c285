//! Records the target and compiler, which desync reports carry, and sets up linking with Steam.

use std::env;
use std::process::Command;

fn main() {
    println!("cargo:rerun-if-changed=build.rs");
    let target = env::var("TARGET").unwrap_or_default();
    println!("cargo:rustc-env=TICKWIRE_TARGET={target}");
    println!("cargo:rustc-env=TICKWIRE_RUSTC={}", compiler());
    if env::var_os("CARGO_FEATURE_STEAM").is_some() {
        link_with_steam();
    }
}

fn compiler() -> String {
    let rustc = env::var_os("RUSTC").unwrap_or_else(|| "rustc".into());
    match Command::new(rustc).arg("--version").output() {
        Ok(output) => String::from_utf8_lossy(&output.stdout).trim().to_owned(),
        Err(_) => "unknown".to_owned(),
    }
}

fn link_with_steam() {
    // GNS and Steam export the same names. With GNS first, the linker always takes GNS's, and the Steam
    // back end looks up Steam's at run time.
    if env::var_os("CARGO_FEATURE_GNS").is_some() {
        println!("cargo:rustc-link-lib=GameNetworkingSockets_s");
    }
    // Lets this package's executables find Steam's library beside them. A game needs a line of its own.
    // Under `cargo run` and `cargo test`, cargo's search path finds it.
    let origin = match env::var("CARGO_CFG_TARGET_OS").as_deref() {
        Ok("linux") => "$ORIGIN",
        Ok("macos") => "@executable_path",
        _ => return,
    };
    println!("cargo:rustc-link-arg=-Wl,-rpath,{origin}");
}
