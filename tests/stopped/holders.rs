//! A ledger whose holder dies at each step of a call, and whose reaper then stops at each of its
//! own. Whatever the others do meanwhile, the counts end as exactly the permits of the living.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use rillgate_core::Key;

use crate::books::{Books, CAPACITY, Lot, SURVIVOR, VICTIM};
use crate::stop::{Ending, stop_at, within_budget};

const KEY: Option<Key> = Some(Key(0x100));

/// No key, the victim's, and enough others to fill the table.
const KEYS: [Option<Key>; 6] =
    [None, KEY, Some(Key(0x200)), Some(Key(0x300)), Some(Key(0x400)), Some(Key(0x500))];

const ENDINGS: [Ending; 2] = [Ending::NeverResumes, Ending::Resumes];

/// What the victim does, with a cost of 2.
#[derive(Clone, Copy, Debug)]
enum Call {
    Take,
    Give,
}

/// How the victim finds its key.
#[derive(Clone, Copy, Debug)]
enum Past {
    Unused,
    /// The survivor holds 4, so that permits given twice show in the count.
    Shared,
    /// Its record was last used for another key and cost, which are still written there.
    Recycled,
}

#[derive(Clone, Copy, Debug)]
struct Scene {
    call: Call,
    past: Past,
    key: Option<Key>,
}

fn scenes() -> impl Iterator<Item = Scene> {
    let pasts = [Past::Unused, Past::Shared, Past::Recycled];
    let calls = pasts.into_iter().flat_map(|past| [(Call::Take, past), (Call::Give, past)]);
    calls.flat_map(|(call, past)| [None, KEY].map(|key| Scene { call, past, key }))
}

/// A ledger, and what its holders know that they have.
struct World {
    books: Books,
    scene: Scene,
    victims: Cell<Option<Lot>>,
    is_dead: Cell<bool>,
    survivors: RefCell<Vec<(Lot, u64)>>,
}

impl World {
    fn new(scene: Scene) -> Rc<Self> {
        let (victims, is_dead, survivors) = Default::default();
        let world = Self { books: Books::new(24), scene, victims, is_dead, survivors };
        match scene.past {
            Past::Unused => {}
            Past::Shared => assert!(world.take(scene.key, 4)),
            Past::Recycled => {
                assert!(world.take(KEYS[2], 4));
                world.give_all();
            }
        }
        if let Call::Give = scene.call {
            world.victim_takes(scene.key);
        }
        Rc::new(world)
    }

    fn victim_takes(&self, key: Option<Key>) {
        self.victims.set(self.books.take(VICTIM, key, 2, 0));
    }

    fn victim_calls(&self) {
        match self.victims.take() {
            None => self.victim_takes(self.scene.key),
            Some(lot) => self.books.give(lot),
        }
    }

    /// The victim dies just before this step of `call`, or else after its last, which is false.
    fn kill(&self, step: usize, call: impl FnOnce(&Self)) -> bool {
        let was_stopped = stop_at(step, Ending::NeverResumes, || call(self), || {});
        self.is_dead.set(true);
        was_stopped
    }

    fn reap(&self) {
        self.books.ledger().reap(|holder| holder == VICTIM && self.is_dead.get());
    }

    fn survivor_holds(&self, key: Option<Key>) -> u64 {
        self.survivors.borrow().iter().filter(|it| it.0.key == key).map(|it| it.1).sum()
    }

    /// The survivor tries for permits, in the victim's record if that is free.
    fn take(&self, key: Option<Key>, cost: u64) -> bool {
        let Some(lot) = self.books.take(SURVIVOR, key, cost, 0) else { return false };
        self.survivors.borrow_mut().push((lot, cost));
        assert!(self.survivor_holds(key) <= self.books.held(key), "live permits are not counted");
        true
    }

    fn give_all(&self) {
        self.survivors.take().into_iter().for_each(|(lot, _)| self.books.give(lot));
    }

    /// The survivor gets all that the victim cannot have, and no more than there is.
    fn drain(&self) {
        while self.take(self.scene.key, 1) {}
        let held = self.survivor_holds(self.scene.key);
        assert!((CAPACITY - 2..=CAPACITY).contains(&held), "{held} are held");
    }

    /// Other keys take every slot that they can. Then they leave, and the key comes back.
    fn crowd(&self) {
        KEYS[2..].iter().for_each(|&key| _ = self.take(key, 1));
        self.give_all();
        assert!(self.take(self.scene.key, 4));
    }

