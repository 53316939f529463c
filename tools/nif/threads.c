/* threads.c: threads, locks and thread-specific data, on POSIX threads. */
#include "interface.h"

#include <errno.h>
#include <pthread.h>

#define KILOWORD (1024 * sizeof(void *))
#define MIN_STACK_KILOWORDS 16

struct ErlDrvMutex_ {
    pthread_mutex_t mutex;
    char name[];
};

struct ErlDrvCond_ {
    pthread_cond_t condition;
    char name[];
};

struct ErlDrvRWLock_ {
    pthread_rwlock_t lock;
    char name[];
};

struct ErlDrvTid_ {
    pthread_t thread;
    void *(*function)(void *);
    void *argument;
    char name[];
};

/* Zeroed memory with a copy of `name` at `offset`. Null if there is none. */
static void *allocate_named(size_t offset, const char *name) {
    name = name ? name : "unknown";
    char *object = calloc(1, offset + strlen(name) + 1);
    if (object)
        memcpy(object + offset, name, strlen(name) + 1);
    return object;
}

#define ALLOCATE_NAMED(type, text) ((type *)allocate_named(offsetof(type, name), text))

/* Mutexes */

ErlNifMutex *enif_mutex_create(char *name) {
    ErlNifMutex *mtx = ALLOCATE_NAMED(ErlNifMutex, name);
    if (mtx)
        pthread_mutex_init(&mtx->mutex, NULL);
    return mtx;
}

void enif_mutex_destroy(ErlNifMutex *mtx) {
    if (mtx)
        pthread_mutex_destroy(&mtx->mutex);
    free(mtx);
}

void enif_mutex_lock(ErlNifMutex *mtx) {
    pthread_mutex_lock(&mtx->mutex);
}

int enif_mutex_trylock(ErlNifMutex *mtx) {
    return pthread_mutex_trylock(&mtx->mutex);
}

void enif_mutex_unlock(ErlNifMutex *mtx) {
    pthread_mutex_unlock(&mtx->mutex);
}

char *enif_mutex_name(ErlNifMutex *mtx) {
    return mtx ? mtx->name : NULL;
}

/* Conditions */

ErlNifCond *enif_cond_create(char *name) {
    ErlNifCond *cnd = ALLOCATE_NAMED(ErlNifCond, name);
    if (cnd)
        pthread_cond_init(&cnd->condition, NULL);
    return cnd;
}

void enif_cond_destroy(ErlNifCond *cnd) {
    if (cnd)
        pthread_cond_destroy(&cnd->condition);
    free(cnd);
}

void enif_cond_signal(ErlNifCond *cnd) {
    pthread_cond_signal(&cnd->condition);
}

void enif_cond_broadcast(ErlNifCond *cnd) {
    pthread_cond_broadcast(&cnd->condition);
}

void enif_cond_wait(ErlNifCond *cnd, ErlNifMutex *mtx) {
    pthread_cond_wait(&cnd->condition, &mtx->mutex);
}

char *enif_cond_name(ErlNifCond *cnd) {
    return cnd ? cnd->name : NULL;
}

/* Read-write locks */

ErlNifRWLock *enif_rwlock_create(char *name) {
    ErlNifRWLock *rwlck = ALLOCATE_NAMED(ErlNifRWLock, name);
    if (!rwlck)
        return NULL;
    pthread_rwlockattr_t attributes;
    pthread_rwlockattr_init(&attributes);
#ifdef __GLIBC__ /* where a stream of readers would starve a writer; in the VM it does not */
    pthread_rwlockattr_setkind_np(&attributes, PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP);
#endif
    pthread_rwlock_init(&rwlck->lock, &attributes);
    pthread_rwlockattr_destroy(&attributes);
    return rwlck;
}

void enif_rwlock_destroy(ErlNifRWLock *rwlck) {
    if (rwlck)
        pthread_rwlock_destroy(&rwlck->lock);
    free(rwlck);
}

void enif_rwlock_rlock(ErlNifRWLock *rwlck) {
    pthread_rwlock_rdlock(&rwlck->lock);
}

int enif_rwlock_tryrlock(ErlNifRWLock *rwlck) {
    return pthread_rwlock_tryrdlock(&rwlck->lock);
}

void enif_rwlock_runlock(ErlNifRWLock *rwlck) {
    pthread_rwlock_unlock(&rwlck->lock);
}

