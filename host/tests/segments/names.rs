//! Stores and names, as users type them.

use std::path::Path;

use rillgate::{Budget, CircuitBreaker, Limiter, Semaphore, remove_store};

use crate::sandbox::sandboxed;
use crate::support::{DIRECTORY, STORE, edit, files, shared, spend};

fn in_store(store: &str) -> rillgate::Builder {
    shared("api", "100/day").store(store)
}

/// What each kind of builder, and `remove_store`, says is wrong with a store.
fn complaints(store: &str) -> Vec<String> {
    let errors = [
        in_store(store).build().unwrap_err(),
        Semaphore::builder(1).store(store).name("api").build().unwrap_err(),
        Semaphore::adaptive().store(store).name("api").build().unwrap_err(),
        Budget::builder().rate("calls", "1/s").store(store).name("api").build().unwrap_err(),
        CircuitBreaker::builder().store(store).name("api").build().unwrap_err(),
        remove_store(store).unwrap_err(),
    ];
    assert!(errors.iter().all(|error| !error.is_store_unavailable()), "{store:?} is a mistake");
    errors.iter().map(|error| format!("{error} {error:?}")).collect()
}

#[test]
fn the_scheme_has_any_case_and_spaces_or_a_last_slash_do_not_count() {
    sandboxed(|| {
        let spellings = ["shm://app", "SHM://app", "Shm://app/", "  shm://app", "\tshm://app/ \n"];
        assert_eq!(spellings.map(|store| spend(in_store(store), 1)), [99, 98, 97, 96, 95]);
        assert_eq!(files().len(), 1);
    });
}

#[test]
fn namespaces_that_differ_at_all_are_apart() {
    sandboxed(|| {
        let longest = "n".repeat(128);
        let namespaces = ["app", "App", "app.", "app-1", "app_1", ".", "..", "0", &longest];
        for namespace in namespaces {
            let builder = in_store(&format!("shm://{namespace}")).name(&"x".repeat(1024));
            assert_eq!(spend(builder, 1), 99, "{namespace}");
        }
        assert_eq!(files().len(), namespaces.len());
    });
}

#[test]
fn memory_makes_no_file_and_shares_nothing_by_name() {
    sandboxed(|| {
        for store in ["memory", "MEMORY", " Memory ", "memory://"] {
            let first = in_store(store).build().unwrap();
            assert!(first.try_acquire());
            assert_eq!(spend(in_store(store), 1), 99);
            remove_store(store).unwrap();
        }
        assert!(files().is_empty());
    });
}

#[test]
fn a_shared_store_needs_a_name_of_1_to_1024_bytes() {
    sandboxed(|| {
        let errors = [
            Limiter::builder("1/s").store(STORE).build().unwrap_err(),
            shared("", "1/s").build().unwrap_err(),
            Semaphore::builder(1).store(STORE).build().unwrap_err(),
            Budget::builder().rate("calls", "1/s").store(STORE).build().unwrap_err(),
            CircuitBreaker::builder().store(STORE).build().unwrap_err(),
        ];
        for error in errors {
            assert!(error.to_string().contains("give it a name"), "{error}");
            assert!(!error.is_store_unavailable());
        }
        for name in ["x".repeat(1025), "é".repeat(513)] {
            let error = shared(&name, "1/s").build().unwrap_err();
            assert!(error.to_string().contains("1024 bytes"), "{error}");
        }
        assert!(files().is_empty());
    });
}

#[test]
fn an_unknown_store_is_told_what_to_write() {
    sandboxed(|| {
        for store in ["", " ", "shm", "shm:app", "shm:/app", "app", "file:///app", "memory://app"] {
            for complaint in complaints(store) {
                assert!(complaint.contains("shm://NAMESPACE"), "{store:?}: {complaint}");
            }
        }
        assert!(files().is_empty());
    });
}

