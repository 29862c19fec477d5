//! Real shells must give a program exactly a value's text, wherever its placeholder stands.

use std::process::{Command, Stdio};

use fastrand::Rng;
use sweepstake::expr::{Dialect, Names, Script, Value};

/// Each prints `<`, the value and `>`, in any POSIX shell.
const PORTABLE: &[&str] = &[
    "printf '<%s>' {{v}}",
    "printf %s \\<{{v}}\\>",
    "printf %s \"<{{v}}>\"",
    "printf %s '<{{v}}>'",
    "printf '<%s>' \\{{v}}",
    "printf '<%s>' $nothing{{v}}",
    "printf %s \"<$nothing{{v}}>\"",
    "printf %s \"$(printf '<%s>' {{v}})\"",
    "printf %s \"`printf '<%s>' {{v}}`\"",
    "printf %s \"`printf %s \\\"<{{v}}>\\\"`\"",
    "x=`y=\\`printf %s '<{{v}}>'\\`; printf %s \"$y\"`; printf %s \"$x\"",
    "printf '<%s>' ${nothing:-{{v}}}",
    "printf '<%s>' \"${nothing:-{{v}}}\"",
    "printf '<%s>' \"${nothing:-\"{{v}}\"}\"",
    "printf '<%s>' ${nothing:-'{{v}}'}",
    "x={{v}}.{{v}}; printf '<%s>' \"${x#{{v}}.}\"",
    "x={{v}} sh -c 'printf \"<%s>\" \"$x\"'",
    "export x={{v}}; printf '<%s>' \"$x\"",
    "# it's {{v}}\nprintf '<%s>' {{v}} # \"{{v}}",
    "printf %s \"$(case a in b) ;; a) printf '<%s>' {{v}};; esac)\"",
    "printf %s \"$(case a in (a) printf '<';; esac){{v}}>\"",
    "printf %s \"$( (echo ')' >/dev/null) # ) '\nprintf '<%s>' {{v}})\"",
    "case {{v}} in {{v}}) printf '<%s>' {{v}};; esac",
    "for x in {{v}}; do printf '<%s>' \"$x\"; done",
    "f() { printf '<%s>' {{v}}; }; f",
    "printf '<%s>' {{v}}</dev/null",
    ": $((1 << 2))\nprintf '<%s>' {{v}}",
    "cat <<EOF | head -c -1\n<{{v}}>\nEOF",
    "cat <<EOF | head -c -1\n<$nothing{{v}}>\nEOF",
    "printf '<'; head -c -1 <<EOF\n{{v}}\nEOF\nprintf '>'",
    "printf '<'; head -c -1 <<'EOF'\n{{v}}\nEOF\nprintf '>'",
    "printf '<'; head -c -1 <<-\"EOF\"\n\t{{v}}\n\tEOF\nprintf '>'",
    "printf '<'; head -c -1 <<-EOF\n\t{{v}}\n\tEOF\nprintf '>'",
    "printf '<'; tail -c +2 <<\\EOF | head -c -1\nE{{v}}\nEOF\nprintf '>'",
    "tail -c +10 <<'EOF' | head -c -1\n$a `b` \\\n<{{v}}>\nEOF",
    ": <<A; head -c -1 <<'B'\nit's {{v}}\nA\n<{{v}}>\nB",
    "head -c -1 <<EOF\n$(printf '<%s>' {{v}})\nEOF",
    "head -c -1 <<EOF\n<${nothing:-{{v}}}>\nEOF",
    "printf %s \"$(cat <<'EOF'\n<{{v}}>\nEOF\n)\"",
    "sh -c \"printf '<%s>' {{v}}\"",
    "sh -ec 'printf %s \"<{{v}}>\"'",
    "sh -c 'printf \"<%s>\" \"$1\"' sh {{v}}",
    "eval \"printf '<%s>' {{v}}\"",
    "eval printf \"'<%s>'\" {{v}}",
    "(trap 'printf \"<%s>\" {{v}}' EXIT; :)",
    "printf %s {{raw('\"')}}<{{v}}>\"",
    "x=${{v}}; printf '<%s>' \"${x#?}\"",
    "x=\"\\{{v}}\"; printf '<%s>' \"${x#?}\"",
    "x=~{{v}}; printf '<%s>' \"${x#?}\"",
];

const BASH: &[&str] = &[
    "printf %s $'\\x3c{{v}}>'",
    "x=$'\\'{{v}}'; printf '<%s>' \"${x#?}\"",
    "head -c -1 <<< \"<{{v}}>\"",
    "cat <(printf '<%s>' {{v}})",
    "a=(x # '\n{{v}}); printf '<%s>' \"${a[1]}\"",
    "x=.; printf '<%s>' \"${x/./{{v}}}\"",
    "[[ {{v}} == {{v}} && x{{v}} =~ ^x{{v}}$ ]] && printf '<%s>' {{v}}",
    "set -- {x,{{v}}.}; printf '<%s>' \"${2%.}\"",
    "printf '<%s>' $\"{{v}}\"",
    "function f { local x={{v}}; printf '<%s>' \"$x\"; }; f",
];

