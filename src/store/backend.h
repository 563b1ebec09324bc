/* What differs between the databases that can hold a store. */
#pragma once

#include "store/database.h"
#include "store/store.h"

#define APPLICATION_ID 1146246738 /* "DRVR" */
#define NOT_A_STORE (-1)

struct store {
    const struct backend *backend;
    char *name; /* A file or a URL. */
    enum store_access access;
    uint64_t fence; /* The epoch that each transaction checks, or 0. */
    _Atomic uint64_t statements_run;
    void *connection;
    GHashTable *prepared; /* By the address of the text. */
};

struct row {
    const struct backend *backend;
    void *cursor;
};

struct backend {
    /* Writes nothing, so that a database which is not ours is left as it was. */
    bool (*connect)(struct store *store, GError **error);
    bool (*configure)(struct store *store, GError **error); /* Once it is known to be a store. */
    void (*disconnect)(struct store *store);                /* Also after connecting has failed. */

    bool (*version_read)(struct store *store, int64_t *version, GError **error);
    bool (*version_write)(struct store *store, int64_t version, GError **error);

    bool (*script_run)(struct store *store, const char *script, GError **error);
    /* The text must last as long as the connection. */
    bool (*query)(struct store *store, const char *text, const struct value *arguments,
                  row_visitor *visit, void *context, GError **error);

    /* Empties the log of old pages, unless a reader still needs them. May be NULL. */
    void (*log_wipe)(struct store *store);
    /* Copies the log into the database, so that the next commit begins it anew. May be NULL. */
    void (*checkpoint)(struct store *store);

    int (*column_count)(void *cursor);
    bool (*column_is_number)(void *cursor, int column);
    int64_t (*column_number)(void *cursor, int column);
    ProtobufCBinaryData (*column_bytes)(void *cursor, int column);

    const char *begin[2];      /* By access. A reader's transaction sees one moment throughout. */
    const char *tables;        /* -> the name of each table of the schema */
    const char *after_commit;  /* Or NULL. */
    const char *replica_waits; /* -> how many commits wait for a replica; NULL if none can */
    const char *fence; /* epoch -> epoch, if the lease has it; it then keeps it until the end */
};

extern const struct backend sqlite_backend, postgres_backend;
extern const char *const statements[STATEMENT_COUNT];

/* Connects to a file or a URL, and reads the version of its schema, which it leaves alone. */
struct store *database_open(const char *name, enum store_access access, int64_t *version,
                            GError **error);

/* Sets the error for a row that its visitor found damaged, and returns false. */
bool row_corrupt_fail(const struct store *store, struct row *row, const char *first_column,
                      GError **error);
