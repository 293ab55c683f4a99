use super::*;

fn json(text: &str) -> Value {
    text.parse().unwrap()
}

#[test]
fn json_is_accepted_exactly_where_serde_json_accepts_it() {
    let pieces = [
        "{", "}", "[", "]", ",", ":", "\"a\"", "\"", "\\", "\\u00e9", "\\ud83d", "\\ude00", "1",
        "0", "-", ".", "e", "+", "true", "null", " ", "é", "\n", "'",
    ];
    let mut rng = fastrand::Rng::with_seed(1);
    let mut accepted = 0;
    for _ in 0..50_000 {
        let text: String =
            (0..rng.usize(1..6)).map(|_| pieces[rng.usize(..pieces.len())]).collect();
        let theirs = serde_json::from_str::<serde_json::Value>(&text).ok();
        let ours = text.parse::<Value>().ok().map(|value| value.to().unwrap());
        assert_eq!(ours, theirs, "{text}");
        accepted += usize::from(ours.is_some());
    }
    assert!(accepted > 1000);
}

#[test]
fn numbers_compare_by_exact_value() {
    let ascending = [
        "-1e30",
        "-2",
        "-1.5",
        "0",
        "1e-30",
        "0.1",
        "0.10000000000000000000001",
        "0.1000000000000000000001",
        "0.10000000000000001",
        "9",
        "10",
    ];
    let numbers = ascending.map(|text| Number::parse(text).unwrap());
    assert!(numbers.windows(2).all(|pair| pair[0] < pair[1]));
    for (a, b) in [("0", "-0.0"), ("100", "1e2"), ("0.050", "5E-2"), ("-12.30", "-123e-1")] {
        let (a, b) = (Number::parse(a).unwrap(), Number::parse(b).unwrap());
        assert_eq!((&a, a.scientific()), (&b, b.scientific()));
    }
    for (text, canonical) in [
        ("-0.00", "0.0e0"),
        ("-120", "-0.120e3"),
        ("0.0012345678901234567890010", "0.12345678901234567890010e-2"),
        ("1000000000000000000000100", "0.100000000000000000000010e25"),
    ] {
        assert_eq!(Number::parse(text).unwrap().scientific().canonical(), canonical);
    }
}

#[test]
fn large_numbers_survive_serde() {
    let value = json("[340282366920938463463374607431768211455, 0.1000000000000000000001, -0]");
    assert_eq!(Value::admit("it", &value, 100).unwrap().to_json(), value.to_json());
    assert_eq!(Value::admit("it", &u128::MAX, 100).unwrap().to::<u128>().unwrap(), u128::MAX);
}