void enif_rwlock_rwlock(ErlNifRWLock *rwlck) {
    pthread_rwlock_wrlock(&rwlck->lock);
}

int enif_rwlock_tryrwlock(ErlNifRWLock *rwlck) {
    return pthread_rwlock_trywrlock(&rwlck->lock);
}

void enif_rwlock_rwunlock(ErlNifRWLock *rwlck) {
    pthread_rwlock_unlock(&rwlck->lock);
}

char *enif_rwlock_name(ErlNifRWLock *rwlck) {
    return rwlck ? rwlck->name : NULL;
}

/* Thread-specific data */

int enif_tsd_key_create(char *name, ErlNifTSDKey *key) {
    pthread_key_t made;
    int error = pthread_key_create(&made, NULL);
    if (!error)
        *key = (ErlNifTSDKey)made;
    return error;
}

void enif_tsd_key_destroy(ErlNifTSDKey key) {
    pthread_key_delete((pthread_key_t)key);
}

void enif_tsd_set(ErlNifTSDKey key, void *data) {
    pthread_setspecific((pthread_key_t)key, data);
}

void *enif_tsd_get(ErlNifTSDKey key) {
    return pthread_getspecific((pthread_key_t)key);
}

/* Threads */

static _Thread_local ErlNifTid own_id;

ErlNifThreadOpts *enif_thread_opts_create(char *name) {
    ErlNifThreadOpts *opts = malloc(sizeof *opts);
    if (opts)
        opts->suggested_stack_size = -1;
    return opts;
}

void enif_thread_opts_destroy(ErlNifThreadOpts *opts) {
    free(opts);
}

static void *run_thread(void *tid) {
    own_id = tid;
    return own_id->function(own_id->argument);
}

int enif_thread_create(char *name, ErlNifTid *tid, void *(*func)(void *), void *args,
                       ErlNifThreadOpts *opts) {
    ErlNifTid made = ALLOCATE_NAMED(struct ErlDrvTid_, name);
    if (!made)
        return ENOMEM;
    made->function = func;
    made->argument = args;
    *tid = made; /* before the thread starts, which may read it */
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (opts && opts->suggested_stack_size >= 0)
        pthread_attr_setstacksize(
            &attributes,
            KILOWORD * rk__max((size_t)opts->suggested_stack_size, MIN_STACK_KILOWORDS));
    int error = pthread_create(&made->thread, &attributes, run_thread, made);
    pthread_attr_destroy(&attributes);
    if (error)
        free(made);
    return error;
}

int enif_thread_join(ErlNifTid tid, void **respp) {
    int error = tid->function ? pthread_join(tid->thread, respp) : EINVAL;
    if (!error)
        free(tid);
    return error;
}

void enif_thread_exit(void *resp) {
    pthread_exit(resp);
}

/* A thread that enif_thread_create did not start has an id with no function. */
ErlNifTid enif_thread_self(void) {
    static _Thread_local struct ErlDrvTid_ foreign;
    return own_id ? own_id : &foreign;
}

int enif_equal_tids(ErlNifTid tid1, ErlNifTid tid2) {
    return tid1 == tid2;
}

char *enif_thread_name(ErlNifTid tid) {
    return tid && tid->function ? tid->name : NULL;
}

/* clang-format off */
#define DRIVER_NAMES(X)                                                                            \
    X(mutex_create) X(mutex_destroy) X(mutex_lock) X(mutex_trylock) X(mutex_unlock) X(mutex_name)  \
    X(cond_create) X(cond_destroy) X(cond_signal) X(cond_broadcast) X(cond_wait) X(cond_name)      \
    X(rwlock_create) X(rwlock_destroy) X(rwlock_rlock) X(rwlock_tryrlock) X(rwlock_runlock)        \
    X(rwlock_rwlock) X(rwlock_tryrwlock) X(rwlock_rwunlock) X(rwlock_name)                         \
    X(tsd_key_create) X(tsd_key_destroy) X(tsd_set) X(tsd_get)                                     \
    X(thread_opts_create) X(thread_opts_destroy) X(thread_create) X(thread_join) X(thread_exit)    \
    X(thread_self) X(equal_tids) X(thread_name)
/* clang-format on */
#define DRIVER_NAME(name) RK_NIF_ALIAS(erl_drv_##name, enif_##name);
DRIVER_NAMES(DRIVER_NAME)
