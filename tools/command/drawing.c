/* Each stage gets two panels, for the worst phase of its fill and of its reads. A panel shows lines of 128 bytes, with
 * a column for each bank and a colour for each of the stage's rows. Marked words in one column are a conflict. */
#include "tools/command/drawing.h"

#include "ir/value/eval.h"

#include <string.h>

enum {
    CELL = 16,
    MARGIN = 20,
    GUTTER = 36, /* for the lines' numbers */
    TEXT_LINE = 20,
    PANEL_WIDTH = GUTTER + TRAFFIC_BANKS * CELL + MARGIN,
    USUAL_LINES = 16,
    MOST_LINES = TRAFFIC_WIDEST_WARP + USUAL_LINES,
    PADDING = -1
};

/* Anything but printable ASCII is replaced, so that the document is well formed whatever the bytes are. */
static void add_escaped(text *out, const char *chars)
{
    for (; *chars; chars++) {
        if (*chars < ' ' || *chars > '~')
            text_add(out, "?");
        else
            text_format(out, strchr("<>&\"'", *chars) ? "&#%d;" : "%c", *chars);
    }
}

static void add_text(text *out, int x, int y, const char *style, const char *chars)
{
    text_format(out, "<text x=\"%d\" y=\"%d\" class=\"%s\">", x, y, style);
    add_escaped(out, chars);
    text_add(out, "</text>\n");
}

/* The stage's row that each word holds. A stage with two buffers repeats this. */
typedef struct word_map {
    int64_t *rows;
    int64_t count;
} word_map;

static word_map map_words(arena *pool, const stage_layout *layout)
{
    ir_graph *g = ir_graph_create(pool);
    ir_node *row = ir_in_slot(ir_index_var(g, "row", (ir_interval){0, layout->rows - 1}, 1), 0);
    ir_node *column = ir_in_slot(ir_index_var(g, "column", (ir_interval){0, layout->columns - 1}, 1), 1);
    const ir_formula *address = ir_formula_create(pool, layout_address(g, layout, row, column));
    int size = layout->element_bytes;
    word_map map = {.count = (layout_storage(layout) * size + TRAFFIC_WORD_BYTES - 1) / TRAFFIC_WORD_BYTES};
    map.rows = arena_array(pool, int64_t, map.count);
    for (int64_t word = 0; word < map.count; word++)
        map.rows[word] = PADDING;
    for (int64_t k = 0; k < layout->rows * layout->columns; k++) {
        ir_value place[] = {{.i = k / layout->columns}, {.i = k % layout->columns}};
        int64_t byte = ir_formula_run(address, place).i * size;
        for (int within = 0; within < size; within += TRAFFIC_WORD_BYTES)
            map.rows[(byte + within) / TRAFFIC_WORD_BYTES] = place[0].i;
    }
    return map;
}

static bool touches(const traffic *seen, int64_t first, int64_t count)
{
    list_each (word, seen->words)
        if (*word >= first && *word < first + count)
            return true;
    return false;
}

/* The lines that the phase touches, and a few more from its first, which show the layout. */
static int choose_lines(const traffic *seen, const word_map *map, int64_t *lines)
{
    int64_t first = seen->words.count ? seen->words.items[0] / TRAFFIC_BANKS : 0;
    int64_t last = seen->words.count ? seen->words.items[seen->words.count - 1] / TRAFFIC_BANKS : 0;
    int count = 0;
    for (int64_t line = first; count < MOST_LINES && (line <= last || line < first + USUAL_LINES); line++)
        if (touches(seen, line * TRAFFIC_BANKS, TRAFFIC_BANKS) ||
            (line < first + USUAL_LINES && (line - first) * TRAFFIC_BANKS < map->count))
            lines[count++] = line;
    return count;
}

static void draw_word(text *out, int x, int y, int64_t row, bool touched)
{
    static const char *const colours[] = {"#e69f00", "#56b4e9", "#4fc4a0", "#f0e442",
                                          "#9a8cf0", "#f08a5d", "#cc79a7", "#a6d854"};
    text_format(out, "<g class=\"%s\"><rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" fill=\"%s\"/>",
                touched ? "touched" : "idle", x, y, CELL - 1, CELL - 1,
                row == PADDING ? "#bbbbbb" : colours[row % COUNT_OF(colours)]);
    if (row != PADDING)
        text_format(out, "<text x=\"%d\" y=\"%d\" class=\"cell\">%lld</text>", x + CELL / 2, y + CELL - 5,
                    (long long)row);
    text_add(out, "</g>\n");
}

