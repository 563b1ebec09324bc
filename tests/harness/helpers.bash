# What every cluster test can call. $LAB is the scratch directory, and $CLUSTER the cluster's.

CLUSTER=$LAB/cluster
SKIPPED=77
PATIENCE=${PATIENCE:-30}

config() {
    cat <<'END'
ClusterName=test
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=100
KillWait=1
FirstJobId=1001
NodeName=n[1-2] Sockets=2 CoresPerSocket=4 ThreadsPerCore=1 RealMemory=4000 Features=fast,ssd
NodeName=n[3-4] Sockets=2 CoresPerSocket=4 ThreadsPerCore=1 RealMemory=8000 Features=big
PartitionName=main Nodes=n[1-4] Default=YES MaxTime=1-00:00:00
PartitionName=short Nodes=n[3-4] MaxTime=30 DefaultTime=10
END
}

cluster_start() {
    config >"$LAB/slurm.conf"
    drover up --dir "$CLUSTER" --config "$LAB/slurm.conf" && eval "$(drover env --dir "$CLUSTER")"
}

cluster_stop() { drover down --dir "$CLUSTER"; }

# Runs after each test, which must leave a controller that answers.
queue_empty() {
    local listing jobs
    listing=$(squeue -ah -o %F | sort -u) || fail 'the queue cannot be listed' || return
    [[ $listing ]] || return 0
    mapfile -t jobs <<<"$listing"
    scancel -Q "${jobs[@]}"
    await_end "${jobs[@]}"
}

fail() {
    echo "$*" >&2
    return 1
}

# needs_root: skips the test for a plain user, and says so. CI skips nothing.
needs_root() {
    ((EUID != 0)) || return 0
    echo 'needs root'
    [[ ${CI:-} ]] || exit $SKIPPED
    exit 1
}

# as USER COMMAND...: runs the command as ada or bob.
as() { setpriv --reuid "$1" --regid "$1" --init-groups env USER="$1" LOGNAME="$1" HOME="$LAB/home/$1" "${@:2}"; }

submit() { sbatch --parsable "$@"; }

# stay OPTION...: submits a job that runs until it is cancelled, and prints its id. occupy also
# waits for its start.
stay() { submit "$@" --wrap 'exec sleep 600'; }
occupy() {
    local job
    job=$(stay "$@") && await_start "$job" && echo "$job"
}

manage() { sacctmgr -iQ "$@"; }

# config_add LINE...: adds lines to slurm.conf until the test ends, but does not put them in force.
# config_apply does both.
config_add() {
    trap config_restore EXIT
    { config && lines "$@"; } >"$LAB/slurm.conf"
}
config_apply() { config_add "$@" && scontrol reconfigure; }
config_restore() { config >"$LAB/slurm.conf" && scontrol reconfigure; }

# expect TEXT COMMAND...: the command succeeds, and its whole standard output is TEXT.
expect() {
    local actual
    actual=$("${@:2}") || fail "exit $?: ${*:2}" || return
    [[ $actual == "$1" ]] || fail "${*:2}"$'\n'"expected: $1"$'\n'"actual:   $actual"
}

# expect_match REGEX COMMAND...: the command succeeds, and its output holds a match.
expect_match() {
    local actual
    actual=$("${@:2}") || fail "exit $?: ${*:2}" || return
    [[ $actual =~ $1 ]] || fail "${*:2}"$'\n'"expected a match of: $1"$'\n'"actual: $actual"
}

# refused STATUS REGEX COMMAND...: the command exits with STATUS, and what it prints holds a match.
refused() {
    local actual status=0
    actual=$("${@:3}" 2>&1) || status=$?
    [[ $status == "$1" && $actual =~ $2 ]] ||
        fail "${*:3}"$'\n'"expected exit $1 and a match of: $2"$'\n'"actual exit $status: $actual"
}

# await_start JOB... and await_end JOB...: return when the controller says so, whatever the outcome.
await_start() { await_jobs start --started "$@"; }
await_end() { await_jobs end "$@"; }

