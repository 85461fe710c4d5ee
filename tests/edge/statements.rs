use crate::common::{at, ms};
use crate::seeded;
use proptest::prelude::*;
use resilient_fetch::policy::edge::statements::{batch_wait, indexed_expiry, may_race_again};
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
