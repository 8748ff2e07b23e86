use proptest::collection::vec;
use proptest::prelude::*;

use super::*;

/// Some are crowded together and of few values, so that runs are split and joined.
fn mark() -> impl Strategy<Value = Mark> {
    let index = prop_oneof![0..40usize, REGISTERS - 20..REGISTERS, 0..REGISTERS];
    (index, prop_oneof![200 => 1..4u8, 20 => 1..33u8, 1 => 33..52u8])
        .prop_map(|(index, value)| Mark { index, value })
}

fn with_marks(sketch: &[u8], marks: &[Mark], limit: usize) -> Vec<u8> {
    let changed = Sketch(sketch).with_marks(marks.iter().copied(), limit).unwrap();
    changed.unwrap_or_else(|| sketch.to_vec())
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(64))]

    #[test]
    fn each_register_holds_its_greatest_mark(marks in vec(mark(), 0..400), limit in 0..2000usize) {
        let mut expected = vec![0; REGISTERS];
        marks.iter().for_each(|mark| expected[mark.index] = mark.value.max(expected[mark.index]));
        let bytes = with_marks(Sketch::default().0, &marks, limit);
        let sketch = Sketch::new(&bytes).unwrap();
        let registers = sketch.registers().unwrap();
        prop_assert!(registers.values() == expected);
        prop_assert_eq!(sketch.count(), Ok(registers.count()));

        let mut marked = sketch.dense_with(&Registers::default());
        mark_dense(&mut marked, registers.marks());
        prop_assert!(marked == sketch.dense_with(&registers));
    }

    #[test]
    fn marks_leave_the_same_bytes_together_as_apart(mut marks in vec(mark(), 0..400), sort: bool) {
        marks.retain(|mark| mark.value <= 32);
        marks.sort_by_key(|mark| sort.then_some(mark.index));
        let empty = Sketch::default().0.to_vec();
        let together = with_marks(&empty, &marks, usize::MAX);
        let apart = marks.iter().fold(empty, |bytes, mark| with_marks(&bytes, &[*mark], usize::MAX));
        prop_assert_eq!(together, apart);
    }

    #[test]
    fn runs_are_accepted_only_if_they_add_up(
        body in vec(prop_oneof![any::<u8>(), 0x40..0x44u8, 0x80..0x88u8], 0..80),
        marks in vec(mark(), 1..50),
    ) {
        let (mut registers, mut rest) = (0, &body[..]);
        while let [first, later @ ..] = rest {
            (registers, rest) = match (usize::from(*first), later) {
                (first @ 0x80.., _) => (registers + first % 4 + 1, later),
                (first @ ..0x40, _) => (registers + first + 1, later),
                (_, []) => (0, later),
                (first, [low, later @ ..]) => {
                    (registers + (first - 0x40) * 256 + usize::from(*low) + 1, later)
                }
            };
        }
        let bytes = [&Sketch::default().0[..HEADER], &body].concat();
        prop_assert_eq!(Sketch(&bytes).count().is_ok(), registers == REGISTERS);
        if let Ok(Some(marked)) = Sketch(&bytes).with_marks(marks.into_iter(), 100) {
            prop_assert_eq!(Sketch(&marked).count().is_ok(), registers == REGISTERS);
        }
    }
}

#[test]
fn registers_at_their_top_give_a_count_that_fits_a_reply() {
    let mut bytes = Sketch::default().dense_with(&Registers::default());
    bytes[HEADER..].fill(0xff);
    assert_eq!(Sketch(&bytes).count(), Ok(i64::MAX as u64));
}
