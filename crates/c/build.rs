//! Gives the shared library its SONAME.

use std::error::Error;
use std::{env, io};

/// The header only grows, so the number never has to.
const SONAME: &str = "libwindrow_c.so.0";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    match env::var("CARGO_CFG_TARGET_OS")?.as_str() {
        "macos" => println!("cargo::rustc-link-arg=-Wl,-install_name,@rpath/libwindrow_c.dylib"),
        "windows" => {}
        _ => {
            println!("cargo::rustc-link-arg=-Wl,-soname,{SONAME}");
            #[cfg(unix)]
            link_soname(env::var("OUT_DIR")?.as_ref())?;
        }
    }
    Ok(())
}

/// A program that is linked against cargo's folder looks there for a file of that name.
#[cfg(unix)]
fn link_soname(out_dir: &std::path::Path) -> io::Result<()> {
    // That is PROFILE/build/windrow-c-HASH/out.
    let profile = out_dir.join("../../..");
    match std::os::unix::fs::symlink("libwindrow_c.so", profile.join(SONAME)) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
        Err(_) | Ok(()) => Ok(()),
    }
}
