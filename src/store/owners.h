/* Whose a stored job is. A uid may pass to someone else, so the name decides where there is one. */
#pragma once

#include "store/store.h"

/* `name` may be NULL or empty. `job` is a packed Job, and `job_uid` its uid. */
bool packed_job_is_of(ProtobufCBinaryData job, uint32_t job_uid, uint32_t uid, const char *name);

/* Sets whether the job with this id is that user's. */
bool store_owner_check(struct store *store, uint64_t job_id, uint32_t uid, const char *name,
                       bool *is_owner, GError **error);

/* Appends each uint32_t uid under which the name has submitted jobs. */
bool store_user_uids_read(struct store *store, const char *name, GArray *uids, GError **error);
