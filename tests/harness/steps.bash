# steps_run FUNCTION...: for a test whose steps build on each other. Runs each under `set -e` until
# one fails, and reports in TAP.
steps_run() {
    local name status number=0
    echo "1..$#"
    for name; do
        (
            set -eE
            trap 'echo "failed at line $LINENO: $BASH_COMMAND" >&2' ERR
            $name
        ) </dev/null >"$LAB/output" 2>&1
        status=$?
        ((status == 0)) || { tail -n 30 "$LAB/output" | sed 's/^/# /'; printf 'not '; }
        echo "ok $((++number)) $name"
        ((status == 0)) || return 1
    done
}
