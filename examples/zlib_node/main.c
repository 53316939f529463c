/* zlib_node: the C library zlib, served to Elixir. zlib_node.ex is the other side.
 *
 * It shows both ways to serve a library. Work with no state is an exported function, and calls of
 * those run in parallel. State that outlasts a call lives in a server, which takes one request at a
 * time, and ends with the Elixir process that opened it.
 */
#define ZLIB_CONST
#include <rookery.h>
#include <stdio.h>
#include <zlib.h>

enum {
    GZIP_FORMAT = 16 + MAX_WBITS,
    MEMORY_LEVEL = 8,
    STREAM_WEIGHT = 256 << 10, /* about what zlib allocates to compress */
    STEP = 64 << 10
};

/* zlib's streams, as resources: they never move, and are freed however their process ends */

static void end_deflater(void *stream) {
    deflateEnd(stream);
}

static void end_inflater(void *stream) {
    inflateEnd(stream);
}

static const rk_resource_type deflater_type = {.name = "deflater", .destroy = end_deflater};
static const rk_resource_type inflater_type = {.name = "inflater", .destroy = end_inflater};

static rk_term new_deflater(rk_proc *self, int level) {
    rk_term deflater = rk_resource_new(self, &deflater_type, sizeof(z_stream), STREAM_WEIGHT);
    int code = deflateInit2(rk_resource_get(deflater, &deflater_type), level, Z_DEFLATED,
                            GZIP_FORMAT, MEMORY_LEVEL, Z_DEFAULT_STRATEGY);
    if (code != Z_OK)
        rk_exit(self, rk_make(self, "{zlib, %}", RK_AS_TEXT(zError(code))));
    return deflater;
}

/* Gives zlib the bytes of an iolist. The caller must keep the result alive while zlib reads it,
 * since the collector does not look inside a z_stream. */
static rk_term feed(rk_proc *self, z_stream *stream, rk_term iolist) {
    rk_term input = rk_iolist_flatten(self, iolist);
    stream->next_in = rk_binary_bytes(input);
    stream->avail_in = (uInt)rk_binary_size(input); /* a message is under 2 GiB */
    return input;
}

/* Has `code` write up to STEP more bytes straight into `output`. */
static int step(rk_proc *self, z_stream *stream, int (*code)(z_streamp, int), int flush,
                rk_builder *output) {
    if (rk_caller_gone(self))
        rk_exit(self, rk_atom("shutdown"));
    stream->next_out = rk_builder_extend(self, output, STEP);
    stream->avail_out = STEP;
    int result = code(stream, flush);
    output->size -= stream->avail_out;
    return result;
}

static rk_term compress_more(rk_proc *self, rk_term deflater, rk_term iolist, int flush) {
    z_stream *stream = rk_resource_get(deflater, &deflater_type);
    rk_term input = feed(self, stream, iolist);
    rk_builder output = {0};
    do
        step(self, stream, deflate, flush, &output);
    while (stream->avail_out == 0);
    RK_KEEP_ALIVE(input);
    return rk_builder_finish(self, &output);
}

/* Work with no state */

static rk_term checksum(rk_proc *self, rk_term args) {
    rk_term data = rk_iolist_flatten(self, rk_head(args));
    return rk_uint(self, crc32_z(0, rk_binary_bytes(data), rk_binary_size(data)));
}

static rk_term gzip(rk_proc *self, rk_term args) {
    rk_term data;
    int level;
    rk_assert_match(self, args, "[%, %]", &data, &level);
    return compress_more(self, new_deflater(self, level), data, Z_FINISH);
}

/* Bad data is expected, so it gives an error, where a bad argument ends the call. */
static rk_term gunzip(rk_proc *self, rk_term args) {
    rk_term data;
    size_t max_size;
    rk_assert_match(self, args, "[%, %]", &data, &max_size);
    z_stream *stream = rk_resource_get(
        rk_resource_new(self, &inflater_type, sizeof(z_stream), STREAM_WEIGHT), &inflater_type);
    rk_term input = feed(self, stream, data);
    rk_builder output = {0};
    int code = inflateInit2(stream, GZIP_FORMAT);
    while (code == Z_OK && output.size <= max_size) {
        code = step(self, stream, inflate, Z_NO_FLUSH, &output);
        if (code == Z_STREAM_END && stream->avail_in > 0) /* another member follows */
            code = inflateReset(stream);
    }
    RK_KEEP_ALIVE(input);
    if (output.size > max_size)
        return rk_make(self, "{error, too_large}");
    if (code == Z_STREAM_END)
        return rk_make(self, "{ok, %}", rk_builder_finish(self, &output));
    if (code == Z_BUF_ERROR)
        return rk_make(self, "{error, truncated}");
    return rk_make(self, "{error, {zlib, %}}",
                   RK_AS_TEXT(stream->msg ? stream->msg : zError(code)));
}

/* State: a server whose state is one deflater. It takes the calls `{write, Data}` and `finish`. */

static rk_result init(rk_proc *self, rk_term args, void *state) {
    rk_term owner;
    int level;
    rk_assert_match(self, args, "[%, %]", &owner, &level);
    rk_monitor(self, owner);
    *(rk_term *)state = new_deflater(self, level);
    return RK_NOREPLY;
}

static rk_result handle_call(rk_proc *self, rk_term request, rk_term from, void *state) {
    rk_term deflater = *(rk_term *)state, data;
    if (rk_match(self, request, "{write, %}", &data))
        return RK_REPLY(compress_more(self, deflater, data, Z_NO_FLUSH));
    rk_assert_match(self, request, "finish");
    return rk_then_stop(RK_REPLY(compress_more(self, deflater, RK_NIL, Z_FINISH)),
                        rk_atom("normal"));
}

static rk_result handle_info(rk_proc *self, rk_term msg, void *state) {
    bool orphaned = rk_match(self, msg, "{'DOWN', _, process, _, _}");
    return orphaned ? RK_STOP(rk_atom("normal")) : RK_NOREPLY;
}

static const rk_server gzip_stream = {
    .init = init, .handle_call = handle_call, .handle_info = handle_info};

/* The server is not linked to this process, which ends with the call. */
static rk_term open_stream(rk_proc *self, rk_term args) {
    rk_term pid;
    rk_assert_ok(self, rk_server_start(self, &gzip_stream, args, NULL, &pid));
    return pid;
}

/* The node */

static const rk_export *const exports =
    RK_EXPORTS({.module = "zlib", .function = "crc32", .arity = 1, .fn = checksum},
               {.module = "zlib", .function = "gzip", .arity = 2, .fn = gzip},
               {.module = "zlib", .function = "gunzip", .arity = 2, .fn = gunzip},
               {.module = "zlib", .function = "open", .arity = 2, .fn = open_stream});

static void app(rk_proc *self, rk_term argv) {
    char name[256];
    if (!rk_match(self, argv, "[%]", RK_INTO_TEXT(name, sizeof name))) {
        fputs("usage: zlib_node NAME@HOST\n", stderr);
        rk_halt(self, 2);
    }
    rk_assert_ok(self, rk_node_start(self, name, &(rk_node_options){.exports = exports}));
    puts("ready");
    fflush(stdout);
    rk_sleep(self, RK_FOREVER); /* until Rookery.Node closes the input */
}

int main(int argc, char **argv) {
    return rk_main(argc, argv, app);
}
