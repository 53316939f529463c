/* os_signal.c: signals of the operating system, as messages.
 *
 * The handler only counts the signal and sets an event descriptor that the poller watches. No
 * signal is blocked, so the host's threads and the programs that it starts are as they would be
 * without us. One mutex guards all that the handler does not touch.
 *
 * When a supervised subscriber ends, its subscription becomes *vacant* and passes to its
 * supervisor, and from there up the tree if the supervisor ends too. The handler so stays installed
 * until the child's replacement subscribes, or the supervisor says that there will be none.
 */
#include "io/os_signal.h"

#include "io/outcome.h"
#include "platform/lock.h"
#include "process/host.h"
#include "process/lifecycle/cleanup.h"
#include "process/signal/signal.h"
#include "rookery/system.h"
#include "sched/poller.h"
#include "sched/sched.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

/* A child, as its supervisor knows it. */
typedef struct {
    rk_term supervisor, child;
} placement;

typedef struct {
    rk__node node;
    rk__attachment attachment; /* on the subscriber; or, while it is vacant, on the supervisor */
    int number;
    rk_term pid;        /* of the subscriber; RK_NONE while it is vacant */
    rk_proc_fn *origin; /* the subscriber's function or server, which its replacement shares */
    placement kept;     /* while it is vacant: who keeps it, and for whom */
    placement taken;    /* where it was last taken from, if anywhere */
    bool missed;        /* the signal came while it was vacant */
} subscription;

typedef struct {
    rk__list subscribers;
    struct sigaction host_action; /* the one that ours replaced; fixed while ours is installed */
    _Atomic pthread_t chaining;   /* the thread that is calling `host_action`, or zero */
    _Atomic unsigned arrived;
} signal_state;

/* The atomics are sequentially consistent: a handler counts itself and then reads `wake_event`,
 * which is withdrawn and then closed only when no handler is counted. */
static struct {
    RK_MUTEX(RK_RANK_OS_SIGNALS) mutex;
    signal_state by_number[NSIG];
    size_t subscriptions;
    _Atomic size_t
        vacancies;    /* also read without the mutex, by a supervisor whose child made one */
    rk__watch *watch; /* of `wake_event`, while there are subscriptions; a hold on the runtime */
    _Atomic int wake_event;
    _Atomic unsigned handlers;
} signals = {.wake_event = -1};

static void handle(int number, siginfo_t *info, void *context) {
    int saved = errno;
    signal_state *source = &signals.by_number[number];
    if (atomic_load(&source->chaining) == pthread_self())
        return; /* the host's handler once displaced ours, and chains back to it */
    atomic_fetch_add(&source->arrived, 1);
    atomic_fetch_add(&signals.handlers, 1);
    int wake_event = atomic_load(&signals.wake_event);
    if (wake_event >= 0)
        rk__event_fd_set(wake_event);
    atomic_fetch_sub(&signals.handlers, 1);
    errno = saved;
    if (source->host_action.sa_handler == SIG_DFL || source->host_action.sa_handler == SIG_IGN)
        return;
    atomic_store(&source->chaining, pthread_self());
    if (source->host_action.sa_flags & SA_SIGINFO)
        source->host_action.sa_sigaction(number, info, context);
    else
        source->host_action.sa_handler(number);
    atomic_store(&source->chaining, 0);
}

static subscription *subscription_at(rk__node *node) {
    return RK_CONTAINER_OF(node, subscription, node);
}

static void deliver(subscription *to) {
    to->missed = rk__is_none(to->pid);
    if (!to->missed)
        rk__post_or_kill(to->pid, RK_LOCAL_TUPLE(2, RK_ATOM(signal), rk__small(to->number)));
}

static void announce(const signal_state *source) {
    for (rk__node *node = source->subscribers.first; node; node = node->next)
        deliver(subscription_at(node));
}

