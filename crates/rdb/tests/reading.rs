//! Encodings that no current server writes, and input that none would. The peers tests cover the rest.

use std::io::{BufRead, BufReader, Read};

use potsherd_rdb::{Error, Item, Reader};
use potsherd_store::{Element, Stream, StreamId};

const END: &[u8] = b"\xff\0\0\0\0\0\0\0\0";
const STREAM: &str = "stream 5-0 7=8 6-0 9=9 g/c:5";

/// Each key on a line, with its items.
fn read(source: impl BufRead) -> Result<String, Error> {
    let (mut reader, mut lines) = (Reader::new(source, 1 << 20)?, Vec::new());
    let text = |element: Element| element.text().escape_ascii().to_string();
    while let Some(facts) = reader.next_key()? {
        let (mut words, mut stream) = (vec![facts.kind.name().to_owned()], Stream::default());
        reader.value(|item| {
            words.push(match item {
                Item::String(bytes) => text(Element::Bytes(bytes)),
                Item::Stream(part) => {
                    part.add_to(&mut stream.log, &mut stream.groups).map_err(Error::Damaged)?;
                    return Ok(());
                }
                Item::Element(element) => text(element),
                Item::Scored(it) => format!("{}={}", text(it.member), it.score),
                Item::Field(it) => {
                    format!("{}={}@{}", text(it.name), text(it.value), it.deadline.unwrap_or(0))
                }
            });
            Ok::<_, Error>(())
        })?;
        for entry in stream.log.range(0..stream.log.len()) {
            words.push(format!("{}-{}", entry.id.millis, entry.id.sequence));
            words.extend(entry.fields().map(|(name, it)| format!("{}={}", text(name), text(it))));
        }
        for (name, group) in stream.groups.iter() {
            for pending in stream.groups.pending(&group, StreamId::MIN..=StreamId::MAX) {
                let owner = stream.groups.name_of_owner(&group, &pending).escape_ascii();
                words.push(format!("{}/{owner}:{}", name.escape_ascii(), pending.id.millis));
            }
        }
        lines.push(words.join(" "));
    }
    Ok(lines.join("\n"))
}

fn file(header: &str, code: u8, value: &[u8]) -> Vec<u8> {
    [header.as_bytes(), &[code, 1, b'k'], value, END].concat()
}

fn string(bytes: &[u8]) -> Vec<u8> {
    [&[0x40 | (bytes.len() >> 8) as u8, bytes.len() as u8], bytes].concat()
}

fn ziplist(entries: &[&[u8]]) -> Vec<u8> {
    let (mut body, mut previous) = (Vec::new(), 0u32);
    for entry in entries {
        let start = body.len();
        match previous {
            ..254 => body.push(previous as u8),
            _ => body.extend([254].into_iter().chain(previous.to_le_bytes())),
        }
        body.extend(*entry);
        previous = (body.len() - start) as u32;
    }
    let total = body.len() as u32 + 11;
    let header = [total, total - 1 - previous].map(u32::to_le_bytes).concat();
    string(&[&header[..], &[entries.len() as u8, 0], &body, &[0xff]].concat())
}

fn listpack(count: u16, body: &[u8]) -> Vec<u8> {
    let total = (body.len() as u32 + 7).to_le_bytes();
    string(&[&total[..], &count.to_le_bytes(), body, &[0xff]].concat())
}

/// A node from 5-0 of these small numbers.
fn stream_node(numbers: &[u8]) -> Vec<u8> {
    let body = Vec::from_iter(numbers.iter().flat_map(|number| [*number, 1]));
    [&[1], &*string(&(5u128 << 64).to_be_bytes()), &listpack(0xffff, &body)].concat()
}

