//! Holds `grammar/spec.schema.json` to the parser.

use std::sync::LazyLock;

use serde_json::Value;
use sweepstake::spec::Overrides;

use crate::fuzz::{SPECS, TABLE};
use crate::try_load;

static SCHEMA: LazyLock<Value> =
    LazyLock::new(|| serde_json::from_str(include_str!("../../grammar/spec.schema.json")).unwrap());

fn parses(text: &str) -> Result<(), String> {
    let loaded = try_load(text, &[("t.csv", TABLE), ("ids.txt", "1")], &Overrides::default());
    loaded.map(drop).map_err(|error| error.to_string())
}

fn validates(text: &str) -> bool {
    let mut document: serde_yaml::Value = serde_yaml::from_str(text).unwrap();
    document.apply_merge().unwrap();
    allows(&SCHEMA, &serde_json::to_value(document).unwrap())
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter()
}

/// The keywords that the schema uses. Any other fails the test, so none is passed over.
fn allows(schema: &Value, value: &Value) -> bool {
    let Some(keywords) = schema.as_object() else { return schema == true };
    let members = || value.as_object().into_iter().flatten();
    keywords.iter().all(|(keyword, rule)| match keyword.as_str() {
        "$ref" => allows(SCHEMA.pointer(&rule.as_str().unwrap()[1..]).unwrap(), value),
        "allOf" => items(rule).all(|schema| allows(schema, value)),
        "anyOf" => items(rule).any(|schema| allows(schema, value)),
        "enum" => items(rule).any(|word| word == value),
        "type" => items(rule).any(|kind| match value {
            Value::Null => kind == "null",
            Value::Bool(_) => kind == "boolean",
            Value::Number(number) => kind == "number" || kind == "integer" && !number.is_f64(),
            Value::String(_) => kind == "string",
            Value::Array(_) => kind == "array",
            Value::Object(_) => kind == "object",
        }),
        "minimum" => !value.is_number() || value.as_f64() >= rule.as_f64(),
        "items" => !value.is_array() || items(value).all(|item| allows(rule, item)),
        "minItems" => !value.is_array() || Some(items(value).count() as u64) >= rule.as_u64(),
        "required" => !value.is_object() || items(rule).all(|key| members().any(|(name, _)| key == name)),
        "properties" => members().all(|(key, member)| rule.get(key).is_none_or(|schema| allows(schema, member))),
        "additionalProperties" => {
            members().all(|(key, member)| !schema["properties"][key].is_null() || allows(rule, member))
        }
        "$schema" | "title" | "description" | "examples" | "definitions" => true,
        _ => panic!("the test does not know the keyword `{keyword}`"),
    })
}

/// The schema of each mapping, and a spec with `@` where one of its entries goes.
const MAPPINGS: [(&str, &str); 8] = [
    ("", "@"),
    ("/definitions/step", "steps: {a: {@}}"),
    ("/definitions/checkpoint", "checkpoint: {@}"),
    ("/definitions/parameter", "parameters: {a: {values: 1, @}}"),
    ("/definitions/sample", "parameters: {a: 'uniform(0, 1)'}\nsample: {count: 1, @}"),
    ("/definitions/resource", "resources: {a: {@}}"),
    ("/definitions/slurm", "resources: {a: {slurm: {@}}}"),
    ("/definitions/policy", "policy: {@}"),
];

#[test]
fn both_know_the_same_keys_and_words() {
    for (pointer, frame) in MAPPINGS {
        let with = |entry: &str| format!("run: x\n{}", frame.replace('@', entry));
        let properties = SCHEMA.pointer(pointer).unwrap()["properties"].as_object().unwrap();
        let keys: Vec<String> = properties.keys().map(|key| format!("`{key}`")).collect();
        let report = parses(&with("zzzzzz: 1")).unwrap_err();
        assert!(report.ends_with(&format!("the choices are {}", keys.join(", "))), "{report}");
        assert!(!validates(&with("zzzzzz: 1")));
        for (key, words) in properties.iter().filter_map(|(key, schema)| Some((key, schema.get("enum")?))) {
            let words: Vec<String> = items(words).map(|word| format!("`{}`", word.as_str().unwrap())).collect();
            let report = parses(&with(&format!("{key}: zzzzzz"))).unwrap_err();
            assert!(report.contains(&format!("one of {}, found", words.join(", "))), "{report}");
        }
    }
}

#[test]
fn both_take_the_same_shapes_for_every_key_of_a_step() {
    let keys = SCHEMA["definitions"]["step"]["properties"].as_object().unwrap().keys();
    for key in keys.filter(|key| *key != "needs") {
        for shape in ["[v]", "[[v]]", "{k: t.csv}", "{k: [v]}", ""] {
            let text = format!("parameters: {{v: 1}}\nrun: x\nsteps:\n  a:\n    {key}: {shape}");
            assert_eq!(parses(&text).is_ok(), validates(&text), "{text}");
        }
    }
}

#[test]
fn both_accept_whole_specs_and_the_forms_that_editors_offer() {
    let offered = items(&SCHEMA["definitions"]["values"]["anyOf"][0]["examples"]);
    let offered = offered.map(|form| format!("parameters: {{a: {form}, b: choice(1)}}\nsample: 2\nrun: x"));
    for text in offered.chain(SPECS.map(String::from)) {
        assert_eq!((parses(&text), validates(&text)), (Ok(()), true), "{text}");
    }
}

#[test]
fn both_refuse_wrong_shapes() {
    for keys in [
        "parameters: []",
        "parameters: {a: []}",
        "parameters: {a: {when: x}}",
        "sample: {seed: 1}",
        "retries: -1",
        "zip: a",
    ] {
        let text = format!("{keys}\nrun: x");
        assert!(parses(&text).is_err() && !validates(&text), "{text}");
    }
}
