/* The file has a fixed length, and is rewritten in place so that a full disk cannot refuse it. */
#include "agent/identity.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fault.h"
#include "model/store_mark.h"
#include "process/pid_file.h"

enum { BOOT_ID, INCARNATION, GENERATION, INODE, WORD_COUNT };

static bool identity_store(const struct identity *identity, const StoreMark *mark, GError **error)
{
    char mark_line[STORE_MARK_TEXT_SIZE];
    store_mark_format(mark_line, mark);
    g_autofree char *line =
        g_strdup_printf("%s %016" PRIx64 " %016" PRIx64 " %016" PRIx64 "\n%s", identity->boot_id,
                        identity->incarnation, mark->generation, identity->inode, mark_line);
    return pwrite(identity->file, line, strlen(line), 0) == (ssize_t)strlen(line) ||
           fault_set_errno(error, "cannot write %s", identity->path);
}

static bool shepherd_lives(const struct spool *spool)
{
    g_autoptr(GArray) marks = spool_job_dirs(spool, NULL);
    for (guint i = 0; marks && i < marks->len; i++)
        if (spool_job_dir_is_locked(spool, &g_array_index(marks, AttemptId, i)))
            return true;
    return false;
}

/* A copy of the spool has the job directories, but not the processes. 0.1.0 wrote no inode. */
static bool spool_is_copy(const struct spool *spool, const struct identity *identity, char **words)
{
    return words[INODE] && g_ascii_strtoull(words[INODE], NULL, 16) != identity->inode &&
           !shepherd_lives(spool);
}

bool identity_load(struct identity *identity, const struct spool *spool, GError **error)
{
    *identity = (struct identity){ .path = g_build_filename(spool->path, "identity", NULL),
                                   .mark = STORE_MARK__INIT };
    if (!pid_file_claim(spool->path, "owner.pid", error) ||
        !g_file_get_contents("/proc/sys/kernel/random/boot_id", &identity->boot_id, NULL, error))
        return false;
    g_strchomp(identity->boot_id);

    char text[256] = "";
    struct stat status;
    identity->file = open(identity->path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (identity->file < 0 || fstat(identity->file, &status) < 0 ||
        read(identity->file, text, sizeof(text) - 1) < 0)
        return fault_set_errno(error, "cannot read %s", identity->path);
    identity->inode = status.st_ino;
    const char *rest = strchrnul(text, '\n');
    g_autofree char *first_line = g_strndup(text, (gsize)(rest - text));
    g_auto(GStrv) words = g_strsplit(first_line, " ", WORD_COUNT);
    if (g_strv_length(words) > GENERATION) {
        identity->incarnation = g_ascii_strtoull(words[INCARNATION], NULL, 16);
        if (words[INODE]) /* Release 0.1.0 writes its one shorter line over whatever was there. */
            store_mark_parse(rest, &identity->mark);
        identity->mark.generation = g_ascii_strtoull(words[GENERATION], NULL, 16);
        if (strcmp(words[BOOT_ID], identity->boot_id) == 0 &&
            !spool_is_copy(spool, identity, words)) {
            identity_store(identity, &identity->mark, NULL); /* Only the inode can differ. */
            return true;
        }
    }
    identity->is_new = true;
    if (getrandom(&identity->incarnation, sizeof(identity->incarnation), 0) < 0)
        return fault_set_errno(error, "cannot get a random number");
    return identity_store(identity, &identity->mark, error);
}

bool identity_mark_replace(struct identity *identity, const StoreMark *mark, GError **error)
{
    if (!identity_store(identity, mark, error))
        return false;
    StoreMark *own = &identity->mark;
    own->generation = mark->generation;
    own->era = mark->era;
    own->commits = mark->commits;
    own->last_job_id = mark->last_job_id;
    return true;
}

void identity_mark_raise(struct identity *identity, const StoreMark *mark, bool saves)
{
    StoreMark *own = &identity->mark;
    if (mark->generation != own->generation || mark->era != own->era)
        return;
    bool is_first_job = mark->last_job_id && !own->last_job_id;
    own->commits = MAX(own->commits, mark->commits);
    own->last_job_id = MAX(own->last_job_id, mark->last_job_id);
    if (saves || is_first_job)
        identity_store(identity, own, NULL);
}