/* Returns where it ends. */
static int draw_panel(text *out, int x, int y, const char *what, const traffic *seen, const word_map *map)
{
    arena *pool = out->pool;
    const char *verdict = seen->degree > 1 ? arena_format(pool, "%d-way conflict", seen->degree) : "conflict-free";
    add_text(out, x + GUTTER, y, seen->degree > 1 ? "bad" : "plain",
             seen->degree ? arena_format(pool, "%s, up to %d bytes for each item: %s", what, seen->bytes, verdict)
                          : arena_format(pool, "%s: not known before the kernel runs", what));
    y += TEXT_LINE;
    add_text(out, x + GUTTER - 4, y, "side", "bank");
    for (int bank = 0; bank < TRAFFIC_BANKS; bank++)
        add_text(out, x + GUTTER + bank * CELL + CELL / 2, y, "cell", arena_format(pool, "%d", bank));
    y += CELL / 4;

    int64_t lines[MOST_LINES];
    int asked[TRAFFIC_BANKS] = {0}, count = choose_lines(seen, map, lines);
    for (int k = 0; k < count; k++, y += CELL) {
        y += k > 0 && lines[k] != lines[k - 1] + 1 ? CELL / 4 : 0;
        add_text(out, x + GUTTER - 4, y + CELL - 5, "side", arena_format(pool, "%lld", (long long)lines[k]));
        for (int bank = 0; bank < TRAFFIC_BANKS; bank++) {
            int64_t word = lines[k] * TRAFFIC_BANKS + bank;
            bool touched = touches(seen, word, 1);
            asked[bank] += touched;
            draw_word(out, x + GUTTER + bank * CELL, y, word < 0 ? PADDING : map->rows[word % map->count], touched);
        }
    }
    y += CELL - 4;
    add_text(out, x + GUTTER - 4, y, "side", "words");
    for (int bank = 0; bank < TRAFFIC_BANKS; bank++)
        if (asked[bank])
            add_text(out, x + GUTTER + bank * CELL + CELL / 2, y, asked[bank] > 1 ? "count bad" : "count",
                     arena_format(pool, "%d", asked[bank]));
    return y;
}

static int draw_stage(text *out, int y, const stage_report *stage)
{
    const stage_layout *layout = &stage->layout;
    word_map map = map_words(out->pool, layout);
    add_text(out, MARGIN, y, "title",
             arena_format(out->pool, "%s of %s: %lld x %lld %s, %s, chunks of %d bytes", stage->name, stage->launch,
                          (long long)layout->rows, (long long)layout->columns, ir_type_name(stage->type),
                          layout_names[layout->kind], layout->chunk_bytes));
    int fill = draw_panel(out, MARGIN, y + TEXT_LINE, "Fill", &stage->traffic.stores, &map);
    int reads = draw_panel(out, MARGIN + PANEL_WIDTH, y + TEXT_LINE, "Reads", &stage->traffic.loads, &map);
    return (fill > reads ? fill : reads) + 2 * TEXT_LINE;
}

void draw_stages(text *out, const char *title, const stage_reports *stages)
{
    text body = {.pool = out->pool};
    int y = MARGIN + TEXT_LINE / 2;
    add_text(&body, MARGIN, y, "title", title);
    add_text(&body, MARGIN, y += TEXT_LINE, "plain",
             "A line is 128 bytes. A cell is a word, with the number of its row in the stage; padding is grey. The "
             "outlined words are accessed together, and those in one bank take turns.");
    y += 2 * TEXT_LINE;
    list_each (stage, *stages)
        y = draw_stage(&body, y, stage);
    text_format(out,
                "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" font-family=\"sans-serif\">\n"
                "<style>\n"
                ".title { font-size: 15px; font-weight: bold }\n"
                ".plain, .bad { font-size: 12px }\n"
                ".bad { fill: #c00000; font-weight: bold }\n"
                ".cell { font-size: 8px; text-anchor: middle }\n"
                ".count { font-size: 10px; text-anchor: middle }\n"
                ".side { font-size: 9px; text-anchor: end }\n"
                ".idle { opacity: 0.35 }\n"
                ".touched rect { stroke: black }\n"
                "</style>\n"
                "<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n",
                2 * PANEL_WIDTH + MARGIN, y - TEXT_LINE);
    text_add(out, text_string(&body));
    text_add(out, "</svg>\n");
}
