/*
 * The store's interface to its database. The text of each statement is in statements.c, and the
 * tables are in schema.c. A connection belongs to one thread at a time.
 */
#pragma once

#include <glib.h>
#include <protobuf-c/protobuf-c.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* History is searched in blocks of this many neighbouring job ids. */
#define BLOCK_IDS 64
/* The `closed` time of a job that is unfinished or completing. */
#define STILL_OPEN INT64_MAX
/* The `task` of a row that is not one task of an array. */
#define NO_SINGLE_TASK (-1)

/* A timeline entry's number encodes its attempt and phase: each has a span of numbers. */
#define TIMELINE_PHASE_SPAN (INT64_C(1) << 28)
#define TIMELINE_ATTEMPT_SPAN (4 * TIMELINE_PHASE_SPAN)

/* Each is given as: arguments -> columns. */
enum statement {
    SQL_IDENTITY_GET,      /* -> generation, epoch, last job id, time copied */
    SQL_IDENTITY_PUT,      /* epoch, last job id */
    SQL_GENERATION_PUT,    /* generation */
    SQL_COPIED_PUT,        /* time */
    SQL_COMMITS_GET,       /* -> how many batches the store has taken */
    SQL_COMMIT_COUNT,      /* counts one more */
    SQL_DOCUMENT_GET,      /* type -> record */
    SQL_DOCUMENT_PUT,      /* type, record */
    SQL_UPTIME_GET,        /* STILL_OPEN -> uptime */
    SQL_BALLAST_PUT,       /* bytes */
    SQL_NODES_GET,         /* -> record */
    SQL_NODE_PUT,          /* name, record */
    SQL_OUTAGE_END,        /* node, time, state, reason; only one that differs in those */
    SQL_OUTAGE_BEGIN,      /* node, time, state, reason, uid; only if the node has none */
    SQL_OUTAGES_GET,       /* after which id, since, until, how many -> as in Outage */
    SQL_OUTAGES_OPEN,      /* -> node */
    SQL_OUTAGES_DELETE,    /* ended before */
    SQL_MAINTENANCE_PUT,   /* nodes, start, end */
    SQL_MAINTENANCE_CUT,   /* time; ends all then at the latest */
    SQL_MAINTENANCE_PRUNE, /* ended before; and all that last no time */
    SQL_MAINTENANCE_GET,   /* as SQL_OUTAGES_GET */
    SQL_RESIZE_PUT,        /* time, record */
    SQL_RESIZES_GET,       /* after which id, since, how many -> id, record */
    SQL_NOTIFICATION_PUT,  /* id, record */
    SQL_NOTIFICATION_DROP, /* id */
    SQL_NOTIFICATIONS_GET, /* -> record */
    SQL_TXN_PUT,           /* time, record */
    SQL_TXNS_GET,          /* after which id, how many -> id, time, record */
    SQL_TXNS_DELETE,       /* made before, how many; never the newest */
    SQL_USER_UID_PUT,      /* name, uid */
    SQL_USER_UIDS_GET,     /* name -> uid */
    SQL_RESERVATIONS_GET,  /* -> record */
    SQL_RESERVATIONS_PUT,  /* record */
    SQL_ENTITIES_GET,      /* -> record */
    SQL_ENTITY_PUT,        /* label, record */
    SQL_USAGE_GET,         /* -> record */
    SQL_USAGE_PUT,         /* label, record */
    SQL_USAGE_DELETE,      /* label */
    SQL_CONTENT_FIND,      /* digest -> id */
    SQL_CONTENT_PUT,       /* digest, data */
    SQL_SUBMISSION_PUT,    /* id, uid, uptime, token, script, environment, invocation */
    SQL_SUBMISSION_GET,    /* job id -> uid, script, environment, invocation */
    SQL_SUBMISSIONS_GET,   /* since which uptime -> id, uid, uptime, token; newest first */
    SQL_JOB_PUT,           /* enum job_column */
    SQL_JOBS_OPEN,         /* closed since -> id, record, shape, details; all attempts, in order */
    SQL_JOBS_OF_ID,        /* id or array id -> enum job_column; latest attempts */
    SQL_JOBS_FROM,         /* id, attempt, first id not wanted -> enum job_column */
    SQL_BLOCKS_OF_ALL,     /* since, until -> block */
    SQL_BLOCKS_OF_USER,    /* since, until, uid -> block */
    SQL_BLOCKS_OF_TASKS,   /* array id, first task, last task -> block */
    SQL_STEP_PUT,          /* job id, attempt, id, uptime when closed, record */
    SQL_STEPS_OPEN,        /* closed since which uptime -> job id, record */
    SQL_STEPS_OF_JOB,      /* job id, attempt, first id, how many -> id, record */
    SQL_TIMELINE_PUT,      /* job id, time, text */
    SQL_TIMELINE_GET,      /* job id -> time, text */
    SQL_JOBS_OLD,          /* closed before, how many -> id, submission id */
    SQL_CONTENTS_IDLE,     /* -> id, newest submission id */
    SQL_JOB_DELETE,        /* id */
    SQL_STEPS_DELETE,      /* job id */
    SQL_TIMELINE_DELETE,   /* job id */
    SQL_SUBMISSION_DELETE, /* id; only once it has no job */
    SQL_CONTENT_DELETE,    /* id, submission id; only if no later submission has it */
    SQL_ENVIRONMENT_FIND,  /* submission id -> content id */
    SQL_ENVIRONMENTS_FROM, /* after which content and submission id, how many -> those two */
    SQL_ENVIRONMENT_FREE,  /* submission id; only if no other has it */
    SQL_ENVIRONMENT_DROP,  /* submission id */
    SQL_JOB_ENDINGS,       /* id or array id -> id, attempt, state, closed, details; in order */
    SQL_JOB_DETAILS_PUT,   /* id, attempt, details */
    STATEMENT_COUNT,
};

