//! A script that is known to compile.

use std::sync::Arc;

use mlua::Value;
use potsherd_resp::Reply;

use crate::machine::Entry;
use crate::pool::{Purpose, with_machine};
use crate::proof::{self, CallSite, Proved};
use crate::{Error, Flags, Host, shebang};

/// A SHA-1 in lower-case hexadecimal.
pub type Digest = [u8; 40];

pub struct Script {
    body: Box<[u8]>,
    /// Where the Lua starts, after any shebang.
    code_start: usize,
    digest: Digest,
    flags: Option<Flags>,
    proved: Proved,
}

/// The inputs of one run.
pub struct Invocation<I> {
    pub keys: I,
    pub arguments: I,
    /// How many bytes the script may allocate.
    pub memory: usize,
}

impl Script {
    /// `is_confined` says whether a command, called in some way, needs only declared keys.
    pub fn compile(body: &[u8], is_confined: fn(&CallSite) -> bool) -> Result<Arc<Self>, Error> {
        let (flags, code_start) = shebang::parse(body)?;
        let bytecode =
            with_machine(Purpose::Scripts, |machine| machine.bytecode(&body[code_start..]))?;
        Ok(Arc::new(Self {
            body: body.into(),
            code_start,
            digest: digest_of(body),
            flags,
            proved: proof::prove_script(&bytecode, is_confined),
        }))
    }

    pub fn body(&self) -> &[u8] {
        &self.body
    }

    pub fn digest(&self) -> &Digest {
        &self.digest
    }

    /// The flags of its shebang, if it has one.
    pub fn flags(&self) -> Option<Flags> {
        self.flags
    }

    /// Whether it is proved to touch no key but those in `KEYS`, whatever its inputs.
    pub fn stays_on_declared_keys(&self) -> bool {
        self.proved.stays_on_declared_keys
    }

    /// Runs it, and writes what it returns. After an error, part of a reply may have been written.
    pub fn run<'a>(
        self: &Arc<Self>,
        invocation: Invocation<impl ExactSizeIterator<Item = &'a [u8]>>,
        host: &mut dyn Host,
        reply: &mut Reply,
    ) -> Result<(), Error> {
        with_machine(Purpose::Scripts, |machine| {
            let code = &self.body[self.code_start..];
            let slot = machine.slot_for(self, |it| it.compile(code).map(Value::Function))?;
            let entry = Entry { slot, index: 0, name: &self.digest, proved: self.proved };
            machine.run(entry, invocation, host, reply)
        })
    }
}

pub fn digest_of(bytes: &[u8]) -> Digest {
    let hex = sha1_smol::Sha1::from(bytes).digest().to_string();
    hex.as_bytes().try_into().expect("a SHA-1 has forty digits")
}
