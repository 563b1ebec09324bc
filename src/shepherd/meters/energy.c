#include "shepherd/meters/energy.h"

#include <glob.h>

#include "process/loop.h"

/* A counter of RAPL takes minutes to wrap round. */
enum { SAMPLE_SECONDS = 30 };

#define MICRO 1e-6

/* Each directory that matches is a sensor, if its name begins with one of `names`. */
static const struct source {
    const char *dirs;
    const char *names[2];
    const char *file;
    double unit;   /* In joules, or in watts. */
    bool is_power; /* Otherwise it counts energy. */
} sources[] = {
    /* The other zones are parts of a package, or include it. */
    [NODE_SETTINGS__ENERGY__RAPL] = { "/sys/class/powercap/intel-rapl:*",
                                      { "package", "dram" },
                                      "energy_uj",
                                      MICRO },
    /* The BMC's reading, which the kernel's acpi_power_meter fetches. */
    [NODE_SETTINGS__ENERGY__BMC] = { "/sys/class/hwmon/*/device",
                                     { "power_meter" },
                                     "power1_average",
                                     MICRO,
                                     true },
    [NODE_SETTINGS__ENERGY__CRAY] = { "/sys/cray/pm_counters", { NULL }, "energy", 1 },
};

struct sensor {
    char *dir;
    double last;
};

static void sample_due(void *unused);

/* A shepherd has one job. */
static struct {
    const struct source *source;
    GArray *sensors;
    int64_t sample_time;
    double joules;
    struct watch timer;
} meter = { .timer = { sample_due } };

static char *text_read(const char *dir, const char *file)
{
    g_autofree char *path = g_build_filename(dir, file, NULL);
    char *text = NULL;
    g_file_get_contents(path, &text, NULL, NULL);
    return text;
}

static double number_read(const char *dir, const char *file) /* Or -1. */
{
    g_autofree char *text = text_read(dir, file);
    return text && g_ascii_isdigit(*text) ? g_ascii_strtod(text, NULL) : -1;
}

static bool dir_is_sensor(const char *dir)
{
    const char *const *names = meter.source->names;
    g_autofree char *name = text_read(dir, "name");
    for (size_t i = 0; name && i < G_N_ELEMENTS(meter.source->names) && names[i]; i++)
        if (g_str_has_prefix(name, names[i]))
            return true;
    return !names[0];
}

static double sensor_gain(const struct sensor *sensor, double reading, double seconds)
{
    if (meter.source->is_power)
        return (sensor->last + reading) / 2 * seconds;
    if (reading >= sensor->last)
        return reading - sensor->last;
    return reading + MAX(number_read(sensor->dir, "max_energy_range_uj") - sensor->last, 0);
}

static void sample_take(void)
{
    int64_t now = g_get_monotonic_time();
    double seconds = (double)(now - meter.sample_time) / G_USEC_PER_SEC;
    meter.sample_time = now;
    for (guint i = 0; i < meter.sensors->len; i++) {
        struct sensor *sensor = &g_array_index(meter.sensors, struct sensor, i);
        double reading = number_read(sensor->dir, meter.source->file);
        reading = reading < 0 ? sensor->last : reading;
        meter.joules += sensor_gain(sensor, reading, seconds) * meter.source->unit;
        sensor->last = reading;
    }
}

static void sample_due(void *unused)
{
    sample_take();
    watch_until(&meter.timer, seconds_from_now(SAMPLE_SECONDS));
}

static void sensor_clear(void *sensor)
{
    g_free(((struct sensor *)sensor)->dir);
}

static void sensor_add(const char *dir)
{
    double reading = dir_is_sensor(dir) ? number_read(dir, meter.source->file) : -1;
    if (reading >= 0)
        g_array_append_vals(meter.sensors, &(struct sensor){ g_strdup(dir), reading }, 1);
}

void energy_meter_start(NodeSettings__Energy source)
{
    if (source <= NODE_SETTINGS__ENERGY__UNMEASURED || (size_t)source >= G_N_ELEMENTS(sources))
        return;
    meter.source = &sources[source];
    meter.sensors = g_array_new(false, false, sizeof(struct sensor));
    g_array_set_clear_func(meter.sensors, sensor_clear);
    __attribute__((cleanup(globfree))) glob_t found = { 0 };
    glob(meter.source->dirs, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        sensor_add(found.gl_pathv[i]);
    meter.sample_time = g_get_monotonic_time();
    if (meter.sensors->len)
        watch_until(&meter.timer, seconds_from_now(SAMPLE_SECONDS));
    else
        g_warning("AcctGatherEnergyType: no %s/%s can be read, so energy counts as 0",
                  meter.source->dirs, meter.source->file);
}

void energy_meter_stop(void)
{
    watch_cancel(&meter.timer);
    g_clear_pointer(&meter.sensors, g_array_unref);
}

uint64_t energy_meter_joules(void)
{
    if (!meter.sensors)
        return 0;
    sample_take();
    return (uint64_t)(meter.joules + 0.5);
}
