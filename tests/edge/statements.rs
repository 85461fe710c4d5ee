use crate::common::{at, ms};
use crate::seeded;
use proptest::prelude::*;
use resilient_fetch::policy::server::statements::{
    batch_wait, indexed_expiry, may_race_again, most_transactions, was_mistimed,
};
use std::collections::BTreeSet;

#[test]
fn a_batch_waits_only_while_it_has_room_and_another_has_just_left() {
    assert_eq!(batch_wait(1, ms(4)), ms(6));
    assert_eq!(batch_wait(24, ms(0)), ms(10));
    assert_eq!(batch_wait(25, ms(0)), ms(0));
    assert_eq!(batch_wait(1, ms(10)), ms(0));
}

#[test]
fn a_row_that_keeps_changing_is_given_up() {
    assert_eq!((0..1000).take_while(|lost| may_race_again(*lost)).count(), 20);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_minute_of_writes_moves_the_index_once_and_never_sweeps_a_stream_early(start in 1.7e12..1.9e12f64) {
        let expiries = (0..1200).map(|write| at(start.floor()) + ms(50 * write));
        for expiry in expiries.clone() {
            prop_assert!(indexed_expiry(expiry, false) >= expiry);
            prop_assert_eq!(indexed_expiry(expiry, true), expiry);
        }
        prop_assert!(expiries.map(|expiry| indexed_expiry(expiry, false)).collect::<BTreeSet<_>>().len() <= 2);
    }
}

#[test]
fn outer_transactions_leave_room_for_two_levels_within_them_and_for_look_ups() {
    for size in [6, 7, 10, 100] {
        assert_eq!([0, 1, 2].map(|depth| most_transactions(size, depth)), [size - 3, size - 2, size - 1]);
    }
    assert_eq!([0, 1, 2, 3, 4, 5].map(|size| most_transactions(size, 0)), [1, 1, 1, 2, 2, 3]);
    assert_eq!([1, 3, 10].map(|size| most_transactions(size, u32::MAX)), [1, 3, 10]);
}

#[test]
fn a_slow_answer_is_not_taken_for_a_wrong_clock() {
    let mistimed = [0, 1000, 5000, 9000, 10_000].map(|actual| was_mistimed(at(1000), at(9000), at(actual)));
    assert_eq!(mistimed, [true, false, false, false, true]);
}
