//! Putting elements in order, by themselves or by what a pattern finds for them.

use std::cmp::Ordering;

use potsherd_store::Element;

use super::held::Held;
use super::options::Options;
use super::pattern::look_up;
use crate::families::sequence::sort_window;
use crate::families::sizes::Allowance;
use crate::families::sorted_sets::parse_score;
use crate::prelude::*;

/// The rank and the index of each element that LIMIT leaves, in order.
///
/// A rank is a number that settles most comparisons: a weight, or the start of a text.
pub(super) fn arrange(
    cx: &mut Context,
    elements: &Held,
    options: &Options,
) -> Result<Vec<(u64, usize)>> {
    let (mut ranks, mut are_numbers) = (Vec::with_capacity(elements.len()), true);
    let (mut weights, allowance) = (Held::with_capacity(0), Allowance::of(cx));
    let flip = if options.is_descending { u64::MAX } else { 0 };
    let mut weigh = |weight: Option<Element>| {
        let rank = match options.is_alphabetic {
            true => Some(weight.map_or(0, rank_of_text)),
            false => weight.map_or(Some(0.0), number).map(rank_of_number),
        };
        are_numbers &= rank.is_some();
        ranks.push((rank.unwrap_or(0) ^ flip, ranks.len()));
    };
    match options.by {
        None => elements.iter().for_each(|element| weigh(Some(element))),
        Some(pattern) => look_up(cx, elements.iter(), &[pattern], |weight| {
            weigh(weight);
            if options.is_alphabetic {
                allowance.check(weights.bytes())?;
                weights.push(weight);
            }
            Ok(())
        })?,
    }
    if !are_numbers {
        return Err(Error::Plain("One or more scores can't be converted into double"));
    }
    // Equal numbers are in the order of their elements.
    let texts = if weights.len() == 0 { elements } else { &weights };
    sort_window(&mut ranks, options.window(elements.len()), |first, second| {
        first.0.cmp(&second.0).then_with(|| settle(texts, first.1, second.1, options.is_descending))
    });
    Ok(ranks)
}

/// A missing text comes before any other, and equal ones stay in order.
#[inline(never)]
fn settle(texts: &Held, first: usize, second: usize, is_descending: bool) -> Ordering {
    let by_text = match (texts.get(first), texts.get(second)) {
        (Some(Element::Bytes(first)), Some(Element::Bytes(second))) => first.cmp(second),
        (Some(first), Some(second)) => first.text().cmp(&second.text()),
        (first, second) => first.is_some().cmp(&second.is_some()),
    };
    if is_descending { by_text.reverse() } else { by_text }.then(first.cmp(&second))
}

#[inline]
fn number(weight: Element) -> Option<f64> {
    match weight {
        Element::Integer(number) => Some(number as f64),
        Element::Bytes(text) => parse_score(text),
    }
}

/// Both zeros have the same rank.
#[inline]
fn rank_of_number(number: f64) -> u64 {
    let bits = (number + 0.0).to_bits();
    if number < 0.0 { !bits } else { bits | 1 << 63 }
}

#[inline]
fn rank_of_text(element: Element) -> u64 {
    let text = element.text();
    let padded = || std::array::from_fn(|index| text.get(index).copied().unwrap_or(0));
    u64::from_be_bytes(text.first_chunk().copied().unwrap_or_else(padded))
}
