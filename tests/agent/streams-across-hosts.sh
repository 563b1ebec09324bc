# Steps' streams between hosts that reach one another only over the network.

# shellcheck source=tests/harness/hosts.bash
. "$TESTS/harness/hosts.bash"
# shellcheck source=tests/harness/streams.bash
. "$TESTS/harness/streams.bash"

test_a_stream_outlasts_a_cut_that_breaks_its_link() {
    gate midway onward
    noise 32 | on n1 as ada srun -w n2 cat 2>complaint | interrupted 1 | cksum >actual &
    await_gate midway
    ip link set to-n2 down
    open_gate onward
    eventually grep -q 'n2.*192.0.2.12 port 6818' complaint
    ip link set to-n2 up
    wait $!
    expect "$(noise 32 | cksum)" cat actual
}

test_a_host_without_an_agent_is_told_so() {
    on head srun true 2>complaint &
    eventually grep -q 'this host needs an agent' complaint
}
