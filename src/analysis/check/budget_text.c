/* Reads budgets as users write them. */
#include "analysis/check/budget.h"
#include "base/bytes.h"
#include "base/error.h"
#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <unictype.h>
#include <unistr.h>

enum {
    FILE_LIMIT = 1 << 20,
    BYTE_ORDER_MARK = 0xfeff,
};

static const char *const quantity_words[] = {"time", "self", "call", "calls", "allocs", "bytes", "frames"};

/* Every kind of space becomes a plain one, and the signs of typeset text those of a keyboard. */
static char *plain_text(const char *bytes, size_t length)
{
    char *valid = text_from_bytes(bytes, length);
    byte_array plain = {0};
    ucs4_t character;
    for (const uint8_t *at = (const uint8_t *)valid, *next; (next = u8_next(&character, at)); at = next) {
        if (uc_is_property_white_space(character) || character == BYTE_ORDER_MARK)
            array_push(&plain, ' ');
        else if (character == U'≤' || character == U'≥')
            bytes_append(&plain, character == U'≤' ? "<=" : ">=", 2);
        else
            bytes_append(&plain, at, (size_t)(next - at));
    }
    array_push(&plain, 0);
    free(valid);
    return (char *)plain.items;
}

/* Takes off the spaces around it, and a pair of quotes. */
static char *trim(char *text)
{
    text += strspn(text, " ");
    char *end = text + strlen(text);
    while (end > text && end[-1] == ' ')
        end--;
    bool is_quoted = end - text >= 2 && strchr("'\"", *text) && end[-1] == *text;
    end[-is_quoted] = '\0';
    return text + is_quoted;
}

/* Returns what follows the number and any spaces, or NULL if there is no number. */
static const char *read_decimal(const char *text, double *out)
{
    double digits = 0, divisor = 0;
    if (!isdigit((unsigned char)text[*text == '.']))
        return NULL;
    for (; isdigit((unsigned char)*text) || (*text == '.' && !divisor); text++) {
        digits = *text == '.' ? digits : digits * 10 + (*text - '0');
        divisor = *text == '.' ? 1 : divisor * 10;
    }
    *out = digits / MAX(divisor, 1);
    return isfinite(digits) ? text + strspn(text, " ") : NULL;
}

int parse_percentage(const char *text, double *out_fraction)
{
    double percent;
    const char *rest = read_decimal(text, &percent);
    if (!rest || strcmp(rest, "%") != 0)
        return fail(-EINVAL, "'%s' is not a percentage; write one like 10%% or 7.5%%", text);
    *out_fraction = percent / 100;
    return 0;
}

static int read_limit(struct budget *budget, const char *text)
{
    int64_t ns = 0;
    uint64_t bytes = 0;
    const char *rest = read_decimal(text, &budget->limit), *point = strchr(text, '.');
    if (budget->unit != IN_NS && rest &&
        (*rest == ',' || (!*rest && point && *text != '0' && strlen(point) == strlen(".000"))))
        return fail(-EINVAL, "'%s' is ambiguous; write a number like 1000 or 1.5", text);
    if (budget->unit == IN_NUMBERS)
        return rest && !*rest ? 0 : fail(-EINVAL, "'%s' is not a number", text);
    int rc = budget->unit == IN_NS ? parse_duration(text, &ns) : parse_size(text, &bytes);
    budget->limit = budget->unit == IN_NS ? (double)ns : (double)bytes;
    return rc;
}

static bool read_statistic(struct budget *budget, const char *word)
{
    static const struct {
        const char *word;
        enum budget_statistic statistic;
        uint32_t rank;
    } named[] = {{"max", STATISTIC_PERCENTILE, RANK_OF_MAXIMUM},
                 {"median", STATISTIC_PERCENTILE, RANK_OF_MAXIMUM / 2},
                 {"min", STATISTIC_PERCENTILE, 0},
                 {"mean", STATISTIC_MEAN, 0},
                 {"total", STATISTIC_TOTAL, 0}};
    for (size_t i = 0; i < COUNT_OF(named); i++) {
        if (!strcasecmp(word, named[i].word)) {
            budget->statistic = named[i].statistic;
            budget->rank = named[i].rank;
            return true;
        }
    }
    double percent;
    const char *rest = strchr("pP", *word) ? read_decimal(word + 1, &percent) : NULL;
    if (!rest || *rest || percent > 100)
        return false;
    budget->rank = (uint32_t)lround(percent / 100 * RANK_OF_MAXIMUM);
    return true;
}