    /// One reap leaves exactly the permits of the living.
    fn audit(&self) {
        within_budget(|| {
            self.reap();
            let mut lots = self.survivors.take();
            lots.extend(self.victims.get().filter(|_| !self.is_dead.get()).map(|lot| (lot, 2)));
            self.books.assert_holds(&KEYS, &lots);
        });
    }
}

type Interlude = (&'static str, fn(&World));

const INTERLUDES: [Interlude; 8] = [
    ("nothing happens", |_| {}),
    ("the key is used up", World::drain),
    ("the survivor gives back", World::give_all),
    ("other keys want the slot", World::crowd),
    ("another reaps", World::reap),
    ("another reaps, and the key is used up", |world| {
        world.reap();
        world.drain();
    }),
    ("another reaps, and other keys want the slot and the record", |world| {
        world.reap();
        world.crowd();
    }),
    ("another reaps, and the record goes to another key", |world| {
        world.reap();
        assert!(world.take(if world.scene.key.is_some() { None } else { KEY }, 1));
    }),
];

/// Plays steps from the first until `play` says that there is no such step.
fn each_step(mut play: impl FnMut(usize) -> bool) {
    let steps = (0..).take_while(|&step| play(step)).count();
    assert!(steps > 0, "nothing was stopped");
}

/// Plays each scene with each interlude.
fn each_scene(play: impl Fn(Scene, fn(&World))) {
    for scene in scenes() {
        for (name, interlude) in INTERLUDES {
            println!("{scene:?}: {name}");
            play(scene, interlude);
        }
    }
}

/// Runs `others` just before this step of `call`. False means that it has no such step.
fn interrupt(
    world: &Rc<World>,
    (step, ending): (usize, Ending),
    call: fn(&World),
    others: impl Fn(&World) + 'static,
) -> bool {
    let shared = world.clone();
    stop_at(step, ending, || call(world), move || others(&shared))
}

#[test]
fn a_holder_that_dies_at_any_step_has_its_permits_given_back_once() {
    each_scene(|scene, interlude| {
        each_step(|death| {
            let world = World::new(scene);
            let was_stopped = world.kill(death, World::victim_calls);
            within_budget(|| interlude(&world));
            world.audit();
            was_stopped
        });
    });
}

#[test]
fn a_holder_that_stalls_at_any_step_keeps_its_permits() {
    each_scene(|scene, interlude| {
        each_step(|step| {
            let world = World::new(scene);
            let was_stopped =
                interrupt(&world, (step, Ending::Resumes), World::victim_calls, interlude);
            world.audit();
            was_stopped
        });
    });
}

#[test]
fn a_reaper_that_dies_or_stalls_at_any_step_gives_nothing_twice_and_loses_nothing() {
    each_scene(|scene, interlude| {
        each_step(|death| {
            for ending in ENDINGS {
                each_step(|step| {
                    let world = World::new(scene);
                    world.kill(death, World::victim_calls);
                    let was_stopped = interrupt(&world, (step, ending), World::reap, interlude);
                    world.audit();
                    was_stopped
                });
            }
            World::new(scene).kill(death, World::victim_calls)
        });
    });
}

#[test]
fn a_reaper_that_stalls_while_a_holder_moves_on_and_dies_reaps_only_what_it_died_with() {
    // The survivor may get the record that the reaper saw the victim in.
    let moves: [fn(&World); 2] = [
        |world| world.victim_takes(KEYS[2]),
        |world| {
            assert!(world.take(world.scene.key, 1));
            world.victim_takes(world.scene.key);
        },
    ];
    for scene in scenes().filter(|scene| matches!(scene.call, Call::Give)) {
        for next in moves {
            each_step(|step| {
                let world = World::new(scene);
                let was_stopped =
                    interrupt(&world, (step, Ending::Resumes), World::reap, move |world| {
                        world.victim_calls();
                        next(world);
                        world.is_dead.set(true);
                    });
                world.audit();
                was_stopped
            });
        }
    }
}

#[test]
fn holders_that_die_claiming_every_slot_do_not_shut_other_keys_out_for_ever() {
    let world = World::new(Scene { call: Call::Take, past: Past::Unused, key: KEY });
    for &key in &KEYS[2..] {
        world.books.die_before_counting(key);
    }
    world.is_dead.set(true);
    world.reap();
    assert!((0..2000).any(|_| world.take(KEY, 1)), "nothing is held, yet the table stays full");
    world.audit();
}
