/* thread_cache.h: the free objects and slots that a thread keeps in its record. */
#ifndef RK_MEMORY_THREAD_CACHE_H
#define RK_MEMORY_THREAD_CACHE_H

/* Returns the caller's cached memory, and forgets the record that rk__thread_enter gave it. */
void rk__thread_leave(void);

#endif
