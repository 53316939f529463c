/* page_cache.h: the parts of the service that call other libraries. */
#ifndef PAGE_CACHE_H
#define PAGE_CACHE_H

#include <rookery.h>

/* fetch.c, on libcurl. Each of these returns the body of `url`, or ends `self` with
 * `{fetch_failed, Text}`. */

/* Blocks its thread in curl_easy_perform. */
rk_term fetch_blocking(rk_proc *self, const char *url);

/* Drives libcurl's non-blocking interface, and so needs no thread. */
rk_term fetch_polling(rk_proc *self, const char *url);

/* store.c, on SQLite. Any process may call. A failure ends `self` with `{sqlite, Text}`. */

void store_open(rk_proc *self, const char *path);
void store_close(void);

/* RK_NONE if the page is not there. */
rk_term store_get(rk_proc *self, const char *name);
void store_put(rk_proc *self, const char *name, rk_term page);
void store_clear(rk_proc *self);

#endif
