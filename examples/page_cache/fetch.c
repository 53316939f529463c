/* fetch.c: one HTTP request by libcurl, in each of two ways. */
#include "page_cache.h"

#include <curl/curl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

typedef struct {
    CURL *easy;
    FILE *sink; /* libcurl writes the body here, and so to `body` */
    char *body;
    size_t size;
    CURLM *multi;
    int sockets; /* an epoll set of those that libcurl waits for, or -1 */
} transfer;

static void free_transfer(rk_proc *self, void *data) {
    transfer *t = data;
    if (t->multi && t->easy)
        curl_multi_remove_handle(t->multi, t->easy);
    curl_easy_cleanup(t->easy);
    curl_multi_cleanup(t->multi);
    if (t->sockets >= 0)
        close(t->sockets);
    if (t->sink)
        fclose(t->sink);
    free(t->body);
}

static RK_NORETURN void fail(rk_proc *self, const char *why) {
    rk_exit(self, rk_make(self, "{fetch_failed, %}", RK_AS_TEXT(why)));
}

/* A process cannot be killed inside a library, so the library is asked to give up. */
static int stop_if_cancelled(void *self, curl_off_t a, curl_off_t b, curl_off_t c, curl_off_t d) {
    return rk_cancelled(self);
}

static void prepare(rk_proc *self, transfer *t, const char *url) {
    if (!(t->easy = curl_easy_init()) || !(t->sink = open_memstream(&t->body, &t->size)))
        fail(self, "out of memory");
    curl_easy_setopt(t->easy, CURLOPT_URL, url);
    curl_easy_setopt(t->easy, CURLOPT_PROXY, "");    /* whatever the environment says */
    curl_easy_setopt(t->easy, CURLOPT_NOSIGNAL, 1L); /* as in any program with threads */
    curl_easy_setopt(t->easy, CURLOPT_FAILONERROR, 1L);
    curl_easy_setopt(t->easy, CURLOPT_TIMEOUT, 120L);
    curl_easy_setopt(t->easy, CURLOPT_WRITEDATA, t->sink);
    curl_easy_setopt(t->easy, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(t->easy, CURLOPT_XFERINFOFUNCTION, stop_if_cancelled);
    curl_easy_setopt(t->easy, CURLOPT_XFERINFODATA, self);
}

static rk_term body_of(rk_proc *self, transfer *t, CURLcode code) {
    if (code != CURLE_OK)
        fail(self, curl_easy_strerror(code));
    if (fflush(t->sink) != 0)
        fail(self, "out of memory");
    return rk_binary(self, t->body, t->size);
}

/* The plain way. It works without the two calls around it too: they only spare the runtime from
 * finding out for itself that the thread is blocked. */
rk_term fetch_blocking(rk_proc *self, const char *url) {
    transfer t = {.sockets = -1};
    RK_DEFER(self, free_transfer, &t);
    prepare(self, &t, url);
    rk_blocking_begin(self);
    CURLcode code = curl_easy_perform(t.easy);
    rk_blocking_end(self);
    return body_of(self, &t, code);
}

/* The way with no thread. libcurl may use several sockets, and rk_fd_wait takes one descriptor: so
 * they go into an epoll set, which is readable when any of them is ready. */

static int watch_socket(CURL *easy, curl_socket_t fd, int what, void *data, void *unused) {
    const transfer *t = data;
    struct epoll_event event = {.events = (what & CURL_POLL_IN ? EPOLLIN : 0) |
                                          (what & CURL_POLL_OUT ? EPOLLOUT : 0),
                                .data.fd = fd};
    epoll_ctl(t->sockets, EPOLL_CTL_DEL, fd, NULL);
    return what == CURL_POLL_REMOVE ? 0 : epoll_ctl(t->sockets, EPOLL_CTL_ADD, fd, &event);
}

static void drive(rk_proc *self, const transfer *t) {
    for (int running = 1; running > 0;) {
        long ms = -1;
        curl_multi_timeout(t->multi, &ms);
        rk_time timeout = ms < 0 ? RK_FOREVER : RK_MILLIS(ms);
        rk_status status = rk_fd_wait(self, t->sockets, RK_READABLE, timeout, NULL);
        if (status != RK_OK && status != RK_TIMEOUT)
            rk_exit(self, rk_reason(self));
        struct epoll_event ready;
        int fd = epoll_wait(t->sockets, &ready, 1, 0) == 1 ? ready.data.fd : CURL_SOCKET_TIMEOUT;
        CURLMcode code = curl_multi_socket_action(t->multi, fd, 0, &running);
        if (code != CURLM_OK)
            fail(self, curl_multi_strerror(code));
    }
}

rk_term fetch_polling(rk_proc *self, const char *url) {
    transfer t = {.multi = curl_multi_init(), .sockets = epoll_create1(EPOLL_CLOEXEC)};
    RK_DEFER(self, free_transfer, &t);
    prepare(self, &t, url);
    if (!t.multi || t.sockets < 0)
        fail(self, "out of memory or descriptors");
    curl_multi_setopt(t.multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(t.multi, CURLMOPT_SOCKETDATA, &t);
    CURLMcode added = curl_multi_add_handle(t.multi, t.easy);
    if (added != CURLM_OK)
        fail(self, curl_multi_strerror(added));
    drive(self, &t);
    const CURLMsg *done = curl_multi_info_read(t.multi, &(int){0});
    return body_of(self, &t, done ? done->data.result : CURLE_FAILED_INIT);
}
