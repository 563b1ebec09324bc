#include "cmd/srun/mpi_detect.h"

#include <fnmatch.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cmd/srun/elf_needs.h"
#include "node/launch.h"

/* The search ends after this many paths, since each may be a round trip to a file server. */
enum { MAX_PATHS_TRIED = 200 };

/* The first row that matches decides. One with no kind is a library that leads to no MPI. */
static const struct {
    const char *pattern;
    const char *kind;
} known_libraries[] = {
    { "libc.so.*", NULL },
    { "libm.so.*", NULL },
    { "ld-linux*", NULL },
    { "libacl.so.*", NULL },
    { "libdl.so.*", NULL },
    { "libgcc_s.so.*", NULL },
    { "libgfortran.so.*", NULL },
    { "libgomp.so.*", NULL },
    { "libpthread.so.*", NULL },
    { "librt.so.*", NULL },
    { "libselinux.so.*", NULL },
    { "libstdc++.so.*", NULL },
    { "libtinfo.so.*", NULL },
    { "libz.so.*", NULL },
    /* MPICH shares version 12 of its interface with Intel MPI, MVAPICH and Cray's MPI. */
    { "libmpi.so.12*", "pmi2" },
    { "libmpi_*.so.12*", "pmi2" },
    { "libmpi.so.0", "pmi2" }, /* MVAPICH 4 */
    { "libmpich*", "pmi2" },
    { "libmpicxx.so.*", "pmi2" },
    { "libmpifort.so.*", "pmi2" },
    { "libpmi2.so.*", "pmi2" },
    /* Open MPI's versions are multiples of ten. */
    { "libmpi.so.[2-9]0*", "pmix" },
    { "libmpi_cxx.so.*", "pmix" },
    { "libmpi_mpifh.so.*", "pmix" },
    { "libmpi_usempi*", "pmix" },
    { "liboshmem.so.*", "pmix" },
};

struct search {
    const char *work_dir;
    const char *library_path; /* The task's LD_LIBRARY_PATH, or NULL. */
    GPtrArray *files;         /* To read: the program, and then its libraries, nearest first. */
    GHashTable *seen;         /* The names of libraries. */
    unsigned paths_left;
};

/* The first regular file of that name and access mode in a list of directories. Caller frees. */
static char *file_find(struct search *search, const char *dirs, const char *name, int mode)
{
    g_auto(GStrv) list = g_strsplit(strchr(name, '/') || !*dirs ? "." : dirs, ":", -1);
    for (char **dir = list; *dir && search->paths_left > 0; dir++) {
        search->paths_left--;
        g_autofree char *path =
            *name == '/' ? g_strdup(name)
                         : g_build_filename(**dir == '/' ? "" : search->work_dir, *dir, name, NULL);
        struct stat status;
        if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, mode) == 0)
            return g_steal_pointer(&path);
    }
    return NULL;
}

static int libc_dir_append(struct dl_phdr_info *loaded, size_t size, void *dirs)
{
    const char *name = strstr(loaded->dlpi_name, "/libc.so");
    if (name)
        g_string_append_len(dirs, loaded->dlpi_name, name - loaded->dlpi_name);
    return name != NULL;
}

/* Where the loader would look for the libraries of `file`, short of reading its cache. */
static char *library_dirs(const struct search *search, const char *file, const char *own_path)
{
    GString *dirs = g_string_new(NULL);
    if (search->library_path)
        g_string_append_printf(dirs, "%s:", search->library_path);
    if (own_path) {
        g_autofree char *real = realpath(file, NULL);
        g_autofree char *origin = g_path_get_dirname(real ?: file);
        g_auto(GStrv) list = g_strsplit(own_path, ":", MAX_PATHS_TRIED);
        for (char **dir = list; *dir; dir++) {
            bool relative =
                g_str_has_prefix(*dir, "$ORIGIN") || g_str_has_prefix(*dir, "${ORIGIN}");
            g_string_append_printf(dirs, "%s%s:", relative ? origin : "",
                                   *dir + (relative ? strcspn(*dir, "/") : 0));
        }
    }
    dl_iterate_phdr(libc_dir_append, dirs);
    return g_string_free(g_string_append(dirs, ":/usr/local/lib"), false);
}

static bool library_is_known(const char *library, const char **kind)
{
    const char *slash = strrchr(library, '/');
    for (size_t i = 0; i < G_N_ELEMENTS(known_libraries); i++) {
        if (fnmatch(known_libraries[i].pattern, slash ? slash + 1 : library, 0) == 0) {
            *kind = known_libraries[i].kind;
            return true;
        }
    }
    return false;
}

/* Returns the kind of MPI that the file's own libraries show, or else queues them to be read. */
static const char *file_examine(struct search *search, const char *file)
{
    g_autoptr(ElfNeeds) needs = elf_needs_read(file);
    if (!needs)
        return NULL;
    g_autoptr(GPtrArray) unknown = g_ptr_array_new();
    for (guint i = 0; i < needs->libraries->len; i++) {
        char *library = needs->libraries->pdata[i];
        const char *kind = NULL;
        if (!library_is_known(library, &kind) && g_hash_table_add(search->seen, g_strdup(library)))
            g_ptr_array_add(unknown, library);
        if (kind)
            return kind;
    }
    if (unknown->len == 0)
        return NULL;
    g_autofree char *dirs = library_dirs(search, file, needs->search_path);
    for (guint i = 0; i < unknown->len && search->paths_left > 0; i++) {
        char *path = file_find(search, dirs, unknown->pdata[i], R_OK);
        if (path)
            g_ptr_array_add(search->files, path);
    }
    return NULL;
}

const char *mpi_detect(const char *program, const char *work_dir, char *const *environment)
{
    g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct search search = {
        .work_dir = work_dir,
        .library_path = g_environ_getenv((char **)environment, "LD_LIBRARY_PATH"),
        .files = files,
        .seen = seen,
        .paths_left = MAX_PATHS_TRIED,
    };
    const char *dirs = g_environ_getenv((char **)environment, "PATH") ?: DEFAULT_PATH;
    char *path = file_find(&search, dirs, program, X_OK);
    if (path)
        g_ptr_array_add(files, path);
    const char *kind = NULL;
    for (guint i = 0; i < files->len && !kind; i++)
        kind = file_examine(&search, files->pdata[i]);
    return kind;
}
