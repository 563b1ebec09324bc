# sbatch: where a script comes from, which options hold, what the job inherits, and what is refused.
# shellcheck disable=SC2016 # Jobs expand their own variables.

shown() { squeue -h -j "$1" -o "$2"; }
# printed OPTION...: runs a job to its end, and prints its output.
printed() { sbatch -Q --wait -o printed.out "$@" && cat printed.out; }

test_script_comes_from_a_file_or_standard_input() {
    printf '#!/bin/sh\necho "$SLURM_JOB_NAME:$#:$2"\n' >work.sh
    expect 'work.sh:3:two words' printed work.sh one 'two words' -J
    expect sbatch:0: printed <work.sh
    expect stdin:2:b printed /dev/stdin a b <work.sh
    expect wrap printed --wrap 'echo "$SLURM_JOB_NAME"'
    mkdir bin && mv work.sh bin
    PATH=$PATH:$PWD/bin expect work.sh:0: printed work.sh
}

test_receipt() {
    expect_match '^Submitted batch job [0-9]+$' sbatch -H --wrap true
    expect_match '^Submitted batch job [0-9]+ on cluster test$' sbatch -H -M test --wrap true
    expect_match '^[0-9]+;test$' submit -H -M test --wrap true
    expect '' sbatch -Q -H --wrap true
    refused 1 'Invalid cluster name' sbatch -M other --wrap true
}

test_command_line_overrides_variables_which_override_the_script() {
    printf '#!/bin/sh\n#SBATCH -H -J script -t 1 --mem-per-cpu=200M\n' >job.sh
    expect 'script 1:00 200M' shown "$(submit job.sh)" '%j %l %m'
    export SBATCH_JOB_NAME=variable SBATCH_TIMELIMIT=2
    expect 'variable 3:00' shown "$(submit -t 3 job.sh)" '%j %l'
    expect 1G field "$(submit --mem=1G job.sh)" MinMemoryNode
    refused 1 'mutually exclusive' sbatch --mem=1G --mem-per-cpu=1G job.sh
}

test_script_saved_on_windows_runs() {
    printf '\xef\xbb\xbf#!/bin/sh\r\n#SBATCH -J clean\r\necho "$SLURM_JOB_NAME."\r\n' >job.sh
    expect clean. printed job.sh
}

test_binary_payload_survives() {
    printf '\x89PNG\r\n\0\r\n\xff' >payload
    printf '#!/bin/sh\ntail -n +4 "$0" >unpacked\nexit\n' | cat - payload >job.sh
    sbatch -Q --wait job.sh
    cmp payload unpacked
}

test_unread_directive_is_noted_but_not_among_what_tools_parse() {
    printf '#!/bin/sh\n#SBATCH -H\nset -e\n#SBATCH -t 5\n' >job.sh
    refused 0 '^Submitted batch job [0-9]+$' sbatch job.sh
    refused 0 'note: line 4 is not read' sbatch -v job.sh
}

test_bad_directive_is_shown() {
    printf '#!/bin/sh\n#SBATCH -D /data/my runs\n' >spaces.sh
    refused 255 'line 2 \(#SBATCH -D /data/my runs\).*quotes' sbatch spaces.sh
    printf '#!/bin/sh\n#SBATCH –time=5\n' >pasted.sh
    refused 255 'line 2 .*en dash' sbatch pasted.sh
    printf '#!/bin/sh\n#BSUB -w done(7)\n' >pbs.sh
    refused 255 'line 2 \(#BSUB.*--ignore-pbs' sbatch pbs.sh
    sbatch -H --ignore-pbs pbs.sh
}

test_unsupported_option_is_refused_by_name() {
    refused 1 '--bb is not supported' sbatch --bb=capacity=1G --wrap true
    SBATCH_CONTAINER=/image refused 1 'variable: --container is not supported' sbatch --wrap true
    refused 1 heterogeneous sbatch -n1 : -n2 job.sh
}

test_endless_input_is_refused() {
    refused 1 'over the limit of 16 MiB' sbatch /dev/zero
    refused 1 'over the limit of 16 MiB' sbatch </dev/zero
    refused 1 'over the limit of 8 MiB' sbatch --export-file=/dev/zero --wrap true
}

