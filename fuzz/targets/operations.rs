//! The input chooses a history, and the store must answer each call as the naive model does.
#![no_main]

#[path = "../../tests/properties/model/mod.rs"]
mod model;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    model::check(bytes);
});