# `drover wait` also exits 1 for an unknown job or an absent controller, so each error is read.
await_jobs() {
    local said status=0 outcome='^drover wait: error: job [0-9_]+ ended [A-Z_]+( before it started)?$'
    said=$(timeout "$PATIENCE" drover wait "${@:2}" 2>&1) || status=$?
    case $status in
    0) return 0 ;;
    1) ! grep -qE "$outcome" <<<"$said" || grep -qvE "$outcome|^drover wait: note: " <<<"$said" || return 0 ;;
    124) said='still waiting' ;;
    esac
    fail "no $1 of ${*:2}: $said"
}

# await_release: srun and salloc return while their job still holds its place. This waits for all such.
await_release() {
    local listing jobs
    listing=$(squeue -ah -t COMPLETING -o %A) || return
    [[ $listing ]] || return 0
    mapfile -t jobs <<<"$listing"
    await_end "${jobs[@]}"
}

# gate NAME...: makes a pipe on which a job and its test meet. The job runs `read -r _ <NAME` or
# `echo >NAME`, and the test calls open_gate or await_gate.
gate() { mkfifo -m 666 "$@"; }
open_gate() { timeout "$PATIENCE" tee "$1" <<<'' >/dev/null || fail "nothing came to the gate $1"; }
await_gate() { timeout "$PATIENCE" cat "$1" >/dev/null || fail "nothing came to the gate $1"; }

# eventually COMMAND...: retries, for the few changes that no event announces.
eventually() {
    local deadline=$((SECONDS + PATIENCE))
    while ((SECONDS < deadline)); do
        "$@" >/dev/null 2>&1 && return 0 # In a trap, a bare return would give the status from before it.
        sleep 0.02
    done
    "$@"
}

# field JOB KEY: one value from scontrol show job.
field() { scontrol show job "$1" | tr ' ' '\n' | sed -n "s/^$2=//p"; }

# outcome JOB: its state and exit code from sacct, as in "FAILED|3:0".
outcome() { sacct -nXP -j "$1" -o state,exitcode; }

# daemon_pid controller|NODE: the process of the controller, or of that node's agent.
daemon_pid() {
    if [[ $1 == controller ]]; then cat "$CLUSTER/run/controller.pid"; else cat "$CLUSTER/nodes/$1/run/agent.pid"; fi
}

# A process keeps its files and locks until its last thread has gone.
is_alive() { [[ $1 ]] && grep -qsE '^State:\s+[^ZX[:space:]]' "/proc/$1"/task/*/status; }
is_dead() {
    [[ $1 =~ ^[0-9]+$ ]] || fail "\"$1\" is not the id of a process" || return
    ! is_alive "$1"
}
daemon_lives() { is_alive "$(daemon_pid "$1")"; }

# crash controller|NODE: kills that daemon. revive starts the last one killed again.
crash() {
    local pid
    eventually daemon_lives "$1" || return # It may have just been revived.
    pid=$(daemon_pid "$1")
    mapfile -d '' crashed_command <"/proc/$pid/cmdline"
    kill -KILL "$pid"
    eventually is_dead "$pid"
}
revive() { setsid --fork "${crashed_command[@]}" </dev/null >>"$LAB/revived.log" 2>&1; }

# raw_command MODE...: speaks to the controller as no real command would. See raw_command.c.
raw_command() { "${RAW_COMMAND:-$TESTS/../build/release/tests/harness/raw-command}" "$CLUSTER/run" "$@"; }

# raw_request SOCKET MODE...: makes any request as any user. See raw_request.c.
raw_request() { timeout $((4 * PATIENCE)) "${RAW_REQUEST:-$TESTS/../build/release/tests/harness/raw-request}" "$@"; }

# words COMMAND...: its output on one line. lines TEXT...: each on a line of its own.
words() { "$@" | xargs; }
lines() { printf '%s\n' "$@"; }
