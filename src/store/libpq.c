#include "store/libpq.h"

#include <dlfcn.h>

#include "base/fault.h"

struct libpq pq;

/* Returns why it could not, or NULL. */
static void *calls_find(void *unused)
{
#define LIBPQ_ROW(name) { "PQ" #name, (void **)&pq.name },
    const struct {
        const char *name;
        void **address;
    } calls[] = { LIBPQ_CALLS(LIBPQ_ROW) };

    void *library = dlopen("libpq.so.5", RTLD_NOW | RTLD_LOCAL);
    for (size_t i = 0; i < G_N_ELEMENTS(calls); i++) {
        *calls[i].address = library ? dlsym(library, calls[i].name) : NULL;
        if (!*calls[i].address)
            return g_strdup(dlerror());
    }
    return NULL;
}

bool libpq_load(GError **error)
{
    static GOnce once = G_ONCE_INIT;
    const char *failure = g_once(&once, calls_find, NULL);
    return !failure || fault_set(error, FAULT__CODE__UNSUPPORTED,
                                 "a store in PostgreSQL needs libpq 14 or later: %s", failure);
}
