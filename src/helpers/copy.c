/*
 * drover-copy: sbcast's end on each node. It runs as the user, and is called as
 *
 *     drover-copy DESTINATION NAME SIZE MODE keep|replace|library=FILE [ACCESSED MODIFIED]
 *
 * NAME is used when DESTINATION is a directory. Numbers are decimal, and times are in nanoseconds.
 * A library replaces FILE in a directory that is named after the program's copy, with "_libs"
 * added. It prints one line once it is ready, and then takes the file from its standard input.
 * sbcast sends nothing until every node has said so, and so nodes that share a file system never
 * mistake one another's copy for a file that was there before.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/fault.h"
#include "base/fd.h"
#include "base/units.h"

enum { BLOCK_BYTES = 256 << 10, PIPE_BYTES = 1 << 20, NS_PER_SECOND = 1000000000 };
enum { DESTINATION = 1, NAME, SIZE, MODE, EXISTING, ACCESSED, MODIFIED };

struct copy {
    char *path;
    uint64_t size;
    uint64_t mode;
    bool replaces;
    bool is_new; /* Nothing had its path when the copy began. */
    struct timespec times[2];
};

static char temp_path[PATH_MAX]; /* The file's name until all of it has come. */

static void temp_remove_and_exit(int signal_number)
{
    unlink(temp_path);
    _exit(128 + signal_number);
}

static struct timespec timespec_parse(const char *text)
{
    int64_t nanoseconds = g_ascii_strtoll(text, NULL, 10);
    int64_t fraction = (nanoseconds % NS_PER_SECOND + NS_PER_SECOND) % NS_PER_SECOND;
    return (struct timespec){ nanoseconds / NS_PER_SECOND - (nanoseconds % NS_PER_SECOND < 0),
                              fraction };
}

/* Whoever owned the directory could choose the code that the program runs. */
static bool library_path_set(struct copy *copy, const char *file, GError **error)
{
    g_autofree char *dir = g_strconcat(copy->path, "_libs", NULL);
    g_free(copy->path);
    copy->path = g_build_filename(dir, file, NULL);
    copy->replaces = true;
    struct stat status;
    if ((mkdir(dir, S_IRWXU) < 0 && errno != EEXIST) || lstat(dir, &status) < 0)
        return fault_set_errno(error, "cannot make %s", dir);
    return (S_ISDIR(status.st_mode) && status.st_uid == geteuid()) ||
           fault_set(error, FAULT__CODE__BAD_INPUT, "%s exists, and is not a folder of yours", dir);
}

static bool arguments_parse(int argc, char **argv, struct copy *copy, GError **error)
{
    const char *destination = argv[DESTINATION];
    bool is_dir =
        g_str_has_suffix(destination, "/") || g_file_test(destination, G_FILE_TEST_IS_DIR);
    copy->path = g_build_filename(destination, is_dir ? argv[NAME] : NULL, NULL);
    copy->replaces = strcmp(argv[EXISTING], "replace") == 0;
    if (g_str_has_prefix(argv[EXISTING], "library=") &&
        !library_path_set(copy, argv[EXISTING] + strlen("library="), error))
        return false;
    for (int i = 0; i < 2; i++)
        copy->times[i] = argc > ACCESSED ? timespec_parse(argv[ACCESSED + i])
                                         : (struct timespec){ .tv_nsec = UTIME_OMIT };
    return count_parse(argv[SIZE], 0, INT64_MAX, &copy->size, error) &&
           count_parse(argv[MODE], 0, ACCESSPERMS, &copy->mode, error);
}

static bool destination_check(struct copy *copy, GError **error)
{
    struct stat status;
    copy->is_new = lstat(copy->path, &status) < 0;
    if (copy->is_new)
        return errno == ENOENT || fault_set_errno(error, "cannot write %s", copy->path);
    if (!S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode))
        return fault_set(error, FAULT__CODE__BAD_INPUT, "%s exists, and is not a plain file",
                         copy->path);
    errno = EEXIST;
    return copy->replaces || fault_set_errno(error, "cannot write %s without --force", copy->path);
}

static int temp_create(const struct copy *copy, GError **error)
{
    g_autofree char *dir = g_path_get_dirname(copy->path);
    g_snprintf(temp_path, sizeof(temp_path), "%s/.sbcast-XXXXXX", dir);
    int file = mkostemp(temp_path, O_CLOEXEC);
    if (file < 0) {
        fault_set_errno(error, "cannot write %s", copy->path);
        return -1;
    }
    const int endings[] = { SIGHUP, SIGINT, SIGPIPE, SIGTERM };
    for (size_t i = 0; i < G_N_ELEMENTS(endings); i++)
        signal(endings[i], temp_remove_and_exit);
    signal(SIGXFSZ, SIG_IGN); /* So that the write fails, and says why. */
    return file;
}

static bool contents_receive(const struct copy *copy, int file, GError **error)
{
    static char block[BLOCK_BYTES];
    uint64_t received = 0;
    for (ssize_t size; (size = read(STDIN_FILENO, block, sizeof(block))) != 0;) {
        if (size < 0)
            return fault_set_errno(error, "cannot receive %s", copy->path);
        if (!fd_write(file, block, (size_t)size))
            return fault_set_errno(error, "cannot write %s", copy->path);
        received += (uint64_t)size;
    }
    return received == copy->size ||
           fault_set(error, FAULT__CODE__SYSTEM,
                     "%s is not written: %" PRIu64 " of its %" PRIu64 " bytes came", copy->path,
                     received, copy->size);
}

/*
 * ext4 writes a file to disk before it lets it replace one. That is wasted on another node's copy,
 * so the two trade places instead. Either way, the path names a whole file at every moment.
 */
static bool temp_rename(const struct copy *copy)
{
    if (copy->is_new && g_file_test(copy->path, G_FILE_TEST_IS_REGULAR) &&
        renameat2(AT_FDCWD, temp_path, AT_FDCWD, copy->path, RENAME_EXCHANGE) == 0)
        return unlink(temp_path) == 0;
    return rename(temp_path, copy->path) == 0;
}

/* A network file system may report a failed write only when the file is closed. */
static bool temp_publish(const struct copy *copy, int *file, GError **error)
{
    return (fchmod(*file, (mode_t)copy->mode) == 0 && futimens(*file, copy->times) == 0 &&
            close(fd_take(file)) == 0 && temp_rename(copy)) ||
           fault_set_errno(error, "cannot write %s", copy->path);
}

static bool copy_make(struct copy *copy, GError **error)
{
    AUTO_FD int file = destination_check(copy, error) ? temp_create(copy, error) : -1;
    if (file < 0)
        return false;
    /* Both only save time, so a refusal does no harm. */
    fcntl(STDIN_FILENO, F_SETPIPE_SZ, PIPE_BYTES);
    fallocate(file, FALLOC_FL_KEEP_SIZE, 0, (off_t)copy->size);
    puts("ready");
    fflush(stdout);
    if (contents_receive(copy, file, error) && temp_publish(copy, &file, error))
        return true;
    unlink(temp_path);
    return false;
}

int main(int argc, char **argv)
{
    if (argc != EXISTING + 1 && argc != MODIFIED + 1) {
        fputs("drover-copy is for sbcast to run\n", stderr);
        return EXIT_FAILURE;
    }
    struct copy copy = { 0 };
    g_autoptr(GError) error = NULL;
    bool made = arguments_parse(argc, argv, &copy, &error) && copy_make(&copy, &error);
    g_free(copy.path);
    if (!made)
        fprintf(stderr, "%s\n", error->message);
    return made ? EXIT_SUCCESS : EXIT_FAILURE;
}
