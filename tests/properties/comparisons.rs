//! The gate compares values as the naive model does.

use std::collections::BTreeMap;

use crate::{model, random_bytes};

#[test]
fn each_kind_of_test_holds_just_when_it_should() {
    let mut counts = BTreeMap::<_, usize>::new();
    for seed in 0..200 {
        let (kind, held) = model::comparisons::check(&random_bytes(seed, 160));
        held.into_iter().for_each(|holds| *counts.entry((kind, holds)).or_default() += 1);
    }
    assert!(counts.len() == 12 && counts.values().all(|count| *count >= 30), "{counts:?}");
}
