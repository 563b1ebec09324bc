/* sacctmgr's listings. Besides the fields here, each key of an entity is a field. */
#include "base/fault.h"
#include "cli/json_document.h"
#include "cli/tool.h"
#include "client/cluster_info.h"
#include "cmd/commands.h"
#include "cmd/sacctmgr/sacctmgr.h"
#include "model/tres.h"

struct line {
    const AccountRow *row;
    const char *cluster;
    bool as_tree;
    const char *control_host, *control_port; /* Only for a cluster. */
};

#define GETTER(name, value)                                                                        \
    static struct cell name(const void *any)                                                       \
    {                                                                                              \
        const struct line *line = any;                                                             \
        G_GNUC_UNUSED const Entity *entity = line->row->entity;                                    \
        G_GNUC_UNUSED const Entity *association = line->row->association;                          \
        return value;                                                                              \
    }

static bool is_a(const Entity *entity, Entity__Kind kind)
{
    return entity && entity->kind == kind;
}

static struct cell account_cell(const struct line *line)
{
    const Entity *holder = line->row->association ?: line->row->entity;
    if (is_a(holder, ENTITY__KIND__USER))
        return cell_absent();
    return cell_printf("%*s%s", line->as_tree ? (int)MIN(line->row->depth, 256) : 0, "",
                       is_a(holder, ENTITY__KIND__ACCOUNT) ? holder->name : holder->account);
}

GETTER(get_account, account_cell(line))
GETTER(get_user, cell_text(is_a(entity, ENTITY__KIND__USER)               ? entity->name
                           : is_a(association, ENTITY__KIND__ASSOCIATION) ? association->name
                                                                          : ""))
GETTER(get_name, cell_text(entity->name))
GETTER(get_cluster, cell_text(association ? line->cluster : ""))
GETTER(get_partition, cell_text(association ? association->partition : ""))
GETTER(get_parent, cell_text(is_a(association, ENTITY__KIND__ACCOUNT) ? association->account : ""))
GETTER(get_id, cell_count((association ?: entity)->id))
GETTER(get_coordination, cell_text(line->row->coordination))

static const struct field names[] = {
    { "Account", .get = get_account, .width = 10, .alias = "Acct" },
    { "Cluster", .get = get_cluster, .width = 10 },
    { "Coordinators", .heading = "Coord Accounts", .get = get_coordination, .width = 20 },
    { "ID", .get = get_id, .width = 6 },
    { "Name", .get = get_name, .width = 10 },
    { "ParentName", .get = get_parent, .width = 10 },
    { "Partition", .get = get_partition, .width = 10 },
    { "User", .get = get_user, .width = 10, .alias = "Users" },
};

GETTER(get_control_host, cell_text(line->control_host))
GETTER(get_control_port, cell_text(line->control_port))

static const struct field cluster_names[] = {
    { "ControlHost", .get = get_control_host, .width = 15 },
    { "ControlPort", .get = get_control_port, .width = 12 },
    { "RPC", .fixed = "", .width = 5 }, /* The version of Slurm's protocol, which is not spoken. */
};

static struct cell key_cell(const struct field *field, const void *any)
{
    const AccountRow *row = ((const struct line *)any)->row;
    const struct entity_key *key = field->key;
    bool is_shared = key->kinds & OF_ASSOCIATION && !is_a(row->entity, ENTITY__KIND__QOS);
    const Entity *holder = is_shared ? row->association : row->entity;
    GString *text = cell_buffer();
    if (holder)
        entity_key_format(text, key, holder, false);
    return cell_free_text(text->str, NULL);
}

#define GROUP_LIMITS "Share,Priority,GrpJobs,GrpTRES,GrpSubmit,GrpWall,GrpTRESMins,"
#define JOB_LIMITS "MaxJobs,MaxNodes,MaxCPUs,MaxSubmit,MaxWall,MaxCPUMins,QOS,DefaultQOS"

