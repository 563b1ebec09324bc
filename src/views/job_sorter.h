/*
 * Jobs on their way to standard output in sorted order. Each is turned into its lines as it comes,
 * and only those are kept, which is far less to hold than its record.
 */
#pragma once

#include "format/ordering.h"
#include "views/job_row.h"

struct job_sorter;
typedef struct job_sorter JobSorter;

typedef void job_line_writer(GString *out, const struct job_row *row, void *context);

/*
 * Borrows the ordering. With `each_task`, a record of several array tasks is sorted as one, and is
 * written once for each task as it is printed, so that ten million need no more memory than one.
 */
struct job_sorter *job_sorter_new(struct ordering *ordering, bool each_task, job_line_writer *write,
                                  void *context);
void job_sorter_free(struct job_sorter *sorter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JobSorter, job_sorter_free)

void job_sorter_add(struct job_sorter *sorter, const struct job_row *row);
size_t job_sorter_count(const struct job_sorter *sorter);

/* Prints what `out` holds already, and then the jobs. Leaves both empty. */
void job_sorter_print(struct job_sorter *sorter, GString *out);
