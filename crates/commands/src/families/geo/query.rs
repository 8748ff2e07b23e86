//! The arguments of GEOSEARCH and of its older forms.

use potsherd_store::SortedSetRef;

use super::area::Shape;
use super::members::position;
use super::parse_unit;
use super::point::Point;
use crate::error::quoted;
use crate::families::sorted_sets::parse_score;
use crate::prelude::*;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Radius,
    RadiusByMember,
    Search,
    SearchStore,
}

impl Form {
    /// The index of the key that is searched.
    pub(super) const fn source(self) -> usize {
        matches!(self, Self::SearchStore) as usize
    }

    /// The index of the first option.
    pub(super) const fn options(self) -> usize {
        match self {
            Self::Radius => 5,
            Self::RadiusByMember => 4,
            Self::Search | Self::SearchStore => self.source() + 1,
        }
    }

    /// The index of the key that the last option of this name gives, in one of the older forms.
    pub(super) fn key_after(self, name: &[u8], args: &Args) -> Option<usize> {
        let (mut options, mut found) = (args.skip(self.options()), None);
        while let Some(word) = options.next_word() {
            if matches!(&*word, b"STORE" | b"STOREDIST") && !options.is_empty() {
                found = (*word == *name).then(|| args.len() - options.len()).or(found);
                options = options.skip(1);
            }
        }
        found
    }
}

#[derive(Default)]
pub(super) struct Query<'a> {
    pub(super) centre: Point,
    pub(super) shape: Shape,
    /// The metres in the unit of the reply's distances.
    pub(super) unit: f64,
    /// `None` leaves the members in the order that they are found.
    pub(super) is_descending: Option<bool>,
    pub(super) count: Option<usize>,
    pub(super) takes_any: bool,
    pub(super) with_distance: bool,
    pub(super) with_hash: bool,
    pub(super) with_position: bool,
    pub(super) destination: Option<Key<'a>>,
    pub(super) stores_distance: bool,
}

impl<'a> Query<'a> {
    pub(super) fn parse(
        command: &Command,
        form: Form,
        args: &Args<'a>,
        set: SortedSetRef,
    ) -> Result<Self> {
        let mut query = Self::default();
        match form {
            Form::Radius => query.centre = Point::parse(args, 1)?,
            Form::RadiusByMember => query.centre_on(set, args.at(1))?,
            Form::Search => {}
            Form::SearchStore => query.destination = Some(args.key(0)),
        }
        // Redis reads no radius round a member of a missing key.
        if form == Form::Radius || (form == Form::RadiusByMember && !set.is_empty()) {
            query.read_circle(&args.skip(form.options() - 2))?;
        }
        let is_search = matches!(form, Form::Search | Form::SearchStore);
        let may_store = !is_search && command.flags.contains(Flags::WRITE);
        let (mut from_member, mut from_point, mut by_radius) = (false, false, false);
        let mut options = args.skip(form.options());
        while let Some(word) = options.next_word() {
            match (&*word, options.len()) {
                (b"WITHDIST", _) => query.with_distance = true,
                (b"WITHHASH", _) => query.with_hash = true,
                (b"WITHCOORD", _) => query.with_position = true,
                (b"ANY", _) => query.takes_any = true,
                (b"ASC" | b"DESC", _) => query.is_descending = Some(*word == *b"DESC"),
                (b"COUNT", _) => match options.next_integer()? {
                    count @ 1.. => query.count = Some(count as usize),
                    _ => return Err(Error::Plain("COUNT must be > 0")),
                },
                (b"STORE" | b"STOREDIST", 1..) if may_store => {
                    query.stores_distance = *word == *b"STOREDIST";
                    query.destination = Some(take(&mut options, 1).key(0));
                }
                (b"STOREDIST", _) if form == Form::SearchStore => query.stores_distance = true,
                (b"FROMMEMBER", _) if is_search && !from_point => {
                    query.centre_on(set, options.next_value()?)?;
                    from_member = true;
                }
                (b"FROMLONLAT", 2..) if is_search && !from_member => {
                    query.centre = Point::parse(&take(&mut options, 2), 0)?;
                    from_point = true;
                }
                (b"BYRADIUS", 2..) if is_search && !query.shape.is_box => {
                    query.read_circle(&take(&mut options, 2))?;
                    by_radius = true;
                }
                (b"BYBOX", 3..) if is_search && !by_radius => {
                    query.read_box(&take(&mut options, 3))?;
                }
                _ => return Err(Error::Syntax),
            }
        }
        let lacking = |choices: &str| {
            let name = quoted(args.spelling_of(command.name));
            format!("exactly one of {choices} can be specified for {name}")
        };
        let complaint = if query.destination.is_some() && query.details() > 0 {
            let store = if is_search { "GEOSEARCHSTORE" } else { "STORE option in GEORADIUS" };
            format!("{store} is not compatible with WITHDIST, WITHHASH and WITHCOORD options")
        } else if is_search && !from_member && !from_point {
            lacking("FROMMEMBER or FROMLONLAT")
        } else if is_search && !by_radius && !query.shape.is_box {
            lacking("BYRADIUS and BYBOX")
        } else if query.takes_any && query.count.is_none() {
            "the ANY argument requires COUNT argument".into()
        } else {
            return Ok(query);
        };
        Err(Error::Worded(complaint))
    }

    /// How many things the reply says of each member, besides its name.
    pub(super) fn details(&self) -> usize {
        [self.with_distance, self.with_hash, self.with_position].map(usize::from).iter().sum()
    }

    fn centre_on(&mut self, set: SortedSetRef, member: &[u8]) -> Result {
        if !set.is_empty() {
            let missing = Error::Plain("could not decode requested zset member");
            self.centre = position(set, member).ok_or(missing)?;
        }
        Ok(())
    }

    fn read_circle(&mut self, args: &Args) -> Result {
        let radius = parse_score(args.at(0)).ok_or(Error::Plain("need numeric radius"))?;
        if radius < 0.0 {
            return Err(Error::Plain("radius cannot be negative"));
        }
        self.unit = parse_unit(args, 1)?;
        self.shape = Shape::circle(radius, self.unit);
        Ok(())
    }

    fn read_box(&mut self, args: &Args) -> Result {
        let width = parse_score(args.at(0)).ok_or(Error::Plain("need numeric width"))?;
        let height = parse_score(args.at(1)).ok_or(Error::Plain("need numeric height"))?;
        if width < 0.0 || height < 0.0 {
            return Err(Error::Plain("height or width cannot be negative"));
        }
        self.unit = parse_unit(args, 2)?;
        self.shape = Shape::rectangle(width, height, self.unit);
        Ok(())
    }
}

/// Consumes the values of an option.
fn take<'a>(options: &mut Args<'a>, count: usize) -> Args<'a> {
    std::mem::replace(options, options.skip(count))
}
