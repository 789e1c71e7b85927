//! A segment is a plain file that is its user's alone, and its locks are its holders' own.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::path::{Path, PathBuf};

use rillgate::{Builder, ManualClock, Semaphore, remove_store};
use rustix::fs::{CWD, Mode, mkfifoat};
use rustix::process::{Resource, umask};

use crate::sandbox::{sandboxed, sandboxed_with_other_users};
use crate::support::{DIRECTORY, STORE, assert_unavailable, file_of, shared, spend, with_limit};

fn api() -> Builder {
    shared("api", "10/day")
}

/// A segment with 9 left.
fn segment() -> PathBuf {
    file_of(|| spend(api(), 1))
}

#[test]
fn the_mode_is_0600_under_any_umask() {
    sandboxed(|| {
        for mask in [0o000, 0o022, 0o077, 0o177, 0o277, 0o777] {
            umask(Mode::from_raw_mode(mask));
            let mode = segment().metadata().unwrap().mode() & 0o7777;
            assert_eq!(mode, 0o600, "mode {mode:o} under umask {mask:o}");
            remove_store(STORE).unwrap();
        }
    });
}

#[test]
fn a_segment_that_others_have_any_access_to_is_refused() {
    sandboxed(|| {
        let path = segment();
        for mode in [0o640, 0o620, 0o610, 0o604, 0o602, 0o601, 0o666] {
            fs::set_permissions(&path, Permissions::from_mode(mode)).unwrap();
            assert_unavailable(api().build(), "open to other users");
        }
        fs::set_permissions(&path, Permissions::from_mode(0o600)).unwrap();
        assert_eq!(spend(api(), 1), 8);
    });
}

#[test]
fn another_users_segment_is_refused_and_left_as_it_is() {
    sandboxed_with_other_users(|| {
        let path = segment();
        chown(&path, Some(1), None).expect("this test needs root, or a range in /etc/subuid");
        let before = fs::read(&path).unwrap();
        assert_unavailable(api().build(), "belongs to another user");
        (1..5).for_each(|max_keys| _ = spend(api().max_keys(max_keys), 1));
        assert!(fs::read(&path).unwrap() == before);
    });
}

#[test]
fn a_symbolic_link_is_never_followed() {
    sandboxed(|| {
        let (path, target) = (segment(), Path::new(DIRECTORY).join("target"));
        fs::rename(&path, &target).unwrap();
        symlink(&target, &path).unwrap();
        let before = fs::read(&target).unwrap();
        assert_unavailable(api().build(), "symbolic link");
        remove_store(STORE).unwrap();
        assert!(fs::read(&target).unwrap() == before);

        fs::remove_file(&target).unwrap();
        symlink(&target, &path).unwrap();
        assert_unavailable(api().build(), "symbolic link");
        assert!(!target.exists());
    });
}

#[test]
fn a_pipe_or_a_directory_is_refused_and_holds_up_no_other_shape() {
    sandboxed(|| {
        let path = segment();
        fs::remove_file(&path).unwrap();
        mkfifoat(CWD, &path, Mode::RUSR | Mode::WUSR).unwrap();
        assert_unavailable(api().build(), "not a segment");
        assert_eq!(spend(api().max_keys(1), 1), 9);

        fs::remove_file(&path).unwrap();
        fs::create_dir(&path).unwrap();
        assert_unavailable(api().build(), "not a segment");
        assert_eq!(spend(api().max_keys(2), 1), 9);
        assert_unavailable(remove_store(STORE), "cannot be deleted");
    });
}

#[test]
fn a_permit_taken_with_no_descriptor_to_spare_is_not_given_away() {
    sandboxed(|| {
        // Each clock makes an opening of its own, which is another holder.
        let builder = Semaphore::builder(1).store(STORE).name("pool");
        let open = || builder.clone().clock(&ManualClock::new()).build().unwrap();
        let first = open();
        let permit = with_limit(Resource::Nofile, 0, || {
            assert!(File::open(DIRECTORY).is_err());
            first.try_acquire()
        });
        drop(open());
        assert!(permit.is_none() || open().try_acquire().is_none(), "two hold the one permit");
        drop(permit);
        assert!(first.try_acquire().is_some());
    });
}
