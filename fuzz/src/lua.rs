//! The Lua codecs. The first byte picks one.

use crate::server::with_server;

/// What a decoder accepts is encoded and decoded again. For `struct`, a line feed ends the format.
const SCRIPTS: [&str; 4] = [
    "local ok, value = pcall(cjson.decode, ARGV[1])
     if ok then ok, value = pcall(cjson.encode, value) end
     return ok and cjson.encode(cjson.decode(value))",
    "local ok, value = pcall(cmsgpack.unpack, ARGV[1])
     pcall(cmsgpack.unpack_limit, ARGV[1], 2, #ARGV[1] % 5)
     pcall(cjson.encode, value)
     return ok and {pcall(cmsgpack.unpack, cmsgpack.pack(value))}",
    "local format, data = string.match(ARGV[1], '([^\\n]*)\\n?(.*)')
     pcall(struct.size, format)
     pcall(function() struct.pack(format, struct.unpack(format, data)) end)",
    "local ok, values = pcall(cjson.decode, ARGV[1])
     pcall(function() struct.pack(unpack(values)) end)
     pcall(function() struct.unpack(unpack(values)) end)
     pcall(function() bit[values[1]](unpack(values, 2)) end)",
];

pub(crate) fn run(input: &[u8]) {
    let [choice, data @ ..] = input else { return };
    let script = SCRIPTS[usize::from(*choice) % SCRIPTS.len()].as_bytes();
    let reply = with_server(|server| server.call(&[b"EVAL", script, b"0", data]));
    let reply = reply.expect("it is answered");
    assert!(reply.as_error().is_none_or(|error| !error.contains("user_script")), "{reply:?}");
}

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    let seeds: [&[u8]; 6] = [
        b"\x00{\"a\":[1,-2.5e3,true,null,\"\\u00e9\\ud83d\\ude00\\n\"],\"b\":{}}",
        b"\x01\x82\xa1a\x93\x01\xcb\x40\x09\x21\xfb\x54\x44\x2d\x18\xc3\xa1b\xd1\xff\x00",
        b"\x01\xdc\x00\x02\xda\x00\x01x\xde\x00\x01\x01\xc0",
        b"\x02>!4bHi3c2sdx<L\n0123456789ab\x000123456789abcdefghijklmnop",
        b"\x03[\"<Bc0sf\", 2, \"ab\", \"cd\", 1.5]",
        b"\x03[\"tohex\", 255, -4]",
    ];
    seeds.map(Vec::from).into()
}
