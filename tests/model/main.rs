//! Seeded comparisons with an exact model.
