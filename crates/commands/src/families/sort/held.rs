//! Elements that are copied out of their keys, because looking up other keys can move them.

use potsherd_store::Element;

enum Item {
    Missing,
    Integer(i64),
    Text { start: usize, end: usize },
}

pub(super) struct Held {
    items: Vec<Item>,
    texts: Vec<u8>,
}

impl Held {
    pub(super) fn with_capacity(len: usize) -> Self {
        Self { items: Vec::with_capacity(len), texts: Vec::new() }
    }

    pub(super) fn of<'a>(elements: impl Iterator<Item = Element<'a>>, len: usize) -> Self {
        let mut held = Self::with_capacity(len);
        elements.for_each(|element| held.push(Some(element)));
        held
    }

    #[inline(always)]
    pub(super) fn push(&mut self, element: Option<Element>) {
        self.items.push(match element {
            None => Item::Missing,
            Some(Element::Integer(number)) => Item::Integer(number),
            Some(Element::Bytes(text)) => {
                self.texts.extend_from_slice(text);
                Item::Text { start: self.texts.len() - text.len(), end: self.texts.len() }
            }
        });
    }

    pub(super) fn len(&self) -> usize {
        self.items.len()
    }

    #[inline]
    pub(super) fn bytes(&self) -> usize {
        size_of_val(&*self.items) + self.texts.len()
    }

    #[inline(always)]
    pub(super) fn get(&self, index: usize) -> Option<Element<'_>> {
        match self.items[index] {
            Item::Missing => None,
            Item::Integer(number) => Some(Element::Integer(number)),
            Item::Text { start, end } => Some(Element::Bytes(&self.texts[start..end])),
        }
    }

    /// One that is missing counts as empty.
    #[inline(always)]
    pub(super) fn at(&self, index: usize) -> Element<'_> {
        self.get(index).unwrap_or(Element::Bytes(b""))
    }

    pub(super) fn iter(&self) -> impl ExactSizeIterator<Item = Element<'_>> + Clone {
        (0..self.len()).map(|index| self.at(index))
    }
}
