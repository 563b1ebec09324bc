/*
 * A PAM module. As `account` it admits root and users with a job on this node, and as `session` it
 * moves the login into that job. Only the session is sure to run in the process whose children the
 * user gets: sshd may check the account in one that it throws away.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <security/pam_ext.h>
#include <security/pam_modules.h>
#include <security/pam_modutil.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/un.h>
#include <syslog.h>

#include "base/fd.h"
#include "ipc/login.h"

#define SPOOL_OPTION "spool_dir="

enum { ANSWER_SECONDS = 20, CONNECT_TRIES = 30, CONNECT_PAUSE_US = 100000 };

/* Tells both the user and the log. Returns false. */
__attribute__((format(printf, 2, 3))) static bool refuse(pam_handle_t *pam, const char *format, ...)
{
    char text[1024];
    va_list values;
    va_start(values, format);
    vsnprintf(text, sizeof(text), format, values);
    va_end(values);
    pam_syslog(pam, LOG_NOTICE, "%s", text);
    pam_error(pam, "Access denied: %s.", text);
    return false;
}

static bool address_make(pam_handle_t *pam, int count, const char **options,
                         struct sockaddr_un *address)
{
    const char *spool_dir = SYSTEM_SPOOL_DIR;
    for (int i = 0; i < count; i++) {
        if (strncmp(options[i], SPOOL_OPTION, strlen(SPOOL_OPTION)) != 0)
            return refuse(pam, "pam_drover has no option \"%s\"", options[i]);
        spool_dir = options[i] + strlen(SPOOL_OPTION);
    }
    *address = (struct sockaddr_un){ .sun_family = AF_UNIX };
    size_t room = sizeof(address->sun_path);
    return (size_t)snprintf(address->sun_path, room, "%s/" LOGIN_SOCKET, spool_dir) < room ||
           refuse(pam, "pam_drover's " SPOOL_OPTION "%s is too long for a socket", spool_dir);
}

/* Waits out an agent's restart. */
static int agent_connect(const struct sockaddr_un *address)
{
    const struct timeval limit = { .tv_sec = ANSWER_SECONDS };
    AUTO_FD int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit)) < 0 ||
        setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit)) < 0)
        return -1;
    for (int tries = 1; connect(fd, (const struct sockaddr *)address, sizeof(*address)) < 0;) {
        if (errno != ECONNREFUSED || tries++ == CONNECT_TRIES)
            return -1;
        usleep(CONNECT_PAUSE_US);
    }
    return fd_take(&fd);
}

static bool exchange(int agent, struct login_request request, struct login_reply *reply)
{
    const struct {
        uint32_t size;
        struct login_request body;
    } frame = { htonl(sizeof(request)), request };
    uint32_t size;
    errno = ECONNRESET; /* For an answer that stops short. */
    return send(agent, &frame, sizeof(frame), MSG_NOSIGNAL) == sizeof(frame) &&
           TEMP_FAILURE_RETRY(recv(agent, &size, sizeof(size), MSG_WAITALL)) == sizeof(size) &&
           ntohl(size) == sizeof(*reply) &&
           TEMP_FAILURE_RETRY(recv(agent, reply, sizeof(*reply), MSG_WAITALL)) == sizeof(*reply);
}

static bool job_enter(pam_handle_t *pam, const struct login_reply *reply)
{
    char text[64];
    snprintf(text, sizeof(text), "DROVER_JOB_ID=%" PRIu64, reply->job_id);
    pam_putenv(pam, text);
    if (!reply->namespace_pid)
        return true;
    snprintf(text, sizeof(text), "/proc/%" PRIu32 "/ns/mnt", reply->namespace_pid);
    AUTO_FD int namespace = open(text, O_RDONLY | O_CLOEXEC);
    return (namespace >= 0 && setns(namespace, CLONE_NEWNS) == 0) ||
           refuse(pam, "cannot enter the private directories of job %" PRIu64 ": %m",
                  reply->job_id);
}

static bool login_admit(pam_handle_t *pam, int count, const char **options, bool adopt)
{
    const char *name = NULL;
    const struct passwd *user =
        pam_get_user(pam, &name, NULL) == PAM_SUCCESS ? pam_modutil_getpwnam(pam, name) : NULL;
    if (!user)
        return refuse(pam, "this node does not know the user");
    /* Before all else, so that no mistake or outage can lock root out. */
    if (user->pw_uid == 0)
        return true;
    struct sockaddr_un address;
    if (!address_make(pam, count, options, &address))
        return false;
    AUTO_FD int agent = agent_connect(&address);
    struct login_reply reply;
    if (agent < 0 || !exchange(agent, (struct login_request){ user->pw_uid, adopt }, &reply))
        return refuse(pam, "drover-agent does not answer at %s: %m", address.sun_path);
    if (!reply.job_id)
        return refuse(pam, "user %s %.*s", name, (int)sizeof(reply.refusal), reply.refusal);
    return !adopt || job_enter(pam, &reply);
}

int pam_sm_acct_mgmt(pam_handle_t *pam, int flags, int argc, const char **argv)
{
    return login_admit(pam, argc, argv, false) ? PAM_SUCCESS : PAM_PERM_DENIED;
}

int pam_sm_open_session(pam_handle_t *pam, int flags, int argc, const char **argv)
{
    return login_admit(pam, argc, argv, true) ? PAM_SUCCESS : PAM_SESSION_ERR;
}

int pam_sm_close_session(pam_handle_t *pam, int flags, int argc, const char **argv)
{
    return PAM_SUCCESS;
}