const VALUES: &[&str] = &[
    "plain",
    "",
    " a  b ",
    "it's",
    "\"",
    "\\",
    "a\\\nb",
    "$HOME",
    "$(echo x)",
    "`echo x`",
    "*",
    "~",
    "root",
    "{a,b}",
    "a,b",
    "1..3",
    "#",
    "a;b&c|d",
    "EOF",
    "OF",
    "a\nEOF\nb",
    "EOF)",
    "\ta\n\tb\n",
    "\n",
    "2",
    "-n",
    "esac",
    "do",
    "a=b",
    ")",
    "}",
    "]]",
    "&",
    "!x",
    "é🙂",
    "\r",
];

fn render(template: &str, value: &str) -> String {
    let script = Script::parse(template, &Names::new(["v"], 1), Dialect::Plain).expect(template);
    script.render(&vec![Some(Value::new(value))]).expect(template)
}

fn run(shell: &str, script: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("script"), script).unwrap();
    let output = Command::new(shell).arg("script").current_dir(folder.path()).stdin(Stdio::null()).output().unwrap();
    String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned()
}

/// Runs all the cases in one shell, and one by one only to name a failure.
fn check(shell: &str, cases: &[(&str, &str)]) {
    let scripts: Vec<String> = cases.iter().map(|(template, value)| render(template, value)).collect();
    let wanted: Vec<String> = cases.iter().map(|(_, value)| format!("<{value}>")).collect();
    if run(shell, &scripts.join("\n")) != wanted.concat() {
        scripts
            .iter()
            .zip(wanted)
            .for_each(|(script, wanted)| assert_eq!(run(shell, script), wanted, "{shell}: {script}"));
        panic!("the scripts interfere with each other");
    }
}

fn random_value(random: &mut Rng) -> String {
    let piece = |random: &mut Rng| match random.bool() {
        true => VALUES[random.usize(..VALUES.len())].to_owned(),
        false => random.char('\t'..='~').to_string(),
    };
    (0..random.usize(1..5)).map(|_| piece(random)).collect()
}

#[test]
fn awkward_values_arrive_whole_in_every_place() {
    for (shell, templates) in [("bash", PORTABLE), ("bash", BASH), ("sh", PORTABLE)] {
        for template in templates {
            check(shell, &VALUES.iter().map(|value| (*template, *value)).collect::<Vec<_>>());
        }
    }
}

#[test]
fn random_values_arrive_whole_in_random_nestings() {
    let mut random = Rng::with_seed(4);
    let mut cases = Vec::new();
    for _ in 0..600 {
        let templates = if random.u8(..5) == 0 { BASH } else { PORTABLE };
        let mut template = templates[random.usize(..templates.len())].to_owned();
        for _ in 0..random.usize(..4) {
            template = match random.u8(..5) {
                0 => format!("printf %s \"$({template}\n)\"").replace("$((trap", "$( (trap"),
                1 => format!("if true; then {template}\nfi"),
                2 => format!("case x in y|x) {template}\n;; esac"),
                3 => format!("printf %s \"${{nothing:-$( {template}\n)}}\""),
                _ => format!(": \"'\" '\"' \\' ${{#}} $#\n{template}"),
            };
        }
        cases.push((template, random_value(&mut random)));
    }
    for batch in cases.chunks(50) {
        check("bash", &batch.iter().map(|(template, value)| (template.as_str(), value.as_str())).collect::<Vec<_>>());
    }
}

#[test]
fn a_value_in_the_place_of_a_command_is_only_its_name() {
    for (template, value) in
        [("{{v}} x", "if"), ("{{v}}", "a=1"), ("{{v}}=1", "a"), ("i{{v}} x", "f"), ("{{v}}", "echo x")]
    {
        assert!(run("bash", &render(template, value)).contains("command not found"), "{template} with {value}");
    }
}

#[test]
fn arithmetic_reads_padded_and_negative_numbers_as_written() {
    let template = "x=5; s=abcdefghijkl; [[ {{v}} -ne 8 ]] && echo $((x-{{v}})) ${s:{{v}}:1}";
    assert_eq!(run("bash", &render(template, "010")), "-5 k\n");
    assert_eq!(run("bash", &render(template, "-2")), "7 k\n");
}

#[test]
fn skipping_the_shell_gives_the_same_arguments() {
    let parts = [
        "{{v}}",
        "'{{v}} '",
        "\"'{{v}}\"",
        "a",
        "=",
        "%",
        "é",
        "''",
        " ",
        " ",
        "\t",
        " \\\n",
        ",",
        ":",
        "-",
        " {{args()}} ",
    ];
    let (mut random, mut scripts, mut wanted) = (Rng::with_seed(5), String::new(), String::new());
    for _ in 0..300 {
        let words: String = (0..random.usize(..8)).map(|_| parts[random.usize(..parts.len())]).collect();
        let script = Script::parse(&format!("show . {words}"), &Names::new(["v"], 1), Dialect::Plain).unwrap();
        let point = vec![Some(Value::new(&random_value(&mut random)))];
        if let Some(argv) = script.argv(&point).unwrap() {
            wanted.extend(argv[1..].iter().map(|word| format!("<{word}>")));
            scripts.extend([&script.render(&point).unwrap(), "\n"]);
        }
    }
    assert!(wanted.matches("<.>").count() > 200);
    assert_eq!(run("bash", &format!("show() {{ printf '<%s>' \"$@\"; }}\n{scripts}")), wanted);
}
