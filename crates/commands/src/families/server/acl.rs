//! ACL: managing users.

use ring::rand::{SecureRandom, SystemRandom};

use super::help;
use crate::Table;
use crate::acl::{DEFAULT_USER, Selector, hexadecimal};
use crate::command::Handler;
use crate::error::quoted;
use crate::families::rows::ON_ALL_NODES;
use crate::prelude::*;

const fn admin(name: &'static str, arity: i32, handler: Handler) -> Command {
    Command::new(name, arity, handler).session().with(Flags::ADMIN)
}

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    Command::parent("acl").doc("6.0.0", "", "Manages users and their rights."),
    admin("acl|setuser", -3, setuser).tips(ON_ALL_NODES)
        .doc("6.0.0", "username [rule...]", "Makes or changes a user, by all of the rules or none."),
    admin("acl|getuser", 3, getuser)
        .doc("6.0.0", "username", "Describes a user."),
    admin("acl|deluser", -3, deluser).tips(ON_ALL_NODES)
        .doc("6.0.0", "username...", "Removes users, and closes their connections."),
    admin("acl|list", 2, list)
        .doc("6.0.0", "", "Gives the rules that would make each user."),
    admin("acl|users", 2, users)
        .doc("6.0.0", "", "Lists the users' names."),
    admin("acl|dryrun", -4, dryrun)
        .doc("7.0.0", "username command [argument...]", "Says whether a user may run a command."),
    admin("acl|log", -2, log)
        .doc("6.0.0", "[count | RESET]", "Lists the latest refusals, or forgets them."),
    admin("acl|load", 2, load)
        .doc("6.0.0", "", "Replaces the users with those of the ACL file."),
    admin("acl|save", 2, save).tips(ON_ALL_NODES)
        .doc("6.0.0", "", "Writes the users to the ACL file."),
    Command::new("acl|whoami", 2, whoami).session()
        .doc("6.0.0", "", "Names this connection's user."),
    Command::new("acl|cat", -2, cat).session()
        .doc("6.0.0", "[category]", "Lists the categories, or the commands in one."),
    Command::new("acl|genpass", -2, genpass).session()
        .doc("6.0.0", "[bits]", "Makes a random password, of 256 bits unless told otherwise."),
    help("acl|help"),
];

fn setuser(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let rules: Vec<_> = args.skip(1).iter().collect();
    let change = cx.server.acl.set_user(args.at(0), &rules, cx.settings).map_err(Error::worded)?;
    cx.apply_to_clients(&[change]);
    reply.ok();
    Ok(())
}

fn getuser(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let Some(user) = cx.server.acl.find(args.at(0)) else {
        reply.null();
        return Ok(());
    };
    reply.map(6);
    reply.bulk("flags");
    reply.set(user.flags().len());
    user.flags().iter().for_each(|flag| reply.bulk(flag));
    reply.bulk("passwords");
    reply_texts(reply, &user.passwords);
    reply_fields(reply, &user.root);
    reply.bulk("selectors");
    reply.array(user.selectors.len());
    for selector in &user.selectors {
        reply.map(3);
        reply_fields(reply, selector);
    }
    Ok(())
}

fn reply_fields(reply: &mut Reply, selector: &Selector) {
    for (name, rules) in selector.fields() {
        reply.bulk(name);
        reply.bulk(rules);
    }
}

fn reply_texts(reply: &mut Reply, texts: impl IntoIterator<Item: AsRef<[u8]>>) {
    let start = reply.mark();
    let count = texts.into_iter().map(|text| reply.bulk(text)).count();
    reply.array_since(start, count);
}

fn deluser(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    if args.iter().any(|name| name == DEFAULT_USER.as_bytes()) {
        return Err(Error::Plain("The 'default' user cannot be removed"));
    }
    let changes: Vec<_> = args.iter().filter_map(|name| cx.server.acl.delete_user(name)).collect();
    cx.apply_to_clients(&changes);
    reply.count(changes.len());
    Ok(())
}

fn list(cx: &mut Context, _: &Args, reply: &mut Reply) -> Result {
    reply_texts(reply, cx.server.acl.users().iter().map(|user| user.describe()));
    Ok(())
}

fn users(cx: &mut Context, _: &Args, reply: &mut Reply) -> Result {
    reply_texts(reply, cx.server.acl.users().iter().map(|user| user.name.as_bytes()));
    Ok(())
}

fn dryrun(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    let not_found = |what, name| Error::Worded(format!("{what} '{}' not found", quoted(name)));
    let user = cx.server.acl.find(args.at(0)).ok_or_else(|| not_found("User", args.at(0)))?;
    let request = args.skip(1);
    let command =
        Table::get().named_by(&request).ok_or_else(|| not_found("Command", args.at(1)))?;
    if !command.accepts(request.len()) {
        return Err(Error::Arity(command.name));
    }
    let args = request.skip(command.name_len.into());
    match user.denial(command, &args) {
        Some(denial) => reply.bulk(denial.explain(&user, command, Some(&args))),
        None => reply.ok(),
    }
    Ok(())
}

fn log(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    cx.allow_at_most(1, args)?;
    if args.get(0).is_some_and(|word| word.eq_ignore_ascii_case(b"reset")) {
        cx.server.acl.log().clear();
        reply.ok();
    } else {
        let count = if args.is_empty() { 10 } else { args.integer(0)?.max(0) };
        cx.server.acl.log().write(count as usize, cx.now, reply);
    }
    Ok(())
}

fn load(cx: &mut Context, _: &Args, reply: &mut Reply) -> Result {
    let changes = cx.server.load_users().map_err(Error::worded)?;
    cx.apply_to_clients(&changes);
    reply.ok();
    Ok(())
}

fn save(cx: &mut Context, _: &Args, reply: &mut Reply) -> Result {
    cx.server.save_users().map_err(Error::worded)?;
    reply.ok();
    Ok(())
}

fn whoami(cx: &mut Context, _: &Args, reply: &mut Reply) -> Result {
    reply.bulk(&*cx.session().user.name);
    Ok(())
}

fn cat(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    cx.allow_at_most(1, args)?;
    let Some(name) = args.get(0) else {
        reply_texts(reply, Categories::all().iter_names().map(|(name, _)| name.to_lowercase()));
        return Ok(());
    };
    let unknown = || Error::Worded(format!("Unknown category '{}'", quoted(name)));
    let category = Categories::named(name).ok_or_else(unknown)?;
    reply_texts(reply, Table::get().in_category(category).map(|command| command.name));
    Ok(())
}

fn genpass(cx: &mut Context, args: &Args, reply: &mut Reply) -> Result {
    cx.allow_at_most(1, args)?;
    let bits @ 1..=4096 = (if args.is_empty() { 256 } else { args.integer(0)? }) else {
        return Err(Error::Plain(
            "ACL GENPASS argument must be the number of bits for the output password, a positive \
             number up to 4096",
        ));
    };
    let mut random = vec![0; (bits as usize).div_ceil(8)];
    SystemRandom::new().fill(&mut random).or(Err(Error::NoRandomness))?;
    reply.bulk(&hexadecimal(&random)[..(bits as usize).div_ceil(4)]);
    Ok(())
}
