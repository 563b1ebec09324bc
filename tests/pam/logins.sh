# pam_drover under a real sshd. The test's own mounts and network keep the machine's out of it.

# shellcheck source=tests/harness/private.bash
. "$TESTS/harness/private.bash"

MODULE=$(find "$DROVER_PREFIX"/lib* -name pam_drover.so)

# pam_write OPTION...
pam_write() {
    lines 'auth required pam_permit.so' {account,session}" required $MODULE $*" >/etc/pam.d/sshd
}

host_prepare() {
    folder_enter
    [[ -e /run/ssh ]] || sshd_start
    pam_write "spool_dir=$CLUSTER/nodes/n1/spool"
}

sshd_start() {
    mkdir /run/{ssh,sshd}
    mount -t tmpfs -o mode=755 pam /etc/pam.d
    ssh-keygen -q -t ed25519 -N '' -f /run/ssh/key
    cat >/run/ssh/config <<END
ListenAddress 127.0.0.1
HostKey /run/ssh/key
AuthorizedKeysFile /run/ssh/key.pub
PidFile /run/ssh/pid
UsePAM yes
END
    /usr/sbin/sshd -f /run/ssh/config -E "$LAB/sshd.log"
    eventually test -s /run/ssh/pid
}

cluster_stop() {
    [[ ! -e /run/ssh/pid ]] || kill "$(cat /run/ssh/pid)"
    drover down --dir $CLUSTER
}

# login USER COMMAND
login() {
    timeout "$PATIENCE" ssh -n -F none -i /run/ssh/key -o BatchMode=yes -o StrictHostKeyChecking=no \
        -o UserKnownHostsFile=/dev/null -o KexAlgorithms=curve25519-sha256 "$1@127.0.0.1" "$2"
}

test_only_root_and_users_with_a_job_here_are_admitted() {
    host_prepare
    holder ada -w n1
    holder bob -w n2
    expect ada login ada 'id -un'
    refused 255 'user bob has no job on this node' login bob true
    expect "$(cat /proc/self/cgroup)" login root 'cat /proc/self/cgroup'
}

test_a_login_joins_the_newest_job_and_ends_with_it() {
    host_prepare
    local older job session
    older=$(holder ada -w n1)
    job=$(holder ada -w n1)
    # shellcheck disable=SC2016
    expect "$(lines "$job" "$job" "$job")" login ada 'echo $DROVER_JOB_ID; cat /tmp/mark /dev/shm/mark'

    gate inside
    login ada "cd $PWD; trap '' TERM HUP; setsid sleep 600 & echo \$! >stray; echo >inside; wait" &
    session=$!
    await_gate inside
    expect "$(cat "cgroup.$job")" cat "/proc/$(cat stray)/cgroup"
    grep -q "/job$job.0" "/proc/$(cat stray)/cgroup"
    scancel "$job"
    await_end "$job"
    eventually is_dead "$(cat stray)"
    wait $session || (($? == 255))

    expect "$older" login ada 'cat /tmp/mark'
    scancel "$older"
    await_end "$older"
    refused 255 'Access denied: user ada' login ada true
}

test_a_login_joins_a_job_that_has_had_a_step() {
    host_prepare
    local job
    job=$(holder ada -w n1)
    as ada srun --jobid "$job" --overlap true
    expect_match "/job$job.0" login ada 'cat /proc/self/cgroup'
}

test_a_group_can_be_exempted() {
    host_prepare
    sed -i -E 's/^(account|session) .*/\1 required pam_permit.so\n\1 [success=1 default=ignore] pam_succeed_if.so quiet user ingroup physics\n&/' /etc/pam.d/sshd
    expect ada login ada 'id -un'
    refused 255 'no job on this node' login bob true
}

test_a_suspended_job_takes_no_login() {
    host_prepare
    local job
    job=$(holder ada -w n1)
    scontrol suspend "$job"
    eventually refused 255 "cannot enter job $job: it is suspended" login ada true
    scontrol resume "$job"
    eventually login ada true
}

test_a_job_takes_no_login_until_its_prolog_has_ended() {
    host_prepare
    gate begun finish
    lines '#!/bin/sh' "echo >$PWD/begun; read -r _ <$PWD/finish" >prolog
    chmod +x prolog
    config_add "Prolog=$PWD/prolog"
    scontrol reconfigure
    as ada sbatch -w n1 --wrap 'sleep 600'
    await_gate begun
    refused 255 'its Prolog is still running' login ada true
    open_gate finish
    eventually login ada true
}

test_a_new_agent_admits_to_an_old_job() {
    host_prepare
    local job
    job=$(holder ada -w n1)
    crash n1
    revive
    eventually expect "$job" login ada 'cat /tmp/mark'
}

test_a_mistake_is_named_and_admits_only_root() {
    host_prepare
    holder ada -w n1
    pam_write spool_dir=/absent
    refused 255 'drover-agent does not answer at /absent/sockets/logins: No such file' login ada true
    pam_write spool=/absent
    refused 255 'no option "spool=/absent"' login ada true
    login root true
}
