# Faults fall on real processes during a mixed load. This builds the cluster, for storm.py.
# CHAOS_OPTIONS are its options, and its report goes to the descriptor CHAOS_REPORT.
# shellcheck source=tests/harness/standbys.bash
. "$TESTS/harness/standbys.bash"

host_address+=([n3]=192.0.2.13 [n4]=192.0.2.14 [login]=192.0.2.20 [twin]=192.0.2.21)
agents=(login n1 n2 n3 n4)

# Short, so that a node can be lost, and the controllers paused for longer, within the run.
export SLURMD_TIMEOUT=15

# The node "absent" has no agent. It and the last two partitions are there to be changed.
nodes_config() {
    cat <<END
SlurmdTimeout=$SLURMD_TIMEOUT
AccountingStorageEnforce=associations,limits,qos
PriorityCalcPeriod=1
PriorityDecayHalfLife=0
PriorityUsageResetPeriod=NONE
NodeName=n[1-4] CPUs=24 RealMemory=1000
NodeName=absent CPUs=1 RealMemory=1000
PartitionName=sheltered Nodes=n[1-2] DefaultTime=30 Default=YES
PartitionName=exposed Nodes=n[3-4] DefaultTime=30
PartitionName=closed Nodes=n1 DefaultTime=30
PartitionName=managed Nodes=n1,absent
END
}

# database_copy FROM TO: as it is at one moment, while it is in use.
database_copy() (
    set -o pipefail
    database_create "$2" && postgres_run pg_dump -h "$POSTGRES" -U drover "$1" |
        postgres_run psql -qX -v ON_ERROR_STOP=1 -h "$POSTGRES" -U drover "$2" >/dev/null
)

# daemon_start HOST: its wall clock lags by the number in $LAB/HOST/lag.
daemon_start() (
    export LD_PRELOAD=${SLOW_CLOCK:-$TESTS/../build/release/tests/harness/libslow-clock.so}
    export CLOCK_LAG_FILE=$LAB/$1/lag ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0
    case $1 in
    head | spare) controller_start "$1" ;;
    login) agent_start "$1" --controller head,spare --relay-only ;;
    *) agent_start "$1" --controller head,spare ;;
    esac
)

disk_create() { mkdir "$1" && mount -t tmpfs -o mode=755 tmpfs "$1"; }

cluster_start() {
    (needs_root) || return
    switch_create
    local host
    for host in head spare "${agents[@]}"; do
        host_create "$host"
        disk_create "$LAB/$host/spool"
        truncate -s 8 "$LAB/$host/lag"
    done
    host_create twin
    disk_create "$POSTGRES"
    postgres_create "${host_address[database]}" && database_create drover && drover init --dir "$LAB/etc" || return
    config >"$LAB/etc/slurm.conf"
    for host in head spare "${agents[@]}"; do daemon_start "$host"; done
    export DROVER_RUN_DIR=$LAB/login/run
    await_health
}

cluster_stop() { daemons_stop "${agents[@]}"; }

test_the_promises_hold_through_a_storm() {
    local options
    read -ra options <<<"${CHAOS_OPTIONS:---jobs 1000 --faults 16 --seed 1 --untimed}"
    { declare -p host_address POSTGRES && declare -f; } >"$LAB/functions.bash"
    python3 -B "$TESTS/chaos/storm.py" "${options[@]}" >&"${CHAOS_REPORT:-1}"
}
