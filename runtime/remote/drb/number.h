/* Ruby's numbers: Integer of any size, Float, Rational and Complex. */
#pragma once

#include "remote/drb/marshal.h"

#include <gmp.h>

/* The `detail` of a value whose kind does not tell its Ruby class. Only class patterns read it. */
typedef enum ramie_ruby_origin {
    RAMIE_RUBY_PLAIN,
    RAMIE_RUBY_WAS_INTEGER,
    RAMIE_RUBY_WAS_RATIONAL,
    RAMIE_RUBY_WAS_COMPLEX,
    RAMIE_RUBY_WAS_SUBCLASS /* and above: see ramie_ruby_subclass_mark() */
} ramie_ruby_origin;

/* Whether it is a number that an integer or else a double holds exactly, and then that value. */
bool ramie_ruby_to_number(const ramie_ruby *object, ramie_value *number);

/* Whether it is a real number or a BigDecimal, and then a double that is near it. */
bool ramie_ruby_to_double(const ramie_ruby *object, double *real);

/* Whether it is an Integer or a Rational, and then its value in the initialised `fraction`. */
bool ramie_ruby_to_fraction(const ramie_ruby *object, mpq_t fraction);

/* The same for two Integers, of which either may be NULL. The result is not in lowest terms. */
bool ramie_ruby_divide(const ramie_ruby *numerator, const ramie_ruby *denominator, mpq_t fraction);
