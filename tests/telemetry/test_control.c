/* Options, the environment and the mask. */
#include "telemetry/floor.h"
#include "util/setting.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

TEST(with_every_kind_off_there_is_no_thread_and_no_file) {
    int64_t threads = thread_count();
    int evaluated = 0;
    START(.file = "named.rklog");
    RK_EMIT(schedule_ready, ++evaluated);
    RK_METER(queue_length, ++evaluated);
    check_int(evaluated, 0);
    check_int(thread_count(), threads);
    check_ok(rk_telemetry_flush());
    rk__telemetry_stop();
    check_string(shell("ls -A"), "");
}

TEST(the_variable_takes_names_all_and_masks) {
    static const struct {
        const char *text;
        uint32_t mask;
    } cases[] = {{"gc", 2},          {"runtime,user", 65},
                 {"GC, Signal", 18}, {"process schedule", 12},
                 {"all", 255},       {"255", 255},
                 {"0x20", 32},       {"010", 10},
                 {"none", 0},        {"0", 0},
                 {"object+1", 33},   {"", 4}};
    for (size_t i = 0; i < RK_COUNT_OF(cases); i++) {
        setenv("ROOKERY_TELEMETRY", cases[i].text, true);
        START(.mask = RK_TELEMETRY_PROCESS);
        check_int(rk_telemetry_mask(), cases[i].mask);
        rk__telemetry_stop();
    }
}

TEST(a_bad_setting_is_refused_by_name) {
    static const char *const cases[][3] = {
        {"ROOKERY_TELEMETRY", "gcc",
         "ROOKERY_TELEMETRY is \"gcc\"; it takes a list of runtime, gc,"},
        {"ROOKERY_TELEMETRY", "256", "from 0 to 255"},
        {"ROOKERY_TELEMETRY", "-1", "from 0 to 255"},
        {"ROOKERY_TELEMETRY_RECORDER", "lots", "ROOKERY_TELEMETRY_RECORDER is \"lots\""},
        {"ROOKERY_TELEMETRY_RECORDER", "1K", "from 256K"},
        {"ROOKERY_TELEMETRY_RECORDER", "17179869184G", "from 256K"},
        {"ROOKERY_TELEMETRY_FILE", "no/such.rklog", "cannot open no/such.rklog: No such file"},
        {"ROOKERY_TELEMETRY_TETHER", "no/such.sock",
         "cannot open the tether no/such.sock: No such"}};
    for (size_t i = 0; i < RK_COUNT_OF(cases); i++) {
        setenv(cases[i][0], cases[i][1], true);
        check_contains(refusal(&(rk_telemetry_options){.mask = RK_TELEMETRY_GC}), cases[i][2]);
        unsetenv(cases[i][0]);
    }
    check_contains(refusal(&(rk_telemetry_options){.mask = 256}), "mask is 256");
}

TEST(the_environment_can_be_ignored) {
    setenv("ROOKERY_TELEMETRY", "nonsense", true);
    rk__ignore_variables(true);
    check_ok(rk__telemetry_start(NULL, NULL, 0));
    rk__telemetry_stop();
    rk__ignore_variables(false);
}

TEST(kinds_are_switched_at_run_time) {
    check_status(rk_telemetry_enable(RK_TELEMETRY_USER), RK_CLOSED);
    START(.mask = 0);
    emit_ticks(1, 1);
    check_status(rk_telemetry_enable(256), RK_INVALID);
    check_ok(rk_telemetry_enable(RK_TELEMETRY_USER));
    check_ok(rk_telemetry_enable(RK_TELEMETRY_GC));
    check_int(rk_telemetry_mask(), RK_TELEMETRY_USER | RK_TELEMETRY_GC);
    emit_ticks(2, 1);
    rk_telemetry_disable(RK_TELEMETRY_USER);
    check_int(rk_telemetry_mask(), RK_TELEMETRY_GC);
    emit_ticks(3, 1);
    rk__telemetry_stop();
    check_string(shell("rookery dump rookery.rklog | grep -Eo ' (a|mask)=[0-9]*' | tr -d '\\n'"),
                 " mask=64 mask=66 a=2 mask=2");
}

TEST(a_log_that_cannot_be_opened_later_leaves_the_mask_alone) {
    START(.file = "later/run.rklog");
    check_status(rk_telemetry_enable(RK_TELEMETRY_USER), RK_SYSTEM);
    check_logged("cannot open later/run.rklog");
    check_int(rk_telemetry_mask(), 0);
    shell("mkdir later");
    check_ok(rk_telemetry_enable(RK_TELEMETRY_USER));
    rk__telemetry_stop();
    shell("rookery dump later/run.rklog");
}

TEST(meters_alone_need_no_file) {
    START(.mask = RK_TELEMETRY_METERS);
    RK_METER(queue_length, 7);
    check_int(rk_meter_read(rk_meter_find("rookery_queue_length")).max, 7);
    rk__telemetry_stop();
    check_string(shell("ls -A"), "");
}

TEST(each_pe_and_os_process_can_have_its_own_file) {
    rk__telemetry_setup = (rk__telemetry_host){.pe = 2, .pe_count = 3};
    START(.mask = RK_TELEMETRY_USER, .file = "./run-%p.rklog");
    rk__telemetry_stop();
    START(.mask = RK_TELEMETRY_USER, .file = "./plain");
    rk__telemetry_stop();
    shell("test -f run-%d.pe2.rklog && test -f plain.pe2", getpid());
}

TEST(a_log_that_another_program_is_writing_is_left_alone) {
    enter_scratch_dir();
    FILE *holder =
        popen("echo theirs >rookery.rklog; flock rookery.rklog sh -c 'touch held; cat'", "we");
    await_shell("test -e held");
    START(.mask = RK_TELEMETRY_USER);
    rk__telemetry_stop();
    check_int(pclose(holder), 0);
    check_logged("another program is writing the log");
    check_string(shell("cat rookery.rklog; rookery dump rookery.%d.rklog", getpid()), "theirs\n");
}

TEST(processes_from_before_a_kind_was_on_are_named) {
    pretend_veterans(3);
    START(.mask = RK_TELEMETRY_RUNTIME);
    check_ok(rk_telemetry_enable(RK_TELEMETRY_GC));
    RK_EMIT(gc_begin, pid_in_slot(2), true);
    rk__telemetry_stop();
    check_contains(shell("rookery dump --kind gc rookery.rklog"), "pid=<0.2.1>(veteran) major=yes");
}
