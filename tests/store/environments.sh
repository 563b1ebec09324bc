# The environments of ended jobs leave the store's files, and only when nothing needs them.
# shellcheck disable=SC2016

config() {
    cat <<END
ClusterName=test
MinJobAge=${AGE:-1}
NodeName=n1 CPUs=4 RealMemory=1000
PartitionName=main Nodes=n1 Default=YES
END
}

store() { find "$CLUSTER" -name drover.db; }
holds() { grep -qaF "$1" "$(store)"*; }
lacks() { ! holds "$1"; }
has_left() { [[ -z $(squeue -h -t all -j "$1" 2>/dev/null) ]]; }

# sweep_await: returns once the environment of a job that completes now has gone.
sweep_await() {
    local token=marker$RANDOM$RANDOM
    TOKEN=$token sbatch -W -o /dev/null --wrap true
    eventually lacks "$token"
}

test_a_completed_job_leaves_no_token_behind() {
    local job
    job=$(TOKEN=inherited-secret submit -H -a 1-3 --export=ALL,KEY=given-secret -o /dev/null --wrap true)
    holds inherited-secret
    expect_match 'KEY=given-secret -o' sacct -nXP -j "$job" -o submitline
    scontrol release "$job"
    srun --export=KEY=steps-secret /bin/true
    eventually lacks inherited-secret
    eventually lacks given-secret
    eventually lacks steps-secret
    expect_match 'export=ALL,KEY=[.]{3} -o /dev/null' sacct -nXP -j "${job}_2" -o submitline
    expect_match '^true$' eval "sacct -nB -j $job | grep -x true"
    drover backup --state-dir "$(dirname "$(store)")" copy.db
    refused 1 '^$' grep -a secret copy.db
}

test_a_job_that_shares_the_environment_keeps_it() {
    local jobs=() options
    for options in --hold --comment=first; do
        jobs+=("$(TOKEN=shared-secret submit $options -o out --wrap 'echo "$TOKEN"')")
    done
    eventually has_left "${jobs[1]}"
    sweep_await
    crash controller && revive # So that it is read from the store.
    rm out
    scontrol release "${jobs[0]}"
    eventually expect shared-secret cat out
    eventually lacks shared-secret
}

test_a_failed_job_keeps_it_for_a_week() {
    local job
    job=$(TOKEN=failed-secret submit -a 0-1 -o /dev/null --wrap 'exit $SLURM_ARRAY_TASK_ID')
    eventually has_left "$job"
    sweep_await
    holds failed-secret
    crash controller
    python3 -c 'import sqlite3, sys
with sqlite3.connect(sys.argv[1]) as store:
    store.execute("UPDATE job SET closed = closed - 7 * 86400 - 1 WHERE array_id = ?", [sys.argv[2]])' "$(store)" "$job"
    revive
    eventually lacks failed-secret
}

test_job_env_keeps_it() {
    local job
    config_add AccountingStoreFlags=job_env
    scontrol reconfigure
    job=$(TOKEN=kept-secret submit -o /dev/null --wrap true)
    eventually has_left "$job"
    crash controller && revive
    eventually has_left "$(submit -o /dev/null --wrap true)"
    holds kept-secret
    config_restore
    crash controller && revive
    eventually lacks kept-secret
}

test_a_job_that_comes_back_without_it_says_so() {
    local job
    job=$(TOKEN=lost-secret submit -o /dev/null --wrap true)
    eventually lacks lost-secret
    trap config_restore EXIT
    AGE=600 config >"$LAB/slurm.conf"
    scontrol reconfigure
    crash controller && revive
    scontrol requeue "$job"
    await_end "$job"
    expect_match 'FAILED.*environment was dropped' drover why "$job"
}