static const struct {
    unsigned kinds;
    const char *usual;
    const char *joined; /* What withassoc adds. */
} formats[] = {
    [SELECTOR__SUBJECT__ACCOUNT] = { OF_TREE, "Account,Descr,Org",
                                     ",Cluster,ParentName,User,Share,Priority,GrpJobs,GrpNodes,"
                                     "GrpCPUs,GrpMem,GrpSubmit,GrpWall,GrpCPUMins," JOB_LIMITS },
    [SELECTOR__SUBJECT__USER] = { OF_USER | OF_ASSOCIATION, "User,DefaultAccount,Admin",
                                  ",Cluster,Account,Partition,Share,Priority," JOB_LIMITS },
    [SELECTOR__SUBJECT__ASSOCIATION] = { OF_ASSOCIATION,
                                         "Cluster,Account,User,Partition," GROUP_LIMITS
                                         "MaxJobs,MaxTRES,MaxTRESPerNode,MaxSubmit,MaxWall,"
                                         "MaxTRESMins,QOS,DefaultQOS,GrpTRESRunMins" },
    [SELECTOR__SUBJECT__QOS] = { OF_QOS,
                                 "Name,Priority,GraceTime,Preempt,PreemptExemptTime,PreemptMode,"
                                 "Flags,UsageThres,UsageFactor,GrpTRES,GrpTRESMins,GrpTRESRunMins,"
                                 "GrpJobs,GrpSubmit,GrpWall,MaxTRES,MaxTRESPerNode,MaxTRESMins,"
                                 "MaxWall,MaxTRESPU,MaxJobsPU,MaxSubmitPU,MaxTRESPA,"
                                 "MaxTRESRunMinsPA,MaxTRESRunMinsPU,MaxJobsPA,MaxSubmitPA,"
                                 "MinTRES" },
    [SELECTOR__SUBJECT__COORDINATOR] = { OF_TREE, "Account,Coordinators" },
    [SELECTOR__SUBJECT__CLUSTER] = { OF_ASSOCIATION, "Cluster,ControlHost,ControlPort,RPC,"
                                                     "Share,GrpJobs,GrpTRES,GrpSubmit,MaxJobs,"
                                                     "MaxTRES,MaxSubmit,MaxWall,QOS,DefaultQOS" },
};

static GArray *fields_make(unsigned kinds, bool as_tree)
{
    GArray *fields = g_array_new(false, false, sizeof(struct field));
    g_array_append_vals(fields, names, G_N_ELEMENTS(names));
    if (as_tree)
        g_array_index(fields, struct field, 0).width = -20;
    for (const struct entity_key *key = entity_keys; key->name; key++) {
        struct field field = { key->name,
                               .heading = key->heading,
                               .width = key->width,
                               .alias = key->heading,
                               .get_keyed = key_cell,
                               .key = key };
        if (!(key->kinds & kinds))
            continue;
        g_array_append_val(fields, field);
        if (!key->alias)
            continue;
        field.name = key->alias;
        field.heading = key->heading ?: key->name;
        g_array_append_val(fields, field);
    }
    return fields;
}

Reply *accounts_fetch(AccountQuery *query, GError **error)
{
    Reply *reply = tool_call(&REQUEST(ACCOUNT_QUERY, account_query, query), error);
    if (!reply)
        return NULL;
    bool is_whole = reply->body_case == REPLY__BODY_ACCOUNTS;
    for (size_t i = 0; is_whole && i < reply->accounts->n_rows; i++)
        is_whole = reply->accounts->rows[i]->entity &&
                   (reply->accounts->rows[i]->association ||
                    (query->selector->subject != SELECTOR__SUBJECT__ASSOCIATION &&
                     query->selector->subject != SELECTOR__SUBJECT__CLUSTER));
    if (!is_whole)
        fault_set(error, FAULT__CODE__BAD_MESSAGE, "the controller's list of accounts is damaged");
    return is_whole ? reply : NULL;
}

static const Reply *command_fetch(struct entity_command *command, GError **error)
{
    const Reply *reply = accounts_fetch(&command->query, error);
    if (!reply || !command->only_defaults)
        return reply;
    AccountRows *rows = reply->accounts;
    size_t kept = 0;
    for (size_t i = 0; i < rows->n_rows; i++)
        if (!rows->rows[i]->association || rows->rows[i]->is_default)
            rows->rows[kept++] = rows->rows[i];
    rows->n_rows = kept;
    return reply;
}

static char *format_usual(const struct entity_command *command)
{
    const AccountQuery *query = &command->query;
    Selector__Subject subject = query->selector->subject;
    const char *joined = query->with_associations ? formats[subject].joined : NULL;
    g_autofree char *format = g_strconcat(formats[subject].usual, joined ?: "", NULL);
    char *limits = strstr(format, ",Share,");
    if (limits && command->without_limits)
        *limits = '\0';
    return g_strconcat(format, query->with_coordinators ? ",Coordinators" : "", NULL);
}

