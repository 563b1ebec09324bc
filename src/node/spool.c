#include "node/spool.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "base/fault.h"
#include "base/fd.h"
#include "base/units.h"
#include "ipc/local.h"
#include "node/file_acl.h"
#include "proto/message.h"

#define JOB_DIR_PREFIX "job"
#define SPOOL_SOCKETS "sockets"
#define STREAMS_SOCKET SPOOL_SOCKETS "/streams"
#define SCRIPT_FILE "slurm_script"
#define ENDING_FILE "ending"

enum { MAX_SPARES = 512 };

/* A path from the spool to one of an attempt's files. */
struct entry {
    char text[sizeof(struct attempt_name) + sizeof(SCRIPT_FILE)];
};

struct attempt_name attempt_name(const AttemptId *id)
{
    struct attempt_name name;
    snprintf(name.text, sizeof(name.text), JOB_DIR_PREFIX "%" PRIu64 ".%" PRIu32, id->job_id,
             id->attempt);
    return name;
}

static bool attempt_name_parse(const char *text, AttemptId *id)
{
    if (!g_str_has_prefix(text, JOB_DIR_PREFIX))
        return false;
    const char *rest = text + strlen(JOB_DIR_PREFIX);
    uint64_t attempt;
    if (!digits_read(&rest, &id->job_id) || *rest++ != '.' || !digits_read(&rest, &attempt))
        return false;
    id->attempt = (uint32_t)attempt;
    return strcmp(attempt_name(id).text, text) == 0;
}

static struct entry entry_join(const char *dir, const char *file)
{
    struct entry entry;
    stpcpy(stpcpy(stpcpy(entry.text, dir), "/"), file);
    return entry;
}

/*
 * Asks ext4 to spread the job directories over the disk. Without a journal it searches past every
 * inode that was freed nearby in the last seconds, at each new script. Other file systems refuse
 * the hint.
 */
static void job_dirs_spread(int dir)
{
    int flags;
    if (ioctl(dir, FS_IOC_GETFLAGS, &flags) == 0)
        ioctl(dir, FS_IOC_SETFLAGS, &(int){ flags | FS_TOPDIR_FL });
}

