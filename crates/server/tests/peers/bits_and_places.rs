//! Templates for bitmaps, HyperLogLogs, geo commands and SORT.

use crate::grammar::Family;

pub(crate) const BITMAPS: Family = &[
    "SETBIT $key $bit-offset $bit",
    "SETBIT $key $bit-offset $bit",
    "GETBIT $key $bit-offset",
    "BITCOUNT $key $bit-span?",
    "BITPOS $key $bit $bit-span?",
    "BITPOS $key $bit $index",
    "BITOP $bit-operation $key $key+",
    "BITOP NOT $key $key",
    "BITFIELD $key $field-step+",
    "BITFIELD $key $field-step+",
    "BITFIELD_RO $key $field-read+ $field-step?",
    "SET $key $value $expiry?",
    "$any-type-command",
];

/// Apart from the others, because Redis tells nobody of a string that only failed writes have grown.
pub(crate) const FAILED_FIELDS: Family = &["BITFIELD $key OVERFLOW FAIL $field-step+"];

pub(crate) const SKETCHES: Family = &[
    "PFADD $key $element+",
    "PFADD $key $draws+",
    "PFADD $key $many-draws",
    "PFCOUNT $key",
    "PFCOUNT $key+",
    "PFMERGE $key $key? $key?",
    "PFDEBUG $sketch-view $key",
    "GET $key",
    "DEL $key",
    "$rare-sketch-command",
];

/// Apart from the others, because a replica has its own settings.
pub(crate) const SPARSE_LIMITS: Family =
    &["CONFIG SET hll-sparse-max-bytes $sparse-limit", "PFADD $key $draws"];

pub(crate) const PLACES: Family = &[
    "GEOADD $place-key $located+ $located+",
    "GEOADD $place-key $add-option? $located+",
    "GEOPOS $place-key $place+",
    "GEOHASH $place-key $place+",
    "GEODIST $place-key $place $place $length-unit?",
    "GEOSEARCH $place-key $origin $outline $search-option+",
    "GEOSEARCH $place-key $outline $origin $search-option?",
    "GEOSEARCHSTORE $key $place-key $origin $outline $search-option?",
    "$by-radius $place-key $point $radius $length-unit $search-option? $radius-store?",
    "$by-member $place-key $place $radius $length-unit $search-option? $radius-store?",
    "$rare-place-command",
];

/// Apart from the others, because Redis spells a few of these scores with other digits.
pub(crate) const STORED_DISTANCES: Family = &[
    "GEOSEARCHSTORE distances $place-key $origin $outline $search-option? STOREDIST",
    "GEORADIUS $place-key $point $radius $length-unit STOREDIST distances",
    "ZRANGE distances 0 -1 WITHSCORES",
];

/// A set has no order to break ties by, so only a list is sorted by the text of other keys.
pub(crate) const SORTS: Family = &[
    "RPUSH {t}1 $sorted+",
    "SADD a $sorted+",
    "ZADD b #0..3 $sorted",
    "SET $weight-key $weight-value",
    "HSET $weight-key f $weight-value",
    "DEL $weight-key",
    "$sort-command $sorted-key $sort-option? $sort-option+",
    "$sort-command $sorted-key BY $sort-pattern $direction? $sort-window? $sort-get?",
    "$sort-command {t}1 BY $sort-pattern ALPHA $direction? $sort-get?",
    "SORT $ordered-key BY nosort $sort-option+",
    "SORT a BY nosort $sort-option? STORE c",
    "$rare-sort-command",
];

