//! Templates for hashes and sets. The thresholds move, so that every encoding and change occurs.

use crate::grammar::Family;

pub(crate) const HASHES: Family = &[
    "HSET $key $field-and-value+",
    "HSET $key $field-and-value+",
    "HMSET $key $field-and-value",
    "HSETNX $key $field-and-value",
    "HGET $key $field",
    "HMGET $key $field+",
    "HEXISTS $key $field",
    "HSTRLEN $key $field",
    "HLEN $key",
    "HGETALL $key",
    "HKEYS $key",
    "HVALS $key",
    "HDEL $key $field+",
    "HGETDEL $key $fields",
    "HINCRBY $key $field $integer",
    "HINCRBYFLOAT $key $field $float",
    "HSCAN $key 0 COUNT 100000 MATCH $pattern NOVALUES?",
    "OBJECT ENCODING $key",
    "$rare-hash-command",
    "$any-type-command",
];

pub(crate) const FIELD_EXPIRY: Family = &[
    "HSET $key $field-and-value+",
    "HEXPIRE $key $seconds $expire-flag? $fields",
    "HPEXPIRE $key $milliseconds $fields $expire-flag?",
    "HEXPIREAT $key $unix-seconds $expire-flag? $expire-flag? $fields",
    "HPEXPIREAT $key $unix-milliseconds $expire-flag? $fields",
    "HPERSIST $key $fields",
    "HTTL $key $fields",
    "HPTTL $key $fields",
    "HEXPIRETIME $key $fields",
    "HPEXPIRETIME $key $fields",
    "HGETEX $key $getex-option? $fields",
    "HGETEX $key $fields $getex-option? $getex-option?",
    "HSETEX $key $field-presence? $expiry? $fields-and-values",
    "HSETEX $key $fields-and-values $expiry? $field-presence?",
];

pub(crate) const SETS: Family = &[
    "SADD $key $element+",
    "SADD $key $small-integer+",
    "SADD $key $small-integer+",
    "SREM $key $element+",
    "SMOVE $key $key $element",
    "SISMEMBER $key $element",
    "SMISMEMBER $key $element+",
    "SCARD $key",
    "SMEMBERS $key",
    "SSCAN $key 0 COUNT 100000 MATCH $pattern",
    "$set-operation $key+",
    "$set-store $key $key+",
    "SINTERCARD $counted-sets $cardinality-limit?",
    "OBJECT ENCODING $key",
    "OBJECT ENCODING $key",
    "$rare-set-command",
    "$any-type-command",
];

pub(crate) fn alternatives(rule: &str) -> Option<&'static [&'static str]> {
    Some(match rule {
        "field" => &["a", "b", "c", "ab", "#0..3", "$element"],
        "element" => &["$small-integer", "$small-integer", "%0..2", "%0..2", "$odd-element"],
        "small-integer" => &["#-2..9", "#-2..9", "#-200..200"],
        "odd-element" => &["$integer", "$odd-integer", "<64*e>", "<65*e>", "<300*e>", "$large"],
        "field-and-value" => &["$field $element"],
        "fields" => &["FIELDS 1 $field", "FIELDS 3 $field $field $field", "fields #0..2 $field"],
        "fields-and-values" => {
            &["FIELDS 1 $field-and-value", "FIELDS 2 $field-and-value $field-and-value"]
        }
        "field-presence" => &["FNX", "FXX"],
        "set-operation" => &["SINTER", "SUNION", "SDIFF"],
        "set-store" => &["SINTERSTORE", "SUNIONSTORE", "SDIFFSTORE"],
        "counted-sets" => &["1 $key", "2 $key $key", "#0..3 $key $key"],
        "cardinality-limit" => &["LIMIT #-1..3"],
        // An even number of words, from about ten to a few hundred.
        "crowd" => &["$dozens+"],
        "dozens" => &["$octet+ $octet+ $octet+ $octet+"],
        "octet" => &["%3..5 %3..5 %3..5 %3..5 #0..999 #0..999 #0..999 #0..999"],
        "integer-crowd" => &["$integer-dozens+ $integer-dozens+"],
        "integer-dozens" => &["$integer-octet+ $integer-octet+ $integer-octet+ $integer-octet+"],
        "integer-octet" => &["#0..999 #0..999 #0..999 #0..999 #0..999 #0..999 #0..999 #0..99999"],
        // Redis measures HSETEX's trailing options as if they were fields, so these stay above them.
        "entries-limit" => &["#4..8", "128", "512", "512"],
        "value-limit" => &["#19..21", "64", "64", "100000"],
        "rare-hash-command" => &[
            "HSET $key $crowd",
            "HDEL $key $crowd",
            "CONFIG SET hash-max-listpack-entries $entries-limit",
            "CONFIG SET hash-max-listpack-value $value-limit",
        ],
        "rare-set-command" => &[
            "SADD $key $crowd",
            "SADD $key $integer-crowd",
            "SREM $key $integer-crowd",
            // With the limits the other way round, Redis encodes a union by its order of members.
            "CONFIG SET set-max-intset-entries #4..8 set-max-listpack-entries #0..4",
            "CONFIG SET set-max-intset-entries 512 set-max-listpack-entries $entries-limit",
            "CONFIG SET set-max-listpack-value $value-limit",
        ],
        "any-type-command" => &[
            "DEL $key+",
            "DEL $key+",
            "SET $key 1",
            "TYPE $key",
            "RENAME $key $key",
            "COPY $key $key REPLACE",
            "MOVE $key $database",
            "EXPIREAT $key $unix-seconds",
            "EXPIRETIME $key",
        ],
        _ => return None,
    })
}
