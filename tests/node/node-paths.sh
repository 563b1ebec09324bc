# The paths that a node's daemons follow as root, when another user has been there first.
# shellcheck disable=SC2154

# shellcheck source=tests/harness/private.bash
. "$TESTS/harness/private.bash"

# Runs an agent of its own on ./spool and ./run, where it is to find a fault before it connects.
agent_try() {
    timeout "$PATIENCE" drover-agent --controller 127.0.0.1:1 --key "$CLUSTER/cluster.key" --spool-dir spool --run-dir run
}

test_a_spool_that_another_user_controls_is_refused() {
    install -d -o ada spool
    refused 1 'spool belongs to uid 4101' agent_try
    chown root spool
    chmod 777 spool
    as ada ln -s /etc spool/sockets
    refused 1 'spool/sockets is open to others' agent_try
    expect 755 stat -c %a spool
}

test_a_linked_pid_file_is_not_emptied() {
    mkdir run
    echo precious >victim
    ln victim run/agent.pid
    refused 1 'agent.pid is a hard link' agent_try
    expect precious cat victim
}

test_taking_the_name_of_the_private_directories_drains_no_node() {
    folder_enter
    install -d -m 1777 "$BASE/n1"
    mkdir target
    as ada ln -s "$PWD/target" "$BASE/n1/drover.test.n1"
    as bob srun -w n1 touch /tmp/mine
    expect '' ls target
    eventually expect idle sinfo -h -n n1 -o %T
}

test_removal_enters_no_mount() {
    folder_enter
    local job
    job=$(holder ada -w n1)
    local own=$BASE/n1/drover.test.n1/job$job.0/0
    mkdir kept "$own/mounted"
    touch kept/file
    mount --bind kept "$own/mounted"
    scancel "$job"
    eventually grep -q "cannot remove .*job$job.0" "$CLUSTER/nodes/n1/agent.log"
    umount "$own/mounted"
    expect file ls kept
    [[ ! -e $own/mark ]]
}
