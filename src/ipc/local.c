#include "ipc/local.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/un.h>
#include <sys/utsname.h>

#include "base/fault.h"
#include "base/fd.h"
#include "proto/message.h"

enum { USUAL_GROUP_COUNT = 64 };

/* sun_path holds 108 bytes, so a socket with a longer path is named through *dir_fd. */
static bool address_make(struct sockaddr_un *address, const char *dir, const char *name,
                         int *dir_fd)
{
    *address = (struct sockaddr_un){ .sun_family = AF_UNIX };
    size_t room = sizeof(address->sun_path);
    if ((size_t)g_snprintf(address->sun_path, room, "%s/%s", dir, name) < room)
        return true;
    *dir_fd = open(dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
    g_snprintf(address->sun_path, room, "/proc/self/fd/%d/%s", *dir_fd, name);
    return *dir_fd >= 0;
}

/* Its directory may be another user's, who could put a link in its place before a plain chmod(). */
static bool socket_publish(const char *path)
{
    AUTO_FD int file = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (file < 0 || fstat(file, &status) < 0)
        return false;
    if (!S_ISSOCK(status.st_mode) || status.st_nlink != 1) {
        errno = ENOTSOCK;
        return false;
    }
    g_autofree char *held = g_strdup_printf("/proc/self/fd/%d", file);
    return chmod(held, 0666) == 0;
}

int local_listen(const char *dir, const char *name, GError **error)
{
    AUTO_FD int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    AUTO_FD int dir_fd = -1;
    struct sockaddr_un address;
    if (fd < 0 || !address_make(&address, dir, name, &dir_fd) ||
        (unlink(address.sun_path) < 0 && errno != ENOENT) ||
        bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        !socket_publish(address.sun_path) || listen(fd, SOMAXCONN) < 0) {
        fault_set_errno(error, "cannot listen on %s/%s", dir, name);
        return -1;
    }
    return fd_take(&fd);
}

static bool send_timeout_set(int fd, time_t seconds)
{
    struct timeval timeout = { .tv_sec = seconds };
    return setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)) == 0;
}

int local_connect(const char *dir, const char *name, GError **error)
{
    AUTO_FD int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    AUTO_FD int dir_fd = -1;
    struct sockaddr_un address;
    /* The timeout for sending is also the one for connecting. */
    if (fd < 0 || !address_make(&address, dir, name, &dir_fd) || !send_timeout_set(fd, 1) ||
        connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0 || !send_timeout_set(fd, 0)) {
        fault_set_errno(error, "cannot connect to %s/%s", dir, name);
        return -1;
    }
    return fd_take(&fd);
}

Caller *local_peer(int socket, GError **error)
{
    struct ucred peer;
    socklen_t size = sizeof(peer);
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0) {
        fault_set_errno(error, "cannot learn who is calling");
        return NULL;
    }
    AUTO_MESSAGE Caller *caller = message_new(&caller__descriptor);
    caller->uid = peer.uid;
    caller->gid = peer.gid;
    caller->pid = (uint32_t)peer.pid;
    struct utsname names;
    uname(&names);
    message_text_set(&caller->host, names.nodename);

    /* With ERANGE, the kernel says how much room it needs. */
    int result;
    size = USUAL_GROUP_COUNT * sizeof(gid_t);
    do {
        caller->groups = g_realloc(caller->groups, size);
        result = getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, caller->groups, &size);
    } while (result < 0 && errno == ERANGE);
    if (result < 0) {
        fault_set_errno(error, "cannot learn the groups of uid %u", peer.uid);
        return NULL;
    }
    caller->n_groups = size / sizeof(gid_t);
    return g_steal_pointer(&caller);
}

bool local_process_is_stopped(uint32_t pid, uid_t uid)
{
    g_autofree char *path = g_strdup_printf("/proc/%u/stat", pid);
    g_autofree char *line = NULL;
    struct stat file;
    if (stat(path, &file) < 0 || file.st_uid != uid ||
        !g_file_get_contents(path, &line, NULL, NULL))
        return false;
    /* The state follows the name, which may hold anything. D is a hang in the kernel. */
    const char *name_end = strrchr(line, ')');
    return name_end && name_end[1] && name_end[2] && strchr("TtD", name_end[2]);
}

char *local_cluster_dir(uid_t uid)
{
    if (uid == 0)
        return g_strdup("/var/lib/drover-local");
    return g_build_filename(g_get_home_dir(), ".local/state/drover", NULL);
}

char *local_program_path(const char *name)
{
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *dir = g_path_get_dirname(self ?: "");
    return g_build_filename(dir, name, NULL);
}
