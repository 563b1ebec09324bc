/*
 * The one table of what a job's owner chooses. A row says where a field lies in a JobSpec, who may
 * change it and until when, and what each front end calls it. A front end that the row names reads
 * and shows the field by its type. One that needs logic for a field has an entry of its own, and
 * the row leaves it unnamed.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "proto/job.pb-c.h"

enum job_part { JOB_PART_TERMS, JOB_PART_SHAPE, JOB_PART_DETAILS };

enum job_field_type {
    JOB_FIELD_OTHER, /* An enum, a mask or a message, which no front end takes as it is. */
    JOB_FIELD_TEXT,  /* Whatever a user typed, so listings escape their delimiters in it. */
    JOB_FIELD_WORDS, /* Text that the controller has checked, such as a list of names. */
    JOB_FIELD_FLAG,
    JOB_FIELD_COUNT,   /* From 1. */
    JOB_FIELD_INTEGER, /* It may be negative. */
    JOB_FIELD_SECONDS,
    JOB_FIELD_MINUTES,
    JOB_FIELD_DATE,
    JOB_FIELD_MEMORY, /* In MiB. */
};

enum change_period { CHANGE_NEVER, CHANGE_WHILE_PENDING, CHANGE_UNTIL_ENDED, CHANGE_ALWAYS };

/* An administrator has each of these rights. */
enum change_right {
    BY_MANAGER, /* The job's owner, its coordinator, or an operator. */
    BY_OWNER,   /* The job acts on the field with its owner's rights, or in its owner's name. */
    BY_ADMIN,
};

/* How JSON writes a number. */
enum json_number {
    JSON_WRAPPED,  /* As {"set", "infinite", "number"}. */
    JSON_OPTIONAL, /* The same, and 0 is not set. */
    JSON_BARE,
};

/* What Slurm gives job_submit.lua for a number of 16 or 32 bits that was not given. */
#define NO_VAL16 0xFFFE
#define NO_VAL 0xFFFFFFFE

/* A `none` is shown for a field that is 0 or empty. Without one, a number is shown as 0. */
struct job_field {
    const char *path; /* As JobUpdate.fields names it: "terms.time_min". */
    enum job_part part;
    size_t offset; /* In the part. */
    enum job_field_type type;
    enum change_period period;
    enum change_right right;

    /* sbatch, srun and salloc. The first five are as in struct option_def. */
    struct {
        const char *name;
        char letter;
        const char *argument;
        const char *variable;
        const char *help;
        bool is_job_only; /* srun notes that it does nothing for a step. */
    } option;
    /* scontrol update */
    struct {
        const char *key;
        unsigned shortest;  /* How many of its letters must be typed. */
        const char *remark; /* For the docs, where there is no option to refer to. */
    } update;
    /* scontrol show job. Empty text with no `none` leaves the key out. */
    struct {
        const char *key;
        const char *none;
    } show;
    struct {
        const char *name;
        char letter;
        const char *heading;
        const char *none;
    } squeue;
    struct {
        const char *name;
        int width;
        bool is_on_steps; /* The lines of a job's steps repeat it. */
    } sacct;
    struct {
        const char *queue;   /* Its key for squeue and scontrol, */
        const char *history; /* and for sacct. */
        enum json_number number;
    } json;
    /* job_desc and job_rec in job_submit.lua */
    struct {
        const char *name;
        uint32_t unset; /* What a script sees for a number that is 0. */
    } lua;
};

/* Every field of Terms, Shape and Details. The last row has no path. */
extern const struct job_field job_fields[];
extern const size_t job_field_count;

const struct job_field *job_field_find(const char *path); /* NULL if there is none. */

/* The path "terms.nice", which compiles only if there is such a field. */
#define JOB_PATH(part, member) _Generic(((JobSpec *)0)->part->member, default : #part "." #member)

/* Fills in a front end's entry for the field. The entry's name is NULL if the row gives it none. */
typedef void job_field_adapter(const struct job_field *field, void *entry);

/*
 * Makes a front end's whole table, from its own entries and those that the rows name. An entry's
 * first member is its name, by which `own` and the result are sorted, ignoring case. An entry of
 * zeros follows the last. Caller frees.
 */
GArray *job_fields_merge(const void *own, size_t count, size_t size, job_field_adapter *adapt);
#define JOB_FIELDS_MERGE(own, adapt) job_fields_merge(own, G_N_ELEMENTS(own), sizeof(*(own)), adapt)
