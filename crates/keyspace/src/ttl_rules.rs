//! Applies `ttl-rules` to writes. A replica applies none: its primary sends it the deadlines.

use potsherd_settings::{Settings, TtlRule};

use crate::{EventClass, Place, glob};

#[derive(Default)]
pub(crate) struct TtlRules(Vec<(Vec<u8>, TtlRule)>);

impl TtlRules {
    pub(crate) fn new(settings: &Settings) -> Self {
        let rules = settings.ttl_rules.iter().filter(|_| settings.replicaof.is_none());
        let with_pattern =
            |rule: &TtlRule| (format!("{}*", rule.prefix).into_bytes(), rule.clone());
        let mut rules = Vec::from_iter(rules.map(with_pattern));
        rules.sort_by_key(|(pattern, _)| std::cmp::Reverse(pattern.len()));
        Self(rules)
    }

    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn for_key(&self, name: &[u8]) -> Option<&TtlRule> {
        self.0.iter().find(|(pattern, _)| glob::matches(pattern, name)).map(|(_, rule)| rule)
    }
}

impl Place<'_> {
    /// The deadline for a value that replaces the key's, and comes with `given`.
    #[inline(always)]
    pub(crate) fn deadline_for_new_value(&mut self, given: Option<u64>) -> Option<u64> {
        given.or_else(|| self.deadline().and_then(|old| self.keep_or_clear(old)))
    }

    #[cold]
    fn keep_or_clear(&mut self, old: u64) -> Option<u64> {
        let rule = self.shard.ttl_rules.for_key(self.key.name);
        match rule.map(|rule| (rule.keep, rule.default.or(rule.max))) {
            Some((true, _)) => {
                self.shard.journal.note_deadline(self.db, self.key.name);
                return Some(old);
            }
            // It is about to get another.
            Some((false, Some(_))) => {}
            _ => self.shard.note_cleared_ttl(self.key),
        }
        None
    }

    /// Call this once `event` has happened to the key.
    #[inline(never)]
    pub(crate) fn follow_ttl_rules(&mut self, event: &str) {
        let (old, now) = (self.deadline(), self.shard.now);
        let rule = self.shard.ttl_rules.for_key(self.key.name).filter(|_| self.exists());
        let Some(rule) = rule else { return };
        let default = rule.default.filter(|_| event != "persist");
        let asked = old.map(|deadline| deadline.saturating_sub(now)).or(default);
        let Some(mut ttl) = [asked, rule.max].into_iter().flatten().min() else { return };
        // It only shortens, so that nothing is ever staler than its writer allowed.
        if old.is_none() || event == "expire" {
            let most = u128::from(ttl) * u128::from(rule.jitter_percent) / 100;
            ttl -= self.shard.random.u64(..=most as u64);
        }
        if old != Some(now + ttl) {
            self.set_deadline(Some(now + ttl));
            self.shard.journal.note_deadline(self.db, self.key.name);
        }
        if old.is_none() {
            self.shard.changed(self.db, self.key, EventClass::Generic, "expire");
        }
    }
}
