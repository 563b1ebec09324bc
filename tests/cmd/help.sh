# Manual pages, completion, and suggestions for what was mistyped.

manual() { MANWIDTH=200 LC_ALL=C man --warnings -M "$DROVER_PREFIX/share/man" "$1"; }

# completed WORD...: what Tab offers for the last word.
completed() (
    # shellcheck source=/dev/null
    source "$DROVER_PREFIX/share/bash-completion/completions/$1"
    COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
    _drover "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
    printf '%s\n' "${COMPREPLY[@]}" | sort -u | xargs
)

test_every_command_has_a_page_that_formats_cleanly() {
    local command pages=("$DROVER_PREFIX"/share/man/man?/*)
    for command in $(drover --help | awk '/^  / { print $1 }') controller agent; do
        [[ "${pages[*]}" =~ /(drover-)?$command\.[18] ]] || fail "no page for $command"
    done
    expect '' eval "groff -man -ww -z -Tascii ${pages[*]@Q} 2>&1"
}

test_pages_hold_the_tables() {
    expect_match '-t, --time=[A-Z]+[[:space:]]+[A-Z]' manual sbatch
    expect_match '--yaml[[:space:]]+Unsupported.*FIELDS.*TimeLimit' manual squeue
    expect_match 'SYNOPSIS[[:space:]]+drover-agent \[OPTION\.\.\.\].*--relay-only[[:space:]]+Relay' manual drover-agent
    expect_match 'KillWait.*PARTITIONNAME LINES.*MaxTime' manual slurm.conf
}

test_completion() {
    local job
    job=$(submit -H --wrap true)
    expect '--time-min= --time=' completed sbatch --time
    expect 'short' completed sbatch -p s
    expect 'main short' completed srun --partition =
    expect 'n1 n2 n3 n4' completed squeue --nodelist = n
    expect 'normal' completed sbatch -q ''
    expect 'root' completed sbatch -A ''
    expect 'doctor down' completed drover 'do'
    expect '--dir=' completed drover up --di
    expect '--relay-only' completed drover-agent --rel
    expect 'partitions' completed scontrol show pa
    expect "$job" completed scancel ''
    expect "$job" completed scontrol hold ''
    expect 'PENDING,RUNNING' completed squeue -t PENDING,RU
    expect 'JobID,MaxRSSNode' completed sacct --format = JobID,MaxRSSN
}

test_a_slip_gets_the_nearest_name() {
    refused 255 'did you mean --partition\?' sbatch --partiton=main --wrap true
    printf '#!/bin/sh\n#SBATCH --ntaks=2\n' >script
    refused 255 'did you mean --ntasks\?' sbatch script
    refused 2 'did you mean --controller\?' drover-agent --controler=head
    refused 2 'did you mean --state-dir\?' drover-controller --statedir x
    refused 1 'did you mean doctor\?' drover docter
    refused 1 'did you mean release\?' scontrol relase 1
    refused 1 'did you mean partitions\?' scontrol show partitons
    refused 1 'did you mean accounts\?' sacctmgr show acounts
    refused 1 'did you mean Elapsed\?' sacct -o elasped
    refused 1 'did you mean short\?' sbatch -p shrot --wrap true
    refused 1 'did you mean main\?' scontrol show partition mian
    refused 1 'did you mean RUNNING\?' squeue -t runing
    refused 1 'did you mean TimeLimit\?' scontrol update job 1 TimeLimt=5
    refused 1 'did you mean Reason\?' scontrol update node=n1 Raeson=fan
    refused 1 'did you mean Duration\?' scontrol create reservation Duartion=5
    refused 1 'did you mean MaxJobs\?' sacctmgr -i modify account root set MaxJbos=1
    for command in {squeue,sinfo,scancel,sprio}' -p' 'sacct -r'; do
        expect_match 'did you mean main\?' script -qec "$command mian" /dev/null
    done
    refused 1 'did you mean normal\?' sbatch -q nromal --wrap true
}

test_nothing_near_gets_no_suggestion() {
    expect '' eval '{ squeue --zzzzzzzz; squeue --no; sbatch -p x --wrap true; } 2>&1 | sed -n /mean/p; true'
}

test_help_is_a_command_too() {
    expect "$(drover --help)" drover help
    expect "$(sbatch --help)" drover help sbatch
    refused 1 'did you mean wait\?' drover help wiat
}
