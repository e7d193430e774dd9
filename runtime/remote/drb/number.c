/* Equal numbers must become equal values, so that the space's indexes find 1 by 1.0 and by 1r. */
#include "remote/drb/number.h"

#include "remote/json_syntax.h"

#include <float.h>
#include <math.h>

enum {
    LONGEST_FLOAT = 64
};

/* Old Rubies put more of the mantissa after a NUL. Other text is no number. */
static double parse_float(const char *text, size_t size)
{
    double real;
    return ramie_parse_double(text, strnlen(text, size < LONGEST_FLOAT ? size : LONGEST_FLOAT),
                              &real)
               ? real
               : NAN;
}

static bool import_integer(const ramie_ruby *object, mpz_t integer)
{
    if (object && object->type == RAMIE_RUBY_FIXNUM) {
        mpz_set_si(integer, object->as.integer);
        return true;
    }
    if (!object || object->type != RAMIE_RUBY_BIGNUM)
        return false;
    mpz_import(integer, object->size, -1, 1, 0, 0, object->as.bytes);
    if (object->options == '-')
        mpz_neg(integer, integer);
    return true;
}

bool ramie_ruby_divide(const ramie_ruby *numerator, const ramie_ruby *denominator, mpq_t fraction)
{
    if (import_integer(numerator, mpq_numref(fraction)) &&
        import_integer(denominator, mpq_denref(fraction)) && mpz_sgn(mpq_denref(fraction)) > 0)
        return true;
    mpq_set_ui(fraction, 0, 1);
    return false;
}

/* The two numbers that make a Rational or a Complex, or NULL. */
static ramie_ruby **parts_of(const ramie_ruby *object, const char *class_name)
{
    if (!ramie_ruby_is(object, RAMIE_RUBY_MARSHALED, class_name))
        return NULL;
    const ramie_ruby *pair = object->as.items[0];
    return pair->type == RAMIE_RUBY_ARRAY && pair->size == 2 ? pair->as.items : NULL;
}

bool ramie_ruby_to_fraction(const ramie_ruby *object, mpq_t fraction)
{
    static const ramie_ruby one = {.type = RAMIE_RUBY_FIXNUM, .as.integer = 1};
    ramie_ruby **parts = parts_of(object, "Rational");
    return ramie_ruby_divide(parts ? parts[0] : object, parts ? parts[1] : &one, fraction);
}

/* Beyond the range of a double, it gives an infinity where GMP may trap. */
static double approximate(const mpq_t fraction)
{
    size_t above = mpz_sizeinbase(mpq_numref(fraction), 2);
    size_t below = mpz_sizeinbase(mpq_denref(fraction), 2);
    return above >= below + DBL_MAX_EXP ? copysign(INFINITY, mpq_sgn(fraction))
                                        : mpq_get_d(fraction);
}

static bool narrow_fraction(const ramie_ruby *object, ramie_value *number)
{
    mpq_t fraction, nearest;
    mpq_inits(fraction, nearest, NULL);
    bool exact = ramie_ruby_to_fraction(object, fraction);
    if (exact && mpz_cmp_ui(mpq_denref(fraction), 1) == 0 &&
        mpz_fits_slong_p(mpq_numref(fraction))) {
        *number = ramie_integer(mpz_get_si(mpq_numref(fraction)));
    } else if (exact) {
        *number = ramie_double(approximate(fraction));
        number->detail = RAMIE_RUBY_WAS_INTEGER;
        if (isfinite(number->as.real))
            mpq_set_d(nearest, number->as.real);
        exact = mpq_equal(fraction, nearest);
    }
    if (object->type != RAMIE_RUBY_BIGNUM)
        number->detail = RAMIE_RUBY_WAS_RATIONAL;
    mpq_clears(fraction, nearest, NULL);
    return exact;
}

/* Many links may lead to one huge number, and it is no double. */
static bool is_huge(const ramie_ruby *object)
{
    return object->type == RAMIE_RUBY_BIGNUM && object->size > (DBL_MAX_EXP + DBL_MANT_DIG) / 8 + 8;
}

static bool to_real_number(const ramie_ruby *object, ramie_value *number)
{
    if (object->type == RAMIE_RUBY_FIXNUM) {
        *number = ramie_integer(object->as.integer);
        return true;
    }
    if (object->type == RAMIE_RUBY_FLOAT) {
        *number = ramie_double(parse_float(object->as.bytes, object->size));
        return true;
    }
    ramie_ruby **parts = parts_of(object, "Rational");
    bool may_fit = parts ? !is_huge(parts[0]) && !is_huge(parts[1])
                         : object->type == RAMIE_RUBY_BIGNUM && !is_huge(object);
    return may_fit && narrow_fraction(object, number);
}

bool ramie_ruby_to_number(const ramie_ruby *object, ramie_value *number)
{
    ramie_ruby **parts = parts_of(object, "Complex");
    if (!parts)
        return to_real_number(object, number);
    bool is_real =
        to_real_number(parts[1], number) &&
        (number->kind == RAMIE_KIND_DOUBLE ? number->as.real == 0 : !number->as.integer) &&
        to_real_number(parts[0], number);
    number->detail = RAMIE_RUBY_WAS_COMPLEX;
    return is_real;
}

bool ramie_ruby_to_double(const ramie_ruby *object, double *real)
{
    ramie_value number;
    if (to_real_number(object, &number)) {
        *real = number.kind == RAMIE_KIND_DOUBLE ? number.as.real : (double)number.as.integer;
        return true;
    }
    if (ramie_ruby_is(object, RAMIE_RUBY_DUMPED, "BigDecimal")) {
        /* Its precision, a colon, and its text. */
        const char *colon = memchr(object->as.bytes, ':', object->size);
        if (colon)
            *real = parse_float(colon + 1, object->as.bytes + object->size - colon - 1);
        return colon;
    }
    mpq_t fraction;
    mpq_init(fraction);
    bool is_fraction = ramie_ruby_to_fraction(object, fraction);
    *real = approximate(fraction);
    mpq_clear(fraction);
    return is_fraction;
}
