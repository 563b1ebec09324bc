# scancel: choosing jobs, signalling them, and what it says of those that it cannot reach.

held() { submit -H -J "$1" "${@:2}" --wrap true; }
left() { squeue -h -t PD,R -o %j | sort | xargs; }

test_filters_must_all_match() {
    held a -A red
    held b -A red -p short
    held c --wckey=k
    held d
    await_start "$(submit -J on2 -w n2 --wrap 'sleep 300')"
    scancel -n nothing
    scancel -A red -p short
    expect 'a c d on2' left
    SCANCEL_WCKEY=k scancel
    scancel -w 'n[2-3]'
    expect 'a d' left
    scancel --me -t RUNNING
    expect 'a d' left
    scancel -u "$(id -un)" -t pd
    expect '' left
}

test_empty_or_bad_choices_cancel_nothing() {
    local job
    job=$(held kept)
    refused 1 'No job identification' scancel
    refused 1 'Invalid job id' scancel --me ''
    refused 1 'Invalid job id' scancel "$job" abc
    refused 1 'names no node' scancel --me -w ''
    refused 1 'no user' scancel -u nobody-at-all
    refused 1 'not a signal' scancel -s NOSUCH "$job"
    scancel -p ''
    scancel -n ''
    expect kept left
}

test_job_that_is_gone_matters_only_to_a_signal() {
    refused 0 '^$' scancel 9999999
    refused 0 'Kill job error on job id 9999999: Invalid job id specified' scancel -v 9999999
    refused 1 'Invalid job id specified' scancel -s USR1 9999999
    refused 0 '^$' scancel -Q -s USR1 9999999
}

test_interactive_cancels_only_what_is_confirmed() {
    local first second
    first=$(held first)
    second=$(held second)
    scancel -i --me </dev/null
    expect_match "Cancel job_id=$first name=first partition=main" scancel -i "$first" "$second" <<<$'n\nwhat\ny'
    expect first left
}

test_interactive_spares_a_task_that_was_declined() {
    local job
    job=$(submit -a 1-4%1 --wrap 'sleep 300')
    await_start "$job"
    expect_match "^Cancel job_id=${job}_\[2-3\] .*job_id=${job}_1 " scancel -i "${job}_[1-3]" <<<$'y\nn'
    expect $'1 R\n4%1 PD' squeue -h -j "$job" -t PD,R -S -t -o '%K %t'
}

test_batch_signal_reaches_the_script_and_the_job_goes_on() {
    gate ready heard
    local job
    job=$(submit -J listener --wrap 'trap "echo >heard" USR1; sleep 300 & echo >ready; wait; wait')
    await_gate ready
    scancel --batch --signal=USR1 "$job"
    await_gate heard
    expect listener left
}

test_kill_signal_cancels_the_job() {
    local job
    job=$(submit --wrap 'sleep 300')
    await_start "$job"
    scancel -s KILL "$job"
    await_end "$job"
    expect_match '^CANCELLED' outcome "$job"
}

test_user_cannot_cancel_anothers_job() {
    needs_root
    local job
    job=$(as ada sbatch --parsable -H -J hers --wrap true)
    refused 1 "Kill job error on job id $job: Access/permission denied" as bob scancel "$job"
    refused 1 "Kill job error on job id $job: Access/permission denied" as bob scancel -u ada
    refused 0 '^$' as bob scancel -u ada -n other
    refused 0 '^$' as bob scancel -n hers
    as bob scancel --me
    expect hers left
}
