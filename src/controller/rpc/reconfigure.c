#include "controller/rpc/reconfigure.h"

#include "base/fault.h"
#include "config/source.h"
#include "controller/rpc/requests.h"

enum { READ_SECONDS = 45 };

struct reading {
    struct controller *controller;
    enum config_trigger trigger;
    struct call *call;
    bool is_abandoned; /* Its command has gone, or has been told that nothing was changed. */
    struct config_files files;
};

static bool reading_work(void *data, struct store *unused, GError **error)
{
    struct reading *reading = data;
    reading->files = config_files_read(reading->controller->config_path);
    return true;
}

static void notes_add(GPtrArray *notes, const struct config *config, const struct config *running)
{
    for (guint i = 0; i < config->notes->len; i++)
        g_ptr_array_add(notes, g_strdup(config->notes->pdata[i]));
    if (config->controller_port != running->controller_port ||
        g_strcmp0(config->state_dir, running->state_dir) != 0 ||
        g_strcmp0(config->store_url, running->store_url) != 0)
        g_ptr_array_add(notes, g_strdup("StoreURL, SlurmctldPort and StateSaveLocation change only "
                                        "when the controller restarts"));
}

static void reopenings_note(GPtrArray *notes, const PartitionTable *before,
                            const struct config *config)
{
    for (size_t i = 0; i < before->n_partitions; i++) {
        const PartitionInfo *was = before->partitions[i];
        int index = config_partition_find(config, was->name);
        if (index >= 0 && was->state != PARTITION_INFO__STATE__UP &&
            config_partition(config, (size_t)index)->info->state == PARTITION_INFO__STATE__UP)
            g_ptr_array_add(notes, g_strdup_printf("partition %s is UP again, as slurm.conf has "
                                                   "it. ReconfigFlags=KeepPartState prevents that",
                                                   was->name));
    }
}

static void reconfigure_apply(struct call *call, struct config_files *files)
{
    g_autoptr(GError) error = NULL;
    AUTO_MESSAGE PartitionTable *before = config_partition_table(rounds_config(call->controller));
    if (files->config)
        notes_add(call->notes, files->config, rounds_config(call->controller));
    if (store_check(call, &error))
        configuration_apply(call->controller, files, CONFIG_ON_RECONFIGURE, &call->actor, &error);
    reopenings_note(call->notes, before, rounds_config(call->controller));
    call_answer(call, NULL, error);
}

static void reading_done(void *data, const GError *unused)
{
    g_autofree struct reading *reading = data;
    struct controller *controller = reading->controller;
    g_auto(ConfigFiles) files = reading->files;
    if (reading->is_abandoned)
        return;
    if (reading->call)
        reconfigure_apply(reading->call, &files);
    else if (reading->trigger == CONFIG_ON_RECONFIGURE && rounds_outage(controller))
        g_warning("cannot reconfigure while the store cannot be written");
    else
        configuration_apply(controller, &files, reading->trigger, NULL, NULL);
}

static struct reading *reading_start(struct controller *controller, enum config_trigger trigger,
                                     struct call *call)
{
    struct reading *reading = g_new(struct reading, 1);
    *reading = (struct reading){ controller, trigger, call };
    workers_run(controller->config_reader, reading_work, reading_done, reading);
    return reading;
}

static void reading_abandon(struct call *call)
{
    struct reading *reading = call->state;
    reading->is_abandoned = true;
}

static void reading_timeout(struct call *call)
{
    call_refuse(call, FAULT__CODE__TIMED_OUT,
                "reading %s and looking up SlurmUser took over %d s, so nothing was changed",
                call->controller->config_path, READ_SECONDS);
}

void reconfigure_serve(struct call *call)
{
    call->state = reading_start(call->controller, CONFIG_ON_RECONFIGURE, call);
    call->on_end = reading_abandon;
    call_after_pause(call, READ_SECONDS, reading_timeout);
}

void reconfigure_in_background(struct controller *controller, enum config_trigger trigger)
{
    reading_start(controller, trigger, NULL);
}
