//! Replays the vectors.
