# The README's demo, from start to finish.

cluster_start() { export DEMO_DIR=$LAB/demo DROVER_RUN_DIR=$LAB/demo/cluster/run; }
cluster_stop() { drover down --dir "$DEMO_DIR/cluster"; }

test_the_demo_counts_the_primes() {
    expect_match 'There are 78498 primes below a million' "$TESTS/../examples/demo"
}

test_the_demo_runs_again_on_its_own_cluster() {
    expect_match 'There are 78498 primes below a million' "$TESTS/../examples/demo"
    expect 22 eval 'sacct -nX -S now-1hour -E now -s CD | wc -l'
}
