#include "store/owners.h"

#include "proto/unpack_fast.h"
#include "store/database.h"

enum { JOB_USER_FIELD = 210 }; /* Job.user. Field numbers are permanent. */

bool packed_job_is_of(ProtobufCBinaryData job, uint32_t job_uid, uint32_t uid, const char *name)
{
    struct wire_value user;
    if (!name || !*name || !message_peek(job, JOB_USER_FIELD, &user) || !user.bytes.len)
        return job_uid == uid;
    return user.bytes.len == strlen(name) && memcmp(user.bytes.data, name, user.bytes.len) == 0;
}

struct owner_test {
    uint32_t uid;
    const char *name;
    bool is_match;
};

static enum row_verdict owner_test_row(struct row *row, void *context)
{
    struct owner_test *owner_test = context;
    owner_test->is_match =
        packed_job_is_of(row_bytes(row, COLUMN_JOB), (uint32_t)row_number(row, COLUMN_UID),
                         owner_test->uid, owner_test->name);
    return ROW_ENOUGH;
}

bool store_owner_check(struct store *store, uint64_t job_id, uint32_t uid, const char *name,
                       bool *is_owner, GError **error)
{
    struct owner_test owner_test = { uid, name };
    bool is_read =
        database_query(store, SQL_JOBS_FROM, VALUES(NUMBER(job_id), NUMBER(0), NUMBER(job_id + 1)),
                       owner_test_row, &owner_test, error);
    *is_owner = owner_test.is_match;
    return is_read;
}

static enum row_verdict uid_take(struct row *row, void *uids)
{
    uint32_t uid = (uint32_t)row_number(row, 0);
    g_array_append_val(uids, uid);
    return ROW_NEXT;
}

bool store_user_uids_read(struct store *store, const char *name, GArray *uids, GError **error)
{
    return database_query(store, SQL_USER_UIDS_GET, VALUES(value_of_text(name)), uid_take, uids,
                          error);
}
