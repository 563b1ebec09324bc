# How a script is started, and what a job that cannot start says.
# shellcheck disable=SC2016 # Jobs expand their own variables.

# script NAME LINE...: writes a script.
script() { printf '%s\n' "${@:2}" >"$1"; }

# fails_naming REGEX OPTION...: the job is FAILED, its record has the cause, and its node is well.
fails_naming() {
    job=$(submit "${@:2}")
    await_end "$job"
    expect_match '^FAILED' outcome "$job"
    expect_match "$1" scontrol show job "$job"
    expect '' sinfo -h -R
}

test_the_script_gets_its_arguments_folder_and_umask() {
    mkdir work
    script job.sh '#!/bin/sh' 'printf "%s\n" "${0##*/}" "$@" "$PWD" "$(umask)"; cat'
    (umask 027 && sbatch --wait -D work -o out job.sh 'one two' '')
    expect "$(printf '%s\n' slurm_script 'one two' '' "$PWD/work" 0027)" cat work/out
}

test_any_interpreter_can_read_the_script() {
    script job.awk "#!$(command -v awk) -f" 'BEGIN { print 6 * 7 }'
    sbatch --wait -o out job.awk
    expect 42 cat out
}

test_the_script_starts_with_only_its_streams_and_default_signals() {
    script job.sh '#!/bin/sh' 'exec grep -E "^Sig(Blk|Ign)" /proc/self/status'
    sbatch --wait -o signals job.sh
    expect 2 grep -cE '\s0{7}(0|1)(0|8)0{7}$' signals
    sbatch --wait -o files --wrap 'exec ls /proc/self/fd'
    expect '0 1 2 3' xargs <files
}

test_the_job_runs_as_its_user_and_only_they_can_read_the_script() {
    needs_root
    gate started finish
    as ada sbatch -o out --wrap 'id -un; id -Gn; echo "$0" >path; echo >started; read -r _ <finish'
    await_gate started
    expect $'ada\nada physics' cat out
    as ada grep -q started "$(<path)"
    refused 1 'Permission denied' as bob cat "$(<path)"
    open_gate finish
}

test_commands_in_a_job_use_its_own_agent() {
    sbatch --wait -w n3 -o out --wrap 'echo "$DROVER_RUN_DIR"; squeue -h -j "$SLURM_JOB_ID" -o %N'
    expect "$CLUSTER/nodes/n3/run"$'\nn3' cat out
}

test_tmpdir_is_always_usable() {
    env -u TMPDIR sbatch --wait -o unset --wrap 'echo "$TMPDIR"'
    expect /tmp cat unset
    TMPDIR=$PWD/scratch sbatch --wait -o made --wrap 'stat -c "%n %a" "$TMPDIR"'
    expect "$PWD/scratch 700" cat made
    TMPDIR=/proc/nowhere sbatch --wait -o replaced -e note --wrap 'echo "$TMPDIR"'
    expect /tmp cat replaced
    expect_match /proc/nowhere cat note
}

test_the_login_environment_lies_beneath_the_users() {
    needs_root
    echo 'export FROM_LOGIN=yes BOTH=login' >"$LAB/home/bob/.bash_profile"
    as bob sbatch --wait --get-user-env --export=BOTH=user -o out --wrap 'echo "$FROM_LOGIN $BOTH"'
    expect 'yes user' cat out
}

test_only_the_first_node_runs_the_script_and_all_are_released() {
    local job
    job=$(submit -N4 --wrap 'echo "$SLURMD_NODENAME" >>runs')
    await_end "$job"
    expect n1 cat runs
    eventually expect idle sinfo -h -p main -o %T
}

test_what_the_script_leaves_behind_is_killed() {
    sbatch --wait --wrap '(setsid sleep 600 & echo $! >stray)'
    is_dead "$(<stray)"
}

test_a_signal_that_ends_the_script_is_recorded() {
    local job
    job=$(submit --wrap 'kill -USR1 $$')
    await_end "$job"
    expect_match '\|0:10$' outcome "$job"
}

test_a_missing_interpreter_is_named() {
    script job.sh '#!/no/such/interpreter' true
    fails_naming 'interpreter /no/such/interpreter: No such file' -o out job.sh
    expect_match '/no/such/interpreter: No such file' cat out
}

test_a_missing_folder_is_named() {
    fails_naming "folder $PWD/absent: No such file" -D absent -o "$PWD/out" --wrap "touch $PWD/ran"
    expect_match "$PWD/absent: No such file" cat out
    test ! -e ran
}

test_each_stream_that_cannot_be_opened_is_named() {
    fails_naming 'output file /proc/x: ' -o /proc/x --wrap true
    fails_naming 'error file /proc/y: ' -e /proc/y --wrap true
    fails_naming "input file $PWD/absent: No such file" -i absent --wrap true
}

test_files_are_opened_as_the_user() {
    needs_root
    echo secret >private
    chmod 600 private
    ln -s private out
    local job
    job=$(as ada sbatch --parsable -o out --wrap true)
    await_end "$job"
    expect_match "$PWD/out: Permission denied" scontrol show job "$job"
    expect secret cat private
}

test_a_job_stuck_opening_its_output_can_be_cancelled() {
    gate unread
    local job
    job=$(submit -o unread --wrap 'touch ran')
    await_start "$job"
    scancel "$job"
    await_end "$job"
    expect_match '^CANCELLED' outcome "$job"
    test ! -e ran
}
