//! What worked with the release still works.
//!
//! The files beside this one say what the released binary did. Add to them, and change nothing in
//! them: a failure here is a break for someone's program. `.ci/release` runs these tests on the
//! released binary too, so a line that was never true of it cannot stay.

mod encodings;
mod pinned;
mod policies;
mod shell;
mod transcript;
