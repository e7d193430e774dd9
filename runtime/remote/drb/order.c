/* A dumped Time is two little-endian words, in UTC whatever its zone:
 *
 *   1:1  is UTC:1  year - 1900:16  month:4  day:5  hour:5
 *   minute:6  second:6  microsecond:20
 *
 * A year beyond those 16 bits follows as a counted magnitude, and the variables nano_num and
 * nano_den hold the nanoseconds that are left. */
#include "remote/drb/order.h"

#include "remote/drb/number.h"
#include "remote/drb/values.h"

#include <ramie/time.h>

#include <endian.h>
#include <float.h>
#include <math.h>
#include <time.h>

static_assert(LDBL_MANT_DIG >= 64, "a long double holds every integer and double");

#define ORDER(left, right) ((ramie_ruby_order)(((left) > (right)) - ((left) < (right))))

static bool is_number(const ramie_value *value)
{
    return value->kind == RAMIE_KIND_INTEGER || value->kind == RAMIE_KIND_DOUBLE;
}

static long double widen(const ramie_value *number)
{
    return number->kind == RAMIE_KIND_INTEGER ? (long double)number->as.integer : number->as.real;
}

static bool to_fraction(const ramie_value *value, const ramie_ruby *object, mpq_t fraction)
{
    if (value->kind == RAMIE_KIND_INTEGER)
        mpq_set_si(fraction, value->as.integer, 1);
    else if (value->kind == RAMIE_KIND_DOUBLE)
        mpq_set_d(fraction, isinf(value->as.real) ? 0 : value->as.real);
    else
        return ramie_ruby_to_fraction(object, fraction);
    return true;
}

static int infinity_of(const ramie_value *value)
{
    if (value->kind != RAMIE_KIND_DOUBLE || !isinf(value->as.real))
        return 0;
    return value->as.real > 0 ? 1 : -1;
}

static ramie_ruby_order compare_fractions(const ramie_value *values[2], ramie_ruby *objects[2])
{
    mpq_t left, right;
    mpq_inits(left, right, NULL);
    ramie_ruby_order order = RAMIE_RUBY_INCOMPARABLE;
    if (to_fraction(values[0], objects[0], left) && to_fraction(values[1], objects[1], right)) {
        int difference = infinity_of(values[0]) - infinity_of(values[1]);
        difference = difference ? difference : mpq_cmp(left, right);
        order = ORDER(difference, 0);
    }
    mpq_clears(left, right, NULL);
    return order;
}

static bool is_time(const ramie_ruby *object)
{
    return ramie_ruby_is(object, RAMIE_RUBY_DUMPED, "Time") && object->size >= 2 * sizeof(uint32_t);
}

/* A number that grows with the time's microseconds. */
static __int128 rank_of(const ramie_ruby *time)
{
    uint32_t words[2];
    memcpy(words, time->as.bytes, sizeof words);
    uint32_t date = le32toh(words[0]) & ((1U << 30) - 1);
    uint64_t more_years = 0;
    if (time->size > sizeof words + 1) {
        size_t size = time->size - sizeof words - 1;
        memcpy(&more_years, time->as.bytes + sizeof words + 1, size < 8 ? size : 8);
    }
    __int128 shift = (__int128)le64toh(more_years) << 14;
    return (date + (date >> 14 ? shift : -shift)) * ((__int128)1 << 32) + le32toh(words[1]);
}

static ramie_ruby_order compare_times(ramie_ruby *times[2])
{
    __int128 ranks[2] = {rank_of(times[0]), rank_of(times[1])};
    if (ranks[0] != ranks[1])
        return ORDER(ranks[0], ranks[1]);
    mpq_t rests[2];
    mpq_inits(rests[0], rests[1], NULL);
    for (int i = 0; i < 2; i++)
        ramie_ruby_divide(ramie_ruby_field(times[i], "nano_num"),
                          ramie_ruby_field(times[i], "nano_den"), rests[i]);
    int difference = mpq_cmp(rests[0], rests[1]);
    mpq_clears(rests[0], rests[1], NULL);
    return ORDER(difference, 0);
}

static ramie_ruby_order compare_texts(const ramie_ruby *left, const ramie_ruby *right)
{
    int difference = memcmp(left->as.bytes, right->as.bytes,
                            left->size < right->size ? left->size : right->size);
    return difference ? ORDER(difference, 0) : ORDER(left->size, right->size);
}

ramie_ruby_order ramie_ruby_compare(ramie_drb_arena *scratch, const ramie_value *left,
                                    const ramie_value *right)
{
    if ((is_number(left) && isnan(widen(left))) || (is_number(right) && isnan(widen(right))))
        return RAMIE_RUBY_INCOMPARABLE;
    if (is_number(left) && is_number(right))
        return ORDER(widen(left), widen(right));
    if (left->kind == RAMIE_KIND_LIST && right->kind == RAMIE_KIND_LIST) {
        for (size_t i = 0; i < left->size && i < right->size; i++) {
            ramie_ruby_order order =
                ramie_ruby_compare(scratch, &left->as.items[i], &right->as.items[i]);
            if (order != RAMIE_RUBY_SAME)
                return order;
        }
        return ORDER(left->size, right->size);
    }
    if (ramie_value_matches(*left, *right))
        return RAMIE_RUBY_SAME;
    ramie_ruby *objects[2] = {ramie_ruby_unpack(scratch, left), ramie_ruby_unpack(scratch, right)};
    if (objects[0] && objects[1] && objects[0]->type == objects[1]->type) {
        if (objects[0]->type == RAMIE_RUBY_STRING || objects[0]->type == RAMIE_RUBY_SYMBOL)
            return compare_texts(objects[0], objects[1]);
        if (is_time(objects[0]) && is_time(objects[1]))
            return compare_times(objects);
    }
    if (left->kind != RAMIE_KIND_BLOB && right->kind != RAMIE_KIND_BLOB)
        return RAMIE_RUBY_INCOMPARABLE;
    return compare_fractions((const ramie_value *[]){left, right}, objects);
}

void ramie_marshal_time(ramie_marshal *out, int64_t ns)
{
    struct tm at;
    gmtime_r(&(time_t){ns / RAMIE_SECOND}, &at);
    uint32_t words[2] = {
        htole32(1U << 31 | at.tm_year << 14 | at.tm_mon << 10 | at.tm_mday << 5 | at.tm_hour),
        htole32((uint32_t)at.tm_min << 26 | at.tm_sec << 20 |
                (uint32_t)(ns % RAMIE_SECOND / RAMIE_MICROSECOND))};
    ramie_marshal_dumped(out, "Time", words, sizeof words);
}
