/* settings.c: the options and the environment, checked and reduced to what is to be done. */
#include "telemetry/settings.h"

#include "platform/os.h"
#include "telemetry/control.h"
#include "telemetry/file.h"
#include "telemetry/format.h"
#include "util/setting.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#define SMALLEST_RECORDER ((size_t)256 << 10)
#define LARGEST_RECORDER ((size_t)64 << 30)

#define REFUSE(...) ((void)snprintf(error, error_size, __VA_ARGS__), RK_INVALID)

/* SIZE_MAX if it is no size. */
static size_t parse_size(const char *text) {
    uint64_t size;
    return rk__setting_bytes(text, &size) ? size : SIZE_MAX;
}

/* Reads "USR1" or "SIGUSR1"; -1 if it is no signal that can be spared. */
static int parse_signal(const char *text) {
    static const struct {
        const char *name;
        int number;
    } signals[] = {{"USR1", SIGUSR1}, {"USR2", SIGUSR2}, {"HUP", SIGHUP}, {"QUIT", SIGQUIT}};
    const char *name = strncasecmp(text, "SIG", 3) == 0 ? text + 3 : text;
    for (size_t i = 0; i < RK_COUNT_OF(signals); i++)
        if (strcasecmp(name, signals[i].name) == 0)
            return signals[i].number;
    return -1;
}

static rk_status settle_signal(rk__telemetry_settings *settings, const char *name, int otherwise,
                               char *error, size_t error_size) {
    settings->signal = name ? parse_signal(name) : otherwise;
    if (name && settings->signal < 0)
        return REFUSE("ROOKERY_TELEMETRY_SIGNAL is \"%.40s\"; it takes USR1, USR2, HUP or QUIT",
                      name);
    if (settings->signal && !settings->recorder)
        return REFUSE("the telemetry signal (ROOKERY_TELEMETRY_SIGNAL) needs a flight recorder; "
                      "try ROOKERY_TELEMETRY_RECORDER=8M");
    return RK_OK;
}

/* Fills in %p and the PE's number. False if the result is too long. */
static bool expand(char path[PATH_MAX], const char *pattern) {
    size_t length = 0;
    for (const char *at = pattern; *at; at++) {
        if (length + sizeof "4294967295" >= PATH_MAX)
            return false;
        if (at[0] == '%' && at[1] == 'p') {
            length += (size_t)snprintf(path + length, PATH_MAX - length, "%d", getpid());
            at++;
        } else {
            path[length++] = *at;
        }
    }
    path[length] = '\0';
    struct stat file;
    if (rk__telemetry_setup.pe_count <= 1 || (stat(path, &file) == 0 && S_ISCHR(file.st_mode)))
        return true;
    char tag[16];
    (void)snprintf(tag, sizeof tag, "pe%u", rk__telemetry_setup.pe);
    return rk__tag_path(path, tag);
}

static bool settle_tether(rk__telemetry_settings *settings, const char *tether) {
    uint64_t on = 0;
    if (tether && *tether && !rk__setting_switch(tether, &on))
        return expand(settings->tether, tether);
    if (!on)
        return true;
    settings->tether_is_default = true;
    rk__tether_folder(settings->tether, PATH_MAX);
    size_t length = strlen(settings->tether), room = PATH_MAX - length;
    return (size_t)snprintf(settings->tether + length, room, "/%d.sock", getpid()) < room;
}

rk_status rk__telemetry_settle(rk__telemetry_settings *settings,
                               const rk_telemetry_options *options, char *error,
                               size_t error_size) {
    const char *mask = rk__variable("ROOKERY_TELEMETRY");
    const char *file = rk__variable("ROOKERY_TELEMETRY_FILE");
    const char *tether = rk__variable("ROOKERY_TELEMETRY_TETHER");
    const char *recorder = rk__variable("ROOKERY_TELEMETRY_RECORDER");
    memset(settings, 0, sizeof *settings);
    if (options->plinth)
        settings->plinth = *options->plinth;

    settings->recorder = recorder ? parse_size(recorder) : options->recorder;
    if (settings->recorder &&
        (settings->recorder < SMALLEST_RECORDER || settings->recorder > LARGEST_RECORDER))
        return recorder
                   ? REFUSE("ROOKERY_TELEMETRY_RECORDER is \"%.40s\"; it takes a size from 256K "
                            "to 64G, such as 8M",
                            recorder)
                   : REFUSE("telemetry.recorder is %zu; it takes from 256 KiB to 64 GiB",
                            settings->recorder);

    const rk_plinth *plinth = &settings->plinth;
    settings->mask = plinth->initial_mask ? plinth->initial_mask(plinth->context) : options->mask;
    if (settings->mask > RK_TELEMETRY_ALL)
        return REFUSE("the telemetry mask is %u; it takes from 0 to 255", settings->mask);
    if (settings->recorder && settings->mask == 0)
        settings->mask = RK_TELEMETRY_ALL & ~RK_TELEMETRY_OBJECT;
    if (mask && !rk__parse_mask(mask, &settings->mask))
        return REFUSE("ROOKERY_TELEMETRY is \"%.60s\"; it takes a list of " RK_KIND_LIST
                      "or all, or a mask from 0 to 255",
                      mask);

    file = file ? file : options->file;
    settings->file_is_named = file && *file;
    if (!expand(settings->file, settings->file_is_named ? file : "rookery.rklog"))
        return REFUSE("the path of the telemetry file (ROOKERY_TELEMETRY_FILE) is too long");
    if (!settle_tether(settings, tether ? tether : options->tether))
        return REFUSE("the path of the tether (ROOKERY_TELEMETRY_TETHER) is too long");
    return settle_signal(settings, rk__variable("ROOKERY_TELEMETRY_SIGNAL"), options->signal, error,
                         error_size);
}
