# A live cluster goes from the last release to this build, one daemon at a time.
# shellcheck source=tests/upgrade/versions.bash
. "$TESTS/upgrade/versions.bash"
# shellcheck source=tests/upgrade/records.bash
. "$TESTS/upgrade/records.bash"
# shellcheck source=tests/upgrade/work.bash
. "$TESTS/upgrade/work.bash"

# stage_check NAME: the commands of either version work, and nothing is lost.
stage_check() {
    local version
    lasting_work_check "$1"
    for version in old new; do
        echo "$1, with $version commands"
        with $version records_check
        with $version new_work_check
    done
}

# host_upgrade HOST: a job ends while its daemon is stopped, so the new one is handed the result.
host_upgrade() {
    local node=n1
    [[ $1 != n2 ]] || node=n2
    programs_install "$1" new
    # Until it is restarted, an old daemon starts the new helpers.
    [[ $1 != n1 && $1 != head ]] || stage_check "$1-installed"
    with old doomed_job_begin $node
    daemon_stop "$1"
    doomed_job_end
    # A shepherd that has no agent leaves the result in the spool.
    [[ $1 != "$node" ]] || eventually is_dead "$(<shepherd)"
    # A new leader that came back before the takeover would upgrade the store under the old standby.
    [[ $1 != head || ${#controllers[@]} == 1 ]] || eventually with old squeue
    daemon_start "$1"
    await_health
    with old doomed_job_check
    stage_check "$1-upgraded"
    [[ $1 != n? ]] || { with old mpi_check; with new mpi_check; }
}

# upgrade HOST...: in that order.
upgrade() {
    local host newest_job=0
    released_cluster_start
    : >"$LAB/hooks"
    with old records_create
    with old drover backup --config "$LAB/etc/slurm.conf" backup
    with old lasting_work_begin
    for host; do host_upgrade "$host"; done
    lasting_work_finish
    waiting_jobs_finish
    for host in n1 n2; do eventually expect '' leftovers $host; done
}

# leftovers NODE: its jobs' cgroups, private directories and marks in the spool.
leftovers() {
    local roots
    roots=$(grep -aoE '/sys/fs/cgroup[[:print:]]*/drover-[0-9a-f]{16}' "$LAB/$1/spool/cgroups") || return
    # shellcheck disable=SC2086
    find $roots "$LAB/$1"/{spool,private} -name 'job[0-9]*'
}

controllers_stop() {
    local host
    for host in "${controllers[@]}"; do daemon_stop "$host"; done
}

# The release leaves alone a store that it cannot read.
released_controller_refuses() {
    refused 1 'has schema version .* run the newer Drover' with old on head timeout "$PATIENCE" drover-controller \
        --config "$LAB/etc/slurm.conf" --key "$LAB/etc/cluster.key" --run-dir "$LAB/head/run"
}

# backup_restore old|new: that version restores the release's backup, into the store that store_config
# now names, and serves it to this build's agents.
backup_restore() {
    local host
    config >"$LAB/etc/slurm.conf"
    with "$1" drover restore --config "$LAB/etc/slurm.conf" backup
    for host in "${controllers[@]}"; do
        programs_install "$host" "$1"
        daemon_start "$host"
    done
    await_health
    records_check
    rm waited
    waiting_jobs_finish
}
