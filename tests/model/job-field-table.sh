# Walks the table of job fields. Each is set in every way that its row names, and read back in every way.

config() {
    lines ClusterName=test DefMemPerCPU=10 SelectTypeParameters=CR_Core_Memory JobSubmitPlugins=lua \
        GresTypes=gpu Licenses=one,two AccountingStoreFlags=job_comment,job_extra \
        'NodeName=one,two Sockets=2 CoresPerSocket=2 ThreadsPerCore=2 RealMemory=4000 TmpDisk=100 Features=one,two Gres=gpu:2' \
        'PartitionName=main Nodes=ALL Default=YES' 'PartitionName=one Nodes=ALL' 'PartitionName=two Nodes=ALL'
}

# LUA_SET=NAME=VALUE has the script set a field, and the update Extra=?NAME has it tell of one.
prepare() {
    cat >"$LAB/job_submit.lua" <<'END'
function slurm_job_submit(job)
    local name, value = (job.environment.LUA_SET or ''):match('(.-)=(.*)')
    if name then job[name] = tonumber(value) or value end
    return slurm.SUCCESS
end
function slurm_job_modify(job, old)
    local name = (job.extra or ''):match('^%?(.*)')
    if not name then return slurm.SUCCESS end
    slurm.log_user('<%s>', tostring(old[name]))
    return slurm.ERROR
end
END
    "${JOB_FIELD_ROWS:-$TESTS/../build/release/tests/harness/job-field-rows}" >rows
    [[ ! -e $LAB/prepared ]] || return 0
    touch "$LAB/prepared"
    manage add qos one,two
    scontrol -Q create reservation ReservationName=one Users="$(id -un)" Nodes=one StartTime=now+1day Duration=60
    scontrol -Q create reservation ReservationName=two Users="$(id -un)" Nodes=two StartTime=now+1day Duration=60
}

# each FUNCTION: calls it with the columns of each row in these variables.
each() {
    while IFS='|' read -r -u 3 path type option variables key show squeue sacct queue_json history_json lua; do
        echo "$path"
        "$1"
    done 3<rows
}

# sample one|two: a value for the row as it is typed, as listings show it, and as JSON and Lua hold it.
sample() {
    local n=2
    [[ $1 == one ]] || n=1
    typed=$n shown='' held='' needs=()
    case $path:$type in
    terms.dependency:*) typed=afterok:$(stay -H) shown="$typed(unfulfilled)" held=$shown ;;
    details.work_dir:*) typed=/$1 ;;
    *:text) typed=$1 ;;
    *:flag) typed=$((n - 1)) ;;
    *:seconds) typed=$((36000 * n)) shown=${n}0:00:00 ;;
    *:minutes) typed=$((600 * n)) shown=${n}0:00:00 ;;
    *:date) typed=209$n-01-01T00:00:00 held=$(date -d "$typed" +%s) ;;
    *:memory) shown=${n}M ;;
    esac
    : "${shown:=$typed}" "${held:=$typed}"
    [[ $path != *_per_gpu ]] || needs=(--gpus=2)
}

json_value() {
    "${@:2}" --json | jq -r --arg key "$1" \
        '.jobs[0][$key] | if type == "object" then .number elif type == "boolean" then (if . then 1 else 0 end) else . end'
}
show_value() { scontrol show job "$job" | sed -nE "s#^(.* )?$show=##p"; }

reads_back() {
    [[ ! $show || "$(show_value) " == "$shown "* ]] || fail "$show is $(show_value), not $shown"
    [[ ! $squeue ]] || expect "$shown" squeue -h -j "$job" -O "$squeue:0"
    [[ ! $sacct ]] || expect "$shown" sacct -nXP -j "$job" -o "$sacct"
    [[ ! $queue_json ]] || expect "$held" json_value "$queue_json" squeue -j "$job"
    [[ ! $history_json ]] || expect "$held" json_value "$history_json" sacct -j "$job"
    [[ $lua ]] || return 0
    [[ $(scontrol update JobId="$job" Extra="?$lua" 2>&1) == *"<$held>"* ]] || fail "Lua's $lua is not $held"
}

by_option() {
    [[ $option ]] || return 0
    sample one
    local word=--$option=$typed command
    [[ $type != flag ]] || word=--$option
    job=$(stay -H "${needs[@]}" "$word")
    reads_back
    for command in sbatch srun salloc; do expect_match " --${option}[= "$'\n]' "$command" --help; done
}

by_variable() {
    [[ $variables == _* ]] || return 0
    sample one
    job=$(env "SBATCH${variables%% *}=$typed" sbatch --parsable -H "${needs[@]}" --wrap true)
    reads_back
}

by_update() {
    [[ $key ]] || return 0
    job=$(stay -H)
    for value in one two; do
        sample $value
        scontrol update JobId="$job" "$key=$typed"
        reads_back
    done
}

by_lua() {
    [[ $lua ]] || return 0
    sample one
    [[ $type == text ]] || typed=$held
    job=$(LUA_SET=$lua=$typed stay -H "${needs[@]}")
    reads_back
}

# These are set by the submission itself, or by an option with logic.
by_submission() {
    case $path in
    terms.nice) shown=5 ;;
    details.command) shown=$PWD/job.sh ;;
    details.submit_line) shown="sbatch --parsable -H --nice=5 $PWD/job.sh" ;;
    *) return 0 ;;
    esac
    held=$shown
    reads_back
}

test_options() {
    prepare
    each by_option
}

test_variables() {
    prepare
    each by_variable
}

test_updates() {
    prepare
    each by_update
}

test_job_submit_lua() {
    prepare
    each by_lua
}

test_fields_that_are_only_shown() {
    prepare
    lines '#!/bin/sh' >job.sh
    job=$(submit -H --nice=5 "$PWD/job.sh")
    each by_submission
}
