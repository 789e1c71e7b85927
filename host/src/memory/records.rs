//! A ledger's records, in pages that each double their number.

use rillgate_core::ledger::{MAX_RECORDS, Record, Records};
use rillgate_core::sync::{AtomicU64, Ordering};

use super::{Arena, Chunk, Need, Placed};

const FIRST: usize = 128;
const PAGES: usize = (MAX_RECORDS / FIRST).ilog2() as usize + 1;

#[derive(Debug)]
pub(crate) struct RecordStore {
    /// The number of the last page. Its release pairs with every acquire of it, for their memory.
    last: Placed<AtomicU64>,
    pages: [Chunk<Record>; PAGES],
}

/// The page that a record is on, and the index of the first record there.
fn page_of(index: usize) -> (usize, usize) {
    (index / FIRST).checked_ilog2().map_or((0, 0), |log| (log as usize + 1, FIRST << log))
}

impl RecordStore {
    pub fn new(arena: &mut Arena) -> Self {
        let last: Placed<AtomicU64> = arena.place();
        let pages = std::array::from_fn(|page| match page {
            0 => arena.chunk(FIRST, Need::Now),
            _ => arena.chunk(FIRST << (page - 1), Need::Later),
        });
        arena.require(|| {
            let made = pages.get(..=last.load(Ordering::Acquire) as usize);
            made.is_some_and(|pages: &[Chunk<_>]| pages.iter().all(|page| !page.get().is_empty()))
        });
        Self { last, pages }
    }
}

impl Records for RecordStore {
    fn count(&self) -> usize {
        FIRST << (self.last.load(Ordering::Acquire) as usize).min(PAGES - 1)
    }

    #[inline]
    fn get(&self, index: usize) -> Option<&Record> {
        let (page, first) = page_of(index);
        self.pages.get(page)?.get().get(index - first)
    }

    fn grow(&self, count: usize) -> bool {
        let (page, _) = page_of(count);
        let is_made = self.pages.get(page).is_some_and(|page| page.make(false));
        if is_made {
            self.last.fetch_max(page as u64, Ordering::AcqRel);
        }
        is_made
    }
}
