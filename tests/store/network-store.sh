# A store in SQLite on a network file system, for which a preloaded library stands in.
# shellcheck source=tests/harness/disks.bash
. "$TESTS/harness/disks.bash"

on_nfs() { with_stand_in NFS_PATH="$CLUSTER/state" "$@"; }

test_the_store_shares_no_memory_and_admits_no_other_process() {
    local before after
    before=$(submit --hold --wrap true)
    controller_restart_with NFS_PATH="$CLUSTER/state"
    after=$(submit --wrap true)
    await_end "$after"
    expect 'COMPLETED|0:0' outcome "$after"
    expect 0 awk '/drover.db-shm/ { n++ } END { print n + 0 }' "/proc/$(daemon_pid controller)/maps"
    refused 5 'locked' sqlite3 "$CLUSTER/state/drover.db" 'SELECT count(*) FROM job'

    controller_restart_with NFS_PATH="$CLUSTER/state"
    expect 'PENDING|0:0' outcome "$before"
    expect 'COMPLETED|0:0' outcome "$after"
}

test_a_backup_is_made_with_the_controller_or_without() {
    local job
    controller_restart_with NFS_PATH="$CLUSTER/state"
    job=$(submit --hold --wrap true)
    on_nfs drover backup --state-dir "$CLUSTER/state" live.db
    expect '' find "$CLUSTER/state" -name '*backup*'
    crash controller
    on_nfs drover backup --state-dir "$CLUSTER/state" stopped.db
    revive
    expect "$job" sqlite3 live.db 'SELECT max(id) FROM job'
    expect "$job" sqlite3 stopped.db 'SELECT max(id) FROM job'
    eventually sinfo
}

test_a_mount_without_locks_is_refused_by_name() {
    mkdir state
    lines '/dev/root / ext4 rw 0 0' "server:/state $PWD/state nfs rw,vers=3,nolock 0 0" >mounts
    refused 1 "$PWD/state is on NFS with nolock" with_stand_in NFS_PATH="$PWD/state" MOUNT_TABLE="$PWD/mounts" \
        timeout "$PATIENCE" drover-controller --config "$LAB/slurm.conf" --key "$CLUSTER/cluster.key" \
        --state-dir "$PWD/state" --run-dir "$PWD/run" --listen 127.0.0.1
    [[ ! -e state/drover.db ]]
}