enum job_column {
    COLUMN_ID,
    COLUMN_ATTEMPT,
    COLUMN_ARRAY_ID,
    COLUMN_TASK,
    COLUMN_UID,
    COLUMN_STATE,
    COLUMN_SUBMITTED,
    COLUMN_ELIGIBLE,
    COLUMN_STARTED,
    COLUMN_ENDED,
    COLUMN_CLOSED,
    COLUMN_JOB,
    COLUMN_SHAPE,
    COLUMN_DETAILS,
    COLUMN_STEPS, /* How many, so that a job without any is not searched for them. */
    JOB_COLUMN_COUNT,
};

/* Bytes if `data` is set, and otherwise a number. */
struct value {
    const void *data;
    int64_t number; /* With data: its size. */
};
#define NUMBER(n) ((struct value){ .number = (int64_t)(n) })
#define VALUES(...) ((const struct value[]){ __VA_ARGS__ })

static inline struct value value_of_bytes(ProtobufCBinaryData bytes)
{
    return (struct value){ bytes.data ?: (const uint8_t *)"", (int64_t)bytes.len };
}

static inline struct value value_of_text(const char *text)
{
    return (struct value){ text, (int64_t)strlen(text) };
}

struct arena;
struct store;
struct row;
enum row_verdict { ROW_NEXT, ROW_ENOUGH, ROW_DAMAGED };
typedef enum row_verdict row_visitor(struct row *row, void *context);

/*
 * Neither leaves a statement open, so no reader holds back the log between calls. Within a
 * transaction, the failure of database_run() may be reported only by a later call.
 */
bool database_run(struct store *store, enum statement statement, const struct value *arguments,
                  GError **error);
/* The visitor runs no statement on this connection. */
bool database_query(struct store *store, enum statement statement, const struct value *arguments,
                    row_visitor *visit, void *context, GError **error);

/* Sets the error for a damaged store, and returns false. */
bool database_corrupt_fail(const struct store *store, const char *symptom, GError **error);

bool transaction_begin(struct store *store, GError **error);
/* Commits if `keep`, and otherwise rolls back. Returns whether it has committed. */
bool transaction_end(struct store *store, bool keep, GError **error);

/* Keeps the first column of the first row in an int64_t. */
row_visitor number_take;
/* Appends a copy of the first column of each row to a GPtrArray. */
row_visitor name_take;

int64_t row_number(struct row *row, int column);
ProtobufCBinaryData row_bytes(struct row *row, int column); /* Borrowed for the visit. */
char *row_text(struct row *row, int column);                /* Caller frees. */
/* NULL if it is damaged. Caller frees, unless there is an arena. */
void *row_unpack(struct row *row, int column, const ProtobufCMessageDescriptor *type,
                 struct arena *arena);
