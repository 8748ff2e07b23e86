//! Which shards a script needs.

use potsherd_script::{Argument, CallSite, Request, Script};
use potsherd_store::KeyHasher;

use super::{Source, split_inputs};
use crate::prelude::*;
use crate::{Server, Table};

/// Enough repetitions of an argument to show every position that a key can take.
const MAX_REPEATS: usize = 8;

impl Source {
    /// The only keys that the command can touch, or `None` if it may touch any.
    #[inline]
    pub fn confined_keys<'a>(self, args: &Args<'a>, server: &Server) -> Option<Args<'a>> {
        let Ok((keys, _)) = split_inputs(args) else { return Some(args.take(0)) };
        let text = args.at(0);
        let cached = match self {
            _ if server.placement.shards == 1 => return Some(keys),
            Self::Function => {
                let function = &server.functions.find(text)?.function;
                return function.proved.stays_on_declared_keys.then_some(keys);
            }
            Self::Body => server.scripts.find_body(text),
            // An unknown script may be loaded before the command runs.
            Self::Digest => Some(server.scripts.find(text)?),
        };
        let is_proved = match cached {
            Some(cached) => cached.script().stays_on_declared_keys(),
            // It is not cached until it runs. One that does not compile has only an error to give.
            None => {
                Script::compile(text, is_confined).ok().is_none_or(|s| s.stays_on_declared_keys())
            }
        };
        is_proved.then_some(keys)
    }
}

/// Whether a call needs no shard but those of declared keys, whatever its unknown arguments are.
pub(super) fn is_confined(site: &CallSite) -> bool {
    let mut words = site.fixed.clone();
    let mut is_ever_valid = false;
    for _ in 0..=site.repeated.map_or(0, |_| MAX_REPEATS) {
        match judge(&words) {
            Some(false) => return false,
            verdict => is_ever_valid |= verdict.is_some(),
        }
        words.extend(site.repeated);
    }
    is_ever_valid
}

