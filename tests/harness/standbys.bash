# The cluster of hosts.bash with two controllers, on "head" and "spare", and PostgreSQL on the switch.
# Commands go through the agent of n1. Agents are told only of head, and learn of spare from it.
# shellcheck source=tests/harness/hosts.bash
. "$TESTS/harness/hosts.bash"
# shellcheck source=tests/harness/postgres.bash
. "$TESTS/harness/postgres.bash"

host_address+=([spare]=192.0.2.2 [database]=192.0.2.5)

store_config() {
    lines SlurmctldHost=spare "StoreURL=postgresql://drover@${host_address[database]}/drover" \
        "StateSaveLocation=$LAB/no-state"
}

# controller_start HOST: it logs to $LAB/HOST.log.
controller_start() {
    on "$1" setsid --fork drover-controller --config "$LAB/etc/slurm.conf" --key "$LAB/etc/cluster.key" \
        --run-dir "$LAB/$1/run" </dev/null >>"$LAB/$1.log" 2>&1
}

# leader and standby: each prints head or spare.
leader() { sql drover "SELECT convert_from(holder, 'UTF8') FROM drover_lease"; }
standby() { if [[ $(leader) == head ]]; then echo spare; else echo head; fi; }

# daemon_pid head|spare|controller|NODE
daemon_pid() {
    case $1 in
    controller) daemon_pid "$(leader)" ;;
    head | spare) cat "$LAB/$1/run/controller.pid" ;;
    *) cat "$LAB/$1/run/agent.pid" ;;
    esac
}

# isolate HOST: drops all that it sends and is sent, without a word. rejoin HOST undoes that.
isolate() { ip link set "to-$1" nomaster; }
rejoin() { ip link set "to-$1" master switch; }

# partition HOST OTHER...: the same, only between it and those. partition_mend HOST undoes that.
partition() {
    local other others=
    for other in "${@:2}"; do others+=${host_address[$other]},; done
    on "$1" nft "table ip partition {
        chain in { type filter hook input priority 0; ip saddr { $others } drop; };
        chain out { type filter hook postrouting priority 0; ip daddr { $others } drop; }; }"
}
partition_mend() { on "$1" nft delete table ip partition; }

# await_health: both controllers and both nodes are ready.
await_health() {
    eventually expect "$(lines 'Slurmctld(primary) at head is UP' 'Slurmctld(backup) at spare is UP')" scontrol ping &&
        eventually timeout 5 srun -N2 --overlap true
}

switch_create() {
    echo '127.0.0.1 localhost' >/etc/hosts
    ip link add switch address 02:00:00:00:00:05 up type bridge
    ip address add "${host_address[database]}/24" dev switch
}

cluster_start() {
    (needs_root) || return
    switch_create
    local host
    for host in head spare n1 n2; do host_create $host; done
    postgres_create "${host_address[database]}" && database_create drover && drover init --dir "$LAB/etc" || return
    config >"$LAB/etc/slurm.conf"
    controller_start head
    controller_start spare
    agent_start n1
    agent_start n2
    export DROVER_RUN_DIR=$LAB/n1/run
    await_health
}

# daemons_stop HOST...: the agents of those hosts, then the controllers and the database.
daemons_stop() {
    local host pid pids=()
    for host in "$@" head spare; do pids+=("$(daemon_pid "$host")"); done
    kill -QUIT "${pids[@]:0:$#}"
    kill -TERM "${pids[@]:$#}"
    for pid in "${pids[@]}"; do eventually is_dead "$pid" || return; done
    postgres_stop fast
}

cluster_stop() { daemons_stop n1 n2; }
