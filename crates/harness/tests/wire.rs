use potsherd_harness::{Error, Value, encode_command, read_reply};

#[test]
fn commands_are_arrays_of_bulk_strings() {
    let mut out = Vec::new();
    encode_command(&mut out, ["SET", "", "a\r\n"]);
    assert_eq!(out, b"*3\r\n$3\r\nSET\r\n$0\r\n\r\n$3\r\na\r\n\r\n");
}

#[test]
fn every_type_is_read_whole_and_no_further() {
    let pair = || vec![(Value::ok(), Value::Integer(1))];
    let cases = [
        ("+OK\r\n", Value::ok()),
        ("-ERR no\r\n", Value::Error("ERR no".into())),
        (":-7\r\n", Value::Integer(-7)),
        ("$2\r\n\r\n\r\n", Value::bulk("\r\n")),
        ("$-1\r\n", Value::NullBulk),
        ("*-1\r\n", Value::NullArray),
        ("_\r\n", Value::Null),
        ("#t\r\n", Value::Boolean(true)),
        (",-inf\r\n", Value::Double(f64::NEG_INFINITY)),
        ("(123\r\n", Value::BigNumber("123".into())),
        ("!3\r\nERR\r\n", Value::BulkError(b"ERR".to_vec())),
        ("=6\r\ntxt:hi\r\n", Value::Verbatim { format: "txt".into(), text: b"hi".to_vec() }),
        ("*2\r\n*0\r\n_\r\n", Value::Array(vec![Value::Array(vec![]), Value::Null])),
        ("~1\r\n_\r\n", Value::Set(vec![Value::Null])),
        (">1\r\n_\r\n", Value::Push(vec![Value::Null])),
        ("%1\r\n+OK\r\n:1\r\n", Value::Map(pair())),
        (
            "|1\r\n+OK\r\n:1\r\n_\r\n",
            Value::Attributed { attributes: pair(), value: Box::new(Value::Null) },
        ),
    ];
    for (wire, value) in cases {
        let followed = format!("{wire}+NEXT\r\n");
        assert_eq!(read_reply(&mut followed.as_bytes()).unwrap(), (value, wire.into()));
        for cut in 0..wire.len() {
            let outcome = read_reply(&mut &wire.as_bytes()[..cut]);
            assert!(matches!(outcome, Err(Error::Closed)), "{wire:?} cut at {cut}: {outcome:?}");
        }
    }
}

#[test]
fn sloppy_replies_are_refused() {
    for wire in
        ["+OK\n", "+a\rb\r\n", "\r\n", ":x\r\n", "$1\r\nab\r\n", "$-2\r\n", "#x\r\n", "?\r\n"]
    {
        let outcome = read_reply(&mut wire.as_bytes());
        assert!(matches!(outcome, Err(Error::Protocol(_))), "{wire:?}: {outcome:?}");
    }
}
