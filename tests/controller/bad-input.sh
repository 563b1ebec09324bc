# What the controller does with bad messages, keys, files and mail addresses: says why, and goes on.

config() {
    cat <<END
ClusterName=test
KillWait=1
FirstJobId=1001
MailProg=$LAB/mail
MailDomain=example.org
NodeName=n[1-2] CPUs=4 RealMemory=4000
PartitionName=main Nodes=n[1-2] Default=YES
END
}

logged() { eventually grep -qE "$1" "$CLUSTER/controller.log"; }

# The address that agents connect to.
controller_address() {
    tr '\0' '\n' <"/proc/$(daemon_pid n1)/cmdline" | sed -n '/^--controller$/{n;p}; s/^--controller=//p'
}

send() { printf '%b' "$1" | raw_command bytes; }

test_malformed_messages() {
    refused 1 'Malformed message' send '\0\0\0\3\xff\xff\xff'
    refused 1 'does not know this request' send '\0\0\0\0'
    refused 1 'does not know this request' send '\0\0\0\3\xfa\x07\0'
    refused 1 'hung up' send '\0\0\0\2\x12\0\0\0\0\2\x12\0' # Two pings at once.
    refused 1 'token has 5 bytes' raw_command submit short 20
    expect '' squeue -h
}

test_oversized_messages() {
    refused 1 'hung up' send '\xff\xff\xff\xff'
    logged 'message of 4294967295 bytes is over the limit'
    refused 1 'script: 16777217 bytes is over the limit of 16777216' raw_command submit 0123456789abcdef 16777217
    expect '' squeue -h
}

test_another_cluster_is_refused() {
    refused 1 'this cluster is "test"' squeue -M other
}

test_a_wrong_key_is_logged_once() {
    (umask 077 && head -c 64 /dev/urandom >key)
    drover-agent --controller "$(controller_address)" --relay-only --key key --run-dir run 2>stranger &
    eventually grep -q 'same cluster key' stranger
    refused 1 'Unable to contact' env DROVER_RUN_DIR=run squeue
    kill $!
    wait $! || true
    logged 'same cluster key'
    expect 1 grep -c '127.0.0.1.*same cluster key' "$CLUSTER/controller.log"
}

test_an_unknown_node_is_told_why() {
    drover-agent --controller "$(controller_address)" --node n9 --key "$CLUSTER/cluster.key" \
        --run-dir run --spool-dir spool 2>stranger &
    eventually grep -q 'refuses this agent.*n9' stranger
    kill -QUIT $!
    wait $! || true
    logged 'refused the agent at 127.0.0.1.*n9'
}

test_only_administrators_change_the_cluster() {
    needs_root
    refused 1 'Invalid user id' as ada scontrol reconfigure
    refused 1 'Invalid user id' as ada scontrol update NodeName=n1 State=DRAIN Reason=mine
    refused 1 'Invalid user id' as ada scontrol update PartitionName=main State=DOWN
    expect 'up idle' sinfo -h -o '%a %t'
}

test_a_bad_configuration_changes_nothing() {
    { config; echo 'PartitionName=extra Nodes=n1 MaxTime=soon'; } >"$LAB/slurm.conf"
    refused 1 'slurm.conf:8.*MaxTime' scontrol reconfigure
    expect main sinfo -h -o %R
    { config; echo 'PartitionName=extra Nodes=n1'; } >"$LAB/slurm.conf"
    kill -HUP "$(daemon_pid controller)"
    eventually expect $'main\nextra' sinfo -h -o %R
    config >"$LAB/slurm.conf"
    scontrol reconfigure
    expect main sinfo -h -o %R
}

test_mail_keeps_text_as_text() {
    # shellcheck disable=SC2016
    printf '#!/bin/sh\necho "$#|$1|$2|$3" >>%s/letters\n' "$PWD" >"$LAB/mail"
    chmod +x "$LAB/mail"
    for address in -oQ/tmp '|sh' 'ada,/etc/passwd'; do
        job=$(submit --mail-type=END --mail-user="$address" --wrap true)
        await_end "$job"
        expect_match 'is not a plain mail address, so no mail will be sent' drover why "$job"
        eventually grep -qF "\"$address\" is not a plain mail address" "$CLUSTER/controller.log"
    done
    job=$(submit -J $'$(id)\nBcc: x' --mail-type=FAIL --mail-user=ada,bob@lab.example --wrap 'exit 2')
    eventually test -s letters
    expect_match "^3\|-s\|Slurm Job_id=$job Name=.\(id\).*Bcc: x Failed, Run time [0-9:]+, FAILED, ExitCode 2\|ada@example.org,bob@lab.example$" cat letters
    submit --mail-type=BEGIN --wrap true
    eventually grep -q "Began, Queued time .*|$(id -un)@example.org$" letters
}

test_random_requests_are_all_answered() {
    submit --hold --array=1-9 --wrap true
    raw_command mangle "${SEED:-1}" 1000
    scontrol reconfigure
    scontrol update NodeName='n[1-2]' State=RESUME || true
}

test_a_controller_that_is_down() {
    crash controller
    refused 1 'Unable to contact slurm controller \(connect failure\)' sbatch --wrap true
    revive
    eventually squeue
}
