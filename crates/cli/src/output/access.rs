//! Gives a new file the access rights of the one that it replaces, and never wider ones.

use std::fs::{File, OpenOptions};
use std::io;

/// For a file that only its owner may open, until it is given other rights.
pub fn private_options() -> OpenOptions {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}

#[cfg(unix)]
pub fn copy_rights(old: &File, new: &File) -> io::Result<()> {
    use std::fs::Permissions;
    use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};

    let metadata = old.metadata()?;
    // Only root may give a file away. Anyone else could write to the old one, and owns the new.
    let _ = fchown(new, Some(metadata.uid()), None);
    let has_group = fchown(new, None, Some(metadata.gid())).is_ok();
    let mut mode = metadata.mode() & 0o777;
    if !(has_group && copy_access_list(old, new).is_ok()) {
        // The group's rights would go to other people, and its members would count as others.
        mode &= 0o700 | (mode >> 3 & 0o7);
    }
    new.set_permissions(Permissions::from_mode(mode))
}

#[cfg(not(unix))]
pub fn copy_rights(old: &File, new: &File) -> io::Result<()> {
    new.set_permissions(old.metadata()?.permissions())
}

/// With a POSIX ACL, the mode's bits for the group are the most that anyone on the list gets.
#[cfg(target_os = "linux")]
fn copy_access_list(old: &File, new: &File) -> io::Result<()> {
    use xattr::FileExt;

    const ACL: &str = "system.posix_acl_access";
    match (old.get_xattr(ACL).ok().flatten(), new.get_xattr(ACL).ok().flatten()) {
        (Some(list), _) => new.set_xattr(ACL, &list),
        // The new file has inherited its folder's.
        (None, Some(_)) => new.remove_xattr(ACL),
        (None, None) => Ok(()),
    }
}

#[cfg(all(unix, not(target_os = "linux")))]
fn copy_access_list(_: &File, _: &File) -> io::Result<()> {
    Ok(())
}
