# An agent with --jobs-unit, beside a stand-in for systemctl. tests/vm/units has the real systemd.
# shellcheck disable=SC2016,SC2154

config() {
    cat <<'END'
ClusterName=test
KillWait=1
NodeName=n1 CPUs=4 RealMemory=4000
PartitionName=main Nodes=ALL Default=YES
END
}

test_the_unit_has_no_main_process() {
    expect "$(lines Type=forking GuessMainPID=no "ExecStart=@bindir@/drover-anchor")" \
        grep -E '^(Type|GuessMainPID|PIDFile|ExecStart)=' "$TESTS/../packaging/drover-jobs.service.in"
}

# Ends the agent with its jobs, so that it removes its cgroups.
agent_quit() {
    local pid
    pid=$(daemon_pid n1)
    mapfile -d '' crashed_command <"/proc/$pid/cmdline"
    kill -QUIT "$pid"
    eventually is_dead "$pid"
}

test_jobs_and_the_agent_need_no_anchor() {
    needs_root
    local mount unit anchor job plain
    mount=$(findmnt -nf -t cgroup2 -o TARGET)
    unit=$(sed -n 's/^0:://p' /proc/self/cgroup)
    unit=${unit%/drover-others}
    unit=${unit%/}/unit-${LAB##*.}.service
    mkdir "$mount$unit" || { echo 'needs cgroup v2'; exit "$SKIPPED"; }
    sh -c 'echo $$ >"$0/cgroup.procs" && exec drover-anchor' "$mount$unit"
    anchor=$(<"$mount$unit/cgroup.procs")
    expect drover-anchor cat "/proc/$anchor/comm"
    lines '#!/bin/sh' "printf '%s\n' ControlGroup=$unit Delegate=yes ActiveState=active" >systemctl
    chmod +x systemctl
    PATH=$PWD:$PATH

    agent_quit
    plain=("${crashed_command[@]}")
    crashed_command+=(--jobs-unit unit.service)
    revive
    gate end
    job=$(submit --mem=100 -o out --wrap 'grep ^0:: /proc/self/cgroup; read -r _ <end')
    eventually expect_match "^0::$unit/drover-" cat out
    kill -KILL "$anchor"
    eventually is_dead "$anchor"
    crash n1
    revive
    eventually expect_match "^0::$unit/drover-" timeout 5 srun --mem=100 grep ^0:: /proc/self/cgroup
    open_gate end
    await_end "$job"
    expect 'COMPLETED|0:0' outcome "$job"

    await_release
    agent_quit
    eventually find "$mount$unit" -depth -type d -delete
    crashed_command=("${plain[@]}")
    revive
    eventually timeout 5 srun true
}