/// It has an entry with the node's names, a deleted one, and one with names of its own.
fn stream(has_counters: bool, has_activity: bool, ending: &[u8]) -> Vec<u8> {
    let entries = [2, 1, 1, 7, 0, 2, 0, 0, 8, 4, 3, 0, 1, 8, 4, 0, 1, 0, 1, 9, 9, 6];
    let (id, time) = ((5u128 << 64).to_be_bytes(), [0; 8]);
    let only = |is_there: bool, bytes: &[u8]| if is_there { bytes.to_vec() } else { Vec::new() };
    let counters = [&[2, 6, 0], &*only(has_counters, &[5, 0, 5, 1, 3])].concat();
    let group = [b"\x01\x01g\x05\x00", &*only(has_counters, &[1]), &[1], &id, &time, &[1]].concat();
    let consumer = [b"\x01\x01c", &time[..], &only(has_activity, &time), &[1], &id].concat();
    [stream_node(&entries), counters, group, consumer, ending.into()].concat()
}

fn samples() -> Vec<(Vec<u8>, String)> {
    let redis = |code, value: &[u8]| file("REDIS0012", code, value);
    let long = [b"\x41\x2c", &[b'x'; 300][..]].concat();
    let integers: &[&[u8]] = &[
        b"\xf1",
        b"\xfd",
        b"\xfe\x80",
        b"\xc0\x00\x80",
        b"\xf0\x00\x00\x80",
        b"\xd0\xff\xff\xff\x7f",
        b"\xe0\0\0\0\0\0\0\0\x80",
    ];
    let samples = [
        (redis(0, b"\xc3\x06\x0c\x01ab\xe0\x01\x01"), "string abababababab".to_owned()),
        (redis(0, b"\xc1\x00\x80"), "string -32768".into()),
        (redis(3, b"\x02\x01a\x031.5\x01b\xff"), "zset a=1.5 b=-inf".into()),
        (
            redis(9, &string(b"\x02\x01a\x01\x02b..\x01c\xfe\x01\0\0\0\x00d\xff")),
            "hash a=b@0 c=d@0".into(),
        ),
        (
            redis(10, &ziplist(integers)),
            format!("list 0 12 -128 -32768 -8388608 {} {}", i32::MAX, i64::MIN),
        ),
        (redis(10, &ziplist(&[&long, b"\x80\0\0\0\x01y"])), format!("list {} y", "x".repeat(300))),
        (redis(11, &string(b"\x02\0\0\0\x02\0\0\0\xff\xff\x07\0")), "set -1 7".into()),
        (redis(12, &ziplist(&[b"\x01a", b"\xf3", b"\x01b", b"\x03inf"])), "zset a=2 b=inf".into()),
        (redis(13, &ziplist(&[b"\x01a", b"\xf2"])), "hash a=1@0".into()),
        (
            redis(14, &[&[2], &*ziplist(&[b"\x01a"]), &ziplist(&[b"\x01b"])].concat()),
            "list a b".into(),
        ),
        (
            redis(18, &[b"\x02\x01\x01a\x02", &*listpack(0xffff, b"\xdf\xff\x02")].concat()),
            "list a -1".into(),
        ),
        (
            redis(24, b"\x64\0\0\0\0\0\0\0\x02\x03\x01a\x01b\x00\x01c\x01d"),
            "hash a=b@102 c=d@0".into(),
        ),
        (
            redis(25, &[&[0; 8], &*listpack(3, b"\x81a\x02\x01\x01\x64\x01")].concat()),
            "hash a=1@100".into(),
        ),
        (file("VALKEY080", 22, b"\x01\x01a\x01b\x64\0\0\0\0\0\0\0"), "hash a=b@100".into()),
        (redis(15, &stream(false, false, b"")), STREAM.into()),
        (redis(19, &stream(true, false, b"")), STREAM.into()),
        (
            redis(26, &stream(true, true, b"\x09\x09\x01\x01p\x01\x01i\x05\x00\x01\x00")),
            STREAM.into(),
        ),
        // Slot sizes, and a module's settings with each kind of value.
        (
            [b"REDIS0012\xf4\x01\x02\x03\xf7\x05\x02\x01\x03abcd\x04abcdefgh\x05\x01s\x00", END]
                .concat(),
            String::new(),
        ),
    ];
    samples.into()
}