/* Root follows the names in it, so nobody else may be able to change them. */
static bool spool_secure(const struct spool *spool, GError **error)
{
    struct stat status;
    if (fstat(spool->fd, &status) < 0)
        return fault_set_errno(error, "cannot examine the spool %s", spool->path);
    if (status.st_uid != geteuid())
        return fault_set(error, FAULT__CODE__ACCESS_DENIED,
                         "the spool %s belongs to uid %u, and must belong to the agent's, %u",
                         spool->path, status.st_uid, geteuid());
    mode_t others = S_IWGRP | S_IWOTH;
    if (status.st_mode & others && fchmod(spool->fd, status.st_mode & ALLPERMS & ~others) < 0)
        return fault_set_errno(error, "cannot close the spool %s to others", spool->path);
    if ((mkdirat(spool->fd, SPOOL_SOCKETS, 0700) < 0 && errno != EEXIST) ||
        fstatat(spool->fd, SPOOL_SOCKETS, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return fault_set_errno(error, "cannot make %s/" SPOOL_SOCKETS, spool->path);
    return (S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
            !(status.st_mode & (S_IRWXG | S_IRWXO))) ||
           fault_set(error, FAULT__CODE__ACCESS_DENIED,
                     "%s/" SPOOL_SOCKETS " is open to others: remove it", spool->path);
}

bool spool_open(struct spool *spool, const char *path, GError **error)
{
    *spool = (struct spool){ path, open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) };
    if (spool->fd < 0)
        return fault_set_errno(error, "cannot open the spool %s", path);
    if (!spool_secure(spool, error))
        return false;
    job_dirs_spread(spool->fd);
    return true;
}

GArray *spool_job_dirs(const struct spool *spool, GError **error)
{
    g_autoptr(GDir) dir = g_dir_open(spool->path, 0, error);
    if (!dir)
        return NULL;
    GArray *ids = g_array_new(FALSE, FALSE, sizeof(AttemptId));
    for (const char *name; (name = g_dir_read_name(dir));) {
        AttemptId id = ATTEMPT_ID__INIT;
        if (attempt_name_parse(name, &id))
            g_array_append_val(ids, id);
    }
    return ids;
}

static int job_dir_open(const struct spool *spool, const char *name)
{
    return openat(spool->fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static int job_dir_lock(const struct spool *spool, const char *name)
{
    AUTO_FD int job_dir = job_dir_open(spool, name);
    return job_dir >= 0 && flock(job_dir, LOCK_EX | LOCK_NB) == 0 ? fd_take(&job_dir) : -1;
}

static struct entry spare_entry(unsigned turn)
{
    struct entry entry;
    snprintf(entry.text, sizeof(entry.text), "spare%u", turn % MAX_SPARES);
    return entry;
}

/* The oldest spare is locked only until its last shepherd has left. */
static int spare_take(struct spool *spool, const char *name)
{
    if (spool->spares_taken == spool->spares_made)
        return -1;
    struct entry spare = spare_entry(spool->spares_taken);
    AUTO_FD int job_dir = job_dir_lock(spool, spare.text);
    if (job_dir < 0 && errno == EWOULDBLOCK)
        return -1;
    spool->spares_taken++;
    if (job_dir < 0 || renameat2(spool->fd, spare.text, spool->fd, name, RENAME_NOREPLACE) < 0)
        return -1;
    return fd_take(&job_dir);
}

int spool_job_dir_create(struct spool *spool, const AttemptId *id, GError **error)
{
    struct attempt_name name = attempt_name(id);
    int job_dir = spare_take(spool, name.text);
    /* Users can reach a script through it, but cannot open it to hold its lock. */
    if (job_dir < 0 && mkdirat(spool->fd, name.text, 0711) == 0)
        job_dir = job_dir_lock(spool, name.text);
    if (job_dir < 0)
        fault_set_errno(error, "cannot make %s/%s", spool->path, name.text);
    return job_dir;
}

bool spool_job_dir_is_locked(const struct spool *spool, const AttemptId *id)
{
    AUTO_FD int job_dir = job_dir_lock(spool, attempt_name(id).text);
    /* A check that fails for lack of descriptors must not declare a shepherd dead. */
    return job_dir < 0 && errno != ENOENT;
}

/* Unlike flock(), a record lock names its holder, and no child inherits it. */
void spool_job_dir_claim(int job_dir)
{
    fcntl(job_dir, F_SETLK, &(struct flock){ .l_type = F_RDLCK });
}

pid_t spool_job_dir_holder(const struct spool *spool, const AttemptId *id)
{
    AUTO_FD int job_dir = job_dir_open(spool, attempt_name(id).text);
    struct flock lock = { .l_type = F_WRLCK };
    bool is_claimed = job_dir >= 0 && fcntl(job_dir, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    return is_claimed ? lock.l_pid : 0;
}

bool spool_job_dir_has_begun(const struct spool *spool, const AttemptId *id)
{
    return faccessat(spool->fd, entry_join(attempt_name(id).text, SCRIPT_FILE).text, F_OK, 0) == 0;
}

bool spool_job_dir_remove_unstarted(const struct spool *spool, const AttemptId *id)
{
    return unlinkat(spool->fd, attempt_name(id).text, AT_REMOVEDIR) == 0 || errno == ENOENT;
}

static bool spare_keep(struct spool *spool, const char *name)
{
    if (spool->spares_made - spool->spares_taken == MAX_SPARES ||
        renameat(spool->fd, name, spool->fd, spare_entry(spool->spares_made).text) < 0)
        return false;
    spool->spares_made++;
    return true;
}

bool spool_job_dir_remove(struct spool *spool, const AttemptId *id, GError **error)
{
    struct attempt_name name = attempt_name(id);
    unlinkat(spool->fd, entry_join(SPOOL_SOCKETS, name.text).text, 0);
    unlinkat(spool->fd, entry_join(name.text, SCRIPT_FILE).text, 0);
    unlinkat(spool->fd, entry_join(name.text, ENDING_FILE).text, 0);
    return spare_keep(spool, name.text) || spool_job_dir_remove_unstarted(spool, id) ||
           fault_set_errno(error, "cannot remove %s/%s", spool->path, name.text);
}

/* Returns the file, still open, or -1. */
static int entry_write(const struct spool *spool, const char *entry, mode_t mode,
                       ProtobufCBinaryData content)
{
    AUTO_FD int file =
        openat(spool->fd, entry, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, mode);
    if (file >= 0 && !fd_write(file, content.data, content.len)) {
        int cause = errno;
        unlinkat(spool->fd, entry, 0);
        errno = cause;
        return -1;
    }
    return fd_take(&file);
}

char *spool_script_write(const struct spool *spool, const AttemptId *id, ProtobufCBinaryData text,
                         uid_t owner, GError **error)
{
    struct entry entry = entry_join(attempt_name(id).text, SCRIPT_FILE);
    AUTO_FD int file = entry_write(spool, entry.text, 0500, text);
    if (file < 0 || !file_acl_grant(file, owner)) {
        fault_set_errno(error, "cannot write %s/%s", spool->path, entry.text);
        return NULL;
    }
    return g_strconcat(spool->path, "/", entry.text, NULL);
}

bool spool_owner_read(const struct spool *spool, const AttemptId *id, uid_t *owner, int64_t *since)
{
    struct stat script;
    g_autofree char *path = g_build_filename(spool->path, attempt_name(id).text, SCRIPT_FILE, NULL);
    if (lstat(path, &script) < 0)
        return false;
    *owner = file_acl_grantee(path, &script);
    *since = script.st_mtim.tv_sec * G_USEC_PER_SEC + script.st_mtim.tv_nsec / 1000;
    return true;
}

bool spool_ending_write(const struct spool *spool, const Ending *ending, GError **error)
{
    struct entry entry = entry_join(attempt_name(ending->id).text, ENDING_FILE);
    g_autoptr(GBytes) packed = message_pack(ending);
    AUTO_FD int file = entry_write(spool, entry.text, 0600, binary_borrow(packed));
    return file >= 0 || errno == ENOENT ||
           fault_set_errno(error, "cannot write %s/%s", spool->path, entry.text);
}

Ending *spool_ending_read(const struct spool *spool, const AttemptId *id)
{
    g_autofree char *path = g_build_filename(spool->path, attempt_name(id).text, ENDING_FILE, NULL);
    g_autofree char *packed = NULL;
    gsize size;
    struct stat file;
    if (stat(path, &file) < 0 || !g_file_get_contents(path, &packed, &size, NULL))
        return NULL;
    AUTO_MESSAGE Ending *ending = message_unpack(&ending__descriptor, packed, size, NULL);
    if (!ending || !ending->id)
        return NULL;
    ending->seconds_ago += (uint32_t)MAX(time(NULL) - file.st_mtime, 0);
    return g_steal_pointer(&ending);
}

int spool_socket_listen(const struct spool *spool, const AttemptId *id, GError **error)
{
    g_autofree char *dir = g_build_filename(spool->path, SPOOL_SOCKETS, NULL);
    return local_listen(dir, attempt_name(id).text, error);
}

int spool_socket_connect(const struct spool *spool, const AttemptId *id)
{
    g_autofree char *dir = g_build_filename(spool->path, SPOOL_SOCKETS, NULL);
    return local_connect(dir, attempt_name(id).text, NULL);
}

int spool_streams_listen(const struct spool *spool, GError **error)
{
    return local_listen(spool->path, STREAMS_SOCKET, error);
}

int spool_streams_connect(const struct spool *spool)
{
    return local_connect(spool->path, STREAMS_SOCKET, NULL);
}
