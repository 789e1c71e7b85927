//! Segments that were stored in format 1 open whole.
//!
//! `format-1/` has an [`Image`] of each specimen. Once the format is released they must never
//! change: another layout is another version. Until then, write them anew with
//!
//! ```text
//! RILLGATE_WRITE_FIXTURES=1 cargo test -p rillgate --test segments format::
//! ```

use std::env;

use rillgate::remove_store;

use crate::image::Image;
use crate::sandbox::sandboxed;
use crate::specimens;
use crate::support::{STORE, files};

#[test]
fn segments_stored_in_format_1_open_with_their_counts() {
    sandboxed(|| {
        for specimen in specimens::all() {
            println!("{}", specimen.name());
            if env::var_os("RILLGATE_WRITE_FIXTURES").is_some() {
                specimen.make().store(specimen.name());
            }
            Image::stored(specimen.name()).put_in_place();
            specimen.check();
            assert_eq!(files().len(), 1, "the stored segment is the one that was opened");
            remove_store(STORE).unwrap();
        }
    });
}

#[test]
fn segments_written_now_open_with_the_same_counts() {
    sandboxed(|| {
        for specimen in specimens::all() {
            println!("{}", specimen.name());
            specimen.make();
            specimen.check();
        }
    });
}
