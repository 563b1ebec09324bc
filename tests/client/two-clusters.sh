# One long-lived process uses two clusters through the client library: see two_clusters.c.

WEST=$LAB/west

# site NAME FIRST_JOB_ID
site() { lines "ClusterName=$1" "FirstJobId=$2" "NodeName=${1}1 CPUs=1" "PartitionName=$1 Nodes=ALL Default=YES"; }
config() { site east 1; }

two_clusters() { G_SLICE=always-malloc "${TWO_CLUSTERS:-$TESTS/../build/release/tests/two-clusters}" "$@"; }

await_driver() {
    local said
    echo "$1" >&"$to_driver"
    read -r -t "$PATIENCE" said <&"$from_driver" || fail "no $1: $(<errors)"
    [[ $said == "$1" ]]
}

cancelled_count() { DROVER_RUN_DIR=$1/run squeue -h -t CANCELLED | wc -l; }

test_threads_outlast_a_restart_and_keep_their_clusters_apart() {
    local driver to_driver from_driver east west
    site west 1000001 >west.conf
    trap 'drover down --dir "$WEST"' EXIT
    drover up --dir "$WEST" --config west.conf
    gate orders answers
    two_clusters "$CLUSTER/run" "$WEST/run" <orders >answers 2>errors &
    driver=$!
    exec {to_driver}>orders {from_driver}<answers

    await_driver progress
    crash controller
    await_driver outage
    revive {to_driver}>&-
    await_driver progress
    exec {to_driver}>&-
    read -r east west <&"$from_driver" || fail "no counts: $(<errors)"
    wait $driver

    expect '' cat errors
    # A submission that was sent again made no second job.
    expect "$east" cancelled_count "$CLUSTER"
    expect "$west" cancelled_count "$WEST"
}
