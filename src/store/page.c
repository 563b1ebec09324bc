#include "store/page.h"

#include "base/input_limits.h"
#include "model/hook_note.h"
#include "proto/pack_fast.h"
#include "store/database.h"
#include "store/owners.h"

enum {
    PAGE_BYTES = 64 << 10,
    USUAL_STEP_BYTES = 128,
    PART_STEP_BYTES = 512 << 10, /* A page with more steps than this is sent in parts. */
    STEPS_PER_QUERY = 4096,
};

/* A job of the page that has steps in the store. */
struct with_steps {
    guint index;
    uint32_t attempt;
};

struct page {
    JobParts parts;
    uint32_t reader;
    const char *reader_name;
    bool reader_is_admin;
    struct arena *arena;
    GString *scratch;
    size_t bytes;
    GArray *ids;
    GArray *owners; /* Filled only for a timeline. */
    GArray *jobs;   /* These four hold ProtobufCBinaryData. */
    GArray *shapes;
    GArray *details;
    GArray *steps;
    GArray *with_steps;
    GPtrArray *timeline;

    bool is_divisible;
    struct arena *part_arena; /* For the steps and the timeline. */
    size_t step_bytes;
    guint first_job;       /* Of this part. */
    guint next_with_steps; /* These two say where the reading of steps goes on. */
    int64_t next_step;
    unsigned steps_seen; /* By the last query. */
};

struct timeline_reading {
    struct page *page;
    uint64_t job_id;
};

struct page *page_new(const JobParts *parts, const struct actor *reader)
{
    struct page *page = g_new(struct page, 1);
    *page = (struct page){
        .parts = parts ? *parts : (JobParts)JOB_PARTS__INIT,
        .reader = reader->caller->uid,
        .reader_name = reader->name,
        .reader_is_admin = reader->is_admin,
        .arena = arena_new(),
        .part_arena = arena_new(),
        .scratch = g_string_new(NULL),
        .ids = g_array_new(false, false, sizeof(uint64_t)),
        .owners = g_array_new(false, false, sizeof(uint32_t)),
        .jobs = g_array_new(false, false, sizeof(ProtobufCBinaryData)),
        .shapes = g_array_new(false, false, sizeof(ProtobufCBinaryData)),
        .details = g_array_new(false, false, sizeof(ProtobufCBinaryData)),
        .steps = g_array_new(false, false, sizeof(ProtobufCBinaryData)),
        .with_steps = g_array_new(false, false, sizeof(struct with_steps)),
        .timeline = g_ptr_array_new(),
    };
    return page;
}

void page_free(struct page *page)
{
    if (!page)
        return;
    arena_free(page->arena);
    arena_free(page->part_arena);
    g_array_unref(page->ids);
    g_array_unref(page->owners);
    g_array_unref(page->jobs);
    g_array_unref(page->shapes);
    g_array_unref(page->details);
    g_string_free(page->scratch, true);
    g_array_unref(page->steps);
    g_array_unref(page->with_steps);
    g_ptr_array_unref(page->timeline);
    g_free(page);
}

static void part_append(struct page *page, GArray *parts, ProtobufCBinaryData part)
{
    g_array_append_val(parts, part);
    page->bytes += part.len;
}

static ProtobufCBinaryData details_shown(struct page *page, const struct packed_job *job)
{
    if (page->reader_is_admin ||
        packed_job_is_of(job->job, job->uid, page->reader, page->reader_name))
        return binary_copy_in(job->details, page->arena);
    Details *details =
        message_unpack(&details__descriptor, job->details.data, job->details.len, page->arena);
    if (!details)
        return (ProtobufCBinaryData){ 0 };
    details->submit_line = "";
    return message_pack_in(details, page->arena);
}

/* `record` is in the page's arena already. */
static void entry_append(struct page *page, const struct packed_job *job,
                         ProtobufCBinaryData record)
{
    g_array_append_val(page->ids, job->id);
    if (page->parts.timeline)
        g_array_append_val(page->owners, job->uid);
    part_append(page, page->jobs, record);
    if (page->parts.shape)
        part_append(page, page->shapes, binary_copy_in(job->shape, page->arena));
    if (page->parts.details)
        part_append(page, page->details, details_shown(page, job));
}

void page_add(struct page *page, const struct job_record *record)
{
    struct packed_job job = { .id = record->job->id, .uid = record->job->uid };
    if (page->parts.shape)
        job.shape = binary_borrow(record->shape);
    if (page->parts.details)
        job.details = binary_borrow(record->details);
    message_pack_fast(page->scratch, record->job);
    ProtobufCBinaryData packed = { page->scratch->len, (uint8_t *)page->scratch->str };
    entry_append(page, &job, binary_copy_in(packed, page->arena));
}

void page_add_packed(struct page *page, const struct packed_job *job)
{
    if (page->parts.steps && job->step_count) {
        struct with_steps with_steps = { page->ids->len, job->attempt };
        g_array_append_val(page->with_steps, with_steps);
        page->bytes += (size_t)job->step_count * USUAL_STEP_BYTES;
    }
    entry_append(page, job, binary_copy_in(job->job, page->arena));
}

void page_step_add(struct page *page, const Step *step)
{
    part_append(page, page->steps, message_pack_in(step, page->arena));
}

void page_parts_allow(struct page *page)
{
    page->is_divisible = true;
}

/* One that cannot be divided stops only once it is too long to send. */
static bool part_is_full(const struct page *page)
{
    return page->step_bytes > (page->is_divisible ? PART_STEP_BYTES : MAX_REPLY_BYTES);
}

