//! The reader's promises: spellings, places, limits and advice.

use super::*;

fn read(text: &str) -> Node {
    parse(&Source::inline("s.yaml", text)).unwrap_or_else(|error| panic!("{error}"))
}

#[track_caller]
fn refused(text: &str, words: &[&str]) {
    let report = parse(&Source::inline("s.yaml", text)).unwrap_err().to_string();
    assert!(words.iter().all(|word| report.contains(word)), "{words:?} in\n{report}");
}

fn texts(node: &Node) -> Vec<&str> {
    node.items().iter().map(|item| item.scalar("text").unwrap()).collect()
}

#[test]
fn scalars_keep_their_spelling() {
    let long = "1234567890".repeat(4);
    let spellings = ["1.10", "1e-3", "010", "no", "True", "12:30:00", "0x1F", "null", "~", ".inf", &long, &long[..30]];
    assert_eq!(texts(&read(&format!("[{}]", spellings.join(", ")))), spellings);
}

#[test]
fn nothing_differs_from_empty_text() {
    let root = read("\u{feff}a:\r\nb: ''\r\n");
    assert!(matches!(root.get("a").unwrap().kind, Kind::Empty));
    assert_eq!(texts(root.get("b").unwrap()), [""]);
    assert!(matches!(read("# only a comment\n").kind, Kind::Empty));
}

#[test]
fn own_keys_beat_merged_ones_and_earlier_merges_beat_later() {
    let root = read("a: &a {x: 1.0, y: 2}\nb: &b {y: 3, z: 4}\nc: {<<: [*a, *b], z: 5}");
    let entries = root.get("c").unwrap().entries("a mapping").unwrap();
    let pairs: Vec<_> = entries.iter().map(|entry| (entry.key.as_str(), texts(&entry.value)[0])).collect();
    assert_eq!(pairs, [("x", "1.0"), ("y", "2"), ("z", "5")]);
}

#[test]
fn an_error_points_inside_a_scalar_of_any_style() {
    for (text, place) in [
        ("é: a HERE", "1:6"),
        ("é: 'it''s HERE'", "1:11"),
        ("é: \"\\\"\\n\\u00e9 HERE\"", "1:16"),
        ("é: &name |  # comment\n  one\n\n    two HERE\n", "4:9"),
        ("é: >-\n  one\n  HERE two\n", "3:3"),
        ("é: one\n  two HERE", "2:7"),
        ("x: &x a HERE\né: *x", "1:9"),
    ] {
        let root = read(text);
        let node = root.get("é").unwrap();
        let value = node.scalar("text").unwrap();
        let at = value.find("HERE").unwrap();
        let report = node.site.error_within(value, at..at + 4, "wrong").to_string();
        assert!(report.contains(&format!("s.yaml:{place}\n")) && report.ends_with(" ^^^^"), "{report}");
    }
}

#[test]
fn a_repeated_key_shows_both_places() {
    refused("p:\n  a: 1\n  a: 2\n", &["`a` is repeated", "s.yaml:3:3", "first given here"]);
}

#[test]
fn a_repeated_anchor_is_refused_but_ampersands_in_text_are_not() {
    refused("a: &x 1\nb: &x 2\nc: &y 3\nd: *x\n", &["s.yaml:2:4", "anchor `x` is repeated"]);
    assert_eq!(texts(read("a: &x 1\nb: f(&x, &x) # &x\nc: *x\n").get("c").unwrap()), ["1"]);
}

#[test]
fn usual_slips_get_advice() {
    refused("a: 1\nrun: {{x}} --fast\n", &["s.yaml:2", "starts with `{{` in quotes"]);
    refused("a: 1\nrun: {{x}}\n", &["s.yaml:2:6", "starts with `{{` in quotes"]);
    refused("run: [echo, {{x}}]\n", &["s.yaml:1:13", "in quotes"]);
    refused("run: [echo, --n={{x}}]\n", &["s.yaml:1", "holds `{{` in quotes"]);
    refused("p:\n\ta: 1\n", &["s.yaml:2:1", "not tabs"]);
    refused("run: echo loss: 3\n", &["s.yaml:1:15", "even inside a command"]);
    refused("a: [1, 2\nb: 3\n", &["s.yaml:1:4", "close this bracket"]);
    refused("a: 'open\nb: 3\n", &["s.yaml:1:4", "never closed"]);
    refused("m: \"loss=(\\S+)\"\n", &["s.yaml:1", "single quotes"]);
    refused("run: \"./my prog\" --fast\n", &["s.yaml:1", "whole value in quotes"]);
    refused("run: ! grep x y\n", &["s.yaml:1:6", "tag", "in quotes"]);
    refused("inputs: *.csv\n", &["s.yaml:1", "in quotes"]);
    refused("a: 1\n---\nb: 2\n", &["s.yaml:2:1", "second YAML document"]);
    refused("a: 1\nb: \u{1}\n", &["s.yaml:2:4", "control characters"]);
}

#[test]
fn alias_bombs_and_absurd_nesting_are_refused() {
    let level = |n: usize| format!("a{n}: &a{n} [{}]\n", vec![format!("*a{}", n - 1); 9].join(", "));
    refused(&format!("a0: &a0 x\n{}", (1..12).map(level).collect::<String>()), &["aliases", "limit"]);
    refused(&format!("a: &a {}\nb: [{}]", "x".repeat(1 << 20), "*a, ".repeat(40)), &["aliases", "limit"]);
    refused("a: &a [*a]", &["nested deeper"]);
    refused(&"[".repeat(200_000), &["s.yaml:1", "nested deeper"]);
    refused(&"- ".repeat(200), &["s.yaml:1", "nested deeper"]);
}
