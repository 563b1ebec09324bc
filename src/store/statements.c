/*
 * Each query, once, in the SQL that SQLite and PostgreSQL share. So there is no REPLACE, no max()
 * of two values and no automatic id, and a sum() needs a CAST to BIGINT. Arguments are ?1, ?2...
 */
#include "store/backend.h"

/* clang-format off */

#define BLOCKS "SELECT DISTINCT id / " G_STRINGIFY(BLOCK_IDS) " FROM job "
#define ANY_USER "uid IN (SELECT uid FROM owner)"

const char *const statements[STATEMENT_COUNT] = {
    [SQL_IDENTITY_GET] = "SELECT generation, epoch, last_job_id, copied FROM identity",
    [SQL_IDENTITY_PUT] =
        "UPDATE identity SET epoch = ?1,"
        "  last_job_id = CASE WHEN ?2 > last_job_id THEN ?2 ELSE last_job_id END",
    [SQL_GENERATION_PUT] = "UPDATE identity SET generation = ?1",
    [SQL_COPIED_PUT] = "UPDATE identity SET copied = ?1",
    [SQL_COMMITS_GET] = "SELECT commits FROM identity",
    [SQL_COMMIT_COUNT] = "UPDATE identity SET commits = commits + 1",
    [SQL_DOCUMENT_GET] = "SELECT record FROM document WHERE type = ?1",
    [SQL_DOCUMENT_PUT] =
        "INSERT INTO document VALUES (?1, ?2) ON CONFLICT (type) DO UPDATE SET record = ?2",
    [SQL_UPTIME_GET] =
        "SELECT coalesce(max(uptime), 0) FROM"
        "  (SELECT (SELECT time FROM submission ORDER BY id DESC LIMIT 1) AS uptime"
        "   UNION ALL SELECT max(closed) FROM step WHERE closed < ?1) AS latest",
    [SQL_BALLAST_PUT] = "INSERT INTO ballast VALUES (1, ?1) ON CONFLICT (id) DO UPDATE SET data = ?1",
    [SQL_NODES_GET] = "SELECT record FROM node",
    [SQL_NODE_PUT] = "INSERT INTO node VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET record = ?2",
    [SQL_OUTAGE_END] =
        "UPDATE outage SET ended = CASE WHEN ?2 > started THEN ?2 ELSE started END"
        " WHERE node = ?1 AND ended = 0 AND (state <> ?3 OR reason <> ?4)",
    [SQL_OUTAGE_BEGIN] =
        "INSERT INTO outage"
        " VALUES (coalesce((SELECT max(id) FROM outage), 0) + 1, ?1, ?2, 0, ?3, ?4, ?5)"
        " ON CONFLICT DO NOTHING",
    [SQL_OUTAGES_GET] =
        "SELECT * FROM outage WHERE id > ?1 AND (ended = 0 OR ended >= ?2) AND started <= ?3"
        " ORDER BY id LIMIT ?4",
    [SQL_OUTAGES_OPEN] = "SELECT node FROM outage WHERE ended = 0",
    [SQL_OUTAGES_DELETE] = "DELETE FROM outage WHERE ended > 0 AND ended < ?1",
    [SQL_MAINTENANCE_PUT] =
        "INSERT INTO maintenance"
        " VALUES (coalesce((SELECT max(id) FROM maintenance), 0) + 1, ?1, ?2, ?3)",
    [SQL_MAINTENANCE_CUT] = "UPDATE maintenance SET ended = ?1 WHERE ended > ?1",
    [SQL_MAINTENANCE_PRUNE] = "DELETE FROM maintenance WHERE ended < ?1 OR ended <= started",
    [SQL_MAINTENANCE_GET] =
        "SELECT * FROM maintenance WHERE id > ?1 AND ended >= ?2 AND started <= ?3"
        " ORDER BY id LIMIT ?4",
    [SQL_RESIZE_PUT] =
        "INSERT INTO resize VALUES (coalesce((SELECT max(id) FROM resize), 0) + 1, ?1, ?2)",
    [SQL_RESIZES_GET] =
        "SELECT id, record FROM resize WHERE id > ?1 AND time >= ?2 ORDER BY id LIMIT ?3",
    [SQL_NOTIFICATION_PUT] = "INSERT INTO notification VALUES (?1, ?2)",
    [SQL_NOTIFICATION_DROP] = "DELETE FROM notification WHERE id = ?1",
    [SQL_NOTIFICATIONS_GET] = "SELECT record FROM notification ORDER BY id",
    [SQL_TXN_PUT] = "INSERT INTO txn VALUES (coalesce((SELECT max(id) FROM txn), 0) + 1, ?1, ?2)",
    [SQL_TXNS_GET] = "SELECT id, time, record FROM txn WHERE id > ?1 ORDER BY id LIMIT ?2",
    /* The newest stays, so that no id is given twice. */
    [SQL_TXNS_DELETE] =
        "DELETE FROM txn WHERE time < ?1 AND id < (SELECT min(id) FROM txn) + ?2"
        "  AND id < (SELECT max(id) FROM txn)",
    [SQL_USER_UID_PUT] = "INSERT INTO user_uid VALUES (?1, ?2) ON CONFLICT DO NOTHING",
    [SQL_USER_UIDS_GET] = "SELECT uid FROM user_uid WHERE name = ?1",
    [SQL_RESERVATIONS_GET] = "SELECT record FROM reservations",
    [SQL_RESERVATIONS_PUT] = "INSERT INTO reservations VALUES (1, ?1) ON CONFLICT (id) DO UPDATE SET record = ?1",
    [SQL_ENTITIES_GET] = "SELECT record FROM entity",
    [SQL_ENTITY_PUT] =
        "INSERT INTO entity VALUES (?1, ?2) ON CONFLICT (label) DO UPDATE SET record = ?2",
    [SQL_USAGE_GET] = "SELECT record FROM usage",
    [SQL_USAGE_PUT] =
        "INSERT INTO usage VALUES (?1, ?2) ON CONFLICT (label) DO UPDATE SET record = ?2",
    [SQL_USAGE_DELETE] = "DELETE FROM usage WHERE label = ?1",
    [SQL_CONTENT_FIND] = "SELECT id FROM content WHERE digest = ?1",
    [SQL_CONTENT_PUT] =
        "INSERT INTO content VALUES (coalesce((SELECT max(id) FROM content), 0) + 1, ?1, ?2)",
    [SQL_SUBMISSION_PUT] = "INSERT INTO submission VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)",
    [SQL_SUBMISSION_GET] =
        "SELECT uid, (SELECT data FROM content WHERE id = script),"
        "  (SELECT data FROM content WHERE id = environment),"
        "  (SELECT data FROM content WHERE id = invocation) FROM submission"
        " WHERE id = coalesce((SELECT nullif(array_id, 0) FROM job WHERE job.id = ?1 LIMIT 1), ?1)",
    [SQL_SUBMISSIONS_GET] =
        "SELECT id, uid, time, token FROM submission WHERE id >"
        "  coalesce((SELECT id FROM submission WHERE time < ?1 ORDER BY id DESC LIMIT 1), 0)"
        " ORDER BY id DESC",
    [SQL_JOB_PUT] =
        "INSERT INTO job VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15)"
        " ON CONFLICT (id, attempt) DO UPDATE SET task = ?4, state = ?6, submitted = ?7,"
        "  eligible = ?8, started = ?9, ended = ?10, closed = ?11, record = ?12, shape = ?13,"
        "  details = ?14, steps = ?15",
    /* With the ids in order, PostgreSQL sends rows as it finds them, and sorts none on its disk. */
    [SQL_JOBS_OPEN] =
        "SELECT id, record, shape, details FROM job WHERE id IN"
        "  (SELECT DISTINCT id FROM job WHERE " ANY_USER " AND closed >= ?1 ORDER BY id)"
        " ORDER BY id, attempt",
    [SQL_JOBS_OF_ID] =
        "SELECT * FROM job WHERE id IN"
        "  (SELECT ?1 UNION ALL SELECT id FROM job WHERE array_id = ?1 AND array_id > 0)"
        " AND attempt = (SELECT max(attempt) FROM job AS other WHERE other.id = job.id) ORDER BY id",
    [SQL_JOBS_FROM] =
        "SELECT * FROM job WHERE (id, attempt) >= (?1, ?2) AND id < ?3 ORDER BY id, attempt",
    [SQL_BLOCKS_OF_ALL] = BLOCKS "WHERE " ANY_USER " AND closed >= ?1 AND submitted <= ?2",
    [SQL_BLOCKS_OF_USER] = BLOCKS "WHERE uid = ?3 AND closed >= ?1 AND submitted <= ?2",
    [SQL_BLOCKS_OF_TASKS] = BLOCKS "WHERE array_id = ?1 AND array_id > 0 AND task BETWEEN ?2 AND ?3",
    [SQL_STEP_PUT] =
        "INSERT INTO step VALUES (?1, ?2, ?3, ?4, ?5)"
        " ON CONFLICT (job_id, attempt, id) DO UPDATE SET closed = ?4, record = ?5",
    [SQL_STEPS_OPEN] = "SELECT job_id, record FROM step WHERE closed >= ?1 ORDER BY closed",
    [SQL_STEPS_OF_JOB] =
        "SELECT id, record FROM step WHERE job_id = ?1 AND attempt = ?2 AND id >= ?3"
        " ORDER BY id LIMIT ?4",
    [SQL_TIMELINE_PUT] =
        "INSERT INTO timeline VALUES (?1,"
        "  coalesce((SELECT max(number) FROM timeline WHERE job_id = ?1 AND number > ?4), ?4) + 1,"
        "  ?2, ?3)",
    [SQL_JOBS_OLD] =
        "SELECT id, coalesce(nullif(array_id, 0), id) FROM job WHERE " ANY_USER " AND closed < ?1"
        "  AND NOT EXISTS (SELECT 1 FROM job AS other WHERE other.id = job.id AND other.closed >= ?1)"
        " LIMIT ?2",
    [SQL_CONTENTS_IDLE] =
        "SELECT id, (SELECT coalesce(max(id), 0) FROM submission) FROM content WHERE id NOT IN"
        "  (SELECT script FROM submission UNION SELECT environment FROM submission"
        "   UNION SELECT invocation FROM submission)",
    [SQL_JOB_DELETE] = "DELETE FROM job WHERE id = ?1",
    [SQL_STEPS_DELETE] = "DELETE FROM step WHERE job_id = ?1",
    [SQL_TIMELINE_DELETE] = "DELETE FROM timeline WHERE job_id = ?1",
    [SQL_SUBMISSION_DELETE] =
        "DELETE FROM submission WHERE id = ?1"
        "  AND NOT EXISTS (SELECT 1 FROM job WHERE array_id = ?1 AND array_id > 0)",
    [SQL_ENVIRONMENT_FIND] = "SELECT environment FROM submission WHERE id = ?1",
    [SQL_ENVIRONMENTS_FROM] =
        "SELECT * FROM (SELECT environment, id FROM submission"
        "  WHERE environment <> 0 AND environment = ?1 AND id > ?2 ORDER BY environment, id LIMIT ?3)"
        "  AS same UNION ALL SELECT * FROM (SELECT environment, id FROM submission"
        "  WHERE environment <> 0 AND environment > ?1 ORDER BY environment, id LIMIT ?3) AS later"
        " ORDER BY 1, 2 LIMIT ?3",
    /* In schema 1, an empty environment shares its row with every empty script. */
    [SQL_ENVIRONMENT_FREE] =
        "DELETE FROM content WHERE id = (SELECT environment FROM submission WHERE id = ?1)"
        "  AND length(data) > 0 AND NOT EXISTS (SELECT 1 FROM submission"
        "   WHERE environment <> 0 AND environment = content.id AND submission.id <> ?1)",
    [SQL_ENVIRONMENT_DROP] = "UPDATE submission SET environment = 0 WHERE id = ?1",
    [SQL_JOB_ENDINGS] =
        "SELECT id, attempt, state, closed, details FROM job WHERE id IN"
        "  (SELECT ?1 UNION ALL SELECT id FROM job WHERE array_id = ?1 AND array_id > 0)"
        " ORDER BY id, attempt",
    [SQL_JOB_DETAILS_PUT] = "UPDATE job SET details = ?3 WHERE id = ?1 AND attempt = ?2",
    [SQL_CONTENT_DELETE] =
        "DELETE FROM content WHERE id = ?1 AND NOT EXISTS"
        "  (SELECT 1 FROM submission WHERE id > ?2 AND ?1 IN (script, environment, invocation))",
    [SQL_TIMELINE_GET] = "SELECT time, text, number FROM timeline WHERE job_id = ?1 ORDER BY number",
};

/* clang-format on */
