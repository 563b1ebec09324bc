# A cluster of three hosts, each a network namespace with its own name and run directory: the
# controller on "head", and an agent on each of "n1" and "n2". Sourcing this replaces `drover up`.

declare -A host_address=([head]=192.0.2.1 [n1]=192.0.2.11 [n2]=192.0.2.12)

# on HOST COMMAND...: runs the command, which may be a function, on that host.
on() { nsenter --net="/run/netns/$1" --uts="$LAB/$1/uts" env DROVER_RUN_DIR="$LAB/$1/run" bash -c '"$@"' on "${@:2}"; }
export -f as

host_create() {
    mkdir "$LAB/$1"
    touch "$LAB/$1/uts"
    unshare --uts="$LAB/$1/uts" hostname "$1"
    ip netns add "$1"
    ip link add "to-$1" master switch up type veth peer name eth0 netns "$1"
    ip -n "$1" address add "${host_address[$1]}/24" dev eth0
    ip -n "$1" link set eth0 up
    ip -n "$1" link set lo up
    echo "${host_address[$1]} $1" >>/etc/hosts
}

config() {
    lines ClusterName=test SlurmctldHost=head SelectTypeParameters=CR_CPU SlurmdParameters=config_overrides KillWait=1
    store_config
    nodes_config
}
store_config() { echo "StateSaveLocation=$LAB/head/state"; }
nodes_config() { lines 'NodeName=n[1-2] CPUs=4 RealMemory=1000' 'PartitionName=main Nodes=ALL Default=YES'; }

# agent_start HOST [OPTION...]
agent_start() {
    on "$1" setsid --fork drover-agent --controller head --key "$LAB/etc/cluster.key" \
        --spool-dir "$LAB/$1/spool" --run-dir "$LAB/$1/run" "${@:2}" </dev/null >>"$LAB/$1.log" 2>&1
}

daemon_pid() { if [[ $1 == controller ]]; then cat "$LAB/head/run/controller.pid"; else cat "$LAB/$1/run/agent.pid"; fi; }

cluster_start() {
    (needs_root) || return
    echo '127.0.0.1 localhost' >/etc/hosts
    ip link add switch up type bridge
    local host
    for host in head n1 n2; do host_create $host; done

    drover init --dir "$LAB/etc" || return
    config >"$LAB/etc/slurm.conf"
    on head setsid --fork drover-controller --config "$LAB/etc/slurm.conf" --key "$LAB/etc/cluster.key" \
        --run-dir "$LAB/head/run" </dev/null >"$LAB/head.log" 2>&1
    agent_start n1
    agent_start n2
    export DROVER_RUN_DIR=$LAB/head/run
    eventually expect 'idle 2' sinfo -h -o '%T %D'
}

cluster_stop() {
    local agents controller pid
    agents=("$(daemon_pid n1)" "$(daemon_pid n2)") controller=$(daemon_pid controller)
    kill -QUIT "${agents[@]}"
    kill -TERM "$controller"
    for pid in "${agents[@]}" "$controller"; do eventually is_dead "$pid" || return; done
}
