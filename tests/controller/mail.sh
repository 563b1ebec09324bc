# What MailProg is given, and when.
# shellcheck disable=SC2016 # Jobs expand their own variables.

config() {
    lines ClusterName=test KillWait=1 DefMemPerCPU=100 SelectTypeParameters=CR_Core_Memory "MailProg=$LAB/mail" \
        'NodeName=n1 Sockets=2 CoresPerSocket=2 RealMemory=1000' 'PartitionName=main Nodes=n1 Default=YES'
}

test_mail_for_each_occasion() {
    printf '#!/bin/sh\necho "$SLURM_JOB_MAIL_TYPE|$SLURM_JOB_NAME|$2|$3" >>%s/letters\n' "$PWD" >"$LAB/mail"
    chmod +x "$LAB/mail"
    gate running
    job=$(submit -J '-a `id`' --mail-type=ALL --mail-user=ada --wrap 'echo >running; sleep 600')
    await_gate running
    scontrol requeuehold "$job"
    eventually grep -q "^Requeued|-a \`id\`|Slurm Job_id=$job Name=-a \`id\` Requeued, Run time .*|ada\$" letters
    orphan=$(submit -d "afterok:$job" --mail-type=INVALID_DEPEND --wrap true)
    scancel "$job"
    eventually grep -q "^Invalid dependency|.*Job_id=$orphan " letters
    eventually grep -q "Job_id=$job .*CANCELLED" letters

    each=$(submit -a 1-2 --mail-type=END,ARRAY_TASKS --wrap true)
    eventually expect 2 grep -c "^Ended|.*Array Task Job_id=${each}_[12] ([0-9]*) Name=wrap Ended, Run time " letters
}

test_an_array_is_mailed_as_one() {
    printf '#!/bin/sh\necho "$2|$SLURM_JOB_ID $SLURM_JOB_USER $SLURM_JOB_STATE $SLURM_JOB_WORK_DIR" >>%s/letters\n' "$PWD" >"$LAB/mail"
    chmod +x "$LAB/mail"
    # The last task to end is one that completes.
    job=$(submit -a 0-2%1 --mail-type=ALL --wrap 'exit $((2 - SLURM_ARRAY_TASK_ID))')
    whole="Slurm Array Summary Job_id=${job}_* ($job) Name=wrap" facts="$job $(id -un)"
    eventually expect "$whole Began|$facts RUNNING $PWD
$whole Failed, Mixed, ExitCode [0-2]|$facts FAILED $PWD" sort letters
    submit -a 3-4 --mail-type=END --wrap 'exit $SLURM_ARRAY_TASK_ID'
    eventually grep -qF 'Ended, FAILED, ExitCode [3-4]|' letters
    scancel "$(submit -H -a 1-3 --mail-type=END --wrap true)"
    eventually grep -qF 'Ended, CANCELLED, ExitCode [0-0]|' letters
}