#[test]
fn a_namespace_that_is_not_plain_is_refused() {
    sandboxed(|| {
        let too_long = "n".repeat(129);
        let paths = ["/", "/app", "a/b", "../app", "app//", "a\\b"];
        let others = ["", "my app", " app", "a@b", "a\0b", "a\nb", "é", "*", "a?b=1", &too_long];
        for namespace in paths.into_iter().chain(others) {
            for complaint in complaints(&format!("shm://{namespace}")) {
                assert!(complaint.contains("1 to 128 letters"), "{namespace:?}: {complaint}");
            }
        }
        assert!(files().is_empty());
    });
}

#[test]
fn a_password_in_a_store_is_never_shown() {
    sandboxed(|| {
        for store in [
            "nosuch://user:hunter2@host.invalid:1/0",
            "nosuch://host.invalid?password=hunter2",
            "user:hunter2@host.invalid",
            "host.invalid,password=hunter2",
            "memory://:hunter2@host.invalid",
            "shm://user:hunter2@host.invalid",
            "shm://app?password=hunter2",
        ] {
            let builders = [
                format!("{:?}", in_store(store)),
                format!("{:?}", Semaphore::builder(1).store(store)),
                format!("{:?}", Semaphore::adaptive().store(store)),
                format!("{:?}", Budget::builder().rate("calls", in_store(store)).store(store)),
                format!("{:?}", CircuitBreaker::builder().store(store)),
            ];
            for text in complaints(store).into_iter().chain(builders) {
                assert!(!text.contains("hunter2"), "{text}");
            }
        }
    });
}

#[test]
fn any_name_has_a_file_of_its_own_directly_in_shared_memory() {
    sandboxed(|| {
        let paths = ["a/b", "a_b", "a.b", "a b", "a@b", "/", ".", "..", "../a", "./a", "a/", "a"];
        let odd = ["A", " a", "a ", " ", "\0", "a\0", "a\0b", "\n", "é", "e\u{301}", "名前", "🦀"];
        let long = ["x".repeat(1024), "x".repeat(1023), "x".repeat(1023) + "y", "🦀".repeat(256)];
        let names: Vec<&str> =
            paths.into_iter().chain(odd).chain(long.iter().map(|it| &**it)).collect();
        // The second round finds what the first left.
        for round in 1..=2 {
            for (name, cost) in names.iter().zip(1..) {
                assert_eq!(spend(shared(name, "100/day"), cost), 100 - round * cost, "{name:?}");
            }
        }
        assert_eq!(files().len(), names.len());
        assert!(files().iter().all(|path| path.is_file()));
        remove_store(STORE).unwrap();
        assert!(files().is_empty());
    });
}

#[test]
fn things_of_different_kinds_may_have_one_name() {
    sandboxed(|| {
        let _limiter = shared("api", "1/s").build().unwrap();
        let _semaphore = Semaphore::builder(1).store(STORE).name("api").build().unwrap();
        let _budget = Budget::builder().rate("a", "1/s").store(STORE).name("api").build().unwrap();
        let _breaker = CircuitBreaker::builder().store(STORE).name("api").build().unwrap();
        assert_eq!(files().len(), 4);
    });
}

#[test]
fn removing_a_store_deletes_its_own_namespace_and_no_other_file() {
    sandboxed(|| {
        let others =
            ["ap", "app2", "app.x", "app-x", "App", "x.app"].map(|it| format!("shm://{it}"));
        others.iter().for_each(|store| _ = spend(in_store(store), 1));
        for stranger in ["app", "rillgate.app", "other.app@x"] {
            edit(&Path::new(DIRECTORY).join(stranger));
        }
        let before = files();
        spend(in_store("shm://app"), 1);
        spend(in_store("shm://app").max_keys(10), 1);
        Semaphore::builder(1).store("shm://app").name("pool").build().unwrap();

        remove_store(" SHM://app/").unwrap();
        assert_eq!(files(), before);
        remove_store("shm://app").unwrap();
        assert_eq!(spend(in_store("shm://app"), 1), 99);
        assert_eq!(others.map(|store| spend(in_store(&store), 1)), [98; 6]);
    });
}
