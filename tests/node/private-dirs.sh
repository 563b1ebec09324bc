# Each job's own /tmp and /dev/shm.

# shellcheck source=tests/harness/private.bash
. "$TESTS/harness/private.bash"

kept() { ls -A "$BASE/n1/drover.test.n1"; }
reconfigure() { lines "$@" >"$LAB/job_container.conf" && scontrol reconfigure; }

test_steps_share_what_other_jobs_and_the_host_cannot_see() {
    folder_enter
    local job
    job=$(holder ada -w n1)
    expect "$(lines "$job" "$job")" as ada srun --jobid "$job" --overlap cat /tmp/mark /dev/shm/mark
    expect '' as ada srun -w n1 find /tmp /dev/shm -mindepth 1
    [[ ! -e /tmp/mark && ! -e /dev/shm/mark ]]
    expect "$job" cat "$BASE/n1/drover.test.n1/job$job.0/0/mark"
    refused 2 denied as bob ls "$BASE/n1/drover.test.n1"
    scancel "$job"
    await_end "$job"
    eventually expect '' kept
}

test_a_prolog_and_an_epilog_see_the_hosts() {
    folder_enter
    lines '#!/bin/sh' "echo ran >>$LAB/hook.log" >hook
    chmod +x hook
    lines "Prolog=$PWD/hook" "Epilog=$PWD/hook" >>"$LAB/slurm.conf"
    scontrol reconfigure
    await_end "$(submit -w n1 -o out --wrap 'ls -A /tmp')"
    config >"$LAB/slurm.conf"
    scontrol reconfigure
    expect '' cat out
    expect 'ran ran' words cat "$LAB/hook.log"
}

test_a_line_for_a_node_moves_or_ends_them() {
    folder_enter
    local job
    job=$(holder ada -w n2)
    expect "$job" cat "$LAB/base/drover.test.n2/job$job.0/0/mark"
    expect "$LAB" srun -w n3 ls -d "$LAB"
}

test_everything_is_removed_and_no_link_is_followed() {
    folder_enter
    touch precious
    as ada srun -w n1 bash -ec "ln -s $PWD /tmp/link; cd /tmp; mkdir -p $(printf 'deep/%.0s' {1..200}); chmod 0 deep"
    eventually expect '' kept
    [[ -e precious ]]
}

test_what_a_killed_shepherd_leaves_is_removed() {
    folder_enter
    local job other
    other=$(holder bob -w n1)
    job=$(holder ada -w n1 --no-requeue)
    # shellcheck disable=SC2016
    kill -KILL "$(as ada srun --jobid "$job" --overlap sh -c 'echo $PPID')"
    await_end "$job"
    eventually expect "job$other.0" kept
    expect "$other" as bob srun --jobid "$other" --overlap cat /tmp/mark
}

test_a_job_sees_what_the_host_mounts_later() {
    folder_enter
    mount --make-shared /run
    local job
    job=$(holder ada -w n1)
    mkdir late
    mount -t tmpfs late late
    echo mounted >late/file
    expect mounted as ada srun --jobid "$job" --overlap cat late/file
}

test_bad_lines_are_refused_by_name() {
    refused 1 'job_container.conf:1: BasePath.*"scratch" is not the full path' reconfigure BasePath=scratch
    refused 1 'Dirs.*"var" is not the full path' reconfigure Dirs=/tmp,var
    refused 1 'InitScript is not supported' reconfigure InitScript=/bin/true
    refused 1 'job_container.conf:1: NodeName.*n9' reconfigure 'NodeName=n9 BasePath=none'
}

test_folders_that_cannot_be_private_drain_the_node_with_the_cause() {
    folder_enter
    install -d -m 777 "$BASE/drover.test.n3"
    reconfigure "BasePath=$BASE" 'NodeName=n1 Dirs=/absent' 'NodeName=n2 Dirs=/run'
    local node
    for node in n1 n2 n3; do submit -w $node --wrap true; done
    eventually expect_match 'its own /absent: No such file' sinfo -h -n n1 -o %E
    eventually expect_match 'which their private /run would hide' sinfo -h -n n2 -o %E
    eventually expect_match 'drover.test.n3 is open to others' sinfo -h -n n3 -o %E
    expect '' find "$BASE" -name 'job*'
}
