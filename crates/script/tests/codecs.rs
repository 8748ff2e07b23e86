//! The codecs survive any input, and read back what they write.

use std::ops::ControlFlow;

use potsherd_resp::{Output, Protocol, Reply};
use potsherd_script::{Error, Host, Invocation, Request, Script};
use proptest::collection::vec;
use proptest::prelude::*;

struct NoServer;

impl Host for NoServer {
    fn call(&mut self, _: &Request, reply: &mut Reply) {
        reply.error("ERR no server");
    }

    fn permits(&mut self, _: &Request) -> Result<bool, String> {
        Ok(false)
    }

    fn replicate(&mut self, _: bool) {}

    fn checkpoint(&mut self) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }
}

/// Runs a script that asserts something of its arguments.
fn holds(body: &str, arguments: &[&[u8]]) -> Result<(), Error> {
    let (keys, arguments) = (arguments[..0].iter().copied(), arguments.iter().copied());
    let mut output = Output::default();
    Script::compile(body.as_bytes(), |_| false)?.run(
        Invocation { keys, arguments, memory: 16 << 20 },
        &mut NoServer,
        &mut Reply::new(&mut output, Protocol::Resp2),
    )
}

proptest! {
    #[test]
    fn json_is_decoded_or_refused_with_a_position(
        json in r#"([\[\]{}:, "\\]|\\u[dD0][0-9a-f]{3}|-?[0-9.exn]{1,4}|null|true|"a"){0,16}"#,
    ) {
        let body = "local ok, why = pcall(cjson.decode, ARGV[1])
                    assert(ok or why:find('at character %d+$'), why)";
        holds(body, &[json.as_bytes()])?;
    }

    #[test]
    fn any_string_survives_both_codecs(text in vec(any::<u8>(), 0..300)) {
        let body = "local t = {[ARGV[1]] = {ARGV[1]}}
                    assert(cjson.decode(cjson.encode(t))[ARGV[1]][1] == ARGV[1])
                    assert(cmsgpack.unpack(cmsgpack.pack(t))[ARGV[1]][1] == ARGV[1])";
        holds(body, &[&text])?;
    }

    #[test]
    fn numbers_are_packed_exactly_and_encoded_as_c_prints_them(
        number in prop_oneof![any::<f64>(), -1e6..1e6, any::<i64>().prop_map(|n| (n >> (n & 63)) as f64)],
    ) {
        let body = "local n = struct.unpack('<d', ARGV[1])
                    assert(cmsgpack.unpack(cmsgpack.pack(n)) == n)
                    assert(cjson.encode(n) == string.format('%.14g', n), cjson.encode(n))";
        holds(body, &[&number.to_le_bytes()])?;
    }

    #[test]
    fn bytes_are_unpacked_or_refused(bytes in vec(any::<u8>(), 0..64)) {
        let body = "local ok, why = pcall(cmsgpack.unpack, ARGV[1])
                    assert(ok or why:find('in input') or why:find('table index'), why)";
        holds(body, &[&bytes])?;
    }

    #[test]
    fn a_struct_never_ends_past_its_data(
        format in "([<>!bBhHlLTiIfdxcs ][0-9]{0,2}){0,6}",
        data in vec(any::<u8>(), 0..64),
    ) {
        let body = "local results = {pcall(struct.unpack, ARGV[1], ARGV[2])}
                    assert(not results[1] or results[#results] <= #ARGV[2] + 1)
                    local ok, packed = pcall(struct.pack, ARGV[1], 1, 2, 3, 4, 5, 6)
                    local has_size, size = pcall(struct.size, ARGV[1])
                    assert(not (ok and has_size) or #packed == size)";
        holds(body, &[format.as_bytes(), &data])?;
    }
}