test_impossible_request_is_told_what_would_fit() {
    refused 1 'note: .*\b8\b.*Requested node configuration is not available$' sbatch -c9 --wrap true
    refused 1 'note: .*8000.*Requested node configuration is not available$' sbatch --mem=1T --wrap true
    expect '' squeue -h
}

test_job_over_its_partitions_limit_pends_with_a_note() {
    local job
    job=$(submit -v -p short -t 60 --wrap true 2>notes)
    grep -q 'note: .*limit' notes
    expect PartitionTimeLimit shown "$job" %r
}

test_export() {
    export ONE=caller TWO='with space'
    local report='echo "${ONE-}|${TWO-}|${THREE-}"'
    expect 'caller|with space|' printed --wrap "$report"
    expect '||' printed --export=NIL --wrap "$report"
    expect 'caller||3' printed --export=ONE,THREE=3 --wrap "$report"
    expect 'given|with space|' printed --export=ALL,ONE=given --wrap "$report"
    printf 'THREE=a,b c\0' >variables
    expect '||a,b c' printed --export-file=variables --wrap "$report"
}

test_login_scripts_run_only_when_the_environment_is_left_behind() {
    needs_root
    echo 'export FROM_LOGIN=yes' >"$LAB/home/ada/.bash_profile"
    local choice
    for choice in --export=NONE --export=NIL --export=ALL,A=1 --get-user-env; do
        as ada sbatch -Q --wait "$choice" -o seen --open-mode=append --wrap 'echo "${FROM_LOGIN-no}"'
    done
    expect 'yes no no yes' xargs <seen
}

test_job_from_within_a_job_keeps_only_what_the_user_set() {
    printf '#!/bin/sh\necho "${SLURM_NTASKS-} ${SLURM_ARRAY_TASK_ID-} $SLURM_MINE $MINE"\n' >inner.sh
    sbatch -Q --wait -n2 -a 5 --wrap 'MINE=1 SLURM_MINE=2 sbatch --wait -o inner.out inner.sh'
    expect '  2 1' cat inner.out
}

test_umask_and_limits_are_inherited() {
    umask 027
    ulimit -Sn 333
    expect '0027 333' printed --wrap 'echo "$(umask) $(ulimit -Sn)"'
    [[ $(printed --propagate=STACK --wrap 'ulimit -Sn') != 333 ]]
}

test_wait_returns_the_exit_code() {
    refused 3 '^[0-9]+$' submit --wait --wrap 'exit 3'
    refused 1 '^[0-9]+$' submit --wait --wrap 'kill -KILL $$'
}

test_job_that_cannot_be_launched_fails_with_the_path() {
    local job
    job=$(submit --wait -D missing -o /dev/null --wrap "touch '$PWD/ran'") && return 1
    expect_match 'JobState=FAILED.*/missing.*No such file' scontrol show job "$job"
    [[ ! -e ran ]]
    job=$(submit --wait -o /proc/x --wrap true) && return 1
    expect_match 'JobState=FAILED.*/proc/x: ' scontrol show job "$job"
    job=$(submit --wait <<<'#!/no/shell') && return 1
    expect_match 'JobState=FAILED.*/no/shell.*No such file' scontrol show job "$job"
}

test_begin_starts_the_job_when_its_time_comes() {
    local before=$EPOCHSECONDS
    (($(printed --begin=now+1 --wrap 'date +%s') > before))
}

test_test_only_submits_nothing() {
    refused 0 'to start at .* using 4 processors on nodes n[34] in partition main' sbatch --test-only -C big -c4 --wrap true
    refused 1 $'\nallocation failure: Requested node' sbatch --test-only -c9 --wrap true
    expect '' squeue -h
}

test_node_file() {
    printf '# chosen\r\nn2\r\nn4\r\n' >nodes
    expect 'n[2,4]' printed -F nodes --wrap 'echo "$SLURM_JOB_NODELIST"'
}

test_nul_in_a_directive_is_refused() {
    printf '#!/bin/sh\n#SBATCH -t5\0\n#SBATCH -c2\ntrue\n' >script
    refused 1 '"#SBATCH -t5" has a NUL' sbatch script
}

test_options_for_what_the_site_lacks_are_noted() {
    refused 0 'note: .*--core-spec is not needed.*--network is not needed.*--profile is not needed' \
        sbatch -v -H -S0 --network=no_vni --profile=task --wrap true
}
