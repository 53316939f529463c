/* reader.h: the events of one or more logs, merged by time and filtered, in bounded memory.
 *
 * A log is a file, a pipe, "-" or a running program's tether or process id. The process id of PE 0
 * stands for all the PEs of its program. Damage and lost events are warned of on standard error;
 * what is no log ends the command.
 */
#ifndef TOOL_LOG_READER_H
#define TOOL_LOG_READER_H

#include "log/event.h"
#include "log/filter.h"

/* What is known of one log so far. Its strings are printable. */
typedef struct {
    const char *path;
    char program[64], release[32], variety[16];
    uint32_t pe, node; /* where two logs claim one PE, the later takes a number that none has */
    uint32_t pe_count, schedulers, os_pid;
    int64_t wall_clock; /* nanoseconds since 1970 at `start` */
    int64_t start, end; /* in the time of events: when the log began, and how far it is read */
    uint32_t mask;      /* the kinds that are on at `end` */
    uint32_t kinds;     /* the kinds that have been on at all */
    uint64_t lost;      /* events that the program could not deliver */
    uint64_t damaged;   /* bytes that could not be read */
    uint64_t size;      /* bytes in the file; zero for a stream */
    bool live;          /* it is a tether */
    bool partial;       /* it lacks the start of the run: a tether or a flight recording */
    bool complete;      /* its last mark has been read */
    bool crashed;
    bool has_snapshots; /* its release can give them */
    bool ended;         /* there is no more to read */
} log_info;

typedef struct log_reader log_reader;

/* `filter` must outlive the reader. A tether is asked for the filter's kinds; failing
 * that, if no kind is on, for all but `object`. An interrupt ends a tether's log. */
log_reader *reader_open(char *const *operands, size_t operand_count, const log_filter *filter);
void reader_close(log_reader *reader);

/* Starts again, for a second pass, with no warning repeated. Strings keep their indices. False if
 * one of the logs is not a file. */
bool reader_rewind(log_reader *reader);

/* The next event, valid until the next call; null at the end. */
const log_event *reader_next(log_reader *reader);

/* Makes reader_next also return null when it would have to wait, and stops warnings, which would
 * spoil a screen. Then reader_ended tells the two apart, and reader_wait sleeps until there may be
 * more, or `other_fd` (if not negative) is readable, or the time is up, or a signal comes. */
void reader_never_block(log_reader *reader);
bool reader_ended(const log_reader *reader);
void reader_wait(log_reader *reader, int other_fd, int milliseconds);

/* Replaces the ids of messages, which are addresses and get reused, by numbers from 1. A receive
 * whose send was not read gets zero. It takes memory for each message in flight, up to a bound. */
void reader_number_messages(log_reader *reader);

/* Has `idle` called whenever reader_next is about to wait. */
void reader_on_idle(log_reader *reader, void (*idle)(void *context), void *context);

/* Asks each tether for exactly these kinds. log_info.mask shows the result a moment later. */
void reader_request(log_reader *reader, uint32_t mask);

/* The kinds that the tethers had, or were asked for, when they were opened. */
uint32_t reader_requested(const log_reader *reader);

/* Asks each tether for a snapshot every `period` ns, and perhaps for samples of who is running. */
void reader_watch(log_reader *reader, int64_t period, bool with_samples);

/* The logs as the operands of a shell command. Many become a pattern, and standard input "LOG". */
const char *reader_operands(const log_reader *reader);

/* The index of the log of `node`, or NO_LOG. */
#define NO_LOG SIZE_MAX
size_t reader_log_of(const log_reader *reader, uint32_t node);

size_t reader_log_count(const log_reader *reader);
const log_info *reader_log(const log_reader *reader, size_t index);
const log_filter *reader_filter(const log_reader *reader);

/* The types of event. They are all known once the reader is open. */
size_t reader_type_count(const log_reader *reader);
const event_type *reader_type(const log_reader *reader, size_t index);

/* A string as valid UTF-8, which may hold control characters; and as it is safe on a terminal.
 * Both last as long as the reader. */
const char *reader_string(const log_reader *reader, log_string string);
const char *reader_printable(const log_reader *reader, log_string string);

/* The label that `pid` has at the current event, or zero. Filters hide no label. */
log_string reader_label(const log_reader *reader, log_pid pid);

/* The label of an address in a field of `event`, or zero. */
log_string reader_address(const log_reader *reader, const log_event *event, uint64_t address);

/* The name of the value of a FIELD_ENUM, such as "receive". */
const char *reader_enum(const log_reader *reader, uint64_t value);

#endif