#[test]
fn each_encoding_reads_the_same_through_any_buffer() {
    for (bytes, expected) in samples() {
        for size in [1, 2, 7, 4096] {
            let stream = [&bytes[..], b"more"].concat();
            let (mut source, mut rest) = (BufReader::with_capacity(size, &stream[..]), Vec::new());
            assert_eq!(read(&mut source).unwrap(), expected);
            source.read_to_end(&mut rest).unwrap();
            assert_eq!(rest, b"more");
        }
    }
}

#[test]
fn a_file_that_is_cut_short_anywhere_is_an_error() {
    for (bytes, expected) in samples() {
        for len in 0..bytes.len() {
            assert!(matches!(read(&bytes[..len]), Err(Error::Truncated)), "{len} of {expected}");
        }
    }
}

#[test]
fn inconsistent_values_are_errors() {
    for (code, value, expected) in [
        (0, b"\xc3\x02\x05\x00a".to_vec(), "compressed"),
        (0, b"\xc3\x02\x03\x20\x00".to_vec(), "compressed"),
        (0, b"\xc3\x02\x80\x00\x0f\x00\x00\x00a".to_vec(), "compressed"),
        (0, b"\x81\xff\xff\xff\xff\xff\xff\xff\xff".to_vec(), "there is room for 1048576"),
        (1, b"\xc0".to_vec(), "a length is invalid"),
        (5, [&b"\x01\x01a"[..], &f64::NAN.to_le_bytes()].concat(), "not a number"),
        (11, string(b"\x03\0\0\0\x01\0\0\0abc"), "intset"),
        (11, string(b"\x02\0\0\0\xff\xff\xff\xffab"), "intset"),
        (13, ziplist(&[b"\x01a"]), "ziplist"),
        (16, listpack(1, b"\x01\x01"), "listpack"),
        (17, listpack(2, b"\x01\x01\x83nan\x04"), "not a number"),
        (20, listpack(2, b"\x01\x01"), "listpack"),
        (20, listpack(1, b"\x01\x02"), "listpack"),
        (20, listpack(1, b"\xf0\xff\xff\xff\xff"), "listpack"),
        (18, b"\x01\x03".to_vec(), "unknown kind"),
        (24, b"\xff\xff\xff\xff\xff\xff\xff\x7f\x01\x09\x01a\x01b".to_vec(), "out of range"),
        (15, stream_node(&[1, 0, 1, 7, 0]), "listpack"),
        (15, stream_node(&[0, 0, 1, 7, 0, 2]), "node is invalid"),
        (15, stream_node(&[0, 1, 1, 7, 0, 2, 0, 0, 8, 4]), "node is invalid"),
        (15, stream_node(&[1, 0, 1, 7, 0, 2, 0, 0, 8, 5]), "node is invalid"),
        (15, stream_node(&[1, 0, 0, 0, 2, 0, 0, 3]), "node is invalid"),
        (15, b"\x01\x01k".to_vec(), "node is invalid"),
        (22, Vec::new(), "type 22"),
    ] {
        let error = read(&file("REDIS0012", code, &value)[..]).unwrap_err().to_string();
        assert!(error.contains(expected), "type {code}: {error}");
    }
}

/// The samples have no checksum, so this reaches every parser. Overflow would panic here too.
#[test]
fn random_damage_gives_an_error_or_other_data_and_never_a_panic() {
    let (mut random, mut errors) = (fastrand::Rng::with_seed(1), 0);
    for (bytes, _) in samples() {
        for _ in 0..3000 {
            let mut damaged = bytes.clone();
            for _ in 0..random.usize(1..4) {
                let byte = [0, 0x7f, 0x80, 0x81, 0xfe, 0xff, random.u8(..)][random.usize(..7)];
                damaged[random.usize(9..bytes.len() - END.len())] = byte;
            }
            errors += usize::from(read(&damaged[..]).is_err());
        }
    }
    assert!(errors > 10_000, "{errors}");
}
