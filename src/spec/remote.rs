//! The keys that put a resource on other machines.

use super::yaml::Node;
use super::{SpecError, keys, units};

const DEFAULT_LEASE: f64 = 15.0 * 60.0;
/// Several heartbeats must fit in it.
const SHORTEST_LEASE: f64 = 2.0;
const MOST_HOSTS: usize = 4096;
/// These mean nothing without `ssh` or `via`.
const DETAILS: [&str; 5] = ["scratch", "cache", "mirror", "lease", "agent"];

#[derive(Clone, Debug, PartialEq)]
pub struct RemoteSpec {
    pub route: Route,
    /// A folder on the host.
    pub scratch: Option<String>,
    /// The most bytes that the host's cache of files may hold.
    pub cache: Option<u64>,
    /// Even if the host sees the spec's folder.
    pub mirror: bool,
    /// Seconds for which attempts that are not pure go on with no engine.
    pub lease: f64,
    /// A file on this machine: this release, built for the host.
    pub agent: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Route {
    Ssh {
        hosts: Vec<String>,
        options: Vec<String>,
    },
    /// A command that runs, on the host, the arguments that follow it.
    Via(Vec<String>),
}

/// `None` for a resource on this machine.
pub(super) fn read(node: &Node) -> Result<Option<RemoteSpec>, SpecError> {
    let route = match (node.get("ssh"), node.get("ssh_options"), node.get("via")) {
        (Some(_), _, Some(via)) => return Err(via.error("a resource has `ssh` or `via`, not both")),
        (Some(ssh), options, None) => {
            Route::Ssh { hosts: hosts(ssh)?, options: options.map_or(Ok(Vec::new()), words)? }
        }
        (None, Some(options), _) => return Err(options.error("`ssh_options` needs `ssh`")),
        (None, None, Some(via)) if via.items().is_empty() => return Err(via.expected("a command")),
        (None, None, Some(via)) => Route::Via(words(via)?),
        (None, None, None) => {
            return match DETAILS.iter().find_map(|key| Some((key, node.get(key)?))) {
                Some((key, value)) => Err(value.error(format!("`{key}` needs `ssh` or `via`"))),
                None => Ok(None),
            };
        }
    };
    Ok(Some(RemoteSpec {
        route,
        scratch: keys::optional(node, "scratch", path)?,
        cache: keys::optional(node, "cache", units::memory)?,
        mirror: keys::optional(node, "mirror", units::boolean)?.unwrap_or(false),
        lease: keys::optional(node, "lease", lease)?.unwrap_or(DEFAULT_LEASE),
        agent: keys::optional(node, "agent", path)?,
    }))
}

fn hosts(node: &Node) -> Result<Vec<String>, SpecError> {
    if !(1..=MOST_HOSTS).contains(&node.items().len()) {
        return Err(node.error(format!("`ssh` takes from 1 to {MOST_HOSTS} hosts")));
    }
    let mut hosts: Vec<String> = Vec::new();
    for item in node.items() {
        let host = item.scalar("a host's name")?;
        // ssh puts the name into its ProxyCommand, which a shell runs.
        let is_plain = |letter: char| letter.is_alphanumeric() || "._-@:%+/[]".contains(letter);
        if host.is_empty() || !host.chars().all(is_plain) || host.split('@').any(|part| part.starts_with('-')) {
            let error = item.error(format!("`{}` cannot be the name of a host", host.escape_debug()));
            return Err(error.help("list hosts as in `ssh: [node1, me@node2]`, and options under `ssh_options`"));
        }
        if hosts.iter().any(|earlier| earlier == host) {
            return Err(item
                .error(format!("`{host}` is listed twice"))
                .help("`cores` sets how much runs on each host"));
        }
        hosts.push(host.into());
    }
    Ok(hosts)
}

pub(super) fn words(node: &Node) -> Result<Vec<String>, SpecError> {
    if node.scalar("").is_ok_and(|text| text.contains(' ')) {
        return Err(node
            .expected("a list of arguments")
            .help("separate them with commas, as in `[--first, --second]`"));
    }
    node.items().iter().map(|item| item.scalar("an argument").map(str::to_owned)).collect()
}

fn lease(text: &str) -> Result<f64, &'static str> {
    Some(units::duration(text)?).filter(|seconds| *seconds >= SHORTEST_LEASE).ok_or("a duration of 2s or more")
}

pub(super) fn path(text: &str) -> Result<String, &'static str> {
    if text.is_empty() || text.contains(char::is_control) { Err("a path") } else { Ok(text.into()) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::spec::{Source, load_resources};

    fn load(keys: &str) -> Result<RemoteSpec, String> {
        let pools = load_resources(&Source::inline("r.yaml", format!("lab: {{{keys}}}")));
        pools.map(|mut pools| pools.remove(0).remote.unwrap()).map_err(|error| error.to_string())
    }

    #[test]
    fn one_host_needs_no_list() {
        let remote = load("ssh: me@big1, ssh_options: [-p, 2222], lease: 1h").unwrap();
        let route = Route::Ssh { hosts: vec!["me@big1".into()], options: vec!["-p".into(), "2222".into()] };
        assert_eq!((remote.route, remote.lease), (route, 3600.0));
    }

    #[test]
    fn a_host_is_never_an_option_or_shell_code() {
        for host in ["-oProxyCommand", "me@-v", "a b", "a;b", "$(a)", "a,b", ""] {
            assert!(load(&format!("ssh: ['{host}']")).unwrap_err().contains("cannot be the name of a host"), "{host}");
        }
    }

    #[test]
    fn keys_that_contradict_each_other_are_refused() {
        for (keys, complaint) in [
            ("ssh: a, via: [b]", "not both"),
            ("via: [b], ssh_options: [-v]", "needs `ssh`"),
            ("scratch: /tmp", "needs `ssh` or `via`"),
            ("ssh: a, lease: 0.1", "2s or more"),
            ("ssh: [a, a]", "twice"),
            ("ssh: []", "from 1 to"),
            ("via: []", "a command"),
            ("via: docker exec -i box", "a list of arguments"),
        ] {
            assert!(load(keys).unwrap_err().contains(complaint), "{keys}");
        }
    }
}
