#include <charconv>
#include <simdjson.h>

#include "remote/json_syntax.h"

namespace
{

using simdjson::dom::element;
using simdjson::dom::element_type;

/* A map written as {"$map":[[key,value]]} takes three levels for one. */
constexpr unsigned deepest = 3 * RAMIE_MAX_DEPTH + 4;
/* A thread keeps a parser for texts up to this size. */
constexpr size_t largest_kept = 16384;
/* simdjson's count of a container's items stops here. */
constexpr size_t most_items = 0xffffff;

int copy_string(std::string_view text, ramie_arena *arena, ramie_value *value)
{
    void *copy = ramie_arena_alloc(arena, text.size());
    if (copy == nullptr)
        return -ENOMEM;
    *value = ramie_text(RAMIE_KIND_STRING, memcpy(copy, text.data(), text.size()), text.size());
    return 0;
}

/* Inlined into the loop over items, where its branches predict best. */
RAMIE_INLINE int copy(element from, ramie_arena *arena, ramie_value *value, unsigned depth);

RAMIE_INLINE int copy_item(element item, ramie_arena *arena, ramie_value *to, unsigned depth)
{
    return copy(item, arena, to, depth);
}

RAMIE_INLINE int copy_item(simdjson::dom::key_value_pair pair, ramie_arena *arena, ramie_value *to,
                           unsigned depth)
{
    int result = copy_string(pair.key, arena, to);
    return result < 0 ? result : copy(pair.value, arena, to + 1, depth);
}

template <ramie_kind kind, typename Container>
__attribute__((noinline)) int copy_items(Container from, ramie_arena *arena, ramie_value *value,
                                         unsigned depth)
{
    constexpr size_t width = kind == RAMIE_KIND_MAP ? 2 : 1;
    if (depth > deepest || from.size() >= most_items)
        return -E2BIG;
    auto *to =
        static_cast<ramie_value *>(ramie_arena_alloc(arena, from.size() * width * sizeof *value));
    if (to == nullptr)
        return -ENOMEM;
    *value = ramie_value_make(kind, 0, from.size(), to);
    int has_object = kind == RAMIE_KIND_MAP;
    for (auto item : from) {
        int result = copy_item(item, arena, to, depth + 1);
        if (result < 0)
            return result;
        has_object |= result;
        to += width;
    }
    return has_object;
}

RAMIE_INLINE int copy(element from, ramie_arena *arena, ramie_value *value, unsigned depth)
{
    switch (from.type()) {
    case element_type::ARRAY:
        return copy_items<RAMIE_KIND_LIST>(from.get_array().value_unsafe(), arena, value, depth);
    case element_type::OBJECT:
        return copy_items<RAMIE_KIND_MAP>(from.get_object().value_unsafe(), arena, value, depth);
    case element_type::STRING:
        return copy_string(from.get_string().value_unsafe(), arena, value);
    case element_type::INT64:
        *value = ramie_integer(from.get_int64().value_unsafe());
        return 0;
    case element_type::DOUBLE:
        *value = ramie_double(from.get_double().value_unsafe());
        return 0;
    case element_type::BOOL:
        *value = ramie_boolean(from.get_bool().value_unsafe());
        return 0;
    case element_type::NULL_VALUE:
        *value = ramie_nil();
        return 0;
    default:
        return -EINVAL;
    }
}

const char *const bad_number =
    "a number is malformed, or beyond a signed 64-bit integer or a double";

int read_with(simdjson::dom::parser &parser, const char *text, size_t size, ramie_arena *arena,
              ramie_value *value, const char **reason)
{
    element root;
    simdjson::error_code error = parser.parse(text, size).get(root);
    int result = error == simdjson::MEMALLOC      ? -ENOMEM
                 : error == simdjson::DEPTH_ERROR ? -E2BIG
                 : error != simdjson::SUCCESS     ? -EINVAL
                                                  : copy(root, arena, value, 0);
    if (result < 0)
        *reason = result == -E2BIG    ? "it is too large or too deeply nested"
                  : result == -ENOMEM ? "out of memory"
                  : error == simdjson::SUCCESS || error == simdjson::NUMBER_ERROR
                      ? bad_number
                      : simdjson::error_message(error);
    return result;
}

} // namespace

int ramie_json_read(const char *text, size_t size, ramie_arena *arena, ramie_value *value,
                    const char **reason)
{
    if (size > largest_kept) {
        simdjson::dom::parser parser;
        return read_with(parser, text, size, arena, value, reason);
    }
    /* Safe on a fiber, which cannot change threads before this returns. */
    thread_local simdjson::dom::parser kept;
    return read_with(kept, text, size, arena, value, reason);
}

bool ramie_is_utf8(const char *text, size_t size)
{
    return simdjson::validate_utf8(text, size);
}

size_t ramie_double_text(double real, char text[RAMIE_DOUBLE_TEXT])
{
    return static_cast<size_t>(std::to_chars(text, text + RAMIE_DOUBLE_TEXT, real).ptr - text);
}

bool ramie_parse_double(const char *text, size_t size, double *real)
{
    auto [end, error] = std::from_chars(text, text + size, *real);
    return error == std::errc() && end == text + size;
}
