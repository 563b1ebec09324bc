/*
 * What pam_drover and the agent say to each other, in one frame each way. The module lives inside
 * sshd and links no library of Drover's, so these are plain structures.
 */
#pragma once

#include <stdint.h>

#define SYSTEM_SPOOL_DIR "/var/spool/drover"
/* In the spool, where only the agent's user can reach it. */
#define LOGIN_SOCKET "sockets/logins"

struct login_request {
    uint32_t uid;
    uint32_t adopt; /* Unless this is 0, the calling process is moved into the job. */
};

struct login_reply {
    uint64_t job_id;        /* 0 is a refusal. */
    uint32_t namespace_pid; /* As in Adoption. */
    char refusal[500];
};
