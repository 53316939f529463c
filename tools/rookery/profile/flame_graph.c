/* flame_graph.c: draws a tree of calls as SVG, with the labels at the top.
 *
 * Each frame is an <svg> of its own, placed in percent. So the image fits any width, and clips its
 * names, with no script; flame_graph.js only adds zooming and searching.
 */
#include "profile/call_tree.h"

#include "text.h"

#include <inttypes.h>

enum {
    HEAD_HEIGHT = 84,
    ROW_HEIGHT = 18,
    NARROWEST = 10000 /* a frame with less than one such part of the samples is not drawn */
};

static const unsigned char script[] = {
#include "flame_graph_script.inc"
};

static const char style[] =
    "svg{font:12px system-ui,sans-serif}#title{font-size:15px;font-weight:600}"
    "#controls{display:flex;gap:8px;align-items:center;padding:0 8px;font-size:13px}"
    ".frame{cursor:pointer;outline:none}.frame rect{stroke:#fff}"
    ".frame:hover rect,.frame:focus rect{stroke:#000;stroke-width:2}"
    ".found rect{fill:#e58cf0}.above{opacity:.55}.hidden{display:none}";

typedef struct {
    output *out;
    const call_tree *tree;
    uint64_t total;
    int64_t ns_per_sample;
} drawing;

/* XML has no way to write U+FFFE or U+FFFF. */
static void put_xml(output *out, const char *text) {
    for (; *text; text++) {
        if (strncmp(text, "\xEF\xBF\xBE", 3) == 0 || strncmp(text, "\xEF\xBF\xBF", 3) == 0) {
            put_text(out, "&#xFFFD;");
            text += 2;
        } else if (strchr("<>&\"", *text)) {
            put_format(out, "&#%d;", *text);
        } else {
            put_char(out, *text);
        }
    }
}

/* Labels are green, functions that begin with rk_ blue, and the others warm. */
static void put_colour(output *out, const call_frame *frame) {
    unsigned shade = 0;
    for (const char *at = frame->name; *at; at++)
        shade = (shade * 31 + (unsigned char)*at) % 41;
    if (frame->kind == FRAME_GROUP)
        put_text(out, "#d4d4d8");
    else if (frame->kind == FRAME_LABEL)
        put_format(out, "#%02x%02x%02x", 140 + shade, 214, 160);
    else if (strncmp(frame->name, "rk_", 3) == 0)
        put_format(out, "#%02x%02x%02x", 140 + shade, 185 + shade / 2, 240);
    else
        put_format(out, "#%02x%02x%02x", 250, 160 + 3 * shade / 2, 120);
}

static bool is_drawn(const drawing *page, const call_node *node) {
    return node->total * NARROWEST >= page->total;
}

static size_t rows_below(const drawing *page, const call_node *node) {
    size_t most = 0;
    for (uint32_t at = node->first_child; at; at = node_at(page->tree, at)->next_sibling)
        if (is_drawn(page, node_at(page->tree, at)))
            most = rk__max(most, 1 + rows_below(page, node_at(page->tree, at)));
    return most;
}

static void put_frame(const drawing *page, const call_frame *frame, uint64_t start,
                      uint64_t samples, size_t row) {
    output *out = page->out;
    double percent = 100 / (double)page->total;
    put_format(out,
               "<svg class=\"frame\" tabindex=\"0\" x=\"%.4f%%\" width=\"%.4f%%\" y=\"%zu\" "
               "height=\"%d\" data-start=\"%" PRIu64 "\" data-samples=\"%" PRIu64 "\"><title>",
               percent * (double)start, percent * (double)samples, HEAD_HEIGHT + row * ROW_HEIGHT,
               ROW_HEIGHT, start, samples);
    put_format(out, "%s (%.1f%%)  ",
               show_duration((double)samples * (double)page->ns_per_sample).text,
               percent * (double)samples);
    put_xml(out, frame->name);
    if (frame->file) {
        put_text(out, " in ");
        put_xml(out, frame->file);
    }
    put_text(out, "</title><rect width=\"100%\" height=\"100%\" fill=\"");
    put_colour(out, frame);
    put_text(out, "\"/><text x=\"4\" y=\"13\">");
    put_xml(out, frame->name);
    put_text(out, "</text></svg>\n");
}

static void put_children(const drawing *page, const call_node *parent, uint64_t start, size_t row) {
    for (uint32_t at = parent->first_child; at;) {
        const call_node *node = node_at(page->tree, at);
        if (is_drawn(page, node)) {
            put_frame(page, frame_of(page->tree, node), start, node->total, row);
            put_children(page, node, start, row + 1);
        }
        start += node->total;
        at = node->next_sibling;
    }
}

void put_flame_graph(output *out, const call_tree *tree, const char *title, int64_t ns_per_sample) {
    const call_node *root = node_at(tree, 0);
    const drawing page = {out, tree, root->total, ns_per_sample};
    put_format(out,
               "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
               "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"100%%\" height=\"%zu\">\n<title>",
               HEAD_HEIGHT + (rows_below(&page, root) + 2) * ROW_HEIGHT);
    put_xml(out, title);
    put_text(out, "</title>\n<style>");
    put_text(out, style);
    put_text(out, "</style>\n<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n"
                  "<text id=\"title\" x=\"8\" y=\"20\">");
    put_xml(out, title);
    put_text(out, "</text>\n<foreignObject y=\"30\" width=\"100%\" height=\"28\">"
                  "<div xmlns=\"http://www.w3.org/1999/xhtml\" id=\"controls\">"
                  "<input id=\"search\" type=\"search\" placeholder=\"Search\" "
                  "aria-label=\"Search\"/><button id=\"reset\">Show all</button>"
                  "<output id=\"matched\"/></div></foreignObject>\n"
                  "<text id=\"detail\" x=\"8\" y=\"75\">Each frame is as wide as its CPU time, and "
                  "calls those below it. Click one to zoom.</text>\n");
    if (root->total > 0) {
        put_frame(&page, &(call_frame){.name = "all", .kind = FRAME_GROUP}, 0, root->total, 0);
        put_children(&page, root, 0, 1);
    }
    put_text(out, "<script><![CDATA[\n");
    put_bytes(out, (const char *)script, sizeof script);
    put_text(out, "]]></script>\n</svg>\n");
}
