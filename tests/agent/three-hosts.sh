# Two users on a cluster whose hosts reach one another only over the network.

# shellcheck source=tests/harness/hosts.bash
. "$TESTS/harness/hosts.bash"

# secret_job_start USER FROM NODE: submits on one host a job that runs on another until cancelled.
secret_job_start() {
    gate "$1.up"
    on "$2" as "$1" env SECRET="environment-of-$1" sbatch --parsable -J "$1-job" -w "$3" -t 10 \
        --wrap ": script-of-$1; echo \$\$ \$0 >$1.process; echo >$1.up; sleep 600"
    await_gate "$1.up"
}

test_a_script_runs_as_its_user_on_another_host() {
    cat >job.sh <<'END'
#!/bin/sh
#SBATCH -w n2 -o out
echo "$(id -un) ($(id -Gn)) on $(hostname), from $SLURM_SUBMIT_HOST"
cat /proc/self/cgroup >cgroups
END
    local job
    job=$(on n1 as ada sbatch --parsable --wait job.sh)
    expect 'ada (ada physics) on n2, from n1' cat out
    expect_match "$job" cat cgroups
    expect 'ada|n2|COMPLETED' on n2 as ada sacct -nXP -j "$job" -o user,nodelist,state
}

# assert_powerless INTRUDER HOST OWNER JOB
assert_powerless() {
    local intruder=(on "$2" as "$1") job=$4 verb
    refused 1 'Access/permission denied' "${intruder[@]}" scancel "$job"
    refused 1 'Access/permission denied' "${intruder[@]}" scancel --full -s KILL "$job"
    "${intruder[@]}" scancel -u "$3" 2>/dev/null || true
    for verb in hold requeue suspend; do
        refused 1 "(denied|Invalid user id) for job $job" "${intruder[@]}" scontrol $verb "$job"
    done
    refused 1 'Invalid user id' "${intruder[@]}" scontrol update JobId="$job" JobName=stolen TimeLimit=1
    expect "$3-job RUNNING 10:00" squeue -h -j "$job" -o '%j %T %l'
}

# everything_about JOB OWNER: all that the caller can learn from commands, processes and files.
everything_about() {
    local pid script
    read -r pid script <"$2.process"
    scontrol write batch_script "$1" -
    scontrol -dd show job "$1"
    squeue -j "$1" -o %all
    sacct -a -j "$1" -P -o ALL
    sacct -a -j "$1" --batch-script
    cat "/proc/$pid/environ" "$script"
    grep -rsah -e script-of -e environment-of "$LAB"/{head,n1,n2}
}
export -f everything_about

# secrets_seen READER HOST OWNER JOB
secrets_seen() {
    on "$2" as "$1" bash -c 'everything_about "$@"' - "$4" "$3" 2>&1 | grep -aoE "(script|environment)-of-$3" | sort -u | xargs
    return 0
}

test_neither_user_can_cancel_change_or_read_the_others_job() {
    local hers his host
    hers=$(secret_job_start ada n1 n2)
    his=$(secret_job_start bob n2 n1)
    for host in head n1 n2; do
        assert_powerless bob $host ada "$hers"
        assert_powerless ada $host bob "$his"
        expect '' secrets_seen bob $host ada "$hers"
        expect '' secrets_seen ada $host bob "$his"
    done
    # The same search does find a user's own secrets.
    expect 'environment-of-ada script-of-ada' secrets_seen ada n2 ada "$hers"

    on n1 as ada scancel "$hers"
    await_end "$hers"
    expect 'CANCELLED by 4101' sacct -nXP -j "$hers" -o state
}

test_a_job_that_ends_while_its_node_is_cut_off_keeps_its_status() {
    gate up finish
    local job
    job=$(submit -w n1 --wrap 'echo >up; read -r _ <finish; exit 7')
    await_gate up
    ip link set to-n1 down
    open_gate finish
    expect RUNNING squeue -h -j "$job" -o %T
    ip link set to-n1 up
    await_end "$job"
    expect 'FAILED|7:0' outcome "$job"
}

test_doctor_checks_the_host_that_it_runs_on() {
    expect_match 'spool: [^ ]*/n2/spool.*answers from head.*node n2: .*a trial job ran on n2' on n2 drover doctor
    expect_match 'store: [^ ]*/head/state.*srun works here only with an agent' on head drover doctor
}