static enum row_verdict step_take(struct row *row, void *context)
{
    struct page *page = context;
    int64_t id = row_number(row, 0);
    page->next_step = id + 1;
    page->steps_seen++;
    if (id >= FIRST_COPY_STEP && id != STEP_INTERACTIVE)
        return ROW_NEXT;
    ProtobufCBinaryData step = binary_copy_in(row_bytes(row, 1), page->part_arena);
    part_append(page, page->steps, step);
    page->step_bytes += step.len;
    return part_is_full(page) ? ROW_ENOUGH : ROW_NEXT;
}

bool page_has_more_steps(const struct page *page)
{
    return page->next_with_steps < page->with_steps->len;
}

static const struct with_steps *job_with_steps_next(const struct page *page)
{
    return &g_array_index(page->with_steps, struct with_steps, page->next_with_steps);
}

/* The index of the first job that is not complete with this part. */
static guint jobs_end(const struct page *page)
{
    return page_has_more_steps(page) ? job_with_steps_next(page)->index : page->ids->len;
}

bool page_steps_read(struct page *page, struct store *store, GError **error)
{
    while (page_has_more_steps(page) && !part_is_full(page)) {
        const struct with_steps *job = job_with_steps_next(page);
        const struct value range[] = { NUMBER(g_array_index(page->ids, uint64_t, job->index)),
                                       NUMBER(job->attempt), NUMBER(page->next_step),
                                       NUMBER(STEPS_PER_QUERY) };
        page->steps_seen = 0;
        if (!database_query(store, SQL_STEPS_OF_JOB, range, step_take, page, error))
            return false;
        if (page->steps_seen < STEPS_PER_QUERY && !part_is_full(page)) {
            page->next_with_steps++;
            page->next_step = 0;
        }
    }
    return true;
}

uint64_t page_last_id(const struct page *page)
{
    return page->ids->len ? g_array_index(page->ids, uint64_t, page->ids->len - 1) : 0;
}

static void page_truncate(struct page *page, guint count)
{
    GArray *columns[] = { page->ids, page->owners, page->jobs, page->shapes, page->details };
    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++)
        g_array_set_size(columns[i], MIN(columns[i]->len, count));
    GArray *with_steps = page->with_steps;
    while (with_steps->len &&
           g_array_index(with_steps, struct with_steps, with_steps->len - 1).index >= count)
        g_array_set_size(with_steps, with_steps->len - 1);
}

void page_last_drop(struct page *page)
{
    page_truncate(page, page->ids->len - 1);
}

bool page_is_full(const struct page *page)
{
    return page->bytes >= PAGE_BYTES;
}

void page_clear(struct page *page)
{
    g_array_set_size(page->steps, 0);
    g_ptr_array_set_size(page->timeline, 0);
    arena_reset(page->part_arena);
    page->step_bytes = 0;
    page->first_job = jobs_end(page);
    if (page_has_more_steps(page))
        return;
    page_truncate(page, 0);
    arena_reset(page->arena);
    page->bytes = page->first_job = page->next_with_steps = 0;
}

bool page_wants_timeline(const struct page *page)
{
    return page->parts.timeline;
}

static enum row_verdict entry_take(struct row *row, void *context)
{
    struct timeline_reading *reading = context;
    struct arena *arena = reading->page->part_arena;
    g_autofree char *text = row_text(row, 1);
    if (!reading->page->reader_is_admin)
        text[hook_note_public_length(text)] = '\0';
    if (!*text)
        return ROW_NEXT;
    TimelineEntry *entry = arena_alloc(arena, sizeof(*entry));
    timeline_entry__init(entry);
    entry->job_id = reading->job_id;
    entry->time = row_number(row, 0);
    entry->attempt = (uint32_t)(row_number(row, 2) / TIMELINE_ATTEMPT_SPAN);
    entry->phase =
        (TimelineEntry__Phase)(row_number(row, 2) % TIMELINE_ATTEMPT_SPAN / TIMELINE_PHASE_SPAN);
    entry->text = arena_strdup(arena, text);
    g_ptr_array_add(reading->page->timeline, entry);
    return ROW_NEXT;
}

bool page_timeline_read(struct page *page, struct store *store, GError **error)
{
    struct timeline_reading reading = { page };
    for (guint i = page->first_job; i < jobs_end(page); i++) {
        uint64_t id = g_array_index(page->ids, uint64_t, i);
        /* It may quote the script, and so is as private as that. */
        bool may_read =
            page->reader_is_admin || page->reader == g_array_index(page->owners, uint32_t, i);
        if (id == reading.job_id || !may_read)
            continue;
        reading.job_id = id;
        if (!database_query(store, SQL_TIMELINE_GET, VALUES(NUMBER(id)), entry_take, &reading,
                            error))
            return false;
    }
    return true;
}

/* What this part has of a column, which is empty or has an entry for each job. */
static ProtobufCBinaryData *column_part(const struct page *page, GArray *column, size_t *count)
{
    *count = column->len ? jobs_end(page) + page_has_more_steps(page) - page->first_job : 0;
    return *count ? &g_array_index(column, ProtobufCBinaryData, page->first_job) : NULL;
}

JobPage page_message(const struct page *page)
{
    JobPage message = JOB_PAGE__INIT;
    message.jobs = column_part(page, page->jobs, &message.n_jobs);
    message.shapes = column_part(page, page->shapes, &message.n_shapes);
    message.details = column_part(page, page->details, &message.n_details);
    message.has_more_steps = page_has_more_steps(page);
    message.n_steps = page->steps->len;
    message.steps = (void *)page->steps->data;
    message.n_timeline = page->timeline->len;
    message.timeline = (TimelineEntry **)page->timeline->pdata;
    return message;
}
