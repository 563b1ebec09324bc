# Hosts that each have the last release ("old") or this build ("new") installed, in $LAB/HOST/bin.
# Each test starts a cluster of the release on a store of its own. Commands go through "login".
# shellcheck source=tests/harness/standbys.bash
. "$TESTS/harness/standbys.bash"

RELEASED_BIN=${RELEASED_BIN:-$TESTS/../build/released/bin}
host_address+=([login]=192.0.2.20)
agents=(login n1 n2)
controllers=(head)

# The node "absent" has no agent.
nodes_config() {
    cat <<END
AccountingStorageEnforce=associations,limits,qos
PriorityType=priority/multifactor
PriorityDecayHalfLife=0
PriorityUsageResetPeriod=NONE
Prolog=$LAB/hook
Epilog=$LAB/hook
MaxArraySize=20001
JobSubmitPlugins=lua
JobContainerType=job_container/tmpfs
GresTypes=gpu
NodeName=n[1-2] CPUs=32 RealMemory=1000 Gres=gpu:2
NodeName=absent CPUs=1 RealMemory=1000
PartitionName=main Nodes=ALL Default=YES DefaultTime=60
END
}

site_files_write() {
    # shellcheck disable=SC2016
    lines '#!/bin/sh' 'echo "$SLURM_JOB_ID $SLURM_SCRIPT_CONTEXT $SLURMD_NODENAME" >>'"$LAB/hooks" >"$LAB/hook"
    chmod +x "$LAB/hook"
    echo "BasePath=$LAB/%n/private Dirs=/var/tmp" >"$LAB/etc/job_container.conf"
    echo 'Name=gpu File=/dev/tty[10-11]' >"$LAB/etc/gres.conf"
    cat >"$LAB/etc/job_submit.lua" <<'END'
function slurm_job_submit(job) job.comment = job.comment or "screened" return slurm.SUCCESS end
function slurm_job_modify() return slurm.SUCCESS end
END
}

# with old|new COMMAND...: runs it with that version's commands.
with() { PATH=$LAB/versions/$1:$PATH "${@:2}"; }

# programs_install HOST old|new: replaces the files under the running programs, as a package does.
programs_install() { cp --archive --link --remove-destination "$LAB/versions/$2/." "$LAB/$1/bin"; }

daemon_start() {
    local PATH=$LAB/$1/bin:$PATH known=${controllers[*]}
    case $1 in
    head | spare) controller_start "$1" ;;
    login) agent_start "$1" --controller "${known/ /,}" --relay-only ;;
    *) agent_start "$1" --controller "${known/ /,}" ;;
    esac
    eventually daemon_lives "$1"
    expect_match "^$LAB/$1/bin/" readlink "/proc/$(daemon_pid "$1")/exe"
}

# daemon_stop HOST [SIGNAL]
daemon_stop() {
    local pid
    pid=$(daemon_pid "$1")
    kill "-${2:-TERM}" "$pid"
    eventually is_dead "$pid"
}

controllers_are_up() {
    local said
    said=$(with old scontrol ping) && (($(grep -c 'is UP$' <<<"$said") == ${#controllers[@]}))
}

# Each agent is asked, so that each has its link.
await_health() {
    local host
    eventually controllers_are_up
    for host in "${agents[@]}"; do
        DROVER_RUN_DIR=$LAB/$host/run eventually expect 'n1 n2' words with old sinfo -hrN -o %N -t idle,mix,alloc
    done
}

# released_cluster_start: on the store that store_config names. It lasts until the test ends.
released_cluster_start() {
    local host
    config >"$LAB/etc/slurm.conf"
    trap daemons_end EXIT
    for host in "${controllers[@]}" "${agents[@]}"; do
        programs_install "$host" old
        daemon_start "$host"
        # So head leads.
        [[ $host != head ]] || DROVER_RUN_DIR=$LAB/head/run eventually with old squeue
    done
    await_health
}

daemons_end() {
    local host
    for host in "${agents[@]}"; do ! daemon_lives "$host" || daemon_stop "$host" QUIT; done
    for host in "${controllers[@]}"; do ! daemon_lives "$host" || daemon_stop "$host"; done
    rm -rf "$LAB"/*/{run,spool}
}

hosts_create() {
    (needs_root) || return
    if [[ ! -x $RELEASED_BIN/drover ]]; then
        echo 'needs the last release, which "./dev build --released" builds in a clone with the whole history'
        [[ ${CI:-} ]] || return "$SKIPPED"
        return 1
    fi
    local host
    switch_create
    for host in "${controllers[@]}" "${agents[@]}"; do host_create "$host"; done
    mkdir "$LAB/versions"
    cp -a "$RELEASED_BIN/." "$LAB/versions/old" && cp -a "$DROVER_BIN/." "$LAB/versions/new" || return
    export DROVER_RUN_DIR=$LAB/login/run
    with old drover init --dir "$LAB/etc" && site_files_write
}

queue_empty() { :; }
