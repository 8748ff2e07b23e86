//! The options that XADD and XTRIM share.

use potsherd_store::{Log, Threshold};

use super::ids::parse_id;
use crate::families::collection::unless_zero;
use crate::prelude::*;

/// Unless it is given a limit, one approximate trim removes about this many nodes at most.
const DEFAULT_NODES: usize = 100;

#[derive(Default)]
pub(super) struct Trimming {
    threshold: Option<Threshold>,
    is_approximate: bool,
    limit: Option<usize>,
}

impl Trimming {
    /// Consumes the next option, if it is one of these.
    #[inline]
    pub(super) fn take_option(&mut self, options: &mut Args) -> Result<bool> {
        let mut rest = *options;
        let Some(word) = rest.next_word() else { return Ok(false) };
        match &*word {
            // This is the default in Redis 8, which passes it on to replicas.
            b"KEEPREF" => {}
            _ if rest.is_empty() => return Ok(false),
            b"MAXLEN" => {
                let len = crate::args::integer(self.take_threshold(&mut rest)?)?.try_into();
                let len = len.or(Err(Error::Plain("The MAXLEN argument must be >= 0.")))?;
                self.threshold = Some(Threshold::MaxLen(len));
            }
            b"MINID" => {
                self.threshold = Some(Threshold::MinId(parse_id(self.take_threshold(&mut rest)?)?));
            }
            b"LIMIT" => {
                let limit = rest.next_integer()?.try_into();
                self.limit = Some(limit.or(Err(Error::Plain("The LIMIT argument must be >= 0.")))?);
            }
            _ => return Ok(false),
        }
        *options = rest;
        Ok(true)
    }

    #[inline]
    fn take_threshold<'a>(&mut self, rest: &mut Args<'a>) -> Result<&'a [u8]> {
        if self.threshold.is_some() {
            return Err(Error::Plain(
                "syntax error, MAXLEN and MINID options at the same time are not compatible",
            ));
        }
        if rest.len() > 1 && matches!(rest.at(0), b"~" | b"=") {
            self.is_approximate = rest.next_value()? == b"~";
        }
        rest.next_value()
    }

    /// Checks the options together, and settles the limit.
    #[inline]
    pub(super) fn finish(&mut self, cx: &Context, is_required: bool) -> Result {
        let complaint = match (self.threshold, self.limit) {
            (None, Some(1..)) => {
                "syntax error, LIMIT cannot be used without specifying a trimming strategy"
            }
            (None, _) if is_required => {
                "syntax error, XTRIM must be called with a trimming strategy"
            }
            // Redis makes a trim exact for its replicas, and leaves its limit in.
            (_, Some(_)) if !self.is_approximate && !cx.obeys_primary() => {
                "syntax error, LIMIT cannot be used without the special ~ option"
            }
            (_, limit) => {
                let default = match cx.settings.stream_node_max_entries {
                    0 => 10_000,
                    entries => entries.saturating_mul(DEFAULT_NODES).min(1_000_000),
                };
                self.limit = Some(limit.unwrap_or(default));
                return Ok(());
            }
        };
        Err(Error::Plain(complaint))
    }

    /// How many of the oldest entries must go.
    #[inline]
    pub(super) fn excess(&self, log: &Log) -> usize {
        match self.threshold {
            None => 0,
            Some(threshold) if self.is_approximate => {
                log.excess_in_nodes(threshold, unless_zero(self.limit.unwrap_or(0)))
            }
            Some(threshold) => log.excess(threshold),
        }
    }
}
