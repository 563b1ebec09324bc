/*
 * How an agent asks its fork server for a shepherd. The server is `drover-shepherd SPOOL`, with a
 * SOCK_SEQPACKET socket as its standard input, and each packet carries the new shepherd's
 * descriptors.
 */
#pragma once

#include <stdbool.h>

struct fork_request {
    int agent;   /* A stream socket, for shepherd.proto. */
    int job_dir; /* From spool_job_dir_create(). */
};

/* Never waits. Fails with errno. The caller still closes the descriptors. */
bool fork_request_send(int server, const struct fork_request *request);
/* Fails once the agent has gone. */
bool fork_request_receive(int server, struct fork_request *request);
void fork_request_close(struct fork_request *request);
