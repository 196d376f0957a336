#include "base/text.h"

#include "base/bytes.h"

#include <stdio.h>
#include <unictype.h>
#include <unistr.h>
#include <uniwidth.h>

static char *finish(byte_array *text)
{
    array_push(text, 0);
    return (char *)text->items;
}

static bool steers_terminal(ucs4_t character)
{
    return uc_is_cntrl(character) || uc_is_property_bidi_control(character);
}

static char *spell_out(const uint8_t *at, size_t left, bool for_terminal)
{
    byte_array text = {0};
    while (left) {
        ucs4_t character;
        int length = u8_mbtoucr(&character, at, left);
        if (length < 0 || !character || (for_terminal && steers_terminal(character))) {
            char spelled[5];
            snprintf(spelled, sizeof spelled, "\\x%02x", *at);
            bytes_append(&text, spelled, 4);
            length = 1;
        } else {
            bytes_append(&text, at, (size_t)length);
        }
        at += length;
        left -= (size_t)length;
    }
    return finish(&text);
}

char *text_from_bytes(const void *bytes, size_t length)
{
    return spell_out(bytes, length, false);
}

char *text_escape(const char *text)
{
    return spell_out((const uint8_t *)text, strlen(text), true);
}

size_t text_columns(const char *escaped)
{
    return (size_t)u8_strwidth((const uint8_t *)escaped, "UTF-8");
}

/* Of a name like "java.util.List.add", or else 0. */
static size_t java_package_length(const char *name)
{
    size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_.");
    return length && name[length - 1] == '.' && name[length] >= 'A' && name[length] <= 'Z' &&
                   !strchr(name, ' ')
               ? length
               : 0;
}

char *text_fit(const char *text, size_t columns)
{
    char *escaped = text_escape(text);
    size_t skipped = text_columns(escaped) > columns ? java_package_length(escaped) : 0;
    memmove(escaped, escaped + skipped, strlen(escaped + skipped) + 1);
    if (text_columns(escaped) <= columns)
        return escaped;
    const uint8_t *end = (const uint8_t *)escaped;
    for (size_t used = 1;;) {
        ucs4_t character;
        const uint8_t *next = u8_next(&character, end);
        used += (size_t)MAX(uc_width(character, "UTF-8"), 0);
        if (!next || used > columns)
            break;
        end = next;
    }
    char *cut = string_format("%.*s…", (int)((const char *)end - escaped), escaped);
    free(escaped);
    return cut;
}

char *text_shell_word(const char *text)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=./:,@%";
    if (*text && !text[strspn(text, plain)])
        return string_copy(text);
    byte_array word = {0};
    array_push(&word, '\'');
    for (; *text; text++)
        bytes_append(&word, *text == '\'' ? "'\\''" : text, *text == '\'' ? 4 : 1);
    array_push(&word, '\'');
    return finish(&word);
}
