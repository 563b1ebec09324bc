/*
 * drover-lua: what job_submit.lua sees. Lua raises its errors with longjmp(), so no function that
 * calls into it holds anything that scope releases.
 */
#pragma once

#include <lauxlib.h>
#include <lua.h>
#include <stdbool.h>

#include "model/job_field.h"
#include "proto/message.h"
#include "proto/ruling.pb-c.h"

/* Slurm's other sentinels. Those of 64 bits are floats in a script, as in Slurm. */
#define INFINITE 0xFFFFFFFF
#define NO_VAL64 0x1p64
#define MEM_PER_CPU 0x1p63
#define NICE_OFFSET 0x80000000

enum { JOB_SHARED_NONE, JOB_SHARED_OK, JOB_SHARED_USER, JOB_SHARED_MCS };
enum {
    KILL_INV_DEP = 1,
    NO_KILL_INV_DEP = 2,
    GRES_ENFORCE_BIND = 1 << 4,
    SPREAD_JOB = 1 << 8,
    USE_MIN_NODES = 1 << 9,
    GRES_DISABLE_BIND = 1 << 19,
};

struct field;

/* A job_desc, job_rec, partition or reservation. It owns its message, as a script may keep it. */
struct record {
    const struct field *fields;
    void *message; /* For the first two, a Lua request. */
    JobSpec *spec; /* Within the message, or NULL. */
    bool is_writable;
};

/* Each leaves the value at the top of Lua's stack, or takes it from there. */
typedef void field_reader(lua_State *lua, struct record *record, const struct field *field);
typedef void field_writer(lua_State *lua, struct record *record, const struct field *field);

/* A table ends in a row with no name. */
struct field {
    const char *name;
    const char *path;   /* In the record's JobSpec, or else in its message. */
    lua_Integer unset;  /* What a script sees for a number that is 0. */
    field_reader *read; /* Without these two, the path is read and written as it is. */
    field_writer *write;
    const struct field *(*more)(void); /* In the last row: where the table goes on. */
};

#define TEXT(name, path)                                                                           \
    {                                                                                              \
        name, path                                                                                 \
    }
#define NUMBER(name, path, unset)                                                                  \
    {                                                                                              \
        name, path, unset                                                                          \
    }

/* job_fields.c and site_fields.c */
const struct field *job_desc_fields(void);
extern const struct field job_rec_fields[], partition_fields[], reservation_fields[];

/* record.c. A record takes its message. */
struct record *record_push(lua_State *lua, const struct field *fields, void *message,
                           JobSpec *spec);
void job_record_push(lua_State *lua, Job *job, JobSpec *spec); /* Takes both. */
field_reader field_read;
field_writer field_write;
/* In an update, says whether the field at this path is among those that change. */
void record_mark(const struct record *record, const char *path, bool is_given);
lua_Integer whole_number_take(lua_State *lua, const struct field *field, lua_Integer least,
                              lua_Integer most);

/* library.c */
void library_open(lua_State *lua, const char *cluster);
/* Round one call of the script. The reservations are taken. */
void library_call_begin(lua_State *lua, ClusterInfo *info, LuaResult *lua_result);
void library_call_end(lua_State *lua);
Fault__Code refusal_code(lua_Integer returned);
