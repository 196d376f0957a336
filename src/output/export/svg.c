/* A flame graph that needs no script, font or other file. Each box has its full name and figures as a
 * tooltip. */
#include "base/text.h"
#include "output/export/export.h"
#include "output/export/outline.h"

#include <math.h>
#include <xxhash.h>

#define STYLE "<style>g rect{stroke:#fff;stroke-width:.3}g:hover rect{stroke:#000;stroke-width:1}</style>\n"

enum {
    PAGE_PX = 1200,
    MARGIN_PX = 10,
    HEADING_PX = 50,
    ROW_PX = 17,
    PADDING_PX = 3,
    LETTER_HUNDREDTHS = 730, /* a monospace letter of 12 pixels */
    GRAPH_HUNDREDTHS = 100 * (PAGE_PX - 2 * MARGIN_PX),
    MIN_HUNDREDTHS = 10,
};

struct box {
    long double start, width, next_child;
};

/* Frees the text, which text_escape() or text_fit() gave. XML cannot hold U+FFFE and U+FFFF either. */
static void put_escaped(FILE *to, char *text)
{
    for (const char *at = text; *at; at++) {
        if (!strncmp(at, "\xef\xbf\xbe", 3) || !strncmp(at, "\xef\xbf\xbf", 3)) {
            fputs("\xef\xbf\xbd", to);
            at += 2;
        } else if (strchr("<>&", *at)) {
            fputs(*at == '<' ? "&lt;" : *at == '>' ? "&gt;" : "&amp;", to);
        } else {
            fputc(*at, to);
        }
    }
    free(text);
}

static void put_amount(FILE *to, const struct stats *stats, long double amount)
{
    if (!strcmp(stats->unit, "ns"))
        fputs(spell_duration(llroundl(amount)).text, to);
    else if (!strcmp(stats->unit, "bytes"))
        fputs(spell_size((uint64_t)llroundl(amount)).text, to);
    else
        fputs(amount == floorl(amount) ? spell_count((uint64_t)amount).text
                                       : spell_decimal(roundl(amount * 1000) / 1000).text,
              to);
}

static void put_figures(FILE *to, const struct outline *outline, const struct outline_node *node)
{
    const struct stats *stats = outline->stats;
    long double old = node->total[SIDE_OLD], now = node->total[SIDE_NEW],
                all = outline->nodes.items->total[SIDE_NEW];
    if (stats->is_diff) {
        put_amount(to, stats, old);
        fputs(" to ", to);
    }
    put_amount(to, stats, now);
    fputs(stats->is_per_frame ? " a frame" : "", to);
    if (stats->is_diff && old > 0)
        fprintf(to, ", %+.1Lf%%", 100 * (now - old) / old);
    if (!stats->is_diff && node->level && all > 0) {
        fprintf(to, ", %.1Lf%%, self ", 100 * now / all);
        put_amount(to, stats, node->self[SIDE_NEW]);
    }
}

/* In a diff, red for more and blue for less. Otherwise a warm colour that follows from the name. */
static uint32_t colour_of(const struct outline *outline, const struct outline_node *node)
{
    long double old = node->total[SIDE_OLD], now = node->total[SIDE_NEW];
    if (outline->stats->is_diff) {
        uint32_t pale = 235 - (uint32_t)(135 * fabsl(now - old) / MAX(old, now));
        return now > old ? 235 << 16 | pale << 8 | pale : pale << 16 | (pale + 235) / 2 << 8 | 235;
    }
    uint32_t hash = XXH32(node->name, strlen(node->name), 0);
    return node->row->depth
               ? (230 + hash % 25) << 16 | (130 + (hash >> 8) % 90) << 8 | (60 + (hash >> 16) % 50)
               : 0xd8d8d8;
}

static void put_box(FILE *to, const struct outline *outline, const struct outline_node *node, long x,
                    long width, long y)
{
    fputs("<g><title>", to);
    put_escaped(to, text_escape(node->name));
    fputs(" (", to);
    put_figures(to, outline, node);
    fprintf(to, ")</title><rect x=\"%ld.%02ld\" y=\"%ld\" width=\"%ld.%02ld\" height=\"%d\" fill=\"#%06x\"/>",
            x / 100, x % 100, y, width / 100, width % 100, ROW_PX - 1, colour_of(outline, node));
    long letters = (width - 200 * PADDING_PX) / LETTER_HUNDREDTHS;
    if (letters >= 3) {
        fprintf(to, "<text x=\"%ld\" y=\"%ld\">", x / 100 + PADDING_PX, y + ROW_PX - 5);
        put_escaped(to, text_fit(node->name, (size_t)letters));
        fputs("</text>", to);
    }
    fputs("</g>\n", to);
}

static void put_heading(FILE *to, const struct outline *outline, long height)
{
    const struct stats *stats = outline->stats;
    fprintf(to,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%ld\" viewBox=\"0 0 %d %ld\" "
            "font-family=\"monospace\" font-size=\"12\">\n" STYLE
            "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n<text x=\"%d\" y=\"20\" "
            "font-weight=\"bold\">",
            PAGE_PX, height, PAGE_PX, height, MARGIN_PX);
    put_escaped(to, text_fit(stats->title, GRAPH_HUNDREDTHS / LETTER_HUNDREDTHS));
    fprintf(to, "</text>\n<text x=\"%d\" y=\"38\">", MARGIN_PX);
    put_escaped(to, text_escape(*stats->series ? stats->series : "total"));
    fputs(": ", to);
    put_figures(to, outline, outline->nodes.items);
    fprintf(to, "%s</text>\n",
            stats->is_diff ? ". Red grew and blue shrank; each stack is as wide as its larger side." : "");
}

static void write_svg(const struct outline *outline, struct report *report)
{
    const struct outline_node *nodes = outline->nodes.items;
    struct box *boxes = memory_zeroed(outline->nodes.count, sizeof *boxes);
    for (size_t at = outline->nodes.count - 1; at; at--) {
        boxes[at].width += MAX(nodes[at].self[SIDE_OLD], nodes[at].self[SIDE_NEW]);
        boxes[nodes[at].parent].width += boxes[at].width;
    }
    long double scale = boxes->width > 0 ? GRAPH_HUNDREDTHS / boxes->width : 0;
    long levels = 0;
    for (size_t at = 1; at < outline->nodes.count; at++) {
        boxes[at].start = boxes[at].next_child = boxes[nodes[at].parent].next_child;
        boxes[nodes[at].parent].next_child += boxes[at].width;
        levels = boxes[at].width * scale >= MIN_HUNDREDTHS ? MAX(levels, nodes[at].level) : levels;
    }
    put_heading(report->results, outline, HEADING_PX + (levels + 1) * ROW_PX + MARGIN_PX);
    for (size_t at = 0; at < outline->nodes.count; at++)
        if (boxes[at].width * scale >= MIN_HUNDREDTHS)
            put_box(report->results, outline, &nodes[at], 100L * MARGIN_PX + lroundl(boxes[at].start * scale),
                    lroundl(boxes[at].width * scale), HEADING_PX + (levels - nodes[at].level) * ROW_PX);
    fputs("</svg>\n", report->results);
    free(boxes);
}

static bool wrote_svg(const char *head, size_t bytes)
{
    (void)bytes;
    const char *style = strstr(head, "<style>");
    return !strncmp(head, "<?xml ", strlen("<?xml ")) && style && !strncmp(style, STYLE, strlen(STYLE));
}

const struct exporter svg_exporter = {
    "svg", {".svg"}, .write_stacks = write_svg, .is_private = true, .wrote = wrote_svg};
