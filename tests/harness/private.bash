# A cluster whose jobs have private directories. Those hide /tmp, so it lives in /run, as do the tests'
# working directories. Sourcing this replaces cluster_start.

CLUSTER=/run/cluster
BASE=/run/base

config() {
    cat <<'END'
ClusterName=test
JobContainerType=job_container/tmpfs
DefMemPerCPU=200
KillWait=1
NodeName=n[1-3] CPUs=4 RealMemory=2000
PartitionName=main Nodes=ALL Default=YES
END
}

cluster_start() {
    (needs_root) || return
    mkdir /run/bin
    mount --bind "$DROVER_BIN" /run/bin
    PATH=/run/bin:$PATH
    lines "BasePath=$BASE/%n Shared=true" "NodeName=n2 BasePath=$LAB/base" 'NodeName=n3 BasePath=none' >"$LAB/job_container.conf"
    config >"$LAB/slurm.conf"
    drover up --dir $CLUSTER --config "$LAB/slurm.conf" && eval "$(drover env --dir $CLUSTER)"
}

folder_enter() { cd "$(mktemp -d -p /run)" && chmod 1777 .; }

# holder USER OPTION...: starts a job that writes its id to /tmp/mark and waits, and prints that id.
holder() {
    gate ready
    # shellcheck disable=SC2016
    as "$1" sbatch --parsable "${@:2}" --wrap 'echo $SLURM_JOB_ID | tee /dev/shm/mark >/tmp/mark
        cat /proc/self/cgroup >cgroup.$SLURM_JOB_ID; echo >ready; exec sleep 600'
    await_gate ready
    rm ready
}
