/*
 * Preloaded, it puts a process's wall clock ten minutes back, which no namespace can do. If
 * CLOCK_LAG_FILE names a file, the lag is the int64_t there, in seconds, and may change at any
 * time.
 */
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

static const volatile int64_t *lag_seconds = &(const int64_t){ 600 };

__attribute__((constructor)) static void lag_file_map(void)
{
    const char *path = getenv("CLOCK_LAG_FILE");
    if (!path)
        return;
    int file = open(path, O_RDONLY | O_CLOEXEC);
    lag_seconds = mmap(NULL, sizeof(*lag_seconds), PROT_READ, MAP_SHARED, file, 0);
    if (lag_seconds == MAP_FAILED)
        abort();
    close(file);
}

/* Under names of their own, since the C library's prototypes differ between versions. */
int slow_clock_gettime(clockid_t clock, struct timespec *now) __asm__("clock_gettime");
time_t slow_time(time_t *out) __asm__("time");
int slow_gettimeofday(struct timeval *out, void *zone) __asm__("gettimeofday");

int slow_clock_gettime(clockid_t clock, struct timespec *now)
{
    int result = (int)syscall(SYS_clock_gettime, clock, now);
    if (result == 0 && clock == CLOCK_REALTIME)
        now->tv_sec -= *lag_seconds;
    return result;
}

time_t slow_time(time_t *out)
{
    struct timespec now = { 0 };
    slow_clock_gettime(CLOCK_REALTIME, &now);
    if (out)
        *out = now.tv_sec;
    return now.tv_sec;
}

int slow_gettimeofday(struct timeval *out, void *zone)
{
    struct timespec now = { 0 };
    slow_clock_gettime(CLOCK_REALTIME, &now);
    TIMESPEC_TO_TIMEVAL(out, &now);
    return 0;
}
