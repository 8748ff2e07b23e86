//! Putting elements in order, by themselves or by what a pattern finds for them.

use std::cmp::Ordering;

use potsherd_store::{Element, ElementBuffer};

use super::options::Options;
use super::pattern::look_up;
use crate::families::sequence::sort_window;
use crate::families::sorted_sets::parse_score;
use crate::families::strings::check_room;
use crate::prelude::*;

/// The indexes of the elements that LIMIT leaves, in order.
///
/// Each element gets a number that settles most comparisons: its weight, or the start of its text.
pub(super) fn arrange(
    cx: &mut Context,
    elements: &[Element],
    options: &Options,
) -> Result<impl ExactSizeIterator<Item = usize> + use<>> {
    let (mut ranks, mut are_numbers) = (Vec::with_capacity(elements.len()), true);
    let (mut texts, mut text_bytes, settings) = (ElementBuffer::default(), 0, cx.settings);
    let mut is_found = Vec::new();
    let mut weigh = |weight: Option<Element>| {
        let rank = match options.is_alphabetic {
            true => Some(weight.map_or(0, rank_of_text)),
            false => weight.map_or(Some(0.0), number).map(rank_of_number),
        };
        are_numbers &= rank.is_some();
        let flip = if options.is_descending { u64::MAX } else { 0 };
        ranks.push((rank.unwrap_or(0) ^ flip, ranks.len()));
    };
    match options.by {
        None => elements.iter().for_each(|element| weigh(Some(*element))),
        Some(pattern) => look_up(cx, elements.iter().copied(), &[pattern], |weight| {
            weigh(weight);
            if options.is_alphabetic {
                text_bytes += weight.map_or(0, |weight| weight.text().len());
                check_room(text_bytes, settings)?;
                texts.push(weight.unwrap_or(Element::Bytes(b"")));
                is_found.push(weight.is_some());
            }
            Ok(())
        })?,
    }
    if !are_numbers {
        return Err(Error::Plain("One or more scores can't be converted into double"));
    }

    // A missing text comes before any other. Equal numbers are in the order of their elements.
    let texts = Vec::from_iter(texts.iter());
    let texts = if texts.is_empty() { elements } else { &texts };
    let settle = |first: usize, second: usize| {
        let by_text = is_found.get(first).cmp(&is_found.get(second));
        let by_text = by_text.then_with(|| compare_texts(texts[first], texts[second]));
        if options.is_descending { by_text.reverse() } else { by_text }.then(first.cmp(&second))
    };
    sort_window(&mut ranks, options.window(elements.len()), |first, second| {
        if first.0 == second.0 { settle(first.1, second.1) } else { first.0.cmp(&second.0) }
    });
    Ok(ranks.into_iter().map(|(_, index)| index))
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

#[inline]
fn compare_texts(first: Element, second: Element) -> Ordering {
    match (first, second) {
        (Element::Bytes(first), Element::Bytes(second)) => first.cmp(second),
        (Element::Integer(first), Element::Integer(second)) if first == second => Ordering::Equal,
        _ => first.text().cmp(&second.text()),
    }
}
