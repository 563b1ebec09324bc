# drover up, env, down and init. Each test makes its own clusters.

config() {
    cat <<'END'
KillWait=1
DefMemPerCPU=100
SlurmctldHost=elsewhere.invalid
NodeName=n[1-2] CPUs=2 RealMemory=1000
PartitionName=main Nodes=ALL Default=YES
END
}

cluster_start() { :; }
cluster_stop() { :; }
queue_empty() { :; }

# start [FOLDER]: brings up a cluster in the test's folder, which goes down with the test.
start() {
    CLUSTER=$PWD/${1:-cluster}
    config >slurm.conf
    trap 'drover down --dir "$CLUSTER"' EXIT
    drover up --dir "$CLUSTER" --config slurm.conf
    eval "$(drover env --dir "$CLUSTER")"
}

# linger: starts a job that runs until it is killed, and sets $job and $job_pid.
linger() {
    gate started
    job=$(submit -w n1 --wrap 'echo $$ >pid; echo >started; exec sleep 600')
    await_gate started
    job_pid=$(<pid)
}

test_up_returns_with_every_node_ready() {
    start "it's \$here"
    expect $'n1 idle\nn2 idle' sinfo -hN -o '%N %T'
    expect_match '--listen 127\.0\.0\.1:[0-9]+' ps -ww -o args= -p "$(daemon_pid controller)"
    [[ -S $CLUSTER/run/agent.sock ]]
}

test_daemons_are_detached() {
    SECRET=1 start 9>held
    local daemon pid
    for daemon in controller n1; do
        pid=$(daemon_pid $daemon)
        (($(ps -o sid= -p "$pid") == pid))
        expect / readlink "/proc/$pid/cwd"
        refused 1 '^$' grep -z SECRET "/proc/$pid/environ"
        expect '' find "/proc/$pid/fd" -lname "$PWD/held"
    done
}

test_up_again_starts_only_what_is_dead() {
    start
    linger
    local spared
    spared=$(daemon_pid n2)
    crash n1
    crash controller
    (cd / && drover up --dir "$CLUSTER")
    expect "$spared" daemon_pid n2
    expect RUNNING squeue -h -j "$job" -o %T

    cp slurm.conf other.conf
    refused 1 'is running with .*/slurm.conf' drover up --dir "$CLUSTER" --config other.conf
}

test_down_cancels_jobs_and_keeps_history() {
    start
    linger
    local held pids pid
    held=$(submit --hold --array 1-3 --wrap true)
    pids=("$job_pid" "$(daemon_pid controller)" "$(daemon_pid n1)" "$(daemon_pid n2)")
    drover down --dir "$CLUSTER"
    is_dead "$job_pid"
    for pid in "${pids[@]}"; do eventually is_dead "$pid"; done
    expect '' drover down --dir "$CLUSTER"

    drover up --dir "$CLUSTER"
    expect_match '^CANCELLED' outcome "$job"
    expect_match '^CANCELLED' outcome "$held"
}

test_down_cleans_up_after_dead_daemons() {
    start
    linger
    crash n1
    crash controller
    drover down --dir "$CLUSTER"
    is_dead "$job_pid"
    drover up --dir "$CLUSTER"
    expect_match '^CANCELLED' outcome "$job"
}

test_down_ends_jobs_when_the_controller_cannot_start() {
    start
    linger
    crash n1
    crash controller
    mv "$CLUSTER/state" whole
    mkdir "$CLUSTER/state"
    echo damaged >"$CLUSTER/state/drover.db"
    refused 1 'drover.db is damaged' drover down --dir "$CLUSTER"
    is_dead "$job_pid"
    rm -r "$CLUSTER/state"
    mv whole "$CLUSTER/state"
    drover down --dir "$CLUSTER"
}

test_a_cluster_resumes_though_its_file_is_broken() {
    start
    crash controller
    echo 'KillWait=soon' >slurm.conf
    expect_match 'slurm.conf:1: KillWait.*is up|is up.*slurm.conf:1: KillWait' eval "drover up --dir $CLUSTER 2>&1"
    sbatch --wait --wrap true
    drover down --dir "$CLUSTER"
}

test_a_bad_configuration_starts_nothing() {
    printf 'NodeName=n1\nKilWait=1\n' >slurm.conf
    refused 1 'slurm.conf:2: KilWait: .*did you mean KillWait' drover up --dir cluster --config slurm.conf
    echo 'KillWait=1' >slurm.conf
    refused 1 'has 0 nodes' drover up --dir cluster --config slurm.conf
    [[ ! -e cluster ]]
    refused 1 'no cluster in cluster' drover env --dir cluster
    refused 1 'no cluster in cluster' drover down --dir cluster
}

test_a_daemon_that_dies_is_reported_with_its_cause() {
    config >slurm.conf
    mkdir -p cluster/nodes/n2
    touch cluster/nodes/n2/spool
    refused 1 'the agent of n2 exited with status 1 .*nodes/n2/spool' \
        timeout "$PATIENCE" drover up --dir cluster --config slurm.conf
    refused 1 '^$' pgrep -f -- "--run-dir $PWD/cluster"
}

test_a_folder_that_others_control_is_refused() {
    mkdir -m 777 open
    refused 1 'other users can write to .*/open' drover up --dir open
    refused 1 'other users can write to .*/open' drover up --dir open/inner
    needs_root
    refused 1 'belongs to ada' drover up --dir "$LAB/home/ada"
}

test_a_plain_user_needs_no_set_up() {
    needs_root
    trap 'as ada drover down' EXIT
    expect_match 'with 1 node, for ada' as ada drover up
    as ada sbatch --wait -o who --wrap 'id -un'
    expect ada cat who
    expect 'head' as ada sinfo -h -o %N
    expect 700 stat -c %a "$LAB/home/ada/.local/state/drover"
}

test_roots_default_cluster_serves_every_user() {
    needs_root
    # The runner has given these tests their own mounts.
    mount -t tmpfs -o mode=755 tmpfs /var/lib
    trap 'drover down; umount --lazy /var/lib' EXIT
    (umask 077 && drover up)
    as bob sbatch --wait -o who --wrap 'id -un'
    expect bob cat who
    expect "export DROVER_RUN_DIR='/var/lib/drover-local/run'" as bob drover env
}

test_env_puts_the_commands_on_the_path() {
    mkdir -p cluster/run
    eval "$(PATH=/nowhere "$DROVER_BIN/drover" env --dir cluster)"
    expect "$DROVER_BIN" echo "${PATH%%:*}"
    expect "$PWD/cluster/run" printenv DROVER_RUN_DIR
}

test_init_writes_a_usable_start_and_never_overwrites() {
    (umask 077 && expect_match 'Wrote .*/etc/cluster.key.*drover-agent --controller' drover init --dir etc)
    expect '755 644' words stat -c %a etc etc/slurm.conf
    expect_match '^(400 |440 drover$)' stat -c '%a %G' etc/cluster.key
    echo '# Mine.' >>etc/slurm.conf
    cp -r etc before
    expect_match 'Kept .*/etc/slurm.conf' drover init --dir etc
    diff -r before etc

    trap 'drover down --dir cluster' EXIT
    drover up --dir cluster --config etc/slurm.conf
    DROVER_RUN_DIR=cluster/run expect 'main* idle' sinfo -h -o '%P %T'
}