/// `None` if the command does not take this many arguments.
fn judge(words: &[Argument]) -> Option<bool> {
    let mut request = Request::default();
    for word in words {
        request.push(if let Argument::Literal(text) = word { text } else { b"" });
    }
    let command = match words.first().map(|_| Table::get().resolve(&request.bytes, &request.spans))
    {
        Some(Ok(command)) => command,
        Some(Err(Error::Arity(_))) => return None,
        _ => return Some(false),
    };
    let keys_decide = matches!(command.route, Route::Keys | Route::PerKey(_))
        && !command.flags.contains(Flags::MOVABLEKEYS);
    let (name_len, hasher) = (usize::from(command.name_len), KeyHasher::new([0; _]));
    let args = Args::new(&request.bytes, &request.spans[name_len..], &hasher, None);
    let is_declared = |index| words[name_len + index] == Argument::DeclaredKey;
    Some(keys_decide && command.key_indexes(&args).is_some_and(|mut keys| keys.all(is_declared)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_proved(body: &str) -> bool {
        Script::compile(body.as_bytes(), is_confined).unwrap().stays_on_declared_keys()
    }

    /// Whether the last function that it registers is stateless, and stays on its keys.
    fn proofs(code: &str) -> (bool, bool) {
        let source = format!("#!lua name=l\n{code}").replace('@', "\nredis.register_function");
        let limits = (std::time::Duration::from_secs(60), 1 << 20);
        let library =
            potsherd_script::Library::load(source.as_bytes(), limits, is_confined).unwrap();
        let proved = library.functions().last().unwrap().proved;
        (proved.is_stateless, proved.stays_on_declared_keys)
    }

    #[test]
    fn functions_with_constants_and_helpers_are_proved() {
        for code in [
            "@('f', function(keys, args) return redis.call('set', keys[1], args[1]) end)",
            "local VERB, TTL, NAME = 'expire', 60 * 60, 'a' .. 'b'
             @{function_name='f', callback=function(k) redis.call(VERB, k[1], TTL) return NAME end}",
            "local function check(keys) return #keys == 1 end
             local function read(key) return redis.call('get', key) end
             local function f(keys) return check(keys) and read(keys[1]) end @('f', f)",
            "local n = 0 @('other', function() n = n + 1 redis.call('flushall') end)
             @('f', function(keys) return redis.call('del', unpack(keys)) end)",
        ] {
            assert_eq!(proofs(code), (true, true), "{code}");
        }
    }

    #[test]
    fn every_way_from_a_function_to_another_key_fails_the_proof() {
        let helpers = "local function read(key) return redis.call('get', key) end
            local function spoil(keys) keys[1] = 'x' end
            local function spoil_rest(...) (...)[1] = 'x' end
            local function same(keys) return keys end
            local function again(key) return again(key) end";
        for body in [
            "redis.call('get', args[1])",
            "read(args[1])",
            "read(keys[1]) read('x')",
            "pcall(read, 'x')",
            "(args[1] and read or type)('x')",
            "local t = {read} t[1]('x')",
            "spoil(keys) read(keys[1])",
            "spoil_rest(keys) read(keys[1])",
            "same(keys)[1] = 'x' read(keys[1])",
            "again(keys[1])",
        ] {
            assert_eq!(
                proofs(&format!("{helpers} @('f', function(keys, args) {body} end)")),
                (true, false),
                "{body}"
            );
        }
    }

    #[test]
    fn every_way_to_keep_state_fails_the_proof() {
        for code in [
            "local n = 0 @('f', function() n = n + 1 end)",
            "local n = 0 @('g', function() n = 1 end) @('f', function() return n end)",
            "local n = 0\nlocal function f() return n end @('g', function() n = 1 end) @('f', f)",
            "local t = {} @('f', function() t.x = 1 end)",
            "local t = {}\nlocal function add() t[#t + 1] = 1 end @('f', function() add() end)",
            "local later\nlocal function f() later() end local t = {}\nlater = function() t.x = 1 end @('f', f)",
            "local function make()\nlocal n = 0 return function() n = n + 1 end\nend @('f', make())",
            "local function make() local n = 0 return function() n = n + 1 end end @('f', make())",
            "local next_letter = ('abc'):gmatch('.') @('f', function() return next_letter() end)",
            "@('f', ('abc'):gmatch('.'))",
        ] {
            assert_eq!(proofs(code), (false, false), "{code}");
        }
    }

    #[test]
    fn locks_and_limiters_are_proved() {
        for body in [
            "return 1",
            "if redis.call('get', KEYS[1]) == ARGV[1] then return redis.call('del', KEYS[1]) end",
            "local key = KEYS[1] local n = redis.call('INCR', key)
             if n == 1 then redis.pcall('PEXPIRE', key, ARGV[1]) end return {key, n}",
            "local call = redis.call return call('set', KEYS[1], call('time')[1])",
            "local r, keys = redis, KEYS return r.call('rename', keys[2], keys[1])",
            "for i = 1, #KEYS do redis.call('set', KEYS[i], ARGV[i], 'PX', 100) end",
            "for _, key in ipairs(KEYS) do if redis.call('exists', key) == 1 then return 0 end end
             for _, key in pairs(KEYS) do redis.call('set', key, ARGV[1]) end return #KEYS",
            "return redis.call('del', unpack(KEYS))",
            "return redis.call('hset', KEYS[1], unpack(ARGV))",
            "return redis.call('mset', KEYS[1], 1, KEYS[2], ARGV[1] + 1)",
            "return redis.call('object', 'encoding', ARGV[1] and KEYS[1] or KEYS[2])",
            "local key, seen = KEYS[1], 0
             local function at(i) seen = seen + 1 return redis.call('lindex', key, i) end
             while at(seen) do end return redis.error_reply('at ' .. seen)",
        ] {
            assert!(is_proved(body), "{body}");
        }
    }

    #[test]
    fn every_way_to_another_key_fails_the_proof() {
        for body in [
            "return redis.call('get', 'other')",
            "return redis.call('get', ARGV[1])",
            "return redis.call('get', KEYS[1] .. ':x')",
            "return redis.call(ARGV[1], KEYS[1])",
            "return redis.call(KEYS[1], KEYS[1])",
            "return redis.call(unpack(ARGV))",
            "return redis.call('del', KEYS[1], unpack(ARGV))",
            "return redis.call('mset', KEYS[1], unpack(ARGV))",
            "return redis.call('rename', KEYS[1], ARGV[1])",
            "return redis.call('object', ARGV[1], KEYS[1])",
            "return redis.call('sintercard', ARGV[1], KEYS[1], ARGV[2])",
            "return redis.call('flushall')",
            "return redis.call('scan', 0)",
            "return redis.call('keys', KEYS[1])",
            "return redis.call('select', 1)",
            "KEYS[1] = 'x' return redis.call('get', KEYS[1])",
            "local k = KEYS k[1] = 'x' return redis.call('get', KEYS[1])",
            "local k = ARGV[1] and KEYS or {} k[1] = 'x' return redis.call('get', KEYS[1])",
            "local t = {KEYS} t[1][1] = 'x' return redis.call('get', KEYS[1])",
            "table.insert(KEYS, 1, 'x') return redis.call('get', KEYS[1])",
            "local function f() return KEYS end f()[1] = 'x' return redis.call('get', KEYS[1])",
            "local _, k = ipairs(KEYS) k[1] = 'x' return redis.call('get', KEYS[1])",
            "for _ in function(k) k[1] = 'x' end, KEYS do end return redis.call('get', KEYS[1])",
            "local _ = setmetatable({}, {__add = function(_, k) k[1] = 'x' end}) + KEYS",
            "local _ = setmetatable({}, {__index = function(_, k) k[1] = 'x' end})[KEYS]",
            "for key in pairs(KEYS) do redis.call('get', key) end",
            "local ipairs = pairs for _, key in ipairs(ARGV) do redis.call('get', key) end",
            "local KEYS = ARGV return redis.call('get', KEYS[1])",
            "local k = KEYS[1] if ARGV[1] then k = 'x' end return redis.call('get', k)",
            "local k = KEYS[1] for _ = 1, 2 do redis.call('get', k) k = 'x' end",
            "local k = KEYS[1] local function f() k = 'x' end f() return redis.call('get', k)",
            "local k = KEYS[1] local function f() return function() k = 'x' end end
             f()() return redis.call('get', k)",
            "local k = KEYS[1] local function f() redis.call('get', k) end k = 'x' f()",
            "local k local function f() k = 'x' end k = KEYS[1] f() redis.call('get', k)",
            "local c local function f() c('get', 'x') end c = redis.call f()",
            "return pcall(redis.call, 'get', 'x')",
            "return redis[ARGV[1]]('get', 'x')",
            "for _, f in pairs(redis) do pcall(f, 'get', 'x') end",
            "return _G.redis.call('get', 'x')",
            "return loadstring(ARGV[1])()",
            "local c = ARGV[1] and redis.call or type return c('get', 'x')",
        ] {
            assert!(!is_proved(body), "{body}");
        }
    }
}
