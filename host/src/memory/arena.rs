//! Where a limiter's state is put: on the heap, or at offsets that every process agrees on.
//!
//! There is one routine to assemble each kind of limiter, and what it asks for, in order, *is* the
//! layout. It is run once as a survey to learn that, and again over the mapping.

use std::sync::Arc;
use std::{io, vec};

use super::mapping::Extent;
use super::placed::{LINE, Plain};
use super::{Chunk, Mapping, Placed};
use crate::os::HUGE;

const PAGE: usize = 4096;

/// When a mapping gives a chunk its memory. The heap always waits until it is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// At once, because there is no doing without it.
    Now,
    /// When it is first used, if there is room then.
    Later,
}

/// The offsets of all that an assembly asks for.
#[derive(Debug)]
pub struct Layout {
    offsets: Vec<usize>,
    /// The size of the part that is needed now, and of everything.
    pub fixed: usize,
    pub total: usize,
}

#[derive(Debug)]
pub enum Arena {
    Heap,
    /// Hands out the heap, and notes the sizes.
    Survey(Vec<(Need, usize)>),
    Mapped {
        mapping: Arc<Mapping>,
        offsets: vec::IntoIter<usize>,
        /// Whether all that has been looked at is as it should be.
        is_sound: io::Result<bool>,
    },
}

impl Arena {
    pub fn mapped(mapping: Arc<Mapping>, layout: &Layout) -> Self {
        Self::Mapped { mapping, offsets: layout.offsets.clone().into_iter(), is_sound: Ok(true) }
    }

    pub fn is_shared(&self) -> bool {
        !matches!(self, Self::Heap)
    }

    pub fn place<T: Plain>(&mut self) -> Placed<T> {
        match self.next(Need::Now, size_of::<T>()) {
            Some((mapping, offset)) => Placed::in_mapping(mapping, offset),
            None => Placed::on_heap(),
        }
    }

    pub fn chunk<T: Plain>(&mut self, len: usize, need: Need) -> Chunk<T> {
        if len == 0 || !self.is_shared() {
            return Chunk::new(len, None);
        }
        let size = len.saturating_mul(size_of::<T>());
        let mark = (need == Need::Later).then(|| self.place());
        let extent = self.next(need, size).map(|(it, at)| Extent::new(it, (at, size), mark));
        if let (Some(extent), Self::Mapped { is_sound: is_sound @ Ok(true), .. }) = (&extent, self)
        {
            *is_sound = extent.is_sound();
        }
        Chunk::new(len, extent)
    }

    /// Notes a mapping as damaged unless `holds`.
    pub fn require(&mut self, holds: impl FnOnce() -> bool) {
        if let Self::Mapped { is_sound: is_sound @ Ok(true), .. } = self {
            *is_sound = Ok(holds());
        }
    }

    /// Whether what was assembled may be used.
    pub fn into_verdict(self) -> io::Result<bool> {
        if let Self::Mapped { is_sound, .. } = self { is_sound } else { Ok(true) }
    }

    /// What a survey found. What is needed now comes first, in the order asked for. The rest goes
    /// from small to large, so that a file is never much longer than the part of it in use.
    pub fn into_layout(self) -> Layout {
        let requests = if let Self::Survey(requests) = self { requests } else { Vec::new() };
        let mut order: Vec<_> = requests.into_iter().enumerate().collect();
        order.sort_by_key(|&(_, (need, size))| if need == Need::Now { 0 } else { size });
        let mut layout = Layout { offsets: vec![0; order.len()], fixed: 0, total: 0 };
        for (index, (need, size)) in order {
            let alignment = match need {
                Need::Now => LINE,
                Need::Later if size < HUGE => PAGE,
                Need::Later => HUGE,
            };
            layout.offsets[index] = layout.total.next_multiple_of(alignment);
            layout.total = layout.offsets[index] + size;
            if need == Need::Now {
                layout.fixed = layout.total;
            }
        }
        layout
    }

    fn next(&mut self, need: Need, size: usize) -> Option<(&Arc<Mapping>, usize)> {
        match self {
            Self::Heap => None,
            Self::Survey(requests) => {
                requests.push((need, size));
                None
            }
            Self::Mapped { mapping, offsets, .. } => {
                Some((mapping, offsets.next().expect("an assembly asks for the same each time")))
            }
        }
    }
}
