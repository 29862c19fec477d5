# shellcheck shell=sh disable=SC2154
# Finds a private folder on a host, puts the agent there unless it is there already, and runs it.
#
# `sh` reads this from stdin, after lines that set sw_scratch, sw_digest, sw_size and the agent's arguments. The braces
# make it read to the end before it starts, and nothing more is sent until it asks.
{
    say() { printf '\n@sweepstake %s\n' "$*"; }
    fail() { say "$@"; exit 1; }
    is_whole() { [ -f "$1" ] && [ "$(($(wc -c < "$1")))" = "$sw_size" ]; }
    # shellcheck disable=SC3067 # Every sh on Linux has -O.
    settle_in() {
        sw_home=$1/sweepstake-$(id -u)
        [ -d "$sw_home" ] || (umask 077 && mkdir -p "$sw_home") || return
        if [ -L "$sw_home" ] || [ ! -O "$sw_home" ]; then
            echo "$sw_home is a link, or belongs to someone else" >&2
            return 1
        fi
        chmod 700 "$sw_home" && mkdir -p "$sw_home/agents" || return
        [ -x "$sw_home/agents/probe" ] && return
        true > "$sw_home/agents/probe" && chmod 700 "$sw_home/agents/probe" || return
        [ -x "$sw_home/agents/probe" ] || { echo "programs may not run from $1" >&2; return 1; }
    }

    [ -t 0 ] && fail terminal
    case $sw_scratch in
        '') settle_in /var/tmp || settle_in /tmp || settle_in "$HOME/.cache" ;;
        /*) settle_in "$sw_scratch" ;;
        *) settle_in "$HOME/${sw_scratch#\~/}" ;;
    esac || fail homeless

    sw_agent=$sw_home/agents/$sw_digest/sweepstake
    if ! is_whole "$sw_agent"; then
        find "$sw_home/agents/"*/ -prune -mtime +30 -exec rm -rf {} + 2> /dev/null
        sw_part=$(mkdir -p "${sw_agent%/*}" && mktemp "$sw_agent.XXXXXX") || fail homeless
        trap 'rm -f "$sw_part"' EXIT
        trap exit HUP PIPE TERM
        say lacks "$(uname -sm)"
        { head -c "$sw_size" > "$sw_part" && is_whole "$sw_part"; } || fail homeless
        { chmod 700 "$sw_part" && mv -f "$sw_part" "$sw_agent"; } || fail homeless
    fi
    touch "${sw_agent%/*}"
    sw_version=$("$sw_agent" --version < /dev/null) || fail unfit "$(uname -sm)"
    say has "$sw_version"
    exec "$sw_agent" agent "$@" "$sw_home"
}