#[test]
fn results_in_strings_are_read_in_their_format() {
    let expected = json(r#"{"a": [1.10, null, true], "b": "it's\né", "7": "007"}"#);
    for (format, text) in [
        (Format::Python, r#"{'a': (1.10, None, True,), 'b': 'it\'s\n\xe9', 7: "007"}"#),
        (Format::Yaml, "\u{feff}a:\r\n- 1.10\r\n- ~\r\n- true\r\nb: \"it's\\né\"\r\n7: 007\r\n"),
        (Format::Yaml, "a: [1.10, null, &t true]\nb: |-\n  it's\n  é\n7: !!str 007"),
    ] {
        assert_eq!(Value::read(text, format).unwrap(), expected, "{text}");
    }
}

#[test]
fn half_a_surrogate_pair_is_read_as_a_lost_character() {
    for (text, read) in [
        (r#""cut \ud83d""#, "cut \u{fffd}"),
        (r#""\ude00 on""#, "\u{fffd} on"),
        (r#""\ud83d\u2026\ud83d\n""#, "\u{fffd}…\u{fffd}\n"),
        (r#""\ud83d\ud83d\ude00\ude00""#, "\u{fffd}😀\u{fffd}"),
    ] {
        for format in [Format::Json, Format::Python] {
            assert_eq!(Value::read(text, format).unwrap(), Value::from(read), "{text}");
        }
    }
}

#[test]
fn a_request_may_hold_half_a_surrogate_pair_only_in_its_body() {
    let request = json(r#"{"body": {"notes": ["cut \ud83d"]}}"#);
    assert_eq!(request["body"].to_json(), "{\"notes\":[\"cut \u{fffd}\"]}");
    assert!(r#"{"body": "", "tenant": "\ud83d"}"#.parse::<Value>().is_err());
}

#[test]
fn yaml_is_read_as_its_usual_writers_mean_it() {
    for (text, read) in [
        ("a: 1\n---\n", r#"{"a":1}"#),
        ("---\n# none\n---\na: 1\n...\n---\n# end\n---", r#"{"a":1}"#),
        ("---\n", "null"),
        ("- &b {x: 1, y: 2}\n- {x: 3, <<: *b}", r#"[{"x":1,"y":2},{"x":3,"y":2}]"#),
        ("<<: [{x: 1}, {<<: {z: 4}, x: 2, y: 2}]\ny: ~", r#"{"x":1,"y":null,"z":4}"#),
        ("'<<': {x: 1}", r#"{"<<":{"x":1}}"#),
        ("<<: [{x: 1}, <<]", r#"{"<<":[{"x":1},"<<"]}"#),
        (
            "[1234e56, 12E3, 1234, 1.0e+56, 1e+06, 1e-7]",
            r#"["1234e56","12E3",1234,1.0e+56,1e+06,1e-7]"#,
        ),
    ] {
        assert_eq!(Value::read(text, Format::Yaml).unwrap().to_json(), read, "{text}");
    }
}

#[test]
fn ambiguous_or_explosive_results_do_not_parse() {
    let bomb = (1..30).fold("a0: &a0 [x, x]\n".to_owned(), |text, n| {
        format!("{text}a{n}: &a{n} [*a{m}, *a{m}]\n", m = n - 1)
    });
    for (format, text) in [
        (Format::Json, r#"{"id": 1, "id": 2}"#),
        (Format::Python, "{'id': 1, 'id': 2}"),
        (Format::Python, "__import__('os')"),
        (Format::Yaml, "id: 1\nid: 2"),
        (Format::Yaml, "id: 1\n---\nid: 2"),
        (Format::Yaml, "id: 1\0\nnote: hidden"),
        (Format::Yaml, "id: 1\n---\n---\nid: 2"),
        (Format::Yaml, "<<: {id: 1}\n<<: {id: 2}"),
        (Format::Json, r#"{"\ud83d": 1, "\ud83e": 2}"#),
        (Format::Json, r#""\ud83d\u12""#),
        (Format::Python, r"'\U00110000'"),
        (Format::Yaml, "&a [*a]"),
        (Format::Yaml, &bomb),
        (Format::Yaml, &"- ".repeat(100_000)),
        (Format::Python, &"(".repeat(100_000)),
    ] {
        assert!(Value::read(text, format).is_err(), "{text:.40}");
    }
}

#[test]
fn printed_text_holds_no_control_code_and_reads_back() {
    let value = Value::from("a\u{1b}[2J\u{9b}\n\u{2028}\u{202e}\"\\日本");
    assert_eq!(value.to_string(), r#""a\u001b[2J\u009b\n\u2028\u202e\"\\日本""#);
    assert_eq!(json(&value.to_string()), value);
}

#[test]
fn a_dot_in_a_key_is_not_a_step() {
    let value = json(r#"{"a.b": 1, "a": {"b": 2}, "list": [3]}"#);
    let get = |path| Path::parse(path).unwrap().get(&value).map(Value::to_json);
    assert_eq!(get("a.b").unwrap(), "2");
    assert_eq!(get("a\\.b").unwrap(), "1");
    assert_eq!(get("list.0").unwrap(), "3");
    assert_eq!(get("list.00"), None);
    assert!(!Path::parse("a.b").unwrap().covers(&[Step::Key("a.b")]));
}

#[test]
fn a_mass_of_small_values_is_refused_before_it_fills_memory() {
    let fits = |text: &str, format, spare| {
        let mut room = Room::WHOLE;
        room.take(limits::VALUE_MEMORY - spare).unwrap();
        Value::read_within(text, format, &mut room).map(drop).map_err(|refusal| refusal.code())
    };
    let objects = format!("[{}0]", r#"{"a": 1}, "#.repeat(1000));
    for (format, enough) in
        [(Format::Json, 800_000), (Format::Python, 800_000), (Format::Yaml, 2_800_000)]
    {
        assert_eq!(fits(&objects, format, enough), Ok(()));
        assert_eq!(fits(&objects, format, 700_000), Err(RefusalCode::TooLarge));
    }
    let brackets = format!("[{}0]", "{a},".repeat(200_000));
    assert_eq!(fits(&brackets, Format::Yaml, limits::VALUE_MEMORY), Err(RefusalCode::TooLarge));
}
