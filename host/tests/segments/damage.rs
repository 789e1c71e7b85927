//! Damage that an open can see is a clear error, and `remove_store` is the cure.

use std::fs;

use rillgate::{Builder, remove_store};

use crate::image::{Image, OPENED_AT, VERSION};
use crate::sandbox::sandboxed;
use crate::specimens;
use crate::support::{STORE, assert_unavailable, edit, file_of, overwrite, shared, spend};

const DAMAGED: &str = "is damaged or truncated";

fn api() -> Builder {
    shared("api", "12345/day")
}

fn used() -> Image {
    Image::of(&file_of(|| spend(api(), 1)))
}

#[test]
fn another_format_version_is_named() {
    sandboxed(|| {
        let image = used();
        for version in [0, 2, u64::MAX] {
            overwrite(&image.path, VERSION, &version.to_le_bytes());
            assert_unavailable(api().build(), &format!("format version {version}, not 1"));
        }
    });
}

#[test]
fn a_header_of_zeros_or_garbage_is_refused_until_the_store_is_removed() {
    sandboxed(|| {
        let mut random = fastrand::Rng::with_seed(1);
        let garbage: Vec<_> = (0..128).map(|_| random.u8(..)).collect();
        for (offset, bytes) in
            [0, 16].into_iter().flat_map(|at| [(at, &[0; 128][..]), (at, &garbage)])
        {
            let image = used();
            overwrite(&image.path, offset, bytes);
            let before = fs::read(&image.path).unwrap();
            assert_unavailable(api().build(), DAMAGED);
            assert!(fs::read(&image.path).unwrap() == before);
            remove_store(STORE).unwrap();
        }
        assert_eq!(spend(api(), 1), 12_344);
    });
}

#[test]
fn any_wrong_bit_in_the_headers_fixed_part_is_noticed() {
    sandboxed(|| {
        let image = used();
        let bytes = fs::read(&image.path).unwrap();
        for (offset, bit) in (0..OPENED_AT).flat_map(|at| (0..8).map(move |bit| (at, bit))) {
            image.put_in_place();
            overwrite(&image.path, offset, &[bytes[offset as usize] ^ 1 << bit]);
            assert_unavailable(api().build(), "remove_store");
        }
    });
}

#[test]
fn another_names_segment_is_not_taken_for_this_ones() {
    sandboxed(|| {
        let (image, other) = (used(), file_of(|| spend(api().name("other"), 1)));
        fs::rename(other, image.path).unwrap();
        assert_unavailable(api().build(), DAMAGED);
    });
}

#[test]
fn damaged_parameters_are_refused() {
    sandboxed(|| {
        // The header and the bell take 128 bytes each. Then come a version and the parameters.
        let image = used();
        let parameters = image.words.iter().filter(|(offset, _)| (264..320).contains(offset));
        assert!(parameters.clone().any(|&(_, word)| word == 12_345));
        for &(offset, word) in parameters {
            for wrong in [0, word ^ 1, word ^ 1 << 63, !word] {
                image.put_in_place();
                overwrite(&image.path, offset, &wrong.to_le_bytes());
                assert_unavailable(api().build(), DAMAGED);
            }
        }
    });
}

#[test]
fn a_segment_of_any_kind_cut_to_any_length_is_refused_and_not_extended() {
    sandboxed(|| {
        let mut random = fastrand::Rng::with_seed(2);
        // Some of them have grown, and some have not.
        for specimen in specimens::all() {
            let image = specimen.make();
            let near_pages = (4096..image.len).step_by(4096).take(30).flat_map(|it| [it - 1, it]);
            let mut lengths = vec![0, 1, 8, 15, 16, 95, 96, 128, image.len - 8, image.len - 1];
            lengths.extend(near_pages.chain((0..20).map(|_| random.u64(..image.len))));
            for len in lengths {
                println!("{}, {len} of {} bytes", specimen.name(), image.len);
                image.put_in_place();
                edit(&image.path).set_len(len).unwrap();
                assert_unavailable(specimen.exercise(&mut random), DAMAGED);
                assert_eq!(image.path.metadata().unwrap().len(), len);
            }
        }
    });
}