bool entities_show(const struct sacctmgr_options *chosen, struct entity_command *command,
                   GError **error)
{
    AccountQuery *query = &command->query;
    Selector__Subject subject = query->selector->subject;
    g_autofree char *usual = format_usual(command);
    query->with_coordinators |= subject == SELECTOR__SUBJECT__COORDINATOR;
    if (chosen->json) {
        const Reply *reply = command_fetch(command, error);
        if (reply)
            entities_json_show(subject, reply);
        return reply;
    }
    g_autoptr(GArray) fields = fields_make(formats[subject].kinds, command->as_tree);
    struct line line = { .as_tree = command->as_tree };
    if (subject == SELECTOR__SUBJECT__CLUSTER) {
        g_array_append_vals(fields, cluster_names, G_N_ELEMENTS(cluster_names));
        if (!(line.control_host =
                  cluster_setting_fetch(tool_client(), "SlurmctldHost", tool_arena(), error)) ||
            !(line.control_port =
                  cluster_setting_fetch(tool_client(), "SlurmctldPort", tool_arena(), error)))
            return false;
    }
    const struct field_set set = { NULL, (void *)fields->data, fields->len };
    g_autoptr(Table) table = table_parse(&set, TABLE_ACCOUNTING, command->format ?: usual,
                                         &chosen->layout, tool_notes(), error);
    const Reply *reply = table ? command_fetch(command, error) : NULL;
    if (!reply)
        return false;
    g_autoptr(GString) out = g_string_new(NULL);
    if (!chosen->no_header)
        table_append_heading(table, out);
    for (size_t i = 0; i < reply->accounts->n_rows; i++) {
        line.row = reply->accounts->rows[i];
        line.cluster = reply->cluster;
        table_append_row(table, out, &line);
        output_flush_if_full(out);
    }
    output_flush(out);
    return true;
}

struct resource {
    const char *name; /* "cpu" or "gres/gpu" */
    int id;
};

/* With the ids that Slurm gives them. Those of the site borrow their names from `tracked`. */
static GArray *resources_list(const GPtrArray *tracked)
{
    static const struct resource usual[] = {
        { "cpu", 1 },     { "mem", 2 },     { "energy", 3 }, { "node", 4 },
        { "billing", 5 }, { "fs/disk", 6 }, { "vmem", 7 },   { "pages", 8 },
    };
    GArray *resources = g_array_new(false, false, sizeof(struct resource));
    g_array_append_vals(resources, usual, G_N_ELEMENTS(usual));
    int id = 1001;
    for (guint i = 0; i < tracked->len; i++)
        if (tres_type(tracked->pdata[i]) >= TRES_GRES)
            g_array_append_vals(resources, &(struct resource){ tracked->pdata[i], id++ }, 1);
    return resources;
}

static struct cell get_resource_type(const void *row)
{
    const char *name = ((const struct resource *)row)->name;
    return cell_printf("%.*s", (int)strcspn(name, "/"), name);
}

static struct cell get_resource_name(const void *row)
{
    const char *slash = strchr(((const struct resource *)row)->name, '/');
    return cell_text(slash ? slash + 1 : "");
}

static struct cell get_resource_id(const void *row)
{
    return cell_count(((const struct resource *)row)->id);
}

static void resources_json_show(const GArray *resources)
{
    static const struct json_member members[] = {
        { "type", json_as_text, get_resource_type },
        { "name", json_as_text, get_resource_name },
        { "id", json_count, get_resource_id },
        { 0 },
    };
    g_autoptr(GString) out = g_string_new(NULL);
    json_document_begin("TRES");
    for (guint i = 0; i < resources->len; i++)
        json_record_append(out, members, &g_array_index(resources, struct resource, i));
    output_flush(out);
    json_document_end(NULL);
}

bool resources_show(const struct sacctmgr_options *chosen, const char *format, GError **error)
{
    static const struct field fields[] = {
        { "Type", .get = get_resource_type, .width = 8 },
        { "Name", .get = get_resource_name, .width = 15 },
        { "ID", .get = get_resource_id, .width = 6 },
    };
    g_autoptr(GPtrArray) tracked = tracked_tres_fetch(tool_client(), error);
    if (!tracked)
        return false;
    g_autoptr(GArray) resources = resources_list(tracked);
    if (chosen->json) {
        resources_json_show(resources);
        return true;
    }
    g_autoptr(Table) table =
        table_parse(&(struct field_set){ NULL, fields, G_N_ELEMENTS(fields) }, TABLE_ACCOUNTING,
                    format ?: "all", &chosen->layout, tool_notes(), error);
    if (!table)
        return false;
    g_autoptr(GString) out = g_string_new(NULL);
    if (!chosen->no_header)
        table_append_heading(table, out);
    for (guint i = 0; i < resources->len; i++)
        table_append_row(table, out, &g_array_index(resources, struct resource, i));
    output_flush(out);
    return true;
}

void sacctmgr_visit(support_visitor *visit, void *context)
{
    options_visit(&sacctmgr_option_table, visit, context);
    for (const struct entity_key *key = entity_keys; key->name; key++)
        visit(&(struct support_row){ "sacctmgr keys", key->name, SUPPORT_WORKS,
                                     key->kinds == OF_QOS ? "Of a QOS." : "" },
              context);
}