static void on_wake_event(rk__watch *watch, unsigned events) {
    (void)events;
    rk__mutex_lock(&signals.mutex);
    if (watch == signals.watch) {
        rk__event_fd_clear(atomic_load(&signals.wake_event));
        for (signal_state *source = signals.by_number; source < signals.by_number + NSIG; source++)
            for (unsigned count = atomic_exchange(&source->arrived, 0); count > 0; count--)
                announce(source);
    }
    rk__mutex_unlock(&signals.mutex);
}

static void on_unwatched(rk__watch *watch) {
    rk__pool_free(watch, sizeof *watch);
}

/* Returns zero or an errno. */
static int open_wake_event(void) {
    static const rk__watch_type watcher = {on_wake_event, on_unwatched};
    int wake_event = rk__event_fd_open();
    if (wake_event < 0)
        return errno;
    rk__watch *watch = rk__pool_alloc(sizeof *watch);
    int error = watch ? rk__watch_add(watch, &watcher, wake_event, RK_POLL_IN) : ENOMEM;
    if (error) {
        if (watch)
            on_unwatched(watch);
        close(wake_event);
        return error;
    }
    signals.watch = watch;
    atomic_store(&signals.wake_event, wake_event);
    rk__sched_hold();
    return 0;
}

static void close_wake_event(void) {
    int wake_event = atomic_exchange(&signals.wake_event, -1);
    for (unsigned rounds = 0; atomic_load(&signals.handlers) > 0;)
        rk__back_off(&rounds);
    rk__watch_remove(signals.watch);
    signals.watch = NULL;
    close(wake_event);
    rk__sched_release();
}

static int install(int number) {
    signal_state *source = &signals.by_number[number];
    struct sigaction ours = {.sa_sigaction = handle,
                             .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK},
                     now;
    if (sigaction(number, NULL, &now) != 0)
        return errno;
    atomic_store(&source->arrived, 0);
    atomic_store(&source->chaining, 0);
    if (now.sa_sigaction != handle)
        source->host_action = now;
    return sigaction(number, &ours, NULL) == 0 ? 0 : errno;
}

/* Puts the host's handler back, unless the host has since installed another. */
static void uninstall(int number) {
    signal_state *source = &signals.by_number[number];
    struct sigaction now;
    if (sigaction(number, NULL, &now) == 0 && now.sa_sigaction == handle)
        sigaction(number, &source->host_action, NULL);
}

static void set_subscriber(subscription *record, rk_term pid) {
    if (rk__is_none(record->pid))
        atomic_fetch_sub(&signals.vacancies, 1);
    if (rk__is_none(record->pid = pid))
        atomic_fetch_add(&signals.vacancies, 1);
}

static void drop(subscription *old) {
    if (rk__is_none(old->pid))
        atomic_fetch_sub(&signals.vacancies, 1);
    rk__list *subscribers = &signals.by_number[old->number].subscribers;
    rk__list_remove(subscribers, &old->node);
    if (!subscribers->first)
        uninstall(old->number);
    if (--signals.subscriptions == 0)
        close_wake_event();
    rk__pool_free(old, sizeof *old);
}

static bool leave_with(subscription *record, placement holder) {
    if (rk__is_none(holder.supervisor) ||
        rk__attach_to(holder.supervisor, &record->attachment) != RK_OK)
        return false;
    record->kept = holder;
    set_subscriber(record, RK_NONE);
    return true;
}

/* A child that fails as it starts is not yet marked as supervised. The subscription that it took
 * goes back to the supervisor that kept it, which will try again. */
static void holder_ended(rk_proc *self, rk__attachment *attachment, rk_term reason) {
    (void)reason;
    subscription *record = RK_CONTAINER_OF(attachment, subscription, attachment);
    uint64_t state = rk__lock_self(self);
    bool supervised = state & RK_SUPERVISED && rk__is_local_pid(self->link);
    placement own = {supervised ? self->link : RK_NONE, rk__pid_of(self)};
    rk__unlock(self, state);
    rk__mutex_lock(&signals.mutex);
    if (!leave_with(record, own) && !leave_with(record, record->taken))
        drop(record);
    rk__mutex_unlock(&signals.mutex);
}

