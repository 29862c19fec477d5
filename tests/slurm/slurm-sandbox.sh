#!/usr/bin/env bash
# A throw-away, real Slurm cluster on one Linux machine. Needs root, not systemd.
#
#   apt-get install -y --no-install-recommends slurmctld slurmd slurm-client munge iproute2 libfaketime
#   (Debian starts these daemons at install unless /usr/sbin/policy-rc.d exits 101.)
#
#   eval "$(slurm-sandbox.sh start DIR)"   DIR must be new or empty; prints the env
#   slurm-sandbox.sh kill-node DIR n2      "power off" a node: slurmd and its jobs die
#   slurm-sandbox.sh start-node DIR n2     boot it again
#   slurm-sandbox.sh skip DIR 60           move the controller's clock 60 s ahead (see below)
#   slurm-sandbox.sh stop DIR              end everything; logs stay in DIR/log
#
# Nodes n1..n4 each claim 4 CPUs and 4000 MB. Partitions: "short" (n1-n2, default,
# 10 minutes) and "long" (n3-n4, unlimited). No slurmdbd, so no sacct; finished
# jobs are appended to DIR/log/jobcomp.txt. The file system is shared.
#
# The cluster lives in its own network namespace (loopback only: it can neither
# reach nor be reached from anywhere, and several sandboxes can run at once) and
# its own PID namespace (so `stop` ends one process and nothing is left behind).
# DIR/bin holds wrappers that run sbatch, squeue... in that network namespace.
# Jobs cannot reach TCP ports of the machine; files and Unix sockets do work.
#
# SLURM_SANDBOX_CONF  extra slurm.conf lines, which override the ones below,
#                     e.g. $'MinJobAge=2\nMaxArraySize=11'
# SLURM_SANDBOX_FAKETIME=1  run slurmctld under libfaketime, which enables `skip`. Limits
#                     are whole minutes, checked every 30 s; a skip of 30 s or more makes
#                     that check happen at once. Slurm's timestamps then run ahead.
# SLURM_SANDBOX_GPUS=1  give n3 and n4 two GPUs each, which are devices in name only
# shellcheck disable=SC2015,SC2016 # `a && b || die` is meant as written, and inner shells expand their own arguments.
set -euo pipefail
PATH=/usr/sbin:/usr/bin:/sbin:/bin
SELF=$(realpath "$0")
NODES=(n1 n2 n3 n4)
die() { echo "slurm-sandbox: $*" >&2; exit 1; }
[ $# -ge 2 ] || die "usage: $0 start|stop DIR, or kill-node|start-node DIR NODE"
CMD=$1 DIR=$(realpath -m "$2")
[[ $DIR =~ ^[A-Za-z0-9_./-]{2,70}$ ]] || die "DIR must be a short, plain path (it holds Unix sockets)"
export SLURM_CONF=$DIR/slurm.conf

# Sets INIT to the sandbox's first process. Fails if that id is now someone else's.
find_init() {
    INIT=$(cat "$DIR/init.pid" 2>/dev/null) &&
        [[ $(tr '\0' ' ' 2>/dev/null <"/proc/$INIT/cmdline") == *" _init $DIR " ]]
}
inside() { nsenter -t "$INIT" --net --pid --mount --uts "$@"; }

write_config() {
    cat >"$SLURM_CONF" <<CONF
ClusterName=sandbox
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket=$DIR/munge/socket
StateSaveLocation=$DIR/state
SlurmdSpoolDir=$DIR/spool/%n
SlurmctldPidFile=$DIR/run/slurmctld.pid
SlurmdPidFile=$DIR/run/slurmd-%n.pid
SlurmctldLogFile=$DIR/log/slurmctld.log
SlurmdLogFile=$DIR/log/slurmd-%n.log
MailProg=/bin/true
MpiDefault=none
# No cgroup plugins: they would write to the machine's own cgroup tree.
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
# Memory is polled each second; jobs over --mem are killed.
JobAcctGatherType=jobacct_gather/linux
JobAcctGatherFrequency=1
JobAcctGatherParams=OverMemoryKill
JobCompType=jobcomp/filetxt
JobCompLoc=$DIR/log/jobcomp.txt
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=500
# Believe the node sizes below rather than the real hardware.
SlurmdParameters=config_overrides
# Impatient timers (defaults: 3 s, 60 s, 30 s; KillWait 30; SlurmdTimeout 300).
SchedulerType=sched/backfill
SchedulerParameters=batch_sched_delay=0,sched_interval=1,bf_interval=1,sched_min_interval=0
KillWait=2
SlurmdTimeout=10
ReturnToService=2
CONF
    # Newer Slurm sets up cgroups even without those plugins, unless told not to.
    [[ $(slurmd -V) =~ \ 2[0-3]\. ]] || echo CgroupPlugin=disabled >"$DIR/cgroup.conf"
    local gres=("" "" "" "")
    if [ -n "${SLURM_SANDBOX_GPUS:-}" ]; then
        gres=("" "" Gres=gpu:2 Gres=gpu:2)
        echo GresTypes=gpu >>"$SLURM_CONF"
        mknod "$DIR/gpu0" c 1 3
        mknod "$DIR/gpu1" c 1 5
        echo "NodeName=n[3-4] Name=gpu File=$DIR/gpu[0-1]" >"$DIR/gres.conf"
    fi
    local i
    for i in "${!NODES[@]}"; do
        echo "NodeName=${NODES[i]} NodeHostname=${NODES[i]} NodeAddr=127.0.0.1" \
            "Port=$((17001 + i)) CPUs=4 RealMemory=4000 ${gres[i]}"
    done >>"$SLURM_CONF"
    cat >>"$SLURM_CONF" <<CONF
PartitionName=short Nodes=n[1-2] Default=YES MaxTime=10 State=UP
PartitionName=long Nodes=n[3-4] MaxTime=INFINITE State=UP
${SLURM_SANDBOX_CONF:-}
CONF
}

# Run inside the sandbox. A node gets its own host name and PID namespace, so
# ending the `unshare` process takes slurmd, slurmstepd and the jobs with it.
boot_node() {
    mkdir -p "$DIR/spool/$1"
    setsid unshare --uts --pid --fork --mount-proc --kill-child \
        bash -c 'hostname "$1"; slurmd -D -N "$1" -b & wait' node "$1" \
        </dev/null >>"$DIR/log/$1.out" 2>&1 &
    echo $! >"$DIR/run/$1.node"
}

case $CMD in
start)
    [ "$(id -u)" = 0 ] || die "needs root"
    for p in slurmctld slurmd sbatch munged mungekey ip unshare nsenter; do
        command -v $p >/dev/null || die "$p is missing: see the top of this script"
    done
    [ -z "$(ls -A "$DIR" 2>/dev/null)" ] || die "$DIR is not empty"
    mkdir -p "$DIR"/{bin,log,munge,run,spool,state}
    mungekey --create --keyfile="$DIR/munge/key"
    write_config
    if [ -n "${SLURM_SANDBOX_FAKETIME:-}" ]; then
        cp /usr/lib/*/faketime/libfaketimeMT.so.1 "$DIR/faketime.so" || die "install libfaketime"
        echo +0 >"$DIR/clock"
    fi
    env -i PATH=$PATH setsid unshare --net --uts --pid --fork --mount-proc --kill-child \
        bash "$SELF" _init "$DIR" </dev/null >"$DIR/log/init.log" 2>&1 &
    outer=$!
    trap 'kill -KILL $outer 2>/dev/null' EXIT # if start-up fails, leave nothing running
    until [ -e "$DIR/run/ready" ]; do
        kill -0 $outer 2>/dev/null && ((SECONDS < 60)) || die "start failed: see $DIR/log"
        sleep 0.05
    done
    tr -d ' ' <"/proc/$outer/task/$outer/children" >"$DIR/init.pid"
    find_init || die "start failed: see $DIR/log"
    for p in sbatch squeue sinfo scontrol scancel srun salloc sacct sstat sdiag sprio; do
        cat >"$DIR/bin/$p" <<WRAP
#!/bin/sh
export SLURM_CONF=$SLURM_CONF
[ -e /run/slurm-sandbox ] && exec /usr/bin/$p "\$@" # called from a job
[ -e $DIR/init.pid ] || { echo "the Slurm sandbox is stopped" >&2; exit 1; }
exec /usr/bin/nsenter -t $INIT --net --mount --pid --wdns="\$PWD" /usr/bin/$p "\$@"
WRAP
        chmod +x "$DIR/bin/$p"
    done
    until [ "$("$DIR/bin/sinfo" -hN -o %t 2>/dev/null | grep -cx idle)" = ${#NODES[@]} ]; do
        ((SECONDS < 60)) || die "nodes did not come up: see $DIR/log"
        sleep 0.1
    done
    trap - EXIT
    echo "export SLURM_CONF=$SLURM_CONF PATH=$DIR/bin:\$PATH"
    ;;
_init) # process 1 of the sandbox
    [ $$ = 1 ] || die "_init is internal"
    ip link set lo up
    # Slurm resolves names with AI_ADDRCONFIG, which ignores 127.0.0.1.
    ip addr add 127.0.0.2/8 dev lo
    hostname localhost
    echo "127.0.0.1 localhost ${NODES[*]}" >"$DIR/hosts"
    mount --bind "$DIR/hosts" /etc/hosts
    [ ! -e /etc/resolv.conf ] || mount --bind /dev/null /etc/resolv.conf
    mount -t tmpfs tmpfs /run
    touch /run/slurm-sandbox
    munged --socket="$DIR/munge/socket" --key-file="$DIR/munge/key" \
        --log-file="$DIR/log/munged.log" --pid-file="$DIR/run/munged.pid" \
        --seed-file="$DIR/munge/seed"
    if [ -e "$DIR/clock" ]; then
        mount -t tmpfs tmpfs /dev/shm # libfaketime leaves files there
        LD_PRELOAD=$DIR/faketime.so FAKETIME_TIMESTAMP_FILE=$DIR/clock FAKETIME_NO_CACHE=1 \
            FAKETIME_DONT_FAKE_MONOTONIC=1 slurmctld -c
    else
        slurmctld -c
    fi
    for n in "${NODES[@]}"; do boot_node "$n"; done
    touch "$DIR/run/ready"
    while :; do sleep 3600 & wait $! || true; done # stay, and reap orphans
    ;;
_boot) boot_node "$3" ;;
skip)
    [ -e "$DIR/clock" ] || die "start with SLURM_SANDBOX_FAKETIME=1"
    [[ ${3:-} =~ ^[1-9][0-9]*$ ]] || die "give a number of seconds"
    echo "+$(($(cat "$DIR/clock") + $3))" >"$DIR/clock.new"
    mv "$DIR/clock.new" "$DIR/clock"
    ;;
kill-node | start-node)
    find_init || die "not running"
    [[ ${3:-} =~ ^n[1-4]$ ]] || die "name a node: ${NODES[*]}"
    if [ "$CMD" = kill-node ]; then
        [ -e "$DIR/run/$3.node" ] || die "$3 is already off"
        inside bash -c 'kill -KILL "$1"' - "$(cat "$DIR/run/$3.node")"
        rm "$DIR/run/$3.node"
    else
        [ ! -e "$DIR/run/$3.node" ] || die "$3 is already on"
        inside env -i PATH=$PATH bash "$SELF" _boot "$DIR" "$3"
    fi
    ;;
stop)
    if find_init; then
        kill -KILL "$INIT" # the kernel then ends every process of the namespace
        while [ -e "/proc/$INIT" ] && ((SECONDS < 20)); do sleep 0.05; done
    fi
    rm -f "$DIR/init.pid"
    ;;
*) die "unknown command $CMD" ;;
esac