pub(crate) fn alternatives(rule: &str) -> Option<&'static [&'static str]> {
    Some(match rule {
        "bit" => &["0", "1", "0", "1", "1", "#-1..2"],
        "bit-offset" => &["#0..70", "#-1..600", "#0..9000", "#130000..132000", "4294967296"],
        "bit-span" => &["$index $index", "$index $index BIT", "$index $index byte"],
        "bit-operation" => &["AND", "OR", "xor"],
        "field-type" => &["u1", "i1", "u4", "i5", "u8", "i8", "i32", "u63", "i63", "i64", "u64"],
        "field-offset" => &["#0..70", "#0..70", "\"#0\"", "\"#3\"", "$bit-offset"],
        "field-read" => &["GET $field-type $field-offset"],
        "field-step" => &[
            "$field-read",
            "SET $field-type $field-offset $integer",
            "INCRBY $field-type $field-offset $integer",
            "OVERFLOW SAT $field-step",
            "overflow wrap",
        ],
        "draws" => &["#0..99999 #0..99999 #0..99999 %1..30"],
        "many-draws" => &["$draws+ $draws+ $draws+ $draws+ $draws+ $draws+ $draws+ $draws+"],
        "sketch-view" => &["ENCODING", "decode"],
        "sparse-limit" => &["0", "100", "3000", "3000", "20000"],
        "rare-sketch-command" => &[
            "PFADD $key $many-draws+ $many-draws+ $many-draws+",
            "PFDEBUG TODENSE $key",
            "SET $key $common",
            "EXPIREAT $key $unix-seconds",
        ],
        "place-key" => &["a", "a", "b", "{t}1", "$key"],
        "place" => &["%1..1", "%1..2", "%1..4", "#0..9"],
        // Fractions keep two members from being equally far away, which Redis orders at whim.
        "point" => &[
            "#-179..179.#0..999999 #-84..84.#0..999999",
            "#9..10.#0..999999 #49..50.#0..999999",
            "10.00#0..999999 50.00#0..999999",
            "179.#0..999999 #79..84.#0..999999",
            "-179.#0..999999 #79..84.#0..999999",
            "#-9..9.#0..999999 #-84..-60.#0..999999",
        ],
        "located" => &["$point $place"],
        "length-unit" => &["m", "km", "KM", "mi", "ft"],
        "radius" => &["#-1..20", "#0..900", "#0..30000", "#0..9999999", "0.#0..99"],
        "origin" => &["FROMMEMBER $place", "FROMLONLAT $point", "FROMLONLAT $point"],
        "outline" => &["BYRADIUS $radius $length-unit", "BYBOX $radius $radius $length-unit"],
        "search-option" => {
            &["$direction", "COUNT #0..9", "COUNT #1..9 ANY", "WITHDIST", "WITHCOORD", "WITHHASH"]
        }
        "by-radius" => &["GEORADIUS", "GEORADIUS", "GEORADIUS_RO"],
        "by-member" => &["GEORADIUSBYMEMBER", "GEORADIUSBYMEMBER", "GEORADIUSBYMEMBER_RO"],
        "radius-store" => &["STORE c", "STORE user:1"],
        "rare-place-command" => &[
            "GEOADD $place-key #-181..181 #-86..86 edge",
            "GEOSEARCH $place-key FROMLONLAT 180 85.05112878 $outline",
            "OBJECT ENCODING $key",
            "SET c x",
        ],
        "direction" => &["ASC", "DESC", "desc"],
        "sorted" => &["#0..9", "#0..9", "#-99..99", "#0..3.0", "$fraction"],
        "sorted-key" => &["$ordered-key", "$ordered-key", "a", "a", "none", "w:1"],
        "ordered-key" => &["{t}1", "b"],
        "weight-key" => &["w:#0..9", "{t}w#0..9"],
        "weight-value" => &["#-3..3", "#-3..3", "#-99..99", "$fraction"],
        "sort-command" => &["SORT", "SORT", "SORT_RO"],
        "sort-pattern" => &["w:*", "w:*->f", "{t}w*", "{t}w*->f"],
        "sort-get" => &["GET $sort-pattern", "GET \"#\"", "GET $sort-pattern GET fixed"],
        "sort-window" => &["LIMIT #-1..9 #-1..9", "LIMIT #0..99 #0..99"],
        "sort-option" => &["$direction", "ALPHA", "$sort-window", "$sort-get", "STORE c"],
        "rare-sort-command" => &[
            "DEL $sorted-key",
            "LRANGE c 0 -1",
            "LRANGE c 0 -1",
            "OBJECT ENCODING c",
            "RPUSH {t}1 $sorted+ $sorted+ $sorted+ $sorted+",
            "SET w:9 heavy",
        ],
        _ => return None,
    })
}
