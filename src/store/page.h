/* One slice of a listing, from the queue or from history, with what its reader may see. */
#pragma once

#include "store/store.h"

struct page;
typedef struct page Page;

struct page *page_new(const JobParts *parts, const struct actor *reader); /* NULL means no parts. */
void page_free(struct page *page);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Page, page_free)

struct packed_job {
    uint64_t id;
    uint32_t uid;
    ProtobufCBinaryData job;
    ProtobufCBinaryData shape;
    ProtobufCBinaryData details;
    uint32_t attempt; /* These two are for page_steps_read(). */
    uint32_t step_count;
};

/* Each copies the parts that were asked for. */
void page_add(struct page *page, const struct job_record *record);
void page_add_packed(struct page *page, const struct packed_job *job);
void page_step_add(struct page *page, const Step *step);

uint64_t page_last_id(const struct page *page); /* 0 when it is empty. */
void page_last_drop(struct page *page);
bool page_is_full(const struct page *page);
void page_clear(struct page *page); /* Keeps the jobs that have more steps to send. */

/* Adds the stored steps of the packed jobs, if they were asked for. */
bool page_steps_read(struct page *page, struct store *store, GError **error);
/* Lets that stop early. The page is then sent in parts: see JobPage.has_more_steps. */
void page_parts_allow(struct page *page);
bool page_has_more_steps(const struct page *page);

bool page_wants_timeline(const struct page *page);
bool page_timeline_read(struct page *page, struct store *store, GError **error);

JobPage page_message(const struct page *page); /* Valid until the page next changes. */