static int read_words(struct budget *budget, char *words)
{
    unsigned statistics = 0, quantities = 0;
    budget->rank = budget->is_lower_bound ? 0 : RANK_OF_MAXIMUM;
    for (char *word; (word = strtok_r(words, " ", &words));) {
        size_t quantity = 0;
        while (quantity < COUNT_OF(quantity_words) && strcasecmp(word, quantity_words[quantity]) != 0)
            quantity++;
        if (quantity < COUNT_OF(quantity_words)) {
            budget->quantity = (enum budget_quantity)quantity;
            quantities++;
        } else if (read_statistic(budget, word)) {
            statistics++;
        } else {
            error_set(
                "'%s' is unknown. A zone's name takes a colon, as in physics:p99<=2ms. The statistics are "
                "max, mean, median, min, total and percentiles like p99.9. The quantities are",
                word);
            for (size_t i = 0; i < COUNT_OF(quantity_words); i++)
                error_list(i, quantity_words[i]);
            return -EINVAL;
        }
    }
    if (statistics > 1 || quantities > 1)
        return fail(-EINVAL, "it has more than one %s", statistics > 1 ? "statistic" : "quantity");
    if (budget->quantity == QUANTITY_FRAMES && (statistics || *budget->name))
        return fail(-EINVAL,
                    "'frames' counts the frames and stands alone, as in frames>=500; to limit their time, "
                    "write p99<=16.7ms");
    if (budget->quantity >= QUANTITY_SELF && budget->quantity <= QUANTITY_CALLS && !*budget->name)
        return fail(-EINVAL, "'%s' needs a zone's name and a colon before it",
                    quantity_words[budget->quantity]);
    budget->unit = budget->quantity <= QUANTITY_CALL    ? IN_NS
                   : budget->quantity == QUANTITY_BYTES ? IN_BYTES
                                                        : IN_NUMBERS;
    return 0;
}

/* A name may hold colons and angle brackets, as in C++, but what follows it has no colon. */
static int read_budget(struct budget *budget, char *text)
{
    char *colon = strrchr(text, ':'), *words = colon ? colon + 1 : text;
    if (colon)
        *colon = '\0';
    budget->name = string_copy(colon ? trim(text) : "");
    char *sign = strpbrk(words, "<>=");
    if (!sign || (colon && !*budget->name))
        return fail(-EINVAL,
                    "write a budget like 'p99<=16.7ms' or 'physics:allocs<=0', in quotes for a shell");
    budget->is_lower_bound = *sign == '>';
    budget->excludes_limit = *sign != '=' && sign[1] != '=';
    bool is_equation = *sign == '=';
    char *limit = trim(sign + 1 + (sign[1] == '='));
    *sign = '\0';
    if (strpbrk(limit, "<>="))
        return fail(
            -EINVAL,
            "a budget has one sign, which is <=, <, >= or >; give each budget a line or flag of its own");
    int rc = read_words(budget, words);
    if (rc >= 0)
        rc = read_limit(budget, limit);
    return rc >= 0 && is_equation && budget->limit ? fail(-EINVAL, "write <= or >=; = is only for 0") : rc;
}

static int add_plain(budget_array *budgets, char *text)
{
    text = trim(text);
    array_push(budgets, (struct budget){.text = string_copy(text)});
    int rc = read_budget(array_last(budgets), text);
    if (rc < 0) {
        error_set("in '%.200s': %s", array_last(budgets)->text, error_message());
        budgets_drop(budgets, budgets->count - 1);
    }
    return rc;
}

int budgets_add(budget_array *budgets, const char *text)
{
    char *plain = plain_text(text, strlen(text));
    int rc = add_plain(budgets, plain);
    free(plain);
    return rc;
}

/* Before the sign, a # may belong to a name. */
static int add_line(budget_array *budgets, const char *bytes, size_t length)
{
    char *line = plain_text(bytes, length), *start = line + strspn(line, " ");
    char *sign = *start == '#' ? start : strpbrk(start, "<>=");
    if (sign)
        *strchrnul(sign, '#') = '\0';
    int rc = *start ? add_plain(budgets, start) : 0;
    free(line);
    return rc;
}

static int add_lines(budget_array *budgets, const char *path, const char *text)
{
    size_t before = budgets->count;
    for (size_t number = 1; *text; number++) {
        size_t length = strcspn(text, "\r\n");
        int rc = add_line(budgets, text, length);
        if (rc < 0) {
            budgets_drop(budgets, before);
            return fail(rc, "%s:%zu: %s", path, number, error_message());
        }
        text += length + (text[length] == '\r');
        text += *text == '\n';
    }
    return budgets->count > before ? 0 : fail(-ENODATA, "%s holds no budget", path);
}

int budgets_add_file(budget_array *budgets, const char *path)
{
    FILE *from = fopen(path, "rbe");
    if (!from)
        return fail(errno == ENOENT ? -ENOENT : -EIO, "cannot open %s: %s", path, strerror(errno));
    char *text = memory_zeroed(FILE_LIMIT + 2, 1);
    size_t length = fread(text, 1, FILE_LIMIT + 1, from);
    int rc = ferror(from) ? fail(-EIO, "cannot read %s: %s", path, strerror(errno))
             : strlen(text) != length
                 ? fail(-EINVAL, "%s is not UTF-8 text; if it is UTF-16, save it as UTF-8", path)
             : length > FILE_LIMIT
                 ? fail(-EFBIG, "%s is over the 1 MiB that a file of budgets may have", path)
                 : add_lines(budgets, path, text);
    free(text);
    fclose(from);
    return rc;
}

void budgets_drop(budget_array *budgets, size_t first)
{
    for (; budgets->count > first; budgets->count--) {
        free(array_last(budgets)->text);
        free(array_last(budgets)->name);
    }
}
