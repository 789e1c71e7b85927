//! A record of every call, and the two judgements on it: never over, and never short.
//!
//! A call is decided at one of the instants that the clock showed while it ran. For all but the
//! stopped call there is only one, and that call passes if any of its own will do.

use std::ops::Range;

use crate::rule::Rule;

/// A key, or none.
pub type Key = Option<u32>;

/// How a call counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// It was admitted, and counts against the limit.
    Admitted,
    /// It may or may not be charged: it can explain a refusal, and breaks no limit.
    InDoubt,
    /// It was refused, or wholly given back.
    Void,
}

#[derive(Debug)]
struct Entry {
    key: Key,
    standing: Standing,
    /// Which of the clock's instants it ran through. The range has no end while it runs.
    ran: Range<usize>,
    /// How long it was told to sleep before going.
    wait: u64,
}

/// A call's place in the ledger.
#[derive(Clone, Copy, Debug)]
pub struct Line(usize);

#[derive(Debug)]
pub struct Ledger {
    /// Every instant that the clock has shown.
    shown: Vec<u64>,
    entries: Vec<Entry>,
    /// The entries before this one have drained and been judged.
    first: usize,
    /// Each limit at its highest and its lowest count, which differ around a change of rate.
    highest: Vec<Rule>,
    lowest: Vec<Rule>,
}

impl Ledger {
    pub fn new(rules: Vec<Rule>) -> Self {
        Self { shown: vec![0], entries: vec![], first: 0, highest: rules.clone(), lowest: rules }
    }

    pub fn now(&self) -> u64 {
        self.shown[self.shown.len() - 1]
    }

    pub fn advance(&mut self, by: u64) {
        self.shown.push(self.now() + by);
    }

    /// Records that a call has begun.
    pub fn open(&mut self, key: Key) -> Line {
        let ran = self.shown.len() - 1..usize::MAX;
        self.entries.push(Entry { key, standing: Standing::InDoubt, ran, wait: 0 });
        Line(self.entries.len() - 1)
    }

    /// Records how a call ended.
    pub fn close(&mut self, line: Line, standing: Standing, wait: u64) {
        let entry = &mut self.entries[line.0];
        (entry.ran.end, entry.standing, entry.wait) = (self.shown.len(), standing, wait);
    }

    pub fn amend(&mut self, line: Line, standing: Standing) {
        self.entries[line.0].standing = standing;
    }

    /// Whether the clock has stood still since a call began.
    pub fn is_frozen_since(&self, line: Line) -> bool {
        self.entries[line.0].ran.start + 1 == self.shown.len()
    }

    /// The admitted calls of the keys that are `wanted`.
    pub fn admitted(&self, wanted: impl Fn(Key) -> bool) -> Vec<Line> {
        let is_wanted = |entry: &Entry| wanted(entry.key) && entry.standing == Standing::Admitted;
        (self.first..self.entries.len())
            .filter(|&i| is_wanted(&self.entries[i]))
            .map(Line)
            .collect()
    }

    /// Judges by these rules as well as by those so far.
    pub fn allow_for(&mut self, rules: &[Rule]) {
        for ((highest, lowest), rule) in self.highest.iter_mut().zip(&mut self.lowest).zip(rules) {
            highest.count = highest.count.max(rule.count);
            lowest.count = lowest.count.min(rule.count);
        }
    }

    /// Leaves the calls so far behind, and judges later ones by `rules` alone.
    pub fn turn_page(&mut self, rules: Vec<Rule>) {
        self.assert_never_over();
        let running = self.entries.iter().skip(self.first).position(|it| it.ran.end == usize::MAX);
        let finished = self.entries.iter_mut().skip(self.first);
        finished.filter(|it| it.ran.end != usize::MAX).for_each(|it| it.standing = Standing::Void);
        self.first = running.map_or(self.entries.len(), |running| self.first + running);
        (self.highest, self.lowest) = (rules.clone(), rules);
    }

    pub fn assert_never_over(&self) {
        let mut keys: Vec<Key> = self.entries[self.first..].iter().map(|it| it.key).collect();
        keys.sort_unstable();
        keys.dedup();
        for key in keys {
            let admitted = self.of(key).filter(|entry| entry.standing == Standing::Admitted);
            let histories = histories(admitted.map(|entry| self.goes_at(entry)));
            for rule in &self.highest {
                let is_within = histories.iter().any(|calls| rule.permits(calls));
                assert!(is_within, "key {key:?} is over {rule:?} in each of {histories:?}");
            }
        }
    }

    /// Fails unless the calls so far can explain why `key` is refused now.
    pub fn assert_spent(&self, key: Key) {
        let now = self.now();
        let histories = histories(self.of(key).map(|entry| self.goes_at(entry)));
        let is_owed = |calls: &Vec<u64>| self.lowest.iter().all(|rule| rule.owes(calls, now));
        assert!(!histories.iter().all(is_owed), "key {key:?} is refused at {now}: {histories:?}");
    }

    fn of(&self, key: Key) -> impl Iterator<Item = &Entry> {
        let entries = self.entries[self.first..].iter();
        entries.filter(move |entry| entry.key == key && entry.standing != Standing::Void)
    }

    /// The instants at which a call may have gone.
    ///
    /// A reservation goes after its wait, or at once if its turn came while it was stopped.
    fn goes_at(&self, entry: &Entry) -> impl Iterator<Item = u64> {
        let shown = &self.shown[entry.ran.start..entry.ran.end.min(self.shown.len())];
        let (wait, turn) = (entry.wait, shown[0] + entry.wait);
        let overdue = shown.iter().copied().filter(move |&at| wait > 0 && at > turn);
        shown.iter().map(move |at| at + wait).chain(overdue)
    }
}

/// Every way to give each call one of its instants, each sorted.
fn histories(calls: impl Iterator<Item = impl Iterator<Item = u64>>) -> Vec<Vec<u64>> {
    let mut histories = vec![Vec::new()];
    for mut instants in calls {
        let first = instants.next().expect("every call has an instant");
        let others =
            instants.flat_map(|at| histories.iter().map(move |it| [it, &[at][..]].concat()));
        let others: Vec<_> = others.collect();
        histories.iter_mut().for_each(|history| history.push(first));
        histories.extend(others);
    }
    histories.iter_mut().for_each(|history| history.sort_unstable());
    histories
}