static subscription *find(rk_term pid, int number) {
    for (rk__node *node = signals.by_number[number].subscribers.first; node; node = node->next)
        if (rk__same(subscription_at(node)->pid, pid))
            return subscription_at(node);
    return NULL;
}

/* Gives `self` a vacant subscription that a process of the same origin left, if there is one. */
static bool fill_vacancy(rk_proc *self, int number) {
    for (rk__node *node = signals.by_number[number].subscribers.first; node; node = node->next) {
        subscription *record = subscription_at(node);
        if (!rk__is_none(record->pid) || record->origin != self->origin ||
            !rk__detach_from(record->kept.supervisor, &record->attachment))
            continue;
        if (rk__attach_to(rk__pid_of(self), &record->attachment) != RK_OK) {
            if (!leave_with(record, record->kept))
                drop(record);
            return false;
        }
        record->taken = record->kept;
        set_subscriber(record, rk__pid_of(self));
        if (record->missed)
            deliver(record);
        return true;
    }
    return false;
}

void rk__os_signals_forget(rk_proc *self, rk_term pid) {
    if (atomic_load(&signals.vacancies) == 0)
        return;
    rk__mutex_lock(&signals.mutex);
    for (signal_state *source = signals.by_number; source < signals.by_number + NSIG; source++) {
        for (rk__node *node = source->subscribers.first, *next; node; node = next) {
            subscription *record = subscription_at(node);
            next = node->next;
            if (rk__is_none(record->pid) && rk__same(record->kept.child, pid) &&
                rk__same(record->kept.supervisor, rk__pid_of(self)) &&
                rk__detach_from(rk__pid_of(self), &record->attachment))
                drop(record);
        }
    }
    rk__mutex_unlock(&signals.mutex);
}

static int add(rk_proc *self, int number) {
    rk_term pid = rk__pid_of(self);
    subscription *new = rk__pool_alloc(sizeof *new);
    if (!new)
        return ENOMEM;
    *new = (subscription){
        .attachment.end = holder_ended, .number = number, .pid = pid, .origin = self->origin};
    int error = signals.watch ? 0 : open_wake_event();
    if (error) {
        rk__pool_free(new, sizeof *new);
        return error;
    }
    rk__list *subscribers = &signals.by_number[number].subscribers;
    error = subscribers->first ? 0 : install(number);
    rk__list_append(subscribers, &new->node);
    signals.subscriptions++;
    if (!error && rk__attach_to(pid, &new->attachment) != RK_OK)
        error = ENOMEM;
    if (error)
        drop(new);
    return error;
}

/* A handler that returned from a hardware fault would only meet the fault again. */
static bool can_be_message(int number) {
    return number > 0 && number < NSIG && number != SIGSEGV && number != SIGBUS &&
           number != SIGILL && number != SIGFPE && number != SIGABRT;
}

rk_status rk_signal_subscribe(rk_proc *self, int number) {
    rk__note_escape(RK_ESCAPE_OS_SIGNAL);
    if (!can_be_message(number))
        return rk__conclude(self, rk__outcome_of(EINVAL));
    rk__mutex_lock(&signals.mutex);
    int error =
        find(rk__pid_of(self), number) || fill_vacancy(self, number) ? 0 : add(self, number);
    rk__mutex_unlock(&signals.mutex);
    return rk__conclude(self, rk__outcome_of(error));
}

bool rk_signal_unsubscribe(rk_proc *self, int number) {
    if (!can_be_message(number))
        return false;
    rk__mutex_lock(&signals.mutex);
    subscription *old = find(rk__pid_of(self), number);
    bool found = old && rk__detach_from(old->pid, &old->attachment);
    if (found)
        drop(old);
    rk__mutex_unlock(&signals.mutex);
    return found;
}
