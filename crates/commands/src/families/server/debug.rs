//! DEBUG: the few subcommands that test suites use, and that ask nothing about Redis's insides.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use potsherd_resp::Protocol;
use potsherd_settings::Audience;

use super::saving::check_may_save;
use crate::SaveRequest;
use crate::error::quoted;
use crate::families::keys::object::encoding_name;
use crate::prelude::*;

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    Command::new("debug", -2, debug).anytime().route(Route::ALL_SHARDS)
        .with(Flags::ADMIN).with(Flags::NOSCRIPT).with(Flags::ENDS_BATCH)
        .doc("1.0.0", "subcommand [argument...]", "Aids tests, if `enable-debug-command` allows."),
];

const HELP: [(&str, &str); 8] = [
    ("LOG message", "Writes the message to the log."),
    ("OBJECT key", "Gives a key's encoding, and the size of its value in a snapshot."),
    ("PANIC", "Ends the process, as a fault in a shard would."),
    ("PROTOCOL type", "Replies with a sample of one of RESP3's types."),
    ("RELOAD", "Saves the snapshot file, and loads it."),
    ("SET-ACTIVE-EXPIRE (0 | 1)", "With 0, keys expire only as they are looked up."),
    ("SET-DISABLE-DENY-SCRIPTS (0 | 1)", "With 1, scripts may call DEBUG."),
    ("SLEEP seconds", "Stops every shard for that long."),
];
/// What a payload has beside its value: a type, a version and a checksum.
const PAYLOAD_FRAMING: usize = 11;

/// What DEBUG can turn on and off.
#[derive(Default)]
pub struct Switches {
    rests_expiry: AtomicBool,
    lets_scripts_debug: AtomicBool,
}

impl Switches {
    pub fn samples_expiry(&self) -> bool {
        !self.rests_expiry.load(Relaxed)
    }

    pub(crate) fn lets_scripts_call(&self, command: &Command) -> bool {
        command.name == "debug" && self.lets_scripts_debug.load(Relaxed)
    }
}

fn debug(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    check_allowed(cx)?;
    let switches = &cx.server.switches;
    match (&*args.at(0).to_ascii_uppercase(), args.len() - 1) {
        (b"HELP", 0) => {
            reply.array(2 * HELP.len());
            for (syntax, summary) in HELP {
                reply.status(syntax);
                reply.status(format_args!("    {summary}"));
            }
            return Ok(());
        }
        (b"OBJECT", 1) => return object(cx, args.key(1), reply),
        (b"PANIC", 0) => panic!("DEBUG PANIC was called"),
        (b"PROTOCOL", 1) => return protocol(&args.word(1), reply),
        (b"RELOAD", _) => return reload(cx, args, reply),
        (b"LOG", 1) => tracing::info!(text = ?quoted(args.at(1)), "DEBUG LOG"),
        (b"SET-ACTIVE-EXPIRE", 1) => switches.rests_expiry.store(args.integer(1)? == 0, Relaxed),
        (b"SET-DISABLE-DENY-SCRIPTS", 1) => {
            switches.lets_scripts_debug.store(args.integer(1)? != 0, Relaxed);
        }
        (b"SLEEP", 1) => {
            let seconds = quoted(args.at(1)).parse().or(Err(Error::NotFloat))?;
            std::thread::sleep(Duration::try_from_secs_f64(seconds).unwrap_or_default());
        }
        _ => {
            return Err(Error::Worded(format!(
                "unknown subcommand or wrong number of arguments for '{}'. Try DEBUG HELP.",
                quoted(args.at(0))
            )));
        }
    }
    reply.ok();
    Ok(())
}

fn check_allowed(cx: &Context) -> Result {
    let client = cx.server.client(cx.client.id);
    let is_local = client.is_some_and(|it| it.peer.remote.ip().to_canonical().is_loopback());
    match (cx.settings.enable_debug_command, is_local) {
        (Audience::Everybody, _) | (Audience::Local, true) => Ok(()),
        _ => Err(Error::Plain(
            "DEBUG command not allowed. If the enable-debug-command option is set to \"local\", you \
             can run it from a local connection, otherwise you need to set this option in the \
             configuration file, and then restart the server.",
        )),
    }
}

fn object(cx: &mut Context, key: Key, reply: &mut Reply) -> Result {
    // It also shows a key that has expired, and has yet to be removed.
    let (db, now) = (cx.db, cx.now);
    let (_, entry) =
        cx.shard_of(key).dict(db).and_then(|it| it.find_entry(key)).ok_or(Error::NoSuchKey)?;
    let (encoding, size) =
        (encoding_name(&entry), potsherd_rdb::dump(entry, now).len() - PAYLOAD_FRAMING);
    reply.status(format_args!(
        "Value at:0x0 refcount:1 encoding:{encoding} serializedlength:{size}"
    ));
    Ok(())
}

fn reload(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    if args.len() > 1 {
        return Err(Error::Plain("DEBUG RELOAD takes no options on this server"));
    }
    if cx.settings.replicaof.is_some() {
        return Err(Error::Plain("DEBUG RELOAD is not allowed on a replica"));
    }
    check_may_save(cx)?;
    let client = cx.await_answer(args, reply);
    let client =
        client.ok_or(Error::Plain("DEBUG RELOAD is not allowed in a transaction or a script"))?;
    cx.server.persistence.request(SaveRequest::Reload(client));
    Ok(())
}

/// Client libraries' tests expect these very values.
#[expect(clippy::approx_constant, reason = "it is no attempt at pi")]
fn protocol(kind: &[u8], reply: &mut Reply) -> Result {
    let is_resp3 = reply.protocol() == Protocol::Resp3;
    match kind {
        b"STRING" => reply.bulk("Hello World"),
        b"INTEGER" => reply.count(12345),
        b"DOUBLE" => reply.double(3.141),
        b"BIGNUM" => reply.big_number(b"1234567999999999999999999999999999999"),
        b"NULL" => reply.null(),
        b"TRUE" | b"FALSE" => reply.boolean(kind == b"TRUE"),
        b"VERBATIM" => reply.verbatim("This is a verbatim\nstring"),
        b"ARRAY" | b"SET" => {
            (if kind == b"SET" { Reply::set } else { Reply::array })(reply, 3);
            (0..3).for_each(|number| reply.count(number));
        }
        b"MAP" => {
            reply.map(3);
            for number in 0..3 {
                reply.count(number);
                reply.boolean(number == 1);
            }
        }
        b"ATTRIB" => {
            if is_resp3 {
                reply.attributes(1);
                reply.bulk("key-popularity");
                reply.array(2);
                reply.bulk("key:123");
                reply.count(90);
            }
            reply.bulk("Some real reply following the attribute");
        }
        b"PUSH" if is_resp3 => {
            reply.bulk("Some real reply following the push reply");
            reply.push(2);
            reply.bulk("server-cpu-usage");
            reply.count(42);
        }
        b"PUSH" => return Err(Error::Plain("RESP2 is not supported by this command")),
        _ => {
            return Err(Error::Plain(
                "Wrong protocol type name. Please use one of the following: \
                 string|integer|double|bignum|null|array|set|map|attrib|push|verbatim|true|false",
            ));
        }
    }
    Ok(())
}
