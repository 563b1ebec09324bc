# What a recorded case can call. The answers depend on these, so they differ from helpers.bash.

submit() { sbatch --parsable "$@" | sed 's/;.*//'; }

as() { setpriv --reuid "$1" --regid "$1" --init-groups env USER="$1" LOGNAME="$1" HOME="$LAB/home/$1" "${@:2}"; }

# try COMMAND...: follows its output with its exit status.
try() {
    "$@"
    echo "exit $?"
}

# prints TEXT COMMAND...: whether that is its whole standard output.
prints() { [[ $1 == "$("${@:2}" 2>/dev/null)" ]]; }

# eventually COMMAND...: retries in silence. Giving up spoils the answer.
eventually() {
    local until=$((SECONDS + 60))
    while ((SECONDS < until)); do
        "$@" &>/dev/null && return 0
        sleep 0.1
    done
    echo "gave up waiting for: $*"
    return 1
}

await_state() { eventually prints "$2" squeue -h -t all -j "$1" -o %T; }

# has_ended JOB: whether it has left the queue, and sacct has the end of all its steps.
has_ended() {
    local states
    prints '' squeue -h -j "$1" && states=$(sacct -nP -j "$1" -o state) &&
        [[ $states && ! $states =~ PENDING|RUNNING|REQUEUED|SUSPENDED ]]
}
await_end() { eventually has_ended "$1"; }

# mask [NUMBER NAME]...: a filter that puts names for those numbers, and for folders and dates.
mask() {
    local edits=(-e "s|$PWD|DIR|g" -e "s|$LAB|LAB|g" -e 's/[0-9]{4}(-[0-9]{2}){2}T[0-9:.]{8,}/DATE/g')
    while (($# > 1)); do
        edits+=(-e "s/(^|[^[:alnum:]])$1(\$|[^0-9])/\\1$2\\2/g")
        shift 2
    done
    sed -E "${edits[@]}"
}
