/* encoding.c: the public face of the external term format: the version byte, and compression. */
#include "rookery/encoding.h"

#include "rookery/binary.h"
#include "rookery/heap.h"
#include "rookery/process.h"
#include "term/core/check.h"
#include "term/core/options.h"
#include "term/core/status.h"
#include "term/etf/external_tags.h"

#include <stdio.h>

#ifdef RK_HAVE_ZLIB /* which only the Mix package builds without */
#define ZLIB_CONST
#include <zlib.h>
#endif

#define BEST_COMPRESSION 9
#define COMPRESSED_TAG 80
#define COMPRESSED_HEAD ((size_t)6) /* the version, that tag, and the size when inflated */
#define DEFAULT_NEW_NAMES ((size_t)1 << 16)
#define DEFAULT_MAX_INFLATED ((size_t)64 << 20)
#define COPY_ONCE_FROM ((size_t)4096)
#define FIRST_INFLATION ((size_t)4096)

static rk_status explain(rk_proc *self, rk_status status, size_t offset, const char *cause) {
    if (status == RK_NO_MEMORY)
        return rk__refuse(self, status);
    return rk__explain(self, status, rk_tuple2(self, rk_uint(self, offset), rk_text(self, cause)));
}

/* Encoding */

static void free_encoder(rk_proc *self, void *encoder) {
    (void)self;
    rk__encoder_free(encoder);
}

#ifdef RK_HAVE_ZLIB
/* Replaces `*binary` by its compressed form, if that is smaller. */
static rk_status compress_binary(rk_proc *self, int level, rk_term *binary) {
    rk_term plain = *binary;
    size_t size = rk_binary_size(plain);
    if (size <= COMPRESSED_HEAD)
        return RK_OK;
    rk_builder packed = {0};
    uint8_t *bytes = rk_builder_extend(self, &packed, size - 1);
    bytes[0] = RK_EXTERNAL_VERSION;
    bytes[1] = COMPRESSED_TAG;
    uLongf room = packed.size - COMPRESSED_HEAD;
    int result = compress2(rk__put_be(bytes + 2, 4, size - 1), &room, rk_binary_bytes(plain) + 1,
                           size - 1, level);
    if (result == Z_OK) {
        packed.size = COMPRESSED_HEAD + room;
        *binary = rk_builder_finish(self, &packed);
    }
    return result == Z_MEM_ERROR ? rk__refuse(self, RK_NO_MEMORY) : RK_OK;
}
#else
/* Compression is only ever tried, so the plain form is a right result. */
static rk_status compress_binary(rk_proc *self, int level, const rk_term *binary) {
    (void)self, (void)level, (void)binary;
    return RK_OK;
}
#endif

static rk_term joined(rk_proc *self, const rk__encoder *encoder) {
    const uint8_t *bytes = encoder->bytes.items;
    if (encoder->splices.used == 0)
        return rk_binary(self, bytes, encoder->bytes.used);
    rk_builder whole = {0};
    rk_builder_extend(self, &whole, encoder->bytes.used + encoder->spliced_size);
    whole.size = 0;
    const rk__splice *splices = encoder->splices.items;
    size_t done = 0;
    for (size_t i = 0; i < encoder->splices.used / sizeof *splices; done = splices[i++].at) {
        rk_builder_append(self, &whole, bytes + done, splices[i].at - done);
        rk_builder_append(self, &whole, splices[i].bytes, splices[i].size);
    }
    rk_builder_append(self, &whole, bytes + done, encoder->bytes.used - done);
    return rk_builder_finish(self, &whole);
}

static rk_status encode_plain(rk_proc *self, rk_term term, size_t max_size, rk_term *binary) {
    uint8_t first[512];
    first[0] = RK_EXTERNAL_VERSION;
    rk__encoder encoder = {
        .bytes = RK_VECTOR_IN(first), .max_size = max_size, .splice_from = COPY_ONCE_FROM};
    encoder.bytes.used = 1;
    RK_DEFER(self, free_encoder, &encoder);
    rk_status status = rk__encode(&encoder, term);
    if (status != RK_OK)
        return explain(self, status, 1 + encoder.error.offset, encoder.error.cause);
    *binary = joined(self, &encoder);
    return RK_OK;
}

rk_status rk_encode_with(rk_proc *self, rk_term term, const rk_encode_options *options,
                         rk_term *binary) {
    RK_CHECK_RESERVED(rk_encode_options, options);
    rk_encode_options chosen = options ? *options : (rk_encode_options){0};
    RK_CHECK_TERM(term);
    RK_CHECK_ARGUMENT(chosen.compression >= 0 && chosen.compression <= BEST_COMPRESSION,
                      "a level of compression from 0 to 9", rk__small(chosen.compression));
    rk_term result = RK_NONE;
    rk_status status = encode_plain(self, term, chosen.max_size, &result);
    if (status == RK_OK && chosen.compression > 0)
        status = compress_binary(self, chosen.compression, &result);
    if (status == RK_OK)
        *binary = result;
    return status;
}

rk_status rk_encode(rk_proc *self, rk_term term, rk_term *binary) {
    return rk_encode_with(self, term, NULL, binary);
}

/* Decoding */

/* Reads the term at `decoder->at`. With `is_last`, nothing may follow it. */
static rk_status decode_plain(rk_proc *self, rk__decoder *decoder, bool is_last, rk_term *term) {
    rk_status status = rk__decode(self, decoder, term);
    if (status != RK_OK || !is_last || decoder->at == decoder->size)
        return status;
    decoder->error = (rk__coding_error){decoder->at, "more bytes follow the term"};
    return RK_INVALID;
}

