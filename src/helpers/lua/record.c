/* Messages as Lua sees them: objects whose fields are found by name in a table. */
#include "helpers/lua/private.h"

#define RECORD_TYPE "record"

struct place {
    void *member; /* NULL if the record has no such part. */
    const ProtobufCFieldDescriptor *type;
};

static struct place place_find(ProtobufCMessage *message, const char *path)
{
    g_auto(GStrv) names = g_strsplit(path, ".", -1);
    const ProtobufCMessageDescriptor *type = message->descriptor;
    for (char **name = names;; name++) {
        struct place place = { NULL, protobuf_c_message_descriptor_get_field_by_name(type, *name) };
        if (place.type && message)
            place.member = G_STRUCT_MEMBER_P(message, place.type->offset);
        if (!place.type || !name[1])
            return place;
        type = place.type->descriptor;
        message = place.member ? *(ProtobufCMessage **)place.member : NULL;
    }
}

static struct place spec_place(const struct record *record, const char *path)
{
    return record->spec && path ? place_find(&record->spec->base, path) : (struct place){ 0 };
}

static lua_Integer number_get(struct place place)
{
    switch (place.type->type) {
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_UINT64:
        return *(int64_t *)place.member;
    case PROTOBUF_C_TYPE_SINT32:
        return *(int32_t *)place.member;
    default:
        return *(uint32_t *)place.member;
    }
}

void field_read(lua_State *lua, struct record *record, const struct field *field)
{
    struct place place = spec_place(record, field->path);
    if (!place.type && field->path)
        place = place_find(record->message, field->path);
    if (place.type ? place.type->type == PROTOBUF_C_TYPE_STRING : !field->unset) {
        const char *text = place.member ? *(char **)place.member : "";
        lua_pushstring(lua, *text ? text : NULL);
    } else {
        lua_pushinteger(lua, (place.type && place.member ? number_get(place) : 0) ?: field->unset);
    }
}

lua_Integer whole_number_take(lua_State *lua, const struct field *field, lua_Integer least,
                              lua_Integer most)
{
    int is_number;
    lua_Number number = lua_tonumberx(lua, -1, &is_number);
    if (!is_number || !(number >= (lua_Number)least && number <= (lua_Number)most))
        luaL_error(lua, "%s takes a number from %I to %I, and not %s", field->name, least, most,
                   luaL_tolstring(lua, -1, NULL));
    return (lua_Integer)number;
}

void record_mark(const struct record *record, const char *path, bool is_given)
{
    JobUpdate *update = ((LuaRequest *)record->message)->update;
    if (!update)
        return;
    for (size_t i = update->n_fields; i-- > 0;) {
        if (g_str_equal(update->fields[i], path)) {
            g_free(update->fields[i]);
            update->fields[i] = update->fields[--update->n_fields];
        }
    }
    if (g_str_equal(path, JOB_PATH(terms, time_limit)))
        update->time_limit_change = 0;
    if (!is_given)
        return;
    update->fields = g_renew(char *, update->fields, update->n_fields + 1);
    update->fields[update->n_fields++] = g_strdup(path);
}

void field_write(lua_State *lua, struct record *record, const struct field *field)
{
    struct place place = spec_place(record, field->path);
    g_assert(place.type && place.member);
    bool is_given = !lua_isnil(lua, -1);
    if (place.type->type == PROTOBUF_C_TYPE_STRING) {
        message_text_set(place.member, luaL_optstring(lua, -1, NULL));
    } else if (place.type->type == PROTOBUF_C_TYPE_INT64 ||
               place.type->type == PROTOBUF_C_TYPE_UINT64) {
        lua_Integer number = is_given ? whole_number_take(lua, field, 0, 1LL << 52) : field->unset;
        is_given = number != field->unset;
        *(int64_t *)place.member = is_given ? number : 0;
    } else {
        lua_Integer number = is_given ? whole_number_take(lua, field, 0, INFINITE) : field->unset;
        is_given = number != field->unset && number != NO_VAL;
        *(uint32_t *)place.member = is_given ? (uint32_t)number : 0;
    }
    record_mark(record, field->path, is_given);
}

static const struct field *field_find(const struct field *field, const char *name)
{
    while (field && g_strcmp0(field->name, name) != 0)
        field = field->name ? field + 1 : field->more ? field->more() : NULL;
    return field;
}

static void value_push(lua_State *lua, struct record *record, const struct field *field)
{
    if (field)
        (field->read ?: field_read)(lua, record, field);
    else
        lua_pushnil(lua);
}

static int record_index(lua_State *lua)
{
    struct record *record = luaL_checkudata(lua, 1, RECORD_TYPE);
    value_push(lua, record, field_find(record->fields, luaL_checkstring(lua, 2)));
    return 1;
}

/* As in Slurm, a script goes on after a write that has no meaning. */
static int record_assign(lua_State *lua)
{
    struct record *record = luaL_checkudata(lua, 1, RECORD_TYPE);
    const char *name = luaL_checkstring(lua, 2);
    const struct field *field = field_find(record->fields, name);
    value_push(lua, record, field);
    if (lua_compare(lua, 3, -1, LUA_OPEQ))
        return 0;
    lua_settop(lua, 3);
    if (record->is_writable && field && field->write)
        field->write(lua, record, field);
    else if (record->is_writable && field && !field->read && spec_place(record, field->path).member)
        field_write(lua, record, field);
    else
        g_warning("job_submit.lua: the field %s cannot be set", name);
    return 0;
}

static int record_collect(lua_State *lua)
{
    struct record *record = luaL_checkudata(lua, 1, RECORD_TYPE);
    message_free(record->message);
    *record = (struct record){ 0 };
    return 0;
}

struct record *record_push(lua_State *lua, const struct field *fields, void *message, JobSpec *spec)
{
    static const luaL_Reg methods[] = { { "__index", record_index },
                                        { "__newindex", record_assign },
                                        { "__gc", record_collect },
                                        { 0 } };
    if (spec) {
        spec->terms = spec->terms ?: message_new(&terms__descriptor);
        spec->shape = spec->shape ?: message_new(&shape__descriptor);
        spec->details = spec->details ?: message_new(&details__descriptor);
    }
    struct record *record = lua_newuserdata(lua, sizeof(*record));
    *record = (struct record){ fields, message, spec };
    if (luaL_newmetatable(lua, RECORD_TYPE))
        luaL_setfuncs(lua, methods, 0);
    lua_setmetatable(lua, -2);
    return record;
}

void job_record_push(lua_State *lua, Job *job, JobSpec *spec)
{
    LuaRequest *holder = message_new(&lua_request__descriptor);
    holder->job = job;
    holder->job_spec = spec;
    spec->terms = g_steal_pointer(&job->terms);
    record_push(lua, job_rec_fields, holder, spec);
}
