//! The text that templates give. `tests/quoting.rs` shows what real shells make of it.

use super::point;
use crate::expr::{Dialect, Error, Passage, Script, Template};

const POINT: [&str; 6] = ["n=010", "v=a b", "amp=true", "off=False", "gone", "lr-0=1e-3"];

fn script(text: &str, dialect: Dialect) -> Result<String, Error> {
    let (names, values) = point(&POINT);
    Script::parse(text, &names, dialect)?.render(&values)
}

fn argv(text: &str) -> Option<Vec<String>> {
    let (names, values) = point(&POINT);
    Script::parse(text, &names, Dialect::Plain).unwrap().argv(&values).unwrap()
}

#[test]
fn commands_stay_readable() {
    for (text, wanted) in [
        ("p --n {{n}} --lr={{ lr-0 }} {{v}} out/{{n}}.txt", "p --n 010 --lr=1e-3 'a b' out/010.txt"),
        (
            "echo {{n}}{{n}} \"{{v}}\" '{{v}}' ${HOME} {a,b} | awk '{print $1}'",
            "echo 010010 \"a b\" 'a b' ${HOME} {a,b} | awk '{print $1}'",
        ),
        ("p {{args()}}", "p --n=010 --v='a b' --amp=true --off=False --lr-0=1e-3"),
        ("p {{overrides(v, gone, n)}}", "p v='a b' n=010"),
        ("p {{json()}}", r#"p '{"n":"010","v":"a b","amp":true,"off":false,"lr-0":1e-3}'"#),
        ("p {{flag('-a', amp)}},{{flag('-o', off)}} {{flag('-g', gone)}} {{flag('-v', v)}}", "p -a,''  -v 'a b'"),
        ("p {{raw(v)}} {{raw('\"')}}{{v}}\"", "p a b \"a b\""),
        ("echo $(( {{n}} - {{-2}} )) {1..{{n}}}", "echo $(( 10 - (-2) )) {1..010}"),
        ("docker ps -f '{{\"{{.ID}}\"}}' # {{gone}}", "docker ps -f '{{.ID}}' # ..."),
        ("cat <<'E'\n$x = {{v}}\nE", "cat <<'E'\n$x = a b\nE"),
        ("ssh -i {{v}} host p {{v}}", r"ssh -i 'a b' host p ''\''a b'\'''"),
    ] {
        assert_eq!(script(text, Dialect::Plain).unwrap(), wanted);
    }
}

#[test]
fn places_where_text_would_run_take_no_text() {
    for text in [
        "echo $(( {{v}} ))",
        "(( x = \"{{v}}\" ))",
        "for ((i = 0; i < {{v}}; i++)); do :; done",
        "echo $[ {{v}} ]",
        "a[{{v}}]=1",
        "a=([{{v}}]=1)",
        "echo ${a[{{v}}]}",
        "echo ${a:1:{{v}}}",
        "echo $(( ${a:-{{v}}} ))",
        "if [[ 1 -lt \"{{v}}\" ]]; then :; fi",
        "[[ -v {{v}} ]]",
        "let x={{v}}",
        "declare -i x={{v}}",
        "declare {{v}}=1",
        "x={{v}}; echo $((x + 1))",
        "for x in {{v}}; do (( $x )); done",
        "printf -v {{v}} x",
        "read {{v}}",
        "echo >&{{v}}",
        "eval {{v}}",
        "bash -c {{v}}",
        "bash <<E\necho {{v}}\nE",
        "echo ${{{n}}}",
        "cat <<{{n}}",
    ] {
        let error = script(text, Dialect::Plain).expect_err(text);
        assert!(text[error.span].starts_with("{{") && error.help.unwrap().contains("raw"), "{text}");
    }
    assert!(
        script(&format!("{}{{{{v}}}}", "$(".repeat(100_000)), Dialect::Plain).unwrap_err().message.contains("nested")
    );
}

#[test]
fn a_shell_with_unknown_quoting_gets_only_plain_values() {
    let dialect = Dialect::of(&["python3", "-c"]);
    assert_eq!(script("print({{lr-0}})", dialect).unwrap(), "print(1e-3)");
    assert!(script("print('{{v}}')", dialect).unwrap_err().help.unwrap().contains("env"));
    assert_eq!(Dialect::of(&["bash", "-eo", "pipefail", "-c"]), Dialect::Plain);
    assert_eq!(Dialect::of(&["bash", "-lc"]), Dialect::Posix);
}

#[test]
fn only_simple_commands_skip_the_shell() {
    assert_eq!(argv("p  --v={{v}} \\\n 'x y'\"\" {{flag('-g', gone)}} ''\n").unwrap(), ["p", "--v=a b", "x y", ""]);
    assert_eq!(argv("./{{n}}").unwrap(), ["./010"]);
    for text in [
        "echo x",
        "cd x",
        "'test' 1",
        "time p",
        "A=1 p",
        "{{v}} x",
        "p *",
        "p ~",
        "p $A",
        "p \"$A\"",
        "p {a,b}",
        "p # c",
        "p\nq",
        "p > f",
        "! p",
        "p {{raw(v)}}",
        "p x{{args()}}",
        "p \\x",
        "",
        "sh -c 'p {{v}}'",
    ] {
        assert_eq!(argv(text), None, "{text}");
    }
}

#[test]
fn list_items_and_plain_text_are_not_quoted() {
    let (names, values) = point(&POINT);
    let (items, mut words) = (["sh", "-c", "p {{v}}", "{{v}}", "{{flag('-v', v)}}"], Vec::new());
    for (index, item) in items.iter().enumerate() {
        Passage::argument(item, &items[..index], &names).unwrap().render(&values, &mut words).unwrap();
    }
    assert_eq!(words, ["sh", "-c", "p 'a b'", "a b", "-v", "a b"]);
    assert_eq!(Script::join(["a=1", "--b=2", "c d", ""]), "'a=1' --b=2 'c d' ''");
    let template = Template::parse("{{{v}}}/{{'[1]'}}*", &names).unwrap();
    assert_eq!(template.render(&values).unwrap(), "{a b}/[1]*");
    assert_eq!(template.render_glob(&values).unwrap(), "{a b}/[[]1[]]*");
}

#[test]
fn mistakes_in_placeholders_are_located() {
    for (text, at) in
        [("echo {{amq}}", "amq"), ("echo {{n} x", "}"), ("echo {{gone}}", "gone"), ("{{1 + args()}}", "args")]
    {
        assert_eq!(&text[script(text, Dialect::Plain).unwrap_err().span], at);
    }
}
