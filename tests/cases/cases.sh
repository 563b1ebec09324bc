# Runs the recorded cases of the directory $CASES on one cluster, and compares the answers. See README.md.
# shellcheck disable=SC2016 # The case's shell expands its own variables.

folder=$TESTS/cases/${CASES:?names a folder of tests/cases}

third_user_add() {
    install -d -o 4103 -g 4103 "$LAB/home/cy"
    echo "cy:*:4103:4103::$LAB/home/cy:/bin/bash" >>/etc/passwd
    echo 'cy:x:4103:' >>/etc/group
}

cluster_start() {
    ((EUID != 0)) || third_user_add
    mkdir -p "$LAB/etc"
    cp "$folder"/*.conf "$LAB/etc"
    drover up --dir "$CLUSTER" --config "$LAB/etc/slurm.conf" && eval "$(drover env --dir "$CLUSTER")"
}

# Drops notes, and puts one mark for each run of errors whose words no script relies on.
comparable() {
    awk '
        /^[[:alnum:]_-]+: note: / { next }
        { is_error = /^[[:alnum:]_-]+: (error|fatal): / }
        /^[[:alnum:]_-]+: [a-z]+: (Batch job submission failed|Unable to (allocate|create step)|Kill job error)/ ||
            /^[[:alnum:]_-]+: [a-z]+: ([^ ]+: tasks? |(QOS|Assoc)[[:alnum:]_]+$)/ { is_error = 0 }
        is_error || /^(You must specify|Unknown job signal|Invalid time spec)/ { is_owed = 1; next }
        is_owed && !/^[[:alnum:]_-]+: error: / { print "(an error message)" }
        { is_owed = 0; print }
        END { if (is_owed) print "(an error message)" }'
}

# The answer goes to a file, since a pipe would wait for whatever the case left running.
case_check() {
    needs_root
    USER=root LOGNAME=root bash -c '. "$TESTS/cases/vocabulary.bash"; . "$0"' "$1.sh" \
        &>"$LAB/answer" || true
    comparable <"$LAB/answer" | diff -au --label recorded --label actual "$1.out" -
}

all_tests=()
for script in "$folder"/*.sh; do
    name=$(basename "$script" .sh)
    all_tests+=("test_$name")
    eval "test_$name() { case_check \"\$folder/$name\"; }"
done