#ifdef RK_HAVE_ZLIB
static void end_stream(rk_proc *self, void *stream) {
    (void)self;
    inflateEnd(stream);
}

/* Inflates what is at `input->at` into exactly `size` bytes. The room grows with what has come out,
 * so a false size costs nothing. */
static rk_status inflate_term(rk_proc *self, rk__decoder *input, size_t size, rk_builder *output) {
    z_stream stream = {.next_in = input->bytes + input->at,
                       .avail_in = (uInt)rk__min(input->size - input->at, UINT32_MAX)};
    if (inflateInit(&stream) != Z_OK)
        return rk__refuse(self, RK_NO_MEMORY);
    RK_DEFER(self, end_stream, &stream);
    int result = Z_OK;
    while (result == Z_OK && stream.total_out <= size) {
        if (stream.avail_out == 0) { /* one byte too many shows that there is more */
            size_t more = rk__min(rk__max(output->size, FIRST_INFLATION), size + 1 - output->size);
            stream.next_out = rk_builder_extend(self, output, more);
            stream.avail_out = (uInt)more;
        }
        result = inflate(&stream, Z_NO_FLUSH);
    }
    input->at += stream.total_in;
    if (result == Z_STREAM_END && stream.total_out == size)
        return RK_OK;
    const char *cause = "the compressed data is corrupt";
    if (result == Z_BUF_ERROR)
        cause = "the data ends inside a compressed term";
    else if (result == Z_OK || result == Z_STREAM_END)
        cause = "a compressed term does not have the size that it states";
    return explain(self, result == Z_MEM_ERROR ? RK_NO_MEMORY : RK_INVALID, input->at, cause);
}
#else
static rk_status inflate_term(rk_proc *self, const rk__decoder *input, size_t size,
                              const rk_builder *output) {
    (void)size, (void)output;
    return explain(self, RK_INVALID, input->at,
                   "the term is compressed, and this build lacks zlib");
}
#endif

static rk_status decode_compressed(rk_proc *self, rk__decoder *input, size_t max_size, bool is_last,
                                   rk_term *term) {
    char cause[2 * sizeof input->error.cause];
    size_t size = rk__get_be(input->bytes + 2, 4);
    if (size > max_size) {
        (void)snprintf(cause, sizeof cause,
                       "a compressed term of %zu bytes is over the limit of %zu", size, max_size);
        return explain(self, RK_LIMIT, 1, cause);
    }
    rk_builder inflated = {0};
    input->at = COMPRESSED_HEAD;
    rk_status status = inflate_term(self, input, size, &inflated);
    if (status != RK_OK)
        return status;
    if (is_last && input->at < input->size)
        return explain(self, RK_INVALID, input->at, "more bytes follow the compressed term");
    rk__decoder inner = *input;
    inner.bytes = inflated.bytes;
    inner.size = size;
    inner.at = 0;
    status = decode_plain(self, &inner, true, term);
    RK_KEEP_ALIVE(inflated.storage);
    if (status == RK_OK)
        return RK_OK;
    (void)snprintf(cause, sizeof cause, "%s, at byte %zu once inflated", inner.error.cause,
                   inner.error.offset);
    return explain(self, status, 1, cause);
}

static size_t allowance(const rk_decode_options *options, size_t given) {
    if (options->existing_atoms)
        return 0;
    return given ? given : DEFAULT_NEW_NAMES;
}

rk_status rk_decode_with(rk_proc *self, const void *bytes, size_t size,
                         const rk_decode_options *options, rk_term *term, size_t *used) {
    RK_CHECK_RESERVED(rk_decode_options, options);
    rk_decode_options chosen = options ? *options : (rk_decode_options){0};
    rk__decoder decoder = {.bytes = bytes,
                           .size = size,
                           .at = 1,
                           .new_atoms = allowance(&chosen, chosen.max_new_atoms),
                           .new_origins = allowance(&chosen, chosen.max_new_origins),
                           .max_depth = chosen.max_depth};
    if (size == 0)
        return explain(self, RK_INVALID, 0, "the data ends before the version byte");
    rk__check_pointer(__func__, bytes, "bytes");
    if (decoder.bytes[0] != RK_EXTERNAL_VERSION)
        return explain(self, RK_INVALID, 0, "not the external term format, which starts with 131");
    rk_term result = RK_NONE;
    rk_status status;
    if (size > 1 && decoder.bytes[1] == COMPRESSED_TAG) {
        size_t max_size = chosen.max_inflated ? chosen.max_inflated : DEFAULT_MAX_INFLATED;
        status = size < COMPRESSED_HEAD
                     ? explain(self, RK_INVALID, 1, "the data ends inside a compressed term")
                     : decode_compressed(self, &decoder, max_size, !used, &result);
    } else if ((status = decode_plain(self, &decoder, !used, &result)) != RK_OK) {
        return explain(self, status, decoder.error.offset, decoder.error.cause);
    }
    if (status == RK_OK)
        *term = result;
    if (status == RK_OK && used)
        *used = decoder.at;
    return status;
}

rk_status rk_decode(rk_proc *self, const void *bytes, size_t size, rk_term *term) {
    return rk_decode_with(self, bytes, size, NULL, term, NULL);
}
